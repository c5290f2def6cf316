"""The bases. Each file holds what the user writes (a Basis) and what it becomes on data (a Term)."""

from ridgewalk.regression.bases.base import Basis, Sum, Term
from ridgewalk.regression.bases.fourier import Fourier
from ridgewalk.regression.bases.functions import Functions
from ridgewalk.regression.bases.gaussian import Gaussian
from ridgewalk.regression.bases.interaction import Interaction
from ridgewalk.regression.bases.linear import Linear
from ridgewalk.regression.bases.polynomial import Polynomial
from ridgewalk.regression.bases.shapes import Peak, PowerLaw, Step
from ridgewalk.regression.bases.spline import Spline

__all__ = [
    "Basis",
    "Fourier",
    "Functions",
    "Gaussian",
    "Interaction",
    "Linear",
    "Peak",
    "Polynomial",
    "PowerLaw",
    "Spline",
    "Step",
    "Sum",
    "Term",
]
