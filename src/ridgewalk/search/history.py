"""The trials of a study as arrays."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count
from operator import is_not

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.space import Space
from ridgewalk.trial import State, Trial, last_step

_STATE_CODES = {state: code for code, state in enumerate(State)}


def row_key(row: np.ndarray) -> bytes:
    """Return a key that equal settings share, although NaN has many bit patterns and zero has two."""
    return bytes((np.fmax(row, -9.0) + 0.0).tobytes())


class History:
    """Each trial's codes, state and outcomes. An update encodes only the trials that changed."""

    def __init__(self, space: Space, goal: Goal) -> None:
        self._space, self.inputs = space, space.inputs
        self._outcomes, self._goal = goal.outcomes, goal
        self.trials: list[Trial] = []
        # False only where no two trials have the same codes.
        self.has_replicates = False
        self._table = np.empty((0, len(space) + len(self._outcomes) + 4))
        self._scores: dict[int, np.ndarray] = {}
        self._keys: list[bytes | None] = []
        self._taken: Counter[bytes | None] = Counter()

    def update(self, trials: Sequence[Trial]) -> None:
        """Make this the history of these trials. If none has changed, `trials` stays the same list."""
        known, size = len(self.trials), len(trials)
        changed = [*compress(count(), map(is_not, trials, self.trials)), *range(known, size)]
        if size > len(self._table):
            self._table = np.resize(self._table, (2 * size, self._table.shape[1]))
        self._taken.subtract(self._keys[size:])
        self._keys[size:] = []
        self._keys += [None] * (size - known)
        for index in changed:
            trial = trials[index]
            row, values = self._space.encode(trial.params), trial.values
            key = None if trial.state is State.CANCELLED else row_key(row)
            self._taken[self._keys[index]] -= 1
            self._taken[key] += 1
            self._keys[index] = key
            self.has_replicates |= key is not None and self._taken[key] > 1
            outcomes = [values.get(name, math.nan) for name in self._outcomes]
            end = last_step(trial.steps) if trial.steps else math.nan
            cost = trial.cost(self._goal.cost) if self._goal.cost else math.nan
            self._table[index] = [*row, *outcomes, cost, trial.is_paused, end, _STATE_CODES[trial.state]]
            self._scores.pop(index, None)
        if changed or size != known:
            self.trials = list(trials)

    @property
    def rows(self) -> np.ndarray:
        """The trials' codes, shape (n, d)."""
        return self._table[: len(self.trials), : len(self._space)]

    @property
    def values(self) -> np.ndarray:
        """The trials' outcomes in the goal's order, NaN where missing, shape (n, outcomes)."""
        return self._table[: len(self.trials), len(self._space) : -4]

    @property
    def costs(self) -> np.ndarray:
        """The trials' costs, NaN where unknown, shape (n,)."""
        return self._table[: len(self.trials), -4]

    @property
    def paused(self) -> np.ndarray:
        """Which trials are paused, shape (n,)."""
        return self._table[: len(self.trials), -3] > 0

    @property
    def last_steps(self) -> np.ndarray:
        """The step of each trial's last intermediate score, NaN where it has none, shape (n,)."""
        return self._table[: len(self.trials), -2]

    def scores(self, index: int) -> np.ndarray:
        """Return the mean of a trial's signed score and its best so far, at each of its steps.

        The score alone would make too much of a spike, and the best alone would hide overfitting.
        """
        if index not in self._scores:
            (sign,) = self._goal.signs.values()
            halves = np.array([sign * y / 2 for _, y in self.trials[index].steps])
            self._scores[index] = halves + np.minimum.accumulate(halves)
        return self._scores[index]

    def having(self, *states: State) -> np.ndarray:
        """Return which trials are in one of these states, shape (n,)."""
        wanted = np.array([state in states for state in State])
        return np.asarray(wanted[self._table[: len(self.trials), -1].astype(int)])

    def is_taken(self, row: np.ndarray) -> bool:
        """Say whether a trial has these codes."""
        return self._taken[row_key(row)] > 0
