"""Tables of settings other than trials: candidates, related results, and those to `predict` at."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ridgewalk as rw
from ridgewalk.cli.cells import ENDINGS, Headings, Scales, cell, read_choice
from ridgewalk.cli.predicting import write_predictions
from ridgewalk.cli.printing import first_few, listing, print_json
from ridgewalk.cli.reading import Source
from ridgewalk.cli.writing import Cells, check_sheet_path
from ridgewalk.goal import Goal
from ridgewalk.space import Choice, Space
from ridgewalk.tables.columns import Column
from ridgewalk.tables.table import Table
from ridgewalk.tables.words import fold
from ridgewalk.trial import State


def _numbers(name: str, column: Column, scales: Scales, words: Collection[str] = ()) -> np.ndarray:
    """Return a column's numbers, with NaN for an empty cell and for one of these words."""
    numbers = np.array(scales.read(name, column))
    for row in np.flatnonzero(np.isnan(numbers)).tolist():
        if not column.lacks_value(row) and fold(column.text(row)) not in words:
            raise column.error(row, f"{column.reason(row, 'number')}. Write a number, or leave it empty.")
    return numbers


def _values(name: str, column: Column, space: Space, scales: Scales) -> np.ndarray:
    """Return a parameter's values, with NaN in an empty cell. A label that is no choice stays as written."""
    if not isinstance(kind := space.parameters[name], Choice):
        return _numbers(name, column, scales)

    def read(text: str) -> Any:
        try:
            return read_choice(text, choice=kind)
        except (LookupError, ValueError) as error:
            return math.nan if isinstance(error, LookupError) else text

    codes, spellings = column.written()
    return np.asarray(np.fromiter(map(read, [*spellings, ""]), object)[codes])


def _settings(
    table: Table, columns: Mapping[str, Column], space: Space, scales: Scales, if_absent: str
) -> dict[str, np.ndarray]:
    """Return the parameters' values, and note what may be a misspelt name or label."""
    values = {name: _values(name, columns[name], space, scales) for name in space.names if name in columns}
    if not values:
        raise ValueError(f"{table.path} has no column for any of {listing(space.names)}. Rename its columns.")
    if absent := [name for name in space.names if name not in values]:
        table.notes.append(f"it has no column for {listing(absent)}, {if_absent}.")
    for name, cells in values.items():
        if isinstance(kind := space.parameters[name], Choice):
            texts = dict.fromkeys(text for text in cells if isinstance(text, str))
            if unknown := [text for text in texts if not kind.contains(text)]:
                table.notes.append(f"the choices of {name!r} do not include {listing(unknown)}.")
    return values


def read_candidates(source: Source, space: Space, study: rw.Study | None) -> pd.DataFrame:
    scales = Scales(space, study)
    with source.records(space.names) as table:
        columns = table.assign(space.names)
        frame = pd.DataFrame(_settings(table, columns, space, scales, "which the search chooses freely"))
        frame.attrs["spare_columns"] = sorted(set(table.names) - {one.name for one in columns.values()})
        return frame


def read_related(source: Source, space: Space, study: rw.Study | None, goal: Goal) -> pd.DataFrame:
    headings = Headings(space.names, goal)
    remembered = study.metadata.get("result_columns", {}) if study else {}
    spellings = {
        outcome: [name for name in names if name not in space.names]
        for outcome, names in headings.spellings(remembered).items()
    }
    wanted = [*space.names, *(name for names in spellings.values() for name in names)]
    with source.records(wanted) as table:
        columns = table.assign([*wanted, headings.state])
        frame = _settings(table, columns, space, Scales(space, study), "so it tells nothing about that")
        # Related results may be on any scale, so the study's own units do not apply to them.
        results = {
            outcome: _numbers(outcome, columns[found[0]], Scales(space, None), ENDINGS)
            for outcome, names in spellings.items()
            if (found := [name for name in names if name in columns])
        }
        absent = listing(heading for outcome, heading in headings.results.items() if outcome not in results)
        if not results:
            raise ValueError(f"{table.path} has no column for any of {absent}. Rename its columns.")
        if len(results) < len(spellings):
            table.notes.append(f"it has no column for {absent}, so it tells nothing about that.")
        if headings.state in columns:  # In an export, a stopped trial's last score is no result.
            stopped = np.array(columns[headings.state].texts) == State.STOPPED.value
            results = {outcome: np.where(stopped, np.nan, y) for outcome, y in results.items()}
        if lines := table.lines[np.isnan([*results.values()]).all(axis=0)].tolist():
            table.notes.append(f"rows without a result are left out: line {listing(lines)}.")
        return pd.DataFrame(frame | results)


def predict(study: rw.Study, source: Source, *, keep: Sequence[str], out: Path | None, as_json: bool) -> None:
    check_sheet_path(out)
    space = Space(study.space, study.constraints)
    scales, settings, faults = Scales(space, study), [], []
    with source.records(space.names) as table:
        values = {n: _values(n, column, space, scales) for n, column in table.assign(space.names).items()}
        kept = [table.column(position) for position in table.find(keep)]
        for row, line in enumerate(table.lines):
            try:
                settings.append(space.check({name: v[row] for name, v in values.items() if v[row] == v[row]}))
            except ValueError as error:
                faults.append(f"{table.path}, line {line}: {error}")
        if faults:
            raise ValueError(first_few("These rows are not settings of the study.", faults))
        outside = [
            int(line) for line, one in zip(table.lines, settings, strict=True) if not space.admits(one)
        ]
        if outside:
            table.notes.append(
                f"the model extrapolates on line {listing(outside)}, outside the ranges or the constraints."
            )
    results: dict[str, np.ndarray] = {}
    for outcome in (outcomes := study.goal.outcomes):
        band, prefix = study.predict(settings, outcome), f"{outcome}_" * (len(outcomes) > 1)
        results |= {f"{prefix}prediction": band.mean, f"{prefix}low": band.low, f"{prefix}high": band.high}
    if out is not None or not as_json:
        inputs: dict[str, Cells] = {
            n: [cell(one[n]) if n in one else None for one in settings] for n in values
        }
        write_predictions(out, kept, inputs, results.items())
    if as_json:
        print_json({"level": 0.95, "lines": table.lines, **results, "outside": outside})
