"""Early stopping: the same final quality in half the steps, and in no more steps than Optuna's pruners.

Quality is the mean log regret of the best trial that has run to its last step. Three problems are tables of a
grid. Three are trained live over real ranges; their optimum is unknown, so their regret is the loss itself.
The target is the quality of 30 trials run out by Ridgewalk.
A study that stops trials gets the same steps in all, and at most 90 trials.
Against a pruner, steps are counted to the target or, if either misses it, to the worse final quality.
"""

import numpy as np
from cases import Case, print_table, scoring
from live_tables import _powers
from measure import geometric_mean
from models import EPOCHS, boosting_curve, halves, network_curve, tabulate
from problems import grid_space
from scipy.stats import ttest_1samp
from studies import SAMPLERS, optuna_params, optuna_study, ridgewalk_study

OURS = ("ridgewalk", "ridgewalk-full")
PEERS = tuple(f"{sampler}-{pruner}" for sampler in SAMPLERS for pruner in ("median", "hyperband"))
TRIALS, MOST_TRIALS = 30, 90
STEPS = TRIALS * EPOCHS
NETWORK = {
    "learning_rate_init": _powers(-4, -0.5, 8),
    "alpha": _powers(-4, 1, 6),
    "hidden_layer_sizes": [8, 24, 72],
    "batch_size": [32, 128],
    "activation": ["relu", "tanh"],
}
BOOSTING = {
    "learning_rate": _powers(-2, 0, 7),
    "max_depth": [1, 2, 4, 8],
    "min_samples_leaf": [1, 4, 16, 48],
    "max_features": [0.15, 0.4, 1.0],
    "subsample": [0.4, 1.0],
}


# Ranges of log10.
LIVE_NETWORK = {
    "learning_rate_init": (-4.5, -0.5),
    "alpha": (-5, 1),
    "hidden_layer_sizes": (0.7, 2),
    "batch_size": (1.8, 2.7),
}
LIVE_BOOSTING = {
    "learning_rate": (-2, 0),
    "max_leaf_nodes": (0.3, 1.5),
    "min_samples_leaf": (0, 2),
    "max_features": (-1, 0),
    "subsample": (-0.7, 0),
}
WHOLE = "hidden_layer_sizes", "batch_size", "max_leaf_nodes", "min_samples_leaf"


def _live(model, score, dataset, ranges, **fixed):
    data = halves(dataset, rows=2000)

    def objective(logs):
        params = {name: round(10**log) if name in WHOLE else 10**log for name, log in logs.items()}
        return score(params | fixed, *data)

    space = {name: ("real", *bounds) for name, bounds in ranges.items()}
    return Case(f"live_{model}_{dataset}", space, objective, TRIALS, worst=10.0)


def _curves(model, score, dataset, grid):
    name = f"curves_{model}_{dataset}"
    objective, curves = tabulate(name, lambda *args: list(score(*args)), dataset, grid, {})
    return Case(name, grid_space(grid), objective, TRIALS, **scoring(curves[:, -1]))


def cases():
    yield _curves("network", network_curve, "digits", NETWORK)
    yield _curves("network", network_curve, "concrete", NETWORK)
    yield _curves("boosting", boosting_curve, "boston", BOOSTING)
    yield _live("network", network_curve, "digits", LIVE_NETWORK)
    yield _live("network", network_curve, "ames", LIVE_NETWORK)
    yield _live("boosting", boosting_curve, "computers", LIVE_BOOSTING, max_depth=None)


def _ridgewalk_trials(case, seed, stops):
    """Yield, for each trial, how many steps it ran and its last score."""
    study = ridgewalk_study(case, seed)
    while True:
        trial = study.ask()
        for step, value in enumerate(case.objective(trial.params), 1):
            if stops and study.should_stop(trial, step, value):
                break
        study.tell(trial, value)
        yield step, value


def _optuna_trials(peer, case, seed):
    from optuna import pruners
    from optuna.trial import TrialState

    hyperband = pruners.HyperbandPruner(min_resource=1, max_resource=EPOCHS)
    study = optuna_study(
        peer, case, seed, pruner=hyperband if "hyperband" in peer else pruners.MedianPruner()
    )
    while True:
        trial = study.ask()
        for step, value in enumerate(case.objective(optuna_params(trial, case)), 1):
            trial.report(value, step)
            if step < EPOCHS and trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                break
        else:
            study.tell(trial, value)
        yield step, value


def endless_trials(optimizer, case, seed):
    if optimizer in OURS:
        return _ridgewalk_trials(case, seed, stops=optimizer == "ridgewalk")
    return _optuna_trials(optimizer, case, seed)


def run(optimizer, case, seed):
    trials = endless_trials(optimizer, case, seed)
    results, spent = [], []  # A result for each step: NaN but at the end of a whole curve.
    while len(results) < STEPS and len(spent) < MOST_TRIALS:
        steps, value = next(trials)
        results += [np.nan] * (steps - 1) + [value if steps == EPOCHS else np.nan]
        spent.append(len(results))
    regret = case.curve((results + [np.nan] * STEPS)[:STEPS])
    steps = spent[TRIALS - 1]
    return {"log_regret": regret, "equal_trials": [steps / STEPS, regret[steps - 1]]}


def loss_ratio(ours, full):
    """Return the geometric mean of one loss over another, seed by seed, with its 95% interval."""
    logs = np.log(ours / full)
    ends = ttest_1samp(logs, 0).confidence_interval()
    return f"{np.exp(logs.mean()):.3f} [{np.exp(ends.low):.3f}, {np.exp(ends.high):.3f}]"


def _steps(curve, target):
    return int(np.argmax(curve <= target + 1e-9)) + 1 if curve[-1] <= target + 1e-9 else np.inf


def _step_ratio(ours, theirs, target):
    target = max(target, ours[-1], theirs[-1])
    return _steps(ours, target) / _steps(theirs, target)


def report(cases, runs):
    rows, equal = [], []
    for case in cases:
        mean = {name: runs.of(case, name, "log_regret").mean(axis=0) for name in OURS + PEERS}
        ours, target = mean["ridgewalk"], mean["ridgewalk-full"][-1]
        rows.append(
            {"problem": case.name, "target": target, "our last": ours[-1]}
            | {name: _steps(curve, target) for name, curve in mean.items()}
            | {"over full": _steps(ours, target) / _steps(mean["ridgewalk-full"], target)}
            | {"over best pruner": max(_step_ratio(ours, mean[peer], target) for peer in PEERS)}
        )
        losses = (case.best + case.floor * 10 ** runs.of(case, name, "equal_trials")[:, 1] for name in OURS)
        after = {name: runs.of(case, name, "equal_trials").mean(axis=0) for name in mean}
        equal.append(
            {"problem": case.name, "loss over full": loss_ratio(*losses)}
            | {name: f"{a:.0%}, {b:.3f}" for name, (a, b) in after.items()}
        )
    print(f"After {TRIALS} trials each, the share of steps run and the log regret:")
    print_table(equal)
    print("Steps to the quality of running every trial out (inf: never reached):")
    print_table(rows)
    full, pruner = (geometric_mean(row[key] for row in rows) for key in ("over full", "over best pruner"))
    print(f"Steps over those of running every trial out: {full:.2f}; goal at most 0.5")
    print(f"Steps over those of each problem's best pruner: {pruner:.2f}; goal at most 1")
    return full <= 0.5 and pruner <= 1
