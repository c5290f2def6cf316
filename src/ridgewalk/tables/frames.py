"""`read_table`: the command line's reader, for Python."""

from __future__ import annotations

import os
import re
import shlex
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.tables.layout import Layout
from ridgewalk.tables.table import Table
from ridgewalk.tables.words import listing

_OPTION = re.compile(rf"--({'|'.join(field.name for field in fields(Layout))})\b( '[^']*'| [\w.+-]*\w)?")
_PROSE = ("or", "and", "takes", "sets", "picks")


def read_table(
    path: str | os.PathLike[str],
    columns: Sequence[str] | None = None,
    *,
    categorical: Sequence[str] = (),
    **layout: Any,
) -> pd.DataFrame:
    """Read a table from a text file or a workbook, as it was saved by a person or an instrument.

    Parameters
    ----------
    path
        A delimited text file, or an xlsx, xls or ods workbook.
    columns
        The names to read, in any letter case and with or without their units. They also tell which block
        of the file is meant. By default, every column of the main block is read.
    categorical
        Columns to read as text, though they may look like numbers.
    **layout
        What the file leaves open: `encoding`, `sheet`, `separator`, `decimal`, `header`, `start`, `end`,
        `dates`, `since`, `midnight`, `percent` and `missing`, as the command line's options of those names.

    Returns
    -------
    pandas.DataFrame
        Numbers, dates and text, under the names that were asked for. Its `attrs` hold the `layout` that
        was used, the `units` and the `notes` on what was skipped. A cell that its column cannot read is
        NaN, with a warning.

    Raises
    ------
    ValueError
        The file cannot be read, or has two readings. The message names the argument that settles it.
    """
    wanted, labels = _texts(columns), _texts(categorical)
    with _opened(path, wanted, layout, verbatim=bool(labels)) as table:
        return _frame(table, wanted, table.find(labels))


def read_labelled(path: str | os.PathLike[str], **layout: Any) -> pd.DataFrame:
    """Read a table as `read_table` does, with the text of its first column as the index."""
    with _opened(path, [], layout, verbatim=True) as table:
        frame = _frame(table, [], [0])
    return frame.iloc[:, 1:].set_index(frame.iloc[:, 0])


@contextmanager
def _opened(path: Any, wanted: list[str], layout: dict[str, Any], *, verbatim: bool) -> Iterator[Table]:
    """Yield the table. An error in the block names keyword arguments in place of the command's options."""
    try:
        codes = _texts(layout.pop("missing", None))
        given = Layout(**layout, missing=codes)
        yield Table(Path(path).expanduser(), wanted, given, verbatim=verbatim)
    except ValueError as error:
        raise ValueError(_OPTION.sub(_as_argument, str(error))) from None


def _texts(given: Any) -> list[str]:
    return [] if given is None else [str(given)] if np.isscalar(given) else [str(item) for item in given]


def _as_argument(option: re.Match[str]) -> str:
    [value] = shlex.split(option[2] or "''")
    if not value or value in _PROSE:
        return f"{option[1]}={option[2] or ''}"
    return f"{option[1]}={value if value.isdecimal() and option[1] != 'sheet' else repr(value)}"


def _frame(table: Table, wanted: list[str], labels: list[int]) -> pd.DataFrame:
    positions = table.find(wanted) or range(len(table.names))
    values, units = {}, {}
    for place, position in enumerate(positions):
        column = table.column(position)
        name = wanted[place] if wanted else column.name
        if not name and column.kind == "empty":
            continue
        if not name or name in values:
            name = f"{name} (column {position + 1})".lstrip()
        kind = "label" if position in labels else column.kind
        if kind == "label":
            codes, texts = column.coded_labels()
            values[name] = pd.Series([*texts, None]).array.take(codes, allow_fill=True)
            continue
        values[name] = cells = column.read(kind)
        units[name] = column.unit
        if column.cells.spellings:
            gaps = np.flatnonzero(pd.isna(cells) & (column.cells.codes >= 0)).tolist()
            if rows := [row for row in gaps if not column.lacks_value(row)]:
                warnings.warn(
                    f"{table.path}: {name!r} is left empty on line {listing(table.lines[rows].tolist())}, "
                    f"since {column.reason(rows[0], kind)}.",
                    stacklevel=3,
                )
    frame = pd.DataFrame(values, copy=False)
    frame.attrs = {"layout": vars(table.layout), "units": units, "notes": table.notes}
    return frame
