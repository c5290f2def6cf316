"""A study's trials in memory, with indexes that keep the cost of one more trial constant."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.space.layout import Layout
from ridgewalk.trial import State, Trial

# Settings that keep killing their process are given up after this many further tries.
MAX_RETRIES = 3


class History:
    """The trials that a sequence of changes leads to.

    Attributes
    ----------
    trials
        Every trial, by number.
    unbroken
        The trials as they would stand had none been lost: a retry takes the place, and the number, of the
        trial that it repeats. Proposals are made from these, so a killed study goes on as an unbroken one.
        Their `params` are flat, and lack the constants.
    running, counted, retryable
        The numbers of the trials that run; that count toward `trials=`; whose settings await a retry.
    best
        The qualifying trial of lowest rank.
    queue
        Every setting that was ever enqueued, oldest first.
    """

    def __init__(self, goal: Goal, layout: Layout, root: Path, trials: Iterable[Trial] = ()) -> None:
        self.goal, self.layout, self.root = goal, layout, root
        self._context = {"layout": None if layout.is_plain else layout, "root": root}
        self.queue: list[dict[str, Any]] = []
        self.trials: list[Trial] = []
        self.unbroken: list[Trial] = []
        self.running: set[int] = set()
        self.counted: set[int] = set()
        self.retryable: set[int] = set()
        self.start_keys: set[str | None] = set()
        self.has_curves = False
        self.results_seen = 0
        self._places: dict[int, int] = {}
        self._attempts: list[list[int]] = []
        # The cost of each ended trial that counts toward a budget, by its place, or NaN if it is unknown.
        self._costs: dict[int, float] = {}
        self.best: Trial | None = None
        for trial in trials:
            self._put(trial.changed(self._context))

    def apply(self, number: int, change: Mapping[str, Any]) -> Trial:
        """Begin or change a trial. `change` holds new values of its fields, or scores to add to its steps."""
        is_new = number == len(self.trials)
        old = Trial(number) if is_new else self.trials[number]
        fields = {**self._context, **change} if is_new else dict(change)
        if fields.get("retry_of") is not None:
            earlier = self.trials[fields["retry_of"]]
            fields["first_attempt"] = earlier.first_attempt or Trial(earlier.number, started=earlier.started)
        if "step" in fields:
            fields["steps"] = old.steps_with(fields.pop("step"))
        if "more_steps" in fields:
            fields["steps"] = old.steps_with(*fields.pop("more_steps"))
        if "values" in fields:
            failed = fields["state"] is State.FAILED
            fields["value"] = None if failed else fields["values"].get(self.goal.objective)
        if "resumed" in fields:
            # A result is withdrawn, so whatever was derived from the results is stale.
            self.results_seen += 1
        elif "state" in fields and old.state.has_result:
            fields["replaced"] = (*old.replaced, old.changed({"replaced": ()}))
        trial = old.changed(fields)
        self._put(trial)
        return trial

    def _put(self, trial: Trial) -> None:
        number = trial.number
        self.trials[number : number + 1] = [trial]
        _mark(self.running, number, trial.state is State.RUNNING)
        _mark(self.counted, number, trial.state.has_result and not trial.added)
        self.start_keys.add(trial.start_key)
        self.has_curves |= bool(trial.steps)
        self.results_seen += trial.state is not State.RUNNING
        self._place(trial)
        if self.best is not None and self.best.number == number:
            self.best = min(filter(self.qualifies, self.trials), key=self.rank, default=None)
        elif self.qualifies(trial) and (self.best is None or self.rank(trial) < self.rank(self.best)):
            self.best = trial

    def _place(self, trial: Trial) -> None:
        new_place = len(self._attempts) if trial.retry_of is None else self._places[trial.retry_of]
        place = self._places.setdefault(trial.number, new_place)
        if place == len(self._attempts):
            self._attempts.append([])
        numbers = self._attempts[place]
        if trial.number not in numbers:
            numbers.append(trial.number)
        attempts = [self.trials[number] for number in numbers]
        standing = next((one for one in reversed(attempts) if one.state.has_result), attempts[-1])
        as_it_is = standing.number == place and standing.layout is None and not standing.constants
        self.unbroken[place : place + 1] = [
            standing if as_it_is else standing.changed({"number": place, "layout": None, "constants": {}})
        ]
        self._costs.pop(place, None)
        if self.goal.cost and standing.state.has_result and not standing.added:
            self._costs[place] = standing.cost(self.goal.cost)
        # A trial that makes progress between its losses may be retried any number of times.
        tries = len(numbers) + standing.resumed_from.count(len(standing.steps))
        self.retryable.difference_update(numbers)
        # cancel() clears the runner, so a cancelled trial that has one was interrupted.
        if standing.state in (State.LOST, State.CANCELLED) and standing.runner and tries <= MAX_RETRIES:
            self.retryable.add(standing.number)

    def at(self, place: int) -> Trial:
        """Return the latest attempt at a place among the `unbroken` trials."""
        return self.trials[self._attempts[place][-1]]

    @property
    def mean_cost(self) -> float:
        """The mean cost of the trials that count, or 0 while none is known."""
        costs = np.fromiter(self._costs.values(), float)
        return float(np.nansum(costs) / max(np.isfinite(costs).sum(), 1))

    @property
    def spent(self) -> float:
        """The total cost of the trials that count. One that failed without a cost is charged the mean."""
        return self.mean_cost * len(self._costs)

    def qualifies(self, trial: Trial) -> bool:
        """Say whether a trial is complete and within the limits."""
        return trial.state is State.COMPLETE and self.goal.within_limits(trial.values)

    def rank(self, trial: Trial) -> tuple[float, ...]:
        """Return a complete trial's objectives with lower as better, then its number to settle ties."""
        values = trial.values
        return *(self.goal.loss(name, values[name]) for name in self.goal.directions), trial.number


def _mark(numbers: set[int], number: int, member: bool) -> None:
    if member:
        numbers.add(number)
    else:
        numbers.discard(number)
