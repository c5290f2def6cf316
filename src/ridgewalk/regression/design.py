"""The design matrix of a basis on a table, made a block of rows at a time.

B is the (n, size) matrix of the inner functions, and w their weights. The penalty is Σ d w² with one d for
each function, so each term is first recombined until its own penalty is diagonal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from ridgewalk.regression.bases import Basis, Term
from ridgewalk.regression.bases.base import Combined, Layout, Mixed
from ridgewalk.regression.bases.damped import DampedTerm
from ridgewalk.regression.bases.linear import ContrastTerm, LinearTerm
from ridgewalk.regression.data import Data, row_blocks
from ridgewalk.regression.extended import EPS, Array, decimals, exact_sum, like, many_digits, row_squares

Order = Literal["C", "F"]

MAX_FUNCTIONS = 100_000
MAX_FACTOR_CELLS = 64_000_000  # Half a gigabyte, of which a solve holds a few copies.
_LARGEST_EXACT_BLOCK = 70  # Decimal arithmetic on a block of this size takes a fraction of a second.
_WORST_CONDITION = 1e4  # Up to here, doubles leave about 12 digits in each coefficient.


@dataclass(frozen=True, eq=False)
class Design:
    """A column of ones if there is an intercept, then the inner functions of each term."""

    terms: tuple[Term, ...]
    strengths: tuple[float, ...]
    intercept: bool
    raw: bool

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
    def slopes(self) -> LinearTerm | None:
        """The only term, if the design is just the table's columns. That case has fast paths."""
        return self.terms[0] if len(self.terms) == 1 and isinstance(self.terms[0], LinearTerm) else None

    @cached_property
    def _plain(self) -> "Design | None":
        terms = tuple(term.inner if isinstance(term, DampedTerm) else term for term in self.terms)
        return None if terms == self.terms else replace(self, terms=terms)

    @property
    def undamped(self) -> "Design":
        """The design without damping beyond the data. It is the same at the fitted rows."""
        return self._plain or self

    @property
    def mixed(self) -> bool:
        return any(isinstance(term, Combined) for term in self.undamped.terms)

    def values(self, X: Array, spare: int = 0, order: Order = "C") -> Array:
        """Return the transposed design matrix, (size + spare, n), with the spare rows unset."""
        out = np.empty((self.size + spare, len(X)), order=order)
        out[: int(self.intercept)] = 1
        for term, span in self.spans:
            term.fill(X, out[span])
        return out

    def times(self, X: Array, weights: Array) -> Array:
        """Return the design matrix of one block of rows times weights (size, m)."""
        total = None
        for term, span in self.spans:
            part = term.apply(X, weights[span])
            total = part if total is None else np.add(total, part, out=total)
        if total is None:
            total = np.zeros((len(X), weights.shape[1]))
        if self.intercept:
            total += weights[0]
        return total

    def fitted_and_variance(self, X: Array, weights: Array, root: Array) -> tuple[Array, Array]:
        """Return Bw and the squared length of each row of B @ root, for one block of rows."""
        if (slopes := self.slopes) and len(X) > self.size:
            both, targets = np.hstack([weights, root]), weights.shape[1]
            products = (both[int(self.intercept) :].T / slopes.scale) @ slopes.centred(X).T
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

    def penalty(self, variance: Array | None) -> Array:
        """Return d, such that the penalty is Σ d w². A scaled one needs each function's variance."""
        penalty = np.zeros(self.size)
        for (term, span), strength in zip(self.spans, self.strengths, strict=True):
            if self.raw:
                penalty[span] = term.raw_penalty()
            elif term.standardized and variance is not None:
                penalty[span] = term.penalty() * variance[span]
            else:
                penalty[span] = term.penalty()
            if strength != 1:
                penalty[span] *= strength
        return penalty

    def noise(self) -> Array:
        """Return each function's error that is due to rounding in the user's numbers."""
        noise = np.zeros(self.size)
        for term, span in self.undamped.spans:
            if isinstance(term, LinearTerm) and term.moved:
                noise[span] = EPS * np.abs(term.origin) / term.scale
        return noise

    def to_user(self, weights: Array) -> Array:
        """Turn weights (size, m) into the intercept and the user's coefficients."""
        converted = np.empty((1 + self.size - self.intercept, weights.shape[1]))
        converted[0] = weights[0] if self.intercept else 0
        start = 1
        for term, span in self.spans:
            constant, converted[start : start + term.size] = term.to_user(weights[span])
            converted[0] += constant
            start += term.size
        return converted

    def exactly_to_user(self, high: Array, low: Array) -> Array:
        """As `to_user` for the weights high + low, rounding each coefficient only once."""
        converted = np.empty((1 + self.size - self.intercept, high.shape[1]))
        constants, start = [high[: self.intercept], low[: self.intercept]], 1
        for term, span in self.spans:
            pieces, converted[start : start + term.size] = term.exactly_to_user(high[span], low[span])
            constants.append(pieces)
            start += term.size
        converted[0] = [exact_sum(pieces) for pieces in np.concatenate(constants).T.tolist()]
        return converted


def split_columns(part: Basis, data: Data) -> tuple[Sequence[int], list[int]]:
    """Return the columns that a basis reads itself, and those that become category indicators."""
    picked = part.pick(data.columns)
    if part.reads_categories or not data.labelled:
        return picked, []
    return [j for j in picked if j not in data.labelled], [j for j in picked if j in data.labelled]


def count_functions(basis: Basis, data: Data) -> int:
    """Return the most functions that a basis can have on a table, without making any."""
    total, indicated = 0, set()
    for part in basis.parts:
        own, labelled = split_columns(part, data)
        if own:
            total += part.count(
                data.columns if len(own) == len(data.columns) else [data.columns[j] for j in own]
            )
        indicated.update(labelled)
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
    size = count_functions(basis, data)
    require_memory(size, len(data))
    terms: list[Term] = []
    strengths: list[float] = []
    indicated: set[int] = set()
    for part in basis.parts:
        own, labelled = split_columns(part, data)
        made = part.bind(own, layout) if own else []
        for j in labelled:
            if j not in indicated:
                made.append(
                    ContrastTerm(j, len(data.columns[j].categories), layout.intercept or bool(indicated))
                )
                indicated.add(j)
        made = [term for term in made if term.size]
        made = list(map(_with_raw_penalty, made)) if raw else made
        terms += made if part.reach is None else [_damped(term, part, layout) for term in made]
        strengths += [float(part.strength)] * len(made)
    if not terms and not layout.intercept:
        raise ValueError("The basis has no functions. Give it columns, or use fit_intercept=True.")
    return Design(tuple(terms), tuple(strengths), layout.intercept, raw)


def _damped(term: Term, part: Basis, layout: Layout) -> Term:
    picked = np.array(part.pick(layout.data.columns))
    if np.size(part.reach) not in (1, len(picked)):  # type: ignore[arg-type]
        raise ValueError(f"{part!r} is used on {len(picked)} columns; give one reach, or one for each.")
    numbers = ~np.isin(picked, list(layout.data.labelled))
    own, reach = picked[numbers], (np.zeros(len(picked)) + np.ravel(part.reach))[numbers]  # type: ignore[arg-type]
    return DampedTerm(term, own, layout.ranges.low[own], layout.ranges.high[own], reach)


def _with_raw_penalty(term: Term) -> Term:
    """Recombine a term so that the sum of its squared user's coefficients is a diagonal penalty."""
    term = term.inner if isinstance(term, Combined) else term
    if term.raw_penalty() is not None:
        return term
    require_memory(term.size, term.size)
    conversion = _stacked_conversion(term, np.eye(term.size))
    exact = term.size <= 10 * _LARGEST_EXACT_BLOCK and _cancels(conversion[1:])
    if not exact and term.size <= _LARGEST_EXACT_BLOCK:
        conversion, mix = _orthogonalize(conversion)
        return Mixed(term, mix, conversion, row_squares(conversion[1:].T))
    with many_digits():
        if exact:
            conversion = _stacked_conversion(term, decimals(np.eye(term.size)))
        mix = np.zeros((term.size, term.size))
        for members in _linked(conversion[1:] != 0):
            cells = np.ix_(np.append(0, members + 1), members)
            if exact and len(members) <= _LARGEST_EXACT_BLOCK:
                done = _gram_schmidt(conversion[cells].astype(object))
            else:
                done = _orthogonalize(conversion[cells].astype(float))
            conversion[cells], mix[np.ix_(members, members)] = done
    conversion = conversion.astype(float)
    return Mixed(term, mix, conversion, row_squares(conversion[1:].T))


def _stacked_conversion(term: Term, identity: Array) -> Array:
    constant, coefficients = term.to_user(identity)
    return np.concatenate([constant[None], coefficients])


def _cancels(conversion: Array) -> bool:
    """Whether recombining in doubles would lose digits. Rows that only differ in scale do no harm."""
    sizes = np.abs(conversion).max(axis=1, keepdims=True)
    if not 1e-100 < sizes.min() <= sizes.max() < 1e100:
        return True
    even = conversion / sizes
    return not lapack.dgecon(lapack.dgetrf(even)[0], lapack.dlange("1", even))[0] * _WORST_CONDITION > 1


def _linked(links: Array) -> list[Array]:
    """Return the groups of functions that share no coefficient with any other group."""
    if links[0].all():
        return [np.arange(len(links))]
    count, groups = connected_components(links, directed=False)
    return [np.flatnonzero(groups == group) for group in range(count)]


def _orthogonalize(conversion: Array) -> tuple[Array, Array]:
    """Return conversion @ mix, whose columns are orthogonal below the first row, and mix.

    Taking the longest column first keeps every multiplier below 1, so the recombined functions stay well
    conditioned however badly the user's powers are scaled. With the largest rows on top, each row's error
    is small beside that row (Cox and Higham, 1998).
    """
    order = 1 + np.abs(conversion[1:]).max(axis=1).argsort()[::-1]
    packed, pivots, reflectors, *_ = lapack.dgeqp3(conversion[order])
    lengths = packed.diagonal()
    mix, orthogonal = np.empty(packed.shape), np.empty(conversion.shape)
    mix[pivots - 1] = lapack.dtrtrs(packed, np.diag(lengths))[0]
    orthogonal[0] = conversion[0] @ mix
    orthogonal[order] = lapack.dorgqr(packed, reflectors)[0] * lengths
    return orthogonal, mix


def _gram_schmidt(conversion: Array) -> tuple[Array, Array]:
    """As `_orthogonalize`, for Decimals."""
    size = conversion.shape[1]
    work = np.vstack([conversion, like(np.eye(size), conversion)])
    for done in range(size - 1):
        rest = work[1 : size + 1, done:]
        lengths = (rest * rest).sum(axis=0)
        longest = int(np.argmax(lengths))
        work[:, [done, done + longest]] = work[:, [done + longest, done]]
        work[:, done + 1 :] -= work[:, done, None] * (rest[:, 0] @ rest[:, 1:] / lengths[longest])
    return work[: size + 1], work[size + 1 :]
