"""The model of one outcome that answers a user's questions, in the outcome's own units.

It is an `Ensemble` of the results, with stopped trials replaced by their forecasts. A *surprise* is a result
that `surrogate.outliers` flags. It is an *accident*, and is left out, unless a second run or its location
shows it to be real.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import lru_cache
from itertools import compress
from typing import Any, TypeVar, cast

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.goal import Goal
from ridgewalk.search.forecast import forecast
from ridgewalk.search.observations import Observations, bounded
from ridgewalk.search.region import mean_active
from ridgewalk.space import Space
from ridgewalk.space.ordered import uncompressed
from ridgewalk.surrogate.ensemble import Ensemble
from ridgewalk.surrogate.outliers import have_a_cause, surprises
from ridgewalk.trial import State, Trial

FEWEST_RESULTS, MAX_RESULTS = 3, 400
# Two runs are at about the same setting within this share of each continuous range.
TWINS = 0.02
# A cliff may extend to settings that are at most this many times further from it than from any other result.
REACH = 3.0
# A result past this size, and this many times beyond the others, only stands for "very bad".
SENTINEL, APART = 1e30, 1e9
_CHUNK = 2_000

T = TypeVar("T")


@lru_cache(maxsize=16)  # A report asks many questions of one history. Arrays cannot be keys, but bytes can.
def _cached(function: Callable[..., Any], pickled: bytes) -> Any:
    return function(*pickle.loads(pickled))


def _memoized(function: Callable[..., T], *arguments: Any) -> T:
    return cast(T, _cached(function, pickle.dumps(arguments)))


class Purpose(Enum):
    """What a model is used for, which decides how it treats a surprise."""

    # Only a second run beside a surprise can show it to be an accident. Until then, intervals cover it.
    PREDICT = auto()
    # One lone result should not outweigh all that the others show.
    EXPLAIN = auto()
    # Among the best trials, neither a forecast nor a bad surprise, whatever its cause, helps to rank them.
    PICK = auto()


class Estimate:
    """The model of an outcome, signed so that lower is better. Its methods take rows of codes.

    `among` limits it to some of the observed results.

    Attributes
    ----------
    results
        Which of the observations' results it rests on. Accidents are not among them.
    sign
        What turns its values back into the outcome's.
    spread
        How much worse than the best a typical result is.
    varied
        Which parameters have had two values among the results.
    """

    def __init__(
        self,
        space: Space,
        goal: Goal,
        observations: Observations,
        outcome: str,
        purpose: Purpose = Purpose.PREDICT,
        among: np.ndarray | None = None,
    ) -> None:
        self._space, self.sign = space, goal.orientation(outcome)
        results, trials, y, biases = _results(space, goal, observations, outcome, among)
        rows = observations.rows[results]
        active, x = mean_active(rows), self._plain(_with_removed_choices(space, rows, trials))
        self._low, self._width = _bounding_box(x, space.inputs.ordered)
        x = (x - self._low) / self._width
        y, sentinels = _without_sentinels(y)
        side = np.where(sentinels, 1, _memoized(surprises, x, space.inputs, y, active))
        bad, good = side == 1, side == -1
        # A forecast whose uncertainty is a large part of the ordinary results' range is no evidence.
        sure = biases / 2 <= np.ptp(y[side == 0] / 2) / 2
        caused = np.any([_memoized(have_a_cause, x, space.inputs, way & sure) for way in (bad, good)], axis=0)
        repeated, contradicted = _check_repeats(space, x, side, caused)
        kept = (side == 0) | repeated | (caused & ~contradicted)
        complete = np.array([trial.state is State.COMPLETE for trial in trials])
        if purpose is Purpose.PICK and (kept & complete & ~bad).sum() >= FEWEST_RESULTS:
            kept &= complete & (~bad | (outcome in goal.targets))
        data = x[kept], space.inputs, y[kept], biases[kept], active, purpose is Purpose.PICK
        self._model, self._x, self._y = _memoized(Ensemble, *data), x, y
        # An uncontradicted surprise may be true at its location, and a good one may be the optimum.
        standing = (side != 0) & sure & ~contradicted & (purpose is not Purpose.EXPLAIN)
        # After one accident, other unexplained surprises on the same side count as accidents too.
        standing &= caused | ~np.isin(side, side[contradicted])
        self._highs = np.flatnonzero(standing & bad & (purpose is Purpose.PREDICT))
        self._reach = np.where(caused, REACH, 1.0)[self._highs, None]
        self._lows = np.flatnonzero(standing & good & ~repeated & complete)
        kept[self._lows] = True
        self.results, self.spread = results[kept], self._model.spread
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
        chunks = map(self._inputs, _chunks(rows))
        return np.concatenate([self._as_measured(x, self._model.mean(x)) for x in chunks])

    def half_changes_from(self, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from other rows to half the root mean square change from each of these."""
        half_change = self._model.half_changes_from(self._inputs(rows))
        return lambda others: half_change(self._inputs(others))

    def draws(self, rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spaced quantiles at each row, (m, count), and the noise's share there, (m,)."""
        return self._model.draws(self._inputs(rows), self._untried(rows), count)

    def interval(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the outcome's own expected value at each row, and the ends of a 95% interval for it."""
        mean, *ends = self.sign * np.hstack([self._interval(chunk) for chunk in _chunks(rows)])
        return mean, np.minimum(*ends), np.maximum(*ends)

    def _interval(self, rows: np.ndarray) -> np.ndarray:
        x = self._inputs(rows)
        band = self._model.interval(x, self._untried(rows))
        if len(self._highs):
            distances = np.array([self._space.inputs.squared_distances(x, point) for point in self._x])
            near = distances[self._highs] <= self._reach**2 * distances.min(axis=0)
            band[2] = np.maximum(band[2], np.where(near, self._y[self._highs, None], -np.inf).max(axis=0))
        band[0] = self._as_measured(x, band[0])
        return np.array([band[0], band[:2].min(axis=0), band[::2].max(axis=0)])

    def _as_measured(self, x: np.ndarray, means: np.ndarray) -> np.ndarray:
        for index in self._lows:
            means = np.where((x == self._x[index]).all(axis=1), self._y[index], means)
        return means


def _results(
    space: Space, goal: Goal, observations: Observations, outcome: str, among: np.ndarray | None
) -> tuple[np.ndarray, list[Trial], np.ndarray, np.ndarray]:
    """Return the results to model, their trials, their signed final values, and those values' deviations."""
    known, sign = np.isfinite(observations.values[:, goal.outcomes.index(outcome)]), goal.orientation(outcome)
    results = _chosen(space, observations, known if among is None else known & among)
    trials = [observations.trials[index] for index in observations.indices[results]]
    y, biases = sign * np.array([trial.values[outcome] for trial in trials]), np.zeros(len(trials))
    if len(trials) >= FEWEST_RESULTS:
        y, biases = forecast(trials, y, sign)
    if (count := (known := np.isfinite(y + biases)).sum()) < FEWEST_RESULTS:
        raise NoResult(
            f"A model needs {FEWEST_RESULTS} results, and there are {count}. Run more trials first."
        )
    return results[known], list(compress(trials, known)), y[known], biases[known]


def _without_sentinels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace sentinels, such as the largest float, by a milder value. Return the results and their mask."""
    huge = y > SENTINEL
    ceiling = APART * float(np.abs(y[~huge]).max(initial=0))
    sentinels = huge & (y[huge].min(initial=np.inf) > ceiling > 0)
    return np.where(sentinels, ceiling, y), sentinels


def _check_repeats(
    space: Space, x: np.ndarray, side: np.ndarray, caused: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the surprises that repeats at about the same setting confirm, and those they contradict."""
    repeated, contradicted = np.zeros((2, len(x)), dtype=bool)
    for index in np.flatnonzero(side):
        # At the edge of a cliff, even the nearest setting may differ.
        reach = np.where(np.isinf(space.sizes) & ~caused[index], TWINS, 0)
        twins = (np.abs(x - x[index]) <= reach).all(axis=1)
        if twins.sum() > 1:
            agree = np.mean(side[twins] == side[index])
            repeated[index], contradicted[index] = agree == 1, agree <= 0.5
    return repeated, contradicted


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // _CHUNK)


def _chosen(space: Space, observations: Observations, known: np.ndarray) -> np.ndarray:
    """Return the results to learn from, best first: of many, those nearest the best and a sample of the rest.

    Taking the best results instead would select lucky ones, and bias the model toward their settings.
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


def _bounding_box(x: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and width of ranges that hold the results, so that narrowing one changes no answer.

    A lone result far outside, such as a mistyped one, would squeeze all the others together, and is left out.
    """
    numbers, start, width = np.sort(x[:, ordered], axis=0), np.zeros(x.shape[1]), np.ones(x.shape[1])
    low, high = np.minimum(numbers[1], 0), np.maximum(numbers[-2], 1)
    start[ordered] = np.clip(numbers[0], 2 * low - high, 0)
    width[ordered] = np.clip(numbers[-1], 1, 2 * high - low) - start[ordered]
    # After a range was widened, the results may fill too little of it for any length to suit them.
    span = numbers[-1] - numbers[0]
    small = (span > 0) & (span < width[ordered] / 8)
    start[ordered[small]], width[ordered[small]] = (numbers[0] - span / 2)[small], 2 * span[small]
    return start, width
