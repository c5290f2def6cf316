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

# Only so many of the latest curves are consulted, so that the cost stays flat.
MAX_CURVES = 30
# The pace is set by this many best complete trials. The best alone would be too lucky a pace.
LEADERS = 8
# As shares of the leaders' steps. Earlier, a curve says too little; later, a stop saves too little.
EARLIEST, LATEST = 0.05, 0.75
# The share of all steps that the rule aims to run. It falls in a long study, where new bests grow rare.
FIRST_SHARE, LAST_SHARE = 0.38, 0.25
# The rule eases or tightens as this power of how far the share is from its aim.
RESPONSE = 4
MAX_SLOWNESS = 4.0
# A stopped trial is taken to end no better than this quantile of the complete ones.
AT_BEST = 0.2


def _scores_at(trial: Trial, steps: np.ndarray, sign: float) -> np.ndarray:
    """Return a trial's signed scores at any steps. After its last, a trial stays where it ended."""
    own, scores = np.array(trial.steps).T
    return np.asarray(np.interp(steps, own, sign * scores))


def projected_values(history: History, sign: float) -> np.ndarray:
    """Return each stopped trial's signed last score, plus what like complete trials gained from there."""
    complete, stopped = history.having(State.COMPLETE), history.having(State.STOPPED)
    last, steps = sign * history.values[stopped, 0], history.last_steps[stopped]
    latest = np.flatnonzero(complete & np.isfinite(history.last_steps))[-MAX_CURVES:]
    if not len(latest):
        return np.asarray(last)
    finals = sign * history.values[latest, 0]
    scores = np.array([_scores_at(history.trials[i], np.nan_to_num(steps, nan=np.inf), sign) for i in latest])
    # A slow starter gains more than a fast one, so the curves that were nearest at that step count most.
    distances = np.abs(scores / 2 - last / 2) + np.finfo(float).tiny
    weights = (distances.min(axis=0) / distances) ** 2
    gains = np.average(finals[:, None] - scores, axis=0, weights=weights)
    return np.asarray(np.maximum(last + gains, np.quantile(finals, AT_BEST)))


def _room(curves: Sequence[Trial], steps: np.ndarray, work: np.ndarray) -> float:
    """Return more than 1 if the latest trials ran fewer steps than aimed for, and less if they ran more.

    No fixed pace suits every problem: on one it would stop hardly a trial, on another every slow starter.
    """
    aim = np.clip(FIRST_SHARE * (MAX_CURVES / len(curves)) ** (1 / 3), LAST_SHARE, FIRST_SHARE)
    ends = [trial.steps[-1][0] if trial.state is State.STOPPED else np.inf for trial in curves[-MAX_CURVES:]]
    return float(aim * work[-1] / np.interp(ends, steps, work).mean()) ** RESPONSE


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
        curves = [t for t in trials if t.steps and t.state in (State.COMPLETE, State.STOPPED)]
        ranked = sorted(
            (t for t in curves if t.state is State.COMPLETE), key=lambda t: sign * (t.value or 0.0)
        )
        # A trial outside the limits or the space sets no pace: none within them might be able to keep it.
        rivals = (t for t in ranked if goal.within_limits(t.values) and space.contains(t.params))
        if not (leaders := list(islice(rivals, LEADERS))):
            return cls(sign)
        steps = np.unique([step for trial in leaders for step, _ in trial.steps])
        # Steps may be counted from anywhere. The work is taken to have begun one interval before the first.
        work = steps - steps[0] + (np.diff(steps[:2]).sum() or 1.0)
        scores = np.minimum.accumulate([_scores_at(trial, steps, sign) for trial in leaders], axis=1)
        best, mean = scores[0], (scores / len(scores)).sum(axis=0)
        # Room first moves the pace from the best trial's to the leaders' mean, and then slows it down.
        room = _room(curves, steps, work)
        pace = np.maximum(best, best * (1 - min(room, 1)) + mean * min(room, 1))
        thresholds = np.interp(work / np.clip(room, 1, MAX_SLOWNESS), work, pace, left=np.inf)
        thresholds[(work < EARLIEST * work[-1]) | (work > LATEST * work[-1])] = np.inf
        return cls(sign, tuple(steps.tolist()), tuple(thresholds.tolist()))

    def should_stop(self, steps: Sequence[tuple[float, float]]) -> bool:
        """Say whether a trial with these (step, score) so far should stop."""
        index = bisect_right(self.steps, steps[-1][0]) - 1
        threshold = self.thresholds[index] if index >= 0 else np.inf
        return all(self.sign * score > threshold for _, score in reversed(steps))
