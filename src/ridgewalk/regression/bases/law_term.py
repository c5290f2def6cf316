"""A fitted law as a term of a design, so that it shares the code for errors, intervals, text and saving."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np

from ridgewalk.regression.bases.base import Pieces, Term, require_defined
from ridgewalk.regression.columns import UNSEEN
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.law import Law
from ridgewalk.regression.syntax import Syntax


@dataclass(frozen=True)
class Alternative:
    """Another optimum that fits about as well as the best."""

    theta: Array
    squares: float


@dataclass(frozen=True, eq=False)
class LawTerm(Term):
    """The derivatives of a law in its parameters, at the fit. The weights are the parameters themselves."""

    law: Law
    theta: Array
    bounds: Array  # (2, parameters): the least and the greatest value allowed.
    log: bool = False  # The term is the logarithm of the law.
    total: float = 0.0  # The sum of squares about the mean.
    converged: bool = True
    alternatives: tuple[Alternative, ...] = ()
    nonlinear: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return len(self.theta)

    @property
    def at_bounds(self) -> list[str]:
        held = (self.theta <= self.bounds[0]) | (self.theta >= self.bounds[1])
        return list(compress(self.law.parameters, held))

    def _evaluate(self, X: Array, theta: Array, wanted: Sequence[int]) -> Pair:
        with np.errstate(all="ignore"):
            value, slopes = (self.law.in_logarithms if self.log else self.law.evaluate)(X, theta, wanted)
        for j in self.law.used:
            if (labels := self.law.columns[j].categories) and (new := X[:, j] == UNSEEN).any():
                place = np.arange(X.shape[1]) == j
                each = [self._evaluate(np.where(place, k, X[new]), theta, wanted) for k in range(len(labels))]
                value = value.copy()
                value[new], slopes[:, new] = (np.mean(own, axis=0) for own in zip(*each, strict=True))
                break
        # If the law has underflowed to zero, its logarithm is given a very low finite value.
        value = np.maximum(value, -1e3) if self.log else value
        require_defined(value, "The model", X[:, self.law.used[0]], self.law.columns[self.law.used[0]].name)
        return value, slopes

    def fill(self, X: Array, out: Array) -> None:
        out[:] = self._evaluate(X, self.theta, range(self.size))[1]

    def apply(self, X: Array, weights: Array) -> Array:
        return np.array(self._evaluate(X, weights[:, 0], ())[0][:, None])

    def labels(self, syntax: Syntax) -> list[str]:
        return list(self.law.parameters)

    def title(self, syntax: Syntax) -> str:
        return self.law.text

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        return 0.0, [(1.0, self.law.spell(weights, syntax))]
