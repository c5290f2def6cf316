"""Where stopped trials would have ended, and how far off that may be, for the answers that a study gives.

A trial's gap is its score less that of the better complete trials at the same step. Where the study's curves
keep their gaps, a stopped trial keeps its own. The faster gaps are seen to change, the less is known: on real
curves, what remains of a gap ranges from a tenth to twice its size.

The search has a more hopeful projection of its own, in stopping.py, since it must not give up on slow
starters.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ridgewalk.search.stopping import MAX_CURVES
from ridgewalk.trial import State, Trial

# Where nothing is known, these shares of a gap: what closes on average, what follows its latest trend, and
# the deviation of what remains.
CLOSES, FOLLOWS, DEVIATION = 0.25, 0.35, 0.5
# A gap's future changes are this many times those seen, since curves that start alike often part later.
HASTE = 2.0
# Stopped trials lie further from the best than complete ones, so their gaps drift this many times as far.
DRIFT = 3.0


@np.errstate(all="ignore")  # A forecast that is not finite is left out of the model.
def forecast(trials: Sequence[Trial], values: np.ndarray, sign: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the trials' final values, (n,), given their signed last values, and each one's deviation."""
    stopped = np.array([trial.state is State.STOPPED for trial in trials])
    if not stopped.any():
        return values, np.zeros(len(values))
    followed = np.flatnonzero([bool(trial.steps) for trial in trials])
    complete = followed[~stopped[followed]]
    # Without a curve to go by, a trial might have ended anywhere from its last score to the best.
    gaps, ends, doubt = values - values.min(), np.full(len(values), values.min()), np.ones(len(values))
    trends, drift = np.zeros(len(values)), np.zeros(len(values))
    if len(complete):
        best = complete[
            np.argsort(values[complete], kind="stable")[: min((len(complete) + 1) // 2, MAX_CURVES)]
        ]
        pace = _Pace([trials[index] for index in best], values[best], sign)
        measured = np.array([pace.compare(trials[index]) for index in followed.tolist()]).T
        gaps[followed], trends[followed], change, behind, ahead = measured
        ends[followed] = pace.end
        doubt[followed] = -np.expm1(-HASTE * _rate(gaps[followed], change, behind, pace.noise) * ahead)
        drift[followed] = pace.drift(
            [trials[index] for index in complete[-MAX_CURVES:]], values[complete[-MAX_CURVES:]], ahead
        )
    open_gaps = np.where(stopped, doubt * gaps, 0.0)
    finals = np.where(stopped, ends + gaps + open_gaps * (FOLLOWS * trends - CLOSES), values)
    return finals, np.hypot(DEVIATION * open_gaps, DRIFT * drift * stopped)


def _rate(gaps: np.ndarray, changes: np.ndarray, spans: np.ndarray, noise: float) -> float:
    """Return by what share gaps have changed for each factor of e in the work done, noise aside."""
    sizes = np.abs(gaps) + np.abs(changes) / 2
    # Large gaps say the most, but a few wild ones should not say it all.
    units = np.where(spans > 0, np.hypot(sizes, np.quantile(sizes, 0.85)), np.inf)
    seen = np.sum((sizes / units * spans) ** 2)
    moved = np.sum((changes / units) ** 2 - 2 * (noise / units) ** 2)
    return float(np.sqrt(max(moved, 0) / seen)) if seen > 0 else 1.0


class _Pace:
    """The mean curve of some complete trials, its end, and the deviation of the noise on their scores."""

    def __init__(self, trials: Sequence[Trial], finals: np.ndarray, sign: float) -> None:
        own = [np.array(trial.steps).T for trial in trials]
        self._steps, self._sign = np.unique(np.concatenate([steps for steps, _ in own])), sign
        # The work is taken to have begun one interval before the first step.
        self._origin = self._steps[0] - (np.diff(self._steps[:2]).sum() or 1.0)
        curves = np.array([np.interp(self._steps, steps, sign * scores) for steps, scores in own])
        self._mean, self.end = curves.mean(axis=0), float(finals.mean())
        # Second differences leave little but the noise, of which their median size is 0.675·√6 deviations.
        bends = np.abs(np.diff(curves, 2))
        self.noise = float(np.median(bends[:, bends.shape[1] // 2 :])) / 1.65 if bends.size else 0.0

    def drift(self, trials: Sequence[Trial], finals: np.ndarray, ahead: np.ndarray) -> np.ndarray:
        """Return how far complete trials' gaps went on to move, noise aside, with so much work ahead."""
        curves = np.array([np.interp(self._steps, *np.array(trial.steps).T) for trial in trials])
        moves = np.abs(finals[:, None] - self.end - (self._sign * curves - self._mean))
        # The largest moves are those of the trials most like stopped ones, but for a few that blew up.
        usual = np.quantile(moves, 0.85, axis=0, method="lower")
        work = np.log(self._steps - self._origin)
        return np.asarray(
            np.interp(work[-1] - ahead, work, np.sqrt(np.maximum(usual**2 - 4 * self.noise**2, 0)))
        )

    def compare(self, trial: Trial) -> tuple[float, ...]:
        """Return a curve's gap, its trend and its change so far, and the work behind and ahead, as logs."""
        steps, scores = np.array([trial.steps[i] for i in (0, (len(trial.steps) - 1) // 2, -1)]).T
        first, middle, gap = self._sign * scores - np.interp(steps, self._steps, self._mean)
        work = np.log(np.clip([*steps, np.inf], self._steps[0], self._steps[-1]) - self._origin)
        trend = np.clip(np.nan_to_num((gap - middle) / gap / (work[2] - work[1])), -1, 1)
        return gap, trend, gap - first, work[2] - work[0], work[3] - work[2]
