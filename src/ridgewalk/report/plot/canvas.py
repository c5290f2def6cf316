"""What every picture shares: its axes, colours, labels and dots."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.report.text import fewest_digits, shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# From the Okabe-Ito palette, for colour-blind readers. Markers differ in shape too.
BLUE, SKY, ORANGE, RED, GREY = "#0072B2", "#56B4E9", "#E69F00", "#D55E00", "#808080"
MOST_PANELS = 12
_MOST_TICKS = 12
_MOST_VECTOR_DOTS = 1000
_KEY_ROW_INCHES = 0.19
# Matplotlib's own font has no Chinese, Japanese or Korean.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Yu Gothic",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
)


def one_axes(ax: Axes | None) -> Axes:
    """Return the given axes, or those of a new figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=(6.4, 4.4), layout="constrained")[1]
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
        import matplotlib.pyplot as plt

        columns = 2 if count == 4 else min(count, 3)
        rows = math.ceil(count / columns)
        figure = plt.figure(figsize=(0.8 + 3.4 * columns, 0.4 + 2.8 * rows), layout="constrained")
        ax = np.array([figure.add_subplot(rows, columns, index + 1) for index in range(count)])
    return ax, [one_axes(each) for each in np.ravel(ax)[:count]]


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
    """Name both axes."""
    ax.set_xlabel(shown(x, 48), **as_typed())
    ax.set_ylabel(shown(y, 40), **as_typed())


def name_ticks(axis: Axis, values: Sequence[Any], *, every: bool = False) -> None:
    """Write the values at positions 0, 1, ..., or as many of them as can be read."""
    positions = range(0, len(values), 1 if every else math.ceil(len(values) / _MOST_TICKS))
    ticked = [values[position] for position in positions]
    digits = fewest_digits([value for value in ticked if isinstance(value, float)])
    labels = [shown(float(f"{v:.{digits}g}") if isinstance(v, float) else v, 24) for v in ticked]
    crowded = axis is axis.axes.xaxis and len(labels) * max(map(len, labels)) > 32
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


def legend(ax: Axes, extra: Sequence[Any] = (), columns: int = 4) -> None:
    """Put the key above the axes, where it hides no data."""
    from matplotlib.transforms import ScaledTranslation

    handles = [*ax.get_legend_handles_labels()[0], *extra]
    if not handles:
        return
    columns = columns if len(handles) <= columns else min(columns, 3)
    # On the right, since a large scale writes its offset at the top left.
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": columns}
    place |= {"borderpad": 0, "handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1.0}
    key = ax.legend(handles=handles, frameon=False, fontsize="small", **place)
    for line in key.get_lines():  # The dots of a crowd are too faint to see alone.
        if line.get_linestyle() == "None":
            line.set(alpha=1, markersize=max(line.get_markersize(), 4.5))
    # A title makes way for child axes but not for a legend, so an invisible child holds its room.
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    height = _KEY_ROW_INCHES * math.ceil(len(handles) / columns)
    ax.inset_axes((0, 0, 0.01, height), transform=inches).set_axis_off()
