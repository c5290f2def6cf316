"""The little in which SQLite and PostgreSQL differ: connecting, locking, and what their errors mean."""

from __future__ import annotations

import os
import sqlite3
import time
import zlib
from contextlib import closing, suppress
from enum import Enum, auto
from pathlib import Path
from typing import Any, Protocol

import psutil
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import DBAPIError, OperationalError

from ridgewalk.errors import StorageError
from ridgewalk.storage.location import Location

# Transactions are begun by hand, since neither driver begins the kind that is needed.
_ENGINE_OPTIONS: dict[str, Any] = {
    "poolclass": NullPool,
    "isolation_level": "AUTOCOMMIT",
    "hide_parameters": True,
}
_LOCAL_FILE_SYSTEMS = {
    *("apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs"),
    *("ntfs", "overlay", "refs", "tmpfs", "xfs", "zfs"),
}
_SMALLEST_PAGE = 512
_COMMITS_BETWEEN_CHECKPOINTS, _SECONDS_BETWEEN_CHECKPOINTS = 200, 10.0


class Fault(Enum):
    """What an error says about trying again."""

    BUSY = auto()
    PASSING = auto()
    DAMAGE = auto()
    LASTING = auto()


class Backend(Protocol):
    """One kind of database."""

    engine: Engine
    # Whether the open connection would miss what is written after it was made.
    is_snapshot: bool

    def check(self, connection: Connection) -> bool:
        """Say whether the database's own structures are sound."""

    def prepare(self, connection: Connection, *, new: bool) -> None:
        """Make the settings that change the database, once it is known to be ours."""

    def begin(self, connection: Connection, key: str) -> None:
        """Begin a transaction that excludes all others with this key."""

    def after_commit(self, connection: Connection) -> None: ...

    def fault(self, error: DBAPIError) -> Fault: ...


def backend_of(location: Location, *, create: bool) -> Backend:
    """Return the backend of a location. With `create`, a missing file is made."""
    if location.url is not None:
        return PostgreSQL(location.url)
    return SQLite(location.path or Path(), create)


class SQLite:
    """A file."""

    def __init__(self, path: Path, create: bool) -> None:
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Name a file in it, such as study.db.")
        if not path.exists() and not (create and path.parent.is_dir()):
            missing = f"The folder {path.parent}" if create else path
            raise StorageError(f"{missing} does not exist. Check the path.")
        if path.exists() and 0 < path.stat().st_size < _SMALLEST_PAGE:  # SQLite takes one byte for none.
            raise StorageError(
                f"{path} is damaged, or is not a study. It was left unchanged; use another file."
            )
        self._path, self._create = path, create
        self._inode: int | None = None
        self._has_log = self.is_snapshot = False
        self._commits, self._checkpointed = 0, time.monotonic()
        self.engine = create_engine("sqlite://", creator=self._connect, **_ENGINE_OPTIONS)

    def _connect(self) -> sqlite3.Connection:
        mode = "mode=rwc" if self._create and self._inode is None else "mode=rw"
        in_use = any(Path(f"{self._path}-{suffix}").exists() for suffix in ("wal", "journal"))
        self.is_snapshot = not in_use and not os.access(self._path.parent, os.W_OK)
        if self.is_snapshot:
            mode = "immutable=1"  # Otherwise even a reader has to make files beside the database.
        # Ctrl-C cannot end SQLite's own wait for a lock, so that is short and Database repeats it.
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?{mode}",
            uri=True,
            timeout=1,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            for setting in ("synchronous=EXTRA", "fullfsync=ON", "wal_autocheckpoint=0"):
                connection.execute(f"PRAGMA {setting}")
            self._inode = self._inode or self._path.stat().st_ino
        except BaseException:
            connection.close()
            raise
        return connection

    def check(self, connection: Connection) -> bool:
        # quick_check would pass a damaged index, through which the later trials go missing.
        return bool(connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok")

    def prepare(self, connection: Connection, *, new: bool) -> None:
        # The write-ahead log commits several times faster, but needs memory that all processes share.
        change = "=DELETE" if not _is_local(self._path) else "=WAL" if new else ""
        self._has_log = connection.exec_driver_sql(f"PRAGMA journal_mode{change}").scalar() == "wal"

    def begin(self, connection: Connection, key: str) -> None:
        # SQLite would go on writing to a file that nobody can open again.
        if not self._path.exists() or self._path.stat().st_ino != self._inode:
            raise StorageError(
                f"{self._path} was moved, deleted or replaced while in use. Open the study again."
            )
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def after_commit(self, connection: Connection) -> None:
        """Now and then, copy the log into the main file."""
        self._commits += 1
        overdue = time.monotonic() > self._checkpointed + _SECONDS_BETWEEN_CHECKPOINTS
        if not self._has_log or not (overdue or self._commits >= _COMMITS_BETWEEN_CHECKPOINTS):
            return
        self._commits, self._checkpointed = 0, time.monotonic()
        # Before SQLite 3.51.3 a checkpoint beside a commit can corrupt the file, so writers are shut out.
        with suppress(DBAPIError, sqlite3.Error):
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            try:
                with closing(self._connect()) as second:
                    second.execute("PRAGMA wal_checkpoint(PASSIVE)")
            finally:
                connection.exec_driver_sql("ROLLBACK")

    def fault(self, error: DBAPIError) -> Fault:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return Fault.BUSY
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return Fault.PASSING
        # The driver reports text that is not UTF-8 with no code, and a missing column as a plain error.
        if code in (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return Fault.DAMAGE
        return Fault.LASTING


def _is_local(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of mounts at one point, the last hides the others.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return mount is not None and mount.fstype.lower() in _LOCAL_FILE_SYSTEMS and "remote" not in mount.opts


class PostgreSQL:
    """A database on a server."""

    # Without these, a server that vanishes is waited on for hours.
    _TIME_LIMITS = (("connect_timeout", 10), ("keepalives_idle", 30), ("tcp_user_timeout", 60_000))
    _LOCK_CLASS = zlib.crc32(b"ridgewalk") >> 1

    def __init__(self, url: URL) -> None:
        options: dict[str, Any] = {name: value for name, value in self._TIME_LIMITS if name not in url.query}
        # Connection poolers mishandle prepared statements.
        options |= {"prepare_threshold": None, "client_encoding": "utf8"}
        self._reached = self.is_snapshot = False
        try:
            self.engine = create_engine(url, connect_args=options, use_native_hstore=False, **_ENGINE_OPTIONS)
        except ImportError:
            raise ImportError("PostgreSQL storage needs psycopg: pip install 'ridgewalk[postgres]'") from None

    def check(self, connection: Connection) -> bool:
        self._reached = True
        return True

    def prepare(self, connection: Connection, *, new: bool) -> None:
        self._reached = True

    def begin(self, connection: Connection, key: str) -> None:
        connection.exec_driver_sql(
            # Each later statement must see what was committed while this waited for the lock.
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            "SET LOCAL lock_timeout = '1s';"
            # A machine that vanishes with the lock must not keep it.
            "SET LOCAL idle_in_transaction_session_timeout = '5min';"
            "SELECT set_config('synchronous_commit', 'on', true) "
            "WHERE current_setting('synchronous_commit') = 'off';"
            f"SELECT pg_advisory_xact_lock({self._LOCK_CLASS}, {zlib.crc32(key.encode()) >> 1})"
        )

    def after_commit(self, connection: Connection) -> None:
        pass

    def fault(self, error: DBAPIError) -> Fault:
        state = getattr(error.orig, "sqlstate", None)
        # A refused connection has no state, only its text.
        crowded = any(words in str(error.orig) for words in ("too many", "connection slots", "starting up"))
        if state == "55P03" or crowded:  # lock_not_available
            return Fault.BUSY
        if state in ("42P01", "42703", "XX001", "XX002"):  # A missing table or column; corrupt data.
            return Fault.DAMAGE
        passing = error.connection_invalidated or isinstance(error, OperationalError)
        # A server that has never answered is most likely misnamed, which the user should hear at once.
        return Fault.PASSING if passing and self._reached else Fault.LASTING
