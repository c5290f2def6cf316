"""What every regressor can do once fitted."""

import html
import os
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from ridgewalk.regression import posterior, text
from ridgewalk.regression.bases import Basis
from ridgewalk.regression.columns import Column, encode, require_same_order
from ridgewalk.regression.data import Data, read_data, read_weights, require_finite
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.frames import as_table, is_frame, require_same_rows
from ridgewalk.regression.questions.methods import Questions
from ridgewalk.regression.response import Response
from ridgewalk.regression.saving.files import save_model
from ridgewalk.regression.settings import require, require_flag


class CollinearityWarning(UserWarning):
    """The data cannot tell some of the basis functions, parameters or solutions apart."""


class Regressor(Questions, MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """What all estimators share. With several targets, an attribute of each target gains a leading axis."""

    _result: Fit
    _saved_as: ClassVar[str]  # The estimator's name in a model file.

    @property
    def transform(self) -> Any:
        """The `transform` argument. None is hidden, or scikit-learn would take this for a transformer."""
        if (value := vars(self).get("transform")) is None:
            raise AttributeError(
                f"This {type(self).__name__} has no transform. See transform_ once it is fitted."
            )
        return value

    @transform.setter
    def transform(self, value: Any) -> None:
        self.__dict__["transform"] = value

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments and, if `deep`, those of the basis as `basis__degree` and so on."""
        own = {name: vars(self)[name] for name in self._get_param_names()}
        if deep and isinstance(basis := own.get("basis"), Basis):
            own |= {f"basis__{name}": value for name, value in basis.get_params().items()}
        return own

    def __sklearn_is_fitted__(self) -> bool:
        return "_result" in vars(self)

    @property
    def _fit(self) -> Fit:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        return self._result

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Fit the model. A fit that is refused leaves the earlier one in place.

        Parameters
        ----------
        X : array (rows, columns), DataFrame or Series
            A table of pandas, Polars, PyArrow or another library that narwhals reads may hold numbers,
            dates, durations, text and categories.
        y : array (rows,) or (rows, targets)
            Several targets share the basis and alpha. `CurveRegressor` takes only one.
        sample_weight : array (rows,), optional
            Relative inverse variances. A row of weight zero is ignored. A whole weight gives the same
            coefficients and choices as that many copies of the row, but error bars count each row once.
        yerr : float or array (rows,), optional
            The standard deviation of each y. The errors then follow from it, and `chi2_` is set. It
            cannot be given with `sample_weight`.
        """
        table, response = as_table(X), self._response()
        data = read_data(table, y, sample_weight, yerr).without_rounding_noise()
        self._keep(self._fitted(data, response), table, data)
        self._warn_if_collinear()
        return self

    def _fitted(self, data: Data, response: Response) -> Fit:
        raise NotImplementedError

    def _keep(self, fit: Fit, table: Any, data: Data) -> None:
        """Store a fit of the table. Nothing changes before this, so a failed fit leaves the previous one."""
        if is_frame(table):
            validate_data(self, table, skip_check_array=True)
        else:
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = table.shape[1]
        self.__dict__.pop("metadata_", None)  # It described the earlier data.
        self._result = fit.with_precision(data)

    def _response(self) -> Response:
        """Check the settings that the estimators share, and return the scale of the fit."""
        transform = vars(self)["transform"]
        valid = isinstance(transform, str | None) and transform in (None, "log")
        require(valid, "transform", transform, 'None or "log"')
        require_flag("robust", getattr(self, "robust", True))
        return Response(log=transform is not None)

    def _warn_if_collinear(self) -> None:
        for message in text.identifiability_warnings(self._result):
            warnings.warn(message, CollinearityWarning, stacklevel=3)

    def _same_columns(self, X: Any) -> Any:
        table = as_table(X)
        if is_frame(table) or table.shape[1] != self.n_features_in_ or "feature_names_in_" in vars(self):
            validate_data(self, table, skip_check_array=True, reset=False)
            require_same_order(table, self._fit.table.columns)
        return table

    def _encode(self, X: Any) -> Array:
        columns = self._fit.table.columns
        require_finite(values := encode(self._same_columns(X), columns), columns)
        return values

    def _per_target(self, values: Array) -> Any:
        """Move the last axis, the targets', to the front, or drop it if y was 1-D."""
        if not self._result.table.flat:
            return np.moveaxis(values, -1, 0).copy()
        return float(values[0]) if values.ndim == 1 else values[..., 0].copy()

    def _per_row(self, values: Array) -> Array:
        return values[:, 0] if self._fit.table.flat else values

    def predict(self, X: Any) -> Array:
        """Return the fitted curve at each row of X."""
        fit = self._fit
        values = encode(self._same_columns(X), fit.table.columns)
        line = fit.design.linear_term
        if fit.response.log or fit.response.nonnegative or line is None or line.size < values.shape[1]:
            require_finite(values, fit.table.columns)
            return self._per_row(fit.predict(values))
        # NaN in any column reaches the result of a plain line, which spares a pass over X.
        with np.errstate(invalid="ignore", over="ignore"):
            predictions = fit.predict(values)
            finite = np.isfinite(predictions.sum())
        if not (finite and fit.refined.high.all()):
            require_finite(values, fit.table.columns)
        return self._per_row(predictions)

    def _band(self, values: Array, level: float, row_variance: Array | float | None) -> tuple[Array, Array]:
        low, high = posterior.interval(self._fit, values, level, row_variance)
        return self._per_row(low), self._per_row(high)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, sample_weight: Any = None, yerr: Any = None
    ) -> tuple[Array, Array]:
        """Return (low, high), between which a new measurement at each row falls with this probability.

        Parameters
        ----------
        X : table
            The rows to predict.
        level : float
            The probability.
        sample_weight, yerr : float or one for each row, optional
            The precision of the new measurements, given as it was to `fit`. By default they are as
            precise as the fitted rows at the same level of the curve or, if the precision does not follow
            the level, as the average fitted row.
        """
        fit = self._fit
        require_same_rows(X=X, sample_weight=sample_weight, yerr=yerr)
        if (sample_weight if fit.table.absolute else yerr) is not None:
            raise ValueError(
                "This model was fitted with yerr, so describe new rows with yerr."
                if fit.table.absolute
                else "This model was fitted without yerr, so describe new rows with sample_weight."
            )
        values = self._encode(X)
        if (weights := read_weights(sample_weight, yerr, len(values))) is None:
            if fit.stated is None:
                return self._band(values, level, fit.typical_row_variance())
            weights = 1 / fit.stated(fit.predict(values)[:, 0])
        if fit.response.log and fit.table.absolute:
            weights = weights * fit.predict(values)[:, 0] ** 2
        with np.errstate(divide="ignore"):
            return self._band(values, level, 1 / weights)

    def confidence_interval(self, X: Any = None, level: float = 0.95) -> tuple[Array, Array]:
        """Return (low, high) for the true curve at each row of X or, with no X, for `coef_`."""
        if X is not None:
            return self._band(self._encode(X), level, None)
        low, high = self._fit.coefficient_intervals(level)
        return self._per_target(low[1:]), self._per_target(high[1:])

    def summary(self) -> str:
        """Return the quality of the fit, any outliers, the terms and the coefficients, as text.

        Each term has its effective degrees of freedom and a test. The coefficients of splines and surfaces
        are not listed.
        """
        return text.summary(self._fit)

    def formula(
        self, style: Literal["python", "excel"] = "python", *, names: Sequence[str] | None = None
    ) -> Any:
        """Return an expression that evaluates to `predict`; a list of them for several targets.

        Parameters
        ----------
        style : {"python", "excel"}
            Python uses NumPy as `np`, and the columns' names, with dates in days since 1970. Excel uses the
            cells A2, B2 and so on.
        names : list of str, optional
            Other variables or cells, one for each column.
        """
        fit = self._fit
        formulas = [text.formula(fit, target, style, names) for target in range(fit.targets)]
        return formulas[0] if fit.table.flat else formulas

    def save(self, path: str | os.PathLike[str], *, metadata: dict[str, Any] | None = None) -> None:
        """Write the fitted model as JSON, which `load_model` reads.

        `metadata` is any JSON object, such as the columns' units. The loaded model has it as `metadata_`.
        """
        save_model(self, path, getattr(self, "metadata_", {}) if metadata is None else metadata)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _repr_html_(self) -> str:
        fitted = self.__sklearn_is_fitted__()
        return text.summary_html(self._fit) if fitted else f"<pre>{html.escape(repr(self))}</pre>"

    @property
    def coef_(self) -> Array:
        """The coefficient of each function in `terms_`, in the user's units."""
        return np.asarray(self._per_target(self._fit.coefficients[1:]))

    @property
    def intercept_(self) -> Any:
        """The constant term; zero if there is none."""
        return self._per_target(self._fit.coefficients[0])

    @property
    def terms_(self) -> list[str]:
        """The name of each coefficient's function. `damped(x)` is x under a basis's `reach`."""
        return self._fit.labels[1:]

    @property
    def stderr_(self) -> Array:
        """The standard error of each coefficient, or NaN where the data do not determine it.

        Under a penalty, this and `covariance_` are posterior values.
        """
        return np.asarray(self._per_target(self._fit.stderr[1:]))

    @property
    def intercept_stderr_(self) -> Any:
        """The standard error of the intercept."""
        return self._per_target(self._fit.stderr[0])

    @property
    def covariance_(self) -> Array:
        """The covariance of the intercept, if there is one, followed by `coef_`."""
        first = int(not self._fit.design.intercept)
        unit = self._fit.unit_covariance()[first:, first:]
        return np.asarray(self._per_target(unit[..., None] * self._fit.noise_variance))

    @property
    def sigma_(self) -> Any:
        """The standard deviation of the noise in a row of weight 1 at a typical level.

        After a fit with `yerr`, it is √(χ² / dof).
        """
        return self._per_target(self._fit.sigma)

    @property
    def chi2_(self) -> Any:
        """Σ (residual / yerr)², or None for a fit without yerr."""
        return self._per_target(self._fit.refined.squares) if self._fit.table.absolute else None

    @property
    def dof_(self) -> float:
        """The rows, less the effective number of coefficients."""
        return self._fit.dof

    @property
    def n_rows_(self) -> int:
        """The number of rows fitted, not counting outliers and those of weight zero."""
        return self._fit.factor.rows

    @property
    def rank_(self) -> int:
        """The number of independent functions, the intercept included."""
        return self._fit.rank

    @property
    def rmse_(self) -> Any:
        """The weighted root mean square of the residuals, without the outliers."""
        return self._per_target(self._fit.rmse)

    @property
    def loo_rmse_(self) -> Any:
        """The weighted RMSE of predicting each row from the others, without the outliers.

        BasisRegressor takes its basis and penalty as given. AutoRegressor allows for its search: on up to 40
        rows it repeats the search without each row, when the figure is first read or saved, and on n more it
        adds k / n for the k settings that it tuned. The figure is None where it would cost a large fit an
        extra pass, or where some row alone fixes a coefficient.
        """
        errors = self._fit.scored.loo_rmse
        return None if errors is None or not np.isfinite(errors).all() else self._per_target(errors)

    @property
    def alpha_(self) -> float:
        """The penalty used."""
        return self._fit.alpha

    @property
    def alphas_(self) -> Array | None:
        """The alphas tried, or None if alpha was fixed."""
        return self._fit.alpha_grid[0]

    @property
    def alpha_errors_(self) -> Array | None:
        """The leave-one-out RMSE at each of `alphas_`, or its GCV estimate for AutoRegressor or a long fit.

        A row is left out together with its copies.
        """
        return self._fit.alpha_grid[1]

    @property
    def basis_(self) -> Basis:
        """The basis used, with every "auto" filled in."""
        return self._fit.basis

    @property
    def transform_(self) -> str | None:
        """The scale of the fit: "log" if the coefficients describe the logarithm of y, and otherwise None."""
        return "log" if self._fit.response.log else None

    @property
    def outliers_(self) -> Array:
        """The positions, from 0, of the rows that were set aside as gross errors."""
        return np.array(self._fit.outliers, dtype=int)

    @property
    def doubtful_(self) -> Array:
        """The positions of the rows that AutoRegressor kept, though they may well be gross errors."""
        return np.array(self._fit.doubtful, dtype=int)

    @property
    def columns_(self) -> tuple[Column, ...]:
        """The name, kind, range or categories, and typical value of each input column."""
        return self._fit.columns

    @property
    def target_names_(self) -> tuple[str, ...] | None:
        """The name of each target, if y was a named Series or a DataFrame."""
        return self._fit.table.targets
