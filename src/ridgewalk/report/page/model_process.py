"""Running the dashboard's models in a separate process.

A fit takes seconds. In a thread it would slow the reading of new trials, and a slow read holds up the writers
of an SQLite file.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import lru_cache
from typing import Any

from ridgewalk.errors import RidgewalkError
from ridgewalk.study import Study

_MOST_OPEN_STUDIES = 4


class ModelProcess:
    """Runs functions of a storage's studies in a child process, one call at a time."""

    def __init__(self, storage: str) -> None:
        self._storage, self._lock = storage, threading.Lock()
        self._pool: ProcessPoolExecutor | None = None

    def ask(self, name: str, session: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(study, *arguments)`. The study is reopened whenever `session` is new."""
        with self._lock:
            if self._pool is None:
                self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _exit_with_parent)
            try:
                return self._pool.submit(_call, self._storage, name, session, function, arguments).result()
            except BrokenExecutor:
                self._pool = None
                raise RidgewalkError("The model's process ended, perhaps for lack of memory.") from None

    def close(self) -> None:
        """Shut the process down."""
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def _exit_with_parent() -> None:
    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches both processes, and needs no traceback.
    threading.Thread(target=wait, daemon=True).start()


@lru_cache(_MOST_OPEN_STUDIES)
def _opened(storage: str, name: str, session: str) -> Study:
    return Study.open(storage, name)


def _call(storage: str, name: str, session: str, function: Callable[..., Any], arguments: Any) -> Any:
    return function(_opened(storage, name, session), *arguments)
