"""Curves that the search might as well have chosen. They widen its bands."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.special import fdtri

from ridgewalk.regression.bases import Basis, Fourier, Sum
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import count_functions
from ridgewalk.regression.fit import Fit, Rival, Supple
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.selection import larger

# A supple fit has its tuned penalties divided by this, and allows for this share of the bias they imply.
LOOSENING, BIAS_SHARE = 20.0, 0.4
_SIZE_STEPS = 4
_SURE = 0.99
_NUDGE = 1e-3  # In cycles over the whole range: small enough for the curve to answer linearly.
_ROUNDING = 1e-26  # A share of a target's squares below which its noise is mere rounding.


def periods_of(basis: Basis) -> list[float | str]:
    return [part.period for part in basis.parts if isinstance(part, Fourier)]


def with_larger_sizes(fit: Fit, asked: Basis, data: Data, *, tuned: bool) -> Fit:
    """Return the fit with a supple one beside it, whose "auto" sizes are larger."""
    eased = _grown(fit, fit.basis, asked, data, tuned)
    if eased is None:
        return fit
    # A few rows may leave a curve of many turns to a size that is far too small, and its next ones too.
    further = _grown(fit, eased.basis, asked, data, tuned)
    if further and _explains_more(further, eased):
        eased = further
    return replace(fit, supple=Supple.of(eased, BIAS_SHARE if tuned else 1.0))


def _grown(fit: Fit, start: Basis, asked: Basis, data: Data, tuned: bool) -> Fit | None:
    """Return a fit with sizes a few steps beyond those of `start`, as far as the rows allow."""
    room = min(fit.design.size + fit.dof / 2, 3 * fit.design.size + 50)
    options = Options(fit.alpha / (LOOSENING if tuned else 1), fit.design.raw, fit.design.intercept)
    for steps in range(_SIZE_STEPS, 0, -1):
        basis = larger(asked, start, data, steps)
        if basis != start and count_functions(basis, data) < room:
            other = fit_basis(basis, data, options)
            if not other.solution.undetermined:
                return other
    return None


def _explains_more(large: Fit, small: Fit) -> bool:
    """Whether the F test finds, in any target, a shape that the smaller fit takes for noise."""
    spent = small.dof - large.dof
    gained = small.refined.squares - large.refined.squares
    return spent > 0 and bool((gained > spent * fdtri(spent, large.dof, _SURE) * large.sigma**2).any())


def with_fitted_periods(fit: Fit, data: Data, known: Collection[float | str]) -> Fit:
    """Return the fit with a rival for each period that was found from the data, and not `known`."""
    if np.isnan(fit.noise_variance).any():
        return fit
    fitted = [period for period in dict.fromkeys(periods_of(fit.basis)) if period not in known]
    rivals = [rival for period in fitted for rival in _other_period(fit, data, float(period))]
    return replace(fit, rivals=(*fit.rivals, *rivals)) if rivals else fit


def _other_period(fit: Fit, data: Data, period: float) -> list[Rival]:
    """Refit at a nearby period, and scale the change to one standard error (the delta method)."""
    parts = list(fit.basis.parts)
    waves = {i: part for i, part in enumerate(parts) if isinstance(part, Fourier) and part.period == period}
    spans = data.ranges.high - data.ranges.low
    if not (span := max(spans[wave.pick(data.columns)].max() for wave in waves.values())):
        return []
    for i, wave in waves.items():
        parts[i] = replace(wave, period=period * (1 + _NUDGE * min(period / span, 1)))
    moved = fit_basis(Sum(tuple(parts)), data, Options(fit.alpha, fit.design.raw, fit.design.intercept))
    change = moved.design.predict(data.X, moved.refined.high) - fit.design.predict(data.X, fit.refined.high)
    squares = np.sum(change**2 if data.weights is None else change**2 * data.weights[:, None], axis=0)
    noise = fit.noise_variance + _ROUNDING * (fit.factor.z**2).sum(axis=0)
    # A change of one standard error in the period moves the fitted rows by a χ² of 1.
    chi2 = float((squares[noise > 0] / noise[noise > 0]).sum())
    return [Rival.of(moved, 1 / chi2)] if chi2 else []
