"""Random starting values that suit the data's scales and the formula's structure.

A parameter can be fitted only if it changes the curve within the range of the data. The formula is therefore
visited from the inside out, and parameters are scaled so that the terms of a sum are of similar size at some
row, the argument of a function changes by about 1 between two rows, and an exponent is of order 1. None of
these conditions depends on units.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from scipy.fft import rfft

from ridgewalk.expression import Node, differentiate
from ridgewalk.regression.curve.problem import Problem
from ridgewalk.regression.extended import Array
from ridgewalk.regression.law import FormulaLaw, names_in

PERIODIC = (np.sin, np.cos, np.tan)
_HOMOGENEOUS = (np.multiply, np.divide, np.sqrt, np.abs, np.floor_divide)
_LOGARITHMS = (np.log, np.log2, np.log10)
_RELATIONS = ("<", "<=", ">", ">=")
_MOST_CYCLES = 20_000
_POSITIVE = 0.75  # People write a law so that most of its parameters are positive.

# A scaling multiplies part of a formula by exp(t): each of its parameters p becomes p exp(rate t) or, if it
# is a shift, p + rate t.
Scaling = dict[str, tuple[bool, Any]]
# Each draw is scaled at two rows. This holds each column's values there, (draws, 2).
Probes = dict[str, Array]


def draw(
    problem: Problem, count: int, start: Mapping[int, float], unexplained: Array, importance: Array, seed: int
) -> Array:
    """Return starts (count, p). Rows are drawn by `importance`, and `unexplained` holds their residuals."""
    rng, law = np.random.default_rng(seed), problem.law
    theta = unstructured(problem, count, rng)
    theta[:, list(start)] = list(start.values())
    if isinstance(law, FormulaLaw):
        # If a parameter occurs in several places, a second pass with the same random numbers reconciles them.
        for _ in range(2):
            balance = _Scaler(problem, law, unexplained, importance, np.random.default_rng([seed, 1]))
            theta = balance.run(theta, start)
            if not balance.had_choices:
                break
    if not problem.bounded:
        return theta
    low, high, u = problem.low, problem.high, rng.random(theta.shape)
    spread = np.where(low * high > 0, low * (high / low) ** u, low + (high - low) * u)
    mirrored = np.where(theta < low, 2 * low - theta, 2 * high - theta)
    inside = (theta >= low) & (theta <= high)
    return np.where(inside, theta, np.where(np.isfinite(high - low), spread, mirrored))


def unstructured(problem: Problem, count: int, rng: np.random.Generator) -> Array:
    """Return parameters that are each a pure number, a position, a power of a distance, or a size of y."""
    shape = count, len(problem.law.parameters)
    columns = rng.choice(problem.law.used, shape)
    here, there = (problem.X[rng.integers(len(problem.y), size=shape), columns] for _ in range(2))
    distance = np.abs(np.where(here == there, here, here - there))
    size = np.abs(rng.choice(problem.y, shape))
    factor = np.exp(rng.normal(0, 1.2, shape)) * np.where(rng.random(shape) < _POSITIVE, 1, -1)
    kinds = np.array([np.ones(shape), here / factor, distance, 1 / distance, size, distance**2, distance**-2])
    chosen = rng.choice(len(kinds), shape, p=[0.25, 0.2, 0.17, 0.22, 0.1, 0.03, 0.03])
    theta = factor * np.take_along_axis(kinds, chosen[None], 0)[0]
    return np.where(np.isfinite(theta) & (theta != 0), theta, factor)


@dataclass
class _Scaler:
    """One pass over a formula, which sets the parameters of many draws at once."""

    problem: Problem
    law: FormulaLaw
    unexplained: Array
    importance: Array
    rng: np.random.Generator

    def run(self, theta: Array, start: Mapping[int, float]) -> Array:
        law, self.count, self.had_choices = self.law, len(theta), False
        self.values = dict(zip(law.parameters, np.where(law.linear, 0, theta).T[..., None], strict=True))
        self.linear = set(compress(law.parameters, law.linear))
        self.fixed = self.linear | {law.parameters[k] for k in start}
        self.joint: list[Scaling] = []  # These scalings keep the terms of a sum in balance.
        self.levels = {name: np.unique(self.problem.X[:, j]) for name, j in law.places.items()}
        self._visit(self.law.tree)
        # A part that no linear parameter multiplies must itself be of the size of y.
        rows = self._rows()
        probes, y = self._probes(rows), self.problem.y
        if scaling := self._scaling(self.law.tree, probes):
            target = y[rows] - self.rng.choice(y, self.count) * self._chance(0.5 * bool(self.linear))
            self._set(self.law.tree, scaling, probes, 0, target)
        return np.hstack(list(self.values.values()))

    def _chance(self, probability: float) -> Array:
        return self.rng.random(self.count) < probability

    def _about_one(self, spread: float) -> Array:
        return np.exp(self.rng.normal(0, spread, self.count))

    def _rows(self) -> Array:
        return np.asarray(self.rng.choice(len(self.importance), self.count, p=self.importance))

    def _probes(self, rows: Array) -> Probes:
        """Pair each row with a point at any distance from it, from the next value to the farthest."""
        probes = {}
        for name, levels in self.levels.items():
            here = self.problem.X[rows, self.law.places[name]]
            reach = np.ceil((len(levels) / 2) ** self.rng.random(self.count) ** 0.5 * self._about_one(0.3))
            place = np.searchsorted(levels, here)
            upwards = self.rng.random(self.count) * (len(levels) - 1) >= place
            there = (place + np.where(upwards, reach, -reach)).clip(0, len(levels) - 1).astype(int)
            probes[name] = np.column_stack([here, levels[there]])
        return probes

    def _at(self, node: Node, probes: Probes, moved: Mapping[str, Array] | None = None) -> Array:
        value = differentiate(node, {**self.values, **probes, **(moved or {})})[0]
        return np.broadcast_to(value, (self.count, 2))

    def _varies(self, node: Node) -> bool:
        return bool(names_in(node) & self.levels.keys())

    def _scaled(self, scaling: Scaling, t: Any) -> dict[str, Array]:
        return {
            name: self.values[name] + rate * t if shift else self.values[name] * np.exp(rate * t)
            for name, (shift, rate) in scaling.items()
        }

    def _scaling(self, node: Node, probes: Probes) -> Scaling | None:
        """Return a way to multiply a node by any factor, with parameters that are not yet fixed."""
        names = names_in(node) - self.fixed
        if not (free := [name for name in self.values if name in names]):
            return None
        tried = [scaling for scaling in self.joint[::-1] if scaling.keys() <= names]
        tried += [{name: (shift, 1.0)} for shift in (False, True) for name in free]
        before = self._at(node, probes)
        for scaling in tried:
            once, twice = (
                np.log(self._at(node, probes, self._scaled(scaling, t)) / before) for t in (0.5, 1.0)
            )
            rate = np.where(np.isfinite(twice[:, 0]), twice[:, 0], twice[:, 1])[:, None]
            error = (np.abs(2 * once - rate) + np.abs(twice - rate)) / np.abs(rate)
            if 2 * (error < 1e-9).sum() > np.isfinite(twice).sum():
                self.had_choices |= len(scaling) < len(free)
                return {name: (shift, own / rate) for name, (shift, own) in scaling.items()}
        return None

    def _multiply(self, scaling: Scaling, factor: Array) -> None:
        for name, new in self._scaled(scaling, np.log(np.abs(factor))[:, None]).items():
            self.values[name] = np.where(np.isfinite(new) & (new != 0), new, self.values[name])

    def _set(self, node: Node, scaling: Scaling, probes: Probes, row: int, target: Array) -> None:
        """Give a node the target's magnitude at one of the two rows, and its sign if that is possible."""
        self._multiply(scaling, target / self._at(node, probes)[:, row])
        flipped = {name: -self.values[name] for name, (shift, _) in scaling.items() if not shift}
        now, then = (self._at(node, probes, moved)[:, row] * np.sign(target) for moved in (None, flipped))
        for name, new in flipped.items():
            self.values[name] = np.where((~(now > 0) & (then > 0))[:, None], new, self.values[name])

    def _visit(self, node: Node) -> Probes | None:
        """Scale the free parameters within a node. Return the rows about which it was centred, if any."""
        kind, *parts = node
        inner = None
        for part in parts:
            if isinstance(part, tuple):
                inner = self._visit(part) or inner
        if not (names := names_in(node)) & self.values.keys() - self.fixed:
            return inner
        if kind == "sum" and len(parts) > 1:
            if not names & self.linear:
                return self._balance_terms([("sum", part) for part in parts], inner)
            self._balance_terms([("sum", part) for part in parts if not names_in(part) & self.linear], None)
            return None
        if kind in _RELATIONS or (kind == "call" and parts[0] in (np.minimum, np.maximum, np.mod)):
            return self._balance_terms([parts[-2], ("sum", (-1.0, parts[-1]))], inner)
        if kind == "call" and parts[0] is np.power:
            self._power(parts[1], parts[2], inner or self._probes(self._rows()))
        elif kind == "call" and parts[0] not in _HOMOGENEOUS:
            self._argument(parts[0], parts[1], inner or self._probes(self._rows()))
        return inner

    def _balance_terms(self, terms: list[Node], inner: Probes | None) -> Probes | None:
        """Scale each term of a sum so that near some row it cancels the others, or is of their size."""
        probes, row = inner or self._probes(self._rows()), int(inner is not None)
        scalings = [self._scaling(term, probes) for term in terms]
        if len(terms) < 2 or not any(scalings):
            return inner
        given = [term for term, scaling in zip(terms, scalings, strict=True) if not scaling]
        anchors = given or [max(terms, key=self._varies)]
        rest = sum(self._at(term, probes) for term in anchors) + np.zeros((1, 2))
        for term, scaling in zip(terms, scalings, strict=True):
            if scaling and not any(term is anchor for anchor in anchors):
                gap = rest[:, 1 - row] - rest[:, row]
                crossing = -rest[:, row] - gap * 0.2 * self.rng.standard_cauchy(self.count)
                # A sum such as x - x0 is written to cross zero, and one such as K + x is not.
                opposed = term[0] == "sum" and anchors[0][0] == "sum" and term[1][0] != anchors[0][1][0]
                crosses = self._chance(0.8 if opposed else 0.3) & ((gap != 0) | self._varies(term))
                # Otherwise it keeps its written sign, so x - x0 may also cross zero far from the rows.
                sign = np.where(self._chance(_POSITIVE) == opposed, -1, 1)
                beside = rest[:, row] * self._about_one(1.5) * sign
                self._set(term, scaling, probes, row, np.where(crosses, crossing, beside))
                # In x - x0 + h, h is scaled to match either x or x - x0.
                rest = rest + self._at(term, probes) * self._chance(0.5)[:, None]
        joint = {name: rate for scaling in scalings for name, rate in (scaling or {}).items()}
        if given:
            self.fixed |= joint.keys()
        else:
            self.joint.append(joint)
        return probes

    def _power(self, base: Node, exponent: Node, probes: Probes) -> None:
        if not self._varies(exponent):
            if scaling := self._scaling(exponent, probes):
                sign = np.where(self._chance(0.5), 1, np.sign(self._at(exponent, probes)[:, 0]))
                self._set(exponent, scaling, probes, 0, sign * self._about_one(0.8))
                self.fixed |= scaling.keys()
        elif names_in(exponent) & self.values.keys() - self.fixed:
            self._argument(np.exp, exponent, probes)
        elif scaling := self._scaling(base, probes):
            rate = self._about_one(1.0) / np.diff(self._at(exponent, probes))[:, 0]
            self._set(base, scaling, probes, 0, np.exp(rate))
            self.fixed |= scaling.keys()

    def _argument(self, function: Any, node: Node, probes: Probes) -> None:
        if not (scaling := self._scaling(node, probes)):
            return
        if not self._varies(node):
            if function not in _LOGARITHMS:  # A logarithm also takes a quantity with units.
                self._multiply(scaling, self._about_one(1.0) / self._at(node, probes)[:, 0])
            return
        if function in _LOGARITHMS:
            self._set(node, scaling, probes, 0, self._about_one(0.5))
        else:
            change = self._about_one(1.0)
            if function in PERIODIC:
                probes, change = self._cycles(node, probes)
            self._multiply(scaling, change / np.diff(self._at(node, probes))[:, 0])
        # A constant in an exponent is a factor of the result, so it stays free to balance an outer sum.
        addends = {p[1][1] for p in node[1:] if p[1][0] == "name"} if node[0] == "sum" else set()
        self.fixed |= scaling.keys() - addends

    def _cycles(self, node: Node, probes: Probes) -> tuple[Probes, Array]:
        """Return two points and the phase between them. Half the frequencies come from the periodogram."""
        name = max(sorted(names_in(node) & self.levels.keys()), key=lambda name: len(self.levels[name]))
        j = self.law.places[name]
        x, levels = self.problem.X[:, j], np.unique((self.problem.whole or self.problem).X[:, j])
        if len(levels) < 3:
            return probes, self._about_one(1.0)
        span = levels[-1] - levels[0]
        # This is Nyquist's limit on an even grid. Uneven rows can show faster waves, by their closer pairs.
        most = min(span / np.quantile(np.diff(levels), 0.2) / 2, _MOST_CYCLES)
        bins, centred = int(8 * most) + 8, self.unexplained - self.unexplained.mean()
        binned = np.bincount(((x - levels[0]) / span * bins).round().astype(int), centred)
        power = np.abs(rfft(binned, 4 * bins)[1 : int(4 * most) + 2]) ** 2
        power = (power / (power.max() + 1e-300)) ** 2 + 1e-9
        lines = self.rng.choice(len(power), self.count, p=power / power.sum())
        peaks = (lines + 0.5 + self.rng.random(self.count)) / 4
        cycles = np.where(self._chance(0.5), peaks, 0.1 * (10 * most) ** self.rng.random(self.count))
        # An argument such as (x - x0)**2 is not monotone, so it may be equal at the column's two ends.
        shares = self.rng.random((self.count, 2))
        probes = {other: own[:, :1] for other, own in probes.items()} | {name: levels[0] + span * shares}
        return probes, 2 * np.pi * cycles * np.diff(shares)[:, 0]
