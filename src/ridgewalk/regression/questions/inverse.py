"""Inverse prediction (calibration): the x at which the curve equals a reading y.

The interval holds every x whose prediction band contains y. For a line, that is Fieller's (1954) interval.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.posterior import Estimate, interval
from ridgewalk.regression.questions.section import Section, expand_to_root, find_root

_ROUNDING = 1e-12  # This is relative to the size of the curve.
_FARTHEST = 1e6  # An interval that extends this many ranges of the data is taken to be unbounded.
_BEYOND = np.append(0, np.geomspace(1e-9, 1e3, 500))  # These distances are also in ranges of the data.
_MOST_PLACES_NAMED = 6


@dataclass(frozen=True)
class Readings:
    """Values of y, each with a known standard error or else a variance in units of the fit's own noise."""

    section: Section
    y: Array
    noise: Array
    known: bool

    def band(self, x: Array, rows: Array) -> Pair:
        """Return the bounds between which these readings fall if they were taken at x."""
        section = self.section
        variance = None if self.known else self.noise[rows]
        band = interval(section.fit, section.points(x, rows), section.level, variance)
        low, high = (bound[:, section.target] for bound in band)
        if not self.known:
            return low, high
        # A known error takes the normal quantile, since the size of the noise is not uncertain.
        middle, own = section.curve(x, rows), ndtri((1 + section.level) / 2) * self.noise[rows]
        return middle - np.hypot(middle - low, own), middle + np.hypot(high - middle, own)

    def excess(self, x: Array, rows: Array) -> Array:
        low, high = self.band(x, rows)
        return np.asarray(np.maximum(low - self.y[rows], self.y[rows] - high))


def invert(readings: Readings, within: tuple[float, float] | None) -> tuple[Estimate, dict[int, str]]:
    """Return x and its bounds for each reading, and the reason for each that is refused and so has NaN."""
    section, y = readings.section, readings.y
    brackets, reasons = np.full((2, len(y)), np.nan), dict[int, str]()
    held, groups = np.unique(section.held, axis=0, return_inverse=True)
    order = np.argsort(groups := np.broadcast_to(groups.ravel(), y.shape), kind="stable")
    for row, own in zip(held, np.split(order, np.cumsum(np.bincount(groups))[:-1]), strict=True):
        brackets[:, own] = _brackets(readings, replace(section, held=row[None]), own, within, reasons)
    answer, rows = np.full((3, len(y)), np.nan), np.flatnonzero(~np.isnan(brackets[0]))
    if len(rows):
        below, above = brackets[:, rows]
        answer[0, rows] = x = find_root(lambda x, at: section.curve(x, at) - y[at], below, above, rows)
        slope = (section.curve(above, rows) - section.curve(below, rows)) / np.abs(above - below)
        low, high = readings.band(x, rows)
        step = np.fmax(0.6 * (high - low) / slope, np.spacing(np.abs(x) + section.span))
        step, farthest = np.fmin(step, section.span / 20), _FARTHEST * section.span
        for side, sign in (1, -1), (2, 1):
            end = expand_to_root(lambda x, k: readings.excess(x, rows[k]), x, sign * step, farthest)
            answer[side, rows] = np.where(np.isnan(high - low), np.nan, end)
    return (answer[0], answer[1], answer[2]), reasons


def _crossings(line: Section, grid: Array, values: Array, breaks: Array, y: Array) -> Iterator[Pair]:
    """Yield the readings that each monotone stretch reaches, and the points (2, k) below and above each."""
    # Between the two sides of a jump, a pole or an undefined stretch, the curve has none of the values.
    finite = np.isfinite(values)
    cuts = np.union1d(breaks, np.flatnonzero(finite[1:] != finite[:-1])) + 1
    for x, own in zip(np.split(grid, cuts), np.split(values, cuts), strict=True):
        if len(x) > 1 and np.isfinite(own[0]):
            yield from _unbroken_crossings(line, x, own, y)


def _unbroken_crossings(line: Section, grid: Array, values: Array, y: Array) -> Iterator[Pair]:
    steps = np.diff(values)
    moving = np.flatnonzero(np.abs(steps) > _ROUNDING * np.abs(values[1:]).clip(line.height))
    turns = moving[1:][np.diff(np.sign(steps[moving])) != 0]
    for first, last in pairwise([0, *turns, len(grid) - 1]):
        way = 1 if values[last] > values[first] else -1
        x, rising = grid[first : last + 1][::way], np.maximum.accumulate(values[first : last + 1][::way])
        rows = np.flatnonzero((y >= rising[0]) & (y <= rising[-1]))
        tolerance = _ROUNDING * np.abs(y[rows])
        left = np.searchsorted(rising, y[rows] - tolerance, "left").clip(1, len(x) - 1)
        right = np.searchsorted(rising, y[rows] + tolerance, "right").clip(1, len(x) - 1)
        place = np.searchsorted(rising, y[rows]).clip(1, len(x) - 1)
        level = np.abs(x[right - 1] - x[np.minimum(left, right - 1)]) > min(np.ptp(grid), line.span) / 1000
        # A flat stretch counts as reaching its reading at both ends.
        for own, k in (rows, np.where(level, left, place)), (rows[level], right[level]):
            yield own, np.array([x[k - 1], x[k]])


def _brackets(
    readings: Readings, line: Section, own: Array, within: tuple[float, float] | None, reasons: dict[int, str]
) -> Array:
    """Return the points between which a curve reaches each of some readings, or NaN and a reason."""
    y, (low, high) = readings.y[own], within or line.ends
    values = line.curve(grid := line.grid(low, high))
    breaks = line.breaks(grid, values)
    brackets, times = np.full((2, len(y)), np.nan), np.zeros(len(y), dtype=int)
    for rows, found in (crossings := list(_crossings(line, grid, values, breaks, y))):
        brackets[:, rows] = found
        times[rows] += 1
    places: dict[int, list[float]] = {row: [] for row in np.flatnonzero(times != 1).tolist()}
    missing = np.flatnonzero(times == 0)
    for end, way in ((low, -1), (high, 1)) if len(missing) and not within else ():
        # Noise puts half of the readings at an end of the range beyond it, so those are accepted.
        excess = readings.excess(np.full(len(missing), end), own[missing])
        near = excess <= _ROUNDING * np.nanmax(np.abs(values))
        outer = end + way * line.span * _BEYOND
        beyond = _crossings(line, outer, line.curve(outer), breaks[:0], y[missing])
        rows, found = next(beyond, (missing[:0], brackets[:, :0]))
        brackets[:, missing[rows[near[rows]]]] = found[:, near[rows]]
        times[missing[rows[near[rows]]]] += 1
        crossings.append((missing[rows], found))
    brackets[:, times != 1] = np.nan
    for rows, found in crossings:
        if (refused := times[rows] != 1).any():
            rows, (below, above) = rows[refused], found[:, refused]
            exact = find_root(lambda x, at: line.curve(x) - y[at], below, above, rows)
            for row, x in zip(rows.tolist(), exact.tolist(), strict=True):
                places[row].append(x)
    name, reach = line.fit.table.columns[line.column].name, f"from {line.spell(low)} to {line.spell(high)}"
    jumps = "".join(f", with a jump near {line.spell(x)}" for x in grid[breaks[:1]])
    for row in np.flatnonzero(times != 1).tolist():
        where = " and ".join(map(line.spell, sorted(places[row])[:_MOST_PLACES_NAMED]))
        if times[row]:
            reason = f"the curve reaches it more than once, at {name} = {where}"
        else:
            reason = (
                f"the curve never reaches it: for {name} {reach} it lies between {np.nanmin(values):.6g} and "
                f"{np.nanmax(values):.6g}{jumps}" + f", and it gets there only at {where}" * bool(where)
            )
        reasons[int(own[row])] = reason
    return brackets
