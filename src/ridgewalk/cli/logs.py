"""Logging a program's output. It is read through a pipe, so a full disk cannot lose the score."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

from ridgewalk.trial import Trial

_TAIL_BYTES = 1_000_000
_OBJECT = re.compile(rb"(?:^|[\r\n])[ \t]*(\{[^\r\n]*)(?=[\r\n])")


def open_logs(folder: Path, trial: Trial) -> tuple[Log, Log]:
    """Return a trial's logs of standard output and error, which a resumed trial appends to."""
    path = folder / f"trial-{trial.number:04}.out"
    # This name is used where another study's log in the same folder has the plain one.
    dated = path.with_stem(f"{path.stem}-{trial.started:%Y%m%d-%H%M%S-%f}")
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        path = path if trial.resumed and not dated.exists() else dated
    return Log(path), Log(path.with_suffix(".err"))


class Log:
    """A context manager that yields a file descriptor for a program to print to.

    Afterwards `tail` is the end of what it printed, and `fault` is any error in writing that to the file.
    Meanwhile `listener`, which must not raise, gets each line that may be a JSON object.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self.tail = b""
        self.fault: OSError | None = None
        self.listener: Callable[[bytes], None] | None = None
        self._unfinished = b""
        # The program's children may keep the pipe open for ever, so a mark says where its own output ends.
        self._mark = os.urandom(16).hex().encode()
        self._ended = threading.Event()

    def __enter__(self) -> int:
        source, self._sink = os.pipe()
        threading.Thread(target=self._copy, args=(source,), daemon=True).start()
        return self._sink

    def __exit__(self, *_: object) -> None:
        os.write(self._sink, self._mark)
        os.close(self._sink)
        self._ended.wait()

    def _copy(self, source: int) -> None:
        tail = bytearray()
        with open(source, "rb", buffering=0) as pipe, self._file:
            # A read of a pipe's whole capacity never splits a short write, such as the mark.
            while chunk := pipe.read(1 << 20):
                before, mark, after = chunk.partition(self._mark)
                self._write(before + after)
                if not self._ended.is_set():
                    self._announce(before + b"\n" * bool(mark))
                tail += before
                del tail[:-_TAIL_BYTES]
                if mark:
                    self.tail = bytes(tail)
                    self._ended.set()

    def _announce(self, data: bytes) -> None:
        if self.listener is not None:
            data = self._unfinished + data
            self._unfinished = data[max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 :][:_TAIL_BYTES]
            for line in _OBJECT.findall(data):
                self.listener(line)

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self.fault = error
