"""What the models learn from a history: its results from best to worst, failures and running trials."""

from __future__ import annotations

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.search.history import History
from ridgewalk.search.ladder import Ladder
from ridgewalk.search.stopping import projected_values
from ridgewalk.trial import State


def bounded(count: int, limit: int) -> np.ndarray:
    """Return which of `count` results, best first, to learn from: the best, and an even sample of the rest.

    Half of `limit` goes to each.
    """
    if count <= limit:
        return np.arange(count)
    half = limit // 2
    return np.concatenate([np.arange(half), np.linspace(half, count - 1, limit - half).astype(int)])


class Observations:
    """Arrays over a history. Outcomes are turned so that lower is better, and objectives come first.

    Attributes
    ----------
    rows, values
        The codes, (n, d), and outcomes, (n, outcomes), of the results, best first. An outcome may be NaN.
    trials, indices
        The history, and where each result stands in it.
    targets
        Each objective's target, or NaN.
    bounds
        The low and the high limit of each outcome, (2, outcomes).
    feasible
        Which results are complete and within the limits.
    to_beat
        Which results a new trial has to beat: the feasible ones, and without limits those that the ladder
        forecasts reliably.
    ladder
        The rungs and forecasts of paused trials, where there are any.
    failed, running, tried
        The codes of those trials. All but the cancelled ones were tried.
    ended_in_failure
        For each finished trial in turn, whether it failed.
    """

    def __init__(self, history: History, goal: Goal) -> None:
        self.trials, self._has_replicates = history.trials, history.has_replicates
        self.objectives = len(goal.directions)
        self.targets = np.array([goal.targets.get(name, np.nan) for name in goal.directions])
        signs = np.array([goal.orientation(name) for name in goal.outcomes])
        self.bounds = np.sort(np.array([goal.bounds(name) for name in goal.outcomes]).T * signs, axis=0)
        values = history.values * signs
        complete, stopped = history.having(State.COMPLETE), history.having(State.STOPPED)
        self.ladder = Ladder.of(history, signs[0]) if history.paused.any() else None
        forecast = np.zeros(len(values), bool)
        if stopped.any():
            values[stopped, 0] = projected_values(history, signs[0])
            if self.ladder is not None and self.ladder.is_reliable:
                forecast = history.paused
                values[forecast, 0] = self.ladder.expected[self.ladder.paused]
            values[stopped, 1:] = np.nan  # Other outcomes have no curves to say where they would have ended.
        known = np.flatnonzero((complete | stopped) & np.isfinite(values[:, : self.objectives]).all(axis=1))
        values, excess = values[known], self._excess(values[known])
        feasible = complete[known] & (excess == 0)
        order = np.lexsort((~feasible, self._sort_key(self.losses(values), feasible), excess))
        self.indices = known[order]
        self.rows, self.values, self.feasible = history.rows[self.indices], values[order], feasible[order]
        self.to_beat = self.feasible | (forecast[self.indices] & (not goal.limits))
        failed = history.having(State.FAILED)
        self.failed, self.ended_in_failure = history.rows[failed], failed[complete | stopped | failed]
        self.running = history.rows[history.having(State.RUNNING)]
        self.tried = history.rows[~history.having(State.CANCELLED)]

    def losses(self, values: np.ndarray) -> np.ndarray:
        """Return the objectives among outcomes, (..., outcomes), with the distance in place of a target's."""
        objectives = values[..., : self.objectives]
        return np.where(np.isnan(self.targets), objectives, np.abs(objectives - self.targets))

    @property
    def has_noise(self) -> bool:
        """Whether a setting has been run twice with different results."""
        if not self._has_replicates:
            return False
        settings = np.nan_to_num(self.rows, nan=np.inf)
        return len(np.unique(np.c_[settings, self.values[:, 0]], axis=0)) > len(np.unique(settings, axis=0))

    def _excess(self, values: np.ndarray) -> np.ndarray:
        """Return how far each result is outside the limits, by its rank for each, so that units drop out."""
        limited = np.isfinite(self.bounds).any(axis=0)
        values, (low, high) = values[:, limited], self.bounds[:, limited]
        with np.errstate(over="ignore"):
            outside = np.maximum(low - values, values - high)
        ranks = 1 + outside.argsort(axis=0, kind="stable").argsort(axis=0)
        return np.asarray(np.where(outside <= 0, 0, ranks).sum(axis=1))

    def _sort_key(self, objectives: np.ndarray, feasible: np.ndarray) -> np.ndarray:
        """Return what orders the results: the objective, or with several, the layer of the Pareto front."""
        if self.objectives == 1:
            return objectives[:, 0]
        import moocore

        layers = np.zeros(len(objectives))
        if feasible.any():
            layers[feasible] = moocore.pareto_rank(objectives[feasible])
        return layers

    @property
    def varies(self) -> bool:
        """Whether any outcome has taken two values, without which there is nothing to model."""
        return bool(len(self.values) and (np.fmin.reduce(self.values) < np.fmax.reduce(self.values)).any())
