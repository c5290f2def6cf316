"""The page as HTML: with a study inside it for a file, or empty for the dashboard to fill."""

from __future__ import annotations

import base64
import hashlib
import html
import os
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import orjson

from ridgewalk.drafts import drafted
from ridgewalk.report.page import answers
from ridgewalk.report.page.table import TrialTable, leaders_of, summary
from ridgewalk.report.plot.results import require_study
from ridgewalk.study import Study

# They run as one script, in this order.
_SCRIPTS = "text", "study", "answers", "filters", "table", "charts", "pictures", "model", "main"


def write_report(study: Study, path: str | os.PathLike[str]) -> Path:
    """Write a study's answer, advice, pictures and trials as one HTML page that opens offline.

    The study may be empty or still running. Nothing in it changes.

    Parameters
    ----------
    study
        The study to report.
    path
        The file to write, whose folders are made if they are missing. One that exists is replaced only if
        its name ends in .html or .htm, and only once the new page is whole.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    require_study(study)
    path = Path(path).expanduser()
    if path.exists() and (path.is_dir() or path.suffix.lower() not in (".html", ".htm")):
        raise FileExistsError(f"{path} exists and is not an HTML page. Choose a name such as report.html.")
    page = saved_page(study).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafted(path, replace=True) as draft:
        draft.write_bytes(page)
    return path


def as_json(contents: Any) -> bytes:
    """Return JSON for the page, with null for each number that is not finite."""
    return orjson.dumps(contents, default=lambda array: array.tolist())


def chart_library() -> str:
    """Return the code of plotly.js, which comes with the Python package."""
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())


def saved_page(study: Study) -> str:
    """Return the page with a study and all its code inside."""
    verdict = answers.verdict(study)
    model = answers.model(study, verdict["star"], every_pair=True)
    # Read last, so that a running study's table holds every trial that the answers name.
    leaders, trials = leaders_of(study), study.trials
    table = TrialTable(study, trials)
    contents = {
        "now": datetime.now(UTC),
        "columns": table.columns,
        "rows": table.rows(trials, trials),
        "summary": summary(study, trials, leaders),
        "verdict": verdict,
        "model": model,
    }
    # Without a "<", no text of the user's can end the element that holds it.
    saved, library = as_json(contents).decode().replace("<", "\\u003c"), chart_library()
    return _page("report", saved, f"<script>{library}</script>", f"script-src {_csp_hash(library)}")


def live_page(library_address: str) -> str:
    """Return the page that asks its server for a study."""
    library = f'<script async src="{html.escape(library_address)}"></script>'
    return _page("dashboard", "null", library, "connect-src 'self'; script-src 'self'")


def _csp_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _page(kind: str, saved: str, library: str, policy: str) -> str:
    """Fill in the template. `policy` ends with script-src, to which the page's own script is appended."""

    def read(name: str) -> str:
        return (files(__package__) / "static" / name).read_text(encoding="utf-8")

    script = '"use strict";\n' + "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    return Template(read("page.html")).substitute(
        kind=kind,
        policy=f"{policy} {_csp_hash(script)}",
        style=read("page.css"),
        saved=saved,
        script=script,
        library=library,
    )
