"""Counting the distinct observations in a table, for choosing a setting from it.

An integer weight k must lead to the same choice as k copies of its row, and scaling all weights must change
nothing. Both hold if copies count as one observation with their summed weight.

The exception is a coarsely rounded y at repeated inputs. Equal rows then arise by chance, so each is an
observation. Weights then count rows, in the largest unit that they share, unless they look like rounded
precisions.
"""

import zlib
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import numpy as np

from ridgewalk.regression.data import Data, row_blocks
from ridgewalk.regression.extended import Array, Pair

_LARGEST_COUNT = 1e15  # Not far above this, every float is whole.
_MOST_PER_COPY = 30  # This exceeds small counts, but not the 100 units of weights near 1 with two decimals.
# The lightest weight has at most this many units. With more, any ratio would look rational.
_MOST_PARTS = 10_000
_SUM_ROUNDING = 1e-11  # The relative rounding error in the summed weight of many copies.
_LEAST_CAPACITY = 4_096  # The least size of the sample. A count from it has a relative error near 1 / √size.
_MARK_BITS = 44  # Enough to count a trillion rows.
_BLOCK_ROWS = 64_000
_FEW_CELLS = 250_000  # Up to here, digests of X cost about a millisecond.


def _counts(inputs: Array, weights: Array, copies: Array, absolute: bool, coarse: bool) -> Array:
    """Return how many observations each distinct row stands for, given a digest of its inputs."""
    if not coarse:
        return np.ones(len(weights))
    _, same_input, crowd = np.unique(inputs, return_inverse=True, return_counts=True)
    if not weights @ (crowd[same_input] > 1) > 0.501 * weights.sum():
        return np.ones(len(weights))
    whole = None if absolute else _made_whole(weights)
    if whole is not None:
        counts = _lowest_terms(whole)
        # A table of counts seldom lists a row twice. If one does, large counts are taken for rounded weights.
        if copies.max() == 1 or counts.sum() <= _MOST_PER_COPY * copies.sum():
            return counts
    return _lowest_terms(copies)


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


def _coarse(gaps: Array, equal: float = 0) -> bool:
    """Whether most sorted values are tied or one grid step apart. `equal` counts further ties."""
    step = gaps.min(where=gaps > 0, initial=np.inf)
    return bool(2 * np.count_nonzero(gaps < 1.01 * step) + equal > len(gaps))


def _scrambled(bits: Array) -> Array:
    """Make the high bits depend on all the others, with a round of SplitMix64."""
    mixed = bits >> 30
    mixed ^= bits
    mixed *= 0xBF58476D1CE4E5B9
    return mixed


@lru_cache(maxsize=8)
def _salts(first: int, count: int) -> Array:
    return _scrambled(_scrambled(_scrambled(np.arange(first, first + count, dtype=np.uint64)))) | 1


def _digests(table: Array, first: int) -> Array:
    """Return a 64-bit hash of each row. Hashes of blocks of columns add up, given each block's `first`."""
    digests = np.empty(len(table), dtype=np.uint64)
    for rows in row_blocks(*table.shape):
        bits = np.add(table[rows], 0.0, dtype=float).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        # A product carries bits only upwards, and round numbers differ only in the highest.
        bits ^= bits >> 41
        np.einsum("ij,j->i", bits, _salts(first, table.shape[1]), out=digests[rows])
    return digests


def _identified(X: Array, Y: Array) -> Pair:
    """Return a digest of each row's inputs, and one of the whole row."""
    inputs = _digests(X, 1 + Y.shape[1])
    return inputs, inputs + _digests(Y, 1)


def _by_spelling(data: Data) -> Array:
    """Return X with a checksum for each label, as a later batch may shift their codes."""
    X = data.X.copy() if data.categorical else data.X
    for j in data.categorical:
        sums = np.array([zlib.crc32(ascii(label).encode()) for label in data.columns[j].categories])
        X[:, j] = sums[X[:, j].astype(int)]
    return X


def _plainly_distinct(data: Data) -> bool:
    gaps = _gaps(data.Y[:, 0])
    return bool(gaps.all()) and (data.weights is None or not _coarse(gaps))


def _tally(data: Data) -> tuple[Array, Array, Array, Array]:
    """Return which distinct row each row is, and each distinct row's first place, weight and count."""
    inputs, rows = _identified(data.X, data.Y)
    _, first, group = np.unique(rows, return_index=True, return_inverse=True)
    copies = np.bincount(group).astype(float)
    weights = copies if data.weights is None else np.bincount(group, data.weights)
    coarse = all(_coarse(_gaps(y)) for y in data.Y[first].T)
    return group, first, weights, _counts(inputs[first], weights, copies, data.absolute, coarse)


def with_counts(data: Data) -> Data:
    """Return the same rows with their `counts`, in which each of k copies is a kth of an observation."""
    if _plainly_distinct(data):
        return data
    group, _, weights, counts = _tally(data)
    return replace(data, counts=(1 if data.weights is None else data.weights) * (counts / weights)[group])


def distinct_rows(data: Data) -> tuple[Array, Array, Array]:
    """Return where each distinct row first stands, in order, with its summed weight and its count."""
    if _plainly_distinct(data):
        ones = np.ones(len(data))
        return np.arange(len(data)), ones if data.weights is None else data.weights, ones
    _, first, weights, counts = _tally(data)
    order = np.argsort(first)
    return first[order], weights[order], counts[order]


def locate(data: Data, among: Data) -> Array:
    """Return the place of each row among some others, or -1 where it is not one of them."""
    rows, known = (_identified(each.X, each.Y)[1] for each in (data, among))
    order = known.argsort()
    places = order[np.searchsorted(known, rows, sorter=order) % len(known)]
    return np.where(known[places] == rows, places, -1)


def _least(kept: Array, new: Array, capacity: int) -> Array:
    """Return the least distinct values of both, in order, as many as there is room for."""
    both = np.concatenate([kept, new[new < kept[-1]] if len(kept) >= capacity else new])
    both.sort()
    return np.array(both[np.concatenate([[True], both[1:] != both[:-1]])][:capacity])


@dataclass(frozen=True, eq=False)
class RowSketch:
    """A bounded sketch that counts distinct observations, whatever the order or batching of the rows.

    It is a bottom-k sample of the distinct rows. A key starts with a hash of the inputs, so the rows of one
    input are sampled together. Until the sample reaches its `capacity`, it is the whole table.
    """

    keys: Array
    weights: Array  # Summed over the copies of each sampled row.
    copies: Array
    marks: Array  # The smallest row hashes, whose spacing estimates the count (Bar-Yossef et al., 2002).
    outcomes: tuple[Array, ...]  # The least distinct values of each target.
    capacity: int
    earlier: int  # The observations of rows that left no summary.
    rows: int = 0
    weight: float = 0.0
    by_y: bool = False  # y alone tells the rows apart, which spares a pass over X.

    @classmethod
    def empty(cls, functions: int, targets: int, earlier: int = 0) -> "RowSketch":
        # An estimated count must stay well above the number of functions.
        capacity, keys, values = max(_LEAST_CAPACITY, 4 * functions), np.empty(0, dtype=np.int64), np.empty(0)
        return cls(keys, values, values, keys, (values,) * targets, capacity, earlier)

    @classmethod
    def of(cls, data: Data, functions: int) -> "RowSketch":
        """Return the summary of a whole table."""
        start = cls.empty(functions, data.Y.shape[1])
        if len(data) > start.capacity and data.X.size > _FEW_CELLS:
            quick = replace(start, outcomes=(), by_y=True).plus(data)
            if quick._plainly_distinct(data.absolute):
                return quick
        return start.plus(data)

    def plus(self, data: Data) -> "RowSketch":
        seen, start = self, 0
        while start < len(data):
            # Only rows that could join the sample are sorted, and the more came before, the fewer can.
            step = min(8 * max(seen.rows, self.capacity // 4), _BLOCK_ROWS)
            seen = seen._plus_block(data.take(slice(start, start := start + step)))
        return seen

    def _plus_block(self, data: Data) -> "RowSketch":
        if self.by_y:
            inputs = rows = _scrambled(_digests(data.Y, 1))
        else:
            inputs, rows = map(_scrambled, _identified(_by_spelling(data), data.Y))
        marks = (rows >> 64 - _MARK_BITS).view(np.int64)
        new = (inputs >> 33 << 32).view(np.int64) | marks & 0xFFFFFFFF
        sampled = np.flatnonzero(new <= _least(self.keys, new, self.capacity)[-1])
        keys, group = np.unique(np.concatenate([self.keys, new[sampled]]), return_inverse=True)
        ones = np.ones(len(sampled))
        weights = ones if data.weights is None else data.weights[sampled]
        outcomes = zip(self.outcomes, data.Y.T, strict=not self.by_y)
        return replace(
            self,
            keys=keys[: self.capacity],
            weights=np.bincount(group, np.concatenate([self.weights, weights]))[: self.capacity],
            copies=np.bincount(group, np.concatenate([self.copies, ones]))[: self.capacity],
            marks=_least(self.marks, marks, self.capacity),
            outcomes=tuple(_least(values, y, self.capacity) for values, y in outcomes),
            rows=self.rows + len(data),
            weight=self.weight + (len(data) if data.weights is None else float(data.weights.sum())),
        )

    def _plainly_distinct(self, absolute: bool) -> bool:
        """Whether y never recurs, so that a look at X could not change the count."""
        whole = None if absolute else _made_whole(self.weights)
        return (whole is None or whole.min() == whole.max()) and self.count(absolute) == self.rows

    def count(self, absolute: bool) -> int:
        """Return the observations: exactly, if the sample is the whole table or all rows recur equally."""
        scale, distinct = 1.0, float(len(self.keys))
        if len(self.marks) >= self.capacity:
            # Whole weights must give the estimate that copies would.
            whole = not absolute and _made_whole(self.weights) is not None
            total, sampled = (self.weight, self.weights) if whole else (self.rows, self.copies)
            scale = total / sampled.sum()
            # The marks do better where copies are very uneven, or most are of rows that the sample missed.
            rough = (self.capacity - 1) * 2.0**_MARK_BITS / (self.marks[-1] + 1)
            margin = 5 / self.capacity**0.5 if (sampled / sampled.mean()).std() < 1 else 0
            distinct = min(max(distinct * scale, rough * (1 - margin)), rough * (1 + margin))
        coarse = all(
            _coarse(np.diff(y), max(distinct - len(y), 0) * (len(y) < self.capacity)) for y in self.outcomes
        )
        counts = _counts(self.keys >> 32, self.weights, self.copies, absolute, coarse)
        return self.earlier + round(distinct if counts.max() == 1 else counts.sum() * scale)
