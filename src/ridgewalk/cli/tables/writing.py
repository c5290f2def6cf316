"""Writing a sheet that a spreadsheet opens as it is meant, and that reads back unchanged."""

from __future__ import annotations

import csv
import io
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from ridgewalk.cli.files import check_output
from ridgewalk.cli.printing import printable
from ridgewalk.cli.tables.words import escape, fold

Cell = str | int | float | None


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


def write_sheet(path: Path | None, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Write xlsx, TSV or CSV, by the path's suffix, or CSV to standard output. No file is written over."""
    suffix = path.suffix.lower() if path else ""
    if suffix == ".xlsx":
        data = _workbook([header, *rows])
    else:
        text = _delimited([header, *rows], "\t" if suffix == ".tsv" else ",")
        if path is None:
            sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
            return
        # Without the byte-order mark, Excel garbles accents.
        data = text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="backslashreplace")
    if path is not None:
        with path.open("xb") as file:
            file.write(data)


def _delimited(rows: Iterable[Sequence[Cell]], separator: str) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\n")
    writer.writerows(
        [escape(cell.replace("\r", "\n")) if type(cell) is str else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def _workbook(rows: Iterable[Sequence[Cell]]) -> bytes:
    from openpyxl import Workbook  # type: ignore[import-untyped]
    from openpyxl.cell import WriteOnlyCell  # type: ignore[import-untyped]

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")

    def text_cell(text: str) -> object:
        # The reader takes one apostrophe off, as it must for CSV.
        cell = WriteOnlyCell(sheet, printable(escape(text) if text.startswith("'") else text))
        cell.data_type = "s"
        return cell

    for row in rows:
        sheet.append([text_cell(cell) if isinstance(cell, str) else cell for cell in row])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
