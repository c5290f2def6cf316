"""The solver against mpmath, NIST, NumPy and scikit-learn."""

import json
import pickle
import tracemalloc

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import ridgewalk as rw
from ridgewalk.regression import CollinearityWarning
from ridgewalk.regression.solver.path import trace_path

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{k}" for k in range(1, 6))]


def table(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * rng.uniform(0.5, 3, columns) + rng.normal(size=columns)
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows) + 4


def everything(model):
    return np.append(model.intercept_, model.coef_)


def exact_weights(X, y, powers, alpha=0.0, weights=None):
    """Solve the normal equations in 150 digits; the first row of powers is the free intercept."""
    with mpmath.workdps(150):
        A = mpmath.matrix(
            [
                [mpmath.fprod(mpmath.mpf(v) ** int(k) for v, k in zip(x, p, strict=True)) for p in powers]
                for x in X
            ]
        )
        W = mpmath.diag(np.ones(len(y)) if weights is None else weights)
        ridge = mpmath.diag([alpha * bool(p.any()) for p in powers])
        return np.array(mpmath.lu_solve(A.T * W * A + ridge, A.T * W * mpmath.matrix(y)), dtype=float).ravel()


@pytest.mark.parametrize("name", NIST)
def test_nist_coefficients_have_13_digits_and_their_errors_11(shared, name):
    case = json.loads((shared / "nist" / "certified.json").read_text())[name]
    model = rw.BasisRegressor(rw.Polynomial(case["degree"] or 1), fit_intercept=case["intercept"])
    model.fit(np.array(case["x"], dtype=float), np.array(case["y"], dtype=float))

    first = int(not case["intercept"])
    stderr = np.array(case["stderr"], dtype=float)
    assert_allclose(everything(model)[first:], np.array(case["coef"], dtype=float), rtol=1e-13)
    found = np.append(model.intercept_stderr_, model.stderr_)[first:]
    assert_allclose(found, stderr, rtol=1e-11, atol=0 if stderr.any() else 1e-11)


@pytest.mark.parametrize(("low", "high"), [(-9, -3), (0, 1000), (1990, 2025), (1e9, 1e9 + 1e4), (0, 1e-4)])
@pytest.mark.parametrize(
    ("columns", "degree", "intercept"), [(1, 8, True), (1, 5, False), (2, 3, True), (2, 2, False)]
)
def test_polynomial_coefficients_match_mpmath(low, high, columns, degree, intercept):
    rng = np.random.default_rng(1)
    X, y, weights = rng.uniform(low, high, (30, columns)), rng.normal(size=30), rng.uniform(0.1, 3, 30)
    powers = PolynomialFeatures(degree, include_bias=intercept).fit(X).powers_

    model = rw.BasisRegressor(rw.Polynomial(degree, interactions=True), fit_intercept=intercept).fit(
        X, y, weights
    )

    # With no intercept, two columns of timestamps are nearly the same column.
    tolerance = 1e-8 if low == 1e9 and columns == 2 and not intercept else 1e-14
    assert_allclose(
        everything(model)[not intercept :], exact_weights(X, y, powers, 0, weights), rtol=tolerance
    )


@pytest.mark.parametrize(("low", "high"), [(-10, 10), (0, 1000), (1990, 2025), (0, 1e-3)])
@pytest.mark.parametrize(("columns", "degree"), [(1, 8), (2, 3)])
def test_the_raw_penalty_is_on_the_users_coefficients(low, high, columns, degree):
    rng = np.random.default_rng(2)
    X, y = rng.uniform(low, high, (30, columns)), rng.normal(size=30)

    model = rw.BasisRegressor(rw.Polynomial(degree, interactions=True), alpha=0.3, penalty="raw").fit(X, y)

    assert_allclose(
        everything(model), exact_weights(X, y, PolynomialFeatures(degree).fit(X).powers_, 0.3), rtol=1e-10
    )


@pytest.mark.parametrize("copies", [1, 40, 2000])
def test_an_exact_polynomial_is_recovered_from_a_table_of_any_length(copies):
    x = np.tile(np.arange(0.0, 1001, 50), copies)
    truth = [7, -3, 2, 0.5, 0.25]

    model = rw.BasisRegressor(rw.Polynomial(4)).fit(x[:, None], np.polyval(truth[::-1], x))

    assert_allclose(everything(model), truth, rtol=1e-10)
    assert model.sigma_ < 1e-8


@pytest.mark.parametrize("noise", [1e-9, 1e-4, 1.0])
@pytest.mark.parametrize("closeness", [1.0, 1e-2, 1e-6])
def test_each_route_on_a_long_table_matches_lstsq(noise, closeness):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(30_000, 1)) + closeness * rng.normal(size=(30_000, 12))
    y = X @ np.arange(1.0, 13) + 2 + noise * rng.normal(size=len(X))
    A = np.column_stack([np.ones(len(X)), X])
    expected = np.linalg.lstsq(A, y)[0]

    model = rw.BasisRegressor().fit(X, y)

    assert_allclose(everything(model), expected, rtol=1e-10 + 1e-13 / closeness)
    assert_allclose(model.sigma_, np.linalg.norm(y - A @ expected) / np.sqrt(len(X) - 13), rtol=1e-5)


@pytest.mark.parametrize("shape", [(40, 5), (5000, 20), (120, 100), (20, 30), (15, 400)])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_raw_linear_fit_is_ridge(shape, intercept):
    X, y = table(*shape)
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y))

    model = rw.BasisRegressor(alpha=2.5, penalty="raw", fit_intercept=intercept).fit(X, y, weights)

    ridge = Ridge(2.5, fit_intercept=intercept, solver="svd").fit(X, y, weights)
    assert_allclose(everything(model), everything(ridge), rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("shape", [(400, 40), (20, 30), (15, 400)])
def test_a_large_mean_of_y_costs_a_ridge_no_digits(shape):
    X, y = table(*shape)
    model, y = rw.BasisRegressor(alpha=2.5), (y * 64).round()
    assert_allclose(model.fit(X, y + 2.0**40).coef_, model.fit(X, y).coef_, rtol=1e-9)


@pytest.mark.parametrize("shape", [(30, 4), (9, 12), (9, 150)])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_leave_one_out_error_read_later_is_that_of_the_rows_as_fitted(shape, intercept):
    X, y = table(*shape)
    weights = np.random.default_rng(0).uniform(0.2, 2, len(y))
    ridge = Ridge(2.5, fit_intercept=intercept)
    misses = y - cross_val_predict(ridge, X, y, cv=LeaveOneOut(), params={"sample_weight": weights})
    expected = np.sqrt(np.average(misses**2, weights=weights))
    options = {"penalty": "raw", "fit_intercept": intercept}
    listed = rw.BasisRegressor(alpha=[2.5], **options).fit(X, y, weights)
    model = rw.BasisRegressor(alpha=2.5, **options).fit(X, y, weights)
    a_value = y[3].tobytes()

    X[:], y[:], weights[:] = 0, 0, 0

    pickled = pickle.dumps(model)
    assert a_value not in pickled
    assert_allclose([pickle.loads(pickled).loo_rmse_, model.loo_rmse_, listed.loo_rmse_], expected)


def test_a_wide_spline_with_more_free_lines_than_rows_is_finite_and_warns():
    X, y = table(8, 130)
    with pytest.warns(CollinearityWarning):
        model = rw.BasisRegressor(rw.Spline(3), alpha=0.1).fit(X, y)
    assert_allclose(model.predict(X), y)


def test_a_scaled_linear_fit_is_ridge_on_standardized_columns():
    X, y = table(50, 4)
    expected = make_pipeline(StandardScaler(), Ridge(7.0)).fit(X, y).predict(X)
    assert_allclose(rw.BasisRegressor(alpha=7.0).fit(X, y).predict(X), expected, rtol=1e-12)


@pytest.mark.parametrize("shape", [(60, 6), (3000, 10), (20, 50), (12, 300)])
def test_a_list_of_alphas_is_searched_as_ridgecv_does(shape):
    X, y = table(*shape)
    alphas = np.logspace(-3, 4, 15)

    model = rw.BasisRegressor(alpha=alphas, penalty="raw").fit(X, y)

    oracle = RidgeCV(alphas, store_cv_results=True).fit(X, y)
    assert_allclose(model.alpha_errors_, np.sqrt(oracle.cv_results_.mean(axis=0)), rtol=1e-6)
    assert model.alpha_ == oracle.alpha_
    assert model.loo_rmse_ == model.alpha_errors_.min()


@pytest.mark.parametrize(
    "basis", [rw.Polynomial(4), rw.Spline([-2, -1, 0, 0.5, 2]), rw.Fourier(2, 5.0) + rw.Linear()]
)
def test_leave_one_out_equals_real_refits(basis):
    rng = np.random.default_rng(4)
    X, weights = rng.uniform(-2, 2, (20, 1)), rng.uniform(0.3, 3, 20)
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.2, 20)
    alphas = [0.0, 0.01, 3.0]

    def refitted(alpha):
        model = rw.BasisRegressor(basis, alpha=alpha, penalty="raw")
        rest = ~np.eye(20, dtype=bool)
        errors = [y[i] - model.fit(X[k], y[k], weights[k]).predict(X[[i]])[0] for i, k in enumerate(rest)]
        return np.sqrt(np.average(np.square(errors), weights=weights))

    expected = list(map(refitted, alphas))
    assert_allclose(
        rw.BasisRegressor(basis, alpha=alphas, penalty="raw").fit(X, y, weights).alpha_errors_, expected
    )
    assert_allclose(
        rw.BasisRegressor(basis, alpha=3.0, penalty="raw").fit(X, y, weights).loo_rmse_, expected[2]
    )


def test_auto_alpha_maximizes_the_marginal_likelihood():
    X, y = table(30, 12, seed=5)
    y = y + np.random.default_rng(0).normal(0, 5, 30)
    contrasts = np.linalg.qr(np.ones((30, 1)), mode="complete")[0][:, 1:]

    def deviance(alpha):
        covariance = contrasts.T @ (np.eye(30) + X @ X.T / alpha) @ contrasts
        z = contrasts.T @ y
        return 29 * np.log(z @ np.linalg.solve(covariance, z)) + np.linalg.slogdet(covariance)[1]

    model = rw.BasisRegressor(alpha="auto", penalty="raw").fit(X, y)

    assert model.alpha_ == pytest.approx(min(np.logspace(-2, 4, 400), key=deviance), rel=0.1)
    assert model.alpha_ in model.alphas_


def test_auto_alpha_leaves_exact_data_unshrunk():
    X, _ = table(30, 3)
    assert_allclose(rw.BasisRegressor(alpha="auto").fit(X, X @ [1.0, 2, 3]).coef_, [1, 2, 3], rtol=1e-12)


@pytest.mark.parametrize("rows", [30, 20_000])
def test_collinear_columns_are_named_and_get_the_minimum_norm_and_no_error_bars(rows):
    X, y = table(rows, 3)
    wider = np.column_stack([X, X[:, 0] + 2 * X[:, 1], np.full(rows, 0.1)])

    with pytest.warns(CollinearityWarning, match=r"rank 4 of 6\): x0, x1, x3, x4\."):
        model = rw.BasisRegressor(penalty="raw").fit(wider, y)

    plain = rw.BasisRegressor().fit(X, y)
    assert model.rank_ == 4
    assert_allclose(model.coef_, np.linalg.pinv(wider - wider.mean(0), rcond=1e-9) @ y, atol=1e-9)
    assert_allclose(model.stderr_, [np.nan, np.nan, plain.stderr_[2], np.nan, np.nan])
    assert np.isnan(model.covariance_[1]).all()
    assert_allclose(model.predict_interval(wider[:5]), plain.predict_interval(X[:5]))
    assert np.isinf(model.confidence_interval(wider[:1] + np.eye(1, 5))).all()


def test_one_quantity_in_two_units_is_collinear_despite_its_rounding():
    seconds = 1.7e9 + np.random.default_rng(0).uniform(0, 100, 40)
    with pytest.warns(CollinearityWarning):
        model = rw.BasisRegressor().fit(np.column_stack([seconds, seconds / 3600]), np.sin(seconds))
    assert model.rank_ == 2


def test_a_wide_table_is_interpolated_with_the_least_norm():
    X, y = table(8, 200)
    with pytest.warns(CollinearityWarning, match="8 rows cannot fix 201"):
        model = rw.BasisRegressor(penalty="raw").fit(X, y)
    assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(0), rcond=1e-9) @ y, atol=1e-12)
    assert np.isnan(model.stderr_).all()
    assert model.loo_rmse_ is None


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.int16, np.uint8])
@pytest.mark.parametrize("shape", [(50, 2), (9000, 3), (10, 150)])
def test_other_number_types_fit_as_doubles_do(dtype, shape):
    rng = np.random.default_rng(6)
    X, y = rng.uniform(0, 250, shape).astype(dtype), rng.uniform(0, 250, shape[0]).astype(dtype)
    for basis in rw.Linear(), rw.Polynomial(3):
        model = rw.BasisRegressor(basis, alpha=0.1)
        assert_allclose(
            model.fit(X, y).predict(X), model.fit(X.astype(float), y.astype(float)).predict(X), rtol=1e-13
        )


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("rows", [20, 8000])
def test_extreme_units_change_nothing(scale, rows):
    X, y = table(rows, 2)
    model, plain = rw.BasisRegressor().fit(X * scale, y), rw.BasisRegressor().fit(X, y)
    assert_allclose(model.coef_ * scale, plain.coef_)
    assert_allclose(model.stderr_ * scale, plain.stderr_)


def test_the_design_matrix_of_a_long_table_is_never_built():
    X, y = table(200_000, 1)
    tracemalloc.start()
    rw.BasisRegressor(rw.Polynomial(12), alpha=[0.1, 1]).fit(X, y).predict_interval(X[:50_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 13 * 8 / 3


@pytest.mark.parametrize("alpha", [1e-12, 3.0])
@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 12])
def test_a_very_wide_ridge_keeps_its_digits_and_has_the_dense_posterior(rows, repeated, alpha):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(rows, 200)) + 3, rng.normal(size=rows), rng.normal(size=(4, 200))
    if repeated:
        X[-1], y[-1] = X[0], y[0]
    model = rw.BasisRegressor(alpha=alpha, penalty="raw").fit(X, y, yerr=1)

    left, values, right = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    gains = np.where(values > 1e-10, values / (values**2 + alpha), 0)
    assert_allclose(model.coef_, right.T @ (gains * (left.T @ (y - y.mean()))), atol=1e-13)
    if alpha > 1:
        A, at = (np.column_stack([np.ones(len(rows)), rows]) for rows in (X, new))
        covariance = np.linalg.inv(A.T @ A + np.diag([0] + [alpha] * 200))
        assert_allclose(model.covariance_, covariance, atol=1e-8)
        assert_allclose([model.intercept_stderr_, *model.stderr_], np.sqrt(covariance.diagonal()))
        half = model.confidence_interval(new)[1] - model.predict(new)
        assert_allclose(half, 1.959963985 * np.sqrt(np.sum(at @ covariance * at, axis=1)))


@pytest.mark.parametrize("seed", range(3))
def test_auto_alpha_is_steady_when_raw_penalties_lie_many_decades_apart(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 3)) + np.array([0, 1e3, 5])
    y = np.sin(X[:, 0]) + X[:, 1] + rng.normal(size=300)
    whole, backwards, batches = (
        rw.BasisRegressor(rw.Polynomial(4, True), alpha="auto", penalty="raw") for _ in range(3)
    )
    for rows in np.split(X[:, 0].argsort(), 3):
        batches.partial_fit(X[rows], y[rows])
    alphas = backwards.fit(X[::-1], y[::-1]).alpha_, batches.alpha_
    assert_allclose(alphas, whole.fit(X, y).alpha_, rtol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_barely_shrunk_direction_is_not_taken_for_the_free_intercept(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(100, 200, (90, 1))
    fit = rw.BasisRegressor(rw.Polynomial(12), penalty="raw").fit(x, rng.normal(size=90))._fit
    for alpha in np.logspace(5, 45, 21):
        assert np.sum(trace_path(fit.design, fit.factor, np.array([alpha]), 90).prior == 0) == 1


def test_auto_alpha_follows_the_likelihood_across_dozens_of_decades():
    rng = np.random.default_rng(0)
    x = rng.uniform(100, 200, 40)
    y = (x / 200) ** 12 + rng.normal(0, 0.1, 40)
    alpha = rw.BasisRegressor(rw.Polynomial(12), alpha="auto", penalty="raw").fit(x[:, None], y).alpha_
    with mpmath.workdps(100):
        A, b = mpmath.matrix([[mpmath.mpf(v) ** k for k in range(13)] for v in x]), mpmath.matrix(list(y))
        gram, pull = A.T * A, A.T * b

        def deviance(alpha):
            H = gram + mpmath.diag([0] + [alpha] * 12)
            squares = (b.T * b - pull.T * mpmath.lu_solve(H, pull))[0]
            return 39 * mpmath.log(squares) + mpmath.log(mpmath.det(H) / mpmath.mpf(alpha) ** 12)

        assert deviance(alpha) < min(map(deviance, np.logspace(20, 62, 15))) + 0.01


def test_auto_alpha_stops_short_of_overflow():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(1, 3, 90), rng.uniform(19_723, 19_749, 90)])
    model = rw.BasisRegressor(rw.Polynomial(30), alpha="auto", penalty="raw").fit(X, rng.normal(size=90))
    assert np.isfinite(model.predict(X)).all()
