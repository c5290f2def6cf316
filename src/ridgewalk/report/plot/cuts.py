"""What a study's model predicts as one or two parameters vary: the numbers behind slices and contours.

A *cut* is a grid of predictions along one parameter (a slice) or two (a contour). The other parameters stay
at their values in one trial, which the cut is said to go through.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.report.plot.results import Results
from ridgewalk.report.plot.scales import OutcomeScale, ParameterScale
from ridgewalk.report.text import shown
from ridgewalk.space import Space, moves
from ridgewalk.study import Study
from ridgewalk.trial import State, Trial

SLICE_POINTS, CONTOUR_POINTS = 80, 36
_MOST_CELLS = 100_000
_SMALLEST_STEP = 2e-3  # The least gap between colour levels, relative to their range or magnitude.

# The values to try, for each parameter that varies.
Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class Cut:
    """Predictions on a grid, with an axis for each parameter. They are NaN where no setting is allowed.

    `excess` is positive where an outcome is expected to lie outside its limits.
    """

    names: list[str]
    places: list[np.ndarray]
    through: Trial
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    excess: np.ndarray

    def outside(self) -> list[list[float]]:
        """Return the stretches of a slice that are expected to lie outside the limits."""
        (places,) = self.places
        edges = np.r_[places[0], places[:-1] / 2 + places[1:] / 2, places[-1]]
        changes = np.flatnonzero(np.diff(np.r_[False, self.excess > 0, False]))
        return list(edges[changes].reshape(-1, 2).tolist())


@dataclass(frozen=True)
class Contour:
    """A cut along two parameters, ready to colour. Each matrix has a row for each y.

    `levels` are the ascending boundaries of the colours. Hatching starts where the width of the prediction
    interval exceeds each of `hatch_widths`.
    """

    x: np.ndarray
    y: np.ndarray
    mean: np.ndarray
    width: np.ndarray
    excess: np.ndarray
    title: str
    levels: np.ndarray
    capped: bool
    hatch_widths: list[float]


class Surface:
    """The model of one outcome, cut through the starred trial, which by default is the best.

    If that trial lacks a parameter that the cut varies, the best trial that has it is used instead.
    """

    def __init__(self, study: Study, outcome: str | None, star: int | None = None) -> None:
        self.results = results = Results(study, outcome)
        self._study, self._goal, self._space = study, study.goal, Space(study.space, study.constraints)
        self.outcome, self.sign = results.outcome, results.sign
        ranked = sorted(results.ranked(), key=lambda trial: trial.number != star)
        if not ranked:
            raise NoResult(f"No complete trial has a result for {self.outcome!r}. Run or tell some first.")
        self.star = ranked[0]
        self._ranked = [(trial, self._usable(trial)) for trial in ranked]
        # A parameter that a cut switches on takes its value from the best trial that had it.
        self.defaults = {name: kind.decode(0.5) for name, kind in self._space.parameters.items()}
        for _, params in reversed(self._ranked):
            self.defaults |= params

    def _usable(self, trial: Trial) -> dict[str, Any]:
        # A stored study may have trials from a space that had other parameters or choices.
        params, kinds = trial.flat_params, self._space.parameters
        return {
            name: params[name]
            for name, kind in kinds.items()
            if name in params and (not kind.is_label or kind.contains(params[name]))
        }

    def _first_having(self, *names: str) -> tuple[Trial, dict[str, Any]] | None:
        wanted = set(names)
        return next((pair for pair in self._ranked if pair[1].keys() >= wanted), None)

    def varying(self, shares: Mapping[str, float] | None = None) -> list[str]:
        """Return the parameters that can be cut along, the most important first."""
        shares = self._study.importance(self.outcome) if shares is None else shares
        tried = {name for _, params in self._ranked for name in params}
        names = [name for name, kind in self._space.parameters.items() if kind.size != 1 and name in tried]
        return sorted(names, key=lambda name: -np.nan_to_num(shares.get(name, 0), nan=-1))

    def pairs(self, names: Sequence[str], given: str | None = None) -> list[tuple[str, str]]:
        """Return the pairs of these parameters that a trial had together, one of them `given`.

        A parameter has no effect where its parent switches it off, so pairs of parent and child come last.
        """
        pairs = (
            combinations(names, 2) if given is None else ((given, name) for name in names if name != given)
        )
        parents = {name: kind.when or () for name, kind in self._space.parameters.items()}
        ordered = sorted(pairs, key=lambda pair: pair[0] in parents[pair[1]] or pair[1] in parents[pair[0]])
        return [pair for pair in ordered if self._first_having(*pair)]

    def scale(self, name: str) -> ParameterScale:
        """Return a parameter's scale."""
        self._space.require_names([name])
        return ParameterScale(self._space.parameters[name])

    def tried(self, state: State, *names: str) -> list[np.ndarray]:
        """Return the positions of a state's trials along each of these parameters, and then their numbers."""
        settings = [(t.number, self._usable(t)) for t in self.results.trials if t.state is state]
        having = {number: params for number, params in settings if params.keys() >= set(names)}
        places = [self.scale(name).place([params[name] for params in having.values()]) for name in names]
        return [*places, np.array(list(having), dtype=int)]

    def line(self, name: str) -> Grid:
        """Return the grid of a slice."""
        return {name: self.scale(name).grid(SLICE_POINTS)}

    def plane(self, x: str, y: str, points: int = CONTOUR_POINTS) -> Grid:
        """Return the grid of a contour."""
        grid = {name: self.scale(name).grid(points) for name in (x, y)}
        sizes = list(map(len, grid.values()))
        if x == y or math.prod(sizes) > _MOST_CELLS or min(sizes) < 2:
            raise ValueError(f"A contour needs two parameters that vary, with at most {_MOST_CELLS:,} cells.")
        return grid

    def cuts(self, grids: Sequence[Grid]) -> list[Cut]:
        """Return a cut for each grid. They are predicted together, so one model gives them all."""
        if not grids:
            return []
        plans = [self._plan(grid) for grid in grids]
        settings = [setting for _, settings, _ in plans for setting in settings]
        predicted = self._study.predict(settings, self.outcome)
        table = np.array([predicted.mean, predicted.low, predicted.high, self._excess(settings)])
        table[:, np.concatenate([broken for _, _, broken in plans])] = np.nan
        parts = np.split(table, np.cumsum([len(settings) for _, settings, _ in plans])[:-1], axis=1)
        return [
            Cut(
                list(grid),
                [self.scale(name).place(values) for name, values in grid.items()],
                through,
                *part.reshape(4, *map(len, grid.values())),
            )
            for grid, (through, _, _), part in zip(grids, plans, parts, strict=True)
        ]

    def _plan(self, grid: Grid) -> tuple[Trial, list[dict[str, Any]], list[bool]]:
        """Return the trial that a grid goes through, its settings, and which of those break a constraint."""
        found = self._first_having(*grid)
        if found is None:
            raise NoResult(f"No complete trial has {' and '.join(map(repr, grid))}. Choose other parameters.")
        trial, base = found[0], self.defaults | found[1]
        points = [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]
        if not len(self._space.constraints):
            return trial, [base | point for point in points], [False] * len(points)
        # The other parameters are adjusted to meet the constraints. If that fails, the cell stays blank.
        centre = self._space.encode(base)[None]
        moved = [moves.repair(self._space, centre, point) for point in points]
        settings = [self.defaults | self._space.decode(one.rows[0]) for one in moved]
        return trial, settings, [bool(one.violation[0]) for one in moved]

    def _excess(self, settings: Sequence[Mapping[str, Any]]) -> np.ndarray:
        excess = np.full(len(settings), -1.0)
        for name in self._goal.limits:
            with suppress(NoResult):
                mean, (low, high) = self._study.predict(settings, name).mean, self._goal.bounds(name)
                excess = np.maximum(excess, np.maximum(low - mean, mean - high) / (np.ptp(mean) or 1))
        return excess

    def outcome_scale(self, slices: Sequence[Cut]) -> OutcomeScale:
        """Return one vertical scale for these slices, which holds the better half of what they predict."""
        results, means = self.results, np.concatenate([cut.mean for cut in slices])
        keep = [cut.through.values[self.outcome] for cut in slices]
        if len(losses := self.sign * means[np.isfinite(means)]):
            keep += list(self.sign * np.quantile(losses, [0, 0.5]))
        return OutcomeScale(results.values[results.complete], self.sign, keep)

    def contour(self, cut: Cut) -> Contour:
        """Return a cut along two parameters with the levels of its colours and of its hatching."""
        (columns, x), (rows, y) = map(_cells, map(self.scale, cut.names), cut.places)
        mean, width, excess = (z.T[np.ix_(rows, columns)] for z in (cut.mean, cut.high - cut.low, cut.excess))
        title = f"predicted {shown(self.outcome, 30)}"
        if (target := self.results.target) is not None:
            mean, title = np.abs(mean - target), f"{title}: miss"
        levels, capped, width = np.zeros(0), False, np.minimum(width, 1e300)
        if not np.isnan(mean).all():
            # Past the worst result the model only extrapolates, so all of that gets one colour.
            losses, worst = self.sign * mean, self.results.losses[self.results.complete].max()
            capped = bool(np.nanmin(losses) < worst < np.nanmax(losses))
            levels = np.sort(self.sign * _levels(np.minimum(losses, worst) if capped else losses))
        return Contour(
            x, y, mean, width, excess, title, levels, capped, _hatch_widths(width[np.isfinite(width)])
        )


def _cells(scale: ParameterScale, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return grid indices and their positions. Each choice fills a strip, so none are interpolated."""
    indices = np.arange(len(places))
    if not scale.unordered:
        return indices, places
    return np.repeat(indices, 2), (places[:, None] + [-0.4999, 0.4999]).ravel()


def _levels(losses: np.ndarray) -> np.ndarray:
    """Return colour levels at quantiles, so that the good region has detail however steep the rest is."""
    levels = np.quantile(losses[np.isfinite(losses)], np.linspace(0, 1, 11) ** 1.5)
    steps, sizes = np.diff(levels), np.abs(levels)
    if steps.sum() <= 1e-12 * sizes.max():
        return np.asarray(levels[0] + np.array([-0.01, 0.01]) * (sizes[0] or 1))
    # On a plateau, quantiles differ by next to nothing.
    distinct = steps > _SMALLEST_STEP * np.minimum(steps.sum(), sizes[1:])
    return np.array([levels[0], *levels[1:][distinct][:-1], levels[-1]])


def _hatch_widths(widths: np.ndarray) -> list[float]:
    """Return the median and the 80th percentile of the interval widths, from which hatching starts."""
    if not len(widths):
        return []
    levels = sorted({float(f"{level:.2g}") for level in np.quantile(widths, [0.5, 0.8])})
    return [level for level in levels if level < widths.max()]
