"""Early stopping: when a learning curve is not worth following, and where a stopped one would have ended."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.search.history import History
from ridgewalk.space import Space
from ridgewalk.trial import State, Trial

# Only so many complete curves are consulted, so that the cost stays flat.
MAX_CURVES = 30
# A trial has to keep up with the slower of this many best complete trials.
LEADERS = 2
# As shares of the leaders' steps. Earlier, a curve says too little; later, a stop saves too little.
EARLIEST, LATEST = 0.05, 0.75
# Each stop in a row lets the next trial be this much slower, so that slow starters get their turn.
PATIENCE, MAX_SLOWNESS = 0.15, 4.0
# A stopped trial is taken to end no better than this quantile of the complete ones.
AT_BEST = 0.2


def _scores_at(trial: Trial, steps: np.ndarray, sign: float) -> np.ndarray:
    """Return a trial's signed scores at any steps. After its last, a trial stays where it ended."""
    own, scores = np.array(trial.steps).T
    return np.asarray(np.interp(steps, own, sign * scores))


def projected_values(history: History, sign: float) -> np.ndarray:
    """Return each stopped trial's signed last score, plus what complete trials gained from that step on."""
    complete, stopped = history.having(State.COMPLETE), history.having(State.STOPPED)
    last, steps = sign * history.values[stopped, 0], history.last_steps[stopped]
    latest = np.flatnonzero(complete & np.isfinite(history.last_steps))[-MAX_CURVES:]
    if not len(latest):
        return np.asarray(last)
    distinct, inverse = np.unique(np.nan_to_num(steps, nan=np.inf), return_inverse=True)
    finals = sign * history.values[latest, 0]
    gains = finals[:, None] - np.array([_scores_at(history.trials[i], distinct, sign) for i in latest])
    return np.asarray(np.maximum(last + np.median(gains, axis=0)[inverse], np.quantile(finals, AT_BEST)))


@dataclass(frozen=True, slots=True)
class StoppingRule:
    """The worst signed score with which a trial may go on, from each of some steps. It can be pickled."""

    sign: float
    steps: tuple[float, ...] = ()
    thresholds: tuple[float, ...] = ()

    @classmethod
    def from_trials(cls, trials: Sequence[Trial], goal: Goal, space: Space) -> StoppingRule:
        """Return the rule that these trials' curves give, for a goal with one objective."""
        (sign,) = goal.signs.values()
        complete = [t for t in trials if t.state is State.COMPLETE and t.steps]
        ranked = sorted(complete, key=lambda trial: sign * (trial.value or 0.0))
        # A trial outside the limits or the space sets no pace: none within them might be able to keep it.
        rivals = (t for t in ranked if goal.within_limits(t.values) and space.contains(t.params))
        if not (leaders := list(islice(rivals, LEADERS))):
            return cls(sign)
        steps = np.unique([step for trial in leaders for step, _ in trial.steps])
        curves = np.minimum.accumulate([_scores_at(trial, steps, sign) for trial in leaders], axis=1)
        stopped_since = sum(t.state is State.STOPPED and t.number > complete[-1].number for t in trials)
        slowness = min(1 + PATIENCE * stopped_since, MAX_SLOWNESS)
        # Steps may be counted from anywhere. The work is taken to have begun one interval before the first.
        work = steps - steps[0] + (np.diff(steps[:2]).sum() or 1.0)
        thresholds = np.interp(work / slowness, work, curves.max(axis=0), left=np.inf)
        thresholds[(work < EARLIEST * work[-1]) | (work > LATEST * work[-1])] = np.inf
        return cls(sign, tuple(steps.tolist()), tuple(thresholds.tolist()))

    def should_stop(self, steps: Sequence[tuple[float, float]]) -> bool:
        """Say whether a trial with these (step, score) so far should stop."""
        index = bisect_right(self.steps, steps[-1][0]) - 1
        threshold = self.thresholds[index] if index >= 0 else np.inf
        return all(self.sign * score > threshold for _, score in reversed(steps))
