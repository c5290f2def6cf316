"""Propose a step, a narrow peak or a steep end, and fit its place and shape beside a model's other terms.

With P the matrix that takes y to the model's weighted residuals, a further function f with a free height
lowers the squares by (fᵀPy)² / fᵀPf. Its shape parameters are fitted to that by Gauss-Newton, and
integrated out by Laplace's method. They are in units of their prior standard deviations.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate, Component
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.priors import FEATURE_COST, POWER_LAW_COST, TERM_COST
from ridgewalk.regression.auto.problem import NOISE_FLOOR
from ridgewalk.regression.bases.shapes import Peak, PowerLaw, Shape, Step
from ridgewalk.regression.criteria import Hyperprior, QuadraticModel, posterior_mode
from ridgewalk.regression.extended import Array, row_squares

_FEWEST_VALUES = 8  # A column with fewer distinct values has a knot at each, so the spline fits any feature.
_STEPS_TRIED = 3
# Starts for a peak: narrow, flat-topped, and wider, where the worst row may lie on its flank.
_PEAKS = [(a, *form) for a in (-1, 0, 1) for form in ((-1, 0), (0.3, 1))]
_PEAKS += [(a, 0.3, 0) for a in (-2.5, 0, 2.5)]
_END = 0.1  # A row within this share of the range from an end may belong to a steep end.
_PROMISE = 0.6  # A first guess is worth fitting if it gains this share of its cost.
_POLISHES = 4
_NUDGE = 1e-5
_CEILING = 100.0  # Beyond the data, intervals allow a power law to reach this many times its last value.


@dataclass(frozen=True)
class _Guess:
    column: int
    shape: Callable[..., Shape]
    start: tuple[float, ...]
    cost: float


def _step(middle: float, gap: float, a: float, b: float) -> Shape:
    return Step(middle + a * gap / 2, gap / 4 * math.exp(1.5 * b))


def _peak(middle: float, spacing: float, a: float, b: float, c: float) -> Shape:
    return Peak(middle + a * spacing / 2, spacing * math.exp(0.7 * b), 2 * math.exp(0.5 * c))


def _power_law(end: float, span: float, a: float, b: float) -> Shape:
    # The median is 1 / x from a thirtieth of the range away. No power grows faster than a line.
    width = span / 30 * math.exp(2 * a)
    return PowerLaw(end - width, width, 1 - 2 * math.exp(0.7 * b))


def _guesses(catalog: Catalog, model: Candidate, j: int, worst: int) -> Iterator[_Guess]:
    """Yield steps where the summed residuals turn, and peaks and steep ends at the worst row."""
    x, weights = catalog.data.column(j), model.problem.weights
    values, where = catalog.levels(j)
    anywhere = FEATURE_COST + 2 * math.log(len(values))
    sums = np.array([np.bincount(where, row * weights).cumsum()[1:-2] for row in model.residuals])
    for i in 1 + np.argsort(row_squares(sums.T).round(12))[-_STEPS_TRIED:]:  # Two values lie on either side.
        low, high = values[i : i + 2].tolist()
        yield _Guess(j, partial(_step, (low + high) / 2, high - low), (0, 0), anywhere)
    if catalog.point_mass:  # Every row off it would be a peak.
        return
    near = values[max(where[worst] - 2, 0) : where[worst] + 3]
    peak = partial(_peak, float(x[worst]), float(np.diff(near).mean()))
    if 0 < where[worst] < len(values) - 1:
        yield from (_Guess(j, peak, start, anywhere) for start in _PEAKS)
    end, other = sorted(values[[0, -1]].tolist(), key=lambda end: abs(end - x[worst]))
    if abs(end - x[worst]) <= _END * abs(other - end):
        law = partial(_power_law, end, other - end)
        yield from (_Guess(j, law, (a, b), POWER_LAW_COST) for a in (-1, 0, 0.7) for b in (-0.7, 0.5))


class _AddedTerm:
    """What further functions would add to a model, at its present variances."""

    def __init__(self, catalog: Catalog, model: Candidate) -> None:
        self.catalog, self.problem, self.values = catalog, model.problem, model.values
        self.root = model.mode.root * model.mode.scale[:, None]
        self.PY = model.residuals * model.problem.weights
        self.squares, self.dof = float(np.vdot(self.PY, model.problem.Y)), len(self.PY) * model.problem.dof
        self.floor = NOISE_FLOOR * self.PY.size

    def _at(self, guess: _Guess, *at: float) -> Array:
        return guess.shape(*at).at(self.catalog.data.column(guess.column))

    def _products(self, F: Array) -> tuple[Array, Array]:
        """Return FPFᵀ and FPY, for functions (m, n). One that the model already holds explains nothing."""
        weighted = self.problem.centred(F) * self.problem.weights
        known, whole = weighted @ self.values.T @ self.root, F @ weighted.T
        return whole + np.diag(NOISE_FLOOR * whole.diagonal() + 1e-100) - known @ known.T, F @ self.PY.T

    def gains(self, guesses: list[_Guess], row: int) -> Array:
        """Return the fall in deviance at the start of each guess, and then from freeing one row."""
        F = [self._at(guess, *guess.start) for guess in guesses] + [np.arange(self.PY.shape[1]) == row]
        cross, along = self._products(np.array(F))
        left = np.maximum(self.squares - row_squares(along) / np.abs(cross.diagonal()), 0)
        return np.asarray(self.dof * np.log((self.squares + self.floor) / (left + self.floor)))

    def _slope(self, guess: _Guess, theta: Array) -> QuadraticModel:
        nudges = _NUDGE * np.eye(len(theta))[:, 1:]
        F = np.array([self._at(guess, *at) for at in (theta[1:] + nudges).tolist()])
        F[1:] = (F[1:] - F[0]) / _NUDGE
        cross, along = self._products(F)
        heights = along[0] / abs(cross[0, 0])
        left = max(self.squares - along[0] @ heights, 0) + self.floor
        information = np.eye(len(theta))
        information[1:, 1:] = cross[1:, 1:] - np.outer(cross[0, 1:], cross[0, 1:]) / abs(cross[0, 0])
        gradient = np.append(0, (np.outer(cross[0, 1:], heights) - along[1:]) @ heights)
        precision = 2 * self.dof / left
        information[1:, 1:] *= precision * heights @ heights
        return QuadraticModel(self.dof * math.log(left), precision * gradient, information)

    def fitted(self, guess: _Guess) -> tuple[float, _Guess, Component]:
        """Return the deviance at the likeliest shape, with its costs; the guess there; and its term."""
        # The noise is profiled out, so its entry of θ is unused.
        theta = np.array([0.0, *guess.start])
        prior = Hyperprior(0 * theta, np.diag(np.arange(len(theta)) > 0) * 1.0)
        theta, slope = posterior_mode(partial(self._slope, guess), theta, prior, 25)
        cost = guess.cost + prior.deviance(theta) + prior.occam_factor(slope.information)
        sizes, axes = np.linalg.eigh((prior.precision + slope.information / 2)[1:, 1:])
        moves = axes.T / np.sqrt(np.maximum(sizes, 1))[:, None]
        places = (theta[1:] + np.vstack([0 * sizes, moves, -moves])).tolist()
        basis, *others = (replace(guess.shape(*at), columns=[guess.column]) for at in places)
        others += [replace(basis, ceiling=_CEILING)] if isinstance(basis, PowerLaw) else []
        term = self.catalog.component("feature", basis, cost=cost)
        term = replace(term, tuned_size=len(sizes), variants=tuple(others))
        return slope.deviance + cost, replace(guess, start=tuple(places[0])), term


def with_feature(catalog: Catalog, model: Candidate, columns: list[int]) -> Candidate | None:
    """Return the model with the likeliest further feature along these columns, if any shows promise."""
    columns = [j for j in columns if catalog.distinct[j] >= _FEWEST_VALUES]
    if not columns or model.noise < 10 * NOISE_FLOOR:
        return None
    added, which = _AddedTerm(catalog, model), 2 * math.log(len(catalog.numbers))
    # Beside other columns, the rows at one value of this one often share something else, such as a batch.
    rarity = model.curves + math.log2(len(catalog.numbers))
    worst = int(np.argmax((model.left_out.errors * model.residuals.T).sum(axis=1) * model.problem.weights))
    guesses = [guess for j in columns for guess in _guesses(catalog, model, j, worst)]
    *gains, lone = added.gains(guesses, worst)
    best: dict[type[Shape], tuple[float, _Guess]] = {}
    for gain, guess in zip(gains, guesses, strict=True):
        kind, cost = type(guess.shape(*guess.start)), rarity * (guess.cost + which)
        # A peak must explain more than its highest row, which a gross error would explain as well.
        if (surplus := gain - max(_PROMISE * cost, (kind is Peak) * lone)) > best.get(kind, (0, None))[0]:
            best[kind] = surplus, replace(guess, cost=cost)
    if not best:
        return None
    _, guess, term = min((added.fitted(guess) for _, guess in best.values()), key=lambda found: found[0])
    # The other terms had bent toward the feature. Once they are refitted, it can be placed more exactly.
    found = model.plus([term]).tuned()
    for _ in range(_POLISHES):
        before, rest = found, found.without([term])
        _, guess, term = _AddedTerm(catalog, rest).fitted(guess)
        found = rest.plus([term]).tuned()
        if found.score > before.score - TERM_COST:
            break
    return found


def with_shape_uncertainty(catalog: Catalog, model: Candidate) -> Candidate:
    """Return the model with each feature's variants, any of which may take over its height."""
    for term in model.of_kind("feature"):
        size = np.mean(model.effect([term]) ** 2) + NOISE_FLOOR
        model = model.plus([catalog.component("variant", basis) for basis in term.variants], size)
    return model
