"""Solve r w = z for a triangle r of full rank, with a penalty stacked under it as further rows.

Ridge regression is ordinary least squares on r stacked with diag(√ridge). The *inflation* is the largest
variance inflation factor, which measures the conditioning.
"""

from contextlib import nullcontext
from functools import lru_cache

import numpy as np
from scipy.linalg import lapack

from ridgewalk.regression.extended import Array, row_squares
from ridgewalk.regression.solver.factor import triangle
from ridgewalk.regression.solver.solution import Solution
from ridgewalk.surrogate.threads import one_blas_thread

SMALL = 32  # A triangle up to this size is inverted at once.
_WORTH_THREADS = 1_000  # The number of functions from which threads help.
_PROBES = 12  # The inverse of a larger triangle is sketched by solving for this many random vectors.


def solve_triangular(r: Array, z: Array, norms: Array, ridge: Array | None = None) -> Solution | None:
    if r.shape[0] != r.shape[1]:
        return None
    r = np.asfortranarray(r)
    weights, singular = lapack.dtrtrs(r, z)
    if singular:
        return None
    if len(r) <= SMALL:
        root = lapack.dtrtri(r)[0]
        return Solution(weights, len(r), inflation(root, norms), root, ridge=ridge)
    sketch = lapack.dtrtrs(r, _probes(len(r)))[0]
    return Solution(weights, len(r), inflation(sketch, norms), sketch, r, ridge=ridge)


def stacked(r: Array, z: Array, ridge: Array) -> tuple[Array, Array]:
    """Return the factor of the data with one row for each penalized weight."""
    size, root = len(ridge), np.sqrt(ridge)
    # With the penalty on top, a heavily shrunk weight is found as a product and not as a difference.
    if (width := size + z.shape[1]) <= SMALL:
        both = np.zeros((size + len(r), width), order="F")
        both.flat[: size * (width + 1) : width + 1] = root
        both[size:, :size], both[size:, size:] = r, z
        upper = triangle(both)
        return upper[:size, :size], upper[:size, size:]
    # This routine wakes every BLAS thread for each column, however short, and waits on a busy machine.
    with one_blas_thread() if size < _WORTH_THREADS else nullcontext():
        top, zeros = np.diag(root).T, np.zeros((size, z.shape[1]))
        upper, reflectors, blocks, _ = lapack.dtpqrt(len(r), min(size, 32), top, r, overwrite_a=True)
        return upper, lapack.dtpmqrt(len(r), reflectors, blocks, zeros, z, trans="T")[0]


def reduced(r: Array, z: Array) -> tuple[Array, Array]:
    """Return the same problem with r made triangular."""
    size = r.shape[1]
    upper = triangle(np.hstack([r, z]))[:size]
    return upper[:, :size], upper[:, size:]


@lru_cache(maxsize=8)
def _probes(size: int) -> Array:
    return np.random.default_rng(0).normal(0, _PROBES**-0.5, (size, _PROBES))


def inflation(root: Array, norms: Array) -> float:
    return largest(row_squares(root) * norms * norms)


def largest(values: Array) -> float:
    return float(values[values.argmax()])  # On a few values, this takes a fifth of the time of max().
