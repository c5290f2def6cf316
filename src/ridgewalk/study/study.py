"""The Study: a search whose trials are asked for and told, by the user or by optimize."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from ridgewalk.errors import RidgewalkError, StorageError
from ridgewalk.execution import live
from ridgewalk.execution.result import Result, as_json, as_step, read_result
from ridgewalk.goal import Goal, Target
from ridgewalk.space import moves
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.ledger import Ledger
from ridgewalk.study import arguments, run
from ridgewalk.study.plan import RunPlan
from ridgewalk.study.related import read_related
from ridgewalk.study.scheduler import Allow, TrialScheduler
from ridgewalk.study.view import StudyView
from ridgewalk.trial import State, Trial

if TYPE_CHECKING:
    from ridgewalk.search import UCB

DEFAULT_NAME = "default"

Direction = Literal["minimize", "maximize"] | Target


class Study(StudyView):
    """A search for the best settings. Threads may share it; with `storage`, so may processes and machines.

    Parameters
    ----------
    space
        Parameters by name: `Real`, `Int`, `Ordinal`, `Choice` or a list of values. A dict nests them, and
        any other value is a constant.
    direction
        "minimize", "maximize", a `Target`, or a dict of them by outcome name, for up to four objectives.
    seed
        The same seed and results give the same trials. Without one, a stored study keeps its own, and a new
        study draws one. Global random state is left alone.
    storage
        A file path for SQLite or a PostgreSQL URL. A study that is there already is resumed. Without a
        storage, the study lives in memory.
    name
        Tells the studies of one storage apart. Without one, the study is called "default".
    folder
        Where the trials' folders go. The default is the stored folder, or `STORAGE.trials` beside the
        storage's file, or else `./ridgewalk-trials`.
    start
        Settings to try first, each once per study. They may be partial, or lie outside the bounds.
    constraints
        Conditions that every trial meets, as text such as "a + b + c == 100".
    candidates
        A DataFrame whose rows are the only ones proposed.
    related
        Studies of similar problems, their files, or DataFrames of results, which inform the search.
        Without constraints, candidates or related, a stored study keeps its own; an empty list lifts them.
    allow
        Takes a setting, and says whether it may be tried.
    limits
        (low, high) by outcome name, with None for an open end. It needs a dict for `direction`.
        Without any, a stored study keeps its own; an empty dict lifts them.
    cost
        "seconds", "steps" or the name of an outcome. The search then gets the most out of that cost, and
        not out of the number of trials. Without one, a stored study keeps its own; "" lifts it.
    repeats
        Lets a noisy objective be tried more than once at one setting.
    acquisition
        `UCB(horizon)` replaces the default search by the annealed upper confidence bound. It takes one
        objective, and no limits or targets.
    """

    # A changed definition is stored at once, or else when this block ends without an error.
    _block: ExitStack | None = None

    def __init__(
        self,
        space: Mapping[str, Any],
        *,
        direction: Direction | Mapping[str, Direction],
        seed: int | None = None,
        storage: str | os.PathLike[str] | None = None,
        name: str | None = None,
        folder: str | os.PathLike[str] | None = None,
        start: Sequence[Mapping[str, Any]] | None = None,
        constraints: Sequence[str] | None = None,
        candidates: Any = None,
        related: Any = None,
        allow: Allow | None = None,
        limits: Mapping[str, tuple[float | None, float | None]] | None = None,
        cost: str | None = None,
        repeats: bool = False,
        acquisition: UCB | None = None,
    ) -> None:
        self._name = arguments.name_of(DEFAULT_NAME if name is None else name)
        arguments.check_callable(allow, "allow")
        checked, goal = arguments.space_of(space, constraints, candidates), Goal.of(direction, limits, cost)
        definition = Definition(
            checked,
            goal,
            arguments.seed_of(seed),
            arguments.start_settings(checked, start, allow),
            arguments.flag(repeats, "repeats"),
            arguments.horizon_of(acquisition),
            has_rule=allow is not None,
            folder=arguments.folder_of(folder),
            related=read_related(related, checked, goal, storage, self._name),
        )
        if checked.table or not any(start.keys() == checked.parameters.keys() for start in definition.start):
            moves.require_feasible(checked, {})
        if checked.candidates and checked.candidates.left_out:
            run.warn(f"Some of the candidates are left out: {checked.candidates.left_out}.")
        self._scheduler = TrialScheduler(Ledger(definition), allow)
        _ = self._scheduler.proposer  # It checks that the options combine, before anything is stored.
        if storage is not None:
            from ridgewalk.storage.opening import create_or_resume

            options = {"seed": seed, "limits": limits, "constraints": constraints, "candidates": candidates}
            options |= {"cost": cost, "related": related}
            left_out = [name for name, given in options.items() if given is None]
            ledger = create_or_resume(storage, self._name, definition, left_out, self._block)
            self._scheduler = TrialScheduler(ledger, allow, definition)
            if stale := self._scheduler.stale_verdicts(ledger.history.trials):
                ledger.atomically(lambda: self._scheduler.store_verdicts(stale))
            if self.goal.limits != goal.limits:
                run.warn(
                    f"The stored limits={self.goal.limits} still apply. Pass them, or lift them with {{}}."
                )

    def transaction(self) -> AbstractContextManager[None]:
        """Return a block whose asks, tells, adds and cancels are stored together, or on an error not at all.

        Other writers wait meanwhile, so keep it short.
        """
        return self._scheduler.ledger.transaction()

    def update_metadata(self, items: Mapping[str, Any]) -> None:
        """Store JSON values in `metadata`, such as the version of the data. Other keys stay as they are."""
        if not isinstance(items, Mapping):
            raise TypeError(f"update_metadata needs a dict such as {{'data': 'v2'}}, not {items!r}.")
        ledger, checked = self._scheduler.ledger, as_json(dict(items), "Metadata")

        def merge() -> None:
            if (merged := {**ledger.definition.metadata, **checked}) != ledger.definition.metadata:
                ledger.redefine(dataclasses.replace(ledger.definition, metadata=merged))

        ledger.atomically(merge)

    def ask(self, *, fixed: Mapping[str, Any] | None = None) -> Trial:
        """Return a new trial, away from those that run. It stays open until it is told or cancelled.

        Parameters
        ----------
        fixed
            Values that the trial must have, such as today's humidity. Numbers may be off the grid or out of
            bounds.

        Raises
        ------
        SpaceExhausted
            Every setting of a finite space is taken.
        """
        return self.ask_batch(1, fixed=fixed)[0]

    def ask_batch(
        self,
        n: int,
        *,
        fixed: Mapping[str, Any] | None = None,
        same: Sequence[str] | None = None,
        replicates: int = 1,
    ) -> list[Trial]:
        """Return `n` new trials to run side by side, or fewer where a finite space has no more left.

        Parameters
        ----------
        fixed
            Values that every trial of the batch has.
        same
            Parameters that have one value for the whole batch, such as a plate's temperature. The search
            chooses that value.
        replicates
            How many of the `n` trials each setting gets, so `n` must be a multiple of it.
        """
        scheduler, space = self._scheduler, self._definition.space
        count = arguments.batch_size(n, space, scheduler.definition.repeats or replicates != 1)
        if count % arguments.whole(replicates, "replicates", 1):
            raise ValueError(
                f"A batch of {count} cannot hold {replicates} of each setting. Ask for a multiple."
            )
        given, shared = arguments.fixed_values(space, fixed), arguments.shared_names(space, same)
        _ = scheduler.proposer  # It loads now, and not while other writers wait.
        return scheduler.ledger.atomically(lambda: scheduler.begin_batch(count, given, shared, replicates))

    def enqueue(self, params: Mapping[str, Any]) -> None:
        """Have a setting tried next, by whichever process next starts a trial, and even if it was before.

        It may be partial, or lie outside the bounds. Each call gives one trial, unlike `start`.
        """
        scheduler, space = self._scheduler, self._definition.space
        if scheduler.ledger.journal is None and scheduler.is_copy and live.is_running(scheduler.token):
            raise RidgewalkError("A worker has only a copy of a study in memory. Give the study a storage=.")
        setting = arguments.setting_to_try(space, params, scheduler.allow, "enqueued")
        if not space.is_whole(setting):
            moves.require_feasible(space, setting)
        scheduler.ledger.atomically(lambda: scheduler.ledger.enqueue(setting))

    def tell(
        self,
        trial: Trial | int,
        value: Any,
        *,
        params: Mapping[str, Any] | None = None,
        replace: bool = False,
    ) -> Trial:
        """Record a trial's result, durably where there is storage, and return the finished trial.

        Parameters
        ----------
        trial
            The trial or its number. A lost trial takes a late result.
        value
            A number, or a dict of outcomes in which "info" may hold any JSON.
            None, NaN, infinity or an exception records a failure.
        params
            The values that were really run, where they differ from those asked for.
        replace
            Corrects an earlier result, which stays in the trial's `replaced`.
        """

        def finish() -> Trial:
            old = self._find(trial)
            if old.state.has_result and not replace:
                earlier = Result(old.state, old.values, error=old.error)
                raise ValueError(
                    f"Trial {old.number} already has a result ({earlier}). Pass replace=True to correct it."
                )
            if old.state is State.CANCELLED and old.runner is None and not replace:
                raise ValueError(
                    f"Trial {old.number} was cancelled. Pass replace=True to record a result anyway."
                )
            result = read_result(self.goal, value, stopped=old.stopping or old.state is State.STOPPED)
            more: dict[str, Any] = {} if params is None else {"params": self._as_run(old, params)}
            if old.state.has_result:
                more["finished"] = old.finished
            return self._scheduler.finish(old.number, result, **more)

        return self._store(finish, lambda: f"trial {getattr(trial, 'number', trial)}: {value!r}")

    def add(self, params: Mapping[str, Any], value: Any) -> Trial:
        """Record a result from elsewhere as a new trial. Numbers may be off the grid or out of bounds."""

        def finish() -> Trial:
            checked, result = self._scheduler.definition.space.check(params), read_result(self.goal, value)
            return self._scheduler.add(checked, result, datetime.now(UTC))

        return self._store(finish, lambda: f"{params}: {value!r}")

    def add_running(self, params: Mapping[str, Any]) -> Trial:
        """Record a run from elsewhere that has no result yet, so that `ask` keeps away from it.

        The trial stays open until it is told or cancelled.
        """
        fields = {"params": self._definition.space.check(params), "added": True}
        return self._scheduler.ledger.atomically(lambda: self._scheduler.record_running(fields))

    def cancel(self, trial: Trial | int) -> Trial:
        """Give up a running or lost trial. It is not retried, and its settings may be proposed again."""

        def finish() -> Trial:
            old = self._find(trial)
            if old.state.has_result:
                raise ValueError(
                    f"Trial {old.number} is {old.state}, so it cannot be cancelled. "
                    "To correct its result, use tell with replace=True."
                )
            if old.state is State.CANCELLED and old.runner is None:
                return old
            return self._scheduler.finish(old.number, Result(State.CANCELLED), runner=None)

        return self._scheduler.ledger.atomically(finish)

    def should_stop(self, trial: Trial | int, step: float, value: float) -> bool:
        """Record a running trial's score at a step, and say whether to give it up.

        After True, tell the last score, or return it from the objective: the trial is recorded as stopped.
        NaN and infinity give True. It also works inside an objective.
        """
        scheduler, (at, score) = self._scheduler, as_step(step, value)
        if scheduler.definition.goal.objective is None:
            raise ValueError(live.ONE_OBJECTIVE_ONLY)
        if (running := live.find(trial, scheduler.token)) is not None:
            running.stopping = running.score(at, score)
            return running.stopping
        return scheduler.ledger.atomically(lambda: scheduler.score(self._find(trial), at, score))

    def optimize(
        self,
        objective: Callable[[dict[str, Any]], Any],
        *,
        trials: int | None = None,
        budget: float | None = None,
        timeout: float | None = None,
        workers: int | None = None,
        executor: Executor | None = None,
        trial_timeout: float | None = None,
        progress: bool = True,
        callback: arguments.Callbacks | None = None,
        devices: Sequence[int | str] | None = None,
        resumable: bool = False,
    ) -> None:
        """Run trials until the study has run `trials` in total, so a killed script's rerun finishes it.

        An exception, None, NaN or infinity from the objective is a failed trial. The run ends with a warning
        if the space is used up, or if no trials were left to run. Ctrl-C raises KeyboardInterrupt; finished
        trials stay, and the next run repeats those that were under way.

        Parameters
        ----------
        objective
            Takes a fresh dict of settings and returns what `tell` takes. A generator yields a score after
            each step, and may be stopped early; its result is what it returns, or else its last score.
        trials
            The total of complete, failed and stopped trials, over all processes and runs; added ones do not
            count. The default is 100, or no limit with `budget` or `timeout`.
        budget
            The study's total of its `cost`, over all processes and runs. No trial starts once it is spent.
        timeout
            Seconds after which no more trials start.
        workers
            How many trials run at once, each in a process of its own. By default one runs, in this process.
        executor
            A `concurrent.futures` executor that runs the trials in place of local processes. It needs
            `workers`, and takes neither `trial_timeout` nor `devices`.
        trial_timeout
            Seconds after which a trial is killed with its child processes, and fails.
        progress
            Show a progress bar on a terminal or in a notebook, and elsewhere a line for each trial.
        callback
            A function, or a list of them, called here with each trial once its result is stored. It may
            raise StopIteration, after which no more trials start.
        devices
            GPUs by number or UUID. Each running trial sees one of its own. By default each has a worker.
        resumable
            Promises that the objective goes on from its trial's `folder`, after `len(trial.steps)` steps.
            A lost trial then continues under its own number. Only with a cost in "steps" or "seconds" do
            trials also pause after a few steps, so that the promising ones can go on later.

        Raises
        ------
        RidgewalkError
            The first ten trials of this call all failed.
        """
        limits = trials, budget, timeout, workers, executor, trial_timeout
        arguments.check_objective(objective)
        run.optimize(self._scheduler, objective, RunPlan(*limits, progress, callback, devices, resumable))

    def _find(self, trial: Trial | int) -> Trial:
        trials = self._scheduler.ledger.history.trials
        number = trial.number if isinstance(trial, Trial) else arguments.whole(trial, "A trial's number")
        if number >= len(trials):
            known = f"its numbers run from 0 to {len(trials) - 1}" if trials else "it has none yet"
            raise ValueError(
                f"The study has no trial {number}: {known}. Use add for a result from elsewhere."
            )
        if isinstance(trial, Trial) and trial.started != trials[number].started:
            raise ValueError(
                f"This trial {number} belongs to another study. Use add to record its result here."
            )
        return trials[number]

    def _as_run(self, trial: Trial, params: Mapping[str, Any]) -> dict[str, Any]:
        space = self._scheduler.definition.space
        space.check(params, partial=True)
        asked = {name: value for name, value in trial.flat_params.items() if name in space.parameters}
        return space.check({**asked, **space.layout.tuned(params)})

    def _store(self, step: Callable[[], Trial], describe: Callable[[], str]) -> Trial:
        try:
            return self._scheduler.ledger.atomically(step)
        except StorageError as error:
            raise StorageError(
                f"{error}\nThis result was not stored, so record it again: {describe()}"
            ) from None
