"""History in, next point out."""

from ridgewalk.search.acquisition import UCB
from ridgewalk.search.proposer import Proposal, Proposer
from ridgewalk.search.stopping import StoppingRule

__all__ = ["UCB", "Proposal", "Proposer", "StoppingRule"]
