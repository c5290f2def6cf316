"""Time ask plus tell on 10 real parameters as a study grows, and the start-up, beside Optuna.

Each figure comes from a process of its own, on one thread. The study is first filled with random results.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.

import json
import math
import random
import resource
import subprocess
import sys
import time

NAMES = [f"x{i}" for i in range(10)]
PEERS = {50: "GPSampler", 200: "GPSampler", 1_000: "GPSampler", 10_000: "TPESampler"}
# Whole cycles of nearby and whole-space proposals.
WARM_UP, TIMED = 4, 12
# How many trials each runs before its model is first used.
STARTS = {"ridgewalk": 5, "GPSampler": 10}


def objective(params):
    x = [params[name] - 0.3 for name in NAMES]
    return sum((1 + i) * v * v + 0.3 * math.sin(7 * v + 3 * x[i - 1]) for i, v in enumerate(x))


def ridgewalk_stepper(history):
    import ridgewalk as rw

    study = rw.Study({name: rw.Real(0, 1) for name in NAMES}, direction="minimize", seed=0)
    for params in history:
        study.add(params, objective(params))

    def step():
        trial = study.ask()
        study.tell(trial, objective(trial.params))

    return step


def optuna_stepper(sampler, history):
    import optuna
    from optimizers import optuna_study

    study = optuna_study(sampler, 0)
    space = {name: optuna.distributions.FloatDistribution(0, 1) for name in NAMES}
    study.add_trials(
        [optuna.create_trial(params=p, distributions=space, value=objective(p)) for p in history]
    )

    def step():
        trial = study.ask(space)
        study.tell(trial, objective(trial.params))

    return step


def measure(optimizer, size):
    """Print peak MB and the CPU seconds of a step, or at size 0, up to the first model-based proposal."""
    rng = random.Random(0)
    history = [{name: rng.random() for name in NAMES} for _ in range(max(size - WARM_UP, 0))]
    step = ridgewalk_stepper(history) if optimizer == "ridgewalk" else optuna_stepper(optimizer, history)
    for _ in range(WARM_UP if size else STARTS[optimizer] + 1):
        step()
    seconds = time.process_time()
    if size:
        for _ in range(TIMED):
            step()
        seconds = (time.process_time() - seconds) / TIMED
    print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def main():
    for size, peer in {0: "GPSampler", **PEERS}.items():
        (ours, our_mb), (theirs, their_mb) = (
            json.loads(subprocess.check_output([sys.executable, __file__, optimizer, str(size)]))
            for optimizer in ("ridgewalk", peer)
        )
        print(
            f"{size or 'start-up':>8}: {1e3 * ours:6.1f} ms, {our_mb:4.0f} MB;"
            f" {peer} {1e3 * theirs:6.0f} ms, {their_mb:4.0f} MB; {theirs / ours:.1f} times faster",
            flush=True,
        )


if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
