"""Running the user's program for one trial: its arguments in, and its score out."""

from __future__ import annotations

import difflib
import json
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ridgewalk.cli.logs import Log, new_logs
from ridgewalk.cli.printing import listing, remark, spell
from ridgewalk.execution.live import current_trial
from ridgewalk.execution.task import MachineFault
from ridgewalk.tables.words import clean

if TYPE_CHECKING:
    from ridgewalk.space import Space

_BRACES = re.compile(r"\{\{(?P<literal>[^{}\"']+)\}\}|\{(?P<inside>[^{}]+)\}")
_NAME_LIKE = re.compile(r"[^\W\d][\w.\-]*(:[<>^+#0]*\d*(\.\d+)?[dEeFfGg])?")
_BUILT_IN = ("trial", "params")


class Command:
    """Arguments in which {name} or {name:.3g} stands for a value, and {{name}} for the text {name}."""

    def __init__(self, arguments: Sequence[str], space: Space) -> None:
        self.arguments = list(arguments)
        self.names = [*space.names, *_BUILT_IN]
        used = {self._check(found, space) for argument in arguments for found in _BRACES.finditer(argument)}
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
                codes = range(kind.size or 1) if kind and name in _choices(space) else [0]
                try:
                    for code in codes:
                        format(kind.decode(code) if kind else 0, style)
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

    def fill(self, params: Mapping[str, Any], trial: int) -> list[str]:
        """Return the arguments. One that needs an inactive parameter is left out, with its option."""
        values = {"trial": trial, "params": dict(params), **params}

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


def _choices(space: Space) -> list[str]:
    return [space.names[column] for column in space.inputs.labels]


@dataclass(frozen=True)
class Program:
    """The objective: it runs the command, and keeps what that prints."""

    command: Command
    outcomes: Sequence[str]
    folder: Path

    def __call__(self, params: dict[str, Any]) -> dict[str, Any] | ChildProcessError:
        number = current_trial().number
        try:
            output, errors = new_logs(self.folder, number)
        except OSError as error:
            raise MachineFault(self._cannot_log(error)) from None
        with output as stdout, errors as stderr:
            arguments = self.command.fill(params, number)
            run = subprocess.run(arguments, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
        told = self._told(run.returncode, output, errors)
        if fault := output.fault or errors.fault:
            # A program that failed beside a full disk may have failed because of it.
            raise MachineFault(self._cannot_log(fault), told if isinstance(told, dict) else None)
        return told

    def _told(self, code: int, output: Log, errors: Log) -> dict[str, Any] | ChildProcessError:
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
