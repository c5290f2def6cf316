"""Early stopping: the same final quality in half the steps, and in no more steps than Optuna's pruners.

Quality is the mean log regret of the best trial that has run to its last step. The target is that of 30
trials run out by Ridgewalk. A study that stops trials gets the same steps in all, and at most 90 trials.
Against a pruner, steps are counted to the target or, if either misses it, to the worse final quality.
"""

import numpy as np
from cases import Case, print_table, scoring
from live_tables import _powers
from measure import geometric_mean
from models import EPOCHS, boosting_curve, network_curve, tabulate
from problems import grid_space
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


def _curves(model, score, dataset, grid):
    name = f"curves_{model}_{dataset}"
    objective, curves = tabulate(name, score, dataset, grid, {})
    return Case(name, grid_space(grid), objective, TRIALS, **scoring(curves[:, -1]))


def cases():
    yield _curves("network", network_curve, "digits", NETWORK)
    yield _curves("network", network_curve, "concrete", NETWORK)
    yield _curves("boosting", boosting_curve, "boston", BOOSTING)


def _ridgewalk_trials(case, seed, stops):
    """Yield, for each trial, the part of its curve that was run."""
    study = ridgewalk_study(case, seed)
    while True:
        trial = study.ask()
        curve = case.objective(trial.params)
        for step, value in enumerate(curve, 1):
            if stops and step < EPOCHS and study.should_stop(trial, step, value):
                break
        study.tell(trial, value)
        yield curve[:step]


def _optuna_trials(peer, case, seed):
    from optuna import pruners
    from optuna.trial import TrialState

    hyperband = pruners.HyperbandPruner(min_resource=1, max_resource=EPOCHS)
    study = optuna_study(
        peer, case, seed, pruner=hyperband if "hyperband" in peer else pruners.MedianPruner()
    )
    while True:
        trial = study.ask()
        curve = case.objective(optuna_params(trial, case))
        for step, value in enumerate(curve, 1):
            trial.report(value, step)
            if step < EPOCHS and trial.should_prune():
                study.tell(trial, state=TrialState.PRUNED)
                break
        else:
            study.tell(trial, value)
        yield curve[:step]


def run(optimizer, case, seed):
    if optimizer in OURS:
        trials = _ridgewalk_trials(case, seed, stops=optimizer == "ridgewalk")
    else:
        trials = _optuna_trials(optimizer, case, seed)
    results, spent = [], []  # A result for each step: NaN but at the end of a whole curve.
    while len(results) < STEPS and len(spent) < MOST_TRIALS:
        curve = next(trials)
        results += [np.nan] * (len(curve) - 1) + [curve[-1] if len(curve) == EPOCHS else np.nan]
        spent.append(len(results))
    regret = case.curve((results + [np.nan] * STEPS)[:STEPS])
    steps = spent[TRIALS - 1]
    return {"log_regret": regret, "equal_trials": [steps / STEPS, regret[steps - 1]]}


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
        after = {name: runs.of(case, name, "equal_trials").mean(axis=0) for name in mean}
        equal.append({"problem": case.name} | {name: f"{a:.0%}, {b:.2f}" for name, (a, b) in after.items()})
    print(f"After {TRIALS} trials each, the share of steps run and the log regret:")
    print_table(equal)
    print("Steps to the quality of running every trial out (inf: never reached):")
    print_table(rows)
    full, pruner = (geometric_mean(row[key] for row in rows) for key in ("over full", "over best pruner"))
    print(f"Steps over those of running every trial out: {full:.2f}; goal at most 0.5")
    print(f"Steps over those of each problem's best pruner: {pruner:.2f}; goal at most 1")
    return full <= 0.5 and pruner <= 1
