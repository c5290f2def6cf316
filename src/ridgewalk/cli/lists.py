"""Tables of settings other than trials: candidates, related results, and those to `predict` at."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ridgewalk as rw
from ridgewalk.cli.cells import Headings, Scales, cell, read_choice
from ridgewalk.cli.printing import counted, first_few, listing, print_json
from ridgewalk.cli.reading import Source
from ridgewalk.cli.writing import Cells, check_sheet_path, free_name, write_sheet
from ridgewalk.goal import Goal
from ridgewalk.space import Choice, Space
from ridgewalk.tables.columns import Column
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.table import Table
from ridgewalk.tables.words import unescape
from ridgewalk.trial import State

_SHEETS = {".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"}


def _columns(table: Table, space: Space) -> dict[str, Column]:
    found = {name: table.look_up(name, list(range(len(table.names)))) for name in space.names}
    table.require_rows()
    return {name: table.column(position) for name, position in found.items() if position is not None}


def _values(name: str, column: Column, space: Space, scales: Scales) -> np.ndarray:
    """Return a column's values, with NaN in an empty cell. A label that is no choice stays as written."""
    if not isinstance(kind := space.parameters[name], Choice):
        numbers = np.array(scales.read(name, column))
        for row in np.flatnonzero(np.isnan(numbers)).tolist():
            if not column.lacks_value(row):
                raise column.error(row, f"{column.reason(row, 'number')}. Write a plain number.")
        return numbers

    def read(text: str) -> Any:
        try:
            return read_choice(text, choice=kind)
        except (LookupError, ValueError) as error:
            return math.nan if isinstance(error, LookupError) else text

    codes, spellings = column.written()
    return np.asarray(np.fromiter(map(read, [*spellings, ""]), object)[codes])


def read_candidates(path: Path, space: Space, study: rw.Study | None) -> pd.DataFrame:
    scales = Scales(space, study)
    with Source(path, Layout(), False).table(space.names, verbatim=True, records=True) as table:
        if not (columns := _columns(table, space)):
            raise ValueError(f"{path} has no column for any of {listing(space.names)}.")
        if searched := [name for name in space.names if name not in columns]:
            table.notes.append(f"it has no column for {listing(searched)}, which the search chooses freely.")
        return pd.DataFrame({name: _values(name, column, space, scales) for name, column in columns.items()})


def read_related(source: str, space: Space, goal: Goal, study: rw.Study | None) -> pd.DataFrame | str:
    """Return a sheet of related results as a frame. Anything else is a storage, which the study reads."""
    if (path := Path(source)).suffix.lower() not in _SHEETS:
        return source
    scales, headings = Scales(space, study), Headings(space.names, goal)
    wanted = [*space.names, *headings.results.values(), *goal.outcomes]
    with Source(path, Layout(), False).table(wanted, verbatim=True, records=True) as table:
        frame = {
            name: _values(name, column, space, scales) for name, column in _columns(table, space).items()
        }
        results = {}
        for outcome, heading in headings.results.items():
            positions = (table.look_up(name) for name in (heading, outcome) if name not in space.names)
            if (position := next((at for at in positions if at is not None), None)) is not None:
                results[outcome] = table.column(position).numbers()
        if not (frame and results):
            lacking = headings.results.values() if frame else space.names
            raise ValueError(f"{path} has no column for any of {listing(lacking)}. Rename its columns.")
        if (position := table.look_up(headings.state)) is not None:  # An export has the last scores too.
            stopped = np.array(table.column(position).texts) == State.STOPPED.value
            results = {outcome: np.where(stopped, np.nan, y) for outcome, y in results.items()}
        return pd.DataFrame(frame | results)


def predict(study: rw.Study, source: Source, *, keep: Sequence[str], out: Path | None, as_json: bool) -> None:
    check_sheet_path(out)
    space = Space(study.space, study.constraints)
    scales, settings, faults, beyond = Scales(space, study), [], [], []
    with source.table(space.names, verbatim=True, records=True) as table:
        values = {
            name: _values(name, column, space, scales) for name, column in _columns(table, space).items()
        }
        kept = [table.column(position) for position in table.find(keep)]
        for row, line in enumerate(table.lines):
            try:
                settings.append(space.check({name: v[row] for name, v in values.items() if v[row] == v[row]}))
            except ValueError as error:
                faults.append(f"{table.path}, line {line}: {error}")
            else:
                if not space.admits(settings[-1]):
                    beyond.append(line)
        if beyond:
            table.notes.append(
                f"the model extrapolates beyond the study's ranges or constraints in "
                f"{counted(len(beyond), 'row')}, first on line {beyond[0]}."
            )
    if faults:
        raise ValueError(first_few("These rows are no settings of the study.", faults))
    results: dict[str, np.ndarray] = {}
    for outcome in (outcomes := study.goal.outcomes):
        band, prefix = study.predict(settings, outcome), f"{outcome}_" * (len(outcomes) > 1)
        results |= {f"{prefix}prediction": band.mean, f"{prefix}low": band.low, f"{prefix}high": band.high}
    columns: dict[str, Cells] = {column.name: list(map(unescape, column.texts)) for column in kept}
    columns |= {
        n: [cell(one[n]) if n in one else None for one in settings] for n in values if n not in columns
    }
    columns |= {free_name(name, columns): numbers for name, numbers in results.items()}
    if out is not None or not as_json:
        write_sheet(out, list(columns), list(columns.values()))
    if as_json:
        print_json({"level": 0.95, "lines": table.lines, **results})
