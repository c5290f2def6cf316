"""Where one proposal looks: the whole space, or a neighbourhood of the best result."""

from __future__ import annotations

import math

import numpy as np

from ridgewalk.search.evidence import Evidence, bounded
from ridgewalk.space import Space

# A model of more results than this costs more time than a trial is likely to save.
MAX_RESULTS = 256
# A process is least sure at the edges, and would spend its trials there; people put their best guess
# mid-range. The penalty at the edge of one parameter falls from FIRST towards LAST as results come in.
EDGE_FIRST, EDGE_LAST = 1.6, 0.25
NEIGHBOURS_PER_INPUT, FEWEST_NEIGHBOURS = 6, 12
# No axis of a neighbourhood has less than this share of the mean variance, or it could never widen again.
THINNEST = 1e-3
# The weight of the penalty for going further from the best than a typical neighbour lies.
TRUST = 30.0
# Along a grid, a neighbourhood is at least this share of a step wide.
GRID_FLOOR = 0.3
# Another level of a choice is as far as this many typical squared steps along one number.
MISMATCH = 2.0


def model_inputs(space: Space, rows: np.ndarray) -> np.ndarray:
    """Return codes as a kernel takes them. If inactive, a number is mid-range and a choice a new level."""
    return np.where(np.isnan(rows), np.where(space.categorical, -1.0, 0.5), rows)


def mean_active(rows: np.ndarray) -> float:
    """Return how many parameters these settings have on average."""
    return float(np.isfinite(rows).sum() / len(rows))


class Region:
    """The whole space. `results` says which of the evidence's results its models learn from."""

    name = "whole"
    # Untried parts are expected to be this many standard deviations worse than the trials so far.
    pessimism = 0.7

    def __init__(self, space: Space, evidence: Evidence) -> None:
        self.space = space
        self.results = bounded(len(evidence.rows), MAX_RESULTS)
        # The size of a long step along each parameter.
        self.spread = np.ones(len(space))
        self._best = evidence.rows[0]
        weight = EDGE_LAST + (EDGE_FIRST - EDGE_LAST) * 5 / (5 + len(evidence.rows))
        # The ends of a Pareto front often lie on the edges.
        self._edge_weight = weight if evidence.objectives == 1 else 0.0

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return rows of codes as this region's models take them."""
        return model_inputs(self.space, rows)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """Return those of some failed or running settings that bear on this region."""
        return rows[-MAX_RESULTS // 2 :]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return random rows of codes."""
        return self.space.from_uniform(rng.random((count, len(self.space))))

    def penalty(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return what is taken off the log acquisition for straying: further out than the best result is."""
        further = np.nan_to_num((2 * rows - 1) ** 2) - np.nan_to_num((2 * self._best - 1) ** 2)
        return np.asarray(self._edge_weight * np.maximum(further[:, ~self.space.categorical], 0).sum(axis=1))


class Neighbourhood(Region):
    """The results nearest the best, in axes that follow the good ones among them.

    One process cannot be both smooth enough for the whole space and fine enough for the floor of a narrow
    valley. Here the valley is turned and stretched to fill the unit cube, much as CMA-ES would do.
    """

    name, pessimism = "nearby", 0.0

    def __init__(self, space: Space, evidence: Evidence, columns: np.ndarray) -> None:
        super().__init__(space, evidence)
        self._columns = columns
        self._centre = model_inputs(space, self._best)
        self._grid_steps = GRID_FLOOR / space.sizes[columns]
        size = max(NEIGHBOURS_PER_INPUT * len(columns), FEWEST_NEIGHBOURS)
        self._fit_axes(evidence.rows[:size])
        self.results = np.sort(np.argsort(self._distances(evidence.rows), kind="stable")[:size])
        self._fit_axes(evidence.rows[self.results])
        self._reach = self._distances(evidence.rows[self.results]).max()

    def _offsets(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray((model_inputs(self.space, rows) - self._centre)[:, self._columns])

    def _fit_axes(self, rows: np.ndarray) -> None:
        """Take the axes from these results, best first, giving the better ones more weight."""
        offsets = self._offsets(rows)
        weights = math.log(len(rows) + 0.5) - np.log(np.arange(1, len(rows) + 1))
        covariance = (offsets.T * (weights / weights.sum())) @ offsets + np.diag(self._grid_steps**2)
        variances, directions = np.linalg.eigh(covariance)
        # The unit interval has variance 1/12. Steps below 1e-14 would be lost in a code's rounding.
        widths = np.sqrt(12 * np.maximum(variances, THINNEST * variances.mean() + 1e-28))
        self._into, self._out_of = directions / widths, (directions * widths).T
        self.spread[self._columns] = np.sqrt((self._out_of**2).sum(axis=0))

    def _squared_radius(self, inputs: np.ndarray) -> np.ndarray:
        """Return the squared distance from the best, which is 1 for a typical neighbour."""
        return np.asarray(12 * np.mean((inputs[:, self._columns] - 0.5) ** 2, axis=1))

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        inputs = self.inputs(rows)
        other_levels = (inputs != self._centre)[:, self.space.categorical].sum(axis=1)
        return np.asarray(self._squared_radius(inputs) + MISMATCH * other_levels / len(self._columns))

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        inputs = model_inputs(self.space, rows)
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
