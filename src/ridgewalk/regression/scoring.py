"""The errors of a finished fit, at its own rows and at each row when that is left out."""

from dataclasses import replace
from functools import partial

import numpy as np

from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Scores
from ridgewalk.regression.outliers import LeftOut
from ridgewalk.regression.posterior import curve
from ridgewalk.regression.response import Response
from ridgewalk.regression.solver.path import LEVERAGE_MARGIN

EXTRA_PASS_IS_CHEAP = 250_000  # Up to this many cells of the design matrix.
_MOST_ROWS_LEFT_OUT = 100_000


def with_errors(fit: Fit, response: Response, working: Data, data: Data) -> Fit:
    """Return a fit of the `working` rows with its response, and its errors in the units of `data`."""
    if working is not data or response.nonnegative or fit.scores.tuned == "terms":
        fit = replace(fit, response=response, scores=replace(fit.scores, loo_rmse=None))
        scores = _with_loo_rmse(working, data, fit) if len(data) <= _MOST_ROWS_LEFT_OUT else fit.scores
        return replace(fit, scores=replace(scores, rmse=rmse(data.Y - fit.predict(data.X), data)))
    listed = fit.scores.alphas is not None and not fit.scores.tuned
    if fit.scores.loo_rmse is not None or not (listed or len(data) * fit.design.size <= EXTRA_PASS_IS_CHEAP):
        return fit
    if data.X.size > EXTRA_PASS_IS_CHEAP:
        return replace(fit, scores=_with_loo_rmse(data, data, fit))
    rows = data.copy()  # The error is computed when it is read, and by then the user's table may differ.
    return replace(fit, lazy_scores=partial(_with_loo_rmse, rows, rows))


def _with_loo_rmse(working: Data, data: Data, fit: Fit) -> Scores:
    weights = working.row_weights()
    left_out = rows_left_out(fit, working, weights)
    if (left_out.variance * weights).max() * LEVERAGE_MARGIN > 1:  # Some row fixes a coefficient alone.
        return replace(fit.scores, loo_rmse=None)
    plain = not (fit.response.log or fit.response.nonnegative)  # Then a large y need not round the errors.
    errors = left_out.errors if plain else data.Y - fit.response.to_user(left_out.level)
    return replace(fit.scores, loo_rmse=rmse(errors, data))


def rmse(errors: Array, data: Data) -> Array:
    return np.asarray(np.sqrt(np.average(errors**2, axis=0, weights=data.weights)))


def rows_left_out(fit: Fit, data: Data, weights: Array) -> LeftOut:
    """Return each row's leave-one-out prediction, given its weight in the fit, which may be zero."""
    middle, variance = curve(fit, data.X)
    return LeftOut.of(data.Y, middle, np.minimum(variance, 1e100), weights)
