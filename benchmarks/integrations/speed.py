"""Time SearchCV, the Optuna sampler, each picture and the report beside their peers, with peak memory.

    python benchmarks/integrations/speed.py [search] [sampler] [studies] [models]

Times are CPU seconds on one BLAS thread, the best of up to three runs taken in turns (one, if it takes
seconds). Memory is the most that a job adds to the process. Each sampler runs once in a new process, and
gives that process's whole peak. It needs Linux.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads.
os.environ["MPLBACKEND"] = "agg"

import argparse
import ctypes
import gc
import io
import multiprocessing
import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import optuna

import ridgewalk as rw

REPEATS, ENOUGH_SECONDS = 3, 3
TIMED_TRIALS = 10
NAMES = [f"x{index}" for index in range(6)]

warnings.simplefilter("ignore")
optuna.logging.set_verbosity(optuna.logging.ERROR)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def cost(job):
    """Return a job's CPU seconds, and the most resident memory that it added."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or the job would reuse what earlier ones freed.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = megabytes("VmRSS"), time.process_time()
    job()
    return time.process_time() - start, megabytes("VmHWM") - before


def compare(label, *makers):
    """Print a row. Each maker prepares a job afresh, outside the timing, so that no cache is warm."""
    runs = []
    while len(runs) < REPEATS and sum(seconds for run in runs for seconds, _ in run) < ENOUGH_SECONDS:
        runs.append([cost(make()) for make in makers])
    (ours, our_peak), (peer, peer_peak) = np.min(runs, axis=0)
    cells = f"{ours:.2f} | {peer:.2f} | {peer / ours:.1f} | {our_peak:.0f} | {peer_peak:.0f}"
    print(f"| {label} | {cells} |", flush=True)


def heading(first):
    print(f"\n| {first} | Ours, s | Peer, s | Peer / ours | Ours, MB | Peer, MB |\n|---|--:|--:|--:|--:|--:|")


def search():
    from sklearn.datasets import make_friedman1
    from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(random_state=0)
    grid = {"max_depth": range(3, 13), "min_samples_leaf": 2 ** np.arange(6), "max_features": range(2, 7)}
    few = {"max_depth": range(3, 13)}

    def fitting(data, kind, *args, **options):
        return lambda: partial(kind(tree, *args, **options).fit, *data)

    heading("Search")
    for rows in (100, 1_000, 10_000):
        data = make_friedman1(rows, noise=1, random_state=0)
        ours = fitting(data, rw.SearchCV, grid, 30, random_state=0)
        peer = fitting(data, RandomizedSearchCV, grid, n_iter=30, random_state=0)
        compare(f"{rows:,} rows, 30 of 300 candidates; RandomizedSearchCV", ours, peer)
        if rows == 1_000:
            compare("The same; GridSearchCV on all 300", ours, fitting(data, GridSearchCV, grid))
            whole = [fitting(data, kind, few) for kind in (rw.SearchCV, GridSearchCV)]
            compare("1,000 rows, all of 10 candidates; GridSearchCV", *whole)


def outcomes(params):
    x = np.array([params[name] for name in NAMES])
    return [float(np.sum((x - 0.3) ** 2 / np.arange(1, 7)) + 0.1 * np.sin(9 * x[0] * x[1])), float(1 - x[0])]


def history(count):
    return [
        dict(zip(NAMES, row, strict=True)) for row in np.random.default_rng(0).random((count, 6)).tolist()
    ]


def our_study(count, objectives=1):
    names = ["loss", "cost"][:objectives]
    study = rw.Study(dict.fromkeys(NAMES, rw.Real(0, 1)), direction=dict.fromkeys(names, "minimize"), seed=0)
    for params in history(count):
        study.add(params, dict(zip(names, outcomes(params), strict=False)))
    return study


def their_study(count, objectives=1, sampler=None):
    study = optuna.create_study(directions=["minimize"] * objectives, sampler=sampler)
    ranges = dict.fromkeys(NAMES, optuna.distributions.FloatDistribution(0, 1))
    for params in history(count):
        values = outcomes(params)[:objectives]
        study.add_trial(optuna.trial.create_trial(params=params, distributions=ranges, values=values))
    return study


def seconds_a_trial(name, count):
    """Return the mean time of the trials that follow `count` random ones. The first fits from scratch."""
    from ridgewalk.integrations.optuna import Sampler

    if name == "Study":
        study = our_study(count)
        start = time.process_time()
        for _ in range(TIMED_TRIALS):
            trial = study.ask()
            study.tell(trial, {"loss": outcomes(trial.params)[0]})
    else:
        kind = Sampler if name == "Sampler" else getattr(optuna.samplers, name)
        study = their_study(count, sampler=kind(seed=0))
        start = time.process_time()
        study.optimize(lambda t: outcomes({n: t.suggest_float(n, 0, 1) for n in NAMES})[0], TIMED_TRIALS)
    return (time.process_time() - start) / TIMED_TRIALS


def sampler_cell(name, count):
    seconds_a_trial(name, 15)  # Loads what the sampler imports on first use.
    seconds = seconds_a_trial(name, count)
    return f"{1000 * seconds:,.1f} ms, {megabytes('VmHWM'):.0f} MB"


def sampler():
    names = ["Sampler", "Study", "GPSampler", "TPESampler"]
    print(f"\n| Earlier trials | {' | '.join(names)} |\n|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for count in (20, 100, 1_000):
            cells = pool.map(partial(sampler_cell, count=count), names)
            print(f"| {count:,} | {' | '.join(cells)} |", flush=True)


def saved(draw, *args, format="png"):
    """Draw a picture, and return it as a file's bytes."""
    import matplotlib.pyplot as plt

    draw(*args)
    plt.savefig(image := io.BytesIO(), format=format)
    plt.close("all")
    return image.getvalue()


def studies():
    from optuna.visualization import matplotlib as theirs

    pair = ["x0", "x1"]
    pictures = {
        "progress": (rw.plot.progress, theirs.plot_optimization_history),
        "importance": (rw.plot.importance, theirs.plot_param_importances),
        "slices": (rw.plot.slices, theirs.plot_slice),
        "contour": (lambda s: rw.plot.contour(s, *pair), partial(theirs.plot_contour, params=pair)),
    }

    def their_page(study, path):
        images = [saved(peer, study, format="svg") for _, peer in pictures.values()]
        path.write_bytes(b"".join(images) + study.trials_dataframe().to_html().encode())

    def row(name, count, *jobs, objectives=1):
        makers = [
            lambda job=job, build=build: partial(job, build(count, objectives))
            for job, build in zip(jobs, (our_study, their_study), strict=True)
        ]
        compare(f"{name}, {count:,}", *makers)

    heading("Picture, trials")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        for count in (100, 1_000, 10_000):
            for name, (ours, peer) in pictures.items():
                row(name, count, partial(saved, ours), partial(saved, peer))
            fronts = partial(saved, rw.plot.pareto), partial(saved, theirs.plot_pareto_front)
            row("pareto", count, *fronts, objectives=2)
            row("report", count, partial(rw.write_report, path=path), partial(their_page, path=path))


def models():
    from sklearn.datasets import make_friedman1
    from sklearn.inspection import PartialDependenceDisplay
    from sklearn.linear_model import Ridge
    from sklearn.metrics import PredictionErrorDisplay
    from sklearn.model_selection import ValidationCurveDisplay
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer

    errors = partial(PredictionErrorDisplay.from_estimator, subsample=None)
    heading("Picture, rows")
    for rows in (1_000, 10_000, 100_000):
        X, y = make_friedman1(rows, 5, noise=1, random_state=0)
        model = rw.BasisRegressor(rw.Spline(7), alpha=np.logspace(-6, 2, 9).tolist()).fit(X, y)
        peer = make_pipeline(SplineTransformer(), Ridge()).fit(X, y)
        dependence = partial(PartialDependenceDisplay.from_estimator, features=range(5))
        curve = partial(
            ValidationCurveDisplay.from_estimator, param_name="ridge__alpha", param_range=model.alphas_
        )
        pictures = {
            "fit": [(rw.plot.fit, model, X, y), (partial(errors, kind="actual_vs_predicted"), peer, X, y)],
            "residuals": [(rw.plot.residuals, model, X, y), (errors, peer, X, y)],
            "effects": [(rw.plot.effects, model), (dependence, peer, X[:1000])],
            "alpha_path": [
                (lambda m, *data: rw.plot.alpha_path(m.fit(*data)), model, X, y),
                (curve, peer, X, y),
            ],
        }
        for name, calls in pictures.items():
            compare(f"{name}, {rows:,}", *(partial(partial, saved, *call) for call in calls))


def main():
    parts = {part.__name__: part for part in (search, sampler, studies, models)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    names = parser.parse_args().parts
    print(
        ", ".join(f"{name} {version(name)}" for name in ("ridgewalk", "scikit-learn", "optuna", "matplotlib"))
    )
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
