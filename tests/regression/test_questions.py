"""The four questions against closed forms, and monotone splines against a general optimizer."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import CubicSpline
from scipy.optimize import curve_fit, minimize
from scipy.special import sici

import ridgewalk as rw
from ridgewalk.regression.posterior import _pratt_factor

pytestmark = pytest.mark.filterwarnings("error", "ignore::ridgewalk.regression.CollinearityWarning")
x = np.linspace(0, 10, 30)
X, NOISE = x[:, None], np.random.default_rng(0).normal(size=30)
LINE, ARCH = 1 + 2 * x + 0.5 * NOISE, 1 + 0.9 * x - 0.11 * x**2 + 0.1 * NOISE


def fieller(top, bottom, coefficients, covariance, t):
    """The ratio of two combinations, with the bounds at which top - ratio × bottom is just significant."""
    pair = np.array([top, bottom], dtype=float)
    (a, b), V = pair @ coefficients, pair @ covariance @ pair.T
    form = np.outer([a, b], [a, b]) - t**2 * V
    return [a / b, *sorted(np.roots([form[1, 1], -2 * form[0, 1], form[0, 0]]))]


@pytest.mark.parametrize(
    "model", [rw.BasisRegressor(), rw.CurveRegressor("a + b * x")], ids=["basis", "curve"]
)
@pytest.mark.parametrize(("reading", "replicates"), [(9.0, 1), (20.0, 4), (0.8, 1)])
def test_inverse_is_fiellers_interval(model, reading, replicates):
    line = sm.OLS(LINE, sm.add_constant(x)).fit()
    covariance = np.diag([0, 0, line.scale / replicates])
    covariance[:2, :2] = line.cov_params()
    expected = fieller([-1, 0, 1], [0, 1, 0], [*line.params, reading], covariance, stats.t.ppf(0.95, 28))
    assert_allclose(
        model.fit(X, LINE).inverse(reading, replicates=replicates, level=0.9), expected, rtol=1e-8
    )


def test_inverse_takes_each_readings_own_precision():
    line = sm.WLS(LINE, sm.add_constant(x), np.full(30, 4.0)).fit()
    found = rw.BasisRegressor().fit(X, LINE, yerr=0.5).inverse([9, 9], yerr=[0, 2], replicates=4)
    for own, variance in zip(np.transpose(found), [0, 1], strict=True):
        covariance = np.diag([0.0, 0, variance])
        covariance[:2, :2] = line.normalized_cov_params
        assert_allclose(
            own, fieller([-1, 0, 1], [0, 1, 0], [*line.params, 9], covariance, stats.norm.ppf(0.975))
        )
    model = rw.BasisRegressor().fit(X, LINE, 1 / (1 + x))
    _, low, high = model.inverse(9, sample_weight=0.2)
    assert_allclose(np.diag(np.flip(model.predict_interval([[low], [high]], sample_weight=0.2), 0)), 9)


@pytest.mark.parametrize(
    "model",
    [rw.BasisRegressor(rw.Polynomial(2)), rw.CurveRegressor("h - c * (x - m)**2")],
    ids=["basis", "curve"],
)
def test_slope_area_and_peak_of_a_parabola(model):
    exact, model = sm.OLS(ARCH, np.vander(x, 3, increasing=True)).fit(), model.fit(X, ARCH)

    def expected(weights):
        test = exact.t_test(weights)
        return [test.effect, *test.conf_int().T]

    assert_allclose(
        model.derivative([[0], [7], [30]]), expected([[0, 1, 0], [0, 1, 14], [0, 1, 60]]), rtol=1e-7
    )
    assert_allclose(model.integral(1, 4), np.ravel(expected([3, 7.5, 21])), rtol=1e-8)
    assert model.integral(4, 1)[0] == pytest.approx(-model.integral(1, 4)[0])
    top = fieller([0, -1, 0], [0, 0, 2], exact.params, exact.cov_params(), stats.t.ppf(0.975, 27))
    assert_allclose(model.peak(), top, rtol=1e-7)
    assert_allclose(model.fit(X, -ARCH).peak(lowest=True), top, rtol=1e-7)


def test_inverse_refuses_and_says_where():
    model = rw.BasisRegressor(rw.Polynomial(2)).fit(X, 25 - (x - 5) ** 2)
    with pytest.raises(ValueError, match=r"16 in row 0.* more than once, at x = 2 and 8"):
        model.inverse([16, 30])
    with pytest.raises(ValueError, match="never reaches it: for x from 0 to 10 it lies between"):
        model.inverse(30)
    with pytest.raises(ValueError, match="only at -1 and 11"):
        model.inverse(-11)
    assert_allclose(model.inverse([16, 30, -11], within=(5, np.inf), strict=False)[0], [8, np.nan, 11])


def test_a_slope_that_may_be_zero_leaves_the_interval_open():
    model = rw.BasisRegressor().fit(X, NOISE - np.polyval(np.polyfit(x, NOISE, 1), x) + 0.01 * x)
    assert model.inverse(0.05) == (pytest.approx(5), -np.inf, np.inf)
    with pytest.raises(ValueError, match="no peak from 0 to 10: it is highest at 10"):
        model.peak()


def test_a_second_summit_that_may_be_as_high_widens_the_peak():
    y = np.cos(2 * np.pi * (x - 2.5) / 5) + 0.1 * NOISE
    _, low, high = rw.BasisRegressor(rw.Spline(10)).fit(X, y).peak()
    assert 2 < low < 2.5 and 7.5 < high < 8


def test_a_decay_has_its_half_life_and_its_area_to_infinity():
    y = 5 * np.exp(-0.3 * x + 0.05 * NOISE)
    (a, k), covariance = curve_fit(lambda x, a, k: np.log(a) - k * x, x, np.log(y), [5, 0.3], xtol=1e-14)
    gradient = np.array([1 / k, -a / k**2])
    half = stats.t.ppf(0.975, 28) * np.sqrt(gradient @ covariance @ gradient)
    for model in rw.BasisRegressor(transform="log"), rw.CurveRegressor("a * exp(-k * x)", transform="log"):
        assert_allclose(model.fit(X, y).integral(0, np.inf), a / k + half * np.array([0, -1, 1]), rtol=1e-6)
        assert model.inverse(a / 2, yerr=0)[0] == pytest.approx(np.log(2) / k)
        assert model.derivative([[0]])[0] == pytest.approx(-a * k)
    with pytest.raises(ValueError, match="does not fall to zero"):
        rw.CurveRegressor("exponential").fit(X, y + 1).integral(0, np.inf)


@pytest.mark.parametrize(
    "model",
    [rw.BasisRegressor(rw.Functions([np.log])), rw.CurveRegressor("a + b * log(x)")],
    ids=["basis", "curve"],
)
def test_a_curve_on_a_log_scale_is_followed_to_the_edge_of_its_domain(model):
    doses = np.geomspace(1e-9, 1e-2, 30)
    model.fit(doses[:, None], 2 * np.log(doses))
    assert_allclose(model.derivative(doses[:, None])[0], 2 / doses, rtol=1e-7)
    assert_allclose(model.inverse(2 * np.log(doses))[0], doses, rtol=1e-9)
    assert model.integral(0, 1)[0] == pytest.approx(-2)
    with pytest.raises(ValueError, match="undefined"):
        model.integral(-1, 1)


def test_other_columns_are_held_where_the_user_says():
    days = pd.date_range("2024-01-01", periods=30, tz="UTC")
    table = pd.DataFrame({"lot": ["a", "b"] * 15, "day": days, "heat": NOISE})
    model = rw.BasisRegressor().fit(table, 2.0 * np.arange(30) + 10 * (table.lot == "b") + NOISE)
    found = model.inverse([21, 21], at={"lot": ["a", "b"], "heat": 0})[0]
    assert list(found.round("s")) == list(pd.to_datetime(["2024-01-11 12:00", "2024-01-06 12:00"], utc=True))
    assert model.integral(days[0], days[3], at={"lot": "b", "heat": 1})[0] == pytest.approx(42)
    assert_allclose(model.derivative(table, "heat")[0], 1)
    with pytest.raises(ValueError, match=r"at=\{'lot': ..., 'heat': ...\}"):
        model.inverse(21)
    assert_allclose(model.derivative(table)[0], 2)
    with pytest.raises(ValueError, match="holds labels"):
        model.derivative(table, "lot")


def test_a_slope_is_along_a_column_that_the_formula_uses():
    table = pd.DataFrame({"well": np.arange(30), "t": x})
    model = rw.CurveRegressor("a * t**2").fit(table, 3 * x**2)
    assert_allclose(model.derivative(table)[0], 6 * x, atol=1e-7)


def test_each_target_is_answered():
    model = rw.BasisRegressor(rw.Polynomial(2)).fit(
        X, pd.DataFrame({"u": x * (8 - x), "v": x * (30 - 5 * x)})
    )
    assert_allclose(model.peak()[0], [4, 3])
    assert_allclose(model.derivative([[1]])[0], [[6, 20]])
    assert model.inverse(25, target="v", within=(0, 3))[0] == pytest.approx(1)
    with pytest.raises(ValueError, match="which target"):
        model.inverse(25)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": np.nan}, "NaN"),
        ({"y": [[1, 2]]}, "shape"),
        ({"y": 5, "yerr": -1}, "negative"),
        ({"y": 5, "replicates": 0.5}, "whole number"),
        ({"y": 5, "level": 95}, "between 0 and 1"),
        ({"y": 5, "within": (3, 1)}, "low < high"),
    ],
)
def test_bad_questions_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        rw.BasisRegressor().fit(X, LINE).inverse(**options)


def test_a_smoothers_slope_is_covered_as_often_as_it_says():
    rng, dense, held = np.random.default_rng(1), np.linspace(0, 10, 80), []
    for _ in range(60):
        model = rw.BasisRegressor(rw.Spline(20), alpha="auto")
        _, low, high = model.fit(dense[:, None], np.sin(dense) + rng.normal(0, 0.1, 80)).derivative(X[2:-2])
        held.append((low < np.cos(x[2:-2])) & (np.cos(x[2:-2]) < high))
    assert 0.93 < np.mean(held) < 0.97


def test_a_splines_interval_holds_the_initial_rate():
    rng, held = np.random.default_rng(2), []
    for _ in range(60):
        y = 1 - np.exp(-x / 2) + rng.normal(0, 0.01, 30)
        _, low, high = rw.BasisRegressor(rw.Spline(12), alpha="auto").fit(X, y).derivative([[0]])
        held.append(low[0] < 0.5 < high[0])
    assert np.mean(held) > 0.85


def test_the_automatic_model_answers_too():
    model = rw.AutoRegressor().fit(X, np.sin(x / 3) + 0.01 * NOISE)
    for (_, low, high), truth in [
        (model.peak(), 1.5 * np.pi),
        (model.inverse(np.sin(1 / 3), within=(0, 4)), 1),
        (model.integral(0, 9), 3 * (1 - np.cos(3))),
        (model.derivative([[3]]), np.cos(1) / 3),
    ]:
        assert low < truth < high < low + 0.5


STEP = 3 * np.tanh(2 * (x - 5)) + 0.3 * NOISE


def test_a_monotone_spline_is_the_best_one():
    knots = np.linspace(0, 10, 8)
    spline = CubicSpline(knots, np.eye(8), bc_type="natural")
    A, slopes = spline(x), spline(np.linspace(0, 10, 500), 1)
    rising = {"type": "ineq", "fun": lambda w: slopes @ w, "jac": lambda w: slopes}
    best = minimize(lambda w: np.sum((A @ w - STEP) ** 2), knots, constraints=rising, tol=1e-12)
    model = rw.BasisRegressor(rw.Spline(knots, monotone="increasing")).fit(X, STEP)
    assert best.fun <= np.sum((model.predict(X) - STEP) ** 2) < 1.01 * best.fun
    assert model.rmse_ == pytest.approx(np.sqrt(np.mean((model.predict(X) - STEP) ** 2)))
    parts = rw.BasisRegressor(rw.Spline(knots, monotone="increasing"))
    assert_allclose(
        parts.partial_fit(X[::2], STEP[::2]).partial_fit(X[1::2], STEP[1::2]).coef_, model.coef_, atol=1e-12
    )


@pytest.mark.parametrize("knots", ["auto", 25, np.linspace(-5, 15, 30)], ids=["auto", "many", "beyond"])
@pytest.mark.parametrize(
    "options",
    [{}, {"alpha": "auto", "robust": True, "transform": "log"}, {"alpha": 0.1, "penalty": "raw"}],
    ids=str,
)
def test_a_monotone_spline_never_turns(knots, options, tmp_path):
    rw.BasisRegressor(rw.Spline(knots, monotone="decreasing"), **options).fit(X, 5 - STEP).save(
        tmp_path / "m"
    )
    model = rw.load_model(tmp_path / "m")
    assert model.basis_.monotone == "decreasing"
    assert np.diff(model.predict(np.linspace(-10, 20, 3000)[:, None])).max() < 1e-10
    assert model.inverse(5)[0] == pytest.approx(5, abs=0.3)


def test_the_area_between_equal_limits_is_zero():
    assert rw.BasisRegressor().fit(X, LINE).integral(2, 2) == (0, 0, 0)


@pytest.mark.parametrize("given", ["yerr", "sample_weight"])
@pytest.mark.parametrize(
    "model",
    [rw.BasisRegressor(), rw.CurveRegressor("a + b * x", start=[1, 2], transform="log")],
    ids=["basis", "log curve"],
)
def test_a_reading_is_as_precise_as_the_standards_of_its_size(model, given, tmp_path):
    doses = np.repeat(np.geomspace(0.1, 100, 10), 3)
    y, readings = (0.1 + 2 * doses) * (1 + 0.03 * NOISE), np.array([0.8, 10.0, 150.0])
    stated = {"yerr": lambda y: 0.01 + 0.03 * y, "sample_weight": lambda y: y**-2.0}[given]
    model.fit(doses[:, None], y, **{given: stated(y)}).save(tmp_path / "model.json")
    _, low, high = rw.load_model(tmp_path / "model.json").inverse(readings, replicates=2)
    _, least, most = model.inverse(readings, replicates=2, **{given: stated(readings)})
    # The average row would make the widths wrong by factors of up to a hundred.
    assert_allclose(high - low, most - least, rtol=0.15)


@pytest.mark.parametrize("given", ["yerr", "sample_weight"])
@pytest.mark.parametrize("model", [rw.BasisRegressor(), rw.AutoRegressor(), rw.CurveRegressor("a + b * x")])
def test_a_new_row_is_as_precise_as_the_fitted_rows_at_its_level(model, given):
    rng = np.random.default_rng(0)
    doses, new = rng.uniform(0, 100, (200, 1)), np.array([[2.0], [20], [95]])
    y = (1 + 2 * doses[:, 0]) * rng.normal(1, 0.03, 200)
    stated = {"yerr": lambda y: 0.03 * y, "sample_weight": lambda y: y**-2.0}[given]
    low, high = model.fit(doses, y, **{given: stated(y)}).predict_interval(new)
    assert_allclose(high - low, 2 * 1.96 * 0.03 * (1 + 2 * new[:, 0]), rtol=0.3)


def test_batches_state_the_precision_that_one_table_would():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": np.resize([1.0, 3, 10, 30], 4000), "lot": np.repeat(["b", "a"], 2000)})
    y = (table.dose + 5 * (table.lot == "a")) * rng.normal(1, 0.03, 4000)
    whole, parts = rw.BasisRegressor().fit(table, y, y**-2.0), rw.BasisRegressor()
    for rows in np.split(np.arange(4000), [1, 700, 2000, 3999]):
        parts.partial_fit(table.iloc[rows], y[rows], y[rows] ** -2.0)
    low, high = parts.predict_interval(table)
    assert_allclose([low, high], whole.predict_interval(table))
    for level in y < 2, y > 20:
        assert 0.93 < ((low < y) & (y < high))[level].mean() < 0.97


def test_weights_that_ignore_the_level_leave_a_new_row_as_precise_as_the_average():
    yerr = np.random.default_rng(1).uniform(0.2, 2, 30)
    model = rw.BasisRegressor().fit(X, LINE, yerr=yerr)
    assert_allclose(model.predict_interval(X), model.predict_interval(X, yerr=np.sqrt(np.mean(yerr**2))))


def test_a_constant_yerr_stays_constant_under_a_logarithm():
    model = rw.BasisRegressor(transform="log").fit(X, np.exp(x / 2) + 0.05 * NOISE, yerr=0.05)
    assert_allclose(model.predict_interval(X), model.predict_interval(X, yerr=0.05))


@pytest.mark.parametrize(
    ("power", "limits"), [(-1.05, (1, np.inf)), (-1.3, (np.inf, 1)), (-0.5, (0, 1)), (-0.95, (0, 1))]
)
def test_the_slow_tail_and_the_weak_pole_of_a_power_law_have_their_area(power, limits):
    model = rw.CurveRegressor("power", start={"b": -1}).fit(X + 1, 3 * (x + 1) ** power + 1e-4 * NOISE)
    (a, b), sign = model.coef_, np.sign(limits[1] - limits[0])
    gradient = np.array([1, -a / (b + 1)]) / abs(b + 1)
    half = stats.t.ppf(0.975, 28) * np.sqrt(gradient @ model.covariance_ @ gradient)
    value, low, high = model.integral(*limits)
    assert_allclose([value, high - low], [sign * a / abs(b + 1), 2 * half], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "limits"),
    [
        ("a / x", (1, np.inf)),
        ("a / x", (0, 1)),
        ("a / x**2", (-1, 0)),
        ("a / x**0.99", (1, np.inf)),
        ("a / (x * log(x + 1))", (1, np.inf)),
        ("a * sin(x)", (0, np.inf)),
        ("a / abs(x - 0.3)", (0, 1)),
        ("a / (x - 0.3)", (0, 1)),
    ],
)
def test_an_area_that_does_not_converge_is_refused(formula, limits):
    with pytest.raises(ValueError, match="cannot be found"):
        rw.CurveRegressor(formula).fit(X + 1, LINE).integral(*limits)


def test_a_finite_limit_counts_however_far_it_lies():
    assert rw.CurveRegressor("a / x").fit(X + 1, 1 / (x + 1)).integral(1, 1e20)[0] == pytest.approx(
        np.log(1e20)
    )
    assert rw.CurveRegressor("a / x**2").fit(X + 1, (x + 1) ** -2).integral(1e20, None)[
        0
    ] * 1e20 == pytest.approx(1)


def test_a_wave_that_rings_long_after_the_data_has_its_area():
    model = rw.CurveRegressor("a * exp(-x / 200) * sin(5 * x)").fit(X, np.exp(-x / 200) * np.sin(5 * x))
    assert model.integral(0, np.inf)[0] == pytest.approx(5 / (25 + 200.0**-2), rel=1e-4)


def test_a_range_may_be_open_at_either_end():
    model = rw.BasisRegressor(rw.Polynomial(2)).fit(X, ARCH)
    bell = rw.CurveRegressor("h * exp(-(x - m)**2)", start=[1, 4]).fit(
        X, np.exp(-((x - 4) ** 2)) + NOISE / 50
    )
    for within in (0, np.inf), (None, None), (None, 9):
        assert_allclose(model.peak(within=within), model.peak())
        assert bell.peak(within=within)[0] == pytest.approx(bell.params_["m"])
    with pytest.raises(ValueError, match="more than once"):
        model.inverse(2, within=(None, None))
    assert bell.integral(None, None)[0] == pytest.approx(bell.params_["h"] * np.pi**0.5)
    days = pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(x, "D")})
    found = rw.BasisRegressor().fit(days, x).inverse(31, within=("2024-01-01", np.inf))[0]
    assert found.round("s") == pd.Timestamp("2024-02-01")


def test_a_pole_is_neither_a_crossing_nor_a_peak():
    odd = rw.CurveRegressor("a / (x - b)", start=[1, 4.99]).fit(X, 1 / (x - 4.99))
    assert_allclose(odd.inverse([1, 0.01, -0.5], strict=False)[0], [5.99, np.nan, 2.99])
    even = rw.CurveRegressor("a / (x - b)**2", start=[1, 4.99]).fit(X, 1 / (x - 4.99) ** 2)
    for model in odd, even:
        with pytest.raises(ValueError, match=r"a pole near 4\.99"):
            model.peak()


@pytest.mark.parametrize(
    ("formula", "y", "skipped", "reached", "place"),
    [
        ("a * x + b * (x > 5)", x + 3 * (x > 5), 6.5, 9, 6),
        ("a * x + b * sqrt(abs(x - 5) - 0.1)", x, 5, 6, 6),
    ],
    ids=["jump", "undefined"],
)
def test_a_reading_in_a_gap_of_the_curve_is_refused(formula, y, skipped, reached, place):
    model = rw.CurveRegressor(formula, start=[1, 1]).fit(X, y)
    assert_allclose(model.inverse([skipped, reached], strict=False)[0], [np.nan, place])


def test_a_steep_or_sharp_curve_is_no_jump_or_pole():
    steep = rw.CurveRegressor("a * tanh((x - 5.001) * 1e5)").fit(X, np.sign(x - 5))
    assert steep.inverse(0.5)[0] == pytest.approx(5.001 + np.arctanh(0.5) / 1e5, abs=1e-10)
    sharp = rw.CurveRegressor("a / (1e-10 + (x - 5.001)**2)").fit(X, 1 / (x - 5.001) ** 2)
    assert sharp.peak()[0] == pytest.approx(5.001, abs=1e-7)


@pytest.mark.parametrize("width", [1.0, 0.01])
def test_a_line_far_narrower_than_the_range_has_its_peak_and_its_area(width):
    x = np.r_[np.linspace(0, 10_000, 100), 3333 + width * np.linspace(-5, 5, 60)]
    y = 5 * np.exp(-0.5 * ((x - 3333) / width) ** 2) + np.exp(-0.5 * ((x - 7000) / 300) ** 2)
    y += np.random.default_rng(0).normal(0, 1e-4, len(x))
    formula = "a * exp(-0.5 * ((x - m) / s)**2) + b * exp(-0.5 * ((x - n) / t)**2)"
    model = rw.CurveRegressor(formula, start={"m": 3333, "s": width, "n": 7000, "t": 300}).fit(x[:, None], y)
    assert model.peak()[0] == pytest.approx(3333, abs=width / 100)
    assert model.integral(0, 4000)[0] == pytest.approx(5 * width * np.sqrt(2 * np.pi), rel=1e-3)


@pytest.mark.parametrize(("decay", "rate"), [(0.02, 4.0), (0.003, 7.0)])
def test_an_area_that_nearly_cancels_keeps_its_digits(decay, rate):
    model = rw.CurveRegressor("a * exp(-k * x) * cos(w * x)", start=[1, decay, rate])
    model.fit(X, np.exp(-decay * x) * np.cos(rate * x))
    assert model.integral(0, np.inf)[0] == pytest.approx(decay / (decay**2 + rate**2), rel=1e-4)


@pytest.mark.parametrize(("hill", "slope"), [(0.5, None), (0.9, None), (1, 0.5), (2.5, 0)])
def test_a_slope_at_a_cusp_is_refused(hill, slope):
    model = rw.CurveRegressor("c + a * x**n / (2**n + x**n)", start={"n": hill})
    model.fit(X, 1 + x**hill / (2**hill + x**hill))
    if slope is None:
        with pytest.raises(ValueError, match="slope at 0 cannot be found"):
            model.derivative(X)
    else:
        assert model.derivative(X)[0][0] == pytest.approx(slope, abs=1e-6)


def test_readings_and_their_errors_in_different_orders_are_refused():
    model, readings = rw.BasisRegressor().fit(X, LINE, yerr=0.5), pd.Series([4.0, 9.0])
    with pytest.raises(ValueError, match=r"yerr\.loc\[y\.index\]"):
        model.inverse(readings, yerr=readings[::-1] / 10)
    with pytest.raises(ValueError, match=r"yerr\.loc\[X\.index\]"):
        model.predict_interval(readings.to_frame(), yerr=readings[::-1] / 10)


@pytest.mark.parametrize("ratio", [0, 0.1, 0.6, 1])
def test_an_interval_that_is_stretched_to_hold_a_surer_estimate_keeps_its_level(ratio):
    surer, further = np.random.default_rng(0).normal(size=(2, 200_000))
    value = np.sqrt(ratio + 1e-12) * surer
    centre, half = value + np.sqrt(1 - ratio) * further, 1.96 * _pratt_factor(np.array(ratio), 0.95)
    held = (np.minimum(centre - half, value) < 0) & (np.maximum(centre + half, value) > 0)
    assert held.mean() == pytest.approx(0.95, abs=0.003)


def test_a_sinc_function_has_its_area_and_a_pole_has_none():
    sinc = rw.CurveRegressor("a * sin(x - m) / (x - m)", start=[1, 4]).fit(X, np.sinc((x - 4) / np.pi))
    assert sinc.integral(0, 10)[0] == pytest.approx(sici(4)[0] + sici(6)[0])
    with pytest.raises(ValueError, match="cannot be found"):
        rw.CurveRegressor("a / (x - m)", start=[1, 4]).fit(X, 1 / (x - 4)).integral(0, 10)
