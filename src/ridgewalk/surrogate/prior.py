"""The priors of the kernel's hyperparameters.

Each log hyperparameter is normal. The mean log length grows with the number of inputs, in the spirit of
Hvarfner, Hellsten & Nardi (2024).
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgewalk.surrogate.kernel import Kernel

Normal = tuple[float, float]

# Points lie further apart among more inputs, so lengths grow as this power of their number.
LENGTH_GROWTH = 0.3


class Hyperprior(NamedTuple):
    """The mean, standard deviation and bounds of each entry of theta."""

    mean: np.ndarray
    sd: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


@dataclass(frozen=True, slots=True)
class Prior:
    """The mean and standard deviation of each log hyperparameter, for four inputs and outputs of sd 1."""

    length: Normal = (-0.8, 0.7)
    category_length: Normal = (0.7, 0.7)
    descriptor_length: Normal = (1.0, 1.0)
    matern: Normal = (0.0, 1.5)
    constant: Normal = (-2.0, 1.0)
    linear: Normal = (-1.2, 2.0)
    bowl: Normal = (-2.0, 2.0)
    squares: Normal = (-2.0, 2.0)
    products: Normal = (-3.0, 2.0)
    waves: Normal = (-3.0, 1.5)
    main_effect: Normal = (-3.0, 3.0)
    descriptor_effect: Normal = (-0.7, 1.2)
    consensus: Normal = (-2.0, 1.0)
    each_study: Normal = (-0.3, 1.0)
    levels: Normal = (-1.5, 1.5)
    noise: Normal = (-7.0, 2.0)

    def over(self, kernel: Kernel, active: float) -> Hyperprior:
        """Return the prior of a kernel's theta. A point has `active` of its inputs on average."""
        inputs, d = kernel.inputs, kernel.lengths
        own = np.where(inputs.is_label[:, None], self.category_length, self.length)
        lengths = np.vstack([own, *[self.descriptor_length] * len(inputs.descriptors)])
        lengths[:, 0] += LENGTH_GROWTH * math.log(max(active, 1) / 4)
        trends = [getattr(self, trend.prior) for trend in kernel.trends]
        mean, sd = np.vstack([lengths, self.matern, *trends, self.noise]).T
        # The bounds only keep the arithmetic finite: variances stay within 13 decades of each other.
        lowest = np.concatenate([np.full(d, -6.0), np.full(len(mean) - d, -22.0)])
        return Hyperprior(mean, sd, lowest, np.full(len(mean), 7.0))
