"""`ridgewalk predict`: a saved model's prediction for each row of a table."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ridgewalk as rw
from ridgewalk.cli.observations import Dropped
from ridgewalk.cli.printing import counted, listing, number_list
from ridgewalk.cli.tables.columns import Column, Kind
from ridgewalk.cli.tables.grid import Dialect
from ridgewalk.cli.tables.table import Table, read_table
from ridgewalk.cli.tables.words import matches, unescape
from ridgewalk.cli.tables.writing import Cells, check_sheet_path, free_name, write_sheet

_KINDS: dict[str, Kind] = {"number": "number", "duration": "number", "date": "date", "category": "label"}


def predict(
    saved: Path,
    path: Path,
    dialect: Dialect,
    *,
    keep: Sequence[str],
    level: float,
    confidence: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    if not 0 < level < 1:
        raise ValueError(f"--level takes a share between 0 and 1, such as 0.95, not {level:g}.")
    check_sheet_path(out)
    model: Any = rw.load_model(saved)
    names = [fitted.name for fitted in model.columns_]
    verbatim = bool(keep) or any(fitted.kind == "category" for fitted in model.columns_)
    table = read_table(path, names, dialect, verbatim=verbatim)
    positions = table.find(names, by_number=table.grid.header_line is None)
    kept = [table.column(position) for position in table.find(keep, by_number=True)]
    table.require_rows()
    inputs, dropped = _read_inputs(table, positions, model.columns_)

    interval = partial(model.confidence_interval if confidence else model.predict_interval, level=level)
    results = _predictions(model, inputs, dropped.usable, interval)
    columns = {column.name: _as_written(column) for column in kept}
    columns |= {name: _cells(values) for name, values in inputs.items()}
    columns |= {free_name(name, columns): values for name, values in results.items()}
    if out is not None or not as_json:
        write_sheet(out, list(columns), list(columns.values()))
    if as_json:
        lists = {name: number_list(values) for name, values in {"lines": table.lines, **results}.items()}
        fields = {"level": level, **lists, "dropped": json.dumps(dropped.records())}
        print("{" + ",\n ".join(f'"{name}": {text}' for name, text in fields.items()) + "}")


def _read_inputs(
    table: Table, positions: list[int], fitted_columns: Any
) -> tuple[dict[str, np.ndarray], Dropped]:
    inputs, dropped = {}, Dropped(table)
    for position, fitted in zip(positions, fitted_columns, strict=True):
        column, kind = table.column(position, fitted.name), _KINDS[fitted.kind]
        if fitted.kind == "duration":
            values = column.measurements() / 86_400  # The model counts days.
        else:
            values = _categories(column, fitted.categories) if kind == "label" else column.read(kind)
        dropped.drop_gaps(column, kind, values)
        inputs[fitted.name] = values
    causes = "".join(f"\n  {line}" for line in dropped.describe())
    if not dropped.usable.any():
        raise ValueError(f"{table.path} has no row that the model can use:{causes}")
    if dropped:
        table.note(f"no prediction for {counted(len(dropped), 'row')}:{causes}")
    for fitted in fitted_columns:
        if fitted.kind == "number":
            values = inputs[fitted.name]
            if beyond := np.count_nonzero((values < fitted.low) | (values > fitted.high)):
                table.note(
                    f"{fitted.name!r} lies outside the fitted {fitted.low:g} to {fitted.high:g} "
                    f"in {counted(int(beyond), 'row')}."
                )
    return inputs, dropped


def _categories(column: Column, known: tuple[Any, ...]) -> np.ndarray:
    """Return the model's own spelling of each label, and None for one that it never saw."""
    codes, labels = pd.factorize(column.labels())
    spellings = [str(category) for category in known]
    found = [matches(label, spellings) for label in labels]
    column.expected = f"one of {listing(spellings)}"
    chosen = [spellings[positions[0]] if len(positions) == 1 else None for positions in found]
    return np.asarray(np.array([*chosen, None], object)[codes])


def _predictions(
    model: Any, inputs: dict[str, np.ndarray], usable: np.ndarray, interval: Callable[[Any], Any]
) -> dict[str, np.ndarray]:
    X = pd.DataFrame(inputs, copy=False)[usable]
    for fitted in model.columns_:
        if fitted.zone:
            X[fitted.name] = X[fitted.name].dt.tz_localize("UTC")
    given = X if hasattr(model, "feature_names_in_") else X.to_numpy()
    results = {}
    for name, values in zip(
        ("prediction", "low", "high"),
        (model.predict(given), *interval(given)),
        strict=True,
    ):
        targets = np.reshape(values, (len(X), -1)).T
        for number, target in enumerate(targets, 1):
            full = results[name if len(targets) == 1 else f"{name}_{number}"] = np.full(len(usable), np.nan)
            full[usable] = target
    return results


def _as_written(column: Column) -> Cells:
    if column.kind == "number" and any(text.startswith(("-", "+")) for text in column.texts):
        return column.numbers()  # As text, a sign would be guarded like a formula.
    return [unescape(text) for text in column.texts]


def _cells(values: np.ndarray) -> Cells:
    if values.dtype.kind == "f":
        return values
    gaps = pd.isna(values)
    if values.dtype.kind == "M":
        exact = next(
            unit for unit in ("D", "s", "us") if (values.astype(f"M8[{unit}]") == values)[~gaps].all()
        )
        values = np.datetime_as_string(values.astype(f"M8[{exact}]"))
    cells: list[Any] = values.tolist()
    for row in np.flatnonzero(gaps).tolist():
        cells[row] = None
    return cells
