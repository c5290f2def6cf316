"""`ridgewalk predict`: a saved model's prediction for each row of a table."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ridgewalk as rw
from ridgewalk.cli.fitting import read_range
from ridgewalk.cli.printing import counted, listing, number_list
from ridgewalk.cli.reading import Dropped, Source
from ridgewalk.cli.writing import Cells, check_sheet_path, free_name, write_sheet
from ridgewalk.tables.columns import Column, Kind
from ridgewalk.tables.numbers import SECONDS
from ridgewalk.tables.table import Table
from ridgewalk.tables.units import Scale
from ridgewalk.tables.words import matching_labels, unescape

_KINDS: dict[str, Kind] = {"number": "number", "duration": "number", "date": "date", "category": "label"}


def is_study(given: str) -> bool:
    """Tell a study's file or server from a saved model."""
    if not Path(given).is_file():
        return "://" in given or " dbname=" in f" {given}"
    with open(given, "rb") as file:
        return file.read(6) == b"SQLite"


@dataclass(frozen=True)
class PredictOptions:
    """The options that say what to work out for each row."""

    yerr: str | None
    level: float
    confidence: bool
    inverse: bool
    y: str | None
    replicates: int
    within: str | None

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise ValueError(f"--level takes a share between 0 and 1, such as 0.95, not {self.level:g}.")
        if not self.inverse and (self.y, self.replicates, self.within) != (None, 1, None):
            raise ValueError("--y, --replicates and --within belong to --inverse. Add it, or drop them.")


def predict(
    saved: Path,
    source: Source,
    asked: PredictOptions,
    *,
    keep: Sequence[str],
    out: Path | None,
    as_json: bool,
) -> None:
    check_sheet_path(out)
    model: Any = rw.load_model(saved)
    if asked.yerr is not None and (asked.confidence or not (asked.inverse or model.chi2_ is not None)):
        cause = (
            "--confidence leaves their noise out"
            if asked.confidence
            else f"{saved} was fitted without --yerr"
        )
        raise ValueError(f"--yerr gives the errors of new measurements, but {cause}. Drop --yerr.")
    units = model.metadata_.get("column_units", {})
    reading = [asked.y or (model.target_names_ or ["y"])[0]] if asked.inverse else []
    verbatim = bool(keep) or any(fitted.kind == "category" for fitted in model.columns_)
    with source.table(reading or [fitted.name for fitted in model.columns_], verbatim=verbatim) as table:
        unknown = _unknown(model, table) if asked.inverse else None
        given = [fitted for fitted in model.columns_ if fitted is not unknown]
        positions = table.find([fitted.name for fitted in given], by_number=not table.layout.header)
        kept = [table.column(position) for position in table.find(keep)]
        table.require_rows()
        dropped = Dropped(table)
        inputs = {
            fitted.name: _read_input(table.column(position, fitted.name), fitted, units, dropped)
            for position, fitted in zip(positions, given, strict=True)
        }
        errors = 0.0 if asked.confidence else _read_errors(model, asked, dropped)
        if asked.inverse:
            column = table.column(table.find(reading)[0], reading[0])
            y = column.numbers(Scale(units.get("y", "")))
            dropped.drop_gaps(column, "number", y)
            results = _inverses(model, unknown, inputs, y, errors, asked, dropped)
            inputs[free_name(column.name, inputs)] = y
        _report_dropped(table, dropped)
    if not asked.inverse:
        results = _predictions(model, inputs, errors, asked, dropped.usable)
    if out is not None or not as_json:
        headings = {"prediction": unknown.name} if unknown else {}
        answers = [(headings.get(name, name), _cells(values)) for name, values in results.items()]
        write_predictions(out, kept, {name: _cells(values) for name, values in inputs.items()}, answers)
    if as_json:
        _print_json({"lines": table.lines, **results}, asked.level, dropped)


def write_predictions(
    out: Path | None, kept: Sequence[Column], inputs: dict[str, Cells], answers: Iterable[tuple[str, Cells]]
) -> None:
    """Write the columns of --keep unchanged, then the inputs as they were read, and then the answers."""
    columns: dict[str, Cells] = {}
    for column in kept:
        codes, spellings = column.written()
        columns[column.name] = np.array([*map(unescape, spellings), None], object)[codes].tolist()
    columns |= {name: cells for name, cells in inputs.items() if name not in columns}
    for name, cells in answers:
        columns[free_name(name, columns)] = cells
    write_sheet(out, list(columns), list(columns.values()))


def _print_json(results: dict[str, np.ndarray], level: float, dropped: Dropped) -> None:
    lists = {k: json.dumps(_cells(v)) if v.dtype.kind == "M" else number_list(v) for k, v in results.items()}
    fields = {"level": level, **lists, "dropped": json.dumps(dropped.records())}
    print("{" + ",\n ".join(f'"{name}": {text}' for name, text in fields.items()) + "}")


def _read_errors(model: Any, asked: PredictOptions, dropped: Dropped) -> Any:
    table = dropped.table
    if asked.yerr is None:
        if model.chi2_ is not None:
            like = "as precise as the fitted rows of its size"
            table.notes.append(f"the intervals are for a row {like}; --yerr gives each row's own.")
        return None
    column, units = table.column(table.find([asked.yerr])[0]), model.metadata_.get("column_units", {})
    errors = column.numbers(Scale(units.get("yerr", units.get("y", ""))))
    dropped.drop_bad_errors(column, errors)
    return errors


def _unknown(model: Any, table: Table) -> Any:
    """Return the input to solve for: the only one that is no category, or the one that the table lacks."""
    if np.ndim(model.sigma_):
        raise ValueError("The model has several targets. Use its inverse(y, target=) in Python.")
    numbers = [fitted for fitted in model.columns_ if fitted.kind != "category"]
    lacking = [fitted for fitted in numbers if len(numbers) == 1 or table.look_up(fitted.name) is None]
    if len(lacking) != 1:
        raise ValueError(
            f"--inverse solves for one input that holds numbers or dates, so {table.path} must have all but "
            f"one of {listing(fitted.name for fitted in model.columns_)}."
        )
    return lacking[0]


def _inverses(
    model: Any,
    unknown: Any,
    inputs: dict[str, np.ndarray],
    y: np.ndarray,
    errors: Any,
    asked: PredictOptions,
    dropped: Dropped,
) -> dict[str, np.ndarray]:
    """Return the unknown input for each row, and drop the readings that are refused."""
    from ridgewalk.regression.questions.methods import section_of, solve_readings

    found, rows = np.full((3, len(y)), np.nan), np.flatnonzero(dropped.usable)
    if len(rows):
        at = dict(_frame(model, inputs, dropped.usable).items()) if inputs else {}
        section = section_of(model._fit, unknown.name, at, len(rows), 0, asked.level)
        within = _read_within(asked.within, unknown) if asked.within else None
        yerr = errors[rows] if np.ndim(errors) else errors
        found[:, rows], reasons = solve_readings(section, y[rows], yerr, asked.replicates, None, within)
        dropped.drop(rows[list(reasons)], list(reasons.values()))
        if reasons:
            dropped.table.notes.append(
                "--within LOW:HIGH says where to look for the readings that are refused."
            )
    if lines := dropped.table.lines[np.isinf(found).any(axis=0)].tolist():
        dropped.table.notes.append(
            f"the data set no limit to {unknown.name!r} on line {listing(lines)}; an empty bound is open."
        )
    if unknown.kind == "date":
        found = np.array([unknown.decode(each).tz_localize(None).to_numpy("M8[us]") for each in found])
    _note_extrapolation(dropped.table, unknown, found[0])
    return dict(zip(("prediction", "low", "high"), found, strict=True))


def _read_within(text: str, unknown: Any) -> tuple[Any, ...]:
    if unknown.kind != "date":
        ends = read_range("--within", text)
        unit = pd.Timedelta(days=1) if unknown.kind == "duration" else 1
        return tuple(None if np.isinf(end) else end * unit for end in ends)
    # A time of day has colons too, so the one that counts comes before a year or ends the text.
    try:
        low, high = (datetime.fromisoformat(end) if end else None for end in re.split(r":(?=\d{4}-|$)", text))
    except ValueError:
        raise ValueError(f"--within takes dates such as 2024-01-31:2024-06-30, not {text!r}.") from None
    return tuple(
        end.replace(tzinfo=end.tzinfo or UTC) if end and unknown.zone else end for end in (low, high)
    )


def _read_input(column: Column, fitted: Any, units: dict[str, Any], dropped: Dropped) -> np.ndarray:
    kind = _KINDS[fitted.kind]
    if fitted.kind == "duration":
        values = column.numbers(Scale(SECONDS)) / 86_400  # The model counts days.
    elif kind == "number":
        values = column.numbers(Scale(units.get("x", {}).get(fitted.name, ""), fitted.low, fitted.high))
    else:
        values = _categories(column, fitted.categories) if kind == "label" else column.dates()
    _note_extrapolation(dropped.table, fitted, values)
    dropped.drop_gaps(column, kind, values)
    return np.asarray(values)


def _note_extrapolation(table: Table, fitted: Any, values: np.ndarray) -> None:
    if fitted.kind in ("number", "date"):
        ends, dated = (fitted.low, fitted.high), fitted.kind == "date"
        low, high = (end.to_datetime64() if dated else end for end in ends)
        if lines := table.lines[(values < low) | (values > high)].tolist():
            span = " to ".join(format(end, "%Y-%m-%d" if dated else "g") for end in ends)
            table.notes.append(f"{fitted.name!r} lies outside the fitted {span} on line {listing(lines)}.")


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


def _frame(model: Any, inputs: dict[str, np.ndarray], usable: np.ndarray) -> Any:
    X = pd.DataFrame(inputs, copy=False)[usable]
    for fitted in model.columns_:
        if fitted.zone and fitted.name in X:
            X[fitted.name] = X[fitted.name].dt.tz_localize("UTC")
    return X


def _predictions(
    model: Any, inputs: dict[str, np.ndarray], errors: Any, asked: PredictOptions, usable: np.ndarray
) -> dict[str, np.ndarray]:
    X = _frame(model, inputs, usable)
    given = X if hasattr(model, "feature_names_in_") else X.to_numpy()
    interval = model.confidence_interval if asked.confidence else model.predict_interval
    noise = {"yerr": errors[usable]} if np.ndim(errors) else {}
    found, results = (model.predict(given), *interval(given, level=asked.level, **noise)), {}
    for name, values in zip(("prediction", "low", "high"), found, strict=True):
        targets = np.reshape(values, (len(X), -1)).T
        for number, target in enumerate(targets, 1):
            full = results[name if len(targets) == 1 else f"{name}_{number}"] = np.full(len(usable), np.nan)
            full[usable] = target
    return results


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
