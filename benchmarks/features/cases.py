"""What the features' benchmarks share: a problem, its runs, and the table that reports them.

Each feature's module has `cases()`, the optimizers' names in OURS and PEERS, `run(optimizer, case, seed)`,
which returns one run's figures, and `report(cases, runs)`, which prints them and says if the goal is met.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from measure import geometric_mean, interval, log_regret_curve, trial_ratio


@dataclass(frozen=True)
class Case:
    """A problem to minimize. Its space is written as in benchmarks/tuning/problems.py."""

    name: str
    space: dict
    objective: Callable
    budget: int
    best: float = 0.0  # For scoring only, like the next two.
    floor: float = 1e-3  # Regrets below this count as solved.
    worst: float = np.inf  # What a run scores until it has a usable result.
    when: dict = field(default_factory=dict)  # Conditions by parameter, parents first.

    def curve(self, values):
        """Return the log regret after each trial. NaN stands for a trial without a usable result."""
        return log_regret_curve(np.fmin(values, self.worst) - self.best, len(values), self.floor)


def scoring(values):
    """Return a table's best, floor and worst. The floor is half the gap to its second-best value."""
    levels = np.unique(values)
    floor = max((levels[1] - levels[0]) / 2, 1e-3 * (np.quantile(values, 0.01) - levels[0]))
    return {"best": float(levels[0]), "floor": float(floor), "worst": float(levels[-1])}


def cube(dimension):
    return {f"x{i}": ("real", 0.0, 1.0) for i in range(dimension)}


def point(params):
    return np.array([params[f"x{i}"] for i in range(len(params))])


def is_active(name, when, params):
    return all(params.get(parent) in values for parent, values in when.get(name, {}).items())


class Runs:
    def __init__(self, rows):
        self._rows = rows

    def of(self, case, optimizer, key):
        """Return one figure of an optimizer's runs on a problem, a row for each seed."""
        wanted = case.name, optimizer
        return np.array([row[key] for row in self._rows if (row["problem"], row["optimizer"]) == wanted])

    def final(self, case, optimizer, key="log_regret"):
        return float(self.of(case, optimizer, key)[:, -1].mean())


def print_table(rows):
    """Print dicts that share their keys, in columns."""
    cells = [[f"{v:.3g}" if isinstance(v, float) else str(v) for v in row.values()] for row in rows]
    lines = [list(rows[0]), *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def report_trial_ratio(cases, runs, peers, goal, more=lambda case: {}):
    """Print the trial ratio against each problem's harder peer, and say if its mean reaches `goal`."""
    ours, theirs, rows = {}, {}, []
    for case in cases:
        ours[case.name] = runs.of(case, "ridgewalk", "log_regret")
        ratios = {peer: trial_ratio(ours[case.name], runs.of(case, peer, "log_regret")) for peer in peers}
        harder = min(ratios, key=ratios.get)
        theirs[case.name] = runs.of(case, harder, "log_regret")
        rows.append(
            {"problem": case.name, "trials": case.budget}
            | {f"ratio to {peer}": ratio for peer, ratio in ratios.items()}
            | {"log regret": runs.final(case, "ridgewalk"), "harder peer's": runs.final(case, harder)}
            | more(case)
        )
    print_table(rows)
    ratio = geometric_mean(trial_ratio(ours[name], theirs[name]) for name in ours)
    low, high = interval(ours, theirs, list(ours))
    print(f"Trial ratio to each problem's harder peer: {ratio:.2f} [{low:.2f}, {high:.2f}]; goal {goal}")
    return ratio >= goal
