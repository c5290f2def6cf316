"""Reading the cells of one column. They all follow one convention, or else `Ambiguous` is raised."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np

from ridgewalk.tables import words
from ridgewalk.tables.clocks import DAY_LENGTHS, across_midnight, passes_midnight
from ridgewalk.tables.dates import is_date, read_dates
from ridgewalk.tables.grid import Cells, Grid, number_text
from ridgewalk.tables.header import Header
from ridgewalk.tables.layout import Ambiguous, Layout, option
from ridgewalk.tables.numbers import (
    FIRST_SERIAL,
    PLAIN_BY_MARK,
    SECONDS,
    SIXTIETHS,
    Reading,
    evident_mark,
    read_number,
)
from ridgewalk.tables.units import FRACTION, Scale, same_unit

Kind = Literal["number", "date", "label", "empty"]

_SAMPLE_CELLS = 500
_FEW_LEVELS = 8
# These are the sentinels that loggers write for a missing value. SCPI instruments give 9.9e37 when out of
# range.
_SENTINEL = re.compile(r"(-99|-?9{3,})(\.9+)?|-?9\.91?e\+37")
_DATE_NAME = re.compile(r"\b(date|day|datetime|datum|fecha)\b|日付|年月日|日期")
_SERIAL = re.compile(r"[1-7]\d{4}([.,]\d*)?")
_GROUPED = re.compile(r"\d[.,]\d{3}[.,]\d")  # Only a thousands separator can have another mark after it.
_RATIO = re.compile(r"1:\d+")
_TIME_UNITS = {"seconds", "minutes", "hours"}
_UNKNOWN = Scale()


@dataclass
class Column:
    """One column, read as numbers, dates or labels. A cell without such a value gives NaN, NaT or None."""

    path: Path
    grid: Grid
    given: Layout
    lines: np.ndarray
    position: int
    name: str
    cells: Cells
    unit: str  # The unit in its heading at first, and the unit of its numbers once they are read.
    cell_unit: str = ""  # The unit that is written in its cells.
    mark: str = "."  # The decimal mark that its numbers were read with.
    expected: str = ""  # For messages: what a caller with its own rules would have accepted.

    def error(self, row: int, text: str, kind: type[ValueError] = ValueError) -> ValueError:
        return kind(f"{self.path}, line {self.lines[row]}: {text}")

    def _ambiguous(self, cells: np.ndarray, text: str) -> ValueError:
        """Return the `Ambiguous` error for the first cell in a mask."""
        row = int(np.argmax(cells))
        return self.error(row, f"{self.text(row)[:60]!r} in {self.name!r} {text}", Ambiguous)

    def text(self, row: int) -> str:
        return self.cells.written(row).strip()

    @cached_property
    def texts(self) -> list[str]:
        return [self.text(row) for row in range(len(self.lines))]

    @cached_property
    def _missing_numbers(self) -> set[float]:
        readings = filter(None, map(read_number, self.given.missing))
        return {reading.preferring(".") for reading in readings if not reading.unit}

    def _is_missing(self, text: str) -> bool:
        if text in self.given.missing or words.is_missing(text):
            return True
        reading = read_number(text) if self._missing_numbers else None
        return reading is not None and reading.preferring(self.mark) in self._missing_numbers

    def lacks_value(self, row: int) -> bool:
        return self._is_missing(words.clean(self.text(row)))

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells hold."""
        rows = np.arange(0, len(self.lines), 1 + len(self.lines) // _SAMPLE_CELLS)
        if (
            not self.cells.spellings
            and not self._missing_numbers
            and (self.cells.numbers[rows] < FIRST_SERIAL).any()
        ):
            return "number"
        if 2 * (filled := self.cells.filled())[rows].sum() < len(rows):
            rows = np.flatnonzero(filled)
        rows = rows[filled[rows]]
        sample = Counter(words.clean(self.text(row)) for row in rows[:: 1 + len(rows) // _SAMPLE_CELLS])
        values = Counter({text: count for text, count in sample.items() if not self._is_missing(text)})
        if not values:
            gaps = (words.is_missing(text, label=True) or text in self.given.missing for text in sample)
            return "empty" if all(gaps) else "label"
        dates, size = [text for text in values if is_date(text)], values.total()
        # Eight digits may be a date, but only if the whole column agrees.
        if len(dates) == len(values) or 2 * sum(values[text] for text in dates if not text.isdigit()) >= size:
            return "date"
        numbers = [text for text in values if read_number(text) is not None]
        others = [values[text] for text in values.keys() - numbers]
        # A column with many distinct numbers is numeric, however often it has an unknown missing-value mark.
        if 2 * sum(others) > size and len(numbers) < 4 * len(others):
            return "label"
        # A column with a few levels of which one is not a number, such as 0, 1, 2 and "3+", is categorical.
        if len(values) <= _FEW_LEVELS and max(others, default=0) >= max(3, size / 10):
            return "label"
        dated = _DATE_NAME.search(words.fold(self.name)) and all(map(_SERIAL.fullmatch, numbers))
        return "date" if dated else "number"

    def reason(self, row: int, kind: Kind) -> str:
        """Return why a row gave no value."""
        text = self.text(row)
        if self._is_missing(text):
            return f"{self.name} has no value" + f" ({text})" * bool(words.SPREADSHEET_ERROR.fullmatch(text))
        if kind == "number" and (reading := read_number(text)):
            if math.isinf(reading.preferring(".")):
                return f"{self.name} is infinite"
            return f"{self.name} is {text[:60]!r}, unlike the column's other numbers"
        return f"{self.name} is {text[:60]!r}, not {self.expected or f'a {kind}'}"

    def read(self, kind: Kind) -> np.ndarray:
        readers: dict[Kind, Callable[[], np.ndarray]] = {"date": self.dates, "label": self.categories}
        return readers.get(kind, self.numbers)()

    def numbers(self, known: Scale = _UNKNOWN) -> np.ndarray:
        """Return finite numbers or NaN. If the quantity has a `known` unit, they are in that unit."""
        values, units = self._parse_numbers()
        for unwanted in (np.isinf(values), *(values == code for code in self._missing_numbers)):
            values = np.where(unwanted, math.nan, values) if unwanted.any() else values
        if any(units):
            values = self._in_one_unit(values, np.array([*units, ""], object)[self.cells.codes])
        if self.cell_unit in DAY_LENGTHS and self.given.midnight != "same-day":
            values = self._past_midnight(values, known)
        self._refuse_sentinels(values, known)
        return self._on_scale(values, known)

    def _parse_numbers(self) -> tuple[np.ndarray, list[str]]:
        """Return each cell's number as written, and the unit of each spelling."""
        cells, layout = self.cells, self.grid.layout
        self.mark = layout.decimal or "."
        if not cells.spellings:
            return cells.numbers, []
        plain, missing = PLAIN_BY_MARK[self.mark].fullmatch, self.given.missing
        texts = list(cells.spellings)
        odd = [code for code, text in enumerate(texts) if not plain(text) or text in missing]
        for code in odd:
            texts[code] = "" if (text := words.clean(texts[code])) in missing else text
        odd = [code for code in odd if not plain(texts[code])]
        if (layout.decimal or layout.separator == ",") and not any(read_number(texts[code]) for code in odd):
            # This fast path handles the usual case at a tenth of the cost.
            for code in odd:
                texts[code] = "nan"
            spelled, units = [float(text.replace(",", ".")) for text in texts], []
        else:
            readings = [read_number(text) for text in texts]
            if (cells.numbers < 0).any() or any(text[0] == "-" for text in compress(texts, readings)):
                # In a column that uses minus signs, brackets mean something else, such as an estimate.
                readings = [None if "(" in text else r for r, text in zip(readings, texts, strict=True)]
            typed = set(cells.codes[np.isnan(cells.numbers)].tolist())
            self.mark = self.given.decimal or self._decimal_mark(
                {cells.spellings[code]: r for code, r in enumerate(readings) if r and code in typed}
            )
            read = Reading.under if self.given.decimal else Reading.preferring
            spelled = [math.nan if not r or (v := read(r, self.mark)) is None else v for r in readings]
            units = [reading.unit if reading else "" for reading in readings]
        values = np.array([*spelled, math.nan])[cells.codes]
        return np.where(np.isnan(cells.numbers), values, cells.numbers), units

    def _decimal_mark(self, readings: dict[str, Reading]) -> str:
        """Return the decimal mark under which each cell has one reading, or raise `Ambiguous`."""
        layout, stored = self.grid.layout, self.cells.numbers
        proven = {mark for reading in readings.values() if (mark := evident_mark([reading]))}
        if layout.separator and (stored % 1 > 0).any():
            proven.add(layout.decimal or ".")
        usual = layout.decimal or {",": ".", ";": ","}.get(layout.separator or "")
        mark = next(iter(proven)) if len(proven) == 1 else None if proven else usual
        # If points separate thousands, small numbers have no mark at all, as with 987 beside 1.234.
        bare = any(text.strip().lstrip("-").isdigit() and float(text) for text in readings)
        mark = mark or (None if proven or bare else ".")
        # A mark counts as a thousands separator only if the column proves it. For a column of whole numbers,
        # it is enough that another column proves it or that the file follows the English convention.
        others = (cell for row in self.grid.header.sample for cell in row if not is_date(cell))
        grouped = any(map(_GROUPED.search, readings))
        grouped = grouped or (not proven and (usual == "." or any(map(_GROUPED.search, others))))
        for text, reading in readings.items():
            if reading.ambiguous and (mark is None or (mark not in text and not grouped)):
                remedy = "Say which with --decimal point or --decimal comma."
                if mark and (proven or layout.decimal):
                    remedy = (
                        f"The other numbers have {mark!r} as their decimal mark. Write it like them, or give "
                        f"{option('decimal', mark)} to read it as {reading.under(mark):g}."
                    )
                raise self._ambiguous(
                    self.cells.where(text.__eq__),
                    f"could be {reading.point:g} or {reading.comma:g}. {remedy}",
                )
        return mark or "."

    def _in_one_unit(self, values: np.ndarray, units: np.ndarray) -> np.ndarray:
        valued = ~np.isnan(values)
        counts = Counter(units[valued].tolist())
        usual = next((unit for unit, _ in counts.most_common() if unit), "")
        bare = valued & (units == "") & (values != 0)
        # A workbook's format, such as one for money, is often given to only some of a column's cells.
        formatted = usual != SECONDS and not np.isnan(self.cells.numbers[valued]).any()
        if usual not in ("", "%") and bare.any() and not same_unit(usual, self.unit) and not formatted:
            # Nothing says that the plain numbers are in this unit, so the rarer form is treated as missing.
            if 2 * bare.sum() >= valued.sum():
                return np.where(units == "", values, math.nan)
            values = np.where(bare, math.nan, values)
        for unit in counts:
            if unit and not same_unit(unit, usual):
                cells = valued & (units == unit)
                omit = option("missing", self.text(int(cells.argmax())))
                raise self._ambiguous(
                    cells, f"stands among numbers in {usual}. Convert it, or leave it out with {omit}."
                )
        if usual == "%" and self.given.percent == 1:
            values = np.where(bare, _shift_decimal(values, 2), values)
        elif usual == "%" and not self.given.percent and (doubtful := bare & (abs(values) <= 1)).any():
            raise self._ambiguous(doubtful, f"stands among percentages. {_PERCENT_REMEDY}")
        elif usual == SIXTIETHS and (ratios := ~valued & self.cells.where(_RATIO.fullmatch)).any():
            raise self._ambiguous(ratios, "is no time, so its column may hold ratios. Write plain numbers.")
        timed = usual != SECONDS and any(same_unit(usual, unit) for unit in _TIME_UNITS)
        if timed and self.name.lower() in _TIME_UNITS and not same_unit(usual, self.name):
            raise self._ambiguous(valued, f"is not in {self.name.lower()}. Convert it.")
        self.unit, self.cell_unit = usual or self.unit, usual
        return values

    def _past_midnight(self, values: np.ndarray, known: Scale) -> np.ndarray:
        """Return times counted on past midnight if the layout says so, and ask where they seem to pass it.

        The known range counts too: after a fit from 22:00 to 02:00, it holds 01:00 only on the second day.
        """
        day, valued = DAY_LENGTHS[self.cell_unit], ~np.isnan(values)
        times, doubtful = values[valued], valued.copy()
        if not len(times) or times.min() < 0 or times.max() >= day:  # These are durations.
            return values
        if self.given.midnight:
            values = values.copy()
            values[valued] = across_midnight(times, day)
            return np.where((values < known.low) & (values + day <= known.high), values + day, values)
        doubtful[valued] = passes_midnight(times, day) | ((times < known.low) & (times + day <= known.high))
        if doubtful.any():
            raise self._ambiguous(
                doubtful,
                "could be on the other side of midnight. Give --midnight next-day if the rows are in order "
                "and the clock runs on, or --midnight same-day to read each time as it stands.",
            )
        return values

    def _refuse_sentinels(self, values: np.ndarray, known: Scale) -> None:
        """Raise `Ambiguous` for a number such as -999 that lies far from all the others."""
        if any(map(words.is_missing, self.given.missing)):
            return
        for end in (float(pick.reduce(values, initial=math.nan)) for pick in (np.fmin, np.fmax)):
            if _SENTINEL.fullmatch(code := number_text(end)) and not known.low <= end <= known.high:
                rest = np.append(values[values != end], [known.low, known.high])
                low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
                near = low < 0 and low - end <= high - low if end < 0 else end <= 10 * max(-low, high)
                if not near:
                    raise self._ambiguous(
                        values == end,
                        f"could be a measurement, or a code for no value. Give --missing {code} if it is a "
                        "code. If there are no such codes, say so with --missing NA.",
                    )

    def _on_scale(self, values: np.ndarray, known: Scale) -> np.ndarray:
        """Return the values in the known unit. Only a percentage has two scales, 45 and 0.45."""
        whole = self.given.percent
        if not (self.unit or known.unit) or not (valued := ~np.isnan(values)).any():
            return values
        percents, wants_percents = same_unit(self.unit, "%"), same_unit(known.unit, "%")
        expected = "%" if known.unit == FRACTION else known.unit
        size, so_far = np.nanmax(abs(values)), f"the range so far is {known.low:g} to {known.high:g}"
        if self.unit and expected and not same_unit(self.unit, expected):
            raise self.error(
                int(valued.argmax()),
                f"{self.name!r} is in {self.unit} here, but has been in {known.unit} so far. "
                f"Convert it to {known.unit}, and label it so.",
            )
        if self.cell_unit == SECONDS and not expected and (values[valued] > known.high).all():
            first = values[valued.argmax()]
            raise self._ambiguous(
                valued, f"is {first:g} seconds, but {so_far}. Write plain numbers in that unit."
            )
        if percents and not wants_percents and (self.cell_unit or known.unit):
            if not (whole or known.unit) and (known.size <= 1 or size > 10 * known.size):
                raise self._ambiguous(valued, f"is a percentage, but {so_far}. {_PERCENT_REMEDY}")
            if whole == 1 or known.unit == FRACTION:
                self.unit = FRACTION
                return _shift_decimal(values, -2)
        if wants_percents and not self.unit:
            if not whole and 0 < size <= 1 and 10 * size < known.size:
                raise self._ambiguous(abs(values) > 0, f"has been in % so far. {_PERCENT_REMEDY}")
            return _shift_decimal(values, 2) if whole == 1 else values
        return values

    def dates(self) -> np.ndarray:
        def ask(day: str, text: str) -> Exception:
            return self._ambiguous(self.cells.where(lambda cell: day in cell), text)

        cells = self.cells
        spelled = read_dates(cells.spellings, self.given, ask)
        moments = np.append(spelled, np.array("NaT", spelled.dtype))[cells.codes]
        rest = np.flatnonzero(np.isnat(moments) & cells.filled()).tolist()
        # A date written as 20240131 may have been parsed as a number, and spreadsheets store serial days.
        texts = [words.clean(self.text(row)) for row in rest]
        with suppress(Ambiguous):
            moments[rest] = read_dates(texts, self.given, ask)
        serials = {row: text for row, text in zip(rest, texts, strict=True) if _SERIAL.fullmatch(text)}
        if serials:
            epoch = self.grid.epoch
            self.grid.notes.append(f"{self.name!r} holds a spreadsheet's day numbers, from {epoch}.")
            days = np.array([text.replace(",", ".") for text in serials.values()], float)
            moments[list(serials)] = epoch + np.rint(days * 86_400_000).astype("timedelta64[ms]")
        return np.asarray(moments)

    def written(self) -> tuple[np.ndarray, list[str]]:
        """Return each cell's position in a list of the texts as written. An empty cell has -1."""
        if np.isnan(self.cells.numbers).all():
            return self.cells.codes, self.cells.spellings
        import pandas as pd

        codes, numbers = pd.factorize(np.where(self.cells.codes < 0, self.cells.numbers, math.nan))
        spellings = [*self.cells.spellings, *map(number_text, numbers)]
        return np.where(codes < 0, self.cells.codes, codes + len(self.cells.spellings)), spellings

    def coded_labels(self) -> tuple[np.ndarray, list[str | None]]:
        codes, spellings = self.written()
        names = [words.unescape(words.clean(text)) for text in spellings]
        names = [name.lower() if name.lower() in ("true", "false") else name for name in names]
        return codes, [
            None if words.is_missing(n, label=True) or n in self.given.missing else n for n in names
        ]

    def labels(self) -> np.ndarray:
        codes, names = self.coded_labels()
        return np.asarray(np.array([*names, None], object)[codes])

    def categories(self) -> np.ndarray:
        """Return the labels, with a rare variant such as "PD" among many "Pd" corrected."""
        labels = self.labels()
        if variants := words.rare_variants(Counter(filter(None, labels.tolist()))):
            self.grid.notes.append(
                f"in {self.name!r}, {words.listing(variants)} is read as {words.listing(variants.values())}."
            )
        return np.array([variants.get(label, label) for label in labels], object) if variants else labels


_PERCENT_REMEDY = "Give --percent 100 if 45% is 45 as a plain number, or --percent 1 if it is 0.45."


def _shift_decimal(values: np.ndarray, places: int) -> np.ndarray:
    """Move the decimal point, without the last-digit errors of multiplying by 100."""
    return np.array([float(Decimal(repr(value)).scaleb(places)) for value in values.tolist()])


class Typed(Column):
    """One value that was typed on the command line, which is read by the same rules as a cell."""

    def __init__(self, name: str, text: str, given: Layout) -> None:
        cells, lines = Cells(np.array([math.nan]), np.array([0]), [text]), np.array([1])
        grid = Grid(given, Header(0, 1, [name], [], [], [0], 0), [cells], lines)
        super().__init__(Path(), grid, given, lines, 0, name, cells, "")

    def error(self, row: int, text: str, kind: type[ValueError] = ValueError) -> ValueError:
        return kind(text)
