"""The local solver, which takes a good start to full precision.

SciPy's Levenberg-Marquardt or trust-region method moves the nonlinear parameters, while the linear ones are
solved at each step (variable projection; Golub & Pereyra, 1973). Gauss-Newton steps on all parameters then
find the last digits.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import least_squares, leastsq

from ridgewalk.regression.curve.problem import Problem, bounded_fit
from ridgewalk.regression.extended import Array, Pair, power_of_two_above
from ridgewalk.regression.solver.svd import RANK_TOLERANCE

_MOST_EVALUATIONS, _MOST_NEWTON_STEPS = 200, 60
_ROUGH_GAIN, _LEAST_GAIN = 1e-4, 1e-8  # Shares of the sum of squares, for which a descent stops.
_FIRST_STEP = 1.0  # The first trust region is as large as the parameters. MINPACK's is 100 times that.
_OUT_OF_EVALUATIONS = 5  # MINPACK's status.
_DIGITS = 1e-10  # A step below this share of every parameter is the last.
_LARGE_RESIDUALS = 1e-2  # They are large once a step promises less than this share of their squares.
_STALLED = 1e-7  # A descent has stalled if Gauss-Newton still predicts this relative gain at its end.
_UNDEFINED = 1e150  # A residual that makes the optimizer step back, and that can still be squared.


class Optimum(NamedTuple):
    theta: Array
    squares: float
    converged: bool


@dataclass(frozen=True)
class LocalSolver:
    """Finds the nearest minimum of Σ (root × (y - curve))², where the curve is a law or its logarithm."""

    problem: Problem
    y: Array
    root: Array
    log: bool

    def linearized(self, theta: Array, wanted: list[int]) -> Pair:
        """Return the weighted residuals (n,), and the weighted derivatives (wanted, n)."""
        law = self.problem.law
        value, slopes = (law.in_logarithms if self.log else law.evaluate)(self.problem.X, theta, wanted)
        slopes *= self.root
        return self.root * (self.y - value), slopes

    def __call__(self, start: Array) -> Optimum:
        """Return the optimum. If a mirror image fits equally, as a negative width does, the start's wins."""
        found = self._optimum(start)
        crossed = (found.theta * start < 0) & ~self.problem.law.linear
        if not crossed.any():
            return found
        mirrored = np.where(crossed, -found.theta, found.theta)
        mirrored = np.copysign(found.theta, self.problem.project(mirrored[None])[0][0])
        squares = np.sum(self.linearized(mirrored, [])[0] ** 2)
        allowed = ((self.problem.low <= mirrored) & (mirrored <= self.problem.high)).all()
        return found._replace(theta=mirrored) if allowed and squares <= found.squares * (1 + 1e-9) else found

    def _optimum(self, theta: Array) -> Optimum:
        problem, rounding = self.problem, self.problem.rounding
        solved = problem.law.linear & np.isinf(problem.low) & np.isinf(problem.high) & (not self.log)
        linear, others = np.flatnonzero(solved).tolist(), np.flatnonzero(~solved).tolist()
        theta = theta if theta[linear].all() else self._projected(theta, linear)[0]
        # From a near start, undamped steps arrive soonest. As a descent would, they must end lower than any
        # curve with the start's nonlinear parameters.
        end, squares, predicted_gain = self._gauss_newton(theta)
        if not predicted_gain and squares <= np.sum(self._projected(theta, linear)[1] ** 2) + rounding:
            return Optimum(end, squares, True)
        for gain in _ROUGH_GAIN, _LEAST_GAIN:
            theta, converged = self._descend(theta, linear, others, gain)
            theta, squares, predicted_gain = self._gauss_newton(theta)
            if not (predicted_gain and converged):
                break
        if converged and len(others) > 1 and predicted_gain > _STALLED * squares + rounding:
            # One parameter at a kink or a jump blocks every joint step, so each is held in turn.
            for held in others:
                moved = self._descend(theta, linear, [k for k in others if k != held], _LEAST_GAIN)[0]
                if (new := float(np.sum(self.linearized(moved, [])[0] ** 2))) < squares:
                    theta, squares = moved, new
        return Optimum(theta, squares if np.isfinite(squares) else np.inf, converged)

    def _projected(self, theta: Array, linear: list[int]) -> tuple[Array, Array, Array]:
        """Solve for the `linear` parameters, and return all of them, the residuals and those functions."""
        theta = theta.copy()
        theta[linear] = 0
        residuals, functions = self.linearized(theta, linear)
        if linear:
            theta[linear] = weights = _weights(functions, residuals)
            residuals -= weights @ functions
        return theta, residuals, functions

    def _descend(self, start: Array, linear: list[int], others: list[int], gain: float) -> tuple[Array, bool]:
        """Move the `others` with SciPy, and solve exactly for the `linear` parameters at each step."""
        last: dict[bytes, tuple[Array, Array, Array]] = {}

        def projected(values: Array) -> tuple[Array, Array, Array]:
            if (key := values.tobytes()) not in last:
                theta = start.copy()
                theta[others] = values
                last.clear()
                last[key] = self._projected(theta, linear)
            return last[key]

        def slopes(values: Array) -> Array:
            theta, _, functions = projected(values)
            own = self.linearized(theta, others)[1]
            return own - _weights(functions, own.T).T @ functions if linear else own

        theta, residuals, _ = projected(values := start[others])
        if not (others and 0 < (size := np.sqrt(residuals @ residuals)) < np.inf):
            return theta, bool(np.isfinite(residuals).all())
        # SciPy's tolerances are not free of units. Powers of two scale each parameter without rounding.
        scale, problem = power_of_two_above(values), self.problem
        bounds = (problem.low[others] / scale, problem.high[others] / scale) if problem.bounded else None

        def scaled_residuals(u: Array) -> Array:
            found = projected(u * scale)[1] / size
            return found if np.isfinite(found @ found) else np.full(len(found), _UNDEFINED)

        def scaled_slopes(u: Array) -> Array:
            return np.asarray(slopes(u * scale).T * (scale / -size))

        u, converged = _scipy_descent(scaled_residuals, scaled_slopes, values / scale, bounds, gain)
        return projected(u * scale)[0], converged

    def _gauss_newton(self, theta: Array) -> tuple[Array, float, float]:
        """Take Gauss-Newton steps while they shrink, even uphill, which cuts across a curved valley.

        SciPy stops on the sum of squares instead, and so gets only half the digits. Return the lowest point,
        its sum of squares, and the gain that a step from it predicts, which is 0 at an optimum.
        """
        problem, every = self.problem, list(range(len(theta)))
        best, last = (theta, np.inf, np.inf), np.inf
        before: Pair | None = None
        for _ in range(_MOST_NEWTON_STEPS):
            residuals, slopes = self.linearized(theta, every)
            target = self._target(theta, slopes, residuals)
            move = (target - theta) @ slopes
            squares, length = float(residuals @ residuals), float(move @ move)
            if squares <= best[1] * (1 + 1e-9) + np.sqrt(best[1] * problem.rounding):
                if (np.abs(target - theta) <= _DIGITS * np.abs(theta)).all():
                    return target, float(np.sum((residuals - move) ** 2)), 0.0
                best = theta, squares, length
            if not length < last:
                break
            theta, last = target, length
            # Large residuals slow Gauss-Newton, and Anderson's extrapolation makes up for that.
            if before and length < _LARGE_RESIDUALS * squares:
                change = move - before[1]
                theta = target - (change @ move) / (change @ change) * (target - before[0])
            theta, before = np.clip(theta, problem.low, problem.high), (target, move)
        return best

    def _target(self, theta: Array, slopes: Array, residuals: Array) -> Array:
        """Return where the Gauss-Newton step ends. A parameter that would cross a bound stops on it."""
        if not self.problem.bounded:
            return np.asarray(theta + _weights(slopes, residuals))
        low, high = self.problem.low, self.problem.high
        step = bounded_fit(_weights, slopes, residuals, (low - theta, high - theta))
        return np.where(step <= low - theta, low, np.where(step >= high - theta, high, theta + step))


def _scipy_descent(f: Any, jac: Any, start: Array, bounds: Pair | None, gain: float) -> tuple[Array, bool]:
    """Return where the squares of f stop falling by this share, and whether they did in time."""
    tolerances, most = {"ftol": gain, "xtol": 1e-14, "gtol": 1e-12}, _MOST_EVALUATIONS
    if bounds:
        found = least_squares(f, start, jac, bounds, x_scale="jac", max_nfev=most, **tolerances)
        return found.x, found.status > 0
    # This is MINPACK, as with method="lm", whose wrapping takes a quarter of a small fit's time.
    found = leastsq(f, start, (), jac, full_output=True, factor=_FIRST_STEP, maxfev=most, **tolerances)
    return found[0], found[-1] != _OUT_OF_EVALUATIONS


def _weights(functions: Array, target: Array) -> Array:
    """Return the least-squares weights of functions (k, n), in any units and at any rank."""
    lengths = np.sqrt(squares := np.vecdot(functions, functions))
    if len(functions) == 1 and 0 < squares[0] < np.inf:  # Most laws have one linear parameter.
        return np.asarray(functions @ target / squares[0])
    if not np.isfinite(lengths.sum() + target.sum()):
        return np.full((len(functions), *target.shape[1:]), np.nan)
    lengths[lengths == 0] = 1
    solved = lapack.dgelss(functions.T / lengths, target, RANK_TOLERANCE, overwrite_a=True)[1]
    return np.asarray((solved[: len(functions)].T / lengths).T)
