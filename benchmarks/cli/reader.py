"""Time the table reader beside pandas.

    python benchmarks/cli/reader.py [ROWS]

pandas is told each file's separator, decimal mark, layout and date format. Ridgewalk is told only the names.
"""

import contextlib
import io
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ridgewalk.cli.observations import read_observations
from ridgewalk.cli.tables.grid import Dialect

REPEATS = 3


def cases(rows, folder):
    """Yield a label, a file, its inputs, and the way to read it with pandas."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)).round(6), columns=[*"abcd", "y"])
    path = folder / "table.csv"
    frame.to_csv(path, index=False)
    yield "five columns of numbers", path, "abcd", pd.read_csv

    path.write_text("Title\n" + frame.to_csv(index=False, sep=";", decimal=",") + "Total;1;2;3;4\n")
    yield (
        "decimal commas, title, totals",
        path,
        "abcd",
        partial(pd.read_csv, sep=";", decimal=",", skiprows=1, nrows=rows),
    )

    frame.assign(a=rng.choice(["Pd", "Ni", "Cu"], rows), b=frame.b.mask(frame.b > 2)).to_csv(
        path, index=False
    )
    yield "labels and gaps", path, "abcd", pd.read_csv

    moments = pd.date_range("2020-01-01", periods=rows, freq="137s")
    for label, spelling in (("ISO times", "%Y-%m-%d %H:%M:%S"), ("day-first times", "%d/%m/%Y %H:%M:%S")):
        frame.assign(a=moments.strftime(spelling)).to_csv(path, index=False)
        yield label, path, "abcd", partial(pd.read_csv, parse_dates=["a"], date_format=spelling)

    frame[: rows // 20].to_excel(folder / "table.xlsx", index=False)
    yield (
        "xlsx, a twentieth of the rows",
        folder / "table.xlsx",
        "abcd",
        partial(pd.read_excel, engine="calamine"),
    )


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main(rows):
    print(f"{rows:,} rows, CPU time, best of {REPEATS}; pandas {pd.__version__}")
    print(f"{'File':32}{'Ridgewalk s':>12}{'pandas s':>10}{'ratio':>7}{'Ridgewalk MB':>14}{'pandas MB':>11}")
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        for label, path, inputs, peer in cases(rows, Path(folder)):
            works = partial(read_observations, path, "y", list(inputs), None, Dialect()), partial(peer, path)
            ours, theirs = np.min([[seconds(work) for work in works] for _ in range(REPEATS)], axis=0)
            memory = [megabytes(work) for work in works]
            print(
                f"{label:32}{ours:12.2f}{theirs:10.2f}{ours / theirs:7.2f}{memory[0]:14.0f}{memory[1]:11.0f}"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
