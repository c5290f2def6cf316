"""Objectives: reach in 70 trials the peer's hypervolume at 100, in less time a proposal than optuna-gp.

Hypervolume is a share of the true front's, with each objective scaled to that front's range and the
reference point at 1.1. A run's time is nearly all proposals, since the objectives cost next to nothing.
A run of optuna-gp takes up to half a minute, so recording all its seeds takes a quarter of an hour or more.
"""

import time
from dataclasses import dataclass

import moocore
import numpy as np
from cases import Case, cube, point, print_table
from functions import branin
from measure import geometric_mean
from published import Published
from studies import SAMPLERS, run_optuna, run_ridgewalk

OURS, PEERS = ("ridgewalk",), SAMPLERS
BUDGET, GOAL = 100, 70


@dataclass(frozen=True, kw_only=True)
class Tradeoff(Case):
    front: np.ndarray

    def hypervolume(self, values):
        low, high = self.front.min(axis=0), self.front.max(axis=0)
        return moocore.hypervolume((values - low) / (high - low), ref=np.full(len(low), 1.1))


def _table(family, dataset, metrics, scale):
    table = Published(family, dataset)
    values = scale(np.stack([table.means[metric] for metric in metrics], axis=-1))
    front = moocore.filter_dominated(values.reshape(-1, len(metrics)))
    name = f"{table.name}_{len(metrics)}"
    return Tradeoff(name, table.space, lambda params: values[table.index(params)], BUDGET, front=front)


def _branin_currin():
    def both(a, b):
        b_safe = np.maximum(b, 1e-12)
        rational = np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)
        return np.stack([branin(a, b), (1 - np.exp(-0.5 / b_safe)) * rational], axis=-1)

    axis = np.linspace(0, 1, 1001)
    front = moocore.filter_dominated(both(*np.meshgrid(axis, axis)).reshape(-1, 2))
    return Tradeoff("branin_currin_2", cube(2), lambda params: both(*point(params)), BUDGET, front=front)


def cases():
    yield _branin_currin()
    yield _table("HPOLib", "protein_structure", ("val_loss", "train_time"), np.log10)
    yield _table("NASBench201", "cifar10", ("val_loss", "latency", "model_size"), np.asarray)
    signs = np.array([1, -1, -1, 1])
    metrics = "val_loss", "val_precision", "val_f1", "train_time"
    yield _table("HPOBench", "credit_g", metrics, lambda values: values * signs)


def run(optimizer, case, seed):
    names = [f"f{i}" for i in range(case.front.shape[1])]
    values, times = [], []

    def objective(params, trial=None):
        values.append(case.objective(params).tolist())
        times.append(time.process_time())
        return values[-1]

    if optimizer == "ridgewalk":
        direction = dict.fromkeys(names, "minimize")
        run_ridgewalk(case, seed, lambda p: dict(zip(names, objective(p), strict=True)), direction=direction)
    else:
        run_optuna(optimizer, case, seed, objective, directions=["minimize"] * len(names))
    volumes = [case.hypervolume(np.array(values[: count + 1])) for count in range(len(values))]
    return {"hypervolume": np.round(volumes, 6).tolist(), "ms": 1e3 * float(np.diff(times).mean())}


def _trials_needed(ours, theirs):
    """Return our trials to reach their last hypervolume, scaled from their trials to reach ours if never."""
    if ours[-1] >= theirs[-1]:
        return int(np.argmax(ours >= theirs[-1])) + 1
    return round(BUDGET * BUDGET / (int(np.argmax(theirs >= ours[-1])) + 1))


def report(cases, runs):
    rows = []
    for case in cases:
        whole = case.hypervolume(case.front)
        mean = {name: runs.of(case, name, "hypervolume").mean(axis=0) / whole for name in OURS + PEERS}
        rows.append(
            {"problem": case.name, f"volume at {GOAL}": mean["ridgewalk"][GOAL - 1]}
            | {f"{name} at {BUDGET}": curve[-1] for name, curve in mean.items()}
            | {"trials": max(_trials_needed(mean["ridgewalk"], mean[peer]) for peer in PEERS)}
            | {"ms": np.median(runs.of(case, "ridgewalk", "ms"))}
            | {"optuna-gp ms": np.median(runs.of(case, "optuna-gp", "ms"))}
        )
    print_table(rows)
    trials = geometric_mean(row["trials"] for row in rows)
    slowest = max(row["ms"] / row["optuna-gp ms"] for row in rows)
    print(f"Trials to reach the better peer's hypervolume: {trials:.0f}; goal {GOAL}")
    print(f"Time a proposal over optuna-gp's, at worst: {slowest:.2f}; goal under 1")
    return trials <= GOAL and slowest < 1
