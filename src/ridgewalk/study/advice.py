"""Whether more trials are likely to pay, and whether the space is too narrow."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ridgewalk.search import Proposer
from ridgewalk.search.acquisition import Acquisition
from ridgewalk.search.candidates import mutate
from ridgewalk.search.estimate import Estimate
from ridgewalk.search.evidence import Evidence
from ridgewalk.search.pool import MAX_LISTED
from ridgewalk.search.region import Region
from ridgewalk.space import Space

# A gain counts if it is at least this share of the way from the first trials' median to the best result.
MATERIAL = 2e-3
# A front has grown if its volume has, by this share.
MATERIAL_VOLUME = 0.01
FIRST_TRIALS = 10
# Hope ends after this many times the trials that count as recent.
PATIENCE = 3
# A value is on a bound within this share of the range, if the model is worse that share further in.
NEAR, INWARD = 0.02, 0.15
# No trial came near a value that lies this share of the range beyond them all.
UNTRIED = 0.1


@dataclass(frozen=True, slots=True)
class Advice:
    """Whether to go on, why, and by parameter the "low" or "high" bound that its best value is on."""

    keep_going: bool
    reason: str
    at_bounds: dict[str, str] = field(default_factory=dict)

    @property
    def sentence(self) -> str:
        """The advice in words."""
        verdict = "More trials are likely to pay" if self.keep_going else "More trials are unlikely to pay"
        bounds = " and ".join(f"the {side} end of {name}" for name, side in self.at_bounds.items())
        widen = f" The best setting is at {bounds}: a wider range may do better." if bounds else ""
        return f"{verdict}: {self.reason}.{widen}"

    def __str__(self) -> str:
        return self.sentence


def advise(proposer: Proposer, evidence: Evidence) -> Advice:
    """Return the advice that the evidence supports."""
    space, count = proposer.space, len(evidence.rows)
    if _is_used_up(proposer, evidence):
        return Advice(False, f"every {'allowed ' if proposer.allow else ''}setting has been tried")
    if (~space.lacking(evidence.rows)).sum() < FIRST_TRIALS:
        return Advice(True, "this space has too few results to show where the best lies")
    if not evidence.varies:
        reason = f"all {count} results are the same, so check that the objective uses its parameters"
        return Advice(count < PATIENCE * max(FIRST_TRIALS, 2 * len(space)), reason)
    if not evidence.feasible.any():
        return Advice(True, "no complete trial is within the limits yet")
    recent = min(max(FIRST_TRIALS, 2 * len(space), count // 5), count - 1)
    if proposer.goal.objective is None:
        return _on_front(evidence, recent)
    estimate = Estimate(proposer, evidence, proposer.goal.objective)
    in_time = np.argsort(evidence.indices)
    gaps = estimate.gap_of(evidence.values[in_time, 0])
    best = np.minimum.accumulate(np.where(evidence.feasible[in_time], gaps, np.inf))
    enough = MATERIAL * abs(np.median(gaps[:FIRST_TRIALS]) - best[-1])
    idle = int((best <= best[-1] + enough).sum()) - 1
    leader = evidence.rows[np.argmax(evidence.feasible)]
    bounds = _at_bounds(proposer, estimate, leader, enough)
    if idle < recent:
        return Advice(True, f"the best result improved within the last {recent} trials", bounds)
    rng, region = np.random.default_rng(0), Region(space, evidence)
    rows = space.deactivate(np.vstack([region.sample(500, rng), mutate(region, leader[None], 500, 0.3, rng)]))
    # The model's hope is not to be trusted for ever, nor where it may rest on breaking a limit or a rule.
    free = not (proposer.goal.limits or proposer.allow or len(evidence.failed))
    if idle < PATIENCE * recent and (not free or estimate.expected_gain(rows) > enough):
        return Advice(True, "parts of the space may still hold a better result", bounds)
    # Among the trials the model has to be sure. Far beyond them it never is, so there its mean will do.
    far = _far_beyond(space, rows, evidence.tried)
    hopeful = rows[np.where(far, estimate.gaps(rows), estimate.worst_gaps(rows)) < best[-1] - enough]
    if len(hopeful) and _any_usable(proposer, region, evidence, hopeful):
        return Advice(True, "the model expects a better result at settings that were not tried", bounds)
    return Advice(False, f"the last {idle} trials gained next to nothing", bounds)


def _is_used_up(proposer: Proposer, evidence: Evidence) -> bool:
    space, allow = proposer.space, proposer.allow
    if proposer.repeats or len(evidence.running):
        return False
    everything = space.enumerate(MAX_LISTED if allow else len(evidence.tried))
    return everything is not None and all(
        proposer.has_tried(row) or (allow is not None and not allow(space.decode(row))) for row in everything
    )


def _far_beyond(space: Space, rows: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Return which rows lie well outside the span of the trials, as after a range was widened."""
    beyond = (rows < np.fmin.reduce(tried) - UNTRIED) | (rows > np.fmax.reduce(tried) + UNTRIED)
    return np.asarray(beyond[:, ~space.categorical].any(axis=1))


def _any_usable(proposer: Proposer, region: Region, evidence: Evidence, rows: np.ndarray) -> bool:
    """Say whether one of these settings is allowed, and likely to work and to stay within the limits."""
    likely = Acquisition(region, evidence, {}, noisy=proposer.repeats).likely_usable(rows)
    return any(proposer.allow is None or proposer.allow(proposer.space.decode(row)) for row in rows[likely])


def _on_front(evidence: Evidence, recent: int) -> Advice:
    import moocore

    points = evidence.values[evidence.feasible, : evidence.objectives] / 2
    front = points[moocore.is_nondominated(points)]
    scaled = (points - front.min(axis=0)) / np.where(np.ptp(front, axis=0), np.ptp(front, axis=0), 1)
    earlier = evidence.indices[evidence.feasible] < np.sort(evidence.indices)[-recent]
    reference = np.full(evidence.objectives, 1.1)
    before = moocore.hypervolume(scaled[earlier], ref=reference) if earlier.any() else 0.0
    if moocore.hypervolume(scaled, ref=reference) > (1 + MATERIAL_VOLUME) * before:
        return Advice(True, f"the Pareto front grew in the last {recent} trials")
    return Advice(False, f"the Pareto front hardly moved in the last {recent} trials")


def _at_bounds(proposer: Proposer, estimate: Estimate, best: np.ndarray, enough: float) -> dict[str, str]:
    space = proposer.space
    # With two values, one is always on a bound.
    columns = np.flatnonzero(~space.categorical & (space.sizes > 2) & (np.abs(best - 0.5) >= 0.5 - NEAR))
    inward = np.tile(best, (len(columns), 1))
    # An added result may lie far beyond the bound.
    inward[np.arange(len(columns)), columns] = np.where(best[columns] < 0.5, INWARD, 1 - INWARD)
    here, *inside = estimate.gaps(np.vstack([best, inward]))
    return {
        space.names[column]: "low" if best[column] < 0.5 else "high"
        for column, gap in zip(columns, inside, strict=True)
        if gap > here + enough
    }
