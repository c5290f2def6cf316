"""Time every public feature beside its peer, with peak memory, and print the results as Markdown.

    python benchmarks/speed.py [AREA ...] [--only TEXT]

docs/benchmarks/interfaces.md gives the method, and a selection of these rows. It needs Linux.
"""

import argparse
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version

from timings import markdown, measure

AREAS = {
    "tuning": "Tuning",
    "analysis": "Reading a study",
    "storage": "Storage",
    "regression": "Regression",
    "integrations": "SearchCV and the Optuna sampler",
    "pictures": "Pictures and the report",
    "tables": "Reading files",
    "commands": "Commands",
}
PACKAGES = "ridgewalk", "numpy", "optuna", "scikit-learn", "statsmodels", "pygam", "pandas", "matplotlib"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("areas", nargs="*", default=list(AREAS), help=", ".join(AREAS))
    parser.add_argument("--only", default="", help="time the features whose names hold this text")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"There is no area {unknown.pop()!r}. Choose from {', '.join(AREAS)}.")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="agg")
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"## Times\n\nPython {platform.python_version()}, {versions}.\n\n{markdown.HEADER}", flush=True)
    everything = []
    # A new process for each area, so that none pays for another's imports and garbage.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        results = pool.map(partial(measure.area, only=options.only), options.areas)
        for area, rows in zip(options.areas, results, strict=True):
            print(markdown.section(AREAS[area], rows), flush=True)
            everything += rows
    print(f"\n## Slower than the peer\n\n{markdown.losses(everything)}")


if __name__ == "__main__":
    main()
