"""Rows within a table that hold no data: blanks, comments, footnotes, totals and repeated headers."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from ridgewalk.cli.tables.grid import Grid, cell_text, text_rows
from ridgewalk.cli.tables.layout import column_name, is_text, is_value
from ridgewalk.cli.tables.numbers import read_number
from ridgewalk.cli.tables.words import SPREADSHEET_ERRORS, fold

_TOTAL = r"(?:(?:grand|sub) ?-?)?total\w{0,2}|totaal|gesamt\w*|итого|合計|総計|小計|合计|总计|합계"
_SUM_OR_MEAN = r"sum|summe|somme|suma|mean|average|avg|mittelwert|moyenne|promedio|media|平均"
_SPREAD = r"median|min(?:imum)?|max(?:imum)?|st?d\.? ?(?:dev)?|standard deviation|variance|count"
_SUMMARY = re.compile(rf"(?:(?P<total>{_TOTAL})|{_SUM_OR_MEAN}|(?P<spread>{_SPREAD}))\b\D{{0,20}}", re.I)
_RULING = re.compile(r"```.*|[-=_]{4,}")
_LAST_ROWS, _FOOTER_ROWS, _TITLE_ROWS = 20, 1_000, 2
# A mean is shown rounded, often to three digits.
_SHOWN_DIGITS = 2e-3


class Margins:
    """Sorts a grid's rows. Only those that stand out are looked at one by one, so a long table is cheap."""

    def __init__(self, grid: Grid, path: Path) -> None:
        self._grid, self._path = grid, path
        self._filled = [pd.notna(column) for column in grid.columns]
        self._counts = np.zeros(len(grid.lines), np.int16)
        for filled in self._filled:
            self._counts += filled
        self._named = [column for column, name in enumerate(grid.layout.names) if name]
        self._values = set(grid.layout.value_columns)
        self.keep = self._counts > 0
        self.skipped: dict[str, list[int]] = {}
        self._skip_footer()
        self._sort()
        if grid.separator is not None:
            self._check_widths()

    def _cells(self, row: int) -> list[str]:
        return [cell_text(column[row]) for column in self._grid.columns]

    def _skip(self, row: int, kind: str) -> None:
        self.keep[row] = False
        self.skipped.setdefault(kind, []).append(int(self._grid.lines[row]))

    def _skip_footer(self) -> None:
        """Skip what an instrument lists below a gap: its settings, each a name and at most one value."""
        lead = self._named[0]
        block: list[int] = []
        for row in np.flatnonzero(self.keep)[:0:-1][:_FOOTER_ROWS].tolist() if lead in self._values else ():
            cells = self._cells(row)
            if not is_text(cells[lead]) or sum(map(is_value, cells)) > 1:
                break
            block.append(row)
            if not self._counts[row - 1]:
                while block:
                    self._skip(block.pop(), "a footer")

    def _after_gap(self, row: int) -> bool:
        """Say whether an empty row lies right above, or above a short title."""
        above = self._counts[max(row - _TITLE_ROWS - 1, 0) : row].tolist()
        return next((count for count in reversed(above) if count != 1), 1) == 0

    def _suspects(self) -> set[int]:
        rows = np.flatnonzero(self.keep)
        gaps = np.flatnonzero(np.diff(rows) > 1)[:1000].tolist()
        suspects = {int(row) for gap in gaps for row in rows[gap + 1 : gap + _TITLE_ROWS + 2]}
        suspects.update(rows[-_LAST_ROWS:].tolist())
        lead = self._named[0]
        cells, name = self._grid.columns[lead], self._grid.layout.names[lead]
        if cells.dtype == object:
            distinct = cells[text_rows(cells)] if lead in self._values else pd.unique(cells)
            worded = {c for c in distinct.tolist() if type(c) is str and not c.lstrip("-")[:1].isdigit()}
            odd = [cell for cell in worded if cell[0] in "#`" or name in cell or _SUMMARY.match(cell)]
            if odd:
                suspects.update(np.flatnonzero(pd.Series(cells, dtype=object).isin(odd)).tolist())
            if worded and lead in self._values and len(self._named) > 1:
                suspects.update(np.flatnonzero(self._filled[lead] & (self._counts == 1)).tolist())
        return suspects

    def _sort(self) -> None:
        for row in sorted(self._suspects(), reverse=True):
            cells = self._cells(row)
            if not any(cells):
                self.keep[row] = False
            elif kind := self._kind(row, cells, at_end=not self.keep[row + 1 : row + 1000].any()):
                self._skip(row, kind)

    def _kind(self, row: int, cells: list[str], *, at_end: bool) -> str | None:
        """Return what a row is, or None for data."""
        given = [column for column, cell in enumerate(cells) if cell]
        first, label = given[0], cells[given[0]]
        if self._repeats_header(cells):
            return "the header again"
        if len(given) == 1 and _RULING.fullmatch(label):
            return "a ruling"
        if not is_text(label):
            unlabelled = at_end and (first > self._named[0] or self._after_gap(row))
            return "a summary" if unlabelled and self._sums_up(row, cells, strictly=True) else None
        hashed = first == 0 and label.startswith("#") and label.lower() not in SPREADSHEET_ERRORS
        if hashed and (first in self._values or label.startswith("# ")):  # "#12" may be a sample's name.
            return "a comment"
        if (summary := _SUMMARY.fullmatch(label)) and self._is_summary(row, cells, first, summary, at_end):
            return "a summary"
        return None if any(map(is_value, cells)) else self._kind_of_prose(row, cells, given, at_end)

    def _repeats_header(self, cells: list[str]) -> bool:
        names = self._grid.layout.names
        typed = (fold(column_name(cells[column])).lstrip("# ") for column in self._named)
        return all(
            text and not is_value(text) and (fold(names[column]) + " ").startswith(text + " ")
            for column, text in zip(self._named, typed, strict=True)
        )

    def _kind_of_prose(self, row: int, cells: list[str], given: list[int], at_end: bool) -> str | None:
        """Judge a row with no number in it."""
        alone = len(given) == 1 < len(self._named) and given[0] <= self._named[0]
        after_gap = self._after_gap(row)
        misplaced = {cells[column] for column in given if column in self._values and is_text(cells[column])}
        if (alone and (at_end or misplaced)) or (at_end and after_gap and given[0] in self._values):
            return "a remark"
        if after_gap and not at_end and len(misplaced) > 1:
            raise self._error(
                row,
                "a second table seems to start here. Pick one with --end LINE or --header LINE, "
                "or delete this line to join them.",
            )
        return None

    def _is_summary(self, row: int, cells: list[str], first: int, word: re.Match[str], at_end: bool) -> bool:
        if first in self._values or first not in self._named:
            return True
        # In a column of labels, "mean" or "max" may be one of the choices.
        labels = self._grid.columns[first]
        if word["total"] and word["total"].lower().startswith("sub"):
            return True
        if not at_end or np.count_nonzero(labels == labels[row]) > 1:
            return False
        # Its figures may be stale, but it leaves empty two columns that every row above fills.
        if first > 1 and all(filled[:row][self.keep[:row]].all() for filled in self._filled[:2]):
            return True
        if not word["spread"]:
            return bool(word["total"]) or self._sums_up(row, cells, strictly=False)
        summaries = [bool(_SUMMARY.fullmatch(cell_text(label))) for label in labels[max(row - 100, 0) : row]]
        return any(summaries[-5:]) and len(summaries) > 5 and not any(summaries[:-5])

    def _sums_up(self, row: int, cells: list[str], *, strictly: bool) -> bool:
        """Say whether the row holds the sums or means of those above: exactly, or mostly and rounded."""
        above = np.flatnonzero(self.keep[:row])
        agree = []
        for column in self._values if len(above) > 2 else ():
            if column < len(cells) and math.isfinite(value := self._number(cells[column])):
                numbers = self._grid.columns[column][above]
                numbers = np.array([*map(self._number, numbers)]) if numbers.dtype == object else numbers
                numbers = numbers[np.isfinite(numbers)]
                if len(numbers) > 2 and numbers.min() < numbers.max():
                    total = sum(numbers.tolist())
                    targets = [total, total / len(numbers)]
                    tolerance = 1e-9 if strictly else _SHOWN_DIGITS
                    agree.append(any(math.isclose(value, target, rel_tol=tolerance) for target in targets))
        return bool(agree) and (all(agree) if strictly else 2 * sum(agree) >= len(agree))

    def _number(self, cell: str | float) -> float:
        reading = read_number(cell_text(cell))
        value = None if reading is None else reading.preferring(self._grid.decimal or ".")
        return cell if isinstance(cell, float) else math.nan if value is None else value

    def _check_widths(self) -> None:
        """Refuse a row whose cells may have slipped under the wrong names."""
        width, separator = len(self._grid.layout.names), self._grid.separator
        for filled in self._filled[width:]:
            if (long := filled & self.keep).any():
                raise self._error(
                    int(long.argmax()),
                    f"the row has more cells than the header has names ({width}). Put quotes around any "
                    f"cell that holds {separator!r}, name every column, "
                    "or set --separator, --header or --end.",
                )
        if separator == " " and (short := self.keep & ~self._filled[width - 1]).any():
            raise self._error(
                int(short.argmax()),
                f"the row has fewer cells than the header has names ({width}), and spaces do not show "
                "which is missing. Write NA there, save as CSV, or set --header or --end.",
            )

    def _error(self, row: int, text: str) -> ValueError:
        return ValueError(f"{self._path}, line {self._grid.lines[row]}: {text}")
