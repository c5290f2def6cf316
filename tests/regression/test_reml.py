"""The marginal likelihood and its derivatives, against the covariance of y written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import RationalQuadratic

import ridgewalk as rw
from ridgewalk.regression.auto.candidate import Candidate
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.problem import Problem
from ridgewalk.regression.auto.surface import Axes, RowSpace
from ridgewalk.regression.data import read_data

ROWS = 30
rng = np.random.default_rng(0)
X, Y = np.column_stack([rng.random(ROWS), rng.lognormal(0, 1.5, ROWS)]), rng.normal(size=(2, ROWS))
WEIGHTS, CODES = rng.uniform(0.5, 2, ROWS), np.arange(ROWS) % 5
CATALOG = Catalog(read_data(X, Y.T, None, None), ROWS)


def candidate(codes):
    terms = [CATALOG.line(0), CATALOG.spline(0, 6), CATALOG.line(1)]
    return Candidate.constant(Problem(Y, WEIGHTS, codes, 0.7)).plus(terms, np.array([0.5, 2, 0.1]))


def covariance(model, theta):
    labels = 0 if model.problem.codes is None else 0.7 * (CODES[:, None] == CODES)
    parts = [np.diag(1 / WEIGHTS) + labels, *(term.values.T @ term.values for term in model.terms)]
    return np.tensordot(np.exp(theta), parts, 1)


def deviance(K):
    """REML is the likelihood of the contrasts of y, which the intercept cannot touch."""
    contrasts = null_space(np.ones((1, ROWS)))
    density = multivariate_normal(cov=contrasts.T @ K @ contrasts).logpdf(Y @ contrasts).sum()
    return -2 * density + len(Y) * (np.log(ROWS) - (ROWS - 1) * np.log(2 * np.pi))


@pytest.mark.parametrize("codes", [None, CODES], ids=["plain", "absorbed labels"])
def test_the_deviance_and_its_gradient(codes):
    model = candidate(codes)
    assert model.mode.deviance == pytest.approx(deviance(covariance(model, model.theta)))
    slopes = approx_fprime(model.theta, lambda theta: deviance(covariance(model, theta)), 1e-6)
    assert_allclose(model.mode.gradient, slopes, atol=1e-3)


@pytest.mark.parametrize("codes", [None, CODES], ids=["plain", "absorbed labels"])
def test_left_out_rows_are_those_of_a_gaussian_process_without_them(codes):
    model = candidate(codes)
    K = covariance(model, model.theta) + 1e7  # A flat prior on the intercept.
    for i in 0, 11:
        rest = np.arange(ROWS) != i
        weights = np.linalg.solve(K[rest][:, rest], K[rest, i])
        assert_allclose(model.left_out.level[i], Y[:, rest] @ weights, atol=1e-5)
        spread = model.noise * (model.left_out.variance[i] + 1 / WEIGHTS[i])
        assert spread == pytest.approx(K[i, i] - K[i, rest] @ weights, rel=1e-5)


@pytest.mark.parametrize("codes", [None, CODES], ids=["plain", "absorbed labels"])
def test_the_same_with_a_surface(codes):
    model = candidate(codes)
    origin, scale = CATALOG.bend(1)

    def expected(theta):
        variance, tail, *relevance, ease = np.exp(theta[4:])
        axes = np.column_stack([X[:, 0], np.arcsinh((X[:, 1] - origin) / scale / ease)])
        kernel = RationalQuadratic(1.0, tail)(axes / axes.std(axis=0) * np.sqrt(relevance))
        return deviance(covariance(model, theta[:4]) + variance * kernel)

    theta = np.append(model.theta, [0.2, 0.5, -0.3, 0.4, 0.6])
    mode = RowSpace(model, Axes.of(CATALOG, [0, 1]), np.arange(ROWS))(theta)
    assert mode.deviance == pytest.approx(expected(theta))
    assert_allclose(mode.gradient, approx_fprime(theta, expected, 1e-6), atol=1e-3)


def test_bumps_with_a_tail_are_the_rational_quadratic_kernel():
    model = rw.BasisRegressor(rw.Gaussian(X[:7], 0.8, tail=1.5), alpha=0.1).fit(X, Y[0])
    assert_allclose(model.predict(X), model.intercept_ + RationalQuadratic(0.8, 1.5)(X, X[:7]) @ model.coef_)
    assert_allclose(eval(model.formula(), {"np": np, "x0": X[:, 0], "x1": X[:, 1]}), model.predict(X))
