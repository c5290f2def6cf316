"""Reading CSV and its kin. Python looks at the opening rows, and pandas' C parser reads the rest."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.cli.files import decode
from ridgewalk.cli.tables.dates import is_date
from ridgewalk.cli.tables.grid import Dialect, Grid, check_size
from ridgewalk.cli.tables.layout import HEAD_ROWS, Layout, is_text, is_value
from ridgewalk.cli.tables.numbers import PLAIN, evident_mark, read_number
from ridgewalk.cli.tables.words import is_missing

_SEPARATORS = "\t;,| "
_HEAD_CHARACTERS = 2_000_000
_SAMPLE_CELLS = 3_000
# Naming the usual marks keeps a column with gaps on the C parser's fast path.
_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A", "-", "?", "***"]
# Before 3.1, pandas' default misses the last digits.
_EXACT = {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__[:3] + ".0") < "3.1.0" else {}


@dataclass(frozen=True)
class _Head:
    """The opening rows, as one separator splits them."""

    separator: str
    rows: list[list[str]]
    lines: list[int]  # Where each row starts, and last where the next one would.
    layout: Layout

    @property
    def sample(self) -> list[list[str]]:
        rows = [row for row in self.rows[self.layout.start :] if any(row)]
        return rows[:: 1 + sum(map(len, rows)) // _SAMPLE_CELLS]

    @property
    def rank(self) -> tuple[int, bool, bool, float]:
        """How well the separator fits: by the names found, a header as wide as the rows, and whole values."""
        sample = self.sample
        width = mode(map(len, sample)) if sample else len(self.layout.names)
        cells = [cell for row in sample[-20:] for cell in row if cell]
        splits = self.separator != " " and width > 1
        covered = len(self.layout.names) >= width
        return self.layout.found, covered, splits, sum(map(is_value, cells)) / max(len(cells), 1)


def read_delimited(data: bytes, path: Path, wanted: Sequence[str], dialect: Dialect, verbatim: bool) -> Grid:
    text, encoding = decode(data, path, dialect.encoding)
    text = text.replace("\0", "")
    opening = text[:_HEAD_CHARACTERS].split("\n")
    opening = opening[: min(HEAD_ROWS, len(opening) - (len(text) > _HEAD_CHARACTERS))]
    declared = re.fullmatch(r'"?sep=(.)"?', opening[0]) if opening else None
    separators = dialect.separator or (declared[1] if declared and declared[1] in _SEPARATORS else None)
    try:
        # A separator that the file lacks stands for a single column.
        present = [s for s in _SEPARATORS if s == ";" or any(s in line for line in opening)]
        heads = [_split_head(opening, separator, wanted, dialect) for separator in separators or present]
        head = max(heads, key=lambda head: head.rank)
        readings = (read_number(cell) for row in head.sample for cell in row if "." in cell or "," in cell)
        decimal = dialect.decimal or evident_mark(readings)
        first_line = head.lines[head.layout.start]
        body = text[sum(len(line) + 1 for line in opening[: first_line - 1]) :]
        frame = _read_body(body, head, decimal, [] if verbatim else _plain_columns(head, decimal), path)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(_split_error(path, text, error)) from None
    columns = [
        column.to_numpy(float if column.dtype.kind in "iuf" else object) for _, column in frame.items()
    ]
    lines = _line_numbers(body, columns, first_line, head.separator, path)
    header = None if head.layout.header is None else head.lines[head.layout.header]
    notes = (
        []
        if encoding.startswith("utf") or dialect.encoding
        else [f"read as {encoding}; --encoding sets another."]
    )
    return Grid(head.layout, header, columns, lines, decimal, head.separator, encoding, notes)


def _split_head(opening: list[str], separator: str, wanted: Sequence[str], dialect: Dialect) -> _Head:
    if separator == " ":
        opening = [re.sub(r"^#+ +", "#", line.replace("\t", " ").strip()) for line in opening]
    reader = csv.reader((line + "\n" for line in opening), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        lines.append(reader.line_num + 1)
    return _Head(separator, rows, lines, dialect.layout(rows, lines[:-1], wanted))


def _plain_columns(head: _Head, decimal: str | None) -> list[int]:
    """Return the columns that the C parser may convert: those whose numbers can be read only one way."""
    if decimal is None and head.separator != ",":
        return []
    sample = head.sample
    plain = []
    for column in head.layout.value_columns:
        cells = [row[column] for row in sample if column < len(row) and not is_text(row[column])]
        cells = [cell.replace(",", ".") if decimal == "," else cell for cell in cells if not is_missing(cell)]
        if all(map(PLAIN.fullmatch, cells)) and not all(map(is_date, cells)):  # 20240131 may be a date.
            plain.append(column)
    return plain


def _read_body(body: str, head: _Head, decimal: str | None, plain: list[int], path: Path) -> Any:
    data = body.encode(errors="replace")
    height = data.count(b"\n") + 1

    def read(width: int) -> Any:
        check_size(path, height, width)
        with warnings.catch_warnings():
            # A stretch of a column that holds any text comes back as text, which is what is wanted.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if head.separator == " " else head.separator,
                header=None,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(set(range(width)) - set(plain), object),
                na_values={column: _GAPS if column in plain else [""] for column in range(width)},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal=decimal or ".",
                **_EXACT,
            )

    width = max(1, len(head.layout.names), *map(len, head.rows[head.layout.start :]))
    check_size(path, height, width)
    # pandas takes its width from the first row, so that row is a full one of our own.
    data = head.separator.join(['""'] * width).encode() + b"\n" + data
    try:
        return read(width).iloc[1:]
    except pd.errors.ParserError:  # A row far down may be wider than any of the opening ones.
        width = max(width, *(line.count(head.separator) + 1 for line in body.split("\n")))
        data = head.separator.join(['""'] * width).encode() + data[data.index(b"\n") :]
        return read(width).iloc[1:]


def _line_numbers(body: str, columns: list[np.ndarray], first: int, separator: str, path: Path) -> np.ndarray:
    """Return the line on which each row starts. A quoted cell may run over several."""
    count = len(columns[0])
    lines = np.arange(first, first + count)
    if '"' not in body or count == body.count("\n") + (not body.endswith("\n")):
        return lines
    breaks = np.zeros(count, int)
    for column in columns:
        for row, cell in enumerate(column if column.dtype == object else ()):
            if isinstance(cell, str) and (inside := cell.count("\n")):
                if cell.count(separator) >= inside * (len(columns) - 1) > 0 and re.search(r"\n.*\d", cell):
                    raise ValueError(
                        f"{path}, line {lines[row] + breaks[:row].sum()}: a quotation mark opens a cell that "
                        f"swallows the rows below it. Remove the mark, or close it."
                    )
                breaks[row] += inside
    return np.asarray(lines + np.cumsum(breaks) - breaks)


def _split_error(path: Path, text: str, error: Exception) -> str:
    for number in islice((n for n, line in enumerate(text.split("\n"), 1) if line.count('"') % 2), 1):
        return f"{path}, line {number}: a quotation mark is never closed. Remove the mark, or close it."
    return f"{path} cannot be split into cells ({str(error).strip()}). Save it as CSV or xlsx."
