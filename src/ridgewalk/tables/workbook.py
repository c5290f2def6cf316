"""Reading a sheet of an Excel or OpenDocument workbook, as it is shown."""

from __future__ import annotations

import io
import math
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ridgewalk.tables.grid import Cells, Grid, check_size, number_text
from ridgewalk.tables.header import HEAD_ROWS, Header, find_header
from ridgewalk.tables.layout import Ambiguous, Layout, option
from ridgewalk.tables.numbers import FIRST_SERIAL, evident_mark, read_number
from ridgewalk.tables.source import MAX_FILE_BYTES
from ridgewalk.tables.styles import column_number, read_styles
from ridgewalk.tables.words import listing, matches

_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})\d+"[^>/]*>')


def read_workbook(data: bytes, path: Path, wanted: Sequence[str], given: Layout) -> Grid:
    try:
        return _read(data, path, wanted, given)
    except (ValueError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # Each of the parsers has errors of its own, and calamine may panic.
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV, with no password."
        ) from None


def _read(data: bytes, path: Path, wanted: Sequence[str], given: Layout) -> Grid:
    if data.startswith(b"PK"):
        _check_unpacked_size(data, path)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False) for name in _names(book, path, given)
    }
    tall = {
        name: sheet for name, sheet in sheets.items() if sheet.end and sheet.end[0] >= (given.header or 0) - 1
    }
    headers = {name: _header(sheet, wanted, given) for name, sheet in tall.items()}
    if not headers:
        raise ValueError(f"{path} has no cells with values{' on that line' * bool(given.header)}. Check it.")
    ranks = {name: (header.found, bool(header.value_columns)) for name, header in headers.items()}
    name, *others = (name for name, rank in ranks.items() if rank == max(ranks.values()))
    header = headers[name]
    if others and header.found:
        choices = ", or ".join(option("sheet", title) for title in [name, *others][:10])
        raise Ambiguous(f"{path} has several sheets with these columns. Which one is meant? Give {choices}.")
    rows: list[Any] = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)[: given.end]
    styles = read_styles(data, name)
    for (row, column), (number, meaning) in styles.shown.items():
        # A date and time stays a date, even if its format shows only the time.
        if row < len(rows) and (meaning != ":" or number < FIRST_SERIAL):
            rows[row][column] = _shown(number, meaning)
    rows = rows[header.start - 1 :]
    columns = [_cells(cells) for cells in list(zip(*rows, strict=True)) or [()] * len(header.names)]
    texts = (cell for row in rows[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    layout = replace(given, sheet=name, decimal=given.decimal or evident_mark(map(read_number, texts)))
    grid = Grid(layout, header, columns, np.arange(len(rows)) + header.start, hidden=frozenset(styles.hidden))
    if styles.from_1904:
        grid.epoch = np.datetime64("1904-01-01")
    if others:
        grid.notes.append(f"read the sheet {name!r}, not {listing(others)}; --sheet picks another.")
    return grid


def _check_unpacked_size(data: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise ValueError(
                f"{path} unpacks to more than the limit of {MAX_FILE_BYTES / 1e6:,.0f} MB. Save it as CSV."
            )
        # calamine allocates every cell up to the farthest one, and aborts if memory runs out.
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (far := _FAR_CELL.findall(xml := archive.read(name))):
                width = max(column_number(letters.decode()) for letters in set(far))
                last = re.search(rb'r="(\d+)"', xml[xml.rfind(b"<row ", 0, xml.rfind(b"</c>")) :])
                check_size(path, int(last[1]) if last else 1, width)


def _names(book: CalamineWorkbook, path: Path, given: Layout) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if given.sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := matches(given.sheet, names):
        return [names[found[0]]]
    raise ValueError(f"{path} has no sheet {given.sheet!r}. It has {listing(names)}.")


def _header(sheet: Any, wanted: Sequence[str], given: Layout) -> Header:
    opening = sheet.to_python(skip_empty_area=False, nrows=(given.header or 0) + HEAD_ROWS)[: given.end]
    rows = [[text.strip() if text else number_text(n) for n, text in map(_cell, row)] for row in opening]
    return find_header(rows, range(1, len(rows) + 2), wanted, given)


def _shown(number: float, meaning: str) -> tuple[float, str | None]:
    """Return a number on the scale that it is shown in, and its text as a CSV file would have it."""
    if meaning == "%":
        number = float(Decimal(repr(number)) * 100)  # As floats, 0.58 * 100 is not 58.
    if meaning == ":":
        number = round(number * 86_400, 6)
        minutes, seconds = divmod(abs(number), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
        return number, "-" * (number < 0) + clock
    text = number_text(number).zfill(len(meaning)) if meaning[0] == "0" else number_text(number) + meaning
    return number, text if read_number(text) else None


def _cell(cell: Any) -> tuple[float, str | None]:
    if isinstance(cell, tuple):
        return cell
    if type(cell) in (float, int):
        return cell, None
    if hasattr(cell, "total_seconds"):
        return _shown(cell.total_seconds() / 86_400, ":")
    text = cell.value if isinstance(cell, CellError) else str(cell)
    return math.nan, (text.upper() if isinstance(cell, bool) else text) if text.strip() else None


def _cells(cells: Sequence[Any]) -> Cells:
    rows = [row for row, cell in enumerate(cells) if type(cell) is not float]
    numbers, texts = list(cells), np.empty(len(rows), object)
    for place, row in enumerate(rows):
        numbers[row], texts[place] = _cell(cells[row])
    codes = np.full(len(cells), -1)
    codes[rows], spellings = pd.factorize(texts)
    return Cells(np.array(numbers, float), codes, spellings.tolist())
