"""The reading of `related=`: studies, storages and DataFrames in, tables of results out."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.space import Parameter, Space
from ridgewalk.space.candidates import Column, Table
from ridgewalk.space.earlier import Earlier
from ridgewalk.space.parameter import is_number
from ridgewalk.space.spelling import misspellings
from ridgewalk.storage.values import SettingCodec, to_json
from ridgewalk.study.run import warn
from ridgewalk.study.view import StudyView
from ridgewalk.trial import State

if TYPE_CHECKING:
    import pandas as pd

MAX_STUDIES, MAX_VALUES = 500, 5_000_000


def is_sheet(source: str | os.PathLike[str]) -> bool:
    """Say whether a source's name is that of a table, and not of a storage."""
    return str(source).lower().endswith((".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods"))


def read_related(given: Any, space: Space, goal: Goal, storage: Any, name: str) -> tuple[Earlier, ...]:
    """Return the results in `related=`, for the study of this storage and name."""
    entries = [] if given is None else given if isinstance(given, list | tuple) else [given]
    studies: list[Earlier] = []
    values = 0
    for number, entry in enumerate(entries, 1):
        try:
            for one in _stored(entry, storage, name) if isinstance(entry, str | os.PathLike) else [entry]:
                earlier, names = _read(one, space, goal)
                studies.append(earlier)
                _warn_of_gaps(f"Related study {number}", earlier, names, space, goal)
                values += sum(len(table) * len(table.columns) for table in studies[-1])
                if max(len(entries), len(studies)) > MAX_STUDIES or values > MAX_VALUES:
                    raise ValueError(
                        f"There may be {MAX_STUDIES} related studies, with {MAX_VALUES:,} values in all. "
                        "Pass fewer, or a sample of their results."
                    )
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Related study {number} cannot be used. {error}") from None
    return tuple(studies)


def _stored(source: Any, storage: Any, name: str) -> Iterator[StudyView]:
    """Yield each study of a storage, but for the new one itself, which is there when a script is rerun."""
    from ridgewalk.storage.location import Location
    from ridgewalk.storage.opening import names_in

    if is_sheet(source):
        raise TypeError("It names a table. Read that with rw.read_table, and pass the DataFrame.")
    own = name if storage is not None and Location.of(source) == Location.of(storage) else None
    if not (names := [other for other in names_in(source) if other != own]):
        raise ValueError(f"{Location.of(source)} holds no other study. Leave it out.")
    for other in names:
        with closing(StudyView.open(source, other)) as study:
            yield study


def _warn_of_gaps(role: str, study: Earlier, names: Sequence[Any], space: Space, goal: Goal) -> None:
    """Warn where spaces seem to differ only by a slip, since they may differ on purpose too."""
    wanted, present = (
        [*space.names, *goal.outcomes],
        {*names, *study.settings.columns, *study.outcomes.columns},
    )
    if doubts := misspellings((n for n in wanted if n not in present), (n for n in names if n not in wanted)):
        warn(f"{role} has {doubts}, it seems. Only equal names match, so rename it in a DataFrame if so.")
    for name, (numbers, labels) in study.settings.columns.items():
        values = labels or np.unique(numbers[np.isfinite(numbers)]).tolist()
        if len(values) > 1 and not any(map(space.parameters[name].admits, values)):
            warn(f"{role} has no value of {name!r} within this space. Check their spelling and their unit.")


def _read(entry: Any, space: Space, goal: Goal) -> tuple[Earlier, list[Any]]:
    """Return an entry's results, and all its own names of parameters and outcomes."""
    if isinstance(entry, StudyView):
        return _of_study(entry, space, goal), [*entry.space, *entry.goal.outcomes]
    if not hasattr(entry, "columns"):
        raise TypeError(f"It is a {type(entry).__name__}. Pass a Study, a study's file or a DataFrame.")
    frame = entry.to_pandas() if hasattr(entry, "to_pandas") else entry
    if "state" in frame.columns and "state" not in space.parameters and set(frame["state"]) <= set(State):
        frame = frame[frame["state"] == State.COMPLETE]  # It comes from a study's to_frame.
    names = _matched(goal, [name for name in frame.columns if name not in space.parameters], "value")
    outcomes = {ours: _numbers(frame, theirs) for ours, theirs in names.items()}
    return _tables(frame, outcomes, space), list(frame.columns)


def _of_study(study: StudyView, space: Space, goal: Goal) -> Earlier:
    import pandas as pd

    trials, aims = [t for t in study.trials if t.state in (State.COMPLETE, State.STOPPED)], study.goal
    stopped = np.array([trial.state is State.STOPPED for trial in trials], dtype=bool)
    values = pd.DataFrame([trial.values for trial in trials], columns=None if trials else aims.outcomes)
    outcomes = {}
    for ours, theirs in _matched(goal, list(values.columns), aims.objective).items():
        y = np.where(stopped, np.nan, _numbers(values, theirs))
        if theirs in aims.directions and np.isfinite(y).any():
            # A stopped trial has no final result, but it is known to have been among the worst.
            y[stopped] = y[np.nanargmax(aims.loss(theirs, y))]
            # A pH is a pH in both studies. Of two different quantities, what was good there is good here.
            if (ours != theirs or ours == "value") and ours in goal.directions and ours not in goal.targets:
                y = aims.loss(theirs, y) * goal.signs[ours]
        outcomes[ours] = y
    # Its other parameters have no place here, nor has a choice such as "auto" where this space has a range.
    settings = [
        {
            name: value
            for name, value in {**trial.flat_params, **trial.constants}.items()
            if name in space.parameters and (space.parameters[name].is_label or is_number(value))
        }
        for trial in trials
    ]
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
    columns = Table.of(frame, space.parameters, "Its table").columns
    with suppress(ValueError):  # Choices that no storage could tell apart match only as they are.
        codec = SettingCodec(space)
        for name, (numbers, labels) in columns.items():
            if labels:  # An object matches by its stored label, now as it will on resuming.
                columns[name] = Column(numbers, tuple(codec.decode_value(name, to_json(v)) for v in labels))
    if not any(_informs(column, space.parameters[name]) for name, column in columns.items()):
        raise ValueError(
            f"It has {', '.join(map(repr, columns))} in common with this space, but with one value each or "
            "none of its choices, so it teaches nothing. Check the spelling, or leave it out."
        )
    return Earlier(Table(columns), Table({name: Column(y) for name, y in outcomes.items()}))


def _informs(column: Column, kind: Parameter) -> bool:
    known = column.labels is None or any(map(kind.contains, column.labels))
    return known and len(np.unique(column.numbers)) > 1
