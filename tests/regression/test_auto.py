"""AutoRegressor on data whose true curve is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import ridgewalk as rw

X = np.linspace(0, 1000, 60)[:, None]
U = X[:, 0]
UCI = Path(__file__).parents[3] / "shared" / "fitting" / "uci"


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]


@pytest.mark.parametrize(
    ("y", "basis"),
    [(3 + 2 * U, rw.Linear()), (1 + U - 2e-3 * U**2 + 3e-6 * U**3 + 1e-9 * U**4, rw.Polynomial(4))],
)
def test_an_exact_polynomial_is_found_and_not_shrunk(y, basis):
    model = rw.AutoRegressor().fit(X, y)
    assert (model.basis_, model.alpha_) == (basis, 0)
    assert_allclose(model.predict(X), y, rtol=1e-11)


@pytest.mark.parametrize("cycles", [2.2, 3.7, 5.3, 8.1, 12.6, 21.4])
def test_an_exact_wave_of_any_speed_is_continued_beyond_the_data(cycles):
    def wave(x):
        return np.sin(2 * np.pi * cycles * x / 1000 + 1)

    assert_allclose(rw.AutoRegressor().fit(X, wave(U)).predict(X + 1000), wave(U + 1000), atol=1e-6)


@pytest.mark.parametrize("model", [rw.AutoRegressor(), rw.BasisRegressor(rw.Fourier() + rw.Fourier())])
@pytest.mark.parametrize("second", [3.03, 4.05, 5.3, 6.0])
def test_two_periods_are_not_taken_for_overtones_of_a_third(model, second):
    x = np.linspace(0, 60, 800)
    truth = np.sin(2 * x) + 0.5 * np.sin(second * x)
    model.fit(x[:400, None], truth[:400] + np.random.default_rng(0).normal(0, 0.1, 400))
    assert rms(model.predict(x[400:, None]) - truth[400:]) < 0.07


@pytest.mark.parametrize("shape", [np.exp(-80 * (U / 1000 - 0.4) ** 2), np.tanh(U / 100 - 5), U > 500])
def test_a_bump_or_a_step_is_not_taken_for_a_wave(shape):
    for rng in map(np.random.default_rng, range(5)):
        model = rw.AutoRegressor().fit(X, shape + rng.normal(0, 0.08, 60))
        assert rw.Fourier not in map(type, model.basis_.parts)


def test_the_sine_demonstration_is_fitted_closely():
    grid, errors = np.linspace(-10, 10, 500), []
    for rng in map(np.random.default_rng, range(20)):
        x = rng.uniform(-10, 10, 50)
        model = rw.AutoRegressor().fit(x[:, None], np.sin(x) + rng.normal(0, 0.4, 50))
        errors.append(rms(model.predict(grid[:, None]) - np.sin(grid)))
    # Four parameters from 50 points leave an error of about 0.4 √(4/50) = 0.11.
    assert np.median(errors) < 0.14
    assert max(errors) < 0.35


@pytest.mark.parametrize(("slope", "parts"), [(0, ()), (0.01, (rw.Linear,))])
def test_noise_seldom_passes_for_a_curve(slope, parts):
    draws = [slope * U + np.random.default_rng(seed).normal(size=60) for seed in range(30)]
    chosen = [tuple(map(type, rw.AutoRegressor().fit(X, y).basis_.parts)) for y in draws]
    assert chosen.count(parts) >= 24


def test_lines_in_several_columns_seldom_gain_a_curve():
    plain = 0
    for rng in map(np.random.default_rng, range(20)):
        table = rng.uniform(-1, 1, (60, 5))
        model = rw.AutoRegressor().fit(table, table.sum(axis=1) + rng.normal(0, 0.4, 60))
        plain += all(isinstance(part, rw.Linear) for part in model.basis_.parts)
    assert plain >= 15


def test_no_polynomial_is_bent_through_the_few_rows_of_a_long_tail():
    for rng in map(np.random.default_rng, range(15)):
        x = np.exp(rng.uniform(-2, 6.5, 30))
        model = rw.AutoRegressor().fit(x[:, None], x**0.8 * (1 + rng.normal(0, 0.02, 30)))
        assert model.predict([[2 * x.max()]])[0] == pytest.approx((2 * x.max()) ** 0.8, rel=0.4)


def test_wild_rows_at_an_edge_give_no_wild_curve_beyond_it():
    for rng in map(np.random.default_rng, range(8)):
        x = rng.beta(3, 3, 80)
        y = np.exp(6 * x + rng.normal(size=80))
        beyond = rw.AutoRegressor().fit(x[:, None], y).predict([[0], [1]])
        assert ((beyond >= 0) & (beyond < 10 * y.max())).all()


def test_a_quintic_is_found_where_it_fits_closely():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 400)
    y = np.cos(5 * np.arccos(x)) + x + rng.normal(0, 0.03, 400)
    assert rw.AutoRegressor().fit(x[:, None], y).basis_.degree == 5


@pytest.mark.parametrize(("degree", "noise"), [(2, 1e-2), (3, 1e-5), (5, 0)])
def test_a_polynomial_law_is_found_along_a_long_tail(degree, noise):
    x = np.geomspace(0.01, 1, 40)
    y = x + x**degree + np.random.default_rng(0).normal(0, noise, 40)
    assert rw.AutoRegressor().fit(x[:, None], y).basis_.degree == degree


def test_further_targets_do_not_hide_a_law_along_a_long_tail():
    x = np.geomspace(0.01, 1, 40)[:, None]
    Y = x + x**2 + np.random.default_rng(0).normal(0, 0.025, (40, 10))
    assert_allclose(rw.AutoRegressor().fit(x, Y).predict([[3]]), 12, rtol=0.1)


def test_a_line_goes_on_along_a_long_tail():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(200, 1))
    model = rw.AutoRegressor().fit(x, 10 * x[:, 0] + rng.normal(0, 10, 200))
    assert model.predict([[5 * x.max()]])[0] == pytest.approx(50 * x.max(), rel=0.1)


def test_a_weak_trend_levels_off_while_its_band_widens(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=(80, 1))
    y = x[:, 0] + rng.normal(0, 2, 80)
    rw.AutoRegressor().fit(x, y).save(tmp_path / "model.json")
    model, new = rw.load_model(tmp_path / "model.json"), np.array([[1], [30], [1e3], [1e6]])
    assert np.abs(model.predict(new)).max() < 5 * y.max()
    assert "damped" in model.summary()
    assert_allclose(eval(model.formula(), {"np": np, "x": new[:, 0]}), model.predict(new))
    assert_allclose(
        rw.BasisRegressor(model.basis_, alpha=model.alpha_).fit(x, y).predict(new), model.predict(new)
    )
    low, high = model.confidence_interval(new)
    assert ((low < new[:, 0]) & (new[:, 0] < high)).all()
    with pytest.raises(ValueError, match="row 0"):
        model.predict([[np.inf]])


@pytest.mark.parametrize("curve", [np.tanh(U / 200), np.log(U + 50) / 3, np.sin(U / 250)])
def test_curvature_fades_beyond_the_data(curve):
    for rng in map(np.random.default_rng, range(3)):
        model = rw.AutoRegressor().fit(X, curve + rng.normal(0, 0.05, 60))
        assert np.abs(model.predict([[-1e6], [1e6]])).max() < 30


@pytest.mark.skipif(not UCI.exists(), reason="the reference data in ../shared is not on this machine")
def test_an_input_a_thousand_ranges_away_gives_a_sane_prediction():
    table = np.loadtxt(UCI / "machine.csv.gz", delimiter=",")
    far = table[:, 0] > np.sort(table[:, 0])[-3]
    model = rw.AutoRegressor().fit(table[~far, :-1], table[~far, -1])
    assert np.abs(model.predict(table[far, :-1])).max() < 4


def test_two_points_give_their_line_and_no_error():
    model = rw.AutoRegressor().fit([[0.5], [4.5]], [0, 100])
    assert_allclose(model.predict([[0.5], [2], [4.5]]), [0, 37.5, 100], atol=1e-12)
    assert "error is unknown" in model.summary()


@pytest.mark.parametrize("columns", [25, 301])
def test_a_square_is_found_among_many_idle_columns(columns):
    table = np.random.default_rng(0).normal(size=(120, columns))
    model = rw.AutoRegressor().fit(table, table[:, 0] ** 2)
    assert model.basis_ == rw.Polynomial(2, columns=["x0"])


def test_the_leave_one_out_error_of_a_small_table_counts_the_choice_of_model():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, (9, 1))
    y = np.sqrt(x[:, 0]) * rng.lognormal(0, 0.5, 9)
    model = rw.AutoRegressor().fit(x, y)
    assert_allclose(model.loo_rmse_, rms(y - cross_val_predict(rw.AutoRegressor(), x, y, cv=LeaveOneOut())))
    assert "choosing the model again" in model.summary()


def test_the_leave_one_out_error_of_a_longer_table_allows_for_its_tuning():
    squares = []
    for rng in map(np.random.default_rng, range(12)):
        table = rng.uniform(-1, 1, (300, 4))
        y = 2 * table[:, 0] + np.tanh(5 * table[:, 1]) + rng.normal(0, 0.4, 300)
        model = rw.AutoRegressor().fit(table[:45], y[:45])
        squares.append([model.loo_rmse_**2, rms(model.predict(table[45:]) - y[45:]) ** 2])
    estimated, true = np.mean(squares, axis=0) ** 0.5
    assert estimated == pytest.approx(true, rel=0.07)  # The standard error is 0.035.


@pytest.mark.parametrize("model", [rw.AutoRegressor(), rw.BasisRegressor(rw.Fourier())])
@pytest.mark.parametrize("period", [4, 12])
def test_no_harmonic_is_kept_that_the_sampling_cannot_see(model, period):
    rng, month = np.random.default_rng(0), np.arange(144.0)[:, None]
    truth = np.resize(rng.normal(0, 2, period), 144) + 9 * np.sin(2 * np.pi * month[:, 0] / period)
    model.fit(month, truth + rng.normal(0, 0.3, 144))
    assert rms(model.predict(month) - truth) < 0.15
    at, between = (np.diff(model.confidence_interval(x), axis=0).mean() for x in (month, month + 0.5))
    assert between < 1.3 * at


def test_a_table_too_large_to_search_gets_a_line_and_a_warning(monkeypatch):
    monkeypatch.setattr("ridgewalk.regression.auto.regressor.MOST_LINEAR_FUNCTIONS", 2)
    table = np.random.default_rng(0).normal(size=(60, 3))
    with pytest.warns(UserWarning, match="no curves"):
        model = rw.AutoRegressor().fit(table, table[:, 0] + table[:, 1] ** 2)
    assert model.basis_ == rw.Linear()


def test_many_labels_are_shrunk_beside_a_curve():
    rng = np.random.default_rng(0)
    x, codes, effects = rng.random(900), rng.integers(0, 150, 900), rng.normal(size=150)
    frame, truth = pd.DataFrame({"x": x, "lot": codes.astype(str)}), np.sin(5 * x) + effects[codes]
    model = rw.AutoRegressor().fit(frame, truth + rng.normal(0, 0.5, 900))
    # Six rows for each label leave an error of 0.5 / √6.
    assert rms(model.predict(frame) - truth) < 0.22


@pytest.mark.parametrize("case", ["close fit", "one close target", "even column", "dates"])
def test_laws_and_trends_are_continued(case):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 9, 80) if case == "even column" else rng.lognormal(size=80)
    noise = {"close fit": [0.1], "one close target": [0.1, 5]}.get(case, [2])
    y = 2 * x[:, None] + rng.normal(0, noise, (80, len(noise)))
    x = np.append(x, [100, 200])
    frame = pd.DataFrame({"x": pd.Timestamp("2024") + pd.to_timedelta(x, "D") if case == "dates" else x})
    near, far = rw.AutoRegressor().fit(frame[:80], y).predict(frame[80:])[:, 0]
    assert far - near == pytest.approx(200, rel=0.15)


@pytest.mark.parametrize(("noise", "power"), [(0, 1), (1e-7, 1), (0, 2)])
def test_a_law_in_collinear_columns_has_no_false_error_bars(noise, power):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 40))
    y = a**power + b + rng.normal(0, noise, 40)
    with pytest.warns(rw.CollinearityWarning, match="x0, x2"):
        model = rw.AutoRegressor().fit(np.column_stack([a, b, 3 * a]), y)
    assert np.array(model.terms_)[np.isnan(model.stderr_)].tolist() == ["x0", "x2"]
    assert_allclose(model.predict([[2, 1, 6]]), 2**power + 1, atol=1e-5)
    assert np.isinf(model.confidence_interval([[1, 1, 0]])).all()


@pytest.mark.parametrize("noise", [0, 1e-7])
def test_collinear_columns_beside_a_close_wave_have_no_false_error_bars(noise):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 3, (2, 200))
    table, wave = np.column_stack([a, 2 * a, b]), np.sin(9 * b) + rng.normal(0, noise, 200)
    with pytest.warns(rw.CollinearityWarning, match="x0, x1"):
        model = rw.AutoRegressor().fit(table, a + wave)
    assert np.isnan(model.stderr_[:2]).all()
    assert_allclose(model.predict([[5, 10, 4]]), 5 + np.sin(36), atol=1e-5)
    assert np.isfinite(rw.AutoRegressor().fit(table, wave).stderr_).all()


def test_interactions_are_found_among_idle_columns():
    rng = np.random.default_rng(0)
    table, new = rng.random((2, 300, 8))
    model = rw.AutoRegressor().fit(table, friedman(table) + rng.normal(size=300))
    # No sum of curves in single columns gets below 1.3.
    assert rms(model.predict(new) - friedman(new)) < 0.8


def test_a_frame_of_dates_text_and_numbers_is_forecast():
    rng, day = np.random.default_rng(0), np.arange(900)
    frame = pd.DataFrame(
        {
            "day": pd.date_range("2020", periods=900),
            "shop": rng.choice(list("abc"), 900),
            "price": rng.random(900),
        }
    )
    truth = 2 * (day % 7 > 4) + 3 * frame.price * (frame.shop == "a") + day / 500
    model = rw.AutoRegressor().fit(frame[:700], truth[:700] + rng.normal(0, 0.3, 700))
    assert rms(model.predict(frame[700:]) - truth[700:]) < 0.15


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("period", [7, 7.1])
def test_a_week_is_exactly_seven_days_and_a_period_near_it_is_not(dated, period):
    day = np.arange(200)
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=200) if dated else day})
    y = np.sin(2 * np.pi * day / period) + np.random.default_rng(0).normal(0, 0.3, 200)
    found = rw.AutoRegressor().fit(frame, y).basis_.period
    assert found == pytest.approx(period, abs=0 if period == 7 else 0.02)


def test_the_reported_basis_and_alpha_give_the_same_model():
    rng = np.random.default_rng(1)
    table = rng.random((150, 4))
    y = friedman(table) + rng.normal(size=150)
    model = rw.AutoRegressor().fit(table, y)
    twin = rw.BasisRegressor(model.basis_, alpha=model.alpha_).fit(table, y)
    assert_allclose(twin.predict(table), model.predict(table))
    assert_allclose(twin.stderr_, model.stderr_)
    assert (rw.AutoRegressor().fit(table, y).predict(table) == model.predict(table)).all()


def test_prediction_intervals_cover_new_rows():
    covered = []
    for rng in map(np.random.default_rng, range(15)):
        x = rng.random((1100, 1))
        y = np.exp(-30 * (x[:, 0] - 0.3) ** 2) + rng.normal(0, 0.1, 1100)
        low, high = rw.AutoRegressor().fit(x[:100], y[:100]).predict_interval(x[100:])
        covered.append((low < y[100:]) & (y[100:] < high))
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.parametrize(
    ("model", "reach", "widest"), [(rw.AutoRegressor(), 10, 2), (rw.BasisRegressor(rw.Fourier(1)), 30, 1.1)]
)
@pytest.mark.parametrize("offset", [0, 1e8])
def test_the_band_of_a_found_period_holds_that_of_a_nonlinear_fit(model, reach, widest, offset, tmp_path):
    def wave(x, level, a, b, rate):
        return level + a * np.sin(rate * x) + b * np.cos(rate * x)

    rng = np.random.default_rng(2)
    x, new, yerr = rng.uniform(-10, 10, 200), np.linspace(-30, 30, 50), rng.uniform(0.05, 0.1, 200)
    y = np.sin(x + 1) + rng.normal(0, yerr)
    (_, a, b, rate), covariance = optimize.curve_fit(wave, x, y, [0, 0.5, 0.8, 1], yerr, absolute_sigma=True)
    sin, cos = np.sin(rate * new), np.cos(rate * new)
    slopes = np.array([new**0, sin, cos, new * (a * cos - b * sin)])
    expected = stats.norm.ppf(0.975) * np.sqrt(np.sum(slopes * (covariance @ slopes), axis=0))

    model.fit(x[:, None], y + offset, yerr=yerr).save(tmp_path / "wave.json")
    low, high = rw.load_model(tmp_path / "wave.json").confidence_interval(new[:, None])
    # AutoRegressor also allows for a trend, about which the doubt grows beyond the data.
    assert (high - low > 1.8 * expected).all()
    assert np.median(((high - low) / 2 / expected)[np.abs(new) < reach]) < widest


@pytest.mark.parametrize("bend", [0, 0.4])
def test_the_band_covers_whether_or_not_a_bend_is_too_slight_to_be_chosen(bend):
    hits = []
    for rng in map(np.random.default_rng, range(60)):
        x = rng.uniform(-1, 1, (40, 1))
        truth = 2 * x[:, 0] + bend * x[:, 0] ** 2
        model = rw.AutoRegressor().fit(x, truth + rng.normal(0, 0.4, 40))
        low, high = model.confidence_interval(x)
        hits.append((low < truth) & (truth < high))
    assert 0.92 < np.mean(hits) < 0.98  # The standard error is 0.012.

    far = np.linspace(-30, 30, 50)[:, None]
    (low, high), (lowest, highest) = model.confidence_interval(far), model.predict_interval(far)
    assert (np.diff([lowest, low, model.predict(far), high, highest], axis=0) > -1e-12).all()


def test_the_band_of_a_sawtooth_allows_for_the_overtones_that_were_not_kept():
    hits, new = [], np.linspace(-10, 10, 201)[:, None] + 0.03
    for rng in map(np.random.default_rng, range(8)):
        x = rng.uniform(-10, 10, (100, 1))
        model = rw.AutoRegressor().fit(x, x[:, 0] % 5 / 2.5 + rng.normal(0, 0.4, 100))
        low, high = model.confidence_interval(new)
        hits.append((low < new[:, 0] % 5 / 2.5) & (new[:, 0] % 5 / 2.5 < high))
    assert np.mean(hits) > 0.88


def test_the_band_covers_a_wave_that_too_low_a_degree_takes_for_noise():
    hits = []
    for rng in map(np.random.default_rng, range(25)):
        x = rng.uniform(-10, 10, (30, 1))
        truth = np.sin(x[:, 0])
        low, high = (
            rw.BasisRegressor(rw.Polynomial()).fit(x, truth + rng.normal(0, 0.4, 30)).confidence_interval(x)
        )
        hits.append((low < truth) & (truth < high))
    assert np.mean(hits) > 0.9


def test_a_surface_is_not_drawn_through_few_noisy_rows_in_many_columns():
    noises, hits = [], []
    for rng in map(np.random.default_rng, range(10)):
        table = rng.uniform(-1, 1, (230, 8))
        y = 2 * table[:, 0] + np.tanh(5 * table[:, 1]) + rng.normal(0, 0.4, 230)
        model = rw.AutoRegressor().fit(table[:30], y[:30])
        low, high = model.predict_interval(table[30:])
        noises.append(model.sigma_)
        hits.append((low < y[30:]) & (y[30:] < high))
    assert min(noises) > 0.1
    assert np.mean(hits) > 0.92


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (4, 2), (20, 400)])
def test_few_rows_give_a_finite_model(shape):
    rng = np.random.default_rng(0)
    table, y = rng.normal(size=shape), rng.normal(size=shape[0])
    assert rms(rw.AutoRegressor().fit(table, y).predict(table) - y) <= y.std() + 1e-12


def test_a_long_table_is_chosen_for_on_a_sample_and_fitted_whole():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, (60_000, 1))
    model = rw.AutoRegressor().fit(x, x[:, 0] ** 2 + rng.normal(size=60_000))
    assert model.n_rows_ == 60_000
    assert rms(model.predict(x) - x[:, 0] ** 2) < 0.02


@pytest.mark.parametrize("y", [2 * U, np.abs(U - 310) + np.abs(U - 640)], ids=["line", "kinks"])
def test_the_chosen_basis_holds_plain_numbers(y):
    basis = rw.AutoRegressor().fit(X, y).basis_
    assert "np." not in repr([vars(part) for part in basis.parts])


@pytest.mark.parametrize("width", [1.0, 1.5])
def test_a_peak_far_narrower_than_the_first_knots_is_followed(width):
    x = np.arange(200.0)[:, None]
    truth = 1 + 10 * np.exp(-0.5 * ((x[:, 0] - 120.3) / width) ** 2)
    model = rw.AutoRegressor().fit(x, truth + np.random.default_rng(0).normal(0, 0.1, 200))
    assert_allclose(model.predict(x), truth, atol=0.6)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("curve", [np.reciprocal, np.log, lambda x: x**-0.5])
def test_the_steep_end_of_a_curve_is_neither_noise_nor_an_error(curve, sign):
    x = np.linspace(0.05, 5, 30)
    y = curve(x) + np.random.default_rng(0).normal(0, 0.02, 30)
    model = rw.AutoRegressor().fit(sign * x[:, None], y)
    assert not len(model.outliers_)
    assert_allclose(model.predict(sign * x[:, None]), curve(x), rtol=0.03, atol=0.04)
