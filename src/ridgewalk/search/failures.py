"""Where trials fail: one classifier over the whole space, which every region and every answer consults."""

from __future__ import annotations

import numpy as np

from ridgewalk.search.observations import Observations, bounded
from ridgewalk.search.region import MAX_RESULTS, mean_active
from ridgewalk.space import Space
from ridgewalk.surrogate.classifier import Classifier
from ridgewalk.surrogate.kernel import Kernel


def classify(space: Space, observations: Observations) -> Classifier | None:
    """Return the classifier of `space.inputs.of(rows)`, or None while no trial has failed."""
    if not len(observations.failed):
        return None
    worked = observations.rows[bounded(len(observations.rows), MAX_RESULTS)]
    rows = np.vstack([worked, observations.failed[-MAX_RESULTS // 2 :]])
    kernel = Kernel(space.inputs.of(rows), space.inputs)
    return Classifier(kernel, np.arange(len(rows)) < len(worked), mean_active(worked))
