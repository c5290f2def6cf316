"""How reports reach the run from other processes and threads: a file of JSON lines for each trial.

A file keeps what a killed worker wrote, never holds a worker up, and needs nothing of the executor. A worker
on another machine finds no such folder.
"""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any


def append(path: Path, report: dict[str, Any]) -> bool:
    """Add a line to a file of reports, and say whether that worked."""
    with suppress(OSError), open(path, "ab", buffering=0) as file:
        file.write(f"{json.dumps(report)}\n".encode())
        return True
    return False


class Spool:
    """A private folder. It can be pickled, for a worker to write to."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="ridgewalk-"))

    def write(self, number: int, report: dict[str, Any]) -> bool:
        """Append one of a trial's reports, and say whether that worked."""
        return append(self.folder / str(number), report)

    def tail(self, number: int) -> Tail:
        """Return a reader of a trial's reports."""
        return Tail(self.folder / str(number))

    def mark_finished(self, number: int) -> None:
        """Leave a sign that a trial's objective has returned."""
        with suppress(OSError):
            (self.folder / f"{number}.finished").touch()

    def has_finished(self, number: int) -> bool:
        """Say whether a trial's objective has returned, though its result may still be on its way."""
        return (self.folder / f"{number}.finished").exists()

    def remove(self) -> None:
        """Delete the folder."""
        shutil.rmtree(self.folder, ignore_errors=True)


class Tail:
    """Reads one trial's reports as they come."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def read(self) -> Iterator[dict[str, Any]]:
        """Yield the reports that have been written in full since the last call."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._position)
            for line in file.read().split(b"\n")[:-1]:
                self._position += len(line) + 1
                with suppress(ValueError):  # A full disk cut the line short.
                    yield json.loads(line)

    def remove(self) -> None:
        """Delete the trial's files."""
        for path in (self._path, self._path.with_suffix(".finished")):
            with suppress(OSError):
                path.unlink()
