"""A law: the nonlinear model f(x; θ) that the user names, fixed to the columns of a table.

There are n rows and p parameters θ. A parameter is *linear* if f is linear in it and in the other linear ones
jointly, so that variable projection can solve for it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ridgewalk.expression import Formula, Node, differentiate, linear_names, walk
from ridgewalk.regression.columns import UNSEEN, Column
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.syntax import Syntax

MAX_PARAMETERS = 50
NAMED_LAWS = {
    "exponential": "a * exp(-k * x) + c",
    "power": "a * x**b",
    "logistic": "bottom + (top - bottom) / (1 + exp(-k * (x - x0)))",
    "logistic4": "yinf + (y0 - yinf) / (1 + (x / ec50)**hill)",
    "logistic5": "yinf + (y0 - yinf) / (1 + (x / c)**hill)**asymmetry",
    "michaelis-menten": "Vmax * x / (Km + x)",
    "gaussian": "height * exp(-0.5 * ((x - center) / sigma)**2) + baseline",
    "lorentzian": "height / (1 + ((x - center) / gamma)**2) + baseline",
    "arrhenius": "A * exp(-Ea / (8.31446261815324 * x))",
}
_LAWS_BY_LETTERS = {name.replace("-", ""): text for name, text in NAMED_LAWS.items()}
_LAWS_BY_LETTERS |= {"4pl": NAMED_LAWS["logistic4"], "5pl": NAMED_LAWS["logistic5"]}

parsed = lru_cache(maxsize=64)(Formula)


def named_formula(name: str) -> str | None:
    """Return the formula, in x, of the common law that has this name, if one has."""
    return _LAWS_BY_LETTERS.get(re.sub(r"[\s_-]", "", name.lower()))


class Law(ABC):
    """y as a function of the encoded columns and of named parameters."""

    text: str
    parameters: tuple[str, ...]
    columns: tuple[Column, ...]
    used: tuple[int, ...]  # The columns that it reads.
    linear: Array  # A mask of the parameters in which it is jointly linear.
    parts: Array  # Masks (m, p) of the nonlinear parameters in each term of a sum, such as each peak.
    tree: Node | None

    @abstractmethod
    def _evaluate(self, X: Array, theta: Array, wanted: Sequence[int], slopes: Array) -> Any:
        """Return the values, and fill in the slopes."""

    def evaluate(self, X: Array, theta: Array, wanted: Sequence[int] = ()) -> Pair:
        """Return the values (..., n) for parameters (..., p), and the derivatives (..., wanted, n).

        The caller silences NumPy's warnings. A value is NaN or infinite where the law is undefined.
        """
        slopes = np.empty((*theta.shape[:-1], len(wanted), len(X)))
        value = self._evaluate(X, theta, wanted, slopes)
        if np.shape(value) != (shape := (*theta.shape[:-1], len(X))):
            value = np.broadcast_to(value, shape)
        if wanted and not np.isfinite(slopes.sum()):
            # A saturated curve gives 0 × ∞, as a logistic does far out or at a dose of zero. The limit is 0.
            slopes[~np.isfinite(slopes)] = 0
        return value, slopes

    def in_logarithms(self, X: Array, theta: Array, wanted: Sequence[int] = ()) -> Pair:
        """As `evaluate`, for the logarithm of the law."""
        value, slopes = self.evaluate(X, theta, wanted)
        return np.log(value), slopes / np.where(value > 0, value, 1)[..., None, :]

    def spell(self, theta: Array, syntax: Syntax) -> str:
        """Return an expression that evaluates to the law."""
        raise ValueError(
            f"The function {self.text} is Python code, which a formula or a saved model cannot hold. "
            "Write the model as a formula, or with only arithmetic and the functions that a formula has."
        )


@dataclass(frozen=True, eq=False)
class FormulaLaw(Law):
    """A formula whose `inputs` stand for the columns `used`."""

    text: str
    parameters: tuple[str, ...]
    inputs: tuple[str, ...]
    used: tuple[int, ...]
    columns: tuple[Column, ...]

    @classmethod
    def read(cls, model: str, columns: tuple[Column, ...]) -> "FormulaLaw":
        """Return the law of a formula or of a common law's name."""
        places = {column.name: j for j, column in enumerate(columns)}
        if (text := named_formula(model)) and len(columns) > 1:
            raise ValueError(
                f"The law {model!r} takes one column, but X has {len(columns)}. Pass only that one, or "
                f"write its name for x in the formula {text!r}."
            )
        names = parsed(text or model).names
        if text or (len(columns) == 1 and columns[0].name not in names):
            places = {"x": 0}
        if not (inputs := tuple(name for name in names if name in places)):
            raise ValueError(
                f"The model {model!r} names none of the columns, which are {[c.name for c in columns[:20]]} "
                f"(n_features={len(columns)}). Write a formula in them, or name one of the laws "
                f"{', '.join(NAMED_LAWS)}."
            )
        parameters = tuple(name for name in names if name not in places and name != "pi")
        if dotted := [name for name in parameters if "." in name]:
            raise ValueError(
                f"{dotted[0]!r} is no column. Write functions and pi with no prefix, as in exp(x)."
            )
        if "e" in parameters and _is_only_a_base("e", parsed(text or model).tree):
            raise ValueError(
                f"In {model[:200]!r}, e could be Euler's number or a parameter. Write exp(...) for the one, "
                "or another name for the other."
            )
        return cls(text or model, parameters, inputs, tuple(places[name] for name in inputs), columns)

    def __post_init__(self) -> None:
        require_parameters(self.text, len(self.parameters))

    def __reduce__(self) -> tuple[Any, ...]:
        return FormulaLaw, (self.text, self.parameters, self.inputs, self.used, self.columns)

    @cached_property
    def places(self) -> dict[str, int]:
        return dict(zip(self.inputs, self.used, strict=True))

    @cached_property
    def tree(self) -> Node:  # type: ignore[override]
        return self._in_numbers(parsed(self.text).tree)

    @cached_property
    def linear(self) -> Array:  # type: ignore[override]
        linear = linear_names(self.tree, self.parameters)
        return np.array([name in linear for name in self.parameters])

    @cached_property
    def parts(self) -> Array:  # type: ignore[override]
        terms = [names_in(term) for node in walk(self.tree) if node[0] == "sum" for term in node[1:]]
        masks = np.array([[name in names for name in self.parameters] for names in terms], dtype=bool)
        return np.unique(masks.reshape(-1, len(self.parameters)) & ~self.linear, axis=0)

    def _category(self, node: Node) -> Column | None:
        column = self.columns[self.places[node[1]]] if node[0] == "name" and node[1] in self.places else None
        return column if column and column.categories else None

    def _in_numbers(self, node: Node) -> Node:
        """Return a tree with pi as a number, and each label as its code."""
        if node == ("name", "pi") and "pi" not in self.inputs + self.parameters:
            return "number", np.float64(np.pi)
        if node == ("number", np.inf):
            raise ValueError(f"The formula {self.text[:200]!r} has a number above 1e308. Use other units.")
        for name, label in (node[1:], node[:0:-1]) if node[0] in ("==", "!=") else ():
            if (column := self._category(name)) and label[0] in ("label", "number"):
                value = int(label[1]) if label[0] == "number" and label[1].is_integer() else label[1]
                if (code := column.codes_of([value])[0]) == UNSEEN:
                    raise ValueError(
                        f"{name[1]!r} has no label {value!r}. Use one of {column.categories[:20]}."
                    )
                return node[0], name, ("number", code)
        dated = [column for j in self.used if (column := self.columns[j]).kind == "date"]
        if node[0] == "label" and dated:
            return "number", _days(node[1], dated[0])
        if node[0] == "label" or self._category(node):
            raise ValueError(
                f"The formula uses {node[1]!r} as a number. Compare a category column with one of its "
                "labels, as in a + b * (state == 'treated')."
            )
        return tuple(self._in_numbers(part) if isinstance(part, tuple) else part for part in node)

    def _evaluate(self, X: Array, theta: Array, wanted: Sequence[int], slopes: Array) -> Any:
        values = dict(zip(self.parameters, theta if theta.ndim == 1 else theta.T[..., None], strict=True))
        for name, j in self.places.items():
            values[name] = X[:, j]
        names = [self.parameters[k] for k in wanted]
        value, found = differentiate(self.tree, values, names)
        for k, name in enumerate(names):
            slopes[..., k, :] = found.get(name, 0.0)
        return value

    def spell(self, theta: Array, syntax: Syntax) -> str:
        numbers = dict(zip(self.parameters, theta.tolist(), strict=True))

        def operand(node: Node, loosest: int) -> str:
            text, binding = written(node)
            return f"({text})" if binding < loosest else text

        def written(node: Node) -> tuple[str, int]:
            """Return the text, and how tightly it binds: 0 as a sum, 1 a product, 2 a power, 3 a name."""
            kind, *parts = node
            if kind == "name" and parts[0] in self.places:
                return syntax.variable(self.places[parts[0]]), 3
            if kind in ("name", "number"):
                text = syntax.number(numbers[parts[0]] if kind == "name" else parts[0])
                return text, 0 if text[0] == "-" else 3
            if kind == "sum":
                # In Excel, -a^2 is the square of -a.
                signed = [("+" if sign > 0 else "-", operand(term, 1)) for sign, term in parts]
                first = operand(parts[0][1], 0) if parts[0][0] > 0 else f"-{operand(parts[0][1], 3)}"
                return " ".join([first, *(" ".join(pair) for pair in signed[1:])]), 0
            if kind != "call":
                return truth(parts[0] if kind == "count" else node), 3
            if parts[0] is np.power:
                return f"{operand(parts[1], 3)}{syntax.raised}{operand(parts[2], 3)}", 2
            if parts[0] in (np.multiply, np.divide):
                sign = "/" if parts[0] is np.divide else "*"
                return f"{operand(parts[1], 1)}{sign}{operand(parts[2], 2)}", 1
            if parts[0] is np.floor_divide:
                return syntax.call("floor", operand(("call", np.divide, *parts[1:]), 0)), 3
            inner = ",".join(operand(part, 3 * (parts[0] in (np.expm1, np.log1p))) for part in parts[1:])
            return syntax.call(parts[0].__name__, inner), 3

        def truth(node: Node) -> str:
            kind, *parts = node
            if kind == "and":
                return f"({'*'.join(map(truth, parts))})" if len(parts) > 1 else truth(parts[0])
            if kind in ("or", "not"):
                return f"(1.0*({' + '.join(map(truth, parts))} {'>' if kind == 'or' else '<'} 0.5))"
            if kind == "!=":
                return truth(("not", ("==", *parts)))
            if self._category(parts[0]):
                return f"(1.0*{syntax.equals(self.places[parts[0][1]], int(parts[1][1]))})"
            relation = syntax.equal if kind == "==" else kind
            return f"(1.0*({operand(parts[0], 0)} {relation} {operand(parts[1], 0)}))"

        return operand(self.tree, 0)


def _is_only_a_base(name: str, tree: Node) -> bool:
    bases = [node[2] for node in walk(tree) if node[0] == "call" and node[1] is np.power]
    return bases.count(("name", name)) == sum(node[0] == "name" and node[1] == name for node in walk(tree))


def _days(date: str, column: Column) -> np.float64:
    """Return a date in a formula as the column counts it. For zoned dates, one without a zone is in UTC."""
    import pandas as pd

    try:
        moment = pd.Timestamp(datetime.fromisoformat(date))
    except ValueError:
        raise ValueError(
            f"The formula uses {date!r} as a number or date. Write a date as '2024-01-31'."
        ) from None
    return np.float64(column.encode(pd.Series([moment if moment.tz else moment.tz_localize(column.zone)]))[0])


def names_in(node: Node) -> set[str]:
    return {part[1] for part in walk(node) if part[0] == "name"}


def require_parameters(text: str, count: int) -> None:
    if not 0 < count <= MAX_PARAMETERS:
        raise ValueError(
            f"The model {text[:200]!r} has {count} parameters to fit, and needs from 1 to {MAX_PARAMETERS}. "
            "In a formula, each name that is no column, function or pi is one."
        )
