"""The scale on which y is fitted, and how its noise depends on the level of the curve.

The *level* of a row is the curve's value there. A variance function gives the noise's relative variance at
each level, as in Carroll & Ruppert, Transformation and Weighting in Regression.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack
from scipy.special import log_ndtr, ndtr

from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array
from ridgewalk.regression.outliers import LeftOut

# Each is -2 log of prior odds. Noise grows with the level far more often than it shrinks.
_GROWING_COST, _SHRINKING_COST = 5.0, 10.0
_NONNEGATIVE_COST = 6.0
_CALIBRATION_CAUTION = 0.4  # A spurious pattern does less harm in an interval than in the weights of a fit.
_KNOTS = np.linspace(-2, 2, 9)  # Normal scores of the levels at which the noise is tabulated.
_TAIL_SCORES = np.array([2.0, 2.2, 2.4, 2.6])
# These are for the log variance's mean, slope and curvature in the normal score.
_PRIOR_SD = np.array([1e3, 1.0, 0.25])
_SETTLED = 1e-3  # A smaller step in those coefficients changes a variance by about as small a share.


@dataclass(frozen=True)
class VarianceFunction:
    """The noise's standard deviation, in units of the fit's own, at rising levels of the curve."""

    levels: Array
    spreads: Array

    def __call__(self, level: Array) -> Array:
        """Return the relative variance. Noise that grows towards an end goes on growing, in proportion."""
        levels, spreads = self.levels, self.spreads
        slope = (spreads[-1] - spreads[0]) / (levels[-1] - levels[0])
        beyond = np.maximum(slope * (level - np.clip(level, levels[0], levels[-1])), 0)
        return np.asarray((np.interp(level, levels, spreads) + beyond) ** 2)


def variance_function(level: Array, errors: Array, caution: float = 1.0) -> VarianceFunction | None:
    """Return how the variance of standardized errors follows the level, or None if it may be constant.

    Its logarithm is a parabola in the level's normal score, fitted by gamma quasi-likelihood (McCullagh &
    Nelder, chapter 10). The dispersion is measured, so that heavy tails do not pass for a pattern.
    """
    levels, squares = np.quantile(level, ndtr(_KNOTS)), errors**2
    distinct = np.append(True, np.diff(levels) > 1e-9 * np.ptp(levels))
    if distinct.sum() < 2 or not squares.any():
        return None
    levels, knots, squares = levels[distinct], _KNOTS[distinct], squares / squares.mean()
    A, weights = np.vander(np.interp(level, levels, knots), 3, increasing=True), np.zeros(3)
    gram, prior = A.T @ A, np.diag(_PRIOR_SD**-2)
    for _ in range(12):
        ratios = squares * np.exp(A @ -weights)
        dispersion = max(len(A) * (ratios @ ratios) / ratios.sum() ** 2 - 1, 2.0)
        step = lapack.dposv(gram / dispersion + prior, (ratios - 1) @ A / dispersion - prior @ weights)[1]
        weights += step / max(1.0, size := np.abs(step).max())
        if size < _SETTLED:
            break
    gain = 2 * (1 - A @ weights - squares * np.exp(-A @ weights)).sum() / dispersion
    cost = caution * (_GROWING_COST if weights[1] > 0 else _SHRINKING_COST)
    if gain - np.sum((weights / _PRIOR_SD) ** 2) < cost:
        return None
    spreads = np.exp(np.vander(knots, 3, increasing=True) @ weights / 2)
    return VarianceFunction(levels, spreads / np.sqrt(VarianceFunction(levels, spreads)(level).mean()))


def calibration(level: Array, errors: Array) -> VarianceFunction | None:
    """Return the factor by which the standardized leave-one-out errors show the variance to be off.

    It depends on the level if the errors do, and is raised if their tails are longer than normal.
    """
    function = variance_function(level, errors, _CALIBRATION_CAUTION)
    errors = errors / np.sqrt(function(level)) if function else errors
    tails = np.quantile(np.abs(errors), 2 * ndtr(_TAIL_SCORES) - 1) / _TAIL_SCORES
    # A few rows say little about a tail.
    widening = 1 + max(tails.mean() - 1, 0) * len(errors) / (len(errors) + 30)
    if function is None:
        return VarianceFunction(np.array([0.0, 1.0]), np.full(2, widening)) if widening > 1 else None
    return replace(function, spreads=function.spreads * widening)


def homoscedastic_errors(left_out: LeftOut, weights: Array, fitted: Array, given: Data) -> Array:
    """Return standardized errors, less any dependence on the level that the `fitted` rows show."""
    if not given.absolute:
        # A heavy weight may be a count of equal rows, and a value that recurs is no more suspect for it.
        weights = weights * np.minimum(np.median(given.row_weights()) / given.row_weights(), 1)
    errors = left_out.standardized(weights)
    for curve, level, own in zip(left_out.fitted.T, left_out.level.T, errors.T, strict=True):
        if function := variance_function(curve[fitted], own[fitted]):
            own /= np.sqrt(function(level))  # The left-out level is one that the row has not raised itself.
    return errors


def never_negative(y: Array, level: Array, noise: Array) -> bool:
    """Whether y has no negative value, though normal noise about these levels would have given some."""
    return bool(y.min() >= 0 and -2 * log_ndtr(level / noise).sum() > _NONNEGATIVE_COST)


@dataclass(frozen=True)
class Response:
    """Turns the fitted curve into the user's y."""

    log: bool = False
    shift: float = 0.0  # Added to log y, so that the curve gives the mean of y and not its median.
    nonnegative: bool = False
    variance: VarianceFunction | None = None  # The variance function by which the rows were weighted.
    calibration: VarianceFunction | None = None  # The further factor that the leave-one-out errors showed.

    def working(self, data: Data) -> Data:
        """Return the data on the fitted scale. An error of yerr in y is one of yerr / y in its logarithm."""
        if not self.log:
            return data
        if (least := data.Y.min()) <= 0:
            row = int(data.positions()[data.Y.min(axis=1).argmin()])
            raise ValueError(
                f"A logarithm needs y above zero, but y is {least:g} in row {row} (counting from 0). "
                "Drop such rows, or fit without the logarithm."
            )
        if data.absolute and data.Y.shape[1] > 1:
            raise ValueError("In logarithms, one yerr is another error for each target. Fit them one by one.")
        weights = data.weights * data.Y[:, 0] ** 2 if data.absolute else data.weights
        return replace(data, Y=np.log(data.Y) + self.shift, weights=weights)

    def to_user(self, curve: Array) -> Array:
        if self.log:
            with np.errstate(over="ignore"):
                return np.asarray(np.exp(curve))
        return np.maximum(curve, 0) if self.nonnegative else curve
