"""The four questions as methods of every regressor: reading their arguments, and shaping their answers."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ridgewalk.regression.bases.base import column_position
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import per_row, read_weights, require_finite
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.frames import require_same_rows
from ridgewalk.regression.posterior import Estimate
from ridgewalk.regression.questions.inverse import Readings, invert
from ridgewalk.regression.questions.section import Section, probing
from ridgewalk.regression.settings import require

Key = int | str
Answer = tuple[Any, Any, Any]


class Questions:
    """Each answer is (value, low, high), where the interval holds the truth with probability `level`.

    In a model of several columns, `column` is the one asked about, and `at` maps each other one to its value.
    With several targets, `inverse` takes a `target`, and the others answer for each along a last axis.
    """

    @property
    def _fit(self) -> Fit:
        raise NotImplementedError

    _encode: Callable[[Any], Array]

    def inverse(
        self,
        y: Any,
        yerr: Any = None,
        replicates: Any = 1,
        level: float = 0.95,
        *,
        sample_weight: Any = None,
        within: Any = None,
        column: Key | None = None,
        at: Mapping[Key, Any] | None = None,
        target: Key | None = None,
        strict: bool = True,
    ) -> Answer:
        """Return the x at which the curve has each reading y, as (value, low, high).

        Parameters
        ----------
        y : float or array (readings,)
        yerr : float or one for each reading, optional
            The standard deviation of one measurement; by default, that of the fitted rows with similar
            readings. Give 0 for an exact level, as for a half-life.
        replicates : int or one for each reading
            How many measurements each y is the mean of.
        level : float
            The probability of the interval.
        sample_weight : float or one for each reading, optional
            In place of yerr, the precision of a measurement as it was given to `fit`.
        within : (low, high), optional
            Where to look. None is an open end. The default is the fitted range, extended only for a reading
            that noise could have taken past the curve's end.
        column
            The column to solve for.
        at
            The other columns' values, as one value or one for each reading.
        target
            Which of several targets y is.
        strict : bool
            A reading that the curve reaches twice or never raises a ValueError or, with False, gives NaN.
        """
        section = section_of(self._fit, column, at, np.size(y), _target(self._fit, target), level)
        held = {f"at[{key!r}]": values for key, values in dict({} if at is None else at).items()}
        require_same_rows(y=y, yerr=yerr, replicates=replicates, sample_weight=sample_weight, **held)
        found, reasons = solve_readings(section, y, yerr, replicates, sample_weight, within)
        if reasons and strict:
            row = min(reasons)
            place = f" in row {row}" * np.ndim(y) + f", the first of {len(reasons):,}," * (len(reasons) > 1)
            raise ValueError(
                f"The reading {np.ravel(y)[row]:g}{place} is refused, as {reasons[row]}. "
                "Say where to look with within=(low, high), or pass strict=False to get NaN."
            )
        value, low, high = (section.decode(each if np.ndim(y) else each[0]) for each in found)
        return value, low, high

    def derivative(self, X: Any, column: Key | None = None, level: float = 0.95) -> Answer:
        """Return the slope at each row of X, as (value, low, high). Time is in days.

        It is taken along `column`, by default the first column of numbers or dates that the model uses.
        """
        fit, values = self._fit, np.asarray(self._encode(X), dtype=float)
        j = _along(fit, column)
        fit.predict(values)  # It refuses a row at which the curve is undefined.
        return _each_target(fit, lambda target: Section(fit, j, values, target, level).derivative())

    def integral(
        self,
        low: Any,
        high: Any,
        level: float = 0.95,
        *,
        column: Key | None = None,
        at: Mapping[Key, Any] | None = None,
    ) -> Answer:
        """Return the area between two limits, which may be infinite, as (value, low, high)."""

        def area(target: int) -> list[float]:
            section = section_of(self._fit, column, at, 1, target, level)
            return [float(each[0]) for each in section.area(*_limits(section, (low, high)))]

        return _each_target(self._fit, area)

    def peak(
        self,
        level: float = 0.95,
        *,
        lowest: bool = False,
        within: Any = None,
        column: Key | None = None,
        at: Mapping[Key, Any] | None = None,
    ) -> Answer:
        """Return the x at which the curve is highest, or `lowest`, as (value, low, high).

        It is sought `within` (low, high), by default the fitted range, and refused if it lies at an end.
        `predict` gives the height there.
        """

        def place(target: int) -> list[Any]:
            section = section_of(self._fit, column, at, 1, target, level)
            found = section.peak(*_range(section, within) or section.ends, -1.0 if lowest else 1.0)
            return [section.decode(each[0]) for each in found]

        return _each_target(self._fit, place)


def solve_readings(
    section: Section, y: Any, yerr: Any, replicates: Any, sample_weight: Any, within: Any
) -> tuple[Estimate, dict[int, str]]:
    """Return the encoded x of each reading with its bounds, and the reason for each that is refused."""
    fit, count = section.fit, np.size(y)
    y, replicates = per_row("y", y, count), per_row("replicates", replicates, count)
    if replicates.min() < 1 or (replicates % 1).any():
        raise ValueError("replicates counts the measurements behind each y, so it is a whole number from 1.")
    if sample_weight is not None and (yerr is not None or fit.table.absolute):
        raise ValueError("sample_weight is for a model that was fitted without yerr, and replaces yerr here.")
    if yerr is None and sample_weight is None and fit.stated:
        variance = fit.stated(y)
        yerr, sample_weight = (np.sqrt(variance), None) if fit.table.absolute else (None, 1 / variance)
    if yerr is not None:
        if (noise := per_row("yerr", yerr, count) / np.sqrt(replicates)).min() < 0:
            raise ValueError("yerr is a standard deviation, so it cannot be negative.")
    elif (weights := read_weights(sample_weight, None, count)) is None:
        noise = fit.typical_row_variance() / replicates
    else:
        noise = 1 / np.maximum(weights * replicates, 1e-300)
    with probing():
        return invert(Readings(section, y, noise, yerr is not None), _range(section, within))


def _target(fit: Fit, target: Key | None) -> int:
    count, names = fit.targets, fit.table.targets or ()
    if target is None and count == 1:
        return 0
    if target not in (*names, *range(count)):
        raise ValueError(f"Say which target y is, with target= one of {list(names or range(count))}.")
    return names.index(target) if isinstance(target, str) else int(target or 0)


def _used(fit: Fit) -> Sequence[int]:
    return fit.law_term.law.used if fit.law_term else range(len(fit.table.columns))


def _along(fit: Fit, key: Key | None, held: Container[int] = ()) -> int:
    """Return the place of the column that is named or, by default, of the first that a curve runs along."""
    if key is None:
        key = next((j for j in _used(fit) if j not in held and not fit.table.columns[j].categories), 0)
    column = fit.table.columns[j := column_position(key, fit.table.columns, "The question")]
    if column.categories:
        raise ValueError(f"{column.name!r} holds labels, so no curve runs along it. Choose another column=.")
    return j


def _encoded(column: Column, values: Any) -> Array:
    import pandas as pd

    return column.encode(pd.Series(values if np.ndim(values) else [values]))


def section_of(fit: Fit, column: Key | None, at: Any, count: int, target: int, level: float) -> Section:
    """Return the curve along a column, through one row or `count` of them."""
    fit.quantile(level)
    columns, at = fit.table.columns, dict({} if at is None else at)
    given = {column_position(key, columns, "at"): value for key, value in at.items()}
    j = _along(fit, column, given)
    if (others := [f"{columns[k].name!r}: ..." for k in _used(fit) if k not in (j, *given)]) or j in given:
        raise ValueError(
            f"The curve along {columns[j].name!r} needs a value for each other column, and none for itself. "
            f"Give at={{{', '.join(others[:12])}}}, or choose another with column=."
        )
    encoded = {k: _encoded(columns[k], value) for k, value in given.items()}
    if not {len(values) for values in encoded.values()} <= {1, count}:
        raise ValueError(f"Each column in at takes one value{f', or {count:,}' * (count > 1)}.")
    held = np.tile(fit.table.ranges.typical, (max(map(len, encoded.values()), default=1), 1))
    for k, values in encoded.items():
        held[:, k] = values
    require_finite(held, columns)
    return Section(fit, j, held, target, level)


def _limits(section: Section, limits: Any) -> tuple[float, float]:
    if not (hasattr(limits, "__len__") and len(limits) == 2) or any(map(np.ndim, limits)):
        raise ValueError(f"The limits must be two single values, low and high, not {limits!r}.")
    column = section.fit.table.columns[section.column]
    ends = (open_ if end is None else end for end, open_ in zip(limits, (-np.inf, np.inf), strict=True))
    # Dates have no infinity of their own, so a plain one serves every kind of column.
    low, high = (x if isinstance(x, float) and np.isinf(x) else _encoded(column, x)[0] for x in ends)
    return float(low), float(high)


def _range(section: Section, within: Any) -> tuple[float, float] | None:
    if within is None:
        return None
    low, high = _limits(section, within)
    require(low < high, "within", within, "(low, high) with low < high")
    return low, high


def _each_target(fit: Fit, ask: Callable[[int], Iterable[Any]]) -> Answer:
    """Return the answers, with a last axis for the targets unless y was 1-D."""
    with probing():
        each = zip(*map(ask, range(fit.targets)), strict=True)
    value, low, high = (own[0] if fit.table.flat else np.stack(own, axis=-1) for own in each)
    return value, low, high
