"""The log, callbacks and the queue."""

import logging
from concurrent.futures import ProcessPoolExecutor

import pytest

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1), "kind": ["a", "b"]}


def test_each_trial_has_one_line_in_the_log_or_else_on_standard_error(capsys, caplog, monkeypatch):
    def objective(params):
        if rw.current_trial().number:
            raise RuntimeError("no\n100% GPU")
        return 0.25

    with caplog.at_level(logging.INFO):
        rw.minimize(objective, SPACE, trials=2)
    assert [record.levelname for record in caplog.records] == ["INFO", "WARNING"]
    assert "value=0.25" in caplog.messages[0] and "RuntimeError: no 100% GPU" in caplog.messages[1]
    assert not capsys.readouterr().err

    monkeypatch.setattr(logging.root, "handlers", [])
    for level, progress, lines in [("NOTSET", True, 2), ("NOTSET", False, 0), ("WARNING", True, 1)]:
        with caplog.at_level(level, "ridgewalk"):
            rw.minimize(objective, SPACE, trials=2, progress=progress)
        assert len(capsys.readouterr().err.splitlines()) == lines


def test_every_callback_sees_the_trial_at_which_one_ends_the_run():
    seen = []
    study = rw.minimize(len, SPACE, trials=5, callback=[lambda _: next(iter(())), seen.append])
    assert seen == study.trials and len(seen) == 1
    with pytest.raises(TypeError, match="function or a list"):
        rw.minimize(len, SPACE, callback=[print, 3])


def test_each_enqueued_setting_gives_one_trial_in_order(tmp_path):
    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db", constraints=["x != 0.1"])
    wanted = [{"x": 7.0, "kind": "b"}, {"x": 7.0, "kind": "b"}, {"x": 0.125}]

    def objective(params):
        for setting in wanted if rw.current_trial().number == 0 else ():
            rw.Study.open(tmp_path / "s.db").enqueue(setting)
        return 1.0

    with pytest.raises(ValueError, match="breaks"), study.transaction():
        study.enqueue({"x": 0.75})
        study.enqueue({"x": 0.1})
    study.optimize(objective, trials=3)
    rw.Study.open(tmp_path / "s.db").optimize(objective, trials=5)
    xs = [trial.params["x"] for trial in study.trials]
    assert xs[1:4] == [7.0, 7.0, 0.125] and not {xs[0], xs[4]} & {7.0, 0.125, 0.75}


def test_an_entry_that_no_longer_suits_the_space_holds_nothing_up(tmp_path, caplog):
    rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db").enqueue({"kind": "b"})
    assert rw.Study({"x": SPACE["x"]}, direction="minimize", storage=tmp_path / "s.db").ask().number == 0
    assert "is skipped" in caplog.text


@pytest.mark.filterwarnings("ignore:.*(use of fork|all failed)")
def test_a_workers_copy_of_a_study_in_memory_refuses_to_enqueue():
    study = rw.Study(SPACE, direction="minimize")
    with ProcessPoolExecutor(1) as pool:
        study.optimize(lambda params: study.enqueue(params), trials=1, executor=pool, workers=1)
    assert "storage=" in study.trials[0].error
