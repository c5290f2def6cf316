"""The descriptors of a choice's values, reduced by principal component analysis (PCA).

The table of descriptors has a row for each value. Its columns are standardized to give Z = U S Vᵀ, and a
value's point is its row of the scores U S. Signs are fixed so that each column's largest score is positive.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_COMPONENTS, MAX_CELLS = 24, 50_000_000
# Points are rounded so that another machine gets the same ones, and a resumed study the same trials.
_DECIMALS = 6


@dataclass(frozen=True)
class Descriptors:
    """The leading principal components of the standardized descriptors, a row for each value.

    They are scaled to a mean squared distance of 1, which is the distance between labels without descriptors.
    """

    points: tuple[tuple[float, ...], ...]

    def __repr__(self) -> str:
        return f"<{len(self.points[0])} components>"

    @classmethod
    def of(cls, given: Any, values: Sequence[Any], index: Callable[[Any], int | None]) -> Descriptors | None:
        """Reduce a DataFrame indexed by value, or an array in order. Return None if all are constant."""
        try:
            table = np.array(
                _by_value(given, values, index) if hasattr(given, "columns") else given, dtype=float
            )
        except (TypeError, ValueError) as error:
            raise ValueError(f"descriptors= needs numbers, a row for each value: {error}") from None
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or len(table) != len(values) or table.size > MAX_CELLS:
            raise ValueError(
                f"descriptors= needs a row for each of the {len(values):,} values, and at most {MAX_CELLS:,} "
                f"numbers in all, not the shape {table.shape}."
            )
        known = np.ma.masked_invalid(table)
        scaled = known / np.abs(known).max(axis=0)
        # A column that differs only by rounding is constant. A missing number counts as its column's mean.
        varies = np.ma.filled(scaled.std(axis=0) > 1e-12, False)
        if not varies.any():
            return None
        standard = ((scaled - scaled.mean(axis=0)) / scaled.std(axis=0))[:, varies].filled(0)
        left, singular_values, _ = np.linalg.svd(standard, full_matrices=False)
        points = (left * singular_values)[:, singular_values > 1e-9 * singular_values[0]][:, :MAX_COMPONENTS]
        points *= np.sign(points[np.abs(points.round(9)).argmax(axis=0), np.arange(points.shape[1])])
        points /= np.sqrt(2 * np.sum(points**2) / (len(points) - 1))
        return cls(tuple(map(tuple, (points.round(_DECIMALS) + 0.0).tolist())))


def _by_value(frame: Any, values: Sequence[Any], index: Callable[[Any], int | None]) -> Any:
    """Return a frame's rows in the order of the values, which its index or a column of text names."""
    import pandas as pd

    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    words = [
        name for name, column in frame.items() if not pd.api.types.is_numeric_dtype(column.infer_objects())
    ]
    if frame.index.equals(pd.RangeIndex(len(frame))) and frame.index.name is None:
        if not words:
            order = list(range(len(values)))
            for name, column in frame.items():
                if (found := list(map(index, column.tolist()))) != order and set(found).issuperset(order):
                    raise ValueError(f"if {name!r} names the values, make it the index. Else pass an array")
            return frame
        frame = frame.set_index(words[0])
    positions = pd.Series([index(label) for label in frame.index], dtype=float)
    for position, value in enumerate(values):
        if (count := (positions == position).sum()) != 1:
            raise ValueError(f"{value!r} has {count} rows. Give it one, named in the index")
    return frame.iloc[positions.dropna().sort_values().index].astype(float)
