"""Learn the settings that each ready-made space begins with, and write them to portfolios.json.

    python benchmarks/integrations/learn_portfolios.py [family ...]

A portfolio is built greedily: each next setting is the one that most lowers the mean, over tasks, of the
lowest regret so far. Two settings come from recorded results, where --corpus has the family. The others
complement those and the defaults on live fits: a short search on each learning task nominates its best
setting, and every nominee is then scored on new splits of every task.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.

import argparse
import json
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from models import TREES, models_of
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import scale
from tasks import LEARNING, listed, split

import ridgewalk as rw
from ridgewalk.integrations.families import FAMILIES

ROOT = Path(__file__).parents[2]
PORTFOLIOS = ROOT / "src/ridgewalk/integrations/portfolios.json"
FROM_CORPUS, MOST = 2, 8
TRAINING_ROWS = (200, 400, 700)
# To save time, these families' live fits are made by LightGBM, or with fewer trees, or on fewer tasks.
AS_LIGHTGBM = {
    "histogram boosting": lambda p: {
        "n_estimators": p["max_iter"],
        "num_leaves": p["max_leaf_nodes"],
        "reg_lambda": p["l2_regularization"],
    },
    "gradient boosting": lambda p: {
        "n_estimators": p["n_estimators"],
        "num_leaves": 2 ** p["max_depth"],
        "max_depth": p["max_depth"],
        "subsample": p["subsample"],
        "subsample_freq": 1,
    },
}
FEWER_TREES = {"random forest": 40, "extra trees": 40}
EVERY = {"adaboost": 4, "random forest": 2, "extra trees": 2, "mlp": 2}


def recorded(family, table):
    """Return a corpus table's settings in the family's terms.

    The boosting tables stopped early or do not say how many rounds they ran, so those get a customary rate
    and number of rounds.
    """
    match family:
        case "lightgbm":
            return {
                "n_estimators": 400,
                "learning_rate": 0.05,
                "num_leaves": table.num_leaves,
                "min_child_samples": table.min_data_in_leaf,
                "colsample_bytree": table.feature_fraction,
                "reg_lambda": 1e-3,
                "extra_trees": table.extra_trees == "yes",
            }
        case "histogram boosting":
            return {
                "max_iter": 400,
                "learning_rate": 0.05,
                "max_leaf_nodes": table.num_leaves,
                "min_samples_leaf": table.min_data_in_leaf,
                "max_features": table.feature_fraction,
                "l2_regularization": 1e-3,
            }
        case "xgboost":
            return {
                "n_estimators": 400,
                "learning_rate": 0.05,
                "max_depth": 6,
                "min_child_weight": 2**table.log2_min_child_weight,
                "subsample": table.subsample,
                "colsample_bytree": table.colsample_bytree,
                "reg_lambda": 2**table.log2_lambda,
            }
        case "gradient boosting":
            return {
                "n_estimators": 100,
                "learning_rate": table.learning_rate,
                "max_depth": table.max_depth,
                "min_samples_leaf": 1,
                "subsample": 1.0,
                "max_features": table.max_features.map({"all": 1.0, "log2": 0.25}),
            }
        case "adaboost":
            return {"n_estimators": table.n_estimators, "learning_rate": table.learning_rate}
        case "random forest":
            return {
                "max_features": table.max_features,
                "min_samples_leaf": table.min_samples_leaf,
                "bootstrap": table.bootstrap == "yes",
            }


# Each family's folder in the corpus, and the rows of its tables that apply.
CORPUS = {
    "lightgbm": ("lightgbm", "value == value"),
    "histogram boosting": ("lightgbm", "extra_trees == 'no'"),
    "xgboost": ("xgboost", "log2_alpha < 0 and log2_gamma < 0"),
    "gradient boosting": ("oboe", "algorithm == 'GBT'"),
    "adaboost": ("oboe", "algorithm == 'AB'"),
    "random forest": ("sklearn_forest", "value == value"),
}


def regrets(scores):
    """Return, for tasks by settings, 0 for a task's best score and 1 for its median or worse."""
    best, median = np.nanmax(scores, axis=1, keepdims=True), np.nanmedian(scores, axis=1, keepdims=True)
    return np.nan_to_num(np.minimum((best - scores) / np.maximum(best - median, 1e-12), 1), nan=1)


def greedy(regret, count, taken=()):
    """Return the columns that best complement those taken."""
    chosen = list(taken)
    for _ in range(count):
        so_far = regret[:, chosen].min(axis=1, initial=1, keepdims=True)
        means = np.minimum(regret, so_far).mean(axis=0)
        means[chosen] = np.inf
        chosen.append(int(means.argmin()))
    return chosen[len(taken) :]


def from_corpus(family, corpus):
    """Return the best few recorded settings."""
    if family not in CORPUS:
        return []
    folder, rows = CORPUS[family]
    sign = 1 if json.loads((corpus / folder / "index.json").read_text())["direction"] == "maximize" else -1
    tables = [pd.read_csv(path).query(rows) for path in sorted((corpus / folder).glob("*.csv.gz"))]
    tables = [table.dropna(subset="value") for table in tables if table.value.notna().any()]
    inputs = [pd.DataFrame(recorded(family, table)) for table in tables]
    settings = pd.concat(inputs).drop_duplicates()
    for name, setting in FAMILIES[family].items():
        settings = settings[settings[name].map(setting.range.contains)]
    settings = settings.sample(min(len(settings), 500), random_state=0)
    # Tasks may hold different settings, so a forest fitted to each task's ranks fills in the others.
    forest = ExtraTreesRegressor(20, min_samples_leaf=1 if folder == "oboe" else 3, random_state=0)
    scores = [
        forest.fit(X, (sign * t.value).rank()).predict(settings) for X, t in zip(inputs, tables, strict=True)
    ]
    return settings.iloc[greedy(regrets(np.array(scores)), FROM_CORPUS)].to_dict("records")


def score(family, kind, data, params):
    """Return R², or accuracy less the Brier score where there are probabilities, which is less noisy."""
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
    return np.mean(chances.argmax(axis=1) == y[test]) - brier


def score_in_units(family, kind, data, params):
    """Score a setting whose values are multiples of their units. The inputs get standardized."""
    X, y, (train, _) = data
    units = {name: s.unit(scale(X[train]), y[train]) for name, s in FAMILIES[family].items() if s.unit}
    scaled = params | {name: params[name] * unit for name, unit in units.items()}
    return score(family, kind, data, scaled)


def score_defaults(family, kind, data):
    start = rw.space_for(models_of(family)[kind], *data[:2]).start[0]
    return score(family, kind, data, {name.removeprefix("m__"): value for name, value in start.items()})


def splits(family, seed):
    for index, (kind, line) in enumerate(listed(LEARNING, models_of(family))[:: EVERY.get(family, 1)]):
        yield kind, split(kind, line, TRAINING_ROWS[(index + seed) % len(TRAINING_ROWS)], seed)


def learn(family, corpus):
    space = {name: setting.range for name, setting in FAMILIES[family].items()}
    nominees = from_corpus(family, corpus)
    taken = list(range(len(nominees)))
    for seed, task in enumerate(splits(family, 0)):
        objective = partial(score_in_units, family, *task)
        study = rw.maximize(objective, space, trials=8 + 2 * len(space), seed=seed, progress=False)
        nominees.append(study.best.params)
    nominees = [tidy(params, space) for params in nominees]
    scores = [
        [*(score_in_units(family, *task, params) for params in nominees), score_defaults(family, *task)]
        for seed in ([1] if family in [*TREES, "mlp"] else [1, 2, 3])
        for task in splits(family, seed)
    ]
    live = greedy(regrets(np.array(scores)), min(3 + len(space), MOST) - len(taken), [*taken, len(nominees)])
    # The recorded settings come early, so that a short search on large data meets them.
    return [nominees[index] for index in [*live[:1], *taken[:1], *live[1:2], *taken[1:], *live[2:]]]


def tidy(params, space):
    return {
        name: space[name].check(float(f"{value:.3g}") if isinstance(value, float) else value)
        for name, value in params.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/corpus")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for family in args.families:
        began = time.process_time()
        learned = learn(family, args.corpus)
        portfolios = json.loads(PORTFOLIOS.read_text()) | {family: learned}
        rows = {
            name: ",\n".join(f"    {json.dumps(p)}" for p in portfolios.get(name, ())) for name in FAMILIES
        }
        PORTFOLIOS.write_text(
            "{\n" + ",\n".join(f'  "{name}": [\n{rows[name]}\n  ]' for name in rows) + "\n}\n"
        )
        print(f"{family}: {time.process_time() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
