"""Minimize |z - r w|² + alpha Σ d w², for one alpha, whatever the rank."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, svd

from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import Array
from ridgewalk.regression.solver.factor import Factor, triangle, very_wide

# Singular values below this, with columns of length 1, are rounding error. NIST's hardest set
# reaches 2e-10 as raw powers.
_RANK_TOLERANCE = 1e-12
_GRAM_RANK_TOLERANCE = 1e-6
# A combination is determined by the data if no more than this share of it lies outside their span.
_OUTSIDE = 1e-6
_SAFE_INFLATION = 100.0  # A Gram matrix within this loses about two digits.


@dataclass(frozen=True)
class Unseen:
    """The directions of w that the data say nothing about: all but the span of `seen`."""

    means: Array  # (size,): what the intercept absorbs of each function.
    scale: Array  # (size,): multiplies a functional to give coordinates in which `seen` is orthonormal.
    seen: Array  # (size, rank)
    variance: float  # The penalty's prior variance there; infinite with no penalty.

    def lift(self, coordinates: Array) -> Array:
        """Return the weights (size, m) that have these coordinates."""
        weights = coordinates * self.scale[:, None]
        weights[0] -= self.means @ weights
        return np.asarray(weights)

    def variance_of(self, outside: Array, whole: Array) -> Array:
        """Return the variance of functionals, given their squared length in all and outside the span."""
        if np.isfinite(self.variance):
            return outside * self.variance
        return np.where(outside > _OUTSIDE**2 * whole, np.inf, 0.0)

    def added_variance(self, functionals: Array) -> Array:
        """Return the variance that the data leave open in each row of functionals (m, size)."""
        coordinates = (functionals - functionals[:, :1] * self.means) * self.scale
        outside = coordinates - (coordinates @ self.seen) @ self.seen.T
        return self.variance_of((outside**2).sum(axis=1), ((functionals * self.scale) ** 2).sum(axis=1))


@dataclass(frozen=True)
class DirectSolution:
    """The weights (size, targets), whose covariance is σ² root rootᵀ, plus what is unseen."""

    weights: Array
    root: Array
    inflation: float  # The largest variance inflation factor, a measure of the Gram matrix's conditioning.
    unseen: Unseen | None = None
    ridge: Array | None = None  # alpha × d

    @property
    def undetermined(self) -> bool:
        return self.unseen is not None and not np.isfinite(self.unseen.variance)


@dataclass(frozen=True)
class WideSolution:
    """The same, from a solution in the span of the rows. Its errors are costly, so they wait until read."""

    inner: DirectSolution  # The unpenalized weights, then coordinates along span @ mix.
    span: Array
    mix: Array | None
    means: Array
    scale: Array
    penalty: Array
    alpha: float
    undetermined = False

    def _lifted(self, small: Array) -> Array:
        free = np.flatnonzero(self.penalty == 0)
        along = small[len(free) :]
        lifted = self.span @ (along if self.mix is None else self.mix @ along)
        lifted *= self.scale[:, None]
        lifted[free] = small[: len(free)]
        return np.asarray(lifted)

    @cached_property
    def weights(self) -> Array:
        return self._lifted(self.inner.weights)

    @cached_property
    def root(self) -> Array:
        return self._lifted(self.inner.root)

    @cached_property
    def unseen(self) -> Unseen:
        seen = self.span if self.mix is None else self.span @ self.mix
        return Unseen(self.means, self.scale, seen, 1 / self.alpha)

    @property
    def inflation(self) -> float:
        return self.inner.inflation

    @property
    def ridge(self) -> Array:
        return self.alpha * self.penalty

    @property
    def well_conditioned(self) -> bool:
        """Whether neither step can have lost over two digits; the inner one, by QR, loses half as many."""
        return self.mix is not None and self.inflation < _SAFE_INFLATION**2


Solution = DirectSolution | WideSolution


def solve(factor: Factor, design: Design, alpha: float) -> Solution:
    """Solve for one alpha."""
    r, z, norms, ridge = factor.r, factor.z, factor.norms, None
    if alpha:
        penalty = design.penalty(factor.variance)
        if very_wide(*r.shape):
            return _solve_wide(factor, penalty, alpha)
        ridge = alpha * penalty
        r, z = _stacked(r, z, ridge)
        norms = np.sqrt(norms * norms + ridge)
    noise = design.noise() * factor.weight**0.5
    solution = _solve_square(r, z, norms, ridge)
    if solution and solution.inflation**0.5 * (_RANK_TOLERANCE + (noise / norms).max()) < 0.1 / len(r):
        return solution
    solution = _solve_deficient(r, z, norms, design.penalty(factor.variance), noise, factor.intercept)
    return replace(solution, ridge=ridge)


def _stacked(r: Array, z: Array, ridge: Array) -> tuple[Array, Array]:
    """Return the factor of the data with one row for each penalized weight."""
    size, width = len(ridge), len(ridge) + z.shape[1]
    data, prior = np.zeros((width, width), order="F"), np.zeros((width, width), order="F")
    data[: len(r), :size], data[: len(r), size:] = r, z
    np.fill_diagonal(prior[:size], np.sqrt(ridge))
    # With the penalty on top, a heavily shrunk weight is found as a product and not as a difference.
    upper = lapack.dtpqrt(width, min(width, 32), prior, data, overwrite_a=True, overwrite_b=True)[0]
    return upper[:size, :size], upper[:size, size:]


def _solve_square(r: Array, z: Array, norms: Array, ridge: Array | None = None) -> DirectSolution | None:
    if r.shape[0] != r.shape[1]:
        return None
    root, singular = lapack.dtrtri(r)
    if singular:
        return None
    return DirectSolution(lapack.dtrtrs(r, z)[0], root, _inflation(root, norms), ridge=ridge)


def _inflation(root: Array, norms: Array) -> float:
    return float((np.einsum("ij,ij->i", root, root) * norms * norms).max())


def _span(r: Array, norms: Array, noise: Array, intercept: bool, tolerance: float) -> tuple[Array, Array]:
    """Return a scale for each function, and an orthonormal basis of the centred, scaled rows."""
    scale = 1 / np.where(norms > 0, norms, 1)
    centred = r[int(intercept) :] * scale
    if not centred.size:
        return scale, np.zeros((len(norms), 0))
    _, values, directions = svd(
        centred, full_matrices=False, lapack_driver="gesvd" if len(r) < 50 else "gesdd"
    )
    floor = tolerance * max(values[0], 1) + 2 * np.abs(directions) @ (noise * scale)
    seen = directions[values > floor].T
    seen[np.linalg.norm(centred, axis=0) < tolerance] = 0
    return scale, seen


def rank(factor: Factor, noise: Array) -> int:
    """Return the number of independent functions, the intercept included."""
    tolerance = _GRAM_RANK_TOLERANCE if factor.from_gram else _RANK_TOLERANCE
    seen = _span(factor.r, factor.norms, noise * factor.weight**0.5, factor.intercept, tolerance)[1]
    return int(seen.shape[1]) + factor.intercept


def _solve_deficient(
    r: Array, z: Array, norms: Array, penalty: Array, noise: Array, intercept: bool
) -> DirectSolution:
    """Of all the weights that fit equally well, return those with the least penalty."""
    scale, seen = _span(r, norms, noise, intercept, _RANK_TOLERANCE)
    cost = np.sqrt(penalty) * scale
    # Unpenalized functions are far cheaper than any other, and equally so.
    cost = np.where(cost > 0, cost, 1e-4 * cost[cost > 0].min() if cost.any() else 1.0)
    lift = np.linalg.qr(seen / cost[:, None])[0] * (scale / cost)[:, None] if seen.size else seen
    lift[~seen.any(axis=1)] = 0
    if intercept:
        lift = np.column_stack([np.eye(len(norms), 1), lift])
    complete = lift.shape[1] == len(norms)
    means = r[0] / r[0, 0] if intercept else np.zeros(len(norms))
    unseen = None if complete else Unseen(means, scale, seen, np.inf)
    if not lift.size:
        return DirectSolution(np.zeros((len(norms), z.shape[1])), lift, 1.0, unseen)
    if complete:
        lift = np.eye(len(norms))
    inner = _solve_square(*_reduced(r, z, lift), np.ones(lift.shape[1]))
    if inner is None:
        raise ValueError('The columns differ too much in scale for penalty="raw". Use penalty="scaled".')
    root = lift @ inner.root
    return DirectSolution(lift @ inner.weights, root, _inflation(root, norms), unseen)


def _reduced(r: Array, z: Array, lift: Array) -> tuple[Array, Array]:
    """Return the factor for weights of the form lift @ u."""
    size = lift.shape[1]
    upper = triangle(np.hstack([r @ lift, z]))[:size]
    return upper[:, :size], upper[:, size:]


def _solve_wide(factor: Factor, penalty: Array, alpha: float) -> WideSolution:
    """Solve within the span of the rows, where the answer lies, so that nothing is size × size."""
    free = np.flatnonzero(penalty == 0)
    scale = (penalty > 0) / np.sqrt(np.where(penalty > 0, penalty, 1))
    # The first row holds the means, which a free intercept absorbs, so only the others pull on the rest.
    first = int(factor.intercept and len(factor.r) > 1)
    span, mix, upper = _row_span((factor.r[first:] * scale).T, penalty > 0)
    top = (factor.r[:first] * scale) @ span
    rows = np.vstack([top if mix is None else top @ mix, upper.T])
    ones = np.append(np.zeros(len(free)), np.ones(len(upper)))
    reduced = triangle(np.hstack([factor.r[:, free], rows, factor.z]))[: len(ones)]
    r, z = _stacked(reduced[:, : len(ones)], reduced[:, len(ones) :], alpha * ones)
    norms = np.linalg.norm(r, axis=0)
    inner = _solve_square(r, z, norms)
    if inner is None or inner.inflation > _RANK_TOLERANCE**-2:
        inner = _solve_deficient(r, z, norms, ones, 0 * ones, factor.intercept)
    means = factor.r[0] / factor.r[0, 0] if first else np.zeros(len(penalty))
    return WideSolution(inner, span, mix, means, scale, penalty, alpha)


def _row_span(rows: Array, used: Array) -> tuple[Array, Array | None, Array]:
    """Return span, mix and R, where rows (size, n), which is zero where not `used`, is (span @ mix) R.

    That is Cholesky's QR where it is safe. Otherwise span is Householder's Q, and there is no mix.
    """
    gram = rows.T @ rows
    upper, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = lapack.dtrtri(upper)[0]
        if _inflation(inverse, np.sqrt(gram.diagonal())) < _SAFE_INFLATION:
            return rows, inverse, upper
    own, upper = np.linalg.qr(rows[used])
    span = np.zeros((len(rows), own.shape[1]))
    span[used] = own
    return span, None, upper
