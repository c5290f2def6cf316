"""Pictures of what a study's model predicts as one or two parameters vary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.report.plot.canvas import (
    BLUE,
    GREY,
    MOST_PANELS,
    PANEL_TICKS,
    RED,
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
from ridgewalk.report.plot.cuts import Contour, Cut, Surface
from ridgewalk.report.plot.scales import OutcomeScale
from ridgewalk.report.text import fewest_digits
from ridgewalk.study import Study
from ridgewalk.trial import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_RIMMED_DOTS = 500
_OUTSIDE = "outside the limits"


def _draw_slice(ax: Axes, surface: Surface, cut: Cut, outcomes: OutcomeScale) -> None:
    (name,), (x,) = cut.names, cut.places
    scale = surface.scale(name)
    outcomes.mark(ax)
    tried, numbers = surface.tried(State.COMPLETE, name)
    outcomes.draw(ax, tried, surface.results.values[numbers], "trials", GREY)
    edge = {"transform": ax.get_xaxis_transform(), "clip_on": False, "markeredgewidth": 1}
    for state, colour, marker in ((State.STOPPED, GREY, "|"), (State.FAILED, RED, "x")):
        places, _ = surface.tried(state, name)
        dots(ax, places, np.full(len(places), float(surface.sign > 0)), state.value, colour, marker, **edge)
    low, mean, high = (np.clip(curve, *_clip_limits(ax)) for curve in (cut.low, cut.mean, cut.high))
    if scale.unordered:
        ax.vlines(x + 0.15, low, high, color=BLUE, alpha=0.3, linewidth=7, label="95% interval")
        ax.plot(x + 0.15, mean, "s", color=BLUE, label="model")
    else:
        ax.fill_between(x, low, high, color=BLUE, alpha=0.2, linewidth=0, label="95% interval")
        ax.plot(x, mean, color=BLUE, linewidth=2, label="model")
    for index, (start, end) in enumerate(cut.outside()):
        ax.axvspan(start, end, color=GREY, alpha=0.2, linewidth=0, label="" if index else _OUTSIDE)
    _mark_star(ax, surface, numbers, tried, surface.results.values[numbers])
    scale.mark(ax.xaxis, PANEL_TICKS)
    label(ax, name, surface.outcome)


def _mark_star(ax: Axes, surface: Surface, numbers: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Star the best trial if it is among these, and otherwise star none."""
    if (which := numbers == surface.star.number).any():
        star(ax, x[which], y[which], f"best: trial {surface.star.number}")


def _draw_contour(surface: Surface, x: str, y: str, ax: Axes | None) -> Axes:
    from matplotlib.patches import Patch

    drawn = surface.contour(*surface.cuts([surface.plane(x, y)]))
    ax = one_axes(ax)
    if len(drawn.levels):
        _colour(ax, drawn, surface.sign)
    key = _hatch(ax, drawn) if drawn.hatch_widths else []
    if (drawn.excess > 0).any():
        ax.contourf(drawn.x, drawn.y, drawn.excess, [0, 2 * np.nanmax(drawn.excess)], colors=GREY, alpha=0.7)
        key.append(Patch(facecolor=GREY, alpha=0.7, label=_OUTSIDE))
    tried_x, tried_y, numbers = surface.tried(State.COMPLETE, x, y)
    if len(numbers) <= _MOST_RIMMED_DOTS:
        dots(ax, tried_x, tried_y, "trials", "white", markeredgecolor="black", markeredgewidth=0.6)
    else:
        dots(ax, tried_x, tried_y, "trials", "black", markersize=1)
    for state, colour, marker in ((State.STOPPED, "black", "+"), (State.FAILED, RED, "x")):
        across, up, _ = surface.tried(state, x, y)
        dots(ax, across, up, state.value, colour, marker, markeredgewidth=1)
    _mark_star(ax, surface, numbers, tried_x, tried_y)
    surface.scale(x).mark(ax.xaxis)
    surface.scale(y).mark(ax.yaxis)
    label(ax, x, y)
    legend(ax, key, columns=2)
    return ax


def _colour(ax: Axes, drawn: Contour, sign: float) -> None:
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import BoundaryNorm

    extend: Any = "neither" if not drawn.capped else "max" if sign > 0 else "min"
    colours, levels = colormaps["viridis_r" if sign > 0 else "viridis"], drawn.levels.tolist()
    norm = BoundaryNorm(levels, colours.N, extend=extend)
    with np.errstate(over="ignore"):  # Matplotlib divides 1e250, its open end, by the levels' range.
        ax.contourf(drawn.x, drawn.y, drawn.mean, levels, cmap=colours, norm=norm, extend=extend)
    bar = ax.figure.colorbar(ScalarMappable(norm, colours), ax=ax, format=f"%.{fewest_digits(levels)}g")
    bar.minorticks_off()
    bar.set_label(drawn.title, **as_typed())


def _clip_limits(ax: Axes) -> tuple[float, float]:
    """Return bounds well outside the view. An infinite end of an interval is drawn there."""
    low, high = ax.get_ylim()
    return (
        (low / 1e3, high * 1e3)
        if ax.get_yscale() == "log"
        else (low - 9 * (high - low), high + 9 * (high - low))
    )


def _hatch(ax: Axes, drawn: Contour) -> list[Any]:
    """Hatch the less certain half of the picture, cross-hatch the least certain fifth, and return the key."""
    from matplotlib.patches import Patch

    width, levels = np.ma.masked_invalid(drawn.width), drawn.hatch_widths
    patterns = ["//", "xx"][: len(levels)]
    hatched = ax.contourf(
        drawn.x, drawn.y, width, [*levels, 2 * width.max()], colors="none", hatches=patterns
    )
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
    """Draw the model and its 95% interval along each parameter, with the others as in the best trial.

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
    names = room(ax, names, asked=params is not None)
    cuts = surface.cuts([surface.line(name) for name in names])
    drawn, panels = many_axes(ax, len(names))
    outcomes = surface.outcome_scale(cuts)
    for panel, cut in zip(panels, cuts, strict=True):
        _draw_slice(panel, surface, cut, outcomes)
    legend(panels[0])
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
        pairs = surface.pairs(surface.varying()[: 2 * MOST_PANELS], given)
        if not pairs:
            raise ValueError("A contour needs two parameters that vary in one trial. Use rw.plot.slices.")
        x, y = pairs[0] if y is None else pairs[0][::-1]
    return _draw_contour(surface, x, y, ax)
