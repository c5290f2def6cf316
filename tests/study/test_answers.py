"""The model's answers where trials were stopped, blew up, or come from an earlier space."""

import math
import sys

import numpy as np
import pytest

import ridgewalk as rw

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = {"x": rw.Real(0, 1), "y": rw.Real(0, 1)}
NET = {"lr": rw.Real(1e-5, 1, log=True), "layers": rw.Int(1, 8), "dropout": rw.Real(0, 0.6)}


def floor(p):
    return 0.05 * (math.log10(p["lr"]) + 2.6) ** 2 + 0.02 * abs(p["layers"] - 3) + (p["dropout"] - 0.2) ** 2


def bowl(p):
    return (p["x"] - 0.3) ** 2 + (p["y"] - 0.7) ** 2


def holds(study, params, truth):
    band = study.predict([params])
    return band.low[0] <= truth <= band.high[0]


@pytest.mark.parametrize("seed", range(2))
def test_stopped_trials_inform_the_band(seed):
    study = rw.minimize(lambda p: (floor(p) + 1 / e for e in range(1, 21)), NET, trials=60, seed=seed)
    far = {"lr": 1e-5, "layers": 3, "dropout": 0.2}
    assert holds(study, far, 0.338)
    assert study.predict([far]).mean == pytest.approx([0.338], abs=0.03)


@pytest.mark.parametrize("seed", range(2))
def test_stopped_trials_inform_importance(seed):
    rng = np.random.default_rng(seed)

    def train(p):
        for epoch in range(1, 21):
            yield floor(p) + 0.03 * (p["a"] + p["b"] ** 2 + p["c"]) + 1 / epoch + rng.normal(0, 0.01)

    shares = rw.minimize(train, NET | dict.fromkeys("abc", rw.Real(0, 1)), trials=60, seed=seed).importance()
    assert shares["lr"] == pytest.approx(0.74, abs=0.15)


def test_a_slow_start_leaves_the_end_in_doubt():
    def train(p):  # Every setting ends at about 0.1, but a small x gets there late.
        return (0.1 + math.exp(-(0.2 + 2 * p["x"]) * epoch) for epoch in range(1, 31))

    study = rw.minimize(train, SQUARE, trials=30, seed=0)
    assert any(trial.state == "stopped" for trial in study.trials)
    assert holds(study, {"x": 0.1, "y": 0.5}, 0.1)


@pytest.mark.parametrize("size", [1, 50, 1e9, -50])
def test_runs_that_blow_up_leave_the_pick_and_its_interval_alone(size):
    rng = np.random.default_rng(0)

    def objective(p):
        wild = rw.current_trial().number % 11 == 7
        return bowl(p) + rng.normal(0, 0.01) + wild * size * rng.uniform(1, 2)

    pick = rw.minimize(objective, SQUARE, trials=50, seed=0).recommend()
    assert bowl(pick.params) < 0.03
    assert pick.low - 0.005 < bowl(pick.params) < pick.high + 0.005 < pick.low + 0.06


@pytest.mark.parametrize("seed", range(3))
def test_a_steep_wall_gets_its_share(seed):
    study = rw.minimize(lambda p: p["x"] + 8 * p["y"] ** 12, SQUARE, trials=40, seed=seed)
    assert study.importance()["y"] == pytest.approx(0.96, abs=0.04)


def test_nothing_is_claimed_of_a_parameter_that_never_varied():
    study = rw.Study({"still": rw.Real(0, 1), "x": rw.Real(0, 1), "fixed": [7]}, direction="minimize")
    for x in np.linspace(0, 1, 12):
        study.add({"still": 0.5, "x": x, "fixed": 7}, x)

    assert list(study.importance().items())[:2] == [("x", 1), ("fixed", 0)]
    assert math.isnan(study.importance()["still"])
    assert holds(study, {"still": 1, "x": 0.5, "fixed": 7}, 0.7)
    assert study.advice().keep_going


def test_importance_keeps_to_what_the_rule_allows():
    study = rw.minimize(lambda p: p["x"] + p["y"], SQUARE, trials=20, seed=0, allow=lambda p: p["x"] < 0.5)
    assert study.importance()["x"] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("narrow", [rw.Real(80, 90), rw.Real(89.9, 90), [90]])
def test_narrowing_a_range_changes_no_prediction(tmp_path, narrow):
    options = {"direction": "maximize", "storage": tmp_path / "s.db"}
    study = rw.Study({"T": rw.Real(20, 100), "x": rw.Real(0, 1)}, **options)
    for x in (0, 0.5, 1):
        for heat, value in ((30, 20), (60, 100), (90, 50)):
            study.add({"T": heat, "x": x}, value + x)

    band = rw.Study({"T": narrow, "x": rw.Real(0, 1)}, **options).predict(
        [{"T": t, "x": 0} for t in (60, 90)]
    )

    assert band.mean == pytest.approx([100, 50], abs=0.5)
    assert (band.high - band.low < 5).all()


def test_choices_that_were_removed_are_not_taken_for_noise(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db"}
    study = rw.Study({"x": rw.Real(0, 1), "kind": ["a", "b", "c"]}, **options)
    for x in np.linspace(0, 1, 5):
        for kind, offset in (("a", 0), ("b", 9), ("c", 3)):
            study.add({"x": x, "kind": kind}, x + offset)

    pick = rw.Study({"x": rw.Real(0, 1), "kind": ["c"]}, **options).recommend()

    assert (pick.params, pick.high - pick.low < 0.2) == ({"x": 0, "kind": "c"}, True)


def test_the_pick_is_a_setting_that_may_be_run(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db"}
    study = rw.Study({"x": rw.Real(0, 10)}, **options)
    for x in (0, 1, 2, 4.2, 7, 9):
        study.add({"x": x}, x)

    ruled = rw.Study({"x": rw.Real(1, 10, step=1)}, allow=lambda p: p["x"] > 2, **options)
    ruled.add({"x": 1.5}, 1.5)

    for seen in (ruled, rw.Study.open(tmp_path / "s.db")):  # The second has no rule at hand.
        assert seen.recommend().params == {"x": 4 if seen is ruled else 4.2}
        assert ([trial.value for trial in seen.leaders], seen.best.value) == ([4.2], 0)
    with pytest.raises(rw.NoResult, match="present space"):
        rw.Study({"x": rw.Real(20, 30)}, **options).recommend()


def test_a_long_noisy_study_is_not_flattered_by_its_luckiest_results():
    rng = np.random.default_rng(0)
    study = rw.Study({"x": range(4)}, direction="minimize", repeats=True)
    for x in rng.integers(4, size=2000):
        study.add({"x": x}, x + rng.normal())
    pick = study.recommend()
    assert (pick.params, pick.low < 0 < pick.high) == ({"x": 0}, True)


def test_advice_goes_on_while_a_new_choice_is_untried(tmp_path):
    options = {"storage": tmp_path / "s.db", "seed": 0}
    assert not rw.minimize(bowl, SQUARE | {"kind": ["a", "b"]}, trials=40, **options).advice().keep_going
    assert rw.Study(SQUARE | {"kind": ["a", "b", "c"]}, direction="minimize", **options).advice().keep_going


def test_advice_stops_when_every_trial_failed_and_names_the_commonest_error():
    study = rw.Study(SQUARE, direction="minimize")
    for error in (OSError("no GPU"), KeyError("lr"), None, KeyError("lr")):
        study.tell(study.ask(), error)
    assert not study.advice().keep_going
    assert "KeyError: 'lr'" in study.advice().reason


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("objective", [bowl, lambda p: p["x"] + p["y"]], ids=["bowl", "plane"])
def test_advice_stops_on_the_exact_optimum(objective, seed):
    start = [{"x": 0.3, "y": 0.7} if objective is bowl else {"x": 0, "y": 0}]
    assert not rw.minimize(objective, SQUARE, trials=12, seed=seed, start=start).advice().keep_going


def test_a_lone_good_result_is_believed_until_a_second_run_contradicts_it():
    study = rw.Study({"tile": range(1, 41)}, direction="minimize")
    for tile in range(1, 41):
        study.add({"tile": tile}, tile / 100 + (5 if tile == 16 else 10))
    assert (study.recommend().params, study.recommend().mean) == ({"tile": 16}, 5.16)
    for _ in range(2):
        study.add({"tile": 16}, 10.16)
    assert study.recommend().params == {"tile": 1}


@pytest.mark.parametrize("seed", range(2))
def test_a_bad_region_across_two_parameters_is_no_accident(seed):
    def objective(p):
        return 2 - p["x"] - p["y"] + 20 * (p["x"] * p["y"] > 0.3)

    study = rw.minimize(objective, SQUARE, trials=50, seed=seed)
    assert study.importance()["x"] == pytest.approx(0.5, abs=0.35)
    assert holds(study, {"x": 0.9, "y": 0.9}, 20.2)


def test_curves_that_fan_out_from_one_start_are_forecast():
    def train(p):
        return (floor(p) + (2.3 - floor(p)) * math.exp(-epoch / 10) for epoch in range(1, 21))

    far = {"lr": 1e-5, "layers": 3, "dropout": 0.2}
    study = rw.minimize(train, NET, trials=40, seed=0)
    assert study.predict([far]).mean == pytest.approx([list(train(far))[-1]], abs=0.03)


def test_the_largest_float_stands_for_very_bad():
    study = rw.minimize(lambda p: sys.float_info.max if p["y"] > 0.55 else bowl(p), SQUARE, trials=30, seed=0)
    assert study.recommend().mean == pytest.approx(study.best.value, abs=0.01)
    assert study.predict([{"x": 0.3, "y": 0.9}]).high[0] > 1e6


def test_a_number_that_was_removed_from_its_list_is_not_named(tmp_path):
    options = {"storage": tmp_path / "s.db", "seed": 0}
    space = {"x": rw.Real(0, 1), "batch": [16, 32, 64, 128]}
    rw.minimize(
        lambda p: {16: 3, 32: 2, 64: 0, 128: 2.5}[p["batch"]] + p["x"] / 9, space, trials=25, **options
    )
    study = rw.Study(space | {"batch": [16, 32, 128], "new": [1, 2, 3]}, direction="minimize", **options)
    assert study.leaders[0].params["batch"] == study.recommend().params["batch"] == 32
    assert study.recommend().params.keys() == study.space.keys()
    assert study.add({"x": 0, "batch": 48, "new": 1}, 1.0) == study.leaders[0]  # It was never on the list.


def test_one_lucky_run_makes_no_setting_fit_for_use():
    study = rw.Study({"x": range(9)}, direction={"a": "maximize"}, limits={"ms": (None, 5.5)}, repeats=True)
    for x in range(9):
        for error in (-2, 0, 2) if x < 7 else (-2, 1, 1):
            study.add({"x": x}, {"a": x, "ms": x + error})
    for _ in range(4):
        study.add({"x": 5}, None)
    assert (study.best.params, study.recommend().params) == ({"x": 7}, {"x": 4})
