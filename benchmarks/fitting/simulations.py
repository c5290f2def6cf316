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
    """Return the share of new rows inside the prediction interval, and of the curve inside its band."""
    hits = []
    for rng in map(np.random.default_rng, range(draws)):
        x = rng.uniform(-10, 10, (rows + 200, 1))
        truth = curve(x[:, 0])
        y = truth + rng.normal(0, 0.4, len(x))
        model.fit(x[:rows], y[:rows])
        bands = [(model.predict_interval(x[rows:]), y), (model.confidence_interval(x[rows:]), truth)]
        hits.append([np.mean((low < aim[rows:]) & (aim[rows:] < high)) for (low, high), aim in bands])
    return np.mean(hits, axis=0)


def main():
    print("Sine demonstration, RMSE over 100 draws: median, 90th percentile, worst")
    for model in rw.AutoRegressor(), rw.BasisRegressor(rw.Spline(20), alpha="auto"), rw.LSM("poly"):
        print(f"  {type(model).__name__:15}", np.percentile(sine_errors(model), [50, 90, 100]).round(3))

    print("Coverage of 95% intervals: new rows, true curve")
    for label, model, curve, rows, draws in [
        ("cubic, Polynomial(3)", rw.BasisRegressor(rw.Polynomial(3)), lambda x: (x / 5) ** 3, 20, 2_000),
        ("sine, Spline(20)", rw.BasisRegressor(rw.Spline(20), alpha="auto"), np.sin, 100, 300),
        ("tanh, AutoRegressor", rw.AutoRegressor(), lambda x: np.tanh(x / 2), 100, 200),
        ("sine, AutoRegressor", rw.AutoRegressor(), np.sin, 100, 200),
        ("line, AutoRegressor", rw.AutoRegressor(), lambda x: x / 5, 100, 200),
        ("tanh, 30 rows", rw.AutoRegressor(), lambda x: np.tanh(x / 2), 30, 200),
    ]:
        print(f"  {label:22}", coverage(model, curve, rows, draws).round(3))


if __name__ == "__main__":
    main()
