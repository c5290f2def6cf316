"""A study as one HTML page that needs nothing else."""

from __future__ import annotations

import base64
import hashlib
import os
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

from ridgewalk.errors import NoResult
from ridgewalk.goal import Goal
from ridgewalk.report.pictures import draw_pictures
from ridgewalk.report.plot.results import require_study
from ridgewalk.report.table import trial_table
from ridgewalk.report.text import shown
from ridgewalk.study import Study
from ridgewalk.study.study import DEFAULT_NAME
from ridgewalk.study.tables import tally


def write_report(study: Study, path: str | os.PathLike[str]) -> Path:
    """Write a study's answer, advice, pictures and trials as one HTML page that opens offline.

    The study may be empty or still running. Nothing in it changes.

    Parameters
    ----------
    study
        The study to report.
    path
        The file to write. One that exists is replaced only if its name ends in .html or .htm.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    require_study(study)
    path = Path(path).expanduser()
    if path.exists() and (path.is_dir() or path.suffix.lower() not in (".html", ".htm")):
        raise FileExistsError(f"{path} exists and is not an HTML page. Choose a name such as report.html.")
    page = _render(_contents(study))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path


def _aims(goal: Goal) -> str:
    aims = [f"{direction} {name}" for name, direction in goal.directions.items()]
    for name, (low, high) in goal.limits.items():
        bounds = [
            f"{word} {shown(bound)}"
            for word, bound in (("at least", low), ("at most", high))
            if bound is not None
        ]
        aims.append(f"keep {name} {' and '.join(bounds)}")
    return ", ".join(aims)


def _contents(study: Study) -> dict[str, Any]:
    goal = study.goal
    # Read before the trials, so that a running study's table holds its answer.
    front = study.leaders[:1] if goal.objective else study.leaders
    trials = study.trials
    try:
        pick = study.recommend() if goal.objective else None
    except NoResult:
        pick = None
    return {
        "name": "" if study.name == DEFAULT_NAME else study.name,
        "goal": goal,
        "aims": _aims(goal),
        "tally": tally(trials),
        "written": datetime.now(UTC),
        "front": front,
        "front_table": trial_table(study, front, details=False),
        "any_complete": any(trial.state == "complete" for trial in trials),
        "first_error": next((trial for trial in trials if trial.error), None),
        "pick": pick,
        "parameters": list(study.space),
        "layout": study.layout,
        "advice": study.advice(),
        "pictures": draw_pictures(study) if trials else [],
        "table": trial_table(study, trials, details=True),
        "starred": {trial.number for trial in front},
    }


def _render(contents: dict[str, Any]) -> str:
    from jinja2 import Environment, StrictUndefined

    template, style, script = (
        files("ridgewalk.report").joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html", "page.css", "page.js")
    )
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shown"] = shown
    # The page's policy lets this one script run, and nothing load.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.from_string(template).render(contents, style=style, script=script, digest=digest)
