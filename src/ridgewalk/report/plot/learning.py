"""The picture of a study's learning curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.report.plot.canvas import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SKY,
    label,
    legend,
    one_axes,
    picture,
    star,
)
from ridgewalk.report.plot.results import Results
from ridgewalk.report.plot.scales import OutcomeScale
from ridgewalk.study import Study
from ridgewalk.trial import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The states are drawn in this order, so that the trials that ran longest lie on top.
_COLOURS = {
    State.CANCELLED: GREY,
    State.LOST: GREY,
    State.STOPPED: ORANGE,
    State.FAILED: RED,
    State.COMPLETE: SKY,
    State.RUNNING: GREEN,
}
# Each line costs Matplotlib half a millisecond, so beyond this many, the curves of a state share lines.
_MOST_LINES = 200


@picture
def curves(study: Study, *, ax: Axes | None = None) -> Axes:
    """Draw the scores that each trial reported, step by step, in the colour of its state.

    A dot marks where each curve ends. It raises NoResult where no trial has reported a score.
    """
    from matplotlib.ticker import MaxNLocator

    results = Results(study, None)
    scores = {trial.number: np.array(trial.steps, dtype=float) for trial in results.trials if trial.steps}
    if not scores:
        raise NoResult(
            "No trial has reported a score. Yield one after each step of the objective, or call should_stop."
        )
    ax, best = one_axes(ax), results.best
    OutcomeScale.of_curves(results.trials, results.sign, best).mark(ax)
    for state, colour in _COLOURS.items():
        group = [scores[number] for number in results.numbers[results.having(state)] if number in scores]
        _draw_lines(ax, group, state.value, color=colour, alpha=0.8 if len(group) < 50 else 0.4)
    if best is not None and best.steps:
        ax.plot(*scores[best.number].T, color=BLUE, linewidth=2)
        star(ax, *best.steps[-1], f"best: trial {best.number}")
    whole = all(float(trial.steps[-1][0]).is_integer() for trial in results.trials if trial.steps)
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole, min_n_ticks=1))
    label(ax, "step", "score")
    legend(ax)
    return ax


def _draw_lines(ax: Axes, group: Sequence[np.ndarray], name: str, **style: Any) -> None:
    gap = np.full((1, 2), np.nan)
    style |= {"linewidth": 1, "marker": "o", "markersize": 3, "rasterized": len(group) > _MOST_LINES}
    for index in range(min(len(group), _MOST_LINES)):
        sharing = group[index::_MOST_LINES]
        points = np.vstack([part for curve in sharing for part in (gap, curve)][1:])
        ends = np.cumsum([len(curve) + 1 for curve in sharing]) - 2
        ax.plot(*points.T, markevery=ends.tolist(), label="" if index else name, **style)
