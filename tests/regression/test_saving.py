"""Saved models: the round trip, the version 1 file, and damaged files."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import ridgewalk as rw

VERSION_1 = Path(__file__).with_name("version_1") / "every_term.json"
RELEASED = Path(__file__).parents[3] / "shared" / "released"

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "day": pd.date_range("2024", periods=120, tz="UTC"),
        "größe": rng.uniform(1, 3, 120),
        "load": rng.uniform(1, 3, 120),
        "lab": rng.choice(["a", 'b "new"'], 120),
    }
)
Y = np.sin(FRAME["größe"] * FRAME["load"]) + (FRAME.lab == "a") + rng.normal(0, 0.05, 120)


def every_kind_of_term(n):
    """The table and curve behind every_term.json, a sum of every kind of basis."""
    x = np.linspace(1, 4, n)
    frame = pd.DataFrame({"x": x, "t": np.cos(7 * x), "lab": np.resize(["a", "b"], n)})
    y = 2 + x**2 + np.log(x) + np.sin(2 * np.pi * x) + 3 * frame.t * (x - 2.5) + (frame.lab == "b")
    return frame, y + np.exp(-0.5 * ((x - 2) / 0.2) ** 2)


def test_a_version_1_file_still_loads():
    model = rw.load_model(VERSION_1)
    frame, y = every_kind_of_term(101)
    assert_allclose(model.predict(frame), y, atol=1e-8)
    assert_allclose(eval(model.formula(), {"np": np, **frame}), y, atol=1e-8)
    assert_allclose(model.stderr_, clone(model).fit(*every_kind_of_term(30), yerr=0.1).stderr_, rtol=1e-6)


@pytest.mark.parametrize("folder", [VERSION_1.parent, RELEASED], ids=["own", "shared"])
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_version_1_files_keep_their_predictions_coefficients_and_errors(folder, tmp_path):
    if not folder.exists():
        pytest.skip("the reference data in ../shared is not on this machine")
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        if "predict" not in expected:
            continue
        opened, at = rw.load_model((folder / name).with_suffix(".json")), pd.DataFrame(expected["at"])
        for column in opened.columns_:
            if column.kind == "date":
                at[column.name] = pd.to_datetime(at[column.name])
        opened.save(tmp_path / "again.json")
        for model in opened, rw.load_model(tmp_path / "again.json"):
            assert_allclose(model.predict(at), expected["predict"], rtol=1e-10)
            assert_allclose(model.coef_, expected["coef"], rtol=1e-10)
            assert_allclose(model.stderr_, expected["stderr"], rtol=1e-8)
            low, high = model.predict_interval(at)
            assert ((low < model.predict(at)) & (model.predict(at) < high)).all()


def test_a_surface_makes_a_small_file_that_names_no_class(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (140, 4))
    model = rw.AutoRegressor().fit(X, np.sin(X[:, 0] * X[:, 1]) + X[:, 2] + rng.normal(0, 0.1, 140))
    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert '"radial"' in text
    assert len(text) < 200_000
    assert not re.search(r'"[A-Z][a-z]+([A-Z][a-z]+)*"', text)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, Y**2])], ids=["one target", "two"])
@pytest.mark.parametrize(
    "model",
    [
        rw.AutoRegressor(),
        rw.BasisRegressor(fit_intercept=False),
        rw.BasisRegressor(rw.Polynomial(3, True), alpha=np.array([0.1, 1]), penalty="raw"),
        rw.BasisRegressor(rw.Spline(5) + rw.Fourier(2, 7, columns="day"), alpha="auto"),
        rw.BasisRegressor(rw.Gaussian(9, [30, 1, 1, 1]) + rw.Functions([np.log], columns=[1]), alpha=0.1),
        rw.BasisRegressor(rw.Fourier(70, 1.1) + rw.Interaction(columns=["load", "lab"]), alpha=1),
    ],
)
def test_a_loaded_model_is_the_same_model(model, y, tmp_path):
    model = clone(model).fit(FRAME, y, yerr=0.05)
    model.save(tmp_path / "model.json")

    for twin in rw.load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert repr(twin) == repr(model)
        assert_allclose(twin.predict(FRAME), model.predict(FRAME), rtol=1e-12)
        assert_allclose(twin.predict_interval(FRAME), model.predict_interval(FRAME), rtol=1e-9)
        assert_array_equal(twin.coef_, model.coef_)
        assert (twin.formula(), twin.columns_) == (model.formula(), model.columns_)
        assert list(twin.feature_names_in_) == list(FRAME)


def test_numbers_survive_to_the_last_bit_even_if_not_finite(tmp_path):
    frame = pd.DataFrame({"x": rng.normal(size=4) * 1e-90, "dose": pd.Categorical([0.1, 0.1, 0.1, np.inf])})
    model = rw.BasisRegressor(alpha=[0, 1 / 3]).fit(frame, rng.normal(size=4))
    model.save(tmp_path / "model.json")

    twin = rw.load_model(tmp_path / "model.json")

    assert model.alpha_errors_[0] == np.inf
    assert_array_equal(twin.alpha_errors_, model.alpha_errors_)
    assert_array_equal(twin.predict(frame), model.predict(frame))
    assert twin.columns_ == model.columns_


def test_a_loaded_model_takes_more_batches(tmp_path):
    rw.BasisRegressor(rw.Polynomial(3)).partial_fit(FRAME[:60], Y[:60]).save(tmp_path / "half.json")
    model = rw.load_model(tmp_path / "half.json").partial_fit(FRAME[60:], Y[60:])
    assert_allclose(model.predict(FRAME), rw.BasisRegressor(rw.Polynomial(3)).fit(FRAME, Y).predict(FRAME))


def test_a_refused_save_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="Python code"):
        rw.BasisRegressor(rw.Functions([lambda x: x])).fit(FRAME, Y).save(path)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        rw.BasisRegressor().fit(FRAME, Y).save(tmp_path / "nowhere" / "model.json")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:500], "cut short"),
        (lambda text: "[" * 100_000, "not a saved model"),
        (lambda text: "[1, 2]", "not a saved model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "Upgrade Ridgewalk"),
        (lambda text: text.replace('"log"', '"load"'), "damaged"),
    ],
)
def test_another_file_is_refused_with_the_cause(spoil, message, tmp_path):
    (tmp_path / "model.json").write_text(spoil(VERSION_1.read_text()))
    with pytest.raises(ValueError, match=message):
        rw.load_model(tmp_path / "model.json")


def places(value):
    """Yield (container, key) for the fields of a document and the first few items of each list."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 8)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("version", [1, 2])
@settings(max_examples=75)
@given(st.randoms(use_true_random=True), st.sampled_from([None, True, -1, 0, 10**9, 0.5, 1e308, "x", [], {}]))
def test_a_damaged_file_gives_a_working_model_or_a_clear_error(tmp_path_factory, version, random, junk):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    if version == 2:
        rw.load_model(VERSION_1).save(path)
    document = json.loads((path if version == 2 else VERSION_1).read_text())
    container, key = random.choice(list(places(document)))
    container[key] = junk
    path.write_text(json.dumps(document))
    try:
        model = rw.load_model(path)
    except ValueError as error:
        assert "damaged.json" in str(error)
    else:
        assert len(model.coef_) == len(model.terms_) == len(model.stderr_)
        assert model.summary()


def test_metadata_stays_with_a_saved_model_until_it_is_fitted_again(tmp_path):
    units = {"units": {"load": "mL"}}
    rw.BasisRegressor().fit(FRAME[["load"]], Y).save(tmp_path / "first.json", metadata=units)
    rw.load_model(tmp_path / "first.json").save(tmp_path / "second.json")
    loaded = rw.load_model(tmp_path / "second.json")
    assert loaded.metadata_ == units
    assert not hasattr(loaded.fit(FRAME[["load"]], Y), "metadata_")
