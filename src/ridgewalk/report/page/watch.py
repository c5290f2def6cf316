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
from ridgewalk.report.page.analyst import Analyst
from ridgewalk.report.page.sheet import Sheet, details, leaders_of, summary
from ridgewalk.report.text import shown
from ridgewalk.study import Study
from ridgewalk.trial import State, Trial

# After a fit the model rests this many times as long, so it takes at most a third of a core from a run.
_REST = 2


class Watch:
    """One study. Each trial, and each other part of the page, is stamped with the tick of its last change.

    Only one thread at a time may call `news` or `details`.
    """

    def __init__(self, storage: str, name: str, analyst: Analyst) -> None:
        self._study, self._analyst = Study.open(storage, name), analyst
        # Tells a page that last asked an earlier server, or about an earlier file, to start again.
        self._opening = secrets.token_hex(8)
        self._ticks, self._lock = count(1), threading.Lock()
        self._trials: list[Trial] = []
        self._seen: list[Trial] = []
        self._stamps: dict[int, int] = {}
        self._parts: dict[str, tuple[int, Any]] = {}
        self._sheet: Sheet | None = None
        self._star: int | None = None
        # How often the results have changed, and how many of those changes a fit and a verdict have taken in.
        self._changes = self._fitted = self._answered = 0
        self._fitting = threading.Thread()

    def news(self, version: str) -> dict[str, Any]:
        """Return what has changed since the news that came with `version`."""
        sheet = self._read()
        opening, _, tick = version.partition(".")
        since = int(tick) if opening == self._opening else 0
        with self._lock:
            news = {name: part for name, (stamp, part) in self._parts.items() if stamp > since}
            news |= {"version": f"{self._opening}.{next(self._ticks)}", "now": datetime.now(UTC)}
            news["isBehind"] = self._answered < self._changes
        if "summary" in news:
            changed = (trial for trial in self._trials if self._stamps[trial.number] > since)
            news["rows"] = sheet.rows(changed, self._trials)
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

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """Return the answer to a question that needs the study's model."""
        return self._analyst.ask(self._study.name, self._opening, question, *arguments)

    def _publish(self, name: str, part: Any) -> int:
        with self._lock:
            self._parts[name] = next(self._ticks), part
            return self._parts[name][0]

    def _read(self) -> Sheet:
        study, sheet = self._study, self._sheet
        trials = study.trials
        if sheet is not None and trials == self._seen and sheet.suits(study, []):
            return sheet
        self._seen = trials
        # Read again after the leaders, so that the table holds them. What came between is news next time too.
        leaders, trials = leaders_of(study), study.trials
        changed = [new for new, old in zip_longest(trials, self._trials) if new is not old and new != old]
        self._changes += any(trial.state is not State.RUNNING for trial in changed)
        if sheet is None or not sheet.suits(study, changed):
            sheet, changed = Sheet(study, trials), trials
            self._changes += 1
            self._publish("columns", sheet.columns)
        stamp = self._publish("summary", summary(study, trials, leaders))
        self._stamps.update((trial.number, stamp) for trial in changed)
        self._sheet, self._trials = sheet, trials
        return sheet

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
        time.sleep(_REST * (time.monotonic() - start))


def _load(study: Study) -> None:
    """Open the study and load the model's libraries, which is done once and so earns no rest."""
    import ridgewalk.study.analysis  # noqa: F401
