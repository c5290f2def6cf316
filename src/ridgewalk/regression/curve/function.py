"""A Python function as a law. It is traced into a formula if possible, and is otherwise a black box."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ridgewalk.expression import FUNCTIONS, MAX_FORMULA_LENGTH
from ridgewalk.regression.bases.functions import function_name, require_real
from ridgewalk.regression.columns import Column
from ridgewalk.regression.extended import EPS, Array
from ridgewalk.regression.law import FormulaLaw, Law, parsed, require_parameters

_INFIX = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "float_power": "**",
    "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
}  # fmt: skip
_TEMPLATES = {
    **{name: f"({{}} {sign} {{}})" for name, sign in _INFIX.items()},
    **{function.__name__: f"{name}({{}})" for name, function in FUNCTIONS.items()},
    "negative": "(-{})", "positive": "{}", "square": "({} ** 2)", "minimum": "min({}, {})",
    "maximum": "max({}, {})", "expit": "(1 / (1 + exp(-{})))",
}  # fmt: skip
# A central difference is most accurate with a relative step near the cube root of the machine epsilon.
_STEP = 1e-5


class _Traced(NDArrayOperatorsMixin):
    """A tracer, which stands in for an argument and records the arithmetic that is done with it."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_FORMULA_LENGTH:
            raise TypeError("too long for a formula")
        self.text = text

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"} or ufunc.__name__ not in _TEMPLATES:
            return NotImplemented
        return _Traced(_TEMPLATES[ufunc.__name__].format(*map(_text, operands)))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("a formula has no branches")


def _text(operand: Any) -> str:
    operand = operand[()] if isinstance(operand, np.ndarray) else operand  # np.asarray(x) wraps it.
    if isinstance(operand, Real) and np.isfinite(number := float(operand)):
        return repr(number) if number >= 0 else f"({number!r})"
    return str(operand.text)


def parameter_names(function: Callable[..., Any], start: Any) -> tuple[str, ...]:
    """Return the names of the positional arguments after the first, as `curve_fit` counts them."""
    arguments = list(inspect.signature(function).parameters.values())[1:]
    names = [each.name for each in arguments if each.kind <= each.POSITIONAL_OR_KEYWORD]
    if rest := next((each.name for each in arguments if each.kind is each.VAR_POSITIONAL), None):
        if np.ndim(start) != 1:
            raise ValueError(f"The function takes *{rest}, so give start as a list with a value for each.")
        names += [f"{rest}{k}" for k in range(len(start) - len(names))]
    require_parameters(function_name(function), len(names))
    return tuple(names)


def traced(function: Callable[..., Any], names: tuple[str, ...], columns: tuple[Column, ...]) -> Law | None:
    """Return the formula that a function seems to compute. The caller checks it against the function."""
    inputs = [f"{column.name}_" if column.name in names else column.name for column in columns]
    symbols = [_Traced(name if name.isidentifier() else f"`{name}`") for name in (*inputs, *names)]
    X = np.array(symbols[: len(inputs)], dtype=object) if len(inputs) > 1 else symbols[0]
    try:
        text = function(X, *symbols[len(inputs) :]).text
        used = tuple(j for j, name in enumerate(inputs) if name in parsed(text).names)
        law = FormulaLaw(text, names, tuple(inputs[j] for j in used), used, columns)
        return law if used and law.tree and set(parsed(text).names) <= {*inputs, *names} else None
    except Exception:  # A function that cannot be traced is called with real numbers instead.
        return None


@dataclass(eq=False)
class FunctionLaw(Law):
    """A black-box function, whose derivatives are central differences."""

    function: Callable[..., Any]
    parameters: tuple[str, ...]
    columns: tuple[Column, ...]
    failure: str = field(default="", init=False)  # The last error that it raised.

    def __post_init__(self) -> None:
        self.text, self.tree, self.used = function_name(self.function), None, tuple(range(len(self.columns)))
        self.linear = np.zeros(len(self.parameters), dtype=bool)
        self.parts = self.linear[None]

    def find_structure(self, X: Array, draws: Array) -> None:
        """Find the linear parameters, and the others that each one's term depends on, from draws (m, p)."""
        self._find_linear(X, draws)
        linear, draws = np.flatnonzero(self.linear).tolist(), np.where(self.linear, 0, draws)
        before = self.evaluate(X, draws, linear)[1]
        self.parts = np.zeros((len(linear), len(self.linear)), dtype=bool)
        for k in np.flatnonzero(~self.linear):
            moved = np.where(np.arange(len(self.linear)) == k, np.roll(draws, 1, axis=0), draws)
            after = self.evaluate(X, moved, linear)[1]
            self.parts[:, k] = ((after != before) & (after * before != 0)).any(axis=(0, 2))

    def _find_linear(self, X: Array, draws: Array) -> None:
        """Find the linear parameters by testing whether f(a + b) - f(a) = f(b) - f(0)."""
        for k in range(len(self.parameters)):
            chosen = self.linear | (np.arange(len(self.parameters)) == k)
            other = np.roll(draws, 1, axis=0)
            corners = [np.where(chosen, own, draws) for own in (draws + other, draws, other, 0)]
            both, a, b, zero = (self.evaluate(X, corner)[0] for corner in corners)
            size = np.abs(both) + np.abs(a) + np.abs(b) + np.abs(zero)
            defined = np.abs(a) + np.abs(b) < 1e300
            # A divisor gives infinity at zero, which would pass any relative tolerance.
            additive = (np.abs(both - a - b + zero) <= 1e-12 * size) & np.isfinite(size)
            if defined.any() and additive[defined].all():
                self.linear = chosen

    def require_row_by_row(self, X: Array, theta: Array) -> None:
        """Refuse a function whose value at a row depends on other rows, as no prediction could be right."""
        whole, half = self._call(X, theta), len(X) // 2
        parts = np.append(self._call(X[:half], theta), self._call(X[half:], theta)) if half > 1 else whole
        if np.abs(whole - parts).max() > 1e-3 * np.abs(whole).max():
            raise ValueError(
                f"The function {self.text} gives a row another value when the other rows change. Use fixed "
                "numbers in place of x[0], x.max() or the like, and start an integration at a fixed time."
            )

    def _call(self, X: Array, theta: Array) -> Array:
        try:
            # The copy keeps the table safe from a function that works in place.
            value = self.function((X[:, 0] if X.shape[1] == 1 else X.T).copy(), *theta)
        except (ArithmeticError, ValueError) as error:  # The search tries values that make no sense.
            self.failure = f" The function raised {error!r}."
            return np.full(len(X), np.nan)
        return np.full(len(X), require_real(value, self.function, len(X)), dtype=float)

    def _slope(self, X: Array, theta: Array, value: Array, k: int) -> Array:
        move = np.zeros(len(theta))
        if self.linear[k]:
            move[k] = max(abs(theta[k]), 1.0)
            return np.asarray((self._call(X, theta + move) - value) / move[k])
        step, size = _STEP * (abs(theta[k]) or 1.0), np.abs(value).max()
        for _ in range(4):
            move[k] = (theta[k] + step) - theta[k]
            above, below = self._call(X, theta + move), self._call(X, theta - move)
            slope = (above - below) / (2 * move[k])
            if not np.isfinite(slope.sum()):  # The edge of the function's domain is near.
                return np.asarray(np.where(np.isfinite(above), above - value, value - below) / move[k])
            change, bend = np.abs(above - below).max(), np.abs(above + below - 2 * value).max()
            # The step is too long, as for a narrow peak far from zero.
            if bend > 10 * _STEP * change + 10 * EPS * size:
                step *= max(_STEP * change / bend, 1e-3)
            elif change < 1e-3 * _STEP * size:  # The step is too short, as for a parameter near zero.
                step *= 1e3
            else:
                break
        return np.asarray(slope)

    def _evaluate(self, X: Array, theta: Array, wanted: Sequence[int], slopes: Array) -> Any:
        values = np.empty((*theta.shape[:-1], len(X)))
        for at in np.ndindex(theta.shape[:-1]):
            values[at] = value = self._call(X, theta[at])
            defined = np.isfinite(value).any()
            for place, k in enumerate(wanted):
                slopes[at][place] = self._slope(X, theta[at], value, k) if defined else 0
        return values
