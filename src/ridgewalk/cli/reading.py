"""What the commands that read a table share: its notes, and the rows that they drop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgewalk.cli.printing import listing, remark
from ridgewalk.tables.columns import Column, Kind
from ridgewalk.tables.layout import Layout
from ridgewalk.tables.table import Table

_SHOWN_REASONS = 12


@dataclass(frozen=True)
class Source:
    """A file, and what the options say of it."""

    path: Path
    layout: Layout
    show_layout: bool = False

    @contextmanager
    def table(self, wanted: Sequence[str], *, verbatim: bool, records: bool = False) -> Iterator[Table]:
        """Yield the table, and then print the notes that reading it has left."""
        table = Table(self.path, wanted, self.layout, verbatim=verbatim, records=records)
        try:
            yield table
        finally:
            for note in [f"read with {table.layout}"] * self.show_layout + table.notes:
                remark(f"Note: {self.path}: {note}")

    @contextmanager
    def records(self, wanted: Sequence[str]) -> Iterator[Table]:
        """Yield a table whose rows are settings of a study, so that none may be taken for a remark."""
        with self.table(wanted, verbatim=True, records=True) as table:
            table.require_rows()
            yield table


def counts_rows(numbers: np.ndarray) -> bool:
    return len(numbers) > 2 and bool((np.diff(numbers) == 1).all())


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
        texts = [column.text(row) for row in rows.tolist()]
        examples = dict(zip(texts, rows.tolist(), strict=True))
        reasons = {text: column.reason(row, kind) for text, row in examples.items()}
        self.drop(rows, [reasons[text] for text in texts])

    def drop_bad_errors(self, column: Column, errors: np.ndarray) -> None:
        self.drop_gaps(column, "number", errors)
        rows = np.flatnonzero(self.usable & (errors <= 0))
        self.drop(rows, [f"{column.name} is not above 0"] * len(rows))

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
