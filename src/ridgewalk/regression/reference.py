"""Reference fits, which give a model's intervals.

Intervals that take a selected model as given are too narrow. A reference fit restores the flexibility that
the search removed: larger sizes, noise where the curve passes through every row, and the freedom of each
period to move.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ridgewalk.regression.bases import Basis, Term
from ridgewalk.regression.bases.base import Diagonalized, middle_and_half
from ridgewalk.regression.bases.fourier import FourierTerm
from ridgewalk.regression.data import Data, Ranges
from ridgewalk.regression.design import count_functions
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.fitting import Options, fit_basis, fit_design, fitting_threads
from ridgewalk.regression.selection import larger
from ridgewalk.regression.solver.path import trace_path

_SIZE_STEPS = 10


def with_larger_sizes(fit: Fit, asked: Basis, data: Data, options: Options) -> Fit:
    """Return the fit with a reference whose "auto" sizes are larger, under the penalty that REML chooses."""
    room = min(fit.design.size + fit.dof / 2, 3 * fit.design.size + 50)
    for steps in range(_SIZE_STEPS, 0, -1):
        basis = larger(asked, fit.basis, data, steps)
        if basis != fit.basis and count_functions(basis, data) < room:
            other = fit_basis(basis, data, Options(None, False, options.intercept))
            if not other.solution.undetermined:
                return replace(fit, reference=other)
    return fit


def with_some_noise(fit: Fit, data: Data) -> Fit:
    """Return the fit with a smoother reference, if REML may have taken the noise for part of the curve.

    That happens with one function for each row. With more, the spare ones keep the intervals open.
    """
    start = fit.reference or fit
    if start.scores.tuned != "alpha" or start.table.absolute or start.design.size != len(data):
        return fit
    alphas, best = trace_path(start.design, start.factor, None, len(data)).likeliest(tilt=2.0)
    with fitting_threads(start.design.size, len(data)):
        other = fit_design(start.design, data, start.table, Options(float(alphas[best])), start.basis)
    return replace(fit, reference=replace(other, scores=start.scores))


def _frequency_derivative(wave: FourierTerm, weights: Array, ranges: Ranges) -> Term:
    """Return the derivative of a fitted wave in its frequency, as one free function."""
    middle, half = middle_and_half(ranges.low[wave.column], ranges.high[wave.column])
    # a sin kθ + b cos kθ has the derivative k x (a cos kθ - b sin kθ). The waves absorb x's origin.
    pairs, mix = wave.size // 2, np.zeros((wave.size, 1))
    amplitudes = weights[: 2 * pairs].reshape(pairs, 2)
    mix[: 2 * pairs, 0] = (amplitudes[:, ::-1] * [-1, 1] * np.arange(1, pairs + 1)[:, None]).ravel()
    mix /= np.abs(mix).max() or 1
    return Diagonalized(
        replace(wave, middle=float(middle), half=float(half)), mix, np.zeros((2, 1)), np.zeros(1)
    )


def with_period_uncertainty(fit: Fit, data: Data, known: Collection[float | str]) -> Fit:
    """Return the fit with a reference that is linearized in each period that is not `known`."""
    clearest = np.argmax(fit.factor.total / (fit.refined.squares + 1e-300 + fit.factor.total * 1e-24))
    added = tuple(
        _frequency_derivative(term, fit.refined.high[span, clearest], data.ranges)
        for term, span in fit.design.spans
        if isinstance(term, FourierTerm) and not term.half and term.period not in known and term.size > 1
    )
    start = fit.reference or fit
    if not added or start.dof < len(added) + 1:
        return fit
    design = start.design
    design = replace(design, entries=design.entries + added, strengths=design.strengths + (0.0,) * len(added))
    with fitting_threads(design.size, len(data)):
        other = fit_design(design, data, start.table, Options(start.alpha), start.basis)
    if other.solution.undetermined and not start.solution.undetermined:
        return fit
    return replace(fit, reference=replace(other, scores=start.scores))
