"""Results that their neighbours contradict, such as those of runs that blew up at random.

As in least trimmed squares (Rousseeuw & Van Driessen 2006), a process is fitted again and again without the
results that it explains worst, so that outliers cannot hide each other. Then all that it can explain come
back.
"""

from __future__ import annotations

import numpy as np

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.ensemble import GENERAL, fit, kernel_of
from ridgewalk.surrogate.warp import RangeWarp

FEWEST_RESULTS = 8
# The share of the results that the first fits keep, and the number of those fits.
KEPT, TRIMMINGS = 0.8, 3
# An outlier is this many deviations from its prediction.
SURPRISING = 5.0
# Away from other results a surprise is more likely a feature, so the doubt about the function counts more.
FAR_DOUBT = 3.0
# No result is an outlier for missing by a few times this share of the others' range.
RESOLUTION = 0.01
# How many cliffs, and how many outliers, a study is expected to have before any is seen.
CLIFFS, UNSEEN_OUTLIERS = 0.3, 0.2
STEPS, ROUNDS = 5, 5


def outliers(x: np.ndarray, inputs: Inputs, y: np.ndarray, active: float) -> np.ndarray:
    """Return which results y, shape (n,), at the inputs x, (n, d), are outliers."""

    def surprises(kept: np.ndarray) -> np.ndarray:
        z = RangeWarp(y[kept], None).forward(y)
        process = fit(kernel_of(x[kept], inputs), z[kept], GENERAL, active, STEPS)
        noise, (mean, sd) = process.covariance.noise, process.predict(x)
        mean[kept], left_out = process.left_out()
        sd[kept] = np.sqrt(np.maximum(left_out**2 - noise, 0))
        doubt = np.sqrt(noise + (FAR_DOUBT * sd) ** 2 + (RESOLUTION * np.ptp(z[kept])) ** 2)
        with np.errstate(over="ignore"):
            return np.asarray(np.abs(z - mean) / doubt)

    kept = np.ones(len(y), dtype=bool)
    if len(y) < FEWEST_RESULTS:
        return ~kept
    for _ in range(TRIMMINGS):
        kept = np.argsort(np.argsort(surprises(kept))) < KEPT * len(y)
    for _ in range(ROUNDS):
        before, kept = kept, surprises(kept) < SURPRISING
        # Beside results that are all alike, any other would be a surprise.
        if kept.all() or np.ptp(y[kept] / 2) == 0:
            return np.zeros(len(y), dtype=bool)
        if (kept == before).all():
            break
    return np.asarray(~kept & ~_on_a_cliff(x, inputs, ~kept))


def _on_a_cliff(x: np.ndarray, inputs: Inputs, surprising: np.ndarray) -> np.ndarray:
    """Return the surprising results that a cliff along one input explains better than chance does.

    A cliff's edge could lie anywhere along any input, so it is as likely as the room that the trials leave
    it.
    """
    found = np.zeros(len(x), dtype=bool)
    for column, is_label in zip(x.T, inputs.is_label, strict=True):
        others = column[~surprising]
        if is_label:
            beyond = [(column == level) * 1.0 for level in np.setdiff1d(column, others)]
        else:
            beyond = [column - others.max(), others.min() - column]
        for distances in beyond:
            if size := (group := distances > 0).sum():
                # The outliers elsewhere say how common they are.
                by_chance = ((surprising.sum() - size + UNSEEN_OUTLIERS) / len(x)) ** size
                found |= group & (CLIFFS / (2 * x.shape[1]) * min(distances[group].min(), 1) > by_chance)
    return found
