import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeCV

import ridgewalk as rw

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-3, 3, (40, 1))
Y = X[:, 0] ** 2 + RANDOM.normal(size=40)
TABLE = pd.DataFrame(
    {
        "small": RANDOM.random(40),
        r"$\big{$": X[:, 0],
        "kind": RANDOM.choice(["$a^$", "b"], 40),
        "day": pd.date_range("2024-01-01", periods=40, tz="Asia/Tokyo"),
    }
)
YIELD = pd.Series(5 * X[:, 0] + 2 * (TABLE["kind"] == "b") + 0.01 * RANDOM.normal(size=40), name="yield $%$")


def line(ax, label):
    return next(line for line in ax.lines if line.get_label() == label)


def test_fit_draws_the_data_the_curve_and_both_bands():
    model = rw.BasisRegressor(rw.Polynomial(2)).fit(X, Y)
    ax = rw.plot.fit(model, X, Y, level=0.9)
    assert_allclose(line(ax, "data").get_xydata(), np.column_stack([X, Y]))
    x, curve = line(ax, "fit").get_data()
    assert_allclose(curve, np.polyval(np.polyfit(X[:, 0], Y, 2), x))
    bands = {band.get_label(): band.get_paths()[0].vertices[:, 1].max() for band in ax.collections}
    assert bands == {
        "90% for the fit": pytest.approx(model.confidence_interval(x[:, None], 0.9)[1].max()),
        "90% for new data": pytest.approx(model.predict_interval(x[:, None], 0.9)[1].max()),
    }


@pytest.mark.parametrize("draw", [rw.plot.fit, rw.plot.residuals])
def test_gross_errors_are_crossed_out(draw):
    y = Y + 50 * (np.arange(40) == 7)
    model = rw.BasisRegressor(rw.Polynomial(2), robust=True).fit(X, y)
    assert line(draw(model, X, y, outliers=model.outliers_), "set aside").get_xdata() == X[7]
    with pytest.raises(ValueError, match="positions below 40"):
        draw(model, X, y, outliers=[40])


def test_residuals_are_observed_minus_predicted():
    ax = rw.plot.residuals(rw.BasisRegressor().fit(X, Y), X, Y)
    expected = Y - np.polyval(np.polyfit(X[:, 0], Y, 1), X[:, 0])
    assert_allclose(line(ax, "residuals").get_xydata(), np.column_stack([X, expected]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [["day"], ["kind"], [r"$\big{$"], list(TABLE)])
def test_any_columns_are_drawn_under_their_own_names(columns):
    model = rw.BasisRegressor().fit(TABLE[columns], YIELD)
    for ax in (
        rw.plot.fit(model, TABLE[columns], YIELD, yerr=0.1),
        rw.plot.residuals(model, TABLE[columns], YIELD),
    ):
        ax.figure.draw_without_rendering()
        assert "yield $%$" in ax.get_ylabel()
        assert ax.get_xlabel().startswith(columns[0] if len(columns) == 1 else "predicted")


def test_dates_lie_where_they_belong():
    days = TABLE[["day"]].apply(lambda column: column.dt.tz_localize(None))
    ax = rw.plot.fit(rw.BasisRegressor().fit(days, YIELD), days, YIELD)
    assert (line(ax, "data").get_xdata() == days["day"].to_numpy()).all()
    assert line(ax, "fit").get_xdata()[-1] == np.datetime64("2024-02-09")


def test_a_column_that_spans_decades_gets_a_log_axis():
    doses = np.logspace(-3, 2, 40)[:, None]
    ax = rw.plot.fit(rw.BasisRegressor(rw.Functions([np.log])).fit(doses, Y), doses, Y)
    assert ax.get_xscale() == "log" and np.sum(line(ax, "fit").get_xdata() < 0.01) > 100
    assert rw.plot.fit(rw.BasisRegressor().fit(X + 3.001, Y)).get_xscale() == "linear"


def test_a_fit_through_every_point_has_no_band():
    ax = rw.plot.fit(rw.BasisRegressor().fit(X[:2], Y[:2]), X[:2], Y[:2])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["data", "fit"]


def test_effects_come_largest_first_on_one_scale():
    panels = rw.plot.effects(rw.BasisRegressor().fit(TABLE, YIELD))
    panels[0].figure.draw_without_rendering()
    assert [ax.get_xlabel() for ax in panels[:2]] == [r"$\big{$", "kind"]
    assert len({ax.get_ylim() for ax in panels}) == 1
    assert panels[0].figure.get_supylabel() == YIELD.name and not any(ax.get_ylabel() for ax in panels)
    assert np.polyfit(*line(panels[0], "fit").get_data(), 1)[0] == pytest.approx(5, abs=0.01)
    assert np.diff(line(panels[1], "fit").get_ydata()) == pytest.approx(2, abs=0.02)


def test_one_of_several_targets():
    targets = pd.DataFrame({"up": X[:, 0], "down": -X[:, 0] + 0.01 * Y})
    ax = rw.plot.fit(rw.BasisRegressor().fit(X, targets), X, targets, target="down")
    assert ax.get_ylabel() == "down" and np.all(np.diff(line(ax, "fit").get_ydata()) < 0)


def test_alpha_path_is_the_leave_one_out_error():
    alphas = [100.0, 0.1, 10.0]
    ax = rw.plot.alpha_path(rw.BasisRegressor(alpha=alphas, penalty="raw").fit(X, Y))
    squares = RidgeCV(sorted(alphas), store_cv_results=True).fit(X, Y).cv_results_
    assert_allclose(
        ax.lines[0].get_xydata(), np.column_stack([sorted(alphas), np.sqrt(squares.mean(axis=0))])
    )
    assert ax.get_xscale() == "log"
    assert rw.plot.alpha_path(rw.BasisRegressor(alpha=[0, 1]).fit(X, Y)).get_xlim()[0] <= 0


def test_bad_input_is_named():
    model, wide = rw.BasisRegressor().fit(X, Y), rw.BasisRegressor().fit(TABLE, YIELD)
    for call, error, message in [
        (lambda: rw.plot.fit(rw.BasisRegressor()), NotFittedError, "fit"),
        (lambda: rw.plot.fit(RidgeCV()), TypeError, "BasisRegressor"),
        (lambda: rw.plot.fit(model, X, Y[1:]), ValueError, "40 rows"),
        (lambda: rw.plot.fit(wide), ValueError, "effects"),
        (lambda: rw.plot.fit(model, target=1), ValueError, "no target 1"),
        (lambda: rw.plot.effects(wide, "smal"), ValueError, "'small'"),
        (lambda: rw.plot.alpha_path(model), ValueError, "only one penalty"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.filterwarnings("error")
def test_each_label_of_a_category_gets_its_own_curve_and_residuals():
    table = TABLE[["kind", r"$\big{$"]]
    model = rw.BasisRegressor().fit(table, YIELD)
    ax, lower = rw.plot.fit(model, table, YIELD), rw.plot.residuals(model, table, YIELD)
    ax.figure.draw_without_rendering()
    curves = [each for each in ax.lines if each.get_label().endswith("fit")]
    for curve, kind, offset in zip(curves, ["$a^$", "b"], [0, 2], strict=True):
        assert_allclose(curve.get_ydata(), 5 * curve.get_xdata() + offset, atol=0.02)
        for dots in line(ax, f" kind: {kind}"), line(lower, f" kind: {kind}"):
            assert_allclose(dots.get_xdata(), X[TABLE["kind"] == kind, 0])
            assert dots.get_color() == curve.get_color()
