"""The usable rows of a table for a fit, and why the others were dropped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.cli.printing import listing
from ridgewalk.cli.tables.columns import Column, Kind
from ridgewalk.cli.tables.grid import Dialect
from ridgewalk.cli.tables.table import Table, read_table

_SHOWN_REASONS = 12


class Dropped:
    """Rows that lack a value, each under the first reason found."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.usable = np.ones(len(table), bool)
        self.lines: dict[str, list[int]] = {}

    def drop(self, rows: np.ndarray, reasons: Sequence[str]) -> None:
        for line, reason in zip(self.table.lines[rows].tolist(), reasons, strict=True):
            self.lines.setdefault(reason, []).append(line)
        self.usable[rows] = False

    def drop_gaps(self, column: Column, kind: Kind, values: np.ndarray) -> None:
        rows = np.flatnonzero(pd.isna(values) & self.usable)
        self.drop(rows, column.reasons(rows, kind))

    def __len__(self) -> int:
        return int(np.count_nonzero(~self.usable))

    def describe(self) -> list[str]:
        ordered = sorted(self.lines.items(), key=lambda item: (-len(item[1]), item[1]))
        text = [
            f"line{'s' * (len(lines) > 1)} {listing(lines)}: {reason}"
            for reason, lines in ordered[:_SHOWN_REASONS]
        ]
        if others := sum(len(lines) for _, lines in ordered[_SHOWN_REASONS:]):
            text.append(f"{others:,} more, which --json lists")
        return text

    def records(self) -> list[dict[str, Any]]:
        pairs = sorted((line, reason) for reason, lines in self.lines.items() for line in lines)
        return [{"line": line, "reason": reason} for line, reason in pairs]


@dataclass(frozen=True)
class Observations:
    X: Any  # A DataFrame.
    y: Any  # A Series.
    yerr: np.ndarray | None
    dropped: Dropped


def read_observations(
    path: Path, y: str, x: Sequence[str], yerr: str | None, dialect: Dialect
) -> Observations:
    wanted = [*x, y, *([] if yerr is None else [yerr])]
    table = read_table(path, wanted, dialect)
    positions = table.find(wanted, by_number=True)
    table.require_rows()
    named = [table.column(position, called) for position, called in zip(positions, wanted, strict=True)]
    measured = named[len(x) :]
    inputs = {c: _read_input(c) for c in named[: len(x)]} or _other_inputs(table, positions)

    dropped = Dropped(table)
    values = [column.measurements() for column in measured]
    for column, numbers in zip(measured, values, strict=True):
        if np.isnan(numbers).all():
            raise _no_numbers(column)
        dropped.drop_gaps(column, "number", numbers)
    for column, cells in inputs.items():
        dropped.drop_gaps(column, column.kind, cells)
    if yerr is not None:
        rows = np.flatnonzero(dropped.usable & (values[1] <= 0))
        dropped.drop(rows, [f"{measured[1].name} is not above 0"] * len(rows))
    if len(table) - len(dropped) < 2:
        causes = "".join(f"\n  {line}" for line in dropped.describe())
        raise ValueError(
            f"A fit needs at least two usable rows, and {path} has {len(table) - len(dropped)}.{causes}"
        )

    used = dropped.usable if dropped else slice(None)
    X = pd.DataFrame({column.name: cells[used] for column, cells in inputs.items()}, copy=False)
    errors = None if yerr is None else values[1][used]
    return Observations(X, pd.Series(values[0][used], name=measured[0].name), errors, dropped)


def _no_numbers(column: Column) -> ValueError:
    if column.kind == "empty":
        return ValueError(f"{column.table.path}: the column {column.name!r} has no values. Choose another.")
    row = next(row for row, text in enumerate(column.texts) if text)
    return column.table.error(
        row,
        f"{column.name!r} holds {column.kind}s such as {listing([column.texts[row]])}, not numbers.",
    )


def _read_input(column: Column) -> np.ndarray:
    if column.kind == "empty":
        raise _no_numbers(column)
    values = column.read(column.kind)
    if column.kind == "label" and _names_rows(values):
        row = int(np.argmax(pd.notna(values)))
        raise column.table.error(
            row,
            f"{listing([values[row]])} in {column.name!r} is neither a number nor a date, and the column's "
            "text seldom repeats, so it is no category. Write plain numbers, or dates such as 2024-01-31.",
        )
    return values


def _names_rows(labels: np.ndarray) -> bool:
    given = labels[pd.notna(labels)]
    return len(set(given)) > max(0.75 * len(given), 2)


def _other_inputs(table: Table, taken: Sequence[int]) -> dict[Column, np.ndarray]:
    """Return every other column that could explain y."""
    inputs: dict[Column, np.ndarray] = {}
    left_out: dict[str, list[str]] = {}
    for position, name in enumerate(table.names):
        column = table.column(position)
        if position in taken or (not name and column.kind == "empty"):
            continue
        values = column.read(column.kind)
        given = values[pd.notna(values)]
        flaws = {
            "no name": not name,
            "a repeated name": name in table.names[:position],
            "mostly empty": 2 * len(given) < len(values),
            "one value only": len(given) > 1 and bool((given == given[0]).all()),
            "text that seldom repeats": column.kind == "label" and _names_rows(values),
        }
        if flaw := next((flaw for flaw, found in flaws.items() if found), None):
            left_out.setdefault(flaw, []).append(name or f"column {position + 1}")
        else:
            inputs[column] = values
    for flaw, names in left_out.items():
        table.note(f"left out {listing(names)}: {flaw}. --x chooses the inputs.")
    if not inputs:
        raise ValueError(f"{table.path} has no usable input column besides y. Name one with --x.")
    return inputs
