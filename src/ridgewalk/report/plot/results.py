"""One outcome of a study's trials, read once for a picture or for the page."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ridgewalk.report.plot.scales import OutcomeScale
from ridgewalk.study import Study
from ridgewalk.trial import State, Trial


def require_study(study: Any) -> None:
    """Refuse anything but a Study."""
    if not isinstance(study, Study):
        remedy = "Pass its study_." if hasattr(study, "study_") else "For a stored one, use rw.Study.open."
        raise TypeError(f"This needs a Ridgewalk Study, not the {type(study).__name__} given. {remedy}")


class Results:
    """The trials, and arrays with an entry for each. `values` is NaN where a trial lacks the outcome."""

    def __init__(self, study: Study, outcome: str | None, trials: Sequence[Trial] | None = None) -> None:
        require_study(study)
        goal = study.goal
        self.trials, self._allows = study.trials if trials is None else trials, study.allows
        self.outcome = goal.outcomes[0] if outcome is None else outcome
        rows = [trial.values for trial in self.trials]
        known = list(dict.fromkeys([*goal.outcomes, *(name for row in rows for name in row)]))
        if self.outcome not in known:
            raise ValueError(f"The study has no outcome {outcome!r}. It has {', '.join(map(repr, known))}.")
        self.sign = goal.orientation(self.outcome)
        self.limits = [bound for bound in goal.bounds(self.outcome) if np.isfinite(bound)]
        self.numbers = np.array([trial.number for trial in self.trials], dtype=int)
        self.values = np.array([row.get(self.outcome, np.nan) for row in rows])
        self.losses, self.target = goal.loss(self.outcome, self.values), goal.targets.get(self.outcome)
        self.complete = self.having(State.COMPLETE) & np.isfinite(self.values)
        self.stopped = self.having(State.STOPPED) & np.isfinite(self.values)
        self.eligible = self.complete & np.array([goal.within_limits(row) for row in rows], dtype=bool)

    def having(self, state: State) -> np.ndarray:
        """Return which trials are in a state."""
        return np.array([trial.state is state for trial in self.trials], dtype=bool)

    @cached_property
    def best(self) -> Trial | None:
        """The best trial for this outcome that is within the limits and that the study still allows."""
        order = np.argsort(self.losses, kind="stable")
        return next(filter(self._allows, (self.trials[index] for index in order[self.eligible[order]])), None)

    def ranked(self) -> Sequence[Trial]:
        """Return the complete trials, best first. Those outside the limits or no longer allowed come last."""
        allowed = np.array([self._allows(trial) for trial in self.trials], dtype=bool)
        order = np.lexsort((self.losses, ~self.eligible, ~allowed))
        return [self.trials[index] for index in order[self.complete[order]]]

    def records(self, order: np.ndarray | None = None) -> np.ndarray:
        """Return the numbers of the trials within the limits that beat all before them in `order`."""
        order = self.numbers if order is None else order
        losses = np.where(self.eligible, self.losses, np.inf)[order]
        return np.extract(losses < np.minimum.accumulate(np.r_[np.inf, losses])[:-1], order)

    def scale(self) -> OutcomeScale | None:
        """Return a scale that holds the best result and the limits, or None without results."""
        # Early scores would compress the scale, so only the best of the stopped trials has to be in view.
        stopped = self.values[self.stopped]
        values = self.values[self.complete] if self.complete.any() else stopped
        keep = [*self.limits, *stopped[np.argsort(self.losses[self.stopped])[:1]]]
        keep += [self.best.values[self.outcome]] if self.best else []
        return OutcomeScale(values, self.sign, keep) if len(values) else None
