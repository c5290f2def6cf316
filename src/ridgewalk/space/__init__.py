"""Parameters, and their encoding as rows of numbers."""

from ridgewalk.space.choice import Choice
from ridgewalk.space.ordered import Int, Ordinal, Real
from ridgewalk.space.parameter import Parameter
from ridgewalk.space.space import Space

__all__ = ["Choice", "Int", "Ordinal", "Parameter", "Real", "Space"]
