"""Parameters whose values are numbers.

A value's *code* u runs from 0 at the lowest value to 1 at the highest. It is (x - low) / (high - low), or
log(x / low) / log(high / low) on a log scale. Finitely many values are also numbered by *position*, from 0.
"""

from __future__ import annotations

import math
import sys
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.space.parameter import Parameter, is_finite_number, listed

# With more values than this, a float code could not tell neighbours apart, even on a log scale.
MAX_GRID_VALUES = 2 * 10**13
# A result from outside the range still informs the model. Beyond this distance from the middle of the range,
# codes grow logarithmically, so that values stay distinct and the model's arithmetic stays finite.
_LINEAR_LIMIT, _FARTHEST = 1.5, 1e6


def _compressed(code: float) -> float:
    excess = min(abs(code - 0.5) - _LINEAR_LIMIT, _FARTHEST)
    return code if excess <= 0 else 0.5 + math.copysign(_LINEAR_LIMIT + math.log1p(excess), code)


def uncompressed(codes: np.ndarray) -> np.ndarray:
    """Return codes on the range's own scale, however far outside it they lie."""
    excess = np.clip(np.abs(codes - 0.5) - _LINEAR_LIMIT, 0, math.log1p(_FARTHEST))
    return np.asarray(codes + np.copysign(np.expm1(excess) - excess, codes))


def _single_value_code(value: float, only: float) -> float:
    """Return a value's code for a parameter with a single value, whose magnitude serves as the range."""
    return 0.5 + float(value - only) / (abs(float(only)) or 1.0)


def _decimal(number: float) -> Fraction:
    """Return the number as it was typed: 0.1 is a tenth, so three steps of it are 0.3."""
    return Fraction(str(number))


class Variables(NamedTuple):
    """A value as lowest + weights @ z for a solver, where z >= 0 and sum(z) <= `most`."""

    weights: np.ndarray
    most: int


@dataclass(frozen=True)
class Ordered(Parameter):
    """The base of the numeric parameters. Discrete values lie at positions 0, 1, ... size - 1."""

    @abstractmethod
    def _unit(self, value: float) -> float:
        """Return the code of any finite number."""

    @abstractmethod
    def _value_at(self, position: int) -> Any: ...

    def _position(self, codes: Any) -> Any:
        return np.rint(np.minimum(np.maximum(codes, 0.0), 1.0) * self._last)

    def _code(self, positions: Any) -> Any:
        return positions / self._last if self._last else positions * 0.0 + 0.5

    @cached_property
    def _last(self) -> int:
        return (self.size or 1) - 1

    def check(self, value: Any) -> Any:
        if not is_finite_number(value):
            raise ValueError(f"{value!r} is not a finite number. Give an int or a float.")
        if self.contains(value) and self.size is not None:
            return self.decode(self._unit(value))
        return int(value) if isinstance(value, int | np.integer) and self.size else float(value)

    def contains(self, value: Any) -> bool:
        if not is_finite_number(value):
            return False
        nearest = self.decode(self._unit(value))
        # 0.1 + 0.2 is on the grid that holds 0.3.
        return bool(
            nearest == value or (isinstance(value, float) and abs(nearest - value) <= 4 * math.ulp(value))
        )

    def admits(self, value: Any) -> bool:
        return is_finite_number(value) and (
            self.contains(value) or bool(self.ends[0] <= value <= self.ends[1])
        )

    @property
    @abstractmethod
    def ends(self) -> tuple[float, float]:
        """Its bounds."""

    @abstractmethod
    def numbers(self, codes: np.ndarray) -> np.ndarray:
        """Return the values nearest to codes, as floats."""

    @abstractmethod
    def codes_of(self, numbers: np.ndarray) -> np.ndarray:
        """Return the codes of numbers within its bounds."""

    @abstractmethod
    def as_variables(self) -> Variables:
        """Return the parameter as variables of a mixed-integer program."""

    @property
    def spacing(self) -> float:
        """The distance between neighbouring values if that is constant, and 0 otherwise."""
        return 0.0

    def array(self, codes: np.ndarray) -> np.ndarray:
        return self.numbers(codes)

    def stepped(self, numbers: np.ndarray, steps: int) -> np.ndarray:
        """Return the values some steps away from those nearest to these numbers, if there are any."""
        positions = self._position(self.codes_of(np.clip(numbers, *self.ends))) + steps
        return self.numbers(self._code(np.clip(positions, 0, self._last)))

    def encode(self, value: Any) -> float:
        if not is_finite_number(value):
            return math.nan
        code = self._unit(value)
        if self.size is not None and self.contains(value):
            return float(self._code(self._position(code)))  # Exact codes let repeats be recognized.
        return _compressed(code)

    def decode(self, code: float) -> Any:
        return self._value_at(int(self._position(code)))

    def snap(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(self._code(self._position(codes)))

    def from_uniform(self, uniform: np.ndarray) -> np.ndarray:
        return np.asarray(self._code(np.floor(uniform * (self._last + 1))))

    def codes(self) -> np.ndarray:
        return np.asarray(self._code(np.arange(self._last + 1.0)))


@dataclass(frozen=True)
class Range(Ordered):
    """The base of Real and Int, with two bounds, a scale and an optional step."""

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        kind = type(self).__name__
        for name in ("low", "high") if self.step is None else ("low", "high", "step"):
            value = getattr(self, name)
            if not is_finite_number(value):
                raise ValueError(f"{kind} needs a finite number for {name}, not {value!r}.")
            object.__setattr__(self, name, self._convert(name, value))
        if self.low > self.high:
            raise ValueError(f"{kind} needs low <= high, not {self.low} to {self.high}. Swap them.")
        if not isinstance(self.log, bool | np.bool_):
            raise TypeError(f"log must be True or False, not {self.log!r}.")
        object.__setattr__(self, "log", bool(self.log))
        if self.log and self.low <= 0:
            raise ValueError(
                f"A log range needs 0 < low, not {self.low} to {self.high}. "
                "Raise the lower bound, or drop log=True."
            )
        if self.step is not None and self.step <= 0:
            raise ValueError(f"{kind} needs a step above 0, not {self.step}.")
        if (self.size or 0) > MAX_GRID_VALUES:
            raise ValueError(
                f"{kind} from {self.low} to {self.high} in steps of {self.step} has more than "
                f"{MAX_GRID_VALUES:.0e} values. Use a larger step, or a Real with no step."
            )

    @abstractmethod
    def _convert(self, name: str, value: Any) -> Any: ...

    @cached_property
    def size(self) -> int | None:
        if self.low == self.high:
            return 1
        if self.step is None:
            return None
        steps = (_decimal(self.high) - _decimal(self.low)) / _decimal(self.step)
        # A step such as 1/3 or 2π/7 is itself rounded, and should still reach the upper bound.
        return math.floor(steps * (1 + Fraction(2 * sys.float_info.epsilon))) + 1

    def _value_at(self, position: int) -> Any:
        exact = _decimal(self.low) + position * _decimal(self.step or 0)
        return min(type(self.low)(exact), self.high)

    @property
    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def spacing(self) -> float:
        return self.step or 0.0

    def numbers(self, codes: np.ndarray) -> np.ndarray:
        if self.size is not None:
            return np.asarray(
                np.minimum(self.low + self._position(codes) * (self.step or 0), self.high), float
            )
        u = np.clip(codes, 0.0, 1.0)
        values = self.low ** (1 - u) * self.high**u if self.log else self.low * (1 - u) + self.high * u
        return np.asarray(np.clip(values, self.low, self.high))

    def codes_of(self, numbers: np.ndarray) -> np.ndarray:
        if self.size == 1:
            return np.full(len(numbers), 0.5)
        if self.log:
            return np.asarray(np.log(numbers / self.low) / self._log_span)
        return np.asarray((numbers / 2 - self.low / 2) / (self._top / 2 - self.low / 2))

    def as_variables(self) -> Variables:
        return Variables(np.array([self.step or self.high - self.low], float), self._last or 1)

    @cached_property
    def _top(self) -> float:
        return self.high if self.size is None else self._value_at(self.size - 1)

    @cached_property
    def _log_span(self) -> float:
        return self._log_ratio(self._top)

    def _log_ratio(self, value: float) -> float:
        excess = (value - self.low) / self.low
        # log1p keeps a narrow range's digits; the difference of logs cannot overflow.
        return math.log1p(excess) if abs(excess) < 0.5 else math.log(value) - math.log(self.low)

    def _unit(self, value: float) -> float:
        if self.size == 1:
            return _single_value_code(value, self.low)
        if self.log:
            return self._log_ratio(value) / self._log_span if value > 0 else -1.0
        if math.isinf(self._top - self.low):
            return (value / 2 - self.low / 2) / (self._top / 2 - self.low / 2)
        return (value - self.low) / (self._top - self.low)

    def _position(self, codes: Any) -> Any:
        if not self.log or not self._last:
            return super()._position(codes)
        excess = np.expm1(np.minimum(np.maximum(codes, 0.0), 1.0) * self._log_span)
        return np.minimum(np.rint(excess * (self.low / (self.step or 1))), self._last)

    def _code(self, positions: Any) -> Any:
        if not self.log or not self._last:
            return super()._code(positions)
        return np.log1p(positions * ((self.step or 1) / self.low)) / self._log_span

    def from_uniform(self, uniform: np.ndarray) -> np.ndarray:
        return self.snap(uniform) if self.log or self.size is None else super().from_uniform(uniform)


@dataclass(frozen=True)
class Real(Range):
    """A float from low to high, both included.

    Parameters
    ----------
    low, high
        The bounds.
    log
        Give every decade equal room. Use it where ratios matter, as for a learning rate. It needs low > 0.
    step
        Try only low, low + step and so on. They are taken as decimals, so three steps of 0.1 are 0.3.
    when
        The parameter is active only while each parent named here has one of the values listed.
    """

    stored_as = "real"

    def _convert(self, name: str, value: Any) -> float:
        return float(value)

    def contains(self, value: Any) -> bool:
        if self.size is not None:
            return super().contains(value)
        return is_finite_number(value) and bool(self.low <= value <= self.high)

    def decode(self, code: float) -> float:
        if self.size is not None:
            return float(super().decode(code))
        u = min(max(float(code), 0.0), 1.0)
        value = self.low ** (1 - u) * self.high**u if self.log else self.low * (1 - u) + self.high * u
        # Rounding can overshoot a bound.
        return float(min(max(value, self.low), self.high))

    def snap(self, codes: np.ndarray) -> np.ndarray:
        return np.clip(codes, 0.0, 1.0) if self.size is None else super().snap(codes)


@dataclass(frozen=True)
class Int(Range):
    """A whole number from low to high, both included.

    Parameters
    ----------
    low, high
        The bounds.
    log
        Give every decade equal room. It needs low > 0.
    step
        Try only low, low + step, low + 2 step and so on.
    when
        The parameter is active only while each parent named here has one of the values listed.
    """

    low: int
    high: int
    _: KW_ONLY
    step: int = 1

    stored_as = "int"

    def __post_init__(self) -> None:
        if self.step is None:
            object.__setattr__(self, "step", 1)
        super().__post_init__()

    def _convert(self, name: str, value: Any) -> int:
        if value != int(value):
            raise ValueError(f"Int needs a whole number for {name}, not {value!r}. Round it, or use Real.")
        return int(value)

    def check(self, value: Any) -> Any:
        value = super().check(value)
        return int(value) if value == int(value) else value


@dataclass(frozen=True)
class Ordinal(Ordered):
    """One of a list of numbers. They are sorted, and modelled by position, so 1, 10, 100 are evenly spaced.

    Parameters
    ----------
    values
        Finite numbers, each handed back as given.
    when
        The parameter is active only while each parent named here has one of the values listed.
    """

    values: Sequence[Any]

    stored_as = "ordinal"

    def __post_init__(self) -> None:
        super().__post_init__()
        values = listed(self.values, "Ordinal")
        for value in values:
            if not is_finite_number(value):
                raise ValueError(f"Ordinal needs finite numbers, not {value!r}. Use Choice for other values.")
        object.__setattr__(self, "values", tuple(sorted(values)))
        for lower, upper in pairwise(self.values):
            if lower == upper:
                raise ValueError(f"Ordinal lists {lower!r} twice. Remove the repeat.")

    @property
    def size(self) -> int:
        return len(self.values)

    def _value_at(self, position: int) -> Any:
        return self.values[position]

    @cached_property
    def _floats(self) -> np.ndarray:
        return np.array(self.values, dtype=float)

    @property
    def ends(self) -> tuple[float, float]:
        return float(self._floats[0]), float(self._floats[-1])

    def numbers(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(self._floats[self._position(codes).astype(int)])

    def codes_of(self, numbers: np.ndarray) -> np.ndarray:
        return np.asarray(np.interp(numbers, self._floats, self.codes()))

    def as_variables(self) -> Variables:
        return Variables(self._floats[1:] - self._floats[0], 1)

    def _unit(self, value: float) -> float:
        if self.size == 1:
            return _single_value_code(value, self.values[0])
        below = min(max(bisect_right(self.values, value) - 1, 0), self._last - 1)
        lower, upper = self.values[below : below + 2]
        return float((below + (value - lower) / (upper - lower)) / self._last)
