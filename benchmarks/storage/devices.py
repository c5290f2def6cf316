"""Whether two trials ever hold one device, while some crash and some hang.

python benchmarks/storage/devices.py

A file stands for each device. A trial locks it and hands the lock to a child, so that the operating system
itself refuses the next trial for as long as any process of the last one lives.
"""

import fcntl
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

import ridgewalk as rw


def run(folder, devices, *, trials, crashes, hangs):
    def objective(params):
        # As it was when the process began, and so before any library loaded.
        device, number = psutil.Process().environ()["CUDA_VISIBLE_DEVICES"], rw.current_trial().number
        rw.set_info(device=device)
        with open(Path(folder, device), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if number in crashes | hangs:
                subprocess.Popen(["sleep", "60"], pass_fds=[lock.fileno()])
            if number in crashes:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(60 if number in hangs else 0.2 * params["x"])
        return params["x"]

    options = {"devices": devices, "trial_timeout": 2, "progress": False}
    return rw.minimize(objective, {"x": rw.Real(0, 1)}, trials=trials, **options).trials


if __name__ == "__main__":
    unlucky = random.Random(0).sample(range(200), 40)
    with tempfile.TemporaryDirectory() as folder:
        trials = run(folder, [0, 1, 2, 3], trials=200, crashes=set(unlucky[:20]), hangs=set(unlucky[20:]))
    print("Endings:", Counter((trial.error or trial.state)[:26] for trial in trials))
    print("Found their device held:", sum("BlockingIOError" in (trial.error or "") for trial in trials))
    print("Trials by worker and device:", Counter((trial.worker, trial.info["device"]) for trial in trials))
