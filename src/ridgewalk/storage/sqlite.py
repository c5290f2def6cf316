"""A study in a file.

It uses the rollback journal, so that between writes one file holds everything and a reader creates no other.
The write-ahead log would commit faster, but leaves the latest results in a second file.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, OperationalError

from ridgewalk.errors import StorageError
from ridgewalk.storage.backend import Backend, Fault

_SMALLEST_PAGE = 512
# The header's bytes that mark a file as having a write-ahead log, as those of the first release do.
_FORMAT_BYTES, _WITH_LOG = slice(18, 20), b"\2\2"
# While another program holds such a file open it keeps its log, and each commit is copied in at once.
_SETTINGS = "synchronous=EXTRA", "fullfsync=ON", "wal_autocheckpoint=1"


class SQLite(Backend):
    """A file. With `create`, a missing one is made."""

    def __init__(self, path: Path, create: bool) -> None:
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Name a file in it, such as study.db.")
        if not path.exists() and not (create and path.parent.is_dir()):
            missing = f"The folder {path.parent}" if create else path
            raise StorageError(f"{missing} does not exist. Check the path.")
        # SQLite treats a file of one byte as empty.
        if path.exists() and 0 < path.stat().st_size < _SMALLEST_PAGE:
            raise StorageError(
                f"{path} is damaged, or is not a study. It was left unchanged; use another file."
            )
        self._path, self._create = path, create
        self._inode: int | None = None
        self._has_log, self._connected_to = False, 0
        super().__init__("sqlite")

    def _connect(self) -> sqlite3.Connection:
        path = self._path
        writable = not path.exists() or (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK))
        mode = "rwc" if self._create and self._inode is None else "rw"
        connection = _open(path, mode) if writable else _open_read_only(path)
        self._connected_to = path.stat().st_ino
        self._inode = self._inode or self._connected_to
        self._has_log = connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        # A write-ahead log is removed only with the last connection, and a copy would miss later writes.
        self.keeps_connection = writable and not self._has_log
        return connection

    def is_stale(self) -> bool:
        with suppress(OSError):  # rsync, for one, puts a new file in the old one's place.
            return self._path.stat().st_ino != self._connected_to
        return False

    def check(self, connection: Connection) -> bool:
        # quick_check would pass a damaged index, through which the later trials go missing.
        return bool(connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok")

    def begin(self, connection: Connection, key: str) -> None:
        # SQLite would go on writing to a file that nobody can open again.
        if not self._path.exists() or self._path.stat().st_ino != self._inode:
            raise StorageError(
                f"{self._path} was moved, deleted or replaced while in use. Open the study again."
            )
        if self._has_log:
            with suppress(OperationalError):  # Another program has it open, so a later write tries again.
                connection.exec_driver_sql("PRAGMA journal_mode=DELETE")
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def fault(self, error: DBAPIError) -> Fault:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return Fault.BUSY
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return Fault.TRANSIENT
        # The driver reports text that is not UTF-8 with no code, and a missing column as a plain error.
        if code in (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return Fault.DAMAGE
        return Fault.PERMANENT


def _open(path: Path, mode: str) -> sqlite3.Connection:
    # With its slashes escaped too, SQLite cannot take the server of a UNC path for the URI's host.
    uri = f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"
    # Ctrl-C cannot end SQLite's own wait for a lock, so that is short and Database repeats it.
    connection = sqlite3.connect(uri, uri=True, timeout=1, isolation_level=None, check_same_thread=False)
    try:
        for setting in _SETTINGS:
            connection.execute(f"PRAGMA {setting}")
    except BaseException:
        connection.close()
        raise
    return connection


def _open_read_only(path: Path) -> sqlite3.Connection:
    """Open a file that this user may not change, or a copy where SQLite would have to write to read it."""
    try:
        with path.open("rb") as file:
            has_log = file.read(_FORMAT_BYTES.stop)[_FORMAT_BYTES] == _WITH_LOG
        return _copy_in_memory(path) if has_log else _open(path, "ro")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:  # A kill cut a write short.
            raise
        return _copy_in_memory(path)
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Check your right to use it.") from None


def _copy_in_memory(path: Path) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    with tempfile.TemporaryDirectory() as folder:
        # The logs come first, since their pages may move into the file.
        for suffix in ("-wal", "-journal", ""):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", Path(folder, f"copy{suffix}"))
        with closing(_open(Path(folder, "copy"), "rw")) as recovered:
            recovered.backup(copy)
    copy.execute("PRAGMA query_only=ON")
    return copy
