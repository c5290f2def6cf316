"""Writing sheets that a spreadsheet displays correctly, and that we read back unchanged."""

from __future__ import annotations

import codecs
import csv
import io
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ridgewalk.cli.files import check_output
from ridgewalk.cli.printing import number_list
from ridgewalk.drafts import drafted
from ridgewalk.tables.words import escape, fold, printable

Cell = str | int | float | None
Cells = Sequence[Cell] | np.ndarray  # An array holds floats, with NaN for an empty cell.

_CHUNK_ROWS = 20_000
_WORKBOOK_ROWS = 1_048_575
# A workbook spells what XML cannot hold as _x001B_, and so must escape the underscore of such text too.
_UNFIT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def check_sheet_path(path: Path | None) -> None:
    check_output(path)
    if path is not None and path.suffix.lower() in (".xls", ".xlsm", ".xlsb", ".ods"):
        raise ValueError(f"{path.suffix} files can be read but not written. End the name in .xlsx or .csv.")


def free_name(name: str, taken: Iterable[str]) -> str:
    """Return a name for a column of our own that none of the user's has, in any letter case."""
    keys = set(map(fold, taken))
    while fold(name) in keys:
        name = f"ridgewalk_{name}"
    return name


def write_sheet(path: Path | None, header: Sequence[str], columns: Sequence[Cells]) -> None:
    """Write xlsx, TSV or CSV, by the path's suffix, or CSV to standard output. No file is written over."""
    if path is None:
        texts = list(_delimited(header, columns, ","))
        if sys.stdout.isatty():
            texts = list(map(printable, texts))
        elif sys.platform == "win32" and not all(map(str.isascii, texts)):
            texts.insert(0, "\ufeff")  # Without it, Excel garbles accents.
        sys.stdout.writelines(texts)
        sys.stdout.flush()
        return
    if path.suffix.lower() == ".xlsx":
        pieces = [_workbook(header, columns)]
    else:
        texts = list(_delimited(header, columns, "\t" if path.suffix.lower() == ".tsv" else ","))
        pieces = [text.encode(errors="backslashreplace") for text in texts]
        if not all(map(bytes.isascii, pieces)):
            pieces.insert(0, codecs.BOM_UTF8)  # Without it, Excel garbles accents.
    with drafted(path) as draft, draft.open("wb") as file:
        file.writelines(pieces)


def _delimited(header: Sequence[str], columns: Sequence[Cells], separator: str) -> Iterator[str]:
    def lines(rows: Iterable[Sequence[Cell]]) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=separator, lineterminator="\n").writerows(rows)
        return buffer.getvalue()

    yield lines([_spelled(header)])
    for start in range(0, len(columns[0]) if columns else 0, _CHUNK_ROWS):
        parts = [column[start : start + _CHUNK_ROWS] for column in columns]
        if all(isinstance(part, np.ndarray) for part in parts):  # Numbers need no quoting.
            rows = number_list(np.array(parts).T)[2:-2].replace("null", "")
            yield rows.replace("],[", "\n").replace(",", separator) + "\n"
        else:
            yield lines(zip(*map(_spelled, parts), strict=True))


def _spelled(cells: Cells) -> Sequence[Cell]:
    if isinstance(cells, np.ndarray):
        return number_list(cells)[1:-1].replace("null", "").split(",")
    return [escape(cell.replace("\r", "\n")) if isinstance(cell, str) else cell for cell in cells]


def _workbook(header: Sequence[str], columns: Sequence[Cells]) -> bytes:
    from openpyxl import Workbook  # type: ignore[import-untyped]
    from openpyxl.cell import WriteOnlyCell  # type: ignore[import-untyped]
    from openpyxl.utils import get_column_letter  # type: ignore[import-untyped]

    if columns and len(columns[0]) > _WORKBOOK_ROWS:
        raise ValueError(f"A workbook holds at most {_WORKBOOK_ROWS:,} rows. End the name in .csv.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = "A2"
    for number, name in enumerate(header, 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(max(len(name) + 2, 12), 40)

    def stored(value: Cell) -> object:
        if isinstance(value, str):
            # Our reader strips one leading apostrophe, as it must for CSV, so one is added here.
            text = escape(value) if value.startswith("'") else value
            cell = WriteOnlyCell(sheet, _UNFIT_FOR_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        elif value is None or not math.isfinite(value):
            return None
        else:
            cell = WriteOnlyCell(sheet, str(value))  # openpyxl would keep 16 of a number's 17 digits.
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    sheet.append([*map(stored, header)])
    for row in zip(*columns, strict=True):
        sheet.append([*map(stored, row)])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
