"""The covariance of a mixed space: a Matérn 5/2 term, simple trends and noise.

Its hyperparameters, theta, are logs: a length for each input, then the variance of the Matérn term,
of each trend in TRENDS, and of the noise. An ordered input spans about [0, 1]; a category is a label.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg.blas import dgemm

# Each trend is a group of features whose weights share one variance. A bowl is the sum of the squares.
TRENDS = "constant", "linear", "bowl", "squares", "products", "waves", "levels"
# Past this, the products of pairs outnumber the trials that could tell them apart.
MAX_PRODUCT_INPUTS = 16
# Cosines of 3 to 6 half periods over an input's range; the quadratic covers the slower ones.
WAVES = range(3, 7)
# A main effect is a sum of Legendre polynomials, which allow most at the ends of a range, as settings do.
DEGREES = np.arange(1, 11)
_DEGREE_WEIGHTS = np.sqrt(2 * DEGREES + 1) * DEGREES**-1.5


class Embedding(NamedTuple):
    """Points as the Matérn term measures them, and as the trends weigh them."""

    coordinates: np.ndarray
    features: np.ndarray


class Kernel:
    """What the covariance of the points x, shape (n, d), needs that does not depend on theta.

    With `main_effects`, each ordered input has a curve of its own, as one more trend ahead of "levels".
    """

    def __init__(self, x: np.ndarray, categorical: np.ndarray, *, main_effects: bool = False) -> None:
        self.x, self.categorical = x, categorical
        self.ordered = np.flatnonzero(~categorical)
        d, p = len(categorical), len(self.ordered)
        # Only the levels that were seen get a column, so a choice of thousands costs nothing.
        levels = [(c, level) for c in np.flatnonzero(categorical) for level in sorted(set(x[:, c].tolist()))]
        self._level_column = np.array([column for column, _ in levels], dtype=int)
        self._level = np.array([level for _, level in levels])
        self._pairs = np.nonzero(np.tri(p if p <= MAX_PRODUCT_INPUTS else 0, k=-1))
        pairs = len(self._pairs[0])
        self.main_effects = p if main_effects else 0
        widths = [1, p, min(p, 1), p, pairs, p * len(WAVES), *[len(DEGREES)] * self.main_effects, len(levels)]
        self.dense_features = sum(widths[:-1])
        self.input_of = np.concatenate([self.ordered, self._level_column])
        self.trend_of = np.repeat(np.arange(len(widths)), widths)
        self.sum_by_input = (self.input_of[:, None] == np.arange(d)).astype(float)
        self.sum_by_trend = np.eye(len(widths))[self.trend_of]
        # So that a trend's variance means the same however many inputs there are.
        self.trend_scale = 1 / np.maximum([1, p, p, p, pairs, p, *[p] * self.main_effects, d - p], 1)
        self.points = self.embed(x)

    def embed(self, x: np.ndarray) -> Embedding:
        """Return the coordinates and features of any points, shape (m, d)."""
        centred = x[:, self.ordered] - 0.5
        hot = x[:, self._level_column] == self._level
        # Legendre polynomials, of mean 0 and variance 1 on [0, 1].
        linear = centred * math.sqrt(12)
        squares = (linear * linear - 1) * math.sqrt(1.25)
        bowl = squares.sum(axis=1, keepdims=True)[:, : len(self.ordered)]
        products = linear[:, self._pairs[0]] * linear[:, self._pairs[1]]
        # Chebyshev's recurrence gives cos(kπx) for one call of cos.
        twice = 2 * np.cos(np.pi * (centred + 0.5))
        cosines = [np.ones_like(twice), twice / 2]
        while len(cosines) < WAVES.stop:
            cosines.append(twice * cosines[-1] - cosines[-2])
        waves = (cosines[k] * (WAVES.start / k) for k in WAVES)
        features = [np.ones((len(x), 1)), linear, bowl, squares, products, *waves, hot]
        if self.main_effects:
            curves = legvander(np.clip(2 * centred, -1, 1), DEGREES[-1])[..., 1:] * _DEGREE_WEIGHTS
            features.insert(-1, curves.reshape(len(x), self.main_effects * len(DEGREES)))
        # Any two levels are one unit apart.
        coordinates = [centred, hot * math.sqrt(0.5)]
        return Embedding(np.concatenate(coordinates, axis=1), np.concatenate(features, axis=1))


def matern(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return k = (1 + r + r²/3)·exp(-r) and -6 dk/d(r²), given r², which is overwritten."""
    r = np.sqrt(np.maximum(squared, 0.0, out=squared), out=squared)
    # In place, since fresh arrays of this size cost as much as the arithmetic.
    slope = -r
    np.exp(slope, out=slope)
    term = r * slope
    slope += term
    r *= term
    r *= 1 / 3
    r += slope
    return r, slope


def gaussian(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `matern` does, for the Matérn's infinitely smooth limit, k = exp(-r²/10)."""
    values = np.exp(-0.1 * np.maximum(squared, 0.0))
    return values, 0.6 * values


class Covariance:
    """A kernel at one theta. `matrix`, shape (n, n), is that of the kernel's points, noise included."""

    def __init__(self, kernel: Kernel, theta: np.ndarray, *, smooth: bool = False) -> None:
        self._kernel, self._shape = kernel, gaussian if smooth else matern
        d = len(kernel.categorical)
        stretch, variances = math.sqrt(5) * np.exp(-theta[:d]), np.exp(theta[d:])
        self._amplitude, self.noise = float(variances[0]), float(variances[-1])
        self._trend_variances = variances[1:-1] * kernel.trend_scale
        self._weights = self._trend_variances[kernel.trend_of]
        self._weighted = kernel.points.features * self._weights
        self._category_stretch = stretch[kernel.categorical]
        self._stretch = stretch[kernel.input_of]
        self._z = kernel.points.coordinates * self._stretch
        self._norms = np.einsum("ij,ij->i", self._z, self._z)
        self.matrix, self._slope = self._against_points(self._z, self._norms, kernel.points.features)
        self.matrix.flat[:: len(self.matrix) + 1] += self.noise

    def _against_points(
        self, z: np.ndarray, norms: np.ndarray, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        squared = z @ (-2 * self._z.T)
        squared += norms[:, None]
        squared += self._norms
        matrix, slope = self._shape(squared)
        # amplitude · matrix + features · weightedᵀ, in one pass.
        total = dgemm(1.0, self._weighted.T, features.T, self._amplitude, matrix.T, trans_a=1, overwrite_c=1)
        return total.T, slope

    def cross(self, x: np.ndarray | Embedding) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance of m new points with the kernel's, (m, n), and their own variance, (m,)."""
        coordinates, features = x if isinstance(x, Embedding) else self._kernel.embed(x)
        z = coordinates * self._stretch
        # An unseen level has no column, but its share of the norm and of the variance is known.
        ordered, dense = z[:, : len(self._kernel.ordered)], self._kernel.dense_features
        categories = self._category_stretch
        norms = np.einsum("ij,ij->i", ordered, ordered) + 0.5 * (categories @ categories)
        variance = features[:, :dense] ** 2 @ self._weights[:dense]
        variance += self._amplitude + self._trend_variances[-1] * len(categories)
        return self._against_points(z, norms, features)[0], variance

    def derivatives(
        self, y: np.ndarray, alpha: np.ndarray, inverse: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return dK·alpha, (n, t), and tr(K⁻¹ dK), (t,), for each of the t hyperparameters.

        `alpha` is K⁻¹y. No dK is formed: expanding (a - b)² turns all of them into a few matrix products.
        """
        kernel, z, slope = self._kernel, self._z, self._slope
        features, zz, a = kernel.points.features, z * z, alpha[:, None]
        product = inverse * slope
        by_input = kernel.sum_by_input * (self._amplitude / 3)
        lengths = (zz * (slope @ a) - 2 * z * (slope @ (z * a)) + slope @ (zz * a)) @ by_input
        length_traces = 2 * (product.sum(axis=1) @ zz - np.einsum("ij,ij->j", z, product @ z)) @ by_input
        trends = (self._weighted * (alpha @ features)) @ kernel.sum_by_trend
        trend_traces = np.einsum("ij,ij->j", self._weighted, inverse @ features) @ kernel.sum_by_trend
        noise, noise_trace = self.noise * alpha, self.noise * inverse.trace()
        # The terms add up to K, so the Matérn term is what the others leave.
        rest, rest_trace = y - trends.sum(axis=1) - noise, len(y) - trend_traces.sum() - noise_trace
        return (
            np.column_stack([lengths, rest, trends, noise]),
            np.concatenate([length_traces, [rest_trace], trend_traces, [noise_trace]]),
        )
