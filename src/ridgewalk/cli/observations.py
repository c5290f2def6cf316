"""The usable rows of a table for a fit, and which of its columns are inputs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.cli.printing import listing
from ridgewalk.cli.reading import Dropped, Source, counts_rows
from ridgewalk.tables.columns import Column
from ridgewalk.tables.layout import Ambiguous, option
from ridgewalk.tables.table import Table
from ridgewalk.tables.units import same_unit
from ridgewalk.tables.words import fold, is_id, split_unit

Input = tuple[Column, np.ndarray]


@dataclass(frozen=True)
class Observations:
    X: Any  # A DataFrame.
    y: Any  # A Series.
    yerr: np.ndarray | None
    dropped: Dropped
    inputs: list[Input]  # These hold every row, including the dropped ones.
    measured: list[Column]  # The columns of y and of its errors.

    @property
    def lines(self) -> np.ndarray:
        """The line of each row that is used."""
        return np.asarray(self.dropped.table.lines[self.dropped.usable])

    @property
    def units(self) -> dict[str, Any]:
        inputs = {column.name: column.unit for column, _ in self.inputs if column.unit}
        return {"x": inputs} | {role: c.unit for role, c in zip(("y", "yerr"), self.measured, strict=False)}


def read_observations(
    source: Source,
    y: str,
    x: Sequence[str],
    yerr: str | None,
    categorical: Sequence[str],
    names: Sequence[str],
) -> Observations:
    """Read a fit's rows. Those of a formula's `names` that are columns are its inputs."""
    wanted = [*x, y, *([] if yerr is None else [yerr])]
    with source.table(wanted, verbatim=bool(categorical)) as table:
        positions, labels = table.find(wanted), table.find(categorical)
        table.require_rows()
        named = [table.column(position, called) for position, called in zip(positions, wanted, strict=True)]
        measured = named[len(x) :]
        if any(column.position in labels for column in measured):
            raise ValueError("--categorical is for inputs. The columns of --y and --yerr must hold numbers.")
        chosen = [*named[: len(x)], *(table.column(at) for at in labels if at not in positions)]
        in_formula = _formula_columns(table, names, chosen, measured, only_chosen=bool(x))
        inputs = [
            (c, c.categories() if c.position in labels else _read_input(c)) for c in in_formula or chosen
        ]
        if not (x or in_formula):
            inputs += _other_inputs(table, [*positions, *labels], [column for column, _ in inputs])
            inputs.sort(key=lambda pair: pair[0].position)
        values = [column.numbers() for column in measured]

    dropped = Dropped(table)
    for column, numbers in zip(measured, values, strict=True):
        if np.isnan(numbers).all():
            raise _no_numbers(column)
    dropped.drop_gaps(measured[0], "number", values[0])
    if yerr is not None:
        _require_one_unit(*measured)
        dropped.drop_bad_errors(measured[1], values[1])
    for column, cells in inputs:
        dropped.drop_gaps(column, "label" if column.position in labels else column.kind, cells)
    if (usable := len(table) - len(dropped)) < 2:
        causes = "".join(f"\n  {line}" for line in dropped.describe())
        raise ValueError(f"A fit needs at least two usable rows, and {table.path} has {usable}.{causes}")

    used = dropped.usable if dropped else slice(None)
    X = pd.DataFrame({column.name: cells[used] for column, cells in inputs}, copy=False)
    errors = None if yerr is None else values[1][used]
    return Observations(
        X, pd.Series(values[0][used], name=measured[0].name), errors, dropped, inputs, measured
    )


def _formula_columns(
    table: Table, names: Sequence[str], chosen: list[Column], measured: list[Column], *, only_chosen: bool
) -> list[Column]:
    """Return the columns that a formula names, each under that name."""
    places = [column.position for column in chosen] if only_chosen else range(len(table.names))
    places = [at for at in places if at not in [column.position for column in measured]]
    found: dict[int, Column] = {}
    # An exact name has the first claim on a column, so that `time` can stand beside a parameter `Time`.
    for name in sorted(names, key=lambda name: name not in table.names):
        # A parameter such as k or c must not be taken for a column K or C.
        among = [at for at in places if len(name) > 1 or split_unit(table.names[at])[0].strip() == name]
        if (at := table.look_up(name, among)) is not None and at not in found:
            found[at] = replace(table.column(at), name=name)
    # Either reading of such a name gives a fit, so the one that was taken is said.
    for at, column in found.items():
        if column.name != split_unit(table.names[at])[0].strip() and column.name != table.names[at]:
            table.notes.append(f"{column.name} in the formula is the column {table.names[at]!r}.")
    for name in sorted(set(names).intersection(table.names) - {column.name for column in found.values()}):
        table.notes.append(f"{name} in the formula is a parameter, as the column {name!r} is not an input.")
    if found and (unused := [column.name for column in chosen if column.position not in found]):
        raise ValueError(
            f"The formula does not use {listing(unused)}. Name it there, with an odd name in backticks "
            "and labels as in a + b * (block == 'B'), or leave it out."
        )
    return [found[at] for at in sorted(found)]


def _require_one_unit(y: Column, errors: Column) -> None:
    # Brackets in a heading may hold "(1σ)", so only percentages and units in the cells count as units.
    units = (y.cell_unit, errors.cell_unit)
    if (all(units) and not same_unit(*units)) or (errors.unit == "%" != y.unit):
        raise ValueError(
            f"{errors.path}: {errors.name!r} is in {errors.unit}, but {y.name!r} is in "
            f"{y.unit or 'plain numbers'}. --yerr takes standard deviations in y's own unit, so convert them."
        )


def _no_numbers(column: Column) -> ValueError:
    if column.kind == "empty":
        return ValueError(f"{column.path}: the column {column.name!r} has no values. Choose another.")
    row = next(row for row, text in enumerate(column.texts) if text)
    return column.error(
        row,
        f"{column.name!r} holds {column.kind}s such as {listing([column.texts[row]])}, not numbers.",
    )


def _read_input(column: Column) -> np.ndarray:
    if column.kind == "empty":
        raise _no_numbers(column)
    values = column.read(column.kind)
    if column.kind == "label" and _mostly_unique(values):
        row = int(np.argmax(pd.notna(values)))
        raise column.error(
            row,
            f"{listing([values[row]])} in {column.name!r} is neither a number nor a date, and the column's "
            "text seldom repeats, so it is no category. Write plain numbers, or dates such as 2024-01-31; "
            f"or give {option('categorical', column.name)}.",
        )
    return values


def _mostly_unique(labels: np.ndarray) -> bool:
    given = labels[pd.notna(labels)]
    return len(set(given)) > max(0.75 * len(given), 2)


def _other_inputs(table: Table, taken: Sequence[int], chosen: list[Column]) -> list[Input]:
    """Return every other column that could explain y."""
    inputs: list[Input] = []
    left_out: dict[str, list[str]] = {}
    for position, name in enumerate(table.names):
        column = table.column(position)
        if position in taken or (not name and column.kind == "empty"):
            continue
        flaw = "no name" if not name else "a repeated name" if name in table.names[:position] else None
        if not flaw and not (flaw := _unusable_because(column, values := column.read(column.kind))):
            inputs.append((column, values))
        if flaw:
            left_out.setdefault(flaw, []).append(name or f"column {position + 1}")
    for flaw, names in left_out.items():
        table.notes.append(f"left out {listing(names)}: {flaw}. --x chooses the inputs.")
    columns = [*chosen, *(column for column, _ in inputs)]
    if not columns:
        raise ValueError(f"{table.path} has no usable input column besides y. Name one with --x.")
    for column, values in inputs if len(columns) > 1 else ():
        if column.kind == "number" and not column.unit and counts_rows(values) and values[0] in (0, 1):
            others = " ".join(option("x", other.name) for other in columns if other is not column)
            raise Ambiguous(
                f"{table.path}: {column.name!r} could be a quantity, or only count the rows. Give {others} "
                f"to leave it out, or {option('x', column.name)} {others} to use it."
            )
    return inputs


def _unusable_because(column: Column, values: np.ndarray) -> str | None:
    given = values[pd.notna(values)]
    if 2 * len(given) < len(values):
        return "mostly empty"
    if len(given) > 1 and (given == given[0]).all():
        return "one value only"
    if column.kind == "label":
        return "text that seldom repeats" if _mostly_unique(values) else None
    numbering = column.kind == "number" and is_id(column.name)
    # A subset or a shuffle keeps its rows' numbers, and a heading such as "id" tells what they are.
    if not numbering or (given % 1).any() or len(np.unique(given)) < len(given):
        return None
    counter = counts_rows(np.sort(given)) or re.search(r"\bid$|^row|^unnamed", fold(column.name))
    return "it counts the rows" if counter else None
