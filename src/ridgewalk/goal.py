"""What a study is after: the direction of each objective, and the limits on outcomes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

_SIGNS = {"minimize": 1.0, "maximize": -1.0}


@dataclass(frozen=True, slots=True)
class Goal:
    """Directions and limits by outcome name. An unnamed objective is called "value"."""

    directions: Mapping[str, str]
    limits: Mapping[str, tuple[float | None, float | None]] = field(default_factory=dict)

    @property
    def signs(self) -> dict[str, float]:
        """What each objective is multiplied by, so that lower is better."""
        return {name: _SIGNS[direction] for name, direction in self.directions.items()}

    @property
    def outcomes(self) -> list[str]:
        """The objectives, then the outcomes that only have a limit."""
        return list(dict.fromkeys([*self.directions, *self.limits]))

    def bounds(self, name: str) -> tuple[float, float]:
        """Return an outcome's limits, infinite where there is none."""
        low, high = self.limits.get(name, (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    def within_limits(self, values: Mapping[str, float]) -> bool:
        """Say whether every limited outcome is present and inside its limits, ends included."""
        for name in self.limits:
            low, high = self.bounds(name)
            if not low <= values.get(name, math.nan) <= high:
                return False
        return True
