"""Trials as the cells of the page's tables."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ridgewalk.report.text import shown
from ridgewalk.space.parameter import is_finite_number
from ridgewalk.study import Study
from ridgewalk.trial import State, Trial

_LONGEST_CELL = 300
_ABSENT = object()


class Cell(NamedTuple):
    text: str
    # A number with all its digits, which the page sorts by and shows on hover. Empty for anything else.
    exact: str = ""


class Table(NamedTuple):
    header: list[str]
    rows: list[tuple[Trial, list[Cell]]]


def cell(value: Any) -> Cell:
    """Return how a value stands in a table."""
    if value is _ABSENT:
        return Cell("")
    if type(value) is float and math.isfinite(value):  # Most cells, which need no cleaning.
        return Cell(f"{value:.6g}", repr(value))
    return Cell(shown(value, _LONGEST_CELL), str(value) if is_finite_number(value) else "")


def trial_table(study: Study, trials: Sequence[Trial], *, details: bool) -> Table:
    """Return a row for each trial. `details` adds its state, time, error and info."""
    values, params = [trial.values for trial in trials], [trial.flat_params for trial in trials]
    columns: list[tuple[str, list[Any]]] = [("trial", [trial.number for trial in trials])]
    if details:
        within = map(study.goal.within_limits, values)
        states = zip((trial.state for trial in trials), within, strict=True)
        columns.append(
            ("state", [s if ok or s is not State.COMPLETE else "outside limits" for s, ok in states])
        )
    for names, rows in ((study.goal.outcomes, values), (study.space, params)):
        for name in dict.fromkeys([*names, *(name for row in rows for name in row)]):
            columns.append((name, [row.get(name, _ABSENT) for row in rows]))
    if details:
        infos = (trial.info for trial in trials)
        extras: dict[str, list[Any]] = {
            "seconds": [None if t.duration is None or t.added else round(t.duration, 3) for t in trials],
            "error": [trial.error for trial in trials],
            "info": [
                info if info is None or isinstance(info, str) else json.dumps(info, ensure_ascii=False)
                for info in infos
            ],
        }
        for name, column in extras.items():
            if any(column):
                columns.append((name, [_ABSENT if value is None else value for value in column]))
    cells = zip(*(map(cell, column) for _, column in columns), strict=True)
    return Table([name for name, _ in columns], list(zip(trials, map(list, cells), strict=True)))
