"""The reading of `related=`: studies, storages and DataFrames in, tables of results out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.space import Space
from ridgewalk.space.candidates import Column, Table
from ridgewalk.space.earlier import Earlier
from ridgewalk.study.view import StudyView
from ridgewalk.trial import State

if TYPE_CHECKING:
    import pandas as pd

MAX_STUDIES, MAX_VALUES = 500, 5_000_000


def read_related(given: Any, space: Space, goal: Goal) -> tuple[Earlier, ...]:
    """Return the results of each entry of `related=`. One entry stands for a list of one."""
    entries = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if len(entries) > MAX_STUDIES:
        raise ValueError(f"related= takes at most {MAX_STUDIES} studies, not {len(entries):,}. Pass fewer.")
    studies, values = [], 0
    for number, entry in enumerate(entries, 1):
        try:
            studies.append(_one(entry, space, goal))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Related study {number} cannot be used. {error}") from None
        values += sum(len(table) * len(table.columns) for table in studies[-1])
        if values > MAX_VALUES:
            raise ValueError(f"related= takes at most {MAX_VALUES:,} values. Pass a sample of the results.")
    return tuple(studies)


def _one(entry: Any, space: Space, goal: Goal) -> Earlier:
    if isinstance(entry, str | os.PathLike):
        from ridgewalk.study.study import Study

        entry = Study.open(entry)
        try:
            return _of_study(entry, space, goal)
        finally:
            entry.close()
    if isinstance(entry, StudyView):
        return _of_study(entry, space, goal)
    if not hasattr(entry, "columns"):
        raise TypeError(f"It is a {type(entry).__name__}. Pass a Study, a study's file or a DataFrame.")
    frame = entry.to_pandas() if hasattr(entry, "to_pandas") else entry
    if "state" in frame.columns and "state" not in space.parameters and set(frame["state"]) <= set(State):
        frame = frame[frame["state"] == State.COMPLETE]  # It comes from a study's to_frame.
    names = _matched(goal, [name for name in frame.columns if name not in space.parameters], "value")
    return _tables(frame, {ours: _numbers(frame, theirs) for ours, theirs in names.items()}, space)


def _of_study(study: StudyView, space: Space, goal: Goal) -> Earlier:
    import pandas as pd

    trials, aims = [trial for trial in study.trials if trial.state is State.COMPLETE], study.goal
    values = pd.DataFrame([trial.values for trial in trials], columns=None if trials else aims.outcomes)
    outcomes = {}
    for ours, theirs in _matched(goal, list(values.columns), aims.objective).items():
        y = _numbers(values, theirs)
        # What was good there is good here, whichever way each study counts.
        if theirs in aims.directions and ours in goal.directions and ours not in goal.targets:
            y = aims.loss(theirs, y) * goal.signs[ours]
        outcomes[ours] = y
    settings = [{**trial.flat_params, **trial.constants} for trial in trials]
    return _tables(pd.DataFrame(settings, dtype=object), outcomes, space)


def _matched(goal: Goal, names: Sequence[Any], objective: str | None) -> dict[str, str]:
    """Return their name for each outcome that they have. Sole objectives match under any names."""
    found = {name: name for name in goal.outcomes if name in names}
    if goal.objective is not None and objective in names and objective not in found:
        found.setdefault(goal.objective, str(objective))
    if not found:
        raise ValueError(
            f"It has no results under {' or '.join(map(repr, goal.outcomes))}, only "
            f"{list(names)[:20]}. Pass a table whose column of results has that name."
        )
    return found


def _numbers(frame: pd.DataFrame, name: str) -> np.ndarray:
    column = frame[name].infer_objects()
    if column.ndim > 1 or (column.dtype.kind not in "iufb" and column.notna().any()):
        raise ValueError(f"Its results {name!r} are not one column of numbers. Convert them.")
    return np.array(column.to_numpy(dtype=float, na_value=np.nan))


def _tables(frame: pd.DataFrame, outcomes: Mapping[str, np.ndarray], space: Space) -> Earlier:
    if not any(len(np.unique(y[np.isfinite(y)])) > 1 for y in outcomes.values()):
        raise ValueError("It has no two complete results that differ, so it teaches nothing. Leave it out.")
    settings = Table.of(frame, space.parameters, "Its table")
    return Earlier(settings, Table({name: Column(y) for name, y in outcomes.items()}))
