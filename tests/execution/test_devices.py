import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1)}


def test_no_two_trials_share_a_device_across_crashes_and_timeouts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "storage")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    trials = importlib.import_module("devices").run(tmp_path, [0, 2], trials=8, crashes={1}, hangs={2})
    assert [trial.number for trial in trials if trial.state != "complete"] == [1, 2]
    assert {(trial.worker, trial.info["device"]) for trial in trials} == {(0, "4"), (1, "7")}
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "4,6,7"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"devices": 2}, "needs a list"),
        ({"devices": []}, "needs a list"),
        ({"devices": ["cuda:0"]}, "needs a list"),
        ({"devices": [0, 0]}, "twice"),
        ({"devices": [0], "workers": 2}, "as many devices"),
        ({"devices": [0, 5]}, "goes beyond"),
        ({"devices": [0], "workers": 1, "executor": ThreadPoolExecutor()}, "another executor"),
    ],
)
def test_devices_that_cannot_be_given_are_refused(options, cause, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    with pytest.raises(ValueError, match=cause):
        rw.minimize(len, SPACE, trials=1, **options)
