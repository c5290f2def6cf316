"""Places where trials run: this thread, or a user's executor."""

from __future__ import annotations

import json
import os
import pickle
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import suppress
from typing import Any, Protocol

from ridgewalk.errors import RidgewalkError
from ridgewalk.execution.live import Report
from ridgewalk.execution.result import Result
from ridgewalk.execution.spool import Spool
from ridgewalk.execution.task import Job, Task
from ridgewalk.trial import State


class Pool(Protocol):
    """Runs tasks. A future that raises means that the run cannot go on; a failed trial is a result."""

    @property
    def spool(self) -> Spool | None:
        """The spool that receives its trials' reports, or None if they are passed directly."""

    def submit(self, task: Task) -> Future[Result]: ...

    def close(self) -> None:
        """End what still runs, where that is possible."""


def serialize(job: Job, *extra: object) -> bytes:
    """Return a job as bytes for another process, lambdas and a notebook's functions included."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps((job, *extra)))
    except Exception as error:
        raise TypeError(
            f"The objective or a choice cannot be sent to another process: {error}. "
            "Open files, locks and connections inside the objective, or use a ThreadPoolExecutor."
        ) from error


class InlinePool:
    """Runs each trial at once in the caller's thread, where a debugger and Ctrl-C reach it."""

    def __init__(self, job: Job, report: Report) -> None:
        self._job, self._report = job, report
        self.spool = None

    def submit(self, task: Task) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(self._job.run(task, self._report))
        return future

    def close(self) -> None:
        pass


class _Call:
    """One trial as a callable that any executor can send."""

    def __init__(self, job: Job, task: Task, spool: Spool, topic: str | None) -> None:
        self._job, self._task, self._spool, self._topic = job, task, spool, topic
        self._pickled: bytes | None = None
        self.__name__ = f"trial-{task.trial.number}"  # What Dask's dashboard shows.

    def __call__(self) -> Result | Exception:
        try:
            # This waits until now, as Dask's scheduler may lack the objective's imports.
            if not hasattr(self, "_job"):
                self._job, self._task, self._spool, self._topic, _ = pickle.loads(self._pickled or b"")
            return self._job.run(self._task, self._reporter(), (Exception, SystemExit))
        except SystemExit as error:  # An import called sys.exit.
            return Result.of_error(error)
        except Exception as error:  # It is returned, so that it differs from the executor's own errors.
            return error

    def _reporter(self) -> Report:
        """Return the function that sends reports: to the spool, or from another machine as a Dask event."""
        if self._topic is None:
            return self._spool.write
        from distributed import get_worker

        worker, topic = get_worker(), self._topic

        def send(*report: Any) -> None:
            if not self._spool.write(*report):
                worker.log_event(topic, json.dumps(report))

        return send

    def __getstate__(self) -> dict[str, Any]:
        # Dask pickles a call several times, and runs calls that pickle alike only once.
        if self._pickled is None:
            self._pickled = serialize(self._job, self._task, self._spool, self._topic, os.urandom(16))
        return {"_pickled": self._pickled}


class ExecutorPool:
    """Runs trials on a user's executor, which stays open afterwards."""

    def __init__(self, job: Job, executor: Executor) -> None:
        self._job, self._executor = job, executor
        self._submitted: set[Future[Any]] = set()
        self.spool = spool = Spool()
        self._client: Any = getattr(executor, "_client", executor)
        self._topic = spool.folder.name if hasattr(self._client, "subscribe_topic") else None
        if self._topic:
            with suppress(Exception):  # A client that is closed says so when it is given a trial.
                self._client.subscribe_topic(self._topic, lambda event: spool.write(*json.loads(event[1])))

    def submit(self, task: Task) -> Future[Result]:
        outer: Future[Result] = Future()

        def finish(inner: Future[Any]) -> None:
            self._submitted.discard(inner)
            try:
                outer.set_result(_result_of(inner))
            except BaseException as error:
                outer.set_exception(error)

        inner = self._executor.submit(_Call(self._job, task, self.spool, self._topic))
        self._submitted.add(inner)
        inner.add_done_callback(finish)
        return outer

    def close(self) -> None:
        for future in list(self._submitted):
            future.cancel()
        if self._topic:
            with suppress(Exception):
                self._client.unsubscribe_topic(self._topic)
        self.spool.remove()


def _result_of(future: Future[Any]) -> Result:
    try:
        answer: Result | Exception = future.result()
    except CancelledError:
        # The run must end: a Dask client that has lost its scheduler takes new calls, and never answers them.
        raise RidgewalkError(
            "The executor cancelled a trial: it was shut down, or has lost its cluster. "
            "Call optimize again with a working one, which repeats that trial."
        ) from None
    except BrokenExecutor as error:
        # One crash breaks all of a process pool's trials, and there is no telling whose it was.
        return Result(State.LOST, error=Result.of_error(error).error)
    except Exception as error:
        # Dask has already tried the trial on several workers, and it killed each of them.
        if type(error).__name__ == "KilledWorker":
            return Result.of_error(error)
        raise
    if isinstance(answer, Exception):
        raise answer
    return answer
