"""One connection to a database, which is reopened after a fault or a fork."""

from __future__ import annotations

import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from ridgewalk.errors import StorageError
from ridgewalk.storage.backend import Backend, Fault
from ridgewalk.storage.location import Location
from ridgewalk.storage.locks import Locks
from ridgewalk.storage.sqlite import SQLite

T = TypeVar("T")

# How long to keep trying through a full disk or a dropped connection, and behind another writer.
SECONDS_OF_FAULT = 30.0
SECONDS_OF_LOCK = 600.0
_SECONDS_WHEN_IMPATIENT = {Fault.BUSY: 10.0, Fault.TRANSIENT: 1.0}
_REMEDIES = {
    Fault.BUSY: "Another process has kept it locked or full; check for one that is suspended.",
    Fault.TRANSIENT: "Check the disk's free space and the connection, then try again.",
    Fault.PERMANENT: "Check the location, and your right to use it.",
}

_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.local()


def _backend_of(location: Location, create: bool) -> Backend:
    if location.path is not None:
        return SQLite(location.path, create)
    from ridgewalk.storage.postgres import PostgreSQL

    return PostgreSQL(location.keywords)


class Database:
    """Runs steps on a connection, one thread at a time, and retries those that meet a transient fault."""

    def __init__(self, location: Location, *, create: bool = False) -> None:
        self.location = location
        self.backend = _backend_of(location, create)
        self._locks = Locks(location.path)
        self.lock = threading.RLock()
        self.in_transaction = False
        self._impatient = False
        self._connections: list[Connection] = []  # At most one; a list, for the finalizer to share.
        weakref.finalize(self, _close, self._connections)
        _databases.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Database, (self.location,)

    def close(self) -> None:
        """Drop the connection, and with it any open transaction. The next step connects again."""
        with self.lock:
            self.in_transaction = False
            _close(self._connections)
            self._locks.release()

    def damaged(self, detail: object) -> StorageError:
        """Return the error for a database that cannot be made sense of."""
        return StorageError(
            f"{self.location} is damaged, or is not a study ({detail}). It was left unchanged. "
            "Restore a copy, or use another storage."
        )

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Report a record that cannot be decoded inside this block as damage."""
        try:
            yield
        except (ValueError, KeyError, TypeError) as error:
            raise self.damaged(error) from None

    @contextmanager
    def impatiently(self) -> Iterator[None]:
        """Stop retrying after a few seconds inside this block."""
        with self.lock:
            before, self._impatient = self._impatient, True
            try:
                yield
            finally:
                self._impatient = before

    def run(self, step: Callable[[Connection], T]) -> T:
        """Return what `step` gives. It must be safe to repeat: a fault ends any open transaction."""
        with self.lock:
            since: dict[Fault, float] = {}
            while True:
                try:
                    if not self.in_transaction:
                        if self.backend.is_stale():
                            self.close()
                        self._wait_for(self._locks.read)
                    result = step(self._connection())
                    if not self.in_transaction:
                        self._release()
                    return result
                except DBAPIError as error:
                    fault = self.backend.fault(error)
                    cause = self.location.redact(" ".join(str(error.orig).split()))
                    if fault is Fault.BUSY:
                        self.roll_back()
                    else:
                        self.close()
                except UnicodeDecodeError:  # SQLite quotes damaged text in its errors.
                    fault, cause = Fault.DAMAGE, "it holds bytes that are not text"
                    self.close()
                except BaseException:
                    self.close()  # After Ctrl-C a statement may be half done.
                    raise
                # This is outside the handler, so that our error does not chain the driver's, which holds
                # connection details.
                self._pause_or_raise(
                    fault, cause, time.monotonic() - since.setdefault(fault, time.monotonic())
                )

    def _connection(self) -> Connection:
        if not self._connections:
            self._connections.append(self.backend.engine.connect())
        return self._connections[0]

    def _release(self) -> None:
        if not self.backend.keeps_connection:
            _close(self._connections)
        self._locks.release()

    def _wait_for(self, attempt: Callable[[], bool]) -> None:
        since = time.monotonic()
        while not attempt():
            self._pause_or_raise(Fault.BUSY, "it is locked", time.monotonic() - since, most=0.05)

    def _pause_or_raise(self, fault: Fault, cause: str, waited: float, most: float = 1.0) -> None:
        if fault is Fault.DAMAGE:
            raise self.damaged(cause)
        patience = {Fault.BUSY: SECONDS_OF_LOCK, Fault.TRANSIENT: SECONDS_OF_FAULT}
        if waited >= (_SECONDS_WHEN_IMPATIENT if self._impatient else patience).get(fault, 0.0):
            raise StorageError(f"Cannot use {self.location}: {cause.rstrip('.')}. {_REMEDIES[fault]}")
        # Random jitter keeps processes from colliding again.
        time.sleep(min(most / 20 + waited / 10, most) * random.SystemRandom().random())

    def begin(self, connection: Connection, key: str) -> None:
        """Begin a transaction that excludes all others with this key, unless one is open."""
        if not self.in_transaction:
            self.in_transaction = True
            self._wait_for(self._locks.reserve)
            self.backend.begin(connection, key)

    def commit(self, connection: Connection, write: Callable[[Connection], T]) -> T:
        """Make the open transaction's changes by calling `write`, and make them durable."""

        def attempt() -> bool:
            try:
                connection.exec_driver_sql("COMMIT")
            except DBAPIError as error:
                # A long read holds up SQLite's commit, which may be tried again with nothing lost.
                if self.location.path is None or self.backend.fault(error) is not Fault.BUSY:
                    raise
                return False
            return True

        self._wait_for(self._locks.write)
        result = write(connection)
        self._wait_for(attempt)
        self.in_transaction = False
        return result

    def roll_back(self) -> None:
        """End the open transaction, if there is one."""
        if self.in_transaction and self._connections:
            try:
                # The driver is called directly, because it knows whether the transaction ever began.
                self._connections[0].connection.rollback()
            except Exception:
                self.close()
        self.in_transaction = False
        self._release()

    def write(self, key: str, step: Callable[[Connection], T]) -> T:
        """Run a step that is safe to repeat in a transaction of its own."""

        def transact(connection: Connection) -> T:
            self.begin(connection, key)
            return self.commit(connection, step)

        return self.run(transact)


def _close(connections: list[Connection]) -> None:
    while connections:
        with suppress(SQLAlchemyError):
            # Unlike close, this neither talks to a dead server nor logs that it could not.
            connection = connections.pop()
            connection.invalidate()
            connection.close()


def _before_fork() -> None:
    """Close connections before a fork. The child would share a socket, or rely on SQLite locks it lacks."""
    _forking.held = []
    for database in list(_databases):
        database.lock.acquire()
        _forking.held.append(database)
        if not database.in_transaction:
            database.close()


def _after_fork() -> None:
    while _forking.held:
        _forking.held.pop().lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
