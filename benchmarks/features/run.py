"""Measure each tuning feature beside Optuna, and say whether it meets its goal.

    python benchmarks/features/run.py                           # every feature
    python benchmarks/features/run.py limits --ridgewalk-only   # against the peers' runs on record

Ridgewalk always runs afresh. A peer's run is made once and kept in benchmarks/results/features/;
delete a feature's file there after changing its problems. The exit status is 1 if a goal is missed.
"""

import os
import sys
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.
sys.path.append(str(Path(__file__).parents[1] / "tuning"))

import argparse
import importlib
import itertools
import json
import re
import time
import zlib

FEATURES = [
    "conditions",
    "rules",
    "failures",
    "noise",
    "limits",
    "mixtures",
    "targets",
    "objectives",
    "stopping",
    "long_stopping",
    "pausing",
    "importance",
    "answers",
    "advice",
]
RECORDS = Path(__file__).parents[1] / "results" / "features"


def run_once(feature, optimizer, case, seed):
    # One seed for all problems would give them all the same lucky or unlucky start.
    own_seed = zlib.crc32(f"{case.name}/{seed}".encode()) >> 1
    start = time.process_time()
    row = feature.run(optimizer, case, own_seed)
    seconds = round(time.process_time() - start, 3)
    return {"optimizer": optimizer, "problem": case.name, "seed": seed, "cpu_s": seconds} | row


def recorded(feature):
    path = RECORDS / f"{feature.__name__}.jsonl"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def record_peers(feature, cases, seeds, pattern):
    RECORDS.mkdir(parents=True, exist_ok=True)
    done = {(row["seed"], row["problem"], row["optimizer"]) for row in recorded(feature)}
    with (RECORDS / f"{feature.__name__}.jsonl").open("a", buffering=1) as out:
        for seed, case, peer in itertools.product(seeds, cases, feature.PEERS):
            if (seed, case.name, peer) not in done and re.search(pattern, peer):
                out.write(json.dumps(run_once(feature, peer, case, seed), separators=(",", ":")) + "\n")


def measure(feature, cases, seeds):
    """Run Ridgewalk, print its figures beside the peers' on every seed on record, and return the verdict."""
    from cases import Runs

    rows = recorded(feature)
    for case, peer in itertools.product(cases, feature.PEERS):
        count = len(Runs(rows).of(case, peer, "seed"))
        if not count:
            sys.exit(f"No run of {peer} on {case.name} is on record. Leave out --ridgewalk-only.")
        if count < len(seeds):
            print(f"PARTIAL: {peer} has {count} seeds on {case.name}")
    ours = [run_once(feature, *job) for job in itertools.product(feature.OURS, cases, seeds)]
    met = feature.report(cases, Runs(rows + ours))
    seconds = sum(row["cpu_s"] for row in ours)
    print(f"{feature.__name__}: goal {'MET' if met else 'MISSED'} ({len(seeds)} seeds, {seconds:.0f} CPU s)")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", help=f"any of {', '.join(FEATURES)}; all by default")
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression on problem names")
    parser.add_argument("--peers", default="", help="a regular expression on the peers to record")
    side = parser.add_mutually_exclusive_group()
    side.add_argument("--ridgewalk-only", action="store_true", help="make no new run of a peer")
    side.add_argument("--peers-only", action="store_true", help="record the peers' missing runs, and stop")
    args = parser.parse_args()
    if unknown := set(args.features) - set(FEATURES):
        parser.error(f"no feature is called {', '.join(unknown)}; choose from {', '.join(FEATURES)}")

    seeds = range(args.first_seed, args.first_seed + args.seeds)
    verdicts = []
    for feature in map(importlib.import_module, args.features or FEATURES):
        cases = [case for case in feature.cases() if re.search(args.only, case.name)]
        if not args.ridgewalk_only:
            record_peers(feature, cases, seeds, args.peers)
        if cases and not args.peers_only:
            print(f"\n== {feature.__doc__.splitlines()[0]}", flush=True)
            verdicts.append(measure(feature, cases, seeds))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
