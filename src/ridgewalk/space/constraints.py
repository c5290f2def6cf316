"""A space's constraints: testing settings against them, and building polytopes from the linear ones.

An inactive parameter is treated much as SQL treats NULL in a CHECK constraint. Sums, `min` and `max` skip it,
any other value that needs it is unknown, and a setting breaks a constraint only if that is known to be false.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.expression import MAX_LENGTH, SOLVED, Condition, Linear, Node, linear_parts, violation, walk
from ridgewalk.space.ordered import Ordered, Real
from ridgewalk.space.parameter import Parameter

if TYPE_CHECKING:
    from ridgewalk.space.polytope import Polytope

MAX_CONSTRAINTS, MAX_LINEAR_COMPARISONS = 1_000, 2_000
# The amounts in a real experiment were rounded or weighed, so their sum may be off by about 1%.
AS_RUN = 5e-3
_POLYTOPES_KEPT = 64


class Constraints:
    """Conditions on some parameters. Rows are codes, with NaN where a parameter is inactive."""

    def __init__(self, texts: Sequence[str], parameters: Mapping[str, Parameter]) -> None:
        length = sum(len(text) for text in texts if isinstance(text, str))
        if len(texts) > MAX_CONSTRAINTS or length > MAX_LENGTH:
            raise ValueError(
                f"A space takes at most {MAX_CONSTRAINTS:,} constraints with {MAX_LENGTH:,} characters in "
                f"all, not {len(texts):,} with {length:,}. Write some of them as an allow= rule."
            )
        self.conditions, self._parameters = [Condition(text) for text in texts], parameters
        self._columns = {name: column for column, name in enumerate(parameters)}
        self._polytopes: dict[Any, tuple[list[int], Polytope] | None] = {}
        linear = [part for condition in self.conditions for part in self._linear(condition.tree)]
        if len(linear) > MAX_LINEAR_COMPARISONS:
            raise ValueError(
                f"The constraints may hold {MAX_LINEAR_COMPARISONS:,} linear comparisons, not "
                f"{len(linear):,}. Leave out those that follow from others."
            )
        self._has_linear = bool(linear)
        summed = {name for part in linear if part.relation == "==" for name in part.weights}
        # This marks the columns that appear in a linear equality.
        self.summed = np.array([name in summed for name in parameters])

    def __len__(self) -> int:
        return len(self.conditions)

    @cached_property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(name for condition in self.conditions for name in condition.names))

    def _linear(self, tree: Node | None) -> list[Linear]:
        """Return the linear conditions on numeric parameters that a constraint implies."""
        parts = [] if tree is None else linear_parts(tree)
        return [p for p in parts if all(isinstance(self._parameters.get(n), Ordered) for n in p.weights)]

    def check(self, condition: Condition) -> None:
        """Refuse a condition that does not suit the parameters that it names, by trying it on each label."""
        try:
            for name, label in condition.comparisons():
                self._parameters[name].check(label)
            kinds = {name: self._parameters[name] for name in condition.names}
            codes = {name: kind.codes() if kind.is_label else np.zeros(1) for name, kind in kinds.items()}
            count = max(map(len, codes.values()), default=1)
            violation(
                condition.tree, {n: kind.array(np.resize(codes[n], count)) for n, kind in kinds.items()}
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"The constraint {condition.text!r} does not suit the space: {error}") from None

    def _cases(self, inactive: np.ndarray, names: Sequence[str]) -> Iterator[tuple[Any, frozenset[str]]]:
        """Group rows by which of some parameters are inactive. Yield each group's mask, and those names."""
        inactive = inactive[:, [self._columns[name] for name in names]]
        groups = np.zeros(len(inactive), dtype=int)
        for column in inactive[:, inactive.any(axis=0)].T:
            groups = np.unique(2 * groups + column, return_inverse=True)[1]
        for group in np.argsort(-np.bincount(groups), kind="stable"):  # The largest group comes first.
            which = groups == group
            yield which, frozenset(compress(names, inactive[which.argmax()]))

    def violation(self, rows: np.ndarray, exact: Mapping[str, Any]) -> np.ndarray:
        """Return each row's total violation, which is 0 if the row is feasible.

        `exact` has the values, one for all rows or one for each, of numbers that may lie off their grids.
        """
        total, inactive, values = np.zeros(len(rows)), np.isnan(rows), {}
        for name in self._names:
            if name in exact and not self._parameters[name].is_label:
                values[name] = np.broadcast_to(np.asarray(exact[name], float), len(rows))
            else:
                values[name] = self._parameters[name].array(np.nan_to_num(rows[:, self._columns[name]]))
        optional = set(compress(self._columns, inactive.any(axis=0)))
        for condition in self.conditions:
            if optional.isdisjoint(condition.names):
                total += violation(condition.tree, values)
                continue
            for which, absent in self._cases(inactive, condition.names):
                if (tree := _in_force(condition, absent)) is not None:
                    total[which] += violation(tree, {name: values[name][which] for name in condition.names})
        return total

    def _is_inactive(self, name: str, params: Mapping[str, Any]) -> bool:
        """Say whether a parameter is switched off, and not just missing from a partial setting."""
        return any(
            self._parameters[parent].encode(params[parent])
            not in map(self._parameters[parent].encode, values)
            if parent in params
            else self._is_inactive(parent, params)
            for parent, values in (self._parameters[name].when or {}).items()
        )

    def _array(self, name: str, value: Any) -> np.ndarray:
        kind = self._parameters[name]
        return kind.array(np.array([kind.encode(value)])) if kind.is_label else np.array([float(value)])

    def broken(self, params: Mapping[str, Any], *, as_run: bool = False) -> list[str]:
        """Return the constraints that a setting breaks. A partial one is judged by those that it decides."""
        found, values = [], {name: self._array(name, params[name]) for name in self._names if name in params}
        for condition in self.conditions:
            absent = frozenset(condition.names).difference(params)
            if all(self._is_inactive(n, params) for n in absent) and (tree := _in_force(condition, absent)):
                weighed = as_run and any(isinstance(self._parameters[n], Real) for n in condition.names)
                tolerance = AS_RUN if weighed and self._linear(tree) else SOLVED
                if violation(tree, values, tolerance).any():
                    found.append(condition.text)
        return found

    def polytopes(
        self, rows: np.ndarray, fixed: Mapping[str, Any]
    ) -> Iterator[tuple[np.ndarray, list[int], Polytope]]:
        """Group the rows by the linear constraints that apply. Yield each group, its columns and polytope."""
        pins = {name: float(value) for name, value in fixed.items() if not self._parameters[name].is_label}
        for which, absent in self._cases(np.isnan(rows), self._names) if self._has_linear else ():
            if (key := (absent, *pins.items())) not in self._polytopes:
                if len(self._polytopes) == _POLYTOPES_KEPT:
                    self._polytopes.popitem()  # The first are kept, since they serve the most rows.
                trees = (_in_force(one, absent.intersection(one.names)) for one in self.conditions)
                self._polytopes[key] = self._polytope([p for tree in trees for p in self._linear(tree)], pins)
            if (found := self._polytopes[key]) is not None:
                yield np.flatnonzero(which), *found

    def _polytope(
        self, parts: Sequence[Linear], pins: Mapping[str, float]
    ) -> tuple[list[int], Polytope] | None:
        known = {name: kind.decode(0) for name, kind in self._parameters.items() if kind.size == 1}
        known |= pins
        free = [{name for name, w in part.weights.items() if w and name not in known} for part in parts]
        parts, names = list(compress(parts, free)), set().union(*free)
        if not parts:
            return None
        from ridgewalk.space.polytope import Polytope

        kinds = {n: kind for n, kind in self._parameters.items() if n in names and isinstance(kind, Ordered)}
        weights = np.array([[part.weights.get(name, 0.0) for name in kinds] for part in parts])
        bounds = [
            part.bound - sum(w * known[n] for n, w in part.weights.items() if n in known) for part in parts
        ]
        polytope = Polytope(
            list(kinds.values()), weights, [part.relation for part in parts], np.array(bounds)
        )
        return [self._columns[name] for name in kinds], polytope


@lru_cache(maxsize=4096)
def _in_force(condition: Condition, inactive: frozenset[str]) -> Node | None:
    """Return what a constraint demands while some parameters are inactive, or None if it demands nothing."""
    return _without(condition.tree, inactive, True) if inactive else condition.tree


def _without(node: Node, inactive: frozenset[str], unknown_holds: bool) -> Node | None:
    """Return a tree without the inactive names, or None where its value is unknown.

    This is Kleene's three-valued logic. An unknown comparison gets the benefit of the doubt, so it counts as
    true at the top, and as false under `not`.
    """
    kind, *parts = node
    if kind in ("name", "number", "label"):
        return None if kind == "name" and parts[0] in inactive else node
    if kind == "sum":
        terms = [(sign, left) for sign, term in parts if (left := _without(term, inactive, unknown_holds))]
        return ("sum", *terms) if terms else None
    head = (kind, parts.pop(0)) if kind == "call" else (kind,)
    unknown_holds = {"not": not unknown_holds, "count": False}.get(kind, unknown_holds)
    known = [left for part in parts if (left := _without(part, inactive, unknown_holds))]
    if known and kind == ("and" if unknown_holds else "or"):
        return kind, *known
    if len(known) == 1 and head[-1] in (np.minimum, np.maximum):
        return known[0]
    # A comparison with no name left, as in abs(momentum - 0.9) < 0.05, was only about the inactive ones.
    is_idle = kind != "call" and not any(inner[0] == "name" for part in known for inner in walk(part))
    return None if len(known) < len(parts) or is_idle else (*head, *known)
