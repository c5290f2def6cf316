"""Extreme results for which no parameter can be blamed."""

from __future__ import annotations

import math

import numpy as np

# Up to this share of the results are extreme, if they lie this many times the others' range beyond them.
FEW, FAR = 0.1, 2.0
# Fewer results have no range to judge by.
FEWEST_RESULTS = 8


def _highest_apart(y: np.ndarray) -> np.ndarray:
    """Return which values are the few highest, if they dwarf the differences among the rest."""
    ordered, few = np.sort(y), math.ceil(FEW * len(y))
    for first in range(len(y) - few, len(y)):
        low, high, beyond = ordered[[few, first - 1, first]] / 2  # Whole differences could overflow.
        if (beyond - high) / FAR > high - low > 0:
            return np.asarray(y >= ordered[first])
    return np.zeros(len(y), dtype=bool)


def _share_a_cause(x: np.ndarray, categorical: np.ndarray, extreme: np.ndarray) -> bool:
    """Say whether one input sets the extreme results apart from all others."""
    theirs, others = x[extreme], x[~extreme]
    own_level = (theirs == theirs[0]).all(axis=0) & (others != theirs[0]).all(axis=0)
    own_end = (theirs.min(axis=0) > others.max(axis=0)) | (theirs.max(axis=0) < others.min(axis=0))
    # One point alone is often the furthest out along some input by chance.
    return bool(np.where(categorical, own_level, own_end & (len(theirs) > 1)).any())


def strays(x: np.ndarray, categorical: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return which results y, shape (n,), at the inputs x, (n, d), are extreme for no cause that shows."""
    found = np.zeros(len(y), dtype=bool)
    for sign in (1, -1) if len(y) >= FEWEST_RESULTS else ():
        extreme = _highest_apart(sign * y)
        if extreme.any() and not _share_a_cause(x, categorical, extreme):
            found |= extreme
    return found
