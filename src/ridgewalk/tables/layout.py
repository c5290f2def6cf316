"""The record of how a table is read, and the error for a table that could be read in two ways."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass

_CHARACTERS = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "point": "."}
_NAMES = {character: name for name, character in _CHARACTERS.items()}
_CHOICES = {
    "decimal": ((".", ","), "point or comma"),
    "dates": (("dmy", "mdy", "ymd"), "dmy, mdy or ymd"),
    "midnight": (("next-day", "same-day"), "next-day or same-day"),
    "percent": ((1, 100), "the number that stands for 100%: 100 or 1"),
}


class Ambiguous(ValueError):
    """The file has two readings. The message names the line, and the option that settles it."""


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its file and how its cells are written. A field left as None is detected.

    Lines count from 1. `str(layout)` gives the command-line options that reproduce it.
    """

    encoding: str | None = None
    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    start: int | None = None
    end: int | None = None
    dates: str | None = None
    since: int | None = None
    midnight: str | None = None
    percent: int | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("separator", "decimal"):
            if given := getattr(self, name):
                character = (_CHARACTERS | {"\\t": "\t", "dot": "."}).get(given.lower(), given)
                object.__setattr__(self, name, character)
        if (mark := self.separator) is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise ValueError(f"--separator takes one plain character, tab or space, not {mark!r}.")
        for name, (allowed, words) in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *allowed):
                raise ValueError(f"--{name} takes {words}, not {given!r}.")
        if self.since is not None and not 1000 <= self.since <= 9000:
            raise ValueError(f"--since takes a year of four digits, such as 1930, not {self.since}.")
        lines = [line for line in (self.header and self.header + 1, self.start, self.end) if line]
        if lines != sorted(lines) or min(lines, default=1) < 1:
            raise ValueError("--header, --start and --end take lines that count from 1, in that order.")

    def __str__(self) -> str:
        given = [(name, value) for name, value in asdict(self).items() if name != "missing"]
        given += [("missing", code) for code in self.missing]
        return " ".join(option(name, value) for name, value in given if value is not None)


def option(name: str, value: object) -> str:
    """Return an option as it is typed in a shell."""
    text = _NAMES.get(str(value), str(value)) if name in ("separator", "decimal") else str(value)
    return f"--{name} {shlex.quote(text)}"
