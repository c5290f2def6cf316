"""Finding where a table's block ends, and which rows within it hold no data.

A *break* is a run of rows that hold no data. Below a break, either the table continues or another block
begins. Where both are possible, we raise `Ambiguous` so that the user decides. For speed, only the rows that
look unusual are examined one by one.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import numpy as np

from ridgewalk.tables.dates import moments
from ridgewalk.tables.grid import Cells, Grid
from ridgewalk.tables.header import SAMPLE_ROWS, Row, count_found, is_value, is_word, names_in
from ridgewalk.tables.layout import Ambiguous
from ridgewalk.tables.numbers import read_number
from ridgewalk.tables.words import SPREADSHEET_ERROR, alike, is_id, uncommented

_TOTAL = r"(?:(?:grand|sub) ?-?)?total\w{0,2}|totaal|gesamt\w*|итого|合計|総計|小計|合计|总计|합계"
_SUM_OR_MEAN = r"sum|summe|somme|suma|mean|average|avg|mittelwert|moyenne|promedio|media|平均"
_STATISTIC = (
    r"median|min(?:imum)?|max(?:imum)?|st?d\.? ?(?:dev)?|standard deviation|variance|count"
    r"|st(?:d\.?|andard) ?err(?:or)?|sem|%? ?(?:rsd|cv)|slope|intercept|r²"
)
_SUMMARY = re.compile(
    rf"(?:(?P<total>{_TOTAL})|(?P<mean>{_SUM_OR_MEAN})|{_STATISTIC})\b(?P<more>\D{{0,20}})"
    r"|(?P<group>.{1,40}) total",
    re.IGNORECASE,
)
_RULING = re.compile(r"```.*|[-=_]{4,}[-=_+| ]*")
_SHOWN_DIGITS = 2e-3  # A mean is shown rounded, often to three digits.
_SHOWN_TABLES = 6

COMMENT, RULING, SUMMARY, REMARK = "a comment", "a ruling", "a summary", "a remark"
HEADER, UNITS = "the header again", "the units again"


def _row_key(row: Row) -> str:
    return uncommented(" ".join(names_in(row)))


def _words(cells: Cells) -> np.ndarray:
    """Return the mask of the cells that hold a word. Text that starts with a digit is not a word."""
    initials = np.array(cells.spellings, "U1")
    worded = np.zeros(len(initials) + 1, bool)
    for code in np.flatnonzero((initials < "0") | (initials > "9")).tolist():
        text = cells.spellings[code].strip()
        worded[code] = not text.lstrip("+-.,")[:1].isdigit() and is_word(text)
    return worded.take(cells.codes) if worded.any() else np.zeros(len(cells.codes), bool)


class Block:
    """Finds the rows of data under a grid's header (the mask `data`) and the lines that were `skipped`.

    With `records`, a row that fills most of the columns is never taken for a remark.
    """

    def __init__(self, grid: Grid, path: Path, wanted: Sequence[str], *, records: bool) -> None:
        self._grid, self._path, self._wanted = grid, path, wanted
        self._names, self._width = grid.header.names, len(grid.header.names)
        named = [column for column, name in enumerate(self._names) if name]
        # These are the columns that hold numbers or dates, those that the caller will read, and the first.
        self._values = [column for column in grid.header.value_columns if column < self._width]
        self._read = [at for at in named if not wanted or count_found([self._names[at]], wanted)]
        self._lead, self._one_column = named[0], len(named) == 1
        self._records, self._record_width = records, min(len(named), max(3, len(named) // 2 + 1))
        self._header_rows = {_row_key(row): UNITS for row in grid.header.rows[1:]}
        self._header_rows |= {_row_key(row): HEADER for row in grid.header.rows[:1]}
        self._counts = np.zeros(len(grid.lines), np.int16)  # The filled cells of each row.
        for cells in grid.columns:
            self._counts += cells.filled()
        self.data = self._counts > 0
        self.skipped: dict[str, list[int]] = {}
        self._summaries: list[int] = []  # The rows of summaries, except for the totals of named groups.
        # Where another table may begin: the first row of the break, and the options that would read it.
        self._other_tables: list[tuple[int, str]] = []
        self._refuse_several_tables(self._scan())
        self._check_last_rows()
        if grid.layout.separator:
            self._check_widths()

    def _line(self, row: int) -> int:
        return int(self._grid.lines[row])

    def _above(self, row: int, reach: int | None = None) -> np.ndarray:
        """Return the rows of data above a row: all of them, or those within reach."""
        first = max(row - (reach or row), 0)
        return np.flatnonzero(self.data[first:row]) + first

    def _run(self, row: int, step: int, most: int) -> list[int]:
        """Return the unbroken run of data that starts at a row, and goes up or down."""
        rows = range(row, len(self.data) if step > 0 else -1, step)
        return [*takewhile(self.data.__getitem__, rows[:most])]

    def _skip(self, row: int, kind: str) -> None:
        self.data[row] = False
        if kind:
            self.skipped.setdefault(kind, []).append(self._line(row))

    def _unusual_rows(self) -> list[int]:
        """Return the rows that may hold no data, found by tests on whole columns."""
        unusual = np.zeros(len(self.data), bool)
        for column, cells in enumerate(self._grid.columns):
            if cells.spellings and column in self._values:
                unusual |= _words(cells)
            elif cells.spellings and column <= (self._values or [self._lead])[-1]:
                unusual |= cells.where(lambda text: text[:1] in "#`" or _SUMMARY.match(text))
        if any(cells.spellings for cells in self._grid.columns[: self._lead + 1]):
            # A label alone in its row is unusual only beside a gap or a heading, or left of the table.
            edges = np.pad(unusual | ~self.data, 1, constant_values=True)
            unusual |= (self._counts == 1) & (
                edges[:-2] | edges[2:] | ~self._grid.columns[self._lead].filled()
            )
        return np.flatnonzero(unusual & self.data).tolist()

    def _scan(self) -> int:
        """Skip each break, and return the row at which the block ends."""
        size = len(self.data)
        for start in self._unusual_rows():
            row, breaks = start, {}
            while row < size and (row > start or self.data[row]) and (kind := self._kind(row)) is not None:
                breaks[row], self.data[row] = kind, False
                row += 1
            if row < size and any(breaks.values()) and not self._continues(breaks, row):
                self.data[start:] = False
                self._grid.notes.append(f"skipped what follows the table, from line {self._line(start)} on.")
                return start
            for row, kind in breaks.items():
                self._skip(row, kind)
        return size

    def _kind(self, row: int) -> str | None:
        """Return the kind of a row, which is "" if it is empty and None if it holds data."""
        cells = self._grid.row(row) if self._counts[row] else []
        given = [column for column, cell in enumerate(cells) if cell]
        if not given:
            return ""
        first, label = given[0], cells[given[0]]
        if all(_RULING.fullmatch(cells[column]) for column in given):
            return RULING
        if is_value(label) or not any(is_word(cells[column]) for column in given):
            return None
        if repeat := self._header_rows.get(_row_key(cells)):
            return repeat
        hashed = first == 0 and label.startswith("#") and not SPREADSHEET_ERROR.fullmatch(label)
        if hashed and (first in self._values or label.startswith("# ")):  # "#12" may be a sample's name.
            return COMMENT
        if _SUMMARY.fullmatch(label) and self._is_summary(row, first):
            self._summaries += [] if label.lower().endswith(" total") else [row]
            return SUMMARY
        words = {cells[column] for column in self._values if is_word(cells[column])}
        values = sum(is_value(cells[column]) for column in self._values)
        apart = row > 0 and not self.data[row - 1]
        if len(given) == 1 and first <= self._lead and not self._one_column:
            # In a column of labels it may be a half-filled row, unless it ends a table or heads one.
            below = [self._grid.row(other) for other in range(row + 1, len(self.data))[:2]]
            ends = not any(map(any, below)) or any(_row_key(other) in self._header_rows for other in below)
            follows = row > 0 and not apart and alike(label, self._grid.row(row - 1)[first])
            title = (ends and not follows) or (apart and not self._recurs(row, first))
            return REMARK if words or first < self._lead or title else None
        recurs = any(self._recurs(row, column) for column in given if column not in self._values)
        # Under a heading such as "sample", a word among the numbers is just another row's identifier.
        usable = is_id(self._names[self._lead]) and all(is_value(cells[column]) for column in self._read)
        if recurs or (usable and self._read) or (self._records and len(given) >= self._record_width):
            return None
        # Words in a first column of numbers are a remark if the row is set apart or has mostly words.
        if self._lead in self._values and cells[self._lead] and not is_value(cells[self._lead]):
            foreign = apart or first < self._lead or (len(words) > 1 and not values)
            return (
                REMARK
                if foreign and len(words) >= max(values, 1) and (apart or not self._one_column)
                else None
            )
        # After a gap, words in place of all the numbers are the heading of another block.
        heads = apart and not values and len(words) > (self._grid.layout.end is not None)
        return REMARK if heads and (len(words) > 1 or self.data[row + 1 : row + 2].any()) else None

    def _recurs(self, row: int, column: int) -> bool:
        """Say whether a cell's text also occurs in its column, in a row of data not far above."""
        codes = self._grid.columns[column].codes
        return bool(codes[row] >= 0 and codes[row] in codes[self._above(row, 1000)])

    def _is_summary(self, row: int, column: int) -> bool:
        cells = self._grid.columns[column]
        word = _SUMMARY.fullmatch(label := cells.written(row).strip())
        if column in self._values or column < self._lead or re.match("sub ?-?total", label, re.I):
            return True
        # In a column of labels, "mean" or "Total nitrogen" may be an ordinary label, so the row counts as a
        # summary only if its numbers confirm it.
        if not word or self._recurs(row, column) or self._grid.layout.end == self._line(row):
            return False
        bare = not (word["group"] or word["more"].strip(" :.()%"))
        if bare and row - 1 in self._summaries[-1:]:
            return True
        above = self._above(row, 1000)
        has_similar_labels = any(map(_SUMMARY.fullmatch, cells[above].spellings))
        share = self._share_of_totals(row, np.array(self._run(row - 1, -1, 1000), int))
        total, mean = word["total"] or word["group"], word["mean"] and not has_similar_labels
        if (total and share >= 0.5) or (mean and share == 1):
            return True
        rest: list[int] = (np.flatnonzero(self.data[row : row + SAMPLE_ROWS]) + row).tolist()
        words = {r: _SUMMARY.fullmatch(cells.written(r).strip()) for r in rest if self._counts[r] > 1}
        if not all(words.values()) or not len(above):
            return False
        # Even with outdated numbers, it is a summary if it is set apart or has no row identifier.
        unnamed = column > self._lead and self._grid.columns[self._lead].filled()[above].all()
        if unnamed or not (self.data[row - 1] or self._records):
            return True
        sums = (r for r, other in words.items() if other and any(other.group("total", "mean", "group")))
        if any(self._share_of_totals(other, self._above(row)) >= 0.5 for other in sums):
            return True
        if has_similar_labels or not bare or self._grid.layout.end:
            return False
        raise self._ambiguous_row(row, rest[-1], label)

    def _numbers(self, column: int, rows: np.ndarray) -> np.ndarray:
        cells = self._grid.columns[column][rows]
        readings = (read_number(text.strip()) for text in cells.spellings)
        spelled = [r.preferring(self._grid.layout.decimal or ".") if r else math.nan for r in readings]
        return np.where(np.isnan(cells.numbers), np.array([*spelled, math.nan])[cells.codes], cells.numbers)

    def _share_of_totals(self, row: int, above: np.ndarray, tolerance: float = _SHOWN_DIGITS) -> float:
        """Return the share of a row's numbers that are the sums or means of the rows above."""
        agree = []
        for column in self._values:
            [value], numbers = self._numbers(column, np.array([row])), self._numbers(column, above)
            if math.isfinite(value) and np.isfinite(numbers).sum() > 1:
                with np.errstate(all="ignore"):
                    total, count = np.nansum(numbers), np.isfinite(numbers).sum()
                    targets = [total, total / count]
                if np.nanmin(numbers) < np.nanmax(numbers):
                    agree.append(any(math.isclose(value, target, rel_tol=tolerance) for target in targets))
        return sum(agree) / max(len(agree), 1)

    def _check_last_rows(self) -> None:
        """Skip an unlabelled summary, and raise `Ambiguous` for detached last rows that could be one."""
        if self._grid.layout.end is not None or not self.data.any():
            return
        last = len(self.data) - 1 - int(self.data[::-1].argmax())
        run = self._run(last, -1, SAMPLE_ROWS)
        leads = [self._grid.columns[self._lead].written(row).strip() for row in run]
        first, cells = run[-1], self._grid.row(last)
        labelled = any(cells[column] for column in set(range(len(cells))).difference(self._values))
        alone = last > 2 and (len(run) == 1 or not leads[0]) and not labelled
        sums = alone and self._share_of_totals(last, self._above(last), 1e-9) == 1
        if sums and not leads[0]:
            self._skip(last, SUMMARY)
            return
        # Where the first column is read, its words will be refused in any case.
        unread = self._lead in self._values and (self._lead not in self._read or not self._wanted)
        apart = unread and first and not self.data[first - 1]
        if sums or ((apart or self._below_the_summary(first)) and all(map(is_word, leads))):
            raise self._ambiguous_row(first, last, leads[-1])
        # A file that is still being written may stop in the middle of a number.
        end = self._grid.cut_in
        cut = end in self._read and end in self._values and self.data[-1] and run[1:] and not self._records
        if cut and cells[end] and self._grid.columns[end + 1].filled()[run[1:]].all():
            raise self._ambiguous_row(last, last, cells[end], "whole, or cut off as the file was written")

    def _below_the_summary(self, row: int) -> bool:
        """Say whether a new name, such as "n" or "LOD", stands right under the table's only summary."""
        rows = self._summaries
        only = rows and rows[-1] == row - 1 and not self.data[rows[0] : row].any()
        return bool(only) and not self._recurs(row, self._lead)

    def _ambiguous_row(
        self, row: int, last: int, cell: str, doubt: str = "a row of data, or a summary of those above"
    ) -> Ambiguous:
        before = self._line(above[-1]) if len(above := self._above(row)) else self._line(row) - 1
        return Ambiguous(
            f"{self._path}, line {self._line(row)}: {cell[:60]!r} could be {doubt}. "
            f"--end {before} leaves it out, and --end {self._line(last)} keeps it."
        )

    def _continues(self, breaks: dict[int, str], resume: int) -> bool:
        """Say whether the rows below a break may belong to the table, and record it if they may not."""
        start, kinds = next(iter(breaks)), set(breaks.values()) - {"", RULING, UNITS}
        if kinds <= {COMMENT} or self._grid.layout.end is not None or not self.data[:start].any():
            return True
        gap = "" in breaks.values() or not self._counts[start - 1]
        step = self._step(start, resume)
        carries_on = step > 0
        if HEADER in kinds:
            again = max(row for row, kind in breaks.items() if kind == HEADER)
            titled = any(kind == REMARK or (kind == COMMENT and row < again) for row, kind in breaks.items())
            if titled or SUMMARY in kinds or (gap and not carries_on):
                self._other_tables.append((start, f"--header {self._line(again)}"))
            return True
        below = self._run(resume, 1, SAMPLE_ROWS)
        if 2 * sum(self._fits_columns(row, start) for row in below) < len(below):
            return False
        # A remark that has a word above each value of the next row is the header of a new table.
        valued = [column for column, cell in enumerate(self._grid.row(resume)) if cell][1:] or [0]
        remarks = [self._grid.row(row) for row, kind in breaks.items() if kind == REMARK]
        headed = [cells for cells in remarks if all(cells[column] for column in valued)]
        if any(map(self._has_names, headed)):
            return False
        # New names begin an unlike table, unless they are a lone row across which the first column goes on.
        if (
            headed
            and (gap or len(breaks) > 1)
            and len(self._values) > 1
            and (remarks[1:] or not 0 < step <= 1)
        ):
            return False
        if (headed and (gap or not carries_on)) or (remarks and step < 0):
            self._other_tables.append(
                (start, f"--header {self._grid.header.line} --start {self._line(resume)}")
            )
        return True

    def _has_names(self, cells: Row) -> bool:
        named = 0 < self._grid.header.found <= count_found(cells, self._wanted)
        return named and not any(map(is_value, cells))

    def _fits_columns(self, row: int, start: int) -> bool:
        cells = self._grid.row(row)
        if any(map(is_value, cells[self._width :])):
            return False
        under = [cells[column] for column in self._values]
        full = 2 * self._counts[row] >= self._counts[max(start - SAMPLE_ROWS, 0) : start].max()
        return not under or is_value(under[0]) or (full and not any(map(is_word, under)))

    def _step(self, start: int, resume: int) -> float:
        """Return the first column's step across a break, divided by its largest step above.

        The result is NaN if the column is not sorted.
        """
        if not self._values:
            return math.nan
        rows = np.append(self._above(start, 1000)[-SAMPLE_ROWS:], resume)
        keys = self._numbers(self._values[0], rows)
        texts = (self._grid.columns[self._values[0]].written(row).strip() for row in rows)
        if np.isnan(keys).all() and all(dates := [sorted(moments(text)) for text in texts]):
            # Of a date's possible readings, the one nearest to the previous row could continue the series.
            times = dates[0][:1]
            for readings in dates[1:]:
                times.append(min(readings, key=lambda time: abs(time - times[-1])))
            keys = np.array(times, "datetime64[us]").astype(float)
        with np.errstate(all="ignore"):
            steps = np.diff(keys)
            if set(np.sign(steps[:-1]).tolist()) - {0} not in ({1}, {-1}):
                return math.nan
            return float(steps[-1] / max(steps[:-1], key=abs))

    def _refuse_several_tables(self, end: int) -> None:
        """Refuse to choose among tables that all have the wanted names."""
        grid, others = self._grid, self._other_tables
        joinable = bool(others)
        if grid.header.found and grid.layout.header is None and end < len(self.data):
            worded = sum(_words(cells)[end:].astype(int) for cells in grid.columns) >= grid.header.found
            for row in (np.flatnonzero(worded[:-1]) + end).tolist():  # type: ignore[index]
                under = (grid.row(other) for other in range(row + 1, len(self.data))[:5])
                values = (sum(map(is_value, cells)) for cells in under)
                if self._has_names(grid.row(row)) and max(values) >= min(2, len(self._values)):
                    others.append((row, f"--header {self._line(row)}"))
        if not others or not len(last := self._above(end)[-1:]):
            return
        starts = [f"--header {grid.header.line}", *(options for _, options in others)][:_SHOWN_TABLES]
        stops = [*(row for row, _ in others), end]
        tops = [0, *stops]
        choices = [
            f"{options} --end {self._line(self._above(stop)[-1])}" if top < end else options
            for options, top, stop in zip(starts, tops, stops, strict=False)
        ]
        joined = f" To read them as one table, give --end {self._line(last[0])}." if joinable else ""
        raise Ambiguous(
            f"{self._path}, line {self._line(others[0][0])}: a second table with these columns seems "
            f"to start here. Which one is meant? Give {', or '.join(choices)}.{joined}"
        )

    def _check_widths(self) -> None:
        """Refuse a row whose cells may have slipped under the wrong names."""
        grid, width = self._grid, self._width
        for cells in grid.columns[width : width + 1]:
            beyond = np.any([other.filled() for other in grid.columns[width:]], axis=0)
            # A word after the last number, such as "provisional", has not shifted any cell.
            remark = (_words(cells) | ~cells.filled()) & (width - 1 in self._values)
            for row in np.flatnonzero(beyond & self.data & ~remark)[:1].tolist():
                raise ValueError(
                    f"{self._path}, line {self._line(row)}: the row has more cells than the header has names "
                    f"({width}). Put quotes around any cell that holds {grid.layout.separator!r}, name every "
                    "column, or set --separator, --header or --end."
                )
        if grid.layout.separator == " ":
            whole = self.data & grid.columns[width - 1].filled()
            for row in np.flatnonzero(self.data & ~whole).tolist():
                if not whole.any() or not grid.lines_up(self._line(row), self._line(int(whole.argmax()))):
                    raise ValueError(
                        f"{self._path}, line {self._line(row)}: the row has fewer cells than the header has "
                        f"names ({width}), and spaces do not show which is missing. Write NA there, save as "
                        "CSV, or set --header or --end."
                    )
