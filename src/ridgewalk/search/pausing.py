"""Pausing: many trials get a few steps, and a model of their curves decides which of them go on.

A trial runs in legs, each of which ends at a rung, as in asynchronous successive halving (Li et al. 2020).
The last rung is the trial's own end. With a as a trial's best score at one rung and b that at the next,

    z(b) = ρ z(a) + g(x) + noise,

where z is the normal score among the trials that have reached both, x is the setting, and g is a Gaussian
process. This is the autoregressive model of Kennedy & O'Hagan (2000) in a Gaussian copula, so that the scores
may be on any scale. ρ learns how well early scores rank the trials, and g which settings are late bloomers.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ridgewalk.search.history import History
from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.kernel import matern
from ridgewalk.trial import State, Trial

# The rungs before the last, as shares of a whole trial's steps.
RUNGS = 1 / 25, 1 / 5
# The prior of ρ, which weighs as much as so many trials.
CORRELATION, PRIOR_TRIALS = 0.9, 3
# The share of what ρ leaves unexplained that is due to g, and g's length among four inputs.
SMOOTH, LENGTH = 0.6, 0.6
# A trial is worth continuing if it would beat the best with this many deviations of luck on each leg.
LUCK = 0.7
# Only so many of the latest trials to reach a rung are learned from, so that the cost stays flat.
MAX_PAIRS = 100
FRESH, BAD = 1.0, 0


class Leg(NamedTuple):
    """The place of the trial that goes on, or None for a new one, and its `pause_at`."""

    place: int | None
    pause_at: int | None


def _carried(x: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Return x under the increasing map through sorted knots and images, which goes on along its chords."""
    if knots[-1] == knots[0]:
        return np.asarray(images.mean() + x - knots[0])
    whole, half = (images[-1] - images[0]) / (knots[-1] - knots[0]), np.median(knots) - knots[0]
    better = (np.median(images) - images[0]) / half if half else whole
    beyond = better * np.minimum(x - knots[0], 0) + whole * np.maximum(x - knots[-1], 0)
    return np.asarray(np.interp(x, knots, images) + beyond)


def _one_leg_on(inputs: Inputs, x: np.ndarray, scores: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Return the expected and the lucky score at the next rung, (2, n), given those at this one.

    x is (n, d). `later`, (n,), has the scores at the next rung, and NaN where a trial has not reached it.
    """
    pairs = np.flatnonzero(np.isfinite(later))[-MAX_PAIRS:]
    a, b, count = scores[0, pairs], later[pairs], len(pairs)
    if count == 1:
        return np.where(np.isnan(later), scores + (b - a), later)
    za, zb, quantiles = (ndtri((rankdata(one) - 0.5) / count) for one in (a, b, np.arange(count)))
    rho = max((za @ zb + PRIOR_TRIALS * CORRELATION) / (za @ za + PRIOR_TRIALS), 0)
    residuals = zb - rho * za
    variance = (residuals @ residuals + PRIOR_TRIALS * (1 - CORRELATION**2)) / (count + PRIOR_TRIALS)
    squared = np.column_stack([inputs.squared_distances(x, point) for point in x[pairs]])
    cross = SMOOTH * matern(5 * squared / (LENGTH**2 * len(inputs) / 4))[0]
    weights = np.linalg.solve(cross[pairs] + (1 - SMOOTH) * np.eye(count), cross.T).T
    z = rho * _carried(scores, np.sort(a), quantiles) + weights @ residuals
    z[1] -= LUCK * np.sqrt(variance * (1 - np.sum(weights * cross, axis=1)))
    return np.where(np.isnan(later), _carried(z, quantiles, np.sort(b)), later)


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
        self._trials, self._climbers = history.trials, np.flatnonzero(history.in_legs)
        curves = history.having(State.COMPLETE, State.STOPPED) & np.isfinite(history.last_steps)
        complete = curves & history.having(State.COMPLETE)
        # Only the trials that never paused set the rungs, so that these stay where they are.
        unpaused = np.flatnonzero(complete & ~history.in_legs).tolist()
        whole = max((len(self._trials[place].steps) for place in unpaused), default=0)
        self.rungs = sorted({math.ceil(share * whole) for share in (*RUNGS, 1)})
        self.paused, self.expected, self.lucky, self._finals = np.zeros((4, 0), int)
        if len(self.rungs) > 1:
            places = np.flatnonzero(complete | (curves & history.in_legs))
            first, *others = np.array([self._scores(history, place, sign) for place in places.tolist()]).T
            x, forecast = history.inputs.of(history.rows[places]), np.array([first, first])
            for later in others:
                forecast = _one_leg_on(history.inputs, x, forecast, later)
            self._finals = forecast[0, complete[places]]
            self.paused = places[~complete[places]]
            self.expected, self.lucky = forecast[:, ~complete[places]]

    def _scores(self, history: History, place: int, sign: float) -> list[float]:
        """Return a trial's signed score at each rung, and NaN at those that it has not reached."""
        trial, records = self._trials[place], history.records(place)
        scores = [records[min(rung, len(records)) - 1] for rung in self.rungs[:-1]]
        if trial.state is State.COMPLETE:
            return [*scores, sign * trial.value]
        reached = min(self._legs(trial), len(scores))
        return [*scores[:reached], *[np.nan] * (len(self.rungs) - reached)]

    def _legs(self, trial: Trial) -> int:
        """Return how many legs a trial has begun."""
        return max(bisect_right(self.rungs[:-1], trial.pause_at), 1) if trial.pause_at else len(self.rungs)

    def short_of(self, pause_at: int | None) -> np.ndarray:
        """Return the places of the paused trials that have not reached the rung at which a new one pauses."""
        rung = self._legs(Trial(0, pause_at=pause_at)) if pause_at is not None else 0
        short = np.array([self._legs(self._trials[place]) < rung for place in self.paused], dtype=bool)
        if BAD:
            deep = np.r_[self.expected[~short], self._finals]
            short &= self.expected < np.quantile(deep, BAD)
        return np.asarray(self.paused[short])

    def next_leg(self, best: float, log_usable: np.ndarray, left: float, may_begin: bool) -> Leg | None:
        """Return the leg to run next, or None where none is worth some of the steps that are `left`.

        `best` is the signed value to beat. `log_usable` is the log of each paused trial's chance to end
        within the limits.

        Each rung gets an equal share of the steps, as nobody knows beforehand which one tells the most.
        A rung at which no trial could beat the best leaves its share to the others.
        """
        if len(self.rungs) < 2:
            return Leg(None, None) if may_begin else None
        trials = [self._trials[place] for place in self.paused]
        with np.errstate(divide="ignore"):
            gains = np.log(np.maximum(best - self.lucky, 0)) if np.isfinite(best) else 0.0
        merits = gains + log_usable
        ranked = [index for index in np.lexsort((self.lucky, -merits)) if log_usable[index] > -np.inf]
        # Only a complete trial counts, so the steps that would complete the favourite are kept back.
        to_go = {index: self.rungs[-1] - len(trials[index].steps) for index in ranked}
        favourite = next((index for index in ranked if to_go[index] <= left), None)
        spare = left - to_go.get(favourite, self.rungs[-1])
        begun = np.array([self._legs(self._trials[place]) for place in self._climbers])
        lengths = np.diff(self.rungs, prepend=0)
        shares = [(np.sum(begun > rung) + 0.5) * length for rung, length in enumerate(lengths)]
        options = []
        for rung, pause_at in enumerate([*self.rungs[:-1], 0]):
            pick = next((i for i in ranked if self._legs(trials[i]) == rung and merits[i] > -np.inf), None)
            if pick is not None and (pick == favourite or spare >= lengths[rung]):
                options.append((shares[rung], Leg(int(self.paused[pick]), pause_at)))
            elif may_begin and spare >= (0 if favourite is None else self.rungs[rung]):
                options.append((shares[rung] * (FRESH if rung else 1), Leg(None, pause_at)))
        if not options and may_begin and favourite is not None:
            return Leg(int(self.paused[favourite]), 0)
        return min(options, key=lambda option: option[0])[1] if options else None
