"""`ridgewalk add`: storing a sheet whole or not at all, and no row of it twice."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from ridgewalk.cli.bench.cells import agree, same, timestamp
from ridgewalk.cli.bench.entries import first_few, read_entries
from ridgewalk.cli.bench.storing import Entry, already_told, store
from ridgewalk.cli.printing import assignments, counted, print_json, remark, say, spell
from ridgewalk.cli.studies import Plan
from ridgewalk.cli.tables.grid import Dialect
from ridgewalk.trial import State, Trial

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
    storage: str,
    name: str | None,
    plan: Plan,
    path: Path,
    dialect: Dialect,
    *,
    result: str | None,
    replace: bool,
    as_json: bool,
) -> None:
    settled = plan.settle(storage, name)
    # The sheet comes first, so that a bad one creates no study.
    entries = read_entries(path, settled.space, settled.goal, result, dialect)
    study = settled.open(storage)
    tally: Counter[str] = Counter()
    skipped = []
    with study.transaction():
        trials = study.trials
        paired = _pair(entries, trials)
        for entry, trial in zip(entries, paired, strict=True):
            if trial is None and entry.obstacle is not None:
                skipped.append(f"{entry.place}: {entry.obstacle}")
            else:
                tally.update(store(study, entry, trial, replace=replace))
    tally["skipped"] = len(skipped)
    if skipped:
        remark(first_few("Note: these rows have no result, and open no trial.", skipped))
    _name_open(_unclaimed(trials, paired))
    if as_json:
        print_json({key: tally[key] for key in ("stored", *_OUTCOMES)})
        return
    details = "".join(
        f"\n  {counted(tally[key], 'row')} {text}" for key, text in _OUTCOMES.items() if tally[key]
    )
    say(f"Stored {counted(tally['stored'], 'result')} from {counted(len(entries), 'row')}.{details}")


def _name_open(absent: Sequence[Trial]) -> None:
    """Name the open trials that wait for a person, since a deleted or edited row leaves one behind."""
    lines = [
        f"trial {trial.number}: {assignments(trial.params)}"
        for trial in absent
        if trial.state is State.RUNNING and trial.runner is None
    ]
    if lines:
        heading = "Note: these trials are not in the sheet, and stay open."
        remark(first_few(f"{heading} To drop one: ridgewalk tell STUDY TRIAL cancelled", lines))


def _pair(entries: Sequence[Entry], trials: Sequence[Trial]) -> list[Trial | None]:
    """Return each row's trial: the one that it numbers, else one with its settings, else None."""
    paired = _by_number(entries, trials)
    told = [row for row, entry in enumerate(entries) if entry.state is not State.RUNNING]
    blank = [row for row, entry in enumerate(entries) if entry.state is State.RUNNING]
    running = [trial for trial in trials if trial.state is State.RUNNING]
    ended = [trial for trial in trials if trial.state is not State.RUNNING]
    _pair_alike(entries, told, ended, paired, already_told)
    # From the end, as replicates are filled in from the top.
    _pair_alike(entries, blank[::-1], running[::-1], paired, _same_settings)
    _pair_alike(entries, told, running, paired, _same_settings)
    _pair_corrections(entries, ended, paired)
    _pair_rounded(entries, [*told, *blank], running, paired)
    _pair_alike(entries, blank, ended, paired, _same_settings)  # Its result came another way.
    return paired


def _same_settings(entry: Entry, trial: Trial) -> bool:
    return agree(entry.params, trial.params)


def _unclaimed(trials: Sequence[Trial], paired: list[Trial | None]) -> list[Trial]:
    taken = {trial.number for trial in paired if trial is not None}
    return [trial for trial in trials if trial.number not in taken]


def _pair_alike(
    entries: Sequence[Entry],
    rows: Sequence[int],
    trials: Sequence[Trial],
    paired: list[Trial | None],
    fits: Callable[[Entry, Trial], bool],
) -> None:
    """Give each of these rows the first trial that has its settings and fits it.

    Each trial answers for one row, so a replicate with the very same result is still added.
    """
    alike: dict[Hashable, list[Trial]] = defaultdict(list)
    for trial in _unclaimed(trials, paired) if rows else ():
        alike[_coarse(trial.params)].append(trial)
    for row in rows if alike else ():
        if paired[row] is None:
            candidates = alike[_coarse(entries[row].params)]
            paired[row] = match = next((trial for trial in candidates if fits(entries[row], trial)), None)
            if match is not None:
                candidates.remove(match)


def _pair_rounded(
    entries: Sequence[Entry], rows: Sequence[int], running: Sequence[Trial], paired: list[Trial | None]
) -> None:
    """Recognize a planned run that was copied without its number, and with 0.12 for 0.1218851244549."""
    waiting: dict[int, tuple[Trial, dict[str, list[Any]]]] = {}
    rounding_to: dict[tuple[str, float], set[int]] = defaultdict(set)
    for trial in _unclaimed(running, paired):
        forms = {name: _roundings(value) for name, value in trial.params.items()}
        waiting[trial.number] = trial, forms
        for name, values in forms.items():
            for value in values[1:]:
                rounding_to[name, value].add(trial.number)
    for row in rows:
        if paired[row] is None:
            params = entries[row].params
            near = (rounding_to.get(item, ()) for item in params.items() if isinstance(item[1], float))
            for number in sorted({number for number in chain(*near) if number in waiting}):
                if all(params.get(name) in values for name, values in waiting[number][1].items()):
                    paired[row] = waiting.pop(number)[0]
                    break


def _roundings(value: Any) -> list[Any]:
    # A value on a step has few digits, and its neighbours are other settings.
    stepless = isinstance(value, float) and float(f"{value:.9g}") != value
    return [value, *(float(f"{value:.{digits}g}") for digits in range(2, 10) if stepless)]


def _pair_corrections(entries: Sequence[Entry], ended: Sequence[Trial], paired: list[Trial | None]) -> None:
    """Recognize an unnumbered result that was edited since it was added. Only --replace will store it.

    A sheet's rows became trials in order, so its trial is an unclaimed one beside a neighbouring row's.
    """
    unclaimed = {trial.number: trial for trial in _unclaimed(ended, paired) if trial.added}
    rows = [row for row, entry in enumerate(entries) if paired[row] or entry.obstacle is None]
    for order, step in ((rows, 1), (rows[::-1], -1)):
        for beside, row in pairwise(order):
            neighbour, entry = paired[beside], entries[row]
            if paired[row] is None and neighbour is not None and neighbour.added:
                old = unclaimed.get(neighbour.number + step)
                if old is not None and _one_edit_apart(entry, old):
                    paired[row] = unclaimed.pop(old.number)


def _one_edit_apart(entry: Entry, trial: Trial) -> bool:
    settings = sum(not same(value, trial.params.get(name)) for name, value in entry.params.items())
    return not settings or (settings == 1 and bool(entry.values) and agree(entry.values, trial.values))


def _coarse(params: dict[str, Any]) -> Hashable:
    # Four digits, cut at a place where no typed number falls, so that rounding does not change the key.
    return frozenset(
        (name, f"{value * 1.0000314159:.3e}" if type(value) in (int, float) else spell(value))
        for name, value in params.items()
    )


def _by_number(entries: Sequence[Entry], trials: Sequence[Trial]) -> list[Trial | None]:
    numbered = {str(trial.number): trial for trial in trials}
    paired = [numbered.get(entry.number.removesuffix(".0").removesuffix(",0")) for entry in entries]
    claims = [(entry, trial) for entry, trial in zip(entries, paired, strict=True) if entry.number]
    if not claims:
        return paired
    if not _numbers_are_ours(claims):
        remark(
            "Note: the sheet's trial numbers are not this study's, so its rows count as runs from elsewhere."
        )
        return [None] * len(entries)
    seen: dict[int, Entry] = {}
    for entry, trial in claims:
        if trial is None:
            raise entry.error(
                f"the study has no trial {entry.number!r}. "
                "Correct the number, or leave it empty for a run of your own."
            )
        if (first := seen.setdefault(trial.number, entry)) is not entry:
            raise entry.error(
                f"trial {trial.number} is on {first.place.rpartition(', ')[2]} too. "
                "Leave the number empty for a repeat."
            )
    return paired


def _numbers_are_ours(claims: Sequence[tuple[Entry, Trial | None]]) -> bool:
    """Tell a sheet from `ask` or `export` from one that has a numbering of its own."""
    if any(trial is not None and entry.started == timestamp(trial.started) for entry, trial in claims):
        return True
    if all(trial is not None and trial.state is State.RUNNING and not trial.added for _, trial in claims):
        return True
    matching = [trial for entry, trial in claims if trial is not None and agree(entry.params, trial.params)]
    # Replicates in a past sheet can match by chance the trials that were added from it.
    return any(not trial.added for trial in matching) or len(matching) == len(claims)
