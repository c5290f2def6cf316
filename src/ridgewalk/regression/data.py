"""The checked inputs of one fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ridgewalk.regression.columns import Column, encode, find_columns, missing_value, with_new_labels
from ridgewalk.regression.extended import Array
from ridgewalk.regression.frames import as_pandas, as_table, is_frame, require_same_rows, unmasked

_EXTREME = 1e140  # Beyond this or its inverse, sums of squares could overflow or vanish.
_ROUNDING = 1e-13  # The relative error that a few hundred operations may leave.
_SAMPLE_ROWS = 500
_SAMPLE_CELLS = 4_000
_FEWEST_SAMPLE_ROWS = 25
# With more columns the typical value is the mean, as sorting would cost as much as the fit.
_MOST_SORTED_COLUMNS = 100
_LONG_ROW = 400
_CACHED_CELLS = 80_000


class NoWeightError(ValueError):
    """No row has any weight."""


@dataclass(frozen=True)
class Ranges:
    """The least, greatest and typical value of each encoded column."""

    low: Array
    high: Array
    typical: Array

    def joined(self, other: "Ranges") -> "Ranges":
        return Ranges(np.minimum(self.low, other.low), np.maximum(self.high, other.high), self.typical)


@dataclass
class Data:
    """X is (n, columns) of any real type, Y is (n, targets), and weights are positive or None."""

    X: Array
    Y: Array
    weights: Array | None
    columns: tuple[Column, ...]
    absolute: bool = False  # The weights are 1 / yerr², so the size of the noise is known.
    flat: bool = True  # y was 1-D.
    targets: tuple[str, ...] | None = None
    categorical: frozenset[int] = frozenset()  # The category columns.
    counts: Array | None = None  # How many observations each row stands for, where that is not one.
    kept: Array | None = None  # The user's position of each row, if some were dropped.

    def __len__(self) -> int:
        return len(self.X)

    @property
    def observations(self) -> int:
        return len(self) if self.counts is None else round(self.counts.sum())

    def take(self, rows: Array | slice) -> "Data":
        weights, counts, kept = (a if a is None else a[rows] for a in (self.weights, self.counts, self.kept))
        return replace(self, X=self.X[rows], Y=self.Y[rows], weights=weights, counts=counts, kept=kept)

    def copy(self) -> "Data":
        return self.take(np.arange(len(self)))

    def positions(self) -> Array:
        return np.arange(len(self)) if self.kept is None else self.kept

    def row_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def without_rounding_noise(self, earlier: Ranges | None = None) -> "Data":
        """Return the data with each column that differs only by rounding made constant.

        A scaled penalty ignores units, so it would otherwise fit a slope to the rounding error.
        """
        X = self.X
        first = X[0] if earlier is None else earlier.low
        if X.dtype != float:
            return self
        # Most columns vary within a few rows. Nothing is subtracted, as X may yet hold infinity.
        ends = first * (1 - _ROUNDING), first * (1 + _ROUNDING)
        columns = ((X[-1] > ends[0]) != (X[-1] > ends[1])).nonzero()[0]
        for rows in X[:: len(X) // 32 + 1], X:
            if not len(columns):
                return self
            own = rows[:, columns]
            columns = columns[((own > ends[0][columns]) != (own > ends[1][columns])).all(axis=0)]
        # Large whole numbers are exact, however near they lie.
        rounded = [j for j in columns.tolist() if ((X[:, j] - first[j]) % 1).any()]
        rounded = [j for j in rounded if earlier is None or earlier.low[j] == earlier.high[j]]
        if not rounded:
            return self
        X = X.copy()
        X[:, rounded] = first[rounded]
        return replace(self, X=X)

    def column(self, index: int) -> Array:
        return np.asarray(self.X[:, index], dtype=float)

    def blocks(self, width: int, *, in_place: bool = False) -> Iterator[tuple[Array, Array, Array | None]]:
        """Yield X, Y and the weights, a few rows at a time."""
        for rows in row_blocks(len(self.X), width, in_place=in_place):
            weights = None if self.weights is None else self.weights[rows]
            yield np.asarray(self.X[rows], dtype=float), self.Y[rows], weights

    @property
    def _sample_step(self) -> int:
        rows = min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // self.X.shape[1], _FEWEST_SAMPLE_ROWS))
        return -(-len(self.X) // rows)

    def _checked(self, low: Array, high: Array, typical: Array) -> Ranges:
        if not math.isfinite((high - low).max()):
            require_finite(self.X, self.columns)
        for j in self.categorical:
            typical[j] = np.bincount(self.X[:, j].astype(int)).argmax()
        return Ranges(low, high, typical)

    @cached_property
    def sampled_ranges(self) -> Ranges:
        """The ranges of evenly spaced rows; exact for a short table."""
        sample = np.array(self.X[:: self._sample_step].T, dtype=float, order="C")
        sample.sort()  # NaN sorts last and minus infinity first.
        return self._checked(*sample.T.take([0, -1, sample.shape[1] // 2], axis=0))

    @cached_property
    def ranges(self) -> Ranges:
        many = self.X.shape[1] > _MOST_SORTED_COLUMNS
        if self._sample_step == 1 and not many:
            return self.sampled_ranges
        sample = self.X[:: self._sample_step]
        typical = sample.mean(axis=0, dtype=float) if many else self.sampled_ranges.typical
        return self._checked(_extreme(np.minimum, self.X), _extreme(np.maximum, self.X), typical)


def _extreme(pick: np.ufunc, X: Array) -> Array:
    # NumPy reduces across short rows slowly, so fold many rows into one first.
    fold = _LONG_ROW // X.shape[1]
    if X.flags.c_contiguous and X.shape[1] > 1 and 1 < fold < len(X) / 4:
        whole = len(X) // fold * fold
        folded = pick.reduce(X[:whole].reshape(-1, fold * X.shape[1])).reshape(fold, -1)
        X = np.concatenate([folded, X[whole:]])
    return np.asarray(pick.reduce(X), dtype=float)


def row_blocks(count: int, width: int, *, in_place: bool = False) -> list[slice]:
    """Cut rows into blocks that stay in cache, yet are long enough for BLAS to run at full speed.

    Unless they are read `in_place`, long blocks are also a small part of the table.
    """
    if count * width <= _CACHED_CELLS:
        return [slice(0, count)]
    long = min(2_000, 4_000_000 // width, count if in_place else max(count // 16, 250))
    step = max(_CACHED_CELLS // width, long, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def require_finite(X: Array, columns: tuple[Column, ...]) -> None:
    for rows in row_blocks(*X.shape):
        finite = np.isfinite(X[rows])
        if not finite.all():
            row, j = np.argwhere(~finite)[0]
            raise missing_value(f"Column {columns[j].name!r}", rows.start + row)


def read_data(
    X: Any,
    y: Any,
    sample_weight: Any,
    yerr: Any,
    columns: tuple[Column, ...] | None = None,
    *,
    fixed_labels: bool = False,
) -> Data:
    """Check what `fit` was given. NaN in X is found later, by the first pass that reads all of it.

    The `columns` of earlier batches gain new labels, unless the first batch's declared ones are fixed.
    """
    table, y = as_table(X), as_pandas(y)
    require_same_rows(X=table, y=y, sample_weight=sample_weight, yerr=yerr)
    Y = _read_targets(y, len(table))
    weights = read_weights(sample_weight, yerr, len(table))
    kept = None
    if weights is not None and not weights.all():
        found = find_columns(table)
        # This comes first, so that an error gives the user's row number.
        require_finite(encode(table, found), found)
        kept = np.flatnonzero(weights)
        table, Y, weights = table[weights > 0], Y[kept], weights[kept]
    plain = not (columns or is_frame(table))
    if not columns:
        columns = find_columns(table, keep_unused=fixed_labels)
    elif not fixed_labels:
        columns = with_new_labels(columns, table)
    categorical = frozenset(() if plain else (j for j, column in enumerate(columns) if column.categories))
    names = y.columns if is_frame(y) else [getattr(y, "name", None)]
    targets = tuple(map(str, names)) if all(isinstance(name, str) for name in names) else None
    values = table if plain else encode(table, columns, fitting=True)
    flat, Y = Y.ndim == 1, Y.reshape(len(Y), -1)
    return Data(values, Y, weights, columns, yerr is not None, flat, targets, categorical, kept=kept)


def _read_targets(y: Any, count: int) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.dtype == float and y.ndim in (1, 2) and y.size):
        if getattr(getattr(y, "dtype", None), "kind", "") in ("m", "M"):
            raise ValueError("y holds dates or durations. Convert it to numbers, such as days.")
        try:
            y = check_array(
                unmasked(y), dtype=float, ensure_2d=False, ensure_all_finite=False, input_name="y"
            )
        except ValueError as error:
            raise ValueError(
                f"y must hold one number, or one row of numbers, per row of X: {error}"
            ) from None
    if len(y) != count:
        raise ValueError(f"X has {count:,} rows but y has {len(y):,}. Give one y for each row of X.")
    for size in [max(y.max(), -y.min())] if y.ndim == 1 else _extreme(np.maximum, np.abs(y)):
        if not math.isfinite(size):
            raise missing_value("y", np.argwhere(~np.isfinite(y))[0, 0])
        if size:
            _require_squarable("y", size)
    return np.asarray(y)


def _require_squarable(name: str, size: float) -> None:
    if not 1 / _EXTREME < size < _EXTREME:
        raise ValueError(
            f"{name} is of size {size:g}, outside {1 / _EXTREME:g} to {_EXTREME:g}. Use other units."
        )


def per_row(name: str, given: Any, count: int) -> Array:
    """Return an argument that is one finite number, or one for each row, as an array (count,)."""
    values = np.asarray(unmasked(given), dtype=float)
    if not count or values.shape not in ((), (count,)):
        raise ValueError(
            f"{name} has shape {values.shape}. Give one number, or one for each of {count} rows."
        )
    if not (finite := np.isfinite(values)).all():
        raise missing_value(name, int(np.argmin(finite)))
    return np.broadcast_to(values, count)


def read_weights(sample_weight: Any, yerr: Any, count: int) -> Array | None:
    """Return one weight for each row, or None if neither argument is given."""
    if sample_weight is None and yerr is None:
        return None
    if sample_weight is not None and yerr is not None:
        raise ValueError("Give sample_weight (relative) or yerr (absolute), not both.")
    values = per_row("sample_weight", sample_weight, count) if yerr is None else per_row("yerr", yerr, count)
    if yerr is not None:
        if values.min() <= 0:
            raise ValueError(f"yerr must be positive, but is {values.min():g} in row {values.argmin()}.")
        for size in values.min(), values.max():
            _require_squarable("yerr", size)
        return np.asarray(values**-2.0)
    if values.min() < 0:
        raise ValueError(
            f"sample_weight cannot be negative, but is {values.min():g} in row {values.argmin()}."
        )
    if not values.any():
        raise NoWeightError("Every sample weight is zero. Give at least one row a positive weight.")
    if values.max() > _EXTREME**2:
        raise ValueError(f"sample_weight reaches {values.max():g}, above {_EXTREME**2:g}. Scale it down.")
    return values
