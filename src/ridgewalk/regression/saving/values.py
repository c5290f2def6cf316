"""The kinds of value in a model file. Each is written as JSON, and checked when it is read back."""

import base64
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgewalk.regression.bases.functions import NUMPY_FUNCTIONS, numpy_name
from ridgewalk.regression.extended import Array

_LONGEST_LIST = 64  # A larger array is packed, in half the characters.


@dataclass(frozen=True)
class Kind:
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]
    made: type | None = None  # The class of a record.


def checked(convert: Callable[[Any], Any], valid: Callable[[Any], bool], what: str) -> Kind:
    def read(value: Any) -> Any:
        if not valid(value):
            raise ValueError(f"{str(value)[:40]} is not {what}")
        return convert(value)

    return Kind(convert, read)


def whole(least: int = 0, most: int = 2**62) -> Kind:
    what = f"a whole number from {least} to {most}"
    return checked(int, lambda v: type(v) is int and least <= v <= most, what)


def one_of(*options: str | None) -> Kind:
    return checked(lambda v: v, lambda v: v in options, f"one of {options}")


def optional(kind: Kind) -> Kind:
    return Kind(lambda v: None if v is None else kind.write(v), lambda v: None if v is None else kind.read(v))


def each(kind: Kind) -> Kind:
    listed = checked(list, lambda v: isinstance(v, list), "a list")
    return Kind(lambda v: list(map(kind.write, v)), lambda v: tuple(map(kind.read, listed.read(v))))


FLAG = checked(bool, lambda v: isinstance(v, bool), "true or false")
TEXT = checked(str, lambda v: isinstance(v, str), "text")
NUMBER = checked(float, lambda v: type(v) in (int, float), "a number")
SIZE = checked(float, lambda v: type(v) in (int, float) and v >= 0, "a number from 0")
FUNCTION = Kind(numpy_name, NUMPY_FUNCTIONS.__getitem__)


def write_array(array: Array) -> dict[str, Any]:
    # BLAS rounds by the layout in memory, so keeping it keeps predictions the same to the last bit.
    written: dict[str, Any] = {"shape": list(array.shape), "order": "F" if array.flags.fnc else "C"}
    if array.size <= _LONGEST_LIST and np.isfinite(array).all():
        return written | {"values": array.ravel().tolist()}
    upper = array.ndim == 2 and len(array) <= array.shape[1] and not np.tril(array, -1).any()
    numbers = array[~np.tri(*array.shape, k=-1, dtype=bool)] if upper else array  # type: ignore[call-overload]
    text = base64.b64encode(numbers.astype("<f8").tobytes()).decode()
    return written | {"upper" if upper else "packed": text}


def read_array(written: Mapping[str, Any], dtype: type = float) -> Array:
    shape = each(whole()).read(written["shape"])
    if "values" in written:
        numbers = np.array(written["values"], dtype=float)
    else:
        numbers = np.frombuffer(base64.b64decode(written.get("upper") or written["packed"]), "<f8")
    if "upper" in written:
        rows, columns = shape
        if not (rows <= columns and len(numbers) == rows * columns - rows * (rows - 1) // 2):
            raise ValueError("a triangle does not have its shape")
        numbers, triangle = np.zeros(shape), numbers
        numbers[~np.tri(rows, columns, k=-1, dtype=bool)] = triangle
    return np.array(numbers.reshape(shape), dtype=dtype, order=one_of("C", "F").read(written["order"]))


def array(dimensions: int, dtype: type = float, *, finite: bool = True) -> Kind:
    def read(written: Mapping[str, Any]) -> Array:
        values = read_array(written, dtype)
        if values.ndim != dimensions or (finite and not np.isfinite(values).all()):
            raise ValueError(f"an array is not finite, or not of {dimensions} dimensions")
        return values

    return Kind(write_array, read)


def _write_setting(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, np.ndarray):
        return {"array": write_array(value)} if value.dtype.kind == "f" else _write_setting(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return {"number": str(value)}
    if isinstance(value, Mapping):
        return {"by_name": {name: _write_setting(item) for name, item in value.items()}}
    if callable(value):
        return {"function": FUNCTION.write(value)}
    plain = value is None or isinstance(value, str | int | float)
    return value if plain else list(map(_write_setting, value))


def _read_setting(value: Any) -> Any:
    match value:
        case {"array": written}:
            return read_array(written)
        case {"number": text}:
            return float(text)
        case {"function": name}:
            return FUNCTION.read(name)
        case dict():
            return {name: _read_setting(item) for name, item in value["by_name"].items()}
    return list(map(_read_setting, value)) if isinstance(value, list) else value


# Whatever a user may pass as an argument. The class that takes it checks it.
SETTING = Kind(_write_setting, _read_setting)
_LABEL = checked(_read_setting, lambda v: isinstance(v, str | int | float | dict), "a label")
LABEL = Kind(_write_setting, _LABEL.read)


def record(make: type, **keys: Kind | tuple[str, Kind]) -> Kind:
    """An object with these keys. A pair gives the attribute that holds a key, where their names differ."""
    pairs = {key: entry if isinstance(entry, tuple) else (key, entry) for key, entry in keys.items()}
    return Kind(
        lambda value: {key: kind.write(getattr(value, name)) for key, (name, kind) in pairs.items()},
        lambda written: make(**{name: kind.read(written[key]) for key, (name, kind) in pairs.items()}),
        make,
    )


def union(**options: Kind) -> Kind:
    """One of several records, told apart by the key "kind"."""
    names = {kind.made: name for name, kind in options.items()}

    def write(value: Any) -> Any:
        if (name := names.get(own := type(value))) is None:
            raise ValueError(f"{own.__name__} is not one of Ridgewalk's own bases, so it cannot be saved.")
        return {"kind": name, **options[name].write(value)}

    return Kind(write, lambda written: options[written["kind"]].read(written))
