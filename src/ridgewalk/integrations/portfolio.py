"""Which of a family's learned settings to try next, given the scores of those tried.

R[i, t] is the regret of setting i on learning task t: how far it fell short of the best there. A new task's
scores are a - b·r, with an unknown level a and scale b, and regrets r that are normal with the mean and the
covariance of R's columns. Differences from the best score so far remove a, and b has a flat prior on its log.
The conditioning is that of a Gaussian process (Rasmussen & Williams, section 2.2).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ridgewalk.surrogate.threads import one_blas_thread

# A few dozen tasks understate how a new one can differ. So this share of the variance of a difference comes
# from the distance between the two settings' regrets, and each score has this variance of its own.
SHRINKAGE, NOISE = 0.25, 0.03
# The values of b, in standard deviations of the scores so far.
SCALES = np.geomspace(0.1, 5, 7)
DRAWS = 4000


def greedy(regrets: np.ndarray, count: int, taken: Sequence[int] = ()) -> list[int]:
    """Return rows not yet taken, each the one that most lowers the mean over columns of the lowest regret."""
    chosen = list(taken)
    for _ in range(min(count, len(regrets) - len(taken))):
        means = np.minimum(regrets, regrets[chosen].min(axis=0, initial=np.inf)).mean(axis=1)
        means[chosen] = np.inf
        chosen.append(int(means.argmin()))
    return chosen[len(taken) :]


def posterior_draws(regrets: np.ndarray, scores: Mapping[int, float]) -> np.ndarray:
    """Return draws of each setting's regret less that of the best so far, shape (settings, DRAWS)."""
    best, *seen = sorted(scores, key=lambda row: -scores[row])
    observed = np.array([scores[best] - scores[row] for row in seen])
    observed = observed / (np.std([0, *observed]) or 1)
    centred = regrets - regrets.mean(axis=0)
    distances = cdist(centred, centred) / np.sqrt(regrets.shape[1])
    means = centred.mean(axis=1)
    variogram = (1 - SHRINKAGE) * (distances**2 - (means[:, None] - means) ** 2) + SHRINKAGE * distances
    variogram += 2 * NOISE * (1 - np.eye(len(regrets)))
    mean, covariance = means - means[best], (variogram[best] + variogram[best, :, None] - variogram) / 2

    precision = np.linalg.inv(covariance[np.ix_(seen, seen)])
    residuals = observed[:, None] / SCALES - mean[seen, None]
    # Equal scores say nothing of the scale.
    log_jacobian = -len(seen) * np.log(SCALES) * observed.any()
    weights = softmax(log_jacobian - np.sum(residuals * (precision @ residuals), axis=0) / 2)

    rng = np.random.default_rng(0)
    prior = rng.multivariate_normal(np.zeros(len(regrets)), covariance, DRAWS, method="eigh").T
    # Matheron's rule turns draws of the prior into draws of the posterior.
    misses = residuals[:, rng.choice(len(SCALES), DRAWS, p=weights)] - prior[seen]
    return np.asarray(mean[:, None] + prior + covariance[:, seen] @ precision @ misses)


@one_blas_thread()
def choose(regrets: np.ndarray, tried: Mapping[int, float | None], count: int) -> list[int]:
    """Return the rows with the highest joint expected improvement. A row that failed has the score None."""
    scores = {row: score for row, score in tried.items() if score is not None and np.isfinite(score)}
    return greedy(posterior_draws(regrets, scores) if scores else regrets, count, list(tried))
