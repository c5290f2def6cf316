"""Early stopping in a longer study: the best loss in half the steps of 100 trials that are run out.

The problems are those of stopping.py. Of Optuna's samplers only TPE runs, as it was the better one there.
"""

import numpy as np
from cases import print_table
from measure import geometric_mean
from models import EPOCHS
from stopping import OURS, cases, endless_trials, loss_ratio

__all__ = ["OURS", "PEERS", "cases", "report", "run"]

PEERS = "optuna-tpe-median", "optuna-tpe-hyperband"
TRIALS, MOST_TRIALS = 100, 300


def run(optimizer, case, seed):
    """Return the share of steps and the best loss after 100 trials, and the best loss in half the steps."""
    shares, losses = [], []
    for steps, value in endless_trials(optimizer, case, seed):
        shares.append(steps / EPOCHS / TRIALS)
        losses.append(value if steps == EPOCHS else np.inf)
        if len(shares) == MOST_TRIALS or (len(shares) >= TRIALS and sum(shares) >= 0.5):
            break
    in_half = np.array(losses)[np.cumsum(shares) <= 0.5 + 1e-9]
    return {"share": sum(shares[:TRIALS]), "loss": min(losses[:TRIALS]), "loss_in_half": in_half.min()}


def report(cases, runs):
    rows = []
    for case in cases:
        full = runs.of(case, "ridgewalk-full", "loss")
        rows.append(
            {
                "problem": case.name,
                "steps of 100 trials": f"{runs.of(case, 'ridgewalk', 'share').mean():.0%}",
                "their loss": loss_ratio(runs.of(case, "ridgewalk", "loss"), full),
                "in half the steps": loss_ratio(runs.of(case, "ridgewalk", "loss_in_half"), full),
            }
            | {
                name: geometric_mean(runs.of(case, name, "loss_in_half")) / geometric_mean(full)
                for name in OURS + PEERS
            }
        )
    print("Best losses over that of running 100 trials out. Under an optimizer's name, in half the steps:")
    print_table(rows)
    ours, *peers = (geometric_mean(row[name] for row in rows) for name in ("ridgewalk", *PEERS))
    print(f"In half the steps: {ours:.3f}; goal at most 1, and at most the better pruner's {min(peers):.3f}")
    return ours <= min(1, *peers)
