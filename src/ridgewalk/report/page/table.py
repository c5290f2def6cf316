"""What the page shows of a study without a model: the table of trials and a summary of the results.

A cell is null, a number, a string, or a pair of the text to show and its position on the column's axis.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.goal import Goal
from ridgewalk.report.plot.canvas import tick_labels
from ridgewalk.report.plot.results import Results
from ridgewalk.report.plot.scales import OutcomeScale, ParameterScale
from ridgewalk.report.plot.trials import aim
from ridgewalk.report.text import in_full, shown, without_secrets
from ridgewalk.space import Choice, Ordinal, Parameter
from ridgewalk.space.ordered import Range
from ridgewalk.space.parameter import is_finite_number
from ridgewalk.study import Study
from ridgewalk.study.study import DEFAULT_NAME
from ridgewalk.trial import State, Trial

# All learning curves share this many points, within a lower and an upper limit for each curve.
_CURVE_POINTS, _FEWEST_POINTS, _MOST_POINTS = 200_000, 20, 200
_EXACT_IN_JAVASCRIPT = 2**53


def column_id(role: str, name: str) -> str:
    """Return a column's id on the page. It includes the role, as a parameter may share an outcome's name."""
    return f"{role}:{json.dumps(name)}"


def cell(value: Any, kind: Parameter | None) -> Any:
    """Return the cell of a parameter's value."""
    listed = isinstance(kind, Choice | Ordinal)
    if type(value) is float and not listed and math.isfinite(value):  # This is the fast path.
        return value
    number = is_finite_number(value) and not isinstance(kind, Choice)
    exact = number and isinstance(value, float | int) and abs(value) < _EXACT_IN_JAVASCRIPT
    text = value if exact else shown(str(value))
    if kind is not None and listed:
        return [text, ParameterScale(kind).place([value])[0]]
    return [text, float(value)] if number and not exact else text


def _column(role: str, name: str, **more: Any) -> dict[str, Any]:
    return {"id": column_id(role, name), "role": role, "name": shown(name), **more}


def _axis(kind: Parameter | None) -> dict[str, Any]:
    """Return how a parameter is laid along an axis, and along a slider."""
    if isinstance(kind, Range):
        return {"ends": [float(kind.low), float(kind.high)], "log": kind.log, "step": kind.spacing}
    if not isinstance(kind, Choice | Ordinal):
        return {}
    choices = [shown(str(value)) for value in kind.values] if isinstance(kind, Choice) else None
    positions, labels = tick_labels(kind.values)
    return {"ends": [0, kind.size - 1], "ticks": [list(positions), labels], "choices": choices, "step": 1}


def _look_alike(one: Any, other: Any) -> bool:
    return one is other or str(one) == str(other)


def _constants(study: Study) -> list[tuple[str, Any]]:
    constants = without_secrets(study.layout.constants)
    return [(shown(name), cell(value, None)) for name, value in constants.items()]


def _definition(study: Study) -> tuple[Any, ...]:
    return study.space, study.goal, study.constraints, _constants(study)


class TrialTable:
    """The columns for a study's present definition and these trials, which may have had other parameters.

    A constant has a column only if some trial ran with another value of it.
    """

    def __init__(self, study: Study, trials: Sequence[Trial]) -> None:
        self._space, self._goal, self._constants = study.space, study.goal, study.layout.constants
        self._definition = _definition(study)
        # The page plots the first cost. If that is an outcome, the table shows only the outcome's column.
        self._costs = list(dict.fromkeys([study.cost or "seconds", "seconds", "steps"]))
        self._outcomes, self._settings = self._names(trials)
        self.columns = [
            _column("trial", "trial"),
            _column("state", "state"),
            *(_column("outcome", name) for name in self._outcomes),
            _column("partial", "last score"),
            *(_column("setting", name, **_axis(self._space.get(name))) for name in self._settings),
            *(_column("cost", name) for name in self._costs),
            _column("error", "error"),
            _column("notes", "notes"),
        ]

    def _names(self, trials: Iterable[Trial]) -> tuple[dict[str, Any], dict[str, Any]]:
        outcomes, settings = dict.fromkeys(self._goal.outcomes), dict.fromkeys(self._space)
        for trial in trials:
            outcomes.update(trial.values)
            settings.update(trial.flat_params)
            then, now = trial.constants, self._constants
            for name in {**now, **then}:
                if name not in then or name not in now or not _look_alike(then[name], now[name]):
                    settings[name] = None
        return outcomes, settings

    def suits(self, study: Study, trials: Sequence[Trial]) -> bool:
        """Say whether the columns are still valid after these trials have changed."""
        outcomes, settings = self._names(trials)
        known = outcomes.keys() <= self._outcomes.keys() and settings.keys() <= self._settings.keys()
        return known and _definition(study) == self._definition

    def rows(self, trials: Iterable[Trial], among: Sequence[Trial]) -> list[list[Any]]:
        """Return each trial's cells followed by its details. The trials `among` share the curves' points."""
        share = _CURVE_POINTS // (sum(bool(trial.steps) for trial in among) or 1)
        points = min(max(share, _FEWEST_POINTS), _MOST_POINTS)
        return [[*self._cells(trial), details(trial, points)] for trial in trials]

    def _cells(self, trial: Trial) -> list[Any]:
        values, params, info = trial.values, trial.flat_params | without_secrets(trial.constants), trial.info
        state, partial = trial.state.value, None
        if trial.state is not State.COMPLETE:
            # The last score of an unfinished trial is not a result, so it has a column of its own.
            partial = values.pop(self._goal.objective or "", trial.steps[-1][1] if trial.steps else None)
        elif not self._goal.within_limits(values):
            state = "outside limits"
        notes = info if info is None or isinstance(info, str) else json.dumps(info, ensure_ascii=False)
        return [
            trial.number,
            state,
            *map(values.get, self._outcomes),
            partial,
            *(
                cell(params[name], self._space.get(name)) if name in params else None
                for name in self._settings
            ),
            *(None if trial.added else trial.cost(unit) for unit in self._costs),
            *(in_full(text) if text else None for text in (trial.error, notes)),
        ]


def details(trial: Trial, points: int | None = None) -> dict[str, Any]:
    """Return a trial's start time, its traceback, and up to `points` points of its learning curve."""
    found: dict[str, Any] = {}
    if trial.started and not (trial.added and trial.finished):
        found["started"] = trial.started
    if trial.traceback:
        found["traceback"] = in_full(trial.traceback)
    if count := len(trial.steps):
        kept = min(points or count, count)
        picked = [trial.steps[index * (count - 1) // max(kept - 1, 1)] for index in range(kept)]
        found["curve"] = [[float(step) for step, _ in picked], [score for _, score in picked]]
        found["scores"] = count
    return found


def leaders_of(study: Study) -> list[int]:
    """Return the trial numbers of the feasible Pareto front. With one objective, the best comes first."""
    # In a long study `best` is far quicker than `pareto`, and that is far quicker than `leaders`.
    try:
        front = [study.best] if study.goal.objective else study.pareto
    except NoResult:
        return []
    return [trial.number for trial in (front if all(map(study.allows, front)) else study.leaders)]


def summary(study: Study, trials: Sequence[Trial], leaders: Sequence[int]) -> dict[str, Any]:
    """Return the goal, the leaders, and the scale and the records of each outcome."""
    goal = study.goal
    every = [Results(study, outcome, trials) for outcome in goal.outcomes]
    first, scored = every[0], any(trial.steps for trial in trials)
    # Trials are ordered by when they ended, since a paused trial's result arrives after those of later
    # trials.
    ended = sorted(trials, key=lambda trial: trial.finished.timestamp() if trial.finished else math.inf)
    order = np.array([trial.number for trial in ended], dtype=int)
    return {
        "constants": _constants(study),
        "ended": order,
        "name": "" if study.name == DEFAULT_NAME else shown(study.name),
        "aims": shown(_aims(goal)),
        "leaders": leaders,
        "outcomes": [_outcome(goal, results, order) for results in every],
        "scores": view(OutcomeScale.of_curves(trials, first.sign, first.best) if scored else None),
    }


def view(scale: OutcomeScale | None) -> dict[str, Any] | None:
    """Return a scale as the page takes it."""
    return {"range": scale.view(), "log": scale.log} if scale else None


def _outcome(goal: Goal, results: Results, ended: np.ndarray) -> dict[str, Any]:
    objective = results.outcome in goal.directions
    return {
        "column": column_id("outcome", results.outcome),
        "title": shown(aim(goal, results.outcome)),
        "objective": objective,
        "sign": results.sign,
        "target": results.target,
        "limits": results.limits,
        "view": view(results.scale()),
        "records": {"trial": results.records(), "cost": results.records(ended)} if objective else None,
    }


def _aims(goal: Goal) -> str:
    aims = [f"{direction} {name}" for name, direction in goal.directions.items()]
    for name, (low, high) in goal.limits.items():
        bounds = [
            f"{word} {shown(bound)}"
            for word, bound in (("at least", low), ("at most", high))
            if bound is not None
        ]
        aims.append(f"keep {name} {' and '.join(bounds)}")
    return ", ".join(aims)
