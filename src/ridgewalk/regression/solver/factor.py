"""Reduce a table of any length to a triangle that holds all that least squares needs of it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.bases.base import Mixed
from ridgewalk.regression.data import Data, require_finite
from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import Array

# A function whose spread is below this share of its size is constant, to rounding.
_CONSTANT = 1e-13


@dataclass(frozen=True, eq=False)
class Factor:
    """For all w, Σ weight (y - Bw)² = |z - r w|² + rest; r is upper triangular or a trapezoid.

    If r is `very_wide`, only its first column is reduced.
    """

    r: Array  # (min(rows, size), size)
    z: Array  # (len(r), targets)
    rest: Array  # (targets,)
    rows: int
    weight: float  # Σ weight
    inverse_weight: float  # Σ 1 / weight
    intercept: bool
    from_gram: bool

    @cached_property
    def norms(self) -> Array:
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.r, self.r)))

    @cached_property
    def variance(self) -> Array:
        """Each function's variance over the data; its mean square if there is no intercept."""
        centred = self.r[int(self.intercept) :]
        squares = np.einsum("ij,ij->j", centred, centred)
        return np.asarray(squares * (squares > (_CONSTANT * self.norms) ** 2) / self.weight)

    @property
    def total(self) -> Array:
        """Each target's sum of squares, about its mean if there is an intercept."""
        return np.asarray((self.z[int(self.intercept) :] ** 2).sum(axis=0) + self.rest)

    def residual_squares(self, weights: Array) -> Array:
        return np.asarray(((self.z - self.r @ weights) ** 2).sum(axis=0) + self.rest)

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
    packed = lapack.dgeqrt(min(size, 32), matrix, overwrite_a=True)[0][:size]
    index = np.arange(matrix.shape[1])
    return np.asarray(packed * (index[:size, None] <= index))


def very_wide(rows: int, size: int) -> bool:
    """Whether a problem is best solved in the span of its rows, which needs no triangle."""
    return size > 2 * rows + 100


def _first_column_reduced(matrix: Array) -> Array:
    """Reflect the rows so that only the first has an entry in the first column. Overwrites the matrix."""
    normal = matrix[:, 0].copy()
    normal[0] += np.copysign(np.linalg.norm(normal), normal[0])
    if normal.any():
        matrix = blas.dger(-2 / (normal @ normal), normal, normal @ matrix, a=matrix, overwrite_a=True)
    matrix[1:, 0] = 0
    return matrix


def _cut(upper: Array, size: int) -> tuple[Array, Array, Array]:
    return upper[:size, :size], upper[:size, size:], (upper[size:, size:] ** 2).sum(axis=0)


def _level(design: Design, data: Data) -> Array:
    # Taking a rough mean off y keeps a large offset from swamping the rest of it.
    sample = data.Y[:: len(data) // 64 + 1]
    return np.asarray(sample.sum(axis=0) * (design.intercept / len(sample)))


def _weighted_rows(design: Design, X: Array, Y: Array, weights: Array | None, level: Array) -> Array:
    rows = design.values(X, spare=len(level))
    np.subtract(Y.T, level[:, None], out=rows[design.size :])
    if weights is not None:
        rows *= np.sqrt(weights)
    return rows


def _finish(
    parts: tuple[Array, Array, Array], design: Design, data: Data, level: Array, gram: bool
) -> Factor:
    r, z, rest = parts
    z[0] += r[0, 0] * level
    weights = data.weights
    sums = (len(data), len(data)) if weights is None else (weights.sum(), (1 / weights).sum())
    return Factor(r, z, rest, len(data), float(sums[0]), float(sums[1]), design.intercept, gram)


def qr_factor(design: Design, data: Data) -> Factor:
    """Factor by Householder reflections, a block at a time. It is safe at any conditioning."""
    level = _level(design, data)
    pending: list[Array] = []
    with np.errstate(over="ignore", invalid="ignore"):
        for X, Y, weights in data.blocks(design.size):
            pending.append(_weighted_rows(design, X, Y, weights, level))
            if sum(part.shape[1] for part in pending) > 2 * design.size:
                pending = [triangle(np.hstack(pending).T if len(pending) > 1 else pending[0].T).T]
        upper = pending[0].T if len(pending) == 1 else np.hstack(pending).T
        if len(pending) > 1 or len(data) <= 2 * design.size:
            upper = (_first_column_reduced if very_wide(len(data), design.size) else triangle)(upper)
        finite = np.isfinite(np.vdot(upper.T, upper.T))
    if not finite:
        require_finite(data.X, data.columns)
        raise ValueError("The basis functions or weights overflow. Express the data in other units.")
    return _finish(_cut(upper, design.size), design, data, level, gram=False)


def gram_factor(design: Design, data: Data) -> Factor | None:
    """Factor the Gram matrix, which is several times faster but squares the condition number."""
    level, size = _level(design, data), design.size
    with np.errstate(over="ignore", invalid="ignore"):
        gram = _table_gram(design, data, level) if design.slopes else _gram(design, data, level)
    if not np.isfinite(gram).all():
        return None
    inner = gram[:size, :size]
    diagonal = inner.diagonal().copy()
    empty = np.flatnonzero(diagonal == 0)
    inner[empty, empty] = 1
    r, failed = lapack.dpotrf(inner)
    if failed:
        # A penalty may still make the problem well posed; the solver checks that it does.
        r, failed = lapack.dpotrf(inner + np.diag(diagonal * 1e-14))
    if failed:
        return None
    z = lapack.dtrtrs(r, gram[:size, size:], trans=1)[0]
    r[empty, empty] = 0
    rest = np.maximum(gram.diagonal()[size:] - (z * z).sum(axis=0), 0)
    return _finish((r, z, rest), design, data, level, gram=True)


def _gram(design: Design, data: Data, level: Array) -> Array:
    if design.raw and any(isinstance(term, Mixed) for term in design.terms):
        # A raw penalty's recombination is well conditioned, so it can be applied once and not to each row.
        mix = np.eye(design.size + len(level))
        for term, span in design.spans:
            if isinstance(term, Mixed):
                mix[span, span] = term.mix
        plain = tuple(term.inner if isinstance(term, Mixed) else term for term in design.terms)
        return np.asarray(mix.T @ _gram(replace(design, terms=plain), data, level) @ mix)
    gram = np.zeros((design.size + len(level),) * 2)
    for X, Y, weights in data.blocks(design.size):
        rows = _weighted_rows(design, X, Y, weights, level)
        gram += rows @ rows.T
    return gram


def _table_gram(design: Design, data: Data, level: Array) -> Array:
    """Return the Gram matrix of a linear design, reading the table where it lies."""
    slopes = design.slopes
    if slopes is None or np.abs(np.log10(slopes.scale)).max() > 100:
        return _gram(design, data, level)
    count, edge = slopes.size, 1 + len(level)
    inner, across, corner = np.zeros((count, count)), np.zeros((edge, count)), np.zeros((edge, edge))
    for X, Y, weights in data.blocks(count):
        block, sides = slopes.centred(X), np.ones((edge, len(X)))
        np.subtract(Y.T, level[:, None], out=sides[1:])
        if weights is not None:
            sides *= np.sqrt(weights)
            block = block * sides[0, :, None]
        inner += block.T @ block
        # BLAS copies the block before a matrix product, which two vector products avoid.
        across += [side @ block for side in sides] if edge == 2 else sides @ block
        corner += sides @ sides.T
    across /= slopes.scale
    gram = np.block([[corner, across], [across.T, inner / np.outer(slopes.scale, slopes.scale)]])
    order = np.r_[: int(design.intercept), edge : edge + count, 1:edge]
    return np.asarray(gram[np.ix_(order, order)])
