"""The region in which one proposal searches, which by default is the whole space."""

from __future__ import annotations

import numpy as np

from ridgewalk.search.observations import Observations, bounded
from ridgewalk.space import Space, moves

# A model of more results than this costs more time than a trial is likely to save.
MAX_RESULTS = 256
# A Gaussian process is least certain at the edges and would spend its trials there, while people put their
# best guess in the middle of a range. The penalty at an edge falls from EDGE_FIRST toward EDGE_LAST as
# results come in.
EDGE_FIRST, EDGE_LAST = 1.6, 0.25


def mean_active(rows: np.ndarray) -> float:
    """Return how many parameters these settings have on average."""
    return float(np.isfinite(rows).sum() / len(rows))


class Region:
    """The whole space. `results` says which of the observed results its models learn from."""

    name = "whole"
    # If a region's best setting has a lower probability of improvement, a wider region is searched instead.
    worth_a_trial = 0.0

    def __init__(self, space: Space, observations: Observations) -> None:
        self.space = space
        self.results = bounded(len(observations.rows), MAX_RESULTS)
        # The size of a long step along each parameter.
        self.spread = np.ones(len(space))
        self._best = observations.rows[0]
        weight = EDGE_LAST + (EDGE_FIRST - EDGE_LAST) * 5 / (5 + len(observations.rows))
        # For an ingredient of a mixture, the middle of the range is not a best guess.
        self._has_edges = ~(space.inputs.is_label | space.constraints.summed)
        # The ends of a Pareto front often lie on the edges.
        self._edge_weight = weight if observations.objectives == 1 else 0.0

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return rows of codes as this region's models take them."""
        return self.space.inputs.of(rows)

    def among(self, rows: np.ndarray) -> np.ndarray:
        """Return those of some running settings that bear on this region."""
        return rows[-MAX_RESULTS // 2 :]

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return random rows of codes."""
        return moves.sample(self.space, count, rng)

    def mutate(self, parents: np.ndarray, count: int, scale: float, rng: np.random.Generator) -> np.ndarray:
        """Return rows near some parents, by steps up to about `scale` of this region's spread."""
        return moves.mutate(self.space, parents, count, scale, rng, self.spread)

    def penalty(self, rows: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Return the penalty on the log acquisition for lying nearer to an edge than the best result does."""
        further = np.nan_to_num((2 * rows - 1) ** 2) - np.nan_to_num((2 * self._best - 1) ** 2)
        return np.asarray(self._edge_weight * np.maximum(further[:, self._has_edges], 0).sum(axis=1))
