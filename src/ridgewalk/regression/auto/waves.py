"""Add repeating patterns to a candidate."""

from dataclasses import replace

import numpy as np

from ridgewalk.regression.auto.evidence import Candidate, Group, Problem
from ridgewalk.regression.bases import Fourier
from ridgewalk.regression.extended import Array
from ridgewalk.regression.periods import PeriodSearch, orthonormal

_MOST_PERIODS = 4
_FEWEST_CYCLES = 1.3
# The drop in deviance that a wave must bring, beyond the charge for having searched for its period.
_WAVE_GAIN = 6.0
_DRIFT_GAIN = 6.0


def with_waves(start: Candidate, columns: list[int]) -> Candidate:
    """Return the candidate with every period that the data support in these columns."""
    current = start
    for _ in range(_MOST_PERIODS):
        found = [better for column in columns for better in _one_more(current, column)]
        if not found:
            break
        current = min(found, key=lambda candidate: candidate.deviance).pruned(lines=True)
    for wave in [group for group in current.groups if group.kind == "wave"]:
        current = _finished(current, wave)
    return current


def _search(candidate: Candidate, column: int) -> PeriodSearch:
    problem = candidate.problem
    others = orthonormal(np.column_stack([problem.root, candidate.values.T]))
    return PeriodSearch(problem.data.column(column), problem.Y, problem.root, others)


def _wave(problem: Problem, basis: Fourier, column: int) -> Group:
    return problem.group(basis, "drift" if basis.drift else "wave", (column,))


def _promise(x: Array, left: Array, root: Array, fewest: float) -> float:
    """Return the gain of a sine in the residuals, with rows that share an x counted as one.

    Such rows often share more, a batch or a town, and some fast wave would fit the differences.
    """
    values, where = np.unique(x, return_inverse=True)
    weights = np.sqrt(np.bincount(where, root * root))[:, None]
    sums = np.column_stack([np.bincount(where, y * root) for y in left.T]) / weights
    return PeriodSearch(values, sums, weights[:, 0], weights / np.linalg.norm(weights)).promise(fewest)


def _one_more(current: Candidate, column: int) -> list[Candidate]:
    problem, found = current.problem, []
    bend = np.array(
        [group.kind == "bend" and group.columns == (column,) for group in current.groups], dtype=bool
    )
    x = problem.data.column(column)
    # A pattern must repeat within the bulk of the rows, not only out along a tail.
    bulk = np.ptp(np.sort(x)[[len(x) // 10, -1 - len(x) // 10]])
    if bulk < np.ptp(x) / len(x):
        return []
    fewest = _FEWEST_CYCLES * np.ptp(x) / bulk
    # The column's spline may have taken up a slow wave, so look with it and without it.
    for without in [bend & False, bend] if current.freedom[bend].sum() > 1 else [bend & False]:
        left = current.residuals + current.effect(without)
        if _promise(x, left, problem.root, fewest) < 0:
            continue
        others = current.keeping(~without)
        search = _search(others, column)
        if search.dof < 8 or (period := search.best(fewest)).gain < 0:
            continue
        wave = _wave(problem, Fourier(period.harmonics, period.length, columns=[column]), column)
        better = others.plus([wave], 0.01).tuned()
        if without.any():
            bent = better.plus([current.groups[int(np.argmax(bend))]], 1.0).tuned()
            better = bent if bent.deviance < better.deviance - 4 else better
        # A slow wave competes with the spline on equal terms; a fast one was picked from many.
        picked_from = (
            min(search.highest, 3 * search.span / period.length) if without.any() else search.highest
        )
        if better.deviance < current.deviance - 2 * np.log(picked_from) - (
            0 if without.any() else _WAVE_GAIN
        ):
            found.append(better)
    return found


def _finished(current: Candidate, wave: Group) -> Candidate:
    """Fit a wave's period again beside the groups that stayed, and let its shape drift if it does."""
    basis, (column,) = wave.basis, wave.columns
    if not isinstance(basis, Fourier):
        return current
    others = current.keeping(np.array([group is not wave for group in current.groups]))
    basis = replace(basis, period=_search(others, column).polished(float(basis.period), int(basis.harmonics)))
    plain = others.plus([_wave(current.problem, basis, column)], 0.01).tuned()
    plain = min(plain, current, key=lambda candidate: candidate.deviance - 0.5 * (candidate is plain))
    drifting = plain.plus([_wave(current.problem, replace(basis, drift=True), column)], 1.0).tuned()
    return drifting if drifting.deviance < plain.deviance - _DRIFT_GAIN else plain
