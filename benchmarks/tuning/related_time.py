"""The CPU time of a proposal with related studies, beside that of a cold one.

python benchmarks/tuning/related_time.py
"""

from __future__ import annotations

import time

import numpy as np
import pandas as pd

import ridgewalk as rw

NAMES = [f"x{i}" for i in range(6)]
SPACE = {name: rw.Real(0, 1) for name in NAMES}
TRIALS, SEEDS = 40, 3


def rugged(x: np.ndarray, centre: np.ndarray) -> np.ndarray:
    return np.sum((x - centre) ** 2 + 0.05 * np.sin(9 * (x - centre)), axis=-1)


def run(studies: int, seed: int) -> tuple[float, float]:
    """Return the ms up to the first proposal, and those of the mean proposal with that time shared out."""
    rng = np.random.default_rng(seed)
    centre, *others = rng.normal(0.35, 0.1, (studies + 1, len(NAMES)))
    xs = rng.random((studies, 100, len(NAMES)))
    frames = [
        pd.DataFrame(x, columns=NAMES).assign(value=rugged(x, c)) for x, c in zip(xs, others, strict=True)
    ]
    times = [time.process_time()]
    study = rw.Study(SPACE, direction="minimize", related=frames, seed=seed)
    for _ in range(TRIALS):
        trial = study.ask()
        study.tell(trial, rugged(np.array([*trial.params.values()]), centre))
        times.append(time.process_time())
    return 1e3 * (times[1] - times[0]), 1e3 * (times[-1] - times[0]) / TRIALS


if __name__ == "__main__":
    run(1, 0)  # The imports are not timed.
    counts = 0, 1, 8, 100
    medians = np.median([[run(count, seed) for count in counts] for seed in range(SEEDS)], axis=0)
    for count, (first, mean) in zip(counts, medians, strict=True):
        print(
            f"{count:3} studies: first {first:4.0f} ms, mean {mean:4.1f} ms, ratio {mean / medians[0, 1]:.1f}"
        )
