"""Importing a whole Optuna study."""

from __future__ import annotations

import math
import os
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from ridgewalk.errors import StorageError
from ridgewalk.execution.result import Result, as_json
from ridgewalk.integrations.optuna_space import LearnedSpace, result_of
from ridgewalk.study.study import DEFAULT_NAME, Study
from ridgewalk.trial import State


def import_study(
    study: optuna.Study, *, storage: str | os.PathLike[str] | None = None, name: str | None = None
) -> Study:
    """Return a study with an Optuna study's space, directions, constraints, attributes and trials.

    Trials keep their order, times and curves. Like those from `add`, they do not count toward `trials=`.
    A second import into one storage adds only the trials that are new. The Optuna study is not changed.

    Parameters
    ----------
    study
        From `optuna.load_study`, say.
    storage, name
        As for `Study`.
    """
    if not isinstance(study, optuna.Study):
        raise TypeError(f"import_study needs an optuna.Study, not a {type(study).__name__}. Use load_study.")
    trials, space = study.get_trials(deepcopy=False), LearnedSpace()
    for trial in trials:
        space.observe(trial.params, trial.distributions, complete=trial.state is TrialState.COMPLETE)
    if not (parameters := space.parameters({}, fixed=True)):
        raise ValueError("No trial of this Optuna study has a parameter, so its space is not known.")
    count = len(study.directions)
    names = study.metric_names or (["value"] if count == 1 else [f"values_{i}" for i in range(count)])
    directions: Any = {name: way.name.lower() for name, way in zip(names, study.directions, strict=True)}
    limits = {f"constraint {key}": (None, 0.0) for trial in trials for key in trial.constraints}
    begun = [trial for trial in trials if trial.state is not TrialState.WAITING]
    ours = _earlier_import(begun, storage, name) or Study(
        parameters, direction=directions, limits=limits or None, storage=storage, name=name
    )
    with ours.transaction():
        ours.update_metadata(as_json(study.user_attrs, "Attributes", lenient=True))
        known = {trial.started for trial in ours.trials}
        for trial in begun:
            if (started := _in_utc(trial.datetime_start)) not in known:
                info = as_json(trial.user_attrs or None, "Attributes", lenient=True)
                ended = _in_utc(trial.datetime_complete)
                result = replace(_result(trial, names, limits), info=info, finished=ended)
                ours._scheduler.add(dict(trial.params), result, started)
        for trial in () if known else study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            ours.enqueue({k: v for k, v in trial.system_attrs["fixed_params"].items() if k in parameters})
    return ours


def _earlier_import(trials: list[FrozenTrial], storage: Any, name: str | None) -> Study | None:
    """Return the stored study that these trials were imported into before. Refuse any other with trials."""
    try:
        stored = None if storage is None else Study.open(storage, name or DEFAULT_NAME)
    except StorageError:  # Making the study reports whatever is wrong besides its absence.
        return None
    if stored is None or not stored.trials:
        return None
    if stored.trials[0].started != _in_utc(trials[0].datetime_start):
        raise ValueError(f"The storage already has other trials under {stored.name!r}. Pass another name=.")
    return stored


def _in_utc(time: datetime | None) -> datetime | None:
    return time and time.astimezone(UTC)  # Optuna's are in local time.


def _result(trial: FrozenTrial, names: list[str], limits: dict[str, Any]) -> Result:
    result = result_of(trial, names)
    if result.state is State.RUNNING:
        return replace(result, state=State.CANCELLED, error="It was still running in Optuna.")
    # To Optuna a constraint that was not set is met. Outcomes are finite, so an infinite one keeps its sign.
    margins = dict.fromkeys(limits, 0.0) | {
        f"constraint {key}": margin if math.isfinite(margin) else math.copysign(1, margin)
        for key, margin in trial.constraints.items()
    }
    return result if result.state is State.FAILED else replace(result, values={**result.values, **margins})
