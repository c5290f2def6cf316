"""Choose the route by which |z - r w|² + alpha Σ d w² is minimized, for one alpha, whatever the rank."""

from dataclasses import replace
from functools import partial

import numpy as np

from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design, require_memory
from ridgewalk.regression.extended import Array
from ridgewalk.regression.solver.dual import dual_weights
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.gram import gram_factor, penalized_gram
from ridgewalk.regression.solver.qr import qr_factor
from ridgewalk.regression.solver.solution import Solution
from ridgewalk.regression.solver.span import solve_in_span
from ridgewalk.regression.solver.svd import RANK_TOLERANCE, solve_deficient
from ridgewalk.regression.solver.triangular import SMALL, largest, reduced, solve_triangular, stacked

_QR_IS_CHEAP = 10_000  # Up to this many cells of the design matrix, QR is always used.
# The Gram matrix loses log10(inflation) digits; refinement restores the coefficients, but not their errors.
_WORST_INFLATION = 1e8


def factorize(design: Design, data: Data, alpha: float) -> tuple[Factor, Solution | None]:
    """Take the Gram route where it proves safe at this alpha, and QR otherwise."""
    cells = len(data) * design.size
    if cells > _QR_IS_CHEAP and len(data) >= design.size and (found := gram_factor(design, data)):
        factor, gram = found
        solution = solve_fully(factor, design, alpha, gram)
        # The Gram matrix cannot tell exact collinearity from near collinearity, except for a column of zeros.
        complete = solution.rank >= np.count_nonzero(factor.norms)
        if complete and solution.inflation <= min(cells / 2, _WORST_INFLATION):
            return factor, solution
    return qr_factor(design, data), None


def solve(factor: Factor, design: Design, alpha: float) -> Solution:
    """Solve for one alpha."""
    # With no penalty, only a line is sure to need no extended precision on its way to the user's units.
    dual = factor.wide and (alpha or design.linear_term)
    if dual and (found := dual_weights(factor, design.penalty(factor.variance), alpha)):
        again = partial(solve_fully, factor, design, alpha)
        return Solution(found[0], len(factor.r), solve_again=again, undetermined=not alpha, squares=found[1])
    return solve_fully(factor, design, alpha)


def solve_fully(factor: Factor, design: Design, alpha: float, gram: Array | None = None) -> Solution:
    """Solve by a route that also leads to the errors. The factor's `gram`, if given, is overwritten."""
    r, z, norms, ridge = factor.r, factor.z, factor.norms, None
    if alpha:
        penalty = design.penalty(factor.variance)
        if len(penalty) > 2 * len(r) + 100 and (wide := solve_in_span(factor, penalty, alpha)):
            return wide
        ridge = alpha * penalty
        direct = None if gram is None or len(r) <= SMALL else penalized_gram(factor, gram, ridge)
        if factor.wide:
            require_memory(len(ridge), len(ridge))
            r, z = reduced(r, z)
        r, z = direct or stacked(r, z, ridge)
        norms = np.sqrt(norms * norms + ridge)
    noise = design.noise() * factor.weight**0.5
    solution = solve_triangular(r, z, norms, ridge)
    if solution and solution.inflation**0.5 * (RANK_TOLERANCE + largest(noise / norms)) < 0.1 / len(r):
        return solution
    deficient = solve_deficient(r, z, norms, design.penalty(factor.variance), noise, factor.intercept)
    return replace(deficient, ridge=ridge)
