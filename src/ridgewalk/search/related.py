"""How related studies inform a search: its first trials, and further inputs of its models."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from ridgewalk.goal import Goal
from ridgewalk.search.improvement import log_expected_improvement
from ridgewalk.search.maximize import MUTANTS, PARENTS, RANDOM, REFINED, SCALES
from ridgewalk.search.observations import bounded
from ridgewalk.search.pool import Pool, Terms
from ridgewalk.search.region import MAX_RESULTS, mean_active
from ridgewalk.space import Space, moves
from ridgewalk.space.earlier import Earlier
from ridgewalk.surrogate import transfer
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.process import GaussianProcess

# This many trials are chosen by the related studies alone.
STARTS = 2
# The anchors of the predictions: the studies' own best settings, and random ones for the rest of the space.
OWN_ANCHORS, RANDOM_ANCHORS = 192, 128
WINNERS = 32
# As a share of each range.
MARGIN = 0.5
# How far the new outcome may differ from an earlier one, in standard deviations of the prior.
DISCREPANCY = 3.0


class Related:
    """The predictions of the related studies for each outcome that any of them has.

    Attributes
    ----------
    columns
        Where each outcome's predictions stand in a model's inputs, after those of the space.
    winners
        The codes of the studies' best settings.
    """

    def __init__(self, space: Space, goal: Goal, studies: Sequence[Earlier]) -> None:
        self._space = space
        self._predictions: list[transfer.Predictions] = []
        self.columns: dict[int, slice] = {}
        self.winners = np.empty((0, len(space)))
        # The predictions that guide the first trials, each with the level of its target, or NaN for none.
        self._guides: dict[int, float] = {}
        rng, end = np.random.default_rng(0), len(space)
        for outcome, name in enumerate(goal.outcomes):
            results = [found for study in studies if (found := _results(study, space, goal, name))]
            if not results:
                continue
            samples = [transfer.Sample(space.inputs.of(rows), y, _varied(space, rows)) for rows, y in results]
            best = _interleaved([rows for rows, _ in results])[:OWN_ANCHORS]
            others = moves.sample(space, OWN_ANCHORS + RANDOM_ANCHORS, rng)
            others[: len(best)] = np.where(np.isnan(best), others[: len(best)], best)
            anchors = space.deactivate(others)
            inputs = np.unique(space.inputs.of(anchors), axis=0)
            self._predictions.append(
                transfer.Predictions(space.inputs, samples, inputs, mean_active(anchors))
            )
            self.columns[outcome] = slice(end, end := end + len(samples))
            first = self.columns[outcome].start - len(space)
            if (target := goal.targets.get(name)) is not None:
                # Only a study with results on both sides of the target can say where that lies.
                near = []
                for at, (rows, y) in enumerate(results):
                    if y[0] <= target <= y[-1]:
                        levels = np.sort(self.predict(rows)[:, first + at])
                        self._guides[first + at] = float(np.interp(target, y, levels))
                        near.append(rows[np.argsort(np.abs(y - target), kind="stable")])
                if near:
                    best = _interleaved(near)[:WINNERS]
                    best = np.where(np.isnan(best), moves.sample(space, len(best), rng), best)
                    self.winners = np.vstack([self.winners, space.snap(best)])
            elif name in goal.directions:
                self._guides |= dict.fromkeys(range(first, first + len(samples)), np.nan)
                self.winners = np.vstack([self.winners, space.snap(others[: min(WINNERS, len(best))])])

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """Return all the predictions at rows of codes, side by side."""
        inputs = self._space.inputs.of(rows)
        return np.hstack([predict(inputs) for predict in self._predictions])

    def _losses(self, rows: np.ndarray) -> np.ndarray:
        """Return the guiding predictions at rows of codes, or for a target the distances to its level."""
        means, levels = self.predict(rows)[:, list(self._guides)], np.array(list(self._guides.values()))
        if np.isnan(levels).all():
            return means
        # Far from the results, a prediction may cross the level by chance.
        misses = np.hypot(means - levels, self._doubt(self._space.inputs.of(rows))[1][:, None])
        return np.where(np.isnan(levels), means, misses)

    @cached_property
    def _doubt(self) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        return _prior_given(self._space, self.winners).predict

    def scaling(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shift and scale that standardize the predictions as the results at these rows are."""
        predictions = self.predict(rows)
        variances = predictions.var(axis=0)
        for columns in self.columns.values():
            own = variances[columns.start - len(self._space) : columns.stop - len(self._space)]
            own[:] = own.mean()
        return predictions.mean(axis=0), np.sqrt(variances + transfer.SPREAD_FLOOR)

    def first_trials(self, terms: Terms, tried: np.ndarray, size: int, rng: np.random.Generator) -> Pool:
        """Return a pool of the settings that would most improve on those tried, over all the studies."""
        space, tried = self._space, tried[-MAX_RESULTS:]
        if len(tried):
            unknown = _prior_given(space, tried)
            to_beat = self._losses(tried).min(axis=0)

        def score(rows: np.ndarray) -> np.ndarray:
            means = self._losses(rows)
            if not len(tried):
                return np.asarray(-means.mean(axis=1))
            sd = DISCREPANCY * unknown.predict(space.inputs.of(rows))[1]
            return np.asarray(logsumexp(log_expected_improvement(means, sd[:, None], to_beat), axis=1))

        pool = Pool(terms, score, size)
        near = moves.mutate(space, self.winners, MUTANTS, SCALES[0], rng)
        pool.offer(np.vstack([self.winners, near, moves.sample(space, RANDOM, rng)]))
        pool.fill(rng)
        for scale in SCALES:
            parents = np.array([entry.row for entry in pool.entries[:PARENTS]])
            pool.offer(moves.mutate(space, parents, REFINED, scale, rng))
        return pool


def _prior_given(space: Space, rows: np.ndarray) -> GaussianProcess:
    """Return a process whose deviation says how little results at these rows tell of other places."""
    kernel = Kernel(space.inputs.of(rows), space.inputs)
    hyperprior = transfer.EARLIER.over(kernel, mean_active(rows))
    return GaussianProcess(kernel, hyperprior, hyperprior.mean, np.zeros(len(rows)))


def _results(study: Earlier, space: Space, goal: Goal, name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the codes and values of one outcome, best first, or None where they have nothing to teach."""
    if name not in study.outcomes.columns:
        return None
    y = study.outcomes.columns[name].numbers * goal.orientation(name)
    known = np.flatnonzero(np.isfinite(y))
    chosen = known[np.argsort(y[known], kind="stable")[bounded(len(known), MAX_RESULTS)]]
    rows = study.codes(space.parameters, chosen)
    # Results from far outside the ranges would bend the trends inside them.
    rows = np.where(space.inputs.is_label, rows, np.clip(rows, -MARGIN, 1 + MARGIN))
    return (rows, y[chosen]) if len(set(y[chosen])) > 1 and _varied(space, rows).any() else None


def _varied(space: Space, rows: np.ndarray) -> np.ndarray:
    """Return which parameters took two values, shape (d,)."""
    return np.asarray(np.ptp(space.inputs.of(rows), axis=0) > 0)


def _interleaved(studies: Sequence[np.ndarray]) -> np.ndarray:
    """Return the first row of each study, then the second of each, and so on."""
    places = np.concatenate([np.arange(len(rows)) for rows in studies])
    return np.vstack(studies)[np.argsort(places, kind="stable")]
