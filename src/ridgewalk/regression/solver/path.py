"""The regularization path: the fit at every alpha, from one factorization.

In the Demmler-Reinsch basis, both the Gram matrix and the penalty are diagonal. REML, generalized
cross-validation (GCV; Golub, Heath & Wahba, 1979) and leave-one-out errors are then sums over its directions.
A row's leave-one-out error is its residual divided by 1 - leverage.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ridgewalk.regression.criteria import profiled_deviance
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import EPS, Array
from ridgewalk.regression.solver.dual import WORST_CONDITION, row_products
from ridgewalk.regression.solver.factor import Factor, reflect
from ridgewalk.regression.solver.solve import solve_fully

# If 1 - leverage is below this, the row fixes a coefficient alone, so leaving it out is undefined.
LEVERAGE_MARGIN = 1e-11
# Rounding mixes the directions that an alpha barely shrinks, which matters from this multiple of that alpha.
_REACH = 1e10
_LARGEST_RIDGE = 1e250  # This keeps the grid of alphas below overflow.
_BLOCK_ROWS = 32, 1_000
_OUTSIDE = 1e-22  # A direction with less of its curvature from the data is outside their span.


@dataclass(frozen=True)
class Path:
    """Directions in which both the Gram matrix and the penalty (`prior`) are diagonal.

    At any alpha, the weights are directions @ (Xty / (gram + alpha * prior)). If `in_rows`, the
    directions have been multiplied by the wide factor's r, which makes them far smaller.
    """

    directions: Array  # (size, m)
    gram: Array  # (m,)
    prior: Array  # (m,)
    Xty: Array  # (m, targets)
    rest: Array  # The squared residuals with no penalty.
    rows: int  # Observations: copies of a row may count as one.
    weight: float  # Of all rows.
    in_rows: bool = False

    def gains(self, alphas: Array) -> Array:
        return np.asarray(1 / (self.gram[:, None] + alphas * self.prior[:, None]))

    def _shrinkage(self, alphas: Array) -> Array:
        return np.asarray(alphas * self.prior[:, None] * self.gains(alphas))

    @property
    def _explained(self) -> Array:
        return np.asarray(self.Xty**2 / self.gram[:, None])

    def deviance(self, alphas: Array, tilt: float = 0.0) -> Array:
        """Return -2 log of the marginal likelihood (REML) at the best noise level. See `Hyperprior.tilt`."""
        shrinkage = self._shrinkage(alphas)
        squares = self.rest + shrinkage.T @ self._explained
        floor = EPS**2 * self._explained.sum(axis=0) + np.finfo(float).tiny
        penalized = self.prior > 0
        volume = -np.log(shrinkage[penalized]).sum(axis=0)
        return profiled_deviance(squares + floor, volume, self.rows - int(np.sum(~penalized)) - tilt)

    def generalized_squares(self, alphas: Array) -> Array:
        """Return leave-one-out squares as if all rows had equal leverage (GCV), (alphas, targets)."""
        shrinkage = self._shrinkage(alphas)
        one_minus_leverage = (self.rows - len(self.gram) + shrinkage.sum(axis=0)) / self.rows
        squares = self.rest + shrinkage.T**2 @ self._explained
        return np.asarray(squares / np.maximum(one_minus_leverage, LEVERAGE_MARGIN)[:, None] ** 2)

    def likeliest(self, tilt: float = 0.0) -> tuple[Array, int]:
        """Return a grid of alphas over the range that changes the fit, and the index of the likeliest."""
        penalized = self.prior > 0
        if not penalized.any():
            return np.zeros(1), 0
        turning = np.log10(self.gram[penalized] / self.prior[penalized])
        # The grid is anchored at the total weight, because the extreme directions may be mostly rounding.
        lowest = turning.min() - 16 - (turning.min() - np.log10(self.weight)) % 0.05
        fine = 10 ** np.arange(lowest, turning.max() + 4, 0.05)
        deviance = self.deviance(fine, tilt)
        best = np.flatnonzero(deviance <= deviance.min() + 1e-6)[-1]
        first = min(best, int(13 / 0.05))
        step = max((len(fine) - first) // 40, 1)
        shown = np.arange(best - (best - first) // step * step, len(fine), step)
        return fine[shown], int(np.searchsorted(shown, best))

    def leave_one_out(self, design: Design, data: Data, alphas: Array) -> Array:
        """Return the weighted squares of the errors made without each observation, (alphas, targets)."""
        gains, squares = self.gains(alphas), np.zeros((len(alphas), len(self.rest)))
        # When the basis can pass through every row, 1 - leverage is found with no subtraction.
        saturated = len(self.gram) >= self.rows
        if saturated:
            gains = -self._shrinkage(alphas) / self.gram[:, None]
        at_rows = _unreflected(self.directions, design.intercept, data.weights) if self.in_rows else None
        # Each row of a block holds two numbers for each alpha, which should not outgrow the table.
        step = int(np.clip(len(data) * design.size // (design.size + 3 * len(alphas)), *_BLOCK_ROWS))
        for start in range(0, len(data), step):
            block = data.take(rows := slice(start, start + step))
            X, Y, weights, counts = np.asarray(block.X, dtype=float), block.Y, block.weights, block.counts
            if counts is not None:
                weights = (1 if weights is None else weights) / counts
            if at_rows is not None:
                scores = at_rows[rows]
            elif design.linear_term:
                scores = design.times(X, self.directions)
            else:
                scores = design.values(X).T @ self.directions
            if weights is not None:
                scores *= np.sqrt(weights)[:, None]
                Y = Y * np.sqrt(weights)[:, None]
            residuals = [scores @ (gains * Xty[:, None]) for Xty in self.Xty.T]
            one_minus_leverage = np.square(scores, out=scores) @ gains
            np.subtract(0.0 if saturated else 1.0, one_minus_leverage, out=one_minus_leverage)
            if one_minus_leverage.min() <= (floor := 0.0 if saturated else LEVERAGE_MARGIN):
                one_minus_leverage[one_minus_leverage <= floor] = np.nan
            for target, residual in enumerate(residuals):
                if not saturated:
                    residual -= Y[:, target, None]
                residual /= one_minus_leverage
                counted = residual if counts is None else residual * counts[:, None]
                squares[:, target] += np.einsum("ij,ij->j", residual, counted)
            del scores, residuals, one_minus_leverage, residual, counted  # Or two blocks would be held.
        return np.where(np.isnan(squares), np.inf, squares)


def trace_path(design: Design, factor: Factor, alphas: Array | None, observations: int) -> Path:
    """Diagonalize the Gram matrix and the penalty together.

    The basis is first whitened by their sum at a middling alpha. Unlike dividing by the penalty,
    that is safe when some functions are free and when penalties lie many decades apart.
    """
    penalty = design.penalty(factor.variance)
    if factor.wide and (path := _dual_path(factor, penalty, observations)):
        return path
    penalized = (penalty > 0) & (factor.variance > 0)
    if alphas is not None and alphas.any():
        middle = np.sqrt(alphas[alphas > 0].min()) * np.sqrt(alphas.max())
    elif penalized.any():
        middle = np.exp(np.log(factor.variance[penalized] * factor.weight / penalty[penalized]).mean())
    else:
        middle = 1.0
    path = _path_about(float(middle), design, factor, penalty, observations)
    while alphas is None and ((path.prior > 0) & (path.prior * middle * _REACH < 1)).any():
        alpha_grid, best = path.likeliest()
        if not middle * _REACH < min(alpha_grid[best], _LARGEST_RIDGE / penalty.max(initial=1)):
            break
        # The estimate of how far beyond the optimum lies is only rounding, so it is approached in steps.
        middle *= _REACH
        path = _path_about(float(middle), design, factor, penalty, observations)
    return path


def _path_about(middle: float, design: Design, factor: Factor, penalty: Array, observations: int) -> Path:
    root = solve_fully(factor, design, middle).root
    left, values, right = np.linalg.svd(factor.r @ root, full_matrices=False)
    kept = values**2 > _OUTSIDE
    directions = root @ right[kept].T
    prior = penalty @ directions**2
    # Free directions tie in `values` with those that are barely shrunk, so only `prior` tells which they are.
    free = prior.argsort()[: np.count_nonzero(penalty == 0)]
    prior[free] *= middle * prior[free] > 1e-13
    projected = left[:, kept].T @ factor.z
    rest = factor.rest + ((factor.z - left[:, kept] @ projected) ** 2).sum(axis=0)
    Xty = values[kept, None] * projected
    return Path(directions, values[kept] ** 2, prior, Xty, rest, observations, factor.weight)


def _dual_path(factor: Factor, penalty: Array, observations: int) -> Path | None:
    """Diagonalize the products of a wide factor's rows, if they are well conditioned."""
    if (products := row_products(factor, penalty)) is None:
        return None
    values, vectors = eigh(products, lower=False, overwrite_a=True, check_finite=False, driver="evd")
    if not values[0] * WORST_CONDITION > values[-1]:
        return None
    first = int(factor.intercept)
    gram, prior = np.append(np.ones(first), values), np.append(np.zeros(first), np.ones(len(values)))
    directions = np.eye(len(gram))
    np.multiply(vectors, np.sqrt(values), out=directions[first:, first:])
    Xty = directions.T @ factor.z
    return Path(directions, gram, prior, Xty, factor.rest, observations, factor.weight, in_rows=True)


def _unreflected(values: Array, intercept: bool, weights: Array | None) -> Array:
    """Turn values at the rows of a wide factor into values at the rows of its table."""
    values = reflect(values.copy(), weights) if intercept else values.copy()
    return values if weights is None else values / np.sqrt(weights)[:, None]
