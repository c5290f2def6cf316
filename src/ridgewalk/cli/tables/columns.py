"""One column's cells, read together: its other cells settle what one alone leaves open."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from ridgewalk.cli.printing import listing
from ridgewalk.cli.tables import words
from ridgewalk.cli.tables.dates import UnclearDate, is_date, read_dates, read_iso_dates
from ridgewalk.cli.tables.grid import cell_text, text_rows
from ridgewalk.cli.tables.numbers import PLAIN_BY_MARK, Reading, evident_mark, read_number

if TYPE_CHECKING:
    from ridgewalk.cli.tables.table import Table

Kind = Literal["number", "date", "label", "empty"]

_SAMPLE_CELLS = 500
_SHOWN_STRAYS = 10
_FEW_LEVELS = 8
# What loggers write for no value. Instruments that speak SCPI give 9.9e37 when out of range.
_LOW_CODE = re.compile(r"-(99\.9+|9{3,}(\.9+)?|9\.9e\+37)")
_HIGH_CODE = re.compile(r"999\.9+|9{4,}(\.9+)?|9\.91?e\+37")
_DATE_NAME = re.compile(r"\b(date|day|datetime|datum|fecha)\b|日付|年月日|日期")
# Spreadsheets count days from here. Only those of the years 1927 to 2119 are taken for dates.
_SERIAL_ORIGIN = np.datetime64("1899-12-30", "us")
_FIRST_SERIAL = 10_000
_SERIAL = re.compile(r"[1-7]\d{4}([.,]\d*)?")


def _without(values: np.ndarray, unwanted: np.ndarray) -> np.ndarray:
    """Return the values with NaN for the unwanted. They may be the grid's own, and so are not changed."""
    return np.where(unwanted, math.nan, values) if unwanted.any() else values


class Column:
    """Each reading gives an array with NaN, NaT or None where a cell has no such value."""

    def __init__(self, table: Table, name: str, cells: np.ndarray) -> None:
        self.table, self.name, self.cells = table, name, cells
        self._declared_missing = {mark.strip() for mark in table.dialect.missing}
        self._no_data_codes: list[float] = []
        self.expected = ""  # What a caller with rules of its own would have accepted.

    @cached_property
    def texts(self) -> list[str]:
        return [cell_text(cell) for cell in self.cells.tolist()]

    def _is_missing(self, text: str) -> bool:
        return text in self._declared_missing or words.is_missing(text)

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells hold."""
        spread = self.cells[:: 1 + len(self.cells) // _SAMPLE_CELLS]
        given = spread if 2 * pd.notna(spread).sum() > len(spread) else self.cells
        given = given[pd.notna(given)]
        given = given[:: 1 + len(given) // _SAMPLE_CELLS]
        if given.dtype != object and not self._declared_missing and (given < _FIRST_SERIAL).any():
            return "number"
        sample = [words.clean(cell_text(cell)) for cell in given.tolist()]
        values = [text for text in sample if not self._is_missing(text)]
        if not values:
            return "empty" if all(map(words.is_missing_label, sample)) else "label"
        dates = [text for text in values if is_date(text)]
        # Eight digits may be a date, but only if the whole column agrees.
        if len(dates) == len(values) or 2 * sum(not text.isdigit() for text in dates) >= len(values):
            return "date"
        numbers = [text for text in values if read_number(text) is not None]
        others = Counter(values) - Counter(numbers)
        # Many different numbers outweigh a mark for no value that we do not know, however common it is.
        if 2 * len(numbers) < len(values) and len(set(numbers)) < 4 * len(others):
            return "label"
        # A few levels of which one is no number, such as 0, 1, 2 and "3+", are categories.
        commonest = max(others.values(), default=0)
        if len(set(values)) <= _FEW_LEVELS and commonest >= max(3, len(values) / 10):
            return "label"
        dated = _DATE_NAME.search(words.fold(self.name)) and all(map(_SERIAL.fullmatch, numbers))
        return "date" if dated else "number"

    def reasons(self, rows: np.ndarray, kind: Kind) -> list[str]:
        """Return the reason that each of these rows gave no value."""
        texts = [cell_text(cell) for cell in self.cells[rows].tolist()]
        reasons = {text: self._reason(text, kind) for text in set(texts)}
        return [reasons[text] for text in texts]

    def reason(self, row: int, kind: Kind) -> str:
        return self._reason(cell_text(self.cells[row]), kind)

    def lacks_value(self, row: int) -> bool:
        return self._is_missing(cell_text(self.cells[row]))

    def _reason(self, text: str, kind: Kind) -> str:
        if not text or self._is_missing(text):
            return f"{self.name} has no value" + (
                f" ({text})" if text.lower() in words.SPREADSHEET_ERRORS else ""
            )
        if (reading := read_number(text)) and kind == "number":
            if any(value in self._no_data_codes for value in reading[:2]):
                return f"{self.name} is {text}, taken as a code for no value (--missing sets the codes)"
            if any(value is not None and math.isinf(value) for value in reading[:2]):
                return f"{self.name} is infinite"
            if not self._declared_missing:
                return f"{self.name} is {listing([text])}, unlike the column's other numbers"
        return f"{self.name} is {listing([text])}, not {self.expected or f'a {kind}'}"

    def numbers(self) -> np.ndarray:
        if self.cells.dtype != object:
            values = self.cells
        else:
            spelled, values = text_rows(self.cells), self.cells.copy()
            values[spelled] = math.nan
            values = values.astype(float)
            codes, texts = pd.factorize(self.cells[spelled])
            values[spelled] = self._read_numbers(texts.tolist(), values)[codes]
        for mark in self._declared_missing:
            if (reading := read_number(mark)) and reading.point is not None:
                values = _without(values, values == reading.point)
        return values

    def _read_numbers(self, texts: list[str], stored: np.ndarray) -> np.ndarray:
        """Return the value of each distinct spelling. `stored` holds the cells that were numbers already."""
        dialect, grid = self.table.dialect, self.table.grid
        values = np.full(len(texts), math.nan)
        known = grid.decimal or ("." if grid.separator == "," else None)
        if known:  # The usual case, at a tenth of the cost: no cell needs more than float().
            plain = [bool(PLAIN_BY_MARK[known].fullmatch(text)) for text in texts]
            if not any(
                read_number(words.clean(text)) for text, ok in zip(texts, plain, strict=True) if not ok
            ):
                values[plain] = [float(text.replace(",", ".")) for text in compress(texts, plain)]
                return values
        readings = {i: r for i, text in enumerate(texts) if (r := read_number(words.clean(text)))}
        self._keep_one_unit(readings, beside_bare=bool(np.isfinite(stored).any()))
        if (stored < 0).any() or any(texts[i].lstrip().startswith("-") for i in readings):
            # Beside minus signs, brackets mean something else, such as an estimate.
            readings = {i: reading for i, reading in readings.items() if "(" not in texts[i]}
        mark = dialect.decimal or evident_mark(readings.values()) or self._likely_mark(texts, readings)
        for index, reading in readings.items():
            value = reading.under(mark) if dialect.decimal else reading.preferring(mark)
            values[index] = math.nan if value is None else value
        return values

    def _keep_one_unit(self, readings: dict[int, Reading], *, beside_bare: bool) -> None:
        """Numbers may all carry one unit. Where they differ, nothing says how to convert them."""
        units = Counter(reading.unit for reading in readings.values())
        if len(units) == 1 and not beside_bare and (unit := next(iter(units))):
            self.table.note(f"{self.name!r} is read in {unit}.")
        elif any(units):
            usual = "" if beside_bare else units.most_common(1)[0][0]
            for index in [index for index, reading in readings.items() if reading.unit != usual]:
                del readings[index]

    def _likely_mark(self, texts: list[str], readings: dict[int, Reading]) -> str:
        """Return the decimal mark of a column whose own cells prove none, or refuse to guess."""
        grid = self.table.grid
        doubtful = next((texts[index] for index, reading in readings.items() if reading.ambiguous), None)
        mixed = any(None in reading[:2] for reading in readings.values())
        if doubtful is None or (grid.decimal and not mixed):
            return grid.decimal or "."
        if not mixed and "," in doubtful and grid.separator == ";":
            self.table.note(
                f"{doubtful!r} in {self.name!r} is read with a decimal comma; --decimal sets the mark."
            )
            return ","
        # Thousands points leave the small numbers bare: 987 beside 1.234.
        bare = any(texts[i].strip().lstrip("-").isdigit() for i in readings)
        if not mixed and "." in doubtful and grid.separator != ";" and (grid.separator == "," or not bare):
            return "."
        reading = next(reading for reading in readings.values() if reading.ambiguous)
        raise self.table.error(
            self.texts.index(doubtful.strip()),
            f"{doubtful!r} in {self.name!r} could be {reading.point:g} or {reading.comma:g}. "
            "Say which with --decimal point or --decimal comma.",
        )

    def measurements(self) -> np.ndarray:
        """Return finite numbers, without a logger's code for no value: -999 where nothing else comes near."""
        values = self.numbers()
        values = _without(values, np.isinf(values))
        if self._declared_missing:
            return values
        lowest, highest = (float(end.reduce(values, initial=math.nan)) for end in (np.fmin, np.fmax))
        if _LOW_CODE.fullmatch(cell_text(lowest)):
            rest = values[values > lowest]
            if len(rest) > 2 and (rest.min() >= 0 or rest.min() - lowest > np.ptp(rest)):
                self._no_data_codes.append(lowest)
                values = _without(values, values == lowest)
        if _HIGH_CODE.fullmatch(cell_text(highest)):
            # A price may be 999.99 too, so this takes more rows and a wider gap.
            rest = values[values < highest]
            if len(rest) > 9 and highest - rest.max() > 10 * np.abs(rest).max() > 0:
                self._no_data_codes.append(highest)
                values = _without(values, values == highest)
        return values

    def dates(self) -> np.ndarray:
        if (moments := read_iso_dates(self.cells)) is not None:
            return moments
        texts = [text if text.isascii() else words.clean(text) for text in self.texts]
        try:
            moments = read_dates(texts, self.table.dialect.dates)
        except UnclearDate as unclear:
            raise self.table.error(unclear.row, f"in {self.name!r}, {unclear}") from None
        serials = [row for row in np.flatnonzero(np.isnat(moments)).tolist() if _SERIAL.fullmatch(texts[row])]
        if serials:
            self.table.note(
                f"{self.name!r} holds a spreadsheet's day numbers, read so that 45292 is 2024-01-01."
            )
            days = np.array([texts[row].replace(",", ".") for row in serials], float)
            moments[serials] = _SERIAL_ORIGIN + np.rint(days * 86_400_000).astype("timedelta64[ms]")
        return moments

    def _distinct_labels(self) -> tuple[np.ndarray, list[str | None]]:
        """Return each cell's position in a list of labels. An empty cell has -1, where None stands."""
        codes, spellings = pd.factorize(self.cells)
        names = [words.unescape(words.clean(cell_text(cell))) for cell in spellings]
        names = [name.lower() if name.lower() in ("true", "false") else name for name in names]
        gaps = self._declared_missing
        return codes, [
            *(None if words.is_missing_label(name) or name in gaps else name for name in names),
            None,
        ]

    def labels(self) -> np.ndarray:
        codes, names = self._distinct_labels()
        return np.asarray(np.array(names, object)[codes])

    def categories(self) -> np.ndarray:
        """Return the labels, with a stray spelling such as "PD" among many "Pd" corrected."""
        codes, names = self._distinct_labels()
        counts: Counter[str] = Counter()
        for name, count in zip(names, np.bincount(codes + 1)[1:].tolist(), strict=False):
            if name is not None:
                counts[name] += count
        strays = words.stray_spellings(counts)
        for stray, usual in list(strays.items())[:_SHOWN_STRAYS]:
            self.table.note(f"{stray!r} in {self.name!r} is read as {usual!r}.")
        return np.asarray(np.array([name and strays.get(name, name) for name in names], object)[codes])

    def read(self, kind: Kind) -> np.ndarray:
        return {"date": self.dates, "label": self.categories}.get(kind, self.measurements)()
