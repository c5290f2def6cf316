"""Arithmetic and comparisons that a user writes as text. They are parsed and interpreted, and never run."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

MAX_LENGTH = 100_000
# Shares of the size of the values: what rounding does to a comparison, and to an equality that was solved
# for.
ROUNDING, SOLVED = 1e-14, 1e-11

Values = Mapping[str, np.ndarray]

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Mult: np.multiply, ast.Div: np.divide, ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.Pow:
    np.power,
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "sqrt": np.sqrt, "exp": np.exp, "log": np.log, "log2": np.log2, "log10": np.log10,
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[..., Any]] = {"min": np.minimum, "max": np.maximum}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')|`([^`]+)`""")
_GRAMMAR = (
    f"Use numbers, names, + - * / // % **, comparisons, in, and, or, not, and "
    f"{', '.join([*_FUNCTIONS, *_REDUCTIONS])}. "
    "Put an odd name in backticks, and a choice in quotes."
)


class Linear(NamedTuple):
    """The condition Σ weights[name] · name `relation` bound, where the relation is "<", "<=" or "=="."""

    weights: dict[str, float]
    relation: str
    bound: float


class Condition:
    """A statement about named values, such as "a + b <= 100". `names` lists them in order."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(
                f"A constraint is text such as 'a + b <= 100', not {text!r}. A function goes in allow=."
            )
        if len(text) > MAX_LENGTH:
            raise ValueError(f"A constraint has at most {MAX_LENGTH:,} characters. Split it into several.")
        self.text = text
        self._odd: dict[str, str] = {}
        self._source = _QUOTED.sub(self._plain_name, " ".join(text.splitlines())).strip()
        self.names: list[str] = []
        try:
            self._tree = self._truth(ast.parse(self._source, mode="eval").body)
        except (SyntaxError, RecursionError, MemoryError, OverflowError) as error:
            remedy = "Write == for equality." if re.search(r"(?<![<>=!])=(?!=)", text) else _GRAMMAR
            cause = getattr(error, "msg", "it is too long or too deep")
            raise ValueError(f"The constraint {text[:200]!r} cannot be read: {cause}. {remedy}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Condition, (self.text,)

    def _plain_name(self, found: re.Match[str]) -> str:
        if found[1]:
            return found[1]
        self._odd[name := f"_odd_{len(self._odd)}_"] = found[2]
        return f" {name} "

    # The tree is made of tuples, (kind, *parts), so that nothing but what is listed here can be in it.

    def _truth(self, node: ast.expr) -> tuple[Any, ...]:
        match node:
            case ast.BoolOp(op, parts):
                return "and" if isinstance(op, ast.And) else "or", *map(self._truth, parts)
            case ast.UnaryOp(ast.Not(), part):
                return "not", self._truth(part)
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.List(items) | ast.Tuple(items)]) if (
                items
            ):
                among = "or", *(("==", self._value(left), self._value(item)) for item in items)
                return among if isinstance(op, ast.In) else ("not", among)
            case ast.Compare(left, ops, rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = pairwise(map(self._value, [left, *rest]))
                return "and", *((_COMPARISONS[type(op)], *pair) for op, pair in zip(ops, sides, strict=True))
        raise SyntaxError(f"{self._spelling(node)!r} is no comparison")

    def _value(self, node: ast.expr) -> tuple[Any, ...]:
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                return "number", float(value)  # type: ignore[arg-type]
            case ast.Constant(str() | bool() | None as value):
                return "label", value
            case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", name := self._spelling(node)):
                if (name := self._odd.get(name, name)) not in self.names:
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
            case ast.Call(ast.Name(name), [part], []) if name in _FUNCTIONS:
                return "call", _FUNCTIONS[name], self._value(part)
            case ast.Call(ast.Name(name), [_, _, *_] as parts, []) if name in _REDUCTIONS:
                return functools.reduce(
                    lambda a, b: ("call", _REDUCTIONS[name], a, b), map(self._value, parts)
                )
            case ast.Compare() | ast.BoolOp():  # It counts as 1 or 0.
                return "count", self._truth(node)
        raise SyntaxError(f"{self._spelling(node)!r} is not allowed")

    def _spelling(self, node: ast.expr) -> str:
        # From the source, since Python would turn the micro sign of a name into a Greek letter.
        return self._source.encode()[node.col_offset : node.end_col_offset].decode()

    def violation(self, values: Values, slack: float = SOLVED) -> np.ndarray:
        """Return 0 where it holds, and elsewhere how far it is from holding, from 0 to 1 for each comparison.

        Labels are arrays of objects. An equality may be off by the share `slack` of its values.
        """
        with np.errstate(all="ignore"):
            return np.asarray(_violation(self._tree, values, slack))

    def comparisons(self) -> Iterator[tuple[str, Any]]:
        """Yield each name that is compared with a label, and that label."""
        stack = [self._tree]
        while stack:
            kind, *parts = node = stack.pop()
            if kind in ("==", "!=") and {parts[0][0], parts[1][0]} == {"name", "label"}:
                yield dict(parts)["name"], dict(parts)["label"]
            stack += [part for part in node if isinstance(part, tuple)]

    def linear_parts(self) -> list[Linear]:
        """Return the linear conditions that it implies."""
        parts, stack = [], [self._tree]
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


def _evaluate(node: tuple[Any, ...], values: Values) -> Any:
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


def _number(node: tuple[Any, ...], values: Values) -> np.ndarray:
    value = np.asarray(_evaluate(node, values))
    if value.dtype.kind != "f" and any(isinstance(item, str) for item in value.flat):
        raise TypeError(f"{node[1]!r} is text, and no number")
    return value.astype(float)


def _size(node: tuple[Any, ...], values: Values) -> Any:
    """Return the size of a value before its terms cancel, which is what its rounding depends on."""
    if node[0] == "sum":
        return sum(_size(term, values) for _, term in node[1:])
    return np.abs(_number(node, values))


def _violation(node: tuple[Any, ...], values: Values, slack: float) -> Any:
    kind, *parts = node
    if kind in ("and", "or"):
        return functools.reduce(
            np.add if kind == "and" else np.minimum, (_violation(p, values, slack) for p in parts)
        )
    if kind == "not":
        return 1.0 * (_violation(parts[0], values, SOLVED) == 0)
    left, right = (np.asarray(_evaluate(part, values)) for part in parts)
    if kind in ("==", "!=") and not left.dtype.kind == right.dtype.kind == "f":
        return 1.0 * ((left.astype(object) == right.astype(object)) != (kind == "=="))
    size = _size(parts[0], values) + _size(parts[1], values)
    excess = (_number(parts[0], values) - _number(parts[1], values)) / np.where(size > 0, size, 1)
    holds = {
        "==": np.abs(excess) <= slack, "!=": np.abs(excess) > SOLVED,
        "<": excess < -ROUNDING, "<=": excess <= ROUNDING, ">": excess > ROUNDING, ">=": excess >= -ROUNDING,
    }[kind]  # fmt: skip
    return np.where(holds, 0.0, np.nan_to_num(np.abs(excess), nan=1.0) + ROUNDING)


def _affine(node: tuple[Any, ...]) -> dict[str, float] | None:
    """Return a linear value's weights by name, with its constant under "", or None for any other value."""
    kind, *parts = node
    if kind in ("name", "number"):
        return {parts[0]: 1.0} if kind == "name" else {"": parts[0]}
    terms = parts if kind == "sum" else []
    if kind == "call":
        function, *sides = parts
        constants = [(_affine(side) or {}).keys() == {""} for side in sides]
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
