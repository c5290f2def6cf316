"""Compare ten fits of SearchCV, given no space, with Optuna's TPE on the same space and held-out data sets.

    python benchmarks/integrations/ready_made.py [--seeds 3] [--tpe 60] [row ...]

A seed sets the split and both searches. Scores are kept in --cache, so a run that was stopped, or is given
more seeds or trials, goes on where it was. Delete the cache after a change to the search or to the models.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
import optuna
from joblib import Memory
from models import models_of
from tasks import HELD_OUT, listed, split

import ridgewalk as rw

FITS, TRAINING_ROWS = 10, 400
# Each row's families of models.
ROWS = {
    "LightGBM": ["lightgbm"],
    "XGBoost": ["xgboost"],
    "HistGradientBoosting": ["histogram boosting"],
    "GradientBoosting": ["gradient boosting"],
    "RandomForest": ["random forest"],
    "SVC, SVR": ["svc", "svr"],
    "LogisticRegression, ElasticNet": ["logistic", "elastic net"],
    "MLP": ["mlp"],
}


def suggest(trial, name, kind):
    if isinstance(kind, rw.Choice):
        return kind.values[trial.suggest_categorical(name, list(range(kind.size)))]
    method = trial.suggest_int if isinstance(kind, rw.Int) else trial.suggest_float
    return method(name, kind.low, kind.high, log=kind.log)


def prepared(family, kind, line, seed):
    return models_of(family)[kind], *split(kind, line, TRAINING_ROWS, seed)


def score(task, params):
    model, X, y, (train, test) = prepared(*task)
    return model.set_params(**params).fit(X[train], y[train]).score(X[test], y[test])


def search(task, ranges, start):
    """Return the scores of SearchCV's trials. The ranges and first settings are here as keys of the cache."""
    model, X, y, fold = prepared(*task)
    fitted = rw.SearchCV(model, n_trials=FITS, cv=[fold], refit=False, random_state=task[-1]).fit(X, y)
    return fitted.cv_results_["mean_test_score"]


def compare(task, tpe_trials, memory):
    """Return the scores of our trials and of TPE's."""
    _, kind, line, seed = task
    space, cached_score = rw.space_for(*prepared(*task)[:3]), memory.cache(score)

    def objective(trial):
        return cached_score(task, {name: suggest(trial, name, kind) for name, kind in space.items()})

    # Each data set has random starts of its own, so that one lucky draw does not serve them all.
    sampler = optuna.samplers.TPESampler(seed=100 * seed + listed(HELD_OUT).index((kind, line)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=tpe_trials)
    return memory.cache(search)(task, repr(space), space.start), [trial.value for trial in study.trials]


def summary(runs):
    """Return a row's cells. Differences are in points: hundredths of accuracy or of R²."""
    ours = np.array([np.nanmax(scores) for scores, _ in runs])
    length = min(len(scores) for _, scores in runs)
    tpe = np.maximum.accumulate([scores[:length] for _, scores in runs], axis=1)
    lead = 100 * (ours[:, None] - tpe)
    cells = [len(runs), f"{100 * np.median(ours - [scores[0] for scores, _ in runs]):+.2f}"]
    for column in (lead[:, fits - 1] if fits <= length else None for fits in (30, 60)):
        if column is None:
            cells += ["", ""]
            continue
        counts = f"{np.sum(column > 0)} / {np.sum(column == 0)} / {np.sum(column < 0)}"
        cells += [counts, f"{column.mean():+.2f} ± {column.std(ddof=1) / np.sqrt(len(runs)):.2f}"]
    needed = int(np.sum(lead.mean(axis=0) > 0))
    return [*cells, f"over {length}" if needed == length else needed + 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tpe", type=int, default=60, help="how many trials TPE runs")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "ridgewalk-ready-made")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    memory = Memory(args.cache, verbose=0)
    print("| Model | Runs | Gain on defaults | TPE at 30: won / tied / lost | Lead | At 60 | Lead ", end="")
    print("| TPE's fits for our mean |\n|---" + "|--:" * 7 + "|")
    everything = []
    for row in args.rows:
        families = {kind: family for family in ROWS[row] for kind in models_of(family)}
        runs = [
            compare((families[kind], kind, line, seed), args.tpe, memory)
            for seed in range(args.seeds)
            for kind, line in listed(HELD_OUT)
        ]
        everything += runs
        print("|", " | ".join(map(str, [row, *summary(runs)])), "|", flush=True)
    print("|", " | ".join(map(str, ["All", *summary(everything)])), "|")


if __name__ == "__main__":
    main()
