"""Least squares on a formula, a function or a common law."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils.validation import column_or_1d

from ridgewalk.regression.curve.fitting import Request, fit_curve, fit_robustly
from ridgewalk.regression.curve.function import FunctionLaw, parameter_names, traced
from ridgewalk.regression.curve.starts import unstructured
from ridgewalk.regression.data import Data, read_data
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.frames import as_table
from ridgewalk.regression.law import FormulaLaw, Law
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.response import Response

Bound = tuple[float | None, float | None]


class CurveRegressor(Regressor):
    """Least squares on a curve that is nonlinear in its parameters. It needs no starting values.

    Parameters
    ----------
    model : str or function
        A formula such as "a * exp(-k * t) + c", in which each name that is no column, function or `pi` is a
        parameter; a function `f(x, a, k, c)`, as for SciPy's `curve_fit`; or one of the laws "exponential",
        "power", "logistic", "logistic4", "logistic5", "michaelis-menten", "gaussian", "lorentzian" and
        "arrhenius".
    start : dict or list, optional
        Starting values by name, or all of them in order. If each nonlinear parameter has one, the fit is
        the nearest optimum, and there is a search only if that fails. Otherwise the search starts from
        those that are given.
    bounds : dict, optional
        (low, high) by name, with None for an open end. The summary names a parameter that ends on a bound.
        Standard errors are those of `curve_fit`, and each parameter's interval stops at its bounds.
    transform : None or "log"
        With "log" the residuals are those of log y from the logarithm of the model, so errors are relative.
        The formula and its parameters still describe y.
    robust : bool
        Whether to set aside gross errors, which `outliers_` then lists.

    Examples
    --------
    >>> model = CurveRegressor("a * exp(-k * x)").fit([[0], [1], [2], [3]], [8, 4, 2, 1])
    >>> {name: round(value, 4) for name, value in model.params_.items()}
    {'a': 8.0, 'k': 0.6931}
    """

    _saved_as = "curve"

    def __init__(
        self,
        model: str | Callable[..., Any],
        *,
        start: Mapping[str, float] | Sequence[float] | None = None,
        bounds: Mapping[str, Bound] | None = None,
        transform: Literal["log"] | None = None,
        robust: bool = False,
    ) -> None:
        self.model = model
        self.start = start
        self.bounds = bounds
        self.transform = transform
        self.robust = robust

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        tags.regressor_tags.poor_score = True  # The score is that of the user's law.
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Fit the model. The arguments are those of `BasisRegressor.fit`, with one target."""
        if not (isinstance(self.model, str) or callable(self.model)):
            raise TypeError(
                f'model must be a formula such as "a * exp(-k * x)" or a function, not {self.model!r}.'
            )
        table = as_table(X)
        data = read_data(table, y, sample_weight, yerr)
        if data.Y.shape[1] > 1:
            raise ValueError(f"y has {data.Y.shape[1]} columns, and a curve fits one. Fit them one by one.")
        if not data.flat:
            column_or_1d(data.Y, warn=True)
        data.ranges  # noqa: B018 - reading the ranges refuses NaN before any search starts.
        with np.errstate(all="ignore"):
            if isinstance(self.model, str):
                fit = self._fitted(self._request(FormulaLaw.read(self.model, data.columns), data), data)
            else:
                fit = self._function_fit(self.model, data)
        self._keep(fit, table, data)
        self._warn_if_collinear()
        return self

    def _request(self, law: Law, data: Data) -> Request:
        low, high = _read_bounds(self.bounds, law.parameters)
        start = _read_start(self.start, law.parameters, low, high)
        request = Request(law, start, np.array([low, high]), Response.read(vars(self)["transform"]))
        request.response.working(data)
        return request

    def _fitted(self, request: Request, data: Data) -> Fit:
        return (fit_robustly if self._is_robust() else fit_curve)(request, data)

    def _function_fit(self, function: Callable[..., Any], data: Data) -> Fit:
        names, X = parameter_names(function, self.start), np.asarray(data.X, dtype=float)
        called = FunctionLaw(function, names, data.columns)
        # The function may warn at the extreme values that are tried.
        with warnings.catch_warnings(action="ignore"):
            if law := traced(function, names, data.columns):
                fit = self._fitted(self._request(law, data), data)
                ours, theirs = (each.evaluate(X, fit.refined.high[:, 0])[0] for each in (law, called))
                if np.abs(ours - theirs).max() <= 1e-10 * np.abs(ours).max():
                    return fit
            request = self._request(called, data)
            if len(request.start) < len(names):
                rng, problem = np.random.default_rng(0), request.problem(data)
                draws = np.clip(unstructured(problem, 40, rng), *request.bounds)
                called.find_structure(X[:: len(X) // 100 + 1], draws)
            fit = self._fitted(request, data)
            called.require_row_by_row(X, fit.refined.high[:, 0])
        return fit

    @property
    def params_(self) -> dict[str, float]:
        """The fitted value of each parameter by name, in order of first appearance.

        `terms_`, `coef_`, `stderr_` and `covariance_` have the same order, and `intercept_` is 0.
        """
        return dict(zip(self.terms_, self.coef_.tolist(), strict=True))

    @property
    def alternatives_(self) -> list[dict[str, float]]:
        """Other solutions that the search met, and that the data cannot reject."""
        rivals = term.rivals if (term := self._fit.tangent) and not self._fit.confounded.any() else ()
        return [dict(zip(self.terms_, rival.theta.tolist(), strict=True)) for rival in rivals]

    @property
    def basis_(self) -> Any:
        raise AttributeError("A CurveRegressor has no basis. See params_ and formula().")


def _by_position(given: Any, names: tuple[str, ...], argument: str) -> dict[int, Any]:
    if not isinstance(given, Mapping):
        raise ValueError(f"{argument} must be a dict with some of the keys {list(names)}, not {given!r}.")
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"{argument} names {unknown[0]!r}, but the parameters are {list(names)}.")
    return {names.index(name): value for name, value in given.items()}


def _read_bounds(bounds: Any, names: tuple[str, ...]) -> tuple[Array, Array]:
    low, high = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    for k, pair in _by_position({} if bounds is None else bounds, names, "bounds").items():
        if valid := np.shape(pair) == (2,) and all(end is None or isinstance(end, Real) for end in pair):
            low[k], high[k] = (
                own[k] if end is None else end for own, end in zip((low, high), pair, strict=True)
            )
        if not (valid and low[k] < high[k]):
            raise ValueError(
                f"The bounds of {names[k]} must be (low, high) with low < high, and None for an open end, "
                f"not {pair!r}. To fix a parameter, write its value in the formula."
            )
    return low, high


def _read_start(start: Any, names: tuple[str, ...], low: Array, high: Array) -> dict[int, float]:
    if start is None:
        return {}
    listed = not isinstance(start, Mapping) and np.shape(start) == (len(names),)
    values = dict(enumerate(start)) if listed else _by_position(start, names, "start")
    for k, value in values.items():
        if not (isinstance(value, Real) and np.isfinite(float(value)) and low[k] <= value <= high[k]):
            raise ValueError(
                f"The start of {names[k]} must be a number from {low[k]} to {high[k]}, not {value!r}."
            )
    return {k: float(value) for k, value in values.items()}
