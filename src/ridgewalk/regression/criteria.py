"""The restricted marginal likelihood (REML), by which every penalty, size and term is chosen.

With y = Bw + noise, a Gaussian prior on the penalized weights and a flat one on the free weights,
the *deviance* is -2 log of the likelihood with w integrated out (Wood, 2011):

    dof · log σ² + log|I + prior covariance · BᵀB / σ²| + (residual squares + penalty) / σ²,

where dof is the observations less the free weights. θ stands for the logarithms of the variances and
widths that it depends on. They have a Gaussian prior of their own, and `posterior_mode` finds their mode.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ridgewalk.regression.extended import Array

_LONGEST_STEP = 3.0  # The limit on a step in θ. The quadratic model of the deviance is poor beyond it.
_SETTLED = 0.2  # A smaller fall in deviance would not affect any comparison of models.


def profiled_deviance(squares: Array, log_determinant: Array | float, dof: float) -> Array:
    """Return the deviance with each target's σ profiled out, less a constant. Targets are the last axis."""
    return np.asarray(dof * np.log(squares).sum(axis=-1) + squares.shape[-1] * log_determinant)


def g_prior_deviance(residual: Array, total: Array, size: float, dof: float) -> float:
    """Return the deviance of `size` weights under Zellner's g-prior.

    That prior has the covariance g σ² (BᵀB)⁻¹, and REML sets 1 + g to the F statistic.
    """
    if size >= dof:
        return np.inf
    explained = np.maximum(total - residual, 0)
    f = max(float(np.mean(explained / residual)) * (dof - size) / max(size, 1e-9), 1.0)
    return float(profiled_deviance(residual + explained / f, size * np.log(f), dof))


@dataclass(frozen=True)
class QuadraticModel:
    """The deviance at some θ, its gradient, and the average information, which stands in for its Hessian."""

    deviance: float
    gradient: Array
    information: Array


State = TypeVar("State", bound=QuadraticModel)


@dataclass(frozen=True)
class Hyperprior:
    """A Gaussian prior on θ. Its first entry, the noise's, is flat.

    If a curve can interpolate the rows, the likelihood is flat as the noise goes to zero. A `tilt` of 2
    avoids that by seeking the mode of the noise's variance instead of that of its logarithm.
    """

    mean: Array
    precision: Array
    tilt: float = 0.0

    def deviance(self, theta: Array) -> float:
        return float((theta - self.mean) @ self.precision @ (theta - self.mean))

    def effective_sizes(self, information: Array) -> Array:
        """Return how far the data, and not this prior, have set each entry of θ, from 0 to 1."""
        posterior = information + 2 * self.precision + 1e-9 * np.eye(len(information))
        return np.asarray(np.linalg.solve(posterior, information).diagonal())

    def occam_factor(self, information: Array) -> float:
        """Return the deviance that integrating over θ adds to that at its mode (Laplace's method)."""
        prior = self.precision[1:, 1:]
        return float(np.linalg.slogdet(prior + information[1:, 1:] / 2)[1] - np.linalg.slogdet(prior)[1])


def posterior_mode(
    evaluate: Callable[[Array], State], theta: Array, prior: Hyperprior, steps: int, settled: float = 0.0
) -> tuple[Array, State]:
    """Return the posterior mode of θ, by Newton steps on the average information (Gilmour et al., 1995)."""
    state = evaluate(theta)
    value, shortening = state.deviance + prior.deviance(theta) - prior.tilt * theta[0], 1.0
    for _ in range(steps):
        gradient = state.gradient + 2 * prior.precision @ (theta - prior.mean)
        gradient[0] -= prior.tilt
        # Damping by the gradient's own size bounds each step, and vanishes at the mode.
        damping = np.diag(np.abs(gradient) / _LONGEST_STEP + 1e-9)
        step = -np.linalg.solve(state.information + 2 * prior.precision + damping, gradient) / shortening
        step = np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        if abs(step @ gradient) < max(settled, _SETTLED):
            break
        try:
            trial = evaluate(theta + step)
            reached = trial.deviance + prior.deviance(theta + step) - prior.tilt * (theta + step)[0]
        except np.linalg.LinAlgError:
            reached = np.inf
        if reached < value:
            theta, state, value, shortening = theta + step, trial, reached, max(shortening / 2, 1.0)
        else:
            shortening *= 3
    return theta, state
