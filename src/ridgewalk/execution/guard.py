"""Ending a worker with all that it started.

Run as a script, this waits beside a worker until either the worker or its parent dies, and then does so.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

_SECONDS_BETWEEN_LOOKS = 0.25


def find(pid: int) -> psutil.Process | None:
    """Return a handle on a process, which a later process with the same id will not match."""
    with suppress(psutil.Error):
        return psutil.Process(pid)
    return None


def is_alive(process: psutil.Process | None) -> bool:
    """Say whether a process still runs. One that waits to be reaped does not."""
    with suppress(psutil.Error):
        return process is not None and process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return list(process.children(recursive=True))
    return []


def end(worker: psutil.Process | None, patience: float = 0.0, known: Iterable[psutil.Process] = ()) -> None:
    """Kill a worker, unless it exits within `patience` seconds, and in any case what it started."""
    if worker is None:
        return
    deadline = time.monotonic() + patience
    while is_alive(worker) and time.monotonic() < deadline:
        time.sleep(0.005)
    # Listed first: orphans can no longer be traced to the worker, but most are still in its group.
    processes = [worker, *_descendants(worker), *known]
    if sys.platform != "win32" and find(worker.pid) in (None, worker):
        with suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
    for process in processes:
        if process.pid != os.getpid():
            with suppress(psutil.Error):
                process.kill()


def _watch(parent_id: int, worker_id: int) -> None:
    parent, worker = find(parent_id), find(worker_id)
    # The worker holds the other end of standard input, so its death is seen at once.
    reader = threading.Thread(target=os.read, args=(0, 1), daemon=True)
    reader.start()
    known: set[psutil.Process] = set()
    looks = 0
    while reader.is_alive() and is_alive(parent) and is_alive(worker):
        looks += 1
        if looks % 4 == 2:  # Listing every process costs far more than a look at two.
            known = {*filter(is_alive, known), *_descendants(worker)}
        reader.join(_SECONDS_BETWEEN_LOOKS)
    # The pipe also closes while a worker exits in good order, which it should be left to finish.
    end(worker, 0.0 if reader.is_alive() else 5.0, known)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), int(sys.argv[2]))
