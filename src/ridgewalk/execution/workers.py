"""Local worker processes. Each has an executor of its own, so that a crash or a time limit ends one trial."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from multiprocessing.reduction import ForkingPickler
from types import FunctionType
from typing import Any

import cloudpickle
import loky
import psutil

from ridgewalk.errors import RidgewalkError
from ridgewalk.execution import guard
from ridgewalk.execution.pools import serialize
from ridgewalk.execution.result import Result
from ridgewalk.execution.spool import Spool
from ridgewalk.execution.task import Job, Task
from ridgewalk.trial import State

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
# How long an idle worker has to close its files and run its exit handlers.
_SECONDS_TO_EXIT = 5.0
# A time limit is waited out in slices of this length.
_SLICE_SECONDS = 0.5
# A worker's pipes take 7 of the parent's open files, and 4 more while it starts.
_FILES_A_WORKER, _SPARE_FILES = 12, 64

# What a worker process keeps between trials.
_kept: dict[str, Any] = {}
_guarded = threading.Event()


def _send_by_value(_: object, value: Any) -> Any:
    """Pickle the script's functions and classes as they came here, since a worker's __main__ lacks them."""
    if isinstance(value, FunctionType | type) and value.__module__ == "__main__":
        return pickle.loads, (cloudpickle.dumps(value),)
    return NotImplemented


def _initialize(parent: int, start_method: str | None) -> None:
    """Give this worker a process group of its own, and watch its parent until the watchdog takes over."""
    if sys.platform != "win32":
        os.setsid()
    # The objective's own use of multiprocessing should work as it does in the script.
    multiprocessing.set_start_method(start_method, force=True)
    ForkingPickler.reducer_override = _send_by_value  # type: ignore[method-assign]
    process = guard.find(parent)

    def watch() -> None:
        while not _guarded.wait(0.1):
            if not guard.is_alive(process):
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _receive(pickled: bytes) -> None:
    _guarded.set()
    _kept["pickled"] = pickled


def _load() -> str | None:
    """Keep the job, or return why it does not load. Errors travel as text, since not all of them pickle."""
    try:
        _kept["job"], _kept["spool"] = pickle.loads(_kept.pop("pickled"))
    except (Exception, SystemExit) as error:
        return Result.of_error(error).traceback
    return None


def _run(task: Task) -> Result:
    job, spool = _kept["job"], _kept["spool"]
    try:
        # Even SystemExit should end no more than its trial.
        result: Result = job.run(task, spool.write, (BaseException,))
        spool.mark_finished(task.trial.number)
        return replace(result, finished=datetime.now(UTC))
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()


def _ends_within(future: Future[Result], seconds: float) -> bool:
    """Wait for a trial. Time spent suspended does not count, as the trial may have been suspended too."""
    while seconds > 0:
        began = time.monotonic()
        if wait([future], min(seconds, _SLICE_SECONDS)).done:
            return True
        seconds -= min(time.monotonic() - began, 2 * _SLICE_SECONDS)
    return False


def _end_children() -> None:
    """Terminate a worker's children, so that its exit does not wait for the idle pool that joblib keeps."""
    for child in multiprocessing.active_children():
        child.terminate()


def _allow_open_files(workers: int) -> None:
    """Raise the limit on open files where it is too low. macOS's default would not serve 32 workers."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = psutil.Process().num_fds() + _FILES_A_WORKER * workers + _SPARE_FILES
    if soft != resource.RLIM_INFINITY and soft < needed:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
        except (ValueError, OSError, OverflowError):
            raise ValueError(
                f"workers={workers} needs {needed:,} open files, more than this system allows a process. "
                "Use fewer workers, or raise the limit that `ulimit -Hn` shows."
            ) from None


class _Worker:
    """One process, started when it is first needed and again after it dies."""

    def __init__(
        self, pickled: bytes, env: dict[str, str], watchdog: guard.Watchdog, sending: threading.Lock
    ) -> None:
        self._pickled, self._env, self._watchdog, self._sending = pickled, env, watchdog, sending
        self._executor: Any = None
        self._process: Any = None
        self._closed = False
        self._busy = False
        self._lock = threading.Lock()

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise RidgewalkError("The workers were closed.")
            method = multiprocessing.get_start_method(allow_none=True)
            settings = os.getpid(), method if method in multiprocessing.get_all_start_methods() else None
            self._executor = executor = loky.ProcessPoolExecutor(
                1, initializer=_initialize, initargs=settings, env=self._env
            )
        try:
            pid = executor.submit(os.getpid).result()
            self._watchdog.watch(pid)
            with self._lock:
                self._process = guard.find(pid)
                if self._closed:
                    raise RidgewalkError("The workers were closed.")
            with self._sending:  # Each sending copies the objective's data, so the workers take turns.
                executor.submit(_receive, self._pickled).result()
            error = executor.submit(_load).result()
        except BrokenExecutor as crash:
            error = str(crash)
        if error:
            raise RidgewalkError(f"A worker could not load the objective. Try it with workers=1.\n{error}")

    def run(self, task: Task, timeout: float | None, spool: Spool) -> Result:
        self._busy = True
        try:
            # A worker that died while idle is restarted, and the trial does not fail.
            if not guard.is_alive(self._process):
                self.stop()
                self._start()
            if timeout is not None and task.rule is not None:
                # Importing the rule must not count toward the timeout.
                self._executor.submit(id, task).result()
            future: Future[Result] = self._executor.submit(_run, task)
            if timeout is None or _ends_within(future, timeout) or spool.has_finished(task.trial.number):
                return future.result()
            error = f"Timeout: the trial ran for more than trial_timeout={timeout:g} seconds."
        except BrokenExecutor as crash:
            codes = [line.strip() for line in str(crash).splitlines() if "exit codes" in line]
            error = " ".join(["The worker process crashed, or was killed for its use of memory.", *codes])
        finally:
            self._busy = False
        self.stop()
        return Result(State.FAILED, error=error)

    def begin_closing(self) -> None:
        with self._lock:
            self._closed = True
            if self._busy:
                guard.end(self._process)
            elif self._executor is not None:
                with suppress(RuntimeError):  # It may have died while idle.
                    self._executor.submit(_end_children)
                self._executor.shutdown(wait=False)

    def stop(self, patience: float = 0.0) -> None:
        guard.end(self._process, patience)
        if self._executor is not None:
            self._executor.shutdown(wait=True, kill_workers=True)
        self._executor = self._process = None


class WorkerPool:
    """Runs each trial in one of several processes. A thread of the parent waits on each."""

    def __init__(self, job: Job, workers: int, timeout: float | None, devices: Sequence[str]) -> None:
        _allow_open_files(workers)
        share = str(max(loky.cpu_count() // workers, 1))
        env = {name: os.environ.get(name, share) for name in _THREAD_LIMITS}
        # loky would replace a worker that has grown by 300 MB, which loading a data set does.
        env["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(2**62)
        self.spool, sending = Spool(), threading.Lock()
        try:
            pickled = serialize(job, self.spool)
        except BaseException:
            self.spool.remove()
            raise
        self._watchdog = guard.Watchdog(self.spool.folder)
        envs = [env | {"CUDA_VISIBLE_DEVICES": device} for device in devices[:workers]] or [env] * workers
        self._workers = [_Worker(pickled, own, self._watchdog, sending) for own in envs]
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="ridgewalk-worker")
        self._timeout = timeout

    def submit(self, task: Task) -> Future[Result]:
        return self._threads.submit(self._workers[task.trial.worker].run, task, self._timeout, self.spool)

    def close(self) -> None:
        with closing(self._watchdog):
            for worker in self._workers:
                worker.begin_closing()
            self._threads.shutdown(cancel_futures=True)
            for worker in self._workers:
                worker.stop(_SECONDS_TO_EXIT)
