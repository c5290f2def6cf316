"""The kinds of a model's input columns. The surrogate models know nothing else about a space."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

# Descriptors decide this share of the squared distance between two labels. Their part is capped, so that an
# unusual label does not become the farthest from everything.
_DESCRIBED, _FARTHEST = 0.7, 1.5
# The similarity of labels is exact for up to this many, and approximated from this many beyond.
_LANDMARKS = 100


class Inputs:
    """Each column holds either numbers, which span about [0, 1], or labels, which have no order.

    Attributes
    ----------
    is_label
        Which columns hold labels, shape (d,).
    ordered, labels
        The positions of the two kinds.
    descriptors
        For some columns of labels, a point for each label, (labels, k). Similar labels lie close together.
    """

    def __init__(self, is_label: np.ndarray, descriptors: Mapping[int, np.ndarray] | None = None) -> None:
        self.is_label, self.descriptors = is_label, dict(descriptors or {})
        self.ordered, self.labels = np.flatnonzero(~is_label), np.flatnonzero(is_label)

    def __len__(self) -> int:
        return len(self.is_label)

    def of(self, rows: np.ndarray) -> np.ndarray:
        """Return rows of codes as inputs. An inactive number becomes 0.5, and an inactive choice label -1."""
        return np.where(np.isnan(rows), np.where(self.is_label, -1.0, 0.5), rows)

    def squared_distances(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the squared distances of inputs, (n, d), from one point. Two labels are about 1 apart."""
        squares = np.where(self.is_label, x != point, (x - point) ** 2)
        for column in self.descriptors:
            apart = np.sum((self.described(x, column) - self.described(point[None], column)) ** 2, axis=1)
            squares[:, column] *= 1 - _DESCRIBED + _DESCRIBED * np.minimum(apart, _FARTHEST)
        return np.asarray(squares.sum(axis=1))

    def described(self, x: np.ndarray, column: int) -> np.ndarray:
        """Return the descriptors of a column's labels, (n, k). A label that has none gets their mean, 0."""
        return _look_up(self.descriptors[column], x[:, column])

    def similar(self, x: np.ndarray, column: int) -> np.ndarray:
        """Return features, (n, k), whose inner products are a Gaussian kernel of a column's descriptors."""
        return _look_up(self._kernel_features[column], x[:, column])

    @cached_property
    def _kernel_features(self) -> dict[int, np.ndarray]:
        return {column: _nystroem(points) for column, points in self.descriptors.items()}


def _look_up(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.asarray(table[np.maximum(labels.astype(int), 0)] * (labels >= 0)[:, None])


def _nystroem(points: np.ndarray) -> np.ndarray:
    """Return features of the kernel exp(-|a - b|²), centred and of variance 1 (Williams & Seeger 2001)."""
    chosen = np.unique(np.linspace(0, len(points) - 1, _LANDMARKS).astype(int))
    norms = np.sum(points**2, axis=1)
    kernel = np.exp(2 * points @ points[chosen].T - norms[:, None] - norms[chosen])
    variances, directions = np.linalg.eigh(kernel[chosen])
    kept = variances > 1e-8 * variances[-1]  # The rest is rounding.
    features = kernel @ (directions[:, kept] / np.sqrt(variances[kept]))
    features -= features.mean(axis=0)
    return np.asarray(features / np.sqrt(np.sum(features**2) / (len(points) - 1)))
