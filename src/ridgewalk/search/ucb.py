"""The annealed upper confidence bound (UCB; Srinivas et al. 2010), for those who want the textbook rule."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral

RANDOM_STARTS = 2


@dataclass(frozen=True, slots=True)
class UCB:
    """The annealed upper confidence bound: two random trials, then the best mean + k·sd.

    k = 1 + 5·exp(-3t / horizon) at the t-th trial after those two, so the search explores
    first and exploits later. The default search usually needs fewer trials.

    Parameters
    ----------
    horizon
        How many trials you plan to run after the first two.
    """

    horizon: int

    def __post_init__(self) -> None:
        if not isinstance(self.horizon, Integral) or isinstance(self.horizon, bool) or self.horizon < 1:
            raise ValueError(
                f"UCB needs a whole number of trials, 1 or more, as horizon, not {self.horizon!r}."
            )
        object.__setattr__(self, "horizon", int(self.horizon))

    def weight(self, t: int) -> float:
        """Return k, the weight of the standard deviation, at step t from 0."""
        return 1 + 5 * math.exp(-3 * t / self.horizon)
