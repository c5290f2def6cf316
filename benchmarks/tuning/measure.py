"""The trial ratio: how many trials a peer needs for each one of ours.

A curve is a run's log regret after each trial. Runs are lists of curves, by problem.
"""

import numpy as np


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def log_regret_curve(regrets, budget, floor):
    """Return log10 of the best regret so far over `floor`, below which a problem counts as solved."""
    best = np.minimum.accumulate(regrets)[:budget]
    best = np.pad(best, (0, budget - len(best)), mode="edge")
    return np.round(np.log10(np.maximum(best, floor) / floor), 3).tolist()


def trial_ratio(ours, theirs):
    """Return their trials over ours to reach their mean log regret at 1/2, 3/4 and all of the budget.

    Where we never reach a target, it is their trials to reach our final regret, over the budget.
    Each ratio is held to [1/8, 8] so that no problem decides the mean.
    """
    a, b = np.mean(ours, axis=0), np.mean(theirs, axis=0)

    def trials(curve, target):
        return int(np.argmax(curve <= target + 1e-9)) + 1

    ratios = [
        trials(b, target) / trials(a, target) if a[-1] <= target + 1e-9 else trials(b, a[-1]) / len(a)
        for target in (b[t - 1] for t in (len(b) // 2, 3 * len(b) // 4, len(b)))
    ]
    return geometric_mean(np.clip(ratios, 1 / 8, 8))


def interval(ours, theirs, problems):
    """Return a 95% interval of the mean ratio over `problems`, by resampling both sides' seeds."""
    rng = np.random.default_rng(0)

    def resample(curves):
        return np.asarray(curves)[rng.integers(len(curves), size=len(curves))]

    draws = [
        geometric_mean(trial_ratio(resample(ours[name]), resample(theirs[name])) for name in problems)
        for _ in range(200)
    ]
    return tuple(np.quantile(draws, [0.025, 0.975]))
