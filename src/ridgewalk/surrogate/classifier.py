"""Where trials fail: a Gaussian process classifier that allows for random failures.

A trial at x works if the latent process f(x) is positive, unless it fails at random, which happens with the
probability `rate`. Expectation propagation (EP) replaces each label's likelihood by a Gaussian
*site*, held as its precision and its precision times its mean (Rasmussen & Williams, section 3.6).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import log_ndtr

from ridgewalk.surrogate.kernel import Covariance, Kernel
from ridgewalk.surrogate.prior import Prior

# A few labels cannot fit hyperparameters, so these stay at their means. They give a plane with some
# curvature.
SHAPE = Prior(
    length=(-0.3, 1.0), matern=(-0.7, 1.0), constant=(-0.7, 1.0), linear=(0.0, 1.0), waves=(-9.0, 1.0),
    levels=(-1.0, 1.0), noise=(-9.0, 1.0),
)  # fmt: skip
# The prior mean of the latent function is positive, because most settings work.
PRIOR_MEAN = 0.5
# The prior of the random failure rate is given as pseudo-counts of random failures and of other trials.
PRIOR_FAILURES, PRIOR_TRIALS = 0.5, 10.0
SWEEPS, DAMPING = 30, 0.5


class Classifier:
    """A setting works where a latent process is positive, except for failures that strike at random.

    It is fitted by parallel EP, which updates all sites at once. Laplace's approximation would be simpler,
    but is far too uncertain near a sharp boundary.
    """

    def __init__(self, kernel: Kernel, worked: np.ndarray, active: float) -> None:
        self._covariance = Covariance(kernel, SHAPE.over(kernel, active).mean)
        sign = np.where(worked, 1.0, -1.0)
        precision, precision_mean = np.zeros(len(sign)), np.zeros(len(sign))
        rate = PRIOR_FAILURES / PRIOR_TRIALS
        mean, variance = self._condition(precision, precision_mean)
        for _ in range(SWEEPS):
            # The cavity distribution is what the other labels say about each point.
            cavity_variance = variance / np.maximum(1 - variance * precision, 1e-9)
            cavity_mean = cavity_variance * (mean / variance - precision_mean)
            sd = np.sqrt(cavity_variance)
            z = sign * (cavity_mean + PRIOR_MEAN) / sd
            floor = np.where(worked, -np.inf, math.log(rate / (1 - rate)))
            log_chance = np.logaddexp(log_ndtr(z), floor)
            ratio = np.exp(-0.5 * z * z - log_chance) / math.sqrt(2 * math.pi)
            # A likely random failure would widen the posterior, which a Gaussian site cannot do.
            shrink = np.clip(ratio * (ratio + z), 0, 0.999)
            target = shrink / (1 - shrink) / cavity_variance
            precision_mean += DAMPING * (
                target * cavity_mean + sign * ratio / sd / (1 - shrink) - precision_mean
            )
            precision += DAMPING * (target - precision)
            mean, variance = self._condition(precision, precision_mean)
            random_failures = np.exp(floor + log_ndtr(-z) - log_chance - math.log(1 / (1 - rate))).sum()
            rate = (random_failures + PRIOR_FAILURES) / (random_failures + worked.sum() + PRIOR_TRIALS)
        self.random_failure_rate = float(rate)

    def _condition(self, precision: np.ndarray, precision_mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Condition on the sites, and return the latent mean and variance at the points (eq. 3.68)."""
        matrix, root = self._covariance.matrix, np.sqrt(precision)
        chol = dpotrf(np.eye(len(root)) + root[:, None] * matrix * root, lower=True)[0]
        self._whiten = dtrtri(chol, lower=True)[0] * root
        self._weights = precision_mean - self._whiten.T @ (self._whiten @ (matrix @ precision_mean))
        return self._latent(matrix, matrix.diagonal())

    def _latent(self, cross: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        whitened = cross @ self._whiten.T
        variance = prior - np.einsum("ij,ij->i", whitened, whitened)
        return cross @ self._weights, np.maximum(variance, 1e-9 * prior)

    def log_chance(self, x: np.ndarray) -> np.ndarray:
        """Return the log probability that each point, shape (m, d), lies outside the failing regions."""
        mean, variance = self._latent(*self._covariance.cross(x))
        return np.asarray(log_ndtr((mean + PRIOR_MEAN) / np.sqrt(variance)))
