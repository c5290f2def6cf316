"""What each ingredient of the search is worth: the trial ratio of the whole search against one without it.

python benchmarks/tuning/ablation.py practice --seeds 4
"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

from run import run_once  # isort: skip  It holds BLAS to one thread before NumPy loads.

from measure import geometric_mean, interval, trial_ratio
from suites import SUITES

from ridgewalk.search import design, proposer, region
from ridgewalk.surrogate import model
from ridgewalk.surrogate.kernel import TRENDS

NO_TRENDS = replace(model.GENERAL, **dict.fromkeys(TRENDS[1:], (-15.0, 0.1)))
# The constants that take each ingredient out.
WITHOUT = {
    "neighbourhoods": [(proposer, "CYCLE", 1)],
    "output warps": [(model, "OFFSETS", (None,))],
    "trends and the quadratic expert": [(model, "GENERAL", NO_TRENDS), (model, "QUADRATIC", NO_TRENDS)],
    "edge penalty and inner starts": [
        (region, "EDGE_FIRST", 0.0),
        (region, "EDGE_LAST", 0.0),
        (design, "INNER_SHARE", 1.0),
    ],
    "pessimism": [(region.Region, "pessimism", 0.0)],
}


def curves(problems, seeds, changes=()):
    with ExitStack() as stack:
        for change in changes:
            stack.enter_context(patch.object(*change))
        return {p.name: [run_once("ridgewalk", p, seed)["log_regret"] for seed in seeds] for p in problems}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--seeds", type=int, default=12)
    args = parser.parse_args()

    problems, seeds = list(SUITES[args.suite]()), range(args.seeds)
    whole = curves(problems, seeds)
    for ingredient, changes in WITHOUT.items():
        without = curves(problems, seeds, changes)
        ratio = geometric_mean(trial_ratio(whole[name], without[name]) for name in whole)
        low, high = interval(whole, without, list(whole))
        print(f"{ingredient:32} {ratio:.2f} [{low:.2f}, {high:.2f}]", flush=True)


if __name__ == "__main__":
    main()
