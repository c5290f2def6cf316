"""AutoRegressor: the search for a generalized additive model (GAM) and its penalties."""

from ridgewalk.regression.auto.regressor import AutoRegressor

__all__ = ["AutoRegressor"]
