"""The normal equations, which reduce a table through the Cholesky factor of the Gram matrix BᵀWB.

This is the fast route, but it squares the condition number (Golub & Van Loan, section 5.3).
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from ridgewalk.regression.bases.base import Recombined
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import Array, row_squares
from ridgewalk.regression.solver.factor import Factor, make_factor, rough_mean, weighted_rows


def gram_factor(design: Design, data: Data) -> tuple[Factor, Array] | None:
    """Return the factor and the Gram matrix, or None if that overflows or is not positive definite."""
    level = rough_mean(design, data)
    with np.errstate(over="ignore", invalid="ignore"):
        gram, Xty, squares = (_table_gram if design.linear_term else _gram)(design, data, level)
        diagonal = gram.diagonal().copy()
        # By the Cauchy-Schwarz inequality, every entry is finite if the diagonal is.
        if not math.isfinite(diagonal.sum() + squares.sum()):
            return None
    empty = None if diagonal.all() else np.flatnonzero(diagonal == 0)
    for jitter in 0, 1e-14:
        # With jitter, a penalty may still make the problem well posed; the solver checks that it does.
        r = gram.T.copy(order="F")
        if jitter or empty is not None:
            r.flat[:: len(r) + 1] += diagonal * jitter + (diagonal == 0)
        r, failed = lapack.dpotrf(r, overwrite_a=True)
        if not failed:
            z = lapack.dtrtrs(r, Xty, trans=1)[0]
            if empty is not None:
                r[empty, empty] = 0
            rest = np.maximum(squares - row_squares(z.T), 0)
            return make_factor((r, z, rest), design, data, level, gram=True), gram
    return None


def _gram(design: Design, data: Data, level: Array) -> tuple[Array, Array, Array]:
    """Return BᵀB, BᵀY and the squares of Y, all weighted."""
    size = design.size
    if design.raw and design.mixed:
        # A raw penalty's recombination is well conditioned, so it can be applied once and not to each row.
        mix = np.eye(size)
        for term, span in design.spans:
            if isinstance(term, Recombined):
                mix[span, span] = term.mix
        plain = tuple(term.unmixed for term in design.terms)
        gram, Xty, squares = _gram(replace(design, entries=plain), data, level)
        return mix.T @ gram @ mix, mix.T @ Xty, squares
    whole = np.zeros((size + len(level),) * 2)
    for X, Y, weights in data.blocks(size):
        rows = weighted_rows(design, X, Y, weights, level)
        whole += rows @ rows.T
        del rows  # Otherwise two blocks would be held at once.
    return whole[:size, :size], whole[:size, size:], whole.diagonal()[size:]


def _table_gram(design: Design, data: Data, level: Array) -> tuple[Array, Array, Array]:
    """Return the same as `_gram` for a linear design, without copying the table."""
    line = design.linear_term
    if line is None or not 1e-100 < line.scale.min() <= line.scale.max() < 1e100:
        return _gram(design, data, level)
    count, edge = line.size, 1 + len(level)
    gram, Xty, corner = np.zeros((count + 1, count + 1)), np.zeros((edge, count + 1)), np.zeros((edge, edge))
    for X, Y, weights in data.blocks(count, in_place=True):
        block, sides = line.centred(X), np.empty((edge, len(X)))
        sides[0] = 1
        np.subtract(Y.T, level[:, None], out=sides[1:])
        if weights is not None:
            sides *= np.sqrt(weights)
            block = np.multiply(block, sides[0, :, None], out=None if block is X else block)
        if corner[0, 0]:
            gram[1:, 1:] += block.T @ block
        else:
            np.matmul(block.T, block, out=gram[1:, 1:])
        # BLAS copies the block before a matrix product, which two vector products avoid.
        Xty[:, 1:] += [side @ block for side in sides] if edge == 2 else sides @ block
        corner += sides @ sides.T
        del block, sides
    Xty[:, 0] = corner[0]
    gram[0] = gram[:, 0] = Xty[0]
    shrink = np.concatenate([[1.0], 1 / line.scale])
    gram *= shrink
    gram *= shrink[:, None]
    kept = slice(1 - design.intercept, None)
    return gram[kept, kept], (Xty[1:] * shrink).T[kept], corner.diagonal()[1:]


def penalized_gram(factor: Factor, gram: Array, ridge: Array) -> tuple[Array, Array] | None:
    """Return the same as `stacked` in a quarter of the time, for a factor that came from a Gram matrix."""
    gram.flat[:: len(gram) + 1] += ridge
    upper, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        return None
    # The intercept's row is unchanged. It is kept apart so that a large mean of y does not swamp the rest.
    first = int(factor.intercept)
    z = lapack.dtrtrs(upper, factor.r[first:].T @ factor.z[first:], trans=1)[0]
    z[:first] = factor.z[:first]
    return upper, z
