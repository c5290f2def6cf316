"""The page's pictures, each a small SVG image so that they can flow into one column on a phone."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from ridgewalk.errors import NoResult
from ridgewalk.report.plot.canvas import MOST_PANELS, TICKS, fit_labels, one_axes
from ridgewalk.report.plot.surfaces import Surface
from ridgewalk.report.plot.trials import draw_shares, pareto, progress
from ridgewalk.study import Study

# Text stays text, so the browser's fonts show any script. The salt makes equal studies give equal files.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ridgewalk", "hatch.linewidth": 0.6}
_SIZE = (4.7, 3.6)


class Picture(NamedTuple):
    section: str
    caption: str
    source: str


def draw_pictures(study: Study) -> list[Picture]:
    """Return the pictures that the study has enough results for."""
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        return [Picture(section, caption, _render(draw)) for section, caption, draw in _plan(study)]


def _plan(study: Study) -> Iterator[tuple[str, str, Callable[..., Any]]]:
    """Yield each picture's section, caption and drawing function."""
    goal = study.goal
    overview = "Pictures" if goal.objective else "Progress"
    for outcome in goal.outcomes:
        yield overview, f"Each trial's {outcome}", partial(progress, study, outcome)
    for x, y in combinations(goal.directions, 2):
        yield overview, f"The trade-off between {x} and {y}", partial(pareto, study, x, y)
    for outcome in goal.directions:
        with suppress(NoResult):
            shares, surface = study.importance(outcome), Surface(study, outcome)
            section = overview if goal.objective else f"What drives {outcome}"
            names = surface.varying(shares)
            if len(names) > 1:
                yield section, "How much each parameter matters", partial(draw_shares, study, shares, outcome)
            if pair := surface.pair(names):
                caption = f"The model over {pair[0]} and {pair[1]}. Brighter is better; hatched is uncertain"
                yield section, caption, partial(surface.draw_contour, *pair)
            for name in names[: MOST_PANELS // len(goal.directions)]:
                caption = f"The model along {name}, through the starred trial"
                yield section, caption, partial(surface.draw_slices, [name])


def _render(draw: Callable[..., Any]) -> str:
    from matplotlib.figure import Figure

    figure, image = Figure(figsize=_SIZE, layout="constrained"), io.BytesIO()
    ax = one_axes(figure.subplots())
    ax.locator_params(**TICKS)
    draw(ax=ax)
    fit_labels(figure)
    figure.savefig(
        image, format="svg", dpi=200, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
