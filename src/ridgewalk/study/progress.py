"""What optimize shows as it goes: a bar on a terminal, one line in a notebook, and else a log."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from ridgewalk.storage.history import History
from ridgewalk.trial import State, Trial

Progress = Callable[[History], None]

logger = logging.getLogger("ridgewalk")


def _status(history: History) -> str:
    if history.goal.objective is None:
        return ""
    best, cost = history.best, history.goal.cost
    spent = f", {history.spent:.6g} {cost} spent" if cost else ""
    return ("no result yet" if best is None else f"best {best.value:.6g} (trial {best.number})") + spent


def _is_terminal(stream: Any) -> bool:
    return hasattr(stream, "isatty") and bool(stream.isatty())


def _notebook_display() -> Any:
    ipython = sys.modules.get("IPython")
    return ipython.display if ipython is not None and hasattr(ipython.get_ipython(), "kernel") else None


def _assignments(values: dict[str, Any]) -> str:
    return ", ".join(f"{n}={v:.6g}" if isinstance(v, float) else f"{n}={v!r:.60}" for n, v in values.items())


def _line(trial: Trial, history: History) -> str:
    steps = f" at step {trial.steps[-1][0]:g}" if trial.steps else ""
    took = "" if trial.duration is None else f" after {trial.duration:.1f} s"
    outcome = f"{trial.error:.500}" if trial.error else _assignments(trial.values)
    parts = outcome, _assignments(trial.flat_params), _status(history)
    state = "paused" if trial.is_paused else trial.state
    line = f"Trial {trial.number} {state}{steps}{took}: {' | '.join(filter(None, parts))}"
    return " ".join(line.split())


def log_trial(trial: Trial, history: History, wanted: bool) -> None:
    """Log a finished trial. Where no bar shows, print the line unless the user's logging takes it."""
    level = logging.INFO if trial.state in (State.COMPLETE, State.STOPPED) else logging.WARNING
    silenced = level < logger.level or level <= logger.manager.disable
    if logger.hasHandlers() and logger.isEnabledFor(level):
        logger.log(level, "%s", _line(trial, history))
    elif wanted and not (silenced or sys.stderr is None or _is_terminal(sys.stderr) or _notebook_display()):
        with suppress(OSError, ValueError):  # A closed pipe need not end the run.
            print(_line(trial, history), file=sys.stderr, flush=True)


def progress_display(total: int | None, wanted: bool) -> AbstractContextManager[Progress]:
    """Return a block that gives a function to call with the history after each trial."""
    if wanted and (display := _notebook_display()):
        return _in_notebook(display, total)
    if wanted and _is_terminal(sys.stderr):
        return _on_terminal(total)
    return nullcontext(lambda history: None)


@contextmanager
def _on_terminal(total: int | None) -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=_is_terminal(sys.stdout),  # Output that goes to a file must stay there.
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda history: bar.update(task, completed=len(history.counted), description=_status(history))


@contextmanager
def _in_notebook(display: Any, total: int | None) -> Iterator[Progress]:
    """Show one line of text, since Rich would need ipywidgets here."""
    handle = display.display(display.Pretty(""), display_id=True)
    line, shown = "", 0.0

    def show(history: History) -> None:
        nonlocal line, shown
        line = f"{len(history.counted)}/{total or '?'} trials  {_status(history)}"
        if time.monotonic() > shown + 0.1:  # Jupyter drops a kernel's output past a rate.
            handle.update(display.Pretty(line))
            shown = time.monotonic()

    try:
        yield show
    finally:
        handle.update(display.Pretty(line))
