"""Adding a batch of rows to a fit that has not kept its own rows.

The triangular factor R holds all that least squares needs, so the new factor is the R of the old and the new
one stacked (Golub & Van Loan, section 6.5). If the batch widens a range or adds a label, the inner functions
change, and the old factor is first rewritten in the new ones.
"""

from dataclasses import replace

import numpy as np

from ridgewalk.regression.bases import Basis, Term
from ridgewalk.regression.bases.base import Layout
from ridgewalk.regression.bases.fourier import FourierTerm
from ridgewalk.regression.bases.linear import ContrastTerm, LinearTerm
from ridgewalk.regression.bases.polynomial import PolynomialTerm
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data, Ranges
from ridgewalk.regression.design import Design, build_design, count_functions
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Scores, TableInfo
from ridgewalk.regression.fitting import Options, choose_alpha, fitting_threads
from ridgewalk.regression.precision import PrecisionSample
from ridgewalk.regression.repeats import RowSketch
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.qr import qr_factor
from ridgewalk.regression.solver.refine import Refined, loses_residuals
from ridgewalk.regression.solver.solve import factorize, solve


def extend(before: Fit | None, basis: Basis, data: Data, options: Options) -> Fit:
    """Return the fit to all the rows of `before` and those of `data`."""
    lowered = before and before.scores.observations is None and options.least_alpha < before.alpha
    # The Gram route may have been safe only because of the penalty.
    if before and lowered and before.factor.from_gram and before.rank < np.count_nonzero(before.factor.norms):
        raise ValueError(
            f"Collinear columns were fitted with alpha={before.alpha:g}, and too little of them was kept "
            "for a lower one. Start again with the new alpha."
        )
    with fitting_threads(count_functions(basis, data), len(data)):
        return _extend(before, basis, data, options)


def _extend(before: Fit | None, basis: Basis, data: Data, options: Options) -> Fit:
    ranges = _recoded_ranges(before.table, data).joined(data.ranges) if before else data.ranges
    design = build_design(basis, Layout(data, ranges, options.intercept), raw=options.raw)
    factor, alone = factorize(design, data, 0.0)
    # A single fit would reread its rows to refine the residuals, but a batch's rows are not kept.
    if alone and loses_residuals(factor, alone.inflation, factor.rest):
        factor = qr_factor(design, data)
    table = TableInfo.of(data, ranges)
    if before:
        table = replace(before.table, columns=data.columns, ranges=ranges)
        factor = _in_new_functions(before, design, table).joined(factor)
    if isinstance(options.alpha, float):
        alpha, scores, sketch = options.alpha, Scores(), None
    else:
        earlier = (before.scores.observations or before.factor.rows) if before else 0
        sketch = ((before and before.sketch) or RowSketch.empty(design.size, data.Y.shape[1], earlier)).plus(
            data
        )
        alpha, scores = choose_alpha(design, factor, None, sketch.count(data.absolute), None)
    solution = solve(factor, design, alpha)
    weights = solution.weights
    refined = Refined(weights, np.zeros_like(weights), factor.residual_squares(weights))
    precision = before.precision if before else None
    if before and isinstance(precision, PrecisionSample) and data.categorical:
        precision = replace(precision, X=precision.X.copy())
        for j in data.categorical:
            codes = _new_codes(before.table.columns[j], data.columns[j])
            precision.X[:, j] = codes[precision.X[:, j].astype(int)]
    return Fit(
        basis, table, design, factor, alpha, solution, refined, scores, sketch=sketch, precision=precision
    )


def _new_codes(old: Column, new: Column) -> Array:
    """Return the code that each earlier label has now."""
    known = {label: code for code, label in enumerate(new.categories)}
    return np.array([known[label] for label in old.categories])


def _recoded_ranges(table: TableInfo, data: Data) -> Ranges:
    """Return the earlier ranges, in the codes of the labels known now."""
    ends = np.array([table.ranges.low, table.ranges.high, table.ranges.typical])
    for j in data.categorical:
        codes = _new_codes(table.columns[j], data.columns[j])
        ends[:, j] = codes.min(), codes.max(), codes[int(ends[2, j])]
    return Ranges(*ends)


def _in_new_functions(before: Fit, design: Design, table: TableInfo) -> Factor:
    """Return the earlier factor in the inner functions of the wider ranges and the new labels.

    The result is not triangular until it is joined with the new factor.
    """
    old, new, factor, r = before.table.ranges, table.ranges, before.factor, before.factor.r
    if factor.from_gram:
        # Refinement may have found the residuals to more digits than the factor has.
        missed = before.refined.squares - factor.residual_squares(before.refined.high)
        factor = replace(factor, rest=np.maximum(factor.rest + missed, 0))
    same_ranges = np.array_equal(old.low, new.low) and np.array_equal(old.high, new.high)
    if same_ranges and design.size == before.design.size:
        return factor
    first, moved = int(design.intercept), np.empty((len(r), design.size))
    moved[:, :first] = r[:, :first]
    earlier = [(term, r[:, span]) for term, span in before.design.spans]
    # A column that had one label may have had no term.
    levels = {j: (term, own) for term, own in earlier if (j := _category_column(term)) is not None}
    others = (pair for pair in earlier if _category_column(pair[0]) is None)
    for now, span in design.spans:
        if (j := _category_column(now)) is not None:
            # With no intercept, the first category column has an indicator for every label.
            ones = r[:, :1] if first else next(iter(levels.values()))[1].sum(axis=1, keepdims=True)
            codes = _new_codes(before.table.columns[j], table.columns[j])
            moved[:, span] = _relabelled(levels.get(j), now, j, codes, ones)
            continue
        was, own = next(others)
        if isinstance(was, LinearTerm) and isinstance(now, LinearTerm):
            # With no intercept both origins are zero.
            own = (own * was.scale + r[:, :1] * (was.origin - now.origin)) / now.scale
        elif isinstance(was.unmixed, PolynomialTerm | FourierTerm):  # Their inner functions follow the range.
            points = _points(old, 2 * was.size + 50)
            own = _combined(own, was.values(points), r[:, :first], now.values(points))
        moved[:, span] = own
    return replace(factor, r=moved)


def _category_column(term: Term) -> int | None:
    """Return the category column whose labels a term indicates, if it does."""
    return inner.column if isinstance(inner := term.unmixed, ContrastTerm) else None


def _relabelled(earlier: tuple[Term, Array] | None, now: Term, j: int, codes: Array, ones: Array) -> Array:
    """Return the factor's columns for the labels of column j, of which the earlier rows hold `codes`."""
    if earlier and earlier[0].size == now.size:
        return earlier[1]
    before, after = (np.broadcast_to(c[:, None], (len(c), j + 1)) for c in (np.arange(len(codes)), codes))
    if earlier is None:
        return np.asarray(ones * now.values(after).T)
    return _combined(earlier[1], earlier[0].values(before), ones, now.values(after))


def _points(ranges: Ranges, count: int) -> Array:
    turns = np.random.default_rng(0).random((count, len(ranges.low)))
    return np.asarray(ranges.low + (ranges.high - ranges.low) * np.sin(np.pi / 2 * turns) ** 2)


def _combined(own: Array, was: Array, ones: Array, now: Array) -> Array:
    """Return the factor's columns for new functions, which combine the old ones and a constant.

    The combination is found by least squares from their values `was` and `now` at enough points.
    """
    known = np.vstack([np.ones((ones.shape[1], was.shape[1])), was])
    return np.asarray(np.hstack([ones, own]) @ np.linalg.lstsq(known.T, now.T, rcond=1e-13)[0])
