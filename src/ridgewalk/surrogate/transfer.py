"""Transfer learning: what earlier studies predict, and the kernel terms by which a new study uses that.

Study k has a process of its own, which predicts g_k(x). The new outcome is Σ w_k g_k(x) plus the usual
process, with normal weights w that are integrated out. So the g_k are a prior mean and two linear kernel
terms, and each result moves the weights. This is a linear model with a Gaussian prior on its weights,
beside a process (Rasmussen & Williams, section 2.7).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.model import COLD_STEPS, QUADRATIC, Expert
from ridgewalk.surrogate.prior import Hyperprior, Prior
from ridgewalk.surrogate.process import GaussianProcess
from ridgewalk.surrogate.trends import Points, Trend
from ridgewalk.surrogate.warp import Warp

# One warp serves all the earlier studies, so that they can share hyperparameters.
OFFSET = 1.0
# Parameters that the new study lacks act as noise.
EARLIER = Prior(
    matern=(-0.3, 1.5), constant=(0.0, 1.0), linear=(-2.7, 2.0), levels=(-2.7, 1.5), noise=(-3.0, 1.5)
)
# The shared hyperparameters are fitted to at most this many studies.
MAX_POOLED = 16
# The sum of the weights that is expected before any result.
TRUST = 0.4
# Shifts of the log hyperparameters of the usual process. The first results all come from promising places,
# so they understate how much the outcome varies. What the studies miss is mostly a tilt or a label's effect.
RESIDUAL = {
    "category_length": -0.3,
    "matern": 1.0,
    "constant": 1.2,
    "linear": 1.6,
    "levels": 1.6,
    "bowl": 0.9,
    "squares": 0.9,
    "products": -0.8,
    "waves": -0.8,
}
# This is added to the predictions' variance before scaling, so that a study that found nothing stays flat.
FLOOR = 0.3
# This is the same floor among the new results. It stands for the part of their spread that no study explains.
SPREAD_FLOOR = 0.5


class Sample(NamedTuple):
    """One study's inputs, (n, d), its values, (n,), and which inputs it varied, (d,)."""

    x: np.ndarray
    y: np.ndarray
    varied: np.ndarray


def pooled_theta(kernels: Sequence[Kernel], ys: Sequence[np.ndarray], hyperprior: Hyperprior) -> np.ndarray:
    """Return the likeliest theta for several independent samples."""
    # Each process counts the prior once, so each gets its share of it.
    share = hyperprior._replace(sd=hyperprior.sd * math.sqrt(len(kernels)))
    theta = hyperprior.mean
    for _ in range(COLD_STEPS):
        parts = [
            GaussianProcess(kernel, share, theta, y).gradient_and_hessian()
            for kernel, y in zip(kernels, ys, strict=True)
        ]
        step = -np.linalg.solve(sum(part[1] for part in parts), sum(part[0] for part in parts))
        # Damped, since there is no line search.
        theta = np.clip(theta + step / max(1 / 0.7, np.abs(step).max()), share.lowest, share.highest)
    return theta


class Predictions:
    """Each earlier study's prediction, interpolated from its values at some anchors, (a, d).

    All the studies then share one covariance with the anchors, so a hundred cost hardly more than one.
    """

    def __init__(self, inputs: Inputs, samples: Sequence[Sample], anchors: np.ndarray, active: float) -> None:
        # An input that a study never varied is held at one value, so that its mean is flat along it.
        kernels = [Kernel(np.where(s.varied, s.x, 0.5), inputs) for s in samples]
        scores = [Warp(s.y, OFFSET).y for s in samples]
        hyperprior = EARLIER.over(kernels[0], active)
        theta = pooled_theta(kernels[:MAX_POOLED], scores[:MAX_POOLED], hyperprior)
        # The prediction is the mean plus one standard deviation, because a search's results are far better
        # than those in the regions that it avoided.
        means = np.column_stack(
            [
                np.add(
                    *GaussianProcess(kernel, hyperprior, theta, z).predict(np.where(s.varied, anchors, 0.5))
                )
                for kernel, z, s in zip(kernels, scores, samples, strict=True)
            ]
        )
        means = (means - means.mean(axis=0)) / np.sqrt(means.var(axis=0) + FLOOR)
        # The noise is almost zero, so that the anchors are interpolated.
        exact = np.append(theta[:-1], hyperprior.mean[-1] - 6)
        self._process = GaussianProcess(Kernel(anchors, inputs), hyperprior, exact, means[:, 0])
        self._weights = self._process.solve(means)
        self.count = len(samples)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the standardized predictions at inputs, shape (m, studies)."""
        if not len(x):
            return np.zeros((0, self.count))
        return np.asarray(self._process.covariance.cross(x)[0] @ self._weights)


class Consensus(Trend):
    """The mean of the predictions, which stand in some further columns of the inputs."""

    prior = "consensus"

    def __init__(self, columns: slice) -> None:
        self._columns, self.scale = columns, 1.0

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.x[:, self._columns].mean(axis=1, keepdims=True))


class EachStudy(Trend):
    """Each prediction by itself, so that one study can gain weight and another lose it."""

    prior = "each_study"

    def __init__(self, columns: slice) -> None:
        self._columns, self.scale = columns, 1 / (columns.stop - columns.start)

    def features(self, points: Points) -> np.ndarray:
        return np.asarray(points.x[:, self._columns])


def informed(kernel: Kernel, panel: Sequence[Expert], columns: slice) -> tuple[Kernel, list[Expert]]:
    """Return a kernel and experts that lean on the predictions in these columns of the inputs."""

    def mean(x: np.ndarray) -> np.ndarray:
        return np.asarray(TRUST * x[:, columns].mean(axis=1))

    def leaning(expert: Expert) -> Expert:
        wider = {name: getattr(expert.prior, name) for name in RESIDUAL}
        wider = {name: (centre + RESIDUAL[name], sd) for name, (centre, sd) in wider.items()}
        return expert._replace(prior=replace(expert.prior, **wider), mean=mean)

    # An exact quadratic has no use for them.
    experts = [expert if expert.prior is QUADRATIC else leaning(expert) for expert in panel]
    return Kernel(kernel.x, kernel.inputs, extra=[Consensus(columns), EachStudy(columns)]), experts
