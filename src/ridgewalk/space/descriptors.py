"""The descriptors of a choice's values, reduced by principal component analysis (PCA).

The table of descriptors has a row for each value. Its columns are standardized to give Z = U S Vᵀ, and a
value's point is its row of the scores U S. Signs are fixed so that each column's largest score is positive.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_COMPONENTS, MAX_CELLS = 24, 10_000_000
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
        table = _checked(given, values, index)
        known = np.ma.masked_invalid(table)
        scaled = known / np.abs(known).max(axis=0)
        # A column that differs only by rounding is constant. So is one that is empty.
        varies = np.ma.filled(scaled.std(axis=0) > 1e-12, False)
        if not varies.any():
            return None
        standard = ((scaled - scaled.mean(axis=0)) / scaled.std(axis=0))[:, varies].filled(0)
        left, singular_values, _ = np.linalg.svd(standard, full_matrices=False)
        points = (left * singular_values)[:, singular_values > 1e-9 * singular_values[0]][:, :MAX_COMPONENTS]
        points *= np.sign(points[np.abs(points.round(9)).argmax(axis=0), np.arange(points.shape[1])])
        points /= np.sqrt(2 * np.sum(points**2) / (len(points) - 1))
        return cls(tuple(map(tuple, (points.round(_DECIMALS) + 0.0).tolist())))


def _checked(given: Any, values: Sequence[Any], index: Callable[[Any], int | None]) -> np.ndarray:
    """Return the descriptors as an array with a row for each value, in which a column is full or empty."""
    try:
        given = _by_value(given, values, index) if hasattr(given, "columns") else given
        if math.prod(shape := np.shape(given)) <= MAX_CELLS:
            table = np.array(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"descriptors= needs numbers, a row for each value: {error}") from None
    if len(shape) not in (1, 2) or shape[0] != len(values) or math.prod(shape) > MAX_CELLS:
        raise ValueError(
            f"descriptors= needs a row for each of the {len(values):,} values, and at most {MAX_CELLS:,} "
            f"numbers in all, not the shape {shape}."
        )
    table = table.reshape(len(values), -1)
    if len(gaps := np.argwhere(~np.isfinite(table) & np.isfinite(table).any(axis=0))):
        row, column = gaps[0].tolist()
        name = given.columns.tolist()[column] if hasattr(given, "columns") else column
        raise ValueError(
            f"descriptors= has no finite number for {values[row]!r} in the column {name!r}. Fill it in, or "
            "leave out the columns with gaps, as a DataFrame's dropna(axis=1) does."
        )
    return table


def _by_value(frame: Any, values: Sequence[Any], index: Callable[[Any], int | None]) -> Any:
    """Return a frame's rows in the order of the values, which its index or a column of text names."""
    import pandas as pd

    frame = (frame.to_pandas() if hasattr(frame, "to_pandas") else frame).infer_objects()
    words = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    if frame.index.equals(pd.RangeIndex(len(frame))) and frame.index.name is None:
        if not words:
            order = list(range(len(values)))
            for column in np.flatnonzero(frame.isin(values[:1]).any()):
                found = list(map(index, frame.iloc[:, column].tolist()))
                if found != order and set(found).issuperset(order):
                    name = frame.columns[column]
                    raise ValueError(f"if {name!r} names the values, make it the index. Else pass an array")
            return frame
        frame = frame.set_index(words.pop(0))
    positions = pd.Series([index(label) for label in frame.index], dtype=float).dropna().astype(int)
    for value, count in zip(values, np.bincount(positions, minlength=len(values)), strict=True):
        if count != 1:
            raise ValueError(f"{value!r} has {count} rows. Give it one, named in the index")
    frame = frame.iloc[positions.sort_values().index]
    for name in words:
        try:
            frame = frame.astype({name: float})
        except (TypeError, ValueError):
            raise ValueError(f"the column {name!r} holds text. Leave it out, or convert it") from None
    return frame
