"""Least-squares regression on a basis: the bases, the solver, selection and the estimators."""

from ridgewalk.regression.auto import AutoRegressor
from ridgewalk.regression.basis_regressor import BasisRegressor
from ridgewalk.regression.columns import Column
from ridgewalk.regression.model import CollinearityWarning, Regressor
from ridgewalk.regression.saving import load_model

__all__ = ["AutoRegressor", "BasisRegressor", "CollinearityWarning", "Column", "Regressor", "load_model"]
