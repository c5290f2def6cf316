"""Improve the settings that ready-made spaces begin with, and write them to portfolios.json.

    python benchmarks/integrations/learn_portfolios.py [--spread 4] [--nominees 24] [family ...]

A family's present settings, and a few that are spread over its space, are scored on every learning task. The
tasks then take turns to nominate a setting near those that suit them best, which is scored on every task too.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from models import models_of
from scipy.stats import qmc
from sklearn.preprocessing import scale
from tasks import LEARNING, listed, split

from ridgewalk.integrations.families import FAMILIES
from ridgewalk.integrations.ready_made import portfolio
from ridgewalk.space import Space

PORTFOLIOS = Path(__file__).parents[2] / "src/ridgewalk/integrations/portfolios.json"
TRAINING_ROWS = (2000, 400, 800)
# To save time, these families' fits are made by LightGBM, or with fewer trees, or on fewer tasks.
AS_LIGHTGBM = {
    "histogram boosting": lambda p: {
        "n_estimators": p["max_iter"],
        "num_leaves": p["max_leaf_nodes"],
        "reg_lambda": p["l2_regularization"],
        "min_data_in_bin": 1,
    },
    "gradient boosting": lambda p: {
        "n_estimators": p["n_estimators"],
        "num_leaves": 2 ** p["max_depth"],
        "max_depth": p["max_depth"],
        "subsample": p["subsample"],
        "subsample_freq": 1,
        "min_data_in_bin": 1,
    },
}
FEWER_TREES = {"random forest": 30, "extra trees": 30}
EVERY = {"adaboost": 4, "extra trees": 2, "mlp": 2}
# How far a nominee strays, as a share of each range.
STEP = 0.1
# A regret of 1 is the median setting's shortfall on a task, plus a little for tasks where all settings tie.
# Larger regrets are cut to WORST, and a setting is kept if it is within NEAR_BEST on some task.
LEAST_SHORTFALL, WORST, NEAR_BEST = 0.002, 4, 0.3


def learning_tasks(family):
    """Return the kind and the data of each task. A family for one kind has two splits of each table."""
    kinds = models_of(family)
    lines = listed(LEARNING, kinds)[:: EVERY.get(family, 1)] * (3 - len(kinds))
    rows = TRAINING_ROWS[1:] if family == "mlp" else TRAINING_ROWS
    return [(kind, split(kind, line, rows[at % len(rows)], at)) for at, (kind, line) in enumerate(lines)]


def score(family, kind, data, params):
    """Return R² or accuracy. Where there are probabilities, the Brier score makes accuracy less noisy."""
    X, y, (train, test) = data
    model, params = models_of(family)[kind], dict(params)
    if family in AS_LIGHTGBM:
        model = models_of("lightgbm")[kind]
        shared = {"min_child_samples": params["min_samples_leaf"], "colsample_bynode": params["max_features"]}
        params = AS_LIGHTGBM[family](params) | shared | {"learning_rate": params["learning_rate"]}
    if family in FEWER_TREES:
        params["n_estimators"] = FEWER_TREES[family]
    model[-1].set_params(**params)
    try:
        model.fit(X[train], y[train])
    except ValueError:  # Such as a nu that the classes' sizes rule out.
        return np.nan
    if not hasattr(model, "predict_proba") or family == "adaboost":
        return model.score(X[test], y[test])
    chances = model.predict_proba(X[test])
    brier = ((chances - np.eye(chances.shape[1])[y[test]]) ** 2).sum(axis=1).mean()
    return (np.mean(chances.argmax(axis=1) == y[test]) + 1 - brier) / 2


def score_in_units(family, kind, data, params):
    """Score a setting whose values are multiples of their units. The inputs get standardized."""
    X, y, (train, _) = data
    units = {name: s.unit(scale(X[train]), y[train]) for name, s in FAMILIES[family].items() if s.unit}
    return score(family, kind, data, params | {name: params[name] * unit for name, unit in units.items()})


def nominee(space, settings, scores, rng):
    """Return a random setting near the three that score best on one task."""
    best = np.array([space.encode(settings[at]) for at in np.argsort(-scores)[:3]])
    numbers = np.clip([0.5, 0.3, 0.2] @ best + rng.normal(0, STEP, len(space)), 0, 1)
    drawn = np.vstack([best, space.from_uniform(rng.random((1, len(space))))])
    return tidy(space, np.where(space.inputs.is_label, rng.choice(drawn, p=[0.4, 0.2, 0.2, 0.2]), numbers))


def tidy(space, codes):
    return {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in space.decode(codes).items()}


def table(family, spread, nominees):
    """Return the family's present settings and some new ones, and their scores, shape (settings, tasks)."""
    space = Space({name: setting.range for name, setting in FAMILIES[family].items()})
    tasks, rng = learning_tasks(family), np.random.default_rng(0)
    present = portfolio(family)[0] if family in json.loads(PORTFOLIOS.read_text()) else []
    settings = [params for params in present if params.keys() == set(space.names) and space.contains(params)]
    settings += [tidy(space, row) for row in space.from_uniform(qmc.Sobol(len(space), seed=0).random(spread))]

    def scored(params):
        return [score_in_units(family, *task, params) for task in tasks]

    scores = list(map(scored, settings))
    for task in np.resize(np.random.default_rng(1).permutation(len(tasks)), nominees):
        settings.append(nominee(space, settings, np.array(scores)[:, task], rng))
        scores.append(scored(settings[-1]))
    return settings, np.array(scores)


def store(family, settings, scores):
    """Write the parameters' names, then each setting's values and its regrets in tenths."""
    best, median = np.nanmax(scores, axis=0), np.nanmedian(scores, axis=0)
    regrets = np.fmin((best - scores) / (best - median + LEAST_SHORTFALL), WORST)
    rows = [
        [[params[name] for name in FAMILIES[family]], np.rint(10 * regret).astype(int).tolist()]
        for at, (params, regret) in enumerate(zip(settings, regrets, strict=True))
        if regret.min() <= NEAR_BEST and params not in settings[:at]
    ]
    stored = json.loads(PORTFOLIOS.read_text()) | {family: [list(FAMILIES[family]), *rows]}
    lines = {name: ",\n".join(json.dumps(row, separators=",:") for row in stored[name]) for name in stored}
    PORTFOLIOS.write_text("{\n" + ",\n".join(f'"{name}": [\n{lines[name]}\n]' for name in lines) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--spread", type=int, default=4, help="how many settings to spread over the space")
    parser.add_argument("--nominees", type=int, default=24)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for family in args.families:
        began = time.process_time()
        store(family, *table(family, args.spread, args.nominees))
        print(f"{family}: {time.process_time() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
