"""History in, next point out."""

from ridgewalk.search.proposer import Proposal, Proposer
from ridgewalk.search.stopping import StoppingRule
from ridgewalk.search.ucb import UCB

__all__ = ["UCB", "Proposal", "Proposer", "StoppingRule"]
