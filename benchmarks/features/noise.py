"""Noise: recommend() beats the luckiest trial, and its 95% interval holds the truth in 85% of runs.

The figures are mean true regrets. Optuna's pick is its best trial, which is its luckiest.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from cases import Case, cube, point, print_table
from functions import BRANIN_BEST, HARTMANN_BEST, branin, hartmann
from live_tables import live_table
from measure import geometric_mean
from published import Published
from studies import SAMPLERS, run_ridgewalk, trials_of

OURS, PEERS = ("ridgewalk",), SAMPLERS
BUDGET = 50
FLOOR = 1e-4  # On a table, a mean regret can be exactly 0.


@dataclass(frozen=True, kw_only=True)
class Noisy(Case):
    """The objective is the truth. An optimizer sees only observe(params, rng), whose mean it is."""

    observe: Callable


def _gaussian(name, dimension, function, best, sd):
    def truth(params):
        return float(function(point(params)))

    return Noisy(name, cube(dimension), truth, BUDGET, best, observe=lambda p, rng: rng.normal(truth(p), sd))


def _training_seeds():
    """Return a real table whose noise is real too: a trial gets one of five recorded trainings."""
    table = Published("HPOBench", "vehicle")
    return Noisy(
        table.name,
        table.space,
        lambda p: table.mean("val_loss", p),
        BUDGET,
        float(table.means["val_loss"].min()),
        observe=lambda p, rng: float(rng.choice(table.repeats["val_loss"][table.index(p)])),
    )


def _small_test_set():
    """Return a real model's error rate, as 100 fresh test cases would measure it."""
    table = live_table("svm", "digits")
    return Noisy(
        table.name, table.space, table.objective, BUDGET, table.best,
        observe=lambda p, rng: rng.binomial(100, table.objective(p)) / 100,
    )  # fmt: skip


def cases():
    yield _gaussian("branin", 2, lambda x: branin(*x), BRANIN_BEST, sd=5.0)
    yield _gaussian("hartmann", 3, hartmann, HARTMANN_BEST, sd=0.3)
    yield _training_seeds()
    yield _small_test_set()


def run(optimizer, case, seed):
    rng = np.random.default_rng([seed, 1])
    if optimizer != "ridgewalk":
        tried = trials_of(optimizer, case, seed, lambda params: case.observe(params, rng))
        return {"luckiest": case.objective(min(tried, key=lambda trial: trial[1])[0]) - case.best}
    study = run_ridgewalk(case, seed, lambda params: case.observe(params, rng), repeats=True)
    pick = study.recommend()
    truth = case.objective(pick.params)
    return {
        "luckiest": case.objective(study.best.params) - case.best,
        "recommended": truth - case.best,
        "held": pick.low <= truth <= pick.high,
        "width": pick.high - pick.low,
        "bias": pick.mean - truth,
    }


def _ratio(ours, theirs):
    return max(ours, FLOOR) / max(theirs, FLOOR)


def report(cases, runs):
    figures = "recommended", "luckiest", "held", "width", "bias"
    rows = [
        {"problem": case.name}
        | {figure: runs.of(case, "ridgewalk", figure).mean() for figure in figures}
        | {peer: runs.of(case, peer, "luckiest").mean() for peer in PEERS}
        for case in cases
    ]
    print_table(rows)
    own = geometric_mean(_ratio(row["recommended"], row["luckiest"]) for row in rows)
    peers = geometric_mean(_ratio(row["recommended"], min(row[peer] for peer in PEERS)) for row in rows)
    wins = sum(row["recommended"] < row["luckiest"] for row in rows)
    held = np.mean([row["held"] for row in rows])
    print(f"Regret over the luckiest trial's: {own:.2f}, lower on {wins} of {len(rows)}; goal under 1")
    print(f"Regret over the better peer's: {peers:.2f}")
    print(f"The interval holds the truth in {held:.0%} of runs; goal 85%")
    return own < 1 and held >= 0.85
