"""Fitting and using a model, beside scikit-learn, statsmodels, pyGAM and NumPy."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from pygam import LinearGAM
from sklearn.datasets import make_friedman1
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV, SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, SplineTransformer

import ridgewalk as rw
from timings.measure import Case, Job

CURVES = [(rows, 1) for rows in (50, 100_000, 1_000_000)]
TABLES = [(50, 5), (10_000, 20), (100_000, 20)]
LONG, BROAD, WIDE = (1_000_000, 50), (100_000, 500), (200, 5_000)
LINES = [*TABLES, LONG, BROAD, WIDE]
ALPHAS = np.logspace(-3, 5, 50)
BATCHES = 10


def table(rows, columns):
    rng = np.random.default_rng(0)
    if columns == 1:
        X = rng.uniform(-10, 10, (rows, 1))
        return X, np.sin(X[:, 0]) + rng.normal(0, 0.4, rows)
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def _powers():
    return make_pipeline(PolynomialFeatures(10, include_bias=False), Ridge(1.0))


def _waves(X):
    angles = X * np.arange(1, 6)
    return np.hstack([np.sin(angles), np.cos(angles)])


def _transformed(function):
    return lambda: make_pipeline(FunctionTransformer(function), LinearRegression())


# Our model and the peer's, the peer's name, and the shapes of X.
FITS = {
    "least squares": (rw.BasisRegressor, LinearRegression, "LinearRegression", LINES),
    "ridge": (lambda: rw.BasisRegressor(alpha=1.0, penalty="raw"), lambda: Ridge(1.0), "Ridge", LINES),
    "50 alphas": (
        lambda: rw.BasisRegressor(alpha=ALPHAS, penalty="raw"),
        lambda: RidgeCV(ALPHAS),
        "RidgeCV",
        LINES,
    ),
    "`Polynomial(10)`": (
        lambda: rw.BasisRegressor(rw.Polynomial(10), alpha=1.0),
        _powers,
        "PolynomialFeatures, Ridge",
        CURVES,
    ),
    "`Polynomial(10)`, no penalty": (
        lambda: rw.BasisRegressor(rw.Polynomial(10)),
        _powers,
        "PolynomialFeatures, Ridge",
        CURVES[::2],
    ),
    "`Polynomial(10)`, raw penalty": (
        lambda: rw.BasisRegressor(rw.Polynomial(10), alpha=1.0, penalty="raw"),
        _powers,
        "PolynomialFeatures, Ridge",
        CURVES[::2],
    ),
    "`Spline(20)`": (
        lambda: rw.BasisRegressor(rw.Spline(20), alpha=1e-6),
        lambda: make_pipeline(SplineTransformer(20), Ridge(1e-6)),
        "SplineTransformer, Ridge",
        CURVES,
    ),
    "`Fourier(5)`": (
        lambda: rw.BasisRegressor(rw.Fourier(5, period=2 * np.pi)),
        _transformed(_waves),
        "FunctionTransformer, LinearRegression",
        CURVES,
    ),
    "`Functions`": (
        lambda: rw.BasisRegressor(rw.Functions([np.sin, np.tanh])),
        _transformed(lambda X: np.hstack([np.sin(X), np.tanh(X)])),
        "FunctionTransformer, LinearRegression",
        CURVES,
    ),
    "`Gaussian(50)`": (
        lambda: rw.BasisRegressor(rw.Gaussian(50, width=1.0), alpha=1.0),
        lambda: make_pipeline(Nystroem(n_components=50, random_state=0), Ridge()),
        "Nystroem, Ridge",
        TABLES,
    ),
    "`Interaction`": (
        lambda: rw.BasisRegressor(rw.Linear() + rw.Interaction()),
        lambda: make_pipeline(
            PolynomialFeatures(interaction_only=True, include_bias=False), LinearRegression()
        ),
        "PolynomialFeatures, LinearRegression",
        [(rows, 2) for rows, _ in CURVES],
    ),
}


def _size(X):
    return f"{len(X):,} × {X.shape[1]:,}"


def _fit(make, X, y):
    return make().fit(X, y)


def _stream(make, X, y):
    model = make()
    for batch in zip(np.array_split(X, BATCHES), np.array_split(y, BATCHES), strict=True):
        model.partial_fit(*batch)


def _curve(X, y):
    powers = partial(np.vander, N=11)
    ours, theirs = (make().fit(X, y) for make in FITS["`Polynomial(10)`"][:2])
    exact = sm.OLS(y[:10_000], powers(X[:10_000, 0])).fit()
    yield Case(
        "`predict`, degree 10", _size(X), lambda: ours.predict(X), {"Pipeline": lambda: theirs.predict(X)}
    )
    for name, new in (("predict_interval", True), ("confidence_interval", False)):
        peers = {"statsmodels": lambda new=new: exact.get_prediction(powers(X[:, 0])).conf_int(obs=new)}
        yield Case(f"`{name}`, degree 10", _size(X), partial(getattr(ours, name), X), peers)
    peers = {"polyfit": lambda: np.polyfit(X[:, 0], y, 10)}
    yield Case('`LSM("poly")`', _size(X), lambda: rw.LSM("poly").fit(X, y), peers)


def _line(X, y):
    ours, theirs = (make().fit(X[:10_000], y[:10_000]) for make in FITS["ridge"][:2])
    exact = sm.OLS(y[:10_000], sm.add_constant(X[:10_000])).fit()
    yield Case("`predict`, linear", _size(X), lambda: ours.predict(X), {"Ridge": lambda: theirs.predict(X)})
    peers = {"statsmodels": lambda: exact.get_prediction(sm.add_constant(X)).conf_int(obs=True)}
    yield Case("`predict_interval`, linear", _size(X), lambda: ours.predict_interval(X), peers)


def _fitted(columns):
    X, y = table(2_000, columns)
    size = f"{columns} columns"

    def ours(work):
        return Job(work, lambda _: rw.BasisRegressor().fit(X, y))

    def theirs(work):
        return {"statsmodels": Job(work, lambda _: sm.OLS(y, sm.add_constant(X)).fit())}

    yield Case("`summary`", size, ours(lambda m: m.summary()), theirs(lambda m: str(m.summary())))
    yield Case("`formula`", size, ours(lambda m: m.formula()))
    save, their_save = ours(lambda m: m.save("m.json")), theirs(lambda m: m.save("m.pkl", remove_data=True))
    yield Case("`save`", size, save, their_save)
    for job in (save, *their_save.values()):
        job.work(job.prepare(0))
    yield Case(
        "`load_model`", size, lambda: rw.load_model("m.json"), {"statsmodels": lambda: sm.load("m.pkl")}
    )


def cases():
    for name, (ours, theirs, peer, shapes) in FITS.items():
        for X, y in (table(*shape) for shape in shapes):
            yield Case(
                f"`fit`, {name}", _size(X), partial(_fit, ours, X, y), {peer: partial(_fit, theirs, X, y)}
            )
    for X, y in (make_friedman1(rows, 5, noise=1, random_state=0) for rows in (200, 2_000, 20_000)):
        peers = {"pyGAM": lambda X=X, y=y: LinearGAM().gridsearch(X, y, progress=False)}
        yield Case("`AutoRegressor`", _size(X), partial(_fit, rw.AutoRegressor, X, y), peers)
    for X, y in (table(*shape) for shape in TABLES):
        ours, theirs = (partial(_stream, make, X, y) for make in (rw.BasisRegressor, SGDRegressor))
        yield Case(f"`partial_fit`, {BATCHES} batches", _size(X), ours, {"SGDRegressor": theirs})
    for shape in CURVES:
        yield from _curve(*table(*shape))
    for shape in TABLES[0], LONG:
        yield from _line(*table(*shape))
    for columns in (5, 50, 500):
        yield from _fitted(columns)
