"""Deciding what a free worker of optimize does next: resume a trial, begin one, or wait."""

from __future__ import annotations

import math

from ridgewalk.errors import SpaceExhausted
from ridgewalk.goal import HALFWAY
from ridgewalk.study.plan import RunPlan
from ridgewalk.study.scheduler import TrialScheduler
from ridgewalk.trial import Trial

# The cost of a step is estimated from this many of the latest trials.
_RECENT = 30


class Dispatcher:
    """Chooses the next trial for a worker. Its methods run inside a ledger's transaction."""

    def __init__(self, scheduler: TrialScheduler, plan: RunPlan, runner: str) -> None:
        self._scheduler, self._plan, self._runner = scheduler, plan, runner
        # Why the last call could begin no trial, if there was no setting left.
        self.exhausted: SpaceExhausted | None = None
        self._judged_under: object = None
        self._allowed: dict[int, bool] = {}

    @property
    def pauses(self) -> bool:
        """Whether trials pause. They do not if the cost is an outcome, which may be a leg's or a total."""
        goal = self._scheduler.definition.goal
        has_curves = goal.objective is not None and not goal.targets
        return self._plan.resumable and has_curves and goal.cost in ("steps", "seconds")

    def next_trial(self, worker: int) -> Trial | None:
        """Start or resume a trial, or return None if the counted and running trials already reach a total."""
        scheduler, history = self._scheduler, self._scheduler.ledger.history
        scheduler.mark_lost()
        total = math.inf if self._plan.trials is None else self._plan.trials
        may_begin = len(history.counted) + len(scheduler.runners_at_work()) < total
        step_cost = self._step_cost()
        if (left := self._budget_left(step_cost)) <= 0:
            return None
        for lost in scheduler.retryable() if self._plan.resumable and may_begin else ():
            if lost.runner != self._runner:  # A runner that was taken for dead may still be running its own.
                if not scheduler.has_constants(lost):
                    return scheduler.begin(self._runner, worker=worker)
                return scheduler.resume(
                    lost.number, self._runner, worker, lost.pause_at if self.pauses else None
                )
        self.exhausted = None
        try:
            return self._run_leg(worker, left, step_cost, may_begin)
        except SpaceExhausted as error:
            self.exhausted = error
            return self._run_leg(worker, left, step_cost, may_begin=False)

    def _run_leg(self, worker: int, left: float, step_cost: float, may_begin: bool) -> Trial | None:
        scheduler, history = self._scheduler, self._scheduler.ledger.history
        leg: tuple[int | None, int | None] | None = (None, None) if may_begin else None
        if self.pauses:
            steps_left = left / step_cost
            leg = scheduler.asking_proposer.next_leg(
                history.unbroken, steps_left, may_begin, self._is_allowed
            )
        if leg is None:
            return None
        place, pause_at = leg
        if place is not None:
            return scheduler.resume(history.at(place).number, self._runner, worker, pause_at)
        budget, retry = self._plan.budget, not self._plan.resumable
        share = HALFWAY if budget is None else left / budget
        return scheduler.begin(self._runner, worker=worker, retry=retry, pause_at=pause_at, budget_left=share)

    def _is_allowed(self, trial: Trial) -> bool:
        """Say whether a trial still suits the space, the rule and the constants."""
        scheduler = self._scheduler
        # Every leg asks about every trial, and the answers change only with the definition.
        if self._judged_under is not scheduler.definition:
            self._judged_under, self._allowed = scheduler.definition, {}
        if trial.number not in self._allowed:
            stored = scheduler.ledger.history.at(trial.number)
            self._allowed[trial.number] = scheduler.is_still_valid(stored) and scheduler.has_constants(stored)
        return self._allowed[trial.number]

    def _step_cost(self) -> float:
        """Return the mean cost of a step lately, which matters only with a budget."""
        unit = self._scheduler.definition.goal.cost
        trials = [] if self._plan.budget is None else self._scheduler.ledger.history.trials
        known = [(t.cost(unit), len(t.steps)) for t in trials[-_RECENT:] if t.steps and t.cost(unit) > 0]
        return sum(cost for cost, _ in known) / sum(steps for _, steps in known) if known else 1.0

    def _budget_left(self, step_cost: float) -> float:
        """Return the budget less what is spent, and less what the running trials are expected to cost."""
        if self._plan.budget is None:
            return math.inf
        history, unit = self._scheduler.ledger.history, self._scheduler.definition.goal.cost
        left = self._plan.budget - history.spent
        for trial in (history.trials[number] for number in history.running):
            steps = trial.pause_at or (len(history.best.steps) if self.pauses and history.best else 0)
            expected = steps * step_cost if steps else history.mean_cost
            left -= max(expected, trial.cost(unit)) if trial.runner else 0  # NaN is never the larger.
        return left
