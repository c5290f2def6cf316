"""Storing the reports of running trials: at once if that is cheap enough, and otherwise in batches."""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from ridgewalk.errors import StorageError
from ridgewalk.storage.ledger import Ledger
from ridgewalk.trial import State

# A token bucket limits storing to this share of the time, and carries over at most this many seconds.
_SHARE, _SECONDS_SAVED = 0.05, 2.0


class Recorder:
    """Takes reports from any thread."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: deque[tuple[int, dict[str, Any]]] = deque()
        self._timer: threading.Timer | None = None
        self._next_write = 0.0

    def report(self, number: int, *reports: dict[str, Any]) -> None:
        """Store a trial's reports now, or soon."""
        self._waiting.extend((number, report) for report in reports)
        if not reports or self._timer is not None:
            return
        if (delay := self._next_write - time.monotonic()) <= 0:
            self._write_throttled()
        else:
            self._timer = timer = threading.Timer(delay, self._write_throttled)
            timer.daemon = True
            timer.start()

    def _write_throttled(self) -> None:
        self._timer, began = None, time.monotonic()
        # A storage error does not fail the trial. The run reports it if it lasts until the result.
        with suppress(StorageError), self._ledger.impatiently():
            self.flush()
        earned = max(self._next_write, began - _SECONDS_SAVED)
        self._next_write = earned + (time.monotonic() - began) / _SHARE

    def flush(self) -> None:
        """Store every report that waits."""
        with self._ledger.lock:
            if count := len(self._waiting):
                batch = [self._waiting.popleft() for _ in range(count)]
                try:
                    self._ledger.atomically(lambda: self._record(batch))
                except BaseException:
                    self._waiting.extendleft(reversed(batch))
                    raise

    def _record(self, batch: list[tuple[int, dict[str, Any]]]) -> None:
        changes: dict[int, dict[str, Any]] = {}
        for number, report in batch:
            change = changes.setdefault(number, {})
            if "step" in report:
                change.setdefault("more_steps", []).append(report["step"])
            else:
                change.update(report)
        for number, change in changes.items():
            if self._ledger.history.trials[number].state in (State.RUNNING, State.LOST):
                self._ledger.record(number, **change)

    def close(self) -> None:
        """Start no more writes."""
        if (timer := self._timer) is not None:
            timer.cancel()
