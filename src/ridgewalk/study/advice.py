"""Whether more trials are likely to pay, and whether the space is too narrow.

The advice compares the expected gain of the best next trial with the spread of the results. The gain is the
maximin improvement (Svenson & Santner 2016), which for one objective is the plain improvement.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ridgewalk.errors import NoResult, SpaceExhausted
from ridgewalk.search import Proposer
from ridgewalk.search.observations import Observations
from ridgewalk.search.outlook import Outlook
from ridgewalk.surrogate.threads import one_blas_thread
from ridgewalk.trial import State, Trial

# A gain counts if it is at least this share of the spread, or with several objectives, of the spreads'
# product.
MATERIAL = 5e-3
# With fewer results, a model that fits them may only be lucky. Fewer failures may be bad luck.
FEWEST_RESULTS, FEWEST_FAILURES = 10, 3
# After this many equal results, the chance that the next differs is about 3% (Laplace's rule of succession).
MOST_ALIKE = 30
# A value is on a bound within this share of the range, if the model is worse that share further in.
NEAR, INWARD = 0.02, 0.15


@dataclass(frozen=True, slots=True)
class Advice:
    """What `Study.advice` returns.

    Attributes
    ----------
    keep_going
        Whether more trials are likely to pay.
    reason
        Why, in words.
    at_bounds
        "low" or "high" for each parameter whose best value is on that bound.
    """

    keep_going: bool
    reason: str
    at_bounds: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        verdict = "More trials are likely to pay" if self.keep_going else "More trials are unlikely to pay"
        bounds = " and ".join(f"the {side} end of {name}" for name, side in self.at_bounds.items())
        widen = f" The best setting is at {bounds}: a wider range may do better." if bounds else ""
        return f"{verdict}: {self.reason}.{widen}"


@one_blas_thread()
def advice(proposer: Proposer, trials: Sequence[Trial], allows: Callable[[Trial], bool]) -> Advice:
    """Return the advice that the trials support. `allows` says whether a trial's settings may run again."""
    observations = proposer.observations(trials)
    if not len(observations.rows) and len(observations.failed) >= FEWEST_FAILURES:
        return Advice(False, _all_failed(observations))
    try:
        gain = _Gain(proposer, observations, lambda result: allows(trials[observations.indices[result]]))
    except NoResult as lack:
        if not proposer.has_settings_left():
            return _at_the_end(proposer, observations, {})
        return Advice(observations.varies or len(observations.rows) < MOST_ALIKE, str(lack))
    bounds = gain.at_bounds()
    try:
        share = proposer.highest(gain, observations, {}, untried=True).score
    except (SpaceExhausted, ValueError):  # The rule may refuse all that can be found.
        return _at_the_end(proposer, observations, bounds)
    size = f"under {MATERIAL:.1%}" if share < MATERIAL else f"{share:.1%}" if share < 0.1 else f"{share:.0%}"
    what = "gain" if observations.objectives == 1 else "add to the Pareto front"
    return Advice(
        bool(share >= MATERIAL), f"the next trial is expected to {what} {size} of the results' spread", bounds
    )


def _at_the_end(proposer: Proposer, observations: Observations, bounds: dict[str, str]) -> Advice:
    if len(observations.running):
        return Advice(True, "the last untried settings are running", bounds)
    return Advice(False, f"every {'allowed ' if proposer.allow else ''}setting has been tried", bounds)


def _all_failed(observations: Observations) -> str:
    """Name the commonest error of a study that has only failures."""
    errors = Counter(trial.error or "" for trial in observations.trials if trial.state is State.FAILED)
    error = " ".join(errors.most_common(1)[0][0].split())[:200].rstrip(".")
    return f"all {errors.total()} trials failed, so mend this first: {error}"


class _Gain:
    """The expected gain of a trial at rows of codes. Where there can be no model, it raises NoResult."""

    def __init__(
        self, proposer: Proposer, observations: Observations, permitted: Callable[[int], bool]
    ) -> None:
        self._space, self._observations = proposer.space, observations
        if len(observations.rows) < FEWEST_RESULTS:
            raise NoResult("there are too few results to show where the best lies")
        if not observations.varies:
            raise NoResult(
                f"all {len(observations.rows)} results are the same, "
                "so check that the objective uses its parameters"
            )
        try:
            self._outlook = outlook = Outlook(self._space, proposer.goal, observations)
        except NoResult:
            raise NoResult("too few trials are complete to show where the limits are met") from None
        results = outlook.models[0].results
        feasible = results[observations.feasible[results]]
        current = feasible[~self._space.lacking(observations.rows[feasible])]
        rows = observations.rows[list(filter(permitted, current))]
        if not len(rows):
            raise NoResult("no complete trial is within the present space and limits yet")
        self._spreads = np.array(
            [model.spread or np.inf for model in outlook.models[: observations.objectives]]
        )
        self._front = _front(outlook.losses(rows))
        # A result from beyond a bound is the best sign that it is too tight.
        self._leader = observations.rows[feasible[outlook.losses(observations.rows[feasible])[:, 0].argmin()]]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        losses, usable, noisy = self._outlook.draws(rows)
        margin = np.full(usable.shape, np.inf)
        for point in self._front:
            margin = np.minimum(margin, ((point / 2 - losses / 2) / self._spreads).max(axis=-1))
        gain = np.mean(np.clip(2 * margin, 0, 1) ** len(self._spreads) * usable, axis=1)
        # Another noisy result at a well-known setting teaches little (Huang et al. 2006).
        return np.asarray(gain * np.where(margin.mean(axis=1) > 0, 1, 1 - np.sqrt(noisy)))

    def at_bounds(self) -> dict[str, str]:
        """Return the bounds that the best setting lies on, where the model is worse further inside."""
        space, best = self._space, self._leader
        if self._observations.objectives > 1:
            return {}
        # A parameter with two values is always on a bound, and a mixture cannot have less than none of an
        # ingredient.
        columns = np.flatnonzero(
            ~(space.inputs.is_label | space.constraints.summed)
            & (space.sizes > 2)
            & (np.abs(best - 0.5) >= 0.5 - NEAR)
        )
        inward = np.tile(best, (len(columns), 1))
        inward[np.arange(len(columns)), columns] = np.where(best[columns] < 0.5, INWARD, 1 - INWARD)
        draws = self._outlook.draws(np.vstack([best, inward]))[0][..., 0]
        here, inside = draws[0].mean(), np.quantile(draws[1:], 0.15, axis=1)
        return {
            space.names[column]: "low" if best[column] < 0.5 else "high"
            for column, value in zip(columns, inside, strict=True)
            if value > here + MATERIAL * self._spreads[0]
        }


def _front(values: np.ndarray) -> np.ndarray:
    if values.shape[1] == 1:
        return np.asarray(values.min(axis=0, keepdims=True))
    import moocore

    return np.asarray(values[moocore.is_nondominated(values)])
