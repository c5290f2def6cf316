"""Handing out trials and taking in results. Each method that writes runs inside a ledger's transaction."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ridgewalk.errors import RidgewalkError, SpaceExhausted
from ridgewalk.execution.report_log import ReportLog
from ridgewalk.execution.result import Result
from ridgewalk.goal import HALFWAY
from ridgewalk.space import Choice
from ridgewalk.storage import runners
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.ledger import Ledger
from ridgewalk.storage.values import differing, holds_label, setting_key
from ridgewalk.study.arguments import setting_to_try
from ridgewalk.study.progress import logger
from ridgewalk.trial import MAX_STEPS, TOO_MANY_STEPS, State, Trial

if TYPE_CHECKING:
    from ridgewalk.search import Proposer, StoppingRule

Allow = Callable[[dict[str, Any]], bool]

_NONE: Mapping[str, Any] = {}
_LOST = "The process that ran this trial ended without a result."
# This many settings of a batch, a plate of them, get a search each. After that, one search adds an eighth to
# the batch, so the time for which other writers wait grows only as the log of its size.
_ONE_BY_ONE = 96
_QUEUE = "queue "


class _Search:
    """The proposer and the other objects that are derived from one definition."""

    def __init__(self, definition: Definition, allow: Allow | None) -> None:
        self.definition, layout = definition, definition.space.layout
        # The user's rule takes a setting in the space's shape, and this one takes it flat.
        self.allow = allow if allow is None or layout.is_plain else lambda flat: allow(layout.nest(flat))
        self.starts = {setting_key(params): params for params in definition.start}

    @cached_property
    def proposer(self) -> Proposer:
        """The search. It loads on first use, so that reading a study does not wait for SciPy."""
        from ridgewalk.search import UCB, Proposer

        options = self.definition
        return Proposer(
            options.space,
            options.goal,
            seed=options.seed,
            allow=self.allow,
            repeats=options.repeats,
            acquisition=None if options.horizon is None else UCB(horizon=options.horizon),
            earlier=options.related,
        )

    @cached_property
    def asking_proposer(self) -> Proposer:
        """The proposer, after checking that the rule and the objects that new settings need are at hand."""
        if self.definition.has_rule and self.allow is None:
            raise ValueError(
                "This study was made with an allow= rule, which cannot be stored. Pass it again, as in "
                "Study.open(storage, allow=rule); allow=lambda params: True lifts it."
            )
        space = self.definition.space
        choices = {name: kind.values for name, kind in space.parameters.items() if isinstance(kind, Choice)}
        for name, values in {**choices, **space.layout.constants}.items():
            if holds_label(values):
                raise RidgewalkError(
                    f"The values of {name!r} are Python objects, of which only labels are stored. "
                    "For new trials, open the study with its space: Study(space, storage=..., ...)."
                )
        return self.proposer


class TrialScheduler:
    """Starts and finishes trials for ask, tell and optimize."""

    def __init__(
        self, ledger: Ledger, allow: Allow | None, own: Definition | None = None, token: bytes | None = None
    ) -> None:
        self.ledger, self.allow = ledger, allow
        # What this opener passed, if anything. Another may since have stored something else.
        self.own = own
        # This identifies the study, so that its copy in a worker can be told from any other study.
        self.token = token or os.urandom(16)
        # Whether this is such a copy.
        self.is_copy = token is not None
        self._current: tuple[Definition, _Search] | None = None
        self._rule: tuple[object, StoppingRule] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialScheduler, (self.ledger, self.allow, self.own, self.token)  # Without the caches.

    @property
    def _search(self) -> _Search:
        stored, current = self.ledger.definition, self._current
        if current is None or current[0] is not stored:
            definition = stored if self.own is None else stored.with_options_of(self.own)
            current = self._current = stored, _Search(definition, self.allow)
        return current[1]

    @property
    def definition(self) -> Definition:
        """The study's definition, as of the last read."""
        return self._search.definition

    @property
    def proposer(self) -> Proposer:
        """The proposer, for answering questions."""
        return self._search.proposer

    @property
    def asking_proposer(self) -> Proposer:
        """The proposer, for new settings."""
        return self._search.asking_proposer

    def runners_at_work(self) -> list[str]:
        """Return the runner of each running trial that has one."""
        history = self.ledger.history
        return [runner for number in history.running if (runner := history.trials[number].runner)]

    def _orphaned_trials(self) -> list[int]:
        history = self.ledger.history
        dead = runners.dead(set(self.runners_at_work()), self.ledger.journal)
        return sorted(number for number in history.running if history.trials[number].runner in dead)

    def trials(self) -> list[Trial]:
        """Return every trial. Those of dead runners show as lost, though only the next ask stores that."""
        with self.ledger.reading() as history:
            if not (orphans := self._orphaned_trials()):
                return list(history.trials)
        # A runner may have stored its last result and left since the history was read.
        with self.ledger.reading() as history:
            trials = list(history.trials)
        for number in orphans:
            if trials[number].state is State.RUNNING:
                trials[number] = self._as_lost(trials[number])
        return trials

    def mark_lost(self) -> None:
        """Record that the trials of dead runners are lost."""
        for number in self._orphaned_trials():
            lost = self._as_lost(self.ledger.history.trials[number])
            self.finish(number, Result(lost.state, info=lost.info, error=lost.error, steps=lost.steps))

    def _as_lost(self, trial: Trial) -> Trial:
        reported = trial if self.ledger.journal is None else ReportLog(trial).read()[0]
        return reported.changed({"state": State.LOST, "error": _LOST})

    def begin(
        self,
        runner: str | None = None,
        fixed: Mapping[str, Any] = _NONE,
        *,
        same: Sequence[str] = (),
        worker: int = 0,
        retry: bool = True,
        pause_at: int | None = None,
        budget_left: float = HALFWAY,
    ) -> Trial:
        """Start a trial: a lost one's setting again, else a start= or an enqueued one, else a proposal."""
        _ = self.asking_proposer
        if not retry or (lost := next(self.retryable(fixed), None)) is None:
            fields = self._start(fixed) or self._dequeue(fixed) or self._propose(fixed, same, budget_left)
        else:
            fields = {"params": lost.flat_params, "memo": lost.memo, "start_key": lost.start_key}
            fields["retry_of"] = lost.number
        place = {"runner": runner, "worker": worker or None, "pause_at": pause_at}
        return self.record_running(
            fields | {name: value for name, value in place.items() if value is not None}
        )

    def resume(self, number: int, runner: str, worker: int, pause_at: int | None) -> Trial:
        """Set a stopped, lost or interrupted trial running again, with its number, steps, info and folder."""
        old = self.ledger.history.trials[number]
        return self.ledger.record(
            number,
            state=State.RUNNING,
            values={},
            error=None,
            finished=None,
            stopping=False,
            runner=runner,
            worker=worker,
            pause_at=pause_at,
            resumed=datetime.now(UTC),
            resumed_from=[*old.resumed_from, len(old.steps)],
            continued=old.continued + (old.state is State.STOPPED),
            earlier_seconds=old.duration or old.earlier_seconds,
        )

    def record_running(self, fields: Mapping[str, Any]) -> Trial:
        """Record a new trial that has no result yet."""
        number = len(self.ledger.history.trials)
        return self.ledger.record(number, **fields, **self._constants(), started=datetime.now(UTC))

    def add(self, params: Mapping[str, Any], result: Result, started: datetime | None) -> Trial:
        """Record a new trial that ran elsewhere."""
        fields = {"params": params, "added": True, "started": started, "finished": result.finished or started}
        return self.finish(len(self.ledger.history.trials), result, **fields, **self._constants())

    def has_constants(self, trial: Trial) -> bool:
        """Say whether a trial ran with the present value of each constant that it had."""
        return not differing(trial.constants, self.definition.space.layout.constants)

    def _constants(self) -> dict[str, Any]:
        """Return the field with which a trial keeps the present constants, as they may change later."""
        constants = self.definition.space.layout.constants
        return {"constants": constants} if constants else {}

    def begin_batch(
        self, count: int, fixed: Mapping[str, Any], same: Sequence[str], replicates: int
    ) -> list[Trial]:
        """Record up to `count` new trials, with `replicates` of each setting."""
        self.mark_lost()
        trials: list[Trial] = []
        try:
            for _, trial in zip(range(count // replicates), self._batch(fixed, same), strict=False):
                trials.append(trial)
                trials += [self.record_running({"params": trial.flat_params}) for _ in range(replicates - 1)]
        except SpaceExhausted:
            if not trials:
                raise
        return trials

    def _batch(self, fixed: Mapping[str, Any], same: Sequence[str]) -> Iterator[Trial]:
        """Begin trials one after another. The first, which has the most to gain, sets the `same` values."""
        proposed = 0
        while True:
            for trial in self._draw(proposed, fixed, same):
                yield trial
                proposed += trial.start_key is None and trial.retry_of is None
                params = trial.flat_params
                if shared := {name: params[name] for name in same if name in params and name not in fixed}:
                    fixed = {**shared, **fixed}
                    break  # The rest of the draw lacks these values.

    def _draw(self, proposed: int, fixed: Mapping[str, Any], same: Sequence[str]) -> Iterator[Trial]:
        """Begin the trials that one search gives to a batch which has `proposed` settings so far."""
        trials = self.ledger.history.unbroken
        if proposed >= _ONE_BY_ONE and (drawn := self.asking_proposer.draw(trials, proposed // 8, fixed)):
            yield from (self.record_running({"params": params}) for params in drawn)
        else:
            yield self.begin(None, fixed, same=same)

    def retryable(self, fixed: Mapping[str, Any] = _NONE) -> Iterator[Trial]:
        """Yield the lost and interrupted trials whose settings may be run again, oldest first."""
        history = self.ledger.history
        for number in sorted(history.retryable):
            lost = history.trials[number]
            if self._agrees(lost.flat_params, fixed) and self.is_still_valid(lost):
                yield lost

    def _agrees(self, params: Mapping[str, Any], fixed: Mapping[str, Any]) -> bool:
        kinds = self.definition.space.parameters
        return all(kinds[n].encode(params[n]) == kinds[n].encode(v) for n, v in fixed.items() if n in params)

    def is_still_valid(self, trial: Trial) -> bool:
        """Say whether a trial's settings suit the space and the rule, which may both have changed."""
        space, params, allow = self.definition.space, trial.flat_params, self._search.allow
        try:
            if space.check(params).keys() != params.keys() or space.constraints.broken(params):
                return False
        except ValueError:
            return False
        inside = space.offers(params)
        asked_for = trial.start_key in self._search.starts or (trial.start_key or "").startswith(_QUEUE)
        return (inside or asked_for) and (allow is None or bool(allow(params)))

    def allows(self, trial: Trial) -> bool:
        """Say whether the space and the rule still allow a trial's settings."""
        space, params = self.definition.space, trial.flat_params
        # A number that an Ordinal lacks was removed from it, unless it was also absent when the trial ran.
        unlisted = space.unlisted(params)
        excused = unlisted if trial.unlisted is None and trial.added else trial.unlisted or ()
        return space.admits(params) and set(unlisted) <= set(excused) and not self._breaks_rule(trial)

    def _breaks_rule(self, trial: Trial) -> bool:
        if (allow := self._search.allow) is None:
            return trial.forbidden
        space = self.definition.space
        try:
            params = space.check(
                {name: value for name, value in trial.flat_params.items() if name in space.parameters}
            )
        except ValueError:  # The rule was not written for a setting of an earlier space.
            return False
        return space.admits(params) and not allow(params)

    def stale_verdicts(self, trials: Iterable[Trial]) -> list[Trial]:
        """Return those of these trials whose stored `forbidden` is not what this opener's rule says."""
        return [trial for trial in trials if self._breaks_rule(trial) != trial.forbidden]

    def store_verdicts(self, trials: Iterable[Trial]) -> None:
        """Record the rule's verdict on these trials, since the rule itself cannot be stored."""
        for trial in self.stale_verdicts(trials):
            self.ledger.record(trial.number, forbidden=not trial.forbidden)

    def _start(self, fixed: Mapping[str, Any]) -> dict[str, Any] | None:
        for key, start in self._search.starts.items():
            if key not in self.ledger.history.start_keys and self._agrees(start, fixed):
                try:
                    return self._propose({**start, **fixed}) | {"start_key": key}
                except SpaceExhausted:  # The history already holds this setting.
                    self.ledger.history.start_keys.add(key)
                except ValueError as error:
                    raise ValueError(f"The start setting {start} cannot be completed. {error}") from error
        return None

    def _dequeue(self, fixed: Mapping[str, Any]) -> dict[str, Any] | None:
        history, space = self.ledger.history, self.definition.space
        for place, queued in enumerate(history.queue):
            if (key := f"{_QUEUE}{place}") in history.start_keys:
                continue
            try:
                if self._agrees(space.check(queued, partial=True), fixed):
                    params = setting_to_try(space, {**queued, **fixed}, self.allow, "enqueued")
                    # A whole setting is run even if it has been before.
                    fields = {"params": params} if space.is_whole(params) else self._propose(params)
                    return fields | {"start_key": key}
            except (SpaceExhausted, ValueError) as error:
                if not fixed:  # Nothing can be taken off the queue, so one entry must not hold up the study.
                    history.start_keys.add(key)
                    logger.warning("The enqueued setting %s is skipped. %s", queued, error)
        return None

    def _propose(
        self, fixed: Mapping[str, Any], same: Sequence[str] = (), budget_left: float = HALFWAY
    ) -> dict[str, Any]:
        trials = self.ledger.history.unbroken
        if set(same) - fixed.keys():
            fixed = {**self.asking_proposer.second_values(trials, same, fixed), **fixed}
        proposal = self.asking_proposer.propose(trials, len(trials), fixed, budget_left)
        return {"params": proposal.params, "memo": proposal.memo}

    def finish(self, number: int, result: Result, **more: Any) -> Trial:
        """Record how a trial ended."""
        if result.steps:
            more["steps"] = result.steps
        if "params" in more:
            more["unlisted"] = self.definition.space.unlisted(more["params"])
        trials = self.ledger.history.trials
        # What the trial reported as it ran stands, but a correction replaces all of an earlier result.
        reported = (
            trials[number].info if number < len(trials) and not trials[number].state.has_result else None
        )
        trial = self.ledger.record(
            number,
            state=result.state,
            values=result.values,
            info=reported if result.info is None else result.info,
            error=result.error,
            traceback=result.traceback,
            **{"finished": result.finished or datetime.now(UTC), **more},
        )
        if "params" in more or trial.added:
            self.store_verdicts([trial])
        return trial

    def score(self, trial: Trial, step: float, score: float) -> bool:
        """Record a score of a trial that no objective is running here, and say whether it should stop."""
        if trial.state not in (State.RUNNING, State.LOST):
            raise ValueError(f"Trial {trial.number} is {trial.state}, so it takes no more scores.")
        if len(trial.steps) >= MAX_STEPS:
            raise ValueError(TOO_MANY_STEPS)
        if not math.isfinite(score):
            return self.ledger.record(trial.number, stopping=True).stopping
        stopping = bool(self.stopping_rule().should_stop(trial.steps_with((step, score))))
        return self.ledger.record(trial.number, step=(step, score), stopping=stopping).stopping

    def stopping_rule(self) -> StoppingRule:
        """Return the rule that the finished trials' curves give."""
        from ridgewalk.search import StoppingRule

        goal, history = self.definition.goal, self.ledger.history
        version = (self._search, history, history.results_seen) if history.has_curves else None
        if self._rule is None or self._rule[0] != version:
            trials = history.unbroken if history.has_curves else []
            self._rule = version, StoppingRule.from_trials(trials, goal, self.definition.space)
        return self._rule[1]
