"""Reading a sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

import io
import math
import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ridgewalk.cli.files import MAX_FILE_BYTES
from ridgewalk.cli.printing import listing
from ridgewalk.cli.tables.grid import Dialect, Grid, cell_text, check_size
from ridgewalk.cli.tables.layout import HEAD_ROWS, Layout
from ridgewalk.cli.tables.numbers import evident_mark, read_number
from ridgewalk.cli.tables.words import matches

_FAR_CELL = re.compile(rb'<c r="([A-Z]{2,3})(\d+)"[^>/]*>')
# A format with a percent sign, or a cell style that uses one of the two that are built in.
_PERCENT_FORMAT = re.compile(rb'formatCode="[^"]*0%|<cellXfs.*?numFmtId="(?:9|10)".*?</cellXfs>', re.DOTALL)


def read_workbook(data: bytes, path: Path, wanted: Sequence[str], dialect: Dialect) -> Grid:
    try:
        if zipped := data.startswith(b"PK"):
            _check_unpacked_size(data, path)
        percentages = zipped and _shows_percentages(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False)
            for name in _sheet_names(book, path, dialect.sheet)
        }
        layouts = {name: _layout(sheet, wanted, dialect) for name, sheet in sheets.items() if sheet.height}
        if not layouts:
            raise ValueError(f"{path} has no cells with values. Save it again from the spreadsheet.")
        name = max(layouts, key=lambda name: (layouts[name].found, bool(layouts[name].value_columns)))
        layout = layouts[name]
        rows = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)[layout.start : dialect.end]
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
    ) as error:
        raise ValueError(
            f"{path} cannot be read as a workbook ({error}). Save it again as xlsx or CSV, with no password."
        ) from None
    cells = list(zip(*rows, strict=True)) or [()] * len(layout.names)
    columns = [
        np.array([cell if type(cell) is float else _convert(cell) for cell in c], object) for c in cells
    ]
    texts = (cell for row in rows[:HEAD_ROWS] for cell in row if isinstance(cell, str))
    grid = Grid(
        layout,
        None if layout.header is None else layout.header + 1,
        columns,
        np.arange(len(rows)) + layout.start + 1,
        dialect.decimal or evident_mark(map(read_number, texts)),
    )
    if others := [other for other in layouts if other != name and layouts[other].found == layout.found]:
        grid.notes.append(f"read the sheet {name!r}, not {listing(others)}; --sheet picks another.")
    if percentages:
        grid.notes.append("a cell shown as 45% is read as the 0.45 that it stores. In a CSV file, 45% is 45.")
    return grid


def _shows_percentages(data: bytes) -> bool:
    styles = zipfile.Path(io.BytesIO(data), "xl/styles.xml")
    return styles.exists() and bool(_PERCENT_FORMAT.search(styles.read_bytes()))


def _check_unpacked_size(data: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise ValueError(
                f"{path} unpacks to more than the limit of {MAX_FILE_BYTES / 1e6:,.0f} MB. Save it as CSV."
            )
        # The library lays out every cell up to the farthest, and cannot survive running out of memory.
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (far := _FAR_CELL.findall(xml := archive.read(name))):
                letters = max({letters for letters, _ in far}, key=lambda letters: (len(letters), letters))
                width = sum(26**place * (code - 64) for place, code in enumerate(reversed(letters)))
                last = re.search(rb'r="(\d+)"', xml[xml.rfind(b"<row ", 0, xml.rfind(b"</c>")) :])
                check_size(path, int(last[1]) if last else 1, width)


def _sheet_names(book: CalamineWorkbook, path: Path, chosen: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if chosen is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := matches(chosen, names):
        return [names[found[0]]]
    raise ValueError(f"{path} has no sheet {chosen!r}. It has {listing(names)}.")


def _layout(sheet: Any, wanted: Sequence[str], dialect: Dialect) -> Layout:
    opening = sheet.to_python(skip_empty_area=False, nrows=min(HEAD_ROWS, dialect.end or HEAD_ROWS))
    rows = [[cell_text(_convert(cell)) for cell in row] for row in opening]
    return dialect.layout(rows, range(1, len(rows) + 1), wanted)


def _convert(cell: Any) -> str | float:
    """Return a number as a float, an empty cell as NaN, and anything else as a CSV file would spell it."""
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int | float):
        return float(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return str(cell.value if isinstance(cell, CellError) else cell).strip() or math.nan
