"""Arrays and the frames of any library, as arrays or pandas frames."""

import sys
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.utils import check_array


def as_table(X: Any) -> Any:
    """Return X as a DataFrame, or as a 2-D array of real numbers in whatever type they have."""
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind in "fiub" and X.size:
        return X
    if is_frame(X):
        if not X.size:
            raise ValueError(f"X is empty, with shape {X.shape}. Give at least one row and one column.")
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        import pandas as pd

        return as_table(pd.DataFrame(X))
    if (frame := as_pandas(X)) is not X or hasattr(X, "to_frame"):
        return as_table(frame if is_frame(frame) else frame.to_frame())
    try:
        return check_array(unmasked(X), dtype=float, ensure_all_finite=False, input_name="X")
    except ValueError as error:
        if "could not convert string" in str(error):
            raise ValueError(f"X holds text ({error}). Pass a DataFrame to use text as categories.") from None
        raise


def unmasked(values: Any) -> Any:
    """Return a masked array with NaN in the masked places, and anything else as it is."""
    return values.astype(float).filled(np.nan) if np.ma.is_masked(values) else values


def as_pandas(values: Any) -> Any:
    """Return another library's frame or series as pandas', and anything else as it is."""
    if isinstance(values, np.ndarray | list | tuple) or type(values).__module__.startswith("pandas"):
        return values
    import narwhals.stable.v2 as nw
    import pandas as pd

    def converted(column: Any) -> Any:
        # Each column goes through NumPy, as narwhals' own to_pandas would need PyArrow.
        if isinstance(column.dtype, nw.Datetime) and column.dtype.time_zone:
            utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return pd.Series(utc.to_numpy()).dt.tz_localize("UTC")
        if column.dtype == nw.Enum:
            return pd.Series(pd.Categorical(column.to_list(), column.dtype.categories))
        if column.dtype == nw.Categorical:
            return pd.Series(pd.Categorical(column.to_list()))
        return pd.Series(column.to_numpy())

    found = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        raise TypeError("This frame is lazy, and holds no rows yet. Call its collect() or compute() first.")
    if isinstance(found, nw.DataFrame):
        return pd.DataFrame({name: converted(found[name]) for name in found.columns})
    return converted(found).rename(found.name or None) if isinstance(found, nw.Series) else values


def require_same_rows(**given: Any) -> None:
    """Refuse pandas objects that label the same rows in different orders, as rows are paired by position."""
    indexed = [(name, own.index) for name, own in given.items() if hasattr(own, "iloc")]
    for (first, rows), (name, labels) in combinations(indexed, 2):
        if len(labels) == len(rows) and not labels.equals(rows) and labels.isin(rows).all():
            raise ValueError(
                f"{first} and {name} have the same row labels in different orders. Pair them by label with "
                f"{name}.loc[{first}.index], or by position with {name}.to_numpy()."
            )


def numbered_labels(table: Any) -> tuple[int, ...] | None:
    """Return a frame's column labels if they are whole numbers, which could be taken for positions."""
    numbered = is_frame(table) and all(isinstance(label, int | np.integer) for label in table.columns)
    return tuple(map(int, table.columns)) if numbered else None


def is_frame(X: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)
