"""Matching a sheet's rows to trials: by number and settings if possible, and otherwise by settings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import pairwise
from typing import Any

from ridgewalk.cli.cells import agree, same, timestamp
from ridgewalk.cli.printing import assignments, first_few, remark, spell
from ridgewalk.cli.sheets.added import AddedSheets
from ridgewalk.cli.sheets.storing import Entry, already_told
from ridgewalk.tables.dates import moments
from ridgewalk.tables.layout import Ambiguous
from ridgewalk.tables.numbers import read_number
from ridgewalk.tables.words import fold
from ridgewalk.trial import State, Trial

_REPLICATE_OR_COPY = (
    "Nothing was stored. A row with the settings and the result of a stored trial could be that run again, "
    "or a replicate of it. Give --equal-rows stored or --equal-rows new for these:"
)


class Matching:
    """`paired` holds each row's trial or None, and `free` holds the unmatched trials by number."""

    def __init__(self, entries: Sequence[Entry], trials: Sequence[Trial]) -> None:
        self._entries = entries
        self.paired: list[Trial | None] = [None] * len(entries)
        self.free = {trial.number: trial for trial in trials}

    def _pair(self, row: int, trial: Trial) -> None:
        self.paired[row] = self.free.pop(trial.number)

    def by_number(self, whose: str | None, *, headed_as_asked: bool) -> None:
        """Match rows by their trial numbers. `whose` is the answer that --trial-numbers gave."""
        numbered = {str(number): trial for number, trial in self.free.items()}
        claims = {row: (e, numbered.get(e.number)) for row, e in enumerate(self._entries) if e.number}
        if not claims or whose == "own":
            return
        if not (whose or _numbers_are_ours(list(claims.values()), numbered.get("0"), headed_as_asked)):
            remark("Note: the sheet's trial numbers are not this study's, so its rows go by their settings.")
            return
        for row, (entry, trial) in claims.items():
            if trial is None:
                remedy = "Correct the number, or leave it empty for a run of your own."
                raise entry.error(f"the study has no trial {entry.number!r}. {remedy}")
            if trial.number not in self.free:
                first = self._entries[self.paired.index(trial)].place.rpartition(", ")[2]
                raise entry.error(
                    f"trial {trial.number} is on {first} too. Leave the number empty for a repeat."
                )
            self._pair(row, trial)

    def by_settings(self, sheets: AddedSheets, equal_rows: str | None, *, repeats: bool) -> None:
        """Match rows by settings. A trial matches only one row, so equal replicates in a sheet all count.

        `equal_rows` is the answer that --equal-rows gave.
        """
        rows = [row for row, trial in enumerate(self.paired) if trial is None]
        told = [row for row in rows if self._entries[row].state is not State.RUNNING]
        blank = [row for row in rows if self._entries[row].state is State.RUNNING]
        running = [trial for trial in self.free.values() if trial.state is State.RUNNING]
        ended = [trial for trial in self.free.values() if trial.state is not State.RUNNING]
        self._find_stored(told, ended, sheets, repeats)
        self._claim(blank[::-1], running[::-1], _as_planned)  # Replicates are filled in from the top.
        self._claim(told, running, _as_planned)
        rounded = [trial for trial in running if any(map(_is_continuous, trial.flat_params.values()))]
        self._claim(rows, rounded, _as_planned, key=lambda params: None)
        self._find_corrections()
        self._claim(blank, ended, _as_planned)  # These trials got their results some other way.
        doubtful = [] if equal_rows == "stored" else self._possible_replicates(told, sheets)
        if doubtful and equal_rows is None:
            lines = [f"{self._entries[row].place} equals trial {trial.number}." for row, trial in doubtful]
            raise Ambiguous(first_few(_REPLICATE_OR_COPY, lines))
        for row, trial in doubtful:
            self.free[trial.number], self.paired[row] = trial, None
        self._claim([row for row, _ in doubtful], running, _as_planned)  # A replicate may have been planned.

    def _find_stored(self, rows: list[int], ended: list[Trial], sheets: AddedSheets, repeats: bool) -> None:
        """Match the rows that only repeat a finished trial."""
        written = {_result_key(entry.params, entry.values, entry.values) for entry in self._entries}
        outcomes = {name for entry in self._entries for name in entry.values}
        present = {t.number for t in ended if _result_key(t.flat_params, t.values, outcomes) in written}
        ranks = sheets.ranks(present)
        ended = sorted(ended, key=lambda trial: ranks.get(trial.number, 1))
        self._claim(rows, ended, lambda entry, t: already_told(entry, t) and not _other_notes(entry, t))
        if not repeats or any(trial and trial.state is not State.RUNNING for trial in self.paired):
            # When a sheet is added again, a changed remark does not make a new run, but a changed date does.
            self._claim(rows, ended, lambda entry, t: already_told(entry, t) and not _other_day(entry, t))

    def _possible_replicates(self, rows: list[int], sheets: AddedSheets) -> list[tuple[int, Trial]]:
        """Return those rows that equal a stored result, though nothing shows that they are the same run."""
        stored = {
            row: trial if trial and trial.state.has_result else None
            for row, (entry, trial) in enumerate(zip(self._entries, self.paired, strict=True))
            if entry.state.has_result
        }
        copied = sheets.copied([trial.number if trial else None for trial in stored.values()])
        pairs = [(row, trial) for row in rows if (trial := stored.get(row)) and trial.number not in copied]
        return [
            (row, trial)
            for row, trial in pairs
            if already_told(self._entries[row], trial) and not _is_dated(self._entries[row], trial)
        ]

    def _claim(
        self,
        rows: Iterable[int],
        trials: Sequence[Trial],
        fits: Callable[[Entry, Trial], bool],
        key: Callable[[dict[str, Any]], Hashable] | None = None,
    ) -> None:
        """Give each of these rows the first free trial that fits it, among those with its key."""
        key, alike = key or _rounded_key, defaultdict(list)
        for trial in trials:
            if trial.number in self.free:
                alike[key(trial.flat_params)].append(trial)
        for row in rows if alike else ():
            if self.paired[row] is None:
                entry = self._entries[row]
                candidates = alike[key(entry.params)]
                if match := next((trial for trial in candidates if fits(entry, trial)), None):
                    candidates.remove(match)
                    self._pair(row, match)

    def _find_corrections(self) -> None:
        """Find the rows that were edited since they were added. Storing one asks for --replace.

        A sheet's rows became trials in order, so an edited row belongs to the unmatched trial next to that of
        a neighbouring row.
        """
        rows = [row for row, entry in enumerate(self._entries) if self.paired[row] or entry.obstacle is None]
        for order, step in ((rows, 1), (rows[::-1], -1)):
            for beside, row in pairwise(order):
                neighbour = self.paired[beside]
                if self.paired[row] is None and neighbour is not None and neighbour.added:
                    old = self.free.get(neighbour.number + step)
                    if old is not None and old.added and _one_edit_apart(self._entries[row], old):
                        self._pair(row, old)


def _numbers_are_ours(
    claims: Sequence[tuple[Entry, Trial | None]], first: Trial | None, headed_as_asked: bool
) -> bool:
    """Say whether a sheet's numbers are the study's own, or come from a lab notebook's numbering.

    A sheet written by `ask` or `export` has the study's numbers, though its settings may have been edited.
    """
    known = [(entry, trial) for entry, trial in claims if trial is not None]
    agreeing = [trial for entry, trial in known if _as_planned(entry, trial)]
    if len(agreeing) == len(claims) or any(entry.started == timestamp(t.started) for entry, t in known):
        return True
    # Replicates in a notebook can agree by chance with the trials that were added from it.
    asked = sum(not trial.added for trial in agreeing)
    waiting = [(e, t) for e, t in known if t.state is State.RUNNING and not t.added and not _as_planned(e, t)]
    # A row that keeps most of its planned settings was edited, since an unrelated run would differ more.
    edited = sum(2 * _changes(entry, trial) < len(trial.flat_params) for entry, trial in waiting)
    supported = 2 * (asked + edited * (headed_as_asked or asked > 0)) >= len(claims)
    # `ask` counts from 0, and a notebook from 1.
    from_one = not asked and [e.number for e, _ in claims] == [str(n + 1) for n in range(len(claims))]
    notebook = from_one and (not headed_as_asked or (first is not None and first.state is State.RUNNING))
    foreign = notebook or not waiting or (not asked and len(waiting) < len(claims))
    if supported and not notebook:
        return True
    if foreign and not supported:
        return False
    entry, trial = waiting[0]
    raise entry.error(
        f"trial {trial.number} was planned at {assignments(trial.flat_params)}, and this row differs. "
        "If it is that trial, run with other settings, give --trial-numbers study. If the sheet has a "
        "numbering of its own, give --trial-numbers own."
    )


def _is_continuous(value: Any) -> bool:
    # A value on a grid has few digits. It is never matched by rounding, as its neighbours are other settings.
    return isinstance(value, float) and float(f"{value:.9g}") != value


def _matches_planned(written: Any, planned: Any) -> bool:
    """Say whether a setting is the planned one, perhaps with 0.12 for 0.1218851244549."""
    if not (_is_continuous(planned) and isinstance(written, float)):
        return same(written, planned)
    digits = len(f"{abs(written):.14e}".partition("e")[0].replace(".", "").rstrip("0"))
    return same(written, planned) or float(f"{planned:.{max(digits, 2)}g}") == written


def _as_planned(entry: Entry, trial: Trial) -> bool:
    planned = trial.flat_params
    return entry.params.keys() == planned.keys() and all(
        _matches_planned(entry.params[n], planned[n]) for n in planned
    )


def _changes(entry: Entry, trial: Trial) -> int:
    planned = trial.flat_params
    return sum(
        not _matches_planned(entry.params.get(name), planned.get(name)) for name in {*entry.params, *planned}
    )


def _one_edit_apart(entry: Entry, trial: Trial) -> bool:
    if trial.state is State.RUNNING or _other_day(entry, trial):
        return False
    changes = _changes(entry, trial)
    return not changes or (changes == 1 and bool(entry.values) and agree(entry.values, trial.values))


def _meanings(note: str) -> set[object]:
    """Return what a note could mean, since a spreadsheet respells dates and numbers when it saves them."""
    minutes = (moment.replace(second=0, microsecond=0) for moment in moments(note))
    return {fold(note), *minutes, *(read_number(note) or ())[:2]} - {None}


def _shared_notes(entry: Entry, trial: Trial) -> list[tuple[str, str]]:
    """Return the row's note and the trial's, for each topic that both have."""
    info = trial.info
    stored = {fold(topic): spell(note) for topic, note in info.items()} if isinstance(info, dict) else {}
    return [(note, stored[fold(topic)]) for topic, note in entry.notes.items() if fold(topic) in stored]


def _other_notes(entry: Entry, trial: Trial) -> list[str]:
    """Return the row's notes that contradict those of the trial."""
    pairs = _shared_notes(entry, trial)
    return [note for note, old in pairs if note != old and not _meanings(note) & _meanings(old)]


def _is_dated(entry: Entry, trial: Trial) -> bool:
    return any(moments(note) for note, _ in _shared_notes(entry, trial))


def _other_day(entry: Entry, trial: Trial) -> bool:
    return any(map(moments, _other_notes(entry, trial)))


def _rounded_key(params: dict[str, Any]) -> Hashable:
    # The key keeps four digits. The odd factor moves the rounding boundaries away from numbers that people
    # type, so that a small rounding error does not change the key.
    return frozenset(
        (name, f"{value * 1.0000314159:.3e}" if type(value) in (int, float) else spell(value))
        for name, value in params.items()
    )


def _result_key(params: dict[str, Any], values: dict[str, float], outcomes: Collection[str]) -> Hashable:
    return _rounded_key(params), _rounded_key({name: values[name] for name in values if name in outcomes})
