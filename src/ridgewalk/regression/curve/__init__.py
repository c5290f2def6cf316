"""Curves that are nonlinear in their parameters: the search for a law's best fit, and the estimator."""
