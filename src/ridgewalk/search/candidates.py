"""Finding the admissible setting with the highest score."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ridgewalk.errors import SpaceExhausted
from ridgewalk.search.history import History, row_key
from ridgewalk.space import Space

Score = Callable[[np.ndarray], np.ndarray]
ELITE = 4


class Pool:
    def __init__(self, space: Space, history: History, allow: Any, repeats: bool, fixed: Mapping[str, Any], score: Score) -> None:
        self.space, self._history, self._allow, self._repeats = space, history, allow, repeats
        self._fixed, self.score = fixed, score
        self._pinned = np.array([name in fixed for name in space.names])
        self._codes = space.encode(fixed)
        self.elite: list[tuple[float, np.ndarray, dict[str, Any]]] = []
        self._seen: set[bytes] = set()
        self.any_taken = False

    def offer(self, rows: np.ndarray) -> None:
        if self._fixed:
            rows = np.where(self._pinned, self._codes, rows)
        rows = self.space.deactivate(rows)
        scores = self.score(rows)
        for index in np.argsort(-scores, kind="stable"):
            if len(self.elite) == ELITE and not scores[index] > self.elite[-1][0]:
                break
            key = row_key(rows[index])
            if key in self._seen:
                continue
            self._seen.add(key)
            if not self._repeats and self._history.is_taken(rows[index]):
                self.any_taken = True
                continue
            params = {name: self._fixed.get(name, value) for name, value in self.space.decode(rows[index]).items()}
            if not self._repeats and self.space.grid_size is None and self._history.is_taken(self.space.encode(params)):
                self.any_taken = True
                continue
            if self._allow is None or self._allow(dict(params)):
                self.elite.append((scores[index], rows[index], params))
                self.elite.sort(key=lambda entry: -entry[0])
                del self.elite[ELITE:]

    def ensure(self, rng: np.random.Generator) -> None:
        if self.elite:
            return
        everything = self.space.enumerate(100_000)
        for i in range(50):
            if everything is None:
                self.offer(self.space.from_uniform(rng.random((2000, len(self.space)))))
            elif i * 2000 < len(everything):
                self.offer(everything[i * 2000 : (i + 1) * 2000])
            if self.elite:
                return
        if self._allow is None or (self.any_taken and everything is not None):
            raise SpaceExhausted("Every allowed setting has been tried. Widen the space, or pass repeats=True.")
        raise ValueError("The allow= rule refused every setting tried. Loosen it, or narrow the space.")


def mutate(space: Space, parents: np.ndarray, count: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    d = len(space)
    rows = parents[rng.integers(len(parents), size=count)]
    fresh = rng.random((count, d))
    change = rng.random((count, d)) < rng.random((count, 1)) ** 2
    change[np.arange(count), rng.integers(d, size=count)] = True
    sizes = np.array([kind.size or np.inf for kind in space.parameters.values()])
    sd = np.maximum(scale * 10 ** rng.uniform(-1, 0, (count, 1)), 0.7 / sizes)
    moved = rows + sd * rng.standard_normal((count, d))
    levels = np.where(space.categorical, sizes, 1)
    fresh = np.where(space.categorical, np.floor(fresh * levels), fresh)
    rows = np.where(change, np.where(space.categorical, fresh, moved), rows)
    return space.snap(np.where(np.isnan(rows), fresh, rows))
