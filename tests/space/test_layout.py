"""Nested spaces and constants, through a study."""

import numpy as np
import pytest
import scipy.stats

import ridgewalk as rw

LR, MOMENTUM = rw.Real(0.1, 1), rw.Real(0, 1, when={"opt.kind": ["sgd"]})
FLAT = {"opt.lr": LR, "opt.kind": ["sgd", "adam"], "opt.sgd.momentum": MOMENTUM, "a.b": [1, 2]}


def nested(epochs=10):
    optimizer = {"lr": LR, "kind": ["sgd", "adam"], "sgd": {"momentum": MOMENTUM}, "epochs": epochs}
    return {"opt": optimizer, "a.b": [1, 2], "loss": np.sin, "weights": {0: 1, 1: 5}}


def test_a_nested_space_gives_the_flat_ones_trials_in_its_own_shape(tmp_path):
    seen, options = [], {"trials": 9, "seed": 0, "constraints": ["opt.lr <= 0.9"]}
    flat = rw.minimize(lambda p: p["opt.lr"], FLAT, allow=lambda p: p["opt.lr"] > 0.2, **options)
    study = rw.minimize(
        lambda params: seen.append(params) or params["opt"]["lr"],
        nested(),
        allow=lambda params: params["opt"]["lr"] > 0.2,
        storage=tmp_path / "s.db",
        **options,
    )
    for params, trial, twin in zip(seen, study.trials, flat.trials, strict=True):
        p = twin.params
        sgd = {"momentum": p["opt.sgd.momentum"]} if p["opt.kind"] == "sgd" else {}
        optimizer = {"lr": p["opt.lr"], "kind": p["opt.kind"], "sgd": sgd, "epochs": 10}
        assert params == {"opt": optimizer, "a.b": p["a.b"], "loss": np.sin, "weights": {0: 1, 1: 5}}
        assert (trial.params, trial.flat_params) == (params, p)
    study.best.params["opt"].clear()
    assert study.recommend().params["opt"]["lr"] == flat.recommend().params["opt.lr"]
    assert study.predict([study.best.params]).mean == flat.predict([flat.best.params]).mean
    assert {*FLAT, "opt.epochs"} <= set(study.to_frame()) and study.importance().keys() == FLAT.keys()

    rw.write_report(study, tmp_path / "s.html")
    assert "opt.lr" in (tmp_path / "s.html").read_text()

    reader = rw.Study.open(tmp_path / "s.db", allow=bool)
    assert reader.best.params["opt"] == seen[study.best.number]["opt"]
    with pytest.raises(rw.RidgewalkError, match="only labels are stored"):
        reader.ask()


def test_settings_are_taken_in_either_form():
    study = rw.Study(nested(), direction="minimize", start=[{"opt": {"lr": 0.5}}])
    first = study.ask(fixed={"opt": {"kind": "adam"}, "a.b": 2})
    assert first.flat_params == {"opt.lr": 0.5, "opt.kind": "adam", "a.b": 2}
    told = study.tell(first, 1.0, params={"opt": {"lr": 0.25}})
    assert study.add(told.params, 2.0).params == study.add(told.flat_params, 2.0).params == told.params
    assert told.params["opt"] == {"lr": 0.25, "kind": "adam", "sgd": {}, "epochs": 10}
    with pytest.raises(ValueError, match="is the constant 10, not 20"):
        study.ask(fixed={"opt.epochs": 20})
    with pytest.raises(ValueError, match="twice"):
        study.enqueue({"opt.lr": 0.2, "opt": {"lr": 0.3}})


def test_each_trial_keeps_the_constants_that_it_ran_with(tmp_path):
    stored = {"direction": "minimize", "storage": tmp_path / "s.db"}
    rw.Study(FLAT, **stored).ask()
    first, second = rw.Study(nested(10), **stored), rw.Study(nested(20), **stored)
    first.ask(), second.ask()
    trials = rw.Study.open(tmp_path / "s.db").trials
    assert [trial.params["opt"].get("epochs") for trial in trials] == [None, 10, 20]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"a": {"b": LR}, "a.b": 1}, "dotted name 'a.b'"),
        ({"a": {"betas": (0.9, 0.99)}, "x": LR}, r"'a.betas'.*write \[\(0.9, 0.99\)\]"),
        ({"a": scipy.stats.uniform(0, 1), "x": LR}, "cannot be tuned"),
        ({"a": rw.Real, "x": LR}, "cannot be tuned"),
        ({"a": {0: LR}, "x": LR}, "cannot be tuned inside"),
        ({"a": {"b": 1}}, "1 to 1,000 parameters"),
        ((loop := {}).setdefault("a", loop), "20 dicts deep"),
    ],
)
def test_what_may_be_a_slip_is_refused(space, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rw.Study(space, direction="minimize")


def test_results_are_not_mixed_with_those_of_another_constant(tmp_path):
    stored = {"direction": "minimize", "storage": tmp_path / "s.db"}
    study = rw.Study(nested(10), **stored)
    study.tell(study.ask(), 1.0)
    with pytest.raises(ValueError, match=r"another value of the constant 'opt\.epochs'"):
        rw.Study(nested(20), **stored)
    assert rw.Study(FLAT, **stored).best.value == 1.0
