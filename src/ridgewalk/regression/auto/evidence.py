"""Groups of functions, each with its own penalty, weighed by their marginal likelihood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np
from scipy.linalg import lapack

from ridgewalk.regression.bases import Basis
from ridgewalk.regression.bases.base import Layout
from ridgewalk.regression.data import Data, row_blocks
from ridgewalk.regression.design import build_design
from ridgewalk.regression.extended import Array, row_squares

# With groups scaled to a mean squared length of 1, these keep the Gram matrix factorable.
LEAST_PENALTY, MOST_PENALTY = 1e-11, 1e6
# The Gram matrix cannot resolve a smaller share of the variance, so closer fits count as equal.
EXACT = 1e-12
_BORROWED = 2.0  # In effective coefficients.
_IDLE = 0.15  # A group with fewer effective coefficients than this does next to nothing.
_REFUTED = -2.0  # A line is dropped once the deviance is this much lower without it.
_SETTLED = 0.2  # A change in deviance too small to affect any choice.
_DAMPINGS = 2.0 ** np.arange(11)

Kind = Literal["line", "labels", "bend", "power", "wave", "drift", "product", "surface"]


class Problem:
    """A table with its weights scaled to mean 1 and each target centred and scaled to length 1."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.layout = Layout(data, data.ranges, True)
        self.varying = int(np.sum(data.ranges.high > data.ranges.low))
        self.rows = data.observations
        weights = np.ones(len(data)) if data.weights is None else data.weights
        self.mean_weight = float(weights.mean())
        self.root = np.sqrt(weights / self.mean_weight)
        targets = self.centred(data.Y.T[np.ptp(data.Y, axis=0) > 0])
        targets /= np.abs(targets).max(axis=1, keepdims=True)
        self.Y = (targets / np.linalg.norm(targets, axis=1, keepdims=True)).T

    def centred(self, values: Array) -> Array:
        """Take their weighted means off functions (m, n) and multiply by √weight, in place."""
        values -= (values @ self.root**2 / len(self.root))[:, None]
        values *= self.root
        return values

    def group(self, basis: Basis, kind: Kind, columns: tuple[int, ...], *, complete: bool = False) -> "Group":
        """Return the penalized functions of a basis, scaled so that its penalty is a sum of squares.

        Constant functions are left out or, if the group must be `complete`, set to zero.
        """
        design = build_design(basis, self.layout)
        values = np.empty((design.size - 1, len(self.data)))
        for rows in row_blocks(len(self.data), design.size):
            values[:, rows] = design.values(self.data.X[rows])[1:]
        self.centred(values)
        squares = row_squares(values)
        penalty = design.penalty(np.append(0, squares / len(self.root)))[1:]
        kept = (penalty > 0) & (squares > 1e-20)
        size = float((squares[kept] / penalty[kept]).mean()) if kept.any() else 1.0
        values *= (kept / np.sqrt(np.where(kept, penalty * size, 1)))[:, None]
        return Group(
            basis, kind, columns, values if complete or kept.all() else values[kept], size * self.mean_weight
        )


@dataclass(frozen=True, eq=False)
class Group:
    """Functions that share one penalty, which times `unit` is the strength of their basis."""

    basis: Basis
    kind: Kind
    columns: tuple[int, ...]
    values: Array  # (size, n)
    unit: float

    def __len__(self) -> int:
        return len(self.values)

    def block(self, rows: slice) -> Array:
        return self.values[:, rows]


def _blocks(groups: Sequence[Group], count: int) -> Iterator[tuple[slice, Array]]:
    """Yield a few of `count` rows at a time, with the functions of all the groups there."""
    for rows in row_blocks(count, sum(map(len, groups))) if groups else ():
        yield rows, np.concatenate([group.block(rows) for group in groups])


@dataclass(frozen=True, eq=False)
class Candidate:
    """A sum of groups at given penalties, with its posterior."""

    problem: Problem
    groups: tuple[Group, ...]
    penalties: Array
    gram: Array
    pull: Array  # The functions times Y.

    @classmethod
    def constant(cls, problem: Problem) -> "Candidate":
        return cls(problem, (), np.zeros(0), np.zeros((0, 0)), np.zeros((0, problem.Y.shape[1])))

    @classmethod
    def like_the_mean(cls, odds: "dict[Candidate, float]") -> "Candidate":
        """Return one candidate with the groups of all, penalized so that it fits much as their mean does."""
        whole = max(odds, key=lambda found: found.size)
        for found in odds:
            whole = whole.plus([group for group in found.groups if group not in whole.groups])
        places = dict(zip(whole.groups, np.split(np.arange(whole.size), whole.sizes.cumsum()), strict=False))
        weights = np.zeros_like(whole.pull)
        for found, odd in odds.items():
            weights[np.concatenate([places[group] for group in found.groups])] += odd * found.weights
        weights /= sum(odds.values())
        # In a penalized fit, the residuals pull on each function by its penalty times its weight.
        pulls, squares = (
            whole._by_group(row_squares(a)) for a in (whole.pull - whole.gram @ weights, weights)
        )
        return whole.at(np.clip(np.sqrt(pulls / np.maximum(squares, 1e-300)), LEAST_PENALTY, MOST_PENALTY))

    @property
    def size(self) -> int:
        return len(self.gram)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        return _blocks(self.groups, len(self.problem.Y))

    def plus(self, groups: list[Group], penalty: float = 0.1) -> "Candidate":
        groups = [group for group in groups if len(group)]
        if not groups:
            return self
        every, old, Y = (*self.groups, *groups), self.size, self.problem.Y
        size = old + sum(map(len, groups))
        gram, pull = np.zeros((size, size)), np.zeros((size, Y.shape[1]))
        gram[:old, :old], pull[:old] = self.gram, self.pull
        for rows, values in _blocks(every, len(Y)):
            new = values[old:]
            gram[old:, old:] += new @ new.T
            gram[:old, old:] += values[:old] @ new.T
            pull[old:] += new @ Y[rows]
        gram[old:, :old] = gram[:old, old:].T
        return Candidate(
            self.problem, every, np.append(self.penalties, np.full(len(groups), penalty)), gram, pull
        )

    def keeping(self, kept: Array) -> "Candidate":
        if kept.all():
            return self
        rows = np.repeat(kept, self.sizes)
        groups = tuple(group for group, keep in zip(self.groups, kept, strict=True) if keep)
        gram = self.gram[np.ix_(rows, rows)]
        return Candidate(self.problem, groups, self.penalties[kept], gram, self.pull[rows])

    def of_kind(self, *kinds: Kind) -> Array:
        return np.array([group.kind in kinds for group in self.groups], dtype=bool)

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(group) for group in self.groups], dtype=int)

    def _by_group(self, values: Array) -> Array:
        return np.add.reduceat(values, self.sizes.cumsum() - self.sizes) if len(values) else values

    @cached_property
    def root(self) -> Array:
        """The triangle whose product with its transpose is the posterior covariance over σ²."""
        if not self.groups:
            return self.gram
        precision = self.gram.copy()
        precision.flat[:: len(precision) + 1] += self.penalties.repeat(self.sizes)
        return inverse_root(precision)

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self.root @ (self.root.T @ self.pull))

    @cached_property
    def misfit(self) -> Array:
        """Each target's squared residuals plus penalty."""
        return np.asarray(np.maximum(1 - row_squares(self.pull.T @ self.root), EXACT))

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.problem.Y - self.effect(np.ones(len(self.groups), dtype=bool)))

    @property
    def precisions(self) -> Array:
        """1 / σ² for each target."""
        return np.asarray((self.problem.rows - 1) / self.misfit)

    @cached_property
    def freedom(self) -> Array:
        """The effective number of coefficients in each group."""
        variances = self._by_group(row_squares(self.root))
        return np.asarray(np.maximum(self.sizes - self.penalties * variances, 1e-12))

    @cached_property
    def deviance(self) -> float:
        """-2 log of the marginal likelihood, with the noise at its best (REML)."""
        volume = -2 * np.log(self.root.diagonal()).sum() - self.sizes @ np.log(self.penalties)
        return float((self.problem.rows - 1) * np.log(self.misfit).sum() + len(self.misfit) * volume)

    @cached_property
    def left_out(self) -> Array:
        """Each row's leave-one-out error, (n, targets)."""
        leverage, residuals = self.problem.root**2 / len(self.problem.root), self.problem.Y.copy()
        for rows, values in self.blocks():
            residuals[rows] -= values.T @ self.weights
            leverage[rows] += row_squares(values.T @ self.root)
        if (counts := self.problem.data.counts) is not None:
            leverage /= counts
        return np.asarray(residuals / np.maximum(1 - leverage, 1e-9)[:, None])

    @cached_property
    def loo(self) -> Array:
        """Each row's squared leave-one-out error, summed over the targets."""
        return row_squares(self.left_out)

    @property
    def least_loo(self) -> float:
        """The share of its variance that the closest-fitted target leaves in left-out rows."""
        return float(row_squares(self.left_out.T).min())

    @property
    def squares(self) -> Array:
        """Each group's squared weights, over σ²."""
        return np.asarray(
            np.maximum(self._by_group(self.weights**2 @ self.precisions) / len(self.misfit), 1e-30)
        )

    def better_penalties(self) -> Array:
        """One of MacKay's fixed-point steps: a penalty is the coefficients it allows over their squares."""
        freedom, squares = self.freedom.copy(), self.squares
        # Groups of a kind borrow from each other, which steadies estimates, the more so on few rows.
        for kind in ("line", "bend", "product"):
            if (count := np.count_nonzero(members := self.of_kind(kind))) > 1:
                own = freedom[members]
                if kind == "bend":
                    shared = np.exp(own @ np.log(own / squares[members]) / own.sum())
                else:
                    shared = own.sum() / squares[members].sum()
                borrowed = _BORROWED + (5 * count / self.problem.rows) ** 2
                freedom[members] += borrowed
                squares[members] += borrowed / shared
        penalties = freedom / squares
        if (powers := self.of_kind("power")).sum() > 1:
            penalties[powers] = _geometric(freedom[powers], squares[powers])
        return np.asarray(np.minimum(np.maximum(penalties, LEAST_PENALTY), MOST_PENALTY))

    def tuned(self, steps: int = 10) -> "Candidate":
        """Return the candidate with the likeliest penalties."""
        current = self
        for _ in range(steps if self.groups else 0):
            following = current.at(current.better_penalties())
            settled = abs(following.deviance - current.deviance) < _SETTLED
            current = following
            if settled:
                break
        return current

    def at(self, penalties: Array) -> "Candidate":
        return Candidate(self.problem, self.groups, penalties, self.gram, self.pull)

    def pruned(self, *, lines: bool = False) -> "Candidate":
        """Drop the groups that do next to nothing and, if asked, the lines that the data speak against."""
        current = self
        while current.groups:
            weak = (current.freedom < _IDLE) & current.of_kind("bend", "product", "drift")
            if lines:
                gains, free = current.gains(), current.free_lines()
                # Many correlated lines can matter together though each does little.
                weak |= free & (current.freedom < np.where(current.of_kind("labels"), _IDLE, _IDLE / 30))
                weak |= current.against((free | current.of_kind("bend")) & (gains < _REFUTED), gains)
            if not weak.any():
                break
            current = current.keeping(~weak).tuned(3)
        return current

    def free_lines(self) -> Array:
        """Return which groups are lines that no spline or product builds on."""
        used = {j for group in self.groups if group.kind in ("bend", "product") for j in group.columns}
        unused = np.array([group.columns[0] not in used for group in self.groups])
        return np.asarray(self.of_kind("line", "labels") & unused)

    def against(self, doubted: Array, gains: Array) -> Array:
        """Return the doubted groups, or only the weakest if some stand in for each other."""
        if doubted.sum() > 1 and self.keeping(~doubted).deviance > self.deviance:
            return np.asarray(np.arange(len(gains)) == np.argmin(np.where(doubted, gains, np.inf).round(6)))
        return doubted

    def effect(self, members: Array) -> Array:
        """Return what some groups add to the fit, (n, targets)."""
        effect, weights = np.zeros_like(self.problem.Y), self.weights[np.repeat(members, self.sizes)]
        for rows, values in _blocks(list(compress(self.groups, members)), len(effect)):
            effect[rows] = values.T @ weights
        return np.asarray(effect)

    def running_deviances(self) -> Array:
        """Return the deviance of the first group alone, of the first two, and so on."""
        misfits = np.maximum(1 - np.cumsum((self.root.T @ self.pull) ** 2, axis=0), EXACT)
        volumes = -np.cumsum(np.log(self.root.diagonal() ** 2 * np.repeat(self.penalties, self.sizes)))
        deviances = (self.problem.rows - 1) * np.log(misfits).sum(axis=1) + len(self.misfit) * volumes
        return np.asarray(deviances[np.cumsum(self.sizes) - 1])

    def gains(self) -> Array:
        """Return by how much the deviance would rise without each group, the other penalties fixed."""
        gains, start = np.empty(len(self.groups)), 0
        for i, size in enumerate(self.sizes):
            rows = self.root[start : start + size, start:]
            inverse = inverse_root(rows @ rows.T)
            lost = ((inverse.T @ self.weights[start : start + size]) ** 2).sum(axis=0)
            volume = size * np.log(self.penalties[i]) - 2 * np.log(inverse.diagonal()).sum()
            gains[i] = (self.problem.rows - 1) * np.log1p(lost / self.misfit).sum() + len(lost) * volume
            start += size
        return gains


def _geometric(freedom: Array, squares: Array) -> Array:
    """Return MacKay's step for penalties that must rise by one factor from each group to the next."""
    ladders = _DAMPINGS[:, None] ** np.arange(len(freedom))
    ladders *= (freedom.sum() / (ladders @ squares))[:, None]
    return np.asarray(ladders[np.argmax(np.log(ladders) @ freedom)])


def inverse_root(matrix: Array) -> Array:
    """Return the inverse of the upper Cholesky factor, adding the least jitter that lets it exist."""
    for jitter in (0, 1e-13, 1e-10, 1e-7, 1e-4):
        shifted = matrix + np.diag(matrix.diagonal() * jitter) if jitter else matrix
        upper, failed = lapack.dpotrf(shifted.T)
        if not failed:
            return np.asarray(lapack.dtrtri(upper, overwrite_c=True)[0])
    raise ValueError("The data are too extreme to choose a basis for. Rescale them, or use BasisRegressor.")
