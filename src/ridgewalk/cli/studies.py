"""Opening a stored study, or creating one from the options that describe it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ridgewalk as rw
from ridgewalk.cli.printing import listing, remark
from ridgewalk.cli.space_file import read_space
from ridgewalk.errors import StorageError
from ridgewalk.goal import Direction, Goal, Target
from ridgewalk.space import Space
from ridgewalk.storage.location import Location
from ridgewalk.study.related import is_sheet
from ridgewalk.study.shortcuts import provisional_study
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.numbers import PLAIN

_GOAL = re.compile(rf"(.+?)\s*[=:]\s*(?:(min|max)(?:imi[sz]e)?|({PLAIN.pattern}))", re.IGNORECASE)
_LIMIT = re.compile(rf"(.+?)\s*(<=|>=)\s*({PLAIN.pattern})")
# Given to --constraint, --candidates, --related or --cost, this word removes what the study has stored.
_NONE = "none"


def _is_file(storage: str) -> bool | None:
    """Say whether a storage's file exists, or give None for a server."""
    path = Location.of(storage).path
    return None if path is None else path.exists()


def open_study(storage: str, name: str | None) -> rw.Study:
    if _is_file(storage) is False:
        raise ValueError(
            f"There is no study at {storage}. To create one, give add or ask "
            "--space space.toml and --minimize or --maximize."
        )
    return rw.Study.open(storage, name)


class StudyOptions:
    """A study as the options describe it. Whatever they leave out comes from the `stored` one, if any.

    Nothing is created or changed until `open`. `layout` says how to read the sheets of candidates and of
    related results, and is None for a command that has no options for that.
    """

    def __init__(
        self,
        *,
        storage: str | None,
        name: str | None,
        space: Path | None,
        minimize: bool,
        maximize: bool,
        goals: Sequence[str],
        limits: Sequence[str],
        constraints: Sequence[str],
        candidates: Path | None,
        related: Sequence[str],
        seed: int | None,
        repeats: bool,
        cost: str | None = None,
        layout: Layout | None = None,
    ) -> None:
        directions, bounds = _directions(minimize, maximize, goals), _bounds(limits)
        given = None if space is None else read_space(space)
        self.storage, self._layout = storage, layout
        self.stored = stored = _stored(storage, name, has_space=bool(space), has_goal=bool(directions))
        if stored is not None:
            self.space, before = given or Space(stored.layout.nest(stored.space)), stored.goal
        elif given is not None and directions:
            self.space, before = given, Goal(directions)
        else:
            raise ValueError("Say which way is better: give --minimize or --maximize.")
        # --maximize also stands for a stored objective that has a name.
        if not directions or (not goals and [*directions.values()] == [*before.directions.values()]):
            directions = dict(before.directions)
        self.goal = Goal(directions, bounds or before.limits, None if cost == _NONE else cost or before.cost)
        self._arguments: dict[str, Any] = {
            "name": name if stored is None else stored.name,
            "seed": seed,
            "repeats": repeats or (stored is not None and stored.repeats),
            "constraints": [] if [*constraints] == [_NONE] else [*constraints] or None,
            "candidates": None if candidates is None else self._candidates(candidates),
            "related": self._related(related) if related else None,
        }
        if stored is not None:
            self._note_replacements(stored)

    def _note_replacements(self, stored: rw.Study) -> None:
        if lifted := [name for name in stored.goal.limits if name not in self.goal.limits]:
            remark(f"Note: --limit replaces the stored limits, so there is none on {listing(lifted)}.")
        kept = self._arguments["constraints"] or stored.constraints
        if lifted := [text for text in stored.constraints if text not in kept]:
            remark(f"Note: --constraint replaces the stored ones, so {listing(lifted)} no longer applies.")

    def _candidates(self, path: Path) -> Any:
        from ridgewalk.cli.lists import read_candidates

        return [] if str(path) == _NONE else self._read(read_candidates, path)

    def _related(self, given: Sequence[str]) -> list[Any]:
        from ridgewalk.cli.lists import read_related

        sources = [] if [*given] == [_NONE] else given
        return [self._read(read_related, Path(one), self.goal) if is_sheet(one) else one for one in sources]

    def _read(self, read: Callable[..., Any], path: Path, *more: Any) -> Any:
        from ridgewalk.cli.reading import Source

        try:
            return read(Source(path, self._layout or Layout()), self.space, self.stored, *more)
        except ValueError as error:
            if self._layout is not None or " --" not in str(error):
                raise
            raise ValueError(f"{error} For this sheet, only `ridgewalk ask` takes such options.") from None

    def changes(self, stored: rw.Study) -> bool:
        """Say whether the options differ from what a study has stored."""
        given = self._arguments
        return (
            self.space.layout.nest(self.space.parameters) != stored.layout.nest(stored.space)
            or self.goal != stored.goal
            or any(
                given[key] not in (None, getattr(stored, key)) for key in ("seed", "repeats", "constraints")
            )
            or any(given[key] is not None for key in ("candidates", "related"))
        )

    @contextmanager
    def open(self) -> Iterator[rw.Study]:
        """Yield the study, created or changed where needed. An error in the block undoes the change."""
        if self.stored is not None and not self.changes(self.stored):
            yield self.stored
            return
        unnamed = self.goal.outcomes == ["value"] and not self.goal.limits
        direction: Any = self.goal.directions["value"] if unnamed else self.goal.directions
        with provisional_study(
            self.space.layout.nest(self.space.parameters),
            direction=direction,
            limits=self.goal.limits or None,
            cost=self.goal.cost or "",
            storage=self.storage,
            **self._arguments,
        ) as study:
            yield study


def _stored(storage: str | None, name: str | None, *, has_space: bool, has_goal: bool) -> rw.Study | None:
    try:
        return None if storage is None else open_study(storage, name)
    except (StorageError, ValueError):
        # If the options suffice to create the study, creating it reports any other fault.
        if not has_space or (not has_goal and storage and _is_file(storage)):
            raise
        return None


def _directions(minimize: bool, maximize: bool, goals: Sequence[str]) -> dict[str, Direction]:
    if minimize + maximize + bool(goals) > 1:
        raise ValueError("Give only one of --minimize, --maximize and --goal.")
    if minimize or maximize:
        return {"value": "minimize" if minimize else "maximize"}
    directions: dict[str, Direction] = {}
    for goal in goals:
        if not (parts := _GOAL.fullmatch(goal.strip())) or parts[1] in directions:
            raise ValueError(
                f"--goal takes NAME=minimize, NAME=maximize or NAME=TARGET, each name once, not {goal!r}."
            )
        directions[parts[1]] = f"{parts[2].lower()}imize" if parts[2] else Target(float(parts[3]))
    return directions


def _bounds(limits: Sequence[str]) -> dict[str, tuple[float | None, float | None]]:
    bounds: dict[str, tuple[float | None, float | None]] = {}
    for limit in limits:
        if not (parts := _LIMIT.fullmatch(limit.strip())):
            raise ValueError(f"--limit takes 'NAME<=NUMBER' or 'NAME>=NUMBER', in quotes, not {limit!r}.")
        low, high = bounds.get(parts[1], (None, None))
        bounds[parts[1]] = (low, float(parts[3])) if parts[2] == "<=" else (float(parts[3]), high)
    return bounds
