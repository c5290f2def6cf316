"""AutoRegressor: the search for a basis and its penalties."""

from ridgewalk.regression.auto.regressor import AutoRegressor

__all__ = ["AutoRegressor"]
