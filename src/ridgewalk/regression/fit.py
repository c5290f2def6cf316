"""A finished fit, and what can be inferred from it.

With design B, row weights W and penalty alpha D, the weights w have the posterior covariance σ² (BᵀWB + alpha
D)⁻¹ = σ² root rootᵀ. The trace of the hat matrix is the effective degrees of freedom, edf, and σ² is
estimated on n - edf (Wood, Generalized Additive Models, chapter 6).
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri, stdtrit

from ridgewalk.regression.bases import Basis
from ridgewalk.regression.bases.law_term import LawTerm
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data, Ranges, row_blocks
from ridgewalk.regression.design import Design, require_memory
from ridgewalk.regression.extended import Array, row_squares
from ridgewalk.regression.precision import PrecisionSample
from ridgewalk.regression.repeats import RowSketch
from ridgewalk.regression.response import Response, VarianceFunction
from ridgewalk.regression.settings import require
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.path import trace_path
from ridgewalk.regression.solver.refine import Refined
from ridgewalk.regression.solver.solution import NullSpace, Solution
from ridgewalk.regression.solver.svd import rank
from ridgewalk.regression.syntax import Syntax

_LEAST_DOF = 1e-9  # Fewer degrees of freedom than this may be rounding error.
_LOG_PENALTY_SD = 3.0  # The prior standard deviation of the logarithm of a tuned penalty.
_CONFOUNDED = 1_000.0  # A variance inflation factor.


@dataclass(frozen=True)
class TableInfo:
    """What a model remembers of the table it was fitted to."""

    columns: tuple[Column, ...]
    ranges: Ranges
    targets: tuple[str, ...] | None
    flat: bool  # y was 1-D.
    absolute: bool  # The weights came from yerr.

    @classmethod
    def of(cls, data: Data, ranges: Ranges) -> "TableInfo":
        return cls(data.columns, ranges, data.targets, data.flat, data.absolute)


@dataclass(frozen=True)
class Scores:
    """Leave-one-out errors: of the fit for each target, and of each alpha tried."""

    loo_rmse: Array | None = None
    alphas: Array | None = None
    alpha_errors: Array | None = None
    tuned: Literal["alpha", "terms"] | None = None  # What REML chose: one penalty, or one for each term.
    observations: int | None = None  # The number of distinct observations that alpha="auto" assumed.
    rmse: Array | None = None  # In the user's units and weights, where the fit was made in others.
    refitted: bool = False  # `loo_rmse` comes from making every choice again without each row.
    optimism: float = 1.0  # The factor by which fitting widths and shapes has narrowed the errors.


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit in terms of the inner functions. Results are converted to the user's units on first use.

    Arrays have the intercept first, even if it is fixed at zero, and the targets last.
    """

    basis: Basis
    table: TableInfo
    design: Design
    factor: Factor
    alpha: float
    solution: Solution
    refined: Refined
    scores: Scores
    response: Response = field(default_factory=Response)
    outliers: tuple[int, ...] = ()
    doubtful: tuple[int, ...] = ()  # Rows that were fitted, but may well be gross errors.
    # The precision that the user's weights state: a sample of the rows or, once saved, `stated` itself.
    precision: PrecisionSample | VarianceFunction | None = None
    reference: "Fit | None" = None  # The fit whose posterior gives the intervals, if not this one.
    sketch: RowSketch | None = None  # Kept from batch to batch, for alpha="auto".
    lazy_scores: Callable[["Fit"], Scores] | None = None  # Computes the scores when they are first read.

    def __getstate__(self) -> dict[str, Any]:
        # Three fields hold rows of the table or their digests, which must not travel with the model.
        return vars(self) | {
            "scores": self.scored,
            "lazy_scores": None,
            "sketch": None,
            "precision": self.stated,
        }

    def with_precision(self, data: Data) -> "Fit":
        """Return the fit with these rows added to its sample. A loaded model has none to add to."""
        if data.weights is None or data.Y.shape[1] > 1 or isinstance(self.precision, VarianceFunction):
            return self
        kept = ~np.isin(data.positions(), self.outliers) if self.outliers else slice(None)
        earlier = self.precision or PrecisionSample(data.X[:0])
        return replace(self, precision=earlier.plus(data.X[kept], data.weights[kept]))

    @cached_property
    def stated(self) -> VarianceFunction | None:
        """The variance that the user's weights state at each level of the curve, if it follows the level."""
        if not isinstance(self.precision, PrecisionSample):
            return self.precision
        # In logarithms, even a constant yerr is a different error at each level.
        return self.precision.by_level(self.predict, always=self.response.log and self.table.absolute)

    @cached_property
    def scored(self) -> Scores:
        """The scores, including a leave-one-out error that is computed on first use."""
        return self.scores if self.lazy_scores is None else self.lazy_scores(self)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        ranges = self.table.ranges
        each = zip(self.table.columns, ranges.low, ranges.high, ranges.typical, strict=True)
        return tuple(column.described(low, high, typical) for column, low, high, typical in each)

    @property
    def targets(self) -> int:
        return len(self.refined.squares)

    @property
    def law_term(self) -> LawTerm | None:
        """The only term, if the fit is that of a nonlinear law."""
        return term if self.design.terms and isinstance(term := self.design.terms[0], LawTerm) else None

    @cached_property
    def confounded(self) -> Array:
        """A mask of a law's parameters that are so collinear that even their signs are uncertain."""
        errors = self.unit_errors[1:]
        vague = ~(2 * errors * self.noise_variance**0.5 <= np.abs(self.refined.high[:, 0]))
        vague &= errors * self.factor.norms > _CONFOUNDED**0.5
        return np.asarray(np.isnan(errors) | vague & (vague.sum() > 1))

    @cached_property
    def alpha_grid(self) -> tuple[Array | None, Array | None]:
        """The alphas tried and their errors. For tuned terms, these are multiples of the chosen penalties."""
        if self.scores.tuned != "terms" or self.scores.alphas is not None:
            return self.scores.alphas, self.scores.alpha_errors
        path = trace_path(self.design, self.factor, None, self.factor.rows)
        alphas = self.alpha * np.logspace(-4, 4, 33) if self.alpha else np.union1d(0.0, path.likeliest()[0])
        return alphas, np.sqrt(path.generalized_squares(alphas).mean(axis=1) / self.factor.weight)

    @cached_property
    def labels(self) -> list[str]:
        syntax = Syntax(self.table.columns)
        each = (term.labels(self.design.spelling(term, syntax)) for term in self.design.terms)
        return ["intercept", *chain.from_iterable(each)]

    @cached_property
    def coefficients(self) -> Array:
        return self.design.exactly_to_user(self.refined.high, self.refined.low)

    @cached_property
    def rank(self) -> int:
        return rank(self.factor, self.design.noise()) if self.alpha else self.solution.rank

    @cached_property
    def hat_root(self) -> Array:
        return np.asarray(self.factor.r @ self.solution.root)

    @cached_property
    def effective_size(self) -> float:
        """The trace of the hat matrix: the number of coefficients, less what the penalty takes."""
        return float(row_squares(self.hat_root).sum()) if self.alpha else float(self.rank)

    @cached_property
    def edf(self) -> Array:
        """Each function's effective degrees of freedom, which sum to `effective_size`."""
        return np.asarray(np.vecdot(self.solution.root, self.factor.r.T @ self.hat_root))

    @cached_property
    def penalty_moves(self) -> Array:
        """How the weights change with one standard error in each penalty, (size, penalties, targets)."""
        design, root = self.design, self.solution.root
        ridge = self.alpha * design.penalty(self.factor.variance)
        spans = [span for _, span in design.spans] if self.scores.tuned == "terms" else [slice(None)]
        moves = np.zeros((design.size, len(spans), self.targets))
        for k, span in enumerate(spans):
            # The Fisher information of a log variance is half the edf of the functions that it penalizes.
            penalized_edf = max(float(self.edf[span] @ (ridge[span] > 0)), 0)
            information = self.targets * penalized_edf / 2 + _LOG_PENALTY_SD**-2
            slope = root @ (root[span].T @ (ridge[span, None] * self.refined.high[span]))
            moves[:, k] = slope / information**0.5
        return moves

    @property
    def dof(self) -> float:
        return max(self.factor.rows - self.effective_size, 0.0)

    @cached_property
    def _noise_dof(self) -> float:
        """The degrees of freedom of Student's t."""
        if not (self.alpha and self.factor.rows <= self.design.size and self.dof > _LEAST_DOF):
            return self.dof
        # A curve that nearly interpolates leaves almost no `dof`, yet every row still carries information on
        # σ. Under the prior, the residual squares are σ² Σ (1 - h) χ²₁ over the eigenvalues h of the hat
        # matrix, and Satterthwaite's rule gives the degrees of freedom of that sum.
        h = np.linalg.svd(self.hat_root, compute_uv=False) ** 2
        shares = 1 - np.pad(h, (0, self.factor.rows - len(h)))
        return float(shares.sum() ** 2 / (shares @ shares))

    @property
    def sigma(self) -> Array:
        squares = self.refined.squares
        return np.asarray(np.sqrt(squares / self.dof)) if self.dof > _LEAST_DOF else squares * np.nan

    @property
    def rmse(self) -> Array:
        own = self.scores.rmse
        return np.asarray(np.sqrt(self.refined.squares / self.factor.weight)) if own is None else own

    @property
    def noise_variance(self) -> Array:
        """The variance of a row of weight 1."""
        return np.ones_like(self.sigma) if self.table.absolute else self.sigma**2

    @cached_property
    def _user_root(self) -> Array:
        return self.design.to_user(self.solution.root)

    @cached_property
    def unit_errors(self) -> Array:
        """The standard error of each coefficient per unit of noise; NaN where the data do not fix it."""
        # Squaring would overflow for the high powers of very large or small numbers.
        errors = np.hypot.reduce(self._user_root, axis=1, initial=0)
        if (null := self.solution.null_space) is None:
            return np.asarray(errors)
        # A coefficient's part in the null space is its whole length less its part in the row space. This
        # avoids forming a size × size matrix.
        seen = self.design.to_user(null.lift(null.row_space))
        whole = self._squared_lengths(null)
        outside = np.maximum(whole - (seen * seen).sum(axis=1), 0)
        errors = np.hypot(errors, np.sqrt(null.variance_of(outside, whole)))
        # A constant function has no scaled penalty, so nothing at all fixes its coefficient.
        errors[1:][errors[1:] == 0] = np.nan
        return np.where(np.isinf(errors), np.nan, errors)

    def _squared_lengths(self, null: NullSpace) -> Array:
        """Return the squared length of each coefficient, as a function of the null coordinates."""
        design, size = self.design, self.design.size
        if design.linear_term:
            # Each slope depends on one coordinate, and the intercept is the line's value at zero.
            whole = design.to_user(null.scale[:, None])[:, 0] ** 2
            at_zero = design.values(np.zeros((1, len(self.table.columns))))[:, 0]
            whole[0] = (((at_zero - null.means) * null.scale) ** 2).sum()
            return whole
        whole = np.zeros(1 + size - design.intercept)
        for block in row_blocks(size, size):
            units = np.eye(size, len(range(size)[block]), -block.start)
            whole += (design.to_user(null.lift(units)) ** 2).sum(axis=1)
        return whole

    @property
    def stderr(self) -> Array:
        return np.asarray(self.unit_errors[:, None] * np.sqrt(self.noise_variance))

    def unit_covariance(self) -> Array:
        require_memory(self.design.size, self.design.size)
        covariance = self._user_root @ self._user_root.T
        if (null := self.solution.null_space) is not None and np.isfinite(null.variance):
            outside = self.design.to_user(null.spanning_weights())
            covariance += null.variance * outside @ outside.T
        unknown = np.isnan(self.unit_errors)
        covariance[unknown] = covariance[:, unknown] = np.nan
        return np.asarray(covariance)

    def quantile(self, level: float) -> float:
        """Return how many standard errors a central interval of this level reaches each way."""
        require(0 < level < 1, "level", level, "between 0 and 1, as in 0.95")
        below = (1 + level) / 2
        return float(ndtri(below) if self.table.absolute else stdtrit(self._noise_dof, below))

    def coefficient_intervals(self, level: float) -> tuple[Array, Array]:
        """Return the Wald interval of each coefficient, cut at the bounds of a law's parameters."""
        half = self.quantile(level) * self.stderr
        ends = np.array([self.coefficients - half, self.coefficients + half])
        if self.law_term:
            ends[:, 1:, 0] = np.clip(ends[:, 1:, 0], *self.law_term.bounds)
        return ends[0], ends[1]

    def typical_row_variance(self) -> float:
        """Return the noise of a row like those fitted, in units of `noise_variance`."""
        factor = self.factor
        return factor.inverse_weight / factor.rows if self.table.absolute else factor.rows / factor.weight

    def predict(self, X: Array) -> Array:
        """Return the curve at X, (n, targets)."""
        return self.response.to_user(self.design.predict(X, self.refined.high))
