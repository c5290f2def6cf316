"""A trial while its objective runs: the scores and notes that it reports, and whether it should stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from itertools import accumulate
from typing import Any, Protocol, SupportsFloat

from ridgewalk.errors import RidgewalkError
from ridgewalk.execution.result import Result, as_json, as_step, finite_outcomes, merge_info
from ridgewalk.goal import Goal
from ridgewalk.trial import MAX_STEPS, Trial, add_step

ONE_OBJECTIVE_ONLY = (
    "Early stopping needs one objective, but this study has several. "
    "Return all outcomes at the end, or keep one objective and put limits= on the others."
)

# Takes a trial's number, and a new "step" or its latest "info".
Report = Callable[[int, dict[str, Any]], object]

_current: ContextVar[LiveTrial] = ContextVar("ridgewalk_trial")
# The objective's own threads find their trial here, since they do not inherit its context.
_running: set[LiveTrial] = set()


class Rule(Protocol):
    """A stopping rule. It is given the best score so far, so that it need not scan the steps."""

    def should_stop(self, steps: Sequence[tuple[float, float]], best: float | None = None) -> bool: ...


class LiveTrial:
    """Passes on each report as it comes, and keeps them all for the result."""

    def __init__(self, trial: Trial, study: bytes, goal: Goal, rule: Rule | None, report: Report) -> None:
        self.trial, self.study, self.goal, self._rule, self._report = trial, study, goal, rule, report
        self.steps = list(trial.steps)
        self._better = max if -1 in goal.signs.values() else min
        # The best score up to each step.
        self._bests = list(accumulate((score for _, score in self.steps), self._better))
        # Notes from set_info accumulate, while the info that came with a score is replaced by the next.
        self._notes: dict[str, Any] = trial.info if isinstance(trial.info, dict) else {}
        self._info: Any = None if self._notes else trial.info
        # The outcomes of its last step before this attempt, which are its result if it has none left to take.
        self.earlier_outcomes = {goal.outcomes[0]: self.steps[-1][1]} if self.steps else {}
        # The last answer of should_stop.
        self.stopping = False

    def is_named_by(self, trial: Trial | int, study: bytes) -> bool:
        """Say whether a trial or a number that was passed to a study refers to this trial."""
        if isinstance(trial, Trial):
            return (trial.number, trial.started) == (self.trial.number, self.trial.started)
        return (trial, study) == (self.trial.number, self.study)

    def score(self, step: float, score: float, told: Any = None) -> bool:
        """Report a score with any outcomes `told`, and say whether to stop.

        A score that is not finite, or is past the limit on steps, is not kept and stops the trial.
        """
        if self.goal.objective is None:
            raise ValueError(ONE_OBJECTIVE_ONLY)
        if not math.isfinite(score) or len(self.steps) >= MAX_STEPS:
            return True
        add_step(self.steps, step, score)
        del self._bests[len(self.steps) - 1 :]
        self._bests.append(best := self._better([*self._bests[-1:], score]))
        more = {"outcomes": finite_outcomes(told)} if isinstance(told, Mapping) else {}
        self._report(self.trial.number, {"step": (step, score), **more})
        return self.is_at_rung or (self._rule is not None and bool(self._rule.should_stop(self.steps, best)))

    @property
    def is_at_rung(self) -> bool:
        """Whether the trial has reached the step at which it pauses."""
        return len(self.steps) >= (self.trial.pause_at or math.inf)

    def note(self, info: Any) -> None:
        """Report the info that came with a score. Later info replaces it."""
        if info is not None and info != self._info:
            self._info = info
            self._report(self.trial.number, {"info": merge_info(self._notes, info)})

    def add_notes(self, notes: dict[str, Any]) -> None:
        """Report notes by key, and keep the earlier notes under other keys."""
        self._notes = self._notes | notes
        if isinstance(self._info, dict):
            self._info = self._info | notes
        self._report(self.trial.number, {"info": merge_info(self._notes, self._info)})

    def complete(self, result: Result) -> Result:
        """Return a result with all that was reported."""
        info = merge_info(self._notes, self._info if result.info is None else result.info)
        return replace(result, steps=tuple(self.steps), info=info)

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


def is_running(study: bytes) -> bool:
    """Say whether any objective of a study is running in this process."""
    return any(live.study == study for live in list(_running))


def current(caller: str) -> LiveTrial:
    """Return the trial whose objective, or one of whose threads, has made this call."""
    if (live := _current.get(None)) is not None:
        return live
    if len(running := list(_running)) == 1:
        return running[0]
    if running:
        raise RidgewalkError(
            f"{caller} cannot tell which of this process's trials this thread works for. "
            "Start the thread's function through contextvars.copy_context().run."
        )
    raise RidgewalkError(
        f"{caller} works only inside an objective that optimize runs. "
        "For a trial from ask, use study.should_stop and study.tell."
    )


def current_trial() -> Trial:
    """Return the trial that `optimize` is running here, as it stood when the objective was called.

    Its `steps` are empty unless it is resumed.
    """
    return current("current_trial()").trial


def should_stop(step: float, value: SupportsFloat, *, last: bool = False) -> bool:
    """Record the running trial's score at a step, and say whether to give it up.

    Call it anywhere inside the objective, on any worker. After True, return the last score: the trial is
    recorded as stopped.

    Parameters
    ----------
    step
        How far the trial has come, such as the epoch. An earlier step than the last replaces the later ones.
    value
        The score that is being optimized. NaN and infinity give True.
    last
        The trial has no step left to take, so it is complete however poor its score.
    """
    live = current("should_stop()")
    live.stopping = live.score(*as_step(step, value)) and not last
    return live.stopping


def set_info(**items: Any) -> None:
    """Store JSON values in the running trial's `info` at once, such as a run's id.

    Other keys stay, and the result's own "info" is added to them.
    """
    current("set_info()").add_notes(as_json(items, "Info", lenient=True))
