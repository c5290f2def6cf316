"""What the model makes of a study: its pick, its predictions, what matters, and whether to go on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgewalk.errors import NoResult
from ridgewalk.search import Proposer
from ridgewalk.search.estimate import Estimate
from ridgewalk.search.evidence import Evidence
from ridgewalk.space import Space
from ridgewalk.study.advice import Advice, advise
from ridgewalk.surrogate.threads import one_blas_thread
from ridgewalk.trial import Trial

__all__ = ["Advice", "Prediction", "Recommendation", "advice", "importance", "predict", "recommend"]

# Settings at which total effects are sampled, and a bound on the predictions for all parameters together.
SAMPLES, FEWEST_SAMPLES, MAX_PREDICTIONS = 2048, 64, 25_000


@dataclass(frozen=True, slots=True)
class Recommendation:
    """The setting that the model expects to be best, its expected value, and a 95% interval for that."""

    params: dict[str, Any]
    mean: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Prediction:
    """An outcome's expected value at each of some settings, and a 95% interval for that."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _estimate(
    proposer: Proposer, evidence: Evidence, outcome: str | None, *, robust: bool = False
) -> Estimate:
    outcomes = proposer.goal.outcomes
    if outcome is not None and outcome not in outcomes:
        raise ValueError(f"The study models no outcome {outcome!r}. Name one of {outcomes}.")
    return Estimate(proposer, evidence, outcomes[0] if outcome is None else outcome, robust=robust)


@one_blas_thread()
def recommend(proposer: Proposer, trials: Sequence[Trial]) -> Recommendation:
    """Return the model's pick among the settings that are known to run and to be within the limits."""
    if proposer.goal.objective is None:
        raise ValueError("With several objectives no setting is simply best. Choose one from pareto.")
    evidence = proposer.evidence(trials)
    estimate = _estimate(proposer, evidence, None)
    feasible = estimate.results[evidence.feasible[estimate.results]]
    if not len(feasible):
        raise NoResult("No complete trial is within the limits. Run more trials, or relax them.")
    space, rows = proposer.space, evidence.rows[feasible]
    outdated = space.lacking(rows)
    pick = feasible[np.lexsort((estimate.gaps(rows), outdated))[0]]
    mean, low, high = (float(part[0]) for part in estimate.interval(evidence.rows[[pick]]))
    params = trials[evidence.indices[pick]].params
    if not outdated.all():
        params = space.check({name: value for name, value in params.items() if name in space.parameters})
    return Recommendation(params, mean, low, high)


@one_blas_thread()
def predict(
    proposer: Proposer,
    trials: Sequence[Trial],
    settings: Sequence[Mapping[str, Any]],
    outcome: str | None = None,
) -> Prediction:
    """Return the model's prediction of an outcome, by default the first objective, at each setting."""
    if isinstance(settings, Mapping):
        raise TypeError("predict needs a list of settings. Put a single one in square brackets.")
    if not len(settings):
        raise ValueError("predict needs at least one setting, but the list is empty.")
    space = proposer.space
    rows = np.reshape([space.encode(space.check(params)) for params in settings], (-1, len(space)))
    return Prediction(*_estimate(proposer, proposer.evidence(trials), outcome).interval(rows))


def _draw(space: Space, tried: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return random rows of codes. Choices keep to those tried, as the model takes all others for alike."""
    rows = space.from_uniform(rng.random((count, len(space))))
    for column in np.flatnonzero(space.categorical & np.isfinite(tried).any(axis=0)):
        levels = tried[:, column]
        rows[:, column] = rng.choice(np.unique(levels[np.isfinite(levels)]), count)
    return rows


@one_blas_thread()
def importance(proposer: Proposer, trials: Sequence[Trial], outcome: str | None = None) -> dict[str, float]:
    """Return each parameter's total effect on the model, as a share of their sum, largest first.

    A total effect is the variance that goes when one parameter alone is drawn again (Jansen 1999).
    """
    space = proposer.space
    evidence = proposer.evidence(trials)
    estimate = _estimate(proposer, evidence, outcome, robust=True)
    if not estimate.varies:
        raise NoResult("Every result is the same, so no parameter has shown an effect. Run more trials.")
    count = max(min(SAMPLES, MAX_PREDICTIONS // len(space)), FEWEST_SAMPLES)
    rng = np.random.default_rng(0)
    first, second = (_draw(space, evidence.rows[estimate.results], count, rng) for _ in range(2))
    base = estimate.gaps(space.deactivate(first))
    effects = np.empty(len(space))
    for column, redrawn in enumerate(np.eye(len(space), dtype=bool)):
        effects[column] = np.mean(
            (estimate.gaps(space.deactivate(np.where(redrawn, second, first))) - base) ** 2
        )
    shares = effects / (effects.sum() or 1.0)
    return {space.names[column]: float(shares[column]) for column in np.argsort(-shares, kind="stable")}


@one_blas_thread()
def advice(proposer: Proposer, trials: Sequence[Trial]) -> Advice:
    """Say whether more trials are likely to pay, and which parameters are best on a bound."""
    return advise(proposer, proposer.evidence(trials))
