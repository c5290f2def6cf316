"""How a study's settings and results are spelled in a sheet, in both directions."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import ridgewalk as rw
from ridgewalk.cli.printing import listing, spell
from ridgewalk.cli.writing import Cell, free_name
from ridgewalk.goal import Goal
from ridgewalk.space import Choice, Ordinal, Space
from ridgewalk.space.parameter import is_finite_number
from ridgewalk.tables.columns import Column
from ridgewalk.tables.layout import Ambiguous
from ridgewalk.tables.units import Scale
from ridgewalk.tables.words import clean, did_you_mean, fold, is_missing, matching_labels, unescape
from ridgewalk.trial import State

ENDINGS = {
    **dict.fromkeys(
        ["failed", "fail", "failure", "error", "nan", "inf", "+inf", "-inf", "infinity", "-infinity"],
        State.FAILED,
    ),
    **dict.fromkeys(["cancelled", "canceled", "cancel", "skipped", "skip"], State.CANCELLED),
}
_SYNONYMS = {
    **dict.fromkeys(["yes", "y", "on", "wahr", "vrai", "verdadero", "1"], "true"),
    **dict.fromkeys(["no", "n", "off", "falsch", "faux", "falso", "0"], "false"),
    "none": "null",
}
# A spreadsheet saves about ten digits in a CSV file. A number that agrees this far was not edited.
_SAME_NUMBER = 1e-9


class Headings:
    """The names of the columns that Ridgewalk adds to a sheet, chosen not to clash with the parameters."""

    def __init__(self, names: Collection[str], goal: Goal) -> None:
        self.results = {
            outcome: free_name("result" if outcome == "value" else outcome, names)
            for outcome in goal.outcomes
        }
        self.taken = [*names, *self.results.values()]
        self.trial = free_name("trial", self.taken)
        self.state = free_name("state", self.taken)
        self.records = {name: free_name(name, self.taken) for name in ("error", "started", "finished")}

    def spellings(self, remembered: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """Return what each outcome's column may be called, given the names that earlier sheets used."""
        return {
            outcome: [heading, *remembered.get(outcome, []), *["value"] * (outcome == "value")]
            for outcome, heading in self.results.items()
        }


class Scales:
    """The unit and the range that each of a study's settings and results has had so far."""

    def __init__(self, space: Space, study: rw.Study | None) -> None:
        self._parameters: Mapping[str, Any] = space.parameters
        self._past = [trial.values for trial in study.trials] if study else []
        self.units: dict[str, str] = study.metadata.get("column_units", {}) if study else {}

    def __getitem__(self, name: str) -> Scale:
        if (kind := self._parameters.get(name)) is None:
            known = [values[name] for values in self._past if name in values]
        else:
            known = [*kind.values] if isinstance(kind, Ordinal) else [kind.low, kind.high]
        return Scale(self.units.get(name, ""), min(known, default=math.nan), max(known, default=math.nan))

    def read(self, name: str, column: Column) -> list[float]:
        """Return a column's numbers on the study's scale, and remember its unit if none is known yet."""
        scale = self[name]
        numbers: list[float] = column.numbers(scale).tolist()
        # Brackets mean a negative number to an accountant, but a differently measured yield to a chemist.
        for row, number in enumerate(numbers):
            if number < 0 and not scale.low < 0 and "(" in (text := column.text(row)):
                doubt = f"{text!r} in {column.name!r} could be {number:g} or {-number:g}."
                raise column.error(row, f"{doubt} Write it without brackets.", Ambiguous)
        if column.unit and any(map(math.isfinite, numbers)):
            self.units.setdefault(name, column.unit)
        return numbers


def cell(value: Any) -> Cell:
    """Return a parameter's value as a sheet holds it."""
    return value if is_finite_number(value) else spell(value)


def timestamp(time: datetime | None) -> str | None:
    """Return a time for a sheet, precise enough to tell which study an exported row came from."""
    return time.isoformat(timespec="milliseconds") if time else None


def read_choice(text: str, choice: Choice) -> Any:
    """Return the value that a cell names. An empty cell raises LookupError, and a wrong one ValueError."""
    spellings = [spell(value) for value in choice.values]
    exact, text = unescape(text), clean(text)
    for candidate in (exact, unescape(text), text, _SYNONYMS.get(fold(text))):
        found = [] if candidate is None else matching_labels(candidate, spellings)
        if len(found) > 1:
            raise ValueError(f"{listing([text])} could be any of {listing(choice.values[i] for i in found)}.")
        if found:
            return choice.values[found[0]]
    if is_missing(text):
        raise LookupError(text)
    remedy = did_you_mean(text, spellings, "Use one of them, or add it to the space.")
    raise ValueError(f"{listing([text])} is not among {listing(spellings)}. {remedy}")


def same(one: Any, other: Any) -> bool:
    if is_finite_number(one) and is_finite_number(other):
        return math.isclose(one, other, rel_tol=_SAME_NUMBER)
    return spell(one) == spell(other)


def agree(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return one.keys() == other.keys() and all(same(value, other[name]) for name, value in one.items())
