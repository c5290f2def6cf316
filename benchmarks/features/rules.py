"""Rules on inputs: never broken, optimizing where 1 point in 100 is allowed, a quick error if none is.

Optuna has no such rule. It is told by Trial.set_constraint how far a setting breaks it, which costs a trial.
The harder test of "still optimizes" is therefore random search among the allowed points, which wastes none.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from cases import Case, cube, point, print_table, scoring
from functions import bowl, rosenbrock
from measure import geometric_mean, trial_ratio
from models import settings
from published import Published
from studies import SAMPLERS, ridgewalk_study, run_optuna, trials_of

OURS, PEERS = ("ridgewalk",), (*SAMPLERS, "random-allowed")
BUDGET = 30
QUICK_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Ruled(Case):
    excess: Callable  # A setting is allowed where this is at most 0.


def _mixture():
    """Return five fractions whose sum is at most 1, and 1 at the optimum. That allows 1 point in 120."""
    bottom = np.array([0.5, 0.15, 0.35, 0.1, 0.2])
    best = (bottom.sum() - 1) ** 2 / 5
    return Ruled(
        "mixture", cube(5), lambda p: bowl(point(p), bottom), BUDGET, best, 1e-4, 1.3,
        excess=lambda p: sum(p.values()) - 1,
    )  # fmt: skip


def _shell():
    """Return a curved valley, allowed only on a thin shell that passes through its lowest point."""
    bottom = np.array([0.7, 0.3, 0.35])
    radius = np.linalg.norm(bottom - 0.45)
    half_width = 0.01 / (8 * np.pi * radius**2)
    return Ruled(
        "shell", cube(3), lambda p: rosenbrock(point(p), bottom), BUDGET, 0.0, 1e-2, 1e4,
        excess=lambda p: abs(np.linalg.norm(point(p) - 0.45) - radius) - half_width,
    )  # fmt: skip


def _network():
    """Return a real table under four rules, which together allow 1 point in 86."""
    table = Published("HPOLib", "slice_localization")

    def excess(p):
        return (
            (p["n_units_2"] * 2 != p["n_units_1"])
            + (p["activation_fn_1"] != p["activation_fn_2"])
            + (p["dropout_1"] != p["dropout_2"])
            + (p["n_units_1"] * p["batch_size"] > 2048)
        )

    losses = [table.mean("val_loss", p) for p in settings(table.grid, {}) if not excess(p)]
    return Ruled(
        table.name, table.space, lambda p: table.mean("val_loss", p), BUDGET, **scoring(losses), excess=excess
    )


def cases():
    return _mixture(), _shell(), _network()


def _random_settings(case, rng):
    while True:
        yield {
            name: rng.uniform(*args) if kind == "real" else args[0][rng.integers(len(args[0]))]
            for name, (kind, *args) in case.space.items()
        }


def run(optimizer, case, seed):
    tried = []

    def constrained(params, trial):
        tried.append(params)
        trial.set_constraint("rule", case.excess(params))
        return case.objective(params)

    if optimizer == "ridgewalk":
        tried = [
            params for params, _ in trials_of(optimizer, case, seed, allow=lambda p: case.excess(p) <= 0)
        ]
    elif optimizer == "random-allowed":
        allowed = (p for p in _random_settings(case, np.random.default_rng(seed)) if case.excess(p) <= 0)
        tried = [next(allowed) for _ in range(case.budget)]
    else:
        run_optuna(optimizer, case, seed, constrained)
    values = [case.objective(params) if case.excess(params) <= 0 else np.nan for params in tried]
    return {"log_regret": case.curve(values), "broken": int(np.isnan(values).sum())}


def _refuses_quickly(case):
    import ridgewalk as rw

    start = time.process_time()
    try:
        ridgewalk_study(case, 0, allow=lambda params: False).ask()
    except (ValueError, rw.RidgewalkError) as error:
        seconds = time.process_time() - start
        print(f"Impossible rule on {case.name}, after {seconds:.2f} s: {type(error).__name__}: {error}")
        return seconds < QUICK_SECONDS and "allow" in str(error)
    print(f"Impossible rule on {case.name}: no error")
    return False


def report(cases, runs):
    rows = []
    for case in cases:
        draws = _random_settings(case, np.random.default_rng(0))
        ours = runs.of(case, "ridgewalk", "log_regret")
        ratios = {peer: trial_ratio(ours, runs.of(case, peer, "log_regret")) for peer in PEERS}
        rows.append(
            {
                "problem": case.name,
                "allowed": f"{np.mean([case.excess(next(draws)) <= 0 for _ in range(10_000)]):.1%}",
                "broken": int(runs.of(case, "ridgewalk", "broken").sum()),
                "log regret": runs.final(case, "ridgewalk"),
                "Optuna's": min(runs.final(case, peer) for peer in SAMPLERS),
                "random-allowed's": runs.final(case, "random-allowed"),
                "ratio to Optuna": min(ratios[peer] for peer in SAMPLERS),
                "ratio to harder": min(ratios.values()),
            }
        )
    print_table(rows)
    refusals = [_refuses_quickly(case) for case in cases]
    broken, ratios = sum(row["broken"] for row in rows), [row["ratio to harder"] for row in rows]
    print(f"Rules broken: {broken}; goal 0")
    print(f"Trial ratio to each problem's hardest peer: {geometric_mean(ratios):.2f}; goal over 1 on each")
    return not broken and min(ratios) > 1 and all(refusals)
