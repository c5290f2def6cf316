"""`ridgewalk tune`: a study whose objective is another program."""

from __future__ import annotations

import tempfile
import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import ridgewalk as rw
from ridgewalk.cli.printing import counted, remark, say
from ridgewalk.cli.program import Command, Program
from ridgewalk.cli.status import print_status
from ridgewalk.cli.studies import Plan, is_url
from ridgewalk.errors import RidgewalkError
from ridgewalk.study.study import DEFAULT_NAME
from ridgewalk.trial import State

_LOG_FOLDER = Path("ridgewalk-logs")
# With a time limit, even a lone trial runs under a worker, which ends the program if this process is killed.
_THREE_YEARS = 1e8


@dataclass(frozen=True)
class Budget:
    trials: int | None
    timeout: float | None
    trial_timeout: float | None
    workers: int

    def __post_init__(self) -> None:
        for option, seconds in (("--timeout", self.timeout), ("--trial-timeout", self.trial_timeout)):
            if seconds is not None and not seconds > 0:
                raise ValueError(f"{option} takes a number of seconds above 0, not {seconds:g}.")


def tune(
    plan: Plan,
    arguments: Sequence[str],
    budget: Budget,
    *,
    storage: str | None,
    name: str | None,
    logs: Path | None,
    as_json: bool,
) -> None:
    settled = plan.settle(storage, name)
    command = Command(arguments, settled.space)
    study = settled.open(storage)
    folder = _make_log_folder(logs, storage, study.name)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The first .* all failed")
            study.optimize(
                Program(command, study.goal.outcomes, folder.absolute()),
                trials=budget.trials,
                timeout=budget.timeout,
                workers=budget.workers,
                trial_timeout=min(budget.trial_timeout or _THREE_YEARS, _THREE_YEARS),
            )
    except KeyboardInterrupt:
        print_status(study, as_json=as_json, logs=str(folder))
        remark(
            "Interrupted. "
            + ("The same command resumes." if storage else "With --study, a run can be resumed.")
        )
        raise
    except RidgewalkError as error:
        if type(error) is RidgewalkError:
            _require_a_score(study, folder)
        raise
    _require_a_score(study, folder)
    print_status(study, as_json=as_json, logs=str(folder))
    if not as_json:
        say(f"\nEach trial's output is in {folder}.")


def _make_log_folder(logs: Path | None, storage: str | None, name: str) -> Path:
    if logs is None and storage is not None and not is_url(storage):
        logs = Path(f"{storage}.logs", "" if name == DEFAULT_NAME else f"study-{quote(name, safe='')}")
    if logs is not None:
        logs.mkdir(parents=True, exist_ok=True)
        return logs
    _LOG_FOLDER.mkdir(exist_ok=True)
    return _LOG_FOLDER / Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=_LOG_FOLDER)).name


def _require_a_score(study: rw.Study, folder: Path) -> None:
    failed = [trial for trial in study.trials if trial.state is State.FAILED]
    if failed and not any(trial.state is State.COMPLETE for trial in study.trials):
        cause = (failed[-1].error or "").removeprefix("ChildProcessError: ")
        raise ValueError(
            f"No score in {counted(len(failed), 'trial')}; the program's output is in {folder}. "
            f"Trial {failed[-1].number}: {cause}"
        )
