"""`ridgewalk ask` and `ridgewalk export`: trials as a sheet that `add` reads back."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ridgewalk as rw
from ridgewalk.cli.cells import Headings, Scales, cell, timestamp
from ridgewalk.cli.printing import counted, print_json, remark, say
from ridgewalk.cli.sheets.telling import read_settings
from ridgewalk.cli.status import print_trials, record
from ridgewalk.cli.studies import StudyOptions, open_study
from ridgewalk.cli.writing import Cell, check_sheet_path, free_name, write_sheet
from ridgewalk.tables.layout import Layout
from ridgewalk.trial import State, Trial


def ask(
    *,
    count: int,
    fix: Sequence[str],
    same: Sequence[str],
    replicates: int,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    check_sheet_path(out)
    setup = StudyOptions(**options)
    # A value given with --fix is deliberate, so -999 is not questioned as a missing-value code.
    fixed = read_settings(
        fix, "--fix", setup.space, Scales(setup.space, setup.stored), Layout(missing=["NA"])
    )
    setup.space.require_names(same)
    with setup.open() as study:
        earlier = sum(trial.state is State.RUNNING for trial in study.trials)
        trials = study.ask_batch(count, fixed=fixed, same=same, replicates=replicates)
    headings = Headings(study.space, study.goal)
    try:
        if out is not None or not as_json:
            rows = _rows(study, trials, list(study.space))
            write_sheet(out, [headings.trial, *headings.taken], list(zip(*rows, strict=True)))
        else:
            print_json([record(trial) for trial in trials])
    except BaseException:
        for trial in trials:  # Nobody has seen them, so nobody will run them.
            study.cancel(trial)
        raise
    if as_json and out is not None:
        print_json([record(trial) for trial in trials])
    elif out is not None:
        print_trials(study, trials)
        say(
            f"\nWrote {out}. Fill in its {' and '.join(headings.results.values())}, then add it to the study."
        )
    if len(trials) < count:
        remark(f"Note: only {counted(len(trials) // replicates, 'setting')} had not been tried.")
    if earlier:
        remark(
            f"Note: still open from before: {counted(earlier, 'trial')}. export --state running lists them."
        )


def export(storage: str, name: str | None, state: str | None, *, out: Path | None, as_json: bool) -> None:
    check_sheet_path(out)
    study = open_study(storage, name)
    trials = [trial for trial in study.trials if state in (None, trial.state)]
    if out is not None or not as_json:
        headings = Headings(study.space, study.goal)
        # Earlier trials may have parameters that the space has since lost.
        names = list(dict.fromkeys([*study.space, *(name for trial in trials for name in trial.flat_params)]))
        own = [*headings.results.values(), headings.state, *headings.records.values()]
        header = [headings.trial, *names, *own]
        notes = [_extras(trial, study.goal.outcomes) for trial in trials]
        topics = list(dict.fromkeys(topic for note in notes for topic in note if note[topic] is not None))
        rows = _rows(study, trials, names)
        for row, trial, note in zip(rows, trials, notes, strict=True):
            row += [trial.state.value, trial.error, timestamp(trial.started), timestamp(trial.finished)]
            row += [None if note.get(topic) is None else cell(note[topic]) for topic in topics]
        header += [free_name(topic, header) for topic in topics]
        write_sheet(out, header, list(zip(*rows, strict=True)))
    if as_json:
        print_json([record(trial) for trial in trials])
    elif out is not None:
        say(f"Wrote {counted(len(trials), 'trial')} to {out}.")


def _extras(trial: Trial, outcomes: Sequence[str]) -> dict[str, Any]:
    """Return a trial's notes, and its values other than the study's outcomes."""
    info = trial.info
    numbers = {name: value for name, value in trial.values.items() if name not in outcomes}
    return numbers | (info if isinstance(info, dict) else {"info": info})


def _rows(study: rw.Study, trials: Sequence[Trial], names: Sequence[str]) -> list[list[Cell]]:
    rows = []
    for trial in trials:
        params, values = trial.flat_params, trial.values
        settings = (cell(params[name]) if name in params else None for name in names)
        rows.append([trial.number, *settings, *map(values.get, study.goal.outcomes)])
    return rows
