"""A table read from a file: its columns by name, as numbers, dates or labels."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ridgewalk.cli.files import read_bytes
from ridgewalk.cli.printing import listing, remark
from ridgewalk.cli.tables.columns import Column
from ridgewalk.cli.tables.delimited import read_delimited
from ridgewalk.cli.tables.grid import Dialect, Grid
from ridgewalk.cli.tables.margins import Margins
from ridgewalk.cli.tables.source import Source
from ridgewalk.cli.tables.words import fold, matches

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    b"\x1f\x8b": "gzip",
    b"PAR1": "Parquet",
    b"SQLite format": "SQLite",
    b"%PDF": "PDF",
    b"\x89PNG": "PNG",
}


def read_table(
    path: Path, wanted: Sequence[str] = (), dialect: Dialect | None = None, *, verbatim: bool = False
) -> Table:
    """Read a text file or a workbook, whatever its name ends in.

    `wanted` names the columns that the caller will ask for, which is how the header and the sheet are found.
    `verbatim` keeps a text file's numbers as they are spelled until they are asked for, which is slower.
    """
    dialect = dialect or Dialect()
    data = read_bytes(path)
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise ValueError(f"{path} is a {kind} file. Give the table as CSV, TSV or xlsx.")
    if data.startswith(_WORKBOOK_SIGNATURES):
        from ridgewalk.cli.tables.workbook import read_workbook

        return Table(path, read_workbook(data, path, wanted, dialect), dialect)
    source = Source(data, path, dialect.encoding, dialect.end)
    del data  # It is as large as the text.
    grid = read_delimited(source, wanted, dialect, verbatim)
    del source
    if not (grid.encoding.startswith("utf") or dialect.encoding):
        grid.notes.append(f"read as {grid.encoding}; --encoding sets another.")
    return Table(path, grid, dialect)


class Table:
    """The rows of data. What was skipped or assumed on the way is remarked on standard error."""

    def __init__(self, path: Path, grid: Grid, dialect: Dialect) -> None:
        self.path, self.grid, self.dialect = path, grid, dialect
        self.names = grid.layout.names
        if not any(self.names):
            raise ValueError(f"{path} holds no table. It needs a row of column names, and rows below it.")
        margins = Margins(grid, path)
        count = np.count_nonzero(margins.keep)
        self._rows = slice(count) if margins.keep[:count].all() else margins.keep  # A slice copies nothing.
        self.lines = grid.lines[self._rows]
        for note in grid.notes:
            self.note(note)
        if grid.header_line and len(grid.lines) and grid.layout.start - 1 != grid.layout.header:
            self.note(
                f"skipped the units between the names on line {grid.header_line} and line {grid.lines[0]}."
            )
        if grid.header_line is None and grid.layout.start and len(grid.lines):
            self.note(f"the data start on line {grid.lines[0]}.")
        for kind, lines in margins.skipped.items():
            self.note(f"skipped line{'s' * (len(lines) > 1)} {listing(sorted(lines))}: {kind}.")

    def __len__(self) -> int:
        return len(self.lines)

    def note(self, text: str) -> None:
        remark(f"Note: {self.path}: {text}")

    def error(self, row: int, text: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.lines[row]}: {text}")

    def require_rows(self) -> None:
        if not len(self):
            raise ValueError(f"{self.path} has column names but no rows of data. Save or export it again.")

    def column(self, position: int, called: str = "") -> Column:
        """Return a column. It goes by the user's spelling of its name, where that is one."""
        name = (
            called
            if called and fold(called) == fold(self.names[position])
            else self.names[position] or called
        )
        return Column(self, name, self.grid.columns[position][self._rows])

    def look_up(self, name: str, among: Sequence[int] | None = None) -> int | None:
        """Return the position of the column with this name, in any letter case, or None."""
        positions = range(len(self.names)) if among is None else among
        found = [positions[i] for i in matches(name, [self.names[p] for p in positions], units=True)]
        cells = [self.grid.columns[position].astype(str) for position in found] if len(found) > 1 else []
        if any(not np.array_equal(cells[0], other) for other in cells[1:]):
            options = ", ".join(f"{self.names[p]!r} (column {p + 1})" for p in found[:10])
            raise ValueError(
                f"{self.path} has several columns that {name!r} could mean: {options}. "
                "Rename one, or give --x or --y the column's number."
            )
        return found[0] if found else None

    def find(self, names: Sequence[str], *, by_number: bool = False) -> list[int]:
        """Return the position of each named column. With `by_number`, "3" may stand for the third."""
        positions: list[int] = []
        for name in names:
            position = self.look_up(name)
            finer = [found for row in self.grid.layout.finer_names for found in matches(name, row)]
            if position is None and len(finer) == 1:
                position = finer[0]
            if position is None and by_number and name.isdecimal() and 0 < int(name) <= len(self.names):
                position = int(name) - 1
            if position is None:
                raise self.absent(name)
            if position in positions:
                raise ValueError(
                    f"{names[positions.index(position)]!r} and {name!r} both mean column {position + 1} of "
                    f"{self.path}. Each needs a column of its own."
                )
            positions.append(position)
        return positions

    def absent(self, name: str) -> ValueError:
        """Return the error for a column that is not there."""
        start = f"{self.path} has no column {name!r}."
        if self.grid.header_line is None:
            return ValueError(
                f"{start} It seems to have no row of names: add one, give its line with --header, or give "
                f"--x and --y as numbers from 1 to {len(self.names)}."
            )
        keys = {fold(other): other for other in self.names if other}
        if close := difflib.get_close_matches(fold(name), keys, n=1):
            start += f" Did you mean {keys[close[0]]!r}?"
        options = "--header or --sheet" if self.grid.separator is None else "--header or --separator"
        if not self.grid.encoding.startswith("utf"):
            options = f"--encoding (it was read as {self.grid.encoding}), {options}"
        return ValueError(
            f"{start} Line {self.grid.header_line} names {listing(keys.values(), 30)}. "
            f"If those are not its columns, set {options}."
        )
