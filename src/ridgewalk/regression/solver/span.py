"""Solve a penalized problem of far more functions than rows, in an orthonormal basis of the rows.

By the representer theorem, the penalized weights lie in the span of the rows once those are scaled by D^-½.
The problem is solved there and lifted back (Hastie & Tibshirani, 2004).
"""

import numpy as np
from scipy.linalg import lapack

from ridgewalk.regression.extended import Array
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.solution import NullSpace, Solution
from ridgewalk.regression.solver.svd import RANK_TOLERANCE, solve_deficient
from ridgewalk.regression.solver.triangular import inflation, reduced, solve_triangular, stacked

_SAFE_INFLATION = 100.0  # A Gram matrix within this loses about two digits.


def solve_in_span(factor: Factor, penalty: Array, alpha: float) -> Solution | None:
    """Solve within the span of the rows, where the answer lies, so that nothing is size × size.

    Returns None if the rows cannot fix the unpenalized functions.
    """
    varying = factor.variance > 0
    varying[0] |= factor.intercept
    free = np.flatnonzero((penalty == 0) & varying)
    if len(free) > len(factor.r):
        return None
    scale = (penalty > 0) / np.sqrt(np.where(penalty > 0, penalty, 1))
    # The first row holds the means, which a free intercept absorbs, so only the others affect the penalized
    # weights.
    first = int(factor.intercept and len(factor.r) > 1)
    span, upper = _row_span((factor.r[first:] * scale).T, penalty > 0)
    rows = np.vstack([(factor.r[:first] * scale) @ span, upper.T])
    ones = np.append(np.zeros(len(free)), np.ones(len(upper)))
    r, z = stacked(*reduced(np.hstack([factor.r[:, free], rows]), factor.z), alpha * ones)
    norms = np.linalg.norm(r, axis=0)
    inner = solve_triangular(r, z, norms)
    if inner is None or not inner.inflation < RANK_TOLERANCE**-2:
        inner = solve_deficient(r, z, norms, ones, 0 * ones, factor.intercept)
        if inner.undetermined and len(free) > factor.intercept:
            return None

    def lifted(small: Array) -> Array:
        whole = span @ small[len(free) :]
        whole *= scale[:, None]
        whole[free] = small[: len(free)]
        return np.asarray(whole)

    means = factor.r[0] / factor.r[0, 0] if first else np.zeros(len(penalty))
    outside = NullSpace(means, scale, span, 1 / alpha)
    weights, root = lifted(inner.weights), lifted(inner.root)
    return Solution(weights, root.shape[1], inner.inflation, root, outside=outside, ridge=alpha * penalty)


def _row_span(rows: Array, used: Array) -> tuple[Array, Array]:
    """Return Q and R of rows (size, n), which is zero where not `used`: by Cholesky where that is safe."""
    gram = rows.T @ rows
    upper, failed = lapack.dpotrf(gram)
    if not failed:
        inverse = lapack.dtrtri(upper)[0]
        if inflation(inverse, np.sqrt(gram.diagonal())) < _SAFE_INFLATION:
            return rows @ inverse, upper
    own, upper = np.linalg.qr(rows[used])
    span = np.zeros((len(rows), own.shape[1]))
    span[used] = own
    return span, upper
