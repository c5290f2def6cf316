"""A study's goal: the direction of each objective, the limits on outcomes, and the unit of cost."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

MAX_OBJECTIVES = 4
# A study without a budget weighs costs as if this share of a budget were left.
HALFWAY = 0.5
_SIGNS = {"minimize": 1.0, "maximize": -1.0}


@dataclass(frozen=True)
class Target:
    """A direction: the outcome should be as near to this value as it can be."""

    value: float

    def __post_init__(self) -> None:
        if isinstance(self.value, bool) or not isinstance(self.value, Real) or not math.isfinite(self.value):
            raise ValueError(f"A target is a finite number, such as rw.Target(7.4), not {self.value!r}.")
        object.__setattr__(self, "value", float(self.value))

    def __str__(self) -> str:
        # Messages put this before the outcome's name, as they do "minimize": "aim at 7.4 in pH".
        return f"aim at {self.value:.15g} in"


Direction = str | Target


def _checked_limit(name: str, limit: Any) -> tuple[float | None, float | None]:
    if not (
        isinstance(limit, tuple | list)
        and len(limit) == 2
        and all(end is None or (isinstance(end, Real) and not math.isnan(end)) for end in limit)
    ):
        raise ValueError(f"The limit on {name!r} is {limit!r}. Give (low, high), with None for an open end.")
    low = None if limit[0] in (None, -math.inf) else float(limit[0])
    high = None if limit[1] in (None, math.inf) else float(limit[1])
    if low is None and high is None:
        raise ValueError(f"The limit on {name!r} is open at both ends. Give it a bound, or leave it out.")
    if low == math.inf or high == -math.inf or (low is not None and high is not None and low > high):
        raise ValueError(
            f"No value of {name!r} lies from {low} to {high}. Give (low, high) with low <= high."
        )
    return low, high


@dataclass(frozen=True)
class Goal:
    """The directions and the limits by outcome name, and the unit of a trial's cost.

    An unnamed objective is called "value".
    """

    directions: Mapping[str, Direction]
    limits: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)
    cost: str | None = None

    @classmethod
    def of(
        cls,
        direction: Direction | Mapping[str, Direction],
        limits: Mapping[str, Any] | None = None,
        cost: str | None = None,
    ) -> Goal:
        """Check a user's `direction=`, `limits=` and `cost=`, and return them as a goal."""
        if not isinstance(cost, str | None) or cost == "info":
            raise TypeError(f"cost= is 'seconds', 'steps' or the name of an outcome, not {cost!r}.")
        if not isinstance(limits, Mapping | None):
            raise TypeError(f"limits= needs a dict such as {{'latency': (None, 20)}}, not {limits!r}.")
        if not isinstance(direction, Direction | Mapping):
            raise TypeError(
                f"direction= is 'minimize', 'maximize', a Target or a dict of them, not {direction!r}."
            )
        if isinstance(direction, Direction) and limits:
            raise ValueError(
                f"limits= needs a named objective: write direction={{'score': {direction!r}}}, "
                "and return a dict with every outcome."
            )
        directions = {"value": direction} if isinstance(direction, Direction) else dict(direction)
        if not 0 < len(directions) <= MAX_OBJECTIVES:
            raise ValueError(
                f"A study needs 1 to {MAX_OBJECTIVES} objectives, not {len(directions)}. "
                "Other outcomes can have limits= instead."
            )
        for given in directions.values():
            if not isinstance(given, Target) and not (isinstance(given, str) and given in _SIGNS):
                raise ValueError(
                    f"A direction is 'minimize' or 'maximize', or rw.Target(value), not {given!r}."
                )
        for name in [*directions, *(limits or {})]:
            if not isinstance(name, str) or name in ("", "info"):
                raise ValueError(f"An outcome cannot be called {name!r}. Use any text other than 'info'.")
        checked = {name: _checked_limit(name, limit) for name, limit in (limits or {}).items()}
        return cls(directions, checked, cost or None)

    @property
    def objective(self) -> str | None:
        """The name of the only objective, or None where there are several."""
        return next(iter(self.directions)) if len(self.directions) == 1 else None

    @cached_property
    def signs(self) -> dict[str, float]:
        """The factor by which each objective is multiplied: -1 if it is maximized, and otherwise 1."""
        return {name: _SIGNS.get(str(direction), 1.0) for name, direction in self.directions.items()}

    @cached_property
    def targets(self) -> dict[str, float]:
        """The target value of each objective that has one."""
        return {name: aim.value for name, aim in self.directions.items() if isinstance(aim, Target)}

    def loss(self, name: str, values: Any) -> Any:
        """Return an outcome's values as losses to minimize. With a target, the loss is the distance to it."""
        return abs(values - self.targets[name]) if name in self.targets else self.orientation(name) * values

    def directions_as_json(self) -> dict[str, Any]:
        """Return the directions with a target as {"target": value}."""
        return {
            n: {"target": aim.value} if isinstance(aim, Target) else aim for n, aim in self.directions.items()
        }

    @classmethod
    def from_json(cls, directions: Mapping[str, Any], limits: Mapping[str, Any], cost: str | None) -> Goal:
        """Return the goal with these stored directions, limits and cost."""
        aims = {
            name: aim if isinstance(aim, str) else Target(aim["target"]) for name, aim in directions.items()
        }
        return cls.of(aims, limits, cost)

    @property
    def outcomes(self) -> list[str]:
        """The objectives, then the outcomes that only have a limit."""
        return list(dict.fromkeys([*self.directions, *self.limits]))

    def bounds(self, name: str) -> tuple[float, float]:
        """Return an outcome's limits, infinite where there is none."""
        low, high = self.limits.get(name, (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    def orientation(self, name: str) -> float:
        """Return the sign that makes lower better. Higher is better if an outcome has only a lower limit."""
        low, high = self.limits.get(name, (None, None))
        return self.signs.get(name, -1.0 if low is not None and high is None else 1.0)

    def within_limits(self, values: Mapping[str, float]) -> bool:
        """Say whether every limited outcome is present and inside its limits, ends included."""
        for name in self.limits:
            low, high = self.bounds(name)
            if not low <= values.get(name, math.nan) <= high:
                return False
        return True
