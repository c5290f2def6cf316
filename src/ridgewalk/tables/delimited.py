"""Reading delimited text. The csv module splits the opening rows, and pandas reads the rest."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, dropwhile, islice, zip_longest
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.tables.grid import MAX_COLUMNS, Cells, Grid, check_size
from ridgewalk.tables.header import HEAD_ROWS, Header, find_header, is_value, usual_width
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.numbers import PLAIN_BY_MARK, evident_mark, read_number
from ridgewalk.tables.source import as_utf8
from ridgewalk.tables.words import MISSING

_SEPARATORS = "\t;,| "
_HEAD_BYTES = 2_000_000
# A single word makes pandas read a chunk's whole column as text, which is slow. The footer, where words are
# likely, therefore gets a short chunk of its own.
_CHUNK_CELLS, _FOOTER_BYTES = 500_000, 20_000
# Before version 3.1, the default float parser of pandas gets the last digits wrong.
_EXACT = {"float_precision": "round_trip"} if [*map(int, pd.__version__.split(".")[:2])] < [3, 1] else {}


def read_delimited(data: bytes, path: Path, wanted: Sequence[str], given: Layout, verbatim: bool) -> Grid:
    data, encoding = as_utf8(data, path, given.encoding)
    data = data if given.end is None else data[: _offset(data, given.end + 1)]
    try:
        separator, header = _sniff(data, path, wanted, given)
        cells = (cell for row in header.sample for cell in row if "." in cell or "," in cell)
        decimal = given.decimal or evident_mark(map(read_number, cells))
        layout = replace(given, encoding=encoding, separator=separator, decimal=decimal)
        grid = Grid(layout, header, *_read_body(data, path, header, layout, verbatim))
    except (csv.Error, pd.errors.ParserError) as error:
        for number, line in enumerate(io.BytesIO(data), 1):
            if line.count(b'"') % 2:
                raise ValueError(
                    f"{path}, line {number}: a quotation mark is never closed. Remove the mark, or close it."
                ) from None
        raise ValueError(f"{path} cannot be split into cells ({error}). Save it as CSV or xlsx.") from None
    if separator == " ":
        lines = cache(partial(data.split, b"\n"))
        grid.lines_up = lambda short, full: _lines_up(lines()[short - 1].decode(), lines()[full - 1].decode())
    elif (last := data[data.rfind(b"\n") + 1 :]) and last.count(separator.encode()) < len(header.names) - 1:
        grid.cut_in = last.count(separator.encode())
    if not (encoding.startswith("utf") or given.encoding):
        grid.notes.append(f"read as {encoding}; --encoding sets another.")
    return grid


def _offset(data: bytes, line: int) -> int:
    return sum(map(len, islice(io.BytesIO(data), line - 1)))


def _lines_up(short: str, full: str) -> bool:
    spans = zip(re.finditer(r"\S+", short), re.finditer(r"\S+", full), strict=False)
    return "  " in full and all(a.start() < b.end() and b.start() < a.end() for a, b in spans)


def _sniff(data: bytes, path: Path, wanted: Sequence[str], given: Layout) -> tuple[str, Header]:
    """Return the separator and the header. If blocks differ in separator, the wanted names decide."""
    first = given.header - 1 if given.header and given.header > HEAD_ROWS // 2 else 1
    start = _offset(data, first)
    head = data[start : min(start + _HEAD_BYTES, _offset(data, first + HEAD_ROWS))]
    if len(head) == _HEAD_BYTES and not (head := head.rpartition(b"\n")[0]):
        raise ValueError(
            f"The first line of {path} is past the limit of {_HEAD_BYTES:,} bytes. "
            f"A table has at most {MAX_COLUMNS:,} columns, so split it or turn it on its side."
        )
    opening = [line.decode().rstrip("\r") for line in head.split(b"\n", HEAD_ROWS)[:HEAD_ROWS]]
    split = partial(_split, opening, first, wanted, given)
    declared = re.fullmatch(rf'"?sep=([{_SEPARATORS}])"?', opening[0])
    if separator := given.separator or (declared and declared[1]):
        return separator, split(separator)
    text = "".join(opening).replace("\t\t", "\t ")  # Several tabs may only line up the columns.
    headers = {mark: split(mark) for mark in _SEPARATORS if mark in text}
    # Splitting at a semicolon that the file lacks tests whether it has a single column. That is ruled out
    # once a header has two of the wanted names.
    if ";" not in headers and all(header.found < 2 for header in headers.values()):
        headers[";"] = split(";")
    return max(((mark, headers[mark]) for mark in _SEPARATORS if mark in headers), key=_rank)


def _rank(candidate: tuple[str, Header]) -> tuple[int, bool, bool, bool, float]:
    """Rank a separator by the names found, a header as wide as the rows, and values left intact."""
    separator, header = candidate
    width = usual_width([list(dropwhile(not_, reversed(row))) for row in header.sample])
    cells = [cell for row in header.sample for cell in row if cell]
    splits = separator != " " and (usual_width(header.sample) or len(header.names)) > 1
    whole = sum(map(is_value, cells)) / max(len(cells), 1)
    return header.found, len(header.names) >= width, whole > 0, splits, whole


def _split(opening: list[str], first: int, wanted: Sequence[str], given: Layout, separator: str) -> Header:
    if separator == " ":
        opening = [re.sub(r"^[#%]+ +", "#", line.replace("\t", "  ").strip()) for line in opening]
    reader = csv.reader((line + "\n" for line in opening), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [first]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        lines.append(first + reader.line_num)
    for index, row in enumerate(rows if separator == " " else ()):
        # Names that hold spaces, such as "Load (N)", stay whole if that gives one for each column.
        if not any(map(is_value, row)) and len(row) > (width := usual_width(rows[index + 1 : index + 9])):
            joined = (re.split(gap, opening[lines[index] - first]) for gap in ("  +", r" +(?![ (\[])"))
            rows[index] = next((names for names in joined if len(names) == width), row)
    header = find_header(rows, lines, wanted, given)
    wordy = separator == " " and all(len(row) < len(header.names) for row in header.sample)
    misfit = wordy or len(header.names) < usual_width(header.sample)
    if misfit and given.header is None and not header.found and all(map(str.isdecimal, wanted)):
        return find_header(rows, lines, wanted, replace(given, header=0))  # The supposed header was a title.
    return header


class _Stream(io.RawIOBase):
    """Presents one extra row and a piece of the text as a single file, without copying the text."""

    def __init__(self, first: str, piece: memoryview) -> None:
        self._parts = chain(
            [first.encode()], (piece[at : at + 65_536] for at in range(0, len(piece), 65_536))
        )

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return bytes(next(self._parts, b""))


def _dtypes(header: Header, layout: Layout, verbatim: bool) -> dict[int, Any]:
    """Return how pandas should read the columns that are not plain text. None lets it find numbers."""
    settled = not verbatim and (layout.decimal or layout.separator == ",")
    plain = PLAIN_BY_MARK[layout.decimal or "."].fullmatch
    dtypes: dict[int, Any] = {}
    valued = set(header.value_columns)
    for column, cells in enumerate(zip_longest(*header.sample, fillvalue="")):
        if settled and column in valued and all(plain(c) or not is_value(c) for c in cells):
            dtypes[column] = None
        elif column not in valued and not _seldom_repeats(header, column):
            dtypes[column] = "category"  # This avoids creating a string for each cell.
    return dtypes


def _read_body(
    data: bytes, path: Path, header: Header, layout: Layout, verbatim: bool
) -> tuple[list[Cells], np.ndarray]:
    """Return each column's cells, and the line on which each row starts."""
    separator, width = layout.separator or ",", max(1, len(header.names))
    dtypes, start = _dtypes(header, layout, verbatim), _offset(data, header.start)
    spaced = data.find(b" ", start) >= 0
    cut = data.find(b"\n", max(start, len(data) - _FOOTER_BYTES)) + 1
    if cut < start + _FOOTER_BYTES or data.count(b'"', cut) % 2:  # The cut may lie in a quoted cell.
        cut = len(data)
    pieces: list[list[Cells]] = [[] for _ in range(width)]
    for piece in (memoryview(data)[start:cut], *filter(None, [memoryview(data)[cut:]])):
        parse = partial(_parse, piece, path, layout, spaced)
        try:
            parsed = parse(width, dtypes)
        except pd.errors.ParserError:  # Some row is wider.
            rows = (b" ".join(row.split()) if separator == " " else row for row in io.BytesIO(piece))
            width = max(width, max(row.count(separator.encode()) + 1 for row in rows))
            check_size(path, data.count(b"\n"), width)
            parsed = parse(width, dtypes)
        blanks = [Cells.of_numbers(np.broadcast_to(np.nan, len(cells.codes))) for cells in pieces[0]]
        pieces = [above + below for above, below in zip_longest(pieces, parsed, fillvalue=blanks)]
    # Dates and long numbers seldom repeat, and finding the few that do would cost more than it saves.
    unique = {at for at in header.value_columns if at not in dtypes and _seldom_repeats(header, at)}
    del parsed  # This frees each column's chunks once they are joined, so the next reuses the memory.
    columns = [Cells.joined(pieces.pop(0), merge=at not in unique) for at in range(width)]
    lines = np.arange(header.start, header.start + len(columns[0].codes), dtype=np.int32)
    _count_quoted_newlines(columns, lines, separator, path)
    return columns, lines


def _seldom_repeats(header: Header, column: int) -> bool:
    return 2 * len({cell for row in header.sample for cell in row[column : column + 1]}) >= len(header.sample)


def _parse(
    piece: memoryview, path: Path, layout: Layout, spaced: bool, width: int, dtypes: dict[int, Any]
) -> list[list[Cells]]:
    """Return each column of a piece of the text, in chunks."""
    separator, decimal = layout.separator or ",", layout.decimal or "."
    numeric = {column for column, dtype in dtypes.items() if dtype is None}
    # pandas takes the table's width from the first row, so we prepend a full row of our own.
    first = separator.join(f'"0{decimal}0"' if column in numeric else '"-"' for column in range(width))
    # Listing the missing-value words keeps a column with gaps on pandas' fast path. They stay text in the
    # first column, since a row that holds nothing else would otherwise look like an empty line.
    gaps = {column: MISSING if column and column in numeric else [""] for column in range(width)}
    columns: list[list[Cells]] = [[] for _ in range(width)]
    height = 0
    with pd.read_csv(
        _Stream(f"{first}\n", piece),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        names=range(width),
        index_col=False,
        dtype={column: dtypes.get(column, object) for column in range(width) if column not in numeric},
        na_values=gaps,
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=spaced,  # It slows the parser by a quarter.
        low_memory=False,
        chunksize=_CHUNK_CELLS // min(width, 100),
        decimal=decimal,
        **_EXACT,
    ) as chunks:
        for frame in chunks:
            for column, series in (frame if height else frame[1:]).items():
                if (cells := _cells(series)) is None:
                    return _parse(piece, path, layout, spaced, width, {})
                columns[column].append(cells)
            check_size(path, height := height + len(frame), width)
    return columns


def _cells(series: Any) -> Cells | None:
    """Return a column's cells, or None if pandas altered text: TRUE to a boolean, or the label 007 to 7."""
    if series.dtype.kind in "iuf":
        return Cells.of_numbers(series.to_numpy(float))
    if series.dtype == "category":
        codes, texts = series.array.codes, series.array.categories
    else:
        given = pd.notna(texts := series.to_numpy(object))
        codes, texts = np.where(given, np.cumsum(given) - 1, -1), texts[given]
    if pd.api.types.infer_dtype(texts) not in ("string", "empty"):
        return None
    return Cells(np.broadcast_to(np.nan, len(codes)), codes, texts.tolist())


def _count_quoted_newlines(columns: list[Cells], lines: np.ndarray, separator: str, path: Path) -> None:
    """Move `lines` down by the line breaks within quoted cells, and spell each break as \\n."""
    swallowing = []
    for cells in columns:
        if "\n" not in "".join(cells.spellings):
            continue
        cells.spellings[:] = [text.replace("\r\n", "\n") for text in cells.spellings]
        breaks = np.array([*(text.count("\n") for text in cells.spellings), 0])[cells.codes]
        lines[1:] += np.cumsum(breaks[:-1])
        for row in np.flatnonzero(breaks).tolist():
            text = cells.written(row)
            if text.count(separator) >= breaks[row] * (len(columns) - 1) > 0 and re.search(r"\n.*\d", text):
                swallowing.append(row)
    if swallowing:
        raise ValueError(
            f"{path}, line {lines[min(swallowing)]}: a quotation mark opens a cell that swallows the rows "
            "below it. Remove the mark, or close it."
        )
