"""Both jobs in a few seconds, on data that comes with scikit-learn."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import ridgewalk as rw
from ridgewalk.cli.printing import assignments, say

_TRIALS = 30


def run(seed: int) -> None:
    _tune(seed)
    _fit()
    say("\nNext: ridgewalk fit --help for your own table, or ridgewalk tune --help for your own program.")


def _tune(seed: int) -> None:
    X, y = load_diabetes(return_X_y=True)
    folds = KFold(5, shuffle=True, random_state=seed)

    def error(params: dict[str, Any]) -> float:
        model = make_pipeline(StandardScaler(), SVR(**params))
        return -float(cross_val_score(model, X, y, cv=folds, scoring="neg_root_mean_squared_error").mean())

    say(f"1. Tuning a support vector machine on the diabetes data ({len(y)} patients), in {_TRIALS} trials.")
    space = {
        "C": rw.Real(0.1, 1e3, log=True),
        "gamma": rw.Real(1e-4, 1.0, log=True),
        "epsilon": rw.Real(0.1, 100.0, log=True),
    }
    best = rw.minimize(error, space, trials=_TRIALS, seed=seed).best
    say(f"   Cross-validated RMSE with the default settings: {error({}):.1f}")
    rounded = {name: float(f"{value:.3g}") for name, value in best.params.items()}
    say(f"   With {assignments(rounded)}: {best.value:.1f}")


def _fit() -> None:
    cells = load_breast_cancer(as_frame=True).data
    radius, area = cells[["mean radius"]].set_axis(["radius"], axis=1), cells["mean area"]
    say(f"\n2. Fitting the area of cell nuclei to their radius ({len(area)} samples), with no model given.")
    line, model = rw.BasisRegressor().fit(radius, area), rw.AutoRegressor().fit(radius, area)
    say(f"   Chosen: {model.basis_!r}")
    say(f"   Leave-one-out RMSE: {model.loo_rmse_:.1f}, where a straight line has {line.loo_rmse_:.1f}")
    new = radius.iloc[:1].assign(radius=15.0)
    low, high = np.ravel(model.predict_interval(new))
    say(f"   At radius 15 the area is {model.predict(new)[0]:.0f} (95% interval {low:.0f} to {high:.0f}).")
