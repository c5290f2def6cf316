"""Nested dicts and constants. The search sees only the parameters, each under its dotted name."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ridgewalk.space.choice import Choice
from ridgewalk.space.parameter import Parameter

MAX_DEPTH = 20
MAX_ENTRIES = 10_000

KeyPath = tuple[str, ...]


def _entries(group: Mapping[Any, Any], above: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if len(above) > MAX_DEPTH:
        raise ValueError(f"The space nests more than {MAX_DEPTH} dicts deep under {above[0]!r}. Flatten it.")
    for key, entry in group.items():
        if not isinstance(key, str) or not key:
            raise TypeError(f"A parameter's name must be some text, not {key!r}.")
        # A dict such as class weights by number is one constant.
        if isinstance(entry, Mapping) and any(isinstance(inner, str) for inner in entry):
            yield from _entries(entry, (*above, key))
        else:
            yield (*above, key), entry


def _is_constant(name: str, entry: Any) -> bool:
    """Say whether an entry is to be handed on as it is. Refuse one that may have been meant to be tuned."""
    if isinstance(entry, Parameter | list | range | tuple) or getattr(entry, "ndim", None):
        return False
    kind = entry if isinstance(entry, type) else type(entry)
    # SciPy's distributions have rvs, and Optuna's have to_internal_repr.
    foreign = hasattr(kind, "rvs") or hasattr(kind, "to_internal_repr")
    if foreign or issubclass(kind, Parameter) or isinstance(entry, Set | Iterator):
        raise TypeError(
            f"Parameter {name!r} is {reprlib.repr(entry)}, which cannot be tuned. "
            "Give rw.Real(low, high), rw.Int(low, high) or a list of values; a list of one fixes it."
        )
    Choice([entry])  # This raises if the constant holds a parameter.
    return True


@dataclass(frozen=True, eq=False)
class Layout:
    """The keys that lead to each parameter and constant, by dotted name, and the constants' values."""

    paths: Mapping[str, KeyPath]
    constants: Mapping[str, Any]

    @classmethod
    def split(cls, space: Mapping[str, Any]) -> tuple[Layout, dict[str, Any]]:
        """Return the layout of a user's space, and its parameters by dotted name."""
        paths: dict[str, KeyPath] = {}
        constants: dict[str, Any] = {}
        parameters: dict[str, Any] = {}
        for path, entry in _entries(space):
            if (name := ".".join(path)) in paths:
                raise ValueError(f"Two entries of the space have the dotted name {name!r}. Rename one.")
            paths[name] = path
            (constants if _is_constant(name, entry) else parameters)[name] = entry
            if len(constants) > MAX_ENTRIES:
                raise ValueError(f"A space holds at most {MAX_ENTRIES:,} constants. Keep data out of it.")
        return cls(paths, constants), parameters

    @cached_property
    def _groups(self) -> set[KeyPath]:
        return {path[:length] for path in self.paths.values() for length in range(1, len(path))}

    @property
    def is_plain(self) -> bool:
        """Whether it has neither nesting nor constants."""
        return not (self._groups or self.constants)

    def nest(self, params: Mapping[str, Any], constants: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Return a setting in the space's shape, with its constants unless others are given.

        A nested dict whose parameters are all inactive is kept, as an empty dict.
        """
        rest = {**(self.constants if constants is None else constants), **params}
        nested: dict[str, Any] = {}
        for name, (*above, key) in self.paths.items():
            group = nested
            for part in above:
                group = group.setdefault(part, {})
            if name in rest:
                group[key] = rest.pop(name)
        return nested | rest  # The rest belongs to an earlier space.

    def flatten(self, params: Mapping[str, Any], above: KeyPath = ()) -> dict[str, Any]:
        """Return a setting by dotted name, whether it is nested, dotted or some of each."""
        flat: dict[str, Any] = {}
        for key, value in params.items():
            path = (*above, key)
            if path in self._groups and isinstance(value, Mapping):
                more = self.flatten(value, path)
            else:
                more = {".".join(map(str, path)): value}
            if twice := more.keys() & flat.keys():
                raise ValueError(f"The setting gives {min(twice)!r} twice. Leave one out.")
            flat |= more
        return flat

    def tuned(self, params: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a user's setting by dotted name, without the constants, which it must not contradict."""
        if self.is_plain:
            return params
        flat = self.flatten(params)
        for name, constant in self.constants.items():
            if name in flat and not Choice([constant]).contains(value := flat.pop(name)):
                raise ValueError(
                    f"{name!r} is the constant {reprlib.repr(constant)}, not {reprlib.repr(value)}. "
                    "Leave it out, or make it a parameter."
                )
        return flat
