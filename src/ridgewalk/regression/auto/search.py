"""Grow candidates from a constant to a surface."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ridgewalk.regression.auto.choice import score
from ridgewalk.regression.auto.evidence import Candidate, Group, Problem
from ridgewalk.regression.auto.surface import SurfaceSearch
from ridgewalk.regression.auto.tails import long_tail
from ridgewalk.regression.auto.waves import with_waves
from ridgewalk.regression.bases import Interaction, Linear, Polynomial, Spline

_MOST_CURVES = 24
_MOST_PAIRS = 21
_MOST_SURFACE_COLUMNS = 12
_MOST_DEGREE = 12
_MOST_POWERS = 130
_LARGEST_PRODUCT = 150
_FEWEST_VALUES_FOR_A_WAVE = 12
_BUSY = 12  # Effective coefficients in one spline.
_SECOND_PEAK_GAIN = 2.0
_DEGREE_CHARGE = 1.0  # In deviance.
_TAME_DEGREE = 3
_WILD_KURTOSIS = 6.0  # Twice that of Gaussian noise.
# The variance that a law may leave: this share for a parabola, and of that again for each further degree.
_LAW_SHARE, SURE_LAW_SHARE = 0.01, 1e-8


class Search:
    """The candidates for one problem."""

    def __init__(self, problem: Problem) -> None:
        self.problem, data = problem, problem.data
        self.distinct = (1 + np.count_nonzero(np.diff(np.sort(data.X, axis=0), axis=0), axis=0)).tolist()
        self.lines = {
            j: problem.group(Linear(columns=[j]), "labels" if column.categories else "line", (j,))
            for j, column in enumerate(data.columns)
            if self.distinct[j] > 1
        }
        self.curved = [j for j, line in self.lines.items() if line.kind == "line" and self.distinct[j] > 2]
        # Groups that `candidates` tries, and may drop: the first spline in each column, and a surface.
        self.bends: dict[int, Group] = {}
        self.surface: Group | None = None

    def candidates(self) -> list[Candidate]:
        constant = Candidate.constant(self.problem)
        linear = constant.plus(list(self.lines.values())).tuned()
        found = [constant, linear.pruned(lines=True)]
        if not self.lines or self.problem.rows < 5:
            return found
        curved = self._most_curved(linear)
        current = self._additive(linear, curved)
        found.append(current.pruned(lines=True))
        found += [polynomial for polynomial in self._polynomial() if self._is_safe(polynomial, linear)]
        current = with_waves(current, [j for j in curved if self.distinct[j] >= _FEWEST_VALUES_FOR_A_WAVE])
        current = self._waves_first(current)
        if current.of_kind("wave").any():
            # A trend is offered again, as the waves may have hidden it, or have been all there was to it.
            plain = current.keeping(~current.of_kind("bend")).tuned()
            current = self._additive(self._with_lines(plain), curved)
            found += [plain.keeping(~plain.free_lines()).tuned(), plain.pruned(lines=True)]
            found.append(current.pruned(lines=True))
        if len(self.lines) > 1:
            current = self._with_products(current)
            surface = SurfaceSearch(current, self._most_involved(current)).best()
            self.surface = surface.groups[-1]
            found += [current.pruned(lines=True), surface.tuned(2).pruned(lines=True)]
        return found

    def _waves_first(self, base: Candidate) -> Candidate:
        """Try waves on a stiff trend in place of a busy spline, which may be following several at once."""
        busy = base.of_kind("bend") & (base.freedom > _BUSY)
        if not busy.any():
            return base
        freedom = {base.groups[i].columns[0]: base.freedom[i] for i in np.flatnonzero(busy)}
        trends = [self._bend(j, 3 + int(used / 8)) for j, used in freedom.items()]
        found = with_waves(base.keeping(~busy).plus(trends, 1.0).tuned(), list(freedom))
        briefer = found.freedom.sum() < base.freedom.sum() - 0.35 * sum(freedom.values())
        return found if briefer and score(found) < score(base) else base

    def _with_lines(self, base: Candidate) -> Candidate:
        return base.plus([line for line in self.lines.values() if line not in base.groups])

    def _most_curved(self, linear: Candidate) -> list[int]:
        """Return the columns along which the residuals bend most, if there are too many to try all."""
        if len(self.curved) <= _MOST_CURVES:
            return self.curved
        ranks = self.problem.data.X[:, self.curved].T
        ranks = np.array([np.unique(x, return_inverse=True)[1] for x in ranks])
        angles = np.pi * ranks / ranks.max(axis=1, keepdims=True)
        scores = sum(
            ((self.problem.centred(np.cos(k * angles)) @ linear.residuals) ** 2).sum(1) for k in (2, 3, 4)
        )
        return sorted(self.curved[i] for i in np.argsort(scores)[-_MOST_CURVES:])

    def _bend(self, column: int, knots: int) -> Group:
        return self.problem.group(
            Spline(min(knots, self.distinct[column]), columns=[column]), "bend", (column,)
        )

    def product(self, pair: tuple[int, int]) -> Group:
        return self.problem.group(Interaction(columns=list(pair)), "product", pair)

    def fits(self, pair: tuple[int, int]) -> bool:
        """Whether two columns have a product of a size worth trying."""
        return len(self.lines[pair[0]]) * len(self.lines[pair[1]]) <= _LARGEST_PRODUCT

    def _additive(self, linear: Candidate, curved: list[int]) -> Candidate:
        """Give each column a spline, with more knots wherever it uses up most of those it has."""
        knots = 24 if len(curved) == 1 else 12 if len(curved) < 5 else 9
        self.bends = self.bends or {j: self._bend(j, knots) for j in curved}
        bends = list(self.bends.values())
        # The likelihood may have one peak at a stiff curve and another at a supple one.
        stiff, supple = (linear.plus(bends, penalty).tuned() for penalty in (1.0, 1e-3))
        current = (supple if supple.deviance < stiff.deviance - _SECOND_PEAK_GAIN else stiff).pruned()
        for _ in range(3):
            spare = np.array([len(group) + 2 < self.distinct[group.columns[0]] for group in current.groups])
            crowded = current.of_kind("bend") & spare & (current.freedom > 0.6 * current.sizes)
            if not crowded.any() or current.size > 500:
                break
            more = [
                self._bend(current.groups[i].columns[0], 2 * int(current.sizes[i]) + 4)
                for i in np.flatnonzero(crowded)
            ]
            finer = current.keeping(~crowded).plus(more, 1e-3).tuned()
            if finer.deviance > current.deviance - 4:
                break
            current = finer
        return current

    def _polynomial(self) -> list[Candidate]:
        """Return the polynomial in all curved columns, of the lowest degree that does as well as any."""
        width = len(self.curved)
        room = min(0.7 * self.problem.rows, _MOST_POWERS)
        highest = min(_MOST_DEGREE, max((self.distinct[j] - 1 for j in self.curved), default=0))
        ends = [count for k in range(highest + 1) if (count := math.comb(width + k, k) - 1) < room]
        if len(ends) < 3:
            return []
        basis = Polynomial(len(ends) - 1, width > 1, columns=self.curved)
        whole = self.problem.group(basis, "power", tuple(self.curved), complete=True)
        degrees = [replace(whole, values=whole.values[a:b]) for a, b in pairwise(ends)]
        others = [line for j, line in self.lines.items() if j not in self.curved]
        current = Candidate.constant(self.problem).plus([*others, *degrees], 1e-3).tuned(6)
        for _ in range(3):
            deviances = current.running_deviances()[len(others) + 1 :]
            deviances += _DEGREE_CHARGE * np.arange(len(deviances))
            if (best := int(np.argmin(deviances))) == len(deviances) - 1:
                break
            current = current.keeping(np.arange(len(current.groups)) < len(others) + best + 2).tuned(6)
        return [current]

    def _is_safe(self, polynomial: Candidate, linear: Candidate) -> bool:
        """Whether a polynomial has shown enough to be trusted with its swings just beyond the data."""
        degree, left = int(polynomial.of_kind("power").sum()), polynomial.least_loo
        if left < max(_LAW_SHARE ** (degree - 1), SURE_LAW_SHARE):
            return True
        if any(long_tail(self.problem.data.column(j)) for j in self.curved):
            return False
        # High powers may be following a few wild rows, or ripples no larger than the noise.
        squares = polynomial.residuals**2
        wild = (np.mean(squares**2, axis=0) > _WILD_KURTOSIS * squares.mean(axis=0) ** 2).all()
        return degree <= _TAME_DEGREE or (not wild and left < linear.least_loo / 2)

    def _likely_pairs(self, base: Candidate) -> list[tuple[int, int]]:
        """Return the pairs of columns whose products follow the residuals most closely."""
        columns, sizes = list(self.lines), np.array([len(line) for line in self.lines.values()])
        values = np.vstack([line.values for line in self.lines.values()]) / np.sqrt(self.problem.root)
        squares = values * values
        spread = np.maximum(squares @ squares.T, 1e-300)
        scores = sum(
            ((values * r) @ values.T) ** 2 / spread / max(r.var(), 1e-300) - 1 for r in base.residuals.T
        )
        starts = np.cumsum(sizes) - sizes
        scores = (
            np.add.reduceat(np.add.reduceat(scores, starts), starts, axis=1) / np.outer(sizes, sizes) ** 0.5
        )
        first, second = np.nonzero(np.triu(np.outer(sizes, sizes) <= _LARGEST_PRODUCT, 1))
        best = np.sort(np.argsort(-scores[first, second].round(6), kind="stable")[:_MOST_PAIRS])
        return [(columns[first[i]], columns[second[i]]) for i in best]

    def _with_products(self, base: Candidate) -> Candidate:
        pairs = self._likely_pairs(base)
        current = self._with_lines(base).plus(list(map(self.product, pairs)), 1.0).tuned(3)
        # The best of many pairs gains about 2 log(pairs) by chance.
        needed = 2 * math.log(math.comb(len(self.lines), 2))
        kept = ~current.of_kind("product") | (current.gains() > needed)
        return current.keeping(kept).tuned() if (kept & current.of_kind("product")).any() else base

    def _most_involved(self, candidate: Candidate) -> list[int]:
        """Return the columns that do most in a candidate, if there are too many for one surface."""
        if len(self.lines) <= _MOST_SURFACE_COLUMNS:
            return list(self.lines)
        scores = dict.fromkeys(self.lines, 0.0)
        for group, gain in zip(candidate.groups, candidate.gains(), strict=True):
            for j in group.columns:
                scores[j] += max(gain, 0)
        return sorted(sorted(scores, key=scores.__getitem__)[-_MOST_SURFACE_COLUMNS:])
