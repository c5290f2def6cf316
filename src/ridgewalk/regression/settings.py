"""Checks of the settings that a user gives to a basis or an estimator."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from ridgewalk.regression.extended import Array


def require(valid: Any, name: str, value: Any, what: str) -> None:
    """Refuse a setting that is not `valid`, and say what it must be."""
    if not valid:
        raise ValueError(f"{name} must be {what}, not {value!r}.")


def require_flag(name: str, value: Any) -> None:
    require(isinstance(value, bool | np.bool_), name, value, "True or False")


def require_factor(name: str, value: Any) -> None:
    valid = isinstance(value, float | Real) and 0 <= float(value) < math.inf
    require(valid, name, value, "a number from 0, as it multiplies a penalty")


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def is_count(value: Any, least: int) -> bool:
    whole = isinstance(value, int | Integral) and not isinstance(value, bool | np.timedelta64)
    return whole and int(value) >= least


def is_positive(value: Any) -> bool:
    return (number := finite_array(value)).ndim == 0 and bool(number > 0)


def finite_array(value: Any) -> Array:
    """Return a setting as an array of floats, which is empty unless all entries are finite numbers."""
    try:
        # As a float, a NumPy date or duration is a count of whatever unit it happens to be stored in.
        array = np.asarray(value, dtype=float) if np.asarray(value).dtype.kind not in "mM" else np.empty(0)
    except (TypeError, ValueError):
        return np.empty(0)
    return array if np.isfinite(array).all() and not isinstance(value, str) else np.empty(0)
