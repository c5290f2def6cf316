"""Fifty noisy points of a sine: the textbook fits, and the one that Ridgewalk chooses itself."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.figure import Figure

import ridgewalk as rw
from ridgewalk.cli.printing import print_table, say

PICTURE = "ridgewalk-sine.png"
_POINTS, _CLEAN_POINTS, _NOISE, _REACH = 50, 5_000, 0.4, 10.0


def run(seed: int) -> None:
    rng = np.random.default_rng(seed)
    x = rng.uniform(-_REACH, _REACH, (_POINTS, 1))
    y = np.sin(x[:, 0]) + rng.normal(0, _NOISE, _POINTS)
    grid = np.linspace(-_REACH, _REACH, _CLEAN_POINTS)
    models: dict[str, Any] = {"Line": rw.LSM()}
    for penalty in (0, 0.01, 0.1, 1):
        models[f"Degree 10, λ = {penalty}"] = rw.LSM("poly", l2=penalty > 0, l2_lambda=penalty)
    models["AutoRegressor"] = rw.AutoRegressor()

    figure = Figure(figsize=(12, 6.6), layout="constrained")
    rows = []
    for axes, (label, model) in zip(
        figure.subplots(2, 3, sharex=True, sharey=True).flat, models.items(), strict=True
    ):
        model.fit(x, y)
        curve = model.predict(grid[:, None])
        rmse = float(np.sqrt(np.mean((curve - np.sin(grid)) ** 2)))
        rows.append([label, f"{rmse:.3f}"])
        axes.plot(x, y, "o", color="0.35", markersize=3.5, label="data")
        axes.plot(grid, np.sin(grid), "--", color="#E69F00", label="truth, sin x")
        axes.plot(grid, curve, color="#0072B2", linewidth=2, label="fit")
        axes.set(title=f"{label}: RMSE {rmse:.3f}", xlabel="x", ylabel="y", ylim=(-2.2, 2.2))
        axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(PICTURE, dpi=110)

    say(f"{_POINTS} points of sin(x) with noise of sd {_NOISE}, scored on {_CLEAN_POINTS:,} clean points.\n")
    print_table(["Model", "RMSE"], rows)
    say(f"\nAutoRegressor chose {models['AutoRegressor'].basis_!r}.\nWrote {PICTURE}.")
