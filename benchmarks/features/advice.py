"""Advice: stop on a solved bowl, go on while still improving, and name the bound that hides the optimum.

Each run is judged by what is true of it. It is solved when its regret is under a thousandth of the first
trials' median, and still improving when as many trials again would at least halve its regret and it is not
solved. Optuna has no counterpart that gives both answers, so there is no peer.
"""

from dataclasses import dataclass, field

import numpy as np
from cases import Case, cube, point, print_table
from functions import bowl, rosenbrock
from published import Published
from studies import run_ridgewalk

OURS, PEERS = ("ridgewalk",), ()
GOAL = 0.85


@dataclass(frozen=True)
class Advised(Case):
    expect: str = ""  # "stop", "go on" or "bounds".
    at_bounds: dict = field(default_factory=dict)


def _bowl(name, bottom, budget, expect):
    bottom = np.array(bottom)
    sides = {f"x{i}": "low" if at < 0 else "high" for i, at in enumerate(bottom) if not 0 <= at <= 1}
    return Advised(
        name, cube(len(bottom)), lambda p: bowl(point(p), bottom), budget, expect=expect, at_bounds=sides
    )


def cases():
    yield _bowl("solved_bowl_2", [0.3, 0.72], 40, "stop")
    yield _bowl("solved_bowl_4", [0.2, 0.65, 0.8, 0.35], 70, "stop")
    yield _bowl("early_bowl_8", np.linspace(0.15, 0.85, 8), 15, "go on")
    valley = np.array([0.7, 0.3, 0.35, 0.6, 0.25])
    yield Advised("early_valley_5", cube(5), lambda p: rosenbrock(point(p), valley), 20, expect="go on")
    table = Published("HPOLib", "naval_propulsion")
    best = table.means["val_loss"].min()
    yield Advised("early_network", table.space, lambda p: table.mean("val_loss", p), 15, best, expect="go on")
    yield _bowl("beyond_high", [1.3, 0.3], 30, "bounds")
    yield _bowl("beyond_both", [0.7, -0.2, 0.35, 1.15], 40, "bounds")
    yield _bowl("near_but_inside", [0.9, 0.12, 0.4], 40, "bounds")


def run(optimizer, case, seed):
    study = run_ridgewalk(case, seed)
    advice = study.advice()
    regret = study.best.value - case.best
    solved = regret < 1e-3 * (np.median([trial.value for trial in study.trials[:10]]) - case.best)
    if case.expect == "bounds":
        applies, right = True, dict(advice.at_bounds) == case.at_bounds
    elif case.expect == "stop":
        applies, right = solved, not advice.keep_going
    else:
        for _ in range(case.budget):
            trial = study.ask()
            study.tell(trial, case.objective(trial.params))
        applies, right = not solved and study.best.value - case.best <= regret / 2, advice.keep_going
    return {"applies": bool(applies), "right": bool(right), "sentence": str(advice)}


def report(cases, runs):
    rows, verdicts = [], {}
    for case in cases:
        right = runs.of(case, "ridgewalk", "right")[runs.of(case, "ridgewalk", "applies")]
        verdicts.setdefault(case.expect, []).extend(right)
        rows.append(
            {
                "problem": case.name,
                "expected": case.at_bounds if case.expect == "bounds" else case.expect,
                "right": f"{right.sum()} of {len(right)}",
                "first run's sentence": runs.of(case, "ridgewalk", "sentence")[0],
            }
        )
    print_table(rows)
    shares = {expect: sum(right) / max(len(right), 1) for expect, right in verdicts.items()}
    print(
        "Right: "
        + ", ".join(f"{k} {share:.0%}" for k, share in shares.items())
        + f"; goal {GOAL:.0%} of each"
    )
    return min(shares.values()) >= GOAL
