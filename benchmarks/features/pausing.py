"""Pausing: the quality of 30 whole trials in half their steps, on the problems of early stopping.

The peers are Ridgewalk with every trial run out, and Ridgewalk with early stopping.
The ratio is the steps that a peer needs over the steps that pausing needs for the same mean log regret.
"""

import numpy as np
import stopping
from cases import report_trial_ratio
from models import EPOCHS
from stopping import STEPS, cases  # noqa: F401
from studies import ridgewalk_study

import ridgewalk as rw

OURS = ("ridgewalk",)
PEERS = ("run-out", "early-stopping")


def run(optimizer, case, seed):
    if optimizer in PEERS:
        name = {"run-out": "ridgewalk-full", "early-stopping": "ridgewalk"}[optimizer]
        return stopping.run(name, case, seed)
    checkpoints, results = {}, []  # A result for each step: NaN but at the end of a whole curve.

    def train(params):
        trial = rw.current_trial()
        if trial.number not in checkpoints:
            checkpoints[trial.number] = iter(case.objective(params))
        for step in range(len(trial.steps) + 1, EPOCHS + 1):
            value = next(checkpoints[trial.number])
            results.append(value if step == EPOCHS else np.nan)
            yield value

    ridgewalk_study(case, seed, cost="steps").optimize(train, budget=STEPS, resumable=True, progress=False)
    return {"log_regret": case.curve((results + [np.nan] * STEPS)[:STEPS])}


def report(problems, runs):
    report_trial_ratio(problems, runs, PEERS[1:], 1)
    return report_trial_ratio(problems, runs, PEERS[:1], 2)
