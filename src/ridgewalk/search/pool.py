"""A pool of the best admissible settings so far: new, allowed, and with any fixed values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.errors import SpaceExhausted
from ridgewalk.search.history import History, row_key
from ridgewalk.space import Space, moves

Score = Callable[[np.ndarray], np.ndarray]
Allow = Callable[[dict[str, Any]], bool]

# Before giving up, a space of up to this many settings is enumerated, and a larger one is sampled.
MAX_LISTED = 100_000
# A sample has at most this many values in all, which a rule goes through in about a second.
MAX_SAMPLED_VALUES = 400_000
CHUNK = 2_000


@dataclass(frozen=True, slots=True)
class Terms:
    """What a proposal has to respect."""

    space: Space
    history: History
    allow: Allow | None
    repeats: bool
    fixed: Mapping[str, Any]


class Entry(NamedTuple):
    """A setting that may be tried."""

    score: float
    row: np.ndarray
    params: dict[str, Any]


class Pool:
    """Keeps the `size` best admissible rows in `entries`, best first.

    Rows are scored in bulk but examined one by one, best first and only while they could get in,
    so a user's rule is called as seldom as it can be.
    """

    def __init__(self, terms: Terms, score: Score, size: int) -> None:
        self.terms, self.score, self.size = terms, score, size
        self.entries: list[Entry] = []
        self.refused = self.taken = 0
        self.pinned = np.array([name in terms.fixed for name in terms.space.names])
        self._seen: set[bytes] = set()

    def offer(self, rows: np.ndarray) -> None:
        """Consider rows of codes, in which every parameter has a value."""
        rows, violation, picks = moves.repair(self.terms.space, rows, self.terms.fixed)
        if violation.any():
            self.refused += int(np.count_nonzero(violation))
            rows, picks = rows[violation == 0], picks[violation == 0]
        if not len(rows):
            return
        scores = self.score(rows)
        for index in np.argsort(-scores, kind="stable"):
            if len(self.entries) == self.size and not scores[index] > self.entries[-1].score:
                break
            if (params := self._admit(rows[index], picks[index])) is not None:
                self.entries.append(Entry(scores[index], rows[index], params))
                self.entries.sort(key=lambda entry: -entry.score)
                del self.entries[self.size :]

    def _admit(self, row: np.ndarray, pick: int) -> dict[str, Any] | None:
        terms, key = self.terms, row_key(row)
        if key in self._seen:
            return None
        self._seen.add(key)
        if self._is_taken(row):
            return None
        listed = terms.space.candidates
        given = {**terms.fixed, **({} if listed is None else listed.numbers(pick))}
        params = {name: given.get(name, value) for name, value in terms.space.decode(row).items()}
        if terms.allow is not None and not terms.allow(dict(params)):
            self.refused += 1
            return None
        # Two codes of a continuous range can round to one value.
        exact = terms.space.grid_size is not None and listed is None
        return None if not exact and self._is_taken(terms.space.encode(params)) else params

    def _is_taken(self, row: np.ndarray) -> bool:
        taken = not self.terms.repeats and self.terms.history.is_taken(row)
        self.taken += taken
        return taken

    def fill(self, rng: np.random.Generator) -> None:
        """Make sure that there is an entry, searching the whole space for one if need be."""
        if self.entries:
            return
        space, fixed = self.terms.space, self.terms.fixed
        everything = space.encode(fixed)[None] if self.pinned.all() else space.enumerate(MAX_LISTED)
        for rows in self._wider_searches(rng) if everything is None else [rng.permutation(everything)]:
            self._offer_until_found(rows)
            if self.entries:
                return
        if not self.taken:
            moves.require_feasible(space, fixed)
        if everything is None and self.terms.allow is not None and self.refused:
            raise ValueError(
                f"The allow= rule refused all of {self.refused:,} new settings. Loosen the rule, give an "
                "allowed setting in start=, or write the rule as constraints=."
            )
        if not self.taken:
            raise ValueError("The allow= rule refuses every setting. Loosen the rule, or widen the space.")
        raise SpaceExhausted(
            "Every allowed setting has been tried or is running. Widen the space, or pass repeats=True."
        )

    def _wider_searches(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield batches of rows, the cheapest first, for a feasible region that may be tiny."""
        space, known = self.terms.space, self.terms.history.rows[-CHUNK:]
        yield moves.sample(space, CHUNK, rng)
        if len(space.constraints):
            yield (found := moves.find_feasible(space, self.terms.fixed, rng))
            known = np.vstack([found, known])
        for scale in (1e-1, 1e-2, 1e-4) if len(known) else ():
            yield moves.exchange(space, known, CHUNK // 4, rng)
            yield moves.mutate(space, known, CHUNK // 4, scale, rng)
        yield moves.sample(space, min(MAX_LISTED, max(MAX_SAMPLED_VALUES // len(space), CHUNK)), rng)

    def _offer_until_found(self, rows: np.ndarray) -> None:
        for start in range(0, len(rows), CHUNK):
            if not self.entries:
                # A fixed parent may switch on a parameter that a listed row leaves out.
                self.offer(np.nan_to_num(rows[start : start + CHUNK]))
