"""Repeating patterns: a periodogram proposes a period, and the marginal likelihood judges it."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from ridgewalk.regression.auto.candidate import Candidate, Component
from ridgewalk.regression.auto.catalog import Catalog
from ridgewalk.regression.auto.priors import TERM_COST
from ridgewalk.regression.bases import Fourier
from ridgewalk.regression.extended import Array
from ridgewalk.regression.periods import PeriodSearch, orthonormal

_MOST_PERIODS = 4
_FEWEST_VALUES = 12
# A wave needs this many cycles in the middle 80% of the rows, or it cannot be told from a step or a peak.
_FEWEST_CYCLES = 1.7
_CALENDAR_DAYS = np.array([1, 7, 365.2425])
_CALENDAR_STEPS = np.array([4, 7, 12, 24, 168])  # Evenly spaced quarters, days, months or hours.


def with_waves(catalog: Catalog, model: Candidate, columns: list[int]) -> Candidate:
    """Return the model with every period that the data support in these columns."""
    columns = [j for j in columns if catalog.distinct[j] >= _FEWEST_VALUES]
    curves = model.curves
    for _ in range(_MOST_PERIODS):
        trials = [trial for j in columns for trial in _Waves(catalog, j, curves).proposals(model)]
        if not trials or (best := min(trials, key=lambda trial: trial.score)).score > model.score:
            break
        model = best
        # Each period was biased a little by the terms that the model lacked when it was found.
        for _ in range(min(len(model.of_kind("wave")), 2)):
            for wave in model.of_kind("wave"):
                model = _Waves(catalog, wave.columns[0], curves).polished(model, wave)
        wave = model.of_kind("wave")[-1]
        drift = catalog.component("drift", replace(_fourier(wave), drift=True), cost=2 * TERM_COST)
        model = min(model, model.plus([drift], 0.01).tuned(), key=lambda candidate: candidate.score)
    return model


def with_overtones(catalog: Catalog, model: Candidate) -> Candidate:
    """Return the model with every harmonic that the rows can show, at a variance of their own.

    The search keeps only the harmonics that the data prove, but a shape with corners or jumps has all.
    """
    overtones = []
    for wave in model.of_kind("wave"):
        basis, x = _fourier(wave), catalog.data.column(wave.columns[0])
        most = replace(basis, harmonics="auto").choices(wave.columns, catalog.data)["harmonics"][-1]
        if most > basis.harmonics:
            overtones.append(catalog.component("overtones", replace(basis, harmonics=most).without_alias(x)))
    return model.plus(overtones, 0.01).tuned(8) if overtones else model


def calendar(catalog: Catalog, column: int) -> Array:
    """Return the calendar periods that a column is likely to show exactly."""
    if catalog.data.columns[column].kind in ("date", "duration"):
        return _CALENDAR_DAYS
    steps = np.diff(catalog.levels(column)[0])
    return np.asarray(_CALENDAR_STEPS * steps.mean()) if np.ptp(steps) < 0.02 * steps.mean() else np.empty(0)


def _fourier(wave: Component) -> Fourier:
    return cast(Fourier, wave.basis)


class _Waves:
    """The search along one column."""

    def __init__(self, catalog: Catalog, column: int, curves: int) -> None:
        self.catalog, self.column, self.x = catalog, column, catalog.data.column(column)
        self.cost = curves * (2 * math.log(len(catalog.numbers)) + 2 * TERM_COST) + catalog.tail_cost(column)

    def _spline(self, model: Candidate) -> list[Component]:
        return [term for term in model.of_kind("spline") if term.columns == (self.column,)]

    def _search(self, model: Candidate, trend: int) -> PeriodSearch:
        """Return a search beside the model, with only the `trend` smoothest functions of its spline."""
        root, spline = np.sqrt(model.problem.weights), self._spline(model)
        own = [term for term in model.terms if term.columns == (self.column,)]
        known = np.vstack([root**0, *(term.values[: trend if term in spline else None] for term in own)])
        rest = model.residuals + model.effect(own)
        return PeriodSearch(self.x, (rest * root).T, root, orthonormal((known * root).T))

    def _promising(self, left: Array, weights: Array, fewest: float) -> bool:
        """Whether a sine shows in `left` (targets, n), with rows that share an x counted as one.

        Such rows often share more, a batch or a town, and some fast wave would fit the differences.
        """
        values, where = self.catalog.levels(self.column)
        root = np.sqrt(np.bincount(where, weights) + 1e-300)[:, None]
        sums = np.column_stack([np.bincount(where, y * weights) for y in left]) / root
        search = PeriodSearch(values, sums, root[:, 0], root / np.linalg.norm(root))
        return search.sine_gain(fewest) > self.cost - 3 * TERM_COST

    def proposals(self, model: Candidate) -> list[Candidate]:
        x, spline = self.x, self._spline(model)
        bulk = np.ptp(np.sort(x)[[len(x) // 10, -1 - len(x) // 10]])
        if not bulk or (fewest := _FEWEST_CYCLES * np.ptp(x) / bulk) > len(x) / 2:
            return []
        edf = sum(map(model.edf, spline))
        # The spline may have followed a slow wave, so the search also runs beside stiffer trends.
        trends = {round(1.5 * edf): model.residuals}
        if edf > 2 or len(x) < 100:
            trends |= dict.fromkeys((0, int(edf / 4)), model.residuals + model.effect(spline))
        found: dict[float, Candidate] = {}
        for trend, left in trends.items():
            search = self._search(model, trend) if trend and left is not model.residuals else None
            left = left if search is None else search.left.T / np.maximum(search.root, 1e-150)
            if not self._promising(left, model.problem.weights, fewest):
                continue
            search = search or self._search(model, trend)
            if search.dof < 8 or (period := search.best(fewest)).gain < self.cost - 2 * TERM_COST:
                continue
            cycles = search.span / period.length
            # A period at the longest allowed value is really a trend.
            if cycles > 1.001 * fewest and search.is_new(period.length):
                start = model.without(spline).plus(spline, 1e-3) if trend < edf else model
                found[trend] = self._with(start, search, period.length, period.harmonics)
        return list(found.values())

    def _with(self, model: Candidate, search: PeriodSearch, period: float, harmonics: int) -> Candidate:
        """Add a wave at this period or, if the data allow it, at the calendar's next to it."""
        # A wave of strength χ² fixes its frequency to 1 / χ of a cycle, out of `highest` possible cycles.
        strength = np.log1p(search.strength(period, harmonics))
        cost = self.cost + TERM_COST * np.log(harmonics)
        options = [(period, cost + 2 * np.log(search.highest) + strength)]
        usual = calendar(self.catalog, self.column)
        near = usual[np.abs(search.span / usual - search.span / period) < 0.25]
        options += [(float(length), cost + 2 * np.log(len(usual))) for length in near]
        waves = []
        for length, cost in options:
            basis = Fourier(harmonics, length, columns=[self.column]).without_alias(self.x)
            waves.append(self.catalog.component("wave", basis, cost=float(cost)))
        return min((model.plus([wave]).tuned() for wave in waves), key=lambda candidate: candidate.score)

    def polished(self, model: Candidate, wave: Component) -> Candidate:
        """Fit a wave's period again beside the other terms."""
        basis = _fourier(wave)
        if any(_fourier(drift).period == basis.period for drift in model.of_kind("drift")):
            return model
        others = model.without([wave])
        search = self._search(others, round(1.5 * sum(map(model.edf, self._spline(model)))))
        period = search.polished(float(basis.period), int(basis.harmonics))
        moved = self._with(others, search, period, int(basis.harmonics))
        return moved if moved.score < model.score + 0.5 else model
