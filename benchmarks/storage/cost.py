"""What storage adds to a trial, beside Optuna's SQLite, and how that changes as a study grows.

python benchmarks/storage/cost.py
"""

import argparse
import tempfile
import time
import tracemalloc
import uuid
from timeit import repeat, timeit

import numpy as np
import optuna
import postgres

import ridgewalk as rw
from ridgewalk.search import Proposal

SIZES = (0, 1_000, 10_000)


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


def optimize_seconds(study, trials):
    total, began = len(study.trials) + trials, time.perf_counter()
    study.optimize(lambda params: sum(params.values()), trials=total, progress=False)
    return (time.perf_counter() - began) / trials


def ask_and_tell_seconds(study, trials):
    return timeit(lambda: study.tell(study.ask(), 1.0), number=trials) / trials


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
            times.append(theirs + [optimize_seconds(study, trials) for study in studies])
        best = 1e3 * np.min(times, axis=0)
        peer, (sqlite, remote) = best[1] - best[0], best[3:] - best[2]
        print(f"{dimensions:10} {peer:14.1f} {sqlite:7.2f} {sqlite / peer:6.3f} {remote:11.2f}", flush=True)


def growth(name, storages, rounds):
    """Print the cost of a trial in studies of each of the SIZES, one on each storage."""
    studies = [ridgewalk_study(storage, 8) for storage in storages]
    for size, study in zip(SIZES, studies, strict=True):
        with study.transaction():
            for _ in range(size):
                study.tell(study.ask(), 1.0)
    for how, seconds in (("optimize", optimize_seconds), ("ask and tell", ask_and_tell_seconds)):
        best = 1e3 * np.min([[seconds(study, 30) for study in studies] for _ in range(rounds)], axis=0)
        print(f"{name:10} {how:12}", *(f"{ms:9.3f}" for ms in best), flush=True)
    if storages[-1]:
        opening = min(repeat(lambda: rw.Study.open(storages[-1]), number=1, repeat=3))
        tracemalloc.start()
        rw.Study.open(storages[-1])
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"{name:10} opening the largest takes {opening:.2f} s and {peak:.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(f"Ridgewalk {rw.__version__}, Optuna {optuna.__version__}")
    with tempfile.TemporaryDirectory() as folder, postgres.Server() as server:
        side_by_side(folder, server, options.trials, options.rounds)
        print(f"\nms a trial without the search, in studies of {SIZES} trials")
        growth("memory", [None for _ in SIZES], options.rounds)
        growth("SQLite", [f"{folder}/{size}.db" for size in SIZES], options.rounds)
        growth("PostgreSQL", [server.new_url() for _ in SIZES], options.rounds)


if __name__ == "__main__":
    main()
