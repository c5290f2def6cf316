"""Sampling a space, mutating known settings, and repairing settings that break its constraints.

Settings are rows of codes, shape (n, d). Each function expects a code for every parameter, active or not.
`mutate` and `find_feasible` form an elitist evolution strategy, and `exchange` uses the difference vectors of
differential evolution (Storn and Price, 1997).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.space.constraints import Constraints
from ridgewalk.space.ordered import Ordered
from ridgewalk.space.space import Space

# These are the population size, the number of survivors and the generations of `find_feasible`.
_POPULATION, _ELITE, _ROUNDS = 400, 20, 80
_MAX_LISTED = 100_000
# Each combination of active parameters has its own polytope. Only the most common ones are sampled or solved.
_MAX_POLYTOPES = 16
# An error names at most this many constraints.
_MAX_NAMED = 12


class Repaired(NamedTuple):
    """Rows with NaN where inactive, each row's remaining violation, and its index among the candidates."""

    rows: np.ndarray
    violation: np.ndarray
    picks: np.ndarray


def _kinds(space: Space, columns: Sequence[int]) -> list[Ordered]:
    return [kind for column in columns if isinstance(kind := space.kinds[column], Ordered)]


def _numbers(space: Space, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    return np.column_stack(
        [k.numbers(rows[:, c]) for c, k in zip(columns, _kinds(space, columns), strict=True)]
    )


def _codes(space: Space, numbers: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    pairs = zip(numbers.T, _kinds(space, columns), strict=True)
    return np.column_stack([kind.snap(kind.codes_of(np.clip(values, *kind.ends))) for values, kind in pairs])


def scatter(space: Space, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Replace random rows of the box with random rows of the feasible region, however small that is."""
    if space.candidates is not None:
        return space.candidates.sample(rows, rng)
    rows = rows.copy()
    groups = space.constraints.polytopes(space.deactivate(rows), {})
    for which, columns, polytope in islice(groups, _MAX_POLYTOPES):
        if not polytope.is_empty:
            rows[np.ix_(which, np.array(columns))] = _codes(space, polytope.sample(len(which), rng), columns)
    return rows


def sample(space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return random rows, of which half are spread over the feasible region.

    `repair` later projects the other half onto the region's faces, where a mixture has few ingredients.
    """
    rows = space.from_uniform(rng.random((count, len(space))))
    rows[::2] = scatter(space, rows[::2], rng)
    return rows


def mutate(
    space: Space, parents: np.ndarray, count: int, scale: float, rng: np.random.Generator, spread: Any = 1.0
) -> np.ndarray:
    """Return rows that differ from a parent in a few parameters, or in many, by steps up to about `scale`."""
    d, is_label = len(space), space.inputs.is_label
    rows = parents[rng.integers(len(parents), size=count)]
    change = rng.random((count, d)) < rng.random((count, 1)) ** 2
    change[np.arange(count), rng.integers(d, size=count)] = True
    # A step much under a grid's spacing would round back to where it began.
    sd = np.maximum(scale * 10 ** rng.uniform(-1, 0, (count, 1)) * spread, 0.7 / space.sizes)
    fresh = rng.random((count, d))
    fresh = np.where(is_label, np.floor(fresh * np.where(is_label, space.sizes, 1)), fresh)
    moved = np.where(is_label, fresh, rows + sd * rng.standard_normal((count, d)))
    rows = np.where(change, moved, rows)
    return space.snap(np.where(np.isnan(rows), fresh, rows))


def exchange(space: Space, parents: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return moves from feasible rows that are likely to satisfy a constraint whose form is unknown.

    Half of them transfer an amount from one number to another, which preserves a sum. The others follow the
    difference between two parents, which preserves any linear equality that both parents meet.
    """
    parents = space.snap(np.nan_to_num(parents))
    rows, columns = parents[rng.integers(len(parents), size=count)], space.inputs.ordered.tolist()
    if len(columns) < 2:
        return rows
    low, high = np.array([kind.ends for kind in _kinds(space, columns)]).T
    values, others, each = _numbers(space, rows, columns), _numbers(space, parents, columns), np.arange(count)
    directions = np.subtract(*others[rng.integers(len(parents), size=(2, count))])
    is_transfer = (each % 2 == 0) | ~directions.any(axis=1)
    # A parameter that is higher in its range is more likely to be the donor.
    donor = ((values - low) / np.where(high > low, high - low, 1) * rng.random(values.shape) ** 4).argmax(
        axis=1
    )
    recipient = (donor + rng.integers(1, len(columns), size=count)) % len(columns)
    directions[is_transfer] = (np.eye(len(columns))[recipient] - np.eye(len(columns))[donor])[is_transfer]
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        max_steps = np.where(
            directions, np.where(directions > 0, high - values, low - values) / directions, np.inf
        )
    steps = np.nan_to_num(max_steps.min(axis=1), posinf=0) * np.minimum(10 ** rng.uniform(-2, 0.5, count), 1)
    rows[:, columns] = _codes(space, values + steps[:, None] * directions, columns)
    return rows


def project_directions(
    space: Space, row: np.ndarray, directions: np.ndarray, fixed: Mapping[str, Any]
) -> np.ndarray:
    """Project small steps from a row, (m, d), onto the null space of the linear equalities."""
    directions = directions.copy()
    for _, columns, polytope in space.constraints.polytopes(row[None], fixed):
        directions[:, columns] = polytope.project_directions(directions[:, columns])
    return directions


def repair(space: Space, rows: np.ndarray, fixed: Mapping[str, Any]) -> Repaired:
    """Return rows with the fixed values, moved onto the candidates and then into the linear constraints."""
    pins = space.encode(fixed)
    rows, picks = space.deactivate(np.where(np.isnan(pins), rows, pins)), np.full(len(rows), -1)
    if not len(space.constraints) and space.candidates is None:
        return Repaired(rows, np.zeros(len(rows)), picks)
    held, exact = np.zeros(len(space), dtype=bool), {}
    if space.candidates is not None:
        rows, picks = space.candidates.nearest(rows, pins)
        rows, held, exact = space.deactivate(rows), space.candidates.listed, space.candidates.exact(picks)
    for which, columns, polytope in space.constraints.polytopes(rows, fixed) if not held.all() else ():
        numbers, cells = _numbers(space, rows[which], columns), np.ix_(which, np.array(columns))
        for position in np.flatnonzero(held[columns]):
            if (name := space.names[columns[position]]) in exact:
                numbers[:, position] = exact[name][which]
        moved = _codes(space, polytope.nearest(numbers, held[columns]), columns)
        rows[cells] = np.where(held[columns], rows[cells], moved)
    rows = space.deactivate(rows)
    # A move may have switched on a parameter that had no value.
    return Repaired(rows, space.constraints.violation(rows, {**fixed, **exact}) + space.lacking(rows), picks)


def find_feasible(space: Space, fixed: Mapping[str, Any], rng: np.random.Generator) -> np.ndarray:
    """Return some feasible rows, or none. Each generation keeps the rows with the least violation."""
    rows = sample(space, _POPULATION, rng)
    for generation in range(_ROUNDS):
        repaired, violation, _ = repair(space, rows, fixed)
        if not len(repaired) or not violation.min():
            return np.asarray(np.nan_to_num(repaired[violation == 0]))
        elite = repaired[np.argsort(violation, kind="stable")[:_ELITE]]
        rows = np.vstack(
            [mutate(space, elite, _POPULATION, 10 ** -(generation % 4), rng), np.nan_to_num(elite)]
        )
        if generation == 0:
            if (everything := space.enumerate(_MAX_LISTED)) is not None:
                repaired, violation, _ = repair(space, np.nan_to_num(everything), fixed)
                return np.asarray(np.nan_to_num(repaired[violation == 0]))
            groups = space.constraints.polytopes(repaired, fixed)
            for which, columns, polytope in islice(groups, _MAX_POLYTOPES):
                if (corner := polytope.solve(rng)) is not None:
                    rows[which[0]] = np.nan_to_num(repaired[which[0]])
                    rows[which[0], columns] = _codes(space, corner[None], columns)
                elif len(which) == len(repaired):
                    return rows[:0]
    return rows[:0]


def require_feasible(space: Space, fixed: Mapping[str, Any]) -> None:
    """Refuse a space in which no setting is found, and name the constraints that conflict."""
    if space.candidates is not None and not space.candidates.count:
        reasons = space.candidates.left_out or "it has no column for any parameter"
        raise ValueError(f"No row of candidates= can be used: {reasons}. Check its labels and its units.")
    if not len(space.constraints) and space.table is None:
        return
    if len(find_feasible(space, fixed, np.random.default_rng(0))):
        return
    beside = f" with {dict(fixed)}" if fixed else ""
    if not (texts := _conflict(space, fixed)):
        raise ValueError(f"No candidate goes{beside}. Fix other values, or add candidates.")
    named = [repr(text[:200]) for text in texts[:_MAX_NAMED]]
    named += [f"{len(texts) - _MAX_NAMED:,} more"] if len(texts) > _MAX_NAMED else []
    raise ValueError(
        f"No setting{beside} was found that meets {' together with '.join(named)}. Loosen "
        f"{'it' if len(texts) == 1 else 'one of them'}, or widen the ranges and their steps. For an equality "
        "that is not linear, compute one parameter from the others in the objective."
    )


def _conflict(space: Space, fixed: Mapping[str, Any]) -> list[str]:
    """Return some constraints that cannot be met together, given that all of them cannot.

    The set grows by the constraints that its solutions break most often, until it has no solution. If it is
    small enough to name, a deletion filter then makes it irreducible.
    """
    texts = list(dict.fromkeys(space.constraint_texts))

    def solutions(some: Sequence[str]) -> np.ndarray:
        return find_feasible(Space(space.parameters, some, space.table), fixed, np.random.default_rng(0))

    chosen: list[str] = []
    while len(chosen) < len(texts) and len(rows := solutions(chosen)):
        rows = space.deactivate(rows)
        broken = {
            text: np.count_nonzero(Constraints([text], space.parameters).violation(rows, fixed))
            for text in texts
            if text not in chosen
        }
        chosen += sorted(broken, key=lambda text: -broken[text])[: len(chosen) + 1]
    for text in chosen[::-1] if len(chosen) <= 2 * _MAX_NAMED else ():
        if not len(solutions(rest := [other for other in chosen if other != text])):
            chosen = rest
    return [text for text in texts if text in chosen]
