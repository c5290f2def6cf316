"""Recombining a term so that the raw penalty, the sum of its squared user's coefficients, is diagonal.

The *conversion* matrix takes a term's weights to its constant and the user's coefficients. Gram-Schmidt
orthogonalization of its columns gives the combinations, which are called the *mix*.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.csgraph import connected_components

from ridgewalk.regression.bases.base import Diagonalized, Term
from ridgewalk.regression.bases.polynomial import PolynomialTerm
from ridgewalk.regression.extended import Array, decimals, many_digits, row_squares, same_type

_LARGEST_EXACT_BLOCK = 70  # Decimal arithmetic on a block of this size takes a fraction of a second.
_WORST_CONDITION = 1e4  # Up to here, doubles leave about 12 digits in each coefficient.


def with_raw_penalty(term: Term) -> Term:
    """Return the combinations of a term whose coefficients are orthogonal."""
    conversion = np.vstack(term.to_user(np.eye(term.size)))
    small = term.size <= 10 * _LARGEST_EXACT_BLOCK
    exact = isinstance(term, PolynomialTerm) and small and _cancels(conversion[1:])
    if not exact and term.size <= _LARGEST_EXACT_BLOCK:
        conversion, mix = _orthogonalize(conversion)
    else:
        with many_digits():
            conversion = np.vstack(term.to_user(decimals(np.eye(term.size)))) if exact else conversion
            conversion, mix = _orthogonalize_in_blocks(conversion)
    return Diagonalized(term, mix, conversion, row_squares(conversion[1:].T))


def _orthogonalize_in_blocks(conversion: Array) -> tuple[Array, Array]:
    """As `_orthogonalize`, for each group of functions that shares no coefficient with another."""
    mix = np.zeros(conversion[1:].shape)
    count, groups = connected_components(conversion[1:] != 0, directed=False)
    for members in (np.flatnonzero(groups == group) for group in range(count)):
        cells = np.ix_(np.append(0, members + 1), members)
        exact = conversion.dtype == object and len(members) <= _LARGEST_EXACT_BLOCK
        done = _gram_schmidt(conversion[cells]) if exact else _orthogonalize(conversion[cells].astype(float))
        conversion[cells], mix[np.ix_(members, members)] = done
    return conversion.astype(float), mix


def _cancels(conversion: Array) -> bool:
    """Whether recombining in doubles would lose digits. Rows that only differ in scale do no harm."""
    sizes = np.abs(conversion).max(axis=1, keepdims=True)
    if not 1e-100 < sizes.min() <= sizes.max() < 1e100:
        return True
    even = conversion / sizes
    return not lapack.dgecon(lapack.dgetrf(even)[0], lapack.dlange("1", even))[0] * _WORST_CONDITION > 1


def _orthogonalize(conversion: Array) -> tuple[Array, Array]:
    """Return conversion @ mix, whose columns are orthogonal below the first row, and mix.

    Taking the longest column first keeps every multiplier below 1, so the recombined functions stay well
    conditioned however badly the user's powers are scaled. With the largest rows on top, each row's error
    is small beside that row (Cox and Higham, 1998).
    """
    order = 1 + np.abs(conversion[1:]).max(axis=1).argsort()[::-1]
    packed, pivots, reflectors, *_ = lapack.dgeqp3(conversion[order])
    lengths = packed.diagonal()
    mix, orthogonal = np.empty(packed.shape), np.empty(conversion.shape)
    mix[pivots - 1] = lapack.dtrtrs(packed, np.diag(lengths))[0]
    orthogonal[0] = conversion[0] @ mix
    orthogonal[order] = lapack.dorgqr(packed, reflectors)[0] * lengths
    return orthogonal, mix


def _gram_schmidt(conversion: Array) -> tuple[Array, Array]:
    """As `_orthogonalize`, for Decimals."""
    size = conversion.shape[1]
    work = np.vstack([conversion, same_type(np.eye(size), conversion)])
    for done in range(size - 1):
        rest = work[1 : size + 1, done:]
        lengths = (rest * rest).sum(axis=0)
        longest = int(np.argmax(lengths))
        work[:, [done, done + longest]] = work[:, [done + longest, done]]
        work[:, done + 1 :] -= work[:, done, None] * (rest[:, 0] @ rest[:, 1:] / lengths[longest])
    return work[: size + 1], work[size + 1 :]
