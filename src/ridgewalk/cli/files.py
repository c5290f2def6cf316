"""Checks that keep the command line from overwriting the user's files."""

from __future__ import annotations

import re
from pathlib import Path

MODEL = re.compile(rb'\s*\{\s*"format":\s*"ridgewalk-model"')
REPORT = re.compile(rb"\s*<!DOCTYPE html>.{0,4000}?Ridgewalk report</title>", re.DOTALL)
# Matplotlib signs a PDF file near its end, and other pictures near their start.
PICTURE = re.compile(rb"%PDF[^\n]*\n%\xac\xdc \xab\xba.*\(Matplotlib|.{0,1000}?Matplotlib", re.DOTALL)


def check_output(path: Path | None, replaceable: re.Pattern[bytes] | None = None) -> None:
    """Refuse, before any work, a path that cannot be written or that may hold the user's data.

    An existing file is accepted only if its content matches `replaceable`, which marks an earlier output.
    """
    if path is None:
        return
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not (replaceable and _is_earlier_output(path, replaceable)):
        raise ValueError(f"{path} exists and may hold results, so it is not written over. Choose a new name.")
    if not path.parent.is_dir():
        raise ValueError(f"There is no folder {path.parent} to hold {path.name}. Create it first.")


def _is_earlier_output(path: Path, mark: re.Pattern[bytes]) -> bool:
    # An empty file, such as mktemp makes, holds nothing to lose.
    return path.is_file() and (not path.stat().st_size or bool(mark.match(path.read_bytes())))
