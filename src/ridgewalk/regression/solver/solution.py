"""What a solver returns: the weights, and the means to compute their covariance on demand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ridgewalk.regression.extended import Array

# A combination is determined by the data if no more than this share of it lies outside their span.
_OUTSIDE = 1e-6


@dataclass(frozen=True)
class NullSpace:
    """The directions of w that the data do not determine, which are those orthogonal to `row_space`."""

    means: Array  # (size,): what the intercept absorbs of each function.
    scale: Array  # (size,): multiplies a functional to give coordinates in which `row_space` is orthonormal.
    row_space: Array  # (size, rank)
    variance: float  # The penalty's prior variance there; infinite with no penalty.

    def lift(self, coordinates: Array) -> Array:
        """Return the weights (size, m) that have these coordinates."""
        weights = coordinates * self.scale[:, None]
        weights[0] -= self.means @ weights
        return np.asarray(weights)

    def spanning_weights(self) -> Array:
        """Return weights (size, size) that span the null space, and whose covariance is its projector."""
        return self.lift(np.eye(len(self.scale)) - self.row_space @ self.row_space.T)

    def variance_of(self, outside: Array, whole: Array) -> Array:
        """Return the variance of functionals, given their squared length in all and outside the span."""
        if np.isfinite(self.variance):
            return outside * self.variance
        return np.where(outside > _OUTSIDE**2 * whole, np.inf, 0.0)

    def added_variance(self, functionals: Array) -> Array:
        """Return the variance that the data leave open in each row of functionals (m, size)."""
        coordinates = (functionals - functionals[:, :1] * self.means) * self.scale
        outside = coordinates - (coordinates @ self.row_space) @ self.row_space.T
        return self.variance_of((outside**2).sum(axis=1), ((functionals * self.scale) ** 2).sum(axis=1))


@dataclass(frozen=True)
class Solution:
    """The weights (size, targets), whose covariance is σ² root rootᵀ, plus that of the null space.

    A solver gives either `root` itself, the triangle `upper` whose inverse it is, or a way to `solve_again`
    for it. The last two cost at least as much as the solve, so they are deferred until `root` is read.
    """

    weights: Array
    rank: int
    inflation: float = 1.0  # The largest variance inflation factor, a measure of conditioning.
    # This is `root`, or `root` times a few random vectors.
    sketch: Array = field(default_factory=lambda: np.empty(0))
    upper: Array | None = None
    solve_again: Callable[[], "Solution"] | None = None
    outside: NullSpace | None = None
    undetermined: bool = False
    ridge: Array | None = None  # alpha × d
    # The residual squares, if the solver knows them better than the factor does.
    squares: Array | None = None

    @cached_property
    def _again(self) -> "Solution | None":
        return self.solve_again() if self.solve_again else None

    @property
    def complete(self) -> "Solution":
        """The solution by a route that also gives the errors."""
        return self._again or self

    @cached_property
    def root(self) -> Array:
        upper = self.complete.upper
        return self.complete.sketch if upper is None else np.asarray(lapack.dtrtri(upper)[0])

    @property
    def null_space(self) -> NullSpace | None:
        return self.complete.outside

    def step(self, gradient: Array) -> Array:
        """Return root rootᵀ gradient."""
        if self.upper is None:
            return np.asarray(self.root @ (self.root.T @ gradient))
        return np.asarray(lapack.dpotrs(self.upper, gradient)[0])
