"""What storage adds to a trial, beside Optuna's SQLite, and how that changes as a study grows.

python benchmarks/storage/cost.py
"""

import argparse
import tempfile
import time
import uuid
from functools import partial
from statistics import median
from timeit import timeit

import numpy as np
import optuna
import postgres

import ridgewalk as rw
from ridgewalk.search import Proposal


class RandomProposer:
    """Stands in for the search, whose time would drown that of storage. Its memo takes 1 kB."""

    def __init__(self, names):
        self.names, self.rng = names, np.random.default_rng(0)

    def propose(self, trials, number, fixed=None):
        params = dict(zip(self.names, self.rng.random(len(self.names)).tolist(), strict=True))
        return Proposal(params, self.rng.random(50).tolist())


def ridgewalk_study(storage, dimensions):
    names = [f"x{index}" for index in range(dimensions)]
    study = rw.Study(dict.fromkeys(names, rw.Real(0, 1)), direction="minimize", storage=storage)
    study._desk.asking_proposer = RandomProposer(names)
    return study


def ridgewalk_seconds(study, trials):
    total, began = len(study.trials) + trials, time.perf_counter()
    study.optimize(lambda params: sum(params.values()), trials=total, progress=False)
    return (time.perf_counter() - began) / trials


def optuna_seconds(storage, dimensions, trials):
    study = optuna.create_study(storage=storage, sampler=optuna.samplers.RandomSampler(0))
    began = time.perf_counter()
    study.optimize(lambda trial: sum(trial.suggest_float(f"x{i}", 0, 1) for i in range(dimensions)), trials)
    return (time.perf_counter() - began) / trials


def side_by_side(folder, server, trials, rounds):
    print("ms that storage adds to a trial\nparameters  Optuna SQLite  SQLite  share  PostgreSQL")
    for dimensions in (2, 8, 30):
        times = []
        for _ in range(rounds):
            file = f"{folder}/{uuid.uuid4().hex}"
            theirs = [optuna_seconds(url, dimensions, trials) for url in (None, f"sqlite:///{file}.optuna")]
            studies = [ridgewalk_study(url, dimensions) for url in (None, file, server.new_url())]
            ours = [ridgewalk_seconds(study, trials) for study in studies]
            times.append([theirs[1] - theirs[0], ours[1] - ours[0], ours[2] - ours[0]])
        peer, sqlite, server_side = 1e3 * np.median(times, axis=0)
        print(
            f"{dimensions:10} {peer:14.1f} {sqlite:7.2f} {sqlite / peer:6.3f} {server_side:11.2f}", flush=True
        )


def growth(folder, server, rounds):
    print("\nms a trial, without the search\nstorage     at 0  at 1,000  at 10,000  s to open 10,000")
    makers = {
        "memory": lambda: None,
        "SQLite": lambda: f"{folder}/{uuid.uuid4().hex}",
        "PostgreSQL": server.new_url,
    }
    for name, make in makers.items():
        storages = {size: make() for size in (0, 1_000, 10_000)}
        studies = [ridgewalk_study(storage, 8) for storage in storages.values()]
        for size, study in zip(storages, studies, strict=True):
            with study.transaction():
                for _ in range(size):
                    study.tell(study.ask(), 1.0)
        opened = f"{timeit(partial(rw.Study.open, storages[10_000]), number=1):.2f}" if storages[0] else ""
        times = zip(
            *([ridgewalk_seconds(study, 100) for study in studies] for _ in range(rounds)), strict=True
        )
        first, second, third = (1e3 * median(column) for column in times)
        print(f"{name:10} {first:5.2f} {second:9.2f} {third:10.2f} {opened:>17}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(f"Ridgewalk {rw.__version__}, Optuna {optuna.__version__}")
    with tempfile.TemporaryDirectory() as folder, postgres.Server() as server:
        side_by_side(folder, server, options.trials, options.rounds)
        growth(folder, server, options.rounds)


if __name__ == "__main__":
    main()
