"""From a good start to the last digit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import least_squares

from ridgewalk.regression.curve.problem import Problem
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.solver.factor import triangle
from ridgewalk.regression.solver.svd import RANK_TOLERANCE

Evaluate = Callable[[Array, Array, Sequence[int]], Pair]

_MOST_NEWTON_STEPS = 60
_DIGITS = 1e-11  # A step below this share of every parameter is the last.
_UNDEFINED = 1e150  # A residual that makes the optimizer step back, and that can still be squared.


class Optimum(NamedTuple):
    theta: Array
    squares: float
    converged: bool


def polish(problem: Problem, evaluate: Evaluate, y: Array, root: Array, theta: Array, most: int) -> Optimum:
    """Return the nearest minimum of Σ (root × (y - curve))², in at most about `most` evaluations."""
    X, every = problem.X, range(len(theta))

    def linearized(theta: Array) -> Pair:
        value, slopes = evaluate(X, theta, every)
        return root * (y - value), slopes * root

    residuals, slopes = linearized(theta)
    if not np.isfinite(squares := residuals @ residuals):
        return Optimum(theta, np.inf, False)
    # SciPy's tolerances are not free of units, so the residuals and each parameter's effect start at 1.
    size, lengths = np.sqrt(squares) or 1.0, np.hypot.reduce(slopes, axis=1)
    scale = np.where(np.isfinite(size / lengths), size / lengths, np.abs(theta) + 1.0 * (theta == 0))
    weights = root / size

    def scaled_residuals(u: Array) -> Array:
        found = weights * (evaluate(X, u * scale, ())[0] - y)
        return found if np.isfinite(found @ found) else np.full(len(y), _UNDEFINED)

    found = least_squares(
        scaled_residuals,
        theta / scale,
        lambda u: (evaluate(X, u * scale, every)[1] * weights * scale[:, None]).T,
        bounds=(problem.low / scale, problem.high / scale),
        method="trf" if problem.bounded else "lm",
        x_scale="jac",
        ftol=1e-10,
        xtol=1e-14,
        gtol=1e-10,
        max_nfev=most,
    )
    theta = np.clip(found.x * scale, problem.low, problem.high)
    return Optimum(*_gauss_newton(problem, linearized, theta), found.status > 0)


def _gauss_newton(problem: Problem, linearized: Callable[[Array], Pair], theta: Array) -> tuple[Array, float]:
    """Go on while the steps shrink. An optimizer watches the sum of squares, which is flat to half the digits."""
    residuals, slopes = linearized(theta)
    squares, last = float(residuals @ residuals), np.inf
    for _ in range(_MOST_NEWTON_STEPS):
        step, length = _step(slopes, residuals)
        trial = np.clip(theta + step, problem.low, problem.high)
        if (held := trial != theta + step).any():
            shift = (trial - theta) * held
            step, length = _step(slopes * ~held[:, None], residuals - shift @ slopes)
            trial = np.clip(np.where(held, trial, theta + step), problem.low, problem.high)
        if not length < last:
            break
        residuals, slopes = linearized(trial)
        if not (new := float(residuals @ residuals)) <= squares * (1 + 1e-9) + np.sqrt(
            squares * problem.rounding
        ):
            break
        theta, squares, last = trial, new, length
        if (np.abs(step) <= _DIGITS * np.abs(theta)).all():
            break
    return theta, squares


def _step(slopes: Array, residuals: Array) -> tuple[Array, float]:
    """Return the shortest Gauss-Newton step, and how far it moves the curve."""
    size = len(slopes)
    upper = triangle(np.vstack([slopes, residuals]).T)[:size]
    lengths = np.hypot.reduce(upper[:, :size], axis=0)
    if not np.isfinite(upper.sum()):
        return np.zeros(size), np.inf
    lengths[lengths == 0] = 1
    step = lapack.dgelss(upper[:, :size] / lengths, upper[:, size], RANK_TOLERANCE)[1] / lengths
    return step, float(np.hypot.reduce(upper[:, :size] @ step))
