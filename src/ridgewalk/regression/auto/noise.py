"""The noise model: the variance at each level of the curve, and which rows are gross errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate, Component
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.problem import NOISE_FLOOR, Problem
from ridgewalk.regression.extended import Array
from ridgewalk.regression.response import (
    VarianceFunction,
    calibration,
    homoscedastic_errors,
    variance_function,
)

LEAST_ERROR = 10 * NOISE_FLOOR**0.5


@dataclass(frozen=True, eq=False)
class Noise:
    """The noise model of each row of Y, (n, targets), which is on the fitted scale."""

    catalog: Catalog
    Y: Array
    aside: Array
    doubtful: Array  # The rows that some likely hypothesis has called gross errors.
    variances: Array  # Each is relative to the variance that the row's weight implies.
    function: VarianceFunction | None = None
    label_variance: float = 1.0
    targets: Array | float = 1.0  # Scales each standardized target down, until all have the same noise.
    # The steps and peaks that were found to be signal rather than noise.
    features: tuple[Component, ...] = ()

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.catalog.weights / self.variances)

    @cached_property
    def units(self) -> tuple[Array, Array]:
        """The mean and the unit of each target."""
        kept, weights = self.Y[~self.aside], self.catalog.weights[~self.aside]
        mean = np.average(kept, axis=0, weights=weights)
        spread = np.sqrt(np.average((kept - mean) ** 2, axis=0, weights=weights))
        return mean, np.where(np.ptp(kept, axis=0) > 0, spread, 1.0) * self.targets

    @cached_property
    def problem(self) -> Problem:
        catalog, (mean, spread) = self.catalog, self.units
        codes = None if catalog.absorbed is None else catalog.data.X[:, catalog.absorbed].astype(int)
        Y = np.ascontiguousarray(((self.Y - mean) / spread).T)
        return Problem(Y, self.weights * ~self.aside, codes, self.label_variance)

    @property
    def _given(self) -> bool:
        """Whether the weights are final: yerr has set them, or several targets must share them."""
        return self.catalog.data.absolute or self.Y.shape[1] > 1

    def level(self, model: Candidate) -> Array:
        """Return each row's leave-one-out prediction, in the units of Y."""
        return np.asarray(self.units[0] + self.units[1] * model.left_out.level)

    def curve(self, model: Candidate) -> Array:
        """Return the fitted level of each row, in the units of Y."""
        return np.asarray(self.units[0] + self.units[1] * model.left_out.fitted)

    def homoscedastic_errors(self, model: Candidate) -> Array:
        return homoscedastic_errors(model.left_out, self.weights, ~self.aside, self.catalog.data)

    def revised(self, model: Candidate, aside: Array, *, reweigh: bool = True) -> "Noise":
        """Return what a model of these rows says of the noise, once the rows `aside` are gross errors."""
        rest = model.problem.with_label_variance(model.problem.Y - model.effect(model.terms))
        squares = model.residuals**2 @ (self.weights * ~aside) / len(aside)
        sizes = np.sqrt(squares + LEAST_ERROR**2) * self.targets
        found = replace(
            self,
            function=None,
            variances=np.ones(len(aside)),
            aside=aside,
            label_variance=rest.label_variance,
            targets=sizes / sizes.min(),
            features=tuple(model.of_kind("feature")),
        )
        if self._given or model.noise < LEAST_ERROR**2 or not reweigh:
            return found
        return found.weighted(self.along(model, ~aside), self.curve(model)[:, 0])

    def along(self, model: Candidate, rows: Array) -> VarianceFunction | None:
        """Return how the noise of these rows follows the model's curve, or None if it may be constant."""
        errors = model.left_out.standardized(self.weights)[:, 0] * np.sqrt(self.variances)
        return variance_function(self.curve(model)[rows, 0], errors[rows])

    def weighted(self, function: VarianceFunction | None, level: Array) -> "Noise":
        variances = function(level) if function else np.ones(len(level))
        return replace(self, function=function, variances=variances)

    def calibration(self, model: Candidate) -> VarianceFunction | None:
        """Return how the errors of left-out rows still depend on the level, over what the model expects."""
        if self._given or model.left_out.errors.std() < LEAST_ERROR:
            return None
        errors = model.left_out.standardized(self.weights)[~self.aside, 0] / model.noise**0.5
        return calibration(self.curve(model)[~self.aside, 0], errors)

    def agrees_with(self, other: "Noise") -> bool:
        return (
            np.array_equal(self.aside, other.aside)
            and self.features == other.features
            and (self.function is None) == (other.function is None)
            and 0.5 < self.label_variance / other.label_variance < 2
            and np.abs(np.log2(self.targets / other.targets)).max() < 1
        )
