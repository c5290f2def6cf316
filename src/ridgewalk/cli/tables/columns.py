"""One column's cells, read together: its other cells settle what one alone leaves open."""

from __future__ import annotations

import math
import re
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from ridgewalk.cli.printing import listing
from ridgewalk.cli.tables import words
from ridgewalk.cli.tables.dates import UnclearDate, is_date, read_dates
from ridgewalk.cli.tables.grid import cell_text
from ridgewalk.cli.tables.numbers import PLAIN, Reading, evident_mark, read_number

if TYPE_CHECKING:
    from ridgewalk.cli.tables.table import Table

Kind = Literal["number", "date", "label", "empty"]

_SAMPLE_CELLS = 1_000
_NINES = re.compile(r"-(99\.9+|9{3,}(\.9+)?)")
# Spreadsheets count days from here; these bounds are the years 1927 and 2119.
_SERIAL_ORIGIN, _SERIAL_RANGE = np.datetime64("1899-12-30", "us"), (10_000, 80_000)


class Column:
    """Each reading gives an array with NaN, NaT or None where a cell has no such value."""

    def __init__(self, table: Table, name: str, cells: np.ndarray) -> None:
        self.table, self.name, self.cells = table, name, cells
        self._declared_missing = {mark.strip() for mark in table.dialect.missing}
        self._no_data_code: float | None = None

    @cached_property
    def texts(self) -> list[str]:
        return [cell_text(cell) for cell in self.cells.tolist()]

    def _is_missing(self, text: str) -> bool:
        return text in self._declared_missing or words.is_missing(text)

    @cached_property
    def kind(self) -> Kind:
        """What most of the cells hold."""
        given = self.cells[pd.notna(self.cells)]
        if self.cells.dtype != object:
            return "number" if len(given) else "empty"
        sample = [words.clean(cell_text(cell)) for cell in given[:: 1 + len(given) // _SAMPLE_CELLS]]
        values = [text for text in sample if not self._is_missing(text)]
        if not values:
            return "label" if any(not words.is_missing_label(text) for text in sample) else "empty"
        dates = [text for text in values if is_date(text)]
        # Eight digits may be a date, but only if the whole column agrees.
        if len(dates) == len(values) or 2 * sum(not text.isdigit() for text in dates) >= len(values):
            return "date"
        return (
            "number"
            if 2 * sum(read_number(text) is not None for text in values) > len(values) - 1
            else "label"
        )

    def why_not(self, row: int, kind: Kind) -> str:
        """Return the reason that a cell gave no value."""
        text = cell_text(self.cells[row])
        if not text or self._is_missing(text):
            return f"{self.name} has no value" + (
                f" ({text})" if text.lower() in words.SPREADSHEET_ERRORS else ""
            )
        if (reading := read_number(text)) and kind == "number":
            if reading.point is not None and reading.point == self._no_data_code:
                return f"{self.name} is {text}, taken as a code for no value (--missing sets the codes)"
            if any(value is not None and math.isinf(value) for value in reading[:2]):
                return f"{self.name} is infinite"
            if not self._declared_missing:
                return f"{self.name} is {listing([text])}, unlike the column's other numbers"
        return f"{self.name} is {listing([text])}, not a {kind}"

    def numbers(self) -> np.ndarray:
        if self.cells.dtype != object:
            values = self.cells.copy()
        else:
            spelled = np.array([type(cell) is str for cell in self.cells.tolist()], bool)
            values = np.where(spelled, math.nan, self.cells).astype(float)
            codes, texts = pd.factorize(self.cells[spelled])
            values[spelled] = self._read_numbers(texts.tolist(), values)[codes]
        for mark in self._declared_missing:
            if (reading := read_number(mark)) and reading.point is not None:
                values[values == reading.point] = math.nan
        return values

    def _read_numbers(self, texts: list[str], stored: np.ndarray) -> np.ndarray:
        """Return the value of each distinct spelling. `stored` holds the cells that were numbers already."""
        dialect, grid = self.table.dialect, self.table.grid
        values = np.full(len(texts), math.nan)
        simple = grid.decimal == "." or (grid.decimal is None and grid.separator == ",")
        if simple and all(map(PLAIN.fullmatch, texts)):
            return np.array(texts, float)
        readings = {i: r for i, text in enumerate(texts) if (r := read_number(words.clean(text)))}
        self._keep_one_unit(readings, beside_bare=bool(np.isfinite(stored).any()))
        if (stored < 0).any() or any(texts[i].lstrip().startswith("-") for i in readings):
            # Beside minus signs, brackets mean something else, such as an estimate.
            readings = {i: reading for i, reading in readings.items() if "(" not in texts[i]}
        mark = dialect.decimal or evident_mark(readings.values()) or self._likely_mark(texts, readings)
        for index, reading in readings.items():
            value = reading.under(mark)
            if value is None and not dialect.decimal:
                value = reading.under("," if mark == "." else ".")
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
        values[np.isinf(values)] = math.nan
        lowest = float(np.fmin.reduce(values, initial=math.inf))
        if not self._declared_missing and _NINES.fullmatch(cell_text(lowest)):
            rest = values[values > lowest]
            if len(rest) > 2 and (rest.min() >= 0 or rest.min() - lowest > np.ptp(rest)):
                self._no_data_code = lowest
                values[values == lowest] = math.nan
        return values

    def dates(self) -> np.ndarray:
        if self.kind == "number":
            return self._serial_dates()
        texts = [text if text.isascii() else words.clean(text) for text in self.texts]
        try:
            return read_dates(texts, self.table.dialect.dates)
        except UnclearDate as unclear:
            raise self.table.error(unclear.row, f"in {self.name!r}, {unclear}") from None

    def _serial_dates(self) -> np.ndarray:
        days = self.numbers()
        days[~((days >= _SERIAL_RANGE[0]) & (days <= _SERIAL_RANGE[1]))] = math.nan
        if np.isfinite(days).any():
            self.table.note(
                f"{self.name!r} is read as a spreadsheet's day numbers, where 45292 is 2024-01-01."
            )
        milliseconds = np.rint(days * 86_400_000).astype("timedelta64[ms]")
        return np.asarray(_SERIAL_ORIGIN + milliseconds)

    def labels(self) -> np.ndarray:
        codes, spellings = pd.factorize(self.cells)
        names = [words.unescape(words.clean(cell_text(cell))) for cell in spellings]
        names = [name.lower() if name.lower() in ("true", "false") else name for name in names]
        missing = [words.is_missing_label(name) or name in self._declared_missing for name in names]
        # An empty cell has the code -1, which picks the last.
        return np.array([*(None if gap else n for n, gap in zip(names, missing, strict=True)), None], object)[
            codes
        ]

    def categories(self) -> np.ndarray:
        """Return the labels, with a stray spelling such as "PD" among many "Pd" corrected."""
        labels = self.labels()
        for stray, usual in words.stray_spellings(labels[pd.notna(labels)].tolist()).items():
            self.table.note(f"{stray!r} in {self.name!r} is read as {usual!r}.")
            labels[labels == stray] = usual
        return labels

    def read(self, kind: Kind) -> np.ndarray:
        return {"date": self.dates, "label": self.categories}.get(kind, self.measurements)()
