"""What each ingredient of the search is worth: the trial ratio of the whole search against one without it.

python benchmarks/tuning/ablation.py practice --seeds 24 --out runs.jsonl

Runs already in the file are kept, so an interrupted ablation goes on.
"""

import argparse
import json
import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

from run import run_once  # isort: skip  It holds BLAS to one thread before NumPy loads.

from measure import geometric_mean, interval, trial_ratio
from suites import SUITES

from ridgewalk.search import design, proposer, region
from ridgewalk.surrogate import model

TRENDS = "linear", "bowl", "squares", "products", "waves", "levels"
NO_TRENDS = replace(model.GENERAL, **dict.fromkeys(TRENDS, (-15.0, 0.1)))
# The constants that take each ingredient out.
WITHOUT = {
    "trust regions": [(proposer, "CYCLE", 1)],
    "output warps": [(model, "OFFSETS", (None,))],
    "trends and the quadratic expert": [
        (model, name, NO_TRENDS) for name in ("GENERAL", "LEARNED", "QUADRATIC")
    ],
    "edge penalty and inner starts": [
        (region, "EDGE_FIRST", 0.0),
        (region, "EDGE_LAST", 0.0),
        (design, "INNER_SHARE", 1.0),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    parser.add_argument("--seeds", type=int, default=24)
    parser.add_argument("--only", default="", help="a regular expression on the ingredients")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    problems = [problem for suite in args.suites for problem in SUITES[suite]()]
    ingredients = [name for name in WITHOUT if re.search(args.only, name)]
    curves = defaultdict(lambda: defaultdict(list))
    with args.out.open("a", buffering=1) as out:
        done = {tuple(key): curve for key, curve in map(json.loads, args.out.read_text().splitlines())}
        for seed, problem, without in product(range(args.seeds), problems, [None, *ingredients]):
            if (key := (without, problem.name, seed)) not in done:
                with ExitStack() as stack:
                    for change in WITHOUT.get(without, ()):
                        stack.enter_context(patch.object(*change))
                    done[key] = run_once("ridgewalk", problem, seed)["log_regret"]
                out.write(json.dumps([key, done[key]]) + "\n")
            curves[without][problem.name].append(done[key])
    for ingredient in ingredients:
        whole, without = curves[None], curves[ingredient]
        ratio = geometric_mean(trial_ratio(whole[name], without[name]) for name in whole)
        low, high = interval(whole, without, list(whole))
        print(f"{ingredient:32} {ratio:.2f} [{low:.2f}, {high:.2f}]", flush=True)


if __name__ == "__main__":
    main()
