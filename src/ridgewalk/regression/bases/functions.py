"""The user's own functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ridgewalk.regression.bases.base import Basis, Layout, Pieces, Term, require_defined
from ridgewalk.regression.columns import Column
from ridgewalk.regression.extended import Array
from ridgewalk.regression.syntax import Syntax

Function = Callable[[Array], Any]

# Only these have a name that a formula or a saved model can use.
NUMPY_FUNCTIONS: dict[str, Function] = {
    function.__name__: function
    for function in vars(np).values()
    if isinstance(function, np.ufunc) and function.nin == function.nout == 1
}


@dataclass(repr=False, eq=False)
class Functions(Basis):
    """Each of the given functions, applied to each column, ordered function by function.

    The scaled penalty is Σ (coefficient × standard deviation of its function)². Beyond the data
    each function does what it does.

    `columns`, `strength` and `reach` are as for `Linear`.

    Parameters
    ----------
    functions : list of callables
        Each takes a 1-D array and returns one of the same length. `formula` and `save` work with
        NumPy's own functions, such as `np.sin` and `np.log`.
    """

    functions: Sequence[Function]

    def __post_init__(self) -> None:
        super().__post_init__()
        functions = self.functions
        if not (isinstance(functions, Sequence) and functions and all(map(callable, functions))):
            raise TypeError(f"Functions takes a list of functions, as in [np.sin], not {self.functions!r}.")

    def count(self, columns: Sequence[Column]) -> int:
        return len(self.functions) * len(columns)

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        return [FunctionTerm(np.array(columns), tuple(self.functions))]


def numpy_name(function: Function) -> str:
    """Return the name of one of NumPy's functions, and refuse any other."""
    name = function_name(function)
    if NUMPY_FUNCTIONS.get(name) is not function:
        raise ValueError(
            f"The function {name} is Python code, which a formula or a saved model cannot hold. "
            "Use NumPy's own functions, such as np.log, or compute it as a column of X."
        )
    return name


def require_real(result: Any, function: Callable[..., Any], count: int) -> Array:
    """Return what a user's function gave for this many rows, if it is a real number for all or for each."""
    if (values := np.asarray(result)).shape not in ((), (count,)) or values.dtype.kind not in "fiub":
        raise ValueError(
            f"The function {function_name(function)} returned {values.dtype} of shape {values.shape} for "
            f"{count} rows. It must return one real number for each."
        )
    return values


def function_name(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


@dataclass(frozen=True, eq=False)
class FunctionTerm(Term):
    """Functions of columns, exactly as they come."""

    columns: Array
    functions: tuple[Function, ...]
    standardized: ClassVar[bool] = True

    @property
    def size(self) -> int:
        return len(self.functions) * len(self.columns)

    def fill(self, X: Array, out: Array) -> None:
        pairs = ((function, column) for function in self.functions for column in self.columns)
        for row, (function, column) in zip(out, pairs, strict=True):
            with np.errstate(all="ignore"):
                # The copy keeps the user's table safe from a function that works in place.
                values = function(X[:, column].copy())
            row[:] = require_real(values, function, len(row))
            require_defined(row, f"The function {function_name(function)}", X[:, column], int(column))

    def title(self, syntax: Syntax) -> str:
        return syntax.titled("functions", self.columns)

    def labels(self, syntax: Syntax) -> list[str]:
        names = [function_name(f).replace("<lambda>", f"f{i}") for i, f in enumerate(self.functions)]
        return [syntax.call(name, syntax.as_float(column)) for name in names for column in self.columns]

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        for function in self.functions:
            numpy_name(function)
        return super().write(weights, syntax)
