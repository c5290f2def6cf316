"""The parser and interpreter for constraints and formulas. The user's text is never passed to `eval`.

Python's `ast` module reads the text, and the allowed nodes are copied into an expression tree of tuples:

    ("number", value)   ("label", value)   ("name", name)   ("call", function, *arguments)
    ("sum", (sign, term), ...)   ("count", condition), which is 1 or 0
    ("and" | "or" | "not", *conditions)   ("<" | "<=" | ">" | ">=" | "==" | "!=", left, right)

Derivatives come from forward-mode automatic differentiation of that tree.
"""

from __future__ import annotations

import ast
import functools
import re
import warnings
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np

MAX_LENGTH, MAX_FORMULA_LENGTH = 100_000, 2_000  # Characters of a constraint, and of a formula to fit.
MAX_DEPTH, MAX_COMPARISON_DEPTH = 100, 4
# Relative tolerances: of a comparison to rounding, and of an equality that a solver has satisfied.
ROUNDING, SOLVED = 1e-14, 1e-11

Values = Mapping[str, Any]
Node = tuple[Any, ...]


def _special(name: str) -> Callable[..., Any]:
    def function(*arguments: Any) -> Any:
        import scipy.special  # It is slow to load, and seldom needed.

        return getattr(scipy.special, name)(*arguments)

    function.__name__ = name
    return function


_erf, _erfc, _gamma, _digamma = map(_special, ("erf", "erfc", "gamma", "digamma"))

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Mult: np.multiply, ast.Div: np.divide, ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod, ast.Pow: np.power,
}  # fmt: skip
# The derivative of each function in each argument, given its value f and the arguments.
_DERIVATIVES: dict[Callable[..., Any], tuple[Callable[..., Any], ...]] = {
    np.multiply: (lambda f, u, v: v, lambda f, u, v: u),
    np.divide: (lambda f, u, v: 1 / v, lambda f, u, v: -f / v),
    np.floor_divide: (lambda f, u, v: 0.0, lambda f, u, v: 0.0),
    np.mod: (lambda f, u, v: 1.0, lambda f, u, v: -(u // v)),
    np.power: (lambda f, u, v: v * np.power(u, v - 1), lambda f, u, v: f * np.log(u + (u == 0))),
    np.minimum: (lambda f, u, v: 1.0 * (u <= v), lambda f, u, v: 1.0 * (u > v)),
    np.maximum: (lambda f, u, v: 1.0 * (u >= v), lambda f, u, v: 1.0 * (u < v)),
    np.abs: (lambda f, u: np.sign(u),),
    np.sqrt: (lambda f, u: 0.5 / f,),
    np.exp: (lambda f, u: f,),
    np.expm1: (lambda f, u: np.exp(u),),
    np.log: (lambda f, u: 1 / u,),
    np.log1p: (lambda f, u: 1 / (1 + u),),
    np.log2: (lambda f, u: np.log2(np.e) / u,),
    np.log10: (lambda f, u: np.log10(np.e) / u,),
    np.sin: (lambda f, u: np.cos(u),),
    np.cos: (lambda f, u: -np.sin(u),),
    np.tan: (lambda f, u: 1 + f * f,),
    np.arcsin: (lambda f, u: 1 / np.sqrt(1 - u * u),),
    np.arccos: (lambda f, u: -1 / np.sqrt(1 - u * u),),
    np.arctan: (lambda f, u: 1 / (1 + u * u),),
    np.sinh: (lambda f, u: np.cosh(u),),
    np.cosh: (lambda f, u: np.sinh(u),),
    np.tanh: (lambda f, u: np.cosh(u) ** -2,),
    np.arcsinh: (lambda f, u: 1 / np.hypot(1, u),),
    _erf: (lambda f, u: 2 / np.sqrt(np.pi) * np.exp(-u * u),),
    _erfc: (lambda f, u: -2 / np.sqrt(np.pi) * np.exp(-u * u),),
    _gamma: (lambda f, u: f * _digamma(u),),
}
FUNCTIONS = {
    f.__name__.replace("absolute", "abs"): f
    for f, derivatives in _DERIVATIVES.items()
    if len(derivatives) == 1
}
_ALIASES = {"ln": "log", "asin": "arcsin", "acos": "arccos", "atan": "arctan", "asinh": "arcsinh"}
_REDUCTIONS: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`|(?<![\w.])(lambda|del)(?![\w.])|\^""")
_TOO_LARGE = "it is too long or too deep"
_GRAMMAR = (
    f"Use numbers, names, + - * / // % **, comparisons, in, and, or, not, and "
    f"{', '.join([*FUNCTIONS, *_REDUCTIONS])}. "
    "Put an odd name in backticks, and a choice in quotes."
)


class Linear(NamedTuple):
    """The condition Σ weights[name] · name `relation` bound, where the relation is "<", "<=" or "=="."""

    weights: dict[str, float]
    relation: str
    bound: float


class _Parsed:
    """Parsed text. `tree` is its expression tree, and `names` lists its names in order of appearance."""

    _noun: ClassVar[str]
    _longest: ClassVar[int]
    _caret: ClassVar[str]  # What ^ stands for.
    _no_assignment: ClassVar[str]

    def __init__(self, text: str, read: Callable[[ast.expr], Node]) -> None:
        if len(text) > self._longest:
            raise ValueError(
                f"A {self._noun} has at most {self._longest:,} characters, not {len(text):,}. Shorten it."
            )
        self.text = text
        self._quoted_names: dict[str, str] = {}
        self._source = _QUOTED.sub(self._placeholder, " ".join(text.splitlines())).strip()
        self.names: list[str] = []
        self._nodes = self._depth = self._comparison_depth = 0
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns about text such as "1if".
                self.tree = read(ast.parse(self._source, mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError, OverflowError, ValueError) as error:
            remedy = self._no_assignment if re.search(r"(?<![<>=!])=(?!=)|~", text) else _GRAMMAR
            cause = getattr(error, "msg", error if isinstance(error, ValueError) else _TOO_LARGE)
            raise ValueError(f"The {self._noun} {text[:200]!r} cannot be read: {cause}. {remedy}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.text,)

    def _placeholder(self, found: re.Match[str]) -> str:
        if found.lastindex in (None, 1):
            return found[1] or self._caret
        self._quoted_names[name := f"_odd_{len(self._quoted_names)}_"] = found[2] or found[3]
        return f" {name} "

    def _condition(self, node: ast.expr) -> Node:
        match node:
            case ast.BoolOp(op, parts):
                return "and" if isinstance(op, ast.And) else "or", *map(self._condition, parts)
            case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), part)):  # A long run would make a deep tree.
                return self._condition(part)
            case ast.UnaryOp(ast.Not(), part):
                return "not", self._condition(part)
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.List(items) | ast.Tuple(items)]) if (
                items
            ):
                among = "or", *(("==", self._value(left), self._value(item)) for item in items)
                return among if isinstance(op, ast.In) else ("not", among)
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = (map(self._value, pair) for pair in pairwise([left, *rest]))
                return "and", *((_COMPARISONS[type(op)], *pair) for op, pair in zip(ops, sides, strict=True))
        raise SyntaxError(f"{self._source_of(node)!r} is no comparison")

    def _value(self, node: ast.expr) -> Node:
        # Chained comparisons and lists copy their operands, so a short text could expand exponentially.
        compares = isinstance(node, ast.Compare | ast.BoolOp)
        self._nodes += 1
        self._depth += 1
        self._comparison_depth += compares
        if (
            self._nodes > 2 * self._longest
            or self._depth > MAX_DEPTH
            or self._comparison_depth > MAX_COMPARISON_DEPTH
        ):
            raise SyntaxError(_TOO_LARGE)
        value = self._arithmetic(node)
        self._depth -= 1
        self._comparison_depth -= compares
        return value

    def _arithmetic(self, node: ast.expr) -> Node:
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                return "number", np.float64(value)  # type: ignore[arg-type]
            case ast.Constant(str() | bool() | None as value):
                return "label", value
            case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := self._source_of(node)):
                if (name := self._quoted_names.get(name, name)) not in self.names:
                    self.names.append(name)
                return "name", name
            case ast.UnaryOp(ast.USub() | ast.UAdd() as op, part):
                return "sum", (-1.0 if isinstance(op, ast.USub) else 1.0, self._value(part))
            case ast.BinOp(_, ast.Add() | ast.Sub(), _):
                terms = []
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                    terms.append((1.0 if isinstance(node.op, ast.Add) else -1.0, node.right))
                    node = node.left
                return "sum", *((sign, self._value(term)) for sign, term in [(1.0, node), *terms[::-1]])
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return "call", _OPERATORS[type(op)], self._value(left), self._value(right)
            case ast.Call(ast.Name(name), [part], []) if _ALIASES.get(name, name) in FUNCTIONS:
                return "call", FUNCTIONS[_ALIASES.get(name, name)], self._value(part)
            case ast.Call(ast.Name(name), [_, _, *_] as parts, []) if name in _REDUCTIONS:
                return _balanced(_REDUCTIONS[name], list(map(self._value, parts)))
            case ast.Compare() | ast.BoolOp():  # It counts as 1 or 0.
                return "count", self._condition(node)
        raise SyntaxError(f"{self._source_of(node)!r} is not allowed")

    def _source_of(self, node: ast.expr) -> str:
        # The name is read from the source, since Python would normalize a micro sign to a Greek letter.
        return self._source.encode()[node.col_offset : node.end_col_offset].decode()


def _balanced(function: Callable[..., Any], parts: list[Node]) -> Node:
    """Return a binary function of many arguments as a balanced tree."""
    if not (half := len(parts) // 2):
        return parts[0]
    return "call", function, _balanced(function, parts[:half]), _balanced(function, parts[half:])


def walk(node: Node) -> Iterator[Node]:
    """Yield a node and its descendants, depth first."""
    stack = [node]
    while stack:
        yield (node := stack.pop())
        stack += [part for part in node[::-1] if isinstance(part, tuple)]


class Formula(_Parsed):
    """An arithmetic expression in named values, such as "a * exp(-k * t) + c"."""

    _noun, _longest, _caret = "formula", MAX_FORMULA_LENGTH, "**"
    _no_assignment = "Write only the right-hand side, as in a * exp(-k * x)."

    def __init__(self, text: str) -> None:
        super().__init__(text, self._value)


class Condition(_Parsed):
    """A condition on named values, such as "a + b <= 100"."""

    _noun, _longest, _caret = "constraint", MAX_LENGTH, "^"
    _no_assignment = "Write == for equality."

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"A constraint is text such as 'a + b <= 100', not {text!r}. A function goes in allow=."
            )
        super().__init__(text, self._condition)

    def comparisons(self) -> Iterator[tuple[str, Any]]:
        """Yield each name that is compared with a label, and that label."""
        for kind, *parts in walk(self.tree):
            if kind in ("==", "!=") and {parts[0][0], parts[1][0]} == {"name", "label"}:
                yield dict(parts)["name"], dict(parts)["label"]


def linear_parts(tree: Node) -> list[Linear]:
    """Return the linear conditions that a condition implies."""
    parts, stack = [], [tree]
    while stack:
        kind, *sides = stack.pop()
        if kind == "and":
            stack += sides
        elif kind in ("<", "<=", ">", ">=", "=="):
            sign = -1.0 if kind[0] == ">" else 1.0
            if weights := _affine(("sum", (sign, sides[0]), (-sign, sides[1]))):
                bound = -weights.pop("", 0.0)
                parts.append(Linear(weights, kind.replace(">", "<"), bound))
    return parts


def violation(tree: Node, values: Values, tolerance: float = SOLVED) -> np.ndarray:
    """Return 0 where a condition holds, and elsewhere how far off it is, from 0 to 1 for each comparison.

    Labels are arrays of objects. An equality may be off by the share `tolerance` of its values.
    """
    with np.errstate(all="ignore"):
        return np.asarray(_violation(tree, values, tolerance))


def _evaluate(node: Node, values: Values) -> Any:
    kind, *parts = node
    if kind == "name":
        return values[parts[0]]
    if kind == "sum":
        return sum(sign * _number(term, values) for sign, term in parts)
    if kind == "call":
        return parts[0](*(_number(part, values) for part in parts[1:]))
    if kind == "count":
        return 1.0 * (_violation(parts[0], values, SOLVED) == 0)
    return parts[0]


def _number(node: Node, values: Values) -> np.ndarray:
    value = np.asarray(_evaluate(node, values))
    if value.dtype.kind != "f" and any(isinstance(item, str) for item in value.flat):
        raise TypeError(f"{node[1]!r} is text, not a number")
    return value.astype(float, copy=False)


def _magnitude(node: Node, values: Values) -> Any:
    """Return the sum of the magnitudes of a value's terms, which sets the scale of its rounding error."""
    if node[0] == "sum":
        return sum(_magnitude(term, values) for _, term in node[1:])
    return np.abs(_number(node, values))


def _violation(node: Node, values: Values, tolerance: float) -> Any:
    kind, *parts = node
    if kind in ("and", "or"):
        each = (_violation(part, values, tolerance) for part in parts)
        return functools.reduce(np.add if kind == "and" else np.minimum, each)
    if kind == "not":
        return 1.0 * (_violation(parts[0], values, SOLVED) == 0)
    read = _evaluate if kind in ("==", "!=") else _number
    left, right = (np.asarray(read(part, values)) for part in parts)
    if not left.dtype.kind == right.dtype.kind == "f":
        return 1.0 * ((left.astype(object) == right.astype(object)) != (kind == "=="))
    size = _magnitude(parts[0], values) + _magnitude(parts[1], values)
    excess = (left - right) / np.where(size > 0, size, 1)
    holds = {
        "==": np.abs(excess) <= tolerance, "!=": np.abs(excess) > SOLVED,
        "<": excess < -ROUNDING, "<=": excess <= ROUNDING, ">": excess > ROUNDING, ">=": excess >= -ROUNDING,
    }[kind]  # fmt: skip
    return np.where(holds, 0.0, np.nan_to_num(np.abs(excess), nan=1.0) + ROUNDING)


def _affine(node: Node) -> dict[str, float] | None:
    """Return an affine expression's coefficients by name, with the constant under "", or else None."""
    kind, *parts = node
    if kind in ("name", "number"):
        return {parts[0]: 1.0} if kind == "name" else {"": float(parts[0])}
    terms = parts if kind == "sum" else []
    if kind == "call":
        function, *sides = parts
        constants = [all(part[0] not in ("name", "label") for part in walk(side)) for side in sides]
        with np.errstate(all="ignore"):
            if all(constants):
                return {"": float(_evaluate(node, {}))}
            if function is np.multiply and any(constants):
                terms = [(float(_evaluate(sides[constants[1]], {})), sides[constants[0]])]
            elif function is np.divide and constants[1]:
                terms = [(float(np.divide(1, _evaluate(sides[1], {}))), sides[0])]
    total: dict[str, float] = {}
    for factor, term in terms:
        if (weights := _affine(term)) is None:
            return None
        for name, weight in weights.items():
            total[name] = total.get(name, 0.0) + factor * weight
    return total if total and np.isfinite(list(total.values())).all() else None


def differentiate(node: Node, values: Values, wanted: Container[str] = ()) -> tuple[Any, dict[str, Any]]:
    """Return a numeric expression's value, and its derivative in each `wanted` name that it contains."""
    kind = node[0]
    if kind == "name":
        return values[node[1]], {node[1]: _ONE} if node[1] in wanted else {}
    if kind == "number":
        return node[1], {}
    derivatives: dict[str, Any] = {}
    if kind == "sum":
        value = None
        for sign, term in node[1:]:
            part, inner = differentiate(term, values, wanted)
            if value is None:
                value = part if sign > 0 else -part
            else:
                value = value + part if sign > 0 else value - part
            if inner:
                _chain(derivatives, _ONE if sign > 0 else -_ONE, inner)
        return value, derivatives
    if kind != "call":
        return _evaluate(node, values), derivatives
    u, du = differentiate(node[2], values, wanted)
    v, dv = differentiate(node[3], values, wanted) if len(node) > 3 else (None, {})
    arguments = (u,) if v is None else (u, v)
    value = node[1](*arguments)
    if du:
        _chain(derivatives, _DERIVATIVES[node[1]][0](value, *arguments), du)
    if dv:
        _chain(derivatives, _DERIVATIVES[node[1]][1](value, *arguments), dv)
    return value, derivatives


_ONE = np.float64(1)  # The chain rule recognizes this object by identity, and skips the multiplication.


def _chain(derivatives: dict[str, Any], outer: Any, inner: dict[str, Any]) -> None:
    for name, derivative in inner.items():
        product = outer if derivative is _ONE else derivative if outer is _ONE else outer * derivative
        derivatives[name] = derivatives[name] + product if name in derivatives else product


def linear_names(node: Node, names: Sequence[str]) -> list[str]:
    """Return a large set of the names in which an expression is jointly linear.

    Two names conflict if they multiply each other, and a nonlinear name conflicts with itself. The result is
    a greedy independent set of that graph.
    """
    conflicts: dict[str, set[str]] = {name: set() for name in names}

    def visit(node: Node) -> set[str]:
        if node[0] == "name":
            return {node[1]} & conflicts.keys()
        parts = [visit(part) for part in node if isinstance(part, tuple)]
        every: set[str] = set().union(*parts)
        if node[0] == "call" and node[1] is np.multiply:
            for own, other in parts, parts[::-1]:
                for name in own:
                    conflicts[name] |= other
        elif node[0] in ("call", "count"):
            for name in parts[1] if node[1] is np.divide else every:
                conflicts[name].add(name)
        return every

    visit(node)
    possible, chosen = [name for name in names if name not in conflicts[name]], set[str]()
    for name in sorted(possible, key=lambda name: len(conflicts[name].intersection(possible))):
        if not conflicts[name] & chosen:
            chosen.add(name)
    return [name for name in names if name in chosen]
