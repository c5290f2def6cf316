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
from ridgewalk.cli.printing import counted, listing, number_list
from ridgewalk.cli.reading import Dropped, Source, matching_labels
from ridgewalk.cli.writing import Cells, check_sheet_path, free_name, write_sheet
from ridgewalk.tables.columns import Column, Kind
from ridgewalk.tables.numbers import SECONDS
from ridgewalk.tables.table import Table
from ridgewalk.tables.units import Scale
from ridgewalk.tables.words import unescape

_KINDS: dict[str, Kind] = {"number": "number", "duration": "number", "date": "date", "category": "label"}


def is_study(given: str) -> bool:
    """Tell a study's file or server from a saved model."""
    if not Path(given).is_file():
        return "://" in given or " dbname=" in f" {given}"
    with open(given, "rb") as file:
        return file.read(6) == b"SQLite"


def predict(
    saved: Path,
    source: Source,
    *,
    keep: Sequence[str],
    yerr: str | None,
    level: float,
    confidence: bool,
    out: Path | None,
    as_json: bool,
) -> None:
    if not 0 < level < 1:
        raise ValueError(f"--level takes a share between 0 and 1, such as 0.95, not {level:g}.")
    check_sheet_path(out)
    model: Any = rw.load_model(saved)
    weighted = model.chi2_ is not None
    if yerr is not None and (confidence or not weighted):
        cause = "--confidence leaves their noise out" if confidence else f"{saved} was fitted without --yerr"
        raise ValueError(f"--yerr gives the errors of new measurements, but {cause}. Drop --yerr.")
    names = [fitted.name for fitted in model.columns_]
    units = model.metadata_.get("column_units", {})
    verbatim = bool(keep) or any(fitted.kind == "category" for fitted in model.columns_)
    with source.table(names, verbatim=verbatim) as table:
        positions = table.find(names, by_number=not table.layout.header)
        kept = [table.column(position) for position in table.find(keep)]
        table.require_rows()
        dropped = Dropped(table)
        inputs = {
            fitted.name: _read_input(table.column(position, fitted.name), fitted, units, dropped)
            for position, fitted in zip(positions, model.columns_, strict=True)
        }
        interval = partial(model.confidence_interval if confidence else model.predict_interval, level=level)
        if yerr is not None:
            column = table.column(table.find([yerr])[0])
            errors = column.numbers(Scale(units.get("yerr", "")))
            dropped.drop_bad_errors(column, errors)
            interval = partial(interval, yerr=errors[dropped.usable])
        elif weighted and not confidence:
            table.notes.append(
                "the intervals are for a row of average precision; --yerr gives each row's own."
            )
        _report_dropped(table, dropped)

    results = _predictions(model, inputs, dropped.usable, interval)
    columns = {column.name: _as_written(column) for column in kept}
    columns |= {name: _cells(values) for name, values in inputs.items() if name not in columns}
    columns |= {free_name(name, columns): values for name, values in results.items()}
    if out is not None or not as_json:
        write_sheet(out, list(columns), list(columns.values()))
    if as_json:
        lists = {name: number_list(values) for name, values in {"lines": table.lines, **results}.items()}
        fields = {"level": level, **lists, "dropped": json.dumps(dropped.records())}
        print("{" + ",\n ".join(f'"{name}": {text}' for name, text in fields.items()) + "}")


def _read_input(column: Column, fitted: Any, units: dict[str, Any], dropped: Dropped) -> np.ndarray:
    kind = _KINDS[fitted.kind]
    if fitted.kind == "duration":
        values = column.numbers(Scale(SECONDS)) / 86_400  # The model counts days.
    elif kind == "number":
        values = column.numbers(Scale(units.get("x", {}).get(fitted.name, ""), fitted.low, fitted.high))
        if beyond := np.count_nonzero((values < fitted.low) | (values > fitted.high)):
            dropped.table.notes.append(
                f"{fitted.name!r} lies outside the fitted {fitted.low:g} to {fitted.high:g} "
                f"in {counted(int(beyond), 'row')}."
            )
    else:
        values = _categories(column, fitted.categories) if kind == "label" else column.dates()
    dropped.drop_gaps(column, kind, values)
    return np.asarray(values)


def _report_dropped(table: Table, dropped: Dropped) -> None:
    causes = "".join(f"\n  {line}" for line in dropped.describe())
    if not dropped.usable.any():
        raise ValueError(f"{table.path} has no row that the model can use:{causes}")
    if dropped:
        table.notes.append(f"no prediction for {counted(len(dropped), 'row')}:{causes}")


def _categories(column: Column, known: tuple[Any, ...]) -> np.ndarray:
    """Return the model's own spelling of each label, and None for one that it never saw."""
    codes, labels = pd.factorize(column.labels())
    spellings = [str(category) for category in known]
    found = [matching_labels(label, spellings) for label in labels]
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
    codes, spellings = column.written()
    return np.array([*map(unescape, spellings), None], object)[codes].tolist()  # type: ignore[no-any-return]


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
