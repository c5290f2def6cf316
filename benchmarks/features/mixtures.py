"""Constraints: 1.5 times fewer trials than free weights divided by their sum, and no more than Ax needs.

A measured table answers with its nearest row. The tables are read from the folder that RIDGEWALK_MIXTURES
names, where there is one: mix_oer (Stein et al. 2019), mix_opv (Langner et al. 2020) and mix_p3ht (Bash et
al. 2021). Ax is run where it is installed, with the last part left out and the others' sum bounded.
"""

import json
import logging
import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from cases import Case, cube, point, report_trial_ratio, scoring
from functions import bowl, rosenbrock
from studies import run_ridgewalk

OURS, PEERS = ("ridgewalk",), ("free-weights", *(["ax"] if find_spec("ax") else []))
BUDGET = 40


@dataclass(frozen=True)
class Blend(Case):
    """The objective takes an array of shares that sum to 1."""


def _scheffe(parts, seed):
    """Return a convex quadratic blend whose best has only some of its parts."""
    rng = np.random.default_rng(seed)
    best = np.r_[rng.dirichlet(np.ones(3) * 3), np.zeros(parts - 3)]
    root, harm = rng.normal(size=(parts, parts)) / np.sqrt(parts), np.r_[np.zeros(3), rng.random(parts - 3)]
    return Blend(
        f"quadratic_{parts}",
        cube(parts),
        lambda x: float(np.sum((root @ (x - best)) ** 2) + harm @ x),
        BUDGET,
    )


def _peaks(parts, seed):
    rng = np.random.default_rng(seed)
    centres, heights = rng.dirichlet(np.ones(parts), 3), [1.0, 0.6, 0.5]

    def loss(x):
        return 1 - max(h * np.exp(-6 * bowl(x, centre)) for h, centre in zip(heights, centres, strict=True))

    return Blend(f"peaks_{parts}", cube(parts), loss, BUDGET)


def _measured(folder):
    for index in sorted(Path(folder).glob("mix_*/index.json")):
        family = json.loads(index.read_text())
        for task in family["tasks"]:
            table = pd.read_csv(index.with_name(f"{task}.csv.gz")).dropna().to_numpy()
            shares = table[:, :-1] / family["sums_to"]
            values = table[:, -1] * (1 if family["direction"] == "minimize" else -1)

            def nearest(x, shares=shares, values=values):
                return float(values[((shares - x) ** 2).sum(axis=1).argmin()])

            yield Blend(task, cube(shares.shape[1]), nearest, BUDGET, **scoring(values))


def cases():
    yield from (_scheffe(parts, parts) for parts in (4, 10))
    yield from (_peaks(parts, parts) for parts in (3, 6))
    bottom = np.array([0.35, 0.1, 0.3, 0.05, 0.2])
    yield Blend("valley_5", cube(5), lambda x: rosenbrock(x, bottom), BUDGET, floor=1e-2)
    if "RIDGEWALK_MIXTURES" in os.environ:
        yield from _measured(os.environ["RIDGEWALK_MIXTURES"])


def _on_the_simplex(n, q, bounds, **_):
    """Return the uniform draws from which BoTorch starts. Its own Markov chain takes seconds to make them."""
    import torch

    parts = torch.ones(bounds.shape[1] + 1, dtype=bounds.dtype)
    return torch.distributions.Dirichlet(parts).sample((n, q))[..., :-1]


def _ax(case, seed, evaluate):
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from botorch.optim import initializers

    logging.disable(logging.WARNING)
    initializers.sample_q_batches_from_polytope = _on_the_simplex
    names, client = list(case.space)[:-1], Client(random_seed=seed)
    ranges = [RangeParameterConfig(name=name, parameter_type="float", bounds=(0.0, 1.0)) for name in names]
    client.configure_experiment(parameters=ranges, parameter_constraints=[" + ".join(names) + " <= 1"])
    client.configure_optimization(objective="-loss")
    for _ in range(case.budget):
        ((index, params),) = client.get_next_trials(max_trials=1).items()
        x = np.array([params[name] for name in names])
        loss = evaluate(np.r_[x, max(1 - x.sum(), 0)])
        if case.curve([loss])[-1] == 0:  # Solved. The rest of a slow run could not change its curve.
            return
        client.complete_trial(index, raw_data={"loss": loss})


def run(optimizer, case, seed):
    values = []

    def evaluate(weights):
        values.append(
            case.objective(weights / weights.sum() if weights.any() else weights + 1 / len(weights))
        )
        return values[-1]

    if optimizer == "ax":
        _ax(case, seed, evaluate)
    else:
        constraints = [" + ".join(case.space) + " == 1"] if optimizer == "ridgewalk" else None
        run_ridgewalk(case, seed, lambda params: evaluate(point(params)), constraints=constraints)
    return {"log_regret": case.curve(values + values[-1:] * (case.budget - len(values)))}


def report(cases, runs):
    goals = {"free-weights": 1.5, "ax": 1.0}
    return all([report_trial_ratio(cases, runs, [peer], goals[peer]) for peer in PEERS])  # noqa: C419
