"""Optuna's trials in our terms: their results, and the space that their parameters imply."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from ridgewalk.execution.result import Result
from ridgewalk.space import Int, Parameter, Real
from ridgewalk.space.ordered import MAX_GRID_VALUES, Range
from ridgewalk.space.space import MAX_NESTING, as_parameter
from ridgewalk.trial import State

# A parameter with more values than this would seem to explain any branch, by never repeating one.
_MAX_PARENT_VALUES = 100
# A range that this many trials in a row asked for has replaced the earlier ones.
_SETTLED_AFTER = 5

# For each set of names that trials had, the values that its possible parents took there.
_Branches = dict[frozenset[str], dict[str, list[Any]]]


def to_parameter(name: str, distribution: BaseDistribution) -> Parameter:
    """Return the parameter that has the distribution's values."""
    if isinstance(distribution, CategoricalDistribution):
        # Optuna stores the first of equal choices, so it cannot tell 1 from True.
        choices = distribution.choices
        try:
            return _listed(name, *dict.fromkeys(choices))
        except TypeError:  # Lists as choices, which Optuna takes with a warning.
            return as_parameter(name, [value for i, value in enumerate(choices) if choices.index(value) == i])
    if not isinstance(distribution, FloatDistribution | IntDistribution):
        raise TypeError(f"Parameter {name!r} has the unknown kind of distribution {distribution!r}.")
    kind = Int if isinstance(distribution, IntDistribution) else Real
    return _range(kind, distribution.low, distribution.high, distribution.log, distribution.step)


@lru_cache(maxsize=4096, typed=True)
def _listed(name: str, *choices: Any) -> Parameter:
    return as_parameter(name, list(choices))


@lru_cache(maxsize=4096)
def _range(kind: type[Range], low: float, high: float, log: bool, step: float | None) -> Range:
    if step is not None and (high - low) / step >= MAX_GRID_VALUES - 1:
        return Real(low, high, log=log)  # As for a 64-bit seed; `to_value` rounds it.
    return kind(low, high, log=log, step=step)


def to_value(value: Any, distribution: BaseDistribution) -> Any:
    """Return a parameter's value as the distribution's own."""
    if isinstance(distribution, IntDistribution):
        steps = max(round(value) - distribution.low, 0) // distribution.step
        return min(distribution.low + steps * distribution.step, distribution.high)
    return value


def result_of(trial: FrozenTrial, names: Iterable[str]) -> Result:
    """Return a trial's state, curve and objectives. A pruned trial's objective is its last score."""
    curve = sorted(trial.intermediate_values.items())
    steps = tuple((step, score) for step, score in curve if math.isfinite(score))
    if not trial.state.is_finished():
        return Result(State.RUNNING, steps=steps)
    pruned = trial.state is TrialState.PRUNED
    scores = [curve[-1][1]] if pruned and curve else trial.values or []
    # A program that prunes without a report is refusing the setting.
    if trial.state is TrialState.FAIL or not scores or not all(map(math.isfinite, scores)):
        cause = f"with {scores}" if scores else "without a score"
        return Result(State.FAILED, error=f"In Optuna it ended as {trial.state.name}, {cause}.", steps=steps)
    values = dict(zip(names, scores, strict=False))
    return Result(State.STOPPED if pruned else State.COMPLETE, values, steps=steps)


def _covering_range(old: Parameter, new: Parameter) -> Parameter:
    if isinstance(old, Range) and isinstance(new, Range) and (type(old), old.log) == (type(new), new.log):
        low, high = min(old.low, new.low), max(old.high, new.high)
        return _range(type(new), low, high, new.log, new.step)
    return new


class LearnedSpace:
    """Every parameter seen so far, each with the condition that explains which trials had it."""

    def __init__(self) -> None:
        self._widest: dict[str, Parameter] = {}
        self._latest: dict[str, deque[Parameter]] = defaultdict(lambda: deque(maxlen=_SETTLED_AFTER))
        self._reached: _Branches = {}
        self._completed: _Branches = {}
        self._conditions: dict[str, tuple[str, list[Any]]] | None = None

    def __contains__(self, name: str) -> bool:
        return name in self._widest

    def observe(
        self, params: Mapping[str, Any], distributions: Mapping[str, BaseDistribution], *, complete: bool
    ) -> None:
        """Record a trial. Only a complete trial shows that the parameters it lacks were not needed."""
        for name, distribution in distributions.items():
            kind = to_parameter(name, distribution)
            self._widest[name] = _covering_range(self._widest.get(name, kind), kind)
            if complete or not self._latest[name]:
                self._latest[name].append(kind)
        for branches in (self._reached, self._completed) if complete else (self._reached,):
            names = frozenset(distributions)
            if names not in branches:
                branches[names], self._conditions = {}, None
            for name in names & params.keys():
                if 1 < (self._widest[name].size or 0) <= _MAX_PARENT_VALUES:
                    values = branches[names].setdefault(name, [])
                    if params[name] not in values:
                        values.append(params[name])
                        self._conditions = None

    def parameters(self, exactly: Mapping[str, Parameter], *, fixed: bool = False) -> dict[str, Parameter]:
        """Return the parameters that can vary, with the ranges in `exactly` in place of the learned ones.

        With `fixed`, those that have one value are included.
        """
        if self._conditions is None:
            self._conditions = self._infer_conditions()
        kinds: dict[str, Parameter] = {}
        for name, widest in self._widest.items():
            latest = self._latest[name]
            kind = exactly.get(name) or (latest[0] if latest.count(latest[0]) == _SETTLED_AFTER else widest)
            parent, values = self._conditions.get(name, ("", []))
            if parent in kinds and kinds[parent].size is not None:
                values = [value for value in values if kinds[parent].contains(value)]
                kind = replace(kind, when={parent: values}) if values else kind
            if fixed or kind.size != 1:
                kinds[name] = kind
        return kinds

    def _infer_conditions(self) -> dict[str, tuple[str, list[Any]]]:
        conditions = {}
        depths: dict[str, int] = {}
        for name in self._widest:
            earlier = [parent for parent, depth in depths.items() if depth < MAX_NESTING]
            condition = self._explain(name, earlier)
            depths[name] = depths[condition[0]] + 1 if condition else 0
            if condition:
                conditions[name] = condition
        return conditions

    def _explain(self, name: str, earlier: list[str]) -> tuple[str, list[Any]] | None:
        """Return a parent and its values that separate the trials with this parameter from those without."""
        lacking = [values for names, values in self._completed.items() if name not in names]
        if not lacking:
            return None
        having = [values for names, values in self._reached.items() if name in names]
        parents = [parent for parent in earlier if all(parent in values for values in having)]
        # The fewer values a parent has, the less likely it is to fit by chance.
        for parent in sorted(parents, key=lambda parent: self._widest[parent].size or 0):
            on: list[Any] = []
            for values in having:
                on += [value for value in values[parent] if value not in on]
            if not any(value in on for values in lacking for value in values.get(parent, ())):
                return parent, on
        return None
