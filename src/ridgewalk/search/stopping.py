"""Early stopping, and the projection of where a stopped trial would have ended.

This refines the median stopping rule (Golovin et al. 2017). The *leaders* are the best complete trials, and
the *pace* is a curve of their best scores so far. A trial stops when it falls behind the pace. The rule's
*leniency* adapts, so that the study runs a set share of all steps.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.search.history import History
from ridgewalk.space import Space
from ridgewalk.trial import State, Trial, last_step

# Only this many of the latest curves are used, so that the cost stays bounded.
MAX_CURVES = 30
# The pace is set by this many of the best complete trials. The best alone is partly luck, and too strict.
LEADERS = 8
# These are shares of the leaders' steps. Earlier, a curve says too little, and later, a stop saves too
# little.
EARLIEST, LATEST = 0.05, 0.75
# The share of all steps that the rule aims to run. It falls in a long study, where new bests grow rare.
FIRST_SHARE, LAST_SHARE = 0.38, 0.25
# The rule eases or tightens as this power of how far the share is from its aim.
RESPONSE = 4
MAX_SLOWNESS = 4.0
# Differences under this share of what a curve has to gain are taken for noise, as on a flat start.
SLIGHT = 0.02
# Where the best trial settled in 1/n of its steps, a trial may start n to this power times as slowly.
# That allowance is gone by this share of the steps.
SLOW_START, CAUGHT_UP = 0.4, 0.5
# A stopped trial is taken to follow the mean of this many best curves, and to end no better than this
# quantile of the complete trials.
GUIDES, AT_BEST = 4, 0.2


def curve_of(trial: Trial) -> np.ndarray:
    """Return a trial's steps, as `last_step` counts them, and its scores, shape (2, steps)."""
    return np.asarray(np.add(trial.steps, [last_step(trial.steps) - trial.steps[-1][0], 0.0]).T)


class Curves:
    """Some trials' best signed scores so far, (trials, steps), at every step that one of them reported."""

    def __init__(self, trials: Sequence[Trial], sign: float) -> None:
        own = [curve_of(trial) for trial in trials]
        self.steps = np.unique(np.concatenate([steps for steps, _ in own]))
        # Steps may be counted from anywhere. The work is taken to have begun one interval before the first.
        work = self.steps - self.steps[0] + (np.diff(self.steps[:2]).sum() or 1.0)
        self.shares = work / work[-1]
        # After its last step, a trial stays where it ended.
        scores = [np.interp(self.steps, steps, sign * scores) for steps, scores in own]
        self.scores = np.minimum.accumulate(scores, axis=1)
        self.mean = (self.scores / len(trials)).sum(axis=0)

    def share_at(self, steps: np.ndarray | Sequence[float]) -> np.ndarray:
        """Return how much of the whole work is done at these steps."""
        return np.asarray(np.interp(steps, self.steps, self.shares))


@np.errstate(over="ignore", invalid="ignore")  # A projection that is not finite is left out of the model.
def projected_values(history: History, sign: float) -> np.ndarray:
    """Return the signed score at which each stopped trial would have ended.

    The trial is assumed to follow the best curves at its own, slower speed. Adding their later gain to its
    score instead would penalize a slow start for ever, and steer the search toward settings that start fast.
    """
    complete, stopped = history.having(State.COMPLETE), history.having(State.STOPPED)
    last = sign * history.values[stopped, 0]
    latest = np.flatnonzero(complete & np.isfinite(history.last_steps))[-MAX_CURVES:]
    if not len(latest):
        return np.asarray(last)
    finals = sign * history.values[latest, 0]
    guides = Curves([history.trials[i] for i in latest[np.argsort(finals, kind="stable")[:GUIDES]]], sign)
    start = guides.mean[0] - np.diff(guides.mean[:2]).sum()
    shares, guide = np.r_[0.0, guides.shares], np.r_[start, guides.mean]
    done = guides.share_at(np.nan_to_num(history.last_steps[stopped], nan=np.inf))
    speed = np.interp(-last, -guide, shares) / done
    ends = np.interp(speed, shares, guide) + np.maximum(last - start, 0)
    return np.asarray(np.maximum(ends, np.quantile(finals, AT_BEST)))


def _leniency(followed: Sequence[Trial], leaders: Curves) -> float:
    """Return more than 1 if the latest trials ran fewer steps than aimed for, and less if they ran more.

    No fixed pace suits every problem. On one it would stop hardly any trial, and on another every slow
    starter.
    """
    aim = np.clip(FIRST_SHARE * (MAX_CURVES / len(followed)) ** (1 / 3), LAST_SHARE, FIRST_SHARE)
    ends = [last_step(t.steps) if t.state is State.STOPPED else np.inf for t in followed[-MAX_CURVES:]]
    return float(aim / leaders.share_at(ends).mean()) ** RESPONSE


@np.errstate(over="ignore", invalid="ignore")  # A threshold that is not finite stops nothing.
def _thresholds(leaders: Curves, leniency: float) -> np.ndarray:
    """Return the worst score that may go on at each of the leaders' steps."""
    best, shares = leaders.scores[0], leaders.shares
    # More leniency first moves the pace from the best trial's curve to the leaders' mean, and then slows it.
    pace = best + min(leniency, 1) * np.maximum(leaders.mean - best, 0)
    pace += SLIGHT * (pace - best[-1])
    settled = shares[np.argmax(best - best[-1] <= SLIGHT * (best[0] - best[-1]))]
    earliness = np.clip(np.log(shares / CAUGHT_UP) / np.log(EARLIEST / CAUGHT_UP), 0, 1)
    slowness = np.minimum(max(leniency, 1) * settled ** (-SLOW_START * earliness), MAX_SLOWNESS)
    thresholds = np.interp(shares / slowness, shares, pace, left=np.inf)
    return np.where((shares < EARLIEST) | (shares > LATEST), np.inf, thresholds)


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
        if goal.targets:  # A curve on its way to a target may pass through any distance from it.
            return cls(sign)
        followed = [t for t in trials if t.steps and t.state in (State.COMPLETE, State.STOPPED)]
        complete = (t for t in followed if t.state is State.COMPLETE)
        ranked = sorted(complete, key=lambda trial: sign * (trial.value or 0.0))
        # A trial outside the limits or the space does not set the pace, since no allowed setting may match
        # it.
        rivals = (t for t in ranked if goal.within_limits(t.values) and space.contains(t.params))
        if not (best := list(islice(rivals, LEADERS))):
            return cls(sign)
        leaders = Curves(best, sign)
        thresholds = _thresholds(
            leaders, _leniency([t for t in followed if not t.runs_in_legs] or best, leaders)
        )
        return cls(sign, tuple(leaders.steps.tolist()), tuple(thresholds.tolist()))

    def should_stop(self, steps: Sequence[tuple[float, float]], best: float | None = None) -> bool:
        """Say whether a trial with these (step, score) so far should stop. `best` saves reading them all."""
        index = bisect_right(self.steps, last_step(steps)) - 1
        threshold = self.thresholds[index] if index >= 0 else np.inf
        if best is not None:
            return self.sign * best > threshold
        return all(self.sign * score > threshold for _, score in reversed(steps))
