"""The proposer, which chooses the next setting from a history.

The first trials come from an initial design. Later ones maximize the acquisition, either over the whole space
or within a trust region around the best result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ridgewalk.goal import HALFWAY, Goal
from ridgewalk.search import design, maximize, related
from ridgewalk.search.acquisition import Acquisition
from ridgewalk.search.cost import CostModel
from ridgewalk.search.failures import classify
from ridgewalk.search.history import History
from ridgewalk.search.observations import Observations
from ridgewalk.search.pausing import Ladder, Leg
from ridgewalk.search.pool import MAX_LISTED, Allow, Entry, Pool, Score, Terms
from ridgewalk.search.region import Region
from ridgewalk.search.trust_region import NEIGHBOURS_PER_INPUT, CoarseTrustRegion, TrustRegion, is_long_run
from ridgewalk.search.ucb import RANDOM_STARTS, UCB
from ridgewalk.space import Space
from ridgewalk.space.earlier import Earlier
from ridgewalk.surrogate.threads import one_blas_thread
from ridgewalk.trial import Trial

FEWEST_RESULTS = 3
# One trial in this many looks over the whole space; the others look near the best result.
CYCLE = 4
# A trust region needs this many results, and so many for each parameter, to have a shape.
NEARBY_FROM, NEARBY_FROM_PER_INPUT = 12, 2
MAX_NEARBY_INPUTS = 16
# How many trials back to look for a fit to start from.
LOOKBACK = 32


class Proposal(NamedTuple):
    """A setting, and the JSON to keep with its trial as `memo`, from which later fits start."""

    params: dict[str, Any]
    memo: Any


def _last_thetas(trials: Sequence[Trial], region: Region) -> Mapping[str, Any]:
    for trial in islice(reversed(trials), LOOKBACK):
        if isinstance(trial.memo, dict) and isinstance(thetas := trial.memo.get(region.name), dict):
            return thetas
    return {}


class Proposer:
    """Chooses settings. A proposal depends on the seed, the trials and its number, and on nothing else."""

    def __init__(
        self,
        space: Space,
        goal: Goal,
        *,
        seed: int,
        allow: Allow | None = None,
        repeats: bool = False,
        acquisition: UCB | None = None,
        earlier: Sequence[Earlier] = (),
    ) -> None:
        if acquisition is not None and (goal.objective is None or goal.limits or goal.targets):
            raise ValueError(
                "UCB takes one objective and no limits or targets. Leave acquisition= out to use them."
            )
        self.space, self.goal, self.seed = space, goal, seed
        self.allow, self.repeats, self._ucb = allow, repeats, acquisition
        self._history = History(space, goal)
        self._earlier = earlier

    @cached_property
    def _related(self) -> related.Related | None:
        """The models of the related studies, which are fitted when a proposal first needs them."""
        fitted = related.Related(self.space, self.goal, self._earlier)
        return fitted if fitted.columns else None

    def observations(self, trials: Sequence[Trial]) -> Observations:
        """Return the observations that the models learn from these trials."""
        self._history.update(trials)
        return Observations(self._history, self.goal)

    def highest(
        self, score: Score, observations: Observations, fixed: Mapping[str, Any], *, untried: bool
    ) -> Entry:
        """Return the allowed setting with the highest score, given the last observations."""
        terms = replace(self._terms(fixed), repeats=self.repeats or not untried)
        pool, region = Pool(terms, score, maximize.PARENTS), Region(self.space, observations)
        pool.offer(self.space.snap(np.nan_to_num(observations.rows[region.results])))
        maximize.search(pool, region, self._leaders(observations), np.random.default_rng(0))
        return pool.entries[0]

    def has_settings_left(self) -> bool:
        """Say whether any setting may be tried next, given the last observations."""
        everything = self.space.enumerate(
            MAX_LISTED if self.allow or len(self.space.constraints) else len(self._history.trials)
        )
        if everything is None:
            return True
        pool = Pool(self._terms({}), lambda rows: np.zeros(len(rows)), 1)
        pool.offer(np.nan_to_num(everything))
        return bool(pool.entries)

    def _terms(self, fixed: Mapping[str, Any]) -> Terms:
        return Terms(self.space, self._history, self.allow, self.repeats, fixed)

    def propose(
        self,
        trials: Sequence[Trial],
        number: int,
        fixed: Mapping[str, Any] | None = None,
        budget_left: float = HALFWAY,
    ) -> Proposal:
        """Return the setting for trial `number`, keeping any `fixed` values.

        `budget_left` is the share of the study's budget that is not yet spent.
        Raises SpaceExhausted where none is left, and ValueError where the rule allows none.
        """
        pool, memo = self._search(trials, number, fixed or {}, maximize.PARENTS, budget_left)
        return Proposal(pool.entries[0].params, memo or None)

    def draw(self, trials: Sequence[Trial], count: int, fixed: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return up to `count` different settings for a large batch, for the time of one proposal."""
        pool, _ = self._search(trials, len(trials), fixed, count, fill=maximize.draw)
        return [entry.params for entry in pool.entries]

    def second_values(
        self, trials: Sequence[Trial], same: Sequence[str], fixed: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Return a new value for each parameter that batches share, and that has not varied yet."""
        tried, rng = self.observations(trials).tried, np.random.default_rng([self.seed, len(trials)])
        return design.second_values(self._terms(fixed), tried, same, rng)

    @one_blas_thread()
    def next_leg(
        self, trials: Sequence[Trial], steps_left: float, may_begin: bool, may_go_on: Callable[[Trial], bool]
    ) -> Leg | None:
        """Return which trial runs next, a paused or a new one, and how far; None where neither pays."""
        observations = self.observations(trials)
        ladder = observations.ladder or Ladder(self._history, *self.goal.signs.values())
        log_usable = np.array([0.0 if may_go_on(trials[place]) else -np.inf for place in ladder.paused])
        if self.goal.limits and len(ladder.paused):
            region = Region(self.space, observations)
            thetas = _last_thetas(trials, region)
            acquisition = Acquisition(region, observations, None, thetas, noisy=False, related=self._related)
            log_usable += acquisition.log_usable(self._history.rows[ladder.paused])
        best = observations.values[observations.feasible, 0].min(initial=np.inf)
        return ladder.next_leg(best, log_usable, steps_left, may_begin)

    def promising(self, trials: Sequence[Trial], count: int) -> list[dict[str, Any]]:
        """Return up to `count` settings that the next trial would be chosen among, best first."""
        pool, _ = self._search(trials, len(trials), {}, max(count, maximize.PARENTS))
        return [entry.params for entry in pool.entries[:count]]

    @one_blas_thread()
    def _search(
        self,
        trials: Sequence[Trial],
        number: int,
        fixed: Mapping[str, Any],
        size: int,
        budget_left: float = HALFWAY,
        fill: Callable[[Pool, Region, np.ndarray, np.random.Generator], None] = maximize.search,
    ) -> tuple[Pool, dict[str, Any]]:
        observations = self.observations(trials)
        terms = self._terms(fixed)
        rng = np.random.default_rng([self.seed, number])
        tried, weight = len(observations.tried), None
        if self._ucb is not None:
            if tried < RANDOM_STARTS:
                return design.at_random(terms, size, rng), {}
            weight = self._ucb.weight(tried - RANDOM_STARTS)
        cost_model = CostModel.of(self._history, budget_left)
        # A target is met along a whole surface, which a rough model already finds.
        starts = FEWEST_RESULTS if self.goal.objective in self.goal.targets else design.STARTS
        guide = self._related if self._related and len(self._related.winners) else None
        too_early = tried < starts or len(observations.rows) < FEWEST_RESULTS
        if guide:
            too_early = len(observations.rows) < related.STARTS
        if not observations.varies or (too_early and self._ucb is None):
            # If the related studies' best settings fail or tie here, those studies are no guide.
            if guide and len(observations.failed) + len(observations.rows) < related.STARTS:
                return guide.first_trials(terms, observations.tried, size, rng), {}
            return design.spread_out(terms, observations.tried, size, rng, cost_model), {}
        memo, noisy, pins = {}, self.repeats or observations.has_noise, self.space.encode(fixed)
        classifier = classify(self.space, observations)
        elsewhere = (np.isfinite(pins) & (pins != observations.rows[0])).any()
        # With noise or several objectives, no one result is known to be the best.
        has_centre = observations.to_beat[0] and observations.objectives == 1 and not (noisy or elsewhere)
        for region in (
            self._regions(observations, number, rng) if has_centre else [Region(self.space, observations)]
        ):
            thetas = _last_thetas(trials, region)
            acquisition = Acquisition(
                region,
                observations,
                classifier,
                thetas,
                noisy=noisy,
                ucb_weight=weight,
                pins=pins if elsewhere else None,
                related=self._related,
            )
            memo[region.name] = acquisition.thetas
            pool = Pool(
                terms, acquisition if cost_model is None else cost_model.per_unit_cost(acquisition), size
            )
            if guide:
                pool.offer(guide.winners)
            fill(pool, region, self._leaders(observations), rng)
            if acquisition.chance_of_gain(pool.entries[0].row) >= region.worth_a_trial:
                break
        return pool, memo

    def _regions(self, observations: Observations, number: int, rng: np.random.Generator) -> Iterator[Region]:
        """Yield the regions to search, until one has a setting that is worth a trial."""
        columns = np.intersect1d(self.space.inputs.ordered, np.flatnonzero(np.isfinite(observations.rows[0])))
        # Related studies know the space far from the results, so a trust region waits until it is full.
        per_input = NEIGHBOURS_PER_INPUT if self._related else NEARBY_FROM_PER_INPUT
        enough = len(observations.rows) >= max(NEARBY_FROM, per_input * len(columns))
        few_inputs = 0 < len(columns) <= MAX_NEARBY_INPUTS
        # Where the numbers have fewer combinations than there are results, all of them are nearby.
        fine = np.log(self.space.sizes[columns]).sum() > np.log(len(observations.rows))
        if number % CYCLE and enough and fine and few_inputs and self._ucb is None:
            long_run = is_long_run(observations, columns)
            if not (long_run and number % 2):
                yield TrustRegion(self.space, observations, columns)
            if long_run:
                yield CoarseTrustRegion(self.space, observations, columns, rng)
        yield Region(self.space, observations)

    def _leaders(self, observations: Observations) -> np.ndarray:
        """Return the codes of the results to mutate: the best few, or enough to cover a Pareto front."""
        return observations.rows[
            : maximize.PARENTS if observations.objectives == 1 else max(len(observations.rows) // 4, 4)
        ]
