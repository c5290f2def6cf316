"""Following a stored study, so that a page is sent only what has changed since it last asked."""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import count, zip_longest
from typing import Any

from ridgewalk.report.page import answers
from ridgewalk.report.page.model_process import ModelProcess
from ridgewalk.report.page.table import TrialTable, details, leaders_of, summary
from ridgewalk.report.text import shown
from ridgewalk.study import Study
from ridgewalk.trial import State, Trial

# After a fit the model idles this many times as long, so it takes at most a third of a core from a run.
_IDLE_RATIO = 2


class StudyWatcher:
    """Follows one study, and stamps each trial and each part of the page with the tick of its last change.

    Only one thread at a time may call `news` or `details`.
    """

    def __init__(self, storage: str, name: str, models: ModelProcess) -> None:
        self._study, self._models = Study.open(storage, name), models
        # A page whose session differs last saw an earlier server or file, and must load everything again.
        self._session = secrets.token_hex(8)
        self._ticks, self._lock = count(1), threading.Lock()
        self._trials: list[Trial] = []
        self._seen: list[Trial] = []
        self._stamps: dict[int, int] = {}
        self._parts: dict[str, tuple[int, Any]] = {}
        self._table: TrialTable | None = None
        self._star: int | None = None
        # These count the changes to the results: all of them, those sent to a fit, and those in the verdict.
        self._changes = self._fitted = self._answered = 0
        self._fitting = threading.Thread()

    def news(self, version: str) -> dict[str, Any]:
        """Return what has changed since the response that carried `version`."""
        table = self._read()
        session, _, tick = version.partition(".")
        since = int(tick) if session == self._session else 0
        with self._lock:
            news = {name: part for name, (stamp, part) in self._parts.items() if stamp > since}
            news |= {"version": f"{self._session}.{next(self._ticks)}", "now": datetime.now(UTC)}
            news["isBehind"] = self._answered < self._changes
        if "summary" in news:
            changed = (trial for trial in self._trials if self._stamps[trial.number] > since)
            news["rows"] = table.rows(changed, self._trials)
        if self._fitted < self._changes and not self._fitting.is_alive():
            self._fitted, self._fitting = self._changes, threading.Thread(target=self._fit, daemon=True)
            self._fitting.start()
        return news

    def details(self, number: int) -> dict[str, Any]:
        """Return a trial's details with all of its curve."""
        if not 0 <= number < len(self._trials):
            raise ValueError(f"The study has no trial {number}.")
        return details(self._trials[number])

    def contour(self, outcome: str, x: str, y: str) -> Any:
        """Return a contour through the starred trial."""
        return self.ask(answers.contour, self._star, outcome, x, y)

    def ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(study, *arguments)`, computed in the model's process."""
        return self._models.ask(self._study.name, self._session, function, *arguments)

    def _publish(self, name: str, part: Any) -> int:
        with self._lock:
            self._parts[name] = next(self._ticks), part
            return self._parts[name][0]

    def _read(self) -> TrialTable:
        study, table = self._study, self._table
        trials = study.trials
        if table is not None and trials == self._seen and table.suits(study, []):
            return table
        self._seen = trials
        # The trials are read again after the leaders, so that the table includes them. Any change between the
        # two reads is sent again next time.
        leaders, trials = leaders_of(study), study.trials
        changed = [new for new, old in zip_longest(trials, self._trials) if new is not old and new != old]
        self._changes += any(trial.state is not State.RUNNING for trial in changed)
        if table is None or not table.suits(study, changed):
            table, changed = TrialTable(study, trials), trials
            self._changes += 1
            self._publish("columns", table.columns)
        stamp = self._publish("summary", summary(study, trials, leaders))
        self._stamps.update((trial.number, stamp) for trial in changed)
        self._table, self._trials = table, trials
        return table

    def _fit(self) -> None:
        start = time.monotonic()
        try:
            self.ask(_load)
            start = time.monotonic()
            verdict = self.ask(answers.verdict)
            self._star = verdict["star"]
            self._publish("verdict", verdict)
            self._answered = self._fitted
            self._publish("model", self.ask(answers.model, self._star))
            self._publish("fault", None)
        except Exception as error:  # The trials can still be followed, and the page says what went wrong.
            self._publish("fault", shown(error))
        time.sleep(_IDLE_RATIO * (time.monotonic() - start))


def _load(study: Study) -> None:
    """Open the study and load the model's libraries. This happens once, so no idle time follows it."""
    import ridgewalk.study.advice  # noqa: F401
