"""The expected hypervolume improvement (EHVI; Emmerich et al. 2006). Every objective is minimized.

There are n points on the Pareto front and k objectives. The region that the front does not dominate is cut
into boxes, and the expected gain in each box is a product over the objectives.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ridgewalk.search.losses import Loss

# The reference point lies this far beyond the front, as a share of its extent, so that its ends count.
MARGIN = 1.0


def open_boxes(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return disjoint boxes that fill what a front leaves undominated, as low and high corners (boxes, k).

    `ranks`, shape (n, k), holds each point's place in each objective, from 1 and without ties. In a corner,
    0 stands for minus infinity and n + 1 for the reference point. There is one box for each local upper
    bound (Lacour, Klamroth & Fonseca 2017, algorithm 1 and eq. 2).
    """
    n, k = ranks.shape
    same = np.eye(k, dtype=bool)
    # defining[b, j] is the point that sets bound b in objective j, so the bound is its diagonal.
    defining = (n + 1) * same[None].astype(int)
    for point in ranks:
        hit = (point < defining[:, same]).all(axis=1)
        bound, objective = np.nonzero(point > np.where(same, 0, defining[hit]).max(axis=1))
        lowered = defining[hit][bound]
        lowered[np.arange(len(bound)), objective] = point
        defining = np.concatenate([defining[~hit], lowered])
    return np.triu(defining, 1).max(axis=1), defining[:, same]


class HypervolumeImprovement:
    """The expected gain over some points of losses, shape (n, k), as volume in the objectives' own units."""

    def __init__(self, points: np.ndarray, losses: Sequence[Loss], worst: np.ndarray) -> None:
        import moocore

        front = points[moocore.is_nondominated(points)]
        self._low, self._high = open_boxes(1 + front.argsort(axis=0, kind="stable").argsort(axis=0))
        self._losses, self._knots, self._slopes = losses, [], []
        for column, loss, limit in zip(np.sort(front, axis=0).T, losses, worst, strict=True):
            gaps = loss.gap(column)
            # A front of one point has no extent, so the reference is at least some way out.
            reference = gaps[-1] + MARGIN * max(gaps[-1] - gaps[0], 1.0)
            knots = np.append(column, max(min(loss.image(reference), limit), column[-1]))
            # Between knots the warp is taken as a line, which makes the expectation exact.
            middles = (knots + np.append(knots[0], knots[:-1])) / 2
            self._knots.append(knots)
            self._slopes.append((loss.gap(middles + 1e-4) - loss.gap(middles - 1e-4)) / 2e-4)

    def log_expected(self, predictions: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        """Return the log of the expected gain, given each warped objective's mean and sd at m points.

        The objectives are independent, so a box gains the product of what each side is expected to.
        """
        volumes = np.ones((len(self._low), len(predictions[0][0])))
        nearness = np.zeros(volumes.shape[1])
        for j, (mean, sd) in enumerate(predictions):
            logs = self._losses[j].log_improvement(mean, sd, self._knots[j][:, None])
            pieces = np.diff(np.exp(logs), axis=0, prepend=0.0) * self._slopes[j][:, None]
            reach = np.cumsum(np.vstack([np.zeros_like(mean), np.maximum(pieces, 0)]), axis=0)
            volumes *= reach[self._high[:, j]] - reach[self._low[:, j]]
            nearness += logs[0]
        # Where the gain underflows, the chance of beating the whole front still ranks the points.
        with np.errstate(divide="ignore"):
            return np.asarray(np.maximum(np.log(volumes.sum(axis=0)), nearness - 700))
