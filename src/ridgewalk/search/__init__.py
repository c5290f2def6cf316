"""Bayesian optimization: from a history of trials to the next setting.

A *row* holds a setting's codes, shape (d,), with NaN for an inactive parameter. Outcomes are signed so that
lower is better, and a higher *score* marks a more promising setting.
"""

from ridgewalk.search.proposer import Proposal, Proposer
from ridgewalk.search.stopping import StoppingRule
from ridgewalk.search.ucb import UCB

__all__ = ["UCB", "Proposal", "Proposer", "StoppingRule"]
