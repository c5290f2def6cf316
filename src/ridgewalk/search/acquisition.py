"""The acquisition function, which is a sum of logarithms.

score(x) = log EI(x) + log P(x works) + log P(x is within the limits) - the region's penalty

EI is the expected improvement (Jones, Schonlau & Welch 1998), or the expected hypervolume improvement for
several objectives. The probabilities make it the constrained form of Gardner et al. (2014). Running trials
enter as fantasies.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgewalk.search.hypervolume import HypervolumeImprovement
from ridgewalk.search.improvement import log_probability_between
from ridgewalk.search.losses import Distance, Loss
from ridgewalk.search.observations import Observations
from ridgewalk.search.region import Region, mean_active
from ridgewalk.search.related import Related
from ridgewalk.search.trust_region import TrustRegion
from ridgewalk.surrogate import model, transfer
from ridgewalk.surrogate.classifier import Classifier
from ridgewalk.surrogate.kernel import Kernel

# Expected improvement alone would accept many failures for one lucky success. Each recent failure beyond the
# random rate therefore cuts the risk that a proposal may take by this factor, however sure the classifier is.
RISK, MOST_RISK, RECENT, CAUTION = 0.2, 0.6, 12, 1e8
LOG_LIKELY = math.log(0.5)

Prediction = tuple[np.ndarray, np.ndarray]


class Acquisition:
    """The models of one region, and the score that they give to rows of codes.

    `starts` holds an earlier acquisition's `thetas`. With a `ucb_weight`, the score is that many
    standard deviations less the mean, in place of the log of the expected improvement. `pins` has the codes
    that every proposal must keep, and NaN elsewhere.
    """

    def __init__(
        self,
        region: Region,
        observations: Observations,
        classifier: Classifier | None,
        starts: Mapping[str, Any],
        *,
        noisy: bool,
        ucb_weight: float | None = None,
        pins: np.ndarray | None = None,
        related: Related | None = None,
    ) -> None:
        self._region, self._observations = region, observations
        self._noisy, self._ucb_weight = noisy, ucb_weight
        rows = observations.rows[region.results]
        self._related = related
        if related is not None:
            self._shift, self._scale = related.scaling(rows)
        self._kernel = Kernel(self._inputs(rows), region.space.inputs)
        self._active = mean_active(rows)
        self._models = self._fit(starts)
        self.thetas = {str(outcome): fitted.thetas for outcome, fitted in self._models.items()}
        self._limits = {
            outcome: fitted.warp.forward(observations.bounds[:, outcome])
            for outcome, fitted in self._models.items()
            if np.isfinite(observations.bounds[:, outcome]).any()
        }
        running = region.among(observations.running)
        self._classifier = classifier
        self._processes = {
            outcome: m.process.with_fantasies(self._inputs(running)) for outcome, m in self._models.items()
        }
        self._losses = [
            Loss(self._models[outcome].warp)
            if np.isnan(target)
            else Distance(self._models[outcome].warp, target)
            for outcome, target in enumerate(observations.targets)
        ]
        warped = self._incumbents(running, pins)
        self._incumbent_losses = np.column_stack(
            [loss.of(z) for loss, z in zip(self._losses, warped.T, strict=True)]
        )
        self._volume = (
            self._volume_gain() if observations.objectives > 1 and len(self._incumbent_losses) else None
        )

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        """Return the models' inputs: those of the region, then any predictions of related studies."""
        inputs = self._region.inputs(rows)
        if self._related is None:
            return inputs
        return np.hstack([inputs, (self._related.predict(rows) - self._shift) / self._scale])

    def _fit(self, starts: Mapping[str, Any]) -> dict[int, model.Model]:
        """Return a model of each outcome that has a result, by its column in the observations."""
        nearby = isinstance(self._region, TrustRegion)
        panel = model.experts(
            nearby=nearby, noisy=self._noisy, inputs=self._active, related=bool(self._related)
        )
        models = {}
        for outcome, y in enumerate(self._observations.values[self._region.results].T):
            known, kernel, experts = np.isfinite(y), self._kernel, panel
            if self._related is not None and outcome in self._related.columns:
                kernel, experts = transfer.informed(kernel, panel, self._related.columns[outcome])
            if known.any():
                models[outcome] = model.fit(
                    kernel if known.all() else kernel.at(kernel.x[known]),
                    y[known],
                    experts,
                    active=self._active,
                    start=starts.get(str(outcome)),
                )
        return models

    def _incumbents(self, running: np.ndarray, pins: np.ndarray | None) -> np.ndarray:
        """Return the warped objectives, (n, k), of feasible results, and as expected of running trials."""
        observations, results = self._observations, self._region.results
        objectives = [self._models[outcome] for outcome in range(observations.objectives)]
        # A result under other fixed values is not an incumbent, so it is predicted again under these.
        if pins is not None:
            rows = observations.rows[results]
            moved = self._inputs(self._region.space.deactivate(np.where(np.isnan(pins), rows, pins)))
            seen = np.column_stack([m.process.mean(moved) for m in objectives])
        elif self._noisy:  # The best observation is partly luck.
            seen = np.column_stack([m.process.mean(self._kernel.x) for m in objectives])
        else:
            seen = np.column_stack([m.process.y for m in objectives])
        seen = seen[observations.to_beat[results]]
        if not len(running):
            return np.asarray(seen)
        predictions = {
            outcome: m.process.predict(self._inputs(running)) for outcome, m in self._models.items()
        }
        expected = np.column_stack([predictions[outcome][0] for outcome in range(observations.objectives)])
        return np.vstack([seen, expected[self._log_usable(running, predictions) > LOG_LIKELY]])

    def _volume_gain(self) -> HypervolumeImprovement:
        count = self._observations.objectives
        worst = np.array([self._limits.get(outcome, (0, np.inf))[1] for outcome in range(count)])
        return HypervolumeImprovement(
            self._incumbent_losses,
            self._losses,
            np.where(np.isnan(self._observations.targets), worst, np.inf),
        )

    def _log_usable(self, rows: np.ndarray, predictions: Mapping[int, Prediction]) -> np.ndarray:
        """Return the log probability that a trial works and meets the limits, less a penalty for risk."""
        total = np.zeros(len(rows))
        for outcome, (low, high) in self._limits.items():
            total += log_probability_between(*predictions[outcome], low, high)
        if self._classifier is not None:
            chance = self._classifier.log_chance(self._region.space.inputs.of(rows))
            total += chance
            excused = RECENT * self._classifier.random_failure_rate
            risk = min(RISK ** (self._observations.ended_in_failure[-RECENT:].sum() - excused), MOST_RISK)
            total -= CAUTION * np.minimum(chance - math.log1p(-risk), 0) ** 2
        return total

    def _log_gain(self, predictions: Mapping[int, Prediction]) -> np.ndarray | float:
        if not len(self._incumbent_losses):  # Until a result is feasible, only feasibility counts.
            return 0.0
        if self._volume is not None:
            return self._volume.log_expected([predictions[j] for j in range(self._observations.objectives)])
        mean, sd = predictions[0]
        gain = self._losses[0].log_improvement(mean, sd, self._incumbent_losses.min())
        if self._noisy:  # Another noisy result at a well-known point teaches little (Huang et al. 2006).
            gain += np.log(-np.expm1(-0.5 * np.log1p(sd**2 / self._processes[0].covariance.noise)))
        return gain

    def _predict(self, inputs: np.ndarray) -> dict[int, Prediction]:
        return {outcome: process.predict(inputs) for outcome, process in self._processes.items()}

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return the score of each row, shape (m,)."""
        inputs = self._inputs(rows)
        predictions = self._predict(inputs)
        usable = self._log_usable(rows, predictions)
        if self._ucb_weight is not None:
            return np.asarray(usable + self._ucb_weight * predictions[0][1] - predictions[0][0])
        return np.asarray(usable + self._log_gain(predictions) - self._region.penalty(rows, inputs))

    def log_usable(self, rows: np.ndarray) -> np.ndarray:
        """Return the log of the chance that a trial at each row works and stays within the limits."""
        return self._log_usable(rows, self._predict(self._inputs(rows)))

    def chance_of_gain(self, row: np.ndarray) -> float:
        """Return the probability that a setting beats the best result on the first objective."""
        mean, sd = self._processes[0].predict(self._inputs(row[None]))
        return float(self._losses[0].chance(mean, sd, self._incumbent_losses[:, 0].min(initial=np.inf))[0])
