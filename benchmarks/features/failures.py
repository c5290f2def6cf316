"""Failure regions: under a quarter of the later trials fail, and the regret beats the peer's.

The later trials are the second half. Optuna's samplers ignore a failed trial, so each also runs as an expert
would have it, told the worst value so far in place of a failure. The peer is the best of those four.
Where both end with the same regret, as when both solve the problem, the trial ratio decides.
"""

from dataclasses import dataclass, replace

import numpy as np
from cases import Case, cube, point, print_table, scoring
from functions import HARTMANN_BEST, bowl, hartmann, rosenbrock
from measure import trial_ratio
from published import Published
from studies import SAMPLERS, trials_of

OURS = ("ridgewalk", "ridgewalk-calm")
PEERS = (*SAMPLERS, *(f"{sampler}-penalty" for sampler in SAMPLERS))
BUDGET = 40


@dataclass(frozen=True)
class Failing(Case):
    stray: float = 0.0  # The chance that any trial fails, wherever it is.


def _cliff():
    """Return a bowl whose bottom lies 0.15 inside a failing half-plane."""
    bottom, normal = np.array([0.8, 0.72]), np.array([0.8, 0.6])

    def objective(params):
        x = point(params)
        return bowl(x, bottom) if (x - bottom) @ normal <= -0.15 else np.nan

    return Failing("cliff", cube(2), objective, BUDGET, 0.15**2, 1e-4, 1.2)


def _crater():
    """Return a curved valley whose lowest point is on the rim of a failing ball."""
    bottom, centre = np.array([0.62, 0.35, 0.7]), np.array([0.95, 0.7, 0.95])

    def objective(params):
        x = point(params)
        return rosenbrock(x, bottom) if bowl(x, centre) >= bowl(bottom, centre) else np.nan

    return Failing("crater", cube(3), objective, BUDGET, 0.0, 1e-2, 1e4)


def _out_of_memory():
    """Return a real table in which the larger half of the networks fail, the best ones among them."""
    table = Published("HPOLib", "protein_structure")
    sizes = table.means["model_size"]
    losses = np.where(sizes <= np.median(sizes), table.means["val_loss"], np.nan)
    known = scoring(losses[np.isfinite(losses)])
    return Failing("out_of_memory", table.space, lambda p: float(losses[table.index(p)]), BUDGET, **known)


def cases():
    stray = Failing(
        "stray", cube(3), lambda p: hartmann(point(p)), BUDGET, HARTMANN_BEST, 1e-3, 0.0, stray=0.15
    )
    return _cliff(), _crater(), _out_of_memory(), stray


def run(optimizer, case, seed):
    rng = np.random.default_rng([seed, 1])
    if optimizer == "ridgewalk-calm":  # The control: as many results, and no stray failure among them.
        if not case.stray:
            return {}
        optimizer, case = "ridgewalk", replace(case, stray=0.0, budget=round(case.budget * (1 - case.stray)))
    values = []

    def objective(params):
        values.append(np.nan if rng.random() < case.stray else case.objective(params))
        # Until there is a result, the worst so far is NaN: still a failure.
        return (
            np.fmax.reduce(values) if optimizer.endswith("penalty") and np.isnan(values[-1]) else values[-1]
        )

    trials_of(optimizer, case, seed, objective)
    return {"log_regret": case.curve(values), "later_failed": np.isnan(values[len(values) // 2 :]).mean()}


def report(cases, runs):
    rows = []
    for case in cases:
        peer = min(PEERS, key=lambda name: runs.final(case, name))
        rows.append(
            {
                "problem": case.name,
                "later failed": runs.of(case, "ridgewalk", "later_failed").mean(),
                "log regret": runs.final(case, "ridgewalk"),
                "best peer": peer,
                "its later failed": runs.of(case, peer, "later_failed").mean(),
                "its log regret": runs.final(case, peer),
                "trial ratio": trial_ratio(
                    *(runs.of(case, name, "log_regret") for name in ("ridgewalk", peer))
                ),
                "peer's without penalty": min(runs.final(case, name) for name in SAMPLERS),
                "ours without strays": runs.final(case, "ridgewalk-calm") if case.stray else "",
            }
        )
    print_table(rows)
    failed = max(row["later failed"] for row in rows)
    wins = sum((row["log regret"], 1) < (row["its log regret"], row["trial ratio"]) for row in rows)
    print(f"Later trials that fail, at worst: {failed:.2f}; goal under 0.25")
    print(f"Regret beats the best peer's on {wins} of {len(rows)}; goal all")
    return failed < 1 / 4 and wins == len(rows)
