"""Importance: each share within 0.1 of the true total effect's, and about none for a dummy parameter.

A run's error is that of its worst parameter. Optuna's figure is the best over its two samplers and its
PED-ANOVA and fANOVA evaluators, though neither of those sets out to estimate total effects.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from cases import Case, cube, point, print_table
from live_tables import live_table
from models import settings
from studies import SAMPLERS, run_optuna, run_ridgewalk

OURS, PEERS = ("ridgewalk",), SAMPLERS
EVALUATORS = "PedAnovaImportanceEvaluator", "FanovaImportanceEvaluator"
TOLERANCE, ABOUT_NONE = 0.1, 0.02


@dataclass(frozen=True, kw_only=True)
class Explained(Case):
    effects: list  # Each parameter's total effect, in the order of the space.

    @property
    def shares(self):
        return np.array(self.effects) / sum(self.effects)


def _ishigami(params):
    a, b, c = np.pi * (2 * point(params) - 1)
    return float(np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2)


def _product():
    """Return a product of parabolas, like Sobol's g-function. The last two parameters are dummies."""
    weights, bottoms = np.array([6.0, 3.0, 3.0, 0.0, 0.0]), np.array([0.3, 0.75, 0.4, 0.5, 0.5])

    def factors(x):
        return 1 + weights * (x - bottoms) ** 2

    sample = factors((np.arange(10_000)[:, None] + 0.5) / 10_000)
    effects = sample.var(axis=0) / np.mean(sample**2, axis=0)  # Up to a factor that they all share.
    return Explained("product", cube(5), lambda p: float(factors(point(p)).prod()), 50, effects=list(effects))


def _real_model():
    """Return a real table and a dummy. A full grid gives the total effects exactly."""
    table = live_table("boosting", "concrete")
    grid = {name: values for name, (_, values) in table.space.items()}
    errors = np.reshape([table.objective(p) for p in settings(grid, {})], [len(v) for v in grid.values()])
    effects = [errors.var(axis=axis).mean() for axis in range(errors.ndim)]
    space = table.space | {"dummy": ("real", 0.0, 1.0)}
    return Explained(table.name, space, table.objective, 50, effects=[*effects, 0.0])


def cases():
    interaction = 0.01 * np.pi**8 * (1 / 18 - 1 / 50)
    effects = [(1 + 0.1 * np.pi**4 / 5) ** 2 / 2 + interaction, 49 / 8, interaction]
    return Explained("ishigami", cube(3), _ishigami, 150, effects=effects), _product(), _real_model()


def run(optimizer, case, seed):
    if optimizer == "ridgewalk":
        found = {"shares": run_ridgewalk(case, seed).importance()}
    else:
        from optuna import importance

        study = run_optuna(optimizer, case, seed, lambda params, trial: case.objective(params))
        with warnings.catch_warnings(action="ignore"):
            evaluators = (
                importance.PedAnovaImportanceEvaluator(),
                importance.FanovaImportanceEvaluator(seed=seed),
            )
            found = {
                type(e).__name__: importance.get_param_importances(study, evaluator=e) for e in evaluators
            }
    return {key: [float(shares[name]) for name in case.space] for key, shares in found.items()}


def report(cases, runs):
    rows, dummy = [], 0.0
    for case in cases:
        ours = runs.of(case, "ridgewalk", "shares")
        errors = np.abs(ours - case.shares).max(axis=1)
        theirs = [runs.of(case, peer, evaluator) for peer in PEERS for evaluator in EVALUATORS]
        dummy = max(dummy, ours.mean(axis=0)[case.shares == 0].max(initial=0.0))
        rows.append(
            {
                "problem": case.name,
                "trials": case.budget,
                "truth": " ".join(f"{share:.3f}" for share in case.shares),
                "mean shares": " ".join(f"{share:.3f}" for share in ours.mean(axis=0)),
                "error": errors.mean(),
                "runs within": f"{np.mean(errors <= TOLERANCE):.0%}",
                "Optuna's error": min(np.abs(shares - case.shares).max(axis=1).mean() for shares in theirs),
            }
        )
    print_table(rows)
    ishigami = [row["error"] for row in rows if row["problem"] == "ishigami"]
    for error in ishigami:
        print(f"Mean error on Ishigami's function: {error:.3f}; goal at most {TOLERANCE}")
    print(f"The largest mean share of a dummy: {dummy:.3f}; goal at most {ABOUT_NONE}")
    return all(error <= TOLERANCE for error in ishigami) and dummy <= ABOUT_NONE
