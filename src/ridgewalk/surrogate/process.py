"""The Gaussian process: its posterior, and the fit of its hyperparameters.

K is the covariance of the n results, noise included, and alpha = K⁻¹(y - prior mean). Predictions follow
algorithm 2.1 of Rasmussen & Williams. The hyperparameters theta are set to their posterior mode.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dposv, dpotrf, dpotrs, dtrtri

from ridgewalk.surrogate.kernel import Covariance, Embedding, Kernel, Move
from ridgewalk.surrogate.prior import Hyperprior

# No hyperparameter moves by more than a factor of e^1.5 at once, since the quadratic model is poor beyond
# that.
MAX_STEP = 1.5
# A step that predicts a smaller gain in log posterior cannot change which point comes next.
TOLERANCE = 0.05

# A prior mean function, from inputs (m, d) to their expected values.
Mean = Callable[[np.ndarray], np.ndarray | float]


def _zero(x: np.ndarray) -> float:
    return 0.0


class GaussianProcess:
    """A process with a prior mean, by default zero, given the values y, shape (n,), at the kernel's points.

    `loss` is minus the log posterior of theta, up to a constant that depends on n alone.
    The last `exact` values are taken to have next to no noise.
    """

    def __init__(
        self,
        kernel: Kernel,
        hyperprior: Hyperprior,
        theta: np.ndarray,
        y: np.ndarray,
        mean: Mean | None = None,
        exact: int = 0,
    ) -> None:
        self.kernel, self.hyperprior, self.y = kernel, hyperprior, y
        self._mean = mean or _zero
        self._residuals = y - self._mean(kernel.x)
        while True:
            self.covariance = Covariance(kernel, theta)
            if exact:
                last = np.arange(len(y) - exact, len(y))
                self.covariance.matrix[last, last] -= 0.99 * self.covariance.noise
            self._chol, failed = dpotrf(self.covariance.matrix.T, lower=True, overwrite_a=True)
            if not failed:
                break
            # Points that are closer than rounding can resolve need more noise. With enough, K always factors.
            theta = np.append(theta[:-1], theta[-1] + 2)
        self.theta = theta
        self._alpha = dpotrs(self._chol, self._residuals, lower=True)[0]
        self._standard = (theta - hyperprior.mean) / hyperprior.sd
        misfit = self._residuals @ self._alpha + self._standard @ self._standard
        self.loss = float(0.5 * misfit + np.log(self._chol.diagonal()).sum())

    @cached_property
    def _root(self) -> np.ndarray:
        return np.asarray(dtrtri(self._chol, lower=True)[0])

    def gradient_and_hessian(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of the loss (Rasmussen & Williams, eq. 5.9), and an approximate Hessian.

        The approximation is the average information (Gilmour et al. 1995). It adds almost nothing to the cost
        of the gradient and is positive definite, so one or two steps do the work of dozens of L-BFGS steps.
        """
        root = self._root
        applied, traces = self.covariance.derivatives(self._residuals, self._alpha, root.T @ root)
        gradient = 0.5 * (traces - self._alpha @ applied) + self._standard / self.hyperprior.sd
        whitened = root @ applied
        return gradient, 0.5 * whitened.T @ whitened + np.diag(self.hyperprior.sd**-2.0)

    def improved(self, steps: int) -> GaussianProcess:
        """Return the process after at most this many Newton steps on theta."""
        best = self
        lowest, highest = self.hyperprior.lowest, self.hyperprior.highest
        for _ in range(steps):
            gradient, curvature = best.gradient_and_hessian()
            pinned = np.where(gradient > 0, best.theta <= lowest, best.theta >= highest)
            curvature.flat[:: len(gradient) + 1] += 1e9 * pinned
            step = -dposv(curvature, gradient)[1]
            if not TOLERANCE < -0.5 * gradient @ step < np.inf:
                break
            step *= min(1.0, MAX_STEP / np.abs(step).max())
            thetas = (np.clip(best.theta + fraction * step, lowest, highest) for fraction in (1.0, 0.3))
            for theta in thetas:
                moved = GaussianProcess(self.kernel, self.hyperprior, theta, self.y, self._mean)
                if moved.loss < best.loss:
                    best = moved
                    break
            else:
                break
        return best

    def predict(self, x: np.ndarray | Embedding) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of the function, without noise, at x, shape (m, d)."""
        cross, prior = self.covariance.cross(x)
        mean = self._prior_mean(x) + cross @ self._alpha
        whitened = dtrmm(1.0, self._root, cross.T, lower=True, overwrite_b=True)
        variance = prior - np.einsum("ij,ij->j", whitened, whitened)
        # The difference of two numbers near `prior` has no digits below this.
        return mean, np.sqrt(np.maximum(variance, 1e-14 * prior))

    def mean(self, x: np.ndarray | Embedding) -> np.ndarray:
        """Return the mean alone, which is cheaper."""
        return np.asarray(self._prior_mean(x) + self.covariance.cross(x)[0] @ self._alpha)

    def changes_from(self, start: Embedding) -> Callable[[Move], tuple[np.ndarray, np.ndarray]]:
        """Return a function from a move to the mean and deviation of its change, the prior mean aside."""
        covariances = self.covariance.changes_from(start)

        def change(move: Move) -> tuple[np.ndarray, np.ndarray]:
            cross, prior = covariances(move)
            whitened = dtrmm(1.0, self._root, cross.T, lower=True)
            variance = prior - np.einsum("ij,ij->j", whitened, whitened)
            return cross @ self._alpha, np.sqrt(np.maximum(variance, 0))

        return change

    def _prior_mean(self, x: np.ndarray | Embedding) -> np.ndarray | float:
        return self._mean(x.x if isinstance(x, Embedding) else x)

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Return K⁻¹ times other values at the kernel's points, shape (n, k)."""
        return np.asarray(dpotrs(self._chol, values, lower=True)[0])

    def left_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each value's mean and deviation, given the others (Rasmussen & Williams, eq. 5.12)."""
        precision = np.einsum("ij,ij->j", self._root, self._root)
        return self.y - self._alpha / precision, precision**-0.5

    def with_fantasies(self, x: np.ndarray) -> GaussianProcess:
        """Return the process conditioned on its own mean at x (the kriging believer).

        The mean stays the same, and the uncertainty at x vanishes.
        """
        if not len(x):
            return self
        kernel = self.kernel.at(np.vstack([self.kernel.x, x]))
        return GaussianProcess(
            kernel, self.hyperprior, self.theta, np.concatenate([self.y, self.mean(x)]), self._mean, len(x)
        )
