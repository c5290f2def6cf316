"""A user's executor: threads, the standard process pool and Dask."""

import multiprocessing
import os
import signal
import time
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import pytest

import ridgewalk as rw
from ridgewalk import current_trial

SPACE = {"x": rw.Real(0, 1)}


def test_threads_run_the_objective_itself_and_the_executor_stays_open():
    seen = []
    with ThreadPoolExecutor(3) as threads:
        rw.minimize(
            lambda p: seen.append(current_trial().number) or 1, SPACE, trials=9, executor=threads, workers=3
        )
        assert threads.submit(sorted, seen).result() == list(range(9))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs workers="),
        ({"workers": 2, "trial_timeout": 1}, "trial_timeout"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_options_that_do_not_suit_an_executor_are_refused(options, cause):
    with ThreadPoolExecutor(1) as threads, pytest.raises((TypeError, ValueError), match=cause):
        rw.minimize(len, SPACE, trials=1, **{"executor": threads, **options})


def test_a_broken_pool_loses_its_trial_and_the_next_run_repeats_it():
    study = rw.Study(SPACE, direction="minimize")
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with pool, pytest.raises(BrokenExecutor):
        study.optimize(
            lambda p: os._exit(1) if current_trial().number else 1, trials=3, executor=pool, workers=1
        )
    study.optimize(lambda params: 2, trials=3)
    assert [t.state for t in study.trials] == ["complete", "lost", "cancelled", "complete", "complete"]
    assert study.trials[3].params == study.trials[1].params


def test_dask_relays_reports_and_outlasts_a_worker_killed_in_mid_trial(tmp_path):
    import dask
    from distributed import Client, LocalCluster

    def objective(params):
        with open(tmp_path / "calls", "a") as file:
            print(current_trial().number, file=file)
        if current_trial().number == 1 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if current_trial().number == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        return 1.0

    def remote(params):
        # As on another machine, the run's private folder cannot be written.
        with mock.patch("ridgewalk.execution.spool.append", return_value=False):
            rw.set_info(run="r17")
            rw.should_stop(1, 0.5)
        deadline = time.monotonic() + 30
        while (
            not (seen := rw.Study.open(tmp_path / "far.db").trials[0]).steps and time.monotonic() < deadline
        ):
            time.sleep(0.05)
        return {"value": seen.steps[0][1], "info": {"seen": seen.info}}

    # One setting, repeated: Dask would run identical calls only once.
    study = rw.Study({"n": [1]}, direction="minimize", repeats=True, storage=tmp_path / "study.db")
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(
            n_workers=4, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        options = {"storage": tmp_path / "far.db", "executor": client.get_executor(), "workers": 1}
        far = rw.minimize(remote, SPACE, trials=1, **options).best
        assert (far.value, far.info["seen"]) == (0.5, {"run": "r17"})
        # Dask can hang if a worker is killed or closed as it restarts, so three die and none returns.
        for nanny in cluster.workers.values():
            nanny.close_gracefully()
        study.optimize(objective, trials=4, executor=client.get_executor(), workers=2)
        study.optimize(objective, trials=5, executor=client.get_executor(), workers=2)

    assert [t.state for t in study.trials] == ["complete"] * 4 + ["failed"]
    assert "KilledWorker" in study.trials[4].error
    assert sorted((tmp_path / "calls").read_text().split()) == list("0112344")


def test_an_executor_that_cancels_ends_the_run_and_the_next_repeats_the_trial():
    class Cancelling(Executor):
        def submit(self, call):
            future = Future()
            future.cancel()
            return future

    study = rw.Study(SPACE, direction="minimize")
    with pytest.raises(rw.RidgewalkError, match="lost its cluster"):
        study.optimize(len, trials=3, executor=Cancelling(), workers=2)
    study.optimize(len, trials=1)
    assert [(t.state, t.retry_of) for t in study.trials] == [("cancelled", None), ("complete", 0)]
