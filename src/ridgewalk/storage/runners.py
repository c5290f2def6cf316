"""Telling whether the call of optimize that runs a trial is still alive.

Such a call is a *runner*. On the same machine, the operating system knows whether it is alive. On another, a
runner counts as alive while its heartbeat is recent.
"""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ridgewalk.errors import StorageError

if TYPE_CHECKING:
    from ridgewalk.storage.journal import Journal

SECONDS_BETWEEN_BEATS = 5.0
SECONDS_UNTIL_LOST = 60.0

_running_here: set[str] = set()
_heartbeats: set[_Heartbeat] = set()
if hasattr(os, "register_at_fork"):  # Their threads do not cross a fork.
    os.register_at_fork(after_in_child=_heartbeats.clear)


@functools.cache
def _machine() -> str:
    """Name the set of processes that this one can see. Containers share host names, but not process ids."""
    parts: list[object] = [platform.node()]
    with suppress(OSError):
        parts += [Path("/proc/sys/kernel/random/boot_id").read_text(), os.readlink("/proc/self/ns/pid")]
        parts.append(os.getuid())  # Another user's processes may be hidden.
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _start_time(pid: int) -> float | None:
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
    start_time = _start_time(int(pid))
    return start_time is not None and abs(start_time - float(born)) < 2  # The boot is dated to a second.


def dead(runners: Collection[str], journal: Journal | None) -> set[str]:
    """Return those of these runners that have died."""
    if journal is None:
        return set(runners) - _running_here
    remote = set(filter(_is_remote, runners))
    gone = {runner for runner in runners if runner not in remote and not _is_alive_here(runner)}
    if not remote:
        return gone
    silent = remote - journal.heartbeats(SECONDS_UNTIL_LOST).keys()
    return gone if _was_cut_off(journal) else gone | silent


def _was_cut_off(journal: Journal) -> bool:
    """Say whether this process recently missed heartbeats. Such an outage silences other runners too."""
    return any(heartbeat.journal is journal and heartbeat.is_broken for heartbeat in list(_heartbeats))


def wait_for_heartbeats(runners: Collection[str], journal: Journal | None, deadline: float) -> None:
    """Wait until each runner on another machine has either sent a new heartbeat or timed out."""
    remote = set(filter(_is_remote, runners))
    if journal is None or not remote:
        return
    silent = {pair for pair in journal.heartbeats(SECONDS_UNTIL_LOST).items() if pair[0] in remote}
    deadline = min(deadline, time.monotonic() + 2 * SECONDS_UNTIL_LOST)
    while (silent or _was_cut_off(journal)) and time.monotonic() < deadline:
        time.sleep(SECONDS_BETWEEN_BEATS / 10)
        silent &= journal.heartbeats(SECONDS_UNTIL_LOST).items()


@contextmanager
def running(journal: Journal | None) -> Iterator[str]:
    """Yield the name of a new runner, which is alive inside the block."""
    born = _start_time(os.getpid()) if journal else None
    runner = f"{_machine()}/{os.getpid()}/{born or 0:.2f}/{os.urandom(4).hex()}"
    _running_here.add(runner)
    try:
        with closing(_Heartbeat(journal, runner)) if journal else nullcontext():
            yield runner
    finally:
        _running_here.discard(runner)


class _Heartbeat:
    """A runner's heartbeat, which a thread keeps up until it is closed."""

    def __init__(self, journal: Journal, runner: str) -> None:
        self.journal, self._runner = journal, runner
        journal.beat(runner, patient=True)
        self._last = self._recovered = time.monotonic()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="ridgewalk-heartbeat", daemon=True)
        self._thread.start()
        _heartbeats.add(self)

    @property
    def is_broken(self) -> bool:
        """Whether it has missed many heartbeats, and the other runners have had no time to send one since."""
        return not self._recovered <= time.monotonic() <= self._last + SECONDS_UNTIL_LOST / 2

    def _keep_up(self) -> None:
        while not self._done.wait(SECONDS_BETWEEN_BEATS):
            with suppress(StorageError):  # The run itself reports a fault that lasts.
                self.journal.beat(self._runner, patient=False)
                if time.monotonic() > self._last + SECONDS_UNTIL_LOST / 2:
                    self._recovered = time.monotonic() + 3 * SECONDS_BETWEEN_BEATS
                self._last = time.monotonic()
            # Through a long trial, this frees one of a server's few connections.
            self.journal.database.close()

    def close(self) -> None:
        _heartbeats.discard(self)
        self._done.set()
        self._thread.join()
        with suppress(StorageError):
            self.journal.retire(self._runner)
