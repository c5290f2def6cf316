"""The cv_results_ of a search whose candidates were scored a few at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from ridgewalk.space.parameter import is_number

Row = dict[str, float]


def split_rows(results: Mapping[str, Any]) -> list[Row]:
    """Return each candidate's times and scores from a GridSearchCV's results."""
    keys = [key for key in results if key.startswith(("mean_", "std_", "split"))]
    return [{key: float(results[key][index]) for key in keys} for index in range(len(results["params"]))]


def metrics(row: Row) -> list[str]:
    """Return the names of a row's scores; a lone scorer's is "score"."""
    return [key.removeprefix("mean_test_") for key in row if key.startswith("mean_test_")]


def join_rows(
    candidates: list[dict[str, Any]], rows: Sequence[Row | None], error_score: Any
) -> dict[str, Any]:
    """Return cv_results_. A row is None where every fit failed, and at least one is not."""
    # A function of several scores that raises leaves a row with one nameless score.
    scored = [row for row in rows if row]
    keys = list(next((row for row in scored if metrics(row) != ["score"]), scored[0]))
    times = [
        key for key in keys if key in ("mean_fit_time", "std_fit_time", "mean_score_time", "std_score_time")
    ]

    error = np.nan if error_score == "raise" else error_score

    def column(key: str) -> np.ndarray:
        # GridSearchCV's spread of equal error scores is 0, and that of NaNs is NaN.
        failed = 0.0 if key in times else error * 0.0 if key.startswith("std_") else error
        return np.array([(row or {}).get(key, failed) for row in rows], dtype=float)

    results: dict[str, Any] = {key: column(key) for key in times}
    for name in sorted({name for params in candidates for name in params}):
        results[f"param_{name}"] = _masked(name, candidates)
    results["params"] = candidates
    for key in keys[len(times) :]:
        results[key] = column(key)
        if key.startswith("std_test_"):
            means = results[key.replace("std_", "mean_", 1)]
            ranks = rankdata(np.where(np.isnan(means), np.inf, -means), method="min")
            results[key.replace("std_", "rank_", 1)] = ranks.astype(np.int32)
    return results


def _masked(name: str, candidates: list[dict[str, Any]]) -> Any:
    """Return a parameter's values, masked for the candidates that lack it."""
    values = {index: params[name] for index, params in enumerate(candidates) if name in params}
    numeric = all(is_number(value) or isinstance(value, bool) for value in values.values())
    dtype = np.array(list(values.values())).dtype if numeric else object
    column = np.ma.masked_all(len(candidates), dtype)  # type: ignore[no-untyped-call]
    for index, value in values.items():
        column[index] = value
    return column
