"""Running the user's program for one trial: its arguments in, and its score out."""

from __future__ import annotations

import difflib
import json
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from ridgewalk.cli.logs import Log, open_logs
from ridgewalk.cli.printing import listing, remark, spell
from ridgewalk.execution import guard, live
from ridgewalk.execution.result import as_step
from ridgewalk.execution.task import MachineFault
from ridgewalk.tables.words import clean

if TYPE_CHECKING:
    from ridgewalk.space import Space
    from ridgewalk.trial import Trial

_BRACES = re.compile(r"\{\{(?P<literal>[^{}\"']+)\}\}|\{(?P<inside>[^{}]+)\}")
_NAME_LIKE = re.compile(r"[^\W\d][\w.\-]*(:[<>^+#0]*\d*(\.\d+)?[dEeFfGg])?")
_BUILT_IN = ("trial", "params", "folder", "worker")
# If a program exits this soon after a poor step, that step was its last, so its trial is complete.
_SECONDS_TO_FINISH = 0.25
_SECONDS_TO_CLEAN_UP = 10.0


class Command:
    """Arguments in which {name} or {name:.3g} stands for a value, and {{name}} for the text {name}."""

    def __init__(self, arguments: Sequence[str], space: Space) -> None:
        self.arguments = list(arguments)
        self._built_in = [name for name in _BUILT_IN if name not in space.layout.paths]
        self.names = [*space.layout.paths, *self._built_in]
        used = {self._check(found, space) for argument in arguments for found in _BRACES.finditer(argument)}
        self._uses_folder = "folder" in used and "folder" in self._built_in
        if "params" not in used and (unused := [name for name in space.names if name not in used]):
            remark(f"Note: the command never uses {listing(unused)}. Put {{{unused[0]}}} where it belongs.")
        program = arguments[0]
        if not any(map(self._placeholder, _BRACES.finditer(program))) and shutil.which(program) is None:
            raise ValueError(
                f"There is no program {program!r} that can be run. Give the program and each argument as "
                "separate words after --, such as: -- python train.py --lr {lr}"
            )

    def _placeholder(self, found: re.Match[str]) -> tuple[str, str] | None:
        """Return the name and the format, or None for braces that hold something else, such as JSON."""
        inside = (found["inside"] or "").strip()
        name, _, style = (inside, "", "") if inside in self.names else inside.partition(":")
        return (name, style) if name in self.names and not style.startswith(" ") else None

    def _check(self, found: re.Match[str], space: Space) -> str | None:
        if placeholder := self._placeholder(found):
            name, style = placeholder
            if style:
                kind = space.parameters.get(name)
                codes = range(kind.size or 1) if kind and kind.is_label else [0]
                other = space.layout.constants.get(name, "" if name == "folder" else 0)
                try:
                    for code in codes:
                        format(kind.decode(code) if kind else other, style)
                except (TypeError, ValueError):
                    raise ValueError(
                        f"The format in {found[0]} does not suit {name!r}. Try {{{name}}}."
                    ) from None
            return name
        inside = found["inside"] or ""
        close = difflib.get_close_matches(inside.strip().partition(":")[0].lower(), self.names, n=1)
        if _NAME_LIKE.fullmatch(inside) or (close and re.fullmatch(r"[\w .\-]+", inside)):
            remedy = f"Did you mean {{{close[0]}}}?" if close else f"The space has {listing(space.names)}."
            raise ValueError(
                f"{found[0]} is not a parameter. {remedy} For the braces themselves, write {{{found[0]}}}."
            )
        return None

    def fill(self, trial: Trial) -> list[str]:
        """Return the arguments. One that needs an inactive parameter is left out, with its option."""
        folder = str(trial.folder) if self._uses_folder else None
        own = {"trial": trial.number, "params": trial.params, "folder": folder, "worker": trial.worker}
        values = {**{name: own[name] for name in self._built_in}, **trial.constants, **trial.flat_params}

        def text(found: re.Match[str]) -> str:
            if placeholder := self._placeholder(found):
                name, style = placeholder
                return format(values[name], style) if style else spell(values[name])
            return found[0][1:-1] if found["literal"] else found[0]

        filled: list[str] = []
        bare_option = False
        for argument in self.arguments:
            needed = [p[0] for p in map(self._placeholder, _BRACES.finditer(argument)) if p]
            if all(name in values for name in needed):
                filled.append(_BRACES.sub(text, argument))
            elif bare_option and _BRACES.fullmatch(argument):
                filled.pop()
            bare_option = argument.startswith("-") and "=" not in argument and not needed
        return filled


class _StepMonitor:
    """Runs a program, reports the steps that it prints, and ends it when its trial should stop."""

    def __init__(self, trial: live.LiveTrial) -> None:
        self._trial = trial
        # After each step this gets whether the trial should stop, and None once the program has exited.
        self._should_stop: SimpleQueue[bool | None] = SimpleQueue()
        # The JSON object of the latest step.
        self.latest: dict[str, Any] | None = None
        # For each file that the program is writing, the number of steps at which it was first seen open.
        self._open_since: dict[str, int] = {}

    def read_line(self, line: bytes) -> None:
        """Read a line of output. A line without both a step and the objective's score is ignored."""
        goal = self._trial.goal
        if goal.objective is None or "step" in goal.outcomes or b'"step"' not in line:
            return
        with suppress(ValueError, TypeError, RecursionError):
            printed = json.loads(line)
            step = printed.pop("step", None)
            if type(printed.get(goal.objective)) in (int, float):
                poor = self._trial.score(*as_step(step, printed[goal.objective]), printed)
                self.latest = printed
                self._should_stop.put(poor)

    def run(self, arguments: list[str], stdout: int, stderr: int) -> int:
        """Return the program's exit code."""
        # Python would otherwise buffer its lines, as they go to a pipe.
        env = {"PYTHONUNBUFFERED": "1", **os.environ}
        with subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=env
        ) as run:
            watcher = threading.Thread(target=self._watch, args=(guard.find(run.pid),), daemon=True)
            watcher.start()
            code = run.wait()
        self._should_stop.put(None)
        watcher.join()
        return code

    def _watch(self, program: Any) -> None:
        while (poor := self._should_stop.get()) is False:
            pass
        if poor:
            with suppress(Empty):
                poor = self._should_stop.get(timeout=_SECONDS_TO_FINISH)
        if poor is not None:
            guard.terminate(program, _SECONDS_TO_CLEAN_UP, partial(self._may_end, program))

    def _may_end(self, program: Any, writing: set[str]) -> bool:
        """Say whether no checkpoint would be cut short. A file that stays open over a whole step is a log."""
        self._trial.stopping = guard.is_alive(program)
        if not (self._trial.stopping and self._trial.is_at_rung):  # A trial that is not resumed needs none.
            return True
        folder, steps = self._trial.trial.folder_path.resolve(), len(self._trial.steps)
        own = (path for path in writing if Path(path).is_relative_to(folder))
        self._open_since = {path: self._open_since.get(path, steps) for path in own}
        return all(since != steps for since in self._open_since.values())


@dataclass(frozen=True)
class Program:
    """The objective: it runs the command, and keeps what that prints."""

    command: Command
    outcomes: Sequence[str]
    folder: Path

    def __call__(self, params: dict[str, Any]) -> dict[str, Any] | ChildProcessError:
        running = live.current("A program")
        try:
            output, errors = open_logs(self.folder, running.trial)
        except OSError as error:
            raise MachineFault(self._cannot_log(error)) from None
        monitor = _StepMonitor(running)
        output.listener = monitor.read_line
        with output as stdout, errors as stderr:
            code = monitor.run(self.command.fill(running.trial), stdout, stderr)
        told = (monitor.latest or {}) if running.stopping else self._result(code, output, errors)
        if isinstance(told, dict) and monitor.latest is not None and running.goal.cost != "step":
            told.pop("step", None)
        elif running.steps and not code and monitor.latest is None and not isinstance(told, dict):
            # It was lost or paused after its last step, so it had nothing left to print.
            told = running.earlier_outcomes
        if fault := output.fault or errors.fault:
            # A program that failed while the disk was full may have failed for that reason.
            raise MachineFault(self._cannot_log(fault), told if isinstance(told, dict) else None)
        return told

    def _result(self, code: int, output: Log, errors: Log) -> dict[str, Any] | ChildProcessError:
        # A failure is returned and not raised, since a traceback of this code would explain nothing.
        if code:
            ending = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
            last = last_line(errors.tail) or last_line(output.tail)
            return ChildProcessError(f"The program {ending}{': ' if last else '.'}{last[:500]}")
        try:
            return read_score(last_line(output.tail), self.outcomes)
        except ChildProcessError as error:
            return error.with_traceback(None)

    def _cannot_log(self, error: OSError) -> str:
        return (
            f"The program's output cannot be written in {self.folder}: {error.strerror}. Every score so far "
            "is stored. Make room there, or give another folder with --logs, and run the command again."
        )


def last_line(printed: bytes) -> str:
    """Return the last line that is not blank."""
    lines = re.split(r"[\r\n]", printed.decode(errors="replace"))
    return next((cleaned for line in reversed(lines) if (cleaned := clean(line))), "")


def read_score(line: str, outcomes: Sequence[str]) -> dict[str, Any]:
    """Return what the study is told: the numbers as outcomes, and the rest of a JSON object as "info"."""
    wanted = "a number" if len(outcomes) == 1 else f"a JSON object with {listing(outcomes)}"
    try:
        if "_" in line and not line.startswith("{"):  # Python alone reads 1_0 as ten.
            raise ValueError(line)
        score = json.loads(line, parse_constant=lambda _: None) if line.startswith("{") else float(line)
    except (ValueError, RecursionError):
        said = f"The program's last line is {listing([line])}" if line else "The program printed nothing"
        raise ChildProcessError(f"{said}. Print {wanted} last, on a line of its own.") from None
    if not isinstance(score, dict):
        if len(outcomes) > 1:
            raise ChildProcessError(f"The program's last line is one number. Print {wanted}.")
        return {outcomes[0]: score}
    if list(outcomes) == ["value"] and "value" not in score:
        numbers = [name for name, value in score.items() if type(value) in (int, float)]
        if len(numbers) != 1 or None in score.values():
            raise ChildProcessError(
                f"The program's last line has {listing(score) or 'no keys'}, but no 'value'. "
                "Name the objective with --goal NAME=minimize or --goal NAME=maximize."
            )
        score["value"] = score.pop(numbers[0])
    for name in outcomes:
        if type(score.get(name)) not in (int, float):
            raise ChildProcessError(
                f"The program's last line has no finite number for {name!r}: {listing([line])}."
            )
    told: dict[str, Any] = {n: v for n, v in score.items() if type(v) in (int, float) and n != "info"}
    if rest := {name: value for name, value in score.items() if name not in told}:
        told["info"] = rest["info"] if list(rest) == ["info"] else rest
    return told
