"""Plans each Optuna trial as a whole, though the program asks for one parameter at a time."""

from __future__ import annotations

import math
import zlib
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from ridgewalk.errors import SpaceExhausted
from ridgewalk.goal import MAX_OBJECTIVES, Goal
from ridgewalk.integrations.optuna_space import LearnedSpace, result_of, to_parameter, to_value
from ridgewalk.search import Proposer
from ridgewalk.space import Parameter, Space
from ridgewalk.trial import State, Trial

# A range that depends on the branch makes the planner switch between a few spaces.
_SEARCHES_KEPT = 4


def _to_trial(frozen: FrozenTrial, plan: Mapping[str, Any], objectives: Iterable[str]) -> Trial:
    """Return an Optuna trial as one of ours.

    The plan stands in for what the program has not asked for. That places a running trial, or one that
    failed early, and shows the model that a parameter which went unused had no effect.
    """
    params, result = {**plan, **frozen.params}, result_of(frozen, objectives)
    if not result.values:
        return Trial(frozen.number, params, result.state)
    # A constraint value of -inf cannot be modelled, so it counts as unset. One of +inf fails the trial.
    constraints = {f"constraint {key}": v for key, v in frozen.constraints.items() if v != -math.inf}
    if not all(map(math.isfinite, constraints.values())):
        return Trial(frozen.number, params, State.FAILED)
    first, *others = result.values.values()
    values = {**result.values, **constraints}
    return Trial(frozen.number, params, result.state, None if others else first, values, steps=result.steps)


class _Search:
    """The proposer for one guess at the space, with the trials as that space sees them."""

    def __init__(
        self, parameters: dict[str, Parameter], goal: Goal, unset: dict[str, float], seed: int, repeats: bool
    ) -> None:
        self.parameters, self.goal, self._unset = parameters, goal, unset
        self._space = Space(parameters)
        self._proposers = [Proposer(self._space, goal, seed=seed, repeats=r) for r in (repeats, True)]
        self._memos: dict[int, Any] = {}
        self._seen: dict[int, tuple[Trial, Trial]] = {}

    def propose(self, trials: list[Trial], number: int, chosen: Mapping[str, Any]) -> dict[str, Any]:
        history = [self._view(trial) for trial in trials if trial.number != number]
        fixed = {name: value for name, value in chosen.items() if name in self.parameters}
        try:
            proposal = self._proposers[0].propose(history, number, fixed)
        except SpaceExhausted:  # Optuna runs as many trials as it was told to.
            proposal = self._proposers[1].propose(history, number, fixed)
        self._memos[number] = proposal.memo
        return proposal.params

    def _view(self, trial: Trial) -> Trial:
        """Return the trial with its memo, active parameters and constraints. The result is cached."""
        seen = self._seen.get(trial.number)
        if seen is None or seen[0] is not trial:
            params = trial.params
            if self._space.conditions:
                active = self._space.active(self._space.encode(params)[None])[0]
                params = {
                    n: params[n]
                    for n, on in zip(self._space.names, active, strict=True)
                    if on and n in params
                }
            values = trial.values and self._unset | trial.values
            fields = {"params": params, "values": values, "memo": self._memos.get(trial.number)}
            seen = self._seen[trial.number] = trial, trial.changed(fields)
        return seen[1]


class Planner:
    """What the sampler knows of one study.

    The first value that a trial asks for triggers a proposal over the whole learned space. If the program
    then leaves that plan, the rest is proposed again with the values so far held fixed.
    """

    def __init__(self, study: Study, seed: int, repeats: bool) -> None:
        if len(study.directions) > MAX_OBJECTIVES:
            raise ValueError(
                f"The sampler takes at most {MAX_OBJECTIVES} objectives, not {len(study.directions)}. "
                "Make the others constraints with trial.set_constraint, or use Optuna's NSGAIIISampler."
            )
        self.study, self._seed, self._repeats = study, seed, repeats
        self._directions = {f"objective {i}": d.name.lower() for i, d in enumerate(study.directions)}
        # To Optuna a constraint that a trial did not set is met. This is the margin that stands in for it.
        self._unset: dict[str, float] = {}
        self._space = LearnedSpace()
        self._finished: dict[int, Trial] = {}
        self._plans: dict[int, dict[str, Any]] = {}
        self._searches: deque[_Search] = deque(maxlen=_SEARCHES_KEPT)

    def suggest(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        """Return the trial's value for one parameter."""
        kind = to_parameter(name, distribution)
        plan = self._plans.get(trial.number, {})
        followed = all(plan.get(key, value) in (value,) for key, value in trial.params.items())
        if not (followed and name in plan and kind.contains(plan[name])):
            plan = self._plans[trial.number] = self._plan(trial, name, distribution)
        return to_value(plan[name], distribution)

    def _plan(self, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> dict[str, Any]:
        kind = to_parameter(name, distribution)
        trials = self._read_trials()
        known = name in self._space
        self._space.observe(trial.params, {**trial.distributions, name: distribution}, complete=False)
        chosen = {**trial.system_attrs.get("fixed_params", {}), **trial.params}
        # The learned range is tried first, since its model is already fitted.
        for exactly in ({}, {name: kind}) if known and kind.size != 1 else ():
            parameters = self._space.parameters(exactly)
            if name in parameters:
                plan = self._search(parameters).propose(trials, trial.number, chosen)
                if name in plan and kind.contains(plan[name]):
                    return {**chosen, **plan}
        return {**self._plans.get(trial.number, {}), **chosen, name: self._first_value(trial, name, kind)}

    def _first_value(self, trial: FrozenTrial, name: str, kind: Parameter) -> Any:
        """Return the first value of a study of this parameter alone, since no trial has used it yet."""
        seed = zlib.crc32(f"{self._seed} {trial.number} {name!a}".encode())
        running = self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
        if any(other.number < trial.number for other in running):
            # Workers that start together would all take the centre.
            return kind.decode(kind.from_uniform(np.random.default_rng(seed).random(1))[0])
        proposer = Proposer(Space({name: kind}), Goal({"value": "minimize"}), seed=seed)
        return proposer.propose([], trial.number).params[name]

    def _read_trials(self) -> list[Trial]:
        trials = []
        for frozen in self.study.get_trials(deepcopy=False):
            trial = self._finished.get(frozen.number)
            if trial is None:
                self._space.observe(
                    frozen.params, frozen.distributions, complete=frozen.state is TrialState.COMPLETE
                )
                trial = _to_trial(frozen, self._plans.get(frozen.number, {}), self._directions)
                if frozen.state.is_finished():
                    self._finished[frozen.number] = trial
                    self._plans.pop(frozen.number, None)
                    for key in sorted(trial.values.keys() - self._directions.keys()):
                        self._unset.setdefault(key, -abs(trial.values[key]))
                elif not trial.params:
                    continue
            trials.append(trial)
        return trials

    def _search(self, parameters: dict[str, Parameter]) -> _Search:
        goal = Goal(self._directions, dict.fromkeys(self._unset, (None, 0.0)))
        for search in self._searches:
            if (search.parameters, search.goal) == (parameters, goal):
                return search
        search = _Search(parameters, goal, dict(self._unset), self._seed, self._repeats)
        self._searches.appendleft(search)
        return search
