"""Rows within a table that hold no data: blanks, comments, footnotes, totals and repeated headers."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ridgewalk.cli.tables.grid import Grid, cell_text
from ridgewalk.cli.tables.layout import column_name, is_text, is_value
from ridgewalk.cli.tables.numbers import read_number
from ridgewalk.cli.tables.words import SPREADSHEET_ERRORS, fold

_TOTAL = r"((grand|sub) ?-?)?total\w{0,2}|sum|summe|gesamt\w*|somme|suma|totaal|итого|合計|総計|小計|合计|总计|합계"
_AVERAGE = r"mean|average|avg|mittelwert|moyenne|promedio|media|平均"
_SPREAD = r"median|min(imum)?|max(imum)?|st?d\.? ?(dev)?|standard deviation|variance|count"
_SUMMARY = re.compile(
    rf"(?:(?P<total>{_TOTAL})|(?P<average>{_AVERAGE})|{_SPREAD})\b[^\d]{{0,20}}", re.IGNORECASE
)
_LAST_ROWS = 20


class Margins:
    """Sorts a grid's rows. Only those that stand out are looked at one by one, so a long table costs little."""

    def __init__(self, grid: Grid, path: Path) -> None:
        self.grid, self.path = grid, path
        self.filled = [pd.notna(column) for column in grid.columns]
        self.counts = np.sum(self.filled, axis=0, dtype=np.int32) if self.filled else np.zeros(0, int)
        self.named = [column for column, name in enumerate(grid.layout.names) if name]
        self.values = set(grid.layout.value_columns)
        self.keep = self.counts > 0
        self.skipped: dict[str, list[int]] = {}
        if self.named and self.keep.any():
            self._sort()
            self._check_widths()

    def _cells(self, row: int) -> list[str]:
        return [cell_text(column[row]) for column in self.grid.columns]

    def _sort(self) -> None:
        rows = np.flatnonzero(self.keep)
        lead = self.named[0]
        suspects = {*rows[-_LAST_ROWS:], *rows[1:][np.diff(rows) > 1][:1000]}
        if len(self.named) > 1 and lead in self.values:
            suspects.update(np.flatnonzero(self.filled[lead] & (self.counts == 1) & self._texts(lead)))
        if self.grid.columns[lead].dtype == object:
            name = self.grid.layout.names[lead]
            suspects.update(
                row
                for row, cell in enumerate(self.grid.columns[lead].tolist())
                if type(cell) is str
                and not cell[0].isdigit()
                and (cell[0] in "#`" or name in cell or _SUMMARY.match(cell))
            )
        for row in sorted(suspects, reverse=True):
            at_end = not self.keep[row + 1 : row + 1000].any()
            cells = self._cells(row)
            if not any(cells):
                self.keep[row] = False
            elif kind := self._kind(row, cells, at_end):
                self.keep[row] = False
                self.skipped.setdefault(kind, []).append(int(self.grid.lines[row]))

    def _texts(self, column: int) -> bool:
        return bool(self.grid.columns[column].dtype == object)

    def _kind(self, row: int, cells: list[str], at_end: bool) -> str | None:
        """Return what a row is, or None for data."""
        names = self.grid.layout.names
        given = [column for column, cell in enumerate(cells) if cell]
        first, label = given[0], cells[given[0]]
        if all(
            fold(column_name(cells[c])).lstrip("# ") in fold(names[c]) and cells[c] for c in self.named
        ) and (not any(map(is_value, cells))):
            return "the header again"
        if label.startswith("```") or (
            len(given) == 1 and re.fullmatch(r"[-=_]{3,}", label) and len(names) > 1
        ):
            return "a ruling"
        if not is_text(label):
            return (
                "totals"
                if at_end and first > self.named[0] and self._sums_up(row, cells, every=True)
                else None
            )
        if label.startswith("#") and label.lower() not in SPREADSHEET_ERRORS and first == 0:
            if first in self.values or label.startswith("# "):
                return "a comment"
        if (summary := _SUMMARY.fullmatch(label)) and self._is_summary(row, cells, first, summary, at_end):
            return "totals" if summary["total"] else "a summary"
        if any(map(is_value, cells)):
            return None
        after_gap = row > 0 and not self.counts[row - 1]
        if len(given) == 1 < len(self.named) and first <= self.named[0] and (at_end or first in self.values):
            return "a remark"
        if at_end and after_gap and self.values & {*given} | ({first} & self.values):
            return "a remark"
        if (
            after_gap
            and not at_end
            and len({cells[c] for c in given if c in self.values and is_text(cells[c])}) > 1
        ):
            raise ValueError(
                f"{self.path}, line {self.grid.lines[row]}: a second table seems to start here. "
                "Put each table in a file or sheet of its own, or delete this line to join them."
            )
        return None

    def _is_summary(
        self, row: int, cells: list[str], first: int, summary: re.Match[str], at_end: bool
    ) -> bool:
        if first in self.values or first not in self.named:
            return True
        # In a column of labels, "mean" or "max" may be one of the choices.
        if not at_end or np.count_nonzero(self.grid.columns[first] == self.grid.columns[first][row]) > 1:
            return False
        if summary["total"] or summary["average"]:
            return self._sums_up(row, cells, every=False) or summary[0].lower().startswith(("total", "grand"))
        above = (
            _SUMMARY.fullmatch(cell_text(cell)) for cell in self.grid.columns[first][max(row - 5, 0) : row]
        )
        earlier = self.grid.columns[first][: max(row - 5, 0)]
        return (
            any(above)
            and len(earlier) > 0
            and not any(_SUMMARY.fullmatch(cell_text(c)) for c in earlier[:1000])
        )

    def _sums_up(self, row: int, cells: list[str], *, every: bool) -> bool:
        """Say whether the row's numbers are the sums or the means of those above."""
        above = np.flatnonzero(self.keep[:row])
        if len(above) < 3:
            return False
        agree = []
        for column in sorted(self.values):
            if column < len(cells) and math.isfinite(value := self._number(cells[column])):
                numbers = self.grid.columns[column][above]
                if numbers.dtype == object:
                    numbers = np.array([self._number(cell) for cell in numbers])
                numbers = numbers[np.isfinite(numbers)]
                if len(numbers) and np.ptp(numbers):
                    # A sum is rounded as its terms are; a mean that merely lies near a value proves nothing.
                    targets = [numbers.sum()] if every else [numbers.sum(), numbers.mean()]
                    agree.append(
                        any(math.isclose(value, t, rel_tol=1e-9 if every else 2e-3) for t in targets)
                    )
        return bool(agree) and (all(agree) if every else 2 * sum(agree) >= len(agree))

    def _number(self, cell: str | float) -> float:
        if not isinstance(cell, str):
            return cell
        reading = read_number(cell)
        value = reading and reading.under(self.grid.decimal or ".")
        return (
            value if isinstance(value, float) else (reading and (reading.point or reading.comma)) or math.nan
        )

    def _check_widths(self) -> None:
        """Refuse a row whose cells may have slipped under the wrong names."""
        if self.grid.separator is None:
            return
        width = len(self.grid.layout.names)
        for filled in self.filled[width:]:
            for row in np.flatnonzero(filled & self.keep)[:1]:
                raise ValueError(
                    f"{self.path}, line {self.grid.lines[row]}: the row has more cells than the header has "
                    f"names ({width}). Put quotes around any cell that holds {self.grid.separator!r}, "
                    "name every column, or set --separator or --header."
                )
        if self.grid.separator == " ":
            for row in np.flatnonzero(self.keep & ~self.filled[width - 1])[:1]:
                raise ValueError(
                    f"{self.path}, line {self.grid.lines[row]}: the row has fewer cells than the header has "
                    f"names ({width}), and spaces do not show which is missing. Write NA there, or save as CSV."
                )
