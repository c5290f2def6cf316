"""A trial while its objective runs: the scores and notes that it reports, and whether it should stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Protocol

from ridgewalk.errors import RidgewalkError
from ridgewalk.execution.result import Result
from ridgewalk.trial import Trial, add_step

# Takes a trial's number, and a new "step" or its latest "info".
Report = Callable[[int, dict[str, Any]], None]

_current: ContextVar[LiveTrial] = ContextVar("ridgewalk_trial")
# For the objective's own threads, which do not inherit its context.
_running: set[LiveTrial] = set()


class Rule(Protocol):
    """Judges a trial by its scores so far."""

    def should_stop(self, steps: Sequence[tuple[float, float]]) -> bool: ...


class LiveTrial:
    """Passes on each report as it comes, and keeps them all for the result."""

    def __init__(self, trial: Trial, study: bytes, rule: Rule | None, report: Report) -> None:
        self.trial, self._study, self._rule, self._report = trial, study, rule, report
        self.steps: list[tuple[float, float]] = []
        self._info: Any = None
        # The last answer of should_stop.
        self.stopping = False

    def is_named_by(self, trial: Trial | int, study: bytes) -> bool:
        """Say whether this is the trial that a call on some study means."""
        if isinstance(trial, Trial):
            return (trial.number, trial.started) == (self.trial.number, self.trial.started)
        return (trial, study) == (self.trial.number, self._study)

    def score(self, step: float, score: float) -> bool:
        """Report a score, and say whether the trial should stop. One that is not finite says so."""
        if not math.isfinite(score):
            return True
        add_step(self.steps, step, score)
        self._report(self.trial.number, {"step": (step, score)})
        return self._rule is not None and bool(self._rule.should_stop(self.steps))

    def note(self, info: Any) -> None:
        """Report the JSON that the trial keeps unless later JSON replaces it."""
        if info is not None and info != self._info:
            self._info = info
            self._report(self.trial.number, {"info": info})

    def complete(self, result: Result) -> Result:
        """Return a result with all that was reported."""
        return replace(
            result, steps=tuple(self.steps), info=self._info if result.info is None else result.info
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this the current trial inside the block."""
        token = _current.set(self)
        _running.add(self)
        try:
            yield
        finally:
            _running.discard(self)
            _current.reset(token)


def find(trial: Trial | int, study: bytes) -> LiveTrial | None:
    """Return a trial of a study if its objective is running in this process."""
    return next((live for live in list(_running) if live.is_named_by(trial, study)), None)


def current_trial() -> Trial:
    """Return the trial that `optimize` is running here. Call it inside the objective, on any worker."""
    try:
        return _current.get().trial
    except LookupError:
        raise RidgewalkError("current_trial() works only inside an objective that optimize runs.") from None
