"""Reading a sheet's rows as settings and results. Bad rows are refused together, each with its line."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from ridgewalk.cli.bench.cells import ENDINGS, Headings, read_choice
from ridgewalk.cli.bench.storing import Entry
from ridgewalk.cli.printing import listing
from ridgewalk.cli.tables.columns import Column
from ridgewalk.cli.tables.grid import Dialect
from ridgewalk.cli.tables.table import Table, read_table
from ridgewalk.cli.tables.words import SPREADSHEET_ERRORS, clean, fold, unescape
from ridgewalk.goal import Goal
from ridgewalk.space import Choice, Ordinal, Space
from ridgewalk.trial import State

_SHOWN_LINES = 10


def read_entries(path: Path, space: Space, goal: Goal, result: str | None, dialect: Dialect) -> list[Entry]:
    headings = Headings(space.names, goal)
    if result is not None:
        headings.results[goal.outcomes[0]] = result
    table = read_table(path, [*space.names, *headings.results.values()], dialect, verbatim=True)
    columns = _Columns(table)
    settings = columns.claim_settings(space)
    table.require_rows()
    numbers = columns.claim(headings.trial)
    results = columns.claim_results(headings, guess=result is None and goal.outcomes == ["value"])
    states = columns.claim(headings.state, only=set(State))
    # Only an exported study has these.
    records = {name: columns.claim(heading) for name, heading in headings.records.items()} if states else {}
    started = records.get("started")

    entries = [Entry(f"{path}, line {line}") for line in table.lines]
    for name, column in settings.items():
        _read_setting(entries, name, column, space)
    _read_results(entries, results, states)
    for row, entry in enumerate(entries):
        entry.number = numbers.texts[row] if numbers else ""
        entry.started = started.texts[row] if started else ""
        entry.notes = {c.name: unescape(clean(c.texts[row])) for c in columns.unclaimed() if c.texts[row]}
        if not entry.faults:
            _complete_setting(entry, space)
        if entry.state not in (State.COMPLETE, State.FAILED, State.RUNNING):
            entry.obstacle = f"it is {entry.state}."
    _refuse_faults(entries)
    return entries


def _refuse_faults(entries: list[Entry]) -> None:
    faults = [f"{entry.place}: {fault}" for entry in entries for fault in entry.faults]
    if faults:
        raise ValueError(first_few("Nothing was stored.", faults))


def first_few(heading: str, lines: list[str]) -> str:
    rest = [f"and {len(lines) - _SHOWN_LINES:,} more."] if lines[_SHOWN_LINES:] else []
    return "\n  ".join([heading, *lines[:_SHOWN_LINES], *rest])


class _Columns:
    """Hands out each of a table's columns once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._free = {position: table.column(position) for position, name in enumerate(table.names) if name}

    def unclaimed(self) -> list[Column]:
        return list(self._free.values())

    def claim(self, name: str, only: set[State] | None = None) -> Column | None:
        position = self.table.look_up(name, list(self._free))
        if position is None or (only and not set(self._free[position].texts) <= only):
            return None
        return self._free.pop(position)

    def claim_settings(self, space: Space) -> dict[str, Column]:
        # Exact names first, so that "t" does not take the column of "T".
        ordered = sorted(space.names, key=lambda name: name not in self.table.names)
        found = {name: self.claim(name) for name in ordered}
        for name, column in found.items():
            if column is None and not space.parameters[name].when:
                raise self.table.absent(name)
        return {name: column for name in space.names if (column := found[name]) is not None}

    def claim_results(self, headings: Headings, *, guess: bool) -> dict[str, Column]:
        results = {}
        for outcome, heading in headings.results.items():
            column = self.claim(heading) or (guess and (self.claim("value") or self._only_numbers()))
            if not column:
                raise self.table.absent(heading)
            results[outcome] = column
        return results

    def _only_numbers(self) -> Column:
        """Return the one column that is left to hold the results."""
        found = [p for p, column in self._free.items() if column.kind == "number"] or list(self._free)
        if len(found) > 1:  # A column that counts the rows holds no results.
            found = [p for p in found if not _counts_rows(self._free[p])] or found
        if len(found) != 1 or (_counts_rows(self._free[found[0]]) and len(self._free) > 1):
            others = f" It could be any of {listing(self._free[p].name for p in found)}." if found else ""
            raise ValueError(
                f"{self.table.path} has no column called 'result'.{others} "
                "Name the results' column with --result."
            )
        column = self._free.pop(found[0])
        self.table.note(f"the results are read from {column.name!r}; --result picks another column.")
        return column


def _counts_rows(column: Column) -> bool:
    texts = column.texts
    return (
        len(texts) > 2
        and texts[0].isdecimal()
        and texts == [str(int(texts[0]) + n) for n in range(len(texts))]
    )


def _read_setting(entries: list[Entry], name: str, column: Column, space: Space) -> None:
    kind: Any = space.parameters[name]
    if isinstance(kind, Choice):
        known: dict[str, Any] = {}
        for entry, text in zip(entries, column.texts, strict=True):
            try:
                entry.params[name] = known[text] = known[text] if text in known else read_choice(text, kind)
            except LookupError:
                continue
            except ValueError as error:
                entry.faults.append(f"in {column.name!r}, {error}")
        return
    low, high = (kind.values[0], kind.values[-1]) if isinstance(kind, Ordinal) else (kind.low, kind.high)
    outside = []
    for row, (entry, value) in enumerate(zip(entries, column.numbers().tolist(), strict=True)):
        if math.isfinite(value):
            entry.params[name] = value
            outside += [int(column.table.lines[row])] * (not low <= value <= high)
        elif not column.lacks_value(row):
            entry.faults.append(f"{column.reason(row, 'number')}. Write a plain number.")
    if outside:
        column.table.note(
            f"{name!r} is outside {low:g} to {high:g} on line {listing(outside)}; it is kept as written."
        )


def _read_results(entries: list[Entry], results: dict[str, Column], states: Column | None) -> None:
    numbers = {outcome: column.numbers().tolist() for outcome, column in results.items()}
    for row, entry in enumerate(entries):
        for outcome, column in results.items():
            text, value = column.texts[row], numbers[outcome][row]
            if math.isfinite(value):
                entry.values[outcome] = value
            elif fold(text) in ENDINGS or math.isinf(value):
                entry.state = ENDINGS.get(fold(text), State.FAILED)
            elif not column.lacks_value(row) or text.lower() in SPREADSHEET_ERRORS:
                entry.faults.append(
                    f"{column.reason(row, 'number')}. "
                    "Write a number, failed or cancelled, or leave it empty for now."
                )
        exported = State(states.texts[row]) if states else State.RUNNING
        if exported is State.STOPPED or (not entry.values and exported is not State.COMPLETE):
            entry.state = exported if entry.state is State.RUNNING else entry.state
        elif entry.state is State.RUNNING and len(entry.values) == len(results):
            entry.state = State.COMPLETE
        if entry.state is not State.COMPLETE:
            entry.values = {}


def _complete_setting(entry: Entry, space: Space) -> None:
    try:
        entry.params = space.check(entry.params)
    except ValueError as error:
        if entry.state in (State.COMPLETE, State.FAILED):
            entry.faults.append(str(error))
        else:  # A half-written plan need not hold up the other rows' results.
            entry.obstacle = str(error)
