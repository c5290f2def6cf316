"""Running a command, so that whatever goes wrong ends as one message and an exit code."""

from __future__ import annotations

import atexit
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Any, TextIO, cast

import click

from ridgewalk.cli.commands import app
from ridgewalk.cli.printing import remark
from ridgewalk.errors import RidgewalkError

_OPTIONS = {
    r"(?<= )trials=(\d+)": r"--trials \1",
    r"(?<= )name=(?=[ .,])": "--name",
    r"(?<= )direction='(\w+)'": r"--\1",
    r"\bcandidates=(?= )": "--candidates",
    r"or \[\] for none": "or the word none",
    r"(?<= )repeats=True": "--repeats",
    r"(?<= )log=True": "log = true",
    r"(?<![^ ])trial_timeout\b": "--trial-timeout",
    r"(?<=set )alpha\b": "--alpha",
    r"(?<=give )start=": "--guess",
    r"^timeout\b": "--timeout",
    r"\bbudget= is": "--budget is",
    r"Give cost='seconds', 'steps' or": "Give --cost seconds, steps or",
    r"named in the index": "named in the first column",
}
_PASSWORD = re.compile(r":[^:@]+@|password\s*=\s*\S+", re.IGNORECASE)


class _WithoutPasswords:
    """Wraps standard error to mask passwords, as a database URL given in place of a file would be echoed."""

    def __init__(self, stream: TextIO, arguments: Sequence[str]) -> None:
        self._stream = stream
        self._secrets = [secret for argument in arguments for secret in _PASSWORD.findall(argument)]

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, ":***@" if secret[0] == ":" else "password=***")
        return text

    def write(self, text: str) -> int:
        return self._stream.write(self.redact(text))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code: 1 for an error, 2 for bad usage, 130 for Ctrl-C."""
    if arguments is None:
        _tune_garbage_collector()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # A terminal may lack some of the user's letters.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        # Redirected output is data, so it is UTF-8. A Windows code page would lose letters such as β.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    hidden = _WithoutPasswords(sys.stderr, sys.argv[1:] if arguments is None else arguments)
    try:
        with warnings.catch_warnings(), redirect_stderr(cast(TextIO, hidden)):
            warnings.showwarning = lambda message, *_, **__: remark(f"Note: {_in_options(str(message))}")
            # On Windows, Click would take the * of a formula for a wildcard.
            app(arguments, prog_name="ridgewalk", standalone_mode=False, windows_expand_args=False)
    except click.Abort:
        return 130
    except click.ClickException as error:
        error.show(cast(TextIO, hidden))
        return error.exit_code
    except Exception as error:
        if os.environ.get("RIDGEWALK_DEBUG"):
            raise
        remark(f"Error: {hidden.redact(_explain(error))}")
        return 1
    return 0


def _tune_garbage_collector() -> None:
    """Run the garbage collector less often. It would otherwise take a quarter of a short command's time."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _in_options(message: str) -> str:
    """Return one of the library's messages with its keyword arguments spelled as options."""
    for keyword, option in _OPTIONS.items():
        message = re.sub(keyword, option, message)
    return message


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or a smaller basis."
    if isinstance(error, RidgewalkError | ValueError | TypeError | ImportError | OSError):
        return _in_options(str(error))
    return f"{type(error).__name__}: {error} (RIDGEWALK_DEBUG=1 shows where it came from.)"
