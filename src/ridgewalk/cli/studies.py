"""Opening a stored study, or creating one from the options that describe it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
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
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.numbers import PLAIN

_GOAL = re.compile(rf"(.+?)\s*[=:]\s*(?:(min|max)(?:imi[sz]e)?|({PLAIN.pattern}))", re.IGNORECASE)
# Given to --constraint, --candidates, --related or --cost, it lifts the stored ones.
_NONE = "none"
_LIMIT = re.compile(rf"(.+?)\s*(<=|>=)\s*({PLAIN.pattern})")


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


@dataclass(frozen=True)
class Settled:
    """A study that is about to be opened, or created, or changed."""

    space: Space
    goal: Goal
    name: str | None
    seed: int | None
    repeats: bool
    stored: rw.Study | None = None
    unchanged: bool = False
    constraints: list[str] | None = None
    candidates: Any = None
    related: list[Any] | None = None

    def dry_run(self) -> rw.Study:
        """Return an empty study in memory for a dry run, so that a bad request stores nothing."""
        kept = (
            self.constraints
            if self.stored is None or self.constraints is not None
            else self.stored.constraints
        )
        return replace(self, name=None, stored=None, constraints=kept, related=None).open(None)

    def open(self, storage: str | None) -> rw.Study:
        if self.stored is not None and self.unchanged:
            return self.stored
        unnamed = self.goal.outcomes == ["value"] and not self.goal.limits
        direction: Any = self.goal.directions["value"] if unnamed else self.goal.directions
        return rw.Study(
            self.space.layout.nest(self.space.parameters),
            direction=direction,
            limits=self.goal.limits or None,
            cost=self.goal.cost or "",
            constraints=self.constraints,
            candidates=self.candidates,
            related=self.related,
            storage=storage,
            name=self.name,
            seed=self.seed,
            repeats=self.repeats,
        )


@dataclass(frozen=True)
class Plan:
    """What the options say of a study. Whatever they leave out comes from the stored one."""

    space: Space | None = None
    directions: dict[str, Direction] = field(default_factory=dict)
    limits: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    seed: int | None = None
    repeats: bool = False
    constraints: list[str] | None = None
    candidates: Path | None = None
    related: list[str] | None = None
    cost: str | None = None
    # How to read the sheets of candidates and related results, for a command whose options say so.
    layout: Layout | None = None

    @classmethod
    def from_options(
        cls,
        space: Path | None,
        minimize: bool,
        maximize: bool,
        goals: list[str] | None,
        limits: list[str] | None,
        constraints: list[str] | None,
        candidates: Path | None,
        related: list[str] | None,
        seed: int | None,
        repeats: bool,
    ) -> Plan:
        if minimize + maximize + bool(goals) > 1:
            raise ValueError("Give only one of --minimize, --maximize and --goal.")
        directions: dict[str, Direction] = {}
        if minimize or maximize:
            directions["value"] = "minimize" if minimize else "maximize"
        for goal in goals or ():
            if not (parts := _GOAL.fullmatch(goal.strip())) or parts[1] in directions:
                raise ValueError(
                    f"--goal takes NAME=minimize, NAME=maximize or NAME=TARGET, each name once, not {goal!r}."
                )
            directions[parts[1]] = f"{parts[2].lower()}imize" if parts[2] else Target(float(parts[3]))
        bounds: dict[str, tuple[float | None, float | None]] = {}
        for limit in limits or ():
            if not (parts := _LIMIT.fullmatch(limit.strip())):
                raise ValueError(f"--limit takes 'NAME<=NUMBER' or 'NAME>=NUMBER', in quotes, not {limit!r}.")
            low, high = bounds.get(parts[1], (None, None))
            bounds[parts[1]] = (low, float(parts[3])) if parts[2] == "<=" else (float(parts[3]), high)
        texts = [] if constraints == [_NONE] else constraints or None
        read = None if space is None else read_space(space)
        return cls(read, directions, bounds, seed, repeats, texts, candidates, related or None)

    def _goal(self, stored: Goal, directions: Mapping[str, Direction]) -> Goal:
        cost = None if self.cost == _NONE else self.cost or stored.cost
        return Goal(directions, self.limits or stored.limits, cost)

    def _read(self, read: Callable[..., Any], path: Path, *arguments: Any) -> Any:
        """Return what a reader of `lists` makes of a sheet."""
        from ridgewalk.cli.reading import Source

        try:
            return read(Source(path, self.layout or Layout()), *arguments)
        except ValueError as error:
            if self.layout is None and " --" in str(error):
                raise ValueError(
                    f"{error} For this sheet, only `ridgewalk ask` takes such options."
                ) from None
            raise

    def _listed(self, space: Space, stored: rw.Study | None) -> Any:
        if self.candidates is None or str(self.candidates) == _NONE:
            return self.candidates and []
        from ridgewalk.cli.lists import read_candidates

        return self._read(read_candidates, self.candidates, space, stored)

    def settle(self, storage: str | None, name: str | None) -> Settled:
        """Resolve these options against the stored study, without changing anything yet."""
        settled = self._settle(storage, name)
        if self.related is None:
            return settled
        from ridgewalk.cli.lists import read_related

        sources = [] if self.related == [_NONE] else self.related
        about = settled.space, settled.goal, settled.stored
        related = [self._read(read_related, Path(one), *about) if is_sheet(one) else one for one in sources]
        return replace(settled, related=related, unchanged=False)

    def _settle(self, storage: str | None, name: str | None) -> Settled:
        stored = None
        if storage is not None:
            try:
                stored = open_study(storage, name)
            except (StorageError, ValueError):
                # If the options suffice to create the study, creating it reports any other fault.
                if self.space is None or (not self.directions and _is_file(storage)):
                    raise
        if stored is None:
            if self.space is None or not self.directions:
                raise ValueError("Say which way is better: give --minimize or --maximize.")
            goal, listed = self._goal(Goal(self.directions), self.directions), self._listed(self.space, None)
            return Settled(
                self.space, goal, name, self.seed, self.repeats, None, False, self.constraints, listed
            )
        space, goal = Space(stored.layout.nest(stored.space)), stored.goal
        directions = self.directions or goal.directions
        if list(directions) == ["value"] and list(directions.values()) == list(goal.directions.values()):
            directions = goal.directions  # --maximize also stands for a stored objective that has a name.
        goal = self._goal(goal, directions)
        if lifted := [name for name in stored.goal.limits if name not in goal.limits]:
            remark(f"Note: --limit replaces the stored limits, so there is none on {listing(lifted)}.")
        written = [one.layout.nest(one.parameters) for one in (self.space or space, space)]
        same = written[0] == written[1] and goal == stored.goal
        repeats = self.repeats or stored.repeats
        same = same and self.seed in (None, stored.seed) and repeats == stored.repeats
        same = same and self.constraints in (None, stored.constraints) and self.candidates is None
        if self.constraints and (
            lifted := [text for text in stored.constraints if text not in self.constraints]
        ):
            remark(f"Note: --constraint replaces the stored ones, so {listing(lifted)} no longer applies.")
        space = self.space or space
        listed = self._listed(space, stored)
        return Settled(space, goal, stored.name, self.seed, repeats, stored, same, self.constraints, listed)
