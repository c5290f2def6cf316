"""The read-only half of a Study: its trials, the best of them, and the model's answers."""

from __future__ import annotations

import copy
import heapq
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from ridgewalk.errors import NoResult, StorageError
from ridgewalk.goal import Goal
from ridgewalk.space import Parameter
from ridgewalk.space.layout import Layout
from ridgewalk.storage.definition import Definition
from ridgewalk.storage.history import History
from ridgewalk.study import arguments, tables
from ridgewalk.study.scheduler import Allow, TrialScheduler
from ridgewalk.trial import State, Trial

if TYPE_CHECKING:
    import pandas as pd

    from ridgewalk.study.advice import Advice
    from ridgewalk.study.analysis import Prediction, Recommendation

T = TypeVar("T")


class StudyView:
    """Each read sees all that any process has stored so far, and changes nothing."""

    _name: str
    _scheduler: TrialScheduler

    @classmethod
    def open(
        cls, storage: str | os.PathLike[str], name: str | None = None, *, allow: Allow | None = None
    ) -> Self:
        """Open a stored study with its own space and options. Opening and reading change nothing.

        Parameters
        ----------
        storage
            Its file or URL.
        name
            Needed where the storage holds several studies.
        allow
            Its rule, if it had one. Without that, the study can be read and told, but not asked.
        """
        from ridgewalk.storage.opening import open_stored

        arguments.check_callable(allow, "allow")
        study = object.__new__(cls)
        study._name, ledger = open_stored(storage, None if name is None else arguments.name_of(name))
        study._scheduler = TrialScheduler(ledger, allow)
        return study

    def close(self) -> None:
        """Close the storage's file or connection until it is next needed. No result depends on this."""
        self._scheduler.ledger.close()

    @property
    def name(self) -> str:
        """The study's name in its storage."""
        return self._name

    @property
    def _definition(self) -> Definition:
        with self._scheduler.ledger.reading():
            return self._scheduler.definition

    @property
    def space(self) -> dict[str, Parameter]:
        """The parameters by dotted name."""
        return dict(self._definition.space.parameters)

    @property
    def layout(self) -> Layout:
        """The space's shape: `nest(params)` gives it to a setting by dotted name, and `flatten` undoes it."""
        return self._definition.space.layout

    @property
    def constraints(self) -> list[str]:
        """The constraints, as they were written."""
        return self._definition.space.constraint_texts

    @property
    def goal(self) -> Goal:
        """The `directions` of the objectives, and the `limits` on outcomes."""
        return self._definition.goal

    @property
    def cost(self) -> str | None:
        """What a trial's cost is counted in, if anything."""
        return self.goal.cost

    @property
    def spent(self) -> float:
        """The total cost of the finished trials, which counts toward `budget=`. It is 0 without a `cost`."""
        with self._scheduler.ledger.reading() as history:
            return history.spent

    @property
    def seed(self) -> int:
        """The seed, which was drawn at random if none was given."""
        return self._definition.seed

    @property
    def repeats(self) -> bool:
        """Whether a setting may be tried more than once."""
        return self._definition.repeats

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of what `update_metadata` has stored."""
        return copy.deepcopy(dict(self._definition.metadata))

    @property
    def trials(self) -> list[Trial]:
        """Every trial, by number."""
        return self._scheduler.trials()

    @property
    def best(self) -> Trial:
        """The best complete trial within the limits, and the earliest of equals.

        It needs a single objective, and raises NoResult if there is no such trial.
        """
        self._need_one_objective("best")
        with self._scheduler.ledger.reading() as history:
            if history.best is None:
                trials = self.trials  # This reads again, and may bring the first result.
                if history.best is None:
                    raise NoResult(_why_no_result(self.goal, trials))
            return history.best

    def top(self, k: int = 5) -> list[Trial]:
        """Return up to `k` complete trials within the limits, best first. It needs a single objective."""
        self._need_one_objective("top")
        with self._scheduler.ledger.reading() as history:
            return heapq.nsmallest(
                arguments.whole(k, "k"), filter(history.qualifies, history.trials), history.rank
            )

    @property
    def pareto(self) -> list[Trial]:
        """The complete trials within the limits that no other beats, best first by the first objective.

        A trial is beaten by one that is better in some objective and worse in none.
        """
        with self._scheduler.ledger.reading() as history:
            return _pareto_front(history, filter(history.qualifies, history.trials))

    @property
    def leaders(self) -> list[Trial]:
        """As `pareto`, but among the trials that the space, the constraints and the rule still allow."""
        with self._scheduler.ledger.reading() as history:
            return _pareto_front(history, filter(self.allows, filter(history.qualifies, history.trials)))

    def allows(self, trial: Trial) -> bool:
        """Say whether the space, the constraints and the rule, as last read, allow a trial's settings."""
        return self._scheduler.allows(trial)

    def _need_one_objective(self, name: str) -> None:
        if self._scheduler.definition.goal.objective is None:
            raise ValueError(
                f"With several objectives no trial is simply best, so use pareto in place of {name}."
            )

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame with a row for each trial.

        Its columns are `number`, `state`, the outcomes, the parameters and constants, `error`, `info` and
        the times. A name that is already taken gains the prefix `outcome_` or `param_`.
        """
        return tables.to_frame(self._definition, self.trials)

    def recommend(self, *, fixed: Mapping[str, Any] | None = None) -> Recommendation:
        """Return the model's pick, with an interval for its value. With noise, trust it over `best`.

        With `fixed` values, it is the best setting that has those, whether or not any trial did.
        """
        from ridgewalk.study.analysis import recommend

        scheduler, definition = self._scheduler, self._definition
        if values := arguments.fixed_values(definition.space, fixed):
            _ = scheduler.asking_proposer  # The pick is a new setting.
        lacks_rule = definition.has_rule and scheduler.allow is None
        pick = self._analyze(recommend, scheduler.allows, values, lacks_rule)
        return replace(pick, params=definition.space.layout.nest(pick.params))

    def importance(self, outcome: str | None = None) -> dict[str, float]:
        """Return each parameter's share in the variation of an outcome, or NaN for one that never varied."""
        from ridgewalk.study.analysis import importance

        return self._analyze(importance, outcome)

    def advice(self) -> Advice:
        """Say whether more trials are likely to pay, and which parameters are best on a bound."""
        from ridgewalk.study.advice import advice

        return self._analyze(advice, self._scheduler.allows)

    def predict(
        self, settings: Sequence[Mapping[str, Any]] | pd.DataFrame, outcome: str | None = None
    ) -> Prediction:
        """Return the model's mean and interval for an outcome at each setting, or row of a DataFrame.

        Columns that name no parameter are ignored.
        """
        from ridgewalk.study.analysis import predict

        return self._analyze(predict, settings, outcome)

    def promising(self, n: int) -> list[dict[str, Any]]:
        """Return up to `n` settings that the search would most like to try, without starting a trial."""
        space = self._scheduler.definition.space
        count = min(arguments.batch_size(n, space, repeats=False), arguments.MAX_BATCH)
        with self._scheduler.ledger.reading() as history:
            return [
                *map(space.layout.nest, self._scheduler.asking_proposer.promising(history.unbroken, count))
            ]

    def _analyze(self, question: Callable[..., T], *args: Any) -> T:
        with self._scheduler.ledger.reading() as history:
            return question(self._scheduler.proposer, history.unbroken, *args)

    def __repr__(self) -> str:
        try:
            with self._scheduler.ledger.impatiently():  # A display should not wait for a storage to recover.
                tally, best = tables.tally(self.trials), self._scheduler.ledger.history.best
        except StorageError:
            return f"<Study {self.name!r}: its storage cannot be read>"
        value = f", best {best.value:.6g}" if best and best.value is not None else ""
        return f"<Study {self.name!r}: {tally}{value}>"

    def _repr_html_(self) -> str:
        best = self.top(10) if self.goal.objective else self.pareto
        return tables.to_html(self.name, self._scheduler.definition, self.trials, best)


def replicates_of(setting: Mapping[str, Any], mean: float, trials: Sequence[Trial]) -> list[Trial]:
    """Return the complete trials at a setting by dotted name, the nearest to its expected `mean` first."""
    there = [t for t in trials if t.state is State.COMPLETE and setting.items() <= t.flat_params.items()]
    return sorted(there, key=lambda trial: abs((trial.value or 0.0) - mean))


def _pareto_front(history: History, among: Iterable[Trial]) -> list[Trial]:
    trials = sorted(among, key=history.rank)
    if history.goal.objective or not trials:
        return [trial for trial in trials if history.rank(trial)[0] == history.rank(trials[0])[0]]
    import moocore

    points = np.array([history.rank(trial)[:-1] for trial in trials])
    return list(compress(trials, moocore.is_nondominated(points, keep_weakly=True)))


def _why_no_result(goal: Goal, trials: Sequence[Trial]) -> str:
    if any(trial.state is State.COMPLETE for trial in trials):
        return f"No complete trial is within the limits {goal.limits}. Run more trials, or relax them."
    failed = next((trial for trial in trials if trial.state is State.FAILED), None)
    cause = "Run or tell one first." if failed is None else f"Trial {failed.number} failed: {failed.error}"
    return f"No trial is complete ({tables.tally(trials)}). {cause}"
