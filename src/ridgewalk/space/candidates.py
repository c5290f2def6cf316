"""A list of the only settings that may be proposed, such as a stock of compounds."""

from __future__ import annotations

import base64
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.space.constraints import Constraints
from ridgewalk.space.ordered import Ordered, Ordinal
from ridgewalk.space.parameter import Parameter
from ridgewalk.space.spelling import misspellings
from ridgewalk.tables.words import listing

MAX_CELLS = 50_000_000
# A setting is moved to one of this many nearest rows, because the nearest has often been tried already.
_NEIGHBOURS = 4
# In the neighbour search, two labels are further apart than any two numbers, and an inactive parameter lies
# outside its range.
_LABEL_SPACING, _INACTIVE = 2.0, -1.0
# Constraints are tested on this many rows at a time, which fit in the processor's cache.
_BLOCK = 16_384


class Column(NamedTuple):
    """A parameter's numbers, or the positions of its values among `labels`. NaN is an empty cell."""

    numbers: np.ndarray
    labels: tuple[Any, ...] | None = None


class Table:
    """The parameters' columns as they were given, and the names of the `spare` columns that were left out."""

    def __init__(self, columns: Mapping[str, Column], spare: Iterable[str] = ()) -> None:
        self.columns, self.spare = dict(columns), list(spare)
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
        # The command line reads only the parameters' columns, and passes on the names of the others.
        headings = [*frame.columns, *getattr(given, "attrs", {}).get("spare_columns", ())]
        return cls(columns, (name for name in headings if isinstance(name, str) and name not in columns))

    def distinct(self) -> Table:
        """Return the table without its repeated rows."""
        import pandas as pd

        frame = pd.DataFrame({name: column.numbers for name, column in self.columns.items()}, copy=False)
        if not (repeated := pd.util.hash_pandas_object(frame, index=False).duplicated().to_numpy()).any():
            return self
        return Table({n: Column(c.numbers[~repeated], c.labels) for n, c in self.columns.items()}, self.spare)

    def unused(self, names: Iterable[str]) -> str:
        """Return, as text, the spare columns that seem to be for those parameters that have no column."""
        return misspellings((name for name in names if name not in self.columns), self.spare)

    def to_json(self, encode: Callable[[str, Any], Any]) -> dict[str, Any]:
        """Return the stored form. `encode(name, value)` converts one parameter's value to JSON."""
        return dict.fromkeys(self.spare) | {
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
                if column is not None
            },
            (name for name, column in stored.items() if column is None),
        )


class Candidates:
    """The rows of a table that a space allows. Parameters without a column are searched as usual.

    Attributes
    ----------
    listed
        Which of the space's parameters have a column, shape (d,).
    count
        How many rows are allowed.
    left_out
        How many rows are left out for each reason, in words, or "" if none is.
    """

    def __init__(
        self,
        table: Table,
        parameters: Mapping[str, Parameter],
        constraints: Constraints,
        conditions: Mapping[int, Mapping[int, np.ndarray]],
    ) -> None:
        self.listed = np.array([name in table.columns for name in parameters])
        self._kinds = kinds = {name: kind for name, kind in parameters.items() if name in table.columns}
        self._numbers = {n: table.columns[n].numbers for n in kinds if table.columns[n].labels is None}
        self._spacing = np.where([kind.is_label for kind in kinds.values()], _LABEL_SPACING, 1)
        rows = np.empty((len(table), len(kinds)))
        for position, (name, kind) in enumerate(kinds.items()):
            rows[:, position] = _codes(table.columns[name], kind)
        codes = dict(zip(np.flatnonzero(self.listed).tolist(), rows.T, strict=True))
        off, lacking = _switched_off(codes, conditions), {}
        for name, (column, values) in zip(kinds, codes.items(), strict=True):
            # A row may leave a parameter empty where the row's own values switch it off.
            lacking[name] = np.isnan(values) & np.logical_not(off[column])
            values[off[column]] = np.nan
        usable, reasons = _whole_rows(table, lacking)
        # A constraint can be settled now if it names only listed parameters, and the row says which apply.
        settled = {n for n in kinds if _is_decided_by(n, parameters, kinds)}
        own = Constraints([c.text for c in constraints.conditions if settled.issuperset(c.names)], kinds)
        within = usable.sum()
        for start in range(0, len(rows) if len(own) else 0, _BLOCK):
            block = slice(start, start + _BLOCK)
            usable[block] &= own.violation(rows[block], {n: x[block] for n, x in self._numbers.items()}) == 0
        self._positions, self.count = np.flatnonzero(usable), int(usable.sum())
        if self.count < within:
            reasons.append(f"{within - self.count:,} for breaking a constraint")
        self.left_out = "; ".join(reasons)
        # The rows are kept only as the points of the neighbour search, so that its tree needs no copy.
        self._points = self._to_points(rows if usable.all() else rows[usable])
        self._index: tuple[bytes, Any, np.ndarray] | None = None

    @property
    def is_complete(self) -> bool:
        """Whether every parameter has a column."""
        return bool(self.listed.all())

    def exact(self, picks: np.ndarray) -> dict[str, np.ndarray]:
        """Return some candidates' numbers by name, as they were given."""
        return {name: numbers[self._positions[picks]] for name, numbers in self._numbers.items()}

    def numbers(self, pick: int) -> dict[str, Any]:
        """Return one candidate's numbers, as its parameters hand them to an objective."""
        given = self.exact(np.array(pick))
        return {n: self._kinds[n].check(float(v)) for n, v in given.items() if np.isfinite(v)}

    def codes(self, picks: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return some candidates' codes, with NaN where inactive, shape (n, listed.sum())."""
        points = self._points[picks]
        return np.where(points == _INACTIVE, np.nan, points / self._spacing)

    def _placed(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        rows = rows.copy()
        rows[:, self.listed] = codes
        return rows

    def sample(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return rows of codes with a random candidate in each."""
        return self._placed(rows, np.nan_to_num(self.codes(rng.integers(self.count, size=len(rows)))))

    def _matching(self, row: np.ndarray) -> np.ndarray:
        """Return the indices of the candidates that agree with a row wherever it has a code."""
        found, codes = np.arange(self.count), row[self.listed]
        for column in np.flatnonzero(np.isfinite(codes)):
            points = self._points[found, column]
            agrees = np.abs(points / self._spacing[column] - codes[column]) < 1e-12
            found = found[agrees & (points != _INACTIVE)]
        return found

    def __contains__(self, row: np.ndarray) -> bool:
        return len(self._matching(row)) > 0

    def _to_points(self, codes: np.ndarray) -> np.ndarray:
        """Turn a copy of the listed parameters' codes into points for the neighbour search, in place."""
        codes *= self._spacing
        codes[np.isnan(codes)] = _INACTIVE
        return codes

    def nearest(self, rows: np.ndarray, pins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move rows onto nearby candidates that have the pinned codes. Return the rows and their indices."""
        key = pins[self.listed].tobytes()
        if self._index is None or self._index[0] != key:
            from scipy.spatial import KDTree

            matching = self._matching(pins)
            points = self._points if len(matching) == self.count else self._points[matching]
            self._index = key, KDTree(points, balanced_tree=False, compact_nodes=False), matching
        _, tree, matching = self._index
        if not len(matching):
            return rows[:0], matching
        # Most rows were drawn from the list. Looking one up reads a single leaf of the tree, while a search
        # for neighbours in many dimensions reads thousands, even though it is approximate.
        points = self._to_points(rows[:, self.listed])
        distances, found = tree.query(points, distance_upper_bound=1e-100)
        moved, count = np.flatnonzero(distances > 0), min(_NEIGHBOURS, len(matching))
        _, neighbours = tree.query(points[moved], k=range(1, count + 1), eps=3)
        found[moved] = neighbours[np.arange(len(moved)), moved % count]
        return self._placed(rows, self.codes(matching[found])), matching[found]


def _switched_off(
    codes: Mapping[int, np.ndarray], conditions: Mapping[int, Mapping[int, np.ndarray]]
) -> Mapping[int, Any]:
    """Return for each column the rows whose listed values make it inactive, or False if there are none."""
    off: dict[int, Any] = defaultdict(bool)
    for child, parents in conditions.items():
        for parent, allowed in parents.items():
            off[child] = off[child] | off[parent] | (parent in codes and ~np.isin(codes[parent], allowed))
    return off


def _whole_rows(table: Table, lacking: Mapping[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """Return which rows lack no parameter's code, and in words how many of the others have each fault."""
    empty = {name: rows & np.isnan(table.columns[name].numbers) for name, rows in lacking.items()}
    whole, reasons = np.full(len(table), bool(lacking)), []
    for reason, faults in (("an empty cell", empty), ("a value outside the space", lacking)):
        if names := [name for name, rows in faults.items() if (rows & whole).any()]:
            faulty = whole & np.any([faults[name] for name in names], axis=0)
            reasons.append(f"{faulty.sum():,} for {reason} under {listing(names)}")
            whole &= ~faulty
    return whole, reasons


def _is_decided_by(name: str, parameters: Mapping[str, Parameter], listed: Mapping[str, Parameter]) -> bool:
    """Say whether the listed parameters alone decide if a parameter is active."""
    return all(p in listed and _is_decided_by(p, parameters, listed) for p in parameters[name].when or ())


def _codes(column: Column, kind: Parameter) -> np.ndarray:
    """Return a column's codes, with NaN where the parameter does not admit the value."""
    numbers, labels = column
    if labels is None and isinstance(kind, Ordered):
        low, high = kind.ends
        codes, inside = kind.codes_of(np.clip(numbers, low, high)), (low <= numbers) & (numbers <= high)
        if isinstance(kind, Ordinal):  # A number that its list lacks may have been taken out on purpose.
            inside = np.isclose(kind.numbers(np.nan_to_num(codes)), numbers, rtol=1e-12, atol=0)
        return np.where(inside, codes, np.nan)
    if labels is None:  # The parameter has become a choice.
        distinct, numbers = np.unique(numbers, return_inverse=True)
        labels = tuple(distinct.tolist())
    # pandas holds the choice None as an empty cell.
    codes = np.array([kind.encode(label) if kind.admits(label) else np.nan for label in (*labels, None)])
    return np.asarray(codes[np.nan_to_num(numbers, nan=-1).astype(int)])
