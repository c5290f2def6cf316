import csv
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import ridgewalk as rw


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def calibration(cli):
    return pd.read_csv("calibration.csv", skiprows=[0, 1, 3]).dropna()


def test_fit_matches_polyfit_and_names_the_dropped_row(cli, calibration):
    found = cli("fit calibration.csv --y Voltage --x temperature --basis polynomial --degree 2 --json").json
    x, y = calibration.temperature, calibration.voltage
    expected = np.polyfit(x, y, 2)
    assert_allclose([*found["coef"][::-1], found["intercept"]], expected, rtol=1e-9)
    assert_allclose(found["rmse"], np.sqrt(np.mean((np.polyval(expected, x) - y) ** 2)))
    assert_allclose(found["y_mean"], y.mean())
    assert (found["rows_used"], found["rows_dropped"]) == (20, 1)
    assert found["dropped"] == [{"line": 17, "reason": "Voltage has no value"}]
    assert found["loo_rmse"] > found["rmse"]


def test_fit_prints_a_formula_errors_and_dropped_rows(cli, calibration):
    out = cli("fit calibration.csv --y voltage --yerr error --degree 2").out
    assert "line 17: voltage has no value" in out and "χ²" in out and "std. error" in out
    x = calibration.temperature
    expected = np.polyval(np.polyfit(x, calibration.voltage, 2, w=1 / calibration.error), x)
    assert_allclose(eval(out.splitlines()[-1].removeprefix("voltage = "), {"temperature": x}), expected)


def test_with_no_basis_fit_chooses_one_and_draws_it(cli):
    found = cli("fit calibration.csv --y voltage --x temperature --save m.json --plot fit.png --json").json
    assert isinstance(rw.load_model("m.json"), rw.AutoRegressor)
    assert found["loo_rmse"] < 0.06  # A line has 0.15.
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_predict_matches_statsmodels_and_keeps_a_row_it_cannot_use(cli, calibration):
    cli("fit calibration.csv --y voltage --x temperature --basis linear --save m.json")
    Path("new.csv").write_text("TEMPERATURE;note\n12,5;a\nwarm;b\n300;c\n")
    output = cli("predict m.json new.csv --level 0.9 --keep note")
    oracle = sm.OLS(calibration.voltage, sm.add_constant(calibration.temperature)).fit()
    expected = oracle.get_prediction([[1, 12.5], [1, 300]]).summary_frame(alpha=0.1)
    first, unusable, last = rows_of(output.out)
    found = [[float(row[name]) for name in ("prediction", "low", "high")] for row in (first, last)]
    assert_allclose(found, expected[["mean", "obs_ci_lower", "obs_ci_upper"]])
    assert (unusable["note"], unusable["prediction"]) == ("b", "")
    assert "line 3: temperature is 'warm'" in output.err and "outside the fitted 0 to 200" in output.err
    curve = cli("predict m.json new.csv --level 0.9 --confidence --json").json
    assert_allclose(curve["low"][::2], expected["mean_ci_lower"])
    assert cli("predict m.json new.csv --json").json["prediction"] == [found[0][0], None, found[1][0]]


def test_dates_and_labels_work_as_inputs_in_any_spelling(cli):
    days = pd.date_range("2024-01-01", periods=30, freq="3D")
    rows = [f"{day:%d/%m/%Y},{'=AB'[n % 3]}x,{6 * n + 10 * (n % 3)}\n" for n, day in enumerate(days)]
    Path("log.csv").write_text("date,site,level\n" + "".join(rows))
    cli("fit log.csv --y level --basis linear --save m.json")
    Path("new.csv").write_text("Site,Date\nax,11 Jan 2024\n'=x,2024-01-02 12:00\nBx,45293\nCx,2024-01-01\n")
    output = cli("predict m.json new.csv")
    rows = rows_of(output.out)
    assert_allclose([float(row["prediction"]) for row in rows[:3]], [30, 3, 22], atol=1e-7)
    assert rows[1]["site"] == "'=x"
    assert "line 5: site is 'Cx', not one of" in output.err


def test_default_inputs_leave_out_names_notes_and_constants(cli):
    rows = "".join(f"{n},S{n},{n * n},7,{'odd' * (n == 3)},{2 * n * n}\n" for n in range(9))
    Path("t.csv").write_text(",sample,x,lab,note,y\n" + rows)
    output = cli("fit t.csv --y y --basis linear --json")
    assert (output.json["x"], output.json["rows_used"]) == (["x"], 9)
    assert all(name in output.err for name in ("column 1", "sample", "lab", "note"))


def test_control_characters_in_a_file_do_not_reach_the_terminal(cli):
    Path("t.csv").write_text("x\x1b]0;t\x07,y\n1,2\n2,\x1b[2J\x9bhm\n3,5\n4,6\n", encoding="utf-8")
    output = cli("fit t.csv --y y --basis linear")
    assert not set(output.out + output.err) & set("\x1b\x07\x9b")
    assert "line 3" in output.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit nothing.csv --y y", "nothing.csv: No such file"),
        ("fit calibration.csv --y volts", "Did you mean 'voltage'"),
        ("fit calibration.csv --y voltage --x voltage", "column of its own"),
        ("fit past.csv --y operator", "line 2: 'operator' holds labels"),
        ("fit calibration.csv --y voltage --basis cubic", "no basis 'cubic'"),
        ("fit calibration.csv --y voltage --basis spline --degree 3", "--degree belongs to"),
        ("fit calibration.csv --y voltage --alpha -1", "--alpha takes"),
        ("fit calibration.csv --y voltage --save past.csv", "not written over"),
        ("fit calibration.csv --y voltage --plot no/fit.png", "no folder"),
        ("fit calibration.csv --y voltage --encoding klingon", "no encoding"),
        ("predict past.csv calibration.csv", "not a saved model"),
    ],
)
def test_errors_are_one_message(cli, words, message):
    output = cli(words, code=1)
    assert message in output.err.splitlines()[-1] and not output.out


def test_real_files_are_fitted_on_every_usable_row(cli, shared):
    for name, facts in json.loads((shared / "files/manifest.json").read_text(encoding="utf-8")).items():
        found = cli(
            "fit --degree 2 --json", shared / "files" / name, "--x", facts["x"], "--y", facts["y"]
        ).json
        assert found["rows_used"] == facts["usable_rows"]


def percent_workbook(name, **columns):
    pd.DataFrame(columns).to_excel(name, index=False)
    book = openpyxl.load_workbook(name)
    for cell in book.active["A"]:
        cell.number_format = "0%"
    book.save(name)


@pytest.mark.parametrize(
    ("fitted", "new", "units"),
    [
        ("v,y\n5 mL,1\n6 mL,2\n9 mL,5", "v\n0.007 L", ("in L", "in mL")),
        ("v,y\n(mL),(g)\n5,1\n6,2\n9,5", "v [L]\n0.007", ("in L", "in mL")),
        ("v (°C),y\n5,1\n6,2\n9,5", "v (°F)\n45", ("°F", "°C")),
        ("v,y\n0:00:05,1\n0:00:06,2\n0:00:09,5", "v (min)\n7", ("in min", "in seconds")),
    ],
)
def test_a_model_refuses_another_unit(cli, fitted, new, units):
    Path("t.csv").write_text(fitted, encoding="utf-8")
    Path("new.csv").write_text(new, encoding="utf-8")
    cli("fit t.csv --y y --degree 1 --save m.json")
    output = cli("predict m.json new.csv", code=1)
    assert all(unit in output.err for unit in units) and not output.out
    assert_allclose(cli("predict m.json t.csv --json").json["prediction"], [1, 2, 5])


def test_percents_have_one_scale_in_a_workbook_and_in_text(cli):
    percent_workbook("t.xlsx", share=[0.1, 0.5, 0.9], y=[1, 5, 9])
    cli("fit t.xlsx --y y --degree 1 --save m.json")
    for cell, more in (("45%", ""), ("45", ""), ("0.45", "--percent 1")):
        Path("new.csv").write_text(f"share\n{cell}\n")
        assert_allclose(cli(f"predict m.json new.csv --json {more}").json["prediction"], [4.5])
    assert "--percent 1" in cli("predict m.json new.csv", code=1).err


def test_a_model_of_plain_fractions_asks_about_percents(cli):
    rw.BasisRegressor(rw.Linear()).fit(pd.DataFrame({"share": [0.1, 0.5, 0.9]}), [1, 5, 9]).save("m.json")
    percent_workbook("new.xlsx", share=[0.45])
    assert "--percent 1" in cli("predict m.json new.xlsx", code=1).err
    assert_allclose(cli("predict m.json new.xlsx --percent 1 --json").json["prediction"], [4.5])


@pytest.mark.parametrize(
    "ids", [["007", "-", "0019A", "-5", "NA"], ["007", "-1", "1e3", "12345678901234567890"]]
)
def test_kept_text_is_unchanged(cli, ids):
    cli("fit calibration.csv --y voltage --x temperature --degree 1 --save m.json")
    Path("new.csv").write_text("id,temperature\n" + "".join(f"{text},5\n" for text in ids))
    assert [row["id"] for row in rows_of(cli("predict m.json new.csv --keep id").out)] == ids


def test_a_counter_is_no_input_and_blocks_can_be_labels(cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"rownames": range(1, 25), "block": np.repeat([1, 2, 3], 8), "dose": rng.random(24)})
    frame["y"] = 2 * frame.dose + np.array([0, 0, 5, 1])[frame.block]
    frame.to_csv("t.csv", index=False)
    found = cli("fit t.csv --y y --categorical block --basis linear --save m.json --json").json
    assert found["x"] == ["block", "dose"]
    assert_allclose(sorted(found["coef"]), [1, 2, 5])
    Path("new.csv").write_text("block,dose\n2.0,1\n")
    assert_allclose(cli("predict m.json new.csv --json").json["prediction"], [7])

    frame.rename(columns={"rownames": "day"}).to_csv("t.csv", index=False)
    question = cli("fit t.csv --y y --basis linear", code=1).err
    assert "--x block --x dose to leave it out, or --x day --x block --x dose" in question


def test_intervals_follow_each_new_rows_error(cli):
    rng = np.random.default_rng(0)
    for name, rows in (("t.csv", 40), ("new.csv", 1000)):
        x = rng.uniform(1, 100, rows) if name == "t.csv" else np.full(rows, 100.0)
        frame = pd.DataFrame({"x": x, "sd": 0.02 * x, "y": 3 * x + rng.normal(0, 0.02 * x)})
        frame.to_csv(name, index=False)
    cli("fit t.csv --y y --x x --yerr sd --degree 1 --save m.json")
    found = cli("predict m.json new.csv --yerr sd --json").json
    assert ((found["low"] < frame.y) & (frame.y < found["high"])).mean() == pytest.approx(0.95, abs=0.02)
    assert "--yerr" in cli("predict m.json new.csv").err
    cli("fit t.csv --y y --x x --degree 1 --save m.json")
    assert "fitted without --yerr" in cli("predict m.json new.csv --yerr sd", code=1).err


def test_the_layout_is_shown_as_options_that_work(cli):
    words = "fit calibration.csv --y voltage --degree 1 --json"
    shown = cli(f"{words} --show-layout")
    options = shown.err.partition("read with ")[2].splitlines()[0]
    assert options == "--encoding utf-8 --separator comma --decimal point --header 3 --start 5 --end 25"
    assert cli(f"{words} {options}").out == shown.out


@pytest.mark.parametrize("options", ["", "--basis linear --robust"])
def test_a_gross_error_is_named_by_its_line(cli, options):
    # On up to 40 rows, the leave-one-out error would repeat the whole search for each of them.
    rows = [f"{x},{'' if x == 2 else 260 if x == 13 else 2 * x}" for x in range(1, 46)]
    Path("d.csv").write_text("\n".join(["x,y", *rows]))
    found = cli(f"fit d.csv --y y --x x --json {options}").json
    assert (found["outliers"], found["coef"]) == ([14], pytest.approx([2]))
    assert "line 14" in cli(f"fit d.csv --y y --x x {options}").out


def test_a_log_response_is_answered_in_its_own_units(cli):
    Path("d.csv").write_text("\n".join(["x,y", *(f"{x},{3 * 2**x}" for x in range(9))]))
    assert cli("fit d.csv --y y --x x --basis linear --log-y --save m.json --json").json["transform"] == "log"
    assert cli("predict m.json d.csv --json").json["prediction"] == pytest.approx(
        [3 * 2**x for x in range(9)]
    )


def test_a_fit_across_midnight_counts_on_and_so_does_its_prediction(cli):
    Path("night.csv").write_text("time,y\n" + "".join(f"{h % 24}:00,{2 * h}\n" for h in range(21, 28)))
    Path("new.csv").write_text("time\n1:30\n")
    fit = "fit night.csv --y y --basis linear"
    assert "line 5: '0:00'" in cli(fit, code=1).err
    assert "past midnight" in cli(f"{fit} --midnight next-day --formula excel", code=1).err
    cli(f"{fit} --midnight next-day --save m.json")
    assert "--midnight next-day" in cli("predict m.json new.csv", code=1).err
    assert cli("predict m.json new.csv --midnight next-day --json").json["prediction"] == [pytest.approx(51)]


def test_predict_names_the_dates_outside_those_fitted(cli):
    Path("old.csv").write_text("day,y\n" + "".join(f"15 Jan {year},{year}\n" for year in range(20, 26)))
    cli("fit old.csv --y y --basis linear --since 1900 --save m.json")
    assert "outside the fitted 1920-01-15" in cli("predict m.json old.csv").err
    assert not cli("predict m.json old.csv --since 1900").err
