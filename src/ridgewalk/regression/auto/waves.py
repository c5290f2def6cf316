"""Add repeating patterns to a candidate."""

from dataclasses import replace
from typing import cast

import numpy as np

from ridgewalk.regression.auto.evidence import Candidate, Group, Problem
from ridgewalk.regression.bases import Fourier
from ridgewalk.regression.extended import Array
from ridgewalk.regression.periods import PeriodSearch, orthonormal

_MOST_PERIODS = 4
# Within the middle 80% of the rows. With fewer, any step or bump could pass for part of a wave.
_FEWEST_CYCLES = 1.7
# The drop in deviance that a wave must bring, beyond the charge for having searched for its period.
_WAVE_GAIN = 6.0
_DRIFT_GAIN = 6.0
_CLEAR_LEAD = 2.0  # In standard errors of the difference in leave-one-out error.
# Of a shape that a spline has followed, a wave's first sine must explain this much; a sawtooth's has 0.6.
_SINE_SHARE = 0.45
_SAVING = 0.65  # A wave stands in for a spline if it needs at most this share of its coefficients.
_CALENDAR_DAYS = np.array([1, 7, 365.2425])
_CALENDAR_STEPS = np.array([4, 7, 12, 24, 168])  # Evenly spaced quarters, days, months or hours.
_CALENDAR_REACH = 0.02


def with_waves(start: Candidate, columns: list[int]) -> Candidate:
    """Return the candidate with every period that the data support in these columns."""
    current = start
    steady: list[Group] = []
    for _ in range(_MOST_PERIODS):
        found = [pair for column in columns for pair in _one_more(current, column, len(columns))]
        if not found:
            break
        better, wave = min(found, key=lambda pair: pair[0].deviance)
        current, wave = _polished(better.pruned(lines=True), wave)
        # Each period found so far was pulled a little by the new one.
        for i, earlier in enumerate(steady):
            current, steady[i] = _polished(current, earlier)
        drift = _wave(current.problem, replace(_fourier(wave), drift=True), wave.columns[0])
        drifting = current.plus([drift], 1.0).tuned()
        if drifting.deviance < current.deviance - _DRIFT_GAIN:
            current = drifting
        else:
            steady.append(wave)
    for wave in steady:
        if current.of_kind("wave").sum() > 1:
            current, wave = _polished(current, wave)
        current = _on_the_calendar(current, wave)
    return current


def with_overtones(start: Candidate, more: int) -> Candidate:
    """Return the candidate with more harmonics in each wave, under the same penalty."""
    current = start
    for wave, penalty in zip(start.groups, start.penalties, strict=True):
        if wave.kind == "wave":
            basis = replace(_fourier(wave), harmonics=int(_fourier(wave).harmonics) + more)
            richer = _wave(start.problem, basis, wave.columns[0])
            current = _without(current, wave).plus([richer], penalty * wave.unit / richer.unit)
    return current


def period_charge(candidate: Candidate) -> float:
    """Return the deviance owed for fitted periods, which the likelihood takes as given.

    A wave of strength χ² fixes its period to one part in χ, so its Occam factor is log χ².
    """
    waves = np.diag(candidate.of_kind("wave"))[candidate.of_kind("wave")]
    return float(sum(np.log1p((candidate.effect(wave) ** 2 @ candidate.precisions).sum()) for wave in waves))


def _search(base: Candidate, column: int, *trend: Array) -> PeriodSearch:
    """Return a search for waves beside a candidate's groups."""
    problem = base.problem
    # Of a spline, only the smooth functions that its penalty leaves free: the rest could mimic any slow wave.
    known = [
        group.values[: round(1.5 * freedom)] if group.kind == "bend" else group.values
        for group, freedom in zip(base.groups, base.freedom, strict=True)
    ]
    others = orthonormal(np.vstack([problem.root, *known, *trend]).T)
    return PeriodSearch(problem.data.column(column), problem.Y, problem.root, others)


def _wave(problem: Problem, basis: Fourier, column: int) -> Group:
    return problem.group(basis, "drift" if basis.drift else "wave", (column,))


def _fourier(wave: Group) -> Fourier:
    return cast(Fourier, wave.basis)


def _strongest_sine(x: Array, left: Array, root: Array, fewest: float) -> tuple[float, float]:
    """Return the gain of a sine in `left` and the share it explains, with rows that share an x as one.

    Such rows often share more, a batch or a town, and some fast wave would fit the differences.
    """
    values, where = np.unique(x, return_inverse=True)
    weights = np.sqrt(np.bincount(where, root * root))[:, None]
    sums = np.column_stack([np.bincount(where, y * root) for y in left.T]) / weights
    return PeriodSearch(values, sums, weights[:, 0], weights / np.linalg.norm(weights)).promise(fewest)


def _one_more(current: Candidate, column: int, rivals: int) -> list[tuple[Candidate, Group]]:
    """Return the candidates, each with its new wave, that one more period in this column improves."""
    problem, x = current.problem, current.problem.data.column(column)
    # A pattern must repeat within the bulk of the rows, not only out along a tail.
    bulk = np.ptp(np.sort(x)[[len(x) // 10, -1 - len(x) // 10]])
    if bulk < np.ptp(x) / len(x):
        return []
    fewest = _FEWEST_CYCLES * np.ptp(x) / bulk
    found = []
    if _strongest_sine(x, current.residuals, problem.root, fewest)[0] > 0:
        found += _added(current, column, fewest)
    bend = current.of_kind("bend") & np.array([group.columns == (column,) for group in current.groups], bool)
    if current.freedom[bend].sum() > 2:
        found += _instead_of_spline(current, bend, fewest)
    return [(better, wave) for better, wave in found if _earned(current, better, bend, rivals)]


def _added(base: Candidate, column: int, fewest: float, *trend: Array) -> list[tuple[Candidate, Group]]:
    search = _search(base, column, *trend)
    if search.dof < 8 or (period := search.best(fewest)).gain < 0:
        return []
    # A period held at its limit is a trend that wanted to be slower still.
    if search.span / period.length < 1.001 * fewest or not search.is_new(period.length):
        return []
    wave = _wave(base.problem, Fourier(period.harmonics, period.length, columns=[column]), column)
    return [(base.plus([wave], 0.01).tuned(), wave)]


def _instead_of_spline(current: Candidate, bend: Array, fewest: float) -> list[tuple[Candidate, Group]]:
    """Look for a slow wave that the column's spline has taken up."""
    problem, spline = current.problem, current.groups[int(np.argmax(bend))]
    (column,) = spline.columns
    # The spline's smoothest functions are left to the trend, which would outshine the wave.
    trend = spline.values[: int(current.freedom[bend].sum() / 6)]
    lines = [group.values for group in current.groups if group.kind == "line" and group.columns == (column,)]
    smooth = orthonormal(np.vstack([problem.root, trend, *lines]).T)
    shape = current.effect(bend)
    shape = shape - smooth @ (smooth.T @ shape)
    if _strongest_sine(problem.data.column(column), shape, problem.root, fewest)[1] < _SINE_SHARE:
        return []
    found = []
    for alone, wave in _added(current.keeping(~bend), column, fewest, trend):
        both = alone.plus([spline], 1.0).tuned()
        found.append((both if both.deviance < alone.deviance - 4 else alone, wave))
    return found


def _earned(current: Candidate, better: Candidate, bend: Array, rivals: int) -> bool:
    """Whether a wave says more briefly what a spline said, or else is beyond doubt."""
    gain = current.deviance - better.deviance - 2 * np.log(rivals)
    saved = current.freedom.sum() - better.freedom.sum()
    if gain > period_charge(better) - period_charge(current) and saved > max(
        (1 - _SAVING) * current.freedom[bend].sum(), 1
    ):
        return True
    lead = current.loo - better.loo
    clear = lead.mean() > _CLEAR_LEAD * lead.std() / np.sqrt(len(lead))
    return bool(clear and gain > 2 * np.log(len(lead)) + _WAVE_GAIN)


def _polished(current: Candidate, wave: Group) -> tuple[Candidate, Group]:
    """Fit a wave's period again beside the other groups."""
    basis, others = _fourier(wave), _without(current, wave)
    period = _search(others, wave.columns[0]).polished(float(basis.period), int(basis.harmonics))
    refitted, moved = _at_period(others, wave, period)
    return (refitted, moved) if refitted.deviance < current.deviance + 0.5 else (current, wave)


def _calendar(problem: Problem, column: int) -> Array:
    if problem.data.columns[column].kind in ("date", "duration"):
        return _CALENDAR_DAYS
    steps = np.diff(np.unique(problem.data.column(column)))
    return np.asarray(_CALENDAR_STEPS * steps.mean()) if np.ptp(steps) < 0.01 * steps.mean() else np.empty(0)


def calendar_periods(candidate: Candidate) -> list[float]:
    """Return the periods that a candidate's waves may have been set to, which are not in doubt."""
    waves = [group for group in candidate.groups if group.kind == "wave"]
    return [float(period) for wave in waves for period in _calendar(candidate.problem, wave.columns[0])]


def _on_the_calendar(current: Candidate, wave: Group) -> Candidate:
    """Make a period exactly a day, week or year if the data allow it, so that forecasts stay in phase."""
    usual = _calendar(current.problem, wave.columns[0])
    misses = np.abs(usual / float(_fourier(wave).period) - 1)
    if misses.min(initial=1) > _CALENDAR_REACH:
        return current
    rounded = _at_period(_without(current, wave), wave, float(usual[np.argmin(misses)]))[0]
    return rounded if rounded.deviance < current.deviance + _WAVE_GAIN else current


def _without(current: Candidate, wave: Group) -> Candidate:
    return current.keeping(np.array([group is not wave for group in current.groups]))


def _at_period(others: Candidate, wave: Group, period: float) -> tuple[Candidate, Group]:
    moved = _wave(others.problem, replace(_fourier(wave), period=period), wave.columns[0])
    return others.plus([moved], 0.01).tuned(), moved
