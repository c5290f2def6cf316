"""Telling whether the call of optimize that runs a trial is still alive.

On the same machine the operating system knows. Elsewhere a runner is alive while its heartbeat is fresh.
"""

from __future__ import annotations

import functools
import hashlib
import os
import socket
import sys
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ridgewalk.errors import StorageError

if TYPE_CHECKING:
    from ridgewalk.storage.journal import Journal

SECONDS_BETWEEN_BEATS = 5.0
SECONDS_UNTIL_LOST = 60.0

_running_here: set[str] = set()


@functools.cache
def _machine() -> str:
    """Name the set of processes that this one can see. Containers share host names, but not process ids."""
    parts: list[object] = [socket.gethostname()]
    with suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
        parts.append(os.getuid())  # Another user's processes may be hidden.
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _birth(pid: int) -> float | None:
    """Return when a process began, which tells it from a later one with its id, or None if it is dead."""
    import psutil

    try:
        # Linux counts from the boot, whose date moves whenever the clock is set.
        origin = psutil.boot_time() if sys.platform == "linux" else 0.0
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else float(process.create_time() - origin)
    except psutil.Error:
        return None


def _is_remote(runner: str) -> bool:
    return not runner.startswith(_machine())


def _is_alive_here(runner: str) -> bool:
    _, pid, born, _ = runner.split("/")
    if int(pid) == os.getpid():
        return runner in _running_here
    birth = _birth(int(pid))
    return birth is not None and abs(birth - float(born)) < 2  # The boot is dated to a second.


def dead(runners: Collection[str], journal: Journal | None) -> set[str]:
    """Return those of these runners that will never answer."""
    if journal is None:
        return set(runners) - _running_here
    remote = set(filter(_is_remote, runners))
    fresh = journal.heartbeats(SECONDS_UNTIL_LOST) if remote else {}
    return (remote - fresh.keys()) | {one for one in runners if one not in remote and not _is_alive_here(one)}


def wait_for_signs(runners: Collection[str], journal: Journal | None, deadline: float) -> None:
    """Wait until each runner on another machine has either beaten again or run out of time."""
    remote = set(filter(_is_remote, runners))
    if journal is None or not remote:
        return
    silent = {pair for pair in journal.heartbeats(SECONDS_UNTIL_LOST).items() if pair[0] in remote}
    while silent and time.monotonic() < deadline:
        time.sleep(SECONDS_BETWEEN_BEATS / 10)
        silent &= journal.heartbeats(SECONDS_UNTIL_LOST).items()


@contextmanager
def running(journal: Journal | None) -> Iterator[str]:
    """Give the name of a new runner, which is alive inside the block."""
    born = _birth(os.getpid()) if journal else None
    runner = f"{_machine()}/{os.getpid()}/{born or 0:.2f}/{uuid.uuid4().hex[:8]}"
    _running_here.add(runner)
    try:
        if journal is None:
            yield runner
        else:
            with _beating(journal, runner):
                yield runner
    finally:
        _running_here.discard(runner)


@contextmanager
def _beating(journal: Journal, runner: str) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(SECONDS_BETWEEN_BEATS):
            with suppress(StorageError):  # The run itself reports a fault that lasts.
                journal.beat(runner, patient=False)

    journal.beat(runner, patient=True)
    thread = threading.Thread(target=beat, name="ridgewalk-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        with suppress(StorageError):
            journal.retire(runner)
