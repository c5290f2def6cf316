"""Parameter values as JSON. One that JSON cannot hold gets a label, which is the same in every run."""

from __future__ import annotations

import functools
import hashlib
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from numbers import Integral
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from ridgewalk.space import Choice, Ordinal, Space
from ridgewalk.space.candidates import Table
from ridgewalk.space.parameter import is_number

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# This depth ends the description of an object that refers to itself.
_MAX_DEPTH = 6
_MAX_LABEL_LENGTH = 300


@dataclass(frozen=True, slots=True)
class Label:
    """Stands for a stored choice, such as an estimator, whose object is not at hand."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def _describe(value: Any, depth: int = 0) -> str:
    """Return a text for a value that holds no address and does not depend on the order of hashing."""
    if depth > _MAX_DEPTH:
        return "..."
    inner = functools.partial(_describe, depth=depth + 1)
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.tolist())
    if type(value) in (list, tuple):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(inner, value)))
    if isinstance(value, set | frozenset):
        return "{" + ", ".join(sorted(map(inner, value))) + "}"
    if isinstance(value, dict):
        return "{" + ", ".join(sorted(f"{inner(key)}: {inner(item)}" for key, item in value.items())) + "}"
    if isinstance(value, functools.partial):
        return f"partial{inner((value.func, value.args, value.keywords))}"
    if isinstance(value, MethodType):
        return f"{inner(value.__self__)}.{value.__name__}"
    if isinstance(value, CodeType):
        return _digest(inner((value.co_code, value.co_consts, value.co_names)))
    if callable(value) and isinstance(getattr(value, "__name__", None), str):
        return _describe_callable(value, inner)
    if is_dataclass(value) or repr(value) == object.__repr__(value):
        names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
        # By scikit-learn's convention, a name that ends in _ holds what was learned.
        public = sorted(name for name in names if name == name.strip("_"))
        fields = ", ".join(f"{name}={inner(getattr(value, name, None))}" for name in public)
        return f"{type(value).__name__}({fields})"
    return repr(value) if isinstance(value, str) else " ".join(_ADDRESS.sub("", repr(value)).split())


def _describe_callable(value: Any, inner: functools.partial[str]) -> str:
    # Libraries move things between their modules, and a script's own name depends on how it was run.
    package = (
        "numpy" if isinstance(value, np.ufunc) else (getattr(value, "__module__", "") or "").split(".")[0]
    )
    name = value.__name__ if package in ("", "__main__", "__mp_main__") else f"{package}.{value.__name__}"
    if not isinstance(value, FunctionType) or "<" not in value.__qualname__:
        return str(name)
    # Lambdas, and the functions that a factory makes, differ only in their code and in what they hold.
    held = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    for cell in value.__closure__ or ():
        with suppress(ValueError):  # An empty cell.
            if not isinstance(cell.cell_contents, list | dict | set):  # Those change as the study runs.
                held.append(cell.cell_contents)
    code = f"#{inner(value.__code__)}" if value.__name__ == "<lambda>" else ""
    return f"{name}{code}{inner(tuple(held)) if held else ''}"


def to_json(value: Any) -> Any:
    """Return a value as JSON. A type that JSON lacks becomes an object whose one key names the type."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) is list:
        return [to_json(item) for item in value]
    if type(value) is tuple:
        return {"tuple": [to_json(item) for item in value]}
    if type(value) is dict:
        return {"dict": [[to_json(key), to_json(item)] for key, item in value.items()]}
    text = value.text if isinstance(value, Label) else _describe(value)
    return {"label": text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:200]}...#{_digest(text)}"}


def from_json(stored: Any) -> Any:
    """Undo `to_json`, with a Label for each object."""
    match stored:
        case list():
            return [from_json(item) for item in stored]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(map(from_json, items))
        case {"dict": list(pairs)}:
            return {from_json(key): from_json(item) for key, item in pairs}
        case {"label": str(text)}:
            return Label(text)
        case dict():
            raise ValueError(f"unknown kind of value {stored}")
    return stored


def differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the names that two settings both have, with values that would be stored differently."""
    return [name for name in old if name in new and to_json(old[name]) != to_json(new[name])]


def holds_label(value: Any) -> bool:
    """Say whether a value is, or contains, a Label."""
    if isinstance(value, dict):
        value = list(value.items())
    return any(map(holds_label, value)) if isinstance(value, list | tuple) else isinstance(value, Label)


class SettingCodec:
    """Turns settings into JSON and back, and matches stored choices to the objects of a space."""

    def __init__(self, space: Space) -> None:
        self._choices = {name: kind for name, kind in space.parameters.items() if isinstance(kind, Choice)}
        self._choices |= {name: Choice([value]) for name, value in space.layout.constants.items()}
        # Labels are taken once, since the objective may change the objects.
        self._stored = {name: [*map(to_json, kind.values)] for name, kind in self._choices.items()}
        self._ordinals = {
            name: {self.encode_value(name, value): value for value in kind.values}
            for name, kind in space.parameters.items()
            if isinstance(kind, Ordinal) and not set(map(type, kind.values)) <= {int, float}
        }
        self._matches: dict[str, Choice] = {}
        for name, stored in self._stored.items():
            try:
                self._matches[name] = Choice([*map(from_json, stored)])
            except ValueError as error:
                raise ValueError(
                    f"Two choices of {name!r} would be stored under one label ({error}) Give the objects "
                    "reprs that differ, or tune over names and look the objects up in the objective."
                ) from None

    def encode_value(self, name: str, value: Any) -> Any:
        """Return one parameter's value as JSON."""
        if name not in self._choices:
            if not is_number(value):  # Another opener has added this choice.
                return to_json(value)
            return int(value) if isinstance(value, Integral) else to_json(float(value))
        position = self._choices[name].index(value)
        return to_json(value) if position is None else self._stored[name][position]

    def text_of(self, table: Table) -> tuple[str, str]:
        """Return the key under which a table is stored, and its JSON."""
        text = json.dumps(table.to_json(self.encode_value), separators=(",", ":"))
        table.key = hashlib.sha256(text.encode()).hexdigest()
        return table.key, text

    def key_of(self, table: Table) -> str:
        """Return the key alone, which is worked out only once."""
        return table.key or self.text_of(table)[0]

    def encode(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return a setting as JSON."""
        return {name: self.encode_value(name, value) for name, value in params.items()}

    def decode_value(self, name: str, stored: Any) -> Any:
        """Return one parameter's stored value, as the space's own object if it still has that choice."""
        value = from_json(stored)
        if name in self._matches and (position := self._matches[name].index(value)) is not None:
            return self._choices[name].values[position]
        if name in self._ordinals and is_number(value):
            return self._ordinals[name].get(value, value)
        return value

    def decode(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Undo `encode`."""
        return {name: self.decode_value(name, value) for name, value in stored.items()}


def setting_key(params: Mapping[str, Any]) -> str:
    """Return a short name for a setting, the same in every run."""
    return _digest(json.dumps({name: to_json(value) for name, value in params.items()}, sort_keys=True))
