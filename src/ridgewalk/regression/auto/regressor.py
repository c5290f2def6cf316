"""Least squares that chooses its own basis."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ridgewalk.regression.auto.choice import blended, choose, is_perfect, rivals
from ridgewalk.regression.auto.evidence import Candidate, Problem
from ridgewalk.regression.auto.search import SURE_LAW_SHARE, Search
from ridgewalk.regression.auto.supple import supple
from ridgewalk.regression.auto.tails import holds
from ridgewalk.regression.auto.waves import calendar_periods
from ridgewalk.regression.bases import Basis, Linear, Polynomial, Spline, Sum
from ridgewalk.regression.columns import as_table
from ridgewalk.regression.data import Data, read_data
from ridgewalk.regression.design import count_functions
from ridgewalk.regression.fit import Fit, Rival, Supple
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.repeats import distinct
from ridgewalk.regression.rivals import with_fitted_periods
from ridgewalk.regression.selection import join, sample
from ridgewalk.surrogate.threads import one_blas_thread

# Past these, only a line is fitted, with one penalty for all columns.
MOST_COLUMNS = 300
MOST_LINEAR_FUNCTIONS = 1_500
# A penalty that takes less than this many coefficients' worth of freedom is dropped.
_NEGLIGIBLE_SHRINKAGE = 0.2
_COLLINEAR = 1e-13  # An eigenvalue that is only rounding, where functions have a length of about 1.


class AutoRegressor(Regressor):
    """Least squares that chooses its bases and their penalties from the data.

    It weighs a constant, a line, a polynomial, a spline in each column, periods, products of columns
    and a Gaussian surface, and keeps the simplest that does as well as any. The same data always
    give the same model. `basis_` and `alpha_` hold the choice, and the fitted model has the same
    attributes and methods as a `BasisRegressor`, `partial_fit` aside.

    Examples
    --------
    >>> AutoRegressor().fit([[x] for x in range(9)], [x**2 for x in range(9)]).basis_
    Polynomial(degree=2)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Choose a model and fit it. The arguments are those of `BasisRegressor.fit`."""
        table = as_table(X)
        self._keep(_best_fit(read_data(table, y, sample_weight, yerr)), table)
        self._warn_if_collinear()
        return self


def _best_fit(data: Data) -> Fit:
    varying = np.flatnonzero(data.ranges.high > data.ranges.low).tolist()
    if not varying or not np.ptp(data.Y, axis=0).any():
        return fit_basis(Sum(), data, Options(), chosen=True)
    line = Linear(columns=varying)
    if len(varying) > MOST_COLUMNS or count_functions(line, data) > MOST_LINEAR_FUNCTIONS:
        return fit_basis(_named(line, data), data, Options(None), chosen=True)
    with one_blas_thread():
        problem = Problem(distinct(sample(data)))
        if not (problem.Y.size and problem.varying):
            return _refitted(Candidate.constant(problem), data, chosen=True)
        search = Search(problem)
        candidates = search.candidates()
        best = choose(candidates)
        if is_perfect(best) or _is_collinear_law(best):
            blend, others, eased = best, [], None
        else:
            blend, others, eased = blended(best, candidates), rivals(best, candidates), supple(search, best)
    fit = replace(
        _refitted(blend, data, chosen=True),
        rivals=tuple(Rival.of(_refitted(other, data), share) for other, share in others),
        supple=eased and Supple.of(_refitted(eased[0], data), eased[1]),
        holds=holds(blend, data.ranges),
    )
    return with_fitted_periods(fit, data, known=calendar_periods(best))


def _refitted(candidate: Candidate, data: Data, *, chosen: bool = False) -> Fit:
    shrinkage = (candidate.sizes - candidate.freedom).sum()
    exact = shrinkage < _NEGLIGIBLE_SHRINKAGE or _is_collinear_law(candidate)
    parts = _parts(candidate)
    basis = join([_named(part, data) for part in (_unpenalized(parts) if exact else parts)])
    return fit_basis(basis, data, Options(float(not exact)), chosen=chosen)


def _is_collinear_law(found: Candidate) -> bool:
    """Whether collinear columns fit so closely that the least penalty would give them false error bars."""
    if found.loo.sum() > SURE_LAW_SHARE:
        return False
    lines = found.keeping(found.of_kind("line", "labels", "power") & (found.of_kind("power").cumsum() <= 1))
    return found.size < found.problem.rows - 1 and np.linalg.matrix_rank(lines.gram, _COLLINEAR) < lines.size


def _parts(candidate: Candidate) -> list[Basis]:
    """Return the bases whose penalties, at an alpha of 1, are the candidate's."""
    data = candidate.problem.data
    strengths = {
        group: float(p * group.unit) for group, p in zip(candidate.groups, candidate.penalties, strict=True)
    }
    slopes = {group.columns: strengths[group] for group in strengths if group.kind == "line"}
    bent = {group.columns for group in strengths if group.kind == "bend"}
    powers = [strengths[group] for group in strengths if group.kind == "power"]
    parts: list[Basis] = []
    for group, strength in strengths.items():
        basis = replace(group.basis, strength=strength)
        if isinstance(basis, Spline):
            x = data.column(group.columns[0])
            variance = np.cov((x - x.min()) / np.ptp(x), aweights=data.weights, ddof=0)
            basis = replace(basis, slope_penalty=float(slopes[group.columns] * variance / strength))
        elif isinstance(basis, Polynomial):
            if any(isinstance(part, Polynomial) for part in parts):
                continue
            basis = replace(basis, degree=len(powers), damping=round(powers[1] / powers[0], 6))
        if not (group.kind == "line" and group.columns in bent):
            parts.append(basis)
    return parts


def _unpenalized(parts: list[Basis]) -> list[Basis]:
    lines = [j for part in parts if isinstance(part, Linear) for j in np.ravel(part.columns or []).tolist()]
    plain: dict[str, Any] = {"strength": 1.0, "damping": 1.0, "slope_penalty": 0.0}
    rest = [
        replace(part, **{name: value for name, value in plain.items() if hasattr(part, name)})
        for part in parts
        if not isinstance(part, Linear)
    ]
    return [Linear(columns=sorted(lines)), *rest] if lines else rest


def _named(part: Basis, data: Data) -> Basis:
    """Return a basis with its columns given by name, or left out if it uses all."""
    picked = part.pick(data.columns)
    part = part.copy()
    part.columns = None if len(picked) == len(data.columns) else [data.columns[j].name for j in picked]
    return part
