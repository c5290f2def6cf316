"""The best settings offered so far that may be tried: new, allowed, and true to any fixed values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.errors import SpaceExhausted
from ridgewalk.search.history import History, row_key
from ridgewalk.space import Space

Score = Callable[[np.ndarray], np.ndarray]
Allow = Callable[[dict[str, Any]], bool]

# Before giving up, a space of up to this many settings is gone through, and a larger one sampled.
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
        self.terms, self.score, self._size = terms, score, size
        self.entries: list[Entry] = []
        self.refused = self.taken = 0
        self.pinned = np.array([name in terms.fixed for name in terms.space.names])
        self._pins = terms.space.encode(terms.fixed)
        self._seen: set[bytes] = set()

    def offer(self, rows: np.ndarray) -> None:
        """Consider rows of codes, in which every parameter has a value."""
        rows = self.terms.space.deactivate(np.where(self.pinned, self._pins, rows))
        scores = self.score(rows)
        for index in np.argsort(-scores, kind="stable"):
            if len(self.entries) == self._size and not scores[index] > self.entries[-1].score:
                break
            if (params := self._admit(rows[index])) is not None:
                self.entries.append(Entry(scores[index], rows[index], params))
                self.entries.sort(key=lambda entry: -entry.score)
                del self.entries[self._size :]

    def _admit(self, row: np.ndarray) -> dict[str, Any] | None:
        terms, key = self.terms, row_key(row)
        if key in self._seen:
            return None
        self._seen.add(key)
        if self._is_taken(row):
            return None
        params = {name: terms.fixed.get(name, value) for name, value in terms.space.decode(row).items()}
        if terms.allow is not None and not terms.allow(dict(params)):
            self.refused += 1
            return None
        # Two codes of a continuous range can round to one value.
        return (
            None if terms.space.grid_size is None and self._is_taken(terms.space.encode(params)) else params
        )

    def _is_taken(self, row: np.ndarray) -> bool:
        taken = not self.terms.repeats and self.terms.history.is_taken(row)
        self.taken += taken
        return taken

    def fill(self, rng: np.random.Generator) -> None:
        """Make sure that there is an entry, searching the whole space for one if need be."""
        if self.entries:
            return
        space = self.terms.space
        if self.pinned.all():
            self.offer(self._pins[None])
        elif (everything := space.enumerate(MAX_LISTED)) is not None:
            self._offer_until_found(rng.permutation(everything))
        else:
            count = min(MAX_LISTED, max(MAX_SAMPLED_VALUES // len(space), CHUNK))
            self._offer_until_found(space.from_uniform(rng.random((count, len(space)))))
            if not self.entries and self.refused:
                raise ValueError(
                    f"The allow= rule refused all of {self.refused:,} new settings drawn at random. "
                    "Loosen the rule, or narrow the space to where it holds."
                )
        if self.entries:
            return
        if not self.taken:
            raise ValueError("The allow= rule refuses every setting. Loosen the rule, or widen the space.")
        raise SpaceExhausted(
            "Every allowed setting has been tried or is running. Widen the space, or pass repeats=True."
        )

    def _offer_until_found(self, rows: np.ndarray) -> None:
        for start in range(0, len(rows), CHUNK):
            if not self.entries:
                # A fixed parent may switch on a parameter that a listed row leaves out.
                self.offer(self.terms.space.snap(np.nan_to_num(rows[start : start + CHUNK])))
