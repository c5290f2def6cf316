"""What an objective returned, in the form in which it is recorded."""

from __future__ import annotations

import json
import math
import reprlib
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ridgewalk.goal import Goal
from ridgewalk.trial import State


@dataclass(frozen=True, slots=True)
class Result:
    """How a trial ended. It holds only numbers and text, so it can cross between any two processes."""

    state: State
    values: Mapping[str, float] = field(default_factory=dict)
    info: Any = None
    error: str | None = None
    traceback: str | None = None
    steps: tuple[tuple[float, float], ...] = ()
    # When it ended, if the run may learn of that only later.
    finished: datetime | None = None
    # Why no further trial should start.
    fault: str | None = None

    @classmethod
    def of_error(cls, error: BaseException) -> Result:
        """Return the failure that an exception stands for."""
        summary = "".join(traceback.format_exception_only(error)).strip()
        trace = "".join(traceback.format_exception(error)) if error.__traceback__ else None
        return cls(State.FAILED, error=summary, traceback=trace)

    def __str__(self) -> str:
        told = {**self.values, **({} if self.info is None else {"info": self.info})}
        return f"{self.state}, {self.error or told}"


def as_number(value: Any, what: str) -> float:
    """Return a number, or an array or tensor of one, as a float. None gives NaN."""
    if value is None:
        return math.nan
    if hasattr(value, "shape") and hasattr(value, "item"):
        if math.prod(value.shape) != 1:
            raise ValueError(
                f"{what} must be one number, not an array of shape {tuple(value.shape)}. Take its mean, say."
            )
        if hasattr(value, "filled"):  # A masked number's item() is an arbitrary one.
            value = value.astype(float).filled(math.nan)
        value = value.item()
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        remedy = (
            "Give several outcomes as a dict." if isinstance(value, list | tuple) else "Convert it to one."
        )
        raise TypeError(
            f"{what} must be a number, not the {type(value).__name__} {reprlib.repr(value)}. {remedy}"
        )
    try:
        return float(value)
    except OverflowError:
        return math.inf


def as_step(step: Any, value: Any) -> tuple[float, float]:
    """Return a user's step and score as numbers."""
    at, score = as_number(step, "A step"), as_number(value, "A score")
    if not math.isfinite(at):
        raise ValueError(f"A step must be a finite number, such as the epoch, not {step!r}.")
    return int(at) if at.is_integer() else at, score


def merge_info(items: dict[str, Any], info: Any) -> Any:
    """Merge items into a trial's info. If that is not a dict, it is put under the key "info"."""
    if not items or info is None:
        return items or info
    return items | (info if isinstance(info, dict) else {"info": info})


def is_result(value: Any) -> bool:
    """Say whether a value is meant as a result: a number, a dict or an exception, but not None or a model."""
    try:
        if not isinstance(value, Mapping | BaseException):
            as_number(value, "A result")
    except (TypeError, ValueError):
        return False
    return value is not None


def as_json(info: Any, what: str, *, lenient: bool = False) -> Any:
    """Return `info` as it would come back from storage, so that every kind of study agrees."""

    def convert(item: Any) -> Any:
        if hasattr(item, "tolist"):
            return item.tolist()
        if lenient:
            return str(item)
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return None if info is None else json.loads(json.dumps(info, default=convert))
    except (TypeError, ValueError, RecursionError) as error:
        if lenient:
            return reprlib.repr(info)
        raise TypeError(f"{what} must be JSON, but {error}. Use dicts, lists, numbers and text.") from None


def _outcomes_and_info(goal: Goal, told: Mapping[Any, Any], lenient: bool) -> tuple[dict[str, float], Any]:
    values, others, info = {}, {}, told.get("info")
    for name, value in told.items():
        try:
            if not isinstance(name, str):
                raise TypeError(f"An outcome's name must be some text, not {name!r}.")
            if name != "info":
                values[name] = as_number(value, f"The outcome {name!r}, unless it goes under 'info',")
        except (TypeError, ValueError):
            if not lenient or name in goal.outcomes:
                raise
            others[str(name)] = value
    return values, as_json(merge_info(others, info), "'info'", lenient=lenient)


def finite_outcomes(told: Mapping[Any, Any]) -> dict[str, float]:
    """Return those of a dict's items that can be stored as outcomes."""
    outcomes = {}
    for name, value in told.items():
        with suppress(TypeError, ValueError):
            if isinstance(name, str) and name != "info" and math.isfinite(number := as_number(value, name)):
                outcomes[name] = number
    return outcomes


def read_info(goal: Goal, told: Any) -> Any:
    """Return the info in an objective's value, even if its outcomes are invalid."""
    if not isinstance(told, Mapping):
        return None
    return _outcomes_and_info(goal, {k: v for k, v in told.items() if k not in goal.outcomes}, True)[1]


def read_result(goal: Goal, told: Any, *, stopped: bool = False, lenient: bool = False) -> Result:
    """Return the result that a user's value stands for, or raise TypeError or ValueError.

    A `stopped` trial needs only its objective. With `lenient`, an extra outcome that is not a number goes
    under "info", and anything that is not JSON is kept as text. During a run nobody can correct the value,
    and it may have cost hours.
    """
    if isinstance(told, BaseException):
        return Result.of_error(told)
    needed = list(goal.directions) if stopped else goal.outcomes
    if not isinstance(told, Mapping):
        if len(needed) > 1 and isinstance(told, list | tuple):
            raise _lacking(needed, told)
        number = as_number(told, "A result")
        if not math.isfinite(number):
            return Result(State.FAILED, error=f"The result was {told}.")
        if len(needed) > 1:
            raise _lacking(needed, told)
        told = {needed[0]: number}
    values, info = _outcomes_and_info(goal, told, lenient)
    finite = {name: value for name, value in values.items() if math.isfinite(value)}
    for name in needed:
        if name in values and name not in finite:
            return Result(State.FAILED, finite, info, error=f"The outcome {name!r} was {told[name]}.")
    if any(name not in values for name in needed):
        raise _lacking(needed, told)
    return Result(State.STOPPED if stopped else State.COMPLETE, finite, info)


def _lacking(needed: list[str], told: Any) -> ValueError:
    names = ", ".join(map(repr, needed))
    return ValueError(f"A result must be a dict with a number for {names}, not {reprlib.repr(told)}.")
