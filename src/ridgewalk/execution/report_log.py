"""A write-ahead log of a trial's reports, in a file beside its folder.

The store takes reports in batches, so after a kill it may be some steps behind. This file is written before
the objective goes on, and so tells exactly how far a lost trial had come.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ridgewalk.execution.result import Result
from ridgewalk.execution.spool import Tail, append
from ridgewalk.trial import State, Trial

_FOLDER = ".reports"


class ReportLog:
    """One trial's file. Where that cannot be written or read, only the store's steps are known."""

    def __init__(self, trial: Trial) -> None:
        self._trial, folder = trial, trial.folder_path
        self._path = folder.parent / _FOLDER / f"{folder.name}.{trial.number}"

    def write(self, report: dict[str, Any]) -> None:
        """Add a report."""
        if not append(self._path, report):
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
            append(self._path, report)

    def end(self, result: Result) -> None:
        """Add a result. A failure is not logged, because the kill itself may have caused it."""
        if result.state in (State.COMPLETE, State.STOPPED):
            told = {"state": result.state, "values": result.values, "info": result.info}
            self.write({**told, "continued": self._trial.continued})

    def read(self) -> tuple[Trial, Result | None]:
        """Return the trial with all its reports, and its result if it finished but was never stored."""
        trial, lines = self._trial, list(Tail(self._path).read())
        steps = trial.steps_with(*(line["step"] for line in lines if "step" in line))
        info = next((line["info"] for line in reversed(lines) if "info" in line), trial.info)
        last = lines[-1] if lines else {}
        ended = last.get("continued") == trial.continued
        result = Result(State(last["state"]), last["values"]) if ended else None
        return trial.changed({"steps": steps, "info": info}), result

    def last_outcomes(self) -> dict[str, float]:
        """Return the outcomes that came with the last step."""
        steps = [line for line in Tail(self._path).read() if "step" in line]
        return steps[-1].get("outcomes", {}) if steps else {}

    def may_have_checkpoint(self) -> bool:
        """Say whether the trial has a log or a folder here. Without either, it has no checkpoint."""
        return os.path.exists(self._path) or os.path.exists(self._trial.folder_path)

    def remove(self) -> None:
        """Delete the file."""
        with suppress(OSError):
            self._path.unlink()


def remove_empty_folders(root: Path) -> None:
    """Delete the folders that were made only for these logs, if those are all gone."""
    with suppress(OSError):
        (root / _FOLDER).rmdir()
        root.rmdir()
