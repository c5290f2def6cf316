"""Locks on a study's file that survive when the program itself copies or reads that file.

SQLite uses POSIX locks, which a process loses when it closes any descriptor of the file, as shutil.copy does
(SQLite's "How to corrupt", section 2.2). Another process could then overwrite an open transaction, or mistake
its journal for that of a crash. Linux has open file description (OFD) locks, which belong to one descriptor.
We take them on bytes of the file's folder, because closing our own descriptor of the file would release
SQLite's locks.
"""

from __future__ import annotations

import os
import struct
import sys
import zlib
from contextlib import suppress
from pathlib import Path

_READING, _RESERVED, _WRITING = range(3)


class Locks:
    """The levels of SQLite's own protocol. Each method tries once, and says whether it has the lock.

    A folder allows only shared locks, so each is used as a flag: set our own, then test the others'.
    No lock is taken for a server, which has no `path`, or on other systems than Linux. On Windows, SQLite's
    own belong to one handle already.
    """

    def __init__(self, path: Path | None) -> None:
        self._folder = path.parent if path and sys.platform == "linux" else None
        self._first_byte = 3 * zlib.crc32(os.fsencode(path.name if path else ""))
        self._descriptor: int | None = None

    def read(self) -> bool:
        """Take a shared lock, which keeps the pages from changing."""
        return self._claim(_READING, unless=_WRITING)

    def reserve(self) -> bool:
        """Become the only writer, while readers continue."""
        self.release()
        return self._claim(_RESERVED, unless=_RESERVED)

    def write(self) -> bool:
        """Exclude the readers, after `reserve`. New readers wait even while this fails."""
        return self._signal(_WRITING, unless=_READING)

    def _claim(self, flag: int, unless: int) -> bool:
        if not (free := self._signal(flag, unless)):
            self.release()
        return free

    def _signal(self, flag: int, unless: int) -> bool:
        if self._folder is None:
            return True
        import fcntl

        try:
            if self._descriptor is None:
                self._descriptor = os.open(self._folder, os.O_RDONLY)
            fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, self._request(fcntl.F_RDLCK, flag))
            found = fcntl.fcntl(self._descriptor, fcntl.F_OFD_GETLK, self._request(fcntl.F_WRLCK, unless))
        except OSError:  # The folder cannot be listed or locked, which leaves SQLite's own locks.
            return True
        return bool(struct.unpack_from("h", found)[0] == fcntl.F_UNLCK)

    def _request(self, kind: int, flag: int, count: int = 1) -> bytes:
        return struct.pack("hhqqi0q", kind, os.SEEK_SET, self._first_byte + flag, count, 0)

    def release(self) -> None:
        """Give up every lock."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            import fcntl

            with suppress(OSError):  # Closing is not enough, since a forked child may share the descriptor.
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, self._request(fcntl.F_UNLCK, _READING, 3))
            os.close(descriptor)
