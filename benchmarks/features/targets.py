"""Targets: a hit, to 1% of the outcome's range, in half the trials that minimizing the distance needs.

Each run draws its target from the middle 80% of the outcome's range. A run that never hits counts its whole
budget.
"""

import numpy as np
from cases import Case, cube, point, print_table
from functions import branin, hartmann
from measure import geometric_mean
from studies import ridgewalk_study

import ridgewalk as rw

OURS, PEERS = ("ridgewalk",), ("distance",)
BUDGET = 60


def cases():
    functions = {
        "titration": (2, lambda x: 7 + 4 * np.tanh(12 * (x[0] - 0.3 - 0.4 * x[1]))),
        "viscosity": (3, lambda x: np.exp(3 * x[0] - 2 * x[1] + x[2] ** 2)),
        "friedman": (
            5,
            lambda x: 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4],
        ),
        "branin": (2, lambda x: branin(*x)),
        "hartmann": (3, hartmann),
        "plane": (8, lambda x: x @ np.linspace(-2, 3, 8)),
    }
    return [
        Case(name, cube(dimension), function, BUDGET) for name, (dimension, function) in functions.items()
    ]


def run(optimizer, case, seed):
    rng = np.random.default_rng(seed)
    low, high = np.quantile([case.objective(x) for x in rng.random((2000, len(case.space)))], [0, 1])
    target = low + rng.uniform(0.1, 0.9) * (high - low)
    study = ridgewalk_study(case, seed, rw.Target(target) if optimizer == "ridgewalk" else "minimize")
    while len(study.trials) < case.budget:
        trial = study.ask()
        value = case.objective(point(trial.params))
        study.tell(trial, value if optimizer == "ridgewalk" else abs(value - target))
        if abs(value - target) <= 0.01 * (high - low):
            break
    return {"trials": len(study.trials)}


def report(cases, runs):
    rows = [
        {"problem": case.name} | {o: runs.of(case, o, "trials").mean() for o in OURS + PEERS}
        for case in cases
    ]
    print_table(rows)
    share = geometric_mean(row["ridgewalk"] / row["distance"] for row in rows)
    print(f"Trials over those of minimizing the distance: {share:.2f}; goal at most 0.5")
    return share <= 0.5
