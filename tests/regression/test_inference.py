"""Errors and intervals against statsmodels, explicit posteriors and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import ridgewalk as rw

rng = np.random.default_rng(0)
X = rng.uniform(-1, 3, (40, 2))
ERRORS = rng.uniform(0.1, 0.5, 40)
Y = 1 + X[:, 0] - X[:, 1] ** 2 + rng.normal(0, ERRORS)
NEW = rng.uniform(-2, 4, (6, 2))


def powers(X):
    return np.column_stack([np.ones(len(X)), X, X**2])


@pytest.mark.parametrize("weights", [np.ones(40), ERRORS**-2])
@pytest.mark.parametrize("intercept", [True, False])
def test_errors_and_intervals_agree_with_statsmodels(weights, intercept):
    first = int(not intercept)
    model = rw.BasisRegressor(rw.Polynomial(2), fit_intercept=intercept).fit(X, Y, weights)

    oracle = sm.WLS(Y, powers(X)[:, first:], weights).fit()
    new = oracle.get_prediction(powers(NEW)[:, first:], weights=np.full(6, 2.0))
    assert_allclose(np.append(model.intercept_stderr_, model.stderr_)[first:], oracle.bse)
    assert_allclose(model.covariance_, oracle.cov_params())
    assert_allclose(model.sigma_**2, oracle.scale)
    assert_allclose(model.confidence_interval(level=0.9), oracle.conf_int(0.1)[-4:].T)
    assert_allclose(model.confidence_interval(NEW, level=0.9), new.conf_int(alpha=0.1).T)
    assert_allclose(
        model.predict_interval(NEW, level=0.9, sample_weight=2), new.conf_int(obs=True, alpha=0.1).T
    )
    assert f"{oracle.rsquared:.6f}" in model.summary()


def test_the_summary_tests_each_term_as_statsmodels_does():
    model = rw.BasisRegressor(rw.Linear(columns=[0]) + rw.Spline(5, columns=[1])).fit(X, Y)
    knots = np.quantile(X[:, 1], np.linspace(0, 1, 5))
    splines = CubicSpline(knots, np.eye(5), bc_type="natural")(X[:, 1])
    f, p, _ = (
        sm.OLS(Y, np.column_stack([X[:, 0], splines])).fit().compare_f_test(sm.OLS(Y, powers(X)[:, :2]).fit())
    )
    (row,) = (line for line in model.summary().splitlines() if line.startswith("spline"))
    assert row.split()[2:] == ["4.00", f"{f:.4g}", f"{p:.2g}"]


def test_weights_are_relative():
    small, large = (rw.BasisRegressor().fit(X, Y, ERRORS * factor) for factor in (1e-6, 1e6))
    assert_allclose(small.predict_interval(NEW), large.predict_interval(NEW))


def test_yerr_is_absolute_and_gives_chi_squared():
    model = rw.BasisRegressor(rw.Polynomial(2)).fit(X, Y, yerr=ERRORS)

    oracle = sm.WLS(Y, powers(X), ERRORS**-2).fit(cov_type="fixed scale")
    assert_allclose(model.covariance_, oracle.cov_params())
    assert_allclose(model.confidence_interval(), oracle.conf_int()[1:].T)
    assert_allclose(model.chi2_, np.sum((oracle.resid / ERRORS) ** 2))
    assert "on 35 degrees of freedom" in model.summary()
    variance = np.diag(powers(NEW) @ oracle.cov_params() @ powers(NEW).T) + 0.3**2
    assert_allclose(
        model.predict_interval(NEW, yerr=0.3)[1], model.predict(NEW) + 1.959963985 * variance**0.5
    )


@pytest.mark.parametrize("shape", [(40, 3), (10, 15), (8, 160)])
def test_under_a_penalty_the_errors_are_the_posteriors(shape):
    rng = np.random.default_rng(1)
    X, y, new = rng.normal(3, 1, shape), rng.normal(size=shape[0]), rng.normal(3, 1, (4, shape[1]))
    A = sm.add_constant(X)
    posterior = np.linalg.inv(A.T @ A + np.diag([0] + [2.0] * shape[1]))

    model = rw.BasisRegressor(alpha=2.0, penalty="raw").fit(X, y, yerr=1.0)

    assert_allclose(model.covariance_, posterior, atol=1e-9)
    assert_allclose(np.append(model.intercept_stderr_, model.stderr_), np.diag(posterior) ** 0.5)
    assert_allclose(model.dof_, len(y) - np.trace(A @ posterior @ A.T))
    spread = np.diag(sm.add_constant(new) @ posterior @ sm.add_constant(new).T) ** 0.5
    assert_allclose(model.confidence_interval(new)[1], model.predict(new) + 1.959963985 * spread)
    assert "posterior standard deviations" in model.summary()


def test_intervals_cover_in_simulation():
    rng = np.random.default_rng(2)
    x, new = rng.uniform(0, 5, (12, 1)), rng.uniform(0, 5, (20, 1))
    model = rw.BasisRegressor(rw.Polynomial(2)).fit(x, x**2 + rng.normal(size=(12, 3000)))

    for (low, high), truth in [
        (model.confidence_interval(new), new**2),
        (model.predict_interval(new), new**2 + rng.normal(size=(20, 3000))),
    ]:
        assert 0.94 < np.mean((low < truth) & (truth < high)) < 0.96


def test_several_targets_are_fitted_as_each_would_be_alone():
    targets = pd.DataFrame({"a": Y, "b": 1e6 * Y[::-1]})
    both = rw.BasisRegressor(rw.Polynomial(2), alpha=0.5).fit(X, targets)
    alone = rw.BasisRegressor(rw.Polynomial(2), alpha=0.5).fit(X, targets["b"])

    assert (both.target_names_, alone.target_names_) == (("a", "b"), ("b",))
    for name in "coef_", "intercept_", "stderr_", "covariance_", "sigma_", "loo_rmse_", "rmse_":
        assert_allclose(getattr(both, name)[1], getattr(alone, name))
    assert_allclose(both.predict_interval(NEW)[0][:, 1], alone.predict_interval(NEW)[0])
    assert len(both.formula()) == 2


def test_with_no_spare_rows_there_are_no_error_bars():
    model = rw.BasisRegressor().fit([[0], [1]], [1, 3])
    assert_allclose(model.coef_, [2])
    assert np.isnan(model.stderr_).all()
    assert "no error bars" in model.summary()


def test_users_text_stays_text_in_a_notebook_and_a_terminal():
    frame = pd.DataFrame({"<script>x</script>": X[:, 0], "kind": ["\x1b[2J", "<img src=x>"] * 20})
    model = rw.BasisRegressor().fit(frame, pd.Series(Y, name="<b>y"))

    page = model._repr_mimebundle_()["text/html"]
    assert "&lt;script&gt;" in page
    assert not any(tag in page for tag in ("<script", "<img", "<b>"))
    assert "\x1b" not in model.summary()
    assert "<pre>" in rw.BasisRegressor()._repr_html_()


@pytest.mark.filterwarnings("ignore:.*never saw")
@pytest.mark.parametrize("labels", [4, 60])
@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_the_band_at_a_new_label_holds_a_label_drawn_like_the_rest(labels, alpha):
    rng = np.random.default_rng(3)
    codes, effects = np.arange(labels).repeat(8), rng.normal(0, 2, (labels + 1, 2000))
    frame, new = pd.DataFrame({"lab": codes.astype(str)}), pd.DataFrame({"lab": ["new", "0"]})
    model = rw.BasisRegressor(alpha=alpha).fit(frame, effects[codes] + rng.normal(size=(len(codes), 2000)))

    low, high = model.confidence_interval(new)

    assert 0.92 < np.mean((low[0] < effects[-1]) & (effects[-1] < high[0])) < 0.97
    assert_allclose(low[1], model.confidence_interval(new[1:])[0][0])


@pytest.mark.parametrize("basis", [rw.Polynomial(), rw.Spline()], ids=repr)
def test_a_band_allows_for_a_size_chosen_too_small(basis):
    hits = []
    for rng in map(np.random.default_rng, range(25)):
        x = rng.uniform(-5, 5, (100, 1))
        low, high = (
            rw.BasisRegressor(basis).fit(x, np.tanh(x) + rng.normal(0, 0.4, x.shape)).confidence_interval(x)
        )
        hits.append((low < np.tanh(x)) & (np.tanh(x) < high))
    assert 0.91 < np.mean(hits) < 0.99  # The chosen size alone covers about 0.8.


def test_a_wide_ridge_that_passes_through_its_rows_has_useful_intervals():
    hits, saturated = [], 0
    for rng in map(np.random.default_rng, range(30)):
        X = rng.normal(size=(130, 90))
        y = X @ rng.normal(0, 0.3, 90) + rng.normal(size=130)
        model = rw.BasisRegressor(alpha="auto").fit(X[:30], y[:30])
        low, high = model.predict_interval(X[30:])
        assert (high - low).max() < 10 * y.std()
        hits.append((low < y[30:]) & (y[30:] < high))
        saturated += model.dof_ < 0.01
    assert saturated > 3
    assert 0.92 < np.mean(hits) < 0.98


@pytest.mark.parametrize(("spline", "rows"), [(rw.Spline(20), 15), (rw.Spline(), 10)])
def test_a_spline_that_can_pass_through_its_rows_still_allows_for_noise(spline, rows):
    rng, x, hits = np.random.default_rng(3), np.linspace(0, 10, rows), []
    curve = np.exp(-x / 4) - np.exp(-x)
    for _ in range(30):
        model = rw.BasisRegressor(spline, alpha="auto").fit(x[:, None], curve + rng.normal(0, 0.01, rows))
        low, high = model.confidence_interval(x[:, None])
        hits.append((low < curve) & (curve < high))
    assert np.mean(hits) > 0.9


def test_a_spline_keeps_the_curve_of_a_few_exact_rows():
    x, between = np.linspace(0, 6, 6), np.linspace(0, 6, 50)
    model = rw.BasisRegressor(rw.Spline(20), alpha="auto").fit(x[:, None], np.sin(x))
    assert_allclose(model.predict(between[:, None]), np.sin(between), atol=0.05)
