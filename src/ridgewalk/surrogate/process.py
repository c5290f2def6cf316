"""The Gaussian process."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dposv, dpotrf, dpotrs, dtrtri

from ridgewalk.surrogate.kernel import Covariance, Kernel

MAX_STEP = 1.5
TOLERANCE = 0.05


class Process:
    def __init__(self, kernel: Kernel, theta: np.ndarray, y: np.ndarray) -> None:
        self.kernel, self.y = kernel, y
        while True:
            self.covariance = Covariance(kernel, theta)
            self._chol, failed = dpotrf(self.covariance.matrix.T, lower=True, overwrite_a=True)
            if not failed:
                break
            theta = np.append(theta[:-1], theta[-1] + 2)
        self.theta = theta
        self._alpha = dpotrs(self._chol, y, lower=True)[0]
        self._standard = (theta - kernel.prior_mean) / kernel.prior_sd
        self.loss = float(
            0.5 * (y @ self._alpha + self._standard @ self._standard) + np.log(self._chol.diagonal()).sum()
        )

    @cached_property
    def _root(self) -> np.ndarray:
        return np.asarray(dtrtri(self._chol, lower=True)[0])

    def slope_and_curvature(self) -> tuple[np.ndarray, np.ndarray]:
        root = self._root
        applied, traces = self.covariance.derivatives(self._alpha, root.T @ root, self.y)
        gradient = 0.5 * (traces - self._alpha @ applied) + self._standard / self.kernel.prior_sd
        whitened = root @ applied
        return gradient, 0.5 * whitened.T @ whitened + np.diag(self.kernel.prior_sd**-2.0)

    def improved(self, steps: int) -> Process:
        best = self
        low, high = self.kernel.lowest, self.kernel.highest
        for _ in range(steps):
            gradient, curvature = best.slope_and_curvature()
            pinned = ((best.theta <= low) & (gradient > 0)) | ((best.theta >= high) & (gradient < 0))
            curvature.flat[:: len(gradient) + 1] += 1e9 * pinned
            step = -dposv(curvature, gradient)[1]
            if not -0.5 * gradient @ step > TOLERANCE:
                break
            step *= min(1.0, MAX_STEP / np.abs(step).max())
            for fraction in (1.0, 0.3):
                moved = Process(self.kernel, np.clip(best.theta + fraction * step, low, high), self.y)
                if moved.loss < best.loss:
                    best = moved
                    break
            else:
                break
        return best

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cross, prior = self.covariance.cross(x)
        mean = cross @ self._alpha
        whitened = dtrmm(1.0, self._root, cross.T, lower=True, overwrite_b=True)
        variance = prior - np.einsum("ij,ij->j", whitened, whitened)
        return mean, np.sqrt(np.maximum(variance, 1e-14 * prior))
