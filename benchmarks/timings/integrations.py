"""SearchCV beside scikit-learn's searches, on a tree that fits quickly, and the sampler beside Optuna's."""

from functools import cache, partial

import numpy as np
from integrations.search_cv import best_score, key, random_budget
from sklearn.datasets import make_friedman1
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.tree import DecisionTreeRegressor

import ridgewalk as rw
from ridgewalk.integrations.optuna import Sampler
from timings.measure import Case, Job
from timings.studies import PLAIN, SIZES

TREE = DecisionTreeRegressor(random_state=0)
GRID = {"max_depth": range(3, 13), "min_samples_leaf": [1, 2, 4, 8, 16, 32], "max_features": range(2, 7)}
TRIALS, SEEDS = 30, 10


def _data(rows):
    return make_friedman1(rows, noise=1, random_state=0)


@cache
def _equal_budget(rows):
    """Return how many random candidates it takes to match SearchCV's best score, on average."""
    results = GridSearchCV(TREE, GRID, refit=False).fit(*_data(rows)).cv_results_
    scores = {key(p): [score] for p, score in zip(results["params"], results["mean_test_score"], strict=True)}
    ours = np.mean([best_score(rw.SearchCV, GRID, TRIALS, seed, scores) for seed in range(SEEDS)])
    return random_budget(results["mean_test_score"], ours)


def _random(count):
    return RandomizedSearchCV(TREE, GRID, n_iter=count, random_state=0)


def _case(feature, rows, candidates):
    """Return a race against the random search of `candidates(rows)` candidates."""
    X, y = _data(rows)
    ours = partial(rw.SearchCV(TREE, GRID, TRIALS, random_state=0).fit, X, y)
    peer = Job(lambda search: search.fit(X, y), lambda _: _random(candidates(rows)))
    return Case(f"`SearchCV`, {feature}", f"{rows:,} rows", ours, {"RandomizedSearchCV": peer})


def cases():
    for rows in (1_000, 10_000):
        yield _case(f"{TRIALS} of 300 candidates", rows, lambda _: TRIALS)
    yield _case("to an equal score", 1_000, _equal_budget)
    for count in SIZES:
        ours = PLAIN.trials(PLAIN.theirs, count, sampler=Sampler)
        yield Case("`Sampler`, each trial", f"{count:,} trials", ours, PLAIN.samplers(count))
