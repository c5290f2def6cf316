"""Pictures of a study or a fitted model.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes.
"""

from ridgewalk.report.plot.learning import curves
from ridgewalk.report.plot.models import alpha_path, effects, fit, residuals
from ridgewalk.report.plot.surfaces import contour, slices
from ridgewalk.report.plot.trials import importance, pareto, progress

__all__ = [
    "alpha_path",
    "contour",
    "curves",
    "effects",
    "fit",
    "importance",
    "pareto",
    "progress",
    "residuals",
    "slices",
]
