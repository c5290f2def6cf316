"""The interfaces of a basis, which the user writes, and of a term, which is a basis fixed to a table."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data, Ranges
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.settings import finite_array, is_auto, is_count, require, require_factor
from ridgewalk.regression.syntax import Syntax

Pieces = tuple[float, list[tuple[float, str]]]

# This is set while we choose the points ourselves, and so may probe where a function is undefined.
PROBING = ContextVar("probing", default=False)


class Term(ABC):
    """A group of basis functions fixed to a table, in a well-conditioned *inner* form.

    The solver sees only inner functions and their weights. `to_user` turns the weights into the
    coefficients of the functions that `labels` names.
    """

    # Whether each penalty is multiplied by the variance of its function over the data.
    standardized: ClassVar[bool] = False
    # Whether this is a smooth, whose coefficients mean little one by one.
    smooth: ClassVar[bool] = False
    # Whether `apply` is nonlinear in the weights. The functions are then its derivatives in them.
    nonlinear: ClassVar[bool] = False

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions."""

    @abstractmethod
    def fill(self, X: Array, out: Array) -> None:
        """Write the inner functions of the rows X (n, columns) into out (size, n)."""

    @abstractmethod
    def labels(self, syntax: Syntax) -> list[str]:
        """Return the name of each of the user's functions."""

    @abstractmethod
    def title(self, syntax: Syntax) -> str:
        """Name the term as a whole."""

    @property
    def unmixed(self) -> "Term":
        """The term whose functions this one recombines, or else itself."""
        return self

    def values(self, X: Array) -> Array:
        out = np.empty((self.size, len(X)))
        self.fill(X, out)
        return out

    def apply(self, X: Array, weights: Array) -> Array:
        """Return the weighted sum of the functions, (n, targets), for weights (size, targets)."""
        return np.asarray(self.values(X).T @ weights)

    def rounding(self, X: Array, values: Array) -> Array | float:
        """Return the exact functions minus their rounded `values`, where that is known."""
        return 0.0

    def penalty(self) -> Array:
        """Return d, such that the scaled penalty is Σ d w²."""
        return np.ones(self.size)

    def to_user(self, weights: Array) -> Pair:
        """Return the constant and the user's coefficients, for weights (size, m)."""
        return weights[0] * 0, weights

    def exactly_to_user(self, high: Array, low: Array) -> Pair:
        """Return rows that sum to the constant, and the coefficients, for the weights high + low.

        Only a term whose conversion cancels digits has any use for `low`.
        """
        constant, coefficients = self.to_user(high)
        return constant[None], coefficients

    def raw_penalty(self) -> Array | None:
        """Return d, if the squared user's coefficients sum to Σ d w²."""
        return np.ones(self.size)

    def constraints(self) -> Array | None:
        """Return the matrix (m, size) of a shape constraint: its product with the weights must be >= 0."""
        return None

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        """Return a constant and (factor, expression) pairs that add up to `apply`, for 1-D weights."""
        constant, coefficients = self.to_user(weights[:, None])
        return constant[0], list(zip(coefficients[:, 0], self.labels(syntax), strict=True))


@dataclass(frozen=True, eq=False)
class Recombined(Term):
    """Combinations of another term's functions, chosen to make a penalty a plain sum of squares."""

    inner: Term
    mix: Array  # (inner.size, size)

    @property
    def size(self) -> int:
        return int(self.mix.shape[1])

    @property
    def unmixed(self) -> Term:
        return self.inner

    def title(self, syntax: Syntax) -> str:
        return self.inner.title(syntax)

    def fill(self, X: Array, out: Array) -> None:
        np.matmul(self.mix.T, self.inner.values(X), out=out)

    def labels(self, syntax: Syntax) -> list[str]:
        return self.inner.labels(syntax)

    def apply(self, X: Array, weights: Array) -> Array:
        return self.inner.apply(X, self.mix @ weights)

    def constraints(self) -> Array | None:
        return None if (own := self.inner.constraints()) is None else own @ self.mix

    def write(self, weights: Array, syntax: Syntax) -> Pieces:
        return self.inner.write(self.mix @ weights, syntax)


@dataclass(frozen=True, eq=False)
class Diagonalized(Recombined):
    """Combinations that each have their own penalty, and a precomputed map to the user's coefficients."""

    conversion: Array  # (1 + inner.size, size): the constant, then the user's coefficients.
    strengths: Array

    def penalty(self) -> Array:
        return self.strengths

    raw_penalty = penalty

    def to_user(self, weights: Array) -> Pair:
        converted = self.conversion @ weights
        return converted[0], converted[1:]


@dataclass(frozen=True)
class Layout:
    """What a basis may look at when it is fixed to a table."""

    data: Data
    ranges: Ranges
    intercept: bool


@dataclass(repr=False, eq=False)
class Basis(ABC):
    """A family of functions of the input columns. Join bases with `+`."""

    columns: Sequence[int | str] | int | str | None = field(default=None, kw_only=True)
    strength: float = field(default=1.0, kw_only=True)
    reach: float | Sequence[float] | None = field(default=None, kw_only=True)

    # Whether category columns enter the functions themselves, and so need no indicators.
    reads_categories: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_factor("strength", self.strength)
        valid = self.reach is None or ((reach := finite_array(self.reach)).size and reach.min() >= 0)
        require(valid, "reach", self.reach, "a distance from 0, for all columns or each")

    def count(self, columns: Sequence[Column]) -> int:
        """Return the most functions that the basis can have on these columns, without making them."""
        return len(columns)

    @abstractmethod
    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        """Fix the basis to some columns of a table. No setting is "auto" by now."""

    def choices(self, columns: Sequence[int], data: Data) -> dict[str, Any]:
        """Return what to try for each "auto" setting: a list, simplest first, or a Real."""
        return {}

    def unstreamable(self) -> str | None:
        """Return what to set to make the functions independent of the data, or None if they already are."""
        return None

    @property
    def parts(self) -> tuple["Basis", ...]:
        return (self,)

    @property
    def auto_settings(self) -> list[str]:
        return [name for part in self.parts for name, value in vars(part).items() if is_auto(value)]

    def pick(self, columns: Sequence[Column]) -> Sequence[int]:
        """Return the positions of the columns that the basis was asked to use."""
        if self.columns is None:
            return range(len(columns))
        wanted = [self.columns] if isinstance(self.columns, str | int | np.integer) else self.columns
        picked = [column_position(key, columns, type(self).__name__) for key in wanted]
        if len(set(picked)) < len(picked):
            raise ValueError(f"{self!r} names a column twice. List each one once.")
        return picked

    def __add__(self, other: "Basis") -> "Sum":
        if not isinstance(other, Basis):
            return NotImplemented
        return Sum((*self.parts, *other.parts))

    def __repr__(self) -> str:
        ordered = sorted(fields(self), key=lambda entry: entry.name in ("columns", "strength", "reach"))
        settings = [(entry.name, getattr(self, entry.name), entry.default) for entry in ordered]
        shown = [f"{name}={_short(value)}" for name, value, usual in settings if repr(value) != repr(usual)]
        return f"{type(self).__name__}({', '.join(shown)})"

    def _comparable(self) -> list[tuple[type, dict[str, Any]]]:
        """Return the class and settings of each part, with arrays as lists."""
        return [
            (type(part), {k: v.tolist() if hasattr(v, "tolist") else v for k, v in vars(part).items()})
            for part in self.parts
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Basis) and self._comparable() == other._comparable()

    def copy(self) -> Self:
        return copy.copy(self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings, so that a search can vary one as, say, `basis__degree`."""
        return {entry.name: getattr(self, entry.name) for entry in fields(self)}

    def set_params(self, **settings: Any) -> Self:
        """Change settings in place."""
        vars(self).update(vars(replace(self, **settings)))
        return self


def _short(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        if len(value) > 12 or (isinstance(value, np.ndarray) and value.ndim > 1):
            return f"<{len(value)} given>"
        return f"[{', '.join(map(_short, value))}]"
    value = value.item() if isinstance(value, np.generic) else value
    return f"{value:.8g}" if isinstance(value, float) else getattr(value, "__name__", repr(value))


@dataclass(repr=False, eq=False)
class Sum(Basis):
    """Several bases side by side, as `+` makes them."""

    bases: tuple[Basis, ...] = ()

    @property
    def parts(self) -> tuple[Basis, ...]:
        return self.bases

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        raise TypeError("A sum is bound part by part.")

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.bases)) or "a constant"


def column_position(key: Any, columns: Sequence[Column], asker: str) -> int:
    if is_count(key, -len(columns)) and key < len(columns):
        return int(key) % len(columns)
    names = [column.name for column in columns]
    if key not in names:
        raise ValueError(
            f"{asker} asks for the column {key!r}, which X lacks. "
            f"Use a position below {len(names)}, or one of the names {names[:20]}."
        )
    return names.index(key)


def require_defined(values: Array, what: str, x: Array, column: str | int) -> None:
    if not (PROBING.get() or np.isfinite(values).all()):
        raise ValueError(
            f"{what} gives NaN or infinity at {x[np.argmin(np.isfinite(values))]:g} in column {column!r}. "
            "Drop the rows at which it is undefined."
        )


def middle_and_half(low: Array, high: Array) -> Pair:
    """Return the middle of each range and half its length, or 1 where it has none."""
    half = (high - low) / 2
    return low + half, half + (half == 0)
