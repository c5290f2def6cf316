"""What a running trial reports is stored, however the trial ends and wherever it runs."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1)}
pytestmark = [
    pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:The first .* all failed"),
]


@pytest.fixture(params=["inline", "worker", "thread", "process"])
def place(request):
    with ExitStack() as stack:
        if request.param in ("inline", "worker"):
            yield {"trial_timeout": 60} if request.param == "worker" else {}
        else:
            kind = ThreadPoolExecutor if request.param == "thread" else ProcessPoolExecutor
            yield {"executor": stack.enter_context(kind(1)), "workers": 1}


def paced(**options):
    """Return a study whose leaders stop a trial that scores 9 at its second or third step."""
    study = rw.Study(SPACE, direction="minimize", seed=0, **options)
    study.optimize(lambda params: (1 / step for step in range(1, 21)), trials=3)
    return study


def test_should_stop_works_inside_an_objective(place):
    study, ways = paced(), ["trial", "number", "thread", "function in a thread"]

    def objective(params):
        trial = rw.current_trial()
        by = ways[trial.number - 3]
        with ThreadPoolExecutor(1) as thread:
            for step in range(1, 21):
                ask = partial(study.should_stop, trial.number if by == "number" else trial, step, 9.0)
                ask = partial(rw.should_stop, step, 9.0) if "function" in by else ask
                if thread.submit(ask).result() if "thread" in by else ask():
                    break
        return 9.0

    study.optimize(objective, trials=3 + len(ways), **place)
    assert [(t.state, t.value, 0 < len(t.steps) < 5) for t in study.trials[3:]] == [
        ("stopped", 9.0, True)
    ] * 4


def test_notes_add_up_and_a_last_step_is_never_a_stop():
    def objective(params):
        rw.set_info(run="r17", epoch=0)
        rw.set_info(epoch=5)
        assert rw.should_stop(4, 9.0) and not rw.should_stop(5, 9.0, last=True)
        return {"value": 9.0, "info": {"host": "a"}}

    study = paced()
    study.optimize(objective, trials=4)
    assert (study.trials[3].state, study.trials[3].info) == (
        "complete",
        {"run": "r17", "epoch": 5, "host": "a"},
    )
    with pytest.raises(rw.RidgewalkError, match="only inside an objective"):
        rw.should_stop(1, 1.0)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_trial_is_judged_by_its_best_score_unless_it_has_gone_back_before_that(direction, sign):
    def objective(params):
        rw.set_info(said=[rw.should_stop(step, sign * v) for step, v in [(1, 9), (4, 0), (5, 9), (3, 9)]])
        return 0

    study = rw.Study(SPACE, direction=direction)
    study.optimize(lambda params: (sign / step for step in range(1, 21)), trials=3)
    study.optimize(objective, trials=4)
    assert study.trials[3].info["said"][1:] == [False, False, True]


def test_another_process_may_be_told_to_stop_a_trial(tmp_path):
    study = paced(storage=tmp_path / "s.db")

    def objective(params):
        rw.Study.open(tmp_path / "s.db").should_stop(rw.current_trial().number, 5, 9.0)
        return 9.0

    study.optimize(objective, trials=4)
    assert (study.trials[-1].state, study.trials[-1].steps) == ("stopped", ((5, 9.0),))


def test_others_see_a_running_trials_curve_and_a_failure_keeps_it(place, tmp_path):
    path = tmp_path / "s.db"

    def objective(params):
        yield {"value": 0.5, "info": {"run": "r17"}}
        yield from range(2000)
        deadline = time.monotonic() + 30
        while len((seen := rw.Study.open(path).trials[0]).steps) < 2001 and time.monotonic() < deadline:
            time.sleep(0.05)
        raise RuntimeError(f"{seen.state} {len(seen.steps)} {seen.info}")

    (trial,) = rw.minimize(objective, SPACE, trials=1, storage=path, **place).trials
    assert trial.error == "RuntimeError: running 2001 {'run': 'r17'}"
    assert (len(trial.steps), trial.info) == (2001, {"run": "r17"})


@pytest.mark.parametrize("end", ["timeout", "crash", "kill", "interrupt"])
def test_a_trial_that_is_cut_off_keeps_its_steps_and_info(tmp_path, end):
    def objective(params):
        yield 0.5
        yield {"value": 0.25, "info": "epoch 2"}
        if end == "interrupt":
            raise KeyboardInterrupt
        time.sleep(60) if end == "timeout" else os.kill(os.getpid(), signal.SIGKILL)

    def run():
        limit = {"timeout": 1, "crash": 60}.get(end)
        rw.minimize(objective, SPACE, trials=1, storage=tmp_path / "s.db", trial_timeout=limit)

    if end in ("timeout", "crash"):
        run()
    else:
        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        process.join()
    (trial,) = rw.Study.open(tmp_path / "s.db").trials
    assert trial.state == {"kill": "lost", "interrupt": "cancelled"}.get(end, "failed")
    assert (trial.steps, trial.info) == (((1, 0.5), (2, 0.25)), "epoch 2")


@pytest.mark.parametrize(
    ("returned", "state", "values", "info"),
    [
        ({"value": 0.2, "info": "best"}, "complete", {"value": 0.2, "ms": 3}, "best"),
        (0.2, "complete", {"value": 0.2, "ms": 3}, "first"),
        ({"info": "done"}, "complete", {"value": 0.4, "ms": 3}, "done"),
        (None, "complete", {"value": 0.4, "ms": 3}, "first"),
        (object(), "complete", {"value": 0.4, "ms": 3}, "first"),
        (float("nan"), "failed", {"ms": 3}, "first"),
        ({"value": "low", "info": "why"}, "failed", {}, "why"),
    ],
)
def test_what_a_generator_returns_is_its_result(returned, state, values, info):
    def objective(params):
        yield from ({"value": 0.5, "info": "first"}, 0.2, {"value": 0.4, "ms": 3})
        return returned

    (trial,) = rw.minimize(objective, SPACE, trials=1).trials
    assert (trial.state, trial.values, trial.info, len(trial.steps)) == (state, values, info, 3)


def counted(n, work):
    for _ in range(n):
        yield work()


def delegated(n, work):
    yield from counted(n, work)


def closed_by_a_last_yield(n, work):
    for _ in range(n - 1):
        yield work()
    yield work()


def broken_off(n, work):
    for step in range(1, 99):
        yield work()
        if step == n:
            break


@pytest.mark.parametrize("loop", [counted, delegated, closed_by_a_last_yield, broken_off])
def test_a_generator_that_took_its_last_step_is_complete(loop):
    def last_trial(n):
        study, done = paced(), []
        study.optimize(lambda params: loop(n, lambda: done.append(1) or 9.0), trials=4)
        assert len(study.trials[-1].steps) == len(done)
        return study.trials[-1]

    rule = paced()._scheduler.stopping_rule()
    due = next(step for step in range(1, 20) if rule.should_stop([(step, 9.0)]))
    assert last_trial(due).state == "complete"
    # Only a loop that does not show its length is given a step more.
    stopped = last_trial(20)
    assert (stopped.state, len(stopped.steps)) == ("stopped", due + (loop is broken_off))
    if loop is not broken_off:
        assert all((len((t := last_trial(n)).steps) == n) == (t.state == "complete") for n in range(1, 6))


SUSPENDED = """
import os, signal, subprocess, time, ridgewalk as rw
parent = os.getpid()

def objective(params):
    subprocess.Popen(["sh", "-c", f"sleep 2; kill -CONT {parent}"])
    time.sleep(0.3)
    os.kill(parent, signal.SIGSTOP)
    time.sleep(0.1)
    return 1.0

(trial,) = rw.minimize(objective, {"x": [1]}, trials=1, trial_timeout=1).trials
print(trial.state, time.time() - trial.finished.timestamp() > 0.5)
"""
SPAWNING = """
import multiprocessing, ridgewalk as rw

def double(x):
    return 2 * x

def objective(params):
    with multiprocessing.get_context(params["how"]).Pool(1) as pool:
        return pool.apply(double, [21])

study = rw.minimize(objective, {"how": ["spawn", "fork", None]}, trials=3, trial_timeout=30)
print(*(trial.error or trial.value for trial in study.trials))
"""


@pytest.mark.parametrize(
    ("script", "printed"),
    [(SUSPENDED, "complete True\n"), (SPAWNING, "42.0 42.0 42.0\n")],
    ids=["a suspended parent", "multiprocessing in a worker"],
)
def test_a_worker_gives_the_result_that_the_script_would(tmp_path, script, printed):
    (tmp_path / "tune.py").write_text(script)
    assert subprocess.check_output([sys.executable, "tune.py"], cwd=tmp_path, text=True) == printed


def test_every_interrupted_search_of_a_loop_is_announced():
    def objective(params):
        raise KeyboardInterrupt

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(3):
            rw.minimize(objective, SPACE)
    assert ["interrupted" in str(warning.message) for warning in caught] == [True] * 3
