"""A study on a PostgreSQL server."""

from __future__ import annotations

import ctypes
import re
import selectors
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_attempts, make_conninfo
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, OperationalError

from ridgewalk.storage.backend import Backend, Fault

_SECONDS_TO_CONNECT = 10
# Without these, a server that vanishes is waited on for hours.
_TIME_LIMITS = {"connect_timeout": _SECONDS_TO_CONNECT, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
_LOCK_CLASS = zlib.crc32(b"ridgewalk") >> 1
# Errors are matched by SQLSTATE, because a server translates its messages. The codes mean a lock that is
# taken, too many connections, and a server that is starting. PgBouncer gives all its errors one code, but
# never translates them.
_BUSY = re.compile(r"\b(55P03|53300|57P03)\b|\b08P01\b.*(connections|wait_timeout)")
# These codes mean a missing table or column, or corrupt data.
_DAMAGE = "42P01", "42703", "XX001", "XX002"
_PQERRORS_VERBOSE = 2


class PostgreSQL(Backend):
    """A database on a server, given by libpq's keywords."""

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        self._keywords: dict[str, Any] = {**_TIME_LIMITS, **keywords, "client_encoding": "utf8"}
        self._reached = False
        super().__init__("postgresql+psycopg", use_native_hstore=False)

    def _connect(self) -> psycopg.Connection[Any]:
        # Connection poolers mishandle prepared statements.
        connection = psycopg.connect(prepare_threshold=None, **self._keywords)
        self._reached = True
        return connection

    def begin(self, connection: Connection, key: str) -> None:
        connection.exec_driver_sql(
            # Each later statement must see what was committed while this waited for the lock.
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            "SET LOCAL lock_timeout = '1s';"
            # A machine that vanishes with the lock must not keep it.
            "SET LOCAL idle_in_transaction_session_timeout = '5min';"
            "SELECT set_config('synchronous_commit', 'on', true) "
            "WHERE current_setting('synchronous_commit') = 'off';"
            f"{_locking(key)}"
        )

    def lock(self, connection: Connection, key: str) -> None:
        connection.exec_driver_sql(_locking(key))

    def fault(self, error: DBAPIError) -> Fault:
        state = getattr(error.orig, "sqlstate", None)
        was_refused = state is None and getattr(error.orig, "pgconn", None) is not None
        if self._is_crowded() if was_refused else _BUSY.match(f"{state} {error.orig}"):
            return Fault.BUSY
        if state in _DAMAGE:
            return Fault.DAMAGE
        transient = error.connection_invalidated or isinstance(error, OperationalError)
        # A server that has never answered is most likely misnamed, which the user should hear at once.
        return Fault.TRANSIENT if transient and self._reached else Fault.PERMANENT

    def _is_crowded(self) -> bool:
        """Connect again to learn why a connection was refused, and say whether to wait for a free one."""
        with suppress(psycopg.Error):
            refusals = (_refusal(make_conninfo("", **host)) for host in conninfo_attempts(self._keywords))
            return any(refusal is None or _BUSY.search(refusal) for refusal in refusals)
        return False


def _locking(key: str) -> str:
    return f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {zlib.crc32(key.encode()) >> 1})"


def _refusal(conninfo: str) -> str | None:
    """Return the error with which a server refuses a connection, SQLSTATE included, or None if it accepts."""
    attempt = pq.PGconn.connect_start(conninfo.encode())
    try:
        # libpq puts the code only in its verbose messages, and psycopg does not offer that setting.
        with suppress(OSError, AttributeError):
            libpq = ctypes.CDLL(_library())
            libpq.PQsetErrorVerbosity(ctypes.c_void_p(attempt.pgconn_ptr), _PQERRORS_VERBOSE)
        events = {
            pq.PollingStatus.READING: selectors.EVENT_READ,
            pq.PollingStatus.WRITING: selectors.EVENT_WRITE,
        }
        status = pq.PollingStatus.WRITING
        while status in events and attempt.status != pq.ConnStatus.BAD:
            with selectors.DefaultSelector() as selector:
                selector.register(attempt.socket, events[status])
                if not selector.select(_SECONDS_TO_CONNECT):
                    break
            status = pq.PollingStatus(attempt.connect_poll())
        return None if status == pq.PollingStatus.OK else attempt.error_message.decode(errors="replace")
    finally:
        attempt.finish()


def _library() -> str | None:
    """Return a file through which the functions of psycopg's own libpq can be reached."""
    if pq.__impl__ == "python":
        return pq.misc.find_libpq_full_path()
    return sys.modules[pq.PGconn.__module__].__file__
