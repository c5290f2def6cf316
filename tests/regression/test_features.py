"""Steps, narrow peaks and steep ends, and the gross errors that resemble them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import ridgewalk as rw


def fitted(x, truth, noise=1.0, seed=0):
    y = truth + np.random.default_rng(seed).normal(0, noise, truth.shape)
    return rw.AutoRegressor().fit(x[:, None], y)


@pytest.mark.parametrize("curve", [lambda u: 30 * u, lambda u: 30 * u**2, lambda u: 30 * u / (0.3 + u)])
@pytest.mark.parametrize(("row", "error"), [(0, 30), (14, -30), (14, 100)])
def test_an_error_in_an_end_row_of_a_short_table_is_set_aside(curve, row, error):
    x = np.linspace(0, 1, 15)
    model = fitted(x, curve(x) + error * (np.arange(15) == row))
    assert model.outliers_.tolist() == [row]
    assert_allclose(model.predict(x[1:-1, None]), curve(x[1:-1]), atol=2.5)


def test_an_end_row_that_may_be_a_steep_rise_is_named():
    x = np.linspace(0, 1, 15)
    model = fitted(x, 15 * np.sin(5 * x) + 100 * (x == 1))
    assert [*model.outliers_, *model.doubtful_] == [14]


@pytest.mark.parametrize("rows", [15, 30])
@pytest.mark.parametrize("sign", [1, -1])
def test_an_inverse_square_keeps_its_end_row_and_is_bounded_beyond_it(rows, sign):
    x = np.linspace(0.1, 5, rows)
    model = fitted(sign * x, x**-2, 0.01)
    assert not len(model.outliers_)
    assert_allclose(model.predict(sign * x[:, None]), x**-2, atol=0.04)
    beyond = sign * np.array([[0.05], [0], [-9]])
    assert_allclose(model.predict(beyond), 200, rtol=0.05)
    assert model.confidence_interval(beyond)[1][0] > 0.05**-2


@pytest.mark.parametrize("rows", [30, 200])
@pytest.mark.parametrize("heights", [(15, 30, 15), (-12, -60, -35)])
def test_a_peak_of_three_rows_is_followed(rows, heights):
    x = np.arange(float(rows))
    truth = 10 * x / rows
    truth[12:15] += heights
    model = fitted(x, truth)
    assert not len(model.outliers_)
    assert_allclose(model.predict(x[:, None]), truth, atol=3.5)


def test_a_peak_is_placed_as_nonlinear_least_squares_places_it():
    def curve(x, level, height, center, width, power):
        return level + height * np.exp(-0.5 * np.abs((x - center) / width) ** power)

    x, true = np.arange(80.0), [3, 100, 40.3, 1.2, 2]
    y = curve(x, *true) + np.random.default_rng(0).normal(0, 0.3, 80)
    model = rw.AutoRegressor().fit(x[:, None], y)
    peak = model.basis_
    found = [model.intercept_, *model.coef_, peak.center, peak.width, peak.power]
    best, covariance = optimize.curve_fit(curve, x, y, true)
    assert (np.abs(found - best) < 0.5 * np.sqrt(covariance.diagonal())).all()


def test_rows_that_may_be_a_pulse_or_errors_are_named_in_the_summary_and_the_file(tmp_path):
    x = np.arange(41.0)
    fitted(x, np.interp(x, [13, 15, 17], [0, 10, 0]), 0.1).save(tmp_path / "model.json")
    model = rw.load_model(tmp_path / "model.json")
    assert model.doubtful_.tolist() == [14, 15, 16]
    assert "may be errors  14, 15, 16" in model.summary()
    assert model.predict([[15]])[0] == pytest.approx(10, abs=0.4)


def test_separate_errors_are_no_peaks():
    x = np.linspace(0, 1, 30)
    model = fitted(x, 30 * x**2 - 100 * np.isin(np.arange(30), [23, 26]))
    assert model.outliers_.tolist() == [23, 26]


@pytest.mark.parametrize(
    ("rows", "curve"),
    [
        (40, lambda u: 10 * (u > 0.3) + 5 * u),
        (100, lambda u: 20.0 * (np.abs(u - 0.5) < 0.2)),
        (2_000, lambda u: 10 * (u > 0.3) + 9 * np.sin(4 * u)),
    ],
)
def test_steps_stay_sharp(rows, curve):
    x = np.linspace(0, 1, rows)
    model = fitted(x, curve(x))
    assert not len(model.outliers_)
    assert_allclose(model.predict(x[:, None]), curve(x), atol=2.5)


def test_a_step_in_a_date_is_found_beside_other_columns_and_a_gross_error(tmp_path):
    rng, day = np.random.default_rng(0), np.arange(120)
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=120), "price": rng.random(120)})
    truth = 20 * (day > 50) + 6 * frame.price
    rw.AutoRegressor().fit(frame, truth + rng.normal(size=120) + 300 * (day == 90)).save(tmp_path / "m.json")
    model = rw.load_model(tmp_path / "m.json")
    assert model.outliers_.tolist() == [90]
    assert "step: day" in model.summary()
    assert_allclose(model.predict(frame), truth, atol=2)


def test_a_step_in_one_target_is_found_beside_a_noisier_target():
    x = np.linspace(0, 1, 60)
    truth = np.column_stack([20 * (x > 0.4), 5 * x])
    assert_allclose(fitted(x, truth).predict(x[:, None]), truth, atol=1.5)


def test_questions_are_answered_at_a_step_a_peak_and_a_steep_end():
    x = np.linspace(0, 1, 60)
    step = fitted(x, 30 * (x > 0.41) + 5 * x, 0.1)
    assert x[24] < step.inverse(17)[0] < x[25]
    assert step.integral(0, 1)[0] == pytest.approx(30 * 0.59 + 2.5, abs=30 / 59)
    peak = fitted(x, 60 * np.exp(-0.5 * ((x - 0.41) / 0.015) ** 2), 0.1)
    assert peak.peak()[0] == pytest.approx(0.41, abs=1e-3)
    assert peak.integral(0, 1)[0] == pytest.approx(60 * 0.015 * np.sqrt(2 * np.pi), rel=0.05)
    steep = fitted(x, (x + 0.02) ** -2, 0.1)
    assert_allclose(steep.derivative([[0.01]])[0], -2 / 0.03**3, rtol=0.01)


@pytest.mark.parametrize("share", [0.2, 0.6])
def test_sparse_skewed_claims_keep_their_mean(share):
    for rng in map(np.random.default_rng, range(6)):
        X = rng.random((100, 3))
        y = (rng.random(100) < share * (0.5 + X[:, 0])) * rng.lognormal(5, 2, 100)
        assert rw.AutoRegressor().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.15)


@pytest.mark.parametrize("settings", [{"width": 0}, {"center": "left"}, {"power": np.nan}, {"ceiling": 0.5}])
def test_an_impossible_shape_is_refused(settings):
    with pytest.raises(ValueError, match="number"):
        rw.PowerLaw(**settings)


def test_questions_see_shapes_far_narrower_than_the_range():
    x, width = np.append(np.linspace(0, 1, 50), 0.4137 + np.linspace(-3e-6, 3e-6, 9))[:, None], 1e-6
    noise = np.random.default_rng(0).normal(0, 1e-3, len(x))
    step = rw.BasisRegressor(rw.Step(0.4137, width)).fit(x, np.tanh((x[:, 0] - 0.4137) / width) + noise)
    assert step.integral(0, 1)[0] == pytest.approx(1 - 2 * 0.4137, abs=1e-3)
    y = np.exp(-0.5 * ((x[:, 0] - 0.4137) / width) ** 2) + noise
    peak = rw.BasisRegressor(rw.Peak(0.4137, width)).fit(x, y)
    assert_allclose(peak.peak(), 0.4137, atol=width)
    area = peak.integral(0, 1)[0] - peak.intercept_
    assert area == pytest.approx(width * np.sqrt(2 * np.pi), rel=0.01)
