"""The rows on which terms are compared, with the intercept and any very large factor absorbed.

M is the residual-maker matrix of those two, as in the Frisch-Waugh-Lovell theorem, with the factor as a
random effect. With W the weights, WM is symmetric, and the rest of a model is fitted to the Gram matrix
BᵀWMB. A thousand labels then cost only one sum by label.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ridgewalk.regression.criteria import profiled_deviance
from ridgewalk.regression.extended import Array

# A Gram matrix cannot show noise below about this share of the variance of y.
NOISE_FLOOR = 1e-12


@dataclass(frozen=True, eq=False)
class Problem:
    """Y is (targets, n), standardized. A row that is set aside has weight zero."""

    Y: Array
    weights: Array
    codes: Array | None = None  # The label of each row, in the factor that is taken out.
    label_variance: float = 1.0  # The variance of a label's effect, relative to that of the noise.

    @cached_property
    def dof(self) -> int:
        return int(np.count_nonzero(self.weights)) - 1

    @cached_property
    def _effect_variance(self) -> Array:
        """The posterior variance of each label's effect, over that of the noise."""
        totals = np.empty(0) if self.codes is None else np.bincount(self.codes, self.weights)
        return np.asarray(1 / (1 / self.label_variance + totals))

    def _less_labels(self, values: Array) -> Array:
        if self.codes is None:
            return values
        sums = np.array([np.bincount(self.codes, row * self.weights) for row in values])
        effects = sums.reshape(-1, len(self._effect_variance)) * self._effect_variance
        return np.asarray(values - effects[:, self.codes])

    @cached_property
    def _ones(self) -> Array:
        return np.asarray(self._less_labels(np.ones((1, len(self.weights))))[0])

    def centred(self, values: Array) -> Array:
        """Apply M to each row of values (m, n)."""
        weighted = self._ones * self.weights
        means = (values @ weighted / weighted.sum())[:, None]
        return np.asarray(self._less_labels(values) - (means if self.codes is None else means * self._ones))

    @cached_property
    def variance(self) -> Array:
        """The posterior variance of the intercept and the labels at each row, for unit noise."""
        labels = 0.0 if self.codes is None else self._effect_variance[self.codes]
        return np.asarray(labels + self._ones**2 / (self._ones @ self.weights))

    @cached_property
    def log_determinant(self) -> float:
        """What the weights, the intercept and the labels add to each target's deviance."""
        labels = np.log(self.label_variance / self._effect_variance).sum()
        rows = np.log(self.weights[self.weights > 0]).sum()
        return float(labels + np.log(self._ones @ self.weights) - rows)

    @cached_property
    def WMY(self) -> Array:
        return np.asarray(self.centred(self.Y) * self.weights)

    @cached_property
    def squares(self) -> float:
        return float(np.vdot(self.WMY, self.Y) + NOISE_FLOOR * self.Y.size)

    def with_label_variance(self, rest: Array) -> Self:
        """Return the problem with the label variance that REML gives to what other terms leave of Y."""
        if self.codes is None:
            return self

        def deviance(variance: float) -> float:
            trial = replace(self, Y=rest, label_variance=variance)
            return float(profiled_deviance(np.array([trial.squares]), trial.log_determinant, self.dof))

        return replace(self, label_variance=float(min(np.logspace(-4, 8, 49), key=deviance)))
