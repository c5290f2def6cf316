"""Least squares on a basis that the user names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import MethodType
from typing import Any, Literal, Self

import numpy as np

from ridgewalk.regression.bases import Basis, Fourier, Linear
from ridgewalk.regression.batches import extend
from ridgewalk.regression.columns import Column, find_columns
from ridgewalk.regression.data import Data, NoWeightError, read_data
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.frames import as_table
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.monotone import constrained
from ridgewalk.regression.reference import with_larger_sizes, with_period_uncertainty, with_some_noise
from ridgewalk.regression.response import Response
from ridgewalk.regression.robust import outlier_mask
from ridgewalk.regression.scoring import with_errors
from ridgewalk.regression.selection import resolve_auto
from ridgewalk.regression.settings import is_auto


def _require_streamable(model: "BasisRegressor") -> None:
    """Raise AttributeError with the reason if batches could not add up to one fit."""
    if hasattr(model.alpha, "__len__") and not is_auto(model.alpha):
        raise AttributeError(
            'Leave-one-out needs all rows at once. For partial_fit, use one alpha or "auto".'
        )
    if model.robust:
        raise AttributeError("Outliers are found using all rows at once. For partial_fit, use robust=False.")
    for part in model.basis.parts if isinstance(model.basis, Basis) else ():
        unfixed = [f"{name}=" for name in part.auto_settings] + ["reach=None"] * (part.reach is not None)
        if remedy := part.unstreamable() or ", ".join(unfixed):
            raise AttributeError(
                f"{part!r} is placed using all rows at once. For partial_fit, give {remedy}."
            )


def _require_plain_positions(basis: Basis, columns: tuple[Column, ...]) -> None:
    """Refuse a number in `columns=` that is the position of one column and the label of another."""
    for part in (part for part in basis.parts if part.columns is not None):
        keys = np.ravel(np.array(part.columns, dtype=object)).tolist()
        for j, column in enumerate(columns):
            if column.label is not None and column.label in keys:
                raise ValueError(
                    f"{part!r} goes by position, but the column labelled {column.label} is at position {j}. "
                    "Name the columns with X.rename(columns=str), or pass X.to_numpy()."
                )


def _require_same_problem(before: Fit, basis: Basis, options: Options, log: bool, data: Data) -> None:
    earlier = before.basis, before.design.raw, before.design.intercept, before.response.log
    if (basis, options.raw, options.intercept, log) != earlier:
        raise ValueError(
            "basis, penalty, fit_intercept or transform has changed between batches. Start again."
        )
    if data.absolute != before.table.absolute or data.Y.shape[1] != before.targets:
        raise ValueError("Every batch needs the same number of targets, and either all have yerr or none.")
    if data.targets and before.table.targets and data.targets != before.table.targets:
        raise ValueError(
            f"y holds {list(data.targets)}, but earlier batches held {list(before.table.targets)}. "
            "Give the same targets in the same order."
        )


class _IfStreamable:
    """Hides a method from hasattr, as scikit-learn's available_if does, but with the reason in the error."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self.method = method

    def __get__(self, model: "BasisRegressor | None", owner: type | None = None) -> Callable[..., Any]:
        if model is None:
            return self.method
        _require_streamable(model)
        return MethodType(self.method, model)


class BasisRegressor(Regressor):
    """Least squares on a basis: minimizes Σ wᵢrᵢ² + alpha × P(f), with the intercept free.

    Parameters
    ----------
    basis : Basis, optional
        A basis such as `Polynomial`, `Spline` or `Fourier`, or a sum of them. It is `Linear()` by default.
    alpha : float, list of floats or "auto"
        The penalty. A list is searched by exact leave-one-out; "auto" maximizes the marginal
        likelihood. The default is plain least squares.
    penalty : {"scaled", "raw"}
        "scaled" is each basis's own P, which does not change when a column is shifted or rescaled, except
        with `Functions` or without an intercept. "raw" is the sum of the squares of `coef_`, as in
        scikit-learn's Ridge.
    fit_intercept : bool
        Whether the curve has a constant term.
    transform : None or "log"
        With "log" the basis is fitted to log y, so y must be positive. Predictions, which are then
        medians, and their intervals are in the units of y.
    robust : bool
        Whether to set aside gross errors, which `outliers_` then lists.

    Examples
    --------
    >>> from ridgewalk import Polynomial
    >>> model = BasisRegressor(Polynomial(2)).fit([[0], [1], [2], [3]], [1, 2, 5, 10])
    >>> model.coef_.round(9) + 0
    array([0., 1.])
    """

    _saved_as = "basis"

    def __init__(
        self,
        basis: Basis | None = None,
        *,
        alpha: float | Sequence[float] | Literal["auto"] = 0.0,
        penalty: Literal["scaled", "raw"] = "scaled",
        fit_intercept: bool = True,
        transform: Literal["log"] | None = None,
        robust: bool = False,
    ) -> None:
        self.basis = basis
        self.alpha = alpha
        self.penalty = penalty
        self.fit_intercept = fit_intercept
        self.transform = transform
        self.robust = robust

    def _settings(self) -> tuple[Basis, Options]:
        if not (self.basis is None or isinstance(self.basis, Basis)):
            raise TypeError(
                f"basis must be like rw.Polynomial(3) or rw.Spline() + rw.Fourier(), not {self.basis!r}."
            )
        return self.basis or Linear(), Options.read(self.alpha, self.penalty, self.fit_intercept)

    def _fitted(self, data: Data, response: Response) -> Fit:
        basis, options = self._settings()
        _require_plain_positions(basis, data.columns)

        def fit_to(rows: Data) -> Fit:
            return fit_basis(resolve_auto(basis, rows, options), rows, options)

        outliers: tuple[int, ...] = ()
        if self.robust and (aside := outlier_mask(fit_to, response.working(data))).any():
            data, outliers = data.take(~aside), tuple(data.positions()[aside].tolist())
        fit = fit_to(working := response.working(data))
        if basis.auto_settings:
            fit = with_larger_sizes(fit, basis, working, options)
        fit = with_some_noise(fit, working)
        if basis.auto_settings:
            given = [part.period for part in basis.parts if isinstance(part, Fourier)]
            fit = with_period_uncertainty(fit, working, given)
        fit = with_errors(constrained(fit), response, working, data)
        return replace(fit, outliers=outliers) if outliers else fit

    @_IfStreamable
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Add rows to the fit so far; takes the arguments of `fit`. The result is that of one fit to all.

        The basis must not depend on the data, so give sizes, periods, knots and centers. A batch
        whose weights are all zero adds nothing.
        """
        basis, options = self._settings()
        before = self._fit if self.__sklearn_is_fitted__() else None
        table = self._same_columns(X) if before else as_table(X)
        columns = before.table.columns if before else None
        _require_plain_positions(basis, found := columns or find_columns(table))
        # A basis that refers to labels by their codes cannot take a new label, which would shift them.
        fixed = any(found[j].categories for p in basis.parts if p.reads_categories for j in p.pick(found))
        try:
            data = read_data(table, y, sample_weight, yerr, columns, fixed_labels=fixed)
        except NoWeightError:
            return self
        response = self._response()
        data = response.working(given := data.without_rounding_noise(before.table.ranges if before else None))
        basis = resolve_auto(basis, data, options)
        if before:
            _require_same_problem(before, basis, options, response.log, data)
        fit = constrained(extend(before, basis, data, options))
        if response.log:  # The error in the units of y needs the rows, which are not kept.
            fit = replace(fit, response=response, scores=replace(fit.scores, rmse=fit.rmse * np.nan))
        if before:
            self._result = fit.with_precision(given)
        else:
            self._keep(fit, table, given)
        if self._result.factor.rows > self._result.design.size:
            self._warn_if_collinear()
        return self
