"""Trust regions: local models around the best result, as in TuRBO (Eriksson et al. 2019).

A region's axes are the eigenvectors of a rank-weighted covariance of the good results near the best, as in
CMA-ES (Hansen 2016). A penalty on the squared radius in those axes takes the place of a hard boundary.
"""

from __future__ import annotations

import math

import numpy as np

from ridgewalk.search.observations import Observations
from ridgewalk.search.region import Region
from ridgewalk.space import Space

NEIGHBOURS_PER_INPUT, FEWEST_NEIGHBOURS = 6, 12
LONG_RUN, LONG_RUN_PER_INPUT, LONG_RUN_GROWTH = 100, 10, 1.7
# No axis of a trust region has less than this share of the mean variance, or it could never widen again.
THINNEST, LONG_RUN_THINNEST = 1e-3, 1e-6
# The weight of the penalty for going further from the best than a typical neighbour lies.
TRUST = 30.0
# Along a grid, a trust region is at least this share of a step wide.
GRID_FLOOR = 0.3
# Another level of a choice is as far as this many typical squared steps along one number.
MISMATCH = 2.0
# The range of a coarse trust region's spacing, as log10 of a share of each parameter's range.
LOG_SPACINGS = -2.3, -1.0
# Only this many of the best results are thinned, so that the cost stays bounded.
MAX_THINNED = 1000


def is_long_run(observations: Observations, columns: np.ndarray) -> bool:
    """Say whether there are results enough for a larger and narrower trust region, and for coarse ones."""
    return len(observations.rows) >= max(LONG_RUN, LONG_RUN_PER_INPUT * len(columns))


class TrustRegion(Region):
    """The results nearest the best, in axes that follow the good ones among them.

    One process cannot be both smooth enough for the whole space and fine enough for the floor of a narrow
    valley. Here the valley is rotated and stretched to fill the unit cube.
    """

    name, worth_a_trial = "nearby", 0.1

    def __init__(
        self, space: Space, observations: Observations, columns: np.ndarray, spacing: float = 0.0
    ) -> None:
        super().__init__(space, observations)
        self._columns = columns
        self._centre = space.inputs.of(self._best)
        self._least_steps = np.maximum(GRID_FLOOR / space.sizes[columns], spacing / 2)
        size, self._thinnest = max(NEIGHBOURS_PER_INPUT * len(columns), FEWEST_NEIGHBOURS), THINNEST
        if is_long_run(observations, columns):
            size = min(int(size * LONG_RUN_GROWTH), len(observations.rows) * 2 // 3)
            self._thinnest = LONG_RUN_THINNEST
        eligible = (
            self._thinned(observations.rows, spacing, 2 * size)
            if spacing
            else np.arange(len(observations.rows))
        )
        self._fit_axes(observations.rows[eligible[:size]])
        nearest = np.argsort(self._distances(observations.rows[eligible]), kind="stable")[:size]
        self.results = eligible[np.sort(nearest)]
        self._fit_axes(observations.rows[self.results])
        self._reach = self._distances(observations.rows[self.results]).max()

    def _thinned(self, rows: np.ndarray, spacing: float, count: int) -> np.ndarray:
        """Return up to `count` of these results, best first, none within `spacing` of a better one."""
        offsets = self._offsets(rows[:MAX_THINNED])
        free = np.ones(len(offsets), dtype=bool)
        kept: list[int] = []
        while free.any() and len(kept) < count:
            kept.append(int(free.argmax()))
            free &= np.mean((offsets - offsets[kept[-1]]) ** 2, axis=1) > spacing**2
        return np.array(kept)

    def _offsets(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray((self.space.inputs.of(rows) - self._centre)[:, self._columns])

    def _fit_axes(self, rows: np.ndarray) -> None:
        """Take the axes from these results, best first, giving the better ones more weight."""
        offsets = self._offsets(rows)
        weights = math.log(len(rows) + 0.5) - np.log(np.arange(1, len(rows) + 1))
        covariance = (offsets.T * (weights / weights.sum())) @ offsets + np.diag(self._least_steps**2)
        variances, directions = np.linalg.eigh(covariance)
        # The unit interval has variance 1/12. Steps below 1e-14 would be lost in a code's rounding.
        widths = np.sqrt(12 * np.maximum(variances, self._thinnest * variances.mean() + 1e-28))
        self._into, self._out_of = directions / widths, (directions * widths).T
        self.spread[self._columns] = np.sqrt((self._out_of**2).sum(axis=0))

    def _squared_radius(self, inputs: np.ndarray) -> np.ndarray:
        """Return the squared distance from the best, which is 1 for a typical neighbour."""
        return np.asarray(12 * np.mean((inputs[:, self._columns] - 0.5) ** 2, axis=1))

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        inputs = self.inputs(rows)
        other_levels = (inputs != self._centre)[:, self.space.inputs.labels].sum(axis=1)
        return np.asarray(self._squared_radius(inputs) + MISMATCH * other_levels / len(self._columns))

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        inputs = self.space.inputs.of(rows)
        inputs[:, self._columns] = (inputs - self._centre)[:, self._columns] @ self._into + 0.5
        return inputs

    def among(self, rows: np.ndarray) -> np.ndarray:
        return super().among(rows[self._distances(rows) <= max(self._reach, 4.0)])

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.where(np.isnan(self._best), super().sample(1, rng), self._best).repeat(count, axis=0)
        steps = rng.standard_normal((count, len(self._columns))) * rng.random((count, 1)) / math.sqrt(12)
        rows[:, self._columns] += steps @ self._out_of
        return self.space.snap(rows)

    def penalty(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(TRUST * np.maximum(self._squared_radius(inputs) - 1, 0) ** 2)


class CoarseTrustRegion(TrustRegion):
    """A trust region of results that lie well apart, whose model sees the slope beneath any ripples.

    A plain trust region shrinks into the nearest local minimum and stays there. The right spacing is unknown,
    so it is drawn at random.
    """

    name, worth_a_trial = "coarse", 0.0

    def __init__(
        self, space: Space, observations: Observations, columns: np.ndarray, rng: np.random.Generator
    ) -> None:
        super().__init__(space, observations, columns, spacing=10 ** rng.uniform(*LOG_SPACINGS))
