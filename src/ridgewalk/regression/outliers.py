"""Finding gross errors (outliers), which are rows that the other rows' noise cannot explain.

Each row is judged by its error when left out of the fit, over the standard deviation of that error. The
others' errors follow Johnson's SU law, under which asinh((error - origin) / scale) is normal. That family
holds the normal and the lognormal, so a long or one-sided tail is noise. A gross error falls anywhere in
the range, and on any row. The likeliest number of them is set aside (Box & Tiao, 1968).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from ridgewalk.regression.extended import Array, row_squares

_MOST_SHARE = 0.2  # A larger share of the rows would be a second population rather than a few errors.
# More rows than `_FEW` that err by `_IDENTITY` standard deviations suggest that the rest obey an identity.
_FEW, _IDENTITY = 5, 30.0
FEWEST_ROWS = 6
_COST = 4.0  # This is -2 log of the prior odds that a table has any gross error.
# A row that errs by this many robust standard deviations is left out of the fit that judges it.
_SUSPECT = 3.5
_ROUNDS = 4
# This counts rows. If a tenth are gross errors, four of five are so by chance once in 2,000 times.
_NEIGHBOURHOOD = 5
_ORIGINS = np.array([0, -0.5, 0.5, -1, 1, -2, 2])
# The scales, from a very long tail to the normal law, each with -2 log of its prior odds.
_SCALES = {0.03: 14.0, 0.3: 9.0, 1.0: 6.0, 2.0: 4.0, 4.0: 3.0, 1e3: 0.0}
_MOST_COMPARED = 1_000


@dataclass(frozen=True)
class LeftOut:
    """Each row's prediction from the others, (n, targets), its error, and its variance for unit noise.

    Noise is modelled along the `fitted` level rather than the left-out one. Among rows with the same inputs,
    the left-out level falls as the row's own y rises, so any scatter would seem to depend on it.
    """

    fitted: Array
    level: Array
    errors: Array
    variance: Array

    @classmethod
    def of(cls, Y: Array, fitted: Array, variance: Array, weights: Array) -> "LeftOut":
        """Return this from one fit, given its variance at each row. Rows of weight zero were not in it."""
        one_minus_leverage = np.maximum(1 - weights * variance, 1e-12)
        errors = (Y - fitted) / one_minus_leverage[:, None]
        return cls(fitted, Y - errors, errors, variance / one_minus_leverage)

    def standardized(self, weights: Array) -> Array:
        return np.asarray(self.errors / np.sqrt(self.variance + 1 / weights)[:, None])


def find_outliers(judge: Callable[[Array], Array], X: Array, Y: Array, floor: float, aside: Array) -> Array:
    """Return which rows are gross errors, starting from those set `aside`.

    `judge` fits without the rows of a mask, and returns every row's standardized error, (n, targets), in
    units of the spread of y. Errors below `floor` are rounding.
    """
    if len(X) < FEWEST_ROWS:
        return aside
    errors = judge(aside)
    # Outliers mask each other by bending the fit, so all suspects are left out before any is judged.
    for _ in range(_ROUNDS):
        sizes = np.abs(_robustly_scaled(errors, Y, floor)).max(axis=1)
        suspects = sizes > max(_SUSPECT, np.sort(sizes)[-1 - int(_MOST_SHARE * len(X))])
        if not (suspects & ~aside).any():
            break
        errors = judge(aside := suspects)
    return gross_errors(errors, X, Y, floor)


def gross_errors(errors: Array, X: Array, Y: Array, floor: float) -> Array:
    """Return which rows are gross errors, given standardized errors that they have not swayed."""
    found = np.zeros(len(X), dtype=bool)
    if len(X) < FEWEST_ROWS:
        return found
    for z, own, y in zip(_robustly_scaled(errors, Y, floor).T, errors.T, Y.T, strict=True):
        judged = off_the_point_mass(y)
        # Where y takes two values, the rarer one is the event that is being fitted.
        if not (len(rows := judged[_likeliest(z[judged], len(judged) < len(y))]) and len(np.unique(y)) > 2):
            continue
        # Where most rows obey an identity, many ordinary values that do not are a second population.
        ordinary = len(rows) > _FEW and np.median(np.abs(own[rows])) < 1
        if not (ordinary and np.median(np.abs(z[rows])) > _IDENTITY):
            found[_isolated(rows, z, X)] = True
    return found


def off_the_point_mass(y: Array) -> Array:
    """Return the rows, less any that share one value with most of the table, as the zeros of claims do.

    Such rows are a point mass rather than draws from a density. Including them would put the noise at zero,
    and make every other row a gross error.
    """
    others = np.flatnonzero(y != np.median(y))
    return others if 0 < 2 * len(others) < len(y) else np.arange(len(y))


def _robust_spreads(centred: Array, Y: Array, floor: float) -> Array:
    sizes = [np.median(np.abs(z[off_the_point_mass(y)])) for z, y in zip(centred.T, Y.T, strict=True)]
    return np.asarray(np.maximum(1.4826 * np.array(sizes), floor + 1e-300))


def _robustly_scaled(errors: Array, Y: Array, floor: float) -> Array:
    centred = errors - np.median(errors, axis=0)
    return np.asarray(centred / _robust_spreads(centred, Y, floor))


def _deviances(z: Array, k: Array, amounts: bool) -> Array:
    """Return the deviance of z if its last k entries are gross errors and the others noise, for each k.

    With `amounts`, z comes from the values beside a point mass, for which a long tail has no prior cost.
    """
    n, kept, scales = len(z), len(z) - k, np.array([*_SCALES])[:, None, None]
    u = (z - _ORIGINS[:, None]) / scales
    root = np.sqrt(1 + u * u)
    normal = np.copysign(np.log(np.abs(u) + root), u)  # This is asinh, several times faster than NumPy's.
    terms, least = np.array([normal, normal**2, 2 * np.log(root)]), kept.min() - 1
    always = terms[..., :least].sum(axis=3, keepdims=True)
    total, squares, stretch = always + terms[..., least:].cumsum(axis=3)[..., kept - 1 - least]
    # z has a spread of 1 unless that is below rounding, which must not pass for precision.
    variance = np.maximum(squares / kept - (total / kept) ** 2, 0.1 / (1 + scales**2))
    noise = (kept * np.log(2 * np.pi * np.e * variance * scales**2) + stretch).min(axis=1)
    noise = (noise + np.array([*_SCALES.values()])[:, None] * (not amounts)).min(axis=0)
    # A gross error's size is uniform in its logarithm, from the noise's to a hundred times the largest.
    sizes = np.maximum(np.abs(z[::-1][: k.max()]), _SUSPECT)
    gross = 2 * np.append(0, np.log(2 * sizes * np.log(100 * sizes.max(initial=1))).cumsum())[k]
    which_rows = 2 * (gammaln(n + 1) - gammaln(k + 1) - gammaln(kept + 1))
    return np.asarray(noise + gross + which_rows + _COST * (k > 0))


def _likeliest(z: Array, amounts: bool) -> Array:
    """Return the rows, among the largest z, that are likelier as gross errors than as noise."""
    order = np.argsort(np.abs(z))
    k = np.arange(min(int(_MOST_SHARE * len(z)), int(np.sum(np.abs(z) > _SUSPECT))) + 1)
    return order[len(z) - (int(np.argmin(_deviances(z[order], k, amounts))) if len(k) > 1 else 0) :]


def excess_deviance(errors: Array, Y: Array, floor: float, aside: Array) -> float:
    """Return the deviance of the errors with those `aside` as gross ones, less that of the rest as normal.

    Added to a least-squares deviance of the rest, it allows for gross errors and long tails of noise.
    """
    spreads = _robust_spreads(centred := errors - np.median(errors, axis=0), Y, floor)
    scaled, total = centred / spreads, 2 * aside.sum() * np.log(spreads).sum()
    for target, z in enumerate(scaled.T):
        gross = aside & (np.abs(scaled).argmax(axis=1) == target)
        normal = np.count_nonzero(~aside) * np.log(2 * np.pi * np.e * max(z[~aside].var(), 0.1))
        total += _deviances(z[np.argsort(gross, kind="stable")], np.array([gross.sum()]), False)[0] - normal
    return float(total)


def _isolated(rows: Array, z: Array, X: Array) -> Array:
    """Return the rows outside any cluster of large errors. A cluster is a feature of the curve instead."""
    points = (X - X.min(axis=0)) / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    suspects = np.flatnonzero(np.abs(z) > _SUSPECT)
    clustered = np.zeros(len(z), dtype=bool)
    for row in suspects[:: -(-len(suspects) // _MOST_COMPARED)]:
        nearest = np.argsort(row_squares(points - points[row]).round(12), kind="stable")[:_NEIGHBOURHOOD]
        clustered[nearest] |= np.count_nonzero(np.abs(z[nearest]) > _SUSPECT) >= _NEIGHBOURHOOD - 1
    return np.asarray(rows[~clustered[rows]])
