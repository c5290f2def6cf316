"""Every prior of AutoRegressor, in one table.

y is scaled to variance 1, and each term to a prior variance of v over the rows. log v is Gaussian, and the
terms of one kind share part of their deviation, so they learn from each other how large such effects are:
between one ridge penalty for all, and automatic relevance determination. A *cost* is -2 log of prior odds.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ridgewalk.regression.criteria import Hyperprior


@dataclass(frozen=True)
class Prior:
    total: float  # The median of the sum over all terms of the kind.
    shared_sd: float  # The standard deviation of the part of log v that the kind's terms share.
    own_sd: float
    cost: float = 0.0  # The cost of a model that has any term of the kind.
    summed: bool = True


PRIORS = {
    "line": Prior(0.5, 2.0, 1.5),
    "labels": Prior(0.3, 2.0, 2.0),
    "power": Prior(0.1, 2.0, 3.0),
    "product": Prior(0.1, 2.0, 2.0),
    "wave": Prior(0.3, 2.0, 2.0),
    "feature": Prior(0.3, 2.0, 2.0),
    "variant": Prior(0.3, 2.0, 2.0),
    "drift": Prior(0.03, 2.0, 2.0),
    "overtones": Prior(0.03, 2.0, 2.0),
    "spline": Prior(0.1, 3.0, 2.0, cost=1.0),
    "surface": Prior(0.5, 2.5, 0.0, cost=1.0),
    # The surface's 1 / width² along each standardized column, and the shape of its kernel.
    "relevance": Prior(0.3, 2.0, 2.5),
    "tail": Prior(1.0, 1.5, 0.0),
    "ease": Prior(3.0, 1.0, 2.0, summed=False),  # The factor by which a long tail's bend is eased.
}
TERM_COST = 2.0  # The cost of each term of a law, and again of each further degree of a power.
# The cost of each power or wave along a long tail, where it could fit just a few rows.
LONG_TAIL_COST = 8.0
FEATURE_COST = 7.0  # The cost of a step or a peak, besides that of choosing its place.
POWER_LAW_COST = 12.0  # The cost of a steep end.
LOOSE_POWER_COST = 10.0  # The cost of each degree, times the noise's share of the spread of y.
# The cost of a model that is not a law. Laws fit closely, so a law pays this times its unexplained share of
# y.
SHRUNK_COST = 4.0
LOG_COST = 12.0  # The cost of a logarithmic response.


@lru_cache(maxsize=64)
def hyperprior(kinds: tuple[str, ...]) -> Hyperprior:
    """Return the prior of θ: the log variance of the noise, and then one logarithm for each of `kinds`."""
    mean, precision = np.zeros(1 + len(kinds)), np.zeros((1 + len(kinds),) * 2)
    for kind in set(kinds):
        prior, own = PRIORS[kind], 1 + np.flatnonzero([kind == other for other in kinds])
        mean[own] = np.log(prior.total / (len(own) if prior.summed else 1))
        covariance = prior.shared_sd**2 + prior.own_sd**2 * np.eye(len(own))
        precision[np.ix_(own, own)] = np.linalg.inv(covariance)
    return Hyperprior(mean, precision, 2.0 * bool({"spline", "surface"} & set(kinds)))
