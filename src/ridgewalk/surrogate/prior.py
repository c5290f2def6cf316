"""What is believed of the kernel's hyperparameters before any result."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgewalk.surrogate.kernel import TRENDS

Normal = tuple[float, float]

# Points lie further apart among more inputs, so lengths grow as this power of their number.
LENGTH_GROWTH = 0.3


class Belief(NamedTuple):
    """The mean, standard deviation and bounds of each entry of theta, and which distance kernel it is for."""

    mean: np.ndarray
    sd: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    smooth: bool = False


@dataclass(frozen=True, slots=True)
class Prior:
    """The mean and standard deviation of each log hyperparameter, for four inputs and outputs of sd 1."""

    length: Normal = (-0.8, 0.7)
    category_length: Normal = (0.7, 0.7)
    matern: Normal = (0.0, 1.5)
    constant: Normal = (-2.0, 1.0)
    linear: Normal = (-1.2, 2.0)
    bowl: Normal = (-2.0, 2.0)
    squares: Normal = (-2.0, 2.0)
    products: Normal = (-3.0, 2.0)
    waves: Normal = (-3.0, 1.5)
    main_effect: Normal = (-3.0, 3.0)
    levels: Normal = (-1.5, 1.5)
    noise: Normal = (-7.0, 2.0)
    # Whether a Gaussian kernel takes the Matérn term's place.
    smooth: bool = False

    def over(self, categorical: np.ndarray, active: float, main_effects: int = 0) -> Belief:
        """Return the prior of theta for these inputs, of which a point has `active` on average."""
        d = len(categorical)
        lengths = np.where(categorical[:, None], self.category_length, self.length)
        lengths[:, 0] += LENGTH_GROWTH * math.log(max(active, 1) / 4)
        trends = [getattr(self, t) for t in (*TRENDS[:-1], *["main_effect"] * main_effects, TRENDS[-1])]
        mean, sd = np.vstack([lengths, self.matern, *trends, self.noise]).T
        # The bounds only keep the arithmetic finite: variances stay within 13 decades of each other.
        lowest = np.concatenate([np.full(d, -6.0), np.full(len(mean) - d, -22.0)])
        return Belief(mean, sd, lowest, np.full(len(mean), 7.0), self.smooth)
