"""Radial basis functions (RBFs), over one column or several at once.

With K the kernel matrix of the centers and c the coefficients, the penalty cᵀKc makes the fit the
subset-of-regressors approximation to a Gaussian process (Rasmussen & Williams, section 8.3.1). The term is
whitened by the Cholesky factor of K, so that this penalty is a plain sum of squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.linalg import blas, lapack

from ridgewalk.regression.bases.base import Basis, Layout, Pieces, Recombined, Term
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data, row_blocks
from ridgewalk.regression.extended import Array, Pair, row_squares
from ridgewalk.regression.settings import finite_array, is_auto, is_count, is_positive, require
from ridgewalk.regression.syntax import Syntax
from ridgewalk.space import Real

# This is added to the diagonal of K. It bounds the cancellation among the coefficients.
JITTER = 1e-8
MAX_CENTERS = 8_000
_LONG_TAIL = 0.2  # The least gain in deviance per row. A lognormal sample reaches it at a skewness of 1.
_MOST_CANDIDATES = 2_000  # Centers are chosen from this many rows, or more if there are many centers.
_OFF_GRID = 0.5**0.5  # This offset keeps even steps off evenly spaced rows, where rounding would decide ties.
_AUTO_CENTERS = [3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 200]


@dataclass(repr=False, eq=False)
class Gaussian(Basis):
    """Bumps exp(-½ Σ ((x - center) / width)²), summed over the columns together, so they interact.

    The scaled penalty is cᵀKc, where K holds each bump's value at every center; the fit is then a
    Gaussian process through the centers. Beyond the data the bumps fade to nothing.

    `columns`, `strength` and `reach` are as for `Linear`.

    Parameters
    ----------
    centers : int, array (count, columns) or "auto"
        A number of centers is spread over the rows of the data, each as far from the rest as can be.
    width : float, one float for each column, or "auto"
        In the units of the column. Two different categories are a distance of 1 apart.
    bend : list, optional
        For each column None, or (origin, scale) to measure distance along
        scale * asinh((x - origin) / scale), which suits a column with a long tail.
    tail : float, optional
        Gives the bumps the heavier tails of the rational quadratic kernel, (1 + Σ (...)² / 2 tail)^-tail.
    """

    centers: Any = "auto"
    width: float | Sequence[float] | Literal["auto"] = "auto"
    bend: Sequence[tuple[float, float] | None] | None = field(default=None, kw_only=True)
    tail: float | None = field(default=None, kw_only=True)

    reads_categories: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.tail is None or is_positive(self.tail), "tail", self.tail, "a positive number or None")
        centers, width = finite_array(self.centers), finite_array(self.width)
        valid = is_auto(self.centers) or is_count(self.centers, 1) or (centers.size and 0 < centers.ndim < 3)
        require(valid, "centers", self.centers, '"auto", a number from 1, or positions')
        valid = is_auto(self.width) or (width.size and width.ndim < 2 and width.min() > 0)
        require(valid, "width", self.width, '"auto" or positive, for all columns or each')

    def count(self, columns: Sequence[Column]) -> int:
        return len(self.centers) if np.ndim(self.centers) else int(self.centers)

    def choices(self, columns: Sequence[int], data: Data) -> dict[str, Any]:
        choices: dict[str, Any] = {}
        if is_auto(self.centers):
            choices["centers"] = [k for k in _AUTO_CENTERS if k <= max(len(data) / 2, _AUTO_CENTERS[1])]
        if is_auto(self.width):
            choices["width"] = Real(0.02, 2.0 * len(columns) ** 0.5, log=True)
        return choices

    def with_relative_width(self, width: float | Array, columns: Sequence[int], data: Data) -> "Gaussian":
        """Return the basis with its widths given as fractions of each column's range."""
        return replace(self, width=(width * self.unplaced(columns, data).spans(data.X)).tolist())

    def unstreamable(self) -> str | None:
        return None if np.ndim(self.centers) else "centers=[positions]"

    def unplaced(self, columns: Sequence[int], data: Data) -> "RBFTerm":
        """Return a term that has its columns and bends, but no widths or centers yet."""
        bend = np.array([pair or (0.0, 0.0) for pair in self.bend or [None] * len(columns)], dtype=float)
        if bend.shape != (len(columns), 2):
            raise ValueError(f"bend needs None or (origin, scale) for each of the {len(columns)} columns.")
        categorical = np.array([bool(data.columns[column].categories) for column in columns])
        width, centers = np.ones(len(columns)), np.empty((0, len(columns)))
        origin, scale = bend.T
        return RBFTerm(np.array(columns), categorical, origin, scale, width, centers, float(self.tail or 0))

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        width, centers, count = finite_array(self.width), finite_array(self.centers), len(columns)
        if width.size not in (1, count) or (centers.ndim and centers.size != len(centers) * count):
            raise ValueError(f"{self!r} is used on {count} columns; give widths and centers for each.")
        rbf = replace(self.unplaced(columns, layout.data), width=np.broadcast_to(width, count))
        centers = centers if centers.ndim else rbf.farthest_points(layout.data.X, int(self.centers))
        if (size := len(centers)) > MAX_CENTERS:
            raise ValueError(f"Gaussian has {size:,} centers, and the limit is {MAX_CENTERS:,}. Use fewer.")
        rbf = replace(rbf, centers=centers.reshape(size, count))
        cholesky = np.linalg.cholesky(rbf.kernel(rbf.centers) + JITTER * np.eye(size))
        return [Whitened(rbf, lapack.dtrtri(cholesky.T)[0])]


@dataclass(frozen=True, eq=False)
class Whitened(Recombined):
    """RBFs combined so that cᵀKc is the plain sum of their squared weights."""

    @cached_property
    def _triangular(self) -> bool:
        """Whether the mix is upper triangular. `bind` makes it so, but a model file may hold any."""
        return self.mix.shape[0] == self.size and not np.tril(self.mix, -1).any()

    def fill(self, X: Array, out: Array) -> None:
        if self._triangular and len(X):  # This takes half the multiplications.
            out[:] = blas.dtrmm(1.0, self.mix, self.inner.values(X).T, side=1, overwrite_b=True).T
        else:
            super().fill(X, out)

    def to_user(self, weights: Array) -> Pair:
        return weights[0] * 0, self.mix @ weights


def normalizing_bend(x: Array) -> tuple[float, float] | None:
    """Return the origin and scale of the asinh that makes x most nearly normal, if it has a long tail."""
    distinct, span = np.unique(x), np.ptp(x)
    origin = distinct[0] if x.mean() > np.median(x) else distinct[-1]
    scales = 0.5 ** np.arange(-4, 12)[:, None]
    u = (x - origin) / span / scales
    deviance = np.log((scales * np.arcsinh(u)).var(axis=1)) + np.log1p(u * u).mean(axis=1)
    # Ties at the origin would reward a scale far below the steps between values.
    deviance[scales[:, 0] * span < np.sort(np.abs(distinct - origin))[1 + len(distinct) // 10]] = np.inf
    best = int(deviance.argmin())
    if len(distinct) < 5 or deviance[0] - deviance[best] < _LONG_TAIL:
        return None
    return float(origin), float(span * scales[best, 0])


def _first_greatest(values: Array) -> int:
    return int((values >= values[values.argmax()] * (1 - 1e-5)).argmax())


@dataclass(frozen=True, eq=False)
class RBFTerm(Term):
    """One radial basis function at each row of `centers`, which are in the units of the data."""

    columns: Array
    categorical: Array  # Which columns hold categories.
    origin: Array
    bend: Array  # Zero where a column is straight.
    width: Array
    centers: Array
    tail: float = 0.0  # Zero for a Gaussian.
    smooth: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return len(self.centers)

    def coordinates(self, points: Array) -> Array:
        """Return points (n, own columns) along the bent axes."""
        points = np.array(points, dtype=float)
        for j in np.flatnonzero(self.bend):
            points[:, j] = self.bend[j] * np.arcsinh((points[:, j] - self.origin[j]) / self.bend[j])
        return points

    def spans(self, X: Array) -> Array:
        spans = np.ptp(self.coordinates(X[:, self.columns]), axis=0)
        return np.where(self.categorical | (spans == 0), 1.0, spans)

    def _thinned(self, X: Array, most: int) -> Array:
        """Return up to `most` rows from all over the table, regardless of its order, repeats and units."""
        if len(X) > most:
            keys = np.zeros(len(X))
            slant = np.random.default_rng(0).uniform(1, 2, len(self.columns)) / self.width
            origin = self.coordinates(X[:1, self.columns])
            for rows in row_blocks(*X.shape):
                along = self.coordinates(X[rows][:, self.columns]) - origin
                # A matrix product is avoided, because it may round equal rows differently.
                keys[rows] = sum(column * factor for column, factor in zip(along.T, slant, strict=True))
            order = keys.argsort()
            order = order[np.diff(keys[order], prepend=-np.inf) > 0]
            if len(order) > most:
                # Even steps in rank follow the density of the rows, and even steps in the key reach the
                # tails.
                by_rank = np.linspace(0, len(order) - 1, most // 2).astype(int)
                keys = keys[order]
                steps = keys[0] + (keys[-1] - keys[0]) * (np.arange(most // 2) + _OFF_GRID) / (most // 2)
                order = order[np.union1d(by_rank, keys.searchsorted(steps))]
            X = X[order]
        return np.asarray(X[:, self.columns], dtype=float)

    def farthest_points(self, X: Array, count: int) -> Array:
        """Pick up to `count` rows by farthest-point sampling."""
        # Sorting and rounding make ties fall the same way in any row order and any units.
        points = self._thinned(X, max(_MOST_CANDIDATES, 20 * count))
        points = points[np.lexsort(points.T)]
        along = self.coordinates(points)
        along = np.ascontiguousarray(((along - along[0]) / self.width).T)
        caps = [(j, self.width[j] ** -2.0) for j in np.flatnonzero(self.categorical)]
        nearest, ones = np.full(len(points), np.inf), np.ones(len(along))
        # Starting far from the middle favours no column, and neither end of one.
        numbers = along[~self.categorical]
        middle = (numbers.min(axis=1, keepdims=True) + numbers.max(axis=1, keepdims=True)) / 2
        picked = [_first_greatest(row_squares((numbers - middle).T))]
        while len(picked) < count:
            squares = along - along[:, picked[-1], None]
            squares *= squares
            for j, cap in caps:
                np.minimum(squares[j], cap, out=squares[j])
            np.minimum(nearest, ones @ squares, out=nearest)
            if not nearest[farthest := _first_greatest(nearest)]:
                break
            picked.append(farthest)
        return points[picked]

    @cached_property
    def _centred(self) -> tuple[Array, Array, Array]:
        """The centers' mean along the bent axes, each axis's scale, and the left factor in `kernel`."""
        centers, scale = self.coordinates(self.centers), ~self.categorical / self.width
        a = (centers - (mean := centers.mean(0))) * scale
        return mean, scale, np.column_stack([a, -0.5 * row_squares(a), np.ones(len(a))])

    def kernel(self, points: Array, out: Array | None = None) -> Array:
        """Return each function at points (n, own columns), as (size, n)."""
        mean, scale, left = self._centred
        # This computes -½|a - b|² as one matrix product.
        right = np.ones((len(points), len(mean) + 2))
        b = np.multiply(self.coordinates(points) - mean, scale, out=right[:, :-2])
        right[:, -1] = -0.5 * row_squares(b)
        exponent = np.matmul(left, right.T, out=out)
        for j in np.flatnonzero(self.categorical):
            exponent -= (self.centers[:, j, None] != points[:, j]) * (0.5 / self.width[j] ** 2)
        if self.tail:
            exponent *= -1 / self.tail
            exponent += 1
            np.log(exponent, out=exponent)
            exponent *= -self.tail
        # Tails are cut off far below rounding, as products of denormal numbers are very slow.
        if exponent.min() < -100:
            np.maximum(exponent, -100, out=exponent)
        return np.asarray(np.exp(exponent, out=exponent))

    def fill(self, X: Array, out: Array) -> None:
        self.kernel(X[:, self.columns], out)

    def title(self, syntax: Syntax) -> str:
        return syntax.titled("surface", self.columns)

    def labels(self, syntax: Syntax) -> list[str]:
        names = ", ".join(syntax.variable(column) for column in self.columns)
        return [f"bump{i + 1}({names})" for i in range(self.size)]

    def _distance(self, j: int, center: float, syntax: Syntax) -> str:
        column, width = self.columns[j], self.width[j]
        if self.categorical[j]:
            return f"(1 - {syntax.equals(column, int(center))})*{syntax.number(width**-2.0)}"
        x = syntax.variable(column)
        if bend := self.bend[j]:
            x = syntax.bent(column, self.origin[j], bend)
            center, width = center / bend, width / abs(bend)
        return syntax.power(f"({syntax.minus(x, center)}/{syntax.number(width)})", 2)

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        sums = [
            " + ".join(self._distance(j, value, syntax) for j, value in enumerate(center))
            for center in self.coordinates(self.centers)
        ]
        return 0.0, [(w, self._kernel_text(text, syntax)) for w, text in zip(weights, sums, strict=True)]

    def _kernel_text(self, squares: str, syntax: Syntax) -> str:
        if not self.tail:
            return syntax.call("exp", f"-0.5*({squares})")
        return syntax.power(f"(1 + ({squares})/{syntax.number(2 * self.tail)})", -self.tail)
