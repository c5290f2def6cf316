"""A table read from a file: its columns by name, as numbers, dates or labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ridgewalk.tables.blocks import Block
from ridgewalk.tables.columns import Column
from ridgewalk.tables.delimited import read_delimited
from ridgewalk.tables.header import is_word, names_in
from ridgewalk.tables.layout import Ambiguous, Layout
from ridgewalk.tables.source import read_bytes
from ridgewalk.tables.words import did_you_mean, fold, listing, matches, split_unit

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_FORMATS = {
    b"\x1f\x8b": "gzip",
    b"PAR1": "Parquet",
    b"SQLite f": "SQLite",
    b"%PDF": "PDF",
    b"\x89PNG": "PNG",
}


class Table:
    """The block of a text file or a workbook that has the `wanted` names.

    `verbatim` keeps a text file's numbers as text until they are needed, which is slower. With `records`, a
    row that could be a faulty record is kept rather than skipped as a remark. `layout` records how the table
    was read, and `notes` lists what was skipped.
    """

    def __init__(
        self,
        path: Path,
        wanted: Sequence[str],
        given: Layout,
        *,
        verbatim: bool = False,
        records: bool = False,
    ) -> None:
        data = read_bytes(path)
        for signature, kind in _OTHER_FORMATS.items():
            if data.startswith(signature):
                raise ValueError(f"{path} is a {kind} file. Give the table as CSV, TSV or xlsx.")
        if data.startswith(_WORKBOOKS):
            from ridgewalk.tables.workbook import read_workbook

            grid = read_workbook(data, path, wanted, given)
        else:
            grid = read_delimited(data, path, wanted, given, verbatim)
        del data
        self.path, self.grid, self._given = path, grid, given
        self.names, self.notes = grid.header.names, grid.notes
        if not any(self.names):
            raise ValueError(f"{path} holds no table. It needs a row of column names, and rows below it.")
        block = Block(grid, path, wanted, records=records)
        count = np.count_nonzero(block.data)
        self._rows = slice(count) if block.data[:count].all() else block.data  # A slice copies nothing.
        self.lines = grid.lines[self._rows]
        start, end = self.lines[[0, -1]].tolist() if count else (None, None)
        self.layout = replace(grid.layout, header=grid.header.line, start=start, end=end)
        if count and len(grid.header.rows) > 1:
            self.notes.append(
                f"skipped the units between the names on line {grid.header.line} and line {start}."
            )
        if count and not grid.header.line and start != 1:
            self.notes.append(f"the data start on line {start}.")
        for kind, lines in block.skipped.items():
            self.notes.append(f"skipped line{'s' * (len(lines) > 1)} {listing(lines)}: {kind}.")
        if grid.hidden and (hidden := sorted(grid.hidden.intersection(self.lines.tolist()))):
            self.notes.append(
                f"hidden rows are read too: {listing(hidden)}. Delete those that should not count."
            )

    def __len__(self) -> int:
        return len(self.lines)

    def require_rows(self) -> None:
        if not len(self):
            raise ValueError(f"{self.path} has column names but no rows of data. Save or export it again.")

    def column(self, position: int, called: str = "") -> Column:
        """Return a column, named as the user `called` it if that is a spelling of its own name."""
        own = self.names[position]
        under = [row[position] for row in self.grid.header.rows[1:] if position < len(row)]
        unit = split_unit(own)[1] or next((cell.strip("()[] ") for cell in under if is_word(cell)), "")
        name = called if called and fold(called) == fold(own) else own or called
        cells = self.grid.columns[position][self._rows]
        return Column(self.path, self.grid, self._given, self.lines, position, name, cells, unit.strip("-"))

    def look_up(self, name: str, among: Sequence[int] | None = None) -> int | None:
        """Return the position of the column with this name, in any letter case, or None."""
        positions = range(len(self.names)) if among is None else among
        found = [positions[i] for i in matches(name, [self.names[p] for p in positions], units=True)]
        if any(self.column(other).texts != self.column(found[0]).texts for other in found[1:]):
            options = ", ".join(f"{self.names[p]!r} (column {p + 1})" for p in found[:10])
            raise Ambiguous(
                f"{self.path} has several columns that {name!r} could mean: {options}. "
                "Rename one, or give the column's number in place of its name."
            )
        return found[0] if found else None

    def assign(self, names: Sequence[str]) -> dict[str, Column]:
        """Return the column of each name that has one. No column is given to two names."""
        free, found = list(range(len(self.names))), {}
        # Exact names come first, so that "t" does not take the column of "T".
        for name in sorted(dict.fromkeys(names), key=lambda name: name not in self.names):
            if (position := self.look_up(name, free)) is not None:
                found[name] = position
                free.remove(position)
        return {name: self.column(found[name]) for name in names if name in found}

    def find(self, names: Sequence[str], *, by_number: bool = True) -> list[int]:
        """Return the position of each named column. With `by_number`, "3" may stand for the third."""
        positions: list[int] = []
        for name in names:
            position = self.look_up(name)
            rows = (names_in(row)[: len(self.names)] for row in self.grid.header.rows[1:])
            finer = [found for row in rows for found in matches(name, row)]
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
        start, layout = f"{self.path} has no column {name!r}.", self.layout
        if not layout.header:
            return ValueError(
                f"{start} It seems to have no row of names: add one, give its line with --header, or give "
                f"the columns as numbers from 1 to {len(self.names)}."
            )
        stem, unit = split_unit(name)
        if unit and (alike := matches(stem, self.names, units=True)):
            return ValueError(
                f"{start} It has {self.names[alike[0]]!r}. Convert that to {unit}, and name it so."
            )
        start = f"{start} {did_you_mean(name, self.names)}".rstrip()
        options = "--header or --sheet" if layout.sheet else "--header or --separator"
        if layout.encoding and not layout.encoding.startswith("utf"):
            options = f"--encoding (it was read as {layout.encoding}), {options}"
        return ValueError(
            f"{start} Line {layout.header} names {listing(filter(None, self.names), 30)}. "
            f"If those are not its columns, set {options}."
        )
