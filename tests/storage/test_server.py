"""Addresses of a PostgreSQL server, and waiting for a free connection."""

import socket
import struct
import threading
from contextlib import suppress

import psycopg
import pytest

import ridgewalk as rw
from ridgewalk.storage import database
from ridgewalk.storage.location import Location

SPACE = {"x": rw.Real(0, 1)}


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("postgresql://a:1,b:2/d", {"host": "a,b", "port": "1,2", "dbname": "d"}),
        ("postgresql://%2Frun%2Fpg/d", {"host": "/run/pg", "dbname": "d"}),
        ("postgresql:///d?host=/run/pg", {"host": "/run/pg", "dbname": "d"}),
        (
            "postgresql+psycopg://u:5%/%40@[::1]:1",
            {"user": "u", "password": "5%/@", "host": "::1", "port": "1"},
        ),
        ("host=a dbname=d", {"host": "a", "dbname": "d"}),
    ],
)
def test_an_address_is_read_as_libpq_reads_it(text, keywords):
    assert Location.of(text).keywords == keywords


@pytest.mark.parametrize("name", ["lr=0.1", "host=a.db", "a=1 b=2.db"])
def test_a_file_name_may_hold_an_equals_sign(name):
    assert Location.of(name).path.name == name


def test_the_second_of_two_hosts_is_used_when_the_first_is_down(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = server.new_url().replace("@", f"@127.0.0.1:{closed.getsockname()[1]},")
        assert rw.minimize(len, SPACE, trials=1, storage=url).best.value == 1


def test_a_roles_last_connection_is_waited_for(server, sql):
    url = server.new_url()
    sql(url, "CREATE ROLE scarce LOGIN CONNECTION LIMIT 1 PASSWORD 's3cret-Pw9' IN ROLE tuner")
    url = url.replace("tuner", "scarce")
    threading.Timer(0.5, psycopg.connect(url).close).start()
    assert rw.Study(SPACE, direction="minimize", storage=url).trials == []


@pytest.mark.parametrize(
    ("code", "words", "waits"),
    [
        ("53300", "tut mir leid, schon zu viele Verbindungen", True),
        ("57P03", "le système de bases de données se lance", True),
        ("08P01", "no more connections allowed (max_client_conn)", True),
        ("08P01", "password authentication failed", False),
        ("3D000", 'database "too many" does not exist', False),
    ],
)
def test_a_refusal_is_judged_by_its_code_in_any_language(code, words, waits, monkeypatch):
    monkeypatch.setattr(database, "SECONDS_OF_LOCK", 0.2)
    fields = f"SFATAL\0C{code}\0M{words}\0\0".encode()

    def refuse():
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client:
                    client.recv(1000)
                    client.sendall(b"E" + struct.pack("!i", len(fields) + 4) + fields)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, daemon=True).start()
        url = f"postgresql://u@127.0.0.1:{listener.getsockname()[1]}/d?sslmode=disable&gssencmode=disable"
        with pytest.raises(rw.StorageError, match="locked or full" if waits else "Check the location"):
            rw.Study.open(url)
        listener.shutdown(socket.SHUT_RDWR)
