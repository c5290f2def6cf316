"""A table's text, handed out a piece at a time so that no reader needs a copy of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ridgewalk.cli.files import decode

_PIECE = 65_536


class Source:
    def __init__(self, data: bytes, path: Path, encoding: str | None, last_line: int | None) -> None:
        self.path = path
        text, self.encoding = decode(data, path, encoding)
        self._text = text.replace("\0", "")
        if last_line is not None:
            self._text = self._text[: self._offset(last_line + 1)]

    def _offset(self, line: int) -> int:
        starts = (match.start() for match in re.finditer("(?m)^", self._text))
        return next(islice(starts, line - 1, None), len(self._text))

    def pieces(self, first_line: int = 1) -> Iterator[str]:
        """Yield the text from this line to the last, in whole lines that all end in \\n."""
        text, start = self._text, self._offset(first_line)
        while start < len(text):
            end = text.find("\n", start + _PIECE) + 1 or len(text)
            piece, start = text[start:end], end
            yield piece if piece.endswith("\n") else piece + "\n"

    def lines(self, first_line: int = 1) -> Iterator[str]:
        return (line for piece in self.pieces(first_line) for line in piece[:-1].split("\n"))
