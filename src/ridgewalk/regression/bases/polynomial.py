"""Polynomials, solved as Chebyshev series and reported as plain powers.

With t = (x - middle) / half in [-1, 1], the inner functions are T₁ = t and Tₖ₊₁ = 2t Tₖ - Tₖ₋₁. They are well
conditioned where powers of x are not (Trefethen, Approximation Theory and Approximation Practice). The
conversion to powers cancels many digits, so it is done in extended precision.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.sparse import coo_array

from ridgewalk.regression.bases.base import Basis, Layout, Pieces, Term, middle_and_half
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import (
    Array,
    Pair,
    decimals,
    leading_bits,
    many_digits,
    same_type,
    two_product,
    two_sum,
)
from ridgewalk.regression.settings import (
    is_auto,
    is_count,
    require,
    require_factor,
)
from ridgewalk.regression.syntax import Syntax

MAX_DEGREE = 100
_HIGHEST_AUTO_DEGREE = 15
# A formula may lose this factor of precision to cancellation before a safer form is written.
_TOLERATED_CANCELLATION = 1e5


@dataclass(repr=False, eq=False)
class Polynomial(Basis):
    """Powers 1 to `degree` of each column, ordered power by power.

    The scaled penalty is Σ k² var(Tₖ) aₖ², where aₖ multiplies the Chebyshev polynomial Tₖ of degree
    k over the column's range. Beyond the data the highest power takes over, and grows fast.

    `columns`, `strength` and `reach` are as for `Linear`.

    Parameters
    ----------
    degree : int or "auto"
        The highest power.
    interactions : bool
        Whether to add every product of columns up to that total degree, in the order of
        scikit-learn's PolynomialFeatures.
    damping : float
        Each further degree has its penalty multiplied by this, which favours smooth curves.
    """

    degree: int | Literal["auto"] = "auto"
    interactions: bool = False
    damping: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_factor("damping", self.damping)
        valid = is_auto(self.degree) or (is_count(self.degree, 0) and int(self.degree) <= MAX_DEGREE)
        what = f'"auto" or a whole number from 0 to {MAX_DEGREE} (for a more flexible curve, use Spline)'
        require(valid, "degree", self.degree, what)

    def count(self, columns: Sequence[Column]) -> int:
        degree = int(self.degree)
        return math.comb(len(columns) + degree, degree) - 1 if self.interactions else len(columns) * degree

    def choices(self, columns: Sequence[int], data: Data) -> dict[str, Any]:
        return {"degree": list(range(1, _HIGHEST_AUTO_DEGREE + 1))} if is_auto(self.degree) else {}

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        index = np.array(columns)
        middle, half = middle_and_half(layout.ranges.low[index], layout.ranges.high[index])
        degree, crossed = int(self.degree), bool(self.interactions) and len(columns) > 1
        return [PolynomialTerm(index, middle, half, degree, crossed, not layout.intercept, self.damping)]


@dataclass(frozen=True, eq=False)
class PolynomialTerm(Term):
    """Tₖ(t) for k = 1 to degree, with t = (x - middle) / half, and their products if `crossed`.

    With no intercept to absorb constants, the functions are x Tₖ₋₁(t), scaled.
    """

    columns: Array
    middle: Array
    half: Array
    degree: int
    crossed: bool
    through_zero: bool
    damping: float
    standardized: ClassVar[bool] = True

    @property
    def size(self) -> int:
        width = len(self.columns)
        return math.comb(width + self.degree, width) - 1 if self.crossed else width * self.degree

    @cached_property
    def _monomials(self) -> list[tuple[tuple[int, int], ...]]:
        """For each function, the (position, power) of its factors."""
        positions, powers = range(len(self.columns)), range(1, self.degree + 1)
        if not self.crossed:
            return [((j, k),) for k in powers for j in positions]
        groups = (itertools.combinations_with_replacement(positions, k) for k in powers)
        return [tuple(Counter(group).items()) for group in itertools.chain(*groups)]

    @cached_property
    def _factor_rows(self) -> Array:
        """The rows of the Chebyshev table to multiply, (factors, size). The row after the table is ones."""
        width = len(self.columns)
        rows = [[(k - 1) * width + j for j, k in monomial] for monomial in self._monomials]
        return np.array(list(itertools.zip_longest(*rows, fillvalue=self.degree * width)))

    @property
    def _farthest(self) -> Array:
        """The largest |x| in each column's range."""
        return np.asarray(np.abs(self.middle) + self.half)

    def _chebyshev(self, x: Array, table: Array) -> None:
        """Fill table (degree, columns, n) with T₁ to T_degree of x (columns, n)."""
        t = np.subtract(x, self.middle[:, None], out=table[0])
        t /= self.half[:, None]
        twice = t + t
        before: Any = 1.0
        last = t
        for row in table[1:]:
            np.multiply(twice, last, row)
            row -= before
            before, last = last, row

    def fill(self, X: Array, out: Array) -> None:
        x = X.T if X.shape[1] == 1 else X.T[self.columns]
        rows = np.ones((self.degree * len(x) + 1, len(X))) if self.crossed else out
        table = rows[: self.degree * len(x)].reshape(self.degree, len(x), len(X))
        self._chebyshev(x, table)
        if self.through_zero:
            table[:] = _lowered(table, 1.0) * (x / self._farthest[:, None])
        if self.crossed:
            np.take(rows, self._factor_rows[0], axis=0, out=out, mode="clip")
            for factor in self._factor_rows[1:]:
                out *= rows[factor]

    def rounding(self, X: Array, values: Array) -> Array:
        x = X.T if X.shape[1] == 1 else X.T[self.columns]
        if self.crossed or self.through_zero:
            table = np.empty((self.degree, *x.shape))
            self._chebyshev(x, table)
        else:
            table = values.reshape(self.degree, *x.shape)
        exact = table, self._chebyshev_rounding(x, table)
        if self.through_zero:
            ratio = x / self._farthest[:, None]
            lead = ratio, _quotient_rounding(ratio, x, 0.0, self._farthest[:, None])
            exact = _times((_lowered(exact[0], 1.0), _lowered(exact[1], 0.0)), lead)
        if not self.crossed:
            return exact[1].reshape(-1, len(X))
        high, low = (part.reshape(-1, len(X)) for part in exact)
        high, low = np.vstack([high, np.ones(len(X))]), np.vstack([low, np.zeros(len(X))])
        exact = high[self._factor_rows[0]], low[self._factor_rows[0]]
        for factor in self._factor_rows[1:]:
            exact = _times(exact, (high[factor], low[factor]))
        return exact[1]

    def _chebyshev_rounding(self, x: Array, table: Array) -> Array:
        # Within the range, the recurrence is exact on the leading bits, and the remainder obeys it too.
        lead = leading_bits(table, 1.0, 25)
        cut, rest = table - lead, np.empty_like(table)
        shifted = two_sum(x, -self.middle[:, None])
        rest[0] = cut[0] + _quotient_rounding(table[0], *shifted, self.half[:, None])
        np.multiply(lead[0] + lead[0], lead[:-1], out=rest[1:])
        rest[1:] -= lead[1:] + _lowered(lead, 1.0)[:-1]
        rest[1:] += (rest[0] + rest[0]) * lead[:-1]
        twice = table[0] + table[0]
        before: Any = 0.0
        last = rest[0]
        for row in rest[1:]:
            row += twice * last - before
            before, last = last, row
        rest -= cut
        return rest

    def penalty(self) -> Array:
        degrees = np.arange(self.size) // len(self.columns) + 1
        if self.crossed:
            degrees = np.array([sum(k for _, k in monomial) for monomial in self._monomials])
        return np.asarray(degrees * degrees * self.damping ** (degrees - 1.0))

    def raw_penalty(self) -> None:
        return None

    def _expansions(self, kind: Array) -> Array:
        """Return e[k, m, j], the coefficient of xᵐ in the kth function of column j, typed like `kind`."""
        middle, half = same_type(self.middle, kind), same_type(self.half, kind)
        # Plain numbers are several times faster than arrays of one.
        offset, slope = (part.item() if len(half) == 1 else part for part in (-middle / half, 1 / half))
        zero = 0 * slope
        rows = [[zero + 1], [offset, slope]]
        offset, slope = 2 * offset, 2 * slope
        for _ in range(self.degree - 1):
            powers = itertools.zip_longest(rows[-1], [0, *rows[-1]], rows[-2], fillvalue=0)
            rows.append([offset * same + slope * lower - earlier for same, lower, earlier in powers])
        padded = [row + [zero] * (len(rows) - len(row)) for row in rows]
        table = np.array(padded, dtype=kind.dtype).reshape(self.degree + 1, self.degree + 1, -1)
        if self.through_zero:
            table[1:, 1:], table[1:, 0] = table[:-1, :-1] / same_type(self._farthest, kind), 0
        return table

    @cached_property
    def _conversion(self) -> tuple[Array, Array, Array]:
        """The rows, columns and Decimal entries of the map to the constant and the plain powers."""
        place = {monomial: row for row, monomial in enumerate([(), *self._monomials])}
        entries = []
        with many_digits():
            table = self._expansions(np.empty(0, dtype=object))
            for column, monomial in enumerate(self._monomials):
                factors = [[(j, m, table[k, m, j]) for m in range(k + 1)] for j, k in monomial]
                for picks in itertools.product(*factors):
                    row = place[tuple((j, m) for j, m, _ in picks if m)]
                    entries.append((row, column, math.prod(value for *_, value in picks)))
        rows, columns, values = zip(*entries, strict=True)
        return np.array(rows), np.array(columns), np.array(values, dtype=object)

    def exactly_to_user(self, high: Array, low: Array) -> Pair:
        with many_digits():
            constant, coefficients = self.to_user(decimals(high) + decimals(low))
            rounded = constant.astype(float)
            rest = np.nan_to_num((constant - decimals(rounded)).astype(float), posinf=0, neginf=0)
        return np.array([rounded, rest]), coefficients.astype(float)

    def to_user(self, weights: Array) -> Pair:
        """Return the constant and the coefficients of the plain powers, for floats or Decimals."""
        if not self.crossed:
            by_column = weights.reshape(self.degree, len(self.columns), -1).swapaxes(0, 1)
            with np.errstate(over="ignore", invalid="ignore"):
                powers = self._expansions(weights)[1:].T @ by_column
            return powers[:, 0].sum(axis=0), powers[:, 1:].swapaxes(0, 1).reshape(weights.shape)
        rows, columns, values = self._conversion
        if weights.dtype == object:
            converted = np.zeros((self.size + 1, weights.shape[1]), dtype=object)
            np.add.at(converted, rows, values[:, None] * weights[columns])
        else:
            converted = coo_array((values.astype(float), (rows, columns))) @ weights
        return converted[0], converted[1:]

    def _spell(self, bases: list[str], syntax: Syntax) -> list[str]:
        return ["*".join(syntax.power(bases[j], k) for j, k in monomial) for monomial in self._monomials]

    def title(self, syntax: Syntax) -> str:
        return syntax.titled(f"degree {self.degree}", self.columns)

    def labels(self, syntax: Syntax) -> list[str]:
        return self._spell([syntax.variable(column) for column in self.columns], syntax)

    def _safe_as_powers(self, weights: Array) -> bool:
        """Whether the plain powers can be summed in doubles without losing digits."""
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = [math.prod(self._farthest[j] ** k for j, k in monomial) for monomial in self._monomials]
            largest = np.abs(self.to_user(weights[:, None])[1][:, 0]) @ np.array(sizes)
        return bool(min(sizes) > 0 and largest <= _TOLERATED_CANCELLATION * np.abs(weights).sum())

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        if self._safe_as_powers(weights):
            return super().write(weights, syntax)
        scaled = [
            f"({syntax.shifted(column, middle)}/{syntax.number(half)})"
            for column, middle, half in zip(self.columns, self.middle, self.half, strict=True)
        ]
        in_t = replace(self, middle=self.middle * 0, half=self.half**0)
        if not self.through_zero and in_t._safe_as_powers(weights):
            constant, coefficients = in_t.to_user(weights[:, None])
            return constant[0], list(zip(coefficients[:, 0], self._spell(scaled, syntax), strict=True))
        texts = [
            "*".join(self._factored(j, k, scaled[j], syntax) for j, k in monomial)
            for monomial in self._monomials
        ]
        return 0.0, list(zip(weights, texts, strict=True))

    def _factored(self, position: int, k: int, t: str, syntax: Syntax) -> str:
        """Spell one function as a product over its roots, in which nothing cancels."""
        parts = []
        if self.through_zero:
            k -= 1
            parts.append(
                f"{syntax.variable(self.columns[position])}/{syntax.number(self._farthest[position])}"
            )
        if k:
            roots = np.cos(np.pi * (np.arange(k) + 0.5) / k)
            parts += [syntax.number(2.0 ** (k - 1)), *(syntax.minus(t, root) for root in roots)]
        return "*".join(parts)


def _lowered(table: Array, first: float) -> Array:
    """Return the table one degree down, with `first` in the place of degree 0."""
    lowered = np.empty_like(table)
    lowered[0], lowered[1:] = first, table[:-1]
    return lowered


def _quotient_rounding(quotient: Array, high: Array, low: Array | float, divisor: Array) -> Array:
    product, error = two_product(quotient, divisor)
    return np.asarray(((high - product) - error + low) / divisor)


def _times(a: Pair, b: Pair) -> Pair:
    product, error = two_product(a[0], b[0])
    return product, error + a[0] * b[1] + a[1] * b[0]
