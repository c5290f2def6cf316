"""Add a batch of rows to a fit whose own rows are gone."""

from dataclasses import replace

import numpy as np

from ridgewalk.regression.bases import Basis, Term
from ridgewalk.regression.bases.base import Layout
from ridgewalk.regression.bases.linear import Slopes
from ridgewalk.regression.data import Data, Ranges
from ridgewalk.regression.design import Design, build_design
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Frame, Scores
from ridgewalk.regression.fitting import Options, choose_alpha, factorize, fitting_threads
from ridgewalk.regression.repeats import Seen
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.refine import Refined
from ridgewalk.regression.solver.solve import solve


def extend(before: Fit | None, basis: Basis, data: Data, options: Options) -> Fit:
    """Return the fit to all the rows of `before` and those of `data`."""
    with fitting_threads(basis, data):
        return _extend(before, basis, data, options)


def _extend(before: Fit | None, basis: Basis, data: Data, options: Options) -> Fit:
    ranges = before.frame.ranges.joined(data.ranges) if before else data.ranges
    design = build_design(basis, Layout(data, ranges, options.intercept), raw=options.raw)
    factor = factorize(design, data, 0.0)[0]
    frame = Frame(data.columns, ranges, data.targets, data.flat, data.absolute)
    if before:
        factor = _restated(before, design, ranges).joined(factor)
        frame = replace(before.frame, ranges=ranges)
    if isinstance(options.alpha, float):
        alpha, scores, seen = options.alpha, Scores(), None
    else:
        seen = ((before.seen or Seen(before.factor.rows)) if before else Seen()).plus(data)
        alpha, scores = choose_alpha(design, factor, None, seen.count(), None)
    solution = solve(factor, design, alpha)
    weights = solution.weights
    refined = Refined(weights, np.zeros_like(weights), factor.residual_squares(weights))
    return Fit(basis, frame, design, factor, alpha, solution, refined, scores, seen=seen)


def _restated(before: Fit, design: Design, ranges: Ranges) -> Factor:
    """Return the earlier factor in the inner functions of the wider ranges. Joining makes it a triangle."""
    old, r = before.frame.ranges, before.factor.r
    if np.array_equal(old.low, ranges.low) and np.array_equal(old.high, ranges.high):
        return before.factor
    first, moved = int(design.intercept), r.copy()
    for (was, span), now in zip(before.design.spans, design.terms, strict=True):
        if isinstance(was, Slopes) and isinstance(now, Slopes):
            # With no intercept both origins are zero.
            moved[:, span] = (r[:, span] * was.scale + r[:, :1] * (was.origin - now.origin)) / now.scale
        elif was.follows_range:
            moved[:, span] = np.hstack([r[:, :first], r[:, span]]) @ _change(was, now, old, first)
    return replace(before.factor, r=moved)


def _change(was: Term, now: Term, old: Ranges, constants: int) -> Array:
    """Return the new functions as combinations of the old, which any rich enough set of points reveals."""
    turns = np.random.default_rng(0).random((2 * was.size + 50, len(old.low)))
    points = old.low + (old.high - old.low) * np.sin(np.pi / 2 * turns) ** 2
    known = np.vstack([np.ones((constants, len(points))), was.values(points)])
    return np.asarray(np.linalg.lstsq(known.T, now.values(points).T, rcond=1e-13)[0])
