"""Fitting a formula beside lmfit and curve_fit, and the four questions that a fit answers."""

from functools import partial

import numpy as np
from lmfit.models import ConstantModel, GaussianModel
from scipy.optimize import curve_fit

import ridgewalk as rw
from timings.measure import Case, Job

ROWS = 100, 1_000_000
START = {"height": 1.5, "center": 5.0, "sigma": 1.0, "baseline": 0.0}


def _peak(x, height, center, sigma, baseline):
    return height * np.exp(-0.5 * ((x - center) / sigma) ** 2) + baseline


def _data(rows):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 10, rows))
    return x[:, None], _peak(x, 2, 4, 1.5, 0.5) + rng.normal(0, 0.1, rows)


def _lmfit(x, y):
    peak = GaussianModel()
    params = peak.guess(y, x=x)
    params.add("c", y.min())
    return (peak + ConstantModel()).fit(y, params, x=x)


def _fits(rows):
    (X, y), size = _data(rows), f"{rows:,} rows"

    def ours(**options):
        return lambda: rw.CurveRegressor("gaussian", **options).fit(X, y)

    peer = partial(curve_fit, _peak, X[:, 0], y, list(START.values()))
    yield Case(
        "`CurveRegressor`, no start", size, ours(), {"lmfit, its own guess": partial(_lmfit, X[:, 0], y)}
    )
    yield Case("`CurveRegressor`, a start", size, ours(start=START), {"curve_fit": peer})
    peers = {"curve_fit, soft_l1": partial(peer, method="trf", loss="soft_l1", f_scale=0.1)}
    yield Case("`CurveRegressor`, robust", size, ours(start=START, robust=True), peers)


def _questions(name, make):
    def case(question, size, ask):
        return Case(f"`{question}`, {name}", size, Job(ask, lambda _: make().fit(*_data(100))))

    for count in (100, 100_000):
        y, X = np.linspace(1, 2, count), np.linspace(0, 10, count)[:, None]
        yield case("inverse", f"{count:,} readings", lambda model, y=y: model.inverse(y, within=(0, 4)))
        yield case("derivative", f"{count:,} points", lambda model, X=X: model.derivative(X))
    yield case("integral", "", lambda model: model.integral(1, 9))
    yield case("peak", "", lambda model: model.peak())


def cases():
    for rows in ROWS:
        yield from _fits(rows)
    yield from _questions("a formula", partial(rw.CurveRegressor, "gaussian", start=START))
    yield from _questions("a spline", partial(rw.BasisRegressor, rw.Spline(12), alpha="auto"))
