"""Kill the manual's own LightGBM and PyTorch scripts in mid-trial, run them again, and check what is stored.

python benchmarks/storage/training.py
"""

import contextlib
import os
import random
import re
import runpy
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import ridgewalk as rw

KILLS = 5
HOW_TO = Path(__file__).resolve().parents[2] / "docs" / "how-to"
# The one change to each script: a step takes a little longer, and is noted just before it is reported.
NOTE = """
def note(step):
    import time
    with open("ran", "a") as file:
        print(rw.current_trial().number, step, file=file)
    time.sleep(0.02)
"""
CHANGES = {
    "lightgbm": ("[Callback()]", "[lambda env: note(env.iteration + 1), Callback()]"),
    "pytorch": ("        stop = rw.", "        note(epoch)\n        stop = rw."),
}


def steps_run():
    return [tuple(map(int, line.split())) for line in Path("ran").read_text().splitlines()]


def run_with_kills(script):
    Path("tune.py").write_text(script)
    Path("ran").touch()
    command, rng = [sys.executable, "tune.py"], random.Random(0)
    for _ in range(KILLS):
        enough = len(steps_run()) + rng.randint(5, 15)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while len(steps_run()) < enough:
                assert process.poll() is None, "The script ended before it could be killed."
                time.sleep(0.002)
            time.sleep(0.025 * rng.random())
            process.kill()
        time.sleep(1)
    subprocess.run(command, check=True, capture_output=True)


def unbroken_curve(train, trial):
    """Return the scores of a trial's settings when they are trained in one go, outside any study."""
    curve = []

    def should_stop(step, score, **_):
        curve.append((step, score))
        return len(curve) >= len(trial.steps)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("ridgewalk.current_trial", lambda: SimpleNamespace(steps=(), folder=Path(folder))),
        mock.patch("ridgewalk.should_stop", should_stop),
        mock.patch("ridgewalk.integrations.lightgbm.should_stop", should_stop),
    ):
        train(trial.params)
    return tuple(curve)


def main(name):
    script = re.search(r"```python\n(.*?)```", (HOW_TO / f"{name}.md").read_text(), re.DOTALL)[1]
    run_with_kills(NOTE + script.replace(*CHANGES[name]))
    trials, ran = rw.Study.open(f"{name}.db").trials, steps_run()
    Path("train.py").write_text(script.partition("\nstudy = ")[0])
    train = runpy.run_path("train.py")["train"]
    stored = {(trial.number, step) for trial in trials for step, _ in trial.steps}
    print(name, dict(Counter(str(trial.state) for trial in trials)))
    print("  steps stored:", len(stored), " run twice under one number:", len(ran) - len(set(ran)))
    for lost in (False, True):
        missing = [number for number, _ in set(ran) - stored if (trials[number].state == "lost") == lost]
        print(f"  steps run but not stored, in {'lost' if lost else 'finished'} trials:", len(missing))
    with_steps = [trial for trial in trials if trial.steps]
    same = sum(unbroken_curve(train, trial) == trial.steps for trial in with_steps)
    print(f"  curves equal to an unbroken training's: {same} of {len(with_steps)}")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    for name in sys.argv[1:] or CHANGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            main(name)
