"""What a model knows of its input columns, and how a user's table becomes numbers."""

import warnings
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from ridgewalk.regression.extended import Array
from ridgewalk.regression.frames import is_frame, numbered_labels

MAX_CATEGORIES = 2_000
UNSEEN = -1  # The code of a category that the fit never saw.
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")

Kind = Literal["number", "date", "duration", "category"]
Label = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """One input column of a fitted model.

    Attributes
    ----------
    name : str
        The name in the DataFrame; otherwise "x" for a lone column, or "x0", "x1", ...
    kind : {"number", "date", "duration", "category"}
    categories : tuple
        The labels of a category column, the reference level first.
    low, high, typical
        The range and the median, as floats, Timestamps or Timedeltas. A category column has no
        range, and its typical value is the commonest label. In a large table the median is that of a
        sample of rows, and so is the range if a plain line is fitted to four columns or more.
    label : int or None
        The number that labelled the column in a DataFrame, if that was not its position.
    """

    name: str
    kind: Kind = "number"
    categories: tuple[Label, ...] = ()
    zone: str | None = None
    low: Any = None
    high: Any = None
    typical: Any = None
    label: int | None = None

    def grid(self, count: int = 200) -> Any:
        """Return evenly spaced values across the range, or every category, ready for `predict`."""
        if self.kind == "category":
            return list(self.categories)
        return self.low + (self.high - self.low) * np.linspace(0, 1, count)

    def described(self, low: float, high: float, typical: float) -> "Column":
        """Return this column with its range and typical value, given as encoded numbers."""
        if self.kind == "category":
            return replace(self, typical=self.categories[int(typical)])
        return replace(self, low=self.decode(low), high=self.decode(high), typical=self.decode(typical))

    def decode(self, numbers: Any) -> Any:
        """Return one encoded number, or an array of them, as floats, dates or durations."""
        if self.kind == "number":
            return numbers if np.ndim(numbers) else float(numbers)
        import pandas as pd

        # A time beyond about 100,000 years, such as the open end of an interval, becomes NaT.
        ticks = np.where(np.abs(numbers) < 4e7, np.round(numbers * 86_400e6), np.nan)
        span = pd.to_timedelta(ticks.astype("timedelta64[us]")[()])
        return span if self.kind == "duration" else pd.Timestamp("1970-01-01", tz=self.zone) + span

    def encode(self, values: Any, *, fitting: bool = False) -> Array:
        """Return a pandas Series as floats: codes for categories, and days for dates and durations."""
        import pandas as pd

        if values.isna().any():
            raise missing_value(f"Column {self.name!r}", int(np.argmax(values.isna())))
        if self.kind == "category":
            return self._codes(values, fitting)
        try:
            if self.kind != "number":
                values = self._elapsed(values) / pd.Timedelta(days=1)
            elif values.dtype.kind in "mMc":
                raise TypeError(f"it holds {values.dtype}")
            return np.asarray(values.to_numpy(dtype=float))
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {self.name!r} must hold a {self.kind} in each row: {error}") from None

    def _elapsed(self, values: Any) -> Any:
        import pandas as pd

        held = pd.api.types.infer_dtype(values.astype(object) if values.dtype == "category" else values)
        if held in _NUMBERS:
            # 1964 might be a year, or days or seconds since 1970.
            remedy = "pd.to_timedelta" if self.kind == "duration" else "pd.to_datetime"
            raise TypeError(f"{values.iloc[0]} is a number with no unit. Convert the column with {remedy}.")
        if self.kind == "duration":
            return pd.to_timedelta(values)
        dates = pd.to_datetime(values, format="ISO8601")
        if (dates.dt.tz is None) != (self.zone is None):
            had = "a" if self.zone else "no"
            raise ValueError(f"the fitted dates had {had} time zone. Use .dt.tz_localize to match them.")
        return dates - pd.Timestamp("1970-01-01", tz=self.zone)

    def widened(self, values: Any) -> "Column":
        """Return this category column with the new labels of a pandas Series."""
        found = values.factorize()[1]
        # A chunk of a text file in which every label is a digit comes back as numbers.
        spell = str if all(isinstance(label, str) for label in self.categories) else _label
        labels = {*self.categories, *map(spell, found[self.codes_of(found) == UNSEEN])}
        if len(labels) == len(self.categories):
            return self
        declared = list(map(_label, getattr(values.dtype, "categories", ())))
        if labels <= set(declared):
            ordered = [label for label in declared if label in labels]
        else:
            ordered = sorted(labels, key=lambda label: (isinstance(label, str), label))
        return replace(_category(self.name, ordered), label=self.label)

    def codes_of(self, labels: Any) -> Array:
        known = {label: code for code, label in enumerate(self.categories)}
        # A label such as 4 comes back from a text file as "4", and "4" as 4.
        known = {str(label): code for label, code in known.items()} | known
        return np.array([known.get(_label(v), known.get(str(v), UNSEEN)) for v in labels], dtype=float)

    def _codes(self, values: Any, fitting: bool) -> Array:
        rows, found = values.factorize()
        codes = self.codes_of(found)
        if (codes == UNSEEN).any():
            unseen = found[np.argmax(codes == UNSEEN)]
            message = f"Column {self.name!r} holds {unseen!r}, which the fit never saw."
            if fitting:
                raise ValueError(f"{message} Declare every label in the first batch, with pd.Categorical.")
            warnings.warn(f"{message} It is treated as the average category.", stacklevel=2)
        return np.asarray(codes[rows])


def missing_value(where: str, row: int) -> ValueError:
    return ValueError(
        f"{where} contains NaN, infinity or a missing value, first in row {row} (counting from 0). "
        "Drop those rows or fill them in."
    )


def require_same_order(table: Any, columns: tuple[Column, ...]) -> None:
    """Refuse a frame that has the fitted columns' numbers in other places."""
    fitted = [j if column.label is None else column.label for j, column in enumerate(columns)]
    given = list(numbered_labels(table) or fitted)
    if given != fitted and sorted(given) == sorted(fitted):
        raise ValueError(
            f"The columns of X are labelled {given[:12]}, but were fitted as {fitted[:12]}. Put them in that "
            "order, or go by position with X.to_numpy()."
        )


@lru_cache(maxsize=4)
def _unnamed_columns(count: int) -> tuple[Column, ...]:
    return (Column("x"),) if count == 1 else tuple(Column(f"x{j}") for j in range(count))


def find_columns(table: Any, *, keep_unused: bool = False) -> tuple[Column, ...]:
    """Name each column of a table and decide its kind."""
    unnamed = _unnamed_columns(table.shape[1])
    if not is_frame(table):
        return unnamed
    names = [column.name for column in unnamed]
    if all(isinstance(name, str) for name in table.columns):
        names = list(map(str, table.columns))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"X has two columns named {twice!r}. Rename or drop one.")
    columns = (
        Column(name) if dtype.kind in "fiub" else _inspect(name, table.iloc[:, j], keep_unused)
        for j, (name, dtype) in enumerate(zip(names, table.dtypes, strict=True))
    )
    labels = enumerate(numbered_labels(table) or range(len(names)))
    return tuple(c if k == j else replace(c, label=k) for c, (j, k) in zip(columns, labels, strict=True))


def _inspect(name: str, values: Any, keep_unused: bool) -> Column:
    import pandas as pd

    held = pd.api.types.infer_dtype(values)
    if held in ("datetime64", "datetime", "date"):
        return Column(name, "date", zone="UTC" if getattr(values.iloc[0], "tzinfo", None) else None)
    if held in ("timedelta64", "timedelta"):
        return Column(name, "duration")
    if held in _NUMBERS:
        return Column(name)
    if held == "categorical":
        labels = (values if keep_unused else values.cat.remove_unused_categories()).cat.categories
    elif held == "string":
        labels = sorted(values.dropna().unique())
    else:
        raise ValueError(
            f"Column {name!r} holds {held} values. Make it all numbers (pd.to_numeric), "
            "all dates (pd.to_datetime) or all text (.astype(str))."
        )
    return _category(name, labels)


def with_new_labels(columns: tuple[Column, ...], table: Any) -> tuple[Column, ...]:
    """Return the columns with the labels that this table adds, in the order that one fit would give them."""
    if not any(column.categories for column in columns):
        return columns
    import pandas as pd

    table = pd.DataFrame(table)
    return tuple(c.widened(table.iloc[:, j]) if c.categories else c for j, c in enumerate(columns))


def _category(name: str, labels: Any) -> Column:
    if len(labels) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(labels):,} categories, and the limit is {MAX_CATEGORIES:,}. "
            "Drop it if it identifies rows, convert it if it holds numbers or dates, or merge rare labels."
        )
    return Column(name, "category", tuple(map(_label, labels)))


def _label(value: Any) -> Label:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Label) else str(value)


def encode(table: Any, columns: tuple[Column, ...], *, fitting: bool = False) -> Array:
    """Return a table as an array of numbers, without a copy where it already is one."""
    if not is_frame(table):
        if all(column.kind == "number" for column in columns):
            return table  # type: ignore[no-any-return]
        import pandas as pd

        table = pd.DataFrame(table)
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(table.dtypes))
    if plain and all(column.kind == "number" for column in columns):
        return np.asarray(table.to_numpy())
    return np.array([column.encode(table.iloc[:, j], fitting=fitting) for j, column in enumerate(columns)]).T
