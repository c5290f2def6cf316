"""Time every public feature beside its peer, with peak memory, and print the results as Markdown.

    python benchmarks/speed.py [AREA ...] [--only TEXT] [--manual]

docs/benchmarks/interfaces.md gives the method, and the table that --manual prints. It needs Linux.
"""

import argparse
import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

from timings import manual, markdown, measure

AREAS = {
    "tuning": "Tuning",
    "features": "What each option adds to a trial",
    "analysis": "Reading a study",
    "storage": "Storage",
    "regression": "Fitting",
    "curves": "Curves, and questions to a fit",
    "integrations": "Integrations",
    "pictures": "Pictures",
    "tables": "Reading files",
    "commands": "Commands",
}
PACKAGES = "numpy", "scipy", "optuna", "scikit-learn", "statsmodels", "pygam", "lmfit", "pandas", "matplotlib"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("areas", nargs="*", default=list(AREAS), help=", ".join(AREAS))
    parser.add_argument("--only", default="", help="time the features whose names hold this text")
    parser.add_argument("--manual", action="store_true", help="time the rows of the manual's table")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"There is no area {unknown.pop()!r}. Choose from {', '.join(AREAS)}.")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="agg")
    print(markdown.HEADER, flush=True)
    everything = []
    # A new process for each area, so that none pays for another's imports and garbage.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for area in options.areas:
            selection = manual.ROWS[area] if options.manual else None
            rows = pool.submit(measure.area, area, options.only, selection).result()
            if selection and not options.only and len(rows) != len(selection):
                raise SystemExit(f"timings/manual.py names a row that timings/{area}.py does not have.")
            if rows:
                print(markdown.section(AREAS[area], rows), flush=True)
            everything += rows
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"\nThe versions were Python {platform.python_version()}, {versions}.")
    if not options.manual:
        print(f"\n## Slower than the peer\n\n{markdown.losses(everything)}")


if __name__ == "__main__":
    main()
