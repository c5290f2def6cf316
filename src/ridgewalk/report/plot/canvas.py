"""What every picture shares: its axes, colours, labels and dots."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from ridgewalk.report.text import fewest_digits, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

P = ParamSpec("P")
T = TypeVar("T")

# From the Okabe-Ito palette, for colour-blind readers. Markers differ in shape too.
BLUE, SKY, ORANGE, RED, GREEN, GREY = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#009E73", "#808080"
MOST_PANELS = 12
# Ticks are the slowest part of a picture to draw, so there are few of them.
TICKS: dict[str, Any] = {"nbins": 6, "min_n_ticks": 3}
PANEL_TICKS = TICKS | {"nbins": 4}
AXIS_LETTERS = 32  # About this many letters fit side by side under a panel.
_PANEL_WIDTH = 3.4
_MOST_TICKS = 12
_MOST_VECTOR_DOTS = 1000
# These heights include padding, and are measured in lines of plain text.
_KEY_ROW_LINES, _TITLE_LINES, _OFFSET_LINES = 1.4, 2.0, 1.2
_LETTER_LINES = 0.65  # The width of a broad letter.
# Matplotlib's own font has no Chinese, Japanese or Korean.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Yu Gothic",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
)


def _inches(lines: float) -> float:
    from matplotlib import rcParams

    return float(lines * rcParams["font.size"] / 72)


def fit_labels(figure: Figure, headroom: float = 0) -> None:
    """Run a figure's constrained layout once and freeze it, leaving `headroom` lines of text on top.

    Matplotlib would otherwise repeat the layout for each drawing, and savefig would draw twice.
    """
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    for ax in figure.axes:
        ax.spines[:].set_in_layout(False)  # They lie within the labels, and are slow to measure.
    spare = _inches(headroom) / figure.get_figheight()
    ConstrainedLayoutEngine(rect=(0, 0, 1, 1 - spare)).execute(figure)
    figure.set_layout_engine(None)


def picture(draw: Callable[P, T]) -> Callable[P, T]:
    """Make a drawing function lay out the figure that it opens when it is given no `ax`."""

    @wraps(draw)
    def laid_out(*args: P.args, **options: P.kwargs) -> T:
        drawn: Any = draw(*args, **options)
        if options.get("ax") is None:
            fit_labels(np.ravel(drawn)[0].figure, _TITLE_LINES)
        return drawn  # type: ignore[no-any-return]

    return laid_out


def _new_axes(count: int, columns: int, size: tuple[float, float]) -> list[Axes]:
    import matplotlib.pyplot as plt

    figure = plt.figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(math.ceil(count / columns), columns)
    panels = [figure.add_subplot(grid[index]) for index in range(count)]
    for panel in panels:
        panel.locator_params(**TICKS if count == 1 else PANEL_TICKS)
    return panels


def one_axes(ax: Axes | None) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is None:
        (ax,) = _new_axes(1, 1, (6.4, 4.8))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def room(ax: Any, names: list[str], *, asked: bool) -> list[str]:
    """Return the names that get a panel: all that were asked for, or else the first that fit."""
    if ax is None:
        return names if asked else names[:MOST_PANELS]
    if asked and len(names) > np.size(ax):
        raise ValueError(f"{len(names)} panels need as many axes, but ax holds {np.size(ax)}.")
    return names[: np.size(ax)]


def many_axes(ax: Any, count: int) -> tuple[Any, list[Axes]]:
    """Return what the caller gets back, and a list of `count` axes: the given ones, or a new grid."""
    if ax is None:
        columns = 2 if count == 4 else min(count, 3)
        size = 0.8 + _PANEL_WIDTH * columns, 0.6 + 2.8 * math.ceil(count / columns)
        ax = np.array(_new_axes(count, columns, size))
    return ax, [one_axes(each) for each in np.ravel(ax)[:count]]


def label_grid(panels: Sequence[Axes], y: str) -> None:
    """Give a new grid one y label and one set of y ticks a row, and shorten each x label to its panel."""
    figure: Any = panels[0].figure
    name = shown(y, int(figure.get_figheight() / _inches(_LETTER_LINES)))
    figure.supylabel(name, fontsize=panels[0].yaxis.label.get_fontsize(), **as_typed())
    for panel in panels:
        panel.set_ylabel("")
        panel.xaxis.label.set_text(shown(panel.get_xlabel(), int(_PANEL_WIDTH / _inches(_LETTER_LINES))))
        if not panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.tick_params(axis="y", which="both", labelleft=False)
            panel.yaxis.offsetText.set_visible(False)


@cache
def _installed_fallbacks() -> list[str]:
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    return [name for name in _FALLBACK_FONTS if name in installed]


def as_typed() -> dict[str, Any]:
    """Return the text properties under which a user's dollar signs and backslashes are not typeset."""
    from matplotlib import rcParams

    return {
        "parse_math": False,
        "usetex": False,
        "family": [*rcParams["font.family"], *_installed_fallbacks()],
    }


def label(ax: Axes, x: str, y: str) -> None:
    """Label both axes."""
    ax.set_xlabel(shown(x, 48), **as_typed())
    ax.set_ylabel(shown(y, 40), **as_typed())


def tick_labels(values: Sequence[Any], *, every: bool = False) -> tuple[range, list[str]]:
    """Return positions among 0, 1, ... and the values there as text: all, or as many as can be read."""
    positions = range(0, len(values), 1 if every else math.ceil(len(values) / _MOST_TICKS))
    ticked = [values[position] for position in positions]
    digits = fewest_digits([value for value in ticked if isinstance(value, float)])
    return positions, [shown(float(f"{v:.{digits}g}") if isinstance(v, float) else v, 24) for v in ticked]


def name_ticks(axis: Axis, values: Sequence[Any], *, every: bool = False) -> None:
    """Write the values along an axis."""
    positions, labels = tick_labels(values, every=every)
    crowded = axis is axis.axes.xaxis and len(labels) * max(map(len, labels)) > AXIS_LETTERS
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(positions, labels, **slant, **as_typed())


def dots(ax: Axes, x: Any, y: Any, name: str, color: str = BLUE, marker: str = "o", **style: Any) -> None:
    """Draw points, smaller and fainter the more there are. Without points, the legend has no entry."""
    if not len(x):
        return
    crowd = min(max(math.log10(len(x)) - 2, 0), 2)  # From 100 points to 10,000.
    style = {"markersize": 4.5 - 1.4 * crowd, "alpha": 0.8 - 0.25 * crowd, "markeredgewidth": 0, **style}
    ax.plot(x, y, marker, color=color, label=name, rasterized=len(x) > _MOST_VECTOR_DOTS, **style)


def star(ax: Axes, x: Any, y: Any, name: str) -> None:
    """Mark the best point."""
    ax.plot(
        x, y, "*", color=ORANGE, markeredgecolor="black", markersize=13, label=name, zorder=5, clip_on=False
    )


def _has_offset(axis: Axis) -> bool:
    """Say whether a factor such as 1e7 will be written at the end of an axis."""
    formatter = axis.get_major_formatter()
    formatter.set_locs(axis.get_majorticklocs().tolist())
    return bool(formatter.get_offset())


def legend(ax: Axes, extra: Sequence[Any] = (), columns: int = 4) -> None:
    """Put the legend above the axes, where it hides no data."""
    from matplotlib.transforms import ScaledTranslation

    handles = [*ax.get_legend_handles_labels()[0], *extra]
    if not handles:
        return
    columns = columns if len(handles) <= columns else min(columns, 3)
    lift = _inches(_OFFSET_LINES) if _has_offset(ax.yaxis) else 0
    lifted = ax.transAxes + ScaledTranslation(0, lift, ax.figure.dpi_scale_trans)
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "bbox_transform": lifted}
    place |= {"borderpad": 0, "handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1.0}
    key = ax.legend(handles=handles, ncols=columns, frameon=False, fontsize="small", **place)
    for text in key.get_texts():  # A legend may hold the user's labels.
        text.set(**as_typed())
    for line in key.get_lines():  # The markers of a dense plot are too faint to see alone.
        if line.get_linestyle() == "None":
            line.set(alpha=1, markersize=max(line.get_markersize(), 4.5))
    # A title moves up for child axes but not for a legend, so invisible child axes reserve the space.
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    height = lift + _inches(_KEY_ROW_LINES * math.ceil(len(handles) / columns))
    ax.inset_axes((0, 0, 0.01, height), transform=inches).set_axis_off()
