"""The forecast of where paused trials would end, from their scores so far and their settings.

A trial runs in *legs*, each of which ends at a *rung*, as in successive halving (Li et al. 2020). The last
rung is the trial's own end. With a as a trial's score at rung k and b as that at the next,

    z(b) = ρ z(a) + g(x) + g_k(x) + noise,

where z is the normal score among the trials that have reached both, x is the setting, and g and g_k are
Gaussian processes. This is the autoregressive model of Kennedy & O'Hagan (2000) in a Gaussian copula, so that
the scores may be on any scale. ρ learns how well trials keep their ranks, and g which settings are late
bloomers. The rungs are evenly spaced in the log of the steps and share ρ and g, so the many short legs teach
the model about the few long ones.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from ridgewalk.search.history import History
from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.kernel import matern
from ridgewalk.trial import State

# The rungs, as shares of a whole trial's steps.
RUNGS = np.geomspace(1 / 25, 1, 4)
# The prior mean and standard deviation of ρ.
RHO, RHO_SD = 0.9, 0.2
# Forecasts lead the search while the first rung explains more than this share of the ends' variance, as it
# just does under the prior. Poorer ones would draw the search to settings that only start fast.
RELIABLE = 0.5
# The prior mean of the variance that ρ leaves unexplained, and the number of legs that it counts as.
UNEXPLAINED, PRIOR_LEGS = 0.25, 4
# The share of that variance that is due to each of g and g_k, and their length among four inputs.
SMOOTH, LENGTH = 0.25, 0.5
# Only this many of the latest trials to reach a rung are used, so that the cost stays bounded.
MAX_PAIRS = 60
DRAWS = 32


def _quantiles(count: int) -> np.ndarray:
    return np.asarray(ndtri((np.arange(count) + 0.5) / count))


def _shocks() -> np.ndarray:
    """Return normal draws for each leg, (legs, 1 + DRAWS): zero, and then a mirrored Latin hypercube."""
    half = np.random.default_rng(0).permuted(np.tile(_quantiles(DRAWS // 2), (len(RUNGS), 1)), axis=1)
    return np.asarray(np.hstack([np.zeros((len(RUNGS), 1)), half, -half]) / half.std())


SHOCKS = _shocks()


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of mid-ranks. scipy.stats has the ranks, but takes a second to load."""
    below, up_to = (np.searchsorted(np.sort(values), values, side) for side in ("left", "right"))
    return np.asarray(ndtri((below + up_to) / (2 * len(values))))


def _interpolate(x: np.ndarray, knots: np.ndarray, images: np.ndarray) -> np.ndarray:
    """Map x through sorted knots and their images, extrapolating along the chords.

    The chord on the good side ends at the median, since the worst scores may be of any size.
    """
    whole, half = (images[-1] - images[0]) / (knots[-1] - knots[0]), np.median(knots) - knots[0]
    better = (np.median(images) - images[0]) / half if half else whole
    beyond = better * np.minimum(x - knots[0], 0) + whole * np.maximum(x - knots[-1], 0)
    return np.asarray(np.interp(x, knots, images) + beyond)


class RankModel:
    """The model's posterior, given inputs x, (n, d), and scores, (n, rungs), that are NaN until reached.

    Some trial must have reached the last rung. `rho` is the posterior mean of ρ.
    """

    def __init__(self, inputs: Inputs, x: np.ndarray, scores: np.ndarray) -> None:
        self._scores = scores
        self._pairs = [np.flatnonzero(~np.isnan(later))[-MAX_PAIRS:] for later in scores.T[1:]]
        self._legs = np.repeat(np.arange(len(self._pairs)), [len(pairs) for pairs in self._pairs])
        self._za, zb = (
            np.concatenate([_normal_scores(scores[pairs, k + end]) for k, pairs in enumerate(self._pairs)])
            for end in (0, 1)
        )
        rows = np.concatenate(self._pairs)
        distinct, which = np.unique(rows, return_inverse=True)
        squared = np.column_stack([inputs.squared_distances(x, point) for point in x[distinct]])
        self._smooth = SMOOTH * matern(5 * squared / (LENGTH**2 * len(inputs) / 4))[0][:, which]
        # Covariances are in units of the unexplained variance. ρ is integrated out as a linear kernel.
        self._rho_cross = RHO_SD**2 / UNEXPLAINED * self._za
        covariance = self._smooth[rows] * (1 + (self._legs[:, None] == self._legs))
        covariance += np.outer(self._rho_cross, self._za) + (1 - 2 * SMOOTH) * np.eye(len(rows))
        self._precision, residuals = np.linalg.inv(covariance), zb - RHO * self._za
        self._alpha = self._precision @ residuals
        self.rho = float(RHO + self._rho_cross @ self._alpha)
        # Each leg's variance comes from its leave-one-out errors (Rasmussen & Williams, eq. 5.12), shrunk to
        # that of all legs. Normal scores sum to zero, which costs each leg a degree of freedom.
        edf = np.bincount(self._legs) - 1
        pooled = (residuals @ self._alpha + PRIOR_LEGS * UNEXPLAINED) / (edf.sum() + PRIOR_LEGS)
        squares = np.bincount(self._legs, self._alpha**2 / self._precision.diagonal())
        self._variances = (squares + PRIOR_LEGS * pooled) / (edf + PRIOR_LEGS)

    @np.errstate(all="ignore")  # A forecast that overflows counts as hopeless.
    def forecast(self, rows: np.ndarray, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return some trials' central final scores, (m,), and draws, (m, DRAWS), from a rung of each."""
        paths = np.repeat(self._scores[rows, reached, None], 1 + DRAWS, axis=1)
        for leg in range(len(self._pairs)):
            paths[reached <= leg] = self._advance(leg, rows[reached <= leg], paths[reached <= leg])
        paths[~np.isfinite(paths)] = np.inf
        return paths[:, 0], paths[:, 1:]

    def _advance(self, leg: int, rows: np.ndarray, paths: np.ndarray) -> np.ndarray:
        a, b = np.sort(self._scores[self._pairs[leg], leg : leg + 2], axis=0).T
        if a[0] == a[-1]:  # One score gives no scale, so the curves are taken to be parallel.
            return np.asarray(paths + (np.median(b) - a[0]))
        z = _interpolate(paths, a, np.sort(self._za[self._legs == leg]))
        cross = self._smooth[rows] * (1 + (self._legs == leg))
        weights = cross @ self._precision
        variance = (
            (1 - np.sum(weights * cross, axis=1))[:, None]
            - 2 * (weights @ self._rho_cross)[:, None] * z
            + (RHO_SD**2 / UNEXPLAINED - self._rho_cross @ self._precision @ self._rho_cross) * z**2
        )
        mean = self.rho * z + (cross @ self._alpha)[:, None]
        later = mean + np.sqrt(self._variances[leg] * variance) * SHOCKS[leg]
        return _interpolate(later, _quantiles(len(b)), b)


def rungs_of(history: History) -> np.ndarray:
    """Return the rungs as counts of steps. The last is that of the longest complete trial, or else 1."""
    complete = np.flatnonzero(history.having(State.COMPLETE))
    whole = max([1, *(len(history.trials[place].steps) for place in complete.tolist())])
    return np.unique(np.ceil(RUNGS * whole).astype(int))


class Ladder:
    """The trials with curves in a study of one objective, and where each would end. Lower is better.

    Attributes
    ----------
    places
        Where those trials stand in the history. The other arrays follow this one.
    complete, paused, running
        Which trials are in each state. The others were stopped for good.
    steps, reached
        Each one's number of steps, and the last of the `rungs` that it has passed, from 0.
    expected, draws
        Each one's central final value, (n,), and draws of it, (n, DRAWS).
    is_reliable
        Whether the first scores of a trial say enough about its end to lead the search.
    """

    def __init__(self, history: History, sign: float, rungs: np.ndarray) -> None:
        states = history.having(State.COMPLETE, State.STOPPED, State.RUNNING)
        self.rungs, self.places = rungs, np.flatnonzero(states & np.isfinite(history.last_steps))
        self.complete, self.running = (
            history.having(s)[self.places] for s in (State.COMPLETE, State.RUNNING)
        )
        self.paused = history.paused[self.places]
        self.steps = np.array([len(history.trials[place].steps) for place in self.places.tolist()])
        passed = np.maximum(np.searchsorted(rungs[:-1], self.steps, "right") - 1, 0)
        self.reached = np.where(self.complete, len(rungs) - 1, passed)
        at = np.minimum(rungs[:-1], self.steps[:, None]) - 1
        early = [history.scores(place)[own] for place, own in zip(self.places.tolist(), at, strict=True)]
        scores = np.column_stack([early, sign * history.values[self.places, 0]])
        scores[np.arange(len(rungs)) > self.reached[:, None]] = np.nan
        self.model = RankModel(history.inputs, history.inputs.of(history.rows[self.places]), scores)
        self.expected, self.draws = self.model.forecast(np.arange(len(self.places)), self.reached)
        self.is_reliable = max(self.model.rho, 0) ** (2 * (len(rungs) - 1)) > RELIABLE

    @classmethod
    def of(cls, history: History, sign: float) -> Ladder | None:
        """Return the ladder, or None until a trial of several steps is complete."""
        return cls(history, sign, rungs) if len(rungs := rungs_of(history)) > 1 else None
