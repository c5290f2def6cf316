"""Local worker processes."""

import resource
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

import ridgewalk as rw
from ridgewalk.execution import guard

SPACE = {"x": rw.Real(0, 1)}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def all_ended(log):
    return not any(guard.is_alive(guard.find(int(pid))) for pid in log.read_text().split())


# The objectives are nested, so that workers get them by value, as they do from a script or a notebook.


def test_a_free_worker_goes_on_while_another_is_busy(tmp_path):
    def double(x):
        return 2 * x

    def objective(params):
        from ridgewalk import current_trial

        number = current_trial().number
        (tmp_path / str(number)).touch()
        while number == 0 and not (tmp_path / "5").exists():
            time.sleep(0.01)
        return {double: 1.0, abs: 2.0}[params["f"]]  # Only the very same function is found.

    study = rw.minimize(objective, {**SPACE, "f": [double, abs]}, trials=6, workers=2, trial_timeout=30)

    assert [t.value for t in study.trials] == [1.0 if t.params["f"] is double else 2.0 for t in study.trials]
    assert study.trials[0].finished > study.trials[4].finished


def test_a_hang_or_crash_fails_one_trial_and_ends_its_children(tmp_path):
    log = tmp_path / "pids"

    def objective(params):
        import os

        class Stubborn(Exception):
            def __init__(self, first, second):
                super().__init__("cannot be unpickled")

        how = params["how"]
        if how in ("hang", "crash"):
            # One child keeps the worker's pipes open, and the other leaves its process group.
            children = [os.fork() or os._exit(time.sleep(99) or 0)]
            children += [subprocess.Popen(["sleep", "99"], start_new_session=how == "hang").pid]
            with log.open("a") as file:
                print(os.getpid(), *children, file=file)
        match how:
            case "hang":
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                time.sleep(99)
            case "crash":
                os.kill(os.getpid(), signal.SIGKILL)
            case "exit":
                sys.exit(3)
            case "cancel":
                raise GeneratorExit
            case "raise":
                raise Stubborn(1, 2)
        return 1.0

    space = {"how": ["hang", "crash", "exit", "cancel", "raise", "fine"]}
    study = rw.minimize(objective, space, trials=6, workers=2, trial_timeout=3)

    errors = {t.params["how"]: t.error for t in study.trials}
    assert (errors["fine"], errors["cancel"], errors["exit"]) == (None, "GeneratorExit", "SystemExit: 3")
    assert "trial_timeout=3" in errors["hang"]
    assert "SIGKILL" in errors["crash"]
    assert "cannot be unpickled" in errors["raise"]
    assert len(log.read_text().split()) == 6
    wait_until(lambda: all_ended(log))


def test_a_worker_that_keeps_a_pool_exits_in_good_order(tmp_path):
    def objective(params):
        import atexit
        import multiprocessing

        multiprocessing.get_context("fork").Process(target=time.sleep, args=(99,)).start()
        atexit.register((tmp_path / "exited").touch)
        return 1.0

    rw.minimize(objective, SPACE, trials=1, trial_timeout=30)
    assert (tmp_path / "exited").exists()


def test_a_worker_that_dies_while_idle_costs_no_trial():
    def objective(params):
        import os

        return os.getpid()

    def kill_worker(trial):
        worker = psutil.Process(int(trial.value))
        worker.kill()
        wait_until(lambda: not guard.is_alive(worker))

    study = rw.minimize(objective, SPACE, trials=2, trial_timeout=30, callback=kill_worker)
    assert [t.state for t in study.trials] == ["complete"] * 2


def test_generators_are_stopped_on_workers_as_in_this_process():
    def curve(params):
        yield from ((params["x"] - 0.3) ** 2 + 0.01 / epoch for epoch in range(1, 21))

    here, there = (rw.minimize(curve, SPACE, trials=20, seed=0, trial_timeout=limit) for limit in (None, 30))
    assert [(t.state, t.steps) for t in there.trials] == [(t.state, t.steps) for t in here.trials]
    assert "stopped" in [t.state for t in there.trials]


def test_an_objective_that_cannot_travel_is_an_error_and_no_failed_trial():
    lock = threading.Lock()
    study = rw.Study(SPACE, direction="minimize")
    with pytest.raises(TypeError, match="cannot be sent"):
        study.optimize(lambda params: lock.locked(), trials=3, workers=2)

    class Unloadable:
        __call__ = print

        def __reduce__(self):
            return __import__, ("no_such_module",)

    with pytest.raises(rw.RidgewalkError, match=r"(?s)could not load.*no_such_module"):
        study.optimize(Unloadable(), trials=3, workers=2)
    assert {t.state for t in study.trials} == {"cancelled"}


def test_a_low_limit_on_open_files_is_raised():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    study = rw.Study(SPACE, direction="minimize")
    resource.setrlimit(resource.RLIMIT_NOFILE, (psutil.Process().num_fds() + 5, before[1]))
    try:
        study.optimize(len, trials=2, workers=2)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert [t.value for t in study.trials] == [1, 1]


UNGUARDED = """
import os, re, subprocess, ridgewalk as rw
from ridgewalk import current_trial

def objective(params):
    if current_trial().number >= 2:
        with open("pids", "a") as file:
            print(os.getpid(), subprocess.Popen(["sleep", "99"], start_new_session=True).pid, file=file)
        re.match("(a*)*b", "a" * 99)  # Never lets another thread run.
    return 1.0

print("began", flush=True)
study = rw.minimize(objective, {"x": rw.Real(0, 1)}, trials=9, workers=2)
print(*(trial.state for trial in study.trials))
"""


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_parent(tmp_path, sent):
    (tmp_path / "tune.py").write_text(UNGUARDED)
    log = tmp_path / "pids"
    with subprocess.Popen(
        [sys.executable, "tune.py"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        # A shell starts background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as parent:
        try:
            wait_until(lambda: log.exists() and len(log.read_text().split()) == 4)
            family = psutil.Process(parent.pid).children(recursive=True)
            parent.send_signal(sent)
            output = parent.communicate(timeout=30)[0]
        finally:
            parent.kill()
    wait_until(lambda: not any(map(guard.is_alive, family)))
    assert output == (
        "began\ncomplete complete cancelled cancelled\n" if sent == signal.SIGINT else "began\n"
    )


def test_workers_that_are_still_starting_end_with_their_parent():
    script = "import time, ridgewalk as rw; rw.minimize(lambda p: time.sleep(99), {'n': [1, 2]}, workers=2)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as parent:
        try:
            children = psutil.Process(parent.pid).children
            wait_until(lambda: any("popen_loky" in " ".join(child.cmdline()) for child in children()))
            family = children()
        finally:
            parent.kill()
    wait_until(lambda: not any(map(guard.is_alive, family)))


def test_no_wait_is_longer_than_windows_allows(monkeypatch):
    def wait(condition, timeout=None, real=threading.Condition.wait):
        if timeout is not None and timeout > 2**32 / 1000:
            raise OverflowError("timeout value is too large")
        return real(condition, timeout)

    monkeypatch.setattr(threading.Condition, "wait", wait)
    assert (
        rw.minimize(lambda params: time.sleep(0.05) or 1, SPACE, trials=1, trial_timeout=1e8).best.value == 1
    )
