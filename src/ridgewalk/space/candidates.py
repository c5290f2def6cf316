"""A list of the only settings that may be proposed, such as a stock of compounds."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.space.constraints import Constraints
from ridgewalk.space.ordered import Ordered
from ridgewalk.space.parameter import Parameter

MAX_CELLS = 50_000_000
# A setting is moved to one of this many nearest rows, because the nearest has often been tried already.
_NEIGHBOURS = 4
# In the neighbour search, two labels are further apart than any two numbers, and an inactive parameter lies
# outside its range.
_LABEL_SPACING, _INACTIVE = 2.0, -1.0


class Column(NamedTuple):
    """A parameter's numbers, or the positions of its values among `labels`. NaN is an empty cell."""

    numbers: np.ndarray
    labels: tuple[Any, ...] | None = None


class Table:
    """The columns as they were given. Which rows can be used depends on the space, which may change."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = dict(columns)
        # The key in storage, once the table has been stored.
        self.key: str | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).numbers)

    @classmethod
    def of(cls, given: Any, parameters: Mapping[str, Parameter], role: str = "candidates=") -> Table:
        """Return the parameters' columns of a DataFrame, or of whatever pandas makes one of."""
        import pandas as pd

        if isinstance(given, str | bytes) or hasattr(given, "__fspath__"):
            raise TypeError("candidates= needs a DataFrame, not a path. Read the file with rw.read_table.")
        frame = given.to_pandas() if hasattr(given, "to_pandas") else pd.DataFrame(given)
        if levels := [name for name in frame.index.names if name in parameters and name not in frame.columns]:
            frame = frame.reset_index(levels)
        names = [name for name in parameters if name in frame.columns]
        searched = {name.casefold(): name for name in parameters if name not in names}
        for column in frame.columns:
            if column not in names and (name := searched.get(str(column).strip().casefold())):
                raise ValueError(
                    f"{role} is unclear: is the column {column!r} for {name!r}? Rename it, or drop it."
                )
        if not names or not len(frame) or not frame[names].columns.is_unique:
            raise ValueError(
                f"{role} needs rows, and one column for some of {', '.join(map(repr, parameters))}. "
                f"It has {len(frame):,} rows, and the columns {list(frame.columns)[:20]}."
            )
        if len(frame) * len(names) > MAX_CELLS:
            raise ValueError(f"{role} takes at most {MAX_CELLS:,} values. Filter or sample the list first.")
        columns = {}
        for name in names:
            if parameters[name].is_label:
                try:
                    positions, labels = pd.factorize(frame[name])
                except TypeError:  # Lists and dicts are choices too, but pandas cannot hash them.
                    positions, labels = np.arange(len(frame)), frame[name]
                columns[name] = Column(np.where(positions < 0, np.nan, positions), tuple(labels.tolist()))
            elif frame[name].infer_objects().dtype.kind in "iuf":
                columns[name] = Column(frame[name].to_numpy(dtype=float, na_value=np.nan, copy=True))
            else:
                raise ValueError(f"{role} has other values than numbers in the column {name!r}. Convert it.")
        return cls(columns)

    def to_json(self, encode: Callable[[str, Any], Any]) -> dict[str, Any]:
        """Return the stored form. `encode(name, value)` converts one parameter's value to JSON."""
        return {
            name: {
                "numbers": base64.b64encode(zlib.compress(numbers.astype("<f8").tobytes(), 1)).decode(),
                "labels": labels and [encode(name, label) for label in labels],
            }
            for name, (numbers, labels) in self.columns.items()
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], decode: Callable[[str, Any], Any]) -> Table:
        """Undo `to_json`."""
        return cls(
            {
                name: Column(
                    np.frombuffer(zlib.decompress(base64.b64decode(column["numbers"])), "<f8"),
                    None if column["labels"] is None else tuple(decode(name, v) for v in column["labels"]),
                )
                for name, column in stored.items()
            }
        )


class Candidates:
    """The rows of a table that a space allows. Parameters without a column are searched as usual.

    `active` takes rows of codes, and returns which parameters' conditions hold in them.
    """

    def __init__(
        self,
        table: Table,
        parameters: Mapping[str, Parameter],
        constraints: Constraints,
        active: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self._parameters = parameters
        self._columns = {name: column for name, column in table.columns.items() if name in parameters}
        self._listed = np.array([name in self._columns for name in parameters])
        self._spacing = np.where([kind.is_label for kind in parameters.values()], _LABEL_SPACING, 1)
        rows = np.zeros((len(table), len(parameters)))
        for name, column in self._columns.items():
            rows[:, list(parameters).index(name)] = _codes(column, parameters[name])
        usable = np.isfinite(rows)
        if self.is_complete:
            inactive = ~active(rows)
            usable |= inactive
            rows[inactive] = np.nan
        # These are the positions of the table's usable rows, and their codes.
        self._positions = np.flatnonzero(usable.all(axis=1))
        self.rows = rows[self._positions]
        if self.is_complete and len(constraints):
            met = constraints.violation_of(self.values(self.rows, np.arange(len(self.rows))), self.rows) == 0
            self._positions, self.rows = self._positions[met], self.rows[met]
        self._index: tuple[bytes, Any, np.ndarray] | None = None

    @property
    def is_complete(self) -> bool:
        """Whether every parameter has a column."""
        return bool(self._listed.all())

    def values(self, rows: np.ndarray, picks: np.ndarray) -> dict[str, np.ndarray]:
        """Return the rows' values by name. Numbers in the table are taken exactly from the rows `picks`."""
        kinds = zip(self._parameters.items(), np.nan_to_num(rows).T, strict=True)
        values = {name: kind.array(codes) for (name, kind), codes in kinds}
        return values | {
            n: c.numbers[self._positions[picks]] for n, c in self._columns.items() if c.labels is None
        }

    def numbers(self, pick: int) -> dict[str, Any]:
        """Return one candidate's numbers, as they were given."""
        given = {n: c.numbers[self._positions[pick]] for n, c in self._columns.items() if c.labels is None}
        return {n: self._parameters[n].check(float(v)) for n, v in given.items() if np.isfinite(v)}

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return rows of codes with a random candidate in each."""
        return np.where(
            self._listed, np.nan_to_num(self.rows[rng.integers(len(self.rows), size=len(rows))]), rows
        )

    def _matching(self, codes: np.ndarray) -> np.ndarray:
        given = self._listed & np.isfinite(codes)
        return np.flatnonzero((np.abs(self.rows[:, given] - codes[given]) < 1e-12).all(axis=1))

    def __contains__(self, row: np.ndarray) -> bool:
        return len(self._matching(row)) > 0

    def _points(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.nan_to_num((rows * self._spacing)[:, self._listed], nan=_INACTIVE))

    def nearest(self, rows: np.ndarray, pins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move rows onto nearby candidates that have the pinned codes. Return the rows and their indices."""
        if self._index is None or self._index[0] != pins.tobytes():
            from scipy.spatial import KDTree

            matching = self._matching(pins)
            tree = KDTree(self._points(self.rows[matching]), balanced_tree=False, compact_nodes=False)
            self._index = pins.tobytes(), tree, matching
        _, tree, matching = self._index
        if not len(matching):
            return rows[:0], matching
        count = min(_NEIGHBOURS, len(matching))
        # The search is approximate, because in many dimensions an exact one reads the whole list.
        distances, found = tree.query(self._points(rows), k=range(1, count + 1), eps=3)
        picks = matching[found[np.arange(len(rows)), np.arange(len(rows)) % count * (distances[:, 0] > 0)]]
        return np.where(self._listed, self.rows[picks], rows), picks


def _codes(column: Column, kind: Parameter) -> np.ndarray:
    """Return a column's codes, with NaN where the parameter does not admit the value."""
    numbers, labels = column
    if labels is None and isinstance(kind, Ordered):
        low, high = kind.ends
        return np.where(
            (low <= numbers) & (numbers <= high), kind.codes_of(np.clip(numbers, low, high)), np.nan
        )
    if labels is None:  # The parameter has become a choice.
        distinct, numbers = np.unique(numbers, return_inverse=True)
        labels = tuple(distinct.tolist())
    # pandas holds the choice None as an empty cell.
    codes = np.array([kind.encode(label) if kind.admits(label) else np.nan for label in (*labels, None)])
    return np.asarray(codes[np.nan_to_num(numbers, nan=-1).astype(int)])
