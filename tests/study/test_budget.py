"""A study's cost and budget, and trials that pause and go on."""

import math
from collections import Counter

import numpy as np
import pytest

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1), "y": rw.Real(0, 1)}
EPOCHS = 25
QUIET = {"seed": 0, "progress": False}


def final(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.7) ** 2


def priced(params):
    return {"value": (params["x"] - 0.3) ** 2, "price": 100 ** params["y"]}


def curve(params):
    for epoch in range(len(rw.current_trial().steps) + 1, EPOCHS + 1):
        yield final(params) + 1 / epoch


def record(study):
    return [(trial.params, trial.state, trial.steps) for trial in study.trials]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_budget_buys_cheap_trials_and_the_last_one_starts_within_it():
    study = rw.minimize(priced, SPACE, cost="price", budget=130, **QUIET)
    prices = [trial.values["price"] for trial in study.trials]
    assert study.spent == pytest.approx(sum(prices))
    assert sum(prices[:-1]) < 130 <= sum(prices)
    # The price has no bearing on the value, and is 10 in the middle of its range.
    assert np.median(prices[5:]) < 3 and study.best.value < 1e-4


def test_equal_costs_change_no_trial():
    plain = rw.minimize(final, SPACE, trials=9, **QUIET)
    costed = rw.minimize(lambda p: {"value": final(p), "fee": 2}, SPACE, cost="fee", budget=18, **QUIET)
    assert record(costed) == record(plain)


def test_the_budget_is_the_stored_studys_total_and_lifts_the_default_of_trials():
    def objective(params):
        return {"value": 1.0, "fee": 1}

    rw.minimize(objective, SPACE, cost="fee", budget=3, storage="s.db", **QUIET).add(
        {"x": 0, "y": 0}, {"value": 1, "fee": 50}
    )
    with pytest.warns(UserWarning, match="budget=3 is the study's total, and it has spent 3"):
        rw.minimize(objective, SPACE, budget=3, storage="s.db", **QUIET)
    assert rw.Study.open("s.db").cost == "fee"
    assert rw.Study(SPACE, direction="minimize", cost="", storage="s.db").cost is None
    assert len(rw.minimize(objective, SPACE, cost="fee", budget=101, **QUIET).trials) == 101


def test_a_failure_without_a_cost_is_charged_the_mean():
    def objective(params):
        return None if rw.current_trial().number % 2 else {"value": final(params), "fee": 2}

    assert len(rw.minimize(objective, SPACE, cost="fee", budget=8, **QUIET).trials) == 4


def test_seconds_are_the_trials_durations():
    study = rw.minimize(final, SPACE, cost="seconds", trials=7, **QUIET)
    assert study.spent == pytest.approx(sum(trial.duration for trial in study.trials))


@pytest.mark.parametrize("cost", ["steps", "price"])
def test_a_cost_that_is_not_reported_ends_the_run_at_once_and_keeps_the_result(cost):
    with pytest.raises(rw.RidgewalkError, match=f"cost is '{cost}', but trial 0 gave no") as caught:
        rw.minimize(final, SPACE, cost=cost, budget=10, **QUIET)
    assert [trial.state for trial in caught.value.study.trials] == ["complete"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 5}, "Give cost="),
        ({"cost": "steps", "budget": math.nan}, "above 0"),
        ({"cost": 3}, "cost= is"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rw.minimize(final, SPACE, **options)


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_many_trials_get_a_few_steps_and_no_step_runs_twice(direction):
    ran, sign = [], 1 if direction == "minimize" else -1

    def train(params):
        trial = rw.current_trial()
        for epoch in range(len(trial.steps) + 1, EPOCHS + 1):
            ran.append((trial.number, epoch))
            if rw.should_stop(epoch, score := sign * (final(params) + 1 / epoch)):
                break
        return score

    study = getattr(rw, direction)(train, SPACE, cost="steps", budget=120, resumable=True, **QUIET)
    assert len(ran) == len(set(ran)) == study.spent <= 120
    lengths = Counter(len(trial.steps) for trial in study.trials)
    assert set(lengths) >= {1, EPOCHS} and lengths[1] > 10
    assert all((trial.state == "complete") == (len(trial.steps) == EPOCHS) for trial in study.trials)
    # The steps would have bought fewer than five whole trials.
    assert final(study.best.params) < 1e-3


def test_an_interrupted_study_pauses_as_an_unbroken_one():
    options = {"cost": "steps", "budget": 90, "resumable": True, **QUIET}
    whole, left = rw.minimize(curve, SPACE, **options), [33, 25]

    def interrupted(params):
        for score in curve(params):
            left[0] -= 1
            if not left[0]:
                left[:] = [*left[1:], -1]
                raise KeyboardInterrupt
            yield score

    for _ in range(2):
        with pytest.warns(UserWarning, match="interrupted"):
            rw.minimize(interrupted, SPACE, storage="s.db", **options)
    assert record(rw.minimize(curve, SPACE, storage="s.db", **options)) == record(whole)


def test_workers_share_a_budget_and_keep_to_constraints_and_limits():
    def train(params):
        loss = (params["x"] - 0.3) ** 2 + (params["y"] - 0.7) ** 2
        for epoch in range(len(rw.current_trial().steps) + 1, EPOCHS + 1):
            yield {"value": loss + 1 / epoch, "size": params["y"]}

    options = {"constraints": ["x >= 0.4"], "limits": {"size": (None, 0.6)}, "workers": 2}
    study = rw.minimize(train, SPACE, cost="steps", budget=170, resumable=True, **options, **QUIET)
    assert 140 < sum(len(trial.steps) for trial in study.trials) <= 170
    assert min(trial.params["x"] for trial in study.trials) >= 0.4
    assert study.best.params["y"] <= 0.6 and any(trial.continued for trial in study.trials)


def test_a_trial_that_diverged_does_not_go_on():
    def train(params):
        for epoch in range(len(rw.current_trial().steps) + 1, EPOCHS + 1):
            score = final(params) + 1 / epoch
            if rw.should_stop(epoch, math.nan if epoch == 3 and rw.current_trial().number else score):
                break
        return score

    study = rw.minimize(train, SPACE, cost="steps", budget=70, resumable=True, **QUIET)
    assert max(trial.continued for trial in study.trials) == 1


def test_misleading_early_scores_do_not_hold_the_search():
    def train(params):  # The first scores rank the settings backwards.
        for epoch in range(len(rw.current_trial().steps) + 1, EPOCHS + 1):
            yield 1 / epoch + (params["x"] - 0.3) ** 2 * (-0.01 if epoch <= 5 else 1) * (
                epoch > 20 or epoch <= 5
            )

    study = rw.minimize(train, {"x": rw.Real(0, 1)}, cost="steps", budget=300, resumable=True, **QUIET)
    assert study.best.params["x"] == pytest.approx(0.3, abs=0.03)


def test_no_trial_goes_on_under_other_constants():
    options = {"cost": "steps", "resumable": True, "storage": "s.db", **QUIET}
    before = rw.minimize(curve, SPACE | {"data": 1}, budget=65, **options).trials
    rw.Study(SPACE, direction="minimize", storage="s.db")
    after = rw.minimize(curve, SPACE | {"data": 2}, budget=130, **options).trials
    assert after[: len(before)] == before and any(trial.continued for trial in after[len(before) :])


@pytest.mark.parametrize("seed", [1, 3])
def test_a_crowd_at_the_optimum_makes_no_outliers_of_the_other_trials(seed):
    def train(params):
        for epoch in range(len(rw.current_trial().steps) + 1, 21):
            yield 2.5 * (params["x"] - 0.4) ** 2 + 1 / epoch

    options = {"cost": "steps", "budget": 150, "resumable": True, "seed": seed, "progress": False}
    x = np.linspace(0, 1, 21)
    band = rw.minimize(train, {"x": rw.Real(0, 1)}, **options).predict([{"x": one} for one in x])
    truth = 2.5 * (x - 0.4) ** 2 + 1 / 20
    assert np.mean((band.low <= truth) & (truth <= band.high)) > 0.85


def test_a_small_space_ends_with_its_best_setting_complete():
    with pytest.warns(UserWarning, match="exhausted"):
        space = {"x": [0, 0.3, 0.6, 0.9], "y": [0.1, 0.4, 0.7]}
        study = rw.minimize(curve, space, cost="steps", budget=1000, resumable=True, **QUIET)
    assert study.best.params == {"x": 0.3, "y": 0.7} and study.spent < 6 * EPOCHS


def test_a_setting_that_starts_slowly_is_found_and_new_trials_cease_to_pause():
    def train(params):  # A higher rate starts faster, and ends worse from 0.3 on.
        for epoch in range(len(rw.current_trial().steps) + 1, EPOCHS + 1):
            done = (epoch / EPOCHS) ** 0.5
            yield (1 - done) * (2 - params["rate"]) + 3 * done * (params["rate"] - 0.3) ** 2

    study = rw.minimize(train, {"rate": rw.Real(0, 1)}, cost="steps", budget=250, resumable=True, **QUIET)
    assert study.trials[1].runs_in_legs and not study.trials[-1].runs_in_legs
    assert study.best.params["rate"] == pytest.approx(0.3, abs=0.05)


def test_without_a_cost_a_resumable_study_has_the_trials_of_any_other():
    plain, resumable = (rw.minimize(curve, SPACE, trials=7, resumable=r, **QUIET) for r in (False, True))
    assert record(resumable) == record(plain)


def test_the_search_leaves_a_first_trial_that_breaks_the_limits():
    def train(params):
        return ({"value": score, "size": params["y"]} for score in curve(params))

    options = {"limits": {"size": (None, 0.35)}, "cost": "steps", "budget": 170, "resumable": True}
    study = rw.minimize(train, SPACE, **options, **QUIET)
    assert study.trials[0].params["y"] > 0.35 >= study.best.params["y"]


@pytest.mark.parametrize("scale", [0.0, 1e-300, 8e307])
def test_flat_tiny_and_huge_scores_leave_pausing_working(scale):
    def train(params):
        return (scale * score for score in curve(params))

    study = rw.minimize(train, SPACE, cost="steps", budget=90, resumable=True, **QUIET)
    assert study.spent <= 90 and sum(trial.state == "complete" for trial in study.trials) >= 2


def test_a_trial_past_the_limit_on_steps_ends_the_run(monkeypatch):
    for module in "execution.live", "study.run", "study.scheduler":
        monkeypatch.setattr(f"ridgewalk.{module}.MAX_STEPS", EPOCHS)

    def endless(params):
        while True:
            yield 1.0

    assert rw.minimize(curve, SPACE, trials=1, **QUIET).trials[0].state == "complete"
    with pytest.raises(rw.RidgewalkError, match="Report less often") as caught:
        rw.minimize(endless, SPACE, trials=5, **QUIET)
    study = caught.value.study
    assert [len(trial.steps) for trial in study.trials] == [EPOCHS]
    trial = study.ask()
    with pytest.raises(ValueError, match="Report less often"):
        for step in range(EPOCHS + 1):
            study.should_stop(trial, step, 1.0)
    assert len(study.trials[1].steps) == EPOCHS
