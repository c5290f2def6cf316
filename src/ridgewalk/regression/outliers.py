"""Gross errors: rows that no noise like that of the others could have given.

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

_MOST_SHARE = 0.2  # Of the rows. More would not be a few errors, but a second population.
_FEW, _IDENTITY = 5, 30.0  # Rows; and standard deviations, beside which the noise of the rest is as nothing.
_FEWEST_ROWS = 6
_COST = 4.0  # -2 log of the prior odds that a table has any.
_SUSPECT = 3.5  # In robust standard deviations. Such rows are kept out of the fit that judges them.
_ROUNDS = 4
_NEIGHBOURHOOD = 5  # Rows. If a tenth are gross errors, four of five are so by chance once in 2,000 times.
_ORIGINS = np.array([0, -0.5, 0.5, -1, 1, -2, 2])
# The scales, from a very long tail to the normal law, each with -2 log of its prior odds.
_SCALES = {0.03: 14.0, 0.3: 9.0, 1.0: 6.0, 2.0: 4.0, 4.0: 3.0, 1e3: 0.0}
_MOST_COMPARED = 1_000


@dataclass(frozen=True)
class LeftOut:
    """Each row's prediction from the others, (n, targets), its error, and its variance for unit noise.

    Noise is modelled along the `fitted` level, not the left-out one. Among rows with the same inputs that
    falls as the row's own y rises, so any scatter would seem to follow it.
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
    if len(X) < _FEWEST_ROWS:
        return aside
    errors = judge(aside)
    # Errors hide each other by bending the fit, so every suspect is kept out before any is judged.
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
    if len(X) < _FEWEST_ROWS:
        return found
    for z, own, y in zip(_robustly_scaled(errors, Y, floor).T, errors.T, Y.T, strict=True):
        judged = _off_the_point_mass(y)
        # Where y takes two values, the rarer one is the event that is being fitted.
        if not (len(rows := judged[_likeliest(z[judged])]) and len(np.unique(y)) > 2):
            continue
        # Where most rows obey an identity, many ordinary values that do not are a second population.
        if not (
            len(rows) > _FEW and np.median(np.abs(z[rows])) > _IDENTITY and np.median(np.abs(own[rows])) < 1
        ):
            found[_isolated(rows, z, X)] = True
    return found


def _off_the_point_mass(y: Array) -> Array:
    """Return the rows, less any that share one value with most of the table, as the zeros of claims do.

    Those are no draws from a density. They would put the noise at nothing, and make errors of all the rest.
    """
    others = np.flatnonzero(y != np.median(y))
    return others if 0 < 2 * len(others) < len(y) else np.arange(len(y))


def _robustly_scaled(errors: Array, Y: Array, floor: float) -> Array:
    scaled = errors - np.median(errors, axis=0)
    for z, y in zip(scaled.T, Y.T, strict=True):
        z /= max(1.4826 * np.median(np.abs(z[_off_the_point_mass(y)])), floor + 1e-300)
    return np.asarray(scaled)


def _likeliest(z: Array) -> Array:
    """Return the rows, among the largest z, that are likelier as gross errors than as noise."""
    order = np.argsort(np.abs(z))
    z, n = z[order], len(z)
    k = np.arange(min(int(_MOST_SHARE * n), int(np.sum(np.abs(z) > _SUSPECT))) + 1)
    if len(k) == 1:
        return order[:0]
    kept, noise = n - k, np.full(len(k), np.inf)
    for scale, cost in _SCALES.items():
        u = (z - _ORIGINS[:, None]) / scale
        normal = np.arcsinh(u)
        terms = normal, normal**2, np.log1p(u * u)
        total, squares, stretch = (term.cumsum(axis=1)[:, kept - 1] for term in terms)
        # z has a spread of 1 unless that is below rounding, which must not pass for precision.
        variance = np.maximum(squares / kept - (total / kept) ** 2, 0.1 / (1 + scale**2))
        noise = np.minimum(
            noise, (kept * np.log(2 * np.pi * np.e * variance * scale**2) + stretch).min(axis=0) + cost
        )
    # A gross error's size is uniform in its logarithm, from the noise's to a hundred times the largest.
    sizes = np.abs(z[::-1][: len(k) - 1])
    gross = 2 * np.append(0, np.log(2 * sizes * np.log(100 * sizes[0])).cumsum())
    which_rows = 2 * (gammaln(n + 1) - gammaln(k + 1) - gammaln(kept + 1))
    return order[n - int(np.argmin(noise + gross + which_rows + _COST * (k > 0))) :]


def _isolated(rows: Array, z: Array, X: Array) -> Array:
    """Return the rows in no cluster of large errors. Gross errors fall at random; a cluster is a feature."""
    points = (X - X.min(axis=0)) / np.where(np.ptp(X, axis=0) > 0, np.ptp(X, axis=0), 1)
    suspects = np.flatnonzero(np.abs(z) > _SUSPECT)
    clustered = np.zeros(len(z), dtype=bool)
    for row in suspects[:: -(-len(suspects) // _MOST_COMPARED)]:
        nearest = np.argsort(row_squares(points - points[row]).round(12), kind="stable")[:_NEIGHBOURHOOD]
        clustered[nearest] |= np.count_nonzero(np.abs(z[nearest]) > _SUSPECT) >= _NEIGHBOURHOOD - 1
    return np.asarray(rows[~clustered[rows]])
