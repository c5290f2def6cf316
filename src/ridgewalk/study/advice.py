"""Whether more trials are likely to pay, and whether the space is too narrow.

One question decides: how much is the best next trial expected to gain, beside the spread of the results? The
gain is the maximin improvement (Svenson & Santner 2016), which for one objective is the plain improvement.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ridgewalk.errors import NoResult, SpaceExhausted
from ridgewalk.search import Proposer
from ridgewalk.search.estimate import Estimate
from ridgewalk.search.evidence import Evidence
from ridgewalk.search.region import mean_active, model_inputs
from ridgewalk.space import Space
from ridgewalk.surrogate.classifier import Classifier
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.trial import State

# A gain counts if it is at least this share of the spread, or with several objectives, of the spreads'
# product.
MATERIAL = 5e-3
# With fewer results, a model that fits them may only be lucky. Fewer failures may be bad luck.
FEWEST_RESULTS, FEWEST_FAILURES = 10, 3
DRAWS, MAX_FAILURES = 64, 128
# After this many equal results, the chance that the next differs is about 3% (Laplace's rule of succession).
MOST_ALIKE = 30
# A value is on a bound within this share of the range, if the model is worse that share further in.
NEAR, INWARD = 0.02, 0.15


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


def advise(proposer: Proposer, evidence: Evidence, permitted: Callable[[int], bool]) -> Advice:
    """Return the advice that the evidence supports. `permitted` says whether a result could be run again."""
    if error := _only_error(evidence):
        return Advice(False, f"all {len(evidence.failed)} trials failed alike, so mend this first: {error}")
    try:
        gain = _Gain(proposer, evidence, permitted)
    except NoResult as lack:
        if not proposer.has_settings_left():
            return _at_the_end(proposer, evidence, {})
        return Advice(evidence.varies or len(evidence.rows) < MOST_ALIKE, str(lack))
    bounds = gain.at_bounds()
    try:
        share = proposer.highest(gain, evidence)
    except (SpaceExhausted, ValueError):  # The rule may refuse all that can be found.
        return _at_the_end(proposer, evidence, bounds)
    size = f"under {MATERIAL:.1%}" if share < MATERIAL else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"
    what = "gain" if evidence.objectives == 1 else "add to the Pareto front"
    return Advice(
        share >= MATERIAL, f"the next trial is expected to {what} {size} of the results' spread", bounds
    )


def _at_the_end(proposer: Proposer, evidence: Evidence, bounds: dict[str, str]) -> Advice:
    if len(evidence.running):
        return Advice(True, "the last untried settings are running", bounds)
    return Advice(False, f"every {'allowed ' if proposer.allow else ''}setting has been tried", bounds)


def _only_error(evidence: Evidence) -> str | None:
    """Return the error of a study whose trials all failed with one kind of it."""
    errors = [trial.error or "" for trial in evidence.trials if trial.state is State.FAILED]
    kinds = {re.sub(r"\d+", "", error.partition(":")[0]) for error in errors}
    if len(evidence.rows) or len(errors) < FEWEST_FAILURES or len(kinds) > 1:
        return None
    return " ".join(errors[0].split())[:200].rstrip(".")


class _Gain:
    """The expected gain of a trial at rows of codes. Where there can be no model, it raises NoResult."""

    def __init__(self, proposer: Proposer, evidence: Evidence, permitted: Callable[[int], bool]) -> None:
        self._space, self._evidence = proposer.space, evidence
        if len(evidence.rows) < FEWEST_RESULTS:
            raise NoResult("there are too few results to show where the best lies")
        if not evidence.varies:
            raise NoResult(
                f"all {len(evidence.rows)} results are the same, "
                "so check that the objective uses its parameters"
            )
        try:
            self._models = [Estimate(self._space, proposer.goal, evidence, o) for o in proposer.goal.outcomes]
        except NoResult:
            raise NoResult("too few trials are complete to show where the limits are met") from None
        objectives = self._models[: evidence.objectives]
        results = objectives[0].results
        feasible = results[evidence.feasible[results]]
        rows = evidence.rows[list(filter(permitted, feasible))]
        if not len(rows):
            raise NoResult("no complete trial is within the present space and limits yet")
        self._spreads = np.array([model.spread or np.inf for model in objectives])
        self._front = _front(np.column_stack([model.mean(rows) for model in objectives]))
        # A result from beyond a bound is the best sign that it is too tight.
        self._leader = evidence.rows[feasible[objectives[0].mean(evidence.rows[feasible]).argmin()]]
        self._classifier = _classifier(self._space, evidence, results)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        count = self._evidence.objectives
        draws, noisy = zip(*(model.draws(rows, DRAWS) for model in self._models), strict=True)
        # The outcomes are taken as independent, so each has its draws in an order of its own.
        orders = (np.random.default_rng(index).permutation(DRAWS) for index in range(len(draws)))
        values = np.stack([own[:, order] for own, order in zip(draws, orders, strict=True)], axis=-1)
        margin = np.full(values.shape[:2], np.inf)
        for point in self._front:
            margin = np.minimum(margin, ((point / 2 - values[..., :count] / 2) / self._spreads).max(axis=-1))
        low, high = self._evidence.bounds
        usable = ((low <= values) & (values <= high)).all(axis=-1)
        gain = np.mean(np.clip(2 * margin, 0, 1) ** count * usable, axis=1)
        # One more noisy look at a well-known setting teaches little (Huang et al. 2006).
        gain *= np.where(margin.mean(axis=1) > 0, 1, 1 - np.sqrt(np.min(noisy[:count], axis=0)))
        if self._classifier is not None:
            # The search does not go where a trial is likelier to fail than to work.
            chance = np.exp(self._classifier.log_chance(model_inputs(self._space, rows)))
            gain *= np.where(chance > 0.5, chance, 0)
        return np.asarray(gain)

    def at_bounds(self) -> dict[str, str]:
        """Return the bounds that the best setting of one objective is on, and is better for it."""
        space, best, model = self._space, self._leader, self._models[0]
        if self._evidence.objectives > 1:
            return {}
        # With two values, one is always on a bound.
        columns = np.flatnonzero(~space.categorical & (space.sizes > 2) & (np.abs(best - 0.5) >= 0.5 - NEAR))
        inward = np.tile(best, (len(columns), 1))
        inward[np.arange(len(columns)), columns] = np.where(best[columns] < 0.5, INWARD, 1 - INWARD)
        here, *inside = model.mean(np.vstack([best, inward]))
        return {
            space.names[column]: "low" if best[column] < 0.5 else "high"
            for column, value in zip(columns, inside, strict=True)
            if value > here + MATERIAL * model.spread
        }


def _front(values: np.ndarray) -> np.ndarray:
    if values.shape[1] == 1:
        return np.asarray(values.min(axis=0, keepdims=True))
    import moocore

    return np.asarray(values[moocore.is_nondominated(values)])


def _classifier(space: Space, evidence: Evidence, results: np.ndarray) -> Classifier | None:
    if not len(evidence.failed):
        return None
    rows = np.vstack([evidence.rows[results], evidence.failed[-MAX_FAILURES:]])
    kernel = Kernel(model_inputs(space, rows), space.categorical)
    return Classifier(kernel, np.arange(len(rows)) < len(results), mean_active(rows))
