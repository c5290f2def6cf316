"""What the callbacks of LightGBM and XGBoost share."""

from __future__ import annotations

from collections.abc import Mapping


def pick_score(
    scores: Mapping[tuple[str, str], float], metric: str | None, data: str | None, training: str
) -> float:
    """Return the score for a data set and metric. The training set's is used only if it is named."""
    meant = [
        score
        for (name, measure), score in scores.items()
        if metric in (None, measure) and (name != training if data is None else name == data)
    ]
    if len(meant) == 1:
        return meant[0]
    if not scores:
        raise ValueError("The callback has no score to report. Give the training a validation set.")
    options = " or ".join(f"Callback({measure!r}, {name!r})" for name, measure in scores)
    raise ValueError(f"Say which score is being optimized: {options}.")
