"""AutoRegressor: the search for a generalized additive model (GAM) and its penalties."""
