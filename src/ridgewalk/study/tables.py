"""A study's trials as a table: columns for pandas, and HTML for a notebook."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ridgewalk.space import Choice, Int
from ridgewalk.storage.definition import Definition
from ridgewalk.trial import Trial

if TYPE_CHECKING:
    import pandas as pd

_DETAILS = ("error", "info", "started", "finished", "duration")
_ROWS_SHOWN = 10


def _distinct(name: str, prefix: str, taken: Iterable[str]) -> str:
    while name in taken:
        name = prefix + name
    return name


def to_frame(definition: Definition, trials: Sequence[Trial]) -> pd.DataFrame:
    """Return one row a trial. A name that is taken gains "outcome_" or "param_" in front."""
    import pandas as pd

    values = [trial.values for trial in trials]
    params = [{**trial.flat_params, **trial.constants} for trial in trials]
    columns: dict[str, Any] = {
        "number": pd.Series([trial.number for trial in trials], dtype="int64"),
        "state": [trial.state.value for trial in trials],
    }
    for name in dict.fromkeys([*definition.goal.outcomes, *(name for row in values for name in row)]):
        column = pd.Series([row.get(name) for row in values], dtype=float)
        columns[_distinct(name, "outcome_", {*columns, *_DETAILS})] = column
    for name in dict.fromkeys([*definition.space.names, *(name for row in params for name in row)]):
        kind, cells = definition.space.parameters.get(name), [row.get(name) for row in params]
        # Left to itself, pandas makes floats of whole numbers with gaps, and NaN of the choice None.
        gaps = isinstance(kind, Int) and any(cell is None for cell in cells)
        column = pd.Series(cells, dtype=object if gaps or isinstance(kind, Choice) else None)
        columns[_distinct(name, "param_", {*columns, *_DETAILS})] = column
    for name in _DETAILS:
        columns[name] = pd.Series(
            [getattr(trial, name) for trial in trials], dtype=object if name == "info" else None
        )
    return pd.DataFrame(columns)


def tally(trials: Sequence[Trial]) -> str:
    """Return how many trials are in each state, in words."""
    counts = Counter(trial.state for trial in trials)
    return ", ".join(f"{count} {state}" for state, count in counts.most_common()) or "no trials"


def _cell(value: Any) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    # Notebooks typeset what stands between dollar signs, unless a tag parts them.
    return html.escape(text[:200]).replace("$", "<span>$</span>")


def to_html(name: str, definition: Definition, trials: Sequence[Trial], best: Sequence[Trial]) -> str:
    """Return a plain table of the best trials, or of the latest while there is no best."""
    outcomes, names = definition.goal.outcomes, definition.space.names
    rows = ["".join(f"<th>{_cell(title)}</th>" for title in ["number", "state", *outcomes, *names, "error"])]
    for trial in best[:_ROWS_SHOWN] or trials[-_ROWS_SHOWN:]:
        values, params = trial.values, trial.flat_params
        cells = [trial.number, trial.state, *(values.get(key, "") for key in outcomes)]
        cells += [*(params.get(key, "") for key in names), trial.error or ""]
        rows.append("".join(f"<td>{_cell(cell)}</td>" for cell in cells))
    aims = ", ".join(f"{direction} {outcome}" for outcome, direction in definition.goal.directions.items())
    shown = " The best:" if best else " The latest:" if trials else ""
    caption = f"Study {_cell(name)} ({_cell(aims)}): {tally(trials)}.{shown}"
    return f"<table><caption>{caption}</caption>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
