"""One result, from a sheet's row or the command line, and what storing it does to its trial."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import ridgewalk as rw
from ridgewalk.cli.cells import agree, same
from ridgewalk.cli.printing import assignments
from ridgewalk.trial import State, Trial


@dataclass
class Entry:
    """One row. Its state is running while it has no result."""

    place: str  # Its file and line.
    number: str = ""  # The cell under "trial".
    started: str = ""  # The cell under "started", in an exported sheet.
    params: dict[str, Any] = field(default_factory=dict)
    state: State = State.RUNNING
    values: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # Why its cells could not be read.
    obstacle: str | None = None  # Why it cannot become a trial of its own.
    trial: int | None = None  # The trial that holds its result, once that is stored.

    def error(self, text: str) -> ValueError:
        return ValueError(f"{self.place}: {text}")


def store(study: rw.Study, entry: Entry, trial: Trial | None, *, replace: bool) -> list[str]:
    """Store one row for its trial, or as a new one, and return what became of it."""
    entry.trial = None if trial is None else trial.number
    if trial is not None and trial.state is not State.RUNNING and already_told(entry, trial):
        return ["known"]
    if entry.state is State.RUNNING and trial is None:
        study.add_running(entry.params)
        return ["opened"]
    if entry.state is State.CANCELLED and trial is not None:
        if trial.state.has_result:
            raise entry.error(f"trial {trial.number} {_status(trial)}, so it cannot be cancelled.")
        study.cancel(trial.number)
    if entry.state not in (State.COMPLETE, State.FAILED):
        return ["cancelled" if entry.state is State.CANCELLED else "open"]
    told = {**(entry.values or dict.fromkeys(study.goal.outcomes)), "info": entry.notes or None}
    outcome = ["stored"] if entry.values else ["stored", "failed"]
    if trial is None:
        entry.trial = study.add(entry.params, told).number
        return outcome
    correcting = trial.state not in (State.RUNNING, State.LOST)
    if correcting and not replace:
        raise entry.error(
            f"trial {trial.number} {_status(trial)} at {assignments(trial.flat_params)}, and this differs. "
            "To correct it, add --replace. If it is another run, put it in a new sheet with no trial number."
        )
    planned = trial.flat_params
    run = {
        name: planned[name] if same(value, planned.get(name)) else value
        for name, value in entry.params.items()
    }
    edited = not agree(run, planned)
    study.tell(trial.number, told, params=run if edited else None, replace=correcting)
    return outcome + ["edited"] * edited + ["replaced"] * correcting


def _status(trial: Trial) -> str:
    return f"already has {assignments(trial.values)}" if trial.values else f"is already {trial.state}"


def already_told(entry: Entry, trial: Trial) -> bool:
    """Say whether a row only repeats what is stored for a finished trial."""
    if entry.state not in (State.COMPLETE, State.FAILED):
        return entry.state in (trial.state, State.RUNNING)
    stored = {name: trial.values.get(name) for name in entry.values}
    return (
        entry.state is trial.state and agree(entry.params, trial.flat_params) and agree(entry.values, stored)
    )
