"""The run loop, in one process."""

import inspect
import io
import itertools
import math
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import ridgewalk as rw
from ridgewalk.study import current_trial
from ridgewalk.study.shortcuts import Options

SPACE = {"x": rw.Real(0, 1)}


def bowl(params):
    return (params["x"] - 0.3) ** 2


def curve(params):
    for epoch in range(1, 21):
        yield bowl(params) + 0.01 / epoch


def test_trials_is_the_total_of_those_that_ran():
    study = rw.Study(SPACE, direction="minimize")
    study.add({"x": 0.5}, 1.0)
    told, cancelled, _ = study.ask_batch(3)
    study.tell(told, None)
    study.cancel(cancelled)
    numbers = []
    study.optimize(lambda params: numbers.append(current_trial().number) or params.pop("x"), trials=4)
    assert numbers == [4, 5, 6]
    assert all(t.params for t in study.trials)
    with pytest.warns(UserWarning, match="trials=14") as caught:
        study.optimize(bowl, trials=4)
    assert caught[0].filename == __file__
    with pytest.raises(rw.RidgewalkError, match="inside an objective"):
        current_trial()


def test_a_used_up_space_ends_the_run_and_says_why():
    with pytest.warns(UserWarning, match="exhausted"):
        study = rw.maximize(lambda params: params["n"], {"n": range(4)}, trials=10)
    assert (len(study.trials), study.best.value) == (4, 3)


def test_the_time_limit_starts_no_more_trials():
    study = rw.minimize(lambda params: time.sleep(0.6) or 1.0, SPACE, timeout=0.5)
    assert [t.state for t in study.trials] == ["complete"]


def test_failures_are_recorded_and_the_run_goes_on():
    answers = iter([None, math.nan, math.inf, "text", {"value": 1, "info": {"at": range(2)}}])
    study = rw.minimize(
        lambda params: next(answers) if current_trial().number < 5 else 1 / 0, SPACE, trials=6
    )
    assert [t.state for t in study.trials] == ["failed"] * 4 + ["complete", "failed"]
    assert all(t.error for t in study.trials[:4])
    assert study.best.info == {"at": "range(0, 2)"}
    assert study.trials[5].error == "ZeroDivisionError: division by zero"
    assert __file__ in study.trials[5].traceback


def test_ten_failures_at_the_start_stop_the_run_until_it_is_mended():
    counter = itertools.count()
    with pytest.raises(rw.RidgewalkError, match=r"(?s)first 10.*KeyError: 0") as caught:
        rw.minimize(lambda params: {}[next(counter)], SPACE, trials=50)
    study = caught.value.study
    assert len(study.trials) == 10
    study.optimize(lambda params: 1.0 if current_trial().number == 11 else None, trials=25)
    assert len(study.trials) == 25
    with pytest.warns(UserWarning, match="first 3 trials all failed"):
        rw.minimize(lambda params: None, SPACE, trials=3)


def test_a_broken_objective_does_not_spend_the_trials_of_a_resumed_study():
    study = rw.minimize(bowl, SPACE, trials=2)
    study.optimize(lambda params: None, trials=3)
    with pytest.raises(rw.RidgewalkError, match=r"(?s)first 10.*Trial 3"):
        study.optimize(lambda params: None, trials=100)
    assert len(study.trials) == 13


@pytest.mark.parametrize(
    ("info", "kept"), [(None, {}), ({"gpu": 1}, {"gpu": 1}), ("a note", {"info": "a note"})]
)
def test_a_further_outcome_that_is_no_number_costs_no_result(info, kept):
    told = {"value": 0.5, "ms": 3, "converged": True, "curve": np.arange(2), "info": info}
    best = rw.minimize(lambda params: told, SPACE, trials=1).best
    assert (best.values, best.info) == ({"value": 0.5, "ms": 3}, {"converged": True, "curve": [0, 1], **kept})


def test_a_callback_can_end_the_run():
    def enough(trial):
        if trial.number == 2:
            raise StopIteration

    assert [t.state for t in rw.minimize(bowl, SPACE, callback=enough).trials] == ["complete"] * 3


def test_the_short_forms_take_every_option_of_the_study_and_of_optimize():
    names = {*inspect.signature(rw.Study).parameters, *inspect.signature(rw.Study.optimize).parameters}
    assert Options.__optional_keys__ == names - {"self", "objective", "space", "direction"}


def test_ctrl_c_keeps_the_trials_and_the_next_run_goes_on_as_if_unbroken():
    def interrupted(params):
        if current_trial().number in (7, 10):
            raise KeyboardInterrupt
        return bowl(params)

    with pytest.warns(UserWarning, match="interrupted"):
        study = rw.minimize(interrupted, SPACE, trials=14, seed=0)
    assert [t.state for t in study.trials] == ["complete"] * 7 + ["cancelled"]
    with pytest.raises(KeyboardInterrupt):
        study.optimize(interrupted, trials=14)
    study.optimize(interrupted, trials=14)

    unbroken = rw.minimize(bowl, SPACE, trials=14, seed=0)
    assert [t.params for t in study.trials if t.state == "complete"] == [t.params for t in unbroken.trials]


def test_an_impossible_rule_is_an_error():
    with pytest.raises(ValueError, match="allow"):
        rw.minimize(bowl, SPACE, trials=3, allow=lambda params: False)


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match=r"no option 'n_trials'.*trials"):
        rw.minimize(bowl, SPACE, n_trials=3)


def test_a_generator_is_stopped_just_as_should_stop_would():
    closed = []

    def tracked(params):
        try:
            yield from curve(params)
        finally:
            closed.append(params)

    driven = rw.minimize(tracked, SPACE, trials=20, seed=0)

    by_hand = rw.Study(SPACE, direction="minimize", seed=0)
    for _ in range(20):
        trial = by_hand.ask()
        for step, score in enumerate(curve(trial.params), start=1):
            if by_hand.should_stop(trial, step, score):
                break
        by_hand.tell(trial, score)

    assert [(t.state, t.steps, t.value) for t in driven.trials] == [
        (t.state, t.steps, t.value) for t in by_hand.trials
    ]
    assert any(t.state == "stopped" and len(t.steps) < 20 for t in driven.trials)
    assert all(t.value == t.steps[-1][1] for t in driven.trials)
    assert (driven.best.state, len(closed)) == ("complete", 20)


@pytest.mark.parametrize(
    ("scores", "steps"), [([], ()), ([1, np.nan, 1], ((1, 1),)), ([1, "text"], ((1, 1),))]
)
def test_a_generator_without_a_good_score_fails(scores, steps):
    with pytest.warns(UserWarning, match="all failed"):
        (trial,) = rw.minimize(lambda params: (score for score in scores), SPACE, trials=1).trials
    assert (trial.state, trial.steps) == ("failed", steps)


def test_a_generator_may_yield_outcomes_under_limits():
    def outcomes(params):
        yield from ({"value": score, "size": params["x"]} for score in curve(params))

    study = rw.minimize(outcomes, SPACE, trials=15, seed=0, limits={"size": (0.5, None)})
    assert study.best.params["x"] >= 0.5


@pytest.mark.parametrize("objective", [curve, lambda params: curve(params)])
def test_a_generator_is_refused_with_several_objectives(objective):
    study = rw.Study(SPACE, direction={"a": "minimize", "b": "minimize"})
    with pytest.raises(ValueError, match="one objective"):
        study.optimize(objective, trials=5)
    assert all(t.state == "cancelled" for t in study.trials)


def test_a_terminal_shows_the_best_and_piped_output_stays_piped(monkeypatch, capsys):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    rw.minimize(bowl, SPACE, trials=3, progress=False)
    assert not terminal.getvalue()
    rw.minimize(lambda params: print("hello") or 0.125, SPACE, trials=3)
    assert "3/3" in terminal.getvalue() and "best 0.125" in terminal.getvalue()
    assert capsys.readouterr().out == "hello\n" * 3


def test_a_notebook_shows_the_best(monkeypatch):
    shown = []
    display = SimpleNamespace(Pretty=str, display=lambda *_, **__: SimpleNamespace(update=shown.append))
    ipython = SimpleNamespace(display=display, get_ipython=lambda: SimpleNamespace(kernel=None))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    rw.minimize(lambda params: 0.125, SPACE, trials=3)
    assert shown[-1] == "3/3 trials  best 0.125 (trial 0)"
