"""Intervals, from the posterior of the curve.

At a row with functions b, the curve has the variance σ² |bᵀ root|², where root rootᵀ is the weights'
posterior covariance for unit noise. Tuned penalties add the first-order effect of their own uncertainty
(Wood, Pya & Säfken, 2016).

If a search has simplified the curve, the posterior is that of a *reference* fit, which keeps the flexibility
that the search removed. The band of a reference fit, or of an undamped trend, is widened where necessary to
contain the prediction.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, owens_t, stdtrit

from ridgewalk.regression.bases.gaussian import RBFTerm, Whitened
from ridgewalk.regression.bases.spline import SplineTerm
from ridgewalk.regression.columns import UNSEEN
from ridgewalk.regression.data import row_blocks
from ridgewalk.regression.extended import EPS, Array, Pair
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.solver.factor import triangle

Estimate = tuple[Array, Array, Array]  # A value, and the bounds of its interval.

_MOST_LABELS_COMPARED = 40
_PARABOLA_NODES = np.array([1.0, 1.5, 2.0])  # In widths of a boundary layer, from its end.


def curve(fit: Fit, X: Array) -> Pair:
    """Return the undamped curve at X, and its variance for unit noise with the penalties held fixed."""
    design, weights, solution = fit.design.undamped, fit.refined.high, fit.solution
    middle, variance = np.empty((len(X), weights.shape[1])), np.empty(len(X))
    for rows in row_blocks(len(X), design.size):
        block = np.asarray(X[rows], dtype=float)
        middle[rows], variance[rows] = design.fitted_and_variance(block, weights, solution.root)
        if solution.null_space is not None:
            variance[rows] += solution.null_space.added_variance(design.values(block).T)
    return middle, variance


def _tuning_variance(fit: Fit, X: Array) -> Array:
    """Return the variance at X from uncertain penalties, and from a Gaussian process between its centers."""
    design, total = fit.design.undamped, np.zeros((len(X), fit.targets))
    moves = fit.penalty_moves
    for rows in row_blocks(len(X), design.size):
        values = design.values(np.asarray(X[rows], dtype=float))
        total[rows] = (np.tensordot(values, moves, (0, 0)) ** 2).sum(axis=1)
        for (term, span), strength in zip(design.spans, design.strengths, strict=True):
            if isinstance(term, Whitened) and strength:
                between = np.maximum(1 - (values[span] ** 2).sum(axis=0), 0) / (fit.alpha * strength)
                total[rows] += between[:, None] * fit.noise_variance
    return total


def _new_label_variance(fit: Fit, X: Array, column: int, level: float) -> Array:
    """Return what a new label adds to the variance at rows X, as one more draw beside the known ones."""
    known = len(fit.table.columns[column].categories)
    codes = np.unique(np.linspace(0, known - 1, _MOST_LABELS_COMPARED).round())
    middle, own = curve(fit, X)
    squares, mean_variance, X = np.zeros_like(middle), np.zeros_like(own), X.copy()
    for code in codes:
        X[:, column] = code
        with_label, variance = curve(fit, X)
        squares += (with_label - middle) ** 2
        mean_variance += variance / len(codes)
    # A penalty shrinks the labels' effects, and the rest of their spread shows as posterior variance.
    hidden = np.fmax(mean_variance - own, 0)[:, None] * fit.noise_variance if fit.alpha else 0.0
    spread = (squares / (len(codes) - 1) + hidden) * (1 + 1 / known)
    # A spread that is estimated from few labels is itself uncertain, hence Student's t.
    return np.asarray(spread * (stdtrit(len(codes) - 1, (1 + level) / 2) / fit.quantile(level)) ** 2)


def _mean_and_variance(fit: Fit, X: Array, level: float) -> Pair:
    """Return the posterior mean and variance of the curve at X."""
    source = fit.reference or fit
    centre, unit = curve(source, X)
    variance = unit[:, None] * source.noise_variance
    if source.scores.tuned and source.alpha:
        variance += _tuning_variance(source, X)
    for j, column in enumerate(fit.table.columns):
        if len(column.categories) > 1 and (new := X[:, j] == UNSEEN).any():
            variance[new] += _new_label_variance(fit, X[new], j, level)
    return centre, variance


def interval(fit: Fit, X: Array, level: float, row_variance: Array | float | None) -> Pair:
    """Return the bounds of new rows that have this noise or, with None, of the true curve."""
    reach, response = fit.quantile(level) * fit.scores.optimism, fit.response
    centre, variance = _mean_and_variance(fit, X, level)
    plain = fit.reference is None and not fit.design.damping
    middle = centre if plain else fit.design.predict(X, fit.refined.high)
    if row_variance is None:
        half = reach * np.sqrt(variance)
        low, high = np.minimum(centre - half, middle), np.maximum(centre + half, middle)
        return response.to_user(low), response.to_user(high)
    noise = np.reshape(row_variance, (-1, 1)) * fit.noise_variance
    total = variance + (noise * response.variance(middle) if response.variance else noise)
    if response.calibration:
        total = np.maximum(total * response.calibration(middle), variance)
    if not plain:
        total += (centre - middle) ** 2
    half = reach * np.sqrt(total, out=total)
    middle = middle - response.shift
    low, high = middle - half, np.add(middle, half, out=half)
    if not plain:  # The interval for new rows holds the band for the curve.
        own = reach * np.sqrt(variance)
        low, high = np.minimum(low, centre - own), np.maximum(high, centre + own)
    return response.to_user(low), response.to_user(high)


def combination(fit: Fit, X: Array, factors: Array, target: int, level: float) -> Estimate:
    """Return m sums of factors (m, k) times the curve at points X (m, k, columns), such as slopes or areas.

    The variance of each follows from its gradient in the weights, by the delta method.
    """
    value, centre, variance = _delta_method(fit, fit.response.log, X, factors, target)
    reach: Array | float = fit.quantile(level) * fit.scores.optimism
    if fit.reference:
        own_variance = variance
        _, centre, variance = _delta_method(fit.reference, fit.response.log, X, factors, target)
        reach = reach * _pratt_factor(own_variance / variance, level)
    half = reach * np.sqrt(variance)
    return value, np.minimum(centre - half, value), np.maximum(centre + half, value)


def _pratt_factor(variance_ratio: Array, level: float) -> Array:
    """Return the factor by which an interval may shrink, as it is also stretched to hold a surer estimate.

    An interval of ±z that is stretched to hold a fixed point can miss on one side only (Pratt's interval).
    If the point is an estimate with a share ρ² of the variance, it misses with a chance of at most
    Φ(-z) + 2 T(z, ρ / √(1 - ρ²)), where T is Owen's function. That counts as from one tail to two.
    """
    z, ratio = ndtri((1 + level) / 2), np.fmin(variance_ratio, 1 - EPS)
    tails = 1 + 2 * owens_t(z, np.sqrt(ratio / (1 - ratio))) / ndtr(-z)
    return np.asarray(np.maximum(ndtri(1 - (1 - level) / tails), 0) / z)


def _delta_method(fit: Fit, log: bool, X: Array, factors: Array, target: int) -> Estimate:
    """Return each sum, the same for the undamped curve without the penalty's bias, and its variance."""
    design, (count, width) = fit.design.undamped, factors.shape
    value, centre, variance = np.zeros((3, count))
    for rows in row_blocks(count, design.size * min(width, 8)):
        gradient = np.zeros((design.size, len(value[rows])))
        for some in row_blocks(width, design.size):
            own, points = factors[rows, some], X[rows, some].reshape(-1, X.shape[2])
            value[rows] += np.vecdot(own, fit.predict(points)[:, target].reshape(own.shape))
            values, levels = design.values(points), design.predict(points, fit.refined.high)[:, target]
            for span, near, change in _boundary_corrections(fit, points):
                values[span, near] += change
                levels[near] += fit.refined.high[span, target] @ change
            levels = levels.reshape(own.shape)
            levels = np.exp(levels) if log else levels
            centre[rows] += np.vecdot(own, levels)
            own = own * levels if log else own
            gradient += np.vecdot(values.reshape(-1, *own.shape), own)
        bias, unit = _bias_and_variance(fit, gradient, target)
        centre[rows] -= bias
        variance[rows] = unit * fit.noise_variance[target]
    return value, centre, variance


def _boundary_corrections(fit: Fit, X: Array) -> Iterator[tuple[slice, Array, Array]]:
    """Yield a spline's span, the rows of X near one of its ends, and the change in its functions there.

    A natural spline has no curvature at its ends, which biases a slope such as an initial rate. So the
    parabola just inside each boundary layer is continued through it (Rice, 1984). A Gaussian process in the
    same column supplies that curvature itself.
    """
    curved = {
        j for term in fit.design.terms if isinstance(term.unmixed, RBFTerm) for j in term.unmixed.columns
    }
    for term, span in fit.design.spans:
        if isinstance(spline := term.unmixed, SplineTerm) and spline.column not in curved:
            for end, width in spline.boundary_layers(float(fit.edf[span].sum())):
                depth = (X[:, spline.column] - end) / width
                near = np.flatnonzero(depth < 1)
                depth, nodes = depth[near].clip(0), np.zeros((3, X.shape[1]))
                points = X[near]
                points[:, spline.column] = end + width * depth
                nodes[:, spline.column] = end + width * _PARABOLA_NODES
                powers = np.linalg.solve(np.vander(_PARABOLA_NODES), term.values(nodes).T)
                yield span, near, (np.vander(depth, 3) @ powers).T - term.values(points)


def _bias_and_variance(fit: Fit, gradient: Array, target: int) -> Pair:
    """Return the penalty's bias in combinations (size, m) of the weights, and their variance without it.

    The prior is rougher than most curves, so the posterior's own interval for a slope is far too cautious.
    Adding the smoothed residuals back (Tukey's twicing) removes most of the bias, and leaves only noise.
    """
    root, null = fit.solution.root, fit.solution.null_space
    along, bias = root.T @ gradient, np.zeros(gradient.shape[1])
    if fit.alpha:
        ridge, hat = fit.alpha * fit.design.penalty(fit.factor.variance), fit.hat_root
        bias = -along.T @ (root.T @ (ridge * fit.refined.high[:, target]))
        along = hat @ (2 * along - hat.T @ (hat @ along))
    return bias, (along**2).sum(axis=0) + (0 if null is None else null.added_variance(gradient.T))


def term_test(fit: Fit, span: slice, target: int) -> tuple[float, float, float]:
    """Return a term's effective degrees of freedom, and the F statistic and p-value of its being zero.

    The Wald test uses as many directions of the term's fitted values as it has degrees of freedom, as
    mgcv's does. With no penalty it is the usual F test.
    """
    edf, noise = float(fit.edf[span].sum()), fit.noise_variance[target]
    own = fit.factor.r[int(fit.design.intercept) :, span]
    if not (noise > 0 and own.any()) or fit.solution.undetermined:
        return edf, np.nan, np.nan
    own = triangle(np.array(own, order="F"))
    spread = own @ fit.solution.root[span]
    variances, axes = np.linalg.eigh(spread @ spread.T)
    rank = int(np.clip(np.ceil(edf - 0.05), 1, len(variances)))
    along = axes[:, -rank:].T @ (own @ fit.refined.high[span, target])
    f = float(np.mean(along**2 / variances[-rank:]) / noise)
    return edf, f, float(chdtrc(rank, f * rank) if fit.table.absolute else fdtrc(rank, fit.dof, f))
