"""From a basis and data to a Fit: choose the route, choose alpha, solve and refine."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from ridgewalk.regression.bases import Basis, Linear
from ridgewalk.regression.bases.base import Layout
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design, build_design, count_functions
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit, Scores, TableInfo
from ridgewalk.regression.repeats import RowSketch, with_counts
from ridgewalk.regression.scoring import EXTRA_PASS_IS_CHEAP
from ridgewalk.regression.settings import finite_array, is_auto, require, require_flag
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.path import trace_path
from ridgewalk.regression.solver.refine import refine
from ridgewalk.regression.solver.solve import factorize, solve
from ridgewalk.surrogate.threads import one_blas_thread

# These sizes count the cells of the design matrix.
_NEVER_THREADED = 2_000
_EXACT_RANGES_ARE_CHEAP = 2_000_000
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
        require(penalty in ("scaled", "raw"), "penalty", penalty, '"scaled" or "raw"')
        require_flag("fit_intercept", fit_intercept)
        if isinstance(alpha, Real) and 0 <= float(alpha) < np.inf:
            return cls(float(alpha), penalty == "raw", bool(fit_intercept))
        alphas = finite_array(alpha)
        valid = is_auto(alpha) or (alphas.ndim == 1 and alphas.size and alphas.min() >= 0)
        require(valid, "alpha", alpha, 'a number from 0, a list of such numbers, or "auto"')
        return cls(None if is_auto(alpha) else alphas.copy(), penalty == "raw", bool(fit_intercept))

    @property
    def least_alpha(self) -> float:
        return float(self.alpha.min()) if isinstance(self.alpha, np.ndarray) else self.alpha or 0.0


def fitting_threads(size: int, rows: int) -> AbstractContextManager[None]:
    """Limit BLAS to one thread if its calls are many and short, as each would wait on a busy machine."""
    long_calls = size > _NARROW and rows * size * min(size, rows) > _WORTH_THREADS
    return nullcontext() if long_calls or rows * size < _NEVER_THREADED else one_blas_thread()


def fit_basis(basis: Basis, data: Data, options: Options) -> Fit:
    """Fit a basis that has no "auto" left in it."""
    # A line needs only a rough centre, and exact ranges would add half again to a fit of a long, broad table.
    large = data.X.size > _EXACT_RANGES_ARE_CHEAP and data.X.shape[1] > _FEW_COLUMNS
    rough = large and isinstance(basis, Linear) and basis.columns is None and basis.reach is None
    layout = Layout(data, data.sampled_ranges if rough else data.ranges, options.intercept)
    with fitting_threads(count_functions(basis, data), len(data)):
        design = build_design(basis, layout, raw=options.raw)
        return fit_design(design, data, TableInfo.of(data, layout.ranges), options, basis)


def fit_design(design: Design, data: Data, table: TableInfo, options: Options, basis: Basis) -> Fit:
    """Fit the weights of a design, and choose alpha if the options leave it open."""
    factor, first = factorize(design, data, options.least_alpha)
    sketch = None
    if isinstance(options.alpha, float):
        alpha, scores = options.alpha, Scores()
    elif options.alpha is not None:
        rows = with_counts(data)
        alpha, scores = choose_alpha(design, factor, options.alpha, rows.observations, rows)
    else:
        # Batches count their observations in the same way, and so choose the same alpha.
        sketch = RowSketch.of(data, design.size)
        scored = with_counts(data) if len(data) * design.size <= EXTRA_PASS_IS_CHEAP else None
        alpha, scores = choose_alpha(design, factor, None, sketch.count(data.absolute), scored)
    solution = first if first and alpha == options.least_alpha else solve(factor, design, alpha)
    refined = refine(design, data, factor, solution)
    return Fit(basis, table, design, factor, alpha, solution, refined, scores, sketch=sketch)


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
