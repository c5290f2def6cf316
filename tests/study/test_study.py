"""Asking, telling and reading a study in memory."""

import copy
import dataclasses
import itertools
import math
import random
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1), "kind": ["a", "b"]}
TWO = {"loss": "minimize", "speed": "maximize"}


@pytest.fixture
def study():
    return rw.Study(SPACE, direction="minimize", seed=0)


def test_a_study_in_memory_loads_no_heavy_library():
    script = (
        "import sys, ridgewalk as rw; rw.minimize(lambda p: p['x'], {'x': rw.Real(0, 1)}, trials=12).best;"
        "print([name for name in ('sqlalchemy', 'loky', 'pandas', 'rich', 'sklearn') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout == "[]\n"
    # Off a terminal, there is a line for each trial in place of the bar.
    assert [line.split()[:2] for line in done.stderr.splitlines()] == [["Trial", str(n)] for n in range(12)]


@pytest.mark.parametrize("seed", [5, None])
def test_a_seed_fixes_the_trials_and_global_state_is_left_alone(seed):
    before = random.getstate(), repr(np.random.get_state())  # noqa: NPY002
    first = rw.maximize(lambda params: params["x"], SPACE, trials=12, seed=seed)
    assert (random.getstate(), repr(np.random.get_state())) == before  # noqa: NPY002
    again = rw.maximize(lambda params: params["x"], SPACE, trials=12, seed=first.seed)
    assert [t.params for t in first.trials] == [t.params for t in again.trials]


def test_a_grid_of_a_trillion_points_is_searched():
    space = {name: rw.Int(0, 999) for name in "abcd"}
    study = rw.minimize(lambda params: sum(params.values()), space, trials=15, seed=0)
    assert len({tuple(t.params.values()) for t in study.trials}) == 15
    assert {type(value) for t in study.trials for value in t.params.values()} == {int}


def test_a_used_up_space_says_so_and_a_cancelled_setting_returns():
    choices = [None, (1, 2), [3], object()]
    study = rw.Study({"c": choices}, direction="minimize")
    batch = study.ask_batch(9)
    assert sorted(id(t.params["c"]) for t in batch) == sorted(map(id, choices))
    with pytest.raises(rw.SpaceExhausted):
        study.ask()
    study.cancel(batch[2])
    assert study.ask().params == batch[2].params


def test_a_huge_batch_of_a_small_grid_is_the_whole_grid():
    batch = rw.Study({"n": [1, 2, 3]}, direction="minimize").ask_batch(10**9)
    assert sorted(trial.params["n"] for trial in batch) == [1, 2, 3]


def test_a_trial_cannot_be_edited(study):
    info = {"curve": [1]}
    trial = study.tell(study.ask(), {"value": 1, "info": info})
    before = copy.deepcopy(trial)
    for mutable in (trial.params, trial.values, trial.info["curve"], info, study.trials, study.space):
        mutable.clear()
    with pytest.raises(dataclasses.FrozenInstanceError):
        trial.value = 0
    assert study.trials == [before]


def test_a_trial_can_be_a_key(study):
    jobs = {trial: f"job {trial.number}" for trial in study.ask_batch(2)}
    assert jobs[study.trials[1]] == "job 1"


def test_a_run_that_goes_back_to_a_checkpoint_overwrites_its_later_scores(study):
    trial = study.ask()
    for step, score in [(1, 0.9), (2, 0.8), (3, 0.7), (2, 0.85)]:
        study.should_stop(trial, step, score)
    assert study.trials[0].steps == ((1, 0.9), (2, 0.85))


@pytest.mark.parametrize("value", [2, np.float32(2), np.int64(2), np.array(2.0), np.array([2.0]), Decimal(2)])
def test_any_kind_of_number_is_a_result(study, value):
    assert repr(study.tell(study.ask(), value).value) == "2.0"


@pytest.mark.parametrize(
    "value", [None, math.nan, math.inf, -math.inf, 10**400, np.ma.masked, {"value": None}, OSError("x")]
)
def test_no_finite_number_is_a_failure(study, value):
    trial = study.tell(study.ask(), value)
    assert (trial.state, trial.value) == ("failed", None)
    with pytest.raises(rw.NoResult, match="Trial 0 failed"):
        _ = study.best


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda s: s.tell(0, 2.0), "replace=True"),
        (lambda s: s.tell(7, 2.0), "no trial 7"),
        (lambda s: s.tell(-1, 2.0), "at least 0"),
        (lambda s: s.tell({"x": 1}, 2.0), "whole number"),
        (lambda s: s.tell(1, "0.5"), "not the str"),
        (lambda s: s.tell(1, True), "not the bool"),
        (lambda s: s.tell(1, np.complex128(1j)), "not the complex"),
        (lambda s: s.tell(1, [1, 2]), "as a dict"),
        (lambda s: s.tell(1, np.ones(3)), r"shape \(3,\)"),
        (lambda s: s.tell(1, {"loss": 1}), "number for 'value'"),
        (lambda s: s.tell(1, {"value": 1, "note": "hm"}), "'info'"),
        (lambda s: s.tell(1, {"value": 1, "info": object()}), "must be JSON"),
        (lambda s: s.tell(1, 1.0, params={"knd": "a"}), "Did you mean 'kind'"),
        (lambda s: s.tell(rw.Study(SPACE, direction="minimize").ask_batch(2)[1], 1.0), "another study"),
        (lambda s: s.add({"x": 0.5, "kind": "c"}, 1.0), "not among"),
        (lambda s: s.cancel(0), "cannot be cancelled"),
        (lambda s: s.should_stop(0, 1, 0.5), "no more scores"),
        (lambda s: s.should_stop(1, math.nan, 0.5), "finite number"),
        (lambda s: s.ask_batch(1.5), "whole number"),
        (lambda s: s.ask_batch(10**9), "at most 10,000"),
        (lambda s: s.optimize(len, workers=10**12), "open files"),
        (lambda s: s.optimize(None), "must be a function"),
        (lambda s: s.optimize(lambda x, kind: x), r"objective\(\*\*params\)"),
        (lambda s: s.optimize(len, trials=-1), "at least 0"),
        (lambda s: s.optimize(len, workers=0), "at least 1"),
        (lambda s: s.optimize(len, timeout=0), "above 0"),
    ],
)
def test_a_bad_call_names_its_cause_and_changes_nothing(study, call, cause):
    study.tell(study.ask_batch(2)[0], 1.0)
    before = study.trials
    with pytest.raises((TypeError, ValueError), match=cause):
        call(study)
    assert study.trials == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"direction": "min"}, "'minimize' or 'maximize'"),
        ({"direction": ["minimize"]}, "dict of them"),
        ({"direction": dict.fromkeys("abcde", "minimize")}, "1 to 4"),
        ({"direction": {"info": "minimize"}}, "cannot be called"),
        ({"limits": {"ms": (0, 1)}}, "named objective"),
        ({"direction": TWO, "limits": {"ms": 20}}, r"\(low, high\)"),
        ({"direction": TWO, "limits": {"ms": (2, 1)}}, "low <= high"),
        ({"seed": 1.5}, "whole number"),
        ({"name": "a\0"}, "printable"),
        ({"allow": "x > 0"}, "function"),
        ({"acquisition": "ucb"}, "rw.UCB"),
        ({"start": [{"y": 1}]}, "no parameter 'y'"),
        ({"start": [{"x": 0, "kind": "a"}], "allow": lambda params: params["x"] > 0}, "breaks the allow"),
    ],
)
def test_bad_options_leave_no_file(tmp_path, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        rw.Study(SPACE, **{"direction": "minimize", "storage": tmp_path / "s.db", **options})
    assert not list(tmp_path.iterdir())


def test_start_settings_come_first_and_once():
    start = [{"x": 7.0, "kind": "b"}, {"x": 0.5, "kind": "a"}, {"x": 0.25}, {"x": 0.25}]
    study = rw.Study(SPACE, direction="minimize", start=start)
    study.add({"x": 0.5, "kind": "a"}, 1.0)
    first, second, third = (t.params for t in study.ask_batch(3))
    assert (first, second["x"], set(second)) == (start[0], 0.25, {"x", "kind"})
    assert third["x"] not in (7.0, 0.5, 0.25)


def test_best_follows_corrections_and_limits():
    study = rw.Study(SPACE, direction={"acc": "maximize"}, limits={"ms": (None, 20)})
    slow, edge, low = study.ask_batch(3)
    study.tell(slow, {"acc": 0.99, "ms": 21})
    with pytest.raises(rw.NoResult, match="within the limits"):
        _ = study.best
    with pytest.raises(ValueError, match="'acc', 'ms'"):
        study.tell(edge, 0.9)
    study.tell(edge, {"acc": 0.9, "ms": 20})
    study.tell(low, {"acc": 0.5, "ms": 1})
    assert [t.value for t in study.top(5)] == [0.9, 0.5]
    assert study.pareto == [study.best] == study.top(1)
    study.tell(edge, None, replace=True)
    assert study.best.number == low.number


def test_pareto_equals_brute_force():
    study = rw.Study(SPACE, direction={**TWO, "size": "minimize"}, limits={"size": (1, None)})
    assert study.pareto == []
    points = np.random.default_rng(0).integers(0, 4, (80, 3))
    points[:, 1] = points[:, 0] + points[:, 1] // 2 + points[:, 2]
    for loss, speed, size in points:
        study.add({"x": 0, "kind": "a"}, {"loss": loss, "speed": speed, "size": size})

    costs = {n: point * [1, -1, 1] for n, point in enumerate(points) if point[2] >= 1}
    beaten = {
        b
        for a, b in itertools.permutations(costs, 2)
        if all(costs[a] <= costs[b]) and any(costs[a] < costs[b])
    }
    assert {t.number for t in study.pareto} == costs.keys() - beaten
    with pytest.raises(ValueError, match="pareto"):
        _ = study.best
    with pytest.raises(ValueError, match="one objective"):
        study.should_stop(study.ask(), 1, 0.5)


def test_the_frame_keeps_values_and_clashing_names():
    space = {"value": [None, (1, 2)], "n": rw.Int(1, 3, when={"value": [None]})}
    study = rw.Study(space, direction="minimize")
    assert study.to_frame().empty
    study.add({"value": None, "n": 2}, {"value": 0.5, "state": 3})
    study.add({"value": (1, 2)}, None)
    frame = study.to_frame()
    assert list(frame["state"]) == ["complete", "failed"]
    assert (frame["value"][0], frame["outcome_state"][0]) == (0.5, 3)
    assert repr([*frame["param_value"], *frame["n"]]) == "[None, (1, 2), 2, None]"


def test_the_notebook_display_escapes_text():
    text = "<script>alert('$x$')</script>"
    study = rw.Study({text: [text, "b"]}, direction={text: "minimize"}, name=text)
    study.tell(study.ask(), ValueError(text))
    pages = [study._repr_html_()]
    study.add({text: text}, 1.0)
    for page in [*pages, study._repr_html_()]:
        assert "<script" not in page and "$x$" not in page
        assert page.count("&lt;script&gt;") >= 5
