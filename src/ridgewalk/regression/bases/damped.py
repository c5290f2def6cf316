"""Trends that level off beyond the data, like the damped trend in forecasting (Gardner & McKenzie, 1985)."""

from dataclasses import dataclass

import numpy as np

from ridgewalk.regression.bases.base import Pieces, Wrapper
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.syntax import Syntax


@dataclass(frozen=True, eq=False)
class DampedTerm(Wrapper):
    """Another term, in which a distance d beyond a column's range counts as reach × tanh(d / reach)."""

    columns: Array
    low: Array
    high: Array
    reach: Array

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def standardized(self) -> bool:  # type: ignore[override]
        return self.inner.standardized

    def _moved(self, X: Array) -> Array:
        x = X[:, self.columns]
        inside = np.clip(x, self.low, self.high)
        if np.array_equal(x, inside):
            return X
        X = X.copy()
        X[:, self.columns] = inside + self.reach * np.tanh((x - inside) / np.where(self.reach, self.reach, 1))
        return X

    def fill(self, X: Array, out: Array) -> None:
        self.inner.fill(self._moved(X), out)

    def apply(self, X: Array, weights: Array) -> Array:
        return self.inner.apply(self._moved(X), weights)

    def rounding(self, X: Array, values: Array) -> Array | float:
        return self.inner.rounding(self._moved(X), values)

    def penalty(self) -> Array:
        return self.inner.penalty()

    def raw_penalty(self) -> Array | None:
        return self.inner.raw_penalty()

    def to_user(self, weights: Array) -> Pair:
        return self.inner.to_user(weights)

    def exactly_to_user(self, high: Array, low: Array) -> Pair:
        return self.inner.exactly_to_user(high, low)

    def _spelling(self, syntax: Syntax) -> Syntax:
        ends = zip(self.low.tolist(), self.high.tolist(), self.reach.tolist(), strict=True)
        return syntax.damping(dict(zip(self.columns.tolist(), ends, strict=True)))

    def labels(self, syntax: Syntax) -> list[str]:
        return self.inner.labels(self._spelling(syntax))

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        return self.inner.write(weights, self._spelling(syntax))
