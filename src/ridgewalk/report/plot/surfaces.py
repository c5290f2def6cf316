"""Pictures of what a study's model predicts as one or two parameters vary."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.report.plot.canvas import (
    BLUE,
    GREY,
    PANEL_TICKS,
    as_typed,
    dots,
    label,
    label_grid,
    legend,
    many_axes,
    one_axes,
    picture,
    room,
    star,
)
from ridgewalk.report.plot.results import Results
from ridgewalk.report.plot.scales import OutcomeScale, ParameterScale
from ridgewalk.report.text import fewest_digits, shown
from ridgewalk.space import Choice, Space, moves
from ridgewalk.study import Study
from ridgewalk.trial import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SLICE_POINTS, _CONTOUR_POINTS = 80, 36
_MOST_CELLS = 100_000
_SMALLEST_STEP = 2e-3  # Between colour levels, as a share of their range or their size.
_MOST_RIMMED_DOTS = 500


class Surface:
    """The model of one outcome, cut through the best trial that has the parameters which vary."""

    def __init__(self, study: Study, outcome: str | None) -> None:
        results = Results(study, outcome)
        self._study, self._space = study, Space(study.space, study.constraints)
        self._choices = {name: kind for name, kind in study.space.items() if isinstance(kind, Choice)}
        self.outcome, self._sign, self._target = results.outcome, results.sign, results.target
        ranked = results.ranked()
        if not ranked:
            raise NoResult(f"No complete trial has a result for {self.outcome!r}. Run or tell some first.")
        self._settings = [self._usable(trial.flat_params) for trial in ranked]
        self._values = np.array([trial.values[self.outcome] for trial in ranked])
        stopped = [trial for trial in results.trials if trial.state is State.STOPPED]
        self._stopped = [self._usable(trial.flat_params) for trial in stopped]
        self._in_order = results.values[results.complete]
        # A parameter that a cut switches on takes its value from the best trial that had it.
        self._defaults = {name: kind.decode(0.5) for name, kind in self._space.parameters.items()}
        for params in reversed(self._settings):
            self._defaults |= params

    def _usable(self, params: dict[str, Any]) -> dict[str, Any]:
        # A stored study may have trials from a space that had other parameters or choices.
        usable = {name: params[name] for name in self._space.names if name in params}
        for name, kind in self._choices.items():
            if name in usable and not kind.contains(usable[name]):
                del usable[name]
        return usable

    def _having(self, *names: str) -> list[int]:
        wanted = set(names)
        return [index for index, params in enumerate(self._settings) if params.keys() >= wanted]

    def varying(self, shares: Mapping[str, float] | None = None) -> list[str]:
        """Return the parameters that can be cut along, the most important first."""
        shares = self._study.importance(self.outcome) if shares is None else shares
        tried = {name for params in self._settings for name in params}
        names = [name for name, kind in self._space.parameters.items() if kind.size != 1 and name in tried]
        return sorted(names, key=lambda name: -np.nan_to_num(shares.get(name, 0), nan=-1))

    def pair(self, names: Sequence[str], given: str | None = None) -> tuple[str, str] | None:
        """Return the first two of these parameters that a trial had together, one of them `given`.

        A parameter says nothing where its parent switches it off, so such pairs come last.
        """
        pairs = (
            combinations(names, 2) if given is None else ((given, name) for name in names if name != given)
        )
        parents = {name: kind.when or () for name, kind in self._space.parameters.items()}
        ordered = sorted(pairs, key=lambda pair: pair[0] in parents[pair[1]] or pair[1] in parents[pair[0]])
        return next((pair for pair in ordered if self._having(*pair)), None)

    def scale(self, name: str) -> ParameterScale:
        """Return a parameter's scale."""
        if name not in self._space.parameters:
            raise ValueError(
                f"The space has no parameter {name!r}. It has {', '.join(map(repr, self._space.names))}."
            )
        return ParameterScale(self._space.parameters[name])

    def _cut(self, names: Sequence[str], points: Sequence[Sequence[Any]]) -> tuple[Any, list[int]]:
        """Return the predictions at these values of the named parameters, and which trials had them."""
        having = self._having(*names)
        if not having:
            raise NoResult(
                f"No complete trial has {' and '.join(map(repr, names))}. Choose other parameters."
            )
        best = self._defaults | self._settings[having[0]]
        settings = [best | dict(zip(names, point, strict=True)) for point in points]
        if not len(self._space.constraints):
            return self._study.predict(settings, self.outcome), having
        # The other parameters give way, and where they cannot, nothing is drawn.
        centre = self._space.encode(best)[None]
        moved = [moves.repair(self._space, centre, {name: one[name] for name in names}) for one in settings]
        settings = [self._defaults | self._space.decode(rows[0]) for rows, _, _ in moved]
        cut, blank = (
            self._study.predict(settings, self.outcome),
            [np.nan if m.violation[0] else 0 for m in moved],
        )
        return replace(cut, mean=cut.mean + blank, low=cut.low + blank, high=cut.high + blank), having

    def _placed(self, name: str, having: list[int]) -> np.ndarray:
        return self.scale(name).place([self._settings[index][name] for index in having])

    def _stopped_at(self, *names: str) -> list[np.ndarray]:
        """Return where stopped trials lie along each parameter. They have no result to draw."""
        having = [params for params in self._stopped if params.keys() >= set(names)]
        return [self.scale(name).place([params[name] for params in having]) for name in names]

    def draw_slices(self, names: Sequence[str], *, ax: Any) -> None:
        """Draw the prediction along each parameter, on one Axes each and on one vertical scale."""
        grids = [self.scale(name).grid(_SLICE_POINTS) for name in names]
        cuts = [self._cut([name], [(v,) for v in grid]) for name, grid in zip(names, grids, strict=True)]
        stars = [self._values[having[0]] for _, having in cuts]
        hoped = [
            self._sign * np.fmin.reduce(self._sign * cut.mean, initial=self._sign * stars[0])
            for cut, _ in cuts
        ]
        outcomes = OutcomeScale(self._in_order, self._sign, [*stars, *hoped])
        panels = np.ravel(ax)
        for name, grid, (cut, having), panel in zip(names, grids, cuts, panels, strict=True):
            outcomes.mark(panel)
            tried, values = self._placed(name, having), self._values[having]
            outcomes.draw(panel, tried, values, "trials", GREY)
            (stopped,) = self._stopped_at(name)
            edge = {"transform": panel.get_xaxis_transform(), "clip_on": False, "markeredgewidth": 1}
            dots(panel, stopped, np.full(len(stopped), float(self._sign > 0)), "stopped", GREY, "|", **edge)
            _draw_curve(panel, self.scale(name), grid, cut)
            star(panel, tried[0], values[0], "best")
            self.scale(name).mark(panel.xaxis, PANEL_TICKS)
            label(panel, name, self.outcome)
        legend(panels[0])

    def draw_contour(self, x: str, y: str, ax: Axes | None) -> Axes:
        """Draw the prediction over two parameters in colour, hatched where it is least certain."""
        across, up = self.scale(x), self.scale(y)
        xs, ys = across.grid(_CONTOUR_POINTS), up.grid(_CONTOUR_POINTS)
        if x == y or len(xs) * len(ys) > _MOST_CELLS or min(len(xs), len(ys)) < 2:
            raise ValueError(f"A contour needs two parameters that vary, with at most {_MOST_CELLS:,} cells.")
        cut, having = self._cut([x, y], [(a, b) for b in ys for a in xs])
        (columns, at_x), (rows, at_y) = _cells(across, xs), _cells(up, ys)
        mean, width = (
            np.reshape(z, (len(ys), len(xs)))[np.ix_(rows, columns)] for z in (cut.mean, cut.high - cut.low)
        )
        ax = one_axes(ax)
        self._colour(ax, at_x, at_y, mean)
        hatches = _hatch(ax, at_x, at_y, width)
        tried_x, tried_y = self._placed(x, having), self._placed(y, having)
        if len(having) <= _MOST_RIMMED_DOTS:
            dots(ax, tried_x, tried_y, "trials", "white", markeredgecolor="black", markeredgewidth=0.6)
        else:
            dots(ax, tried_x, tried_y, "trials", "black", markersize=1)
        stopped_x, stopped_y = self._stopped_at(x, y)
        dots(ax, stopped_x, stopped_y, "stopped", "black", "+", markeredgewidth=1)
        star(ax, tried_x[0], tried_y[0], "best")
        across.mark(ax.xaxis)
        up.mark(ax.yaxis)
        label(ax, x, y)
        legend(ax, hatches, columns=2)
        return ax

    def _colour(self, ax: Axes, x: np.ndarray, y: np.ndarray, mean: np.ndarray) -> None:
        from matplotlib import colormaps
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import BoundaryNorm

        # Past the worst result the model only extrapolates, so all of that gets one colour.
        values, title = self._values, f"predicted {shown(self.outcome, 30)}"
        if self._target is not None:
            mean, values, title = np.abs(mean - self._target), np.abs(values - self._target), f"{title}: miss"
        if np.isnan(mean).all():
            return
        losses, worst = self._sign * mean, (self._sign * values).max()
        cap = worst if np.nanmin(losses) < worst else np.inf
        levels = np.sort(self._sign * _levels(np.minimum(losses, cap)))
        extend: Any = "neither" if np.nanmax(losses) <= cap else "max" if self._sign > 0 else "min"
        colours = colormaps["viridis_r" if self._sign > 0 else "viridis"]
        norm = BoundaryNorm(levels.tolist(), colours.N, extend=extend)
        with np.errstate(over="ignore"):  # Matplotlib divides 1e250, its open end, by the levels' range.
            ax.contourf(x, y, mean, levels, cmap=colours, norm=norm, extend=extend)
        key = ScalarMappable(norm, colours)
        bar = ax.figure.colorbar(key, ax=ax, format=f"%.{fewest_digits(levels.tolist())}g")
        bar.minorticks_off()
        bar.set_label(title, **as_typed())


def _draw_curve(ax: Axes, scale: ParameterScale, grid: list[Any], cut: Any) -> None:
    x = scale.place(grid)
    low, mean, high = (np.clip(curve, *_beyond(ax)) for curve in (cut.low, cut.mean, cut.high))
    if scale.unordered:
        ax.vlines(x + 0.15, low, high, color=BLUE, alpha=0.3, linewidth=7, label="95% interval")
        ax.plot(x + 0.15, mean, "s", color=BLUE, label="model")
    else:
        ax.fill_between(x, low, high, color=BLUE, alpha=0.2, linewidth=0, label="95% interval")
        ax.plot(x, mean, color=BLUE, linewidth=2, label="model")


def _beyond(ax: Axes) -> tuple[float, float]:
    """Return bounds well outside the view. An infinite end of an interval is drawn there."""
    low, high = ax.get_ylim()
    return (
        (low / 1e3, high * 1e3)
        if ax.get_yscale() == "log"
        else (low - 9 * (high - low), high + 9 * (high - low))
    )


def _cells(scale: ParameterScale, grid: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return indices into the grid and their places. A choice fills a strip: nothing lies between two."""
    indices, places = np.arange(len(grid)), scale.place(grid)
    if not scale.unordered:
        return indices, places
    return np.repeat(indices, 2), (places[:, None] + [-0.4999, 0.4999]).ravel()


def _levels(losses: np.ndarray) -> np.ndarray:
    """Return colour levels at quantiles, which give the good region its share however steep the rest."""
    levels = np.quantile(losses[np.isfinite(losses)], np.linspace(0, 1, 11) ** 1.5)
    steps, sizes = np.diff(levels), np.abs(levels)
    if steps.sum() <= 1e-12 * sizes.max():
        return np.asarray(levels[0] + np.array([-0.01, 0.01]) * (sizes[0] or 1))
    # On a plateau, quantiles differ by next to nothing.
    distinct = steps > _SMALLEST_STEP * np.minimum(steps.sum(), sizes[1:])
    return np.array([levels[0], *levels[1:][distinct][:-1], levels[-1]])


def _hatch(ax: Axes, x: np.ndarray, y: np.ndarray, width: np.ndarray) -> list[Any]:
    """Hatch the less certain half of the picture, and cross the least certain fifth. Return their key."""
    from matplotlib.patches import Patch

    width = np.ma.masked_invalid(np.minimum(width, 1e300))
    if not width.count():
        return []
    levels = sorted({float(f"{level:.2g}") for level in np.quantile(width.compressed(), [0.5, 0.8])})
    levels = [level for level in levels if level < width.max()]
    if not levels:
        return []
    patterns = ["//", "xx"][: len(levels)]
    hatched = ax.contourf(x, y, width, [*levels, 2 * width.max()], colors="none", hatches=patterns)
    hatched.set(edgecolor=(1, 1, 1, 0.6), linewidth=0)
    return [
        Patch(
            facecolor="#3b528b",
            edgecolor="white",
            hatch=2 * pattern,
            label=f"95% interval wider than {level:g}",
        )
        for level, pattern in zip(levels, patterns, strict=True)
    ]


@picture
def slices(
    study: Study, params: str | Sequence[str] | None = None, outcome: str | None = None, *, ax: Any = None
) -> Any:
    """Draw the model along each parameter, with the others as in the best trial.

    The dots are all trials, whatever their other parameters, so they need not lie on the curve. The panels
    share one vertical scale.

    Parameters
    ----------
    params
        A name or several. By default the most important: up to 12, or as many as `ax` holds.
    outcome
        The first objective by default.
    ax
        One Axes or an array of them, which is returned. By default a new array.
    """
    surface = Surface(study, outcome)
    names = surface.varying() if params is None else [params] if isinstance(params, str) else list(params)
    if not names:
        raise ValueError("There is no parameter to slice along. Name one that has two values or more.")
    for name in names:
        surface.scale(name)  # A misspelt name is refused before a figure opens.
    names = room(ax, names, asked=params is not None)
    drawn, panels = many_axes(ax, len(names))
    surface.draw_slices(names, ax=panels)
    if ax is None:
        label_grid(panels, surface.outcome)
    return drawn


@picture
def contour(
    study: Study,
    x: str | None = None,
    y: str | None = None,
    outcome: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the model over two parameters, with the others as in the best trial.

    Brighter is better. Hatching marks where the model is least certain.

    Parameters
    ----------
    x, y
        By default the most important parameters.
    outcome
        The first objective by default.
    """
    surface = Surface(study, outcome)
    if x is None or y is None:
        if given := x or y:
            surface.scale(given)
        pair = surface.pair(surface.varying(), given)
        if pair is None:
            raise ValueError("A contour needs two parameters that vary in one trial. Use rw.plot.slices.")
        x, y = pair if y is None else pair[::-1]
    return surface.draw_contour(x, y, ax)
