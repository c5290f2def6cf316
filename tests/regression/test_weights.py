"""Whole weights against repeated rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict

import ridgewalk as rw
from ridgewalk.regression.data import read_data
from ridgewalk.regression.repeats import RowSketch

pytestmark = pytest.mark.filterwarnings("ignore::ridgewalk.regression.CollinearityWarning")

BASES = [rw.Linear(), rw.Polynomial(2), rw.Spline(3, columns=[0, 1])]
CHOOSERS = [
    rw.BasisRegressor(rw.Polynomial(columns=[0, 1]), alpha="auto"),
    rw.BasisRegressor(rw.Fourier(columns=[0]) + rw.Spline(columns=[1]), alpha=[0.01, 1]),
    rw.AutoRegressor(),
]
MODELS = [
    *(
        rw.BasisRegressor(basis, alpha=a)
        for basis in BASES
        for a in (0.0, 0.7, "auto", np.logspace(-2, 3, 9))
    ),
    *CHOOSERS,
]


def table(rows, columns, coarse=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)).round(0 if coarse else 12)
    y = np.sin(2 * X[:, 0]) + X.mean(axis=1) + rng.normal(0, 0.5, rows)
    return X, y.round() if coarse else y, rng.integers(0, 5, rows)


def assert_weights_are_repeats(model, X, y, counts):
    repeats = np.random.default_rng(1).permutation(np.arange(len(y)).repeat(counts))
    repeated = clone(model).fit(X[repeats], y[repeats])
    assert_allclose(clone(model).fit(X, y, counts).predict(X + 0.1), repeated.predict(X + 0.1), atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 3), (200, 2, True), (14, 25), (8, 150)], ids=str)
@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_whole_weights_are_repeated_rows(model, shape):
    assert_weights_are_repeats(model, *table(*shape))


def test_the_same_holds_for_a_searched_width_and_for_a_sampled_table():
    assert_weights_are_repeats(rw.BasisRegressor(rw.Gaussian(8), alpha=0.1), *table(40, 1))
    assert_weights_are_repeats(rw.BasisRegressor(rw.Polynomial(), alpha="auto"), *table(27_000, 1))


@pytest.mark.parametrize("model", [CHOOSERS[0], CHOOSERS[2]], ids=["basis", "auto"])
def test_whole_weights_are_still_relative(model):
    X, y, counts = table(50, 2)
    expected = clone(model).fit(X, y, counts).predict_interval(X)
    assert_allclose(clone(model).fit(X, y, counts * 0.37).predict_interval(X), expected, atol=1e-8)


@pytest.mark.parametrize("scale", [2, 0.5, 1e-6, 1 / 377, 1e20])
@pytest.mark.parametrize("lightest", [1, 6])
def test_counts_of_ratings_choose_alike_at_any_scale(lightest, scale):
    rng = np.random.default_rng(0)
    X, y = np.arange(8).repeat(3)[:, None], rng.integers(1, 4, 8).repeat(3) + np.tile([0, 1, 2], 8)
    counts, model = lightest + rng.integers(0, 9, 24), rw.BasisRegressor(rw.Polynomial(4), alpha="auto")
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(model.fit(X, y, counts * scale).alpha_, repeated.alpha_ * scale)


def test_weights_with_no_common_unit_leave_each_row_one_observation():
    X, y, _ = table(200, 2, coarse=True)
    weights = np.random.default_rng(0).uniform(1, 1 + 1e-7, 200)
    model = rw.BasisRegressor(rw.Polynomial(3), alpha="auto")
    assert_allclose(clone(model).fit(X, y, weights).alpha_, model.fit(X, y).alpha_, rtol=1e-5)


@pytest.mark.parametrize("scale", [1, 0.01])
def test_rounded_survey_weights_are_not_taken_for_counts(scale):
    X, y, _ = table(200, 2, coarse=True)
    weights = np.random.default_rng(0).uniform(70, 140, 200)
    model = rw.BasisRegressor(rw.Polynomial(3), alpha="auto")
    expected = clone(model).fit(X, y, weights).alpha_ * scale
    assert_allclose(model.fit(X, y, weights.round() * scale).alpha_, expected, rtol=0.13)


def test_centers_on_a_long_table_ignore_order_repeats_and_units_and_reach_stragglers():
    X, y, counts = table(9_000, 2)
    X[:3], counts[:3] = [[9, 9], [14, 14], [30, 30]], 1
    model = rw.BasisRegressor(rw.Gaussian(12, 1.0), alpha=0.1)
    assert_weights_are_repeats(model, X, y, counts)
    other = rw.BasisRegressor(rw.Gaussian(12, 1e3), alpha=0.1).fit(1e3 * X + 1e6, y)
    assert_allclose(other.predict(1e3 * X + 1e6), model.fit(X, y).predict(X), atol=1e-8)
    # With no center near it, a row would be left at the intercept.
    assert np.abs(model.predict(X[:3]) - model.intercept_).min() > 0.01


def test_a_list_is_searched_by_refits_without_all_copies_of_a_row():
    X, y, counts = table(15, 3)
    copies = np.arange(15).repeat(counts)
    X, y, alphas = X[copies], y[copies], [0.1, 3.0, 100.0]

    def refitted(alpha, **folds):
        return np.sqrt(np.mean((y - cross_val_predict(Ridge(alpha), X, y, **folds)) ** 2))

    model = rw.BasisRegressor(alpha=alphas, penalty="raw").fit(X, y)

    assert_allclose(model.alpha_errors_, [refitted(a, cv=LeaveOneGroupOut(), groups=copies) for a in alphas])
    assert_allclose(model.loo_rmse_, refitted(model.alpha_, cv=LeaveOneOut()))


@pytest.mark.parametrize("slope", [0.1, 100])
def test_rows_that_are_equal_by_chance_each_count(slope):
    rng = np.random.default_rng(2)
    X, alphas = rng.integers(0, 5, (3000, 1)), np.logspace(-1, 4, 6)
    y = (slope * X[:, 0] + rng.normal(0, 0.6, 3000)).round()

    listed = rw.BasisRegressor(alpha=alphas, penalty="raw").fit(X, y)

    oracle = RidgeCV(alphas, store_cv_results=True).fit(X, y)
    assert_allclose(listed.alpha_errors_, np.sqrt(oracle.cv_results_.mean(axis=0)))
    assert_allclose(rw.BasisRegressor(alpha="auto").fit(X, y).coef_, oracle.coef_, rtol=0.02)


@pytest.mark.parametrize("coarse", [False, True])
def test_copies_in_other_batches_are_recognized(coarse):
    X, y, counts = table(60, 2, coarse)
    model = rw.BasisRegressor(rw.Polynomial(3), alpha="auto")
    whole = clone(model).fit(X, y, counts)
    for least in range(5):
        model.partial_fit(X, y, (counts > least) * 1)  # The last batch has no weight at all.
    assert_allclose(model.predict(X), whole.predict(X))


def test_copies_are_recognized_after_a_late_label_has_shifted_the_others():
    X, y, _ = table(60, 2)
    frame = pd.DataFrame({"x": X[:, 0], "site": np.repeat(["c", "b", "a"], 20)})
    whole = rw.BasisRegressor(alpha="auto").fit(frame, y, np.repeat([2, 2, 1], 20))
    model = clone(whole).partial_fit(frame[:40], y[:40]).partial_fit(frame, y)
    assert_allclose(model.alpha_, whole.alpha_)


def repeated_table(rows, columns, coarse=False):
    """Return rows of which the first half are all distinct, and the rest their uneven copies."""
    X, y, counts = table(rows, columns, coarse)
    order = np.append(np.arange(rows), np.random.default_rng(1).permutation(np.arange(rows).repeat(counts)))
    return X[order], y[order]


@pytest.mark.parametrize("shape", [(60, 2), (60, 2, True), (25_000, 2), (25_000, 5, True)], ids=str)
def test_copies_are_recognized_after_a_fit(shape):
    X, y = repeated_table(*shape)
    first, second, third = np.array_split(np.arange(len(y)), 3)
    whole = rw.BasisRegressor(alpha="auto").fit(X, y)
    model = clone(whole).fit(X[first], y[first]).partial_fit(X[third], y[third])
    assert_allclose(model.partial_fit(X[second], y[second]).alpha_, whole.alpha_)


def test_the_count_of_observations_survives_a_save_and_a_pickle(tmp_path):
    X, y, counts = table(90, 2)
    batches = [np.arange(start, start + 30).repeat(counts[start : start + 30]) for start in (0, 30, 60)]
    first, second, third = ((X[rows], y[rows]) for rows in batches)
    whole = rw.BasisRegressor(alpha="auto").fit(X, y, counts)
    clone(whole).fit(*first).save(tmp_path / "model.json")
    model = rw.load_model(tmp_path / "model.json").partial_fit(*second)
    assert_allclose(pickle.loads(pickle.dumps(model)).partial_fit(*third).alpha_, whole.alpha_)


def test_a_large_fit_knows_its_rows_again_by_y():
    X, y, _ = table(30_000, 9)
    model = rw.BasisRegressor(alpha="auto").fit(X, y)
    once = model.alpha_
    assert_allclose(model.partial_fit(X, y).alpha_, 2 * once)  # As if every weight were 2.


@pytest.mark.parametrize(("most_copies", "error"), [(1, 0), (4, 0.03), (100_000, 0.13)])
def test_the_estimated_count_of_a_long_table_is_near_its_distinct_rows(most_copies, error):
    X, y, counts = table(20_000, 2)
    counts = np.minimum(counts + 1, most_copies)
    counts[0] = most_copies
    data = read_data(X.repeat(counts, axis=0), y.repeat(counts), None, None)
    assert_allclose(RowSketch.of(data, 3).count(absolute=False), 20_000, rtol=error)


def test_a_model_that_awaits_batches_is_shared_with_no_trace_of_single_rows(tmp_path):
    X, y, _ = table(3_000, 2)
    model = rw.BasisRegressor(alpha="auto").fit(X[:180], y[:180]).partial_fit(X[180:], y[180:])
    model.save(tmp_path / "model.json")
    text, pickled = (tmp_path / "model.json").read_text(), pickle.dumps(model)
    assert not any(value.tobytes() in pickled or str(value) in text for value in y)
    assert max(len(text), len(pickled)) < 4 * len(y)  # Too short for a digest of each row.


def test_a_first_batch_of_no_weight_adds_nothing_but_is_checked():
    X, y, _ = table(20, 2)
    model = rw.BasisRegressor().partial_fit(X + 9, y, 0)
    with pytest.raises(ValueError, match="20 rows but y has 19"):
        model.partial_fit(X, y[1:], 0)
    assert_allclose(model.partial_fit(X, y).coef_, rw.BasisRegressor().fit(X, y).coef_)
