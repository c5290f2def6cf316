"""Fitting a law: the global search, the local solver, alternative solutions and gross errors.

The law f(x; θ) has p parameters θ. Its errors come from the linearization at the optimum, whose design matrix
is the Jacobian ∂f/∂θ (Bates & Watts, Nonlinear Regression Analysis, chapter 2).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import ndtri, stdtrit

from ridgewalk.regression.bases import Sum, Term
from ridgewalk.regression.bases.law_term import Alternative, LawTerm
from ridgewalk.regression.curve.polish import LocalSolver, Optimum
from ridgewalk.regression.curve.problem import Problem
from ridgewalk.regression.curve.search import distinct_from, search, tied
from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import EPS, Array
from ridgewalk.regression.fit import Fit, Scores, TableInfo
from ridgewalk.regression.fitting import Options, fit_design
from ridgewalk.regression.law import Law
from ridgewalk.regression.response import Response
from ridgewalk.regression.robust import outlier_mask
from ridgewalk.regression.scoring import with_errors
from ridgewalk.regression.solver.qr import qr_factor
from ridgewalk.regression.solver.refine import Refined
from ridgewalk.regression.solver.solve import solve

_NEAR = 1.1  # An optimum found on a sample has a sum of squares within this factor of that on all the rows.
_MOST_ALTERNATIVES = 3
_ROBUST_ROUNDS = 3
_LARGEST = 1e290  # A search that takes any parameter this far has been stopped by overflow.
_MOST_DECADES = 145  # The limit on a linear parameter's order of magnitude. Its square overflows at 154.


@dataclass(frozen=True)
class Request:
    """What the user asks for: a law, starting values by position, bounds and the scale of the errors."""

    law: Law
    start: Mapping[int, float]
    bounds: Array  # (2, p)
    response: Response
    robust: bool

    def problem(self, data: Data) -> Problem:
        """Return the problem in the units of y, where an error e in log y is about e × y."""
        y, root = data.Y[:, 0], np.sqrt(data.row_weights())
        root = root / y if self.response.log and not data.absolute else root
        return Problem(self.law, np.asfortranarray(data.X, dtype=float), y, root, *self.bounds)


def fit_law(request: Request, data: Data) -> Fit:
    return (_fit_robustly if request.robust else _best_fit)(request, data)


def _best_fit(request: Request, data: Data) -> Fit:
    """Return the global best fit, or the nearest valid one if every nonlinear parameter has a start."""
    law, working = request.law, request.response.working(data)
    if len(data) < len(law.parameters):
        raise ValueError(
            f"The model has {len(law.parameters)} parameters, but n_samples={len(data)}. "
            "Give at least as many rows, or write numbers in place of some parameters."
        )
    problem = request.problem(data)
    polish = LocalSolver(problem, working.Y[:, 0], np.sqrt(working.row_weights()), request.response.log)
    optima = []
    if all(linear or k in request.start for k, linear in enumerate(law.linear)):
        optima = [polish(_first(request, problem))]
        if optima[0].converged:
            fit = _as_fit(request, data, working, optima[0], [])
            if law.linear.all() or not fit.confounded.any():
                return fit
    # A start that failed does not guide the search, but it still chooses among equivalent solutions.
    found = search(problem, {} if optima else request.start, request.start)
    squares = np.array([np.sum(polish.linearized(theta, [])[0] ** 2) for theta in found])
    least = np.fmin.reduce(squares, initial=np.inf)
    if not (np.isfinite(least) or any(optimum.converged for optimum in optima)):
        raise ValueError(
            f"No parameters were found for which the model is {'positive' if polish.log else 'defined'} at "
            f"every row.{getattr(law, 'failure', '')} Look for a logarithm or power of a negative number or "
            "a division by zero, or give start=."
        )
    # The search only approximates errors in log y, and so may have ranked its optima wrongly.
    near = np.isfinite(squares) & (polish.log | (squares <= least * _NEAR + _margin(least, data, law)))
    optima = [*map(polish, found[near][: 1 + _MOST_ALTERNATIVES]), *optima]
    least = min(optimum.squares for optimum in optima)
    rounding = problem.rounding * (np.abs(polish.y).max() + 1 if polish.log else 1) ** 2
    best = next(optimum for optimum in optima if optimum.squares <= least * (1 + 1e-9) + rounding)
    return _as_fit(request, data, working, best, _alternatives(problem, data, best, optima))


def _first(request: Request, problem: Problem) -> Array:
    theta = np.array([request.start.get(k, 0.0) for k in range(len(problem.low))])
    solved_later = not (problem.bounded or request.response.log)
    return theta if solved_later or len(request.start) == len(theta) else problem.project(theta[None])[0][0]


def _margin(squares: float, data: Data, law: Law) -> float:
    """Return the least rise in the sum of squares that is significant at the 5% level."""
    if data.absolute:
        return float(ndtri(0.975) ** 2)
    dof = len(data) - len(law.parameters)
    return float(stdtrit(dof, 0.975) ** 2 * squares / dof) if dof else 0.0


def _alternatives(problem: Problem, data: Data, best: Optimum, optima: list[Optimum]) -> list[Alternative]:
    """Return the optima that the data cannot reject, but that lie outside the best one's Wald region."""
    law, margin = problem.law, _margin(best.squares, data, problem.law) + 1e8 * problem.rounding
    slopes = law.evaluate(problem.X, best.theta, range(len(best.theta)))[1] * problem.root
    alternatives = list[Alternative]()
    for other in optima:
        rise, wald_rise = other.squares - best.squares, np.sum(((other.theta - best.theta) @ slopes) ** 2)
        known = any(
            tied(problem, *sorted([other.squares, found.squares], reverse=True)) for found in alternatives
        )
        twin = tied(problem, other.squares, best.squares) and not distinct_from(law, other.theta, best.theta)
        if other.converged and rise <= margin < wald_rise / 4 and not (known or twin):
            alternatives.append(Alternative(other.theta, other.squares))
    return alternatives


def _as_fit(
    request: Request, data: Data, working: Data, best: Optimum, alternatives: list[Alternative]
) -> Fit:
    """Return the linearized fit at the law's optimum, which gives the standard errors."""
    law, theta, weights, y = request.law, best.theta, working.row_weights(), working.Y[:, 0]
    total = float(weights @ (y - weights @ y / weights.sum()) ** 2)
    term = LawTerm(
        law, theta, request.bounds, request.response.log, total, best.converged, tuple(alternatives)
    )
    design = Design((term,), (1.0,), intercept=False, raw=False)
    try:
        factor = qr_factor(design, working)
    except ValueError:  # The derivative in the smallest parameter has overflowed.
        smallest = np.where(theta, np.abs(theta), 1).argmin()
        raise _out_of_range(request.problem(data), theta, smallest) from None
    refined = Refined(theta[:, None], np.zeros((len(theta), 1)), np.array([best.squares]))
    table = replace(TableInfo.of(data, data.ranges), flat=True)
    fit = Fit(Sum(), table, design, factor, 0.0, solve(factor, design, 0.0), refined, Scores())
    _require_in_range(request.problem(data), theta, fit)
    return with_errors(fit, request.response, working, data)


def _require_in_range(problem: Problem, theta: Array, fit: Fit) -> None:
    """Refuse a fit that overflow may have stopped, as it does a * exp(-k * x) where x is a year."""
    law, sizes = problem.law, np.abs(theta) / np.linalg.norm(problem.root * problem.y)
    extreme = law.linear & (theta != 0) & (np.abs(np.log10(sizes)) > _MOST_DECADES)
    if extreme.any():  # In exact data, a parameter that is truly zero comes out as tiny too.
        terms = theta[:, None] * law.evaluate(problem.X, theta, range(len(theta)))[1]
        extreme &= np.abs(terms).max(axis=1) > EPS * np.abs(problem.y).max()
    extreme = (extreme & ~fit.confounded.any()) | (np.abs(theta) > _LARGEST)
    if extreme.any():
        raise _out_of_range(problem, theta, np.argmax(extreme))


def _out_of_range(problem: Problem, theta: Array, k: np.intp) -> ValueError:
    law = problem.law
    column, first = law.columns[law.used[0]], problem.X[:, law.used[0]].min()
    origin = f"'{column.decode(first):%Y-%m-%d}'" if column.kind == "date" else f"{first:.6g}"
    return ValueError(
        f"The fit of {law.text} needs {law.parameters[k]} near {theta[k]:.0e} or beyond, where "
        f"floating-point numbers run out. Count {column.name} from a nearer origin, by writing "
        f"({column.name} - {origin}) for it in the formula."
    )


def _fit_robustly(request: Request, data: Data) -> Fit:
    """Return the fit without its gross errors, which are found by the same test as for a basis."""
    working, law, log = request.response.working(data), request.law, request.response.log
    # A flexible law can bend to an outlier, as a peak does to a spike, so the first fit is trimmed.
    found = search(replace(request.problem(data), trimmed=True), request.start, request.start)
    usable = (own for own in found if not log or law.evaluate(data.X, own)[0].min() > 0)
    if (theta := next(usable, None)) is None:
        theta = _best_fit(request, data).refined.high[:, 0]
    before, table = None, TableInfo.of(data, data.ranges)
    for _ in range(_ROBUST_ROUNDS):
        plane = Design((_TangentPlane(law, theta, request.bounds, log),), (1.0,), intercept=False, raw=False)
        aside = outlier_mask(partial(fit_design, plane, table=table, options=Options(), basis=Sum()), working)
        if before is not None and np.array_equal(aside, before):
            break
        fit, before = _best_fit(request, data.take(~aside)), aside
        theta = fit.refined.high[:, 0]
    return replace(fit, outliers=tuple(data.positions()[before].tolist()))


class _TangentPlane(LawTerm):
    """A law and its derivatives as basis functions, which span the tangent plane of nearby curves."""

    nonlinear: ClassVar[bool] = False
    apply = Term.apply

    @property
    def size(self) -> int:
        return len(self.theta) + 1

    def fill(self, X: Array, out: Array) -> None:
        out[0], out[1:] = self._evaluate(X, self.theta, range(len(self.theta)))
