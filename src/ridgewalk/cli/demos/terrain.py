"""A search for the highest point of a rugged 50 x 50 surface, pictured as it goes on."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

import ridgewalk as rw
from ridgewalk.cli.printing import print_table, say

PICTURE = "ridgewalk-terrain.png"
_SIDE, _TRIALS = 50, 200
_SNAPSHOTS = (10, 25, 50, 100, 150, 200)


def _surface(seed: int) -> np.ndarray:
    """Return heights by (x, y): hills of several sizes, and noise that is the same at each visit."""
    rng = np.random.default_rng(seed)
    x, y = np.meshgrid(*[np.arange(_SIDE)] * 2, indexing="ij")
    a, b, c, d = rng.uniform(0, 2 * np.pi, 4)
    hills = (
        np.sin(x / 3.5 + a) * np.cos(y / 4.5 + b)
        + 0.6 * np.sin((x + y) / 11 + c)
        + 0.4 * np.cos((x - 2 * y) / 13 + d)
    )
    return np.asarray(hills + rng.normal(0, 0.05, hills.shape))


def run(seed: int) -> None:
    heights = _surface(seed)
    search = rw.BayesianOptimizer({"x": list(range(_SIDE)), "y": list(range(_SIDE))}, seed=seed)
    visited = []
    for point in search.supply_next_param(max_iter=_TRIALS - 2):
        search.report(heights[point["x"], point["y"]])
        visited.append((point["x"], point["y"]))
    points = np.array(visited)
    scores = heights[points[:, 0], points[:, 1]]
    peak = np.unravel_index(heights.argmax(), heights.shape)
    _draw(heights, points, scores, peak)

    say(f"{len(points)} trials among the {search.n_pattern:,} points of a rugged, noisy surface.\n")
    bests = {count: int(scores[:count].argmax()) for count in _SNAPSHOTS}
    print_table(
        ["Trials", "Best height", "At (x, y)", "Rank among all points"],
        (
            [n, f"{scores[i]:.3f}", str(visited[i]), 1 + int((heights > scores[i]).sum())]
            for n, i in bests.items()
        ),
    )
    found = f"reached in trial {scores.argmax() + 1}" if scores.max() == heights.max() else "not reached"
    say(f"\nThe true maximum is {heights.max():.3f} at ({peak[0]}, {peak[1]}), {found}.\nWrote {PICTURE}.")


def _draw(heights: np.ndarray, points: np.ndarray, scores: np.ndarray, peak: tuple[np.intp, ...]) -> None:
    figure = Figure(figsize=(12, 7.8), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for axes, count in zip(panels.flat, _SNAPSHOTS, strict=True):
        image = axes.imshow(heights.T, origin="lower", cmap="viridis")
        best = points[scores[:count].argmax()]
        axes.scatter(
            *points[:count].T, s=14, color="white", edgecolors="black", linewidths=0.5, label="tried"
        )
        axes.scatter(*best, s=330, facecolors="none", edgecolors="black", linewidths=1.8, label="best so far")
        axes.scatter(
            *peak,
            s=150,
            marker="*",
            color="#D55E00",
            edgecolors="white",
            linewidths=0.6,
            label="true maximum",
        )
        axes.set(title=f"After {count} trials: best {scores[:count].max():.3f}", xlabel="x", ylabel="y")
        axes.set(xlim=(-0.5, _SIDE - 0.5), ylim=(-0.5, _SIDE - 0.5))
        axes.label_outer()
    figure.colorbar(image, ax=panels, label="height", shrink=0.7)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(PICTURE, dpi=110)
