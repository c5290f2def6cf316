"""Run optimizers over a suite on one core, taking turns, and append their regret curves to a file.

    python benchmarks/tuning/run.py reserved ridgewalk optuna-gp optuna-tpe --out runs.jsonl

The suite is one of those in suites.py, or the folder of the yardstick. Runs already in the file are kept.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.

import argparse
import itertools
import json
import re
import time
import zlib
from pathlib import Path

from measure import log_regret_curve
from optimizers import OPTIMIZERS
from suites import SUITES, yardstick


def run_once(optimizer, problem, seed):
    values = []

    def objective(params):
        values.append(problem.objective(params))
        return values[-1]

    start = time.process_time()
    # One seed for all problems would give them all the same lucky or unlucky start.
    own_seed = zlib.crc32(f"{problem.name}/{seed}".encode()) >> 1
    OPTIMIZERS[optimizer](problem.space, objective, problem.budget, own_seed)
    return {
        "optimizer": optimizer,
        "problem": problem.name,
        "group": problem.group,
        "seed": seed,
        "cpu_s": round(time.process_time() - start, 3),
        "log_regret": log_regret_curve(
            [value - problem.best for value in values], problem.budget, problem.floor
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite")
    parser.add_argument("optimizers", nargs="+", choices=OPTIMIZERS)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression on problem names")
    args = parser.parse_args()

    suite = SUITES[args.suite]() if args.suite in SUITES else yardstick(Path(args.suite))
    problems = [problem for problem in suite if re.search(args.only, problem.name)]
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    with args.out.open("a", buffering=1) as out:
        rows = map(json.loads, args.out.read_text().splitlines())
        done = {(row["seed"], row["problem"], row["optimizer"]) for row in rows}
        for seed, problem, optimizer in itertools.product(seeds, problems, args.optimizers):
            if (seed, problem.name, optimizer) not in done:
                out.write(json.dumps(run_once(optimizer, problem, seed), separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
