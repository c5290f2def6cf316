"""Compare ten fits of SearchCV, given no space, with Optuna's TPE on the same space and held-out data sets.

    python benchmarks/integrations/ready_made.py [row ...] [--seeds 0 1 2] [--tpe 60]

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

FITS, PEER_FITS, TRAINING_ROWS = 10, 30, 400
# The best of many scores is partly luck, so both winners are also scored on these other splits.
RETEST_SEEDS = (1000, 1001, 1002)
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
    """Return SearchCV's scores and winner. The ranges and first settings are here as keys of the cache."""
    model, X, y, fold = prepared(*task)
    fitted = rw.SearchCV(model, n_trials=FITS, cv=[fold], refit=False, random_state=task[-1]).fit(X, y)
    return fitted.cv_results_["mean_test_score"], fitted.best_params_


def compare(task, tpe_trials, memory):
    """Return the scores of our trials, those of TPE's, and our winner's lead on other splits."""
    family, kind, line, seed = task
    space, cached_score = rw.space_for(*prepared(*task)[:3]), memory.cache(score)
    tried = []

    def objective(trial):
        tried.append({name: suggest(trial, name, kind) for name, kind in space.items()})
        return cached_score(task, tried[-1])

    def retest(params):
        return np.mean([cached_score((family, kind, line, other), params) for other in RETEST_SEEDS])

    # Each data set has random starts of its own, so that one lucky draw does not serve them all.
    sampler = optuna.samplers.TPESampler(seed=100 * seed + listed(HELD_OUT).index((kind, line)))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=tpe_trials)
    theirs = [trial.value for trial in study.trials]
    ours, winner = memory.cache(search)(task, repr(space), space.start)
    return ours, theirs, retest(winner) - retest(tried[np.argmax(theirs[:PEER_FITS])])


def mean_and_error(leads):
    """Return a cell in points: hundredths of accuracy or of R²."""
    return f"{100 * leads.mean():+.2f} ± {100 * leads.std(ddof=1) / np.sqrt(len(leads)):.2f}"


def summary(runs):
    """Return a row's cells."""
    ours, theirs, retested = map(np.array, zip(*runs, strict=True))
    best = np.nanmax(ours, axis=1)
    leads = best[:, None] - np.maximum.accumulate(theirs, axis=1)
    lead, behind = leads[:, PEER_FITS - 1], int(np.sum(leads.mean(axis=0) > 0))
    return [
        len(runs),
        f"{100 * np.median(best - ours[:, 0]):+.2f}",
        mean_and_error(leads[:, FITS - 1]),
        mean_and_error(lead),
        f"{np.sum(lead > 0)} / {np.sum(lead == 0)} / {np.sum(lead < 0)}",
        f"over {behind}" if behind == theirs.shape[1] else behind + 1,
        mean_and_error(retested),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--tpe", type=int, default=PEER_FITS, help="how many trials TPE runs, from 30 up")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "ridgewalk-ready-made")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    memory = Memory(args.cache, verbose=0)
    print("| Model | Runs | Gain on defaults | Lead on TPE at 10 | At 30 | Won / tied / lost at 30 ", end="")
    print("| TPE's fits for our score | Lead at 30, on other splits |\n|---" + "|--:" * 7 + "|")
    everything = []
    for row in args.rows:
        families = {kind: family for family in ROWS[row] for kind in models_of(family)}
        runs = [
            compare((families[kind], kind, line, seed), args.tpe, memory)
            for seed in args.seeds
            for kind, line in listed(HELD_OUT)
        ]
        everything += runs
        print("|", " | ".join(map(str, [row, *summary(runs)])), "|", flush=True)
    print("|", " | ".join(map(str, ["All", *summary(everything)])), "|")


if __name__ == "__main__":
    main()
