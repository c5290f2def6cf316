"""Reading a sheet's rows as settings and results. Bad rows are refused together, each with its line."""

from __future__ import annotations

import math
from functools import cache, partial
from itertools import islice

import numpy as np

import ridgewalk as rw
from ridgewalk.cli.cells import ENDINGS, Headings, Scales, read_choice
from ridgewalk.cli.printing import first_few, listing
from ridgewalk.cli.reading import counts_rows
from ridgewalk.cli.sheets.storing import Entry
from ridgewalk.goal import Goal
from ridgewalk.space import Choice, Space
from ridgewalk.tables.columns import Column
from ridgewalk.tables.layout import Ambiguous, option
from ridgewalk.tables.table import Table
from ridgewalk.tables.words import SPREADSHEET_ERROR, clean, fold, loose_keys, matches, split_unit, unescape
from ridgewalk.trial import State


class Sheet:
    """A sheet's rows as `entries`, and the result columns and units for the study to store as `metadata`."""

    def __init__(self, space: Space, goal: Goal, study: rw.Study | None, result: str | None) -> None:
        self._space, self._goal, self._result = space, goal, result
        self._headings = Headings(space.names, goal)
        self._scales = Scales(space, study)
        self._remembered = study.metadata.get("result_columns", {}) if study else {}
        self.metadata = {"result_columns": self._remembered, "column_units": self._scales.units}
        named = {} if result is None else {goal.outcomes[0]: [result]}
        self._results = self._headings.spellings(self._remembered) | named
        self.wanted = [*space.names, *(name for names in self._results.values() for name in names)]

    def read(self, table: Table) -> None:
        self._table = table
        settings = table.assign(self._space.names)
        taken = {column.position for column in settings.values()}
        self._free = {at: table.column(at) for at, name in enumerate(table.names) if name and at not in taken}
        own = [self._headings.trial, *self._headings.taken]
        self.headed_as_asked = table.names[: len(own)] == own
        for name, kind in self._space.parameters.items():
            if name not in settings and not kind.when:
                raise table.absent(name)
        table.require_rows()
        numbers = self._claim(self._headings.trial)
        results = {outcome: self._claim_result(outcome) for outcome in self._results}
        states = self._claim(self._headings.state, only=set(State))
        # Only an exported study has these.
        records = {name: self._claim(heading) for name, heading in self._headings.records.items() if states}
        started = records.get("started")

        self.entries = [Entry(f"{table.path}, line {line}") for line in table.lines]
        for name, column in settings.items():
            self._read_setting(name, column)
        for outcome, column in results.items():
            self._read_result(outcome, column)
        for row, entry in enumerate(self.entries):
            entry.number = numbers.text(row).removesuffix(".0").removesuffix(",0") if numbers else ""
            entry.started = started.text(row) if started else ""
            entry.notes = {c.name: unescape(clean(c.text(row))) for c in self._free.values() if c.text(row)}
            self._complete(entry, State(states.text(row)) if states else State.RUNNING)
        self._refuse_faults()

    def _refuse_faults(self) -> None:
        if faults := [f"{entry.place}: {fault}" for entry in self.entries for fault in entry.faults]:
            first = next(row for row, entry in enumerate(self.entries) if entry.faults)
            heading = "Nothing was stored."
            # Rows at the end that have no setting at all may be a footer.
            if first and all(entry.faults and not entry.params for entry in self.entries[first:]):
                heading += f" If the table ends above these rows, give --end {self._table.lines[first - 1]}."
            raise ValueError(first_few(heading, faults))

    def _claim(self, name: str, only: set[State] | None = None) -> Column | None:
        """Return the column with this name, if it is still free, and mark it as taken."""
        position = self._table.look_up(name, list(self._free))
        if position is None or (only and not set(self._free[position].texts) <= only):
            return None
        return self._free.pop(position)

    def _claim_result(self, outcome: str) -> Column:
        names, remembered = self._results[outcome], self._remembered.get(outcome, [])
        headings = [name if at in self._free else "" for at, name in enumerate(self._table.names)]
        found = [position for name in names for position in matches(name, headings, units=True)]
        found = found or [at for at in self._free if str(at + 1) in names]
        columns = [self._free[position] for position in dict.fromkeys(found)]
        free = [c for c in self._free.values() if len(self._free) == 1 or not _is_counter(c)]
        others = [column for column in free if _could_be_results(column)] or free
        if remembered:
            columns = [column for column in columns if column.kind != "empty"] or columns[:1]
        elif columns or len(names) == 1 or len(self._results) > 1:
            # Columns that share a name are ambiguous only if their contents differ.
            columns = [c for c in columns if c is columns[0] or _conflict(c, columns[0])]
        else:
            columns = others  # A study's first sheet may have only one column that could hold results.
        calls = (c.name if headings.count(c.name) == 1 else c.position + 1 for c in columns or others)
        choices = ", or ".join(option("result", call) for call in islice(calls, 10))
        first = outcome == self._goal.outcomes[0]  # --result names the column of this one only.
        if len(columns) > 1:
            remedy = f"Give {choices}." if first else f"Leave only one that is called {outcome!r}."
            raise Ambiguous(f"{self._table.path}: which column has the results? {remedy}")
        if not columns:
            absent = self._table.absent(names[0] if self._result else (remembered or names)[0])
            if choices and first:
                raise ValueError(f"{absent} If the results are in another column, give {choices}.")
            raise absent
        [column] = columns
        if column.position not in found:
            self._table.notes.append(
                f"the results are read from {column.name!r}; --result picks another column."
            )
        stem, unit = split_unit(column.name)
        name = stem if unit and stem and column.name[-1] in ")]" else column.name
        # A column that was passed over here is no longer taken for results.
        elsewhere = [old for old in remembered if not matches(old, self._table.names, units=True)]
        self._remembered[outcome] = sorted([*elsewhere, name])
        return self._free.pop(column.position)

    def _read_setting(self, name: str, column: Column) -> None:
        if isinstance(kind := self._space.parameters[name], Choice):
            codes, spellings = column.written()
            read = cache(partial(read_choice, choice=kind))
            for entry, code in zip(self.entries, codes.tolist(), strict=True):
                try:
                    entry.params[name] = read(spellings[code] if code >= 0 else "")
                except LookupError:
                    continue
                except ValueError as error:
                    entry.faults.append(f"in {column.name!r}, {error}")
            return
        _, low, high = self._scales[name]
        outside = []
        for row, value in enumerate(self._scales.read(name, column)):
            if math.isfinite(value):
                self.entries[row].params[name] = value
                outside += [int(column.lines[row])] * (not low <= value <= high)
            elif not column.lacks_value(row):
                self.entries[row].faults.append(f"{column.reason(row, 'number')}. Write a plain number.")
        if outside:
            self._table.notes.append(
                f"{name!r} is outside {low:g} to {high:g} on line {listing(outside)}; it is kept as written."
            )

    def _read_result(self, outcome: str, column: Column) -> None:
        for row, value in enumerate(self._scales.read(outcome, column)):
            entry, text = self.entries[row], column.text(row)
            if math.isfinite(value):
                entry.values[outcome] = value
            elif text in column.given.missing:
                continue
            elif fold(text) in ENDINGS:
                entry.state = ENDINGS[fold(text)]
            elif not column.lacks_value(row) or SPREADSHEET_ERROR.fullmatch(text):
                remedy = "Write a number, failed or cancelled, or leave it empty for now."
                entry.faults.append(f"{column.reason(row, 'number')}. {remedy}")

    def _complete(self, entry: Entry, exported: State) -> None:
        if exported is State.STOPPED or (not entry.values and exported is not State.COMPLETE):
            entry.state = exported if entry.state is State.RUNNING else entry.state
        elif entry.state is State.RUNNING and len(entry.values) == len(self._results):
            entry.state = State.COMPLETE
        if entry.state is not State.COMPLETE:
            entry.values = {}
        try:
            entry.params = entry.params if entry.faults else self._space.check(entry.params)
        except ValueError as error:
            if entry.state in (State.COMPLETE, State.FAILED):
                entry.faults.append(str(error))
            else:  # A half-written plan need not hold up the other rows' results.
                entry.obstacle = str(error)
        if entry.state not in (State.COMPLETE, State.FAILED, State.RUNNING):
            entry.obstacle = f"it is {entry.state}."


def _conflict(one: Column, other: Column) -> bool:
    return bool(loose_keys(one.name) & loose_keys(other.name)) and one.texts != other.texts


def _is_counter(column: Column) -> bool:
    return all(map(str.isdecimal, column.texts)) and counts_rows(np.array(column.texts, float))


def _could_be_results(column: Column) -> bool:
    """Say whether a column has numbers, or holds only empty cells and words such as "failed"."""
    rows = range(len(column.lines))
    return column.kind == "number" or all(
        column.lacks_value(r) or fold(column.text(r)) in ENDINGS for r in rows
    )
