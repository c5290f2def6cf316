"""How a job is timed and its memory measured."""

import contextlib
import ctypes
import gc
import io
import itertools
import re
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

# A job is run again until it has had the most runs, or has used up its time and preparation's.
MOST_RUNS, ENOUGH_SECONDS = 15, 1.0
WITHOUT = "the same without"  # The peer of an option is Ridgewalk without it.
_seeds = itertools.count()


class Job(NamedTuple):
    """Work to time. `prepare` makes its argument anew from a seed, untimed, so that no cache is warm.

    The time is given for one of the `count` trials or calls that the work makes.
    """

    work: Callable[..., Any]
    prepare: Callable[[int], Any] | None = None
    count: int = 1


class Peak(float):
    """The megabytes that a job returns if it ran in a process of its own."""


def cpu_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class Case(NamedTuple):
    """A feature at one size. Where no preparation is needed, a plain function stands for a Job."""

    feature: str
    size: str
    ours: Any
    peers: Mapping[str, Any] = {}
    clock: Callable[[], float] = cpu_time
    long: bool = False  # It takes seconds, so it gets no run to warm up.


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Row(NamedTuple):
    feature: str
    size: str
    ours: Cost
    peer: str = ""
    theirs: Cost | None = None

    @property
    def times_faster(self):
        return self.theirs.seconds / self.ours.seconds


def _resident(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def _run(job, seed, clock, *, first):
    """Return the cost of one run. Only that of a first run has the right memory."""
    arguments = [job.prepare(seed)] if job.prepare else []
    if first:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # Or the job would reuse what earlier ones freed.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _resident("VmRSS"), clock()
    result = job.work(*arguments)
    seconds = (clock() - start) / job.count
    return Cost(seconds, float(result) if isinstance(result, Peak) else _resident("VmHWM") - before)


def race(case, *, warm_up):
    """Return a row for each peer, from the best of runs taken in turns."""
    jobs = [job if isinstance(job, Job) else Job(job) for job in (case.ours, *case.peers.values())]
    for job in jobs if warm_up else ():  # Loads what is imported on first use.
        _run(job, next(_seeds), case.clock, first=False)
    runs, spent = [[] for _ in jobs], [0.0] * len(jobs)
    for seed in itertools.islice(_seeds, MOST_RUNS):
        for side, job in enumerate(jobs):
            if spent[side] < ENOUGH_SECONDS:
                start = case.clock()
                runs[side].append(_run(job, seed, case.clock, first=not runs[side]))
                spent[side] += case.clock() - start
    ours, *theirs = (Cost(min(side).seconds, side[0].megabytes) for side in runs)
    alone = Row(case.feature, case.size, ours)
    return [
        alone._replace(peer=peer, theirs=cost) for peer, cost in zip(case.peers, theirs, strict=True)
    ] or [alone]


def area(name, only="", selection=None):
    """Return the rows of an area's features whose names hold the text `only`.

    A `selection` limits them to these triples of a feature, its input and its peer.
    """
    rows = []
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for case in import_module(f"timings.{name}").cases():
            peers = [
                p for p in case.peers or [""] if not selection or (case.feature, case.size, p) in selection
            ]
            if only in case.feature and peers:
                case = case._replace(peers={peer: case.peers[peer] for peer in peers if peer})
                is_new = all(row.feature != case.feature for row in rows)
                with contextlib.redirect_stderr(io.StringIO()):
                    rows += race(case, warm_up=is_new and not case.long)
                gc.collect()
                gc.freeze()  # The peers' many objects would slow every later collection.
            if selection and len(rows) == len(selection):
                break  # Making the later cases' data takes time too.
    return rows
