"""Pictures of a study as a whole: its progress, what matters, and its trade-offs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.report.plot.canvas import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    SKY,
    dots,
    label,
    legend,
    name_ticks,
    one_axes,
    picture,
    star,
)
from ridgewalk.report.plot.results import Results, require_study
from ridgewalk.report.text import shown
from ridgewalk.study import Study
from ridgewalk.trial import State

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 15


def _say_empty(ax: Axes) -> None:
    ax.text(0.5, 0.5, "No results yet", ha="center", va="center", color=GREY, transform=ax.transAxes)
    ax.set_yticks([])


@picture
def progress(study: Study, outcome: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each trial's outcome, and the best so far within the limits. Failures are crosses on the edge.

    Parameters
    ----------
    outcome
        The first objective by default.
    """
    from matplotlib.ticker import MaxNLocator

    results, ax = Results(study, outcome), one_axes(ax)
    numbers, values, eligible = results.numbers, results.values, results.eligible
    stopped, limits = results.stopped, results.limits
    if scale := results.scale():
        scale.mark(ax)
        outside = results.complete & ~eligible
        scale.draw(ax, numbers[eligible], values[eligible], "complete", SKY)
        scale.draw(ax, numbers[outside], values[outside], "outside the limits", GREY, "s")
        scale.draw(ax, numbers[stopped], values[stopped], "stopped", ORANGE, "D")
        for index, bound in enumerate(limits):
            ax.axhline(bound, color="black", linestyle="--", linewidth=1, label="" if index else "limit")
    else:
        _say_empty(ax)
    if eligible.any() and results.outcome in study.goal.directions:
        records = results.records()
        best = np.r_[np.nan, values[records]][np.searchsorted(records, numbers, side="right")]
        if results.target is not None:
            ax.axhline(results.target, color="black", linestyle=":", linewidth=1, label="target")
        ax.step(numbers, best, where="post", color=BLUE, linewidth=2, label="best so far")
        if leader := results.best:
            star(ax, leader.number, values[leader.number], f"best: trial {leader.number}")
    failed = numbers[results.having(State.FAILED)]
    edge = {"transform": ax.get_xaxis_transform(), "clip_on": False, "markeredgewidth": 1.2, "markersize": 5}
    dots(ax, failed, np.full(len(failed), float(results.sign > 0)), "failed", RED, "x", **edge)
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    label(ax, "trial", results.outcome)
    legend(ax)
    return ax


def aim(goal: Goal, name: str) -> str:
    """Return an outcome's name, with its direction if it has one."""
    if name not in goal.directions:
        return name
    direction = f"target {shown(goal.targets[name])}" if name in goal.targets else goal.directions[name]
    return f"{shown(name, 28)} ({direction})"


def share_bars(study: Study, shares: dict[str, float]) -> list[tuple[str, float, str]]:
    """Return the name, length and caption of each bar of `importance`, the largest first."""
    fixed = {name for name, kind in study.space.items() if kind.size == 1}
    bars = sorted(
        (bar for bar in shares.items() if bar[0] not in fixed), key=lambda bar: -np.nan_to_num(bar[1])
    )
    if len(bars) > _MOST_BARS:
        rest = bars[_MOST_BARS - 1 :]
        bars[_MOST_BARS - 1 :] = [(f"{len(rest)} others", np.nansum([share for _, share in rest]))]
    return [
        (name, 0.0, "never varied") if np.isnan(share) else (name, float(share), f"{share:.0%}")
        for name, share in bars
    ]


@picture
def importance(study: Study, outcome: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each parameter's share in the variation of an outcome. Past 15, the smallest share one bar."""
    outcome = Results(study, outcome).outcome
    names, lengths, captions = zip(*share_bars(study, study.importance(outcome)), strict=True)
    ax = one_axes(ax)
    drawn = ax.barh(range(len(names)), lengths, height=0.7, color=BLUE)
    ax.bar_label(drawn, captions, padding=3, fontsize="small")
    name_ticks(ax.yaxis, names, every=True)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlim(0, 1.15 * max(lengths) or 1)
    ax.set_xticks([])  # Each bar has its share beside it.
    ax.spines["bottom"].set_visible(False)
    label(ax, f"share of the variation in {shown(outcome, 22)}", "parameter")
    ax.xaxis.label.set(x=1, ha="right")  # Centred beside long names, it could run off the figure.
    return ax


@picture
def pareto(study: Study, x: str | None = None, y: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw two outcomes of each trial, and mark the trials that no other beats.

    Parameters
    ----------
    x, y
        The first two objectives by default, or the one objective and an outcome with a limit.
    """
    require_study(study)
    goal = study.goal
    others = iter([name for name in goal.outcomes if name not in (x, y)])
    x, y = next(others, None) if x is None else x, next(others, None) if y is None else y
    if x is None or y is None:
        raise ValueError("A Pareto front needs two outcomes, and this study has one. Use rw.plot.progress.")
    front = [trial.number for trial in study.pareto]
    across = Results(study, x)
    xs, ys, ax = across.values, Results(study, y, across.trials).values, one_axes(ax)
    on_front = np.isin(across.numbers, front)
    beaten, outside = across.eligible & ~on_front, across.complete & ~across.eligible
    dots(ax, xs[outside], ys[outside], "outside the limits", GREY, "s")
    dots(ax, xs[beaten], ys[beaten], "beaten", SKY)
    dots(ax, xs[on_front], ys[on_front], "Pareto front", RED, "D", alpha=1, zorder=3)
    # The front is a staircase only for exactly two objectives without a target.
    if {x, y} == set(goal.directions) and not goal.targets:
        order = np.argsort(across.sign * xs[on_front])
        ax.step(xs[on_front][order], ys[on_front][order], where="post", color=RED, linewidth=1)
    for name, line in ((x, ax.axvline), (y, ax.axhline)):
        for bound in filter(np.isfinite, goal.bounds(name)):
            line(bound, color="black", linestyle="--", linewidth=1)
    if not across.complete.any():
        _say_empty(ax)
    label(ax, aim(goal, x), aim(goal, y))
    legend(ax)
    return ax
