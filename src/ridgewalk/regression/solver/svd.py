"""The minimum-norm solution for collinear functions, by a truncated SVD (Golub & Van Loan, section 5.5).

The columns of r are first scaled to length 1, so that the rank does not depend on units.
"""

import numpy as np
from scipy.linalg import svd

from ridgewalk.regression.extended import Array
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.solution import NullSpace, Solution
from ridgewalk.regression.solver.triangular import inflation, reduced, solve_triangular

# Singular values below this, with columns of length 1, are rounding error. NIST's hardest set
# reaches 2e-10 as raw powers.
RANK_TOLERANCE = 1e-12
_GRAM_RANK_TOLERANCE = 1e-6


def solve_deficient(
    r: Array, z: Array, norms: Array, penalty: Array, noise: Array, intercept: bool
) -> Solution:
    """Of all the weights that fit equally well, return those with the least penalty."""
    scale, row_space = _span(r, norms, noise, intercept, RANK_TOLERANCE)
    cost = np.sqrt(penalty) * scale
    # Unpenalized functions all get one cost, which is far below that of any penalized function.
    cost = np.where(cost > 0, cost, 1e-4 * cost[cost > 0].min() if cost.any() else 1.0)
    lift = np.linalg.qr(row_space / cost[:, None])[0] * (scale / cost)[:, None]
    lift[~row_space.any(axis=1)] = 0
    if intercept:
        lift = np.column_stack([np.eye(len(norms), 1), lift])
    means = r[0] / r[0, 0] if intercept else np.zeros(len(norms))
    outside = NullSpace(means, scale, row_space, np.inf) if lift.shape[1] < len(norms) else None
    lift = lift if outside else np.eye(len(norms))
    weights, root = np.zeros((len(norms), z.shape[1])), lift
    if lift.size:
        if (inner := solve_triangular(*reduced(r @ lift, z), np.ones(lift.shape[1]))) is None:
            raise ValueError('The columns differ too much in scale for penalty="raw". Use penalty="scaled".')
        weights, root = lift @ inner.weights, lift @ inner.root
    worst = max(inflation(root, norms), 1.0)
    return Solution(weights, root.shape[1], worst, root, outside=outside, undetermined=outside is not None)


def rank(factor: Factor, noise: Array) -> int:
    """Return the number of independent functions, the intercept included."""
    tolerance = _GRAM_RANK_TOLERANCE if factor.from_gram else RANK_TOLERANCE
    row_space = _span(factor.r, factor.norms, noise * factor.weight**0.5, factor.intercept, tolerance)[1]
    return int(row_space.shape[1]) + factor.intercept


def _span(r: Array, norms: Array, noise: Array, intercept: bool, tolerance: float) -> tuple[Array, Array]:
    """Return a scale for each function, and an orthonormal basis of the centred, scaled rows."""
    scale = 1 / np.where(norms > 0, norms, 1)
    centred = r[int(intercept) :] * scale
    if not centred.size:
        return scale, np.zeros((len(norms), 0))
    driver = "gesvd" if len(r) < 50 else "gesdd"
    _, values, directions = svd(centred, full_matrices=False, lapack_driver=driver)
    floor = tolerance * max(values[0], 1) + 2 * np.abs(directions) @ (noise * scale)
    row_space = directions[values > floor].T
    row_space[np.linalg.norm(centred, axis=0) < tolerance] = 0
    return scale, row_space
