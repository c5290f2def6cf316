"""Between writes, the one file holds every result, and reading leaves nothing behind."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote, urlsplit

import pytest

import ridgewalk as rw
from ridgewalk.storage import sqlite

SPACE = {"x": rw.Real(0, 1)}
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def in_child(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    return process


def to_the_end(function):
    process = in_child(function)
    process.join()
    return process.exitcode


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def study_at(path):
    return rw.Study(SPACE, direction="minimize", storage=path)


def values(path):
    return [trial.value for trial in rw.Study.open(path).trials]


def leave_with_a_log(path, count):
    """Make a study as the first release leaves it after a kill, with its results in a write-ahead log."""
    study_at(path).close()

    def write():
        other = sqlite3.connect(path)
        other.execute("PRAGMA journal_mode=WAL")
        other.execute("SELECT * FROM ridgewalk_format").fetchall()
        sqlite._SETTINGS = ("wal_autocheckpoint=0",)
        study = study_at(path)
        with study.transaction():
            for value in range(count):
                study.add({"x": 0.5}, value)
        die()

    to_the_end(write)
    assert Path(f"{path}-wal").stat().st_size


def test_a_plain_copy_holds_every_result_so_far(tmp_path):
    def copy(trial):
        shutil.copy(tmp_path / "s.db", tmp_path / f"{trial.number}.db")
        to_the_end(lambda: values(tmp_path / "s.db"))
        if trial.number == 5:
            die()

    to_the_end(lambda: rw.minimize(len, SPACE, trials=9, storage=tmp_path / "s.db", callback=copy))

    assert [len(values(tmp_path / f"{number}.db")) for number in range(6)] == [1, 2, 3, 4, 5, 6]
    assert values((tmp_path / "s.db").rename(tmp_path / "moved.db")) == [1] * 6
    assert all(name.endswith(".db") for name in os.listdir(tmp_path))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has locks that outlast a copy")
def test_writers_that_keep_reading_their_own_file_lose_nothing(tmp_path):
    path = tmp_path / "s.db"
    study_at(path).close()

    def write(first):
        def snoop():
            while True:
                os.close(os.open(path, os.O_RDONLY))
                time.sleep(1e-4)

        threading.Thread(target=snoop, daemon=True).start()
        study = study_at(path)
        for value in range(first, first + 40):
            with study.transaction():
                study.add({"x": 0.5}, value)
                shutil.copy(path, tmp_path / f"{first}.db")
                time.sleep(0.002)
            time.sleep(0.002)

    writers = [in_child(write, first) for first in (0, 40)]
    while any(writer.is_alive() for writer in writers):
        values(path)

    assert [writer.exitcode for writer in writers] == [0, 0]
    assert sorted(values(path)) == list(range(80))


def test_a_long_read_by_another_program_only_delays_a_transaction(tmp_path):
    study = study_at(tmp_path / "s.db")
    with closing(sqlite3.connect(tmp_path / "s.db", isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM ridgewalk_format").fetchall()
        threading.Timer(1.3, other.rollback).start()
        with study.transaction():
            study.add({"x": 0.5}, 1.0)
    assert values(tmp_path / "s.db") == [1.0]


def test_a_file_with_a_log_opens_whole_and_loses_the_log_at_its_first_write(tmp_path):
    path = tmp_path / "s.db"
    leave_with_a_log(path, 3)
    study = rw.Study.open(path)
    assert len(study.trials) == 3
    assert os.listdir(tmp_path) == ["s.db"]

    study.add({"x": 0.5}, 3)

    assert path.read_bytes()[18:20] == b"\1\1"
    assert values(shutil.copy(path, tmp_path / "copy.db")) == [0, 1, 2, 3]


def test_a_file_whose_log_another_program_holds_is_still_whole(tmp_path):
    path = tmp_path / "s.db"
    leave_with_a_log(path, 1)
    turn = multiprocessing.get_context("fork").Barrier(2)

    def hold():
        with closing(sqlite3.connect(path)) as other:
            other.execute("SELECT * FROM ridgewalk_format").fetchall()
            turn.wait()
            turn.wait()

    holder = in_child(hold)
    turn.wait()
    study_at(path).add({"x": 0.5}, 1)
    shutil.copy(path, tmp_path / "copy.db")
    turn.wait()
    holder.join()
    assert values(tmp_path / "copy.db") == [0, 1]


def cut_a_write_short(path):
    def write():
        other = sqlite3.connect(path, isolation_level=None)
        other.executescript("PRAGMA cache_size=1; BEGIN; UPDATE ridgewalk_changes SET json = zeroblob(99999)")
        die()

    to_the_end(write)
    assert Path(f"{path}-journal").exists()


@pytest.mark.parametrize("folder_mode", [0o1777, 0o555])
@pytest.mark.parametrize("left", ["closed", "cut short", "closed with a log", "killed with a log"])
def test_a_reader_who_may_not_write_sees_all_and_leaves_nothing(left, folder_mode):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "s.db")
        leave_with_a_log(path, 3)
        if left != "killed with a log":
            values(path)
        if "log" not in left:
            study_at(path).update_metadata({"written": True})
        if left == "cut short":
            cut_a_write_short(path)
        before = {file: file.read_bytes() for file in Path(folder).iterdir()}
        for file in before:
            file.chmod(0o444)
        os.chmod(folder, folder_mode)

        def read():
            with suppress(PermissionError):  # Permissions would not stop root.
                os.setuid(65534)
            study = rw.Study.open(path)
            assert [trial.value for trial in study.trials] == [0, 1, 2]
            with pytest.raises(rw.StorageError, match="readonly"):
                study.add({"x": 0.5}, 3)

        assert to_the_end(read) == 0
        assert {file: file.read_bytes() for file in Path(folder).iterdir()} == before


def test_a_network_path_of_windows_reaches_sqlite_as_a_path(monkeypatch):
    def connect(name, **_):
        raise LookupError(urlsplit(name))

    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(LookupError) as caught:
        sqlite._open(PureWindowsPath(r"\\server\share\s.db"), "rw")
    (uri,) = caught.value.args
    assert (uri.netloc, unquote(uri.path)) == ("", r"\\server\share\s.db")


def test_the_studies_of_the_first_release_open_whole(shared, tmp_path):
    path = shutil.copy(shared / "released" / "studies.db", tmp_path)
    os.chmod(path, 0o644)
    with closing(sqlite3.connect(path)) as database:
        names = [name for (name,) in database.execute("SELECT name FROM ridgewalk_studies")]
    before = [rw.Study.open(path, name).trials for name in names]
    rw.Study(SPACE, direction="minimize", storage=path, name="a new one")
    assert all(before)
    assert [rw.Study.open(path, name).trials for name in names] == before
    assert os.listdir(tmp_path) == ["studies.db"]


def test_a_reader_follows_a_file_that_is_replaced_by_a_later_copy(tmp_path):
    study = study_at(tmp_path / "s.db")
    study.add({"x": 0.5}, 0)
    reader = rw.Study.open(shutil.copy(tmp_path / "s.db", tmp_path / "mirror.db"))
    study.add({"x": 0.5}, 1)
    os.replace(shutil.copy(tmp_path / "s.db", tmp_path / "draft.db"), tmp_path / "mirror.db")
    assert len(reader.trials) == 2
