"""Least squares on a basis that the user names."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from types import MethodType
from typing import Any, Literal, Self

import numpy as np

from ridgewalk.regression.bases import Basis, Linear
from ridgewalk.regression.bases.base import is_auto
from ridgewalk.regression.batches import extend
from ridgewalk.regression.columns import Column, find_columns
from ridgewalk.regression.data import Data, NoWeightError, read_data
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.fitting import Options, fit_basis, in_user_units
from ridgewalk.regression.frames import as_table, numbered_labels
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.reference import periods_of, with_larger_sizes, with_period_uncertainty
from ridgewalk.regression.response import Response
from ridgewalk.regression.robust import gross_rows
from ridgewalk.regression.selection import has_auto, resolve
from ridgewalk.regression.shape import in_shape


def _require_streamable(model: "BasisRegressor") -> None:
    """Raise AttributeError with the reason if batches could not add up to one fit."""
    if hasattr(model.alpha, "__len__") and not is_auto(model.alpha):
        raise AttributeError(
            'Leave-one-out needs all rows at once. For partial_fit, use one alpha or "auto".'
        )
    if model.robust:
        raise AttributeError("Outliers are found using all rows at once. For partial_fit, use robust=False.")
    for part in model.basis.parts if isinstance(model.basis, Basis) else ():
        open_settings = [f"{name}=" for name, value in vars(part).items() if is_auto(value)]
        open_settings += ["reach=None"] * (part.reach is not None)
        if remedy := part.unstreamable() or ", ".join(open_settings):
            raise AttributeError(
                f"{part!r} is placed using all rows at once. For partial_fit, give {remedy}."
            )


def _holds_labels(basis: Basis, columns: tuple[Column, ...]) -> bool:
    """Whether the basis refers to labels by their codes, which a new label would shift."""
    return any(columns[j].categories for p in basis.parts if p.reads_categories for j in p.pick(columns))


def _require_plain_positions(basis: Basis, table: Any) -> None:
    """Refuse a number in `columns=` that is the position of one column and the label of another."""
    labels = numbered_labels(table) or ()
    for part in basis.parts if labels else ():
        for key in () if part.columns is None else np.ravel(np.array(part.columns, dtype=object)):
            if key in labels and labels.index(key) != key:
                raise ValueError(
                    f"{part!r} goes by position, but the column labelled {key} is at position "
                    f"{labels.index(key)}. Name the columns with X.rename(columns=str), or pass X.to_numpy()."
                )


def _chosen_fit(basis: Basis, data: Data, options: Options) -> Fit:
    fit = fit_basis(resolve(basis, data, options), data, options)
    if not has_auto(basis):
        return fit
    return with_period_uncertainty(
        with_larger_sizes(fit, basis, data, options), data, known=periods_of(basis)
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Fit the model. A fit that is refused leaves the earlier one in place.

        Parameters
        ----------
        X : array (rows, columns), DataFrame or Series
            A table of pandas, Polars, PyArrow or another library that narwhals reads may hold numbers,
            dates, durations, text and categories.
        y : array (rows,) or (rows, targets)
            Several targets share the basis and alpha.
        sample_weight : array (rows,), optional
            Relative inverse variances. A row of weight zero is ignored. A whole weight gives the same
            coefficients and choices as that many copies of the row, but error bars count each row once.
        yerr : float or array (rows,), optional
            The standard deviation of each y. The errors then follow from it, and `chi2_` is set. It
            cannot be given with `sample_weight`.
        """
        basis, options = self._settings()
        table = as_table(X)
        _require_plain_positions(basis, table)
        data, response = (
            read_data(table, y, sample_weight, yerr).steadied(),
            Response.read(vars(self)["transform"]),
        )
        given, working, outliers = data, response.working(data), []
        if self._is_robust() and (aside := gross_rows(basis, working, options)).any():
            data, working, outliers = data.take(~aside), working.take(~aside), data.places()[aside].tolist()
        fit = in_shape(_chosen_fit(basis, working, options))
        fit = in_user_units(fit, response, working, data) if response.log else fit
        fit = replace(fit, outliers=tuple(outliers)) if outliers else fit
        self._keep(fit, table, given)
        self._warn_if_collinear()
        return self

    @_IfStreamable
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Add rows to the fit so far; takes the arguments of `fit`. The result is that of one fit to all.

        The basis must not depend on the data, so give sizes, periods, knots and centers. A batch
        whose weights are all zero adds nothing.
        """
        basis, options = self._settings()
        before = self._fit if self.__sklearn_is_fitted__() else None
        table = self._same_columns(X) if before else as_table(X)
        _require_plain_positions(basis, table)
        columns = before.frame.columns if before else None
        fixed_labels = _holds_labels(basis, columns or find_columns(table))
        try:
            data = read_data(table, y, sample_weight, yerr, columns, fixed_labels=fixed_labels)
        except NoWeightError:
            return self
        response = Response.read(vars(self)["transform"])
        data = response.working(given := data.steadied(before.frame.ranges if before else None))
        basis = resolve(basis, data, options)
        if before:
            self._require_same_problem(basis, options, data)
        fit = in_shape(extend(before, basis, data, options))
        if response.log:  # The error in the units of y needs the rows, which are not kept.
            fit = replace(fit, response=response, scores=replace(fit.scores, rmse=fit.rmse * np.nan))
        if before:
            self._result = fit.with_precision(given)
        else:
            self._keep(fit, table, given)
        if self._result.factor.rows > self._result.design.size:
            self._warn_if_collinear()
        return self

    def _require_same_problem(self, basis: Basis, options: Options, data: Data) -> None:
        before = self._result
        if (basis, options.raw, options.intercept, vars(self)["transform"]) != (
            before.basis,
            before.design.raw,
            before.design.intercept,
            self.transform_,
        ):
            raise ValueError(
                "basis, penalty, fit_intercept or transform has changed since the last batch. Start again."
            )
        if data.absolute != before.frame.absolute or data.Y.shape[1] != len(before.refined.squares):
            raise ValueError(
                "Every batch needs the same number of targets, and either all have yerr or none."
            )
        if data.targets and before.frame.targets and data.targets != before.frame.targets:
            raise ValueError(
                f"y holds {list(data.targets)}, but earlier batches held {list(before.frame.targets)}. "
                "Give the same targets in the same order."
            )
