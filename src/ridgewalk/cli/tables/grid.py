"""What both kinds of file, text and workbook, are read with and read into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from ridgewalk.cli.tables.layout import Layout, Row, find_layout

MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000


@dataclass(frozen=True)
class Dialect:
    """What the user says of a file. Whatever is None is worked out from the file itself."""

    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: int | None = None
    end: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()

    def layout(self, rows: Sequence[Row], lines: Sequence[int], wanted: Sequence[str]) -> Layout:
        if self.header is None:
            return find_layout(rows, wanted)
        if self.header and self.header not in lines:
            raise ValueError(f"No row starts on line {self.header} of the file's opening. Correct --header.")
        return find_layout(rows, wanted, lines.index(self.header) if self.header else -1)


@dataclass
class Grid:
    """The cells below the header.

    A column is an array of floats, or of objects: text, floats, and NaN where a cell is empty.
    """

    layout: Layout
    header_line: int | None
    columns: list[np.ndarray]
    lines: np.ndarray
    decimal: str | None = None  # The mark that the opening rows prove.
    separator: str | None = None
    encoding: str = "utf-8"
    notes: list[str] = field(default_factory=list)


def check_size(source: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise ValueError(
            f"{source} spans {rows:,} rows and {columns:,} columns, past the limit of {MAX_COLUMNS:,} "
            f"columns or {MAX_CELLS:,} cells. Split it, or delete stray cells far from the table."
        )


def text_rows(cells: np.ndarray) -> np.ndarray:
    """Return the rows in which a column of objects holds text."""
    return np.flatnonzero(np.frombuffer(bytes(map(isinstance, cells.tolist(), repeat(str))), bool))


def cell_text(cell: str | float) -> str:
    """Return a grid's cell as text, "" where it is empty."""
    if isinstance(cell, str):
        return cell.strip()
    return "" if cell != cell else repr(float(cell)).removesuffix(".0")
