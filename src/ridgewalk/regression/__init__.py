"""Least-squares regression: the bases, the solver, selection, nonlinear curves and the estimators."""

from ridgewalk.regression.auto.regressor import AutoRegressor
from ridgewalk.regression.basis_regressor import BasisRegressor
from ridgewalk.regression.columns import Column
from ridgewalk.regression.curve.regressor import CurveRegressor
from ridgewalk.regression.loading import load_model
from ridgewalk.regression.model import CollinearityWarning, Regressor

__all__ = [
    "AutoRegressor",
    "BasisRegressor",
    "CollinearityWarning",
    "Column",
    "CurveRegressor",
    "Regressor",
    "load_model",
]
