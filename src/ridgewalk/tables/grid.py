"""The common form of text files and workbooks once they are read: every cell below a header."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from ridgewalk.tables.header import Header
from ridgewalk.tables.layout import Layout

MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000


def number_text(number: float) -> str:
    return "" if number != number else repr(float(number)).removesuffix(".0")


@dataclass(frozen=True)
class Cells:
    """One column. A cell holds a number, text, or both, as where a workbook shows 45 as "45%"."""

    numbers: np.ndarray  # NaN where there is none.
    codes: np.ndarray  # Positions in `spellings`, and -1 where there is no text.
    spellings: list[str]

    @classmethod
    def of_numbers(cls, numbers: np.ndarray) -> Cells:
        return cls(numbers, np.broadcast_to(np.int32(-1), len(numbers)), [])

    @classmethod
    def joined(cls, pieces: list[Cells], *, merge: bool = True) -> Cells:
        """Join pieces that each hold either numbers or texts. With `merge`, equal texts get equal codes."""
        # A view needs no memory.
        numbers = np.broadcast_to(np.nan, sum(len(piece.codes) for piece in pieces))
        if any(len(piece.codes) and not piece.spellings for piece in pieces):
            numbers = np.concatenate([piece.numbers for piece in pieces])
        if not (spellings := list(chain.from_iterable(piece.spellings for piece in pieces))):
            return cls.of_numbers(numbers)
        codes = np.arange(len(spellings), dtype=np.int32)
        if merge:
            import pandas as pd

            codes[:], distinct = pd.factorize(np.array(spellings, object))
            spellings = distinct.tolist()
        tables = np.split(codes, np.cumsum([len(piece.spellings) for piece in pieces[:-1]], dtype=int))
        kind = np.min_scalar_type(-len(spellings) - 1)
        parts = [
            np.concatenate([t, [-1]]).astype(kind).take(p.codes) for t, p in zip(tables, pieces, strict=True)
        ]
        return cls(numbers, np.concatenate(parts), spellings)

    def __getitem__(self, rows: slice | np.ndarray) -> Cells:
        codes = self.codes[rows]
        if not self.spellings or len(codes) == len(self.codes):
            return Cells(self.numbers[rows], codes, self.spellings)
        used = np.zeros(len(self.spellings) + 1, bool)
        used[codes] = True
        kept = np.flatnonzero(used[:-1]).tolist()
        renumbered = np.append(np.cumsum(used[:-1], dtype=np.int32) - 1, np.int32(-1))
        return Cells(self.numbers[rows], renumbered[codes], [self.spellings[code] for code in kept])

    def written(self, row: int) -> str:
        return self.spellings[code] if (code := self.codes[row]) >= 0 else number_text(self.numbers[row])

    def filled(self) -> np.ndarray:
        if self.spellings and not self.numbers.strides[0]:  # It has no number at all.
            return self.codes >= 0
        numbered: np.ndarray = self.numbers == self.numbers
        return numbered | (self.codes >= 0) if self.spellings else numbered

    def where(self, test: Callable[[str], object]) -> np.ndarray:
        """Return the mask of the cells whose text passes the test."""
        passed = np.array([*map(test, self.spellings), False], bool)
        return passed.take(self.codes) if passed.any() else np.zeros(len(self.codes), bool)


@dataclass
class Grid:
    layout: Layout
    header: Header
    columns: list[Cells]
    lines: np.ndarray
    notes: list[str] = field(default_factory=list)
    hidden: frozenset[int] = frozenset()  # The lines that a workbook does not show.
    epoch: np.datetime64 = field(default=np.datetime64("1899-12-30"))  # A spreadsheet's day 0.
    cut_in: int = -1  # The column in which a text file stops, if it stops within a row.
    # Given two line numbers, this says whether the short line aligns with the start of the full one.
    lines_up: Callable[[int, int], bool] = field(default=lambda short, full: True)

    def row(self, row: int) -> list[str]:
        return [cells.written(row).strip() for cells in self.columns]


def check_size(source: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} spans {rows:,} rows and {columns:,} columns, past the limit of {MAX_COLUMNS:,} "
            f"columns or {MAX_CELLS:,} cells. Split it, or delete stray cells far from the table."
        )
