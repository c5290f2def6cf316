"""Errors against known curves, and how often 95% intervals hold the truth.

python benchmarks/fitting/simulations.py
"""

import numpy as np

import ridgewalk as rw

GRID = np.linspace(-10, 10, 5_000)[:, None]


def sine_errors(model):
    errors = []
    for rng in map(np.random.default_rng, range(100)):
        x = rng.uniform(-10, 10, (50, 1))
        model.fit(x, np.sin(x[:, 0]) + rng.normal(0, 0.4, 50))
        errors.append(np.sqrt(np.mean((model.predict(GRID) - np.sin(GRID[:, 0])) ** 2)))
    return errors


def coverage(model, curve, rows, draws):
    """Return the share of new rows inside the prediction interval, of the curve inside its band, and the
    standard error of the latter. The curve takes one argument for each column."""
    hits = []
    for rng in map(np.random.default_rng, range(draws)):
        X = rng.uniform(-10, 10, (rows + 200, curve.__code__.co_argcount))
        truth = curve(*X.T)
        y = truth + rng.normal(0, 0.4, len(X))
        model.fit(X[:rows], y[:rows])
        bands = [(model.predict_interval(X[rows:]), y), (model.confidence_interval(X[rows:]), truth)]
        hits.append([np.mean((low < aim[rows:]) & (aim[rows:] < high)) for (low, high), aim in bands])
    return *np.mean(hits, axis=0), np.std(hits, axis=0)[1] / draws**0.5


NAMED = [
    ("cubic, Polynomial(3)", rw.BasisRegressor(rw.Polynomial(3)), lambda x: (x / 5) ** 3, 20, 2_000),
    ("sine, Spline(20)", rw.BasisRegressor(rw.Spline(20), alpha="auto"), lambda x: np.sin(x), 100, 300),
    ("tanh, Spline()", rw.BasisRegressor(rw.Spline(), alpha="auto"), lambda x: np.tanh(x / 2), 100, 200),
    ("tanh, Polynomial()", rw.BasisRegressor(rw.Polynomial()), lambda x: np.tanh(x / 2), 100, 200),
    ("sine, Polynomial()", rw.BasisRegressor(rw.Polynomial()), lambda x: np.sin(x), 30, 200),
]
# Each is tried at 30 and 100 rows, and those of the second list at 20, 50 and 200.
CURVES = {
    "line": lambda x: x / 5,
    "tanh": lambda x: np.tanh(x / 2),
    "sine": lambda x: np.sin(x),
    "sawtooth": lambda x: x % 5 / 2.5,
}
MORE_CURVES = {
    "logarithm": lambda x: np.log(x + 11),
    "cubic": lambda x: (x / 8) ** 3,
    "kink": lambda x: np.abs(x - 2) / 5,
    "two peaks": lambda x: 2 / (1 + (x + 4) ** 2 / 4) + 1 / (1 + (x - 5) ** 2 / 9),
    "damped wave": lambda x: np.exp(-x / 12) * np.cos(0.7 * x),
    "wave on a trend": lambda x: np.sin(1.4 * x) + 0.3 * np.cos(2.8 * x) + x / 8,
    "hill in 2 columns": lambda a, b: 2 * np.exp(-(a * a + b * b) / 60),
    "sum in 4 columns": lambda a, b, c, idle: a / 10 + np.cos(b / 4) + np.exp(c / 10) / 2,
}


def show(label, model, curve, rows, draws):
    new_rows, band, error = 100 * np.array(coverage(model, curve, rows, draws))
    print(f"  {label:22}{rows:5} rows{draws:6} draws  {new_rows:.1f}  {band:.1f} ± {error:.1f}", flush=True)


def main():
    print("Sine demonstration, RMSE over 100 draws: median, 90th percentile, worst")
    for model in rw.AutoRegressor(), rw.BasisRegressor(rw.Spline(20), alpha="auto"), rw.LSM("poly"):
        print(f"  {type(model).__name__:15}", np.percentile(sine_errors(model), [50, 90, 100]).round(3))

    print("Coverage of 95% intervals: new rows, true curve")
    for case in NAMED:
        show(*case)
    for curves, sizes in (CURVES, (30, 100)), (MORE_CURVES, (20, 50, 200)):
        for label, curve in curves.items():
            for rows in sizes:
                show(label, rw.AutoRegressor(), curve, rows, 100)


if __name__ == "__main__":
    main()
