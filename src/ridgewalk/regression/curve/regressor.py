"""Least squares on a formula, a function or a common law."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.utils.validation import column_or_1d

from ridgewalk.regression.curve.fitting import Request, fit_law
from ridgewalk.regression.curve.function import FunctionLaw, parameter_names, traced
from ridgewalk.regression.curve.starts import unstructured
from ridgewalk.regression.data import Data, require_finite
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.law import FormulaLaw, Law
from ridgewalk.regression.model import Regressor
from ridgewalk.regression.response import Response
from ridgewalk.regression.settings import require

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

    def _fitted(self, data: Data, response: Response) -> Fit:
        if not (isinstance(self.model, str) or callable(self.model)):
            raise TypeError(f'model must be a function or a formula such as "a * x**b", not {self.model!r}.')
        if data.Y.shape[1] > 1:
            raise ValueError(f"y has {data.Y.shape[1]} columns, and a curve fits one. Fit them one by one.")
        if not data.flat:
            column_or_1d(data.Y, warn=True)
        require_finite(data.X, data.columns)
        response.working(data)  # It refuses a y that has no logarithm.
        with np.errstate(all="ignore"):
            if isinstance(self.model, str):
                return fit_law(self._request(FormulaLaw.read(self.model, data.columns), response), data)
            # The function may warn at the extreme values that are tried.
            with warnings.catch_warnings(action="ignore"):
                return self._function_fit(self.model, data, response)

    def _request(self, law: Law, response: Response) -> Request:
        bounds = _read_bounds(self.bounds, law.parameters)
        return Request(law, _read_start(self.start, law.parameters, *bounds), bounds, response, self.robust)

    def _function_fit(self, function: Callable[..., Any], data: Data, response: Response) -> Fit:
        """Fit the formula that a function was traced to if the two agree, and otherwise the function."""
        names, X = parameter_names(function, self.start), np.asarray(data.X, dtype=float)
        called = FunctionLaw(function, names, data.columns)
        if law := traced(function, names, data.columns):
            found = fit_law(self._request(law, response), data)
            ours, theirs = (each.evaluate(X, found.refined.high[:, 0])[0] for each in (law, called))
            if np.abs(ours - theirs).max() <= 1e-10 * np.abs(ours).max():
                return found
        request = self._request(called, response)
        if len(request.start) < len(names):
            draws = unstructured(request.problem(data), 40, np.random.default_rng(0))
            called.find_structure(X[:: len(X) // 100 + 1], np.clip(draws, *request.bounds))
        found = fit_law(request, data)
        called.require_row_by_row(X, found.refined.high[:, 0])
        return found

    @property
    def params_(self) -> dict[str, float]:
        """The fitted value of each parameter by name, in order of first appearance.

        `terms_`, `coef_`, `stderr_` and `covariance_` have the same order, and `intercept_` is 0.
        """
        return dict(zip(self.terms_, self.coef_.tolist(), strict=True))

    @property
    def alternatives_(self) -> list[dict[str, float]]:
        """Other solutions that the search met, and that the data cannot reject."""
        alternatives = (
            term.alternatives if (term := self._fit.law_term) and not self._fit.confounded.any() else ()
        )
        return [dict(zip(self.terms_, other.theta.tolist(), strict=True)) for other in alternatives]

    @property
    def basis_(self) -> Any:
        raise AttributeError("A CurveRegressor has no basis. See params_ and formula().")


def _by_position(given: Any, names: tuple[str, ...], argument: str) -> dict[int, Any]:
    require(isinstance(given, Mapping), argument, given, f"a dict with some of the keys {list(names)}")
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"{argument} names {unknown[0]!r}, but the parameters are {list(names)}.")
    return {names.index(name): value for name, value in given.items()}


def _read_bounds(given: Any, names: tuple[str, ...]) -> Array:
    bounds = np.repeat([[-np.inf], [np.inf]], len(names), axis=1)
    for k, pair in _by_position({} if given is None else given, names, "bounds").items():
        if valid := np.shape(pair) == (2,) and all(end is None or isinstance(end, Real) for end in pair):
            bounds[:, k] = [own if end is None else end for own, end in zip(bounds[:, k], pair, strict=True)]
        if not (valid and bounds[0, k] < bounds[1, k]):
            raise ValueError(
                f"The bounds of {names[k]} must be (low, high) with low < high, and None for an open end, "
                f"not {pair!r}. To fix a parameter, write its value in the formula."
            )
    return bounds


def _read_start(start: Any, names: tuple[str, ...], low: Array, high: Array) -> dict[int, float]:
    if start is None:
        return {}
    listed = not isinstance(start, Mapping) and np.shape(start) == (len(names),)
    values = dict(enumerate(start)) if listed else _by_position(start, names, "start")
    for k, value in values.items():
        valid = isinstance(value, Real) and np.isfinite(float(value)) and low[k] <= value <= high[k]
        require(valid, f"The start of {names[k]}", value, f"a number from {low[k]} to {high[k]}")
    return {k: float(value) for k, value in values.items()}
