"""From a basis and data to a Fit: choose the route, choose alpha, solve and refine."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ridgewalk.regression.bases import Basis, Linear
from ridgewalk.regression.bases.base import Layout, finite_array, is_auto
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design, build_design, count_functions
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Frame, Scores
from ridgewalk.regression.outliers import LeftOut
from ridgewalk.regression.posterior import curve
from ridgewalk.regression.repeats import RowSketch, counted
from ridgewalk.regression.response import Response
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.path import LEVERAGE_MARGIN, trace_path
from ridgewalk.regression.solver.refine import refine
from ridgewalk.regression.solver.solve import factorize, solve
from ridgewalk.surrogate.threads import one_blas_thread

# These sizes count the cells of the design matrix.
_NEVER_THREADED = 2_000
_EXTRA_PASS_IS_CHEAP = 250_000
_EXACT_RANGES_ARE_CHEAP = 2_000_000
_MOST_ROWS_LEFT_OUT = 100_000
_FEW_COLUMNS = 3  # Such a table is drawn and questioned over its range, which must then be exact.
_NARROW = 128  # The number of functions up to which threads do not help.
_WORTH_THREADS = 2e9  # The number of multiplications from which threads help.


@dataclass(frozen=True)
class Options:
    """The checked settings of a fit. alpha is a number, an array to search, or None for "auto"."""

    alpha: float | Array | None = 0.0
    raw: bool = False
    intercept: bool = True

    @classmethod
    def read(cls, alpha: Any, penalty: Any, fit_intercept: Any) -> "Options":
        if penalty not in ("scaled", "raw"):
            raise ValueError(f'penalty must be "scaled" or "raw", not {penalty!r}.')
        if not isinstance(fit_intercept, bool | np.bool_):
            raise ValueError(f"fit_intercept must be True or False, not {fit_intercept!r}.")
        if isinstance(alpha, Real) and 0 <= float(alpha) < np.inf:
            return cls(float(alpha), penalty == "raw", bool(fit_intercept))
        alphas = finite_array(alpha)
        if not is_auto(alpha) and not (alphas.ndim == 1 and alphas.size and alphas.min() >= 0):
            raise ValueError(
                f'alpha must be a number from 0, a list of such numbers, or "auto", not {alpha!r}.'
            )
        return cls(None if is_auto(alpha) else alphas.copy(), penalty == "raw", bool(fit_intercept))

    @property
    def listed(self) -> bool:
        return isinstance(self.alpha, np.ndarray)

    @property
    def least_alpha(self) -> float:
        if isinstance(self.alpha, np.ndarray):
            return float(self.alpha.min())
        return self.alpha or 0.0


def fit_basis(basis: Basis, data: Data, options: Options) -> Fit:
    """Fit a basis that has no "auto" left in it."""
    with fitting_threads(basis, data):
        return _fit(basis, data, options)


def fitting_threads(basis: Basis, data: Data) -> AbstractContextManager[None]:
    """Limit BLAS to one thread if its calls are many and short, as each would wait on a busy machine."""
    size = count_functions(basis, data)
    cells = len(data) * size
    long_calls = size > _NARROW and cells * min(size, len(data)) > _WORTH_THREADS
    return nullcontext() if long_calls or cells < _NEVER_THREADED else one_blas_thread()


def _fit(basis: Basis, data: Data, options: Options) -> Fit:
    # A line needs only a rough centre, and exact ranges would add half again to a fit of a long, broad table.
    large = data.X.size > _EXACT_RANGES_ARE_CHEAP and data.X.shape[1] > _FEW_COLUMNS
    rough = large and isinstance(basis, Linear) and basis.columns is None
    ranges = data.sampled_ranges if rough else data.ranges
    design = build_design(basis, Layout(data, ranges, options.intercept), raw=options.raw)
    factor, first = factorize(design, data, options.least_alpha)
    cheap = len(data) * design.size <= _EXTRA_PASS_IS_CHEAP
    seen = None
    if isinstance(options.alpha, float):
        alpha, scores = options.alpha, Scores()
    elif options.listed:
        rows = counted(data)
        alpha, scores = choose_alpha(design, factor, options.alpha, rows.observations, rows)
    else:
        # Batches count their observations in the same way, and so choose the same alpha.
        seen, scored = RowSketch.of(data, design.size), counted(data) if cheap else None
        alpha, scores = choose_alpha(design, factor, None, seen.count(data.absolute), scored)
    solution = first if first and alpha == options.least_alpha else solve(factor, design, alpha)
    refined = refine(design, data, factor, solution)
    fit = Fit(basis, Frame.of(data, ranges), design, factor, alpha, solution, refined, scores, seen=seen)
    return with_left_out(fit, data, always=options.listed)


def with_left_out(fit: Fit, data: Data, *, always: bool = False) -> Fit:
    """Attach the leave-one-out errors if they are cheap. For a small fit they are computed lazily."""
    if fit.scores.loo_rmse is not None or not (always or len(data) * fit.design.size <= _EXTRA_PASS_IS_CHEAP):
        return fit
    if data.X.size > _EXTRA_PASS_IS_CHEAP:
        return replace(fit, scores=_with_loo_rmse(data, data, fit))
    rows = data.take(np.arange(len(data)))  # A copy, which the user cannot change before it is read.
    return replace(fit, left_out=partial(_with_loo_rmse, rows, rows))


def _with_loo_rmse(working: Data, data: Data, fit: Fit) -> Scores:
    """Return the scores with the leave-one-out error of the `working` rows, in the units of `data`."""
    weights = working.row_weights()
    left_out = rows_left_out(fit, working, weights)
    if (left_out.variance * weights).max() * LEVERAGE_MARGIN > 1:  # Some row fixes a coefficient alone.
        return replace(fit.scores, loo_rmse=None)
    plain = not (fit.response.log or fit.response.nonnegative)  # Then a large y need not round the errors.
    errors = left_out.errors if plain else data.Y - fit.response.to_user(left_out.level)
    return replace(fit.scores, loo_rmse=_rmse(errors, data))


def _rmse(errors: Array, data: Data) -> Array:
    return np.asarray(np.sqrt(np.average(errors**2, axis=0, weights=data.weights)))


def rows_left_out(fit: Fit, data: Data, weights: Array) -> LeftOut:
    """Return each row's leave-one-out prediction, given its weight in the fit, which may be zero."""
    middle, variance = curve(fit, data.X)
    return LeftOut.of(data.Y, middle, np.minimum(variance, 1e100), weights)


def in_user_units(fit: Fit, response: Response, working: Data, data: Data) -> Fit:
    """Return a fit of the `working` rows with its response, and errors in the units of `data`."""
    fit = replace(fit, response=response, left_out=None)
    scores = (
        replace(fit.scores, loo_rmse=None)
        if len(data) > _MOST_ROWS_LEFT_OUT
        else _with_loo_rmse(working, data, fit)
    )
    return replace(fit, scores=replace(scores, rmse=_rmse(data.Y - fit.predict(data.X), data)))


def choose_alpha(
    design: Design, factor: Factor, listed: Array | None, observations: int, data: Data | None
) -> tuple[float, Scores]:
    """Return alpha, and the error at each one tried: leave-one-out, or its estimate with no data."""
    path = trace_path(design, factor, listed, observations)
    alphas, best = path.likeliest() if listed is None else (listed, None)
    squares = path.generalized_squares(alphas) if data is None else path.leave_one_out(design, data, alphas)
    errors = np.sqrt(squares.mean(axis=1) / factor.weight)
    if best is None:
        tied = np.flatnonzero(errors <= errors.min() * (1 + 1e-12))
        best = int(tied[np.argmax(alphas[tied])])
    row_by_row = data is not None and (data.counts is None or np.allclose(data.counts, 1))
    loo_rmse = np.sqrt(squares[best] / factor.weight) if row_by_row else None
    if listed is not None:
        return float(alphas[best]), Scores(loo_rmse, alphas, errors)
    return float(alphas[best]), Scores(loo_rmse, alphas, errors, "alpha", observations)
