"""The dual form of ridge regression, for more functions than rows (Saunders et al., 1998).

C holds the centred rows and D the diagonal penalty. The system to solve is C D⁻¹ Cᵀ, which is only n × n.
"""

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.extended import Array, Pair, row_squares
from ridgewalk.regression.solver.factor import Factor

# The row products square the condition number. Up to this limit, one refinement step restores the digits.
WORST_CONDITION = 1e8
_NEEDS_NO_REFINEMENT = 30.0
_BLOCK_CELLS = 16_000
_FEWEST_BLOCK_COLUMNS = 64


def row_products(factor: Factor, penalty: Array) -> Array | None:
    """Return the upper half of C D⁻¹ Cᵀ for the centred rows C, if only the intercept is unpenalized."""
    first = int(factor.intercept)
    rows, penalty = factor.r[first:, first:], penalty[first:]
    if not (len(rows) and 1e-200 < (least := penalty.min()) <= (most := penalty.max()) < 1e200):
        return None
    if least == most:
        products = (rows @ rows.T).T
        products /= most
        return np.asarray(products)
    products = np.zeros((len(rows), len(rows)), order="F")
    step = max(min(_BLOCK_CELLS, rows.size // 8) // len(rows), _FEWEST_BLOCK_COLUMNS)
    for start in range(0, len(penalty), step):
        own = slice(start, start + step)
        block = np.multiply(rows[:, own], 1 / np.sqrt(penalty[own]), order="C")
        products = blas.dsyrk(1.0, block.T, beta=1.0, c=products, trans=1, overwrite_c=True)
    return products


def dual_weights(factor: Factor, penalty: Array, alpha: float) -> Pair | None:
    """Return the weights D⁻¹Cᵀ(C D⁻¹ Cᵀ + alpha)⁻¹z and the squared residuals, or None if that is unsafe.

    At alpha 0, these are the weights of least penalty that pass through every row.
    """
    if (products := row_products(factor, penalty)) is None:
        return None
    products.flat[:: len(products) + 1] += alpha
    largest = products.diagonal().max()
    upper, failed = lapack.dpotrf(products, overwrite_a=True)
    if failed or not (rcond := lapack.dpocon(upper, largest)[0]) * WORST_CONDITION > 1:
        return None
    first = int(factor.intercept)
    rows, z, penalty = factor.r[first:, first:], factor.z[first:], penalty[first:, None]
    weights = np.empty((factor.r.shape[1], z.shape[1]))
    duals = lapack.dpotrs(upper, z)[0]
    np.divide(rows.T @ duals, penalty, out=weights[first:])
    if rcond * _NEEDS_NO_REFINEMENT < 1:
        change = lapack.dpotrs(upper, z - rows @ weights[first:] - alpha * duals)[0]
        duals += change
        weights[first:] += rows.T @ change / penalty
    if first:
        weights[0] = (factor.z[0] - factor.r[0, 1:] @ weights[1:]) / factor.r[0, 0]
    return weights, row_squares(alpha * duals.T) + factor.rest
