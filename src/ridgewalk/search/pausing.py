"""Pausing: whether the next steps go to a paused trial or to a new one.

Each choice has an index, its expected gain per step, as in the rule of Gittins (1979). With y as a trial's
forecast end, m as its central value and τ as the best central value of the other trials,

    gain = E[max(τ - y, 0)] - max(τ - m, 0),

which is what running the trial out would add to the best end that is expected now (Frazier, Powell & Dayanik
2008). A new trial is taken to be like one of the latest, as they looked at their first rung. Only a complete
trial is a result, so a share of the steps also goes to completing the *favourite*, which has the best m.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ridgewalk.search.ladder import Ladder

# A new trial is taken to be like one of this many.
RECENT = 12
# The favourite goes on while the complete trials have had no more than this share of the steps.
COMPLETING = 0.6


class Leg(NamedTuple):
    """The place of the trial that goes on, or None for a new one, and its `pause_at`."""

    place: int | None
    pause_at: int | None


def _gain_and_steps(
    draws: np.ndarray, bar: np.ndarray, leg: np.ndarray, to_go: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's expected improvement on its bar, and the steps that finding out would take.

    The next leg is always run. The rest are run more often than the trial wins and less often than always,
    so the geometric mean of those two chances is taken.
    """
    gains = np.maximum(bar[:, None] - draws, 0)
    return gains.mean(axis=1), leg + (to_go - leg) * np.sqrt((gains > 0).mean(axis=1))


def _index_of_new(ladder: Ladder, usable: np.ndarray, rivals: np.ndarray) -> float:
    """Return the gain per step of beginning trials, and of going on with those of them that pay best."""
    recent, (first, second), whole = np.arange(1, len(rivals))[-RECENT:], ladder.rungs[:2], ladder.rungs[-1]
    # Each is compared with the trials before it, so that a search that makes progress gets the credit.
    bar, usable = np.minimum.accumulate(rivals)[recent - 1], usable[recent]
    expected, draws = ladder.model.forecast(recent, np.zeros_like(recent))
    at_once = np.where(usable > 0.5, np.maximum(bar - expected, 0), 0)
    gains, steps = _gain_and_steps(draws, bar, second - first, whole - first)
    gains = usable * (gains - at_once)
    order = np.argsort(-gains / steps, kind="stable")
    gained, spent = np.cumsum([usable @ at_once, *gains[order]]), np.cumsum([0, *steps[order]])
    return float(np.max(gained / (len(recent) * first + spent)))


@np.errstate(over="ignore", invalid="ignore")  # An index that is not a number wins no comparison.
def next_leg(ladder: Ladder, usable: np.ndarray, left: float, may_begin: bool) -> Leg | None:
    """Return the leg to run next, or None where none is worth some of the steps that are `left`.

    `usable`, (n,), is the chance that each of the ladder's trials is allowed, and ends within the limits.
    """
    rungs, whole = ladder.rungs, ladder.rungs[-1]
    ends_at = rungs[np.minimum(ladder.reached + 1, len(rungs) - 1)]
    lengths, to_go = np.maximum([ends_at - ladder.steps, whole - ladder.steps], 1)

    def go_on(trial: np.intp) -> Leg:
        return Leg(int(ladder.places[trial]), int(ends_at[trial]) if ends_at[trial] < whole else None)

    may_go_on = ladder.paused & (usable > 0) & (to_go <= left)
    contends = (may_go_on | ladder.running | ladder.complete) & (usable > 0.5)
    rivals = np.where(contends, ladder.expected, ladder.draws[np.isfinite(ladder.draws)].max())
    # The model has no scale until two trials are complete, so the first does not keep a second from running.
    completed = ladder.complete.sum()
    eligible = contends & ~(ladder.complete & (completed == 1))
    favourite = np.argmin(np.where(eligible, ladder.expected, np.inf))
    spare = left - (to_go[favourite] if eligible[favourite] and not ladder.complete[favourite] else 0)
    # Only a whole trial shows where the limits are met, which comes first until one has met them.
    pause_at = int(rungs[0]) if ladder.is_reliable and usable[ladder.complete].any() else None
    may_begin = may_begin and left >= whole and spare >= (pause_at or whole)
    is_due = not may_begin or completed * whole <= COMPLETING * ladder.steps.sum()
    if is_due and eligible[favourite] and may_go_on[favourite]:
        return go_on(favourite)

    if (may_go_on := may_go_on & (lengths <= spare)).any():
        best, runner_up = np.partition(rivals, 1)[:2].tolist()
        bar: np.ndarray = np.where(rivals == best, runner_up, best)
        gains, steps = _gain_and_steps(ladder.draws, bar, lengths, to_go)
        indices = np.where(may_go_on, usable * (gains - np.maximum(bar - rivals, 0)) / steps, 0)
        if indices.max() > (_index_of_new(ladder, usable, rivals) if may_begin else 0):
            return go_on(indices.argmax())
    return Leg(None, pause_at) if may_begin else None
