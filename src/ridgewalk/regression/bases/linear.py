"""Straight lines, and indicators of categories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ridgewalk.regression.bases.base import Basis, Layout, Pieces, Term, middle_and_half
from ridgewalk.regression.columns import UNSEEN
from ridgewalk.regression.extended import Array, Pair, power_of_two_above, two_product, two_sum
from ridgewalk.regression.syntax import Syntax

_MANY_COLUMNS = 64
_ALIKE = 64.0  # Columns whose ranges are within this ratio can share one scale.


@dataclass(repr=False, eq=False)
class Linear(Basis):
    """One slope for each column.

    The scaled penalty is Σ (slope × standard deviation of its column)², which is ridge regression
    on standardized columns. Beyond the data the line continues.

    Parameters
    ----------
    columns : list of names or positions, optional
        The columns to use; all by default. With this and every other basis, a text or category
        column gets one coefficient for each label but the first.
    strength : float
        Multiplies this basis's share of the penalty.
    reach : float or one for each column, optional
        Damps the trend: a distance d beyond the data counts as reach × tanh(d / reach).
    """

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        index = np.arange(len(columns)) if isinstance(columns, range) else np.array(columns)
        low, high = layout.ranges.low[index], layout.ranges.high[index]
        middle, half = middle_and_half(low, high)
        if layout.intercept:
            # A column that is already near zero is not centred, which saves copying it.
            middle[np.abs(middle) < 0.6 * (high - low)] = 0
        else:
            middle, half = np.zeros(len(index)), np.abs(middle) + half
        if len(index) > _MANY_COLUMNS and half.max() < _ALIKE * half.min():
            # With one scale for all, a wide ridge need not rescale the table.
            half[:] = half.max()
        return [LinearTerm(index, middle, power_of_two_above(half))]


@dataclass(frozen=True, eq=False)
class LinearTerm(Term):
    """(x - origin) / scale for each column, where scale is a power of two."""

    columns: Array
    origin: Array
    scale: Array
    standardized: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return len(self.columns)

    @cached_property
    def moved(self) -> bool:
        return bool(np.count_nonzero(self.origin))

    @cached_property
    def _in_order(self) -> bool:
        return not np.count_nonzero(self.columns[1:] < self.columns[:-1])

    def _own(self, X: Array) -> Array:
        return X if X.shape[1] == len(self.columns) and self._in_order else X[:, self.columns]

    def centred(self, X: Array) -> Array:
        """Return x - origin, (n, size), which is X itself where nothing needs moving."""
        return self._own(X) - self.origin if self.moved else self._own(X)

    def fill(self, X: Array, out: Array) -> None:
        x = np.subtract(self._own(X).T, self.origin[:, None], out=out) if self.moved else self._own(X).T
        np.multiply(x, 1 / self.scale[:, None], out=out)

    def apply(self, X: Array, weights: Array) -> Array:
        return np.asarray(self.centred(X) @ (weights / self.scale[:, None]))

    def rounding(self, X: Array, values: Array) -> Array | float:
        if not self.moved:
            return 0.0
        return np.asarray(two_sum(self._own(X), -self.origin)[1] / self.scale).T

    def to_user(self, weights: Array) -> Pair:
        slopes = weights / self.scale[:, None]
        return -self.origin @ slopes, slopes

    def exactly_to_user(self, high: Array, low: Array) -> Pair:
        slopes = high / self.scale[:, None]
        if not self.moved:
            return slopes[:0], slopes
        # Dividing by the scale is exact, and keeps both factors far from overflow.
        at_zero = (-self.origin / self.scale)[:, None]
        product, error = two_product(at_zero, high)
        return np.concatenate([product, (error + at_zero * low).sum(axis=0, keepdims=True)]), slopes

    def raw_penalty(self) -> Array:
        return np.asarray(np.square(1 / self.scale))

    def title(self, syntax: Syntax) -> str:
        return syntax.titled("line", self.columns)

    def labels(self, syntax: Syntax) -> list[str]:
        return [syntax.variable(column) for column in self.columns]

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        slopes = weights / self.scale
        # Far from zero, slope * x would cancel against the constant and lose digits.
        kept = np.where(np.abs(self.origin) > 1e3 * self.scale, self.origin, 0)
        texts = [syntax.shifted(column, origin) for column, origin in zip(self.columns, kept, strict=True)]
        return float((kept - self.origin) @ slopes), list(zip(slopes, texts, strict=True))


@dataclass(frozen=True, eq=False)
class ContrastTerm(Term):
    """The effect of each label of a category column, against the first if there is an intercept.

    The inner functions are orthonormal contrasts, so the scaled penalty, Σ (effect - mean effect)²,
    favours no label.
    """

    column: int
    count: int
    has_reference: bool

    @property
    def size(self) -> int:
        return self.count - self.has_reference

    @property
    def _shared(self) -> float:
        return 1 / (1 + math.sqrt(self.count)) if self.has_reference else 0.0

    def fill(self, X: Array, out: Array) -> None:
        codes = X[:, self.column]
        np.equal(np.arange(int(self.has_reference), self.count)[:, None], codes, out=out)
        out[:, codes == UNSEEN] = 1 / self.count
        out += self._shared * out.sum(axis=0)

    def to_user(self, weights: Array) -> Pair:
        return weights[0] * 0, weights + self._shared * weights.sum(axis=0)

    def raw_penalty(self) -> Array | None:
        return None if self.has_reference else np.ones(self.size)

    def title(self, syntax: Syntax) -> str:
        return syntax.titled("labels", [self.column])

    def labels(self, syntax: Syntax) -> list[str]:
        return [syntax.equals(self.column, code) for code in range(self.has_reference, self.count)]
