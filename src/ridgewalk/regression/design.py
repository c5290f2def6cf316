"""The design matrix of a basis on a table, made a block of rows at a time.

B is the (n, size) matrix of the inner functions, and w their weights. The penalty is Σ d w² with one d for
each function, so each term is first recombined until its own penalty is diagonal.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Literal, cast

import numpy as np

from ridgewalk.regression.bases import Basis, Term
from ridgewalk.regression.bases.base import Layout, Recombined
from ridgewalk.regression.bases.damped import Damped
from ridgewalk.regression.bases.linear import ContrastTerm, LinearTerm
from ridgewalk.regression.bases.raw_penalty import with_raw_penalty
from ridgewalk.regression.data import Data, row_blocks
from ridgewalk.regression.extended import EPS, Array, exact_sum
from ridgewalk.regression.syntax import Syntax

Order = Literal["C", "F"]

MAX_FUNCTIONS = 100_000
MAX_FACTOR_CELLS = 64_000_000  # Half a gigabyte, of which a solve holds a few copies.


@dataclass(frozen=True, eq=False)
class Design:
    """A column of ones if there is an intercept, then the inner functions of each term."""

    entries: tuple[Term | Damped, ...]
    strengths: tuple[float, ...]
    intercept: bool
    raw: bool

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(entry.inner if isinstance(entry, Damped) else entry for entry in self.entries)

    @cached_property
    def damping(self) -> dict[Term, Damped]:
        """The terms that level off beyond the data. That changes nothing at the fitted rows."""
        return {entry.inner: entry for entry in self.entries if isinstance(entry, Damped)}

    @cached_property
    def spans(self) -> list[tuple[Term, slice]]:
        """Each term, with the place of its weights."""
        spans, start = [], int(self.intercept)
        for term in self.terms:
            spans.append((term, slice(start, start := start + term.size)))
        return spans

    @cached_property
    def size(self) -> int:
        return int(self.spans[-1][1].stop) if self.terms else int(self.intercept)

    @cached_property
    def linear_term(self) -> LinearTerm | None:
        """The only term, if the design is just the table's columns. That case has fast paths."""
        return term if len(self.entries) == 1 and isinstance(term := self.entries[0], LinearTerm) else None

    @property
    def undamped(self) -> "Design":
        return replace(self, entries=self.terms) if self.damping else self

    @property
    def mixed(self) -> bool:
        return any(isinstance(term, Recombined) for term in self.terms)

    def _inputs(self, term: Term, X: Array) -> Array:
        return self.damping[term].inputs(X) if term in self.damping else X

    def spelling(self, term: Term, syntax: Syntax) -> Syntax:
        return self.damping[term].spelling(syntax) if term in self.damping else syntax

    def values(self, X: Array, spare: int = 0, order: Order = "C") -> Array:
        """Return the transposed design matrix, (size + spare, n), with the spare rows unset."""
        out = np.empty((self.size + spare, len(X)), order=order)
        out[: int(self.intercept)] = 1
        for term, span in self.spans:
            term.fill(self._inputs(term, X), out[span])
        return out

    def times(self, X: Array, weights: Array) -> Array:
        """Return the design matrix of one block of rows times weights (size, m)."""
        parts = (term.apply(self._inputs(term, X), weights[span]) for term, span in self.spans)
        total = reduce(operator.iadd, parts) if self.terms else np.zeros((len(X), weights.shape[1]))
        if self.intercept:
            total += weights[0]
        return total

    def fitted_and_variance(self, X: Array, weights: Array, root: Array) -> tuple[Array, Array]:
        """Return Bw and the squared length of each row of B @ root, for one block of rows."""
        if (line := self.linear_term) and len(X) > self.size:
            both, targets = np.hstack([weights, root]), weights.shape[1]
            products = (both[int(self.intercept) :].T / line.scale) @ line.centred(X).T
            if self.intercept:
                products += both[0, :, None]
            return products[:targets].T, np.einsum("ij,ij->j", products[targets:], products[targets:])
        values = self.values(X)
        spread = root.T @ values
        fitted = self.times(X, weights) if self.terms and self.terms[0].nonlinear else values.T @ weights
        return fitted, np.einsum("ij,ij->j", spread, spread)

    def predict(self, X: Array, weights: Array) -> Array:
        out = np.empty((len(X), weights.shape[1]))
        for rows in row_blocks(len(X), self.size):
            out[rows] = self.times(np.asarray(X[rows], dtype=float), weights)
        return out

    def penalty(self, variance: Array) -> Array:
        """Return d, such that the penalty is Σ d w². A scaled one needs each function's variance."""
        penalty = np.zeros(self.size)
        for (term, span), strength in zip(self.spans, self.strengths, strict=True):
            own = cast(Array, term.raw_penalty()) if self.raw else term.penalty()
            own = own * variance[span] if term.standardized and not self.raw else own
            penalty[span] = own if strength == 1 else strength * own
        return penalty

    def noise(self) -> Array:
        """Return each function's error that is due to rounding in the user's numbers."""
        noise = np.zeros(self.size)
        for term, span in self.spans:
            if isinstance(term, LinearTerm) and term.moved:
                noise[span] = EPS * np.abs(term.origin) / term.scale
        return noise

    def to_user(self, weights: Array) -> Array:
        """Turn weights (size, m) into the intercept and the user's coefficients."""
        parts = [term.to_user(weights[span]) for term, span in self.spans]
        intercept = sum((constant for constant, _ in parts), weights[0] * self.intercept)
        return np.concatenate([intercept[None], *(coefficients for _, coefficients in parts)])

    def exactly_to_user(self, high: Array, low: Array) -> Array:
        """As `to_user` for the weights high + low, rounding each coefficient only once."""
        parts = [term.exactly_to_user(high[span], low[span]) for term, span in self.spans]
        rows = np.concatenate([high[: self.intercept], low[: self.intercept], *(own for own, _ in parts)])
        intercept = [exact_sum(column) for column in rows.T.tolist()]
        return np.concatenate([[intercept], *(coefficients for _, coefficients in parts)])


def split_columns(part: Basis, data: Data) -> tuple[Sequence[int], list[int]]:
    """Return the columns that a basis reads itself, and those that become category indicators."""
    picked = part.pick(data.columns)
    if part.reads_categories or not data.categorical:
        return picked, []
    return [j for j in picked if j not in data.categorical], [j for j in picked if j in data.categorical]


def count_functions(basis: Basis, data: Data) -> int:
    """Return the most functions that a basis can have on a table, without making any."""
    total, indicated = 0, set()
    for part in basis.parts:
        own, categorical = split_columns(part, data)
        columns = data.columns if len(own) == len(data.columns) else [data.columns[j] for j in own]
        total += part.count(columns) if own else 0
        indicated.update(categorical)
    return total + sum(len(data.columns[j].categories) for j in indicated)


def require_memory(size: int, rows: int) -> None:
    if size > MAX_FUNCTIONS or min(rows, size) * size > MAX_FACTOR_CELLS:
        raise ValueError(
            f"The basis has {size:,} functions on {rows:,} rows, which is too large for memory. The limit is "
            f"{MAX_FUNCTIONS:,} functions, and {MAX_FACTOR_CELLS:,} for functions × min(functions, rows). "
            "Lower the degree or size, drop interactions, or use fewer columns with columns=."
        )


def build_design(basis: Basis, layout: Layout, *, raw: bool = False) -> Design:
    """Fix a basis with no "auto" left in it to a table."""
    data = layout.data
    require_memory(count_functions(basis, data), len(data))
    terms: list[Term | Damped] = []
    strengths: list[float] = []
    indicated: set[int] = set()
    for part in basis.parts:
        own, categorical = split_columns(part, data)
        made = part.bind(own, layout) if own else []
        for j in (j for j in categorical if j not in indicated):
            made.append(ContrastTerm(j, len(data.columns[j].categories), layout.intercept or bool(indicated)))
            indicated.add(j)
        made = [term for term in made if term.size]
        made = [_with_raw_penalty(term.unmixed) for term in made] if raw else made
        terms += made if part.reach is None else [_damped(term, part, layout) for term in made]
        strengths += [float(part.strength)] * len(made)
    if not terms and not layout.intercept:
        raise ValueError("The basis has no functions. Give it columns, or use fit_intercept=True.")
    return Design(tuple(terms), tuple(strengths), layout.intercept, raw)


def _damped(term: Term, part: Basis, layout: Layout) -> Damped:
    picked = np.array(part.pick(layout.data.columns))
    if np.size(part.reach) not in (1, len(picked)):  # type: ignore[arg-type]
        raise ValueError(f"{part!r} is used on {len(picked)} columns; give one reach, or one for each.")
    numbers = ~np.isin(picked, list(layout.data.categorical))
    own, reach = picked[numbers], (np.zeros(len(picked)) + np.ravel(part.reach))[numbers]  # type: ignore[arg-type]
    return Damped(term, own, layout.ranges.low[own], layout.ranges.high[own], reach)


def _with_raw_penalty(term: Term) -> Term:
    if term.raw_penalty() is not None:
        return term
    require_memory(term.size, term.size)
    return with_raw_penalty(term)
