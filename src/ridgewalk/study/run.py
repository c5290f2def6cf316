"""The loop of optimize: start trials while there is room, and store each result as it comes."""

from __future__ import annotations

import inspect
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from ridgewalk.errors import AllFailed, RidgewalkError, StorageError
from ridgewalk.execution.live import ONE_OBJECTIVE_ONLY
from ridgewalk.execution.pools import Pool
from ridgewalk.execution.report_log import ReportLog, remove_empty_folders
from ridgewalk.execution.result import Result
from ridgewalk.execution.spool import Tail
from ridgewalk.execution.task import Job, Task
from ridgewalk.space import Choice
from ridgewalk.storage import runners
from ridgewalk.study import arguments
from ridgewalk.study.dispatch import Dispatcher
from ridgewalk.study.plan import RunPlan
from ridgewalk.study.progress import Progress, log_trial, progress_display
from ridgewalk.study.recorder import Recorder
from ridgewalk.study.scheduler import TrialScheduler
from ridgewalk.trial import MAX_STEPS, TOO_MANY_STEPS, State, Trial

FAILURES_BEFORE_GIVING_UP = 10
_POLL_SECONDS = 0.1
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the call. The warning is shown for every run."""
    frame = sys._getframe()
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    module = frame.f_globals.get("__name__")
    warnings.warn_explicit(message, UserWarning, frame.f_code.co_filename, frame.f_lineno, module)


def optimize(scheduler: TrialScheduler, objective: Callable[[dict[str, Any]], Any], plan: RunPlan) -> None:
    """Run trials until the plan is met."""
    with scheduler.ledger.reading():
        goal, space = scheduler.definition.goal, scheduler.definition.space
    if goal.objective is None and inspect.isgeneratorfunction(objective):
        raise ValueError(ONE_OBJECTIVE_ONLY)
    plan.check_cost(goal.cost)
    if scheduler.ledger.in_transaction:
        raise ValueError("optimize stores each result as it comes, so call it outside study.transaction().")
    _ = scheduler.asking_proposer
    choices = {name: kind for name, kind in space.parameters.items() if isinstance(kind, Choice)}
    values = {name: kind.values for name, kind in choices.items()}
    is_stored = scheduler.ledger.journal is not None
    # Only a log of its reports keeps the limited outcomes of a trial that was paused at its last step.
    keeps_log = is_stored or (plan.resumable and bool(goal.limits))
    job = Job(objective, goal, values, space.layout, scheduler.token, keeps_log, plan.resumable)
    with (
        closing(scheduler.ledger),
        closing(Recorder(scheduler.ledger)) as recorder,
        closing(plan.pool(job, recorder.report)) as pool,
        runners.running(scheduler.ledger.journal) as runner,
        progress_display(plan.trials, plan.progress) as progress,
    ):
        run = _Run(scheduler, plan, choices, pool, recorder, runner, progress)
        run.run()
    if is_stored and scheduler.definition.folder is None:
        remove_empty_folders(scheduler.ledger.history.root)
    if remark := run.remark():
        warn(remark)


class _Run:
    """The state of one call of optimize."""

    def __init__(
        self,
        scheduler: TrialScheduler,
        plan: RunPlan,
        choices: dict[str, Choice],
        pool: Pool,
        recorder: Recorder,
        runner: str,
        progress: Progress,
    ) -> None:
        self._scheduler, self._ledger, self._plan = scheduler, scheduler.ledger, plan
        self._choices, self._pool, self._runner, self._progress = choices, pool, runner, progress
        self._recorder = recorder
        # The parameters that the objective was written for.
        self._names = set((scheduler.own or scheduler.definition).space.names)
        self._tails: dict[int, Tail] = {}
        # The worker of each trial that is under way.
        self._workers: dict[int, int] = {}
        self._dispatcher = Dispatcher(scheduler, plan, runner)
        self._deadline = time.monotonic() + (plan.timeout or math.inf)
        self._futures: dict[int, Future[Result]] = {}
        self._ended: SimpleQueue[int] = SimpleQueue()
        self._unstored: dict[int, Result] = {}
        self._started = 0
        # This lists the run's failures until a trial succeeds. Earlier runs' results do not count, or a
        # broken machine or a typo before a resume would use up the rest of the study's trials in moments.
        self._first_failures: list[Trial] | None = []
        # The error that ends the run, which is raised once the running trials have finished.
        self._fault: Exception | None = None

    def run(self) -> None:
        with self._ledger.reading() as history:
            alone = len(self._scheduler.runners_at_work()) == 1 and self._plan.workers in (None, 1)
            self._progress(history)
        try:
            if alone:  # This may be the rerun, on another machine, of a sequential study that was killed.
                self._adopt_lost_trials()
            while self._fill() or self._adopt_lost_trials():
                self._collect()
        except BaseException:
            self._salvage()
            raise
        if self._fault is not None:
            self._salvage()
            raise self._fault

    def _adopt_lost_trials(self) -> bool:
        """Find out whether other machines' trials still run, then fill the workers as `_fill` does."""
        if self._fault is None:
            with self._ledger.reading():
                others = self._scheduler.runners_at_work()
            runners.wait_for_heartbeats(others, self._ledger.journal, self._deadline)
        return self._fill()

    def _fill(self) -> bool:
        """Give every free worker a trial, and say whether any trial is under way."""
        while (
            len(self._futures) < (self._plan.workers or 1)
            and self._fault is None
            and self._ended.empty()  # A result is stored before anything else is done.
            and time.monotonic() < self._deadline
        ):
            try:
                task = self._ledger.atomically(self._claim)
                if task is None:
                    break
                self._started += 1
                number = task.trial.number
                self._workers[number] = task.trial.worker
                if self._pool.spool is not None:
                    self._tails[number] = self._pool.spool.tail(number)
                self._futures[number] = future = self._pool.submit(task)
                future.add_done_callback(lambda _, number=number: self._ended.put(number))  # type: ignore[misc]
            except Exception as error:
                self._fault = error
        return bool(self._futures)

    def _claim(self) -> Task | None:
        """Set the next trial running, if the plan leaves room for one."""
        scheduler = self._scheduler
        if changed := self._names ^ set(scheduler.definition.space.names):
            raise RidgewalkError(
                f"The study has been opened elsewhere with other parameters, such as {min(changed)!r}, which "
                "this objective may not use. Open it again with the space that you mean."
            )
        worker = min(set(range(len(self._workers) + 1)).difference(self._workers.values()))
        trial = self._dispatcher.next_trial(worker)
        return None if trial is None else self._task(trial)

    def _task(self, trial: Trial) -> Task:
        scheduler, params = self._scheduler, trial.flat_params
        places = {name: kind.index(params[name]) for name, kind in self._choices.items() if name in params}
        picks = {name: place for name, place in places.items() if place is not None}
        # A worker needs the rule only for a generator, and is spared the search's imports otherwise.
        has_rule = scheduler.definition.goal.objective is not None and self._ledger.history.has_curves
        has_rule = has_rule and not trial.runs_in_legs
        bare = {"params": params | dict.fromkeys(picks), "memo": None, "layout": None, "constants": {}}
        return Task(trial.changed(bare), picks, scheduler.stopping_rule() if has_rule else None)

    def _collect(self) -> None:
        """Wait for a trial to end, and store its result."""
        number = None
        while number is None:
            with suppress(Empty):  # Some systems deliver Ctrl-C only between waits.
                number = self._ended.get(timeout=_POLL_SECONDS)
            self._take_reports()
        if tail := self._tails.pop(number, None):
            tail.remove()
        try:
            self._unstored[number] = result = self._futures[number].result()
            if result.fault:
                raise RidgewalkError(result.fault)
        except Exception as error:
            self._fault = self._fault or error
        del self._futures[number], self._workers[number]
        try:
            for trial in self._store():
                self._review(trial)
        except Exception as error:
            self._fault = self._fault or error

    def _take_reports(self) -> None:
        for number, tail in self._tails.items():
            self._recorder.report(number, *tail.read())

    def _store(self) -> list[Trial]:
        def write() -> list[Trial]:
            trials = self._ledger.history.trials
            results = {n: _as_stopped(trials[n], result) for n, result in self._unstored.items()}
            return [
                self._scheduler.finish(n, result)
                for n, result in results.items()
                if not _is_recorded(trials[n], result, self._runner)
            ]

        self._recorder.flush()
        stored = self._ledger.atomically(write) if self._unstored else []
        self._unstored.clear()
        for trial in stored if self._ledger.journal and not self._plan.resumable else ():
            ReportLog(trial).remove()
        return stored

    def _review(self, trial: Trial) -> None:
        self._progress(self._ledger.history)
        log_trial(trial, self._ledger.history, self._plan.progress)
        for callback in arguments.callbacks(self._plan.callback):
            try:
                callback(trial)
            except StopIteration:
                self._deadline = -math.inf
        if trial.state is State.STOPPED and len(trial.steps) >= MAX_STEPS:
            raise RidgewalkError(f"Trial {trial.number} was stopped, and the run ended. {TOO_MANY_STEPS}")
        cost = self._scheduler.definition.goal.cost
        if cost and trial.state is State.COMPLETE and math.isnan(trial.cost(cost)):
            how = "Yield a score, or call should_stop, after each step" if cost == "steps" else "Return it"
            raise RidgewalkError(
                f"The study's cost is {cost!r}, but trial {trial.number} gave no such number of 0 or more. "
                f"{how}, or choose another cost. The trial's result is stored."
            )
        if trial.state in (State.COMPLETE, State.STOPPED):
            self._first_failures = None
        elif self._first_failures is not None:
            self._first_failures.append(trial)
            if len(self._first_failures) == FAILURES_BEFORE_GIVING_UP:
                raise AllFailed(self._all_failed(self._first_failures))

    @staticmethod
    def _all_failed(failures: list[Trial]) -> str:
        first = failures[0]
        return (
            f"The first {len(failures)} trials all failed in this run. Check the objective, or pass start= "
            f"with settings that work. Trial {first.number}, at {first.params}, gave:\n"
            f"{first.traceback or first.error}"
        )

    def _salvage(self) -> None:
        """Store the trials that have finished, and release the others for the next run to repeat."""
        for number, future in self._futures.items():
            if future.done() and not future.cancelled() and future.exception() is None:
                self._unstored[number] = future.result()
        try:
            with self._ledger.impatiently():
                self._take_reports()
                self._store()
                self._ledger.atomically(self._release)
        except StorageError as error:
            if self._unstored:
                trials = self._ledger.history.trials
                lines = [f"trial {n} at {trials[n].params}: {result}" for n, result in self._unstored.items()]
                raise StorageError(
                    f"{error}\nThese results were not stored; record them with tell:\n" + "\n".join(lines)
                ) from None

    def _release(self) -> None:
        history = self._ledger.history
        for number in sorted(history.running):
            if history.trials[number].runner == self._runner:
                self._scheduler.finish(number, Result(State.CANCELLED, error="The run was interrupted."))

    def remark(self) -> str | None:
        """Return what the user should know about how the run ended."""
        history = self._ledger.history
        count = len(history.counted)
        if self._first_failures and not any(trial.state is State.COMPLETE for trial in history.trials):
            return self._all_failed(self._first_failures)
        if (exhausted := self._dispatcher.exhausted) is not None:
            return f"The search ended after {count} trials, as the space is exhausted. {exhausted}"
        if not self._started and 0 < (self._plan.trials or 0) <= count:
            return (
                f"No trials are left to run: trials={self._plan.trials} is the study's total, and it has run "
                f"{count}. For 10 more, pass trials={count + 10}."
            )
        if not self._started and self._plan.budget is not None:
            return (
                f"No trial fits in what is left: budget={self._plan.budget:g} is the study's total, and it "
                f"has spent {history.spent:g}. Raise the budget."
            )
        return None


def _as_stopped(trial: Trial, result: Result) -> Result:
    """Return a result as stopped if another process, such as the objective's child, was told to stop it."""
    return (
        replace(result, state=State.STOPPED) if trial.stopping and result.state is State.COMPLETE else result
    )


def _is_recorded(trial: Trial, result: Result, runner: str) -> bool:
    """Say whether a trial needs no record of this result: a write that seemed to fail may have landed."""
    if not result.state.has_result:
        return trial.state is not State.RUNNING or trial.runner != runner
    return (trial.state, trial.values, trial.error) == (result.state, result.values, result.error)
