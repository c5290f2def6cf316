"""Reduce a table of any length to a triangle that holds all that least squares needs of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.bases.base import Mixed
from ridgewalk.regression.data import Data, require_finite
from ridgewalk.regression.design import Design, Order
from ridgewalk.regression.extended import Array, row_squares

# A function whose spread is below this share of its size is constant, to rounding.
_CONSTANT = 1e-13
_FEW_CELLS = 4_000  # Up to here, the unblocked QR is the faster.


@dataclass(frozen=True, eq=False)
class Factor:
    """For all w, Σ weight (y - Bw)² = |z - r w|² + rest; r is upper triangular.

    If r is `wide`, only the intercept's column need be reduced.
    """

    r: Array  # (min(rows, size), size)
    z: Array  # (len(r), targets)
    rest: Array  # (targets,)
    rows: int
    weight: float  # Σ weight
    inverse_weight: float  # Σ 1 / weight
    intercept: bool
    from_gram: bool

    @property
    def wide(self) -> bool:
        return bool(self.r.shape[0] < self.r.shape[1])

    @cached_property
    def norms(self) -> Array:
        return np.asarray(np.sqrt(row_squares(self.r.T)))

    @cached_property
    def variance(self) -> Array:
        """Each function's variance over the data; its mean square if there is no intercept."""
        squares = row_squares(self.r[int(self.intercept) :].T)
        if self.intercept:
            squares *= squares > (_CONSTANT * self.r[0]) ** 2
        return np.asarray(squares / self.weight)

    @property
    def total(self) -> Array:
        """Each target's sum of squares, about its mean if there is an intercept."""
        return np.asarray(row_squares(self.z[int(self.intercept) :].T) + self.rest)

    def residual_squares(self, weights: Array) -> Array:
        return np.asarray(row_squares((self.z - self.r @ weights).T) + self.rest)

    def joined(self, other: "Factor") -> "Factor":
        """Return the factor of both tables together."""
        r, z, rest = _cut(triangle(np.block([[self.r, self.z], [other.r, other.z]])), self.r.shape[1])
        return replace(
            self,
            r=r,
            z=z,
            rest=rest + self.rest + other.rest,
            rows=self.rows + other.rows,
            weight=self.weight + other.weight,
            inverse_weight=self.inverse_weight + other.inverse_weight,
            from_gram=self.from_gram or other.from_gram,
        )


def triangle(matrix: Array) -> Array:
    """Return R of the QR factorization. The matrix may be overwritten."""
    size = min(matrix.shape)
    if matrix.size <= _FEW_CELLS:
        packed = lapack.dgeqrf(matrix, overwrite_a=True)[0][:size]
        return np.asarray(packed * _upper_half(*packed.shape))
    return np.asarray(np.triu(lapack.dgeqrt(min(size, 32), matrix, overwrite_a=True)[0][:size]))


@lru_cache(maxsize=32)
def _upper_half(rows: int, columns: int) -> Array:
    return np.triu(np.ones((rows, columns)))


def reflect(rows: Array, weights: Array | None) -> Array:
    """Apply the reflection that takes the intercept's column onto the first axis, in place if it can.

    It makes the wide factor from the weighted rows of the design matrix and, applied again, gives them back.
    """
    normal = np.ones(len(rows)) if weights is None else np.sqrt(weights)
    normal[0] += np.sqrt(normal @ normal)
    return np.asarray(blas.dger(-2 / (normal @ normal), normal @ rows, normal, a=rows.T, overwrite_a=True).T)


def _cut(upper: Array, size: int) -> tuple[Array, Array, Array]:
    return upper[:size, :size], upper[:size, size:], row_squares(upper[size:, size:].T)


def _level(design: Design, data: Data) -> Array:
    # Taking a rough mean off y keeps a large offset from swamping the rest of it.
    sample = data.Y[:: len(data.Y) // 64 + 1]
    return np.asarray(np.add.reduce(sample) * (design.intercept / len(sample)))


def _weighted_rows(
    design: Design, X: Array, Y: Array, weights: Array | None, level: Array, order: Order = "C"
) -> Array:
    rows = design.values(X, len(level), order)
    np.subtract(Y.T, level[:, None], out=rows[design.size :])
    if weights is not None:
        rows *= np.sqrt(weights)
    return rows


def _finish(
    parts: tuple[Array, Array, Array], design: Design, data: Data, level: Array, gram: bool
) -> Factor:
    r, z, rest = parts
    z[0] += r[0, 0] * level
    rows, weights = len(data), data.weights
    sums = (rows, rows) if weights is None else (weights.sum(), (1 / weights).sum())
    return Factor(r, z, rest, rows, float(sums[0]), float(sums[1]), design.intercept, gram)


def qr_factor(design: Design, data: Data) -> Factor:
    """Factor by Householder reflections, a block at a time. It is safe at any conditioning."""
    level = _level(design, data)
    with np.errstate(over="ignore", invalid="ignore"):
        upper = (_wide_rows if len(data) < design.size else _blocked_triangle)(design, data, level)
        flat = upper.ravel("K")
        finite = math.isfinite(flat @ flat)
    if not finite:
        require_finite(data.X, data.columns)
        raise ValueError("The basis functions or weights overflow. Express the data in other units.")
    return _finish(_cut(upper, design.size), design, data, level, gram=False)


def _blocked_triangle(design: Design, data: Data, level: Array) -> Array:
    pending: list[Array] = []
    for X, Y, weights in data.blocks(design.size):
        # Each reduction also pays for the triangle so far, so it waits for as many rows again.
        if sum(part.shape[1] for part in pending) > 2 * design.size:
            pending = [_side_by_side_triangle(pending).T]
        pending.append(_weighted_rows(design, X, Y, weights, level))
    return _side_by_side_triangle(pending)


def _side_by_side_triangle(parts: list[Array]) -> Array:
    return triangle((parts[0] if len(parts) == 1 else np.hstack(parts)).T)


def _wide_rows(design: Design, data: Data, level: Array) -> Array:
    # A line's functions are laid out as the table is, which spares transposing it.
    order: Order = "F" if design.slopes else "C"
    rows = _weighted_rows(design, np.asarray(data.X, dtype=float), data.Y, data.weights, level, order).T
    if design.intercept:
        rows = reflect(rows, data.weights)
        rows[1:, 0] = 0
    return rows


def gram_factor(design: Design, data: Data) -> tuple[Factor, Array] | None:
    """Return the Gram matrix's factor, and the matrix. It is fast, but squares the condition number."""
    level = _level(design, data)
    with np.errstate(over="ignore", invalid="ignore"):
        gram, across, squares = (_table_gram if design.slopes else _gram)(design, data, level)
        diagonal = gram.diagonal().copy()
        # No product is larger than both of its squares.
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
            z = lapack.dtrtrs(r, across, trans=1)[0]
            if empty is not None:
                r[empty, empty] = 0
            rest = np.maximum(squares - row_squares(z.T), 0)
            return _finish((r, z, rest), design, data, level, gram=True), gram
    return None


def _gram(design: Design, data: Data, level: Array) -> tuple[Array, Array, Array]:
    """Return BᵀB, BᵀY and the squares of Y, all weighted."""
    size = design.size
    if design.raw and design.mixed:
        # A raw penalty's recombination is well conditioned, so it can be applied once and not to each row.
        mix = np.eye(size)
        for term, span in design.spans:
            if isinstance(term, Mixed):
                mix[span, span] = term.mix
        plain = tuple(term.inner if isinstance(term, Mixed) else term for term in design.terms)
        gram, across, squares = _gram(replace(design, terms=plain), data, level)
        return mix.T @ gram @ mix, mix.T @ across, squares
    whole = np.zeros((size + len(level),) * 2)
    for X, Y, weights in data.blocks(size):
        rows = _weighted_rows(design, X, Y, weights, level)
        whole += rows @ rows.T
        del rows  # Or two blocks would be held at once.
    return whole[:size, :size], whole[:size, size:], whole.diagonal()[size:]


def _table_gram(design: Design, data: Data, level: Array) -> tuple[Array, Array, Array]:
    """As `_gram` for a linear design, reading the table where it lies."""
    slopes = design.slopes
    if slopes is None or not 1e-100 < slopes.scale.min() <= slopes.scale.max() < 1e100:
        return _gram(design, data, level)
    count, edge = slopes.size, 1 + len(level)
    gram, across, corner = (
        np.zeros((count + 1, count + 1)),
        np.zeros((edge, count + 1)),
        np.zeros((edge, edge)),
    )
    for X, Y, weights in data.blocks(count, in_place=True):
        block, sides = slopes.centred(X), np.empty((edge, len(X)))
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
        across[:, 1:] += [side @ block for side in sides] if edge == 2 else sides @ block
        corner += sides @ sides.T
        del block, sides
    across[:, 0] = corner[0]
    gram[0] = gram[:, 0] = across[0]
    shrink = np.concatenate([[1.0], 1 / slopes.scale])
    gram *= shrink
    gram *= shrink[:, None]
    kept = slice(1 - design.intercept, None)
    return gram[kept, kept], (across[1:] * shrink).T[kept], corner.diagonal()[1:]
