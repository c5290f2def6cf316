"""How many observations the rows amount to, when a setting is chosen from them.

A whole weight must choose as that many copies of its row do, and scaling all weights must change
nothing. Both hold if copies count as one observation that has their summed weight. The exception is
a coarse y at inputs that recur: there equal rows arise by chance, and each is an observation.
Weights then count rows in whatever unit they share, unless they look like rounded precisions.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from ridgewalk.regression.data import Data, row_blocks
from ridgewalk.regression.extended import Array

_MOST_REMEMBERED = 20_000  # Distinct rows, from one batch to the next.
_LARGEST_COUNT = 1e15  # Not far above this, every float is whole.
_MOST_PER_COPY = 30  # Above small counts, and below weights near 1 that are given to two decimals.
_MOST_PARTS = 10_000  # Of the lightest weight. With many more, any ratio would pass for a fraction.
_SUM_ROUNDING = 1e-11  # Relative, in the summed weight of many copies.


@dataclass(frozen=True, eq=False)
class Tally:
    """A table's distinct rows, with a digest in place of the inputs."""

    inputs: Array
    Y: Array
    weights: Array
    copies: Array
    absolute: bool

    @classmethod
    def of(cls, data: Data) -> "Tally":
        """Return the rows as they come, not yet merged."""
        ones = np.ones(len(data))
        return cls(
            _digests(data.X), data.Y, ones if data.weights is None else data.weights, ones, data.absolute
        )

    def joined(self, other: "Tally") -> "Tally":
        pairs = ((getattr(self, name), getattr(other, name)) for name in ("inputs", "Y", "weights", "copies"))
        inputs, Y, weights, copies = map(np.concatenate, pairs)
        return Tally(inputs, Y, weights, copies, self.absolute)

    def merged(self) -> tuple["Tally", Array, Array]:
        """Return the distinct rows, where each first stood, and which of them each old row is."""
        keys = _scrambled(self.inputs) + _digests(self.Y)
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        weights, copies = np.bincount(group, self.weights), np.bincount(group, self.copies)
        return Tally(self.inputs[first], self.Y[first], weights, copies, self.absolute), first, group

    def counts(self) -> Array:
        """Return how many observations each distinct row stands for."""
        _, same_input, crowd = np.unique(self.inputs, return_inverse=True, return_counts=True)
        recurring = self.weights @ (crowd[same_input] > 1) > 0.501 * self.weights.sum()
        if not (recurring and all(_coarse(_gaps(y)) for y in self.Y.T)):
            return np.ones(len(self.weights))
        whole = None if self.absolute else _made_whole(self.weights)
        if whole is not None:
            counts = _lowest_terms(whole)
            # A table of counts seldom lists a row twice. Large units there are those of rounded weights.
            if self.copies.max() == 1 or counts.sum() <= _MOST_PER_COPY * self.copies.sum():
                return counts
        return _lowest_terms(self.copies)


def _lowest_terms(whole: Array) -> Array:
    return np.asarray(whole / np.gcd.reduce(whole.astype(np.int64)))


def _made_whole(weights: Array) -> Array | None:
    """Return whole numbers in the ratios of the weights, if there are any."""
    if not weights.max() < _LARGEST_COUNT * min(weights.min(), 1e200):
        return None
    if (weights % 1 == 0).all() and weights.max() < _LARGEST_COUNT:
        return weights
    ratios, lightest = weights / weights.min(), 1
    while (broken := np.abs(ratios - ratios.round()) > _SUM_ROUNDING * ratios).any():
        parts = Fraction(ratios[broken.argmax()]).limit_denominator(_MOST_PARTS // lightest).denominator
        if parts == 1:
            return None
        ratios, lightest = ratios * parts, lightest * parts
    return np.asarray(ratios.round())


def _gaps(y: Array) -> Array:
    return np.diff(np.sort(y))


def _coarse(gaps: Array) -> bool:
    """Whether most values equal the next, or lie only one step of their grid from it."""
    step = gaps.min(where=gaps > 0, initial=np.inf)
    return bool(2 * np.count_nonzero(gaps < 1.01 * step) > len(gaps))


def _scrambled(bits: Array) -> Array:
    """Spread every bit over the word, with the finalizer of SplitMix64."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return np.asarray(bits ^ (bits >> 31))


def _digests(table: Array) -> Array:
    """Return 64 bits for each row. Sorting these finds equal rows with no copy of the table."""
    salts = _scrambled(np.arange(1, table.shape[1] + 1, dtype=np.uint64))
    # Adding zero turns -0.0 into 0.0.
    blocks = (np.add(table[rows], 0.0, dtype=float).view(np.uint64) for rows in row_blocks(*table.shape))
    return np.concatenate([_scrambled(bits + salts).sum(axis=1) for bits in blocks])


def _plainly_distinct(data: Data) -> bool:
    gaps = _gaps(data.Y[:, 0])
    return bool(gaps.all()) and (data.weights is None or not _coarse(gaps))


def counted(data: Data) -> Data:
    """Return the same rows with their `counts`, in which each of k copies is a kth of an observation."""
    if _plainly_distinct(data):
        return data
    rows = Tally.of(data)
    tally, _, group = rows.merged()
    return replace(data, counts=rows.weights * (tally.counts() / tally.weights)[group])


def distinct_rows(data: Data) -> tuple[Array, Array, Array]:
    """Return where each distinct row first stands, in order, with its summed weight and its count."""
    if _plainly_distinct(data):
        ones = np.ones(len(data))
        return np.arange(len(data)), ones if data.weights is None else data.weights, ones
    tally, first, _ = Tally.of(data).merged()
    order = np.argsort(first)
    return first[order], tally.weights[order], tally.counts()[order]


def distinct(data: Data) -> Data:
    """Return each row once."""
    rows, weights, counts = distinct_rows(data)
    data = data if len(rows) == len(data) else data.take(rows)
    return replace(data, weights=weights, counts=counts if counts.max() > 1 else None)


@dataclass(frozen=True, eq=False)
class Seen:
    """The observations in the batches so far: a number, and the latest rows, whose copies may yet come."""

    earlier: int = 0
    latest: Tally | None = None

    def plus(self, data: Data) -> "Seen":
        rows = Tally.of(data)
        seen = Seen(self.earlier, (self.latest.joined(rows) if self.latest else rows).merged()[0])
        return Seen(seen.count()) if seen.latest and len(seen.latest.Y) > _MOST_REMEMBERED else seen

    def count(self) -> int:
        return self.earlier + (int(self.latest.counts().sum()) if self.latest else 0)
