"""`ridgewalk add`, which stores a sheet in one transaction and never stores a row twice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ridgewalk.cli.printing import assignments, counted, first_few, print_json, remark, say
from ridgewalk.cli.reading import Source
from ridgewalk.cli.sheets.added import AddedSheets
from ridgewalk.cli.sheets.entries import Sheet
from ridgewalk.cli.sheets.matching import Matching
from ridgewalk.cli.sheets.storing import store
from ridgewalk.cli.studies import StudyOptions
from ridgewalk.trial import State, Trial

_SHEETS = "added_sheets"
_OUTCOMES = {
    "failed": "failed",
    "edited": "run with other settings than planned",
    "replaced": "corrected",
    "cancelled": "cancelled",
    "known": "stored already",
    "opened": "without a result, and now open",
    "open": "still without a result",
    "skipped": "skipped",
}


def add(
    source: Source,
    *,
    result: str | None,
    trial_numbers: str | None,
    equal_rows: str | None,
    replace: bool,
    as_json: bool,
    **options: Any,
) -> None:
    setup = StudyOptions(**options)
    # The sheet is read first, so that a bad sheet does not create a study.
    sheet = Sheet(setup.space, setup.goal, setup.stored, result)
    with source.table(sheet.wanted, verbatim=True, records=True) as table:
        sheet.read(table)
    entries = sheet.entries
    tally: Counter[str] = Counter()
    skipped = []
    with setup.open() as study, study.transaction():
        trials = study.trials
        matching, added = Matching(entries, trials), AddedSheets(study.metadata.get(_SHEETS, []), trials)
        matching.by_number(trial_numbers, headed_as_asked=sheet.headed_as_asked)
        matching.by_settings(added, equal_rows, repeats=study.repeats)
        for entry, trial in zip(entries, matching.paired, strict=True):
            if trial is None and entry.obstacle is not None:
                skipped.append(f"{entry.place}: {entry.obstacle}")
            else:
                tally.update(store(study, entry, trial, replace=replace))
        results = [entry.trial for entry in entries if entry.state.has_result and entry.trial is not None]
        metadata = sheet.metadata | {_SHEETS: added.including(results)}
        study.update_metadata({key: value for key, value in metadata.items() if value})
    tally["skipped"] = len(skipped)
    if skipped:
        remark(first_few("Note: these rows have no result, and open no trial.", skipped))
    _name_open(matching.free.values())
    if as_json:
        print_json({key: tally[key] for key in ("stored", *_OUTCOMES)})
        return
    details = "".join(
        f"\n  {counted(tally[key], 'row')} {text}" for key, text in _OUTCOMES.items() if tally[key]
    )
    say(f"Stored {counted(tally['stored'], 'result')} from {counted(len(entries), 'row')}.{details}")


def _name_open(absent: Iterable[Trial]) -> None:
    """List the open trials that the sheet lacks, since deleting or editing a row leaves its trial open."""
    lines = [
        f"trial {trial.number}: {assignments(trial.flat_params)}"
        for trial in absent
        if trial.state is State.RUNNING and trial.runner is None
    ]
    if lines:
        heading = "Note: these trials are not in the sheet, and stay open."
        remark(first_few(f"{heading} To drop one: ridgewalk tell STUDY TRIAL cancelled", lines))
