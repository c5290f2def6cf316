"""Times of day that have no date, and so start over at midnight. `day` is a day's length in their unit."""

from __future__ import annotations

import numpy as np

from ridgewalk.tables.numbers import SECONDS, SIXTIETHS

DAY_LENGTHS = {SECONDS: 86_400, SIXTIETHS: 1_440}
# In a log nearly every step goes one way round the clock, and among unordered times half of them do.
_ORDERED_SHARE = 0.75


def _steps(times: np.ndarray, day: int) -> tuple[np.ndarray, int]:
    """Return the step to each time, and 1 or -1 for a log that runs forward or has its newest row first.

    The steps of a log that runs backward are negated.
    """
    steps = np.diff(times, prepend=times[0])
    direction = 1 if 2 * np.sum(steps % day > day / 2) <= np.count_nonzero(steps) else -1
    return direction * steps, direction


def passes_midnight(times: np.ndarray, day: int) -> np.ndarray:
    """Return the mask of the times at which a log seems to have passed midnight."""
    if (np.diff(times) >= 0).all():
        return np.zeros(len(times), bool)
    steps, _ = _steps(times, day)
    onward = steps[steps != 0] % day
    # A jump back to the first time, after a gap that no step of the log explains, begins another series.
    restarts = (times == times[0]) & (steps % day > 2 * np.median(onward))
    return np.asarray((steps < -day / 2) & ~restarts & (np.mean(onward <= day / 2) >= _ORDERED_SHARE))


def across_midnight(times: np.ndarray, day: int) -> np.ndarray:
    """Return a log's times counted from the start of its first day. Each step back begins another day."""
    steps, direction = _steps(times, day)
    days = direction * np.cumsum(steps < 0)
    return np.asarray(times + day * (days - days.min()))
