"""`fit --model` and `predict --inverse`."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ridgewalk as rw

TIME = np.arange(20.0) / 2
NOISE = np.random.default_rng(0).normal(0, 0.01, 20)


@pytest.fixture
def decay(cli):
    table = pd.DataFrame(
        {"Time (s)": TIME, "K": NOISE, "lot": ["a", "b"] * 10, "day": pd.date_range("2024", periods=20)}
    )
    table["signal"] = (3 + (table.lot == "b")) * np.exp(-0.4 * TIME) + 1 + NOISE
    table.to_csv("decay.csv", index=False)
    return table


def test_a_formula_picks_its_columns_and_is_inverted_for_each_label(cli, decay):
    formula = "(a+b*(lot=='b'))*exp(-k*time)+c"
    found = cli(f"fit decay.csv --y signal --model {formula} --save m.json --plot m.png --json").json
    assert found["x"] == ["time", "lot"]
    assert found["params"] == pytest.approx({"a": 3, "b": 1, "k": 0.4, "c": 1}, rel=0.02)

    Path("new.csv").write_text("id,lot,signal\nA,a,2.5\nB,b,2.5\nC,a,0.2\nD,a,\n")
    done = cli("predict m.json new.csv --inverse --keep id --replicates 2")
    sheet = pd.read_csv(io.StringIO(done.out))
    assert list(sheet) == ["id", "lot", "signal", "time", "low", "high"]
    assert_allclose(sheet.time, [np.log(2) / 0.4, np.log(4 / 1.5) / 0.4, np.nan, np.nan], rtol=0.01)
    expected = rw.load_model("m.json").inverse([2.5, 2.5], replicates=2, at={"lot": ["a", "b"]})
    assert_allclose(sheet[["time", "low", "high"]][:2].T, expected)
    assert "line 4: the curve never reaches it" in done.err


def test_a_named_law_takes_bounds_a_guess_and_the_other_options(cli, decay):
    options = "--bound c=:0.9 --guess k=1 --robust --log-y --json"
    assert cli(f"fit decay.csv --y signal --x time --model exponential {options}").json["params"]["c"] == 0.9


def test_inverse_chooses_a_branch_and_takes_errors(cli):
    Path("arch.csv").write_text("x,y\n" + "".join(f"{x},{x * (10 - x)}\n" for x in range(11)))
    cli("fit arch.csv --y y --x x --degree 2 --save m.json")
    Path("new.csv").write_text("reading,sd\n16,0.006\n")
    assert "at x = 2 and 8" in cli("predict m.json new.csv --inverse --y reading", code=1).err
    found = cli("predict m.json new.csv --inverse --y reading --yerr sd --within 5: --json").json
    assert_allclose(
        [found[key] for key in ("prediction", "low", "high")], [[8], [7.99804], [8.00196]], atol=1e-5
    )


def test_inverse_notes_extrapolation_and_open_bounds(cli, decay):
    cli("fit decay.csv --y signal --model (a+b*(lot=='b'))*exp(-k*time)+c --save m.json")
    readings = 3 * np.exp(-0.4 * np.array([2, -1, 13.5])) + 1
    pd.DataFrame({"lot": "a", "signal": readings}).to_csv("new.csv", index=False)
    done = cli("predict m.json new.csv --inverse --within=-5:")
    assert "'time' lies outside the fitted 0 to 9.5 on line 3, 4." in done.err
    assert "no limit to 'time' on line 4" in done.err
    assert pd.read_csv(io.StringIO(done.out)).high.isna().tolist() == [False, False, True]


def test_inverse_gives_dates_from_a_monotone_spline(cli, decay):
    decay.assign(signal=np.arange(20) * 2).to_csv("decay.csv", index=False)
    cli("fit decay.csv --y signal --x day --monotone increasing --save m.json")
    Path("new.csv").write_text("signal\n9\n500\n")
    assert cli("predict m.json new.csv --inverse --json").json["prediction"] == ["2024-01-05T12:00:00", None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--model a*time --degree 2", "takes the place of"),
        ("--guess k=1", "need --model"),
        ("--model a*time --categorical lot", "does not use 'lot'"),
        ("--model a*time --bound a=2", "a range such as"),
        ("--model a*time --guess a=one", "must be a number"),
        ("--model a*exp(-k*tme)", "names none of the columns"),
        ("--model exponential", "takes one input. Choose among"),
        ("--model signal=a*time", "right-hand side"),
    ],
)
def test_refusals(cli, decay, options, cause):
    assert cause in cli(f"fit decay.csv --y signal {options}", code=1).err


def test_within_takes_dates(cli):
    days = pd.date_range("2024-01-01", periods=11)
    pd.DataFrame({"day": days, "y": [x * (10 - x) for x in range(11)]}).to_csv("arch.csv", index=False)
    cli("fit arch.csv --y y --degree 2 --save m.json")
    Path("new.csv").write_text("y\n18.75\n")
    for within, day in ("2024-01-06:", "08"), ("2024-01-01T06:00:2024-01-06", "03"), (":2024-01-06", "03"):
        found = cli(f"predict m.json new.csv --inverse --within {within} --json").json["prediction"]
        assert pd.Timestamp(found[0]).round("s") == pd.Timestamp(f"2024-01-{day} 12:00")
    assert "takes dates such as" in cli("predict m.json new.csv --inverse --within 0:5", code=1).err


def test_fit_says_how_it_read_the_names_of_a_formula(cli):
    Path("run.csv").write_text("Time,Dose,y\n0:01:00,2,120\n0:02:00,3,360\n0:03:00,1,180\n")
    done = cli("fit run.csv --y y --x Time --model Dose*time")
    assert "time in the formula is the column 'Time'" in done.err
    assert "Dose in the formula is a parameter" in done.err
    assert "time is in seconds" in done.out
