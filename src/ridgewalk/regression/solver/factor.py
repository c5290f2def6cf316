"""The triangular factor, to which a table of any length is reduced.

If Q R = √W [B y] is the QR factorization of the weighted rows, then r and z are the top blocks of R, and
`rest` is the sum of squares of what remains of y (Golub & Van Loan, section 5.3).
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.data import Data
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
        r, z, rest = split_triangle(
            triangle(np.block([[self.r, self.z], [other.r, other.z]])), self.r.shape[1]
        )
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
    """Apply the Householder reflection that maps the intercept's column to the first axis, in place.

    It makes the wide factor from the weighted rows of the design matrix and, applied again, gives them back.
    """
    normal = np.ones(len(rows)) if weights is None else np.sqrt(weights)
    normal[0] += np.sqrt(normal @ normal)
    return np.asarray(blas.dger(-2 / (normal @ normal), normal @ rows, normal, a=rows.T, overwrite_a=True).T)


def split_triangle(upper: Array, size: int) -> tuple[Array, Array, Array]:
    return upper[:size, :size], upper[:size, size:], row_squares(upper[size:, size:].T)


def rough_mean(design: Design, data: Data) -> Array:
    # Subtracting a rough mean from y keeps a large offset from swamping its variation.
    sample = data.Y[:: len(data.Y) // 64 + 1]
    return np.asarray(np.add.reduce(sample) * (design.intercept / len(sample)))


def weighted_rows(
    design: Design, X: Array, Y: Array, weights: Array | None, level: Array, order: Order = "C"
) -> Array:
    rows = design.values(X, len(level), order)
    np.subtract(Y.T, level[:, None], out=rows[design.size :])
    if weights is not None:
        rows *= np.sqrt(weights)
    return rows


def make_factor(
    parts: tuple[Array, Array, Array], design: Design, data: Data, level: Array, gram: bool
) -> Factor:
    r, z, rest = parts
    z[0] += r[0, 0] * level
    rows, weights = len(data), data.weights
    sums = (rows, rows) if weights is None else (weights.sum(), (1 / weights).sum())
    return Factor(r, z, rest, rows, float(sums[0]), float(sums[1]), design.intercept, gram)
