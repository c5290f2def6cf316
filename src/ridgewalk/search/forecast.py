"""Learning-curve extrapolation: where stopped trials would have ended, for the answers of a study.

The pace is the median curve of the better complete trials, and u is the share of its gain that is still to
come. A trial's gap to the pace is modelled as a + b u + c u (1 - u) + roughness, so it would have ended at a.
Curves that are shifted, scaled or share a start have c = 0 and are forecast exactly; a slower one bends. The
sizes of b, c and the roughness beside a gap's own are those that make the study's curves likeliest.

The search uses a more optimistic projection, in stopping.py, since it must not give up on slow starters.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import softmax

from ridgewalk.search.stopping import MAX_CURVES, curve_of
from ridgewalk.trial import State, Trial

# Each curve is summarized by this many scores.
POINTS = 6
SLOPES, BENDS, ROUGHNESS = (0.01, 0.1, 0.5, 2.0), (0.01, 0.1, 0.5, 2.0), (1e-3, 0.01, 0.05, 0.2)
# If curves bend or are rough, the model says little: on real curves, between a tenth and twice a gap remains.
# In that case this share of a gap closes on average, with this standard deviation.
CLOSES, DEVIATION = 0.25, 0.4
# However regular a curve's start, its later steps were never seen, and may move it by this share of its gap.
UNSEEN = 0.15
# From this bend or this roughness on, most of that uncertainty applies.
BENT, ROUGH = 0.5, 0.05
# Stopped trials lie further from the best than complete ones, so their gaps drift this many times as far.
DRIFT = 3.0


@np.errstate(all="ignore")  # A forecast that is not finite is left out of the model.
def forecast(trials: Sequence[Trial], values: np.ndarray, sign: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the trials' final values, (n,), given their signed last values, and each one's deviation."""
    stopped = np.array([trial.state is State.STOPPED for trial in trials])
    followed = np.flatnonzero([bool(trial.steps) for trial in trials])
    # Without a curve to go by, a trial might have ended anywhere from its last score to the best.
    open_gaps = (values - values.min()) * stopped
    finals, deviations = np.where(stopped, values - CLOSES * open_gaps, values), DEVIATION * open_gaps
    cut = stopped[followed]
    if cut.all() or not cut.any():
        return finals, deviations
    curves = [_without_spikes(curve_of(trials[index]) * [[1], [sign]]) for index in followed.tolist()]
    pace = _Pace(
        [curve for curve, is_cut in zip(curves, cut, strict=True) if not is_cut], values[followed[~cut]]
    )
    u, gaps, known = (np.array(part) for part in zip(*map(pace.compare, curves), strict=True))
    ends, errors, misfit_share = _extrapolate(u, gaps, known, pace.noise)
    # A trial is not expected to lose what it has gained.
    last, to_come = gaps[:, -1], np.array([pace.to_come(curve[0, -1]) for curve in curves])
    ends = np.clip(ends, np.minimum(last, 0), last + to_come)
    # What the model cannot foresee, such as overfitting, shows in its errors on the complete trials.
    early = np.median([curve[0, -1] for curve, is_cut in zip(curves, cut, strict=True) if is_cut])
    before = [pace.compare(curve[:, : max(np.searchsorted(curve[0], early, "right"), 1)]) for curve in curves]
    u, gaps, known = (np.array(part) for part in zip(*before, strict=True))
    missed, expected, _ = _extrapolate(u, gaps, known, pace.noise)
    excess_squares = np.abs(missed - last)[~cut] ** 2 - (2 * expected[~cut]) ** 2 - (2 * pace.noise) ** 2
    drift = DRIFT * np.sqrt(max(np.quantile(excess_squares, 0.85, method="lower"), 0))
    share = np.hypot(DEVIATION * misfit_share, UNSEEN)
    errors = np.hypot(np.hypot(errors, drift), share * np.maximum(np.abs(ends), np.abs(last)))
    ends = pace.unit * ends * (1 - CLOSES * misfit_share)
    finals[followed[cut]] = pace.value + ends[cut]
    # A result in other units than the scores is unlikely to be proportional to them.
    deviations[followed[cut]] = np.hypot(pace.unit * errors, DEVIATION * min(abs(pace.unit - 1), 1) * ends)[
        cut
    ]
    # A few complete trials could hide their noise from a model, but their curves show it.
    deviations[followed[~cut]] = pace.unit * pace.noise / 2
    return finals, deviations


def _without_spikes(curve: np.ndarray) -> np.ndarray:
    """Return a curve, (2, steps), with a line across each score that is worse than the first and the next."""
    steps, scores = curve
    spikes = np.r_[False, scores[1:] > np.maximum(scores[0], np.r_[scores[2:], -np.inf][: len(scores) - 1])]
    spikes[-1] &= len(scores) > 2 and scores[-2] < scores[0]
    return np.array([steps, np.interp(steps, steps[~spikes], scores[~spikes])])


def _extrapolate(
    u: np.ndarray, gaps: np.ndarray, known: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return each gap at u = 0 and its deviation, (n,), and the share of model uncertainty that applies.

    The arguments are (n, POINTS), and `known` marks the points that are not repeats.
    """
    sizes = np.maximum(np.abs(gaps).max(axis=1), noise) + 1e-300
    scaled = gaps / sizes[:, None]
    features = np.stack([np.ones_like(u), u, u * (1 - u)], axis=-1) * known[..., None]
    gram, moments = features.transpose(0, 2, 1) @ features, np.einsum("npk,np->nk", features, scaled)
    # Large gaps say the most about stopped trials, but a few extreme ones should not dominate.
    weights = np.minimum(sizes / np.quantile(sizes, 0.85), 1)
    fits = []
    for slope, bend, roughness in product(SLOPES, BENDS, ROUGHNESS):
        prior, variances = np.array([4.0, slope, bend]) ** 2, roughness**2 + (noise / sizes) ** 2
        precision = gram / variances[:, None, None] + np.diag(1 / prior)
        covariance = np.linalg.inv(precision)
        mean = np.einsum("nkj,nj->nk", covariance, moments / variances[:, None])
        residuals = scaled * known - np.einsum("npk,nk->np", features, mean)
        misfit = np.sum(residuals**2, axis=1) / variances + np.sum(mean**2 / prior, axis=1)
        spread = np.linalg.slogdet(precision)[1] + np.log(prior).sum() + known.sum(axis=1) * np.log(variances)
        # Student's t with 4 degrees of freedom, so that no one curve decides.
        loss = weights @ (spread + (4 + known.sum(axis=1)) * np.log1p(misfit / 4)) / 2
        fits.append((loss, mean[:, 0], covariance[:, 0, 0], -np.expm1(-bend / BENT - roughness / ROUGH)))
    losses, means, variances, misfit_shares = map(np.array, zip(*fits, strict=True))
    shares = softmax(-losses)
    ends = shares @ means
    return (
        sizes * ends,
        sizes * np.sqrt(shares @ (variances + (means - ends) ** 2)),
        float(shares @ misfit_shares),
    )


class _Pace:
    """The median of the better half of some complete curves, each (2, steps), whose results are `finals`.

    `value` is the result that goes with it, `unit` what a result gains when a score gains 1, and `noise` the
    deviation of the noise on a score.
    """

    def __init__(self, curves: Sequence[np.ndarray], finals: np.ndarray) -> None:
        best = np.argsort(finals, kind="stable")[: min((len(curves) + 1) // 2, MAX_CURVES)].tolist()
        self._steps = np.unique(np.concatenate([curves[index][0] for index in best]))
        scores = np.array([np.interp(self._steps, *curves[index]) for index in best])
        self._mean, self.value = np.median(scores, axis=0), float(np.median(finals[best]))
        record = np.minimum.accumulate(self._mean)
        self._to_come = record - record[-1]
        # A result may be the last score, the best score, or something else altogether.
        spans = [
            np.ptp(np.quantile(one, [0.1, 0.9]))
            for one in (finals, [c[1, -1] for c in curves], [c[1].min() for c in curves])
        ]
        self.unit = float(
            min((spans[0] / span for span in spans[1:] if span), key=lambda r: abs(np.log(r)), default=1.0)
        )
        # Fourth differences leave little but the noise, of which their median size is 0.675·√70 deviations.
        late = np.abs(np.diff(scores[:, len(self._steps) // 3 :], 4))
        self.noise = float(np.median(late)) / 5.6 if late.size else 0.0

    def to_come(self, step: float) -> float:
        """Return what the pace has still to gain at a step."""
        return float(np.interp(step, self._steps, self._to_come))

    def compare(self, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return u and the gap at some of a curve's steps, more of them early, and which are not repeats."""
        picks = np.rint(np.geomspace(max(curve.shape[1] / 30, 1), curve.shape[1], POINTS)).astype(int) - 1
        steps, scores = curve[:, picks]
        u = np.interp(steps, self._steps, self._to_come) / (self._to_come[0] or 1)
        return u, scores - np.interp(steps, self._steps, self._mean), np.diff(picks, prepend=-1) > 0
