"""How a study's parameters and outcomes are laid along an axis."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.report.plot.canvas import AXIS_LETTERS, TICKS, dots, name_ticks
from ridgewalk.space import Choice, Int, Ordinal, Parameter
from ridgewalk.space.ordered import Range
from ridgewalk.trial import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_LOG_RATIO = 100  # Positive outcomes that span this factor get a log scale.
_FENCE = 5  # A poor outcome this many times further from the best than a usual one is off the scale.
_EARLY_TRIALS = 5


class ParameterScale:
    """A parameter's axis. A range is drawn at its values, and a list at the positions 0, 1, ..."""

    def __init__(self, kind: Parameter) -> None:
        self.kind = kind
        self.unordered = isinstance(kind, Choice)

    def grid(self, count: int) -> list[Any]:
        """Return up to `count` values from end to end, or every choice."""
        kind = self.kind
        few = self.unordered or (kind.size or np.inf) <= count
        return [
            kind.decode(code)
            for code in (kind.codes() if few else np.unique(kind.snap(np.linspace(0, 1, count))))
        ]

    def place(self, values: Sequence[Any]) -> np.ndarray:
        """Return where these values lie."""
        if isinstance(self.kind, Range):
            return np.array(values, dtype=float)
        codes = np.array([self.kind.encode(value) for value in values])
        return codes if self.unordered else codes * ((self.kind.size or 1) - 1)

    def value_at(self, place: float) -> Any:
        """Return the value at a position on the axis, or the nearest one if the parameter is discrete."""
        if isinstance(self.kind, Choice | Ordinal):
            return self.kind.values[min(max(round(place), 0), self.kind.size - 1)]
        return self.kind.decode(self.kind.encode(place)) if self.kind.size else place

    def mark(self, axis: Axis, ticks: dict[str, Any] = TICKS) -> None:
        """Give an axis this scale and its ticks."""
        from matplotlib.ticker import MaxNLocator

        kind, ax = self.kind, axis.axes
        if isinstance(kind, Choice | Ordinal):
            name_ticks(axis, kind.values)
            axis.set_view_interval(-0.5, kind.size - 0.5, ignore=True)
            ax.autoscale(False, axis="x" if axis is ax.xaxis else "y")
        elif isinstance(kind, Range) and kind.log:
            log_scale(axis, kind.low, kind.high)
        else:
            axis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=isinstance(kind, Int), **ticks))


def log_scale(axis: Axis, low: float, high: float) -> None:
    """Make an axis logarithmic, with plain numbers on it where it spans few decades."""
    from matplotlib.ticker import FixedLocator, NullFormatter

    ax = axis.axes
    (ax.set_xscale if axis is ax.xaxis else ax.set_yscale)("log")
    if high < 300 * low:
        axis.set_major_locator(FixedLocator(_round_numbers(low, high, across=axis is ax.xaxis)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def _round_numbers(low: float, high: float, *, across: bool) -> list[float]:
    """Return ticks for a short log scale whose labels stay apart: three or more, where those fit."""
    from matplotlib.ticker import LogLocator, MaxNLocator

    def apart(ticks: list[float]) -> bool:
        letters = 1 + max((len(f"{tick:g}") for tick in ticks), default=0) if across else 3
        return bool(np.all(AXIS_LETTERS * np.diff(np.log(ticks)) >= letters * np.log(high / low)))

    locators = [
        *(LogLocator(subs=subs) for subs in (range(1, 10), (1, 2, 5), (1, 3), (1,))),
        *(MaxNLocator(bins, steps=[1, 2, 5, 10]) for bins in (5, 3)),
    ]
    options = [[t for t in each.tick_values(low, high) if low <= t <= high] for each in locators]
    return max([*filter(apart, options), [low, high]], key=lambda ticks: min(len(ticks), 3))


class OutcomeScale:
    """An axis on which the good outcomes can be told apart, however extreme the poor ones are.

    `values` are in the order tried, and `sign` makes lower better. The view holds those in `keep` too.
    """

    def __init__(self, values: np.ndarray, sign: float, keep: Sequence[float] = ()) -> None:
        low, high = values.min(), values.max()
        self.log = bool(sign > 0 and min([low, *keep]) > 0 and high > _LOG_RATIO * low)
        losses = sign * self._transform(values)
        # Once a search converges, even its upper quartile is near the best, so the early trials count too.
        best, usual = losses.min(), max(np.quantile(losses, 0.75), np.median(losses[:_EARLY_TRIALS]))
        fence = best + _FENCE * (usual - best) if usual > best else np.inf
        inside = np.append(values[losses <= fence], keep)
        self.low, self.high = float(inside.min()), float(inside.max())
        self._sign = sign

    @classmethod
    def of_curves(cls, trials: Sequence[Trial], sign: float, best: Trial | None) -> OutcomeScale:
        """Return the scale of the trials' scores, which holds all of the best trial's curve."""
        ends = [trial.steps[end][1] for trial in trials if trial.steps for end in (0, -1)]
        top = min if sign > 0 else max
        peak = top(top(map(itemgetter(1), trial.steps)) for trial in trials if trial.steps)
        return cls(np.array(ends), sign, [peak, *(score for _, score in (best.steps if best else ()))])

    def _transform(self, values: Any) -> Any:
        return np.log(values) if self.log else values

    def view(self) -> list[float]:
        """Return the ends of the axis, with a margin."""
        low, high = self._transform(np.array([self.low, self.high]))
        margin = 0.08 * (high - low or abs(high) or 1)
        ends = np.array([low - margin, high + margin])
        return list((np.exp(ends) if self.log else ends).tolist())

    def mark(self, ax: Axes) -> None:
        """Give the vertical axis this scale."""
        if self.log:
            log_scale(ax.yaxis, self.low, self.high)
        ax.set_ylim(*self.view())

    def draw(self, ax: Axes, x: np.ndarray, y: np.ndarray, name: str, color: str, marker: str = "o") -> None:
        """Draw outcomes, with those off the scale as arrowheads on its edge."""
        inside = (self.low <= y) & (y <= self.high)
        dots(ax, x[inside], y[inside], name, color, marker)
        named = "off the scale" in ax.get_legend_handles_labels()[1]
        edge = np.full((~inside).sum(), float(self._sign > 0))
        style = {"transform": ax.get_xaxis_transform(), "clip_on": False, "markersize": 6}
        dots(
            ax,
            x[~inside],
            edge,
            "" if named else "off the scale",
            color,
            "^" if self._sign > 0 else "v",
            **style,
        )
