"""Finding the column names and the first row of data among a file's opening rows."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, zip_longest
from statistics import mode

from ridgewalk.tables.dates import is_date
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.numbers import PLAIN, read_number
from ridgewalk.tables.words import alike, clean, fold, is_missing, loose_keys, uncommented, unescape

HEAD_ROWS = 1_000
SAMPLE_ROWS = 30
_MAX_UNIT_ROWS = 5
_UNIT = re.compile(r"\((?![\d.,]+\)).*\)|\[.*\]|:?-+:?")

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    line: int  # 0 where the table has no names.
    start: int  # The line on which the data may begin.
    names: list[str]
    rows: Sequence[Row]  # The names as written, and the units or finer names under them.
    sample: Sequence[Row]  # Some rows of data.
    value_columns: list[int]  # The columns that hold numbers or dates.
    found: int  # How many of the wanted names it has.


@lru_cache(maxsize=65_536)
def is_value(cell: str) -> bool:
    """Say whether a cell holds a number or a date."""
    return bool(PLAIN.fullmatch(cell)) or read_number(cell) is not None or is_date(cell)


def is_word(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def names_in(row: Row) -> list[str]:
    names = [" ".join(unescape(clean(cell)).split()) for cell in row]
    if names and re.match(r"#+\s*[^\W\d]", names[0]):  # NumPy and gnuplot write the header as a comment.
        names[0] = names[0].lstrip("# ")
    return names


def count_found(row: Row, wanted: Sequence[str]) -> int:
    keys = {key for name in names_in(row) if name for key in loose_keys(name)}
    # A small number means a column's position and is not searched for, since any row might hold it.
    names = (name for name in wanted if not (name.isdecimal() and int(name) <= len(row)))
    return sum(uncommented(name) in keys for name in names)


def usual_width(rows: Sequence[Row]) -> int:
    return mode([len(row) for row in reversed(rows) if any(row)] or [0])


def find_header(rows: Sequence[Row], lines: Sequence[int], wanted: Sequence[str], given: Layout) -> Header:
    """Return the header among these rows. `lines` has the line of each, and of the one after the last.

    The header is the row with the wanted names. If there is none, it is the fullest row of text above the
    largest block of data.
    """
    filled = [index for index, row in enumerate(rows) if any(row)]
    first = None if given.start is None else bisect_left(lines, given.start)
    if given.header and given.header not in lines[:-1]:
        raise ValueError(f"No row starts on line {given.header}. Correct --header.")
    if given.header is None:
        top = _row_with_names(rows, filled[: None if first is None else bisect_left(filled, first)], wanted)
    else:
        top = lines.index(given.header) if given.header else -1
    below = [rows[i] for i in filled if i >= (first or 0) and (top is None or i > top)]
    runs = [list(run) for valued, run in groupby(below, lambda row: any(map(is_value, row))) if valued]
    if top is None or top < 0:
        sample = max(runs, key=len, default=below)
        sample = sample[len(sample) // 2 :]  # An instrument's settings may be right above the data.
    else:
        sample = next((run for run in runs if len(run) > 1), runs[0] if runs else below)
    sample = sample[:: 1 + len(sample) // SAMPLE_ROWS]
    columns = _value_columns(sample)
    start = next((i for i in filled if _is_data(rows[i], columns)), len(rows)) if first is None else first
    if top is None:
        width = max(map(len, sample), default=0)
        upper = [index for index in filled if index < start or not columns]
        top = _row_above_data(rows, [i for i in upper if not any(rows[i][width:])] or upper, columns)
    if top < 0:
        names = [str(number + 1) for number in range(max(map(len, sample), default=0))]
        return Header(0, given.start or lines[start], names, [], sample, columns, 0)
    units = _unit_rows(rows, [index for index in filled if index > top], columns)
    units = [index for index in units if first is None or index < first]
    names = names_in(rows[top])
    if top and sum(map(bool, above := names_in(rows[top - 1]))) > 1:
        # A name in a cell that was merged with the one below it is saved in the upper row.
        used = Counter(column for row in sample for column, cell in enumerate(row) if cell)
        for column, name in enumerate(above[: len(names)]):
            names[column] = names[column] or name * (2 * used[column] >= len(sample))
    written = [rows[index] for index in (top, *units)]
    begins = given.start or lines[max([top, *units]) + 1]
    found = count_found(names, wanted)
    return Header(lines[top], begins, _disambiguate(names, written[1:]), written, sample, columns, found)


def _row_with_names(rows: Sequence[Row], filled: list[int], wanted: Sequence[str]) -> int | None:
    best, best_rank = None, (0, True, True, 0)
    keys, data_rows = [uncommented(name) for name in wanted], 0
    for place, index in enumerate(filled):
        row = rows[index]
        if any(map(fold(" ".join(row)).__contains__, keys)) and (not place or any(map(is_word, row))):
            below = [rows[other] for other in filled[place + 1 : place + 2 * _MAX_UNIT_ROWS]]
            # A line such as "temperature,25" above the table names a column too, but has a value beside it.
            rank = (
                count_found(row, wanted),
                not any(map(is_value, row)),
                any(any(map(is_value, other)) for other in below),
                -abs(sum(map(bool, row)) - usual_width(below)),
            )
            # Once a header has data under it, only one with more of the names may displace it.
            settled = data_rows > 1 and best_rank[1]
            if rank[0] > best_rank[0] or (rank[0] and rank > best_rank and not settled):
                best, best_rank, data_rows = index, rank, 0
        elif best is not None:
            data_rows += sum(map(is_value, row)) > 1
            if data_rows > 1 and best_rank[:2] == (len(wanted), True):
                break
    return best


def _value_columns(rows: Sequence[Row]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for column, cell in enumerate(row):
            votes[column] += 2 if is_value(cell) else -is_word(cell)
    return sorted(column for column, count in votes.items() if count > 0)


def _is_data(row: Row, columns: list[int]) -> bool:
    cells = [row[column] for column in columns if column < len(row)]
    return 2 * sum(map(is_value, cells)) >= len(columns) and not any(map(is_word, cells))


def _row_above_data(rows: Sequence[Row], above: list[int], columns: list[int]) -> int:
    def fullness(index: int) -> tuple[int, int]:
        return len({cell for cell in rows[index] if is_word(cell) and not _UNIT.fullmatch(cell)}), -index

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
    # A dimensionless quantity has the unit 1.
    if is_value(row[0]) or any(is_value(cell) and cell != "1" for cell in over_values):
        return False
    if over_values and all(cell[0] in "([" for cell in over_values):
        return True
    labels = [column for column, cell in cells.items() if column not in columns and is_word(cell)]
    recurs = any(alike(other[at], cells[at]) for other in later for at in labels if at < len(other))
    # Labels beside one odd result, such as "Pd, water, failed", are data.
    return sum(map(is_word, over_values)) > bool(labels) and not recurs


def _disambiguate(names: list[str], units: Sequence[Row]) -> list[str]:
    """Complete each repeated or absent name with the text under it."""
    counts = Counter(names)
    stacks = zip_longest(names, *(names_in(row)[: len(names)] for row in units), fillvalue="")
    return [
        stack[0] if stack[0] and counts[stack[0]] == 1 else " ".join(filter(None, stack)).strip(" -")
        for stack in stacks
    ]
