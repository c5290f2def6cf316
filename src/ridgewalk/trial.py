"""The record of one trial."""

from __future__ import annotations

import copy
import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

T = TypeVar("T")


class State(StrEnum):
    """A trial's state, which equals "running", "complete", "failed", "stopped", "cancelled" or "lost"."""

    RUNNING = "running"
    COMPLETE = "complete"
    FAILED = "failed"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    LOST = "lost"

    @property
    def has_result(self) -> bool:
        """Whether the trial has a result, which is so if it is complete, failed or stopped."""
        return self in (State.COMPLETE, State.FAILED, State.STOPPED)


def add_step(steps: list[tuple[float, float]], step: float, score: float) -> None:
    """Append a score, and drop any at that step or later, as after a return to a checkpoint."""
    steps[bisect_left(steps, (step,)) :] = [(step, score)]


def last_step(steps: Sequence[tuple[float, float]]) -> float:
    """Return the last step of a learning curve, counted from 1 even if the curve counts from 0."""
    return steps[-1][0] + (steps[0][0] == 0)


class _CopiedField(Generic[T]):
    """A descriptor that copies on every read, so a caller gets a plain dict but cannot edit the trial."""

    def __init__(self, duplicate: Callable[[Any], T], default: object) -> None:
        self._duplicate = duplicate
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._slot = f"_{name}"

    def __get__(self, trial: object, owner: type) -> T:
        if trial is None:  # The dataclass decorator reads the field's default from the class.
            return cast(T, self._default)
        return self._duplicate(trial.__dict__[self._slot])

    def __set__(self, trial: object, value: T) -> None:
        trial.__dict__[self._slot] = self._duplicate(value)


class _Layout(Protocol):
    """Converts a setting between dotted names and the nested dicts in which the space was written."""

    def nest(self, params: Mapping[str, Any], constants: Mapping[str, Any]) -> dict[str, Any]: ...

    def flatten(self, params: Mapping[str, Any]) -> dict[str, Any]: ...


class _ParamsField(_CopiedField[dict[str, Any]]):
    """The descriptor of `params`, which nests them as the space is nested and adds the constants."""

    def __get__(self, trial: Any, owner: type) -> dict[str, Any]:
        if trial is None or (trial.layout is None and not trial.constants):
            return super().__get__(trial, owner)
        if trial.layout is None:
            return {**trial.flat_params, **trial.constants}
        return cast(_Layout, trial.layout).nest(trial.flat_params, trial.constants)


@dataclass(frozen=True)
class Trial:
    """One setting of the parameters, and its result.

    A trial is an immutable snapshot, so `Study.tell` returns a new one.

    Attributes
    ----------
    number
        Its position in the study, counted from 0.
    params
        The active parameters' values and the constants, nested as the space is.
    constants
        The constants that it ran with, by dotted name.
    state
        Whether it is running, or how it ended.
    value
        The objective's value, or None without a result or with several objectives.
    values
        Every outcome by name. An unnamed objective is called "value".
    info
        What `set_info` stored, merged with the "info" of its result or of its latest score.
    error
        Why it failed or was lost.
    steps
        Its intermediate scores, as (step, value).
    started, finished
        Times in UTC.
    traceback
        Where the objective raised its error.
    added
        Whether it came from `add` or `add_running`, and so does not count toward `trials=`.
    retry_of
        The number of the lost or interrupted trial whose settings it tries again.
    replaced
        The trial as it stood before each correction of its result, oldest first.
    worker
        The worker that ran it, counted from 0.
    """

    number: int
    params: _ParamsField = _ParamsField(dict, ())
    state: State = State.RUNNING
    # The type has Any in place of None, so that a type checker accepts `best.value` as a number.
    value: float | Any = None
    values: _CopiedField[dict[str, float]] = _CopiedField(dict, ())
    info: _CopiedField[Any] = _CopiedField(copy.deepcopy, None)
    error: str | None = None
    steps: tuple[tuple[float, float], ...] = field(default=(), repr=False)
    started: datetime | None = field(default=None, repr=False)
    finished: datetime | None = field(default=None, repr=False)
    traceback: str | None = field(default=None, repr=False)
    added: bool = field(default=False, repr=False)
    retry_of: int | None = field(default=None, repr=False)
    replaced: tuple[Trial, ...] = field(default=(), repr=False)
    worker: int = field(default=0, repr=False, compare=False)
    constants: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # Its number of steps each time that it was resumed, and the time at which it was last resumed.
    resumed_from: Sequence[int] = field(default=(), repr=False, compare=False)
    resumed: datetime | None = field(default=None, repr=False, compare=False)
    # Its duration before it was last resumed.
    earlier_seconds: float = field(default=0.0, repr=False, compare=False)
    # How many times it was resumed after a pause, as opposed to a loss.
    continued: int = field(default=0, repr=False, compare=False)
    # Once a study pauses trials, the number of steps at which this one pauses or paused, or 0 if it does not.
    pause_at: int | None = field(default=None, repr=False, compare=False)
    # The call of optimize that runs it. A trial from ask() has none, so it is never lost.
    runner: str | None = field(default=None, repr=False, compare=False)
    # The key of the start= setting or the enqueued setting that it tries.
    start_key: str | None = field(default=None, repr=False, compare=False)
    # Whether its settings break the latest allow= rule. This is stored because the rule cannot be.
    forbidden: bool = field(default=False, repr=False, compare=False)
    # The Ordinal parameters whose lists lacked its values when it ran, or None if that was not recorded.
    unlisted: Sequence[str] | None = field(default=None, repr=False, compare=False)
    # The last answer of should_stop.
    stopping: bool = field(default=False, repr=False, compare=False)
    # The proposer's state as JSON, such as the hyperparameters from which its next fit starts.
    memo: Any = field(default=None, repr=False, compare=False)

    # These three are not stored: the history derives them from the study.
    layout: _Layout | None = field(default=None, repr=False, compare=False)
    root: Path | None = field(default=None, repr=False, compare=False)
    first_attempt: Trial | None = field(default=None, repr=False, compare=False)

    def __hash__(self) -> int:
        return hash((self.number, self.started))

    @property
    def flat_params(self) -> dict[str, Any]:
        """The active parameters' values by dotted name, without the constants."""
        given = vars(self)["_params"]
        flat = dict(given) if self.layout is None else self.layout.flatten(given)
        for name in self.constants:
            flat.pop(name, None)
        return flat

    @property
    def folder(self) -> Path:
        """The folder for its checkpoints, which a retry inherits. A running trial creates it on first use."""
        folder = self.folder_path
        # This is tried twice, because another run that ends may delete the empty parent folder meanwhile.
        for _ in range(2 if self.state is State.RUNNING else 0):
            with suppress(FileNotFoundError):
                folder.mkdir(parents=True, exist_ok=True)
        return folder

    @property
    def folder_path(self) -> Path:
        """The path of its folder, which is not created."""
        first = self.first_attempt or self
        if self.root is None or first.started is None:
            raise ValueError("Only a trial of a study has a folder.")
        # With the time in the name, a new study at the same path does not load an old one's checkpoints.
        return self.root / f"trial-{first.number:04}-{first.started:%Y%m%d-%H%M%S-%f}"

    @property
    def duration(self) -> float | None:
        """The seconds for which it ran, or None while it runs or where it was lost.

        They include the time to start a worker, but not pauses or any attempt that was lost.
        """
        # A lost trial is finished when its loss is noticed, which may be days later.
        if self.started is None or self.finished is None or self.state is State.LOST:
            return None
        return self.earlier_seconds + (self.finished - (self.resumed or self.started)).total_seconds()

    @property
    def runs_in_legs(self) -> bool:
        """Whether it pauses at rungs, in place of being stopped early."""
        return bool(self.pause_at or self.continued)

    def cost(self, unit: str | None) -> float:
        """Return what it has cost so far in "seconds", "steps" or an outcome, or NaN if that is unknown."""
        measured = {} if self.added else {"seconds": self.duration, "steps": len(self.steps) or None}
        cost = {**measured, **self.values}.get(unit or "")
        return math.nan if cost is None or cost < 0 else float(cost)

    def steps_with(self, *more: Sequence[float]) -> tuple[tuple[float, float], ...]:
        """Return its steps with further (step, score) pairs added."""
        steps = list(self.steps)
        for step, score in more:
            add_step(steps, step, score)
        return tuple(steps)

    def changed(self, fields: Mapping[str, Any]) -> Trial:
        """Return a copy with new values for some fields, as dataclasses.replace does but faster."""
        trial = object.__new__(Trial)
        vars(trial).update(vars(self))
        for name, value in fields.items():
            object.__setattr__(trial, name, value)
        return trial
