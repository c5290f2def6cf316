"""Fit the search's hyperpriors to real tasks, by empirical Bayes.

    python benchmarks/tuning/learn_priors.py CORPUS [--leave-out FAMILY]

CORPUS has a folder for each family of tasks: an index.json with its direction and parameters, and a
<task>.csv.gz with the parameters and `value` for each task. The method is expectation maximization. Each
task's hyperparameters get a Laplace posterior under the current prior, and the next prior matches their
moments. Every family has the same weight, and no parameter's name is an input.
"""

from __future__ import annotations

import argparse
import json
import math
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import ridgewalk as rw
from ridgewalk.space import Space
from ridgewalk.surrogate import model
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.prior import Prior

TUNING = "lightgbm", "xgboost", "sklearn_forest"
SCREENS = "amidation", "borylation", "buchwald"
# The fields that are learned from the reaction screens. The tuning tables give the others.
OF_CATEGORIES = "category_length", "levels"
SAMPLES, RESULTS, ROUNDS = 30, 40, 12


class Task(NamedTuple):
    kernel: Kernel
    y: np.ndarray


def parameter(spec: dict) -> rw.Real | rw.Ordinal | rw.Choice:
    if spec["kind"] in ("float", "int"):
        return rw.Real(spec["low"], spec["high"], log=spec.get("log", False))
    return (rw.Ordinal if spec["kind"] == "ordinal" else rw.Choice)(spec["values"])


def samples(folder: Path, rng: np.random.Generator) -> list[Task]:
    """Return small random samples of a family's tasks, the size that a search has to work with."""
    index = json.loads((folder / "index.json").read_text())
    space = Space({name: parameter(spec) for name, spec in index["params"].items()})
    tasks = []
    for path in np.resize(rng.permutation(sorted(folder.glob("*.csv.gz"))), SAMPLES):
        frame = pd.read_csv(path).dropna(subset="value")
        frame = frame.sample(min(RESULTS, len(frame)), random_state=rng)
        rows = np.array([space.encode(row) for row in frame.to_dict("records")])
        y = frame["value"].to_numpy() * (1 if index["direction"] == "minimize" else -1)
        if np.ptp(y):
            tasks.append(Task(Kernel(space.inputs.of(rows), space.inputs), y))
    return tasks


def fields_of(kernel: Kernel) -> list[str | None]:
    """Return the field of `Prior` behind each entry of theta, or None for a trend that has no features."""
    lengths = ["category_length" if label else "length" for label in kernel.inputs.is_label]
    trends = [trend.prior if at in kernel.trend_of else None for at, trend in enumerate(kernel.trends)]
    return [*lengths, "matern", *trends, "noise"]


def learn(tasks: list[Task], prior: Prior) -> tuple[dict[str, tuple[float, float]], Counter]:
    """Return the learned fields, and how often each warp was the likeliest."""
    starts: list = [None] * len(tasks)
    for _ in range(ROUNDS):
        moments, warps = defaultdict(list), Counter()
        panel = [model.Expert(offset, prior) for offset in model.OFFSETS]
        for at, (kernel, y) in enumerate(tasks):
            fitted = model.fit(kernel, y, panel, active=len(kernel.inputs), start=starts[at])
            process, starts[at] = fitted.process, fitted.thetas
            warps[fitted.warp._offset] += 1
            variances = np.linalg.inv(process.gradient_and_hessian()[1]).diagonal()
            for field, *moment in zip(
                fields_of(kernel), process.theta - process.hyperprior.mean, variances, strict=True
            ):
                moments[field].append(moment)
        learned = {}
        for field in filter(None, moments):
            shifts, variances = np.transpose(moments[field])
            learned[field] = (
                getattr(prior, field)[0] + shifts.mean(),
                math.sqrt(shifts.var() + variances.mean()),
            )
        prior = replace(prior, **learned)
    return learned, warps


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--leave-out", action="append", default=[], metavar="FAMILY")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    for families in (TUNING, SCREENS):
        kept = [family for family in families if family not in args.leave_out]
        learned, warps = learn([task for f in kept for task in samples(args.corpus / f, rng)], Prior())
        print(f"{', '.join(kept)}; likeliest warps {dict(warps)}")
        for field, (mean, sd) in learned.items():
            taken = (field in OF_CATEGORIES) == (families is SCREENS)
            print(
                f"  {'*' if taken else ' '} {field:16} ({mean:.1f}, {sd:.1f})  now {getattr(Prior(), field)}"
            )


if __name__ == "__main__":
    main()
