"""A study's stored definition, and the rules for changing it without misreading its trials."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ridgewalk.goal import Goal
from ridgewalk.space import Choice, Parameter, Space, moves
from ridgewalk.space.candidates import Table
from ridgewalk.space.earlier import Earlier
from ridgewalk.space.layout import Layout
from ridgewalk.space.parameter import is_finite_number
from ridgewalk.storage.values import SettingCodec, differing, from_json
from ridgewalk.trial import State, Trial

_NEW_STUDY = "or pass another name= to begin a new study beside it"


@dataclass(frozen=True, slots=True)
class Definition:
    """A study's space and options. A rule cannot be stored, only that there is one."""

    space: Space
    goal: Goal
    seed: int
    start: tuple[Mapping[str, Any], ...] = ()
    repeats: bool = False
    horizon: int | None = None
    has_rule: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)
    folder: str | None = None
    related: tuple[Earlier, ...] = ()

    @property
    def tables(self) -> list[Table]:
        """The tables that are stored apart from it, under their keys."""
        return [*filter(None, [self.space.table]), *(table for study in self.related for table in study)]

    def to_json(self, codec: SettingCodec) -> dict[str, Any]:
        """Return the stored form."""
        layout = self.space.layout
        return {
            "space": {name: _kind_to_json(name, kind, codec) for name, kind in self.space.parameters.items()},
            **({} if layout.is_plain else {"paths": list(layout.paths.values())}),
            **({"constants": codec.encode(layout.constants)} if layout.constants else {}),
            **({"constraints": self.space.constraint_texts} if len(self.space.constraints) else {}),
            **({"candidates": codec.key_of(self.space.table)} if self.space.table else {}),
            **({"related": [[*map(codec.key_of, study)] for study in self.related]} if self.related else {}),
            "directions": self.goal.directions_as_json(),
            "limits": {name: list(limit) for name, limit in self.goal.limits.items()},
            **({"cost": self.goal.cost} if self.goal.cost else {}),
            "seed": self.seed,
            "start": [codec.encode(params) for params in self.start],
            "repeats": self.repeats,
            "horizon": self.horizon,
            "has_rule": self.has_rule,
            **({"metadata": self.metadata} if self.metadata else {}),
            **({"folder": self.folder} if self.folder else {}),
        }

    @property
    def version(self) -> int:
        """The oldest format version whose readers understand all of it."""
        space = self.space
        narrowed = len(space.constraints) or self.tables or space.inputs.descriptors
        options = self.goal.targets or self.goal.cost or self.folder
        return 2 if narrowed or options or not space.layout.is_plain else 1

    @classmethod
    def from_json(
        cls,
        stored: Mapping[str, Any],
        codec: SettingCodec | None = None,
        table: Callable[[str], Table] | None = None,
    ) -> Definition:
        """Undo `to_json`. A codec gives its own objects for the labels that it knows.

        `table` looks up a table by its key. Without it, the candidates and related studies are left out.
        """
        decode = codec.decode_value if codec else lambda _, value: from_json(value)
        parameters = {name: _kind_from_json(name, kind, decode) for name, kind in stored["space"].items()}
        layout = Layout(
            {".".join(path): tuple(path) for path in stored.get("paths", ())},
            {name: decode(name, value) for name, value in stored.get("constants", {}).items()},
        )
        candidates = table(stored["candidates"]) if table and "candidates" in stored else None
        return cls(
            Space(layout.nest(parameters), stored.get("constraints", ()), candidates),
            Goal.from_json(stored["directions"], stored["limits"], stored.get("cost")),
            stored["seed"],
            tuple(
                {name: decode(name, value) for name, value in params.items()} for params in stored["start"]
            ),
            stored["repeats"],
            stored["horizon"],
            stored["has_rule"],
            stored.get("metadata", {}),
            stored.get("folder"),
            related=tuple(Earlier(*map(table, keys)) for keys in stored.get("related", ())) if table else (),
        )

    def as_successor_of(self, old: Definition, *, kept: Collection[str]) -> Definition:
        """Return this as the successor of a stored definition, or raise where it would misread the trials.

        The options named in `kept` stay as they are stored: seed, limits, cost, constraints, candidates
        or related.
        """
        if self.goal.directions != old.goal.directions:
            stored = old.goal.directions["value"] if old.goal.objective == "value" else old.goal.directions
            raise ValueError(
                f"The stored study has direction={stored!r}, and its results would be misread under "
                f"another. Pass that direction, {_NEW_STUDY}."
            )
        _check_space(old.space, self.space)
        limits = (old if "limits" in kept else self).goal.limits
        if limits and self.horizon is not None:
            raise ValueError(
                f"The stored study has limits={limits}, which UCB cannot heed. Lift them with limits={{}}, "
                f"{_NEW_STUDY}."
            )
        return replace(
            self,
            space=_with_kept(self.space, old.space, kept),
            goal=replace(self.goal, limits=limits, cost=(old if "cost" in kept else self).goal.cost),
            seed=(old if "seed" in kept else self).seed,
            has_rule=self.has_rule or old.has_rule,
            metadata=old.metadata,
            folder=self.folder or old.folder,
            related=(old if "related" in kept else self).related,
        )

    def with_options_of(self, own: Definition) -> Definition:
        """Return this definition, with the options from `own` that a later opener of the study left out."""
        start = list(self.start)
        for params in own.start:
            with suppress(ValueError):  # It names a parameter or a choice that is gone.
                start.append(self.space.check(params, partial=True))
        horizon = self.horizon or (None if self.goal.limits else own.horizon)
        space = copy.copy(self.space)
        if set(space.names) == set(own.space.names):  # Its objective was written for its shape and constants.
            space.layout = own.space.layout
        repeats = self.repeats or own.repeats
        return replace(self, space=space, start=tuple(start), repeats=repeats, horizon=horizon)

    def check_trials(self, old: Definition, trials: Sequence[Trial]) -> None:
        """Raise where stored results cannot be judged by a new limit, or had another constant."""
        changed = differing(old.space.layout.constants, self.space.layout.constants)
        if changed and any(trial.values for trial in trials):
            raise ValueError(
                f"The stored results ran with another value of the constant {changed[0]!r}, so they may not "
                f"compare with new ones. If they do, take it out of the space, {_NEW_STUDY}."
            )
        newly_limited = self.goal.limits.keys() - old.goal.outcomes
        for trial in trials if newly_limited else ():
            if trial.state is State.COMPLETE and (missing := newly_limited - trial.values.keys()):
                raise ValueError(
                    f"Stored trial {trial.number} has no outcome {min(missing)!r}, so a limit on it cannot "
                    f"be judged. Drop that limit, {_NEW_STUDY}."
                )


def _kind_to_json(name: str, kind: Parameter, codec: SettingCodec) -> dict[str, Any]:
    stored = kind.to_json(partial(codec.encode_value, name))
    if kind.when:
        stored["when"] = {
            parent: [codec.encode_value(parent, value) for value in values]
            for parent, values in kind.when.items()
        }
    return stored


def _kind_from_json(name: str, stored: Mapping[str, Any], decode: Callable[[str, Any], Any]) -> Parameter:
    when = {
        parent: [decode(parent, value) for value in values]
        for parent, values in stored.get("when", {}).items()
    }
    return Parameter.kinds[stored["kind"]].from_json(stored, partial(decode, name), when)


def _described(new: Parameter, old: Parameter | None) -> Parameter:
    """Give a choice without descriptors the stored ones, if those cover its values."""
    if not (isinstance(new, Choice) and isinstance(old, Choice) and old.descriptors and not new.descriptors):
        return new
    rows = [old.descriptors.points[at] for at in map(old.index, new.values) if at is not None]
    return (
        replace(new, descriptors=replace(old.descriptors, points=tuple(rows)))
        if len(rows) == new.size
        else new
    )


def _with_kept(new: Space, old: Space, kept: Collection[str]) -> Space:
    texts = (old if "constraints" in kept else new).constraint_texts
    table = (old if "candidates" in kept else new).table
    if (
        "candidates" in kept
        and table
        and (lost := table.unused(n for n in new.names if n not in old.parameters))
    ):
        raise ValueError(
            f"The candidates were stored without their column {lost}, which is a new parameter. "
            "Pass candidates= again."
        )
    parameters = {name: _described(kind, old.parameters.get(name)) for name, kind in new.parameters.items()}
    if texts == new.constraint_texts and table is new.table and parameters == new.parameters:
        return new
    try:
        space = Space(new.layout.nest(parameters), texts, table)
        if new.parameters != old.parameters or (texts, table) != (old.constraint_texts, old.table):
            moves.require_feasible(space, {})
    except ValueError as error:
        raise ValueError(
            f"{error} The stored constraints and candidates still apply, unless you pass others or []."
        ) from None
    return space


def _has_numbers(kind: Parameter) -> bool:
    return not isinstance(kind, Choice) or any(map(is_finite_number, kind.values))


def _check_space(old: Space, new: Space) -> None:
    kept = [name for name in new.names if name in old.parameters]
    if not kept:
        raise ValueError(
            f"The stored study tunes {', '.join(map(repr, old.names))}, none of which is in this space. "
            f"Use its names, {_NEW_STUDY}."
        )
    for name in kept:
        before, after = old.parameters[name], new.parameters[name]
        if type(before) is not type(after) and _has_numbers(before) != _has_numbers(after):
            raise ValueError(
                f"Parameter {name!r} is stored as {type(before).__name__}, and its old values mean nothing "
                f"as {type(after).__name__}. Give the new parameter another name, {_NEW_STUDY}."
            )
