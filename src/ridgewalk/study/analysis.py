"""A study's answers: the recommendation, predictions and parameter importance."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import norm

from ridgewalk.errors import NoResult
from ridgewalk.search import Proposer
from ridgewalk.search.estimate import FEWEST_RESULTS, Estimate, Purpose
from ridgewalk.search.observations import Observations
from ridgewalk.search.outlook import Outlook
from ridgewalk.space import Space, moves
from ridgewalk.surrogate.threads import one_blas_thread
from ridgewalk.trial import Trial

# Total effects are sampled at this many settings: on a lattice, or at random where the space is restricted.
LATTICE_SAMPLES, RANDOM_SAMPLES = 377, 1024
# Many parameters share this many predictions, but each gets a few.
MAX_PREDICTIONS, FEWEST_ON_LATTICE, FEWEST_AT_RANDOM = 12_000, 21, 64
GOLDEN = (math.sqrt(5) - 1) / 2

# An untried recommendation is penalized by this many standard deviations, and must be usable with this
# probability.
CAUTION, LIKELY = 0.5, 0.8

# Says whether a trial's settings may be run again.
Allows = Callable[[Trial], bool]


@dataclass(frozen=True, slots=True)
class Recommendation:
    """The `params` that the model expects to be best, their `mean`, and its 95% interval `low` to `high`."""

    params: dict[str, Any]
    mean: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Prediction:
    """Arrays of an outcome's `mean` at each of some settings, and of its 95% interval `low` to `high`."""

    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def _estimate(
    proposer: Proposer, observations: Observations, outcome: str | None, purpose: Purpose
) -> Estimate:
    outcomes = proposer.goal.outcomes
    if outcome is not None and outcome not in outcomes:
        raise ValueError(f"The study models no outcome {outcome!r}. Name one of {outcomes}.")
    return Estimate(
        proposer.space, proposer.goal, observations, outcomes[0] if outcome is None else outcome, purpose
    )


@one_blas_thread()
def recommend(
    proposer: Proposer, trials: Sequence[Trial], allows: Allows, fixed: Mapping[str, Any], lacks_rule: bool
) -> Recommendation:
    """Return the model's pick among the settings that ran within the limits, and that may be run again."""
    if proposer.goal.objective is None:
        raise ValueError("With several objectives no setting is simply best. Choose one from pareto.")
    observations = proposer.observations(trials)
    if fixed:
        return _best_given(proposer, observations, fixed)
    space, goal = proposer.space, proposer.goal
    allowed = np.array([allows(trials[index]) for index in observations.indices], dtype=bool)
    # Next to better results that are no longer allowed, the allowed ones might be mistaken for outliers.
    among = allowed if allowed.sum() >= FEWEST_RESULTS else None
    estimate = Estimate(space, goal, observations, goal.outcomes[0], Purpose.PICK, among)
    if not observations.feasible.any():
        raise NoResult("No complete trial is within the limits. Run more trials, or relax them.")
    eligible = np.flatnonzero(observations.feasible & allowed)
    feasible = modelled if len(modelled := np.intersect1d(eligible, estimate.results)) else eligible
    ran = observations.rows[feasible]
    losses = observations.losses(estimate.mean(ran)[:, None])[:, 0] if len(ran) else np.zeros(0)
    for pick in np.lexsort((losses, space.lacking(ran))):
        trial = trials[observations.indices[feasible[pick]]]
        if _mostly_fails(observations, ran[pick]) or (space.candidates and ran[pick] not in space.candidates):
            continue
        params = {name: value for name, value in trial.params.items() if name in space.parameters}
        # Without the rule at hand, only a setting that has run is known to be allowed.
        setting = params if lacks_rule else _nearest_allowed(proposer, params)
        proven = setting == params and not (proposer.repeats or observations.has_noise)
        if setting and (proven or _within_limits(proposer, observations, space.encode(setting))):
            return _recommendation(estimate, setting, space.encode(setting))
    if space.candidates and not lacks_rule:  # No item in stock has run, so the pick is a prediction.
        return _best_given(proposer, observations, {})
    raise NoResult("No complete trial is within the present space, rule and limits. Run more trials first.")


def _recommendation(estimate: Estimate, params: dict[str, Any], row: np.ndarray) -> Recommendation:
    return Recommendation(params, *(float(part[0]) for part in estimate.interval(row[None])))


def _mostly_fails(observations: Observations, row: np.ndarray) -> bool:
    failures, results = (
        np.isclose(rows, row, rtol=0, atol=0, equal_nan=True).all(axis=1).sum()
        for rows in (observations.failed, observations.rows)
    )
    return bool(failures > results)


def _within_limits(proposer: Proposer, observations: Observations, row: np.ndarray) -> bool:
    """Say whether a setting is expected to be within the limits, since one run may have been lucky."""
    models = {name: _estimate(proposer, observations, name, Purpose.PREDICT) for name in proposer.goal.limits}
    return proposer.goal.within_limits({name: m.sign * m.mean(row[None])[0] for name, m in models.items()})


def _nearest_allowed(proposer: Proposer, params: dict[str, Any]) -> dict[str, Any] | None:
    """Return a past setting as the space would have it: with its steps, sums and new parameters."""
    space = proposer.space
    row = space.encode(params)
    if space.contains(params) or (space.table is not None and not space.lacking(row[None])[0]):
        return space.check(params)
    filled = np.where(np.isnan(row), space.from_uniform(np.full((1, len(space)), 0.5)), row)
    rows, violation, picks = moves.repair(space, space.snap(filled), {})
    nearest = space.decode(rows[0])
    if space.candidates is not None:  # A listed number may lie between the steps.
        nearest |= {n: value for n, value in space.candidates.numbers(picks[0]).items() if n in nearest}
    if not len(space.constraints) and space.table is None:
        nearest |= {
            n: value for n, value in params.items() if n in nearest and space.parameters[n].contains(value)
        }
    refused = violation[0] or (proposer.allow is not None and not proposer.allow(dict(nearest)))
    return None if refused else nearest


def _best_given(proposer: Proposer, observations: Observations, fixed: Mapping[str, Any]) -> Recommendation:
    """Return the best setting with some fixed values, which no trial need have had."""
    outlook = Outlook(proposer.space, proposer.goal, observations)
    spread = outlook.models[0].spread or 1.0

    def score(rows: np.ndarray) -> np.ndarray:
        losses, usable, _ = outlook.draws(rows)
        # A recommendation will be used, so uncertainty counts against it. Any setting that is likely to be
        # usable beats all that are not.
        cautious = (losses[..., 0].mean(axis=1) + CAUTION * losses[..., 0].std(axis=1)) / spread
        return np.asarray(-cautious - 1e6 * np.maximum(LIKELY - usable.mean(axis=1), 0))

    _, row, params = proposer.highest(score, observations, fixed, untried=False)
    if outlook.draws(row[None])[1].mean() < 0.5:
        given = f" with {dict(fixed)}" if fixed else ""
        raise NoResult(f"No setting{given} is likely to work and to be within the limits.")
    return _recommendation(outlook.models[0], params, row)


@one_blas_thread()
def predict(
    proposer: Proposer,
    trials: Sequence[Trial],
    settings: Any,
    outcome: str | None = None,
) -> Prediction:
    """Return the model's prediction of an outcome, by default the first objective, at each setting."""
    if hasattr(settings, "columns"):
        settings = _records(proposer.space, settings)
    if isinstance(settings, Mapping):
        raise TypeError("predict needs a list of settings. Put a single one in square brackets.")
    if not len(settings):
        raise ValueError("predict needs at least one setting, but the list is empty.")
    space = proposer.space
    rows = np.reshape([space.encode(space.check(params)) for params in settings], (-1, len(space)))
    return Prediction(
        *_estimate(proposer, proposer.observations(trials), outcome, Purpose.PREDICT).interval(rows)
    )


def _records(space: Space, frame: Any) -> list[dict[str, Any]]:
    """Return a DataFrame's rows as settings. Other columns are left out, as are empty cells of numbers."""
    import pandas as pd

    frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
    columns = {name: frame[name].tolist() for name in space.names if name in frame.columns}
    empty = {name: pd.isna(frame[name]).tolist() for name in columns}
    return [
        {
            name: None if empty[name][row] else cells[row]
            for name, cells in columns.items()
            if not empty[name][row] or space.parameters[name].contains(None)
        }
        for row in range(len(frame))
    ]


def _paired_quantiles(count: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Return two samples of the unit cube, (2, count, columns), by Latin supercube sampling (Owen 1998).

    A parameter's two values cover their square evenly, on a golden-ratio lattice. That makes its main effect
    nearly exact from a few rows. Each parameter has the lattice in another order.
    """
    first = rng.random((count, columns)).argsort(axis=0)
    # A random shift of each parameter's lattice makes its estimate unbiased (Cranley & Patterson 1976).
    second = (np.argsort(np.arange(count) * GOLDEN % 1)[first] + rng.integers(count, size=columns)) % count
    return np.asarray((np.array([first, second]) + 0.5) / count)


def _at_quantiles(space: Space, tried: np.ndarray, varied: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Return rows of codes. Choices, and numbers that never varied, keep to the values tried."""
    rows = space.from_uniform(quantiles)
    for column in np.flatnonzero((space.inputs.is_label | ~varied) & np.isfinite(tried).any(axis=0)):
        codes = np.unique(tried[np.isfinite(tried[:, column]), column])
        rows[:, column] = codes[(quantiles[:, column] * len(codes)).astype(int)]
    return rows


def _sample(proposer: Proposer, tried: np.ndarray, varied: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return allowed settings, and for each another from which to redraw its parameters."""
    space, rng = proposer.space, np.random.default_rng(0)
    # Restrictions and conditions move or drop rows, which spoils the lattice.
    restricted = len(space.constraints) or space.conditions or space.table is not None or proposer.allow
    bounds = (FEWEST_AT_RANDOM, RANDOM_SAMPLES) if restricted else (FEWEST_ON_LATTICE, LATTICE_SAMPLES)
    count = int(np.clip(MAX_PREDICTIONS // len(space), *bounds))
    first, second = (
        moves.scatter(space, _at_quantiles(space, tried, varied, quantiles), rng)
        for quantiles in _paired_quantiles(count, len(space), rng)
    )
    first = np.nan_to_num(moves.repair(space, first, {}).rows) if len(space.constraints) else first
    if (allowed := _allowed(proposer, first)).all():
        return first, second
    # If a rule allows few of the samples, the trials themselves supply allowed settings.
    known = np.where(
        np.isnan(tried), second[0], np.clip(tried, 0, np.where(space.inputs.is_label, np.inf, 1))
    )
    first = np.vstack([first[allowed], space.snap(known[: max(FEWEST_AT_RANDOM - allowed.sum(), 0)])])
    return first, np.vstack([second[allowed], second[~allowed]])[: len(first)]


@one_blas_thread()
def importance(proposer: Proposer, trials: Sequence[Trial], outcome: str | None = None) -> dict[str, float]:
    """Return each parameter's total effect on the model, as a share of their sum, largest first.

    The total Sobol effect is the variance from redrawing one parameter alone (Jansen 1999). It is NaN for a
    parameter that could vary but never did. Each effect is an expectation over the model's posterior (Oakley
    & O'Hagan 2004), since the mean alone is flat wherever the search has not been.
    """
    space, observations = proposer.space, proposer.observations(trials)
    estimate = _estimate(proposer, observations, outcome, Purpose.EXPLAIN)
    if not estimate.spread:
        raise NoResult("Every result is the same, so no parameter has shown an effect. Run more trials.")
    first, second = _sample(proposer, observations.rows[estimate.results], estimate.varied)
    half_change = estimate.half_changes_from(space.deactivate(first))
    effects = np.where(space.sizes > 1, np.nan, 0.0)
    for column in np.flatnonzero(estimate.varied & (space.sizes > 1)):
        moved = first.copy()
        moved[:, column] = second[:, column]
        if space.constraints.summed[column]:  # The other parts make up the sum.
            moved = np.nan_to_num(moves.repair(space, moved, {}).rows)
        if (allowed := _allowed(proposer, moved)).any():
            change = half_change(space.deactivate(moved))[allowed]
            effects[column] = norm(change) / math.sqrt(len(change))  # Its square could overflow.
    effects = (effects / (np.fmax.reduce(effects) or 1.0)) ** 2
    shares = effects / (np.nansum(effects) or 1.0)
    return {space.names[column]: float(shares[column]) for column in np.argsort(-shares, kind="stable")}


def _allowed(proposer: Proposer, rows: np.ndarray) -> np.ndarray:
    space, allow = proposer.space, proposer.allow
    rows = space.deactivate(rows)
    allowed = space.constraints.violation(rows, {}) == 0
    if allow is not None:
        allowed[allowed] = [bool(allow(space.decode(row))) for row in rows[allowed]]
    return np.asarray(allowed)
