import numpy as np
import pytest

import ridgewalk as rw

pytestmark = pytest.mark.filterwarnings("error")

STEPS = range(1, 21)


def follow(study, curve, step_name=lambda step: step):
    """Run one trial along a curve, and return how many steps it took."""
    trial = study.ask()
    for step in STEPS:
        if study.should_stop(trial, step_name(step), curve(step)):
            break
    study.tell(trial, curve(step))
    return step


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("step_name", [lambda s: s, lambda s: s - 1, lambda s: 5000 + 100 * s])
def test_a_trial_stops_when_behind_and_runs_out_when_ahead(sign, step_name):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize" if sign > 0 else "maximize", seed=0)

    taken = [follow(study, lambda s, end=end: sign * (end + 1 / s), step_name) for end in (1, 3, 0.5)]

    assert taken[0] == taken[2] == 20 and taken[1] <= 2
    assert [trial.state for trial in study.trials] == ["complete", "stopped", "complete"]


def test_a_slow_starter_that_ends_best_gets_its_turn():
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", seed=0)
    follow(study, lambda step: 0.3 + np.exp(-step / 3))

    taken = [follow(study, lambda step: 0.1 + 1.2 * np.exp(-step / 6)) for _ in range(8)]

    assert taken[0] < 20
    assert study.best.value < 0.2


def test_the_search_finds_a_best_setting_that_starts_slowly():
    def train(p):
        return ((1 - (p["rate"] - 0.35) ** 2) * -np.expm1(-(0.1 + p["rate"]) * step) for step in STEPS)

    rates = [
        rw.maximize(train, {"rate": rw.Real(0, 1.5)}, trials=16, seed=s).best.params["rate"] for s in range(3)
    ]

    assert np.median(rates) == pytest.approx(0.35, abs=0.05)


def test_noise_on_a_flat_start_stops_no_trial():
    study = rw.Study({"x": rw.Real(0, 1)}, direction="maximize", seed=0)
    rng = np.random.default_rng(0)

    def accuracy(step):
        return 0.1 + 0.002 * rng.normal() + 0.8 * max(step - 8, 0) / 12

    assert all(follow(study, accuracy) > 8 for _ in range(10))


def test_stopped_trials_still_lead_the_search():
    def train(p):
        return ((p["x"] - 0.2) ** 2 + (p["y"] - 0.7) ** 2 + 0.02 / step for step in STEPS)

    study = rw.minimize(train, {"x": rw.Real(0, 1), "y": rw.Real(0, 1)}, trials=12, seed=0)

    assert study.best.value < 0.002
    assert any(trial.state == "stopped" for trial in study.trials)


@pytest.mark.parametrize("spread", [0.01, 0.3, 10], ids=["alike", "crossing", "apart"])
@pytest.mark.parametrize("seed", range(2))
def test_under_half_the_steps_are_run_whatever_the_curves(spread, seed):
    rng = np.random.default_rng(seed)
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", seed=0)
    noise, ends, speeds = 0.01 * rng.normal(size=(40, 21)), spread * rng.random(40), rng.uniform(1, 3, 40)

    taken = [follow(study, lambda s, i=i: ends[i] + np.exp(-s / speeds[i]) + noise[i, s]) for i in range(40)]

    assert sum(taken) < 0.5 * 40 * 20


def test_a_trial_that_keeps_up_with_the_best_is_never_stopped():
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", seed=0)

    assert all(follow(study, lambda s, n=n: 1 / s - n // 2) == 20 for n in range(12))


def test_scores_near_the_largest_float_leave_the_search_working():
    def train(p):
        return ((1.7e308 if p["x"] > 0.45 else p["x"]) * (1 + 1 / step) / 2 for step in STEPS)

    assert rw.minimize(train, {"x": rw.Real(0, 1)}, trials=15, seed=0).best.value < 0.1


def test_trials_outside_the_limits_set_no_pace():
    def train(p):  # The lower the loss, the higher the cost.
        return ({"loss": 1 - p["x"] + 0.1 / step, "cost": p["x"]} for step in STEPS)

    study = rw.Study(
        {"x": rw.Real(0, 1)}, direction={"loss": "minimize"}, limits={"cost": (None, 0.3)}, seed=0
    )
    study.optimize(train, trials=12)

    assert study.best.params["x"] == pytest.approx(0.3, abs=0.02)


def test_a_stopped_trial_says_nothing_of_where_its_other_outcomes_end():
    def train(p):
        loss = (p["x"] - 0.4) ** 2
        return ({"loss": loss + 0.1 / step, "recall": (0.6 + 0.4 * p["x"]) * step / 20} for step in STEPS)

    study = rw.Study(
        {"x": rw.Real(0, 1)}, direction={"loss": "minimize"}, limits={"recall": (0.7, None)}, seed=0
    )
    study.optimize(train, trials=14)

    stopped = [trial.params for trial in study.trials if trial.state == "stopped"]
    expected = [0.6 + 0.4 * params["x"] for params in stopped]
    assert study.predict(stopped, "recall").mean == pytest.approx(expected, abs=0.15)


def test_a_trial_outside_the_space_sets_no_pace():
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", start=[{"x": -5}], seed=0)

    assert [follow(study, lambda s, end=end: end + 1 / s) for end in (-5, 1)] == [20, 20]
    assert follow(study, lambda step: 3 + 1 / step) < 20


@pytest.mark.parametrize(("theirs", "ours"), [(0, 1), (1, 0)])
def test_curves_that_count_from_zero_are_judged_as_those_that_count_from_one(theirs, ours):
    def stops(earlier_start, own_start):
        study, verdicts = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", seed=0), []
        for start, lag in [(earlier_start, 0), (own_start, 0), (own_start, 0.3)]:
            trial = study.ask()
            verdicts.append([study.should_stop(trial, start + i, lag + 1 / (i + 1)) for i in range(10)])
            study.tell(trial, lag + 0.1)
        return verdicts

    assert stops(theirs, ours) == stops(1, 1) and any(stops(1, 1)[2])
