"""Sharp features that a spline with one smoothness cannot follow: a step, a peak and a power law."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ridgewalk.regression.bases.base import Basis, Layout, Term
from ridgewalk.regression.extended import Array
from ridgewalk.regression.settings import finite_array
from ridgewalk.regression.syntax import Syntax


@dataclass(repr=False, eq=False)
class Shape(Basis):
    """One function of u = (x - center) / width in each column. Its coefficient is its height."""

    center: float = 0.0
    width: float = 1.0

    name: ClassVar[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        own = [value for key, value in vars(self).items() if key not in ("columns", "strength", "reach")]
        if finite_array(own).shape != (len(own),) or self.width == 0:
            raise ValueError(f"{self!r} needs a number for each setting, and a width other than 0.")

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        return [ShapeTerm(column, self.copy()) for column in columns]

    def _u(self, x: Array) -> Array:
        return (x - self.center) / self.width

    @abstractmethod
    def at(self, x: Array) -> Array:
        """Return the function's values."""

    @abstractmethod
    def as_text(self, u: str, syntax: Syntax) -> str:
        """Return the function as text, given u as text."""


class Step(Shape):
    """A rise from 0 to 1: (1 + tanh((x - center) / width)) / 2. Beyond the data it is level."""

    name = "step"

    def at(self, x: Array) -> Array:
        return np.asarray(0.5 + 0.5 * np.tanh(self._u(x)))

    def as_text(self, u: str, syntax: Syntax) -> str:
        return f"(0.5 + 0.5*{syntax.call('tanh', u)})"


@dataclass(repr=False, eq=False)
class Peak(Shape):
    """A peak of height 1: exp(-½ |(x - center) / width|^power).

    A higher power gives a flatter top. Beyond the data it fades to nothing.
    """

    power: float = 2.0

    name = "peak"

    def at(self, x: Array) -> Array:
        # The tail is cut off far below rounding, as products of denormal numbers are very slow.
        with np.errstate(over="ignore", divide="ignore"):
            return np.asarray(np.exp(-0.5 * np.minimum(np.abs(self._u(x)) ** self.power, 200)))

    def as_text(self, u: str, syntax: Syntax) -> str:
        size = syntax.call("absolute", u)
        return syntax.call("exp", f"-0.5*{syntax.power(size, self.power)}")


@dataclass(repr=False, eq=False)
class PowerLaw(Shape):
    """((x - center) / width)^power, which is 1 at `center + width`. A negative width makes it face left.

    From there towards the center and beyond, it levels off at `ceiling` if it rises, and at 0 if it falls.
    """

    power: float = -1.0
    ceiling: float = 2.0

    name = "power law"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.ceiling >= 1:
            raise ValueError(f"ceiling must be a number from 1, not {self.ceiling!r}.")

    @property
    def _least(self) -> float:
        return max(self.ceiling ** (1 / self.power), 1e-300) if self.power < 0 else 0.0

    def at(self, x: Array) -> Array:
        return np.asarray(np.maximum(self._u(x), self._least) ** self.power)

    def as_text(self, u: str, syntax: Syntax) -> str:
        return syntax.power(syntax.call("maximum", f"{u},{syntax.number(self._least)}"), self.power)


@dataclass(frozen=True, eq=False)
class ShapeTerm(Term):
    column: int
    shape: Shape

    @property
    def size(self) -> int:
        return 1

    def fill(self, X: Array, out: Array) -> None:
        out[0] = self.shape.at(X[:, self.column])

    def title(self, syntax: Syntax) -> str:
        return syntax.titled(self.shape.name, [self.column])

    def labels(self, syntax: Syntax) -> list[str]:
        u = f"({syntax.shifted(self.column, self.shape.center)}/{syntax.number(self.shape.width)})"
        return [self.shape.as_text(u, syntax)]
