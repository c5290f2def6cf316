"""Calling the objective for one trial, in whatever process that happens."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ridgewalk.errors import RidgewalkError
from ridgewalk.execution.result import Result, as_number, read_result
from ridgewalk.goal import Goal
from ridgewalk.trial import State, Trial

ONE_OBJECTIVE_ONLY = (
    "Early stopping needs one objective, but this study has several. "
    "Return all outcomes at the end, or keep one objective and put limits= on the others."
)

_current: ContextVar[Trial] = ContextVar("ridgewalk_trial")


def current_trial() -> Trial:
    """Return the trial that `optimize` is running here. Call it inside the objective, on any worker."""
    try:
        return _current.get()
    except LookupError:
        raise RidgewalkError("current_trial() works only inside an objective that optimize runs.") from None


class Rule(Protocol):
    """Judges a trial by its scores so far."""

    def should_stop(self, steps: Sequence[tuple[float, float]]) -> bool: ...


@dataclass(frozen=True, slots=True)
class Task:
    """What differs from trial to trial. `picks` holds the position of each choice."""

    trial: Trial
    picks: Mapping[str, int]
    rule: Rule | None


@dataclass(frozen=True, slots=True)
class Job:
    """What all trials share.

    The choices travel with the objective, so that on a worker both still refer to the same objects.
    """

    objective: Callable[[dict[str, Any]], Any]
    goal: Goal
    choices: Mapping[str, Sequence[Any]]

    def run(self, task: Task) -> Result:
        """Return the trial's result, a failure included. Raise only where no trial could work."""
        picked = {name: self.choices[name][position] for name, position in task.picks.items()}
        trial = replace(task.trial, params=task.trial.params | picked)
        steps: list[tuple[float, float]] = []
        token = _current.set(trial)
        try:
            told = self.objective(trial.params)
            if not isinstance(told, Generator):
                return read_result(self.goal, told, lenient=True)
            with closing(told):
                if self.goal.objective is not None:
                    return replace(self._follow(told, task.rule, steps), steps=tuple(steps))
        except Exception as error:
            return replace(Result.of_error(error), steps=tuple(steps))
        finally:
            _current.reset(token)
        raise ValueError(ONE_OBJECTIVE_ONLY)

    def _follow(
        self, scores: Generator[Any, None, Any], rule: Rule | None, steps: list[tuple[float, float]]
    ) -> Result:
        """Run a generator until it ends, diverges or should stop, and note its scores in `steps`."""
        for step, told in enumerate(scores, start=1):
            score = as_number(told.get(self.goal.objective) if isinstance(told, Mapping) else told, "A score")
            if not math.isfinite(score):
                break
            steps.append((step, score))
            if rule is not None and rule.should_stop(steps):
                return read_result(self.goal, told, stopped=True, lenient=True)
        else:
            if not steps:
                return Result(State.FAILED, error="The objective yielded no score.")
        return read_result(self.goal, told, lenient=True)
