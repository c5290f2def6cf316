"""Natural cubic splines, parameterized by their heights at the knots.

This is the cubic regression spline of Wood (Generalized Additive Models, section 5.3.1). The second
derivatives at the knots are linear in the heights, so the roughness ∫ f''² is a quadratic form in them. The
inner functions are its eigenvectors, which makes the penalty diagonal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.interpolate import PPoly

from ridgewalk.regression.bases.base import Basis, Layout, Pieces, Term
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.settings import (
    finite_array,
    is_auto,
    is_count,
    require,
    require_factor,
)
from ridgewalk.regression.syntax import Syntax

MAX_KNOTS, MAX_MONOTONE_KNOTS = 2_000, 200
_DIRECTIONS = {None: 0, "increasing": 1, "decreasing": -1}
_SUBDIVISIONS = 8
_MAX_CELLS = 16_000_000
_AUTO_KNOTS = [2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50]


@dataclass(repr=False, eq=False)
class Spline(Basis):
    """A smooth curve in each column: cubic between knots, and a straight line beyond the outer ones.

    Each coefficient is the height of the curve at a knot, above its height at the first. The scaled
    penalty is the curvature ∫ f''(u)² du, with the knots' range scaled to 1 and each interval
    weighted by the square of its length over the mean length, so that the curve may bend more where
    the data are dense. A straight line is not penalized.

    `columns`, `strength` and `reach` are as for `Linear`.

    Parameters
    ----------
    knots : int, list of positions, or "auto"
        A number of knots, both ends included, is spread evenly over the column's distinct values.
    monotone : None, "increasing" or "decreasing"
        The spline then never falls, or never rises, between the knots or beyond them.
    slope_penalty : float
        Adds this times the square of the rise, over the range, of the line fitted to the knots' heights.
    bend : (origin, scale), optional
        Draws the spline along asinh((x - origin) / scale), which suits a column with a long tail.
    """

    knots: int | Sequence[float] | Literal["auto"] = "auto"
    monotone: Literal["increasing", "decreasing"] | None = field(default=None, kw_only=True)
    slope_penalty: float = field(default=0.0, kw_only=True)
    bend: tuple[float, float] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_factor("slope_penalty", self.slope_penalty)
        valid = isinstance(self.monotone, str | None) and self.monotone in _DIRECTIONS
        require(valid, "monotone", self.monotone, 'None, "increasing" or "decreasing"')
        valid = self.bend is None or ((bend := finite_array(self.bend)).shape == (2,) and bend[1] > 0)
        require(valid, "bend", self.bend, "None or (origin, scale), with a positive scale")
        positions, most = finite_array(self.knots), MAX_MONOTONE_KNOTS if self.monotone else MAX_KNOTS
        given = is_count(self.knots, 2) or (positions.ndim == 1 and len(np.unique(positions)) >= 2)
        what = f'"auto", a number from 2 to {most:,}, or a list of as many positions'
        what += " (both ends included; for dates, days since 1970)"
        require(is_auto(self.knots) or (given and self._knot_count() <= most), "knots", self.knots, what)

    def _knot_count(self) -> int:
        return np.size(self.knots) if np.ndim(self.knots) else int(self.knots)  # type: ignore[arg-type]

    def count(self, columns: Sequence[Column]) -> int:
        return len(columns) * (self._knot_count() - 1)

    def choices(self, columns: Sequence[int], data: Data) -> dict[str, Any]:
        return {"knots": _AUTO_KNOTS} if is_auto(self.knots) else {}

    def unstreamable(self) -> str | None:
        return None if np.ndim(self.knots) else "knots=[positions]"

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        knots = {column: self._positions(layout.data.column(column)) for column in columns}
        if (cells := sum(len(positions) ** 2 for positions in knots.values())) > _MAX_CELLS:
            raise ValueError(
                f"{self!r} is too large for memory: columns × knots² is {cells:,}, and the limit is "
                f"{_MAX_CELLS:,}. Use fewer knots, or fewer columns with columns=."
            )
        return [self._curve(column, positions) for column, positions in knots.items()]

    def _curve(self, column: int, knots: Array) -> "SplineTerm":
        origin, bend = (0.0, 0.0) if self.bend is None else map(float, self.bend)
        # A search fits the same few knots again and again.
        shapes = _remembered_shapes if len(knots) <= _AUTO_KNOTS[-1] else _shapes
        heights, roughness = shapes(tuple(_along(knots, origin, bend).tolist()))
        penalty = np.append(self.slope_penalty, roughness)
        return SplineTerm(column, knots, heights, penalty, origin, bend, _DIRECTIONS[self.monotone])

    def _positions(self, x: Array) -> Array:
        if np.ndim(self.knots):
            return np.unique(finite_array(self.knots))
        distinct = np.unique(x)
        if len(distinct) == 1:
            return np.array([x[0], x[0] + max(abs(x[0]), 1.0)])
        ranks = np.linspace(0, len(distinct) - 1, min(self._knot_count(), len(distinct)))
        return np.unique(np.interp(ranks, np.arange(len(distinct)), distinct))


def _curvature_map(steps: Array) -> Array:
    """Return the matrix that takes heights at the knots to second derivatives at the inner knots."""
    slopes = np.diff(np.eye(len(steps) + 1), axis=0) / steps[:, None]
    return np.asarray(np.linalg.solve(_hat_products(steps), np.diff(slopes, axis=0)))


def _hat_products(lengths: Array) -> Array:
    """Return the integrals of products of the piecewise linear functions that peak at inner knots."""
    size = len(lengths) - 1
    products = np.diag((lengths[:-1] + lengths[1:]) / 3)
    products.flat[1 :: size + 1] = products.flat[size :: size + 1] = lengths[1:-1] / 6
    return products


def _along(x: Array, origin: float, bend: float) -> Array:
    return np.asarray(np.arcsinh((x - origin) / bend)) if bend else x


def _shapes(knots: tuple[float, ...]) -> Pair:
    """Return the heights at the knots of a line and of each eigenvector, and each eigenvector's roughness."""
    u = (np.array(knots) - knots[0]) / (knots[-1] - knots[0])
    line = (u - u.mean())[:, None]
    if len(knots) == 2:
        return line, np.empty(0)
    steps = np.diff(u)
    root = np.linalg.cholesky(_hat_products(steps * (steps * len(steps)) ** 2)).T @ _curvature_map(steps)
    # The penalty's eigenvectors are orthonormal over the knots, hence nearly so over the data.
    bends = np.linalg.qr(np.column_stack([np.ones(len(u)), u]), mode="complete")[0][:, 2:]
    _, roughness, directions = np.linalg.svd(root @ bends)
    return np.hstack([line, bends @ directions[::-1].T]), roughness[::-1] ** 2


_remembered_shapes = lru_cache(maxsize=64)(_shapes)


@dataclass(frozen=True, eq=False)
class SplineTerm(Term):
    """Natural splines through the columns of `heights` (knots, size), smoothest first."""

    column: int
    knots: Array
    heights: Array
    roughness: Array
    origin: float = 0.0
    bend: float = 0.0  # Zero if the axis is straight.
    direction: int = 0  # 1 if the spline must increase, and -1 if it must decrease.
    smooth: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return len(self.roughness)

    @cached_property
    def _places(self) -> Array:
        return _along(self.knots, self.origin, self.bend)

    @property
    def _span(self) -> float:
        return float(self._places[-1] - self._places[0])

    @cached_property
    def _pieces(self) -> Array:
        """(4, knots + 1, size): each piece as a cubic in (x - its start) / span, highest power first."""
        steps = np.diff(self._places) / self._span
        second = np.zeros_like(self.heights)
        if len(steps) > 1:
            second[1:-1] = _curvature_map(steps) @ self.heights
        h = steps[:, None]
        chords = np.diff(self.heights, axis=0) / h
        pieces = np.zeros((4, len(self.knots) + 1, self.size))
        pieces[0, 1:-1] = np.diff(second, axis=0) / (6 * h)
        pieces[1, 1:] = second / 2
        pieces[2, 1:-1] = chords - h * (2 * second[:-1] + second[1:]) / 6
        pieces[2, -1] = chords[-1] + h[-1] * second[-2] / 6
        pieces[3, 1:] = self.heights
        pieces[2:, 0] = pieces[2:, 1]
        return pieces

    def _evaluate(self, X: Array, pieces: Array) -> Array:
        first, x = self._places[0], _along(X[:, self.column], self.origin, self.bend)
        # The two straight ends are pieces of their own, which PPoly extends outwards.
        breaks = np.concatenate([[0.0], (self._places - first) / self._span, [2.0]])
        return np.asarray(PPoly.construct_fast(pieces, breaks)((x - first) / self._span))

    def fill(self, X: Array, out: Array) -> None:
        out[:] = self._evaluate(X, self._pieces).T

    def apply(self, X: Array, weights: Array) -> Array:
        return self._evaluate(X, self._pieces @ weights)

    def boundary_layers(self, edf: float) -> Array:
        """Return each outer knot and the width of its layer, (2, 2), which is negative at the upper end.

        Straight ends flatten a fit over a layer of about half the stretch that one degree of freedom covers.
        """
        share = 0.5 / max(edf, 1.0)
        ends, inner = np.quantile(self.knots, [[0, 1], [share, 1 - share]])
        return np.column_stack([ends, inner - ends])

    def constraints(self) -> Array | None:
        """Return the Bernstein coefficients of the slope on short stretches, whose signs bound its sign."""
        if not self.direction:
            return None
        a, b, c = self._pieces[:3, None, 1:-1] * np.array([3, 2, 1])[:, None, None, None]
        length = (np.diff(self._places) / self._span / _SUBDIVISIONS)[:, None]
        u = np.arange(_SUBDIVISIONS)[:, None, None] * length
        # The coefficient at the joint of two stretches lies between the middle ones on either side.
        middles = (a * u * (u + length) + b * (u + length / 2) + c).reshape(-1, self.size)
        return np.asarray(self.direction * np.vstack([middles, self._pieces[2, [0, -1]]]))

    def penalty(self) -> Array:
        return self.roughness

    def raw_penalty(self) -> None:
        return None

    def to_user(self, weights: Array) -> Pair:
        heights = self.heights @ weights
        return heights[0], heights[1:] - heights[0]

    def title(self, syntax: Syntax) -> str:
        return syntax.titled("spline", [self.column])

    def labels(self, syntax: Syntax) -> list[str]:
        return [f"spline({syntax.variables[self.column]} = {syntax.number(knot)})" for knot in self.knots[1:]]

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        # Damping acts only beyond the knots, and writing it in every piece could overfill a cell in Excel.
        plain = syntax.with_damped({})
        x = plain.variable(self.column)
        edges = [syntax.number(knot) for knot in self.knots]
        terms = []
        for i, cubic in enumerate((self._pieces @ weights).T):
            own = plain if 0 < i < len(edges) else syntax
            along = own.bent(self.column, self.origin, self.bend) if self.bend else own.variable(self.column)
            u = f"({own.minus(along, self._places[max(i - 1, 0)])}/{syntax.number(self._span)})"
            powers = [(cubic[3 - k], syntax.power(u, k)) for k in (1, 2, 3) if cubic[3 - k]]
            inside = [f"({x} >= {edges[i - 1]})"] if i else []
            inside += [f"({x} < {edges[i]})"] if i < len(edges) else []
            terms.append((1.0, "*".join([f"({syntax.total(cubic[3], powers)})", *inside])))
        return 0.0, terms
