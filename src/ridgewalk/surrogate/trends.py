"""The additive terms of a kernel. Each is a group of features whose weights share one variance.

A term's covariance is variance · scale · f(a)ᵀf(b), so its derivatives follow from its features. The prior of
its log variance is the field of `Prior` that it names.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.polynomial.legendre import legvander

from ridgewalk.space.inputs import Inputs


class Points:
    """Inputs x, (m, d), with the first two Legendre polynomials of their numbers: mean 0, variance 1."""

    def __init__(self, x: np.ndarray, inputs: Inputs) -> None:
        self.x, self.centred = x, x[:, inputs.ordered] - 0.5
        self.linear = self.centred * math.sqrt(12)
        self.squares = (self.linear * self.linear - 1) * math.sqrt(1.25)


class Trend(ABC):
    """One term. Its `scale` makes a variance mean the same however many inputs there are."""

    prior: ClassVar[str]

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self.scale = 1 / max(len(inputs.ordered), 1)

    @abstractmethod
    def features(self, points: Points) -> np.ndarray:
        """Return its features, shape (m, width)."""


class Constant(Trend):
    prior = "constant"

    def __init__(self, inputs: Inputs) -> None:
        self.scale = 1.0

    def features(self, points: Points) -> np.ndarray:
        return np.ones((len(points.x), 1))


class Linear(Trend):
    prior = "linear"

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.linear)


class Bowl(Trend):
    """The sum of the squares."""

    prior = "bowl"

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.squares.sum(axis=1, keepdims=True)[:, : points.squares.shape[1]])


class Squares(Trend):
    prior = "squares"

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.squares)


class Products(Trend):
    """The products of pairs of inputs. With many inputs they outnumber the trials, and are left out."""

    prior = "products"
    MAX_INPUTS = 16

    def __init__(self, inputs: Inputs) -> None:
        count = len(inputs.ordered)
        self._first, self._second = np.nonzero(np.tri(count if count <= self.MAX_INPUTS else 0, k=-1))
        self.scale = 1 / max(len(self._first), 1)

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.linear[:, self._first] * points.linear[:, self._second])


class Cosines(Trend):
    """Cosines of 3 to 6 half periods over an input's range. The quadratic covers the slower ones."""

    prior = "waves"
    ORDERS = range(3, 7)

    def features(self, points: Points) -> np.ndarray:
        # Chebyshev's recurrence gives cos(kπx) for one call of cos.
        twice = 2 * np.cos(np.pi * (points.centred + 0.5))
        cosines = [np.ones_like(twice), twice / 2]
        while len(cosines) < self.ORDERS.stop:
            cosines.append(twice * cosines[-1] - cosines[-2])
        return np.concatenate([cosines[k] * (self.ORDERS.start / k) for k in self.ORDERS], axis=1)


class MainEffect(Trend):
    """A curve of Legendre polynomials in one input. They vary most near the ends, as real effects do."""

    prior = "main_effect"
    DEGREES = np.arange(1, 11)
    _WEIGHTS = np.sqrt(2 * DEGREES + 1) * DEGREES**-1.5

    def __init__(self, inputs: Inputs, position: int) -> None:
        super().__init__(inputs)
        self._position = position

    def features(self, points: Points) -> np.ndarray:
        inside = np.clip(2 * points.centred[:, self._position], -1, 1)
        return np.asarray(legvander(inside, self.DEGREES[-1])[:, 1:] * self._WEIGHTS)


class DescriptorEffect(Trend):
    """An effect of one choice, half linear in its labels' descriptors and half a smooth function of them."""

    prior = "descriptor_effect"

    def __init__(self, inputs: Inputs, column: int) -> None:
        self._inputs, self._column = inputs, column
        self.scale = 1 / len(inputs.labels)

    def features(self, points: Points) -> np.ndarray:
        x, column = points.x, self._column
        return np.hstack(
            [self._inputs.described(x, column), self._inputs.similar(x, column) * math.sqrt(0.5)]
        )


class Levels(Trend):
    """An effect for each label. Only those in x get a feature, so a choice of thousands costs nothing."""

    prior = "levels"

    def __init__(self, inputs: Inputs, x: np.ndarray) -> None:
        seen = [(column, label) for column in inputs.labels for label in sorted(set(x[:, column].tolist()))]
        self.columns = np.array([column for column, _ in seen], dtype=int)
        self._labels = np.array([label for _, label in seen])
        self.scale = 1 / max(len(inputs.labels), 1)

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.x[:, self.columns] == self._labels)


def trends_of(inputs: Inputs, *, main_effects: bool) -> list[Trend]:
    """Return a kernel's terms, except for `Levels`."""
    return [
        *(kind(inputs) for kind in (Constant, Linear, Bowl, Squares, Products, Cosines)),
        *(MainEffect(inputs, position) for position in range(len(inputs.ordered) * main_effects)),
        *(DescriptorEffect(inputs, column) for column in inputs.descriptors),
    ]
