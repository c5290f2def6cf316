"""A finished fit, and what can be inferred from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from ridgewalk.regression.bases import Basis
from ridgewalk.regression.columns import UNSEEN, Column, Hold
from ridgewalk.regression.data import Ranges, row_blocks
from ridgewalk.regression.design import Design, require_room
from ridgewalk.regression.extended import Array, Pair, row_squares
from ridgewalk.regression.repeats import Seen
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.path import trace_path
from ridgewalk.regression.solver.refine import Refined
from ridgewalk.regression.solver.solution import Solution, Unseen
from ridgewalk.regression.solver.solve import rank, solve_fully
from ridgewalk.regression.syntax import Syntax

_MOST_LABELS_COMPARED = 40
_LEAST_DOF = 1e-9  # Any fewer may be rounding.
_SUPPLE_SHARE = 0.5  # Of the squared distance to the supple curve, which is half bias and half noise.


@dataclass(frozen=True)
class Frame:
    """What a model remembers of the table it was fitted to."""

    columns: tuple[Column, ...]
    ranges: Ranges
    targets: tuple[str, ...] | None
    flat: bool  # y was 1-D.
    absolute: bool  # The weights came from yerr.


@dataclass(frozen=True)
class Scores:
    """Leave-one-out errors: of the fit for each target, and of each alpha tried."""

    loo_rmse: Array | None = None
    alphas: Array | None = None
    alpha_errors: Array | None = None
    tuned: bool = False  # The penalties were tuned group by group, so no ladder of alphas was tried.
    observations: int | None = None  # What the rows amounted to for alpha="auto".


@dataclass(frozen=True, eq=False)
class Rival:
    """Another curve. `share` times its squared distance from the fit adds to the variance of a band."""

    design: Design
    weights: Array
    share: float

    @classmethod
    def of(cls, fit: "Fit", share: float) -> "Rival":
        return cls(fit.design, fit.refined.high, share)


@dataclass(frozen=True, eq=False)
class Supple:
    """A fit with less bias than the chosen one.

    Its variance is that of sampling, plus `bias_share` of the squared bias that its posterior expects.
    """

    design: Design
    factor: Factor
    alpha: float
    refined: Refined
    bias_share: float

    @classmethod
    def of(cls, fit: "Fit", bias_share: float) -> "Supple":
        return cls(fit.design, fit.factor, fit.alpha, fit.refined, bias_share)

    @cached_property
    def _errors(self) -> tuple[Array, Unseen | None, float]:
        solution = solve_fully(self.factor, self.design, self.alpha)
        hat = self.factor.r @ solution.root
        sampling = hat.T @ hat
        blend = (1 - self.bias_share) * sampling + self.bias_share * np.eye(len(sampling))
        dof = max(self.factor.rows - float(sampling.trace()), 1.0)
        return solution.root @ np.linalg.cholesky(blend), solution.unseen, dof

    def curve(self, X: Array, absolute: bool) -> tuple[Array, Array, float]:
        """Return the curve at X and its variance, each (n, targets), and the degrees of freedom."""
        root, unseen, dof = self._errors
        middle, variance = _curve(self.design, self.refined.high, root, unseen, X)
        return middle, variance[:, None] * (1.0 if absolute else self.refined.squares / dof), dof


def _curve(design: Design, weights: Array, root: Array, unseen: Unseen | None, X: Array) -> Pair:
    """Return a curve at X, and its variance for unit noise."""
    middle, variance = np.empty((len(X), weights.shape[1])), np.empty(len(X))
    for rows in row_blocks(len(X), design.size):
        block = np.asarray(X[rows], dtype=float)
        middle[rows], variance[rows] = design.fitted_and_spread(block, weights, root)
        if unseen is not None:
            variance[rows] += unseen.added_variance(design.values(block).T)
    return middle, variance


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything is held for the inner functions, and put in the user's units when first asked for.

    Arrays have the intercept first, even if it is fixed at zero, and the targets last.
    """

    basis: Basis
    frame: Frame
    design: Design
    factor: Factor
    alpha: float
    solution: Solution
    refined: Refined
    scores: Scores
    rivals: tuple[Rival, ...] = ()
    supple: Supple | None = None
    holds: tuple[Hold, ...] = ()
    seen: Seen | None = None  # Kept from batch to batch, for alpha="auto".
    left_out: Callable[[Array, Array], Array] | None = None  # Each row's error, given weights and root.

    def __getstate__(self) -> dict[str, Any]:
        # `left_out` holds rows of the table and `seen` their digests, which must not travel with the model.
        return vars(self) | {"scores": self.scored, "left_out": None, "seen": None}

    @cached_property
    def scored(self) -> Scores:
        """The scores, with a leave-one-out error that has waited to be read."""
        if self.left_out is None:
            return self.scores
        errors = self.left_out(self.refined.high, self.solution.root)
        return replace(self.scores, loo_rmse=np.sqrt(row_squares(errors.T) / self.factor.weight))

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        ranges = self.frame.ranges
        each = zip(self.frame.columns, ranges.low, ranges.high, ranges.typical, strict=True)
        return tuple(column.described(low, high, typical) for column, low, high, typical in each)

    @cached_property
    def ladder(self) -> tuple[Array | None, Array | None]:
        """The alphas tried and their errors; for tuned penalties, multiples of them, scored on request."""
        if not self.scores.tuned or self.scores.alphas is not None:
            return self.scores.alphas, self.scores.alpha_errors
        path = trace_path(self.design, self.factor, None, self.factor.rows)
        alphas = self.alpha * np.logspace(-4, 4, 33) if self.alpha else np.union1d(0.0, path.likeliest()[0])
        return alphas, np.sqrt(path.generalized_squares(alphas).mean(axis=1) / self.factor.weight)

    @cached_property
    def labels(self) -> list[str]:
        syntax = Syntax(self.frame.columns)
        return ["intercept", *(label for term in self.design.terms for label in term.labels(syntax))]

    @cached_property
    def coefficients(self) -> Array:
        return self.design.exactly_to_user(self.refined.high, self.refined.low)

    @cached_property
    def rank(self) -> int:
        return rank(self.factor, self.design.noise()) if self.alpha else self.solution.rank

    @cached_property
    def effective_size(self) -> float:
        """The trace of the hat matrix: the number of coefficients, less what the penalty takes."""
        return float(np.sum((self.factor.r @ self.solution.root) ** 2)) if self.alpha else float(self.rank)

    @property
    def dof(self) -> float:
        return max(self.factor.rows - self.effective_size, 0.0)

    @cached_property
    def _noise_dof(self) -> float:
        """The degrees of freedom of Student's t."""
        if not (self.alpha and self.factor.rows <= self.design.size and self.dof > _LEAST_DOF):
            return self.dof
        # A curve that all but passes through the rows leaves next to no `dof`, yet each row still tells
        # of the scale. Under the prior the residual squares are σ² Σ slack χ²₁: Satterthwaite's rule.
        slack = 1 - np.linalg.svd(self.factor.r @ self.solution.root, compute_uv=False) ** 2
        slack = np.append(slack, np.ones(self.factor.rows - len(slack)))
        return float(slack.sum() ** 2 / (slack @ slack))

    @property
    def sigma(self) -> Array:
        squares = self.refined.squares
        return np.asarray(np.sqrt(squares / self.dof)) if self.dof > _LEAST_DOF else squares * np.nan

    @property
    def rmse(self) -> Array:
        return np.asarray(np.sqrt(self.refined.squares / self.factor.weight))

    @property
    def noise_variance(self) -> Array:
        """The variance of a row of weight 1."""
        return np.ones_like(self.sigma) if self.frame.absolute else self.sigma**2

    @cached_property
    def _user_root(self) -> Array:
        return self.design.to_user(self.solution.root)

    @cached_property
    def unit_errors(self) -> Array:
        """The standard error of each coefficient per unit of noise; NaN where the data do not fix it."""
        # Squaring would overflow for the high powers of very large or small numbers.
        errors = np.hypot.reduce(self._user_root, axis=1, initial=0)
        if (unseen := self.solution.unseen) is None:
            return np.asarray(errors)
        # A coefficient's unseen part is all of it less the seen part; nothing size × size is formed.
        seen = self.design.to_user(unseen.lift(unseen.seen))
        whole = self._squared_lengths(unseen)
        outside = np.maximum(whole - (seen * seen).sum(axis=1), 0)
        errors = np.hypot(errors, np.sqrt(unseen.variance_of(outside, whole)))
        # A constant function has no scaled penalty, so nothing at all fixes its coefficient.
        errors[1:][errors[1:] == 0] = np.nan
        return np.where(np.isinf(errors), np.nan, errors)

    def _squared_lengths(self, unseen: Unseen) -> Array:
        """Return the squared length of each coefficient, as a function of the unseen coordinates."""
        design, size = self.design, self.design.size
        if design.slopes:
            # Each slope depends on one coordinate, and the intercept is the line's value at zero.
            whole = design.to_user(unseen.scale[:, None])[:, 0] ** 2
            at_zero = design.values(np.zeros((1, len(self.frame.columns))))[:, 0]
            whole[0] = (((at_zero - unseen.means) * unseen.scale) ** 2).sum()
            return whole
        whole = np.zeros(1 + size - design.intercept)
        for block in row_blocks(size, size):
            units = np.eye(size, len(range(size)[block]), -block.start)
            whole += (design.to_user(unseen.lift(units)) ** 2).sum(axis=1)
        return whole

    @property
    def stderr(self) -> Array:
        return np.asarray(self.unit_errors[:, None] * np.sqrt(self.noise_variance))

    def unit_covariance(self) -> Array:
        require_room(self.design.size, self.design.size)
        covariance = self._user_root @ self._user_root.T
        if (unseen := self.solution.unseen) is not None and np.isfinite(unseen.variance):
            outside = self.design.to_user(unseen.lift(np.eye(self.design.size) - unseen.seen @ unseen.seen.T))
            covariance += unseen.variance * outside @ outside.T
        unknown = np.isnan(self.unit_errors)
        covariance[unknown] = covariance[:, unknown] = np.nan
        return np.asarray(covariance)

    def quantile(self, level: float, dof: float | None = None) -> float:
        """Return how many standard errors a central interval of this level reaches each way."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, as in 0.95, not {level!r}.")
        below = (1 + level) / 2
        return float(ndtri(below) if self.frame.absolute else stdtrit(dof or self._noise_dof, below))

    def typical_row_variance(self) -> float:
        """Return the noise of a row like those fitted, in units of `noise_variance`."""
        factor = self.factor
        return factor.inverse_weight / factor.rows if self.frame.absolute else factor.rows / factor.weight

    def predict(self, X: Array) -> Array:
        """Return the curve at X, (n, targets)."""
        passed = [hold for hold in self.holds if hold.passed(X).any()]
        X = np.array(X, dtype=float) if passed else X
        for hold in passed:
            X[hold.passed(X), hold.column] = hold.limit
        return self.design.predict(X, self.refined.high)

    def _curve(self, X: Array) -> Pair:
        return _curve(self.design, self.refined.high, self.solution.root, self.solution.unseen, X)

    def _new_label_variance(self, X: Array, column: int, level: float) -> Array:
        """Return what a new label adds to the variance at rows X, as one more draw beside the known ones."""
        known = len(self.frame.columns[column].categories)
        codes = np.unique(np.linspace(0, known - 1, _MOST_LABELS_COMPARED).round())
        middle, own = self._curve(X)
        squares, doubt, X = np.zeros_like(middle), np.zeros_like(own), X.copy()
        for code in codes:
            X[:, column] = code
            curve, variance = self._curve(X)
            squares += (curve - middle) ** 2
            doubt += variance / len(codes)
        # A penalty draws the labels together, and leaves the rest of their spread in the posterior.
        hidden = np.fmax(doubt - own, 0)[:, None] * self.noise_variance if self.alpha else 0.0
        spread = (squares / (len(codes) - 1) + hidden) * (1 + 1 / known)
        # A spread that is measured on few labels is itself in doubt.
        return np.asarray(spread * (stdtrit(len(codes) - 1, (1 + level) / 2) / self.quantile(level)) ** 2)

    def _doubts(self, X: Array, middle: Array, level: float) -> Array:
        """Return the variance that rival curves and new labels add at X."""
        doubts = np.zeros(middle.shape)
        for rival in self.rivals:
            doubts += rival.share * (rival.design.predict(X, rival.weights) - middle) ** 2
        for j, column in enumerate(self.frame.columns):
            if len(column.categories) > 1 and (new := X[:, j] == UNSEEN).any():
                doubts[new] += self._new_label_variance(X[new], j, level)
        return doubts

    def band(self, X: Array, level: float, row_variance: Array | float | None) -> Pair:
        """Return the bounds of new rows that have this noise or, with None, of the true curve."""
        reach = self.quantile(level)
        middle, variance = self._curve(X)
        variance += 0.0 if row_variance is None else row_variance
        doubts = self._doubts(X, middle, level)
        # Past a hold, the doubt is still that of the curve which goes on.
        if any(hold.passed(X).any() for hold in self.holds):
            middle = self.predict(X)
        half = variance[:, None] * self.noise_variance
        half += doubts
        if self.supple is None:
            np.sqrt(half, out=half)
            half *= reach
            return np.subtract(middle, half, out=doubts), np.add(middle, half, out=half)
        centre, spread, dof = self.supple.curve(X, self.frame.absolute)
        own = self.quantile(level, dof) * np.sqrt(spread + doubts)
        half = reach * np.sqrt(half + _SUPPLE_SHARE * (centre - middle) ** 2)
        # The band for the curve always holds the prediction, and that for new rows holds the band.
        low, high = (middle, middle) if row_variance is None else (middle - half, middle + half)
        return np.minimum(centre - own, low), np.maximum(centre + own, high)
