"""A parameter whose values have no order."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from ridgewalk.space.descriptors import Descriptors
from ridgewalk.space.parameter import Parameter, listed

MAX_CHOICES = 10_000


def _identity(value: Any) -> Hashable:
    """Return a key that equal choices share. True differs from 1, and a tuple differs from a list."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, list | tuple):
        return isinstance(value, list), *map(_identity, value)
    if isinstance(value, dict):
        return dict, frozenset((key, _identity(item)) for key, item in value.items())
    if isinstance(value, np.ndarray):
        return np.ndarray, _identity(value.tolist())
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, bool):
        return bool, value
    if isinstance(value, float) and math.isnan(value):
        return float, "nan"
    try:
        hash(value)
    except TypeError:
        return object, id(value)
    return object, value, None


def _parameter_in(value: Any) -> Parameter | None:
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return next(filter(None, map(_parameter_in, items)), None)
    return value if isinstance(value, Parameter) else None


@dataclass(frozen=True)
class Choice(Parameter):
    """One of several values that have no order. Each is handed back exactly as given.

    Parameters
    ----------
    values
        Anything: text, None, tuples, estimators.
    descriptors
        Numbers that describe each value, so that an untried one is predicted from similar ones: a DataFrame
        whose index names the values, or an array with a row for each.
    when
        The parameter is active only while each parent named here has one of the values listed.
    """

    values: Sequence[Any]
    descriptors: Any = field(default=None, kw_only=True)

    stored_as, is_label = "choice", True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "values", listed(self.values, "Choice"))
        if len(self.values) > MAX_CHOICES:
            raise ValueError(
                f"Choice takes at most {MAX_CHOICES:,} values, not {len(self.values):,}. "
                "Split it into several parameters."
            )
        for index, value in enumerate(self.values):
            if (inner := _parameter_in(value)) is not None:
                raise ValueError(
                    f"A choice is handed to the objective as it is, so {inner!r} cannot be tuned inside one. "
                    "Make it a parameter of its own, with when= if it applies to one choice only."
                )
            if self.index(value) != index:
                raise ValueError(f"Choice lists {value!r} twice. Remove the repeat.")
        if not isinstance(self.descriptors, Descriptors | None):
            object.__setattr__(self, "descriptors", Descriptors.of(self.descriptors, self.values, self.index))
        if self.descriptors is not None and len(self.descriptors.points) != self.size:
            raise ValueError("These descriptors belong to other values. Pass their table again.")

    def to_json(self, encode: Callable[[Any], Any]) -> dict[str, Any]:
        stored = {"kind": self.stored_as, "values": list(map(encode, self.values))}
        return stored if self.descriptors is None else stored | {"descriptors": self.descriptors.points}

    @classmethod
    def from_json(
        cls, stored: Mapping[str, Any], decode: Callable[[Any], Any], when: Mapping[str, Any]
    ) -> Choice:
        points = stored.get("descriptors")
        descriptors = points and Descriptors(tuple(map(tuple, points)))
        return cls(list(map(decode, stored["values"])), descriptors=descriptors, when=when)

    @property
    def embedding(self) -> np.ndarray | None:
        return None if self.descriptors is None else np.array(self.descriptors.points)

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached lookup table may hold object ids, which are invalid in a copy, so it is left out.
        return (
            object.__new__,
            (type(self),),
            {entry.name: getattr(self, entry.name) for entry in fields(self)},
        )

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {_identity(value): index for index, value in enumerate(self.values)}

    def index(self, value: Any) -> int | None:
        """Return the position of a value, or None where it is not listed."""
        return self._positions.get(_identity(value))

    @property
    def size(self) -> int:
        return len(self.values)

    def check(self, value: Any) -> Any:
        index = self.index(value)
        if index is None:
            raise ValueError(
                f"{value!r} is not among {reprlib.repr(list(self.values))}. "
                "Use one of them, or add it to the space."
            )
        return self.values[index]

    def contains(self, value: Any) -> bool:
        return self.index(value) is not None

    def encode(self, value: Any) -> float:
        index = self.index(value)
        return math.nan if index is None else float(index)

    def decode(self, code: float) -> Any:
        return self.values[int(code)]

    @cached_property
    def _objects(self) -> np.ndarray:
        return np.fromiter(self.values, dtype=object, count=self.size)

    def array(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(self._objects[codes.astype(int)])

    def snap(self, codes: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(np.rint(codes), 0, self.size - 1))

    def from_uniform(self, uniform: np.ndarray) -> np.ndarray:
        return np.asarray(np.floor(uniform * self.size))

    def codes(self) -> np.ndarray:
        return np.arange(self.size, dtype=float)
