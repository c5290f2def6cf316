"""Curves that are nonlinear in their parameters: the law, the search for its best fit, and the estimator."""
