"""Least squares that chooses its own basis."""

from typing import Any, Self

from ridgewalk.regression.bases import Spline
from ridgewalk.regression.columns import as_table
from ridgewalk.regression.data import read_data
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.model import Regressor


class AutoRegressor(Regressor):
    """Least squares that chooses its bases and penalties from the data."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, yerr: Any = None) -> Self:
        """Choose a model and fit it. The arguments are those of `BasisRegressor.fit`."""
        table = as_table(X)
        data = read_data(table, y, sample_weight, yerr)
        self._keep(fit_basis(Spline(12), data, Options(None)), table)
        return self
