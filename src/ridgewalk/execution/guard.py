"""Killing a worker and its descendants. The watchdog process runs this file as a script."""

from __future__ import annotations

import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import psutil

_POLL_SECONDS = 0.25
# Listing a worker's children reads every process of the machine, so it is done only on some polls.
_POLLS_BETWEEN_LISTINGS = 4
# A process that is stuck in a driver may never die.
_SECONDS_TO_DIE = 30.0
_SECONDS_TO_WRITE = 0.05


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


def _group(leader: int) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with suppress(OSError):
            if os.getpgid(process.pid) == leader:
                yield process


def _wait(processes: Sequence[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.005)


def _kill(processes: Sequence[psutil.Process]) -> None:
    _each(processes, psutil.Process.kill)
    # Until it is gone, a killed process holds the device that the next trial is about to get.
    _wait(processes, _SECONDS_TO_DIE)


def end(worker: psutil.Process | None, patience: float = 0.0, known: Iterable[psutil.Process] = ()) -> None:
    """Kill a worker, unless it exits within `patience` seconds, and in any case what it started."""
    if worker is None:
        return
    _wait([worker], patience)
    # The descendants are listed first, because orphans cannot be traced to the worker. Most stay in its
    # group.
    processes = [worker, *_descendants(worker), *known]
    if sys.platform != "win32" and find(worker.pid) in (None, worker):
        with suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
            processes += _group(worker.pid)
    _kill(processes)


def _each(processes: Sequence[psutil.Process], action: Callable[[psutil.Process], object]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            action(process)


def terminate(program: psutil.Process | None, patience: float, may_end: Callable[[set[str]], bool]) -> None:
    """Ask a program and what it started to end, and kill those that have not within `patience` seconds.

    That waits until `may_end` agrees, which is given the paths of the files that they have open for writing.
    """
    ending = False
    while not ending:
        processes = [] if program is None else [program, *_descendants(program)]
        files: list[Any] = []
        _each(processes, psutil.Process.suspend)  # So that no file is opened between the look and the signal.
        try:
            for process in processes:
                with suppress(psutil.Error):
                    files += process.open_files()
            # Only Linux tells the mode. A file that is appended to is whole at any time.
            if ending := may_end({file.path for file in files if getattr(file, "mode", "w") in ("w", "r+")}):
                _each(processes, psutil.Process.terminate)
        finally:
            _each(processes, psutil.Process.resume)
        time.sleep(0 if ending else _SECONDS_TO_WRITE)
    _wait(processes, patience)
    _kill(processes)


class Watchdog:
    """A process that kills a dead worker's children, and every worker if this process dies.

    A thread in the worker could not do this, because the objective may hold the GIL or crash. The watchdog
    deletes the folder `scratch` when it exits.
    """

    def __init__(self, scratch: os.PathLike[str]) -> None:
        command = [sys.executable, "-P", __file__, str(os.getpid()), os.fspath(scratch)]
        # In a session of its own, it outlasts a signal to the whole process group.
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def watch(self, pid: int) -> None:
        """Have the watchdog follow a worker."""
        if self._process.stdin is not None:
            with suppress(BrokenPipeError):  # Somebody killed the watchdog, which need not end the run.
                self._process.stdin.write(b"%d\n" % pid)

    def close(self) -> None:
        """End all that is left of the workers, and then the watchdog."""
        self._process.communicate(b"\n")  # Closing the pipe is not enough, as a forked child may share it.


def _watch(parent: psutil.Process | None) -> None:
    families: dict[psutil.Process, set[psutil.Process]] = {}

    def read_workers() -> None:
        with open(0, "rb", buffering=0) as pipe:
            while line := pipe.readline().strip():
                if worker := find(int(line)):
                    families[worker] = set()

    reader = threading.Thread(target=read_workers, daemon=True)
    reader.start()
    for poll in itertools.count(1):
        reader.join(_POLL_SECONDS)
        last = not (reader.is_alive() and is_alive(parent))
        for worker, known in list(families.items()):
            if last or not is_alive(worker):
                end(worker, known=families.pop(worker))
            elif poll % _POLLS_BETWEEN_LISTINGS == 0:
                families[worker] = {*filter(is_alive, known), *_descendants(worker)}
        if last:
            return


if __name__ == "__main__":
    _watch(find(int(sys.argv[1])))
    shutil.rmtree(sys.argv[2], ignore_errors=True)
