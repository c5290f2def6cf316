"""How the precision that the user states, by yerr or by weights, follows the level of the fitted curve.

A new row or a reading is by default as precise as the fitted rows at its level. That matters for weights such
as 1 / y², under which the average row is far more precise than a high one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ridgewalk.regression.extended import EPS, Array
from ridgewalk.regression.response import VarianceFunction

_GROUPS = 9
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 50_000, 4 * _GROUPS, 1_000  # The size of the sample.
_GOLDEN = np.uint32(0x9E3779B9)  # Multiples of 2³² / φ spread evenly, whatever the period of the rows.


@dataclass(frozen=True, eq=False)
class PrecisionSample:
    """A bounded sample of the rows with their stated errors. Batches give the sample that one table would."""

    X: Array
    errors: Array = field(default_factory=lambda: np.empty(0))
    keys: Array = field(default_factory=lambda: np.empty(0))
    rows: int = 0

    def plus(self, X: Array, weights: Array) -> "PrecisionSample":
        rows, size = self.rows + len(X), min(max(_CELLS // X.shape[1], _FEWEST_ROWS), _MOST_ROWS)
        keys = np.arange(self.rows, rows).astype(np.uint32) * _GOLDEN
        limit = min(2**32 * size // rows, 2**32 - 1)
        old, new = self.keys < limit, np.flatnonzero(keys < limit)
        parts = (self.X, X[new]), (self.errors, weights[new] ** -0.5), (self.keys, keys[new])
        X, errors, kept = (np.concatenate([earlier[old], added]) for earlier, added in parts)
        return PrecisionSample(X, errors, kept, rows)

    def by_level(self, curve: Callable[[Array], Array], *, always: bool) -> VarianceFunction | None:
        """Return the stated variance at each level. Unless `always`, it must beat a constant by BIC."""
        level, errors, n = curve(self.X)[:, 0], self.errors, len(self.errors)
        # Equal levels share a group, and a group has two rows or more.
        groups = np.searchsorted(np.sort(level), level) * min(_GROUPS, n // 2) // n
        counts = np.bincount(groups)
        # Lines between the groups' means are exact for the usual error of a + b y.
        levels, spreads = (np.bincount(groups, a)[counts > 1] / counts[counts > 1] for a in (level, errors))
        if len(levels) < 2 or not (np.diff(levels) > 0).all():
            return None
        # The first line continues down to the lowest row, which may be far more precise than its group.
        lowest = spreads[0] + (spreads[1] - spreads[0]) / (levels[1] - levels[0]) * (level.min() - levels[0])
        levels, spreads = np.append(level.min(), levels), np.append(max(lowest, errors.min()), spreads)
        ratios = errors**2 / VarianceFunction(levels, spreads)(level)
        constant, following = np.log(errors**2).var(), np.log(ratios).var() + EPS
        if not (always or constant > following * n ** ((len(levels) - 2) / n)):
            return None
        return VarianceFunction(levels, spreads * np.sqrt(ratios.mean()))
