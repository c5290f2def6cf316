"""The proposer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.search.acquisition import UCB, log_expected_improvement
from ridgewalk.search.candidates import Pool, mutate
from ridgewalk.search.history import History
from ridgewalk.space import Space
from ridgewalk.surrogate.model import Model
from ridgewalk.trial import State, Trial


class Proposal(NamedTuple):
    params: dict[str, Any]
    memo: Any


class Proposer:
    def __init__(
        self,
        space: Space,
        goal: Goal,
        *,
        seed: int,
        allow: Callable[[dict[str, Any]], bool] | None = None,
        repeats: bool = False,
        acquisition: UCB | None = None,
    ) -> None:
        self.space, self.goal, self.seed = space, goal, seed
        self.allow, self.repeats, self.acquisition = allow, repeats, acquisition
        self._history = History(space, goal)

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(rows), np.where(self.space.categorical, -1.0, 0.5), rows)

    def _search(self, trials: Sequence[Trial], number: int, fixed: Mapping[str, Any]) -> tuple[Pool, Any]:
        space, history = self.space, self._history
        history.update(trials)
        rng = np.random.default_rng([self.seed, number])
        done = np.flatnonzero(history.having(State.COMPLETE, State.STOPPED) & np.isfinite(history.values[:, 0]))[-200:]
        if len(done) < 5:
            pool = Pool(space, history, self.allow, self.repeats, fixed, lambda rows: rng.random(len(rows)))
            pool.offer(space.from_uniform(rng.random((20, len(space)))))
            pool.ensure(rng)
            return pool, None
        y = history.values[done, 0] * next(iter(self.goal.signs.values()))
        start = next((trial.memo for trial in reversed(trials) if trial.memo), None)
        model = Model.fit(self._inputs(history.rows[done]), space.categorical, y, start)
        process = model.believing(self._inputs(history.rows[history.having(State.RUNNING, State.FAILED)][-100:]))

        def score(rows: np.ndarray) -> np.ndarray:
            return log_expected_improvement(*process.predict(self._inputs(rows)), process.y.min())

        pool = Pool(space, history, self.allow, self.repeats, fixed, score)
        best = history.rows[done[np.argsort(y)[:4]]]
        pool.offer(np.vstack([space.from_uniform(rng.random((200, len(space)))), mutate(space, best, 200, 0.3, rng)]))
        pool.ensure(rng)
        for scale in (0.2, 0.05, 0.02):
            pool.offer(mutate(space, np.array([entry[1] for entry in pool.elite]), 100, scale, rng))
        return pool, model.thetas

    def propose(self, trials: Sequence[Trial], number: int, fixed: Mapping[str, Any] | None = None) -> Proposal:
        pool, memo = self._search(trials, number, fixed or {})
        return Proposal(pool.elite[0][2], memo)

    def promising(self, trials: Sequence[Trial], n: int) -> list[dict[str, Any]]:
        return [entry[2] for entry in self._search(trials, len(trials), {})[0].elite[:n]]
