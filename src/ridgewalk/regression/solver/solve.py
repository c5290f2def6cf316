"""Minimize |z - r w|² + alpha Σ d w², for one alpha, whatever the rank."""

from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy.linalg import lapack, svd

from ridgewalk.regression.design import Design, require_room
from ridgewalk.regression.extended import Array, row_squares
from ridgewalk.regression.solver.dual import dual_weights
from ridgewalk.regression.solver.factor import Factor, triangle
from ridgewalk.regression.solver.solution import (
    DirectSolution,
    DualSolution,
    Solution,
    TriangleSolution,
    Unseen,
)
from ridgewalk.surrogate.threads import one_blas_thread

# Singular values below this, with columns of length 1, are rounding error. NIST's hardest set
# reaches 2e-10 as raw powers.
_RANK_TOLERANCE = 1e-12
_GRAM_RANK_TOLERANCE = 1e-6
_SAFE_INFLATION = 100.0  # A Gram matrix within this loses about two digits.
_SMALL = 32  # A triangle up to this size is inverted at once.
_WORTH_THREADS = 1_000  # Functions.
_PROBES = 12  # Random vectors, whose solutions stand in for the inverse of a larger one.


def solve(factor: Factor, design: Design, alpha: float) -> Solution:
    """Solve for one alpha."""
    # With no penalty, only a line is sure to need no extended precision on its way to the user's units.
    dual = factor.wide and (alpha or design.slopes)
    if dual and (found := dual_weights(factor, _penalty(factor, design), alpha)):
        return DualSolution(*found, len(factor.r), not alpha, partial(solve_fully, factor, design, alpha))
    return solve_fully(factor, design, alpha)


def _penalty(factor: Factor, design: Design) -> Array:
    return design.penalty(None if design.raw else factor.variance)


def solve_fully(
    factor: Factor, design: Design, alpha: float, gram: Array | None = None
) -> DirectSolution | TriangleSolution:
    """Solve by a route that also leads to the errors. The factor's `gram`, if given, is overwritten."""
    r, z, norms, ridge = factor.r, factor.z, factor.norms, None
    if alpha:
        penalty = _penalty(factor, design)
        if len(penalty) > 2 * len(r) + 100 and (wide := _solve_wide(factor, penalty, alpha)):
            return wide
        ridge = alpha * penalty
        direct = None if gram is None or len(r) <= _SMALL else _penalized_gram(factor, gram, ridge)
        if factor.wide:
            require_room(len(ridge), len(ridge))
            r, z = _reduced(r, z)
        r, z = direct or _stacked(r, z, ridge)
        norms = np.sqrt(norms * norms + ridge)
    noise = design.noise() * factor.weight**0.5
    solution = _solve_square(r, z, norms, ridge)
    if solution and solution.inflation**0.5 * (_RANK_TOLERANCE + _largest(noise / norms)) < 0.1 / len(r):
        return solution
    deficient = _solve_deficient(r, z, norms, _penalty(factor, design), noise, factor.intercept)
    return replace(deficient, ridge=ridge)


def _penalized_gram(factor: Factor, gram: Array, ridge: Array) -> tuple[Array, Array] | None:
    """As `_stacked`, in a quarter of the time, for a factor that has squared the conditioning already."""
    gram.flat[:: len(gram) + 1] += ridge
    upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        return None
    # The intercept's row is unchanged, and is kept apart lest a large mean of y swamp the rest.
    first = int(factor.intercept)
    z = lapack.dtrtrs(upper, factor.r[first:].T @ factor.z[first:], trans=1)[0]
    z[:first] = factor.z[:first]
    return upper, z


def _stacked(r: Array, z: Array, ridge: Array) -> tuple[Array, Array]:
    """Return the factor of the data with one row for each penalized weight."""
    size, root = len(ridge), np.sqrt(ridge)
    # With the penalty on top, a heavily shrunk weight is found as a product and not as a difference.
    if (width := size + z.shape[1]) <= _SMALL:
        both = np.zeros((size + len(r), width), order="F")
        both.flat[: size * (width + 1) : width + 1] = root
        both[size:, :size], both[size:, size:] = r, z
        upper = triangle(both)
        return upper[:size, :size], upper[:size, size:]
    # This routine wakes every BLAS thread for each column, however short, and waits on a busy machine.
    with one_blas_thread() if size < _WORTH_THREADS else nullcontext():
        upper, mirrors, blocks, _ = lapack.dtpqrt(len(r), min(size, 32), np.diag(root).T, r, overwrite_a=True)
        return upper, lapack.dtpmqrt(len(r), mirrors, blocks, np.zeros((size, z.shape[1])), z, trans="T")[0]


def _solve_square(
    r: Array, z: Array, norms: Array, ridge: Array | None = None
) -> DirectSolution | TriangleSolution | None:
    if r.shape[0] != r.shape[1]:
        return None
    r = np.asfortranarray(r)
    weights, singular = lapack.dtrtrs(r, z)
    if singular:
        return None
    if len(r) <= _SMALL:
        root = lapack.dtrtri(r)[0]
        return DirectSolution(weights, root, _inflation(root, norms), ridge=ridge)
    sketch = lapack.dtrtrs(r, _probes(len(r)))[0]
    return TriangleSolution(weights, r, sketch, _inflation(sketch, norms), ridge)


@lru_cache(maxsize=8)
def _probes(size: int) -> Array:
    return np.random.default_rng(0).normal(0, _PROBES**-0.5, (size, _PROBES))


def _inflation(root: Array, norms: Array) -> float:
    return _largest(row_squares(root) * norms * norms)


def _largest(values: Array) -> float:
    return float(values[values.argmax()])  # A fifth of the time of max(), on a few values.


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
    inner = _solve_square(*_reduced(r @ lift, z), np.ones(lift.shape[1]))
    if inner is None:
        raise ValueError('The columns differ too much in scale for penalty="raw". Use penalty="scaled".')
    root = lift @ inner.root
    return DirectSolution(lift @ inner.weights, root, _inflation(root, norms), unseen)


def _reduced(r: Array, z: Array) -> tuple[Array, Array]:
    """Return the same problem with r made triangular."""
    size = r.shape[1]
    upper = triangle(np.hstack([r, z]))[:size]
    return upper[:, :size], upper[:, size:]


def _solve_wide(factor: Factor, penalty: Array, alpha: float) -> DirectSolution | None:
    """Solve within the span of the rows, where the answer lies, so that nothing is size × size.

    Returns None if the rows cannot fix the unpenalized functions.
    """
    varying = factor.variance > 0
    varying[0] |= factor.intercept
    free = np.flatnonzero((penalty == 0) & varying)
    if len(free) > len(factor.r):
        return None
    scale = (penalty > 0) / np.sqrt(np.where(penalty > 0, penalty, 1))
    # The first row holds the means, which a free intercept absorbs, so only the others pull on the rest.
    first = int(factor.intercept and len(factor.r) > 1)
    span, upper = _row_span((factor.r[first:] * scale).T, penalty > 0)
    rows = np.vstack([(factor.r[:first] * scale) @ span, upper.T])
    ones = np.append(np.zeros(len(free)), np.ones(len(upper)))
    r, z = _stacked(*_reduced(np.hstack([factor.r[:, free], rows]), factor.z), alpha * ones)
    norms = np.linalg.norm(r, axis=0)
    inner = _solve_square(r, z, norms)
    if inner is None or not inner.inflation < _RANK_TOLERANCE**-2:
        inner = _solve_deficient(r, z, norms, ones, 0 * ones, factor.intercept)
        if inner.undetermined and len(free) > factor.intercept:
            return None

    def lifted(small: Array) -> Array:
        whole = span @ small[len(free) :]
        whole *= scale[:, None]
        whole[free] = small[: len(free)]
        return np.asarray(whole)

    means = factor.r[0] / factor.r[0, 0] if first else np.zeros(len(penalty))
    unseen = Unseen(means, scale, span, 1 / alpha)
    return DirectSolution(lifted(inner.weights), lifted(inner.root), inner.inflation, unseen, alpha * penalty)


def _row_span(rows: Array, used: Array) -> tuple[Array, Array]:
    """Return Q and R of rows (size, n), which is zero where not `used`: by Cholesky where that is safe."""
    gram = rows.T @ rows
    upper, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = lapack.dtrtri(upper)[0]
        if _inflation(inverse, np.sqrt(gram.diagonal())) < _SAFE_INFLATION:
            return rows @ inverse, upper
    own, upper = np.linalg.qr(rows[used])
    span = np.zeros((len(rows), own.shape[1]))
    span[used] = own
    return span, upper
