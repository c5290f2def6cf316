"""A space's constraints: testing settings against them, and building polytopes from the linear ones.

An inactive term of a weighted sum counts as 0, provided that another term on the same side is active.
Otherwise a constraint applies only to settings in which all the parameters that it names are active.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.expression import SOLVED, Condition, Linear
from ridgewalk.space.ordered import Ordered, Real
from ridgewalk.space.parameter import Parameter

if TYPE_CHECKING:
    from ridgewalk.space.polytope import Polytope

MAX_CONSTRAINTS = 1_000
# The amounts in a real experiment were rounded or weighed, so their sum may be off by about 1%.
AS_RUN = 5e-3
_POLYTOPES_KEPT = 64


class Constraints:
    """Conditions on some parameters. Rows are codes with NaN where inactive, and `fixed` pins values."""

    def __init__(self, texts: Sequence[str], parameters: Mapping[str, Parameter]) -> None:
        if len(texts) > MAX_CONSTRAINTS:
            raise ValueError(f"A space takes at most {MAX_CONSTRAINTS:,} constraints, not {len(texts):,}.")
        self.conditions, self._parameters = [Condition(text) for text in texts], parameters
        self._columns = {name: column for column, name in enumerate(parameters)}
        self._linear = [list(filter(self._is_numeric, one.linear_parts())) for one in self.conditions]
        self._sides = list(map(_sides, self.conditions, self._linear))
        self._polytopes: dict[Any, tuple[list[int], Polytope] | None] = {}
        equalities = [part for parts in self._linear for part in parts if part.relation == "=="]
        # This marks the columns that appear in a linear equality.
        self.summed = np.array([any(name in part.weights for part in equalities) for name in parameters])

    def __len__(self) -> int:
        return len(self.conditions)

    def _is_numeric(self, part: Linear) -> bool:
        return all(isinstance(self._parameters.get(name), Ordered) for name in part.weights)

    def check(self, condition: Condition) -> None:
        """Refuse a condition that does not suit the parameters that it names."""
        try:
            for name, label in condition.comparisons():
                self._parameters[name].check(label)
            kinds = {name: self._parameters[name] for name in condition.names}
            for name, kind in kinds.items():
                every = kind.codes() if kind.is_label else np.zeros(1)
                condition.violation({n: k.array(every * (n == name)) for n, k in kinds.items()})
        except (TypeError, ValueError) as error:
            raise ValueError(f"The constraint {condition.text!r} does not suit the space: {error}") from None

    def _applies(self, sides: Sequence[Sequence[str]], active: np.ndarray) -> np.ndarray:
        present = [active[:, [self._columns[name] for name in side]].any(axis=1) for side in sides]
        return np.broadcast_to(np.all(present, axis=0), len(active))

    def violation(self, rows: np.ndarray, fixed: Mapping[str, Any]) -> np.ndarray:
        """Return each row's total constraint violation, which is 0 if the row is feasible."""
        names = {name for condition in self.conditions for name in condition.names}
        values = {
            name: self._parameters[name].array(np.nan_to_num(rows[:, self._columns[name]])) for name in names
        }
        values |= {name: self._array(name, fixed[name]) for name in names & fixed.keys()}
        return self.violation_of(values, rows)

    def violation_of(self, values: Mapping[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Return the same as `violation`, from the rows' values by name."""
        total, active = np.zeros(len(rows)), np.isfinite(rows)
        for condition, sides in zip(self.conditions, self._sides, strict=True):
            parts = {n: np.where(active[:, self._columns[n]], values[n], 0) for n in self._optional(sides)}
            total += np.where(self._applies(sides, active), condition.violation({**values, **parts}), 0)
        return total

    def _optional(self, sides: Sequence[Sequence[str]]) -> list[str]:
        """Return the terms of sums that may be inactive."""
        return [name for side in sides if len(side) > 1 for name in side if self._parameters[name].when]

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
        """Return the constraints that a setting breaks, among those whose parameters it has."""
        found = []
        for condition, linear, sides in zip(self.conditions, self._linear, self._sides, strict=True):
            given = {**params, **{n: 0 for n in self._optional(sides) if self._is_inactive(n, params)}}
            if given.keys() >= set(condition.names) and all(params.keys() & side for side in sides):
                weighed = (
                    as_run and linear and any(isinstance(self._parameters[n], Real) for n in condition.names)
                )
                values = {name: self._array(name, given[name]) for name in condition.names}
                if condition.violation(values, AS_RUN if weighed else SOLVED).any():
                    found.append(condition.text)
        return found

    def polytopes(
        self, rows: np.ndarray, fixed: Mapping[str, Any]
    ) -> Iterator[tuple[np.ndarray, list[int], Polytope]]:
        """Group the rows by the linear constraints that apply. Yield each group, its columns and polytope."""
        if not any(self._linear) or not len(rows):
            return
        active = np.isfinite(rows)
        optional = list(dict.fromkeys(name for sides in self._sides for name in self._optional(sides)))
        applies = [self._applies(sides, active) for sides in self._sides]
        kinds = np.column_stack([*applies, ~active[:, [self._columns[name] for name in optional]]])
        pins = {name: float(value) for name, value in fixed.items() if not self._parameters[name].is_label}
        for pattern in kinds[:1] if (kinds == kinds[0]).all() else np.unique(kinds, axis=0):
            if (key := (pattern.tobytes(), *pins.items())) not in self._polytopes:
                if len(self._polytopes) == _POLYTOPES_KEPT:
                    self._polytopes.clear()
                parts = [part for parts in compress(self._linear, pattern) for part in parts]
                absent = dict.fromkeys(compress(optional, pattern[len(self) :]), 0.0)
                self._polytopes[key] = self._polytope(parts, pins | absent)
            if (found := self._polytopes[key]) is not None:
                yield np.flatnonzero((kinds == pattern).all(axis=1)), *found

    def _polytope(
        self, parts: Sequence[Linear], pins: Mapping[str, float]
    ) -> tuple[list[int], Polytope] | None:
        from ridgewalk.space.polytope import Polytope

        known = {name: kind.decode(0) for name, kind in self._parameters.items() if kind.size == 1} | dict(
            pins
        )
        parts = [part for part in parts if any(w and name not in known for name, w in part.weights.items())]
        kinds = {
            name: kind
            for name, kind in self._parameters.items()
            if isinstance(kind, Ordered)
            and name not in known
            and any(part.weights.get(name) for part in parts)
        }
        if not parts:
            return None
        weights = np.array([[part.weights.get(name, 0.0) for name in kinds] for part in parts])
        bounds = [
            part.bound - sum(w * known[n] for n, w in part.weights.items() if n in known) for part in parts
        ]
        polytope = Polytope(
            list(kinds.values()), weights, [part.relation for part in parts], np.array(bounds)
        )
        return [self._columns[name] for name in kinds], polytope


def _sides(condition: Condition, linear: Sequence[Linear]) -> list[list[str]]:
    """Return the groups of names that each need an active member for the constraint to apply.

    The groups are the two sides of each linear part, and every other name by itself.
    """
    sides = [[n for n, w in part.weights.items() if w * sign > 0] for part in linear for sign in (1, -1)]
    summed = {name for side in sides for name in side}
    return [*filter(None, sides), *([name] for name in condition.names if name not in summed)]
