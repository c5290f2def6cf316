"""Reading CSV and its kin. Python looks at the opening rows, and pandas' C parser reads the rest."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, dropwhile, islice
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.cli.tables.grid import MAX_COLUMNS, Dialect, Grid, check_size
from ridgewalk.cli.tables.layout import HEAD_ROWS, Layout, is_value, usual_width
from ridgewalk.cli.tables.numbers import PLAIN_BY_MARK, evident_mark, read_number
from ridgewalk.cli.tables.source import Source

_SEPARATORS = "\t;,| "
_HEAD_CHARACTERS = 2_000_000
_SAMPLE_CELLS = 2_000
# Naming the usual marks keeps a column with gaps on the C parser's fast path.
_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan", "null", "NULL", "None", "#N/A", "-", "?", "***"]
# Before 3.1, pandas' default misses the last digits.
_EXACT = {"float_precision": "round_trip"} if [*map(int, pd.__version__.split(".")[:2])] < [3, 1] else {}


@dataclass(frozen=True)
class _Head:
    """The opening rows, as one separator splits them."""

    separator: str
    rows: list[list[str]]
    lines: list[int]  # Where each row starts, and last where the next one would.
    layout: Layout

    @cached_property
    def sample(self) -> list[list[str]]:
        rows = [row for row in self.rows[self.layout.start :] if any(row)]
        return rows[:: 1 + sum(map(len, rows)) // _SAMPLE_CELLS]

    @property
    def rank(self) -> tuple[int, bool, bool, float]:
        """How well the separator fits: the names found, a header as wide as the rows, and whole values."""
        trimmed = [list(dropwhile(not_, reversed(row))) for row in self.sample]
        width = usual_width(trimmed) or len(self.layout.names)
        cells = [cell for row in self.sample[-20:] for cell in row if cell]
        splits = self.separator != " " and (usual_width(self.sample) or width) > 1
        covered = len(self.layout.names) >= width
        return self.layout.found, covered, splits, sum(map(is_value, cells)) / max(len(cells), 1)


class _Body(io.TextIOBase):
    """Pieces of text, as the file that pandas wants."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces

    def read(self, size: int | None = -1) -> str:
        return next(self._pieces, "")


def read_delimited(source: Source, wanted: Sequence[str], dialect: Dialect, verbatim: bool) -> Grid:
    path, opening = source.path, _opening(source)
    try:
        head = _best_head(opening, wanted, dialect)
        readings = (read_number(cell) for row in head.sample for cell in row if "." in cell or "," in cell)
        decimal = dialect.decimal or evident_mark(readings)
        first_line = head.lines[head.layout.start]
        height, spaced = _survey(source.pieces(first_line))
        width = max(1, len(head.layout.names), *map(len, head.rows[head.layout.start :]))
        plain = [] if verbatim else _plain_columns(head, decimal)
        try:
            check_size(path, height, width)
            columns = _read_body(source.pieces(first_line), width, head.separator, decimal, plain, spaced)
        except pd.errors.ParserError:  # A row far down may be wider than any of the opening ones.
            width = max(chain([width], (line.count(head.separator) + 1 for line in source.lines(first_line))))
            check_size(path, height, width)
            columns = _read_body(source.pieces(first_line), width, head.separator, decimal, plain, spaced)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(_split_error(source, error)) from None
    lines = np.arange(first_line, first_line + len(columns[0]), dtype=np.int32)
    if len(lines) < height:
        lines = _count_inner_lines(lines, columns, head.separator, path)
    header = None if head.layout.header is None else head.lines[head.layout.header]
    return Grid(head.layout, header, columns, lines, decimal, head.separator, source.encoding)


def _opening(source: Source) -> list[str]:
    opening: list[str] = []
    size = 0
    for line in islice(source.lines(), HEAD_ROWS):
        if (size := size + len(line) + 1) > _HEAD_CHARACTERS:
            if opening:
                break
            raise ValueError(
                f"The first line of {source.path} is past the limit of {_HEAD_CHARACTERS:,} characters. "
                f"A table has at most {MAX_COLUMNS:,} columns, so split it or turn it on its side."
            )
        opening.append(line)
    return opening


def _survey(pieces: Iterator[str]) -> tuple[int, bool]:
    """Return the number of lines, and whether any has a space."""
    height, spaced = 0, False
    for piece in pieces:
        # Several times as fast as str.count.
        height += int(np.count_nonzero(np.frombuffer(piece.encode(errors="replace"), np.uint8) == ord("\n")))
        spaced = spaced or " " in piece
    return height, spaced


def _best_head(opening: list[str], wanted: Sequence[str], dialect: Dialect) -> _Head:
    declared = re.fullmatch(rf'"?sep=([{_SEPARATORS}])"?', opening[0]) if opening else None
    if separator := dialect.separator or (declared and declared[1]):
        return _split_head(opening, separator, wanted, dialect)
    text = "".join(opening).replace("\t\t", "\t ")  # Several tabs may only line up the columns.
    heads = {mark: _split_head(opening, mark, wanted, dialect) for mark in _SEPARATORS if mark in text}
    # Where the file has no semicolon, that one stands for a single column, which cannot hold two names.
    if ";" not in heads and all(head.layout.found < 2 for head in heads.values()):
        heads[";"] = _split_head(opening, ";", wanted, dialect)
    return max((heads[mark] for mark in _SEPARATORS if mark in heads), key=lambda head: head.rank)


def _split_head(opening: list[str], separator: str, wanted: Sequence[str], dialect: Dialect) -> _Head:
    if separator == " ":
        opening = [re.sub(r"^[#%]+ +", "#", line.replace("\t", "  ").strip()) for line in opening]
    reader = csv.reader((line + "\n" for line in opening), delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        lines.append(reader.line_num + 1)
    width = usual_width(rows)
    if separator == " ":
        rows = [_join_words(row, opening[line - 1], width) for row, line in zip(rows, lines, strict=False)]
    layout = dialect.layout(rows, lines[:-1], wanted)
    misfit = len(layout.names) < width or (separator == " " and len(layout.names) > width)
    if misfit and dialect.header is None and not layout.found and all(map(str.isdecimal, wanted)):
        layout = replace(dialect, header=0).layout(rows, lines[:-1], wanted)  # It was a title.
    return _Head(separator, rows, lines, layout)


def _join_words(row: list[str], line: str, width: int) -> list[str]:
    """Return names that hold spaces, such as "Load (N)", whole, if that gives one for each column."""
    if len(row) > width and not any(map(is_value, row)):
        for gap in ("  +", r" +(?![ (\[])"):
            if len(names := re.split(gap, line)) == width:
                return names
    return row


def _plain_columns(head: _Head, decimal: str | None) -> list[int]:
    """Return the columns that the C parser may convert: those whose numbers can be read only one way."""
    if decimal is None and head.separator != ",":
        return []
    plain = []
    for column in head.layout.value_columns:
        cells = [row[column] for row in head.sample if column < len(row)]
        others = (cell for cell in cells if not PLAIN_BY_MARK[decimal or "."].fullmatch(cell))
        if not any(map(is_value, others)):
            plain.append(column)
    return plain


def _read_body(
    pieces: Iterator[str], width: int, separator: str, decimal: str | None, plain: list[int], spaced: bool
) -> list[np.ndarray]:
    # pandas takes its width from the first row, so that row is a full one of our own.
    body: Any = _Body(chain([separator.join(['""'] * width) + "\n"], pieces))
    converted = set(plain)
    # One column keeps its marks, or a row of nothing but marks would pass for an empty line.
    gapped = set(plain[len(plain) == width :])
    with warnings.catch_warnings():
        # A stretch of a column that holds any text comes back as text, which is what is wanted.
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = pd.read_csv(
            body,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            names=range(width),
            index_col=False,
            dtype=dict.fromkeys(set(range(width)) - converted, object),
            na_values={column: _GAPS if column in gapped else [""] for column in range(width)},
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=spaced,  # It slows the parser by a quarter.
            decimal=decimal or ".",
            **_EXACT,
        )
    return [cells.to_numpy(float if cells.dtype.kind in "iuf" else object)[1:] for _, cells in frame.items()]


def _count_inner_lines(
    lines: np.ndarray, columns: list[np.ndarray], separator: str, path: Path
) -> np.ndarray:
    """Return the line on which each row starts, where quoted cells run over several."""
    breaks = np.zeros(len(lines), int)
    for column in columns:
        for row, cell in enumerate(column if column.dtype == object else ()):
            if isinstance(cell, str) and (inside := cell.count("\n")):
                if cell.count(separator) >= inside * (len(columns) - 1) > 0 and re.search(r"\n.*\d", cell):
                    raise ValueError(
                        f"{path}, line {lines[row] + breaks[:row].sum()}: a quotation mark opens a cell that "
                        "swallows the rows below it. Remove the mark, or close it."
                    )
                breaks[row] += inside
    return np.asarray(lines + np.cumsum(breaks) - breaks)


def _split_error(source: Source, error: Exception) -> str:
    path = source.path
    for number, line in enumerate(source.lines(), 1):
        if line.count('"') % 2:
            return f"{path}, line {number}: a quotation mark is never closed. Remove the mark, or close it."
    return f"{path} cannot be split into cells ({str(error).strip()}). Save it as CSV or xlsx."
