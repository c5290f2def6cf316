"""One least-squares problem, solved from many starts at once by variable projection.

theta is (m, p): m starts for p parameters. For each start, the linear parameters are solved exactly given the
nonlinear ones (Golub & Pereyra, 1973). A start's *cost* is its weighted sum of squares.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ridgewalk.regression.extended import EPS, Array, Pair
from ridgewalk.regression.law import Law

_RIDGE = 1e-14  # This is just enough to make a Gram matrix with a unit diagonal invertible.
_SETTLED = 1e-10  # A gain below this share of the sum of squares ends a descent.
_KEPT_SHARE = 0.8  # A trimmed sum keeps this share of the rows, since at most the rest are gross errors.
_C_STEPS = 3
_CACHED_CELLS = 60_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimize Σ (root × (y - law))² for parameters from `low` to `high`."""

    law: Law
    X: Array
    y: Array
    root: Array  # The square root of each row's weight.
    low: Array
    high: Array
    trimmed: bool = False  # Only the smaller residuals count (Rousseeuw's least trimmed squares).
    whole: "Problem | None" = None  # The problem that this one is a sample of.

    @cached_property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    @cached_property
    def rounding(self) -> float:
        """A sum of squares that rounding alone could give."""
        return float(np.sum((30 * EPS * self.root * self.y) ** 2)) + 1e-300

    def residuals(self, theta: Array) -> Array:
        return np.asarray(self.root * (self.y - self.law.evaluate(self.X, theta)[0]))

    def sample(self, count: int, importance: Array, rng: np.random.Generator) -> "Problem":
        """Return an importance sample of about `count` rows, reweighted to stand for all of them."""
        if len(self.y) <= count:
            return self
        order = self.order
        marks = (np.arange(count) + rng.random(count)) / count
        drawn = np.searchsorted(np.cumsum(importance[order]), marks).clip(max=len(order) - 1)
        rows, times = np.unique(order[drawn], return_counts=True)
        root = self.root[rows] * np.sqrt(times / (count * importance[rows]))
        return replace(self, X=np.asfortranarray(self.X[rows]), y=self.y[rows], root=root, whole=self)

    @cached_property
    def order(self) -> Array:
        return np.argsort(self.X[:, self.law.used[0]])

    def project(self, theta: Array) -> tuple[Array, Array, Array]:
        """Solve for the linear parameters of each row of theta (m, p).

        Return the completed parameters, their sums of squares, and each one's root weights.
        """
        linear, theta = np.flatnonzero(self.law.linear), theta.copy()
        theta[:, linear] = 0
        offset, functions = self.law.evaluate(self.X, theta, linear.tolist())
        residuals = target = self.y - offset
        root, limits = self.root[None], (self.low[linear], self.high[linear]) if self.bounded else None
        for again in range(_C_STEPS * self.trimmed, -1, -1):
            if len(linear):
                weighted = functions * root[:, None]
                theta[:, linear] = solved = bounded_fit(_solve, weighted, target * root, limits)
                residuals = target - (solved[:, None] @ functions)[:, 0]
            if again:
                sizes, last = np.abs(residuals * self.root), int(_KEPT_SHARE * len(self.y))
                root = self.root * (sizes <= np.partition(sizes, last, axis=1)[:, last, None])
        residuals = residuals * root
        cost = np.vecdot(residuals, residuals)
        return theta, np.where(np.isfinite(cost), cost, np.inf), np.broadcast_to(root, residuals.shape)

    def screen(self, theta: Array) -> Pair:
        """Return the parameters and costs of `project`, for more starts than fit in the cache at once."""
        step = max(_CACHED_CELLS // (len(self.y) * (1 + self.law.linear.sum())), 1)
        found = [self.project(theta[start : start + step])[:2] for start in range(0, len(theta), step)]
        return np.concatenate([each[0] for each in found]), np.concatenate([each[1] for each in found])

    def descend(self, theta: Array, steps: int, halving: int = 0) -> Pair:
        """Take Levenberg-Marquardt steps from each start, and return the ends and their costs, best first.

        Damping only the nonlinear parameters, and solving again for the linear ones, gives Kaufman's (1975)
        form of variable projection. After every `halving` steps, the worse half stop.
        """
        theta, cost, root = self.project(theta)
        damping, root = np.full(len(theta), 1e-3), root.copy()
        active, every = np.flatnonzero(np.isfinite(cost)), range(theta.shape[1])
        for done in range(1, steps + 1):
            if not len(active):
                break
            own, weights = theta[active], root[active]
            value, slopes = self.law.evaluate(self.X, own, every)
            slopes *= weights[:, None]
            residuals = weights * (self.y - value)
            downhill = (slopes @ residuals[..., None])[..., 0]
            if self.bounded:
                slopes *= np.where(downhill > 0, own < self.high, own > self.low)[..., None]
            step = _solve(slopes, residuals, damping[active, None] * ~self.law.linear + _RIDGE)
            trial, new, weights = self.project(np.clip(own + step, self.low, self.high))
            won = active[better := new < cost[active]]
            theta[won], cost[won], root[won] = trial[better], new[better], weights[better]
            damping[active] *= np.where(better, 0.1, 10.0)
            active = active[np.vecdot(step, downhill) > _SETTLED * cost[active] + self.rounding]
            if halving and done % halving == 0:
                active = active[np.argsort(cost[active])[: max(len(theta) >> done // halving, 4)]]
        order = np.argsort(cost)[: np.isfinite(cost).sum()]
        return theta[order], cost[order]


def bounded_fit(solve: Callable[..., Array], functions: Array, target: Array, limits: Pair | None) -> Array:
    """Return the weights (..., k) of functions (..., k, n) that `solve` gives, kept within their limits.

    Weights that cross a limit are held on it, and the others are solved again.
    """
    solved = solve(functions, target)
    held = np.zeros(solved.shape, dtype=bool)
    while limits and (outside := (solved < limits[0]) | (solved > limits[1])).any():
        held |= outside
        fixed = np.where(held, np.clip(solved, *limits), 0)
        rest = target - (fixed[..., None, :] @ functions)[..., 0, :]
        solved = np.where(held, fixed, solve(functions * ~held[..., None], rest))
    return solved


def _solve(functions: Array, target: Array, ridge: Array | float = _RIDGE) -> Array:
    """Return the weights (m, k) of functions (m, k, n) that best give targets (m, n), in any units.

    The normal equations lose digits, but they take a stack of problems in one call.
    """
    gram, moments = functions @ functions.swapaxes(1, 2), (functions @ target[..., None])[..., 0]
    squares = gram.diagonal(axis1=1, axis2=2)
    scale = np.where((squares > 1e-300) & (squares < np.inf), squares**-0.5, 0)
    gram = gram * scale[:, None] * scale[..., None]
    gram[~np.isfinite(gram)] = 0
    every = np.arange(gram.shape[1])
    gram[:, every, every] = 1 + ridge
    moments = np.where(scale > 0, moments * scale, 0)
    return np.asarray(np.linalg.solve(gram, moments[..., None])[..., 0] * scale)
