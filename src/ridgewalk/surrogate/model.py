"""The search's model of one outcome, selected from a few Gaussian processes by marginal likelihood.

Each candidate, or *expert*, is an output warp and a prior on the hyperparameters theta. The warp's Jacobian
makes their likelihoods comparable (Snelson, Rasmussen & Ghahramani, 2004).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.prior import Prior
from ridgewalk.surrogate.process import GaussianProcess, Mean
from ridgewalk.surrogate.warp import Warp

# These count the Newton steps when starting from the last trial's fit, and when starting from the prior.
WARM_STEPS, COLD_STEPS = 2, 8
# With this many results, a few more hardly move theta, so one step is enough.
SETTLED = 100
# The log odds against a warp, for each factor of e in its strength. A strong warp magnifies small differences
# among the best results, and the likelihood of a search's own trials tends to overrate that.
WARP_PENALTY = 0.3
OFFSETS = None, 0.5, 0.05
GENERAL = Prior()
# For the whole space, with the means that benchmarks/tuning/learn_priors.py fits to real tuning tasks. The
# spreads stay wide, since other problems differ more than those tasks do. The priors of labels are those
# with which searches of reaction screens went best: mostly additive effects. They are narrow, because with a
# result or two for each label, the fit would otherwise decide by chance that a choice does not matter.
LEARNED = Prior(
    length=(-0.6, 0.7),
    matern=(-0.6, 1.5),
    constant=(-3.3, 1.0),
    linear=(-1.7, 2.0),
    bowl=(-3.9, 2.0),
    squares=(-3.6, 2.0),
    products=(-5.1, 2.0),
    waves=(-4.1, 1.5),
    noise=(-6.6, 2.0),
    levels=(-0.3, 0.6),
    category_length=(0.9, 0.4),
    descriptor_effect=(-0.3, 0.6),
    descriptor_length=(1.0, 0.4),
)
# This prior gives a quadratic and little else. Near a smooth optimum, it finds the minimum in a few trials.
QUADRATIC = Prior(
    matern=(-8.0, 3.0),
    constant=(-1.0, 2.0),
    linear=(-1.0, 2.0),
    bowl=(-1.0, 2.0),
    squares=(-3.0, 6.0),
    products=(-3.0, 6.0),
    waves=(-11.0, 1.5),
    consensus=(-11.0, 1.5),
    each_study=(-11.0, 1.5),
    noise=(-12.0, 2.0),
)
_NO_TRENDS: dict[str, Any] = dict.fromkeys(
    ("linear", "bowl", "squares", "products", "waves", "levels"), (-11.0, 1.0)
)
# With more inputs than this, often only a few matter. The sparse prior takes an input to be irrelevant until
# the results show otherwise. It has no trends, since those weight all inputs equally.
MANY_INPUTS = 12
SPARSE = Prior(length=(1.5, 1.5), category_length=(2.5, 1.5), **_NO_TRENDS)
NEARBY_LENGTH = -0.6, 0.4
NOISY = -2.5, 1.5


class Expert(NamedTuple):
    """One candidate model: a warp's offset, a prior, and whether its fit has many local optima.

    `mean` is its prior mean, in standard deviations of the warped results from their own mean.
    """

    offset: float | None
    prior: Prior
    multistart: bool = False
    mean: Mean | None = None


def experts(
    *, nearby: bool = False, noisy: bool = False, inputs: float = 0, related: bool = False
) -> list[Expert]:
    """Return the experts for the whole space or for a trust region, whose axes are already scaled to fit."""
    # LEARNED describes an outcome, and not what related studies leave of one.
    general = replace(GENERAL, length=NEARBY_LENGTH) if nearby else GENERAL if related else LEARNED
    sparse = SPARSE
    if noisy:
        general, sparse = replace(general, noise=NOISY), replace(sparse, noise=NOISY)
    panel = [*(Expert(offset, general) for offset in OFFSETS), Expert(None, QUADRATIC)]
    if inputs > MANY_INPUTS and not nearby:
        panel += [Expert(offset, sparse, multistart=True) for offset in OFFSETS[:2]]
    return panel


class Model(NamedTuple):
    """The chosen warp, the process of the warped results, and every expert's theta as JSON."""

    warp: Warp
    process: GaussianProcess
    thetas: list[list[float]]


def _starts(stored: Any, shape: tuple[int, int]) -> np.ndarray | None:
    """Return stored thetas, or None where they come from another space or another release."""
    try:
        starts = np.array(stored, dtype=float)
    except (TypeError, ValueError):
        return None
    return starts if starts.shape == shape and np.isfinite(starts).all() else None


def fit(
    kernel: Kernel,
    y: np.ndarray,
    panel: Sequence[Expert],
    *,
    active: float,
    start: Any = None,
    steps: int | None = None,
) -> Model:
    """Return the model of results y at the kernel's points. `start` is an earlier model's `thetas`."""
    hyperpriors = {prior: prior.over(kernel, active) for prior in {e.prior for e in panel}}
    starts = _starts(start, (len(panel), len(hyperpriors[panel[0].prior].mean)))
    steps = steps or (COLD_STEPS if starts is None else WARM_STEPS if len(y) < SETTLED else 1)
    fits = []
    for index, (offset, prior, multistart, mean) in enumerate(panel):
        warp, hyperprior = Warp(y, offset), hyperpriors[prior]
        theta = (
            hyperprior.mean
            if starts is None
            else np.clip(starts[index], hyperprior.lowest, hyperprior.highest)
        )
        process = GaussianProcess(kernel, hyperprior, theta, warp.y, mean).improved(steps)
        if multistart and starts is not None and len(y) < SETTLED:
            restarted = GaussianProcess(kernel, hyperprior, hyperprior.mean, warp.y, mean).improved(
                COLD_STEPS
            )
            process = min(process, restarted, key=lambda fitted: fitted.loss)
        complexity_penalty = -WARP_PENALTY * math.log(offset) if offset else 0.0
        fits.append((process.loss - warp.log_jacobian + complexity_penalty, warp, process))
    _, warp, process = min(fits, key=lambda entry: entry[0])
    return Model(warp, process, [entry[2].theta.round(2).tolist() for entry in fits])
