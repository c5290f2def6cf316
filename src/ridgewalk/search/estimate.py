"""One outcome's model for a user's questions: from the search's own results, and in the outcome's units."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.goal import Goal
from ridgewalk.search.forecast import forecast
from ridgewalk.search.observations import Observations, bounded
from ridgewalk.search.region import mean_active
from ridgewalk.space import Space
from ridgewalk.space.ordered import uncompressed
from ridgewalk.surrogate.ensemble import Ensemble
from ridgewalk.surrogate.outliers import outliers
from ridgewalk.trial import Trial

FEWEST_RESULTS, MAX_RESULTS = 3, 400
_CHUNK = 2_000


@lru_cache(maxsize=8)  # A report asks many questions of one history. Arrays cannot be keys, but bytes can.
def _fitted(pickled: bytes) -> tuple[np.ndarray, Ensemble]:
    x, inputs, y, biases, active = pickle.loads(pickled)
    kept = ~outliers(x, inputs, y, active)
    return kept, Ensemble(x[kept], inputs, y[kept], biases[kept], active)


class Estimate:
    """The model of an outcome, turned so that lower is better. Its questions take rows of codes.

    Attributes
    ----------
    results
        Which of the observations's results it rests on. Outliers are not among them.
    sign
        What turns its values back into the outcome's.
    spread
        How much worse than the best a typical result is.
    varied
        Which parameters have had two values among the results.
    """

    def __init__(self, space: Space, goal: Goal, observations: Observations, outcome: str) -> None:
        self._space, self.sign = space, goal.orientation(outcome)
        results = _chosen(
            space, observations, np.isfinite(observations.values[:, goal.outcomes.index(outcome)])
        )
        trials = [observations.trials[index] for index in observations.indices[results]]
        y, biases = forecast(
            trials, self.sign * np.array([trial.values[outcome] for trial in trials]), self.sign
        )
        known = np.isfinite(y + biases)
        if known.sum() < FEWEST_RESULTS:
            raise NoResult(
                f"A model needs {FEWEST_RESULTS} results, and there are {known.sum()}. Run more trials first."
            )
        rows = observations.rows[results]
        x = self._plain(_with_removed_choices(space, rows, trials))
        self._low, self._width = _hull(x, space.inputs.ordered)
        data = (
            ((x - self._low) / self._width)[known],
            space.inputs,
            y[known],
            biases[known],
            mean_active(rows),
        )
        kept, self._model = _fitted(pickle.dumps(data))
        self.results, self.spread = results[known][kept], self._model.spread
        self._seen = [np.unique(codes[np.isfinite(codes)]) for codes in observations.rows[self.results].T]
        self.varied = np.array([len(codes) > 1 for codes in self._seen])

    def _plain(self, rows: np.ndarray) -> np.ndarray:
        inputs = self._space.inputs.of(rows)
        return np.where(self._space.inputs.is_label, inputs, uncompressed(inputs))

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray((self._plain(rows) - self._low) / self._width)

    def _untried(self, rows: np.ndarray) -> np.ndarray:
        """Return which rows have a choice that no result has, or a new value of a constant number."""
        untried = np.zeros(len(rows), dtype=bool)
        for column in np.flatnonzero(self._space.inputs.is_label | ~self.varied):
            untried |= np.isfinite(rows[:, column]) & ~np.isin(rows[:, column], self._seen[column])
        return untried

    def mean(self, rows: np.ndarray) -> np.ndarray:
        """Return the expected value at each row."""
        return np.concatenate([self._model.mean(self._inputs(chunk)) for chunk in _chunks(rows)])

    def draws(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spread values at each row, (m, count), and noise's share in a trial there, (m,)."""
        return self._model.draws(self._inputs(rows), self._untried(rows), count)

    def interval(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the outcome's own expected value at each row, and the ends of a 95% interval for it."""
        parts = [self._model.interval(self._inputs(chunk), self._untried(chunk)) for chunk in _chunks(rows)]
        mean, *ends = self.sign * np.hstack(parts)
        return mean, np.minimum(*ends), np.maximum(*ends)


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // _CHUNK)


def _chosen(space: Space, observations: Observations, known: np.ndarray) -> np.ndarray:
    """Return the results to learn from, best first: of many, those nearest the best and a sample of the rest.

    Taking the best ones instead would take the lucky ones, and flatter their settings.
    """
    results = np.flatnonzero(known)
    if len(results) <= MAX_RESULTS:
        return results
    x = space.inputs.of(observations.rows[results])
    centre = x[np.argmin(space.lacking(observations.rows[results]) | _is_outside(space, x))]
    distances = space.inputs.squared_distances(x, centre)
    order = np.lexsort((observations.indices[results], distances))
    return np.sort(results[order[bounded(len(order), MAX_RESULTS)]])


def _is_outside(space: Space, x: np.ndarray) -> np.ndarray:
    return np.asarray((np.abs(x - 0.5) > 0.5)[:, space.inputs.ordered].any(axis=1))


def _with_removed_choices(space: Space, rows: np.ndarray, trials: Sequence[Trial]) -> np.ndarray:
    """Return codes in which each choice that the space no longer has is a level of its own."""
    rows = rows.copy()
    levels: dict[str, int] = {}
    for index, column in np.argwhere(np.isnan(rows) & space.inputs.is_label):
        if (name := space.names[column]) in (params := trials[index].params):
            rows[index, column] = -2 - levels.setdefault(repr(params[name]), len(levels))
    return rows


def _hull(x: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and width of ranges that hold the results, so that narrowing one changes no answer.

    A lone result far outside, such as a mistyped one, would squeeze all the others together, and is left out.
    """
    numbers, start, width = np.sort(x[:, ordered], axis=0), np.zeros(x.shape[1]), np.ones(x.shape[1])
    low, high = np.minimum(numbers[1], 0), np.maximum(numbers[-2], 1)
    start[ordered] = np.clip(numbers[0], 2 * low - high, 0)
    width[ordered] = np.clip(numbers[-1], 1, 2 * high - low) - start[ordered]
    return start, width
