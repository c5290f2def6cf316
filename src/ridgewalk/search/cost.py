"""The model of a trial's cost, for cost-aware acquisition.

The log of the cost has a Gaussian process of its own. The search then maximizes the expected improvement per
unit of cost (Snoek et al. 2012), to a power that falls to 0 as the budget is spent (Lee et al. 2020):
cheap trials map the space early, and the last ones go where the best result is, whatever they cost.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgewalk.search.history import History
from ridgewalk.search.pool import Score
from ridgewalk.search.region import mean_active
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.prior import Prior
from ridgewalk.surrogate.process import GaussianProcess
from ridgewalk.trial import State

# A cost is mostly a product of sizes, so its log is nearly linear. Timings are noisy.
PRIOR = Prior(length=(-0.3, 0.7), matern=(-1.5, 1.5), linear=(0.0, 1.5), noise=(-5.0, 2.0))
# The exponent of the cost at the start. It is above 1 because a trial also informs the model, whatever it
# gains.
COST_EXPONENT = 2.0
# A trial that costs nothing is taken to cost this share of the largest cost, so that its log is finite.
FREE = 1e-4
# A rough model will do, so it learns from few of the latest costs, and takes few steps from the prior.
MAX_COSTS, NEWTON_STEPS = 100, 3


@dataclass(frozen=True, slots=True)
class CostModel:
    """A model of the standardized log cost, its standard deviation, and its weight in a score."""

    process: GaussianProcess
    scale: float
    weight: float

    @classmethod
    def of(cls, history: History, budget_left: float) -> CostModel | None:
        """Return the model for this share of the budget left, or None if no costs are known to differ."""
        # A stopped trial's cost says little of what the whole would have been.
        known = np.flatnonzero(history.having(State.COMPLETE) & np.isfinite(history.costs))[-MAX_COSTS:]
        rows, costs = history.rows[known], history.costs[known]
        if not len(costs) or not (logs := np.log(np.maximum(costs / (costs.max() or 1), FREE))).std():
            return None
        kernel = Kernel(history.inputs.of(rows), history.inputs)
        hyperprior = PRIOR.over(kernel, mean_active(rows))
        process = GaussianProcess(kernel, hyperprior, hyperprior.mean, (logs - logs.mean()) / logs.std())
        return cls(process.improved(NEWTON_STEPS), logs.std(), COST_EXPONENT * budget_left)

    def log_cost(self, rows: np.ndarray) -> np.ndarray:
        """Return the expected log cost of rows of codes, less that of a typical trial."""
        return np.asarray(self.scale * self.process.mean(self.process.kernel.inputs.of(rows)))

    def per_unit_cost(self, score: Score) -> Score:
        """Return a log score of rows of codes, less their weighted log cost."""
        return lambda rows: score(rows) - self.weight * self.log_cost(rows)
