"""Limits on outcomes: a trial ratio of 1.3, including problems where no starting point is feasible.

Optuna gets each outcome's excess through Trial.set_constraint, which has replaced constraints_func.
"""

from dataclasses import dataclass

import numpy as np
from cases import Case, cube, point, report_trial_ratio, scoring
from published import Published
from studies import SAMPLERS, run_optuna, run_ridgewalk

OURS, PEERS = ("ridgewalk",), SAMPLERS
STARTS = 5


@dataclass(frozen=True, kw_only=True)
class Limited(Case):
    """The objective returns "loss", and each outcome that has a ceiling."""

    ceilings: dict


def _table(family, dataset, metric, share):
    table = Published(family, dataset)
    ceiling = float(np.quantile(table.means[metric], share))
    return Limited(
        f"{table.name}_{metric}",
        table.space,
        lambda params: {"loss": table.mean("val_loss", params), metric: table.mean(metric, params)},
        50,
        **scoring(table.means["val_loss"][table.means[metric] <= ceiling]),
        ceilings={metric: ceiling},
    )


def _gramacy(params):
    """Two limits, one wavy, and three local optima (Gramacy et al. 2016)."""
    a, b = point(params)
    wave = 1.5 - a - 2 * b - 0.5 * np.sin(2 * np.pi * (a * a - 2 * b))
    return {"loss": a + b, "wave": wave, "radius": a * a + b * b}


def _small_ball():
    """Return a bowl whose bottom lies outside the feasible ball, which fills 1 part in 200 of the space."""
    centre, bottom, radius = np.array([0.78, 0.22, 0.3, 0.75]), np.array([0.35, 0.4, 0.7, 0.6]), 0.18

    def objective(params):
        x = point(params)
        return {"loss": np.sum((x - bottom) ** 2), "distance": np.linalg.norm(x - centre)}

    gap = np.linalg.norm(centre - bottom)
    best, worst = (gap - radius) ** 2, (gap + radius) ** 2
    return Limited("small_ball", cube(4), objective, 40, best, 1e-4, worst, ceilings={"distance": radius})


def cases():
    yield _table("HPOLib", "parkinsons_telemonitoring", "model_size", 0.25)
    yield _table("NASBench201", "cifar100", "latency", 0.03)
    yield Limited("gramacy", cube(2), _gramacy, 40, 0.599788, 1e-4, 1.74, ceilings={"wave": 0, "radius": 1.5})
    yield _small_ball()


def run(optimizer, case, seed):
    values = []

    def outcomes(params):
        result = case.objective(params)
        feasible = all(result[name] <= ceiling for name, ceiling in case.ceilings.items())
        values.append(result["loss"] if feasible else np.nan)
        return result

    def constrained(params, trial):
        result = outcomes(params)
        for name, ceiling in case.ceilings.items():
            trial.set_constraint(name, result[name] - ceiling)
        return result["loss"]

    if optimizer == "ridgewalk":
        limits = {name: (None, ceiling) for name, ceiling in case.ceilings.items()}
        study = run_ridgewalk(case, seed, outcomes, direction={"loss": "minimize"}, limits=limits)
        if np.isfinite(values).any() and study.best.value != np.nanmin(values):
            raise RuntimeError(f"On {case.name}, best is not the best trial within the limits.")
    else:
        run_optuna(optimizer, case, seed, constrained)
    return {"log_regret": case.curve(values), "infeasible_start": bool(np.isnan(values[:STARTS]).all())}


def report(cases, runs):
    def starts(case):
        return {f"none feasible in {STARTS}": f"{runs.of(case, 'ridgewalk', 'infeasible_start').mean():.0%}"}

    return report_trial_ratio(cases, runs, PEERS, 1.3, starts)
