"""Frames of other libraries, and tables that could be read in two ways."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import ridgewalk as rw

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "when": pd.date_range("2024-03-30", periods=30, freq="5h", tz="Europe/Paris"),
        "wait": pd.to_timedelta(rng.integers(0, 90, 30), "min"),
        "site": rng.choice(["a", "b"], 30),
        "size": pd.Categorical(rng.choice(["L", "S"], 30)),
        "dose": rng.random(30),
    }
)
Y = pd.Series(np.arange(30) + rng.normal(size=30), name="yield")


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_every_library_gives_the_model_that_pandas_does(library):
    table = pytest.importorskip("pyarrow").Table.from_pandas(FRAME.assign(**{"yield": Y}))
    table = pytest.importorskip("polars").from_arrow(table) if library == "polars" else table
    X = table.select(list(FRAME))
    model, expected = rw.BasisRegressor().fit(X, table["yield"]), rw.BasisRegressor().fit(FRAME, Y)
    assert model.terms_ == expected.terms_
    assert_allclose(model.coef_, expected.coef_)
    assert_allclose(expected.predict(X), model.predict(FRAME))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("year", [[[1964]], pd.DataFrame({"day": [1964]}), pd.DataFrame({"day": [1964.0]})])
def test_a_number_is_no_date(year):
    model = rw.BasisRegressor().fit(pd.DataFrame({"day": pd.date_range("1960", periods=30)}), Y)
    with pytest.raises(ValueError, match=r"1964.* no unit.*pd\.to_datetime"):
        model.predict(year)


def test_rows_whose_labels_are_in_another_order_are_refused():
    with pytest.raises(ValueError, match=r"y\.loc\[X\.index\]"):
        rw.AutoRegressor().fit(FRAME, Y.sort_values())
    shuffled = FRAME.sample(frac=1, random_state=0)
    model = rw.BasisRegressor().fit(shuffled, Y.loc[shuffled.index])
    assert_allclose(model.coef_, rw.BasisRegressor().fit(FRAME, Y).coef_)


def test_numbered_columns_are_not_confused_with_positions(tmp_path):
    table = pd.DataFrame(rng.random((30, 2)), columns=[1, 2])
    with pytest.raises(ValueError, match="labelled 1 is at position 0"):
        rw.BasisRegressor(rw.Linear(columns=[1])).fit(table, Y)
    rw.BasisRegressor().fit(table, table[1]).save(tmp_path / "model.json")
    model = rw.load_model(tmp_path / "model.json")
    assert_allclose(model.predict(table), table[1])
    with pytest.raises(ValueError, match=r"fitted as \[1, 2\]"):
        model.predict(table[[2, 1]])


@pytest.mark.filterwarnings("ignore::ridgewalk.regression.CollinearityWarning")
@pytest.mark.parametrize("batch", [30, 1])
def test_a_column_that_is_constant_up_to_rounding_gets_no_slope(batch):
    X, model = np.column_stack([FRAME.dose, np.resize([0.3, 0.1 + 0.2], 30)]), rw.BasisRegressor(alpha=1)
    for start in range(0, 30, batch):
        (model.fit if batch == 30 else model.partial_fit)(X[start : start + batch], Y[start : start + batch])
    assert_allclose(
        model.predict([[0.5, 0.31]]), rw.BasisRegressor(alpha=1).fit(X[:, :1], Y).predict([[0.5]])
    )
