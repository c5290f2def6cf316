"""Columns with a long tail on one side, such as incomes or body weights."""

import numpy as np

from ridgewalk.regression.auto.evidence import Candidate
from ridgewalk.regression.columns import Hold
from ridgewalk.regression.data import Ranges
from ridgewalk.regression.extended import Array

_LONG_TAIL = 1.0  # In skewness.
_FEWEST_VALUES = 5
_REACH = 0.5  # How far beyond the data a loose fit is followed, in ranges of the column.
_LOOSE = 0.04  # Of the variance, in left-out rows. A closer fit may be a law, and is followed without end.


def _skew(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    squares = centred * centred
    return np.asarray((squares * centred).mean(axis=1) / squares.mean(axis=1) ** 1.5)


def long_tail(x: Array) -> int:
    """Return 1 if a column that varies has a long tail above, -1 if below, and otherwise 0."""
    skew = _skew((x[None] - x.min()) / np.ptp(x))[0]
    return int(np.sign(skew)) if abs(skew) >= _LONG_TAIL and len(np.unique(x)) >= _FEWEST_VALUES else 0


def bend(x: Array) -> tuple[float, float] | None:
    """Return the origin and scale of the asinh that best evens out a long tail, if there is one."""
    if not (side := long_tail(x)):
        return None
    origin = x.min() if side > 0 else x.max()
    scales = np.ptp(x) * 0.5 ** np.arange(1, 12)
    skews = np.abs(_skew(np.arcsinh((x - origin) / scales[:, None])))
    return float(origin), float(scales[np.argmax(skews < max(skews.min() + 0.1, 0.3))])


def holds(best: Candidate, ranges: Ranges) -> tuple[Hold, ...]:
    """Return where to stop following a loose fit along each long tail.

    New rows turn up far out along such a tail, and real effects level off there more often than not.
    Trends in time and waves are there to be continued.
    """
    if best.least_loo < _LOOSE:
        return ()
    data, reach = best.problem.data, _REACH * (ranges.high - ranges.low)
    used = {j for group in best.groups for j in group.columns}
    waved = {group.columns[0] for group in best.groups if group.kind in ("wave", "drift")}
    return tuple(
        Hold(j, float(ranges.high[j] + reach[j] if side > 0 else ranges.low[j] - reach[j]), side > 0)
        for j in sorted(used - waved)
        if data.columns[j].kind in ("number", "duration") and (side := long_tail(data.column(j)))
    )
