"""Each basis against an independent construction, and its formula against its predictions."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline
from sklearn.gaussian_process.kernels import RBF

import ridgewalk as rw

rng = np.random.default_rng(0)
X = rng.uniform(1, 5, (80, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 80)
NEW = rng.uniform(0.5, 6, (30, 2))
BASES = [
    rw.Linear(),
    rw.Polynomial(3, interactions=True),
    rw.Polynomial(22, columns=0),
    rw.Spline(6),
    rw.Fourier(2, 3.0) + rw.Linear(columns=[1]),
    rw.Gaussian(12, 1.5),
    rw.Gaussian(12, [1.0, 2.0], bend=[(1.0, 0.5), None]),
    rw.Functions([np.log, np.sqrt]),
    rw.Step(2, 0.3) + rw.Peak(2, 0.5, 3) + rw.PowerLaw(1, 0.5, -2) + rw.PowerLaw(3, -1, 0.5),
    rw.Interaction(),
]


def least_squares(*columns):
    return np.linalg.lstsq(np.column_stack([np.ones(80), *columns]), Y)[0]


def everything(model):
    return np.append(model.intercept_, model.coef_)


def in_excel(formula, cells):
    """Evaluate a cell formula by translating its few operators."""
    assert formula.startswith("=")
    assert not re.search(r"(^=|[(*+])\s*-[^\s*()]*\^", formula), "Excel reads -a^2 as (-a)^2"
    code = re.sub(r"(?<![<>])=", "==", formula[1:]).replace("^", "**").replace('""', '\\"')
    known = {"SIN": np.sin, "COS": np.cos, "EXP": np.exp, "LN": np.log, "SQRT": np.sqrt, "ASINH": np.arcsinh}
    known |= {"MIN": np.minimum, "MAX": np.maximum, "TANH": np.tanh, "ABS": np.abs}
    return eval(code, {**known, "EXACT": lambda a, b: a == b, **cells})


def test_fourier_and_functions_have_the_plain_coefficients():
    angle = 2 * np.pi * X[:, 0] / 3
    model = rw.BasisRegressor(
        rw.Fourier(2, 3, columns=[0]) + rw.Functions([np.log, lambda x: x**2], columns=[1])
    )
    waves = np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)
    assert_allclose(everything(model.fit(X, Y)), least_squares(*waves, np.log(X[:, 1]), X[:, 1] ** 2))
    assert model.terms_[-2:] == ["log(x1)", "f1(x1)"]


def test_a_spline_is_the_natural_one_through_its_coefficients_and_goes_on_straight():
    knots = [1, 1.5, 2.7, 4, 5]
    model = rw.BasisRegressor(rw.Spline(knots)).fit(X[:, :1], Y)

    assert_allclose(
        everything(model), least_squares(CubicSpline(knots, np.eye(5)[:, 1:], bc_type="natural")(X[:, 0]))
    )
    curve = CubicSpline(knots, model.intercept_ + np.append(0, model.coef_), bc_type="natural")
    assert_allclose(model.predict([[-9], [25]]), [curve(1) - 10 * curve(1, 1), curve(5) + 20 * curve(5, 1)])


def test_the_spline_penalty_on_even_knots_is_the_curvature():
    knots, u = np.linspace(1, 5, 7), (np.arange(6000) + 0.5) / 6000
    cardinal = CubicSpline((knots - 1) / 4, np.eye(7), bc_type="natural")
    A, curvature = cardinal((X[:, 0] - 1) / 4), cardinal(u, 2).T @ cardinal(u, 2) / len(u)

    model = rw.BasisRegressor(rw.Spline(knots), alpha=0.01).fit(X[:, :1], Y)

    assert_allclose(
        model.predict(X[:, :1]), A @ np.linalg.solve(A.T @ A + 0.01 * curvature, A.T @ Y), rtol=1e-5
    )


def test_the_polynomial_penalty_is_as_documented():
    t = (X[:, 0] - X[:, 0].min()) / np.ptp(X[:, 0]) * 2 - 1
    A = np.polynomial.chebyshev.chebvander(t, 5)
    weights = np.linalg.solve(A.T @ A + 2 * np.diag(np.arange(6) ** 2 * A.var(axis=0)), A.T @ Y)
    assert_allclose(
        rw.BasisRegressor(rw.Polynomial(5), alpha=2).fit(X[:, :1], Y).predict(X[:, :1]), A @ weights
    )


def test_gaussians_at_every_row_are_a_gaussian_process():
    kernel = RBF([0.4, 0.7])
    model = rw.BasisRegressor(rw.Gaussian(X, [0.4, 0.7]), alpha=0.1, fit_intercept=False).fit(X, Y)
    assert_allclose(
        model.predict(NEW), kernel(NEW, X) @ np.linalg.solve(kernel(X) + 0.1 * np.eye(80), Y), atol=1e-5
    )
    assert_allclose(model.predict(NEW), kernel(NEW, X) @ model.coef_, atol=1e-9)


@pytest.mark.parametrize("basis", BASES, ids=repr)
@pytest.mark.parametrize(
    "options", [{"alpha": 1e-3}, {"alpha": 0.1, "penalty": "raw"}, {"fit_intercept": False}]
)
@pytest.mark.filterwarnings("ignore:The formula has")
def test_formulas_evaluate_to_predict(basis, options):
    model = rw.BasisRegressor(basis, **options).fit(X, Y)
    expected = pytest.approx(model.predict(NEW), rel=1e-8, abs=1e-8)
    assert eval(model.formula(), {"np": np, "x0": NEW[:, 0], "x1": NEW[:, 1]}) == expected
    assert in_excel(model.formula("excel"), {"A2": NEW[:, 0], "B2": NEW[:, 1]}) == expected


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    "curve",
    [lambda a, b: a / 2 + b, lambda a, b: 3 * np.sin(a) + b, lambda a, b: a * b + 3 * np.cos(a + 2 * b)],
)
def test_formulas_follow_a_damped_trend(curve, side):
    rng = np.random.default_rng(0)
    a, b = rng.exponential(size=200), rng.normal(size=200)
    model = rw.AutoRegressor().fit(np.column_stack([side * a, b]), curve(a, b) + rng.normal(size=200))
    a, b = np.linspace(-40, 40, 300), rng.normal(size=300)
    expected = pytest.approx(model.predict(np.column_stack([a, b])), rel=1e-8, abs=1e-8)
    assert "np.tanh" in model.formula()
    assert eval(model.formula(), {"np": np, "x0": a, "x1": b}) == expected
    with warnings.catch_warnings(action="ignore"):  # A surface may be too long for one cell.
        assert in_excel(model.formula("excel"), {"A2": a, "B2": b}) == expected


@pytest.mark.parametrize(
    "basis", [rw.Linear(), rw.Polynomial(5), rw.Spline(8), rw.Fourier(2, 3.0), rw.Gaussian(8, 1)]
)
def test_formulas_keep_their_digits_on_timestamps(basis):
    x = X[:, :1] + 1.7e9
    model = rw.BasisRegressor(basis).fit(x, Y)
    assert_allclose(eval(model.formula(names=["t"]), {"np": np, "t": x[:, 0]}), model.predict(x), rtol=1e-10)


def test_a_python_formula_does_not_overflow_on_integers():
    x = np.arange(0, 100_000, 5_000)
    model = rw.BasisRegressor(rw.Polynomial(5)).fit(x[:, None], np.sqrt(x))
    assert_allclose(eval(model.formula(), {"x": x}), model.predict(x[:, None]))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
@pytest.mark.parametrize("function", [np.reciprocal, np.square, np.sin])
def test_a_python_formula_takes_functions_of_integers_as_of_floats(function, dtype):
    x = np.arange(1, 200)
    model = rw.BasisRegressor(rw.Functions([function])).fit(x[:, None], function(1.0 * x))
    new = x.astype(dtype)
    assert_allclose(eval(model.formula(), {"np": np, "x": new}), model.predict(new[:, None]))


def test_a_formula_refuses_code_that_it_cannot_spell():
    with pytest.raises(ValueError, match="Python code"):
        rw.BasisRegressor(rw.Functions([lambda x: x])).fit(X, Y).formula()


@pytest.fixture
def frame():
    return pd.DataFrame(
        {
            "dose (mg)": X[:, 0],
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta((X[:, 1] * 1000).round(), "h"),
            "lab": np.resize(["b", "a", 'say "c"'], 80),
            "class": pd.Categorical(np.resize([8, 4, 4, 6], 80), categories=[8, 6, 4, 2]),
        }
    )


def test_dates_are_days_and_categories_are_indicators(frame):
    model = rw.BasisRegressor().fit(frame, Y)

    days = (frame["when"] - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)
    labels = [frame["lab"] == "b", frame["lab"] == 'say "c"', frame["class"] == 6, frame["class"] == 4]
    assert_allclose(everything(model), least_squares(X[:, 0], days, *labels), rtol=1e-6)
    assert model.terms_ == ["dose (mg)", "when", "lab[b]", 'lab[say "c"]', "class[6]", "class[4]"]
    assert "when is in days since 1970-01-01" in model.summary()
    assert "when is in days since 1970-01-01" in model.formula()
    assert_allclose(model.predict(frame.astype({"when": str, "class": str})), model.predict(frame))


def test_formulas_read_dates_and_labels(frame):
    basis = rw.Spline(4) + rw.Interaction(columns=["dose (mg)", "lab"]) + rw.Gaussian(5, 2, columns=[0, 3])
    model = rw.BasisRegressor(basis, alpha=0.1).fit(frame, Y)

    dose, _, lab, level = (frame[name].to_numpy() for name in frame)
    days, serial = (
        (frame["when"] - pd.Timestamp(t)) / pd.Timedelta(days=1) for t in ("1970-01-01", "1899-12-30")
    )
    python = eval(model.formula(), {"np": np, "dose_mg": dose, "when": days, "lab": lab, "class_": level})
    assert_allclose(python, model.predict(frame))
    assert_allclose(
        in_excel(model.formula("excel"), {"A2": dose, "B2": serial, "C2": lab, "D2": level}), python
    )


def test_columns_describe_the_table(frame):
    dose, when, lab, level = rw.BasisRegressor().fit(frame, Y).columns_
    assert (dose.low, dose.high) == (X[:, 0].min(), X[:, 0].max())
    assert abs(when.high - frame["when"].max()) < pd.Timedelta("1ms")
    assert when.low < when.typical < when.high
    assert abs(pd.Series(when.grid(5))[4] - when.high) < pd.Timedelta("1ms")
    assert (lab.kind, lab.grid(), level.typical) == ("category", ["a", "b", 'say "c"'], 4)


def test_time_zones_are_one_clock(frame):
    aware = frame[["when"]].assign(when=frame["when"].dt.tz_localize("UTC"))
    model = rw.BasisRegressor().fit(aware, Y)
    assert_allclose(
        model.predict(aware.assign(when=aware["when"].dt.tz_convert("+09:00"))), model.predict(aware)
    )
    with pytest.raises(ValueError, match="time zone"):
        model.predict(frame[["when"]])


def test_a_penalty_favours_no_label_and_a_new_label_is_the_average(frame):
    renamed = frame[["lab"]].replace({"a": "z"})
    model = rw.BasisRegressor(alpha=20).fit(frame[["lab"]], Y)
    assert_allclose(
        rw.BasisRegressor(alpha=20).fit(renamed, Y).predict(renamed), model.predict(frame[["lab"]])
    )
    with pytest.warns(UserWarning, match="'z', which the fit never saw"):
        assert_allclose(model.predict(renamed)[1], model.predict(frame[["lab"]])[:3].mean())


def test_auto_finds_a_degree_and_a_period():
    x = np.random.default_rng(1).uniform(0, 40, (300, 1))
    noise = np.random.default_rng(2).normal(0, 0.1, 300)
    angle = 2 * np.pi * x[:, 0] / 3.7
    y = (x[:, 0] / 20 - 1) ** 3 * 5 + 0.5 * np.sin(angle) + np.cos(2 * angle) + noise

    trend, waves = rw.BasisRegressor(rw.Polynomial("auto") + rw.Fourier()).fit(x, y).basis_.parts

    assert (trend.degree, waves.harmonics) == (3, 2)
    assert waves.period == pytest.approx(3.7, rel=1e-3)


@pytest.mark.parametrize(
    "basis", [rw.Spline(), rw.Gaussian(), rw.Gaussian(width=0.8), rw.Gaussian(10)], ids=repr
)
def test_auto_sizes_and_widths_reach_the_noise(basis):
    y = Y - X[:, 1]
    model = rw.BasisRegressor(basis).fit(X[:, :1], y)
    assert np.std(model.predict(X[:, :1]) - np.sin(2 * X[:, 0])) < 0.05
    assert_allclose(rw.BasisRegressor(model.basis_).fit(X[:, :1], y).coef_, model.coef_)


def test_a_basis_prints_numpy_numbers_plainly():
    assert repr(rw.Spline(np.int64(5), columns=np.array([1]))) == "Spline(knots=5, columns=[1])"


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_an_auto_width_leaves_predictions_their_digits(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 5, (80, 1))
    model = rw.BasisRegressor(rw.Gaussian(10)).fit(x, np.sin(2 * x[:, 0]) + rng.normal(0, 0.1, 80))
    assert_allclose(model.predict(x + 1e-9), model.predict(x), atol=1e-5)


def test_a_line_is_not_damped_within_a_long_table():
    X = np.random.default_rng(0).normal(size=(500_001, 4))
    model = rw.BasisRegressor(rw.Linear(reach=0.1)).fit(X, X[:, 0])
    farthest = X[[X[:, 0].argmax()]]
    assert model.predict(farthest) == pytest.approx(farthest[0, 0])
