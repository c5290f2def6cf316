"""Finding the column names and the first row of data among a file's opening rows."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from statistics import mode

from ridgewalk.cli.tables.dates import is_date
from ridgewalk.cli.tables.numbers import PLAIN, read_number
from ridgewalk.cli.tables.words import clean, fold, is_missing, loose_keys, uncommented, unescape

HEAD_ROWS = 1_000
_SAMPLE_ROWS = 30
_MAX_UNIT_ROWS = 5
_UNIT = re.compile(r"\((?![\d.,]+\)).*\)|\[.*\]|:?-+:?")

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    """Where the table lies. Rows count from 0."""

    header: int | None
    start: int
    names: list[str]
    value_columns: list[int]
    found: int  # How many of the wanted names the header has.
    finer_names: Sequence[Row] = ()  # The rows under the header that hold no data.


@lru_cache(maxsize=65_536)
def is_value(cell: str) -> bool:
    """Say whether a cell holds a number or a date."""
    return bool(PLAIN.fullmatch(cell)) or read_number(cell) is not None or is_date(cell)


def is_text(cell: str) -> bool:
    return not is_value(cell) and not is_missing(cell)


def column_name(cell: str) -> str:
    return " ".join(unescape(clean(cell)).split())


def _names(row: Row) -> list[str]:
    names = [column_name(cell) for cell in row]
    if names and re.match(r"#+\s*[^\W\d]", names[0]):  # NumPy and gnuplot write the header as a comment.
        names[0] = names[0].lstrip("# ")
    return names


def find_layout(rows: Sequence[Row], wanted: Sequence[str], header: int | None = None) -> Layout:
    """Return the layout of a table with these opening rows. `header` forces a row, or with -1 none.

    The names that a command wants mark the header. Without them, it is the fullest text above the data.
    """
    filled = [index for index, row in enumerate(rows) if any(row)]
    if header is None:
        header = _row_with_names(rows, filled, wanted)
    below = [rows[index] for index in filled if header is None or index > header]
    columns = _value_columns(below[len(below) // 2 :])  # Well below any title.
    if header is not None and header >= 0:  # A footer may be half of a short file.
        columns = sorted({*columns, *_value_columns(below)})
    start = next((index for index in filled if _is_data(rows[index], columns)), len(rows))
    if header is None:
        header = _row_above_data(rows, [index for index in filled if index < start or not columns], columns)
    if header < 0:
        width = max((len(rows[index]) for index in filled if index >= start), default=0)
        return Layout(None, start, [str(number + 1) for number in range(width)], columns, 0)
    units = _unit_rows(rows, [index for index in filled if index > header], columns)
    names = _names(rows[header])
    if header and sum(map(bool, above := _names(rows[header - 1]))) > 1:
        # A name in a cell that was merged with the one below it is saved in the upper row.
        names = [name or upper for name, upper in zip(names, chain(above, repeat("")), strict=False)]
    found = _count_found(names, wanted)
    names = _tell_apart(names, [rows[index] for index in units])
    finer = [_names(rows[index])[: len(names)] for index in units]
    return Layout(header, max([header, *units]) + 1, names, columns, found, finer)


def _count_found(row: Row, wanted: Sequence[str]) -> int:
    keys = {key for name in _names(row) if name for key in loose_keys(name)}
    # A small number is a column's position, and any row of data might hold it.
    names = (name for name in wanted if not (name.isdecimal() and int(name) <= len(row)))
    return sum(uncommented(name) in keys for name in names)


def usual_width(rows: Sequence[Row]) -> int:
    """Return the number of cells in a row of data, judged well below any title."""
    widths = [len(row) for row in rows if any(row)]
    return mode(widths[len(widths) // 2 :]) if widths else 0


def _row_with_names(rows: Sequence[Row], filled: list[int], wanted: Sequence[str]) -> int | None:
    best, best_rank = None, (0, True, 0)
    value_rows, width = 0, usual_width(rows)
    keys = [uncommented(name) for name in wanted]
    for index in filled:
        row = rows[index]
        # A quick look spares most rows the closer one.
        may_name = any(map(fold(" ".join(row)).__contains__, keys))
        if best is None and not may_name:
            continue
        values = sum(map(is_value, row))
        if may_name and (index == filled[0] or any(map(is_text, row))):
            # A line such as "temperature,25" above the table names a column too, but has a value beside it.
            rank = (_count_found(row, wanted), not values, -abs(sum(map(bool, row)) - width))
            if rank[0] and rank > best_rank:
                best, best_rank, value_rows = index, rank, 0
        value_rows += bool(values)
        if best is not None and best_rank[:2] == (len(wanted), True) and value_rows > _SAMPLE_ROWS:
            break
    return best


def _value_columns(rows: Sequence[Row]) -> list[int]:
    """Return the columns that hold numbers or dates."""
    votes: Counter[int] = Counter()
    for row in rows[:: 1 + len(rows) // _SAMPLE_ROWS]:
        for column, cell in enumerate(row):
            votes[column] += 2 if is_value(cell) else -is_text(cell)
    return sorted(column for column, count in votes.items() if count > 0)


def _is_data(row: Row, columns: list[int]) -> bool:
    cells = [row[column] for column in columns if column < len(row)]
    return 2 * sum(map(is_value, cells)) >= len(columns) and not any(map(is_text, cells))


def _row_above_data(rows: Sequence[Row], above: list[int], columns: list[int]) -> int:
    def fullness(index: int) -> tuple[int, int]:
        return len({cell for cell in rows[index] if is_text(cell) and not _UNIT.fullmatch(cell)}), -index

    best = max(above[-_MAX_UNIT_ROWS - 1 :] if columns else above[:_MAX_UNIT_ROWS], key=fullness, default=-1)
    return best if above and 2 * sum(map(bool, rows[best])) > len(columns) else -1


def _unit_rows(rows: Sequence[Row], below: list[int], columns: list[int]) -> list[int]:
    """Return the rows right under the header that give units or finer names."""
    units = []
    for place, index in enumerate(below[:_MAX_UNIT_ROWS]):
        later = [rows[other] for other in below[place + 1 :]]
        if not _gives_units(rows[index], columns, later[_MAX_UNIT_ROWS:] or later):
            break
        units.append(index)
    return units


def _gives_units(row: Row, columns: list[int], later: Sequence[Row]) -> bool:
    cells = {column: cell for column, cell in enumerate(row) if cell}
    if all(map(_UNIT.fullmatch, cells.values())):
        return True
    over_values = [cell for column, cell in cells.items() if column in columns]
    # A pure number has the unit 1.
    if is_value(row[0]) or any(is_value(cell) and cell != "1" for cell in over_values):
        return False
    if over_values and all(cell[0] in "([" for cell in over_values):
        return True
    labels = [column for column, cell in cells.items() if column not in columns and is_text(cell)]
    recurs = any(other[column : column + 1] == [cells[column]] for other in later for column in labels)
    # Labels beside one odd result, such as "Pd, water, failed", are data.
    return sum(map(is_text, over_values)) > bool(labels) and not recurs


def _tell_apart(names: list[str], units: Sequence[Row]) -> list[str]:
    """Complete each repeated or absent name with the text under it."""
    counts = Counter(names)
    return [
        name
        if name and counts[name] == 1
        else " ".join([name, *(column_name(row[column]) for row in units if column < len(row))])
        .strip(" -")
        .replace("  ", " ")
        for column, name in enumerate(names)
    ]
