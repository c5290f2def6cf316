"""What a solver returns: the weights now, and what their errors need when it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ridgewalk.regression.extended import Array

# A combination is determined by the data if no more than this share of it lies outside their span.
_OUTSIDE = 1e-6


@dataclass(frozen=True)
class Unseen:
    """The directions of w that the data say nothing about: all but the span of `seen`."""

    means: Array  # (size,): what the intercept absorbs of each function.
    scale: Array  # (size,): multiplies a functional to give coordinates in which `seen` is orthonormal.
    seen: Array  # (size, rank)
    variance: float  # The penalty's prior variance there; infinite with no penalty.

    def lift(self, coordinates: Array) -> Array:
        """Return the weights (size, m) that have these coordinates."""
        weights = coordinates * self.scale[:, None]
        weights[0] -= self.means @ weights
        return np.asarray(weights)

    def variance_of(self, outside: Array, whole: Array) -> Array:
        """Return the variance of functionals, given their squared length in all and outside the span."""
        if np.isfinite(self.variance):
            return outside * self.variance
        return np.where(outside > _OUTSIDE**2 * whole, np.inf, 0.0)

    def added_variance(self, functionals: Array) -> Array:
        """Return the variance that the data leave open in each row of functionals (m, size)."""
        coordinates = (functionals - functionals[:, :1] * self.means) * self.scale
        outside = coordinates - (coordinates @ self.seen) @ self.seen.T
        return self.variance_of((outside**2).sum(axis=1), ((functionals * self.scale) ** 2).sum(axis=1))


@dataclass(frozen=True)
class DirectSolution:
    """The weights (size, targets), whose covariance is σ² root rootᵀ, plus what is unseen."""

    weights: Array
    root: Array
    inflation: float  # The largest variance inflation factor, a measure of the Gram matrix's conditioning.
    unseen: Unseen | None = None
    ridge: Array | None = None  # alpha × d

    @property
    def undetermined(self) -> bool:
        return self.unseen is not None and not np.isfinite(self.unseen.variance)

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @property
    def sketch(self) -> Array:
        """A matrix whose combinations of rows are about as long as those of `root`."""
        return self.root

    def step(self, pull: Array) -> Array:
        """Return root rootᵀ pull."""
        return np.asarray(self.root @ (self.root.T @ pull))


@dataclass(frozen=True)
class TriangleSolution:
    """The same for a large triangle of full rank. Its inverse, `root`, costs as much as the solve again."""

    weights: Array
    upper: Array
    sketch: Array
    inflation: float  # From the sketch, so within a factor of about 3.
    ridge: Array | None = None
    unseen = None
    undetermined = False

    @cached_property
    def root(self) -> Array:
        return np.asarray(lapack.dtrtri(self.upper)[0])

    @property
    def rank(self) -> int:
        return len(self.upper)

    def step(self, pull: Array) -> Array:
        return np.asarray(lapack.dpotrs(self.upper, pull)[0])


@dataclass(frozen=True)
class DualSolution:
    """The same for more functions than rows. The errors need another solve, several times as costly."""

    weights: Array
    squares: Array
    rank: int
    undetermined: bool
    solve_again: Callable[[], "DirectSolution | TriangleSolution"]

    @cached_property
    def whole(self) -> "DirectSolution | TriangleSolution":
        return self.solve_again()

    @property
    def root(self) -> Array:
        return self.whole.root

    @property
    def unseen(self) -> Unseen | None:
        return self.whole.unseen


Solution = DirectSolution | TriangleSolution | DualSolution
