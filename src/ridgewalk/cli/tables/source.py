"""A table's file, which is read a piece at a time and as often as needed, so that it is never held whole."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ridgewalk.cli.files import MAX_FILE_BYTES, decode, read_bytes

_PIECE = 65_536
_TELLING_PIECES = 20


class Source:
    def __init__(self, path: Path, encoding: str | None, last_line: int | None) -> None:
        self.path, self._declared, self._last_line = path, encoding, last_line
        # A pipe has no size and can be read only once. read_bytes refuses the empty and the huge.
        self._held = None if 0 < path.stat().st_size <= MAX_FILE_BYTES else read_bytes(path)

    def _open(self) -> BinaryIO:
        return self.path.open("rb") if self._held is None else io.BytesIO(self._held)

    def read(self, size: int = -1) -> bytes:
        with self._open() as file:
            return file.read(size)

    @cached_property
    def encoding(self) -> str:
        with self._open() as file, suppress(ValueError):
            pieces = iter(lambda: file.read(_PIECE) + file.readline(), b"")
            telling = b"".join(islice((piece for piece in pieces if not piece.isascii()), _TELLING_PIECES))
            return decode(telling or b"\n", self.path, self._declared)[1]
        # An error needs the whole file for its line, and UTF-16 cannot be cut at a newline's byte.
        return decode(self.read(), self.path, self._declared)[1]

    def pieces(self, first_line: int = 1) -> Iterator[str]:
        """Yield the text from this line to the last, in whole lines that all end in \\n."""
        # Unlike bytes.decode, a stream refuses UTF-16 that has no byte-order mark.
        unmarked = self.encoding == "utf-16" and self.read(2) not in (b"\xff\xfe", b"\xfe\xff")
        with io.TextIOWrapper(self._open(), "utf-16-le" if unmarked else self.encoding) as file:
            try:
                for _ in range(first_line - 1):
                    file.readline()
                pieces = iter(lambda: file.read(_PIECE) + file.readline(), "")
                if self._last_line is not None:
                    lines = islice(file, max(self._last_line - first_line + 1, 0))
                    pieces = iter(lambda: "".join(islice(lines, 1_000)), "")
                for number, piece in enumerate(pieces, first_line):
                    piece = piece.removeprefix("\ufeff") if number == 1 else piece
                    piece = piece.replace("\0", "") if "\0" in piece else piece
                    if piece:
                        yield piece if piece.endswith("\n") else piece + "\n"
            except UnicodeDecodeError:
                decode(self.read(), self.path, self.encoding)  # It names the line.
                raise

    def lines(self, first_line: int = 1) -> Iterator[str]:
        return (line for piece in self.pieces(first_line) for line in piece[:-1].split("\n"))
