"""Iterative refinement, which restores the digits that rounding took (Björck, 1967).

Each step computes the gradient Bᵀ W (y - Bw) from the rows, in extended precision if necessary, and solves
for a correction with the existing factor. The weights are held as a sum of two doubles, high + low.
"""

from dataclasses import dataclass

import numpy as np

from ridgewalk.regression.data import Data
from ridgewalk.regression.design import Design
from ridgewalk.regression.extended import (
    EPS,
    Array,
    Pair,
    leading_bits,
    power_of_two_above,
    row_squares,
    two_product,
    two_sum,
)
from ridgewalk.regression.solver.factor import Factor
from ridgewalk.regression.solver.solution import Solution

# Up to this many cells of the design matrix, extended precision is so cheap that it is always used.
_ALWAYS_EXTENDED = 2_000
_MOST_STEPS = 4


@dataclass(frozen=True)
class Refined:
    """The weights as high + low, and each target's weighted sum of squared residuals."""

    high: Array
    low: Array
    squares: Array


def refine(design: Design, data: Data, factor: Factor, solution: Solution) -> Refined:
    """Refine a solution as far as it needs. A long, well-conditioned table needs no refinement."""
    high, low = solution.weights, np.zeros(solution.weights.shape)
    cells = len(data) * design.size
    if solution.squares is not None:
        if design.linear_term or not design.raw or cells > _ALWAYS_EXTENDED:
            return Refined(high, low, solution.squares)
        solution = solution.complete
    # A scaled penalty, or the recombination for a raw one, is itself only known to double precision,
    # so there are no further digits to find.
    exact_problem = solution.ridge is None or (design.raw and not design.mixed)
    if not (exact_problem or factor.from_gram):
        return Refined(high, low, factor.residual_squares(high))
    extended = cells <= _ALWAYS_EXTENDED
    if not extended:
        squares = factor.residual_squares(high)
        # A pass costs time in proportion to the table, so a longer table must have a larger error to get one.
        tolerance = EPS * cells / 4
        loss = _relative_error(design, factor, solution, squares)
        extended = exact_problem and loss > tolerance
        growth = solution.inflation if factor.from_gram else 0.0
        if not (extended or loses_residuals(factor, growth, squares) or loss * growth**0.5 > tolerance):
            return Refined(high, low, squares)
    residuals = _extended_residuals if extended else _plain_residuals
    contraction = EPS * (solution.inflation if factor.from_gram else solution.inflation**0.5)
    for step in range(1, _MOST_STEPS + 1):
        gradient, squares = residuals(design, data, high, low)
        slope = gradient[0] + gradient[1]
        descent = slope
        if solution.ridge is not None:
            product, error = two_product(ridge := solution.ridge[:, None], high)
            descent = (gradient[0] - product) + (gradient[1] - error - ridge * low)
        change = solution.step(descent)
        squares += row_squares((factor.r @ change).T) - 2 * np.vecdot(change.T, slope.T)
        high, low = two_sum(high, low + change)
        if not extended or contraction ** (step + 1) < 1e-24:
            break
    return Refined(high, low, np.maximum(squares, 0))


def loses_residuals(factor: Factor, inflation: float, squares: Array) -> bool:
    """Whether a Gram matrix, which gives the squared residuals as a difference, has lost them to rounding."""
    return bool((inflation * factor.total > 25 * factor.rows * len(factor.norms) * squares).any())


def _relative_error(design: Design, factor: Factor, solution: Solution, squares: Array) -> float:
    """Estimate the relative error that double precision leaves in the user's coefficients."""
    with np.errstate(all="ignore"):
        converted = design.to_user(np.concatenate([solution.weights, solution.sketch], axis=1))
        # Rounding acts like noise of relative size EPS in y that does not average out over the rows.
        spread = np.sqrt(row_squares(converted[:, len(squares) :]))
        sizes = np.abs(converted[:, : len(squares)]) / spread[:, None]
        noise = EPS * np.sqrt(factor.total)
        # One coefficient may be near zero by chance, and is then judged against its standard error.
        worst = np.fmax(noise / (sizes + np.sqrt(squares / factor.rows)), 0).max()
        typical = np.fmax(noise / sizes, 0).ravel()
    typical.sort()
    return float(max(worst, typical[len(typical) // 2]))


def _plain_residuals(design: Design, data: Data, high: Array, low: Array) -> tuple[Pair, Array]:
    """Return BᵀW(y - Bw) and the weighted squares of y - Bw."""
    gradient, squares = np.zeros_like(high), np.zeros(high.shape[1])
    first = int(design.intercept)
    for X, Y, weights in data.blocks(design.size):
        if line := design.linear_term:
            values, scale = line.centred(X).T, line.scale[:, None]
        else:
            values, scale = design.values(X)[first:], np.ones((1, 1))
        residuals = (Y - high[0] * first) - values.T @ (high[first:] / scale)
        weighted = residuals if weights is None else residuals * weights[:, None]
        gradient[:first] += weighted.sum(axis=0)
        gradient[first:] += values @ weighted / scale
        squares += (weighted * residuals).sum(axis=0)
    return (gradient, low * 0), squares


def _extended_residuals(design: Design, data: Data, high: Array, low: Array) -> tuple[Pair, Array]:
    """As `_plain_residuals`, with about 22 digits in place of 16.

    Each factor is cut into leading bits, whose products BLAS sums exactly, and a small remainder.
    """
    blocks = (_extended_block(design, *block, high, low) for block in data.blocks(design.size))
    gradient, remainder, squares = next(blocks)
    for lead, tail, more in blocks:
        gradient, lost = two_sum(gradient, lead)
        remainder += lost + tail
        squares += more
    return (gradient, remainder), squares


def _extended_block(
    design: Design, X: Array, Y: Array, weights: Array | None, high: Array, low: Array
) -> tuple[Array, Array, Array]:
    tail = design.values(X)
    bits = (52 - max(tail.shape).bit_length()) // 2
    bound = _bound(tail.T)[:, None]
    roundings = [term.rounding(X, tail[span]) for term, span in design.spans]
    lead = leading_bits(tail, bound, bits)
    tail -= lead
    for (_, span), rounding in zip(design.spans, roundings, strict=True):
        tail[span] += rounding

    top = leading_bits(high, _bound(high * bound) / bound, bits)
    residuals, error = two_sum(Y, lead.T @ -top)
    residuals, error = two_sum(residuals, error - (lead.T @ ((high - top) + low) + tail.T @ high))
    weighted = residuals
    if weights is not None:
        weighted, lost = two_product(weights[:, None], residuals)
        error = weights[:, None] * error + lost

    top = leading_bits(weighted, _bound(weighted), bits)
    return lead @ top, lead @ ((weighted - top) + error) + tail @ weighted, np.vecdot(weighted.T, residuals.T)


def _bound(values: Array) -> Array:
    """Return a power of two above the magnitudes in each column."""
    return power_of_two_above(np.maximum.reduce(np.abs(values)))
