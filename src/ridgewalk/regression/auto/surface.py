"""A Gaussian surface over several columns, with a width for each."""

from dataclasses import replace
from typing import Any

import numpy as np

from ridgewalk.regression.auto.evidence import Candidate, Group, inverse_root
from ridgewalk.regression.bases import Gaussian
from ridgewalk.regression.bases.gaussian import JITTER, Bumps
from ridgewalk.regression.extended import Array
from ridgewalk.space import Real

_TRIAL_CENTERS = 60
_STEPS = 10
_CROWDED = 0.4  # The share of its centers that a surface may use up before it gets more.
_ROWS_WORTH_A_STUDY = 1_000
_STUDY_TRIALS = 6


class SurfaceSearch:
    """Adds a surface to a candidate, and climbs the marginal likelihood in its widths."""

    def __init__(self, base: Candidate, columns: list[int]) -> None:
        self.base, self.problem, self.columns = base, base.problem, columns
        data = self.problem.data
        bend = [None if data.columns[j].categories else _bend(data.column(j)) for j in columns]
        self.basis = Gaussian(1, 1.0, bend=bend if any(bend) else None, columns=columns)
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
            best = self._with(bumps, best.penalties)[0].tuned(2)
        if bumps.size > _TRIAL_CENTERS and rows >= _ROWS_WORTH_A_STUDY:
            return self._rescaled(best, bumps)
        return best

    def _place(self, widths: Array, count: int) -> Bumps:
        bumps = replace(self.blank, width=widths)
        return replace(bumps, centers=bumps.spread(self.problem.data.X, count))

    def _with(self, bumps: Bumps, penalties: Array) -> tuple[Candidate, Array, Array, Array]:
        """Return the candidate with these bumps, and their values, overlap and whitening."""
        values, overlap = bumps.values(self.problem.data.X), bumps.overlap()
        rows = len(self.points)
        mix = inverse_root(overlap + JITTER * np.eye(bumps.size)) / np.sqrt(rows)
        basis = self.basis.copy()
        basis.centers, basis.width = bumps.centers, bumps.width.tolist()
        whitened = self.problem.centred(mix.T @ values)
        group = Group(basis, "surface", tuple(self.columns), whitened, rows * self.problem.mean_weight)
        return self.base.plus([group]).at(penalties), values, overlap, mix

    def attempt(self, bumps: Bumps, penalties: Array) -> tuple[Candidate, Array]:
        """Return the candidate with these bumps, and half the slope of its deviance in each log width."""
        candidate, values, overlap, mix = self._with(bumps, penalties)
        own = slice(-bumps.size, None)
        root, weights = mix @ candidate.root[own, own], mix @ candidate.weights[own]
        targets, scaled = len(candidate.misfit), weights * candidate.precisions
        # The deviance's derivatives in the bumps' values at the rows, and in their overlap.
        by_value = targets * (root @ candidate.root[:, own].T) @ candidate.values
        by_value -= np.dot(scaled, candidate.residuals.T)
        by_value *= values * self.problem.root
        by_overlap = penalties[-1] * (scaled @ weights.T + targets * root @ root.T) - targets * mix @ mix.T
        by_overlap *= overlap * (len(self.points) / 2)
        centers = bumps.coordinates(bumps.centers)
        slope = _distance_sums(by_value, centers, self.points, bumps)
        return candidate, slope + _distance_sums(by_overlap, centers, centers, bumps)

    def _climb(self) -> tuple[Candidate, Bumps]:
        bumps = self._place(self.spread * len(self.columns) ** 0.5, _TRIAL_CENTERS)
        start = self._with(bumps, np.append(self.base.penalties, 0.01))[0].tuned(2)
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
            candidate = self._with(scaled, best.penalties)[0].tuned(3)
            # Rounding keeps the search on one course whatever the units.
            study.tell(trial, round(candidate.deviance - start.deviance, 1))
            best = min(best, candidate, key=lambda found: found.deviance)
        return best


def _bend(x: Array) -> tuple[float, float] | None:
    """Return the asinh that best evens out a column with a long tail on one side, if it needs one."""
    u = (x - x.min()) / np.ptp(x)
    skew = _skew(u[None])[0]
    if abs(skew) < 1 or len(np.unique(x)) < 5:
        return None
    scales = 0.5 ** np.arange(1, 12)
    skews = np.abs(_skew(np.arcsinh((1 - u if skew < 0 else u) / scales[:, None])))
    scale = scales[np.argmax(skews < max(skews.min() + 0.1, 0.3))]
    return float(x.max() if skew < 0 else x.min()), float(scale * np.ptp(x))


def _skew(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    squares = centred * centred
    return np.asarray((squares * centred).mean(axis=1) / squares.mean(axis=1) ** 1.5)


def _distance_sums(weights: Array, centers: Array, points: Array, bumps: Bumps) -> Array:
    """Return Σ weights × (squared distance in widths) over all pairs, for each column."""
    a, b = ((rows - centers.mean(axis=0)) / bumps.width for rows in (centers, points))
    sums = weights.sum(axis=1) @ a**2 + weights.sum(axis=0) @ b**2 - 2 * (a * (weights @ b)).sum(axis=0)
    for j in np.flatnonzero(bumps.labelled):
        sums[j] = np.vdot(weights, centers[:, j, None] != points[:, j]) / bumps.width[j] ** 2
    return np.asarray(sums)
