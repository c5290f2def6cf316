"""An open study follows what other openers store."""

import numpy as np
import pytest

import ridgewalk as rw


def opened(storage, space, **options):
    return rw.Study(space, direction={"loss": "minimize"}, storage=storage, **options)


def test_bounds_limits_and_start_settings_apply_at_once(stored):
    first = opened(stored, {"x": rw.Real(0, 100), "f": [np.sin, np.cos]})
    reader = rw.Study.open(stored)
    for x in (10, 90):
        first.add({"x": x, "f": np.sin}, {"loss": x, "ms": 100 - x})
    assert first.best.value == 10

    space = {"x": rw.Real(80, 90), "f": [np.cos, "new"]}
    opened(stored, space, limits={"ms": (None, 50)}, start=[{"x": 85.5, "f": "new"}], repeats=True)

    asked = [trial.params for trial in first.ask_batch(6)]
    assert asked[0] == {"x": 85.5, "f": "new"}
    assert all(80 <= params["x"] <= 90 and params["f"] in (np.cos, "new") for params in asked)
    for study in (first, reader):
        assert (study.best.value, study.space["x"], study.repeats) == (90, rw.Real(80, 90), True)


def test_a_run_under_way_keeps_to_new_bounds(tmp_path):
    def narrow(trial):
        if trial.number == 2:
            opened(tmp_path / "s.db", {"x": rw.Real(80, 90)})

    study = opened(tmp_path / "s.db", {"x": rw.Real(0, 100)})
    study.optimize(lambda params: params["x"], trials=8, callback=narrow)
    assert all(80 <= trial.params["x"] <= 90 for trial in study.trials[3:])


def test_a_look_at_a_study_takes_away_no_option_of_its_owner(tmp_path):
    owner = opened(tmp_path / "s.db", {"x": [1, 2]}, start=[{"x": 2}], repeats=True)
    opened(tmp_path / "s.db", {"x": [1, 2]})
    asked = owner.ask_batch(3)
    assert (asked[0].params, len(asked)) == ({"x": 2}, 3)


def test_an_objective_is_not_run_with_parameters_that_it_was_not_written_for(tmp_path):
    study = opened(tmp_path / "s.db", {"x": rw.Real(0, 1)})
    opened(tmp_path / "s.db", {"x": rw.Real(0, 1), "bias": [True, False]})
    with pytest.raises(rw.RidgewalkError, match="other parameters, such as 'bias'"):
        study.optimize(len, trials=1)
    assert not study.trials
    study.ask()
    assert type(rw.Study.open(tmp_path / "s.db").trials[0].params["bias"]) is bool


def test_metadata_is_merged_shared_and_undone_with_its_transaction(stored):
    study, other = opened(stored, {"x": [1, 2]}), rw.Study.open(stored)
    study.update_metadata({"data": "v1", "units": {"x": "°C"}})
    other.update_metadata({"data": "v2"})
    with pytest.raises(ZeroDivisionError), study.transaction():
        study.update_metadata({"data": "v3"})
        study.add({"x": 1}, 1 / 0)
    with pytest.raises(TypeError, match="must be JSON"):
        study.update_metadata({"data": object()})
    for seen in (study, other, opened(stored, {"x": [1, 2, 3]})):
        assert seen.metadata == {"data": "v2", "units": {"x": "°C"}}
