"""Trials' folders, and trials that go on from them."""

import multiprocessing
import os
import shutil
import signal

import pytest

import ridgewalk as rw
from ridgewalk.study.recorder import Recorder

SPACE = {"x": rw.Real(0, 1)}
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def killed(run):
    """Run in a process that will kill itself, and whose store has taken none of its reports."""

    def lagging():
        Recorder.report = lambda *_: None
        run()

    process = multiprocessing.get_context("fork").Process(target=lagging)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def epochs(dies_after):
    trial = rw.current_trial()
    rw.set_info(**{f"from {len(trial.steps)}": True})
    for epoch in range(len(trial.steps) + 1, 9):
        with open(trial.folder / "epochs", "a") as file:
            file.write(str(epoch))
        yield 1 / epoch
        if epoch == dies_after:
            die()


def reported(dies_after):
    for epoch, loss in enumerate(epochs(dies_after), len(rw.current_trial().steps) + 1):
        rw.should_stop(epoch, loss)
    return loss


@pytest.mark.parametrize(("train", "last"), [(epochs, 8), (reported, 7)])
def test_a_trial_that_is_killed_again_and_again_runs_each_step_once(tmp_path, train, last):
    def run(dies_after=None):
        return rw.minimize(
            lambda _: train(dies_after), SPACE, trials=1, resumable=True, storage=tmp_path / "s.db"
        )

    for step in (2, last):
        killed(lambda step=step: run(step))
    (trial,) = run().trials
    assert (trial.state, trial.value, trial.replaced) == ("complete", 1 / 8, ())
    assert trial.steps == tuple((epoch, 1 / epoch) for epoch in range(1, 9))
    assert (trial.folder / "epochs").read_text() == "12345678"
    assert list(trial.info) == ["from 0", "from 2", f"from {last}"]


def test_a_lost_trial_keeps_every_step_and_a_finished_one_leaves_no_file(tmp_path):
    def run(end):
        def objective(params):
            rw.set_info(run="r17")
            yield from range(3)
            end()

        return rw.minimize(objective, SPACE, trials=1, storage=tmp_path / "s.db")

    killed(lambda: run(die))
    seen = rw.Study.open(tmp_path / "s.db").trials[0]
    run(list)
    shutil.rmtree(tmp_path / "s.db.trials")
    for lost in (seen, rw.Study.open(tmp_path / "s.db").trials[0]):
        assert (lost.state, lost.steps, lost.info) == ("lost", ((1, 0), (2, 1), (3, 2)), {"run": "r17"})
    (tmp_path / "s.db").unlink()
    run(list)
    assert os.listdir(tmp_path) == ["s.db"]


def test_a_result_that_was_never_stored_is_recovered(tmp_path):
    def run():
        study._scheduler.finish = die
        study.optimize(lambda _: reported(None), trials=1, resumable=True)

    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db")
    killed(run)
    study.optimize(lambda _: 1 / 0, trials=1, resumable=True)
    assert [(t.state, t.value, len(t.steps), t.info) for t in study.trials] == [
        ("complete", 1 / 8, 8, {"from 0": True})
    ]


def interrupt(study, steps, **options):
    def objective(params):
        yield from [1.0] * steps
        (rw.current_trial().folder / "checkpoint").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.optimize(objective, trials=1, **options)


def test_a_trial_goes_on_for_as_long_as_it_gains_steps(tmp_path):
    study = rw.Study(SPACE, direction="minimize", folder=tmp_path)
    for steps in [1] * 6 + [0] * 3:
        interrupt(study, steps, resumable=True)
    assert [len(trial.steps) for trial in study.trials] == [6]
    interrupt(study, 0, resumable=True)
    assert [(len(trial.steps), trial.retry_of) for trial in study.trials] == [(6, None), (0, None)]


def test_a_retry_inherits_the_folder_but_a_study_that_is_made_anew_does_not(tmp_path):
    def run():
        found = lambda params: len(os.listdir(rw.current_trial().folder))  # noqa: E731
        return rw.minimize(found, SPACE, trials=2, storage=tmp_path / "s.db").trials

    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db")
    interrupt(study, 1), interrupt(study, 1)
    assert [(trial.retry_of, trial.value) for trial in run()] == [(None, None), (0, None), (1, 1), (None, 0)]
    (tmp_path / "s.db").unlink()
    assert [trial.value for trial in run()] == [0, 0]


def test_a_trial_whose_folder_is_gone_starts_again(tmp_path):
    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db", folder=tmp_path / "runs")
    interrupt(study, 3, resumable=True)
    assert rw.Study.open(tmp_path / "s.db").trials[0].folder.parent == tmp_path / "runs"
    shutil.rmtree(tmp_path / "runs")
    study.optimize(lambda _: epochs(None), trials=1, resumable=True)
    assert (study.best.folder / "epochs").read_text() == "12345678" and study.best.steps[0] == (1, 1.0)


def test_a_stopped_trial_can_be_continued(tmp_path, monkeypatch):
    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db")
    study.optimize(lambda params: (0.01 / step for step in range(1, 9)), trials=3)
    study.optimize(lambda _: epochs(None), trials=4, resumable=True)
    stopped, scheduler = study.trials[3], study._scheduler
    assert stopped.state == "stopped"

    monkeypatch.setattr(
        scheduler, "begin", lambda runner, worker, **_: scheduler.resume(3, runner, worker, None)
    )
    study.optimize(lambda _: reported(None), trials=5, resumable=True, callback=lambda _: next(iter(())))
    trial = rw.Study.open(tmp_path / "s.db").trials[3]
    assert (trial.state, trial.value, len(trial.steps), trial.replaced) == ("complete", 1 / 8, 8, ())
    assert (trial.folder / "epochs").read_text() == "12345678"
    assert stopped.duration < trial.duration < (trial.finished - trial.started).total_seconds()


@pytest.mark.parametrize("storage", [None, "s.db"])
def test_a_trial_that_paused_at_its_last_step_keeps_its_limited_outcomes(tmp_path, monkeypatch, storage):
    monkeypatch.chdir(tmp_path)

    def train(params):
        epoch = len(rw.current_trial().steps)
        while epoch < params["epochs"]:  # Such a loop does not show which step is its last.
            epoch += 1
            yield {"loss": params["epochs"], "memory": 3}

    study = rw.Study(
        {"epochs": [5, 1]},
        direction={"loss": "minimize"},
        limits={"memory": (None, 4)},
        start=[{"epochs": 5}, {"epochs": 1}],
        cost="steps",
        storage=storage,
    )
    with pytest.warns(UserWarning, match="exhausted"):
        study.optimize(train, budget=30, resumable=True)
    assert (study.best.values, study.best.continued) == ({"loss": 1, "memory": 3}, 1)
