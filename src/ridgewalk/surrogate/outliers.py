"""Finding outlying results, and deciding whether they are accidents, such as runs that diverged.

As in least trimmed squares (Rousseeuw & Van Driessen 2006), a process is refitted several times without the
results that it explains worst, so that outliers cannot mask each other. Every result that it can explain is
then restored.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.ensemble import GENERAL, fit, kernel_of
from ridgewalk.surrogate.warp import RangeWarp

FEWEST_RESULTS = 8
# The share of the results that the first fits keep, and the number of those fits.
KEPT, TRIMMINGS = 0.8, 3
# An outlier is this many deviations from its prediction.
SURPRISING = 5.0
# Far from other results, a surprise is more likely real, so the function's uncertainty is inflated by this
# factor.
FAR_INFLATION = 3.0
# A result is never an outlier for missing by only a few times this share of the others' range.
RESOLUTION = 0.01
# How many cliffs, and how many outliers, a study is expected to have before any is seen.
CLIFFS, UNSEEN_OUTLIERS = 0.3, 0.2
PERMUTATIONS, LEVEL = 500, 0.03
# With more numeric inputs than this, a quadratic surface could separate any results.
MAX_CURVED = 8
STEPS, ROUNDS = 5, 5


def surprises(x: np.ndarray, inputs: Inputs, y: np.ndarray, active: float) -> np.ndarray:
    """Return 1 or -1 for each result y, (n,), that is far higher or lower than the others say, else 0."""

    def scores(kept: np.ndarray) -> np.ndarray:
        z = RangeWarp(y[kept], None).forward(y)
        process = fit(kernel_of(x[kept], inputs), z[kept], GENERAL, active, STEPS)
        noise, (mean, sd) = process.covariance.noise, process.predict(x)
        mean[kept], left_out = process.left_out()
        sd[kept] = np.sqrt(np.maximum(left_out**2 - noise, 0))
        unresolved = np.ptp(z[kept]) * np.hypot(RESOLUTION, _radii_beyond(points, kept) ** 2)
        total_sd = np.sqrt(noise + (FAR_INFLATION * sd) ** 2 + unresolved**2)
        with np.errstate(over="ignore"):
            return np.asarray((z - mean) / total_sd)

    kept = np.ones(len(y), dtype=bool)
    if len(y) < FEWEST_RESULTS:
        return np.zeros(len(y))
    points = kernel_of(x, inputs).points.coordinates
    for _ in range(TRIMMINGS):
        kept = np.argsort(np.argsort(np.abs(scores(kept)))) < KEPT * len(y)
    for _ in range(ROUNDS):
        before, kept = kept, np.abs(last := scores(kept)) < SURPRISING
        # If the kept results are all equal, any other value would look like an outlier.
        if kept.all() or np.ptp(y[kept] / 2) == 0:
            return np.zeros(len(y))
        if (kept == before).all():
            break
    return np.asarray(np.sign(last) * ~kept)


def _radii_beyond(points: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return by how many of the kept points' radius each point's nearest one is more than a radius away.

    A search may crowd most of its trials into one spot. Their range says nothing of the rest of the space,
    except that a bowl through them rises with the square of the distance.
    """
    radius = cdist(points[kept], points[kept]).max() / 2
    return np.asarray(np.maximum(cdist(points, points[kept]).min(axis=1) / max(radius, 1e-12) - 1, 0))


def have_a_cause(x: np.ndarray, inputs: Inputs, surprising: np.ndarray) -> np.ndarray:
    """Return the outliers whose locations are unlikely by chance, and which are therefore not accidents."""
    if not surprising.any():
        return surprising
    points = kernel_of(x, inputs).points.coordinates
    numbers = x[:, inputs.ordered[:MAX_CURVED]]
    quadratic = np.c_[points, (numbers[:, :, None] * numbers[:, None]).reshape(len(x), -1)]
    together = surprising.sum() > 1 and (
        _lie_apart(points, surprising)
        or any(_is_linearly_separable(form, surprising) for form in (points, quadratic))
    )
    return surprising if together else _on_a_cliff(x, inputs, surprising)


def _lie_apart(points: np.ndarray, group: np.ndarray) -> bool:
    """Say whether a group is placed unlike a random one, by a permutation test of the energy distance."""
    distances = cdist(points, points)
    groups = np.vstack([group, np.random.default_rng(0).permuted(np.tile(group, (PERMUTATIONS, 1)), axis=1)])
    contrasts = groups / group.sum() - 1 / len(group)
    energies = -np.einsum("ij,ij->i", contrasts @ distances, contrasts)
    return bool(np.mean(energies >= energies[0]) < LEVEL)


def _is_linearly_separable(features: np.ndarray, group: np.ndarray) -> bool:
    """Say whether a hyperplane in the features separates a group from the rest, but no random group."""
    from scipy.optimize import linprog  # It is slow to load, and seldom needed.

    def is_separable(members: np.ndarray) -> bool:
        sides = np.where(members, -1, 1)[:, None] * np.c_[features, np.ones(len(features))]
        return bool(
            linprog(np.zeros(sides.shape[1]), sides, -np.ones(len(sides)), bounds=(None, None)).success
        )

    rng = np.random.default_rng(0)
    return is_separable(group) and not any(
        is_separable(rng.permutation(group)) for _ in range(round(1 / LEVEL))
    )


def _on_a_cliff(x: np.ndarray, inputs: Inputs, surprising: np.ndarray) -> np.ndarray:
    """Return the surprising results that a cliff along one input explains better than chance does.

    A cliff's edge could lie anywhere along any input, so its probability is proportional to the gap that the
    trials leave for it.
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
