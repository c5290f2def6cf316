"""Turning a model's Excel formula, over A2, B2 and so on, into one for the sheet that it came from."""

from __future__ import annotations

import re

import numpy as np
from openpyxl.utils import column_index_from_string, get_column_letter  # type: ignore[import-untyped]

from ridgewalk.cli.observations import Observations
from ridgewalk.tables.columns import Column
from ridgewalk.tables.grid import number_text
from ridgewalk.tables.numbers import SECONDS, SIXTIETHS, read_number
from ridgewalk.tables.units import FRACTION

# We read these units as this many times the number that a spreadsheet stores.
_FACTORS = {"%": 100, SECONDS: 86_400, SIXTIETHS: 1440}
_TEXT_OR_CELL = re.compile(r'"(?:[^"]|"")*"|(?<![\w.])([A-Z]{1,3})2(?![\w(])')


def for_sheet(formula: str, data: Observations) -> str:
    """Return the formula for the first row that was used. It gives y as the sheet stores it."""
    line = data.lines[0]
    cells = [
        _value(column, values, f"{get_column_letter(column.position + 1)}{line}")
        for column, values in data.inputs
    ]
    formula = _TEXT_OR_CELL.sub(
        lambda at: cells[column_index_from_string(at[1]) - 1] if at[1] else at[0], formula
    )
    factor = _factor(data.measured[0])
    return formula if factor == 1 else f"=({formula.removeprefix('=')})/{factor}"


def _factor(column: Column) -> int:
    return 1 if column.unit == FRACTION else _FACTORS.get(column.cell_unit, 1)


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace('"', '""'))


def _value(column: Column, values: np.ndarray, cell: str) -> str:
    """Return an expression for what Ridgewalk read from a column's cell."""
    if values.dtype == object:
        return _label(column, values, cell)
    if values.dtype.kind == "M":
        late = (column.grid.epoch - np.datetime64("1899-12-30")) // np.timedelta64(1, "D")
        return f"({cell}+{late})" if late else cell
    if column.given.midnight == "next-day" and column.cell_unit in (SECONDS, SIXTIETHS):
        raise ValueError(
            f"The cells of {column.name!r} do not say their day, so no formula over them is right past "
            "midnight. Add the dates to them, or drop --formula excel."
        )
    number = cell if _factor(column) == 1 else f"({cell}*{_factor(column)})"
    typed = np.isnan(column.cells.numbers) & ~np.isnan(values)
    # A spreadsheet converts a text file's plain numbers on opening it, but leaves other text as it is.
    if not typed.any() or (column.grid.layout.separator and column.cell_unit in ("", *_FACTORS)):
        return number
    if column.cell_unit in (SECONDS, SIXTIETHS):
        return number
    text = f'SUBSTITUTE({cell},{_quoted(column.cell_unit)},"")' if column.cell_unit else cell
    marks = '".",","' if column.mark == "." else '",","."'
    return f"IF(ISNUMBER({cell}),{number},NUMBERVALUE({text},{marks}){'/100' * (column.unit == FRACTION)})"


def _label(column: Column, labels: np.ndarray, cell: str) -> str:
    codes, spellings = column.written()
    read = {spellings[code]: label for code, label in set(zip(codes.tolist(), labels, strict=True)) if label}
    if set(read.values()) <= {"true", "false"}:
        return f'IF(ISLOGICAL({cell}),IF({cell},"true","false"),LOWER(TRIM({cell})))'
    # A text file's cells may have had spaces before them.
    value = cell = f"TRIM({cell})" if column.grid.layout.separator else cell
    for text, label in sorted(read.items()):
        shown = re.sub(" +", " ", text).strip(" ") if column.grid.layout.separator else text
        if (
            (reading := read_number(text))
            and not reading.unit
            and text != number_text(reading.preferring("."))
        ):
            # The spreadsheet holds 007 as the number 7.
            number = reading.preferring(column.grid.layout.decimal or ".")
            value = f'IF({cell}&""={number!r}&"",{_quoted(label)},{value})'
        elif shown != label:
            value = f"IF(EXACT({cell},{_quoted(shown)}),{_quoted(label)},{value})"
    return value
