"""The scikit-learn contract, batches, and refusals."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import ridgewalk as rw

rng = np.random.default_rng(0)
X = np.sort(rng.uniform(100, 200, (300, 2)), axis=0)[:, ::-1] + rng.normal(0, 3, (300, 2))
Y = np.sin(X[:, 0] / 20) + rng.normal(0, 0.1, 300)


@pytest.mark.filterwarnings("ignore::ridgewalk.regression.CollinearityWarning")
@parametrize_with_checks(
    [rw.BasisRegressor(), rw.BasisRegressor(rw.Spline(4), alpha=0.01), rw.AutoRegressor()]
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    # Pickling a small model would first repeat its search for each row, which has its own test.
    monkeypatch.setattr("ridgewalk.regression.auto.regressor.MOST_ROWS_REFITTED", 0)
    check(estimator)


def test_feature_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("BasisRegressor", rw.BasisRegressor())


def test_a_search_can_vary_a_basis_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), rw.BasisRegressor(rw.Polynomial(1, columns=[0])))
    search = GridSearchCV(pipeline, {"basisregressor__basis__degree": [1, 3]}, cv=3).fit(X, X[:, 0] ** 3)
    assert search.best_estimator_[-1].basis_ == rw.Polynomial(3, columns=[0])


@pytest.mark.filterwarnings("ignore::ridgewalk.regression.CollinearityWarning")
@pytest.mark.parametrize("options", [{}, {"alpha": 2.0}, {"alpha": "auto"}, {"alpha": 0.5, "penalty": "raw"}])
@pytest.mark.parametrize(
    "basis",
    [
        rw.Linear(),
        rw.Polynomial(8),
        rw.Polynomial(3, interactions=True),
        rw.Spline([100, 120, 150, 200]) + rw.Fourier(2, 0.12),
        rw.Gaussian([110, 150, 190], 30, columns=[0]) + rw.Functions([np.log]),
    ],
    ids=repr,
)
def test_sorted_batches_equal_one_fit(basis, options):
    weights = np.random.default_rng(1).uniform(0.5, 2, 300)
    whole, parts = rw.BasisRegressor(basis, **options).fit(X, Y, weights), rw.BasisRegressor(basis, **options)
    for rows in np.split(np.arange(300), [1, 3, 30, 31, 200]):
        parts.partial_fit(X[rows], Y[rows], weights[rows])

    assert_allclose(parts.predict_interval(X), whole.predict_interval(X), atol=1e-9)
    assert_allclose(parts.coef_, whole.coef_, rtol=1e-7)
    assert_allclose(parts.stderr_, whole.stderr_, rtol=1e-7)


@pytest.mark.filterwarnings("ignore::ridgewalk.regression.CollinearityWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("options", [{}, {"alpha": "auto"}, {"alpha": 0.5, "penalty": "raw"}])
def test_labels_may_first_appear_in_any_batch(options, intercept):
    declared = pd.Categorical(np.repeat(["q", "r", "p"], [120, 90, 90]), categories=["r", "unused", "q", "p"])
    text = np.append(["m"] * 5, np.resize(["z", "m", "z"], 295))
    text[250::2] = "a"
    frame = pd.DataFrame({"text": text, "x": X[:, 0], "declared": declared})
    targets = np.column_stack([Y + (text == "a"), Y**2])
    whole, parts = (rw.BasisRegressor(rw.Polynomial(2), fit_intercept=intercept, **options) for _ in range(2))
    whole.fit(frame, targets, yerr=0.1)
    for rows in np.split(np.arange(300), [1, 3, 30, 120, 121, 260]):
        parts.partial_fit(frame.iloc[rows], targets[rows], yerr=0.1)

    assert parts.terms_ == whole.terms_
    assert_allclose(parts.coef_, whole.coef_, rtol=1e-7)
    assert_allclose(parts.predict_interval(frame), whole.predict_interval(frame), atol=1e-9)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_batches_of_all_but_exact_data_keep_their_error_bars(start):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8_000, 4))
    y = X.sum(axis=1) + rng.normal(0, 1e-9, len(X))
    model = getattr(rw.BasisRegressor(), start)(X[:4_000], y[:4_000]).partial_fit(X[4_000:], y[4_000:])
    assert_allclose(model.stderr_, sm.OLS(y, sm.add_constant(X)).fit().bse[1:], rtol=1e-5)


def test_batches_refuse_swapped_targets():
    targets = pd.DataFrame({"a": Y, "b": -Y})
    with pytest.raises(ValueError, match="same order"):
        rw.BasisRegressor().partial_fit(X, targets).partial_fit(X, targets[["b", "a"]])


def test_a_penalty_that_hid_collinearity_cannot_be_lifted_between_batches():
    X = np.random.default_rng(0).normal(size=(5_000, 3))
    X, y = np.column_stack([X, X[:, 0] + X[:, 1]]), X[:, 2]
    with pytest.raises(ValueError, match="Start again"):
        rw.BasisRegressor(alpha=1e3).fit(X, y).set_params(alpha=0).partial_fit(X, y)
    model = rw.BasisRegressor(alpha=1e3).partial_fit(X, y).set_params(alpha=0)
    with pytest.warns(rw.CollinearityWarning):
        assert model.partial_fit(X, y).rank_ == 4


def test_the_alphas_tried_are_not_the_users_own_array():
    alphas = np.array([1.0, 2.0])
    model = rw.BasisRegressor(alpha=alphas).fit(X, Y)
    alphas *= 10
    assert_allclose(model.alphas_, [1, 2])


def test_centers_among_labels_need_them_all_declared():
    frame = pd.DataFrame({"x": X[:, 0], "g": pd.Categorical(np.repeat(["b", "a", "c"], 100))})
    model = rw.BasisRegressor(rw.Gaussian([[120, 0], [150, 1], [180, 2]], [30, 1]), alpha=0.1)
    model.partial_fit(frame[:100], Y[:100]).partial_fit(frame[100:], Y[100:])
    with pytest.raises(ValueError, match="Declare every label"):
        model.partial_fit(frame.assign(g="d"), Y)
    assert_allclose(model.coef_, clone(model).fit(frame, Y).coef_)


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        (rw.BasisRegressor(rw.Spline(5)), r"knots=\[positions\]"),
        (rw.BasisRegressor(rw.Polynomial()), "degree="),
        (rw.BasisRegressor(alpha=[1, 2]), "one alpha"),
    ],
)
def test_batches_refuse_what_depends_on_all_the_rows(model, remedy):
    with pytest.raises(AttributeError, match=remedy):
        model.partial_fit(X, Y)


@pytest.mark.parametrize("rows", [30, 3000, 800_000])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("basis", [None, rw.Linear(columns=[0]), rw.Polynomial(2)])
def test_nan_is_refused_with_its_place_and_the_last_fit_stays(rows, bad, basis):
    table = np.resize(np.random.default_rng(0).normal(size=1000), (rows, 3))
    model = rw.BasisRegressor(basis).fit(table[:20], table[:20, 0])
    before = model.coef_
    table[rows - 3, 2] = bad

    with pytest.raises(ValueError, match=f"'x2' contains NaN.* row {rows - 3} .*Drop those rows"):
        model.fit(table, table[:, 0])
    with pytest.raises(ValueError, match="'x2' contains NaN"):
        model.predict(table)
    assert (model.coef_ == before).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rw.BasisRegressor().fit(X, Y[1:]), "300 rows but y has 299"),
        (lambda: rw.BasisRegressor().fit(X, Y * np.nan), "y contains NaN"),
        (lambda: rw.BasisRegressor().fit(X, np.ma.masked_less(Y, 0)), "y contains NaN"),
        (lambda: rw.BasisRegressor().fit(X[:, 0], Y), "Reshape your data"),
        (lambda: rw.BasisRegressor().fit([["a"]], [1]), "Pass a DataFrame"),
        (lambda: rw.BasisRegressor().fit(pd.DataFrame({"a": [1, "n/a"]}), [1, 2]), "pd.to_numeric"),
        (lambda: rw.BasisRegressor().fit(pd.DataFrame({"a": ["u", None]}), [1, 2]), "missing value"),
        (
            lambda: rw.BasisRegressor().fit(pd.DataFrame({"id": map(str, range(2001))}), range(2001)),
            "identifies",
        ),
        (lambda: rw.BasisRegressor().fit(X, Y, -Y), "cannot be negative"),
        (lambda: rw.BasisRegressor().fit(X, Y, yerr=0), "must be positive"),
        (lambda: rw.BasisRegressor().fit(X, Y, 1, yerr=1), "not both"),
        (lambda: rw.BasisRegressor(alpha=-1).fit(X, Y), "alpha must be"),
        (lambda: rw.BasisRegressor(penalty="l2").fit(X, Y), "penalty must be"),
        (lambda: rw.BasisRegressor(rw.Linear(columns=["t"])).fit(X, Y), "column 't', which X lacks"),
        (lambda: rw.BasisRegressor(rw.Functions([np.log])).fit(-X, Y), "log gives NaN"),
        (lambda: rw.BasisRegressor().fit(X, Y).predict_interval(X, level=95), "as in 0.95"),
        (lambda: rw.BasisRegressor(rw.Polynomial(9, True)).fit(np.tile(X, 50), Y), "Lower the degree"),
        (
            lambda: rw.BasisRegressor(rw.Fourier(5000, 1)).fit(np.tile(X, (50, 1)), np.tile(Y, 50)),
            "too large",
        ),
        (
            lambda: rw.BasisRegressor(rw.Gaussian(90_000, 1)).fit(np.tile(X, (50, 1)), np.tile(Y, 50)),
            "too large",
        ),
        (lambda: rw.BasisRegressor(rw.Gaussian(np.arange(9000), 1, columns=0)).fit(X, Y), "limit is 8,000"),
        (lambda: rw.BasisRegressor(rw.Spline(np.arange(2000))).fit(np.tile(X, 9), Y), "fewer knots"),
        (lambda: rw.BasisRegressor().fit(X, Y * 1e-170), "other units"),
        (lambda: rw.BasisRegressor().fit(X, Y, yerr=1e-170), "other units"),
        (lambda: rw.BasisRegressor().fit(X, np.column_stack([Y, Y * 1e-170])), "other units"),
        (lambda: rw.BasisRegressor().fit(X, Y, 1e300), "Scale it down"),
        (lambda: rw.BasisRegressor().fit(X, Y, yerr=np.ma.masked_less(Y + 9, 9)), "yerr contains NaN"),
        (lambda: rw.BasisRegressor().fit([[1], [2], [np.nan]], [1, 2, 3], [0, 1, 1]), "in row 2"),
        (lambda: rw.Fourier(period=np.timedelta64(12, "h")), "days for dates"),
        (lambda: rw.Spline(np.array(["2020", "2021"], dtype="M8[s]")), "days since 1970"),
        (lambda: rw.Polynomial(2.5), "whole number"),
        (lambda: rw.Spline(10**9), "2 to 2,000"),
        (lambda: rw.Fourier(period=0), "positive number"),
        (lambda: rw.Gaussian(width=-1), "positive"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
