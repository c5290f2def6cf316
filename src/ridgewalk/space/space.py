"""A set of named parameters, and the conditions between them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import compress
from typing import Any

import numpy as np

from ridgewalk.space.candidates import Candidates, Table
from ridgewalk.space.choice import Choice
from ridgewalk.space.constraints import Constraints
from ridgewalk.space.inputs import Inputs
from ridgewalk.space.layout import Layout
from ridgewalk.space.ordered import Int, Ordinal
from ridgewalk.space.parameter import Parameter, is_finite_number, listed
from ridgewalk.tables.words import did_you_mean

MAX_PARAMETERS = 1_000
MAX_NESTING = 20


def as_parameter(name: str, given: Any) -> Parameter:
    """Return the parameter that an entry of a user's space stands for."""
    if isinstance(given, Parameter):
        return given
    if isinstance(given, tuple):
        raise TypeError(
            f"Parameter {name!r} is the tuple {given!r}, which could mean a range or a list of values. "
            "Write rw.Real(low, high) or rw.Int(low, high) for a range, or a list in square brackets. "
            f"To hand on the tuple itself, write [{given!r}]."
        )
    try:
        if isinstance(given, range) and given:
            ends = given[0], given[-1]
            return Int(min(ends), max(ends), step=abs(given.step))
        values = listed(given, "A list")
        return Ordinal(values) if all(map(is_finite_number, values)) else Choice(values)
    except ValueError as error:
        raise ValueError(f"Parameter {name!r}: {error}") from None


class Space:
    """Named parameters, with any constraints and table of candidates.

    A setting is a dict of values, or a row of codes with NaN where inactive.
    """

    def __init__(
        self,
        parameters: Mapping[str, Any] | Space,
        constraints: Sequence[str] = (),
        table: Table | None = None,
    ) -> None:
        if isinstance(parameters, Space):
            parameters = parameters.layout.nest(parameters.parameters)
        if not isinstance(parameters, Mapping):
            raise TypeError(f"A space is a dict such as {{'x': rw.Real(0, 1)}}, not {parameters!r}.")
        layout, parameters = Layout.split(parameters)
        self.layout: Layout = layout
        if not 0 < len(parameters) <= MAX_PARAMETERS:
            raise ValueError(f"A space needs 1 to {MAX_PARAMETERS:,} parameters, not {len(parameters):,}.")
        self.parameters: dict[str, Parameter] = {
            name: as_parameter(name, given) for name, given in parameters.items()
        }
        self.names = list(self.parameters)
        self._columns = {name: column for column, name in enumerate(self.names)}
        self.kinds = list(self.parameters.values())
        # This maps each conditional column to the codes that its parents must have. Parents come first.
        self.conditions = self._resolve_conditions()
        described = {column: kind.embedding for column, kind in enumerate(self.kinds)}
        self.inputs = Inputs(
            np.array([kind.is_label for kind in self.kinds]),
            {column: points for column, points in described.items() if points is not None},
        )
        # How many values each parameter has: infinity for a continuous range.
        self.sizes = np.array([kind.size or math.inf for kind in self.kinds], dtype=float)
        self.constraints, self.table = Constraints(constraints, self.parameters), table
        for condition in self.constraints.conditions:
            for name in condition.names:
                if name not in self.parameters:
                    raise ValueError(
                        f"The constraint {condition.text!r} cannot be used. {self._unknown(name)}"
                    )
            self.constraints.check(condition)

    @property
    def constraint_texts(self) -> list[str]:
        """The constraints as they were written."""
        return [condition.text for condition in self.constraints.conditions]

    @cached_property
    def candidates(self) -> Candidates | None:
        """The rows of the table that may be proposed, if there is a table."""
        if self.table is None:
            return None
        return Candidates(self.table, self.parameters, self.constraints, self.conditions)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Space({self.parameters!r})"

    def _resolve_conditions(self) -> dict[int, dict[int, np.ndarray]]:
        parents = {name: kind.when for name, kind in self.parameters.items() if kind.when}
        codes = {
            name: dict(self._parent_codes(name, parent, values) for parent, values in when.items())
            for name, when in parents.items()
        }
        try:
            order = [name for name in TopologicalSorter(parents).static_order() if name in parents]
        except CycleError as error:
            cycle = " -> ".join(map(repr, error.args[1]))
            raise ValueError(f"The conditions form a cycle: {cycle}. Remove one when=.") from None
        depth: dict[str, int] = {}
        for name in order:
            depth[name] = 1 + max(depth.get(parent, 0) for parent in parents[name])
            if depth[name] > MAX_NESTING:
                raise ValueError(f"Conditions nest more than {MAX_NESTING} deep at {name!r}. Flatten them.")
        return {self._columns[name]: codes[name] for name in order}

    def _parent_codes(self, child: str, parent: str, values: list[Any]) -> tuple[int, np.ndarray]:
        if parent not in self.parameters:
            raise ValueError(
                f"Parameter {child!r} has a condition on an unknown parent. {self._unknown(parent)}"
            )
        kind = self.parameters[parent]
        if kind.size is None:
            raise ValueError(
                f"Parameter {child!r} has a condition on the continuous {parent!r}, which would almost "
                "never hold. Give the parent a step, or make it a list."
            )
        for value in values:
            if not kind.contains(value):
                raise ValueError(
                    f"Parameter {child!r} is active when {parent!r} is {value!r}, which is not one of its "
                    "values. Correct the condition, or add the value."
                )
        return self._columns[parent], np.array([kind.encode(value) for value in values])

    def require_names(self, names: Iterable[str]) -> None:
        """Refuse a name that is not a parameter."""
        for name in names:
            if name not in self.parameters:
                raise ValueError(self._unknown(name))

    def _unknown(self, name: object) -> str:
        remedy = did_you_mean(str(name), self.names, f"It has {', '.join(map(repr, self.names))}.")
        return f"The space has no parameter {name!r}. {remedy}"

    @cached_property
    def grid_size(self) -> int | None:
        """The product of the parameters' sizes, ignoring conditions, or None if one is continuous."""
        sizes = [kind.size for kind in self.kinds]
        return None if None in sizes else math.prod(size or 0 for size in sizes)

    def check(self, params: Mapping[str, Any], *, partial: bool = False) -> dict[str, Any]:
        """Return a user's setting in its stored form, without its inactive parameters.

        Numbers may lie off the grid or outside the bounds. Unless `partial`, no active one may be missing.
        """
        if not isinstance(params, Mapping):
            raise TypeError(f"A setting is a dict of values by parameter name, not {params!r}.")
        params = self.layout.tuned(params)
        self.require_names(params)
        row = self.encode(params)
        active = self.active(row[None])[0]
        checked = {}
        for column, (name, kind) in enumerate(self.parameters.items()):
            undecided = partial and any(self.names[p] not in params for p in self.conditions.get(column, ()))
            if name in params and (active[column] or undecided):
                try:
                    checked[name] = kind.check(params[name])
                except ValueError as error:
                    raise ValueError(f"Parameter {name!r}: {error}") from None
            elif active[column] and not partial:
                raise ValueError(f"The setting lacks a value for {name!r}. Give every active parameter.")
        return checked

    def is_whole(self, params: Mapping[str, Any]) -> bool:
        """Say whether a setting has a value for every active parameter, and for no other."""
        return set(compress(self.names, self.active(self.encode(params)[None])[0])) == params.keys()

    def contains(self, params: Mapping[str, Any]) -> bool:
        """Say whether a setting is whole, lies on the parameters' grids and meets the constraints."""
        inside = self.is_whole(params) and all(self.parameters[n].contains(v) for n, v in params.items())
        return inside and not self.constraints.broken(params)

    def offers(self, params: Mapping[str, Any]) -> bool:
        """Say whether a setting's values are among the candidates, or else on their parameters' grids."""
        listed = () if self.table is None else self.table.columns
        inside = all(name in listed or self.parameters[name].contains(v) for name, v in params.items())
        return inside and (self.candidates is None or self.encode(params) in self.candidates)

    def admits(self, params: Mapping[str, Any]) -> bool:
        """Say whether a past setting keeps to the bounds, the choices and the constraints."""
        inside = all(kind.admits(params[name]) for name, kind in self.parameters.items() if name in params)
        return inside and not self.constraints.broken(params, as_run=True)

    def unlisted(self, params: Mapping[str, Any]) -> list[str]:
        """Return the `Ordinal` parameters whose lists do not hold the setting's value."""
        kinds = ((name, self.parameters.get(name)) for name in params)
        return [name for name, kind in kinds if isinstance(kind, Ordinal) and not kind.contains(params[name])]

    def lacking(self, rows: np.ndarray) -> np.ndarray:
        """Return which rows have no code for an active parameter, as after the space changed, shape (n,)."""
        return np.asarray((self.active(rows) & np.isnan(rows)).any(axis=1))

    def encode(self, params: Mapping[str, Any]) -> np.ndarray:
        """Return a setting's codes, shape (d,), with NaN for a value that is absent or has no code."""
        return np.array(
            [
                kind.encode(params[name]) if name in params else math.nan
                for name, kind in self.parameters.items()
            ]
        )

    def decode(self, row: np.ndarray) -> dict[str, Any]:
        """Return the setting that a row of codes stands for."""
        return {
            name: kind.decode(code)
            for name, kind, code in zip(self.names, self.kinds, row.tolist(), strict=True)
            if not math.isnan(code)
        }

    def active(self, rows: np.ndarray) -> np.ndarray:
        """Return which parameters' conditions hold, shape (n, d)."""
        active = np.ones(rows.shape, dtype=bool)
        for child, parents in self.conditions.items():
            for parent, codes in parents.items():
                active[:, child] &= active[:, parent] & np.isin(rows[:, parent], codes)
        return active

    def deactivate(self, rows: np.ndarray) -> np.ndarray:
        """Return rows of codes with NaN in place of each inactive parameter."""
        return np.where(self.active(rows), rows, np.nan) if self.conditions else rows

    def snap(self, rows: np.ndarray) -> np.ndarray:
        """Return the nearest codes that belong to values, shape (n, d)."""
        return np.column_stack([kind.snap(codes) for kind, codes in zip(self.kinds, rows.T, strict=True)])

    def from_uniform(self, uniform: np.ndarray) -> np.ndarray:
        """Return the codes at these quantiles, shape (n, d), ignoring conditions."""
        return np.column_stack([kind.from_uniform(u) for kind, u in zip(self.kinds, uniform.T, strict=True)])

    def enumerate(self, limit: int) -> np.ndarray | None:
        """Return every setting as a row, ignoring constraints, or None if there are more than `limit`."""
        if self.candidates is not None and self.candidates.is_complete:
            return self.candidates.codes() if self.candidates.count <= limit else None
        rows = np.full((1, len(self)), np.nan)
        for column in [*(c for c in range(len(self)) if c not in self.conditions), *self.conditions]:
            kind = self.kinds[column]
            active = self.active(rows)[:, column] if column in self.conditions else np.ones(len(rows), bool)
            count = int(active.sum())
            if not count:
                continue
            if kind.size is None or len(rows) + count * (kind.size - 1) > limit:
                return None
            grown = np.repeat(rows[active], kind.size, axis=0)
            grown[:, column] = np.tile(kind.codes(), count)
            rows = np.concatenate([rows[~active], grown])
        return rows
