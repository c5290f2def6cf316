"""Conditions: a trial ratio of 1.5 on choosing a model together with its settings."""

import numpy as np
from cases import Case, report_trial_ratio, scoring
from functions import bowl
from live_tables import _powers
from models import chosen_model_error, tabulate
from problems import grid_space
from studies import SAMPLERS, trials_of

OURS, PEERS = ("ridgewalk",), SAMPLERS
GRID = {
    "model": ["ridge", "knn", "svm", "tree", "forest"],
    "ridge.alpha": _powers(-3, 4, 15),
    "knn.n_neighbors": [1, 2, 3, 5, 8, 12, 20, 32, 50],
    "knn.weights": ["uniform", "distance"],
    "knn.p": [1, 2],
    "svm.C": _powers(-2, 3, 11),
    "svm.kernel": ["linear", "rbf", "poly"],
    "svm.gamma": _powers(-4, 1, 11),
    "svm.degree": [2, 3, 4],
    "tree.max_depth": [2, 3, 4, 6, 8, 12, 20],
    "tree.min_samples_leaf": [1, 2, 4, 8, 16, 32],
    "forest.max_depth": [2, 3, 4, 6, 8, 12, 20],
    "forest.min_samples_leaf": [1, 2, 4, 8, 16],
    "forest.max_features": [0.1, 0.2, 0.4, 0.7, 1.0],
}
WHEN = {name: {"model": [name.partition(".")[0]]} for name in GRID if name != "model"} | {
    "svm.gamma": {"svm.kernel": ["rbf", "poly"]},
    "svm.degree": {"svm.kernel": ["poly"]},
}


def _choose_model(dataset):
    name = f"choose_model_{dataset}"
    objective, errors = tabulate(name, chosen_model_error, dataset, GRID, WHEN)
    return Case(name, grid_space(GRID), objective, 50, **scoring(errors), when=WHEN)


def _nested_bowls():
    """Return a tree of four bowls, after Jenatton et al. (2017), which share one parameter."""
    real = "real", 0.0, 1.0
    space = {"family": ("choice", ["a", "b"]), "shared": real}
    when = {}
    for family in "ab":
        space |= {f"{family}.kind": ("choice", ["p", "q"]), f"{family}.x": real}
        when |= {f"{family}.{name}": {"family": [family]} for name in ("kind", "x")}
        for kind in "pq":
            space[f"{family}.{kind}.x"] = real
            when[f"{family}.{kind}.x"] = {f"{family}.kind": [kind]}
    leaves = {"ap": (0.2, 0.6, 0.45), "aq": (0.1, 0.7, 0.2), "bp": (0.3, 0.35, 0.6), "bq": (0.0, 0.25, 0.8)}

    def objective(params):
        family = params["family"]
        kind = params[f"{family}.kind"]
        height, *bottom = leaves[family + kind]
        x = np.array([params["shared"], params[f"{family}.x"], params[f"{family}.{kind}.x"]])
        return height + bowl(x, [0.3, *bottom])

    return Case("nested_bowls", space, objective, 50, floor=1e-4, when=when)


def cases():
    yield from map(_choose_model, ("concrete", "boston", "digits"))
    yield _nested_bowls()


def run(optimizer, case, seed):
    return {"log_regret": case.curve([value for _, value in trials_of(optimizer, case, seed)])}


def report(cases, runs):
    return report_trial_ratio(cases, runs, PEERS, 1.5)
