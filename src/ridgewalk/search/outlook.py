"""The joint prediction of a study's models: the losses of settings, and whether they are usable."""

from __future__ import annotations

import numpy as np

from ridgewalk.goal import Goal
from ridgewalk.search.estimate import Estimate
from ridgewalk.search.failures import classify
from ridgewalk.search.observations import Observations
from ridgewalk.space import Space

DRAWS = 64


class Outlook:
    """`models` has an estimate of each outcome, objectives first. With too few results it raises NoResult."""

    def __init__(self, space: Space, goal: Goal, observations: Observations) -> None:
        self._space, self._observations = space, observations
        self.models = [Estimate(space, goal, observations, outcome) for outcome in goal.outcomes]
        self._classifier = classify(space, observations)

    def losses(self, rows: np.ndarray) -> np.ndarray:
        """Return the objectives' losses at their expected values, shape (m, k)."""
        objectives = self.models[: self._observations.objectives]
        return self._observations.losses(np.column_stack([model.mean(rows) for model in objectives]))

    def draws(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return draws of the losses, (m, draws, k), the chance of being usable, and noise's share, (m,)."""
        count = self._observations.objectives
        draws, noisy = zip(*(model.draws(rows, DRAWS) for model in self.models), strict=True)
        # The outcomes are taken as independent, so each has its draws in an order of its own.
        orders = (np.random.default_rng(index).permutation(DRAWS) for index in range(len(draws)))
        values = np.stack([own[:, order] for own, order in zip(draws, orders, strict=True)], axis=-1)
        low, high = self._observations.bounds
        usable = ((low <= values) & (values <= high)).all(axis=-1) * 1.0
        if self._classifier is not None:
            # The search does not go where a trial is likelier to fail than to work.
            chance = np.exp(self._classifier.log_chance(self._space.inputs.of(rows)))
            usable *= np.where(chance > 0.5, chance, 0)[:, None]
        return self._observations.losses(values), usable, np.min(noisy[:count], axis=0)
