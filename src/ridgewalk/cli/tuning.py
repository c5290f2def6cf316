"""`ridgewalk tune`: a study whose objective is another program."""

from __future__ import annotations

import hashlib
import json
import os
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import ridgewalk as rw
from ridgewalk.cli.printing import counted, remark, say
from ridgewalk.cli.program import Command, Program
from ridgewalk.cli.status import print_status
from ridgewalk.cli.studies import StudyOptions
from ridgewalk.errors import AllFailed
from ridgewalk.storage.location import Location
from ridgewalk.study.plan import RunPlan
from ridgewalk.study.study import DEFAULT_NAME
from ridgewalk.trial import State, Trial

_COMMANDS = "tune_commands"
_LOG_FOLDER = Path("ridgewalk-logs")
# With a time limit, even a lone trial runs under a worker, which ends the program if this process is killed.
_THREE_YEARS = 1e8


def tune(
    *,
    arguments: Sequence[str],
    logs: Path | None,
    as_json: bool,
    changed_command: bool,
    devices: str | None,
    trial_timeout: float | None,
    **options: Any,
) -> None:
    run = {name: options.pop(name) for name in ("trials", "budget", "timeout", "workers", "resumable")}
    run["devices"] = None if devices is None else [name.strip() for name in devices.split(",")]
    run["trial_timeout"] = _THREE_YEARS if trial_timeout is None else min(trial_timeout, _THREE_YEARS)
    setup = StudyOptions(**options)
    RunPlan(**run).check_cost(setup.goal.cost)  # A bad option should leave no study behind.
    command = Command(arguments, setup.space)
    if setup.stored is not None and not changed_command:
        _require_same_command(setup.stored, arguments)
    resuming = "The same command resumes."
    if setup.storage is None:
        setup.storage = f"{_new_name(logs or _LOG_FOLDER)}.db"
        resuming = f"To go on from these trials, add --study {setup.storage}"
        remark(f"Note: the trials are kept in {setup.storage}. Give that as --study to go on from them.")
    with setup.open() as study:
        folder = _make_log_folder(logs, setup.storage, study.name)
    # A study that was scored from Python has no command. It takes this one only once that gives a score.
    unknown = _has_scores(study) and _COMMANDS not in study.metadata
    if not unknown:
        _remember_command(study, arguments)

    def remember_once_scored(trial: Trial) -> None:
        if trial.state is State.COMPLETE and _COMMANDS not in study.metadata:
            _remember_command(study, arguments)

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The first .* all failed")
            study.optimize(
                Program(command, study.goal.outcomes, folder.absolute()),
                callback=remember_once_scored if unknown else None,
                **run,
            )
    except KeyboardInterrupt:
        print_status(study, as_json=as_json, logs=str(folder))
        remark(f"Interrupted. {resuming}")
        raise
    except AllFailed:
        _require_a_score(study, folder)
        raise
    _require_a_score(study, folder)
    print_status(study, as_json=as_json, logs=str(folder))
    if not as_json:
        say(f"\nEach trial's output is in {folder}.")


def _digest(arguments: Sequence[str]) -> str:
    """Return a hash of a command for the study to store. The command itself may hold a password."""
    return hashlib.sha256(json.dumps(list(arguments)).encode()).hexdigest()[:16]


def _has_scores(study: rw.Study) -> bool:
    return any(
        t.state not in (State.FAILED, State.CANCELLED, State.LOST) and not t.added for t in study.trials
    )


def _require_same_command(study: rw.Study, arguments: Sequence[str]) -> None:
    known = study.metadata.get(_COMMANDS)
    if known and _digest(arguments) not in known and _has_scores(study):
        raise ValueError(
            "The stored trials were scored by another command, so their scores may not compare with this "
            "one's. If they do, add --changed-command. If not, begin anew with another --name or --study."
        )


def _remember_command(study: rw.Study, arguments: Sequence[str]) -> None:
    with study.transaction():
        known = study.metadata.get(_COMMANDS, []) if _has_scores(study) else []
        study.update_metadata({_COMMANDS: sorted({*known, _digest(arguments)})})


def _new_name(folder: Path) -> Path:
    """Return a path that no other run has, and that sorts by time."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}"


def _make_log_folder(logs: Path | None, storage: str, name: str) -> Path:
    if logs is None and (path := Location.of(storage).path) is not None:
        # The folder is shown to the user, so it keeps the file's name as it was typed.
        logs = Path(
            f"{storage if Path(storage).exists() else path}.logs",
            "" if name == DEFAULT_NAME else f"study-{quote(name, safe='')}",
        )
    logs = logs or _new_name(_LOG_FOLDER)
    logs.mkdir(parents=True, exist_ok=True)
    return logs


def _require_a_score(study: rw.Study, folder: Path) -> None:
    failed = [trial for trial in study.trials if trial.state is State.FAILED]
    if failed and not any(trial.state is State.COMPLETE for trial in study.trials):
        cause = (failed[-1].error or "").removeprefix("ChildProcessError: ")
        raise ValueError(
            f"No score in {counted(len(failed), 'trial')}; the program's output is in {folder}. "
            f"Trial {failed[-1].number}: {cause}"
        )
