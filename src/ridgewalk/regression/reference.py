"""Reference fits, which give a model's intervals.

Intervals that take a selected model as given are too narrow. A reference fit restores the flexibility that
the search removed: larger sizes, and the freedom of each period to move.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ridgewalk.regression.bases import Basis, Fourier, Sum, Term
from ridgewalk.regression.bases.base import Layout, Mixed, middle_and_half
from ridgewalk.regression.bases.fourier import FourierTerm
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import count_functions
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.selection import larger

_SIZE_STEPS = 10


def periods_of(basis: Basis) -> list[float | str]:
    return [part.period for part in basis.parts if isinstance(part, Fourier)]


def with_larger_sizes(fit: Fit, asked: Basis, data: Data, options: Options) -> Fit:
    """Return the fit with a reference whose "auto" sizes are larger, under the penalty that REML chooses."""
    room = min(fit.design.size + fit.dof / 2, 3 * fit.design.size + 50)
    for steps in range(_SIZE_STEPS, 0, -1):
        basis = larger(asked, fit.basis, data, steps)
        if basis != fit.basis and count_functions(basis, data) < room:
            other = fit_basis(basis, data, Options(None, False, options.intercept))
            if not other.solution.undetermined:
                return replace(fit, reference=replace(other, left_out=None, seen=None))
    return fit


@dataclass(repr=False, eq=False)
class _Tangent(Basis):
    """The derivative of a fitted wave in its frequency, as one free function."""

    wave: FourierTerm
    weights: Array

    def count(self, columns: Sequence[Column]) -> int:
        return 1

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        wave = self.wave
        middle, half = middle_and_half(layout.ranges.low[wave.column], layout.ranges.high[wave.column])
        # a sin kθ + b cos kθ has the derivative k x (a cos kθ - b sin kθ). The waves absorb x's origin.
        pairs, mix = wave.size // 2, np.zeros((wave.size, 1))
        amplitudes = self.weights[: 2 * pairs].reshape(pairs, 2)
        mix[: 2 * pairs, 0] = (amplitudes[:, ::-1] * [-1, 1] * np.arange(1, pairs + 1)[:, None]).ravel()
        mix /= np.abs(mix).max() or 1
        drifting = replace(wave, middle=float(middle), half=float(half))
        return [Mixed(drifting, mix, np.zeros((2, 1)), np.zeros(1))]


def with_period_uncertainty(fit: Fit, data: Data, known: Collection[float | str]) -> Fit:
    """Return the fit with a reference that is linearized in each period that is not `known`."""
    strongest = fit.refined.high[
        :, np.argmax(fit.factor.total / (fit.refined.squares + 1e-300 + fit.factor.total * 1e-24))
    ]
    tangents = [
        _Tangent(term, strongest[span], columns=[term.column], strength=0.0)
        for term, span in fit.design.spans
        if isinstance(term, FourierTerm) and not term.half and term.period not in known and term.size > 1
    ]
    start = fit.reference or fit
    if not tangents or start.dof < len(tangents) + 1:
        return fit
    options = Options(start.alpha, start.design.raw, start.design.intercept)
    other = fit_basis(Sum((*start.basis.parts, *tangents)), data, options)
    if other.solution.undetermined and not start.solution.undetermined:
        return fit
    return replace(fit, reference=replace(other, basis=start.basis, scores=start.scores, left_out=None))
