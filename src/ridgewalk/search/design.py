"""The initial design: the centre of the space, and then settings far from those tried.

Each point is the farthest of a few random draws, which is a greedy maximin design (Johnson, Moore & Ylvisaker
1990).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ridgewalk.search.cost import CostModel
from ridgewalk.search.pool import Pool, Terms
from ridgewalk.space import Space, moves

STARTS = 5
# The starts keep to this share of each range, about its middle. Extreme settings mostly give extreme
# results, which say little about where the best one is.
INNER_SHARE = 0.45
# The farthest of a few random settings spreads them evenly; the farthest of many would sit in a corner.
DRAWS = 32
# Each earlier use of a label shrinks a distance by about this share, so the labels are tried in turn.
BALANCE = 0.1
# Distances are measured only to this many of the latest trials, so that the cost stays bounded.
MAX_REPELLING = 200


def spread_out(
    terms: Terms, tried: np.ndarray, size: int, rng: np.random.Generator, cost_model: CostModel | None = None
) -> Pool:
    """Return a pool of settings ranked by distance from the rows tried, per unit of cost."""
    space = terms.space
    others = space.inputs.of(tried[-MAX_REPELLING:])

    def maximin_distance(rows: np.ndarray) -> np.ndarray:
        inputs = space.inputs.of(rows)
        if not len(others):
            return np.asarray(-((inputs[:, space.inputs.ordered] - 0.5) ** 2).sum(axis=1))
        nearest, shared = np.full(len(rows), np.inf), np.zeros(len(rows))
        for other in others:
            nearest = np.minimum(nearest, space.inputs.squared_distances(inputs, other))
            shared += (inputs == other)[:, space.inputs.labels].sum(axis=1)
        nearest *= np.exp(-BALANCE * shared)
        return nearest if cost_model is None else nearest * np.exp(-cost_model.log_cost(rows))

    uniform = rng.random((DRAWS + size, len(space)))
    if len(tried) < STARTS:
        uniform = _inner(space, uniform)
    if not len(tried):
        uniform[0, space.inputs.ordered] = 0.5
    pool = Pool(terms, maximin_distance, size)
    rows = space.from_uniform(uniform)
    # The very first is the allowed setting nearest the centre.
    pool.offer(moves.scatter(space, rows, rng) if len(tried) else rows)
    pool.fill(rng)
    return pool


def second_values(
    terms: Terms, tried: np.ndarray, names: Sequence[str], rng: np.random.Generator
) -> dict[str, Any]:
    """Return another value for each of these parameters that has had just one in the rows tried.

    The first trials vary every other parameter. One that a whole batch shares has to vary between batches,
    or no model could tell what it does.
    """
    space = terms.space
    inputs = space.inputs.of(tried)
    asked = np.array([name in names and name not in terms.fixed for name in space.names])
    if not len(tried) or not (unvaried := asked & (inputs == inputs[0]).all(axis=0)).any():
        return {}

    def distance(rows: np.ndarray) -> np.ndarray:
        return space.inputs.squared_distances(np.where(unvaried, space.inputs.of(rows), inputs[0]), inputs[0])

    pool = Pool(terms, distance, 1)
    pool.offer(moves.scatter(space, space.from_uniform(_inner(space, rng.random((DRAWS, len(space))))), rng))
    pool.fill(rng)
    return {
        name: value for name, value in pool.entries[0].params.items() if unvaried[space.names.index(name)]
    }


def _inner(space: Space, uniform: np.ndarray) -> np.ndarray:
    return np.where(space.inputs.is_label, uniform, 0.5 + INNER_SHARE * (uniform - 0.5))


def at_random(terms: Terms, size: int, rng: np.random.Generator) -> Pool:
    """Return a pool of random settings."""
    pool = Pool(terms, lambda rows: np.zeros(len(rows)), size)
    pool.offer(moves.sample(terms.space, DRAWS + size, rng))
    pool.fill(rng)
    return pool
