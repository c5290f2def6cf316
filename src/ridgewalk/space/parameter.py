"""The interface that every kind of parameter implements."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real as RealNumber
from typing import Any, ClassVar

import numpy as np

MAX_LISTED_VALUES = 1_000_000


def is_number(value: object) -> bool:
    """Say whether this is a real number. True and False are choices, not numbers."""
    # The abstract class is several times slower to test than the two usual ones.
    return isinstance(value, (float, int, RealNumber)) and not isinstance(value, bool)


def is_finite_number(value: Any) -> bool:
    """Say whether this is a real number that a float can hold."""
    try:
        return is_number(value) and math.isfinite(value)
    except OverflowError:
        return False


def listed(values: Any, kind: str) -> tuple[Any, ...]:
    """Return the items of a list, tuple, range or 1-D array."""
    if hasattr(values, "ndim") and hasattr(values, "tolist"):
        if values.ndim != 1:
            raise ValueError(f"{kind} needs a 1-D array, not one of shape {values.shape}. Flatten it.")
        # An array that is too long is refused by its length, before time and memory go into its items.
        values = values.tolist() if len(values) <= MAX_LISTED_VALUES else range(len(values))
    if not isinstance(values, list | tuple | range):
        raise TypeError(f"{kind} needs a list of values, not the {type(values).__name__} {values!r}.")
    if values[MAX_LISTED_VALUES:]:
        raise ValueError(f"{kind} takes at most {MAX_LISTED_VALUES:,} values. Use Int or Real for a range.")
    if not values:
        raise ValueError(f"{kind} needs at least one value, but the list is empty.")
    return tuple(values)


@dataclass(frozen=True)
class Parameter(ABC):
    """One dimension of a space. The model sees each value as one number, called its code."""

    when: Mapping[str, Any] | None = field(default=None, kw_only=True)

    # This registry maps stored names to classes. A subclass that sets `stored_as` is added to it.
    kinds: ClassVar[dict[str, type[Parameter]]] = {}
    stored_as: ClassVar[str]
    # Whether its codes are labels, and not numbers from 0 to 1.
    is_label: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "stored_as" in vars(cls):
            Parameter.kinds[cls.stored_as] = cls

    def to_json(self, encode: Callable[[Any], Any]) -> dict[str, Any]:
        """Return its fields, except `when`, as JSON. `encode` converts one of its values."""
        stored = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name != "when"}
        if "values" in stored:
            stored["values"] = list(map(encode, stored["values"]))
        return {"kind": self.stored_as, **stored}

    @classmethod
    def from_json(
        cls, stored: Mapping[str, Any], decode: Callable[[Any], Any], when: Mapping[str, Any]
    ) -> Parameter:
        """Undo `to_json`."""
        given = {name: value for name, value in stored.items() if name not in ("kind", "when")}
        if "values" in given:
            given["values"] = list(map(decode, given["values"]))
        return cls(**given, when=when)

    @property
    def embedding(self) -> np.ndarray | None:
        """A point for each label, with similar labels close together, or None if no similarity is known."""
        return None

    def __post_init__(self) -> None:
        if self.when is None:
            return
        if not isinstance(self.when, Mapping):
            raise TypeError(f"when= needs a dict such as {{'optimizer': ['sgd']}}, not {self.when!r}.")
        when = {
            parent: listed(values, "when=") if isinstance(values, list | range | np.ndarray) else (values,)
            for parent, values in self.when.items()
        }
        object.__setattr__(self, "when", {parent: list(values) for parent, values in when.items()} or None)

    @property
    @abstractmethod
    def size(self) -> int | None:
        """How many values it has, or None for a continuous range."""

    @abstractmethod
    def check(self, value: Any) -> Any:
        """Return a user's value in its stored form, or raise ValueError. Numbers may lie off the grid."""

    @abstractmethod
    def contains(self, value: Any) -> bool:
        """Say whether the search could propose this value."""

    def admits(self, value: Any) -> bool:
        """Say whether a value belongs to the parameter, or is a number between two that do."""
        return self.contains(value)

    @abstractmethod
    def encode(self, value: Any) -> float:
        """Return the code of a value, or NaN where it has none."""

    @abstractmethod
    def decode(self, code: float) -> Any:
        """Return the value whose code is nearest."""

    @abstractmethod
    def array(self, codes: np.ndarray) -> np.ndarray:
        """Return the values at these codes, as floats or as objects."""

    @abstractmethod
    def snap(self, codes: np.ndarray) -> np.ndarray:
        """Return the nearest codes that belong to values."""

    @abstractmethod
    def from_uniform(self, uniform: np.ndarray) -> np.ndarray:
        """Return the codes at these quantiles, each in [0, 1)."""

    @abstractmethod
    def codes(self) -> np.ndarray:
        """Return the code of every value. The parameter must have a finite size."""
