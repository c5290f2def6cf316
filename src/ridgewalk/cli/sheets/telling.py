"""`ridgewalk tell`: one trial's result, typed on the command line."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ridgewalk.cli.cells import ENDINGS, Scales, read_choice
from ridgewalk.cli.printing import assignments, listing, print_json, say
from ridgewalk.cli.sheets.storing import Entry, store
from ridgewalk.cli.status import record
from ridgewalk.cli.studies import open_study
from ridgewalk.space import Choice, Space
from ridgewalk.tables.columns import Typed
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.numbers import read_number
from ridgewalk.tables.words import fold, matches
from ridgewalk.trial import State

Read = Callable[[str, str], float]  # Takes a name and the text that was typed for it.


def tell(
    storage: str,
    name: str | None,
    number: int,
    words: Sequence[str],
    settings: Sequence[str],
    *,
    replace: bool,
    as_json: bool,
    layout: Layout,
) -> None:
    study = open_study(storage, name)
    space = Space(study.space)
    scales = Scales(space, study)
    read = partial(_number, scales, layout)
    entry = Entry("Nothing was stored")
    entry.state, entry.values = _read_result(words, study.goal.outcomes, read)
    edits = read_settings(settings, "--set", space, scales, layout)
    with study.transaction():
        trials = {trial.number: trial for trial in study.trials}
        if number not in trials:
            running = [n for n, trial in trials.items() if trial.state is State.RUNNING]
            raise ValueError(f"The study has no trial {number}. Open trials: {listing(running) or 'none'}.")
        entry.params = (
            space.check(trials[number].flat_params | edits) if edits else trials[number].flat_params
        )
        store(study, entry, trials[number], replace=replace)
        if scales.units:
            study.update_metadata({"column_units": scales.units})
    trial = next(trial for trial in study.trials if trial.number == number)
    if as_json:
        print_json(record(trial))
    else:
        say(f"Trial {number} is {trial.state}{': ' if trial.values else ''}{assignments(trial.values)}.")


def _read_result(words: Sequence[str], outcomes: Sequence[str], read: Read) -> tuple[State, dict[str, float]]:
    if len(words) == 1 and fold(words[0]) in ENDINGS:
        return ENDINGS[fold(words[0])], {}
    values = {}
    for word in words:
        if word.startswith("--"):
            raise ValueError(f"tell has no option {word}. See ridgewalk tell --help.")
        name, _, text = word.rpartition("=")
        unnamed = len(outcomes) == 1 and (not name or fold(name) == "result")
        name = outcomes[0] if unnamed else _one_of(name, outcomes)
        values[name] = read(name, text)
    if not len(words) == len(values) == len(outcomes):
        wanted = " ".join(f"{name}=NUMBER" for name in outcomes) if len(outcomes) > 1 else "one number"
        raise ValueError(f"Give {wanted}, or the word failed or cancelled.")
    if any(map(math.isinf, values.values())):
        return State.FAILED, {}
    return (State.RUNNING, {}) if any(map(math.isnan, values.values())) else (State.COMPLETE, values)


def read_settings(
    settings: Sequence[str], option: str, space: Space, scales: Scales, layout: Layout
) -> dict[str, Any]:
    """Return the values that were typed as NAME=VALUE after an option."""
    edits, read = {}, partial(_number, scales, layout)
    for setting in settings:
        typed, _, text = setting.partition("=")
        name = _one_of(typed, space.names)
        if name in edits:
            raise ValueError(f"{option} gives {name} twice. Give it once.")
        kind = space.parameters[name]
        try:
            edits[name] = read_choice(text, kind) if isinstance(kind, Choice) else read(name, text)
        except LookupError:
            raise ValueError(f"{option} {setting} gives no value. Write {option} {name}=VALUE.") from None
    return edits


def _one_of(name: str, names: Sequence[str]) -> str:
    if len(found := matches(name, names)) != 1:
        raise ValueError(f"Write NAME=VALUE, where NAME is one of {listing(names)}, not {name!r}.")
    return names[found[0]]


def _number(scales: Scales, given: Layout, name: str, text: str) -> float:
    """Return a typed number as `add` reads it in a sheet: NaN for a code that stands for no value."""
    reading = read_number(text)
    if reading is None or (reading.ambiguous and "," in text):
        raise ValueError(f"{listing([text])} is not a plain number. Write one such as 1234.5.")
    if math.isinf(number := reading.preferring(".")):
        return number
    return scales.read(name, Typed(name, text, given))[0]
