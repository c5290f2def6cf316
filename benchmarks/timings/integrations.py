"""SearchCV beside scikit-learn's searches, on a tree that fits quickly, and the sampler beside Optuna's."""

from functools import partial

import numpy as np
from integrations.search_cv import best_score, key, random_budget
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.tree import DecisionTreeRegressor

import ridgewalk as rw
from ridgewalk.integrations.optuna import Sampler
from timings.measure import Case
from timings.studies import PLAIN, SIZES

TREE = DecisionTreeRegressor(random_state=0)
GRID = {"max_depth": range(3, 13), "min_samples_leaf": [1, 2, 4, 8, 16, 32], "max_features": range(2, 7)}
TRIALS, SEEDS = 30, 10
LONGEST_GRID = 1_000  # Rows. With more, scoring the whole grid takes most of a minute.


def _equal_budget(data):
    """Return how many random candidates it takes to match SearchCV's best score, on average."""
    results = GridSearchCV(TREE, GRID, refit=False).fit(*data).cv_results_
    scores = {key(p): [score] for p, score in zip(results["params"], results["mean_test_score"], strict=True)}
    ours = np.mean([best_score(rw.SearchCV, GRID, TRIALS, seed, scores) for seed in range(SEEDS)])
    return random_budget(results["mean_test_score"], ours)


def _searches(rows):
    data, size = make_friedman1(rows, noise=1, random_state=0), f"{rows:,} rows"
    ours = partial(rw.SearchCV(TREE, GRID, TRIALS, random_state=0).fit, *data)

    def random(count):
        return {
            "RandomizedSearchCV": partial(
                RandomizedSearchCV(TREE, GRID, n_iter=count, random_state=0).fit, *data
            )
        }

    yield Case(f"`SearchCV`, {TRIALS} of 300 candidates", size, ours, random(TRIALS))
    if rows <= LONGEST_GRID:
        count = _equal_budget(data)
        yield Case("`SearchCV`, to an equal score", f"{size}; {count} random candidates", ours, random(count))
    few = {"max_depth": range(3, 13)}
    ours, theirs = (partial(kind(TREE, few).fit, *data) for kind in (rw.SearchCV, GridSearchCV))
    yield Case("`SearchCV`, all of 10 candidates", size, ours, {"GridSearchCV": theirs})


def cases():
    for rows in (100, 1_000, 10_000):
        yield from _searches(rows)
    for count in SIZES:
        ours = PLAIN.trials(PLAIN.theirs, count, sampler=Sampler)
        yield Case("`Sampler`, each trial", f"{count:,} trials", ours, PLAIN.samplers(count))
