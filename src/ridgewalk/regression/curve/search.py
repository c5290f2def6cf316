"""The global search for a law's best fit: a multistart method with crossover and basin hopping.

Each round draws starts, screens them by their sum of squares, and descends from the best. Later rounds also
recombine the best fits so far, and try jumps of single parameters (Wales & Doye, 1997).
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from ridgewalk.expression import walk
from ridgewalk.regression.curve.problem import Problem
from ridgewalk.regression.curve.starts import PERIODIC, draw
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.law import Law

_DRAWS, _DESCENTS = 256, 12  # These counts are per round and per nonlinear parameter, up to four parameters.
_STEPS, _HALVING = 60, 6
_ROUND_ROWS, _JUDGED_ROWS = 200, 4_000
_FINALISTS = 8
_MOST_ROUNDS = 30
_EXTREME_EXPONENT = 256  # Of two. A product of four such numbers overflows.
_SAME = 1e-6  # Sums of squares that differ by a smaller share count as equal.


def search(whole: Problem, start: Mapping[int, float], near: Mapping[int, float]) -> Array:
    """Return local optima (m, p), best first; none if the law was undefined for every draw.

    Every draw has the values of `start`. Of equally good fits, one `near` these values comes first.
    """
    rng, size = np.random.default_rng(0), int(np.count_nonzero(~whole.law.linear))
    unexplained = whole.root * (whole.y - np.median(whole.y))
    problem = whole.sample(_JUDGED_ROWS, _importance(whole, unexplained), rng)
    if all(linear or k in start for k, linear in enumerate(whole.law.linear)):
        return problem.descend(np.array([[start.get(k, 0.0) for k in range(len(whole.low))]]), _STEPS)[0]
    unexplained = problem.root * (problem.y - np.median(problem.y))
    found, costs = np.empty((0, len(whole.low))), np.empty(0)
    idle, effort = 0, int(np.clip(size, 1, 4))
    for number in range(_MOST_ROUNDS):
        importance = _importance(problem, unexplained)
        theta = draw(problem, _DRAWS * effort, start, unexplained, importance, number)
        rows, hopped = problem.sample(_ROUND_ROWS, importance, rng), found[:0]
        if len(found) and size:
            hopped = _basin_hop(rows, found[0], theta[:_DRAWS], rng)
            theta = _crossover(theta, found[_distinct(problem, costs)[:3]], problem.law.parts, rng)
            theta = np.clip(theta, problem.low, problem.high)
        theta = _promising(*rows.screen(theta), _DESCENTS * effort, rng)
        theta, cost = rows.descend(np.vstack([hopped, theta]), _STEPS, _HALVING)
        if rows is not problem:
            theta, cost = problem.descend(theta[_distinct(rows, cost)[:_FINALISTS]], _STEPS, 2)
        gained = len(cost) and not (len(costs) and tied(problem, costs[0], min(cost[0], costs[0])))
        order = np.argsort(np.append(costs, cost), kind="stable")
        found, costs = np.vstack([found, theta])[order], np.append(costs, cost)[order]
        idle = 0 if gained else idle + 1
        if len(found):
            unexplained = problem.residuals(found[0])
            if idle >= _patience(size, unexplained[problem.order]) or costs[0] <= problem.rounding:
                break
    if not len(found):
        return found
    equal = found[tied(problem, costs, costs[0])]
    # Parameters that the data cannot tell apart may drift to where their derivatives overflow.
    equal = equal[np.argsort((np.abs(np.frexp(equal)[1]) > _EXTREME_EXPONENT).any(axis=1), kind="stable")]
    best, others = _canonical(problem, equal, near), found[_distinct(problem, costs)[1:_FINALISTS]]
    return np.vstack([best, equal[distinct_from(problem.law, equal, best)][:1], others])


def _patience(size: int, residuals: Array) -> int:
    """Return how many rounds without a gain end a search for this many nonlinear parameters.

    More parameters mean more local optima. Successive differences estimate the noise alone (von Neumann,
    1941). If noise is less than half of the residuals, a much better fit may exist, so the search lasts
    longer.
    """
    noise = np.sum(np.diff(residuals) ** 2) / 2
    return max(size - 1, 1) * (3 if 2 * noise < residuals @ residuals else 1)


def distinct_from(law: Law, equal: Array, best: Array) -> Array:
    """Return which equally good fits (..., p) are as simple as the best, and differ beyond sign or order."""
    nonlinear = ~law.linear
    reordered = np.isclose(np.sort(np.abs(equal)), np.sort(np.abs(best)), rtol=0.01, atol=0).all(axis=-1)
    mirrored = np.isclose(np.abs(equal), np.abs(best), rtol=0.01, atol=0)[..., nonlinear].all(axis=-1)
    plain = (equal < 0)[..., nonlinear].sum(axis=-1) <= (best < 0)[nonlinear].sum()
    return np.asarray(plain & ~(reordered | mirrored | _is_periodic(law)))


def _is_periodic(law: Law) -> bool:
    return any(node[0] == "call" and node[1] in PERIODIC for node in walk(law.tree or ("",)))


def tied(problem: Problem, cost: Array | float, least: Array | float) -> Array:
    return np.asarray(cost <= least * (1 + _SAME) + 1e8 * problem.rounding)


def _distinct(problem: Problem, costs: Array) -> Array:
    """Return the place of the first of each run of equal costs."""
    return np.flatnonzero(np.append(True, ~tied(problem, costs[1:], costs[:-1]))[: len(costs)])


def _importance(problem: Problem, unexplained: Array) -> Array:
    """Return each row's sampling probability. Half is uniform, and half follows the squared residuals."""
    squares = (unexplained / (np.abs(unexplained).max() + 1e-300)) ** 2 + 1e-30
    squares = np.ones(len(squares)) if problem.trimmed else squares  # Gross errors must not be favoured.
    return np.asarray((1 / len(unexplained) + squares / squares.sum()) / 2)


def _promising(theta: Array, cost: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the best starts and, as those are often alike, as many random ones from the better half."""
    levels, order = np.unique(cost, return_index=True)  # Copies of one start would crowd the others out.
    order = order[np.isfinite(levels)]
    rest = rng.permutation(order[count // 2 : max(len(order) // 2, count)])
    return np.asarray(theta[np.append(order[: count // 2], rest[: count // 2])])


def _basin_hop(problem: Problem, best: Array, fresh: Array, rng: np.random.Generator) -> Array:
    """Return the best jump (1, p) of one parameter. Derivatives cannot see a row cross a discontinuity."""
    moved = np.arange(len(best)) == rng.choice(np.flatnonzero(~problem.law.linear), (len(fresh), 1))
    theta, cost = problem.screen(best + moved * (fresh - best) * 1e-4 ** rng.random((len(fresh), 1)))
    return theta[[np.argmin(cost)]]


def _crossover(fresh: Array, best: Array, parts: Array, rng: np.random.Generator) -> Array:
    """Cross the draws with good fits. Most keep a good fit, except for one term or a few parameters."""
    count, size = fresh.shape
    renewed = rng.random((count, size)) < rng.uniform(0.5 / size, 0.6, (count, 1))
    if len(parts := parts[parts.any(axis=1)]):
        by_part = np.flatnonzero(rng.random(count) < 0.6)
        renewed[by_part] = parts[rng.integers(len(parts), size=len(by_part))]
    parents = best[rng.integers(len(best), size=count) * (rng.random(count) < 0.7)]
    # Terms of one kind have similar parameters, so some draws take roughly the value of another parameter.
    donors = np.take_along_axis(parents, rng.integers(size, size=(count, size)), 1)
    borrowed = (rng.random((count, size)) < 0.3) & (np.arange(count) >= 2 * count // 3)[:, None]
    fresh = np.where(borrowed, donors * np.exp(rng.normal(0, 0.3, (count, size))), fresh)
    renewed[: count // 3] = True
    return np.where(renewed, fresh, parents)


def _symmetric_solutions(problem: Problem, theta: Array) -> Pair:
    """Return the symmetric solutions, which differ in sign, phase or order of terms. The fit is first."""
    nonlinear = np.flatnonzero(~problem.law.linear)
    flips = [[], *([k] for k in nonlinear), *map(list, combinations(nonlinear[:12], 2)), nonlinear]
    moved = np.tile(theta, (len(flips), 1))
    for row, flip in zip(moved, flips, strict=True):
        row[flip] *= -1
    tried, parts = [moved], problem.law.parts
    for one, other in combinations(parts, 2):
        if one.sum() == other.sum() > 0 and not (one & other).any():
            tried.append(swapped := theta[None].copy())
            swapped[0, one], swapped[0, other] = theta[other], theta[one]
    phases = np.zeros(len(theta), dtype=bool)
    if _is_periodic(problem.law):
        costs = problem.project(np.vstack([theta, theta + 2 * np.pi * np.eye(len(theta))]))[1]
        phases = tied(problem, costs[1:], costs[0]) & ~problem.law.linear
        turned = np.vstack([*tried, theta + np.pi * np.eye(len(theta))[phases]])
        tried = [np.where(phases, (turned + np.pi) % (2 * np.pi) - np.pi, turned)]
    found, costs, _ = problem.project(np.clip(np.vstack([*tried, theta]), problem.low, problem.high))
    return found[tied(problem, costs, costs[-1])], phases


def _canonical(problem: Problem, equal: Array, start: Mapping[int, float]) -> Array:
    """Among equally good fits, return the conventional one: smooth, near the start and mostly positive."""
    # Between the rows, an alias of a wave is rougher than the wave.
    X, numbers = problem.X[problem.order], [not column.categories for column in problem.law.columns]
    rows = np.arange(0, len(X) - 1, len(X) // _ROUND_ROWS + 1)
    between = X[rows] + 0.01 * (X[rows + 1] - X[rows]) * numbers
    here, there = (problem.law.evaluate(points, equal[:50])[0] for points in (X[rows], between))
    roughness = np.nan_to_num(np.abs(there - here).sum(axis=1), nan=np.inf)
    best, linear = equal[np.argmax(roughness <= 1.01 * roughness.min())], problem.law.linear
    for _ in range(2 * len(best)):
        found, phases = _symmetric_solutions(problem, best)

        def order(theta: Array, phases: Array = phases) -> tuple[float, ...]:
            away = sum(abs(theta[k] - v) / (abs(theta[k]) + abs(v) + 1e-300) for k, v in start.items())
            negative = (theta < 0) & ~phases
            return round(away, 6), negative[~linear].sum(), negative.sum(), *np.abs(theta[~linear])

        best, before = min(found, key=order), best
        if np.array_equal(best[~linear], before[~linear]):
            break
    return np.asarray(best)
