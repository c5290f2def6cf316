"""Calling the objective for one trial, in whatever process that happens."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ridgewalk.execution.live import ONE_OBJECTIVE_ONLY, LiveTrial, Report, Rule
from ridgewalk.execution.lookahead import has_more
from ridgewalk.execution.report_log import ReportLog
from ridgewalk.execution.result import Result, as_number, is_result, read_info, read_result
from ridgewalk.goal import Goal
from ridgewalk.space.layout import Layout
from ridgewalk.trial import State, Trial


class MachineFault(Exception):
    """An objective raises this to end the run when the machine is at fault, and not the trial's settings.

    Without a result in `told`, the next run repeats the trial.
    """

    def __init__(self, cause: str, told: Any = None) -> None:
        super().__init__(cause)
        self.told = told


@dataclass(frozen=True, slots=True)
class Task:
    """What differs from trial to trial. `picks` holds the position of each choice."""

    trial: Trial
    picks: Mapping[str, int]
    rule: Rule | None


@dataclass(frozen=True, slots=True)
class Job:
    """What all trials share.

    The choices and constants travel with the objective, so that on a worker they are still its objects.
    """

    objective: Callable[[dict[str, Any]], Any]
    goal: Goal
    choices: Mapping[str, Sequence[Any]]
    layout: Layout
    study: bytes
    keeps_log: bool
    resumable: bool

    def run(
        self, task: Task, report: Report, failures: tuple[type[BaseException], ...] = (Exception,)
    ) -> Result:
        """Return the result. An error among `failures` fails the trial. Raise only if no trial could work."""
        picked = {name: self.choices[name][position] for name, position in task.picks.items()}
        shape = {} if self.layout.is_plain else {"layout": self.layout, "constants": self.layout.constants}
        trial = task.trial.changed({"params": task.trial.params | picked, **shape})
        if not self.keeps_log:
            return self._attempt(LiveTrial(trial, self.study, self.goal, task.rule, report), failures)
        log = ReportLog(trial)

        def log_and_report(number: int, update: dict[str, Any]) -> None:
            log.write(update)
            report(number, update)

        # Even a trial that is new to the run may have begun before, on a Dask worker that died.
        trial, result = log.read() if self.resumable else (trial, None)
        if trial.steps and not log.may_have_checkpoint():
            trial = trial.changed({"steps": ()})
        for step in trial.steps if trial.steps != task.trial.steps else ():
            report(trial.number, {"step": step})
        live = LiveTrial(trial, self.study, self.goal, task.rule, log_and_report)
        if trial.steps:
            live.earlier_outcomes = log.last_outcomes() | live.earlier_outcomes
        result = self._attempt(live, failures) if result is None else live.complete(result)
        if self.resumable:
            log.end(result)
        return result

    def _attempt(self, live: LiveTrial, failures: tuple[type[BaseException], ...]) -> Result:
        try:
            with live.running():
                result = self._call(live)
        except MachineFault as fault:
            untried = Result(State.CANCELLED, error=str(fault))
            result = replace(
                untried if fault.told is None else self._read(fault.told, live), fault=str(fault)
            )
        except failures as error:
            result = Result.of_error(error)
        if result is None:
            raise ValueError(ONE_OBJECTIVE_ONLY)
        return live.complete(result)

    def _call(self, live: LiveTrial) -> Result | None:
        told = self.objective(live.trial.params)
        if not isinstance(told, Generator):
            return self._read(told, live)
        with closing(told):
            return None if self.goal.objective is None else self._follow(told, live)

    def _read(self, told: Any, live: LiveTrial) -> Result:
        try:
            return read_result(self.goal, told, stopped=live.stopping, lenient=True)
        except (TypeError, ValueError):
            live.note(read_info(self.goal, told))  # It may be what explains the failure.
            raise

    def _follow(self, scores: Generator[Any, None, Any], live: LiveTrial) -> Result:
        """Run a generator until it ends, diverges or should stop."""
        # A trial that was lost or paused after its last step yields nothing more.
        told: Any = live.earlier_outcomes or None
        warned = False
        for step in itertools.count(len(live.steps) + 1):
            try:
                told = next(scores)
            except StopIteration as end:
                if is_result(end.value):
                    told = self._merged(told, end.value)
                elif step == 1:
                    return Result(State.FAILED, error="The objective yielded no score.")
                break
            live.note(read_info(self.goal, told))
            score = as_number(told.get(self.goal.objective) if isinstance(told, Mapping) else told, "A score")
            if not math.isfinite(score):
                break
            poor = live.score(step, score, told)
            # If it is unknown whether this step was the last, the generator gets one more step to show it. A
            # pause does not need that, since a resumed trial shows it anyway.
            if poor and (warned or live.is_at_rung if (more := has_more(scores)) is None else more):
                live.stopping = True
                break
            warned = poor
        return self._read(told, live)

    def _merged(self, yielded: Any, returned: Any) -> Any:
        """Merge a generator's return value with the outcomes that only its last yield has."""
        if yielded is None or isinstance(returned, BaseException):
            return returned
        first, second = (
            v if isinstance(v, Mapping) else {self.goal.objective: v} for v in (yielded, returned)
        )
        return {**first, **second}
