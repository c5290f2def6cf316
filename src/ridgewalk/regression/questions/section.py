"""A fitted curve along one column, with the others held: its slope, its area and its peak.

The slope is a finite difference and the area a Gauss-Legendre sum. Both are linear in the curve's values, so
`posterior.combination` gives their intervals by the delta method.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ridgewalk.regression.bases.base import PROBING
from ridgewalk.regression.bases.shapes import ShapeTerm
from ridgewalk.regression.extended import EPS, Array, Pair
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.posterior import Estimate, combination

# Takes values of x and the rows that they belong to.
RowFunction = Callable[[Array, Array], Array]
ALL = np.zeros(1, dtype=int)  # The rows of a section that holds only one.

_GRID_POINTS, _PANELS = 2_049, 513
_ABOUT_A_SHAPE = np.sinh(np.linspace(-5, 5, 81))  # In its widths.
# In ranges of the data. They are lopsided, or a panel's middle node would meet the 0 / 0 of a sinc function.
_ABOUT_A_PARAMETER = np.outer([-1, 0.9], np.geomspace(1e-9, 1e-2, 64)).ravel()
_ZOOM, _ZOOMS = np.linspace(0, 1, 33), 6  # Each look at a summit or a step is 16 or 32 times as close.
_FAR = 1e12  # This many ranges of the data count as infinity, unless a finite limit lies near or beyond them.
# A one-sided difference of fourth order, which stays on the side of the data, and its last term.
_STENCIL = np.arange(5.0)
_DIFFERENCE, _LAST_TERM = np.array([-25, 48, -36, 16, -3]) / 12, np.array([1, -4, 6, -4, 1]) / 4
# A slope or an area is refined until its relative error is within the goal, and is refused if it cannot be
# brought within the limit. The error is that of the rule one order lower than the one that gives the answer.
_SLOPE_GOAL, _AREA_GOAL, _ERROR_LIMIT = 1e-7, 1e-9, 1e-4
_GAUSS_LEGENDRE = [np.polynomial.legendre.leggauss(order) for order in (4, 5)]
_MOST_PANELS, _MOST_BISECTIONS = 100_000, 12


@contextmanager
def probing() -> Iterator[None]:
    """Let a curve be NaN where it is undefined."""
    token = PROBING.set(True)
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        PROBING.reset(token)


@dataclass(frozen=True)
class Section:
    """The curve of one target along one column, through each of the rows `held` (m, columns)."""

    fit: Fit
    column: int
    held: Array
    target: int
    level: float

    @property
    def ends(self) -> tuple[float, float]:
        ranges = self.fit.table.ranges
        return float(ranges.low[self.column]), float(ranges.high[self.column])

    @property
    def span(self) -> float:
        low, high = self.ends
        return high - low or abs(low) or 1.0

    @cached_property
    def height(self) -> float:
        """The curve's usual size over the data, which sets its rounding. Far beyond them it may be vast."""
        heights = np.abs(self.curve(np.linspace(*self.ends, len(_ZOOM))))
        return float(np.median(np.nan_to_num(heights, posinf=0)))

    def decode(self, x: Any) -> Any:
        return self.fit.table.columns[self.column].decode(x)

    def spell(self, x: float) -> str:
        return f"{x:.6g}" if isinstance(value := self.decode(x), float) else str(value)

    def points(self, x: Array, rows: Array = ALL) -> Array:
        """Return the held rows with these values in the column, (*x.shape, columns)."""
        held = self.held[rows if len(self.held) > 1 else ALL]
        points = np.empty((*x.shape, held.shape[1]))
        points[:] = held if x.ndim == 1 else held[:, None]
        points[..., self.column] = x
        return points

    def curve(self, x: Array, rows: Array = ALL) -> Array:
        points = self.points(x, rows)
        return self.fit.predict(points.reshape(-1, points.shape[-1]))[:, self.target].reshape(x.shape)

    def _combined(self, x: Array, factors: Array, rows: Array = ALL) -> Estimate:
        return combination(self.fit, self.points(x, rows), factors, self.target, self.level)

    def grid(self, low: float, high: float, count: int = _GRID_POINTS) -> Array:
        """Return an even grid, with extra points over the data and on a log scale away from it."""
        first, last = self.ends
        limits = [1e3 * abs(end - first) / self.span for end in (low, high) if np.isfinite(end)]
        outwards = self.span * np.geomspace(1 / _FAR, min(max([_FAR, *limits]), 1e200), count // 2)
        low, high = max(low, first - outwards[-1]), min(high, last + outwards[-1])
        even = np.linspace(low, high, count), np.linspace(first, last, count)
        points = np.concatenate([*even, first - outwards, last + outwards, *[outwards] * (first >= 0)])
        # A step or a peak may be far narrower than the grid's spacing.
        for term in self.fit.design.terms:
            if isinstance(term, ShapeTerm) and term.column == self.column:
                points = np.append(points, term.shape.center + term.shape.width * _ABOUT_A_SHAPE)
        if self.fit.law_term:  # Any parameter of a law that lies among the data may place such a feature.
            places = self.fit.law_term.theta
            places = places[(places >= first) & (places <= last)]
            points = np.append(points, places[:, None] + self.span * _ABOUT_A_PARAMETER)
        return np.unique(points[(points >= low) & (points <= high)])

    def breaks(self, grid: Array, values: Array) -> Array:
        """Return the cells of a grid in which the curve jumps, or passes through a pole.

        There the change across a piece does not shrink with the piece, as that of a continuous curve does.
        """
        changes, slopes = np.abs(np.diff(values)), np.diff(values) / np.diff(grid)
        beside = np.pad(slopes, 1)
        # The slope across such a cell is far steeper than those on both sides, or opposite to them.
        abrupt = (beside[:-2] / slopes < 0.5) & (beside[2:] / slopes < 0.5)
        cells = np.flatnonzero(abrupt & (changes > 1e-9 * np.abs(values[1:]).clip(self.height)))
        left, right = grid[cells], grid[cells + 1]
        for _ in range(_ZOOMS):
            if not len(cells):
                break
            x = left[:, None] + (right - left)[:, None] * _ZOOM
            steps = np.nan_to_num(np.abs(np.diff(self.curve(x))), nan=np.inf)
            rows = np.flatnonzero(steps.max(axis=1) > changes[cells] / 2)
            piece = steps.argmax(axis=1)[rows]
            cells, left, right = cells[rows], x[rows, piece], x[rows, piece + 1]
        return cells

    def _is_pole(self, sides: Array, sign: float) -> bool:
        """Whether a summit grows on a closer look. Any finite one flattens."""
        reliefs = []
        for _ in range(_ZOOMS):
            heights = sign * self.curve(x := sides[0] + np.ptp(sides) * _ZOOM)
            top = int(np.argmax(np.nan_to_num(heights, nan=-np.inf)))
            reliefs.append(heights[top] - np.nanmedian(heights))
            sides = x[np.clip([top - 1, top + 1], 0, len(x) - 1)]
        return bool(np.isinf(reliefs).any() or reliefs[-1] > 10 * reliefs[0] + 1e-9 * abs(heights[top]))

    def derivative(self) -> Estimate:
        """Return the slope at each held row. It is refused at a cusp, where no difference converges."""
        x, rows = self.held[:, self.column], np.arange(len(self.held))
        step, error = self._steps(x, rows)
        if (cusps := x[error > _ERROR_LIMIT]).size:
            raise ValueError(
                f"The slope at {self.spell(cusps[0])} cannot be found, as the curve is not smooth there and "
                "may be vertical. Ask about a point beside it."
            )
        return self._difference(x, step, rows)

    def _slope(self, x: Array) -> Estimate:
        return self._difference(x, self._steps(x, np.broadcast_to(ALL, x.shape))[0], ALL)

    def _difference(self, x: Array, step: Array, rows: Array) -> Estimate:
        return self._combined(x[:, None] + step[:, None] * _STENCIL, _DIFFERENCE / step[:, None], rows)

    def _steps(self, x: Array, rows: Array) -> Pair:
        """Return the longest step that is exact enough at each x, and its error over the slopes near x."""
        # A power of two is added to x without rounding.
        step = np.where(x < sum(self.ends) / 2, 1, -1) * 2.0 ** np.floor(np.log2(self.span) - 10)
        rough, least = np.arange(len(x)), np.maximum(16 * np.spacing(np.abs(x)), self.span / _FAR**2)
        error, steepest = np.zeros(len(x)), np.full(len(x), (self.height + self._largest_term) / self.span)
        while len(rough := rough[np.abs(step[rough]) > least[rough]]):
            values = self.curve(x[rough, None] + step[rough, None] * _STENCIL, rows[rough])
            change, last_term = np.abs(values @ _DIFFERENCE), np.abs(values @ _LAST_TERM)
            steepest[rough] = np.maximum(steepest[rough], change / np.abs(step[rough]))
            error[rough] = last_term / np.abs(step[rough]) / steepest[rough]
            rounding = 100 * EPS * (np.abs(values).max(axis=1) + self._largest_term)
            rough = rough[last_term > _SLOPE_GOAL * change + rounding]
            step[rough] /= 8
        return step, error

    @cached_property
    def _largest_term(self) -> float:
        """The size that sets the rounding of a sum of functions, which may be near zero when they are not."""
        is_sum = not (self.fit.law_term or self.fit.response.log)
        return float(np.abs(self.fit.refined.high[:, self.target]).max() * is_sum)

    def area(self, low: float, high: float) -> Estimate:
        """Return the integral, by Gauss-Legendre rules on panels that are halved until two orders agree."""
        if low == high:
            return np.zeros(1), np.zeros(1), np.zeros(1)
        sign, (low, high) = np.sign(high - low), sorted((low, high))
        edges, tails = self.grid(low, high, _PANELS), []
        pole_at_zero = 0 in (low, high) and not np.isfinite(self.curve(np.zeros(1))[0])
        for limit, end, inner in (low, edges[0], edges[1]), (high, edges[-1], edges[-2]):
            if np.isinf(limit):
                tails.append(self._tail(end, 0.1))
            elif limit == 0 and pole_at_zero and abs(inner) < 2 * self.span / _FAR:
                tails.append(self._tail(inner, 10.0))
                edges = edges[edges != 0]
        x, factors, errors, size = self._panels(edges)
        if size < np.inf and not all(error <= _ERROR_LIMIT * size for _, _, error in tails):
            cause = "does not fall to zero fast enough, or has a pole at zero"
        elif not errors.sum() <= _ERROR_LIMIT * size < np.inf:
            worst = x[np.argmax(np.nan_to_num(errors, nan=np.inf))].mean()
            cause = f"is undefined, infinite or too wild near {self.spell(worst)}"
        else:
            x, factors = np.hstack([(x.ravel(), factors.ravel()), *(tail[:2] for tail in tails)])
            return self._combined(x[None], sign * factors[None])
        raise ValueError(f"The integral cannot be found, as the curve {cause}. Use other limits.")

    def _panels(self, edges: Array) -> tuple[Array, Array, Array, float]:
        """Return the nodes and weights (panels, 5), each panel's error, and the area without its sign."""
        for _ in range(_MOST_BISECTIONS):
            half, areas = np.diff(edges)[:, None] / 2, []
            for nodes, weights in _GAUSS_LEGENDRE:
                x, factors = edges[:-1, None] + half * (1 + nodes), half * weights
                areas.append(np.vecdot(self.curve(x), factors))
            errors, size = np.abs(areas[1] - areas[0]), np.abs(areas[1]).sum()
            if not (errors.sum() > _AREA_GOAL * size and len(edges) < _MOST_PANELS):
                break
            edges = np.union1d(edges, (edges[:-1] + half[:, 0])[errors > _AREA_GOAL * size / len(errors)])
        return x, factors, errors, size

    def _tail(self, end: float, ratio: float) -> tuple[Array, Array, float]:
        """Return the nodes, weights and error of a rule for the area from `end` to infinity or to zero.

        With t = |log(x / end)|, a power law has x f(x) = a exp(-q t). The rule is exact for
        (a + b t) exp(-q t), and so also for the derivative in the power. Its nodes lie `ratio` apart.
        """
        x, h = end * ratio ** np.arange(3.0), abs(np.log(ratio))
        g = np.abs(x) * self.curve(x)
        q, earlier = np.log(g[1:] / g[:-1]) / h
        if not min(q, earlier) > _ERROR_LIMIT:  # It is no convergent power law, and so must have died out.
            return x[:0], x[:0], abs(g[0])
        weights = np.array([q * h + 1, -np.exp(-q * h)]) / (q * q * h)
        return x[:2], weights * np.abs(x[:2]), abs(g[0] / q - g[0] / earlier)

    def peak(self, low: float, high: float, sign: float) -> Estimate:
        """Return where sign × curve is highest, and the interval in which its slope could be zero."""
        grid = self.grid(low, high)
        heights = np.nan_to_num(sign * self.curve(grid), nan=-np.inf)
        top = int(np.argmax(heights))
        rounding = 1e-12 * max(abs(heights[top]) if np.isfinite(heights[top]) else 0, self.height)
        if not heights[top] > (end := heights[[0, -1]]).max() + rounding:
            raise ValueError(
                f"The curve has no {'peak' if sign > 0 else 'trough'} from {self.spell(low)} to "
                f"{self.spell(high)}: it is {'highest' if sign > 0 else 'lowest'} at "
                f"{self.spell((low, high)[np.argmax(end)])}. Look elsewhere with within=(low, high)."
            )
        if self._is_pole(grid[[top - 1, top + 1]], sign):
            raise ValueError(
                f"The curve has no {'peak' if sign > 0 else 'trough'}, but a pole near "
                f"{self.spell(grid[top])}, where it is infinite. Look elsewhere with within=(low, high)."
            )
        shoulders = np.flatnonzero(heights < heights[top] - rounding)
        sides = grid[shoulders[np.searchsorted(shoulders, top) + np.array([-1, 0])]]
        place = find_root(lambda x, _: -sign * self._slope(x)[0], sides[:1], sides[1:], ALL)
        # Another summit that may be as high belongs to the interval too.
        rises = np.diff(heights, prepend=-np.inf, append=-np.inf) > rounding
        summits = grid[rises[:-1] & ~rises[1:]]
        pairs = np.column_stack([np.broadcast_to(place, summits.shape), summits])
        lead = self._combined(pairs, np.broadcast_to([sign, -sign], pairs.shape))[1]
        rivals = np.append(summits[(lead < 0) & ((summits < sides[0]) | (summits > sides[1]))], place)

        def tilt(x: Array, rows: Array) -> Array:
            _, least, most = self._slope(x)
            return np.where((x < low) | (x > high), -1.0, np.maximum(least, -most))

        width = np.ptp(grid)  # It is finite, even if the range is not.
        step = min(width / _GRID_POINTS, np.ptp(sides) / 2) * np.array([-1.0, 1.0])
        below, above = expand_to_root(tilt, np.array([rivals.min(), rivals.max()]), step, width, growth=1.3)
        return place, below[None], above[None]


def find_root(function: RowFunction, inside: Array, outside: Array, rows: Array) -> Array:
    """Return where a function that is at most 0 `inside` turns positive or undefined on the way `outside`.

    This is the Illinois form of false position, for many brackets at once.
    """
    ends = np.array([inside, outside], dtype=float)
    values = np.array([function(end, rows) for end in ends])
    found, last = ends[0].copy(), np.full(len(rows), -1)
    active, width = np.flatnonzero(~(values[0] >= 0)), np.abs(outside - inside)
    for _ in range(100):
        if not len(active):
            break
        (a, b), (fa, fb) = ends[:, active], values[:, active]
        share = fa / (fa - fb)
        x = a + (b - a) * np.where((share > 0) & (share <= 1), share, 0.5)
        new = function(x, rows[active])
        side = (~(new <= 0)).astype(int)
        values[1 - side, active] /= np.where(side == last[active], 2, 1)
        moving = np.abs(x - found[active]) > 1e-12 * width[active] + 2 * np.spacing(np.abs(x))
        ends[side, active], values[side, active], last[active], found[active] = x, new, side, x
        active = active[moving & (new != 0)]
    return np.asarray(np.where(np.isfinite(values[1]), found, ends[0]))


def expand_to_root(
    function: RowFunction, start: Array, step: Array, farthest: float, growth: float = 2.0
) -> Array:
    """Return where a function first turns positive, bracketed by growing steps, or else infinity."""
    inside, outside, step = start.copy(), start + step, step.copy()
    active, endless = np.arange(len(start)), np.zeros(len(start), dtype=bool)
    while len(active := active[function(outside[active], active) <= 0]):
        endless[active] = np.abs(step[active]) > farthest
        if not len(active := active[~endless[active]]):
            break
        step[active] *= growth
        inside[active], outside[active] = outside[active], start[active] + step[active]
    found, rows = np.copysign(np.inf, step), np.flatnonzero(~endless)
    if len(rows):
        found[rows] = find_root(function, inside[rows], outside[rows], rows)
    return np.asarray(found)
