"""CPU time and peak memory of fitting and predicting, side by side with scikit-learn, statsmodels and pyGAM.

OPENBLAS_NUM_THREADS=1 python benchmarks/fitting/speed.py [--only TEXT]
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import statsmodels.api as sm
from pygam import LinearGAM
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

import ridgewalk as rw

ALPHAS = np.logspace(-3, 5, 50)
MODELS = {
    "degree 10": (
        lambda: rw.BasisRegressor(rw.Polynomial(10), alpha=1.0),
        lambda: make_pipeline(PolynomialFeatures(10, include_bias=False), Ridge(1.0)),
    ),
    "degree 10, no penalty": (
        lambda: rw.BasisRegressor(rw.Polynomial(10)),
        lambda: make_pipeline(PolynomialFeatures(10, include_bias=False), Ridge(1.0)),
    ),
    "degree 10, raw": (
        lambda: rw.BasisRegressor(rw.Polynomial(10), alpha=1.0, penalty="raw"),
        lambda: make_pipeline(PolynomialFeatures(10, include_bias=False), Ridge(1.0)),
    ),
    "ridge": (lambda: rw.BasisRegressor(alpha=1.0, penalty="raw"), lambda: Ridge(1.0)),
    "least squares": (rw.BasisRegressor, LinearRegression),
    "50 alphas": (lambda: rw.BasisRegressor(alpha=ALPHAS, penalty="raw"), lambda: RidgeCV(ALPHAS)),
    "20 knots": (
        lambda: rw.BasisRegressor(rw.Spline(20), alpha=1e-6),
        lambda: make_pipeline(SplineTransformer(20), Ridge(1e-6)),
    ),
}
BETWEEN = [(1_000, 10), (10_000, 20), (100_000, 20), (10_000, 200)]
LARGE = [(1_000_000, 50), (100_000, 500)]
SQUARE_AND_WIDE = [(500, 400), (50, 1_000), (500, 1_000), (200, 5_000)]
FITS = [
    *(("degree 10", (rows, 1)) for rows in (50, 1_000, 30_000, 1_000_000)),
    *((f"degree 10, {kind}", (rows, 1)) for kind in ("no penalty", "raw") for rows in (50, 1_000_000)),
    *(("ridge", shape) for shape in [(50, 5), *BETWEEN, *LARGE, *SQUARE_AND_WIDE]),
    *(("least squares", shape) for shape in [(50, 5), *BETWEEN, LARGE[0], SQUARE_AND_WIDE[-1]]),
    *(("50 alphas", shape) for shape in [(50, 5), *BETWEEN[1::2], *LARGE, SQUARE_AND_WIDE[-1]]),
    ("20 knots", (1_000_000, 1)),
]
SMALL = [(name, shape) for name, shape in FITS if shape in ((50, 1), (50, 5)) and name != "50 alphas"]
SEARCHES = [("AutoRegressor", (rows, 5)) for rows in (200, 2_000, 20_000)]
PREDICTIONS = [("degree 10", (50, 1)), ("degree 10", (1_000_000, 1)), ("ridge", (50, 5)), ("ridge", LARGE[0])]


def table(rows, columns):
    rng = np.random.default_rng(0)
    if columns == 1:
        X = rng.uniform(-10, 10, (rows, 1))
        return X, np.sin(X[:, 0]) + rng.normal(0, 0.4, rows)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def race(label, shape, ours, theirs):
    """Print the best of interleaved runs, which last about a second and a half, and each peak of memory."""
    best, peaks, start = [np.inf, np.inf], [], time.process_time()
    while True:
        for side, work in enumerate([ours, theirs]):
            for _ in range(5 if best[side] < 0.01 else 1):
                begun = time.process_time()
                work()
                best[side] = min(best[side], time.process_time() - begun)
        if time.process_time() - start > 1.5:
            break
    for work in ours, theirs:
        tracemalloc.start()
        work()
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    times = " | ".join(f"{1e3 * seconds:,.2f}" for seconds in best)
    size = f"{shape[0]:,} × {shape[1]:,}"
    print(
        f"| {label} | {size} | {times} | {best[1] / best[0]:.1f} | {peaks[0]:,.2f} | {peaks[1]:,.2f} |",
        flush=True,
    )


def race_fit(name, shape):
    X, y = table(*shape)
    ours, theirs = MODELS[name]
    race(f"fit, {name}", shape, lambda: ours().fit(X, y), lambda: theirs().fit(X, y))


def race_use(name, shape):
    """Time a fit together with what most users do next."""
    X, y = table(*shape)
    ours, theirs = MODELS[name]
    race(f"fit and coef_, {name}", shape, lambda: ours().fit(X, y).coef_, lambda: theirs().fit(X, y))
    race(f"fit and predict, {name}", shape, *(lambda m=m: m().fit(X, y).predict(X) for m in (ours, theirs)))


def race_predict(name, shape):
    X, y = table(*shape)
    ours, theirs = (make().fit(X[:20_000], y[:20_000]) for make in MODELS[name])
    race(f"predict, {name}", shape, lambda: ours.predict(X), lambda: theirs.predict(X))


def race_intervals(name, shape):
    X, y = table(*shape)
    expand = (lambda X: np.vander(X[:, 0], 11)) if name == "degree 10" else sm.add_constant
    ours, theirs = MODELS[name][0]().fit(X[:20_000], y[:20_000]), sm.OLS(y[:20_000], expand(X[:20_000])).fit()
    race(
        f"intervals, {name}",
        shape,
        lambda: ours.predict_interval(X),
        lambda: theirs.get_prediction(expand(X)).conf_int(obs=True),
    )


def race_auto(name, shape):
    rng = np.random.default_rng(0)
    X = rng.random(shape)
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + rng.normal(size=len(X))
    race(
        name,
        shape,
        lambda: rw.AutoRegressor().fit(X, y),
        lambda: LinearGAM().gridsearch(X, y, progress=False),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help='run the cases whose name holds this text, as in "fit ridge"'
    )
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    print("| Work | Shape | Ours, ms | Peer, ms | Times faster | Ours, MB | Peer, MB |\n" + "|---" * 7 + "|")
    races = {
        race_fit: FITS,
        race_use: SMALL,
        race_predict: PREDICTIONS,
        race_intervals: PREDICTIONS,
        race_auto: SEARCHES,
    }
    for run, cases in races.items():
        for name, shape in cases:
            if only in f"{run.__name__} {name} {shape}":
                run(name, shape)


if __name__ == "__main__":
    main()
