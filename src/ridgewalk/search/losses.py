"""An objective's loss as the acquisition sees it, given a normal prediction of the warped outcome.

`Loss` is the ordinary case, and `Distance` is that of a target value (Uhrenholt & Jensen 2019).
"""

from __future__ import annotations

import numpy as np
from scipy.special import logsumexp, ndtr

from ridgewalk.search.improvement import log_expected_improvement, log_probability_between
from ridgewalk.surrogate.warp import Warp

# The midpoints of five equal parts, over which the chance of a hit is averaged.
_SHARES = np.linspace(0.1, 0.9, 5)
# No distance counts as less than this many median gaps, so that an exact hit still ranks the next settings.
_NEAREST = 1e-9


class Loss:
    """Lower is better, and the loss is the warped outcome itself."""

    def __init__(self, warp: Warp) -> None:
        self._warp = warp

    def of(self, warped: np.ndarray) -> np.ndarray:
        """Return the losses of warped outcomes."""
        return warped

    def gap(self, losses: np.ndarray) -> np.ndarray:
        """Return losses on the outcome's own scale, in median gaps."""
        return self._warp.gap(losses)

    def image(self, gap: np.ndarray) -> np.ndarray:
        """Undo `gap`."""
        return self._warp.image(gap)

    def log_improvement(self, mean: np.ndarray, sd: np.ndarray, loss: np.ndarray | float) -> np.ndarray:
        """Return the log of the expected improvement on a loss."""
        return log_expected_improvement(mean, sd, loss)

    def chance(self, mean: np.ndarray, sd: np.ndarray, loss: float) -> np.ndarray:
        """Return the probability of a lower loss."""
        return np.asarray(ndtr((loss - mean) / sd))


class Distance(Loss):
    """The distance from a target. The outcome is modelled, as it is smooth where the distance has a kink."""

    def __init__(self, warp: Warp, target: float) -> None:
        super().__init__(warp)
        self._target = warp.gap(warp.forward(np.array(target)))

    def of(self, warped: np.ndarray) -> np.ndarray:
        return np.asarray(np.abs(self._warp.gap(warped) - self._target))

    def gap(self, losses: np.ndarray) -> np.ndarray:
        return losses

    def image(self, gap: np.ndarray) -> np.ndarray:
        return gap

    def _log_within(self, mean: np.ndarray, sd: np.ndarray, distance: np.ndarray | float) -> np.ndarray:
        low, high = (
            self._warp.image(self._target + sign * np.maximum(distance, _NEAREST)) for sign in (-1, 1)
        )
        return log_probability_between(mean, sd, low, high)

    def log_improvement(self, mean: np.ndarray, sd: np.ndarray, loss: np.ndarray | float) -> np.ndarray:
        # E[max(loss - D, 0)] is the integral of P(D < s) from 0 to loss, and that holds under any warp.
        chances = [self._log_within(mean, sd, share * loss) for share in _SHARES]
        return np.asarray(logsumexp(chances, axis=0) + np.log(np.maximum(loss, _NEAREST) / len(_SHARES)))

    def chance(self, mean: np.ndarray, sd: np.ndarray, loss: float) -> np.ndarray:
        return np.asarray(np.exp(self._log_within(mean, sd, loss)))
