"""How often AutoRegressor follows a sharp feature, names a gross error, or is silently wrong.

python benchmarks/fitting/hard_cases.py [CASE ...] [--draws 200] [--seed 0]

Each case draws a table, its true curve and its gross errors, with noise of standard deviation 1.
"""

import argparse
from collections import Counter

import numpy as np

import ridgewalk as rw

CURVES = [
    lambda u: 0 * u,
    lambda u: u,
    lambda u: u**2,
    lambda u: u / (0.3 + u),
    lambda u: np.tanh(6 * u - 3) / 2,
    lambda u: np.sin(5 * u) / 2,
]


def smooth(rng, sizes):
    rows = rng.choice(sizes)
    x = np.linspace(0, 1, rows) if rng.random() < 0.6 else np.sort(rng.random(rows))
    return x, rng.choice([10, 30, 100]) * CURVES[rng.integers(len(CURVES))](x), np.zeros(rows)


def gross(rng):
    return rng.choice([-1, 1]) * rng.choice([15, 30, 100, 1000])


def clean(rng):
    return smooth(rng, [10, 15, 20, 30, 60])


def end_error(rng):
    x, truth, errors = smooth(rng, [10, 15, 20, 30])
    errors[rng.choice([0, -1])] = gross(rng)
    return x, truth, errors


def inner_errors(rng):
    x, truth, errors = smooth(rng, [15, 30, 60])
    for row in rng.choice(np.arange(1, len(x) - 1), 1 + len(x) // 25, replace=False):
        errors[row] = gross(rng)
    return x, truth, errors


def peak(rng):
    x, truth, errors = smooth(rng, [30, 60, 200])
    # The peak stands clear of the noise on about three rows.
    away = (x - rng.uniform(0.1, 0.9)) * len(x) / rng.uniform(0.5, 0.8)
    return x, truth + rng.choice([-1, 1]) * rng.choice([15, 30, 100]) * np.exp(-(away**2) / 2), errors


def steep_end(rng):
    x = np.linspace(rng.choice([0.1, 0.2, 0.5, 1]), rng.choice([5, 10]), rng.integers(15, 31))
    return rng.choice([-1, 1]) * x, rng.choice([1e2, 1e3, 1e4]) * (x[0] / x) ** 2, 0 * x


def step(rng):
    x, truth, errors = smooth(rng, [20, 40, 100, 300])
    return x, truth + rng.choice([-1, 1]) * rng.choice([10, 30, 100]) * (x > rng.uniform(0.2, 0.8)), errors


def judged(case, rng):
    """Return "right", or else whether the output names a row at which the fit is wrong."""
    x, truth, errors = case(rng)
    model = rw.AutoRegressor().fit(x[:, None], truth + errors + rng.normal(size=len(x)))
    named = np.isin(np.arange(len(x)), [*model.outliers_, *model.doubtful_])
    wrong = np.abs(model.predict(x[:, None]) - truth) > 4
    # The curve at a row that is set aside may be a fair guess and still miss.
    wrong[model.outliers_] = errors[model.outliers_] == 0
    if not wrong.any():
        return "right, with a doubt" if len(model.doubtful_) else "right"
    return "named" if (named & (wrong | (errors != 0))).any() else "silent"


def claims(rng):
    """Judge the mean of the predictions for claims that are mostly zero, with a long tail and no errors."""
    rows = rng.choice([100, 300, 1000])
    X = rng.uniform(0, 1, (rows, rng.choice([1, 3])))
    sizes = rng.lognormal(5, rng.choice([1, 1.5, 2]), rows) if rng.random() < 0.7 else rng.pareto(1.5, rows)
    y = (rng.random(rows) < rng.choice([0.05, 0.1, 0.3, 0.6]) * (0.5 + X[:, 0])) * sizes
    model = rw.AutoRegressor().fit(X, y)
    if abs(model.predict(X).mean() - y.mean()) <= 0.15 * y.mean():
        return "right"
    return "named" if len(model.outliers_) else "silent"


CASES = {case.__name__: case for case in (clean, end_error, inner_errors, peak, steep_end, step, claims)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in args.cases:
        draws = (np.random.default_rng([args.seed, draw]) for draw in range(args.draws))
        counts = Counter(claims(rng) if name == "claims" else judged(CASES[name], rng) for rng in draws)
        print(
            f"{name:13}", *(f"{verdict} {count}; " for verdict, count in sorted(counts.items())), flush=True
        )


if __name__ == "__main__":
    main()
