"""The covariance of a mixed space: a Matérn 5/2 term plus simple trends, with a prior on each weight."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

ORDERED_LENGTH = -1.5, 0.7
CATEGORY_LENGTH = 0.0, 0.7
MATERN = 0.0, 1.5
NOISE = -7.0, 3.0
TRENDS = {
    "constant": (-2.0, 1.0),
    "linear": (-2.0, 2.0),
    "bowl": (-2.0, 2.0),
    "squares": (-2.0, 2.0),
    "products": (-3.0, 2.0),
    "waves": (-3.0, 1.5),
    "levels": (-1.5, 1.5),
}
MAX_PRODUCT_DIMENSIONS = 16
WAVES = 4


class Embedding(NamedTuple):
    coordinates: np.ndarray
    features: np.ndarray


def matern(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r = np.sqrt(np.maximum(squared, 0.0, out=squared), out=squared)
    decay = np.exp(-r)
    slope = (1 + r) * decay
    r *= r
    r *= decay
    r *= 1 / 3
    r += slope
    return r, slope


class Kernel:
    def __init__(self, x: np.ndarray, categorical: np.ndarray) -> None:
        self.d = d = len(categorical)
        self._ordered = np.flatnonzero(~categorical)
        p = len(self._ordered)
        levels = [(c, v) for c in np.flatnonzero(categorical) for v in sorted(set(x[:, c].tolist()))]
        self._level_column = np.array([c for c, _ in levels], dtype=int)
        self._level_value = np.array([v for _, v in levels])
        self._categorical = np.flatnonzero(categorical)
        self._owner = np.concatenate([self._ordered, self._level_column])
        self._by_parameter = np.eye(d)[self._owner]
        self._pairs = np.nonzero(np.tri(p, k=-1)) if p <= MAX_PRODUCT_DIMENSIONS else (self._ordered[:0],) * 2
        widths = [1, p, min(p, 1), p, len(self._pairs[0]), p * WAVES, len(levels)]
        self._group = np.repeat(np.arange(len(widths)), widths)
        self._by_trend = np.eye(len(widths))[self._group]
        self._norm = 1 / np.maximum([1, p, p, p, len(self._pairs[0]), p, d - p], 1)
        self.points = self.embed(x)
        lengths = np.where(categorical[:, None], CATEGORY_LENGTH, ORDERED_LENGTH) + [0.5 * math.log(d), 0]
        self.prior_mean, self.prior_sd = np.vstack([lengths, MATERN, *TRENDS.values(), NOISE]).T
        self.lowest = np.concatenate([np.full(d, -6.0), np.full(len(widths) + 1, -20.0), [-22.0]])
        self.highest = np.full(len(self.lowest), 7.0)

    def embed(self, x: np.ndarray) -> Embedding:
        u = x[:, self._ordered] - 0.5
        hot = x[:, self._level_column] == self._level_value
        z = u * math.sqrt(12)
        squares = (z * z - 1) * math.sqrt(1.25)
        first = np.cos(np.pi * (u + 0.5))
        twice = 2 * first
        waves = [first, twice * first - 1]
        while len(waves) < WAVES + 2:
            waves.append(twice * waves[-1] - waves[-2])
        parts = [np.ones((len(x), 1)), z, squares.sum(axis=1, keepdims=True)[:, : z.shape[1]], squares]
        parts += [z[:, self._pairs[0]] * z[:, self._pairs[1]], *(w * (3 / k) for k, w in enumerate(waves[2:], 3)), hot]
        return Embedding(np.concatenate([u, hot * math.sqrt(0.5)], axis=1), np.concatenate(parts, axis=1))


class Covariance:
    def __init__(self, kernel: Kernel, theta: np.ndarray) -> None:
        self.kernel = kernel
        d = kernel.d
        stretch = math.sqrt(5) * np.exp(-theta[:d])
        variances = np.exp(theta[d:])
        self.amplitude, self.noise = float(variances[0]), float(variances[-1])
        self._stretch = stretch[kernel._owner]
        self._trend_variance = variances[1:-1] * kernel._norm
        self._weights = self._trend_variance[kernel._group]
        self._level_norm = 0.5 * float(stretch[kernel._categorical] @ stretch[kernel._categorical])
        self._z = kernel.points.coordinates * self._stretch
        self._norms = np.einsum("ij,ij->i", self._z, self._z)
        self._weighted = kernel.points.features * self._weights
        self.matrix, self._slope = self._between(self._z, self._norms, kernel.points.features)
        self.matrix.flat[:: len(self.matrix) + 1] += self.noise

    def _between(self, z: np.ndarray, norms: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squared = z @ (-2 * self._z.T)
        squared += norms[:, None]
        squared += self._norms
        matrix, slope = matern(squared)
        matrix *= self.amplitude
        matrix += features @ self._weighted.T
        return matrix, slope

    def cross(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        coordinates, features = self.kernel.embed(x)
        z = coordinates * self._stretch
        p = len(self.kernel._ordered)
        norms = np.einsum("ij,ij->i", z[:, :p], z[:, :p]) + self._level_norm
        dense = len(self._weights) - len(self.kernel._level_column)
        variance = features[:, :dense] ** 2 @ self._weights[:dense]
        variance += self.amplitude + self._trend_variance[-1] * len(self.kernel._categorical)
        return self._between(z, norms, features)[0], variance

    def derivatives(self, alpha: np.ndarray, inverse: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kernel, z, slope = self.kernel, self._z, self._slope
        features = kernel.points.features
        a = alpha[:, None]
        zz = z * z
        applied = zz * (slope @ a) - 2 * z * (slope @ (z * a)) + slope @ (zz * a)
        product = inverse * slope
        traces = 2 * (product.sum(axis=1) @ zz - np.einsum("ij,ij->j", z, product @ z))
        scale = self.amplitude / 3
        length_applied, length_traces = applied @ kernel._by_parameter * scale, traces @ kernel._by_parameter * scale
        trend_applied = (self._weighted * (alpha @ features)) @ kernel._by_trend
        trend_traces = np.einsum("ij,ij->j", self._weighted, inverse @ features) @ kernel._by_trend
        noise_applied, noise_trace = self.noise * alpha, self.noise * inverse.trace()
        matern_applied = y - trend_applied.sum(axis=1) - noise_applied
        matern_trace = len(y) - trend_traces.sum() - noise_trace
        return (
            np.column_stack([length_applied, matern_applied, trend_applied, noise_applied]),
            np.concatenate([length_traces, [matern_trace], trend_traces, [noise_trace]]),
        )
