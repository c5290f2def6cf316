"""The covariance of a mixed space: a Matérn 5/2 term, plus trends, plus noise.

k(a, b) = amplitude · (1 + r + r²/3) exp(-r) + Σ trends + noise, with r = √5 |(a - b) / length| (Rasmussen &
Williams, eq. 4.17). Each input has its own length, which is automatic relevance determination.

The hyperparameters theta are logarithms: a length for each input and for each input's descriptors, and then
the variances of the Matérn term, of each trend and of the noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.trends import Levels, Points, Trend, trends_of


class Embedding(NamedTuple):
    """Inputs x, with their coordinates for the Matérn term and their features for the trends."""

    x: np.ndarray
    coordinates: np.ndarray
    features: np.ndarray


class Move(NamedTuple):
    """A move of m points: which of their coordinates and features change, and by how much, (m, changed)."""

    coordinates: np.ndarray
    shifts: np.ndarray
    features: np.ndarray
    changes: np.ndarray

    @classmethod
    def between(cls, a: Embedding, b: Embedding) -> Move:
        coordinates = np.flatnonzero((a.coordinates != b.coordinates).any(axis=0))
        features = np.flatnonzero((a.features != b.features).any(axis=0))
        shifts = b.coordinates[:, coordinates] - a.coordinates[:, coordinates]
        return cls(coordinates, shifts, features, b.features[:, features] - a.features[:, features])


class Kernel:
    """The parts of the covariance of the points x, shape (n, d), that do not depend on theta.

    With `main_effects`, each number has a curve of its own among the trends. The `extra` trends may read
    columns of x beyond those of `inputs`.
    """

    def __init__(
        self, x: np.ndarray, inputs: Inputs, *, main_effects: bool = False, extra: Sequence[Trend] = ()
    ) -> None:
        self.x, self.inputs, self._main_effects, self._extra = x, inputs, main_effects, extra
        levels = Levels(inputs, x)
        self.trends = [*trends_of(inputs, main_effects=main_effects), *extra, levels]
        self.points, widths = self._embed(x)
        # The features and coordinates of labels come last, since an unseen label has none.
        self.dense_features = sum(widths[:-1])
        self.dense_coordinates = self.points.coordinates.shape[1] - widths[-1]
        self.lengths = len(inputs) + len(inputs.descriptors)
        described = [np.full(t.shape[1], len(inputs) + i) for i, t in enumerate(inputs.descriptors.values())]
        self.length_of = np.concatenate([inputs.ordered, *described, levels.columns])
        self.trend_of = np.repeat(np.arange(len(widths)), widths)
        self.sum_by_length = (self.length_of[:, None] == np.arange(self.lengths)).astype(float)
        self.sum_by_trend = np.eye(len(widths))[self.trend_of]
        self.trend_scale = np.array([trend.scale for trend in self.trends])

    def at(self, x: np.ndarray) -> Kernel:
        """Return the same kind of kernel for other points."""
        return Kernel(x, self.inputs, main_effects=self._main_effects, extra=self._extra)

    def embed(self, x: np.ndarray) -> Embedding:
        """Return the coordinates and features of any points, shape (m, d)."""
        return self._embed(x)[0]

    def _embed(self, x: np.ndarray) -> tuple[Embedding, list[int]]:
        points = Points(x, self.inputs)
        features = [trend.features(points) for trend in self.trends]
        described = (self.inputs.described(x, column) for column in self.inputs.descriptors)
        # Any two labels are one unit apart.
        coordinates = [points.centred, *described, features[-1] * math.sqrt(0.5)]
        embedding = Embedding(x, np.concatenate(coordinates, axis=1), np.concatenate(features, axis=1))
        return embedding, [block.shape[1] for block in features]


def matern(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return k = (1 + r + r²/3)·exp(-r) and -6 dk/d(r²), given r², which is overwritten."""
    r = np.sqrt(np.maximum(squared, 0.0, out=squared), out=squared)
    # This works in place, since allocating arrays of this size costs as much as the arithmetic.
    slope = -r
    np.exp(slope, out=slope)
    term = r * slope
    slope += term
    r *= term
    r *= 1 / 3
    r += slope
    return r, slope


class Covariance:
    """A kernel at one theta. `matrix`, shape (n, n), is that of the kernel's points, noise included."""

    def __init__(self, kernel: Kernel, theta: np.ndarray) -> None:
        self._kernel = kernel
        d = kernel.lengths
        stretch, variances = math.sqrt(5) * np.exp(-theta[:d]), np.exp(theta[d:])
        self._amplitude, self.noise = float(variances[0]), float(variances[-1])
        self._trend_variances = variances[1:-1] * kernel.trend_scale
        self._weights = self._trend_variances[kernel.trend_of]
        self._weighted = kernel.points.features * self._weights
        self._category_stretch = stretch[kernel.inputs.labels]
        self._stretch = stretch[kernel.length_of]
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
        matrix, slope = matern(squared)
        # amplitude · matrix + features · weightedᵀ, in one pass.
        total = dgemm(1.0, self._weighted.T, features.T, self._amplitude, matrix.T, trans_a=1, overwrite_c=1)
        return total.T, slope

    def cross(self, x: np.ndarray | Embedding) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance of m new points with the kernel's, (m, n), and their own variance, (m,)."""
        _, coordinates, features = x if isinstance(x, Embedding) else self._kernel.embed(x)
        z = coordinates * self._stretch
        # An unseen level has no column, but its share of the norm and of the variance is known.
        ordered, dense = z[:, : self._kernel.dense_coordinates], self._kernel.dense_features
        categories = self._category_stretch
        norms = np.einsum("ij,ij->i", ordered, ordered) + 0.5 * (categories @ categories)
        variance = features[:, :dense] ** 2 @ self._weights[:dense]
        variance += self._amplitude + self._trend_variances[-1] * len(categories)
        return self._against_points(z, norms, features)[0], variance

    def changes_from(self, start: Embedding) -> Callable[[Move], tuple[np.ndarray, np.ndarray]]:
        """Return a function that describes f(moved) - f(start), for any move of these m points.

        It gives the covariance of that difference with the kernel's points, (m, n), and its prior variance,
        (m,). Only the terms that a move changes are computed, so its cost does not grow with the inputs.
        """
        z, categories = start.coordinates * self._stretch, self._category_stretch
        dense = np.arange(z.shape[1]) < self._kernel.dense_coordinates
        norms = z**2 @ dense + 0.5 * (categories @ categories)
        squared = norms[:, None] + self._norms - 2 * z @ self._z.T
        before = matern(squared.copy())[0]

        def change(move: Move) -> tuple[np.ndarray, np.ndarray]:
            shifts = move.shifts * self._stretch[move.coordinates]
            growth = (shifts * (2 * z[:, move.coordinates] + shifts)) @ dense[move.coordinates]
            after = matern(squared + growth[:, None] - 2 * shifts @ self._z[:, move.coordinates].T)[0]
            cross = self._amplitude * (after - before) + move.changes @ self._weighted[:, move.features].T
            variance = 2 * self._amplitude * (1 - matern(np.sum(shifts**2, axis=1))[0])
            return cross, variance + move.changes**2 @ self._weights[move.features]

        return change

    def derivatives(
        self, y: np.ndarray, alpha: np.ndarray, inverse: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return dK·alpha, (n, t), and tr(K⁻¹ dK), (t,), for each of the t hyperparameters.

        `alpha` is K⁻¹y. No dK is formed: expanding (a - b)² turns all of them into a few matrix products.
        """
        kernel, z, slope = self._kernel, self._z, self._slope
        features, zz, a = kernel.points.features, z * z, alpha[:, None]
        product = inverse * slope
        by_input = kernel.sum_by_length * (self._amplitude / 3)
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
