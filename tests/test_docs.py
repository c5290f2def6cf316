"""Every example in the manual runs.

A page's `python` blocks run as one script in an empty folder, then its `sh` blocks. A block with
title="name" is written to that file first. Other blocks are only shown. A page that needs a library
which the test extra lacks is skipped without it.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
HEAVY = re.compile(r"^import (torch|lightning|mlflow)\b", re.MULTILINE)


def runnable(page):
    blocks = FENCE.findall(page.read_text(encoding="utf-8"))
    return blocks if any(language in ("python", "sh") and not title for language, title, _ in blocks) else []


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if runnable(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page, tmp_path):
    scripts = {"python": "", "sh": ""}
    for language, title, code in runnable(page):
        if title:
            (tmp_path / title).write_text(code, encoding="utf-8")
        elif language in scripts:
            scripts[language] += code
    if missing := [name for name in HEAVY.findall(scripts["python"]) if not find_spec(name)]:
        pytest.skip(f"{missing[0]} is not installed, as it is too large for the test extra")
    (tmp_path / "example.python").write_text(scripts["python"], encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "Agg"}

    for command in [sys.executable, "example.python"], ["sh", "-ec", scripts["sh"]]:
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
