"""Trends that level off beyond the data, like the damped trend in forecasting (Gardner & McKenzie, 1985)."""

import math
from dataclasses import dataclass

import numpy as np

from ridgewalk.regression.bases.base import Term
from ridgewalk.regression.extended import Array
from ridgewalk.regression.syntax import Syntax


@dataclass(frozen=True, eq=False)
class Damped:
    """A term for which a distance d beyond a column's range counts as reach × tanh(d / reach)."""

    inner: Term
    columns: Array
    low: Array
    high: Array
    reach: Array

    def inputs(self, X: Array) -> Array:
        """Return the rows at which to evaluate the term."""
        x = X[:, self.columns]
        inside = np.clip(x, self.low, self.high)
        if np.array_equal(x, inside):
            return X
        X = X.copy()
        X[:, self.columns] = inside + self.reach * np.tanh((x - inside) / np.where(self.reach, self.reach, 1))
        return X

    def spelling(self, syntax: Syntax) -> Syntax:
        """Return the syntax in which to write the term."""
        texts = {}
        for j, low, high, reach in zip(self.columns, self.low, self.high, self.reach, strict=True):
            x = inside = syntax.variable(j)
            for function, end in ("maximum", low), ("minimum", high):
                if math.isfinite(end):
                    inside = syntax.call(function, f"{inside},{syntax.number(end)}")
            beyond = syntax.call("tanh", f"({x} - {inside})/{syntax.number(reach)}")
            code = f"({inside} + {syntax.number(reach)}*{beyond})" if reach else inside
            texts[j] = f"damped({x})" if type(syntax) is Syntax else code
        return syntax.with_damped(texts)
