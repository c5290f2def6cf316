"""The progress bar of optimize: on a terminal or in a notebook, and nowhere else."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from ridgewalk.storage.history import History

Progress = Callable[[History], None]


def _status(history: History) -> str:
    if history.goal.objective is None:
        return ""
    best = history.best
    return "no result yet" if best is None else f"best {best.value:.6g} (trial {best.number})"


def _is_terminal(stream: Any) -> bool:
    return hasattr(stream, "isatty") and bool(stream.isatty())


def progress_display(total: int | None, wanted: bool) -> AbstractContextManager[Progress]:
    """Return a block that gives a function to call with the history after each trial."""
    ipython = sys.modules.get("IPython")
    if wanted and ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        return _in_notebook(ipython.display, total)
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
