"""The terms that a table can be given, and a screen for those that are too many to try at once.

Each term's functions are centred and scaled to a prior variance of 1 over the rows. The screen is forward
selection, with a threshold of 2 log m for m candidates (the risk inflation criterion; Foster & George, 1994).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import combinations

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate, Component
from ridgewalk.regression.auto.priors import LONG_TAIL_COST, LOOSE_POWER_COST, TERM_COST
from ridgewalk.regression.bases import Basis, Interaction, Linear, Polynomial, Spline
from ridgewalk.regression.bases.base import Layout
from ridgewalk.regression.bases.gaussian import normalizing_bend
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import build_design
from ridgewalk.regression.extended import Array, Pair, row_squares
from ridgewalk.regression.outliers import off_the_point_mass

# These limits bound the work. Beyond each, a screen or a cheaper method takes over.
MOST_COLUMNS = 24  # The most columns that get terms of their own.
MOST_LABELS = 60  # The most labels in a product, or in a factor that is not absorbed.
_MOST_PRODUCTS = 12
_MOST_DEGREE = 10
_COLLINEAR = 1e-13  # The share of a column's variance that is only rounding.
# Along a bent axis a straight line is itself a curve, with a few times the variance of the next smoothest.
_BENT_SLOPE_PENALTY = 1.0


def _levels(data: Data, j: int) -> Pair:
    """Return the distinct values of a column, and the place of each row among them."""
    return np.unique(data.column(j), return_inverse=True)


def _bend(data: Data, j: int) -> tuple[float, float] | None:
    return None if j in data.categorical else normalizing_bend(data.column(j))


class Catalog:
    """Makes the terms for `data`, which is a sample of a table with this many `rows`."""

    def __init__(self, data: Data, rows: int) -> None:
        self.rows = rows
        self.data, self.layout = data, Layout(data, data.ranges, True)
        self.weights = np.ones(len(data)) if data.weights is None else data.weights / data.weights.mean()
        self.distinct = (1 + np.count_nonzero(np.diff(np.sort(data.X, axis=0), axis=0), axis=0)).tolist()
        varying = [j for j, count in enumerate(self.distinct) if count > 1]
        self.numbers = [j for j in varying if j not in data.categorical]
        factors = sorted((j for j in varying if j in data.categorical), key=self.distinct.__getitem__)
        self.absorbed = factors.pop() if factors and self.distinct[factors[-1]] > MOST_LABELS else None
        self.factors = sorted(factors)
        self.levels, self.bend = cache(partial(_levels, data)), cache(partial(_bend, data))
        self._made: dict[tuple[object, ...], Component] = {}

    @property
    def linear_size(self) -> int:
        """The functions that the lines and labels add to every candidate."""
        return min(len(self.numbers), len(self.data)) + sum(self.distinct[j] for j in self.factors)

    @cached_property
    def point_mass(self) -> bool:
        """Whether most rows share one value of y."""
        return any(len(off_the_point_mass(y)) < len(y) for y in self.data.Y.T)

    def component(self, kind: str, basis: Basis, order: int = 1, cost: float = 0.0) -> Component:
        """Return a basis as a term whose prior is its scaled penalty."""
        design = build_design(basis, self.layout)
        values = design.values(self.data.X)[1:]
        values -= (values @ self.weights / len(self.data))[:, None]
        variance = np.square(values) @ self.weights / len(self.data)
        penalty = design.penalty(np.append(0, variance))[1:]
        kept = penalty > 0  # A spline's line is a term of its own.
        unit = float((variance[kept] / penalty[kept]).sum()) or 1.0
        values = values[kept] / np.sqrt(penalty[kept] * unit)[:, None]
        return Component(kind, tuple(basis.pick(self.data.columns)), basis, values, unit, order, cost)

    def _once(self, kind: str, basis: Basis, *key: int, order: int = 1, cost: float = 0.0) -> Component:
        if (kind, *key) not in self._made:
            self._made[kind, *key] = self.component(kind, basis, order, cost)
        return self._made[kind, *key]

    def line(self, j: int) -> Component:
        return self._once("labels" if j in self.data.categorical else "line", Linear(columns=[j]), j)

    def ridge(self, columns: Sequence[int]) -> Component:
        """Return the lines of many columns as one term, with no more functions than rows."""
        term = self.component("line", Linear(columns=list(columns)))
        if len(term) <= len(self.data):
            return term
        sizes, axes = np.linalg.eigh(term.values.T @ term.values)
        return replace(term, values=(axes * np.sqrt(np.maximum(sizes, 0))).T)

    def spline(self, j: int, knots: int) -> Component:
        knots = min(knots, self.distinct[j])
        bend = self.bend(j)
        basis = Spline(knots, columns=[j], bend=bend, slope_penalty=_BENT_SLOPE_PENALTY if bend else 0.0)
        return self._once("spline", basis, j, knots, order=2)

    def tail_cost(self, j: int) -> float:
        return LONG_TAIL_COST if self.bend(j) else 0.0

    def powers(self, j: int, degree: int, noise: float) -> list[Component]:
        """Return a term for each power from 2, orthogonal to the lower ones, where `noise` is unexplained."""
        degree = min(degree, _MOST_DEGREE, self.distinct[j] - 2, len(self.data) // 2)
        if degree < 2:
            return []
        root = np.sqrt(self.weights / len(self.data))
        whole = build_design(Polynomial(degree, columns=[j]), self.layout).values(self.data.X)
        values = np.linalg.qr((whole * root).T)[0].T / root
        # A parabola is a natural law for a single input. Any other power costs more the worse the fit is.
        lone, loose = len(self.numbers) == 1, LOOSE_POWER_COST * noise**0.5
        each, terms = TERM_COST + self.tail_cost(j), []
        for k in range(2, degree + 1):
            cost = each * (k - 1) + loose * (k - 1 - lone)
            terms.append(Component("power", (j,), Polynomial(k, columns=[j]), values[k, None], 0.0, k, cost))
        return terms

    @cached_property
    def standardized(self) -> Array:
        """(columns, n): each column of numbers, with mean 0 and variance 1; zeros for the others."""
        values, ranges = np.zeros(self.data.X.T.shape), self.data.ranges
        own = ((self.data.X - ranges.low)[:, self.numbers] / (ranges.high - ranges.low)[self.numbers]).T
        values[self.numbers] = (own - own.mean(axis=1, keepdims=True)) / own.std(axis=1, keepdims=True)
        return values

    def with_collinear(self, columns: list[int]) -> list[int]:
        """Add the columns that these determine exactly, so that the errors show the collinearity."""
        if not columns or len(self.data) < len(columns) + 3:
            return columns
        values = self.standardized[self.numbers]
        span = np.linalg.qr(self.standardized[columns].T)[0]
        left = row_squares(values - values @ span @ span.T) / len(self.data)
        return [j for j, share in zip(self.numbers, left, strict=True) if share < _COLLINEAR or j in columns]

    def linear_columns(self, base: Candidate) -> list[int]:
        """Return the columns that get a line of their own: all, or of many, those that stand out."""
        if len(self.numbers) <= MOST_COLUMNS:
            return self.numbers
        found = _forward_selection(self.standardized[self.numbers], base, MOST_COLUMNS)
        return sorted(self.numbers[i] for i in found)

    def curved(self, base: Candidate) -> list[int]:
        """Return the columns that are offered a curve: all, or of many, those along which residuals bend."""
        columns = [j for j in self.numbers if self.distinct[j] > 2]
        if len(columns) <= MOST_COLUMNS:
            return columns
        ranks = np.array([self.levels(j)[1] for j in columns])
        angles = np.pi * ranks / ranks.max(axis=1, keepdims=True)
        found = [_forward_selection(np.cos(k * angles), base, MOST_COLUMNS // 2) for k in (2, 3, 4)]
        own = {term.columns[0] for term in base.of_kind("line") if len(term.columns) == 1}
        return sorted({columns[i] for some in found for i in some} | own.intersection(columns))

    def serial_score(self, base: Candidate, j: int) -> float:
        """Return the correlation of residuals at neighbouring values of a column, over its standard error."""
        where, weights = self.levels(j)[1], base.problem.weights
        sums = np.array([np.bincount(where, row * weights) for row in base.residuals])
        sums = sums / np.sqrt(np.bincount(where, weights) + 1e-300)
        return float(np.vdot(sums[:, 1:], sums[:, :-1]) / (np.vdot(sums, sums) + 1e-300) * sums.size**0.5)

    def strongest_columns(self, base: Candidate, most: int) -> list[int]:
        """Return up to `most` columns of numbers: those with terms, then those that follow y most closely."""
        own = {j for term in base.terms if len(term.columns) < 3 for j in term.columns}
        strength = row_squares(self.standardized @ base.problem.WMY.T)
        strength += row_squares(self.standardized**2 @ (base.residuals * base.problem.weights).T) / 2
        return sorted(sorted(self.numbers, key=lambda j: (j not in own, -strength[j]))[:most])

    def products(self, base: Candidate) -> list[Component]:
        """Return the products of two columns that stand out in the residuals."""
        columns = self.strongest_columns(base, int((4e6 / len(self.data)) ** 0.5)) + self.factors
        lines = {j: self.line(j).values if j in self.factors else self.standardized[j, None] for j in columns}
        pairs = [(i, j) for i, j in combinations(columns, 2) if len(lines[i]) * len(lines[j]) <= MOST_LABELS]
        if not pairs:
            return []
        blocks = [(lines[i][:, None] * lines[j]).reshape(-1, len(self.data)) for i, j in pairs]
        owners = np.arange(len(pairs)).repeat([len(block) for block in blocks])
        found = np.unique(owners[_forward_selection(np.concatenate(blocks), base, _MOST_PRODUCTS)])
        cost = TERM_COST + 2 * float(np.log(len(pairs)))
        chosen = (sorted(pairs[k]) for k in found)
        return [self._once("product", Interaction(columns=ij), *ij, order=2, cost=cost) for ij in chosen]


def _forward_selection(values: Array, base: Candidate, most: int) -> list[int]:
    """Return the rows of values (m, n) that explain more of the residuals than the best of m would by chance.

    Each is taken out of the residuals and of the others before the next is picked (forward selection).
    """
    root = np.sqrt(base.problem.weights)
    values, left = base.problem.centred(values) * root, base.residuals * root
    floor = 1e-9 * row_squares(values) + 1e-300
    found: list[int] = []
    for dof in range(base.problem.dof - 1, max(base.problem.dof - 1 - most, 1), -1):
        explained = row_squares(values @ left.T) / np.maximum(row_squares(values), floor)
        best, total = int(explained.argmax()), np.vdot(left, left)
        if not explained[best] > -total * np.expm1(-(2 * np.log(len(values)) + TERM_COST) / dof):
            break
        found.append(best)
        axis = values[best] / np.linalg.norm(values[best])
        left = left - np.outer(left @ axis, axis)
        values -= np.outer(values @ axis, axis)
    return found
