"""What a resumable trial has reported, in a file beside its folder.

The store takes reports in batches, so after a kill it may be some steps behind the trial's checkpoint. This
file is written before the objective goes on, and so tells the next attempt exactly where the last one was.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ridgewalk.execution.live import Report
from ridgewalk.execution.result import Result
from ridgewalk.execution.spool import Tail, append
from ridgewalk.trial import State, Trial


class Logbook:
    """Writes each report down, and then passes it on."""

    def __init__(self, trial: Trial, report: Report) -> None:
        self._trial, self._report, folder = trial, report, trial.folder_path
        self._path = folder.parent / ".reports" / f"{folder.name}.{trial.number}"

    def recover(self) -> tuple[Trial, Result | None]:
        """Return the trial as its last attempt left it, and its result if only storing that was cut off."""
        trial = self._trial
        with suppress(OSError):  # Without the file, the store's steps are the best that is known.
            if not (self._path.exists() or trial.folder_path.exists()):
                trial = trial.changed({"steps": ()})  # Its checkpoints are gone, or on another machine.
            self._path.parent.mkdir(parents=True, exist_ok=True)
        lines = list(Tail(self._path).read())
        steps = trial.steps_with(*(line["step"] for line in lines if "step" in line))
        info = next((line["info"] for line in reversed(lines) if "info" in line), trial.info)
        for step in steps if steps != self._trial.steps else ():
            self._report(trial.number, {"step": step})
        if info != trial.info:
            self._report(trial.number, {"info": info})
        last = lines[-1] if lines else {}
        ended = last.get("continued") == trial.continued
        result = Result(State(last["state"]), last["values"]) if ended else None
        return trial.changed({"steps": steps, "info": info}), result

    def report(self, number: int, report: dict[str, Any]) -> None:
        """Take a report of the trial."""
        append(self._path, report)
        self._report(number, report)

    def end(self, result: Result) -> None:
        """Write down a result. A failure may be the work of the kill, so it is not kept."""
        if result.state in (State.COMPLETE, State.STOPPED):
            told = {"state": result.state, "values": result.values, "info": result.info}
            append(self._path, {**told, "continued": self._trial.continued})
