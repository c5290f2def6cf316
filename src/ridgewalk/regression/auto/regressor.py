"""Least squares that chooses its own basis."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from ridgewalk.regression.auto.assemble import assemble, named
from ridgewalk.regression.auto.candidate import Candidate
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.noise import Noise
from ridgewalk.regression.auto.problem import NOISE_FLOOR
from ridgewalk.regression.auto.scale import Scale, best_scale
from ridgewalk.regression.auto.search import Selection
from ridgewalk.regression.auto.waves import calendar
from ridgewalk.regression.bases import Basis, Linear, Sum
from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Scores, TableInfo
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.reference import with_period_uncertainty
from ridgewalk.regression.repeats import locate
from ridgewalk.regression.response import Response, VarianceFunction, never_negative
from ridgewalk.regression.robust import beyond_the_sample
from ridgewalk.regression.scoring import rmse, with_errors
from ridgewalk.regression.selection import sample
from ridgewalk.surrogate.threads import one_blas_thread

# Up to this many rows, one row can sway the choice of model, and a search without each takes only seconds.
MOST_ROWS_REFITTED = 40
MOST_LINEAR_FUNCTIONS = 1_500  # The search factors a matrix of this size some hundreds of times.
# Intervals widen by this times k / n, for k tuned settings and n rows. It is twice Akaike's correction.
_OPTIMISM = 2.0


class AutoRegressor(Regressor):
    """Least squares that chooses its bases, their penalties and a model of the noise from the data.

    The curve is a sum of penalized terms: lines, powers, splines, waves, products and a Gaussian process.
    The marginal likelihood sets every penalty, and keeps a plain law where that does as well as any. The
    noise may grow with the level, and gross errors are set aside as `outliers_`. The same data always give
    the same model. It has the attributes and methods of a `BasisRegressor`, `partial_fit` aside.

    Parameters
    ----------
    transform : None or "log"
        "log" fits the logarithm of y, as for `BasisRegressor`. With None the data decide, and `transform_`
        says what they chose.

    Examples
    --------
    >>> AutoRegressor().fit([[x] for x in range(9)], [x**2 for x in range(9)]).basis_
    Polynomial(degree=2)
    """

    _saved_as = "auto"

    def __init__(self, *, transform: Literal["log"] | None = None) -> None:
        self.transform = transform

    def _fitted(self, data: Data, response: Response) -> Fit:
        fit = _best_fit(data, response)
        if 2 < len(data) <= MOST_ROWS_REFITTED:
            return replace(fit, lazy_scores=partial(_with_refitted_loo_rmse, data.copy(), response))
        return fit


def _with_refitted_loo_rmse(data: Data, asked: Response, fit: Fit) -> Scores:
    """Return the scores with the error of the whole search, run without each row in turn."""
    rows, errors = np.flatnonzero(~np.isin(data.positions(), fit.outliers)), []
    for i in rows:
        others = _best_fit(data.take(np.arange(len(data)) != i), asked, errors=False)
        errors.append(data.Y[i] - others.predict(data.X[[i]])[0])
    return replace(fit.scores, loo_rmse=rmse(np.array(errors), data.take(rows)), refitted=True)


def _best_fit(data: Data, asked: Response, *, errors: bool = True) -> Fit:
    varying = np.flatnonzero(data.ranges.high > data.ranges.low).tolist()
    rows = sample(replace(data, weights=asked.working(data).weights))
    line = named(Linear(columns=varying), data) if varying and np.ptp(rows.Y, axis=0).any() else Sum()
    if len(rows) < 3 or not (line.parts and np.ptp(rows.X, axis=0).any()):
        # Two rows can show a slope, but nothing is left over to weigh it against noise.
        return _unsearched(line, Options(), data, asked)
    if (size := (catalog := Catalog(rows, len(data))).linear_size) > MOST_LINEAR_FUNCTIONS:
        warnings.warn(
            f"The lines and labels alone are {size:,} functions, and the search takes "
            f"{MOST_LINEAR_FUNCTIONS:,}. Only they were fitted, with no curves and no outliers. "
            "Drop columns or merge labels to get those.",
            stacklevel=4,
        )
        return _unsearched(line, Options(None), data, asked)
    return _searched(catalog, data, asked, errors)


def _searched(catalog: Catalog, data: Data, asked: Response, errors: bool) -> Fit:
    """Choose a model on the catalog's sample, and fit all rows. Without `errors`, it can only predict."""
    with one_blas_thread():
        scale = best_scale(catalog, asked.log)
        noise, choice = scale.best()
        exact = choice.model.noise < 100 * NOISE_FLOOR
        reference = scale.search.reference(choice.model) if errors and not exact else None
    response = _response(scale, noise, choice.model, asked)
    working = response.working(data)
    places = locate(data, catalog.data)
    aside, variances = _each_row(noise, choice, places, working, response.shift)
    doubtful = data.positions()[noise.doubtful[places] & (places >= 0) & ~aside].tolist()
    outliers, table = data.positions()[aside].tolist(), TableInfo.of(data, data.ranges)
    if outliers:
        data, working, variances = data.take(~aside), working.take(~aside), variances[~aside]
    unit, log = float(catalog.data.row_weights().mean()), float(noise.units[1].max()) * scale.log
    if function := noise.function:
        # The weights keep their mean, so that sigma_ is the noise of a typical row.
        typical = float(np.average(1 / variances, weights=working.row_weights()))
        working = replace(working, weights=working.row_weights() / (variances * typical))
        unit /= typical
        function = VarianceFunction(function.levels + response.shift, function.spreads * typical**0.5)
        response = replace(response, variance=function)
    fit = _assembled(noise.catalog, choice, working, unit, log)
    if errors:
        if function := noise.calibration(choice.model):
            calibration = replace(function, levels=function.levels + response.shift)
            response = replace(response, calibration=calibration)
        if reference:
            fit = replace(fit, reference=_assembled(noise.catalog, Selection(reference), working, unit, log))
        known = [p for wave in choice.model.of_kind("wave") for p in calendar(catalog, wave.columns[0])]
        fit = with_errors(with_period_uncertainty(fit, working, known), response, working, data)
        if (loo_rmse := fit.scores.loo_rmse) is not None:
            # Each left-out row has still helped to tune k settings, which hides k / n of its error (Akaike).
            loo_rmse = loo_rmse * (1 + choice.model.tuned_size / choice.model.problem.dof)
            fit = replace(fit, scores=replace(fit.scores, loo_rmse=loo_rmse))
    return replace(fit, table=table, response=response, outliers=tuple(outliers), doubtful=tuple(doubtful))


def _assembled(catalog: Catalog, choice: Selection, data: Data, unit: float, log: float) -> Fit:
    basis, alpha = assemble(catalog, choice.model, unit, law=choice.law, log=log)
    fit = fit_basis(basis, data, Options(alpha))
    optimism = 1 + _OPTIMISM * (0 if choice.law else choice.model.tuned_size) / choice.model.problem.dof
    return replace(fit, scores=Scores(tuned="terms", optimism=optimism))


def _unsearched(basis: Basis, options: Options, data: Data, asked: Response) -> Fit:
    """Return the fit of a table that is too small or too large for the search."""
    fit = fit_basis(basis, working := asked.working(data), options)
    return with_errors(replace(fit, scores=replace(fit.scores, tuned="terms")), asked, working, data)


def _response(scale: Scale, noise: Noise, model: Candidate, asked: Response) -> Response:
    fitted = noise.Y - noise.units[1] * model.residuals.T
    if asked.log:
        return asked
    if scale.log:
        return Response(log=True, shift=replace(scale, noise=noise).shift(fitted[:, 0]))
    kept, spread = ~noise.aside, noise.units[1] * np.sqrt(model.noise / noise.catalog.weights)[:, None]
    growing = noise.function is not None and noise.function.spreads[0] < noise.function.spreads[-1]
    found = model.noise > 100 * NOISE_FLOOR and never_negative(noise.Y[kept], fitted[kept], spread[kept])
    return Response(nonnegative=found or bool(growing and noise.Y[kept].min() >= 0))


def _each_row(
    noise: Noise, choice: Selection, places: Array, working: Data, shift: float
) -> tuple[Array, Array]:
    """Return which rows of the whole table are gross errors, and the relative variance of each."""
    rows = noise.catalog.data
    aside, variances = noise.aside[places], noise.variances[places]
    if places.min() >= 0:
        return aside, variances
    kept = replace(rows, Y=noise.Y + shift, weights=noise.weights).take(~noise.aside)
    fit = _assembled(noise.catalog, choice, kept, 1.0, 0.0)
    level = fit.predict(working.X)
    if noise.function:
        variances = np.where(places < 0, noise.function(level[:, 0] - shift), variances)
    errors = (working.Y - level) * np.sqrt(working.row_weights() / variances)[:, None]
    return beyond_the_sample(errors, places, noise.aside), variances
