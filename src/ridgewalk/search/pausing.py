"""Pausing: many trials get a few steps, and a model of their curves decides which of them go on.

A trial runs in legs, each of which ends at a rung, as in asynchronous successive halving (Li et al. 2020).
The last rung is the trial's own end. With a as a trial's best score at one rung and b that at the next,

    z(b) = ρ z(a) + g(x) + noise,

where z is the normal score among the trials that have reached both, x is the setting, and g is a Gaussian
process. This is the autoregressive model of Kennedy & O'Hagan (2000) in a Gaussian copula, so that the scores
may be on any scale. ρ learns how well early scores rank the trials, and g which settings are late bloomers.

The rungs share the steps in proportion to how much of the final scores' variance each explains. On its turn a
rung continues the most promising trial from below. The first begins a new one, and so does the last where no
paused trial could beat the best. That one does not pause, so misleading early scores cannot hold the search.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ridgewalk.search.history import History
from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.kernel import matern
from ridgewalk.trial import State, Trial

# The rungs before the last, as shares of a whole trial's steps.
RUNGS = 1 / 25, 1 / 5
# The prior mean of ρ, and the number of trials that it counts as.
CORRELATION, PRIOR_TRIALS = 0.9, 3
# The share of what ρ leaves unexplained that is due to g, and g's length among four inputs.
SMOOTH, LENGTH = 0.6, 0.6
# A trial is worth continuing if it would beat the best with this many deviations of luck on each leg.
LUCK = 0.7
# Only this many of the latest trials to reach a rung are used, so that the cost stays bounded.
MAX_PAIRS = 100


class Leg(NamedTuple):
    """The place of the trial that goes on, or None for a new one, and its `pause_at`."""

    place: int | None
    pause_at: int | None


def _interpolate(x: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Map x through sorted knots and their images, extrapolating along the chords."""
    if knots[-1] == knots[0]:
        return np.asarray(images.mean() + x - knots[0])
    whole, half = (images[-1] - images[0]) / (knots[-1] - knots[0]), np.median(knots) - knots[0]
    better = (np.median(images) - images[0]) / half if half else whole
    beyond = better * np.minimum(x - knots[0], 0) + whole * np.maximum(x - knots[-1], 0)
    return np.asarray(np.interp(x, knots, images) + beyond)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of mid-ranks. scipy.stats has the ranks, but takes a second to load."""
    below, up_to = (np.searchsorted(np.sort(values), values, side) for side in ("left", "right"))
    return np.asarray(ndtri((below + up_to) / (2 * len(values))))


def _forecast_next_rung(
    inputs: Inputs, x: np.ndarray, scores: np.ndarray, later: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the expected and the lucky score at the next rung, (2, n), given those at this one, and ρ.

    x is (n, d). `later`, (n,), has the scores at the next rung, and NaN where a trial has not reached it.
    """
    pairs = np.flatnonzero(np.isfinite(later))[-MAX_PAIRS:]
    a, b, count = scores[0, pairs], later[pairs], len(pairs)
    if count == 1:
        return np.where(np.isnan(later), scores + (b - a), later), CORRELATION
    za, zb, quantiles = map(_normal_scores, (a, b, np.arange(count)))
    rho = max((za @ zb + PRIOR_TRIALS * CORRELATION) / (za @ za + PRIOR_TRIALS), 1e-3)
    residuals = zb - rho * za
    variance = (residuals @ residuals + PRIOR_TRIALS * (1 - CORRELATION**2)) / (count + PRIOR_TRIALS)
    squared = np.column_stack([inputs.squared_distances(x, point) for point in x[pairs]])
    cross = SMOOTH * matern(5 * squared / (LENGTH**2 * len(inputs) / 4))[0]
    weights = np.linalg.solve(cross[pairs] + (1 - SMOOTH) * np.eye(count), cross.T).T
    z = rho * _interpolate(scores, np.sort(a), quantiles) + weights @ residuals
    z[1] -= LUCK * np.sqrt(variance * (1 - np.sum(weights * cross, axis=1)))
    return np.where(np.isnan(later), _interpolate(z, quantiles, np.sort(b)), later), float(rho)


class Ladder:
    """The rungs of a study with one objective, and a forecast of where each paused trial would end.

    Attributes
    ----------
    rungs
        Counts of steps, the last that of a whole trial. There are none until a trial with steps is complete.
    paused
        The places of the paused trials in the history.
    expected, lucky
        Their signed final values as forecast, and with some luck.
    """

    def __init__(self, history: History, sign: float) -> None:
        self._trials, self._since_pausing = history.trials, np.flatnonzero(history.pause_at >= 0)
        complete = history.having(State.COMPLETE) & np.isfinite(history.last_steps)
        paused = history.having(State.STOPPED) & np.isfinite(history.last_steps) & (history.pause_at > 0)
        # Only the trials from before any pause set the rungs, so that these stay where they are.
        first_trials = np.flatnonzero(complete & np.isnan(history.pause_at)).tolist()
        whole = max((len(self._trials[place].steps) for place in first_trials), default=0)
        self.rungs = sorted({math.ceil(share * whole) for share in (*RUNGS, 1)})
        self.paused, self.expected, self.lucky = np.zeros((3, 0), int)
        self._shares = np.ones(1)
        if len(self.rungs) > 1:
            places = np.flatnonzero(complete | paused)
            first, *others = np.array([self._scores(history, place, sign) for place in places.tolist()]).T
            x, forecast = history.inputs.of(history.rows[places]), np.array([first, first])
            for later in others:
                forecast, rho = _forecast_next_rung(history.inputs, x, forecast, later)
                self._shares = np.append(self._shares * rho**2, 1.0)
            self.paused = np.flatnonzero(paused)
            self.expected, self.lucky = forecast[:, paused[places]]

    def _scores(self, history: History, place: int, sign: float) -> list[float]:
        """Return a trial's signed score at each rung, and NaN at those that it has not reached."""
        trial, records = self._trials[place], history.records(place)
        scores = [records[min(rung, len(records)) - 1] for rung in self.rungs[:-1]]
        if trial.state is State.COMPLETE:
            return [*scores, sign * trial.value]
        reached = self._reached(trial)
        return [*scores[:reached], *[np.nan] * (len(self.rungs) - reached)]

    def _reached(self, trial: Trial) -> int:
        """Return how many of the rungs before the last a trial has reached, and at least one."""
        return max(bisect_right(self.rungs[:-1], len(trial.steps)), 1)

    def _steps_by_rung(self) -> np.ndarray:
        """Return the steps that each rung has had, with those that running trials are still to take."""
        steps, bounds = np.zeros(len(self.rungs)), np.array([0, *self.rungs])
        for trial in (self._trials[place] for place in self._since_pausing):
            taken = (trial.pause_at or self.rungs[-1]) if trial.state is State.RUNNING else len(trial.steps)
            if trial.runs_in_legs:
                steps += np.diff(np.minimum(bounds, taken))
            else:
                steps[-1] += taken
        return steps

    def next_leg(self, best: float, log_usable: np.ndarray, left: float, may_begin: bool) -> Leg | None:
        """Return the leg to run next, or None where none is worth some of the steps that are `left`.

        `best` is the signed value to beat. `log_usable` is the log of each paused trial's chance to end
        within the limits.
        """
        if len(self.rungs) < 2:
            return Leg(None, None) if may_begin else None
        trials = [self._trials[place] for place in self.paused]
        with np.errstate(divide="ignore"):
            merits = log_usable + (np.log(np.maximum(best - self.lucky, 0)) if np.isfinite(best) else 0.0)
        ranked = [index for index in np.lexsort((self.lucky, -merits)) if log_usable[index] > -np.inf]
        # Only a complete trial counts, so the steps that would complete the favourite are kept back.
        to_go = {index: self.rungs[-1] - len(trials[index].steps) for index in ranked}
        favourite = next((index for index in ranked if to_go[index] <= left), None)
        spare, lengths = left - to_go.get(favourite, 0), np.diff(self.rungs, prepend=0)
        turns = np.argsort((self._steps_by_rung() + lengths / 2) / self._shares, kind="stable")
        for rung in turns.tolist():
            pause_at = [*self.rungs[:-1], 0][rung]
            pick = next((i for i in ranked if self._reached(trials[i]) == rung and merits[i] > -np.inf), None)
            if pick is not None and (pick == favourite or spare >= lengths[rung]):
                return Leg(int(self.paused[pick]), pause_at)
            fits = spare >= self.rungs[-1 if favourite is None else rung]
            if may_begin and fits and rung in (0, len(lengths) - 1):
                return Leg(None, pause_at)
        return Leg(int(self.paused[favourite]), 0) if may_begin and favourite is not None else None
