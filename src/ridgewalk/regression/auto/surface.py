"""A Gaussian surface over several columns, with a width for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.linalg import blas

from ridgewalk.regression.auto.evidence import Candidate, Group, Problem, inverse_root
from ridgewalk.regression.auto.tails import bend
from ridgewalk.regression.bases import Gaussian
from ridgewalk.regression.bases.gaussian import JITTER, Bumps
from ridgewalk.regression.data import row_blocks
from ridgewalk.regression.extended import Array
from ridgewalk.space import Real

_TRIAL_CENTERS = 60
_STEPS = 10
_CROWDED = 0.4  # The share of its centers that a surface may use up before it gets more.
_ROWS_WORTH_A_STUDY = 1_000
_STUDY_TRIALS = 3


@dataclass(frozen=True, eq=False)
class Surface(Group):
    """Whitened bumps. On a long table they are made a block at a time, and `values` holds no rows."""

    mix: Array
    means: Array
    root: Array
    plain: Callable[[slice], Array]  # The bumps themselves at some rows.

    @classmethod
    def of(cls, basis: Gaussian, bumps: Bumps, problem: Problem) -> "Surface":
        X, root = problem.data.X, problem.root
        blocks = row_blocks(len(X), bumps.size)
        held = bumps.values(X) if len(blocks) == 1 else None

        def plain(rows: slice) -> Array:
            return bumps.values(X[rows]) if held is None else held[:, rows]

        mix = inverse_root(bumps.overlap() + JITTER * np.eye(bumps.size)) / np.sqrt(len(X))
        means = np.sum([plain(rows) @ root[rows] ** 2 for rows in blocks], axis=0) / len(X)
        none, unit = np.empty((bumps.size, 0)), len(X) * problem.mean_weight
        surface = cls(basis, "surface", tuple(bumps.columns.tolist()), none, unit, mix, means, root, plain)
        return surface if held is None else replace(surface, values=surface.block(blocks[0]))

    def block(self, rows: slice) -> Array:
        if self.values.size:
            return self.values[:, rows]
        centred = self.plain(rows) - self.means[:, None]
        centred *= self.root[rows]
        return np.asarray(blas.dtrmm(1.0, self.mix, centred.T, side=1, overwrite_b=True).T)


class SurfaceSearch:
    """Adds a surface to a candidate, and climbs the marginal likelihood in its widths."""

    def __init__(self, base: Candidate, columns: list[int]) -> None:
        self.base, self.problem, self.columns = base, base.problem, columns
        data = self.problem.data
        bends = [None if data.columns[j].categories else bend(data.column(j)) for j in columns]
        self.basis = Gaussian(1, 1.0, bend=bends if any(bends) else None, columns=columns)
        self.blank = self.basis.unplaced(columns, data)
        self.points = self.blank.coordinates(data.X[:, columns])
        self.spread = np.where(self.blank.labelled, 0.5, self.points.std(axis=0))

    def best(self) -> Candidate:
        """Fit the widths with few centers, where slopes are cheap, then add centers while they are used."""
        best, bumps = self._climb()
        rows = len(self.points)
        most, count = min(rows, max(200, min(rows // 8, 500))), _TRIAL_CENTERS
        while best.freedom[-1] > _CROWDED * count and bumps.size == count < most:
            count = min(int(3.4 * count), most)
            bumps = self._place(bumps.width, count)
            best = self._with(bumps, best.penalties).tuned(2)
        if bumps.size > _TRIAL_CENTERS and rows >= _ROWS_WORTH_A_STUDY:
            return self._rescaled(best, bumps)
        return best

    def _place(self, widths: Array, count: int) -> Bumps:
        bumps = replace(self.blank, width=widths)
        return replace(bumps, centers=bumps.spread(self.problem.data.X, count))

    def _with(self, bumps: Bumps, penalties: Array) -> Candidate:
        """Return the candidate with these bumps."""
        basis = self.basis.copy()
        basis.centers, basis.width = bumps.centers, bumps.width.tolist()
        return self.base.plus([Surface.of(basis, bumps, self.problem)]).at(penalties)

    def attempt(self, bumps: Bumps, penalties: Array) -> tuple[Candidate, Array]:
        """Return the candidate with these bumps, and half the slope of its deviance in each log width."""
        candidate = self._with(bumps, penalties)
        surface, own = cast(Surface, candidate.groups[-1]), slice(-bumps.size, None)
        mix, centers = surface.mix, bumps.coordinates(bumps.centers)
        root, weights = mix @ candidate.root[own, own], mix @ candidate.weights[own]
        targets, scaled = len(candidate.misfit), weights * candidate.precisions
        # The deviance's derivatives in the bumps' overlap, and in their values at the rows.
        by_overlap = penalties[-1] * (scaled @ weights.T + targets * root @ root.T) - targets * mix @ mix.T
        by_overlap *= bumps.overlap() * (len(self.points) / 2)
        slope = _distance_sums(by_overlap, centers, centers, bumps)
        by_function = targets * (root @ candidate.root[:, own].T) + scaled @ candidate.weights.T
        for rows, values in candidate.blocks():
            by_value = by_function @ values
            by_value -= np.dot(scaled, self.problem.Y[rows].T)
            by_value *= surface.plain(rows)
            by_value *= self.problem.root[rows]
            slope += _distance_sums(by_value, centers, self.points[rows], bumps)
        return candidate, slope

    def _climb(self) -> tuple[Candidate, Bumps]:
        bumps = self._place(self.spread * len(self.columns) ** 0.5, _TRIAL_CENTERS)
        start = self._with(bumps, np.append(self.base.penalties, 0.01)).tuned(2)
        current, slope = self.attempt(bumps, start.better_penalties())
        best, steps = (current, bumps), np.full(len(slope), 0.4)
        for step in range(_STEPS):
            hopeless = step == 2 and best[0].deviance > self.base.deviance - 2
            if hopeless or (step > 1 and np.abs(slope * steps).sum() < 0.5):
                break
            # Steps of a set size, grown while the slope keeps its sign (Rprop), are blind to rounding.
            widths = bumps.width * np.exp(-steps * np.sign(slope.round(6)))
            widths = np.clip(widths, 0.05 * self.spread, 50 * self.spread)
            bumps = self._place(widths, _TRIAL_CENTERS) if step == 3 else replace(bumps, width=widths)
            before = slope
            current, slope = self.attempt(bumps, current.better_penalties())
            steps = np.minimum(steps * np.where(slope.round(6) * before.round(6) > 0, 1.2, 0.5), 0.8)
            if current.deviance < best[0].deviance:
                best = current, bumps
        return best

    def _rescaled(self, start: Candidate, bumps: Bumps) -> Candidate:
        """Let a Study scale all the widths together, as more centers can carry narrower bumps."""
        from ridgewalk.study import Study

        best = start
        study = Study({"scale": Real(0.25, 1.25, log=True)}, direction="minimize", seed=0)
        study.add({"scale": 1.0}, 0.0)
        for _ in range(_STUDY_TRIALS):
            trial: Any = study.ask()
            scaled = replace(bumps, width=bumps.width * trial.params["scale"])
            candidate = self._with(scaled, best.penalties).tuned(3)
            # Rounding keeps the search on one course whatever the units.
            study.tell(trial, round(candidate.deviance - start.deviance, 1))
            best = min(best, candidate, key=lambda found: found.deviance)
        return best


def _distance_sums(weights: Array, centers: Array, points: Array, bumps: Bumps) -> Array:
    """Return Σ weights × (squared distance in widths) over all pairs, for each column."""
    a, b = ((rows - centers.mean(axis=0)) / bumps.width for rows in (centers, points))
    sums = weights.sum(axis=1) @ a**2 + weights.sum(axis=0) @ b**2 - 2 * (a * (weights @ b)).sum(axis=0)
    for j in np.flatnonzero(bumps.labelled):
        sums[j] = np.vdot(weights, centers[:, j, None] != points[:, j]) / bumps.width[j] ** 2
    return np.asarray(sums)
