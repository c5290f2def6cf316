"""The model behind a study's answers: several Gaussian processes, averaged by how well they predict.

x is (n, d) inputs and y is (n,) results. A search crowds its trials around the best one, so the marginal
likelihood favours whatever fits that crowd, while a user asks about the whole space. The members' weights and
the scale of their uncertainty therefore come from leave-one-out predictions, in which each result is weighted
by the volume around it (importance-weighted cross-validation: Sugiyama, Krauledat & Müller 2007).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr, ndtri, softmax, stdtrit

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.kernel import Embedding, Kernel, Move
from ridgewalk.surrogate.model import MANY_INPUTS, QUADRATIC, SPARSE
from ridgewalk.surrogate.prior import Prior
from ridgewalk.surrogate.process import GaussianProcess
from ridgewalk.surrogate.warp import RangeWarp

# The search must act on few results, but this prior lets the data decide whether there is noise. Wider priors
# on lengths and main effects would let a few results decide that a parameter does not matter.
GENERAL = Prior(
    length=(0.0, 0.7), category_length=(0.7, 1.0), descriptor_length=(0.0, 1.5), main_effect=(-3.0, 1.2),
    matern=(-1.0, 2.0), constant=(0.0, 1.0), waves=(-11.0, 1.0), noise=(-5.0, 3.0),
)  # fmt: skip
EXACT = replace(QUADRATIC, main_effect=(-16.0, 2.0), noise=(-12.0, 3.0))
# Among many inputs, the other members would spread the effect of a few over all.
FEW_MATTER = replace(SPARSE, length=(2.5, 1.5), main_effect=EXACT.main_effect, noise=GENERAL.noise)
OFFSETS = None, 0.3, 0.03, -0.3
STEPS = 20
# Hyperparameters are fitted to an even sample of at most this many results.
SAMPLE = 150
# Past this many inputs, the trials could not tell their main effects apart.
MAX_MAIN_EFFECTS = 32
# A result's volume is this power of the distance to its nearest neighbour, as if three inputs mattered.
VOLUME_POWER = 3
# Leave-one-out scores are optimistic, because a member's hyperparameters have seen every result. Together
# they therefore count as only this many predictions.
VOTES = 1.5
# In a local ensemble, each trial's score counts as this many predictions.
LOCAL_VOTE = 0.5
# Far from the trials the model's form is uncertain, so errors follow Student's t with this many degrees of
# freedom.
FAR_DOF = 3
# The prior of a member's error scale equals this many predictions, each off by this many standard deviations.
PRIOR_ERRORS, PRIOR_SCALE = 3, 1.3
# A search avoids bad settings, so a surprise in an unexplored region is more often bad than good. There, the
# worse side of an interval is longer by this share.
SKEW = 1.5
# The effect of a value that no trial had, in standard deviations of the results.
UNTRIED = 0.5
_Z = float(ndtri(0.975))
_NODES, _NODE_WEIGHTS = np.array([-1, 0, 1]) * 3**0.5, np.array([1, 4, 1]) / 6


def kernel_of(x: np.ndarray, inputs: Inputs) -> Kernel:
    """Return the kernel that members use at these points."""
    return Kernel(x, inputs, main_effects=len(inputs.ordered) <= MAX_MAIN_EFFECTS)


def fit(kernel: Kernel, z: np.ndarray, prior: Prior, active: float, steps: int) -> GaussianProcess:
    """Return the process of warped results z."""
    hyperprior = prior.over(kernel, active)
    if len(z) <= SAMPLE:
        return GaussianProcess(kernel, hyperprior, hyperprior.mean, z).improved(steps)
    some = np.linspace(0, len(z) - 1, SAMPLE).astype(int)
    sampled = GaussianProcess(kernel.at(kernel.x[some]), hyperprior, hyperprior.mean, z[some])
    return GaussianProcess(kernel, hyperprior, sampled.improved(steps).theta, z)


class _Normal(NamedTuple):
    """A prediction on the warped scale, and the share of a result's variance there that is noise."""

    warp: RangeWarp
    mean: np.ndarray
    sd: np.ndarray
    noisy: np.ndarray


class _Member:
    """One warp and prior, with the scale of its errors and its weighted leave-one-out log score."""

    def __init__(
        self, warp: RangeWarp, process: GaussianProcess, y: np.ndarray, weights: np.ndarray, local: bool
    ) -> None:
        self.warp, self.process = warp, process
        mean, sd = process.left_out()
        squares = ((process.y - mean) / sd) ** 2
        variance = (weights @ squares + PRIOR_ERRORS * PRIOR_SCALE**2) / (weights.sum() + PRIOR_ERRORS)
        self._scale = max(variance, 1.0) ** 0.5
        # Student's t with 4 degrees of freedom, so that no one result decides.
        log_density = -2.5 * np.log1p(squares / (4 * self._scale**2)) - np.log(sd * self._scale)
        self.score = float(weights @ (log_density + warp.log_slope(y)))
        dof = max(len(y) - process.kernel.x.shape[1], FAR_DOF)
        # The best of many estimates is biased (the winner's curse), so a recommendation always gets heavy
        # tails.
        self._near_quantile = stdtrit(FAR_DOF if local else dof, 0.975)

    def expected(self, latent: np.ndarray) -> np.ndarray:
        """Return the mean of repeated measurements, by Gauss-Hermite quadrature through the inverse warp."""
        noise = self.process.covariance.noise**0.5 * _NODES
        return np.asarray(self.warp.inverse(latent[..., None] + noise) @ _NODE_WEIGHTS)

    def normal(self, points: Embedding, untried: np.ndarray, *, tails: bool) -> _Normal:
        """Return the prediction as a normal that matches its body or, with `tails`, its 95% interval."""
        mean, sd = self.process.predict(points)
        noisy = self.process.covariance.noise / (self.process.covariance.noise + sd**2)
        if tails:
            quantile = noisy * self._near_quantile + (1 - noisy) * stdtrit(FAR_DOF, 0.975)
            # Both factors allow for a misspecified model: one from its observed errors, and one a priori.
            sd *= np.maximum(self._scale, quantile / _Z)
        sd = np.hypot(sd, UNTRIED * untried)
        return _Normal(self.warp, self.warp.forward(self.expected(mean)), sd, noisy)


class Ensemble:
    """The average of a few processes. `spread` is how much worse than the best a typical result is.

    `biases`, (n,), is the standard deviation of an error that the results may share, as forecasts do. A
    `local` ensemble answers questions about the best trials, so it weights all results equally. Each method
    takes inputs, (m, d), and a mask of those that hold a value which no trial had, (m,).
    """

    def __init__(
        self, x: np.ndarray, inputs: Inputs, y: np.ndarray, biases: np.ndarray, active: float, local: bool
    ) -> None:
        self._kernel = kernel = kernel_of(x, inputs)
        distances = cdist(kernel.points.coordinates, kernel.points.coordinates)
        # The copies of one setting share its volume.
        copies = (distances == 0).sum(axis=1)
        volume = (
            np.where(distances > 0, distances, distances.max() or 1).min(axis=1) ** VOLUME_POWER / copies
            + 1e-9
        )
        volume = np.ones(len(y)) if local else volume
        weights = volume * volume.sum() / (volume @ volume)  # They sum to the effective number of results.
        gaps = y / 2 - y.min() / 2
        worse = gaps > 0
        self.spread = 2 * _weighted_median(gaps[worse], weights[worse]) if worse.any() else 0.0
        members = []
        priors = [EXACT, FEW_MATTER] if len(inputs) > MANY_INPUTS else [EXACT]
        for offset, prior in [
            *((offset, GENERAL) for offset in _offsets(gaps, local)),
            *((None, p) for p in priors),
        ]:
            warp = RangeWarp(y, offset)
            process = fit(kernel, warp.forward(y), prior, active, STEPS)
            members.append(_Member(warp, process, y, weights, local))
        # Biases do not average out, so they are interpolated to a new point in the same way as the results.
        plain = members[0].process
        self._biases = (
            GaussianProcess(kernel, plain.hyperprior, plain.theta, biases) if biases.any() else None
        )
        shares = softmax(
            [member.score * (LOCAL_VOTE if local else VOTES / weights.sum()) for member in members]
        )
        self._skew = 0.0 if local else SKEW
        # A member of less weight than this could move no end of an interval.
        self._members = [member for member, share in zip(members, shares, strict=True) if share > 0.01]
        self._shares = shares[shares > 0.01] / shares[shares > 0.01].sum()

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Return the expected value, shape (m,)."""
        points = self._kernel.embed(x)
        return np.asarray(self._shares @ [m.expected(m.process.mean(points)) for m in self._members])

    def half_changes_from(self, x: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from other points to half the root mean square change from x to them, (m,).

        The whole change could overflow.
        """
        start = self._kernel.embed(x)
        members = [(m, m.process.mean(start), m.process.changes_from(start)) for m in self._members]
        at_start = self._shares @ [member.expected(before) / 2 for member, before, _ in members]

        def half_change(other: np.ndarray) -> np.ndarray:
            move, ends, uncertainties = Move.between(start, self._kernel.embed(other)), [], []
            for member, before, change in members:
                mean, sd = change(move)
                ends.append(member.expected(before + mean) / 2)
                low, high = member.warp.inverse(before + (mean + np.outer([-1, 1], sd)) / 2)
                uncertainties.append(np.abs(high / 2 - low / 2))
            return np.asarray(np.hypot(self._shares @ ends - at_start, self._shares @ uncertainties))

        return half_change

    def _normals(self, x: np.ndarray, untried: np.ndarray, *, tails: bool) -> list[_Normal]:
        points = self._kernel.embed(x)
        return [member.normal(points, untried, tails=tails) for member in self._members]

    @np.errstate(over="ignore", invalid="ignore")  # An end may lie beyond the largest float.
    def interval(self, x: np.ndarray, untried: np.ndarray) -> np.ndarray:
        """Return the expected value and the ends of a 95% interval for it, shape (3, m)."""
        normals, levels = self._normals(x, untried, tails=True), np.array([[0.025], [0.975]])
        centre = self._shares @ [warp.inverse(mean) for warp, mean, _, _ in normals]
        # A quantile of the mixture lies between those of its members.
        own = [warp.inverse(mean + sd * ndtri(levels)) for warp, mean, sd, _ in normals]
        below, above = np.min(own, axis=0), np.max(own, axis=0)
        for _ in range(20):
            middle = below / 2 + above / 2
            chances = [ndtr((warp.forward(middle) - mean) / sd) for warp, mean, sd, _ in normals]
            too_low = np.tensordot(self._shares, chances, 1) < levels
            below, above = np.where(too_low, middle, below), np.where(too_low, above, middle)
        bias = 0.0 if self._biases is None else _Z * self._biases.mean(x)
        far = 1 - self._shares @ [normal.noisy for normal in normals]
        down, up = np.maximum(centre - below[0], 0), np.maximum(above[1] - centre, 0) * (1 + far * self._skew)
        return np.array([centre, centre - np.hypot(down, bias), centre + np.hypot(up, bias)])

    def draws(self, x: np.ndarray, untried: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spaced quantiles of the outcome, (m, count), and the noise's share of variance."""
        normals = self._normals(x, untried, tails=False)
        counts = np.diff(np.rint(np.cumsum(np.r_[0, self._shares]) * count)).astype(int)
        values = [
            warp.inverse(mean[:, None] + sd[:, None] * ndtri((np.arange(own) + 0.5) / max(own, 1)))
            for (warp, mean, sd, _), own in zip(normals, counts, strict=True)
        ]
        return np.hstack(values), self._shares @ [noisy for *_, noisy in normals]


def _offsets(gaps: np.ndarray, local: bool) -> list[float | None]:
    """Return the warps to try, with stronger ones where the worst results dwarf those that matter."""
    worse = gaps[gaps > 0] / (gaps.max() or 1)
    if not len(worse):
        return [None]
    if local:
        return [None, 0.3, *(max(share * np.median(worse), 1e-300) for share in (0.5, 0.05))]
    most = np.quantile(worse, 0.8)
    return [*OFFSETS, max(most, 1e-300)] if most < 0.1 * 0.03 else list(OFFSETS)


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
