"""Conditions, a rule, failures, noise, a limit, two objectives, workers and storage, with a kill between."""

import subprocess
import sys

import ridgewalk as rw

SCRIPT = """
import os, random, signal, sys
import ridgewalk as rw

def train(params):
    if params["size"] > 0.85:
        raise MemoryError("too large")
    depth = params.get("depth", 2)
    loss = 1 - params["size"] + 0.3 / depth + random.Random(repr(params)).gauss(0, 0.02)
    return {"loss": loss, "cost": params["size"] * depth, "ms": 40 * params["size"]}

def kill_halfway(trial):
    if sys.argv[1] == "first" and trial.number >= 15:
        os.kill(os.getpid(), signal.SIGKILL)

study = rw.Study(
    {"model": ["tree", "linear"], "depth": rw.Int(1, 6, when={"model": ["tree"]}), "size": rw.Real(0, 1)},
    direction={"loss": "minimize", "cost": "minimize"},
    limits={"ms": (None, 30)},
    allow=lambda params: params.get("depth", 1) * params["size"] < 4,
    start=[{"model": "linear", "size": 0.95}, {"model": "linear", "size": 0.8}],
    repeats=True,
    seed=0,
    storage="study.db",
)
study.optimize(train, trials=36, workers=2, callback=kill_halfway)
"""


def test_every_feature_combines_and_survives_a_kill(tmp_path):
    (tmp_path / "tune.py").write_text(SCRIPT)
    assert subprocess.run([sys.executable, "tune.py", "first"], cwd=tmp_path).returncode == -9
    before = rw.Study.open(tmp_path / "study.db").trials
    subprocess.run([sys.executable, "tune.py", "second"], cwd=tmp_path, check=True)
    study = rw.Study.open(tmp_path / "study.db")
    trials = study.trials

    assert all(trials[t.number] == t for t in before if t.state != "lost")
    lost = [t for t in trials if t.state == "lost"]
    assert [(t.retry_of, t.params) for t in trials if t.retry_of is not None] == [
        (t.number, t.params) for t in lost
    ]
    assert len(trials) == 36 + len(lost)
    for trial in trials:
        params = trial.params
        assert ("depth" in params) == (params["model"] == "tree")
        assert params.get("depth", 1) * params["size"] < 4
        assert trial.state in ("lost", "failed" if params["size"] > 0.85 else "complete")
    assert trials[0].state != "complete"
    front = [t.values for t in study.pareto]
    assert len(front) >= 4 and all(values["ms"] <= 30 for values in front)
    assert [values["cost"] for values in front] == sorted((values["cost"] for values in front), reverse=True)
