"""The product of two columns, either of which may hold categories."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ridgewalk.regression.bases.base import Basis, Layout, Term, middle_and_half
from ridgewalk.regression.columns import Column
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.syntax import Syntax


@dataclass(repr=False, eq=False)
class Interaction(Basis):
    """The product of the given columns: numbers from the middle of their range, or category indicators.

    A number and a category give one slope for each label. The scaled penalty is the sum of the
    squared coefficients, with each number's range scaled to -1 to 1. Beyond the data the product
    continues. Every label gets a function, so use a penalty beside the columns' own effects.

    `columns`, `strength` and `reach` are as for `Linear`.
    """

    reads_categories: ClassVar[bool] = True

    def count(self, columns: Sequence[Column]) -> int:
        return math.prod(len(column.categories) or 1 for column in columns)

    def unstreamable(self) -> str:
        return "the product as a column of X"

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        levels = np.array([len(layout.data.columns[column].categories) for column in columns])
        middle, half = middle_and_half(layout.ranges.low[columns], layout.ranges.high[columns])
        return [ProductTerm(np.array(columns), levels, middle, np.where(levels, 1.0, half))]


@dataclass(frozen=True, eq=False)
class ProductTerm(Term):
    """Products of (x - middle) / half for numbers and of indicators for categories."""

    columns: Array
    levels: Array  # Zero for a number.
    middle: Array
    half: Array

    @property
    def size(self) -> int:
        return math.prod(int(count) or 1 for count in self.levels)

    def fill(self, X: Array, out: Array) -> None:
        product = np.ones((1, len(X)))
        for j, (x, count) in enumerate(zip(X.T[self.columns], self.levels, strict=True)):
            factor = np.arange(count)[:, None] == x if count else (x - self.middle[j]) / self.half[j]
            product = (product[:, None] * factor).reshape(-1, len(X))
        out[:] = product

    def to_user(self, weights: Array) -> Pair:
        return weights[0] * 0, weights / self.half.prod()

    def raw_penalty(self) -> Array:
        return np.full(self.size, self.half.prod() ** -2.0)

    def title(self, syntax: Syntax) -> str:
        return syntax.titled("product", self.columns)

    def labels(self, syntax: Syntax) -> list[str]:
        factors = [
            [syntax.equals(column, code) for code in range(count)] or [syntax.shifted(column, middle)]
            for column, count, middle in zip(self.columns, self.levels, self.middle, strict=True)
        ]
        return ["*".join(picks) for picks in itertools.product(*factors)]
