"""The model that answers a user's questions: unbiased, fitted in full, and in the outcome's own units."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from scipy.special import stdtrit

from ridgewalk.errors import NoResult
from ridgewalk.search.evidence import Evidence, bounded
from ridgewalk.search.improvement import log_expected_improvement
from ridgewalk.search.proposer import Proposer
from ridgewalk.search.region import mean_active, model_inputs
from ridgewalk.search.strays import strays
from ridgewalk.surrogate import model
from ridgewalk.surrogate.kernel import Kernel

FEWEST_RESULTS, MAX_RESULTS = 3, 400
STEPS = 20
# Among more than twice this many results, the experts are first fitted to an even sample of this many.
SAMPLE = 80
# Unlike the search, which must move on few results, this fit lets the data say whether there is noise
# and whether a parameter matters at all.
NOISE, LENGTH_SD = (-4.0, 3.0), 1.2
# The interval also has to cover the doubt about the hyperparameters, which a single fit leaves out.
WIDENING = 1.15
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(15)
_CHUNK = 2_000


@lru_cache(maxsize=8)  # A report asks many questions of one history.
def _fitted(x: bytes, y: bytes, categorical: bytes, active: float) -> model.Model:
    kinds = np.frombuffer(categorical, dtype=bool)
    inputs, values = np.frombuffer(x).reshape(-1, len(kinds)), np.frombuffer(y)
    *general, quadratic = model.experts()
    panel = [
        model.Expert(offset, replace(prior, noise=NOISE, length=(prior.length[0], LENGTH_SD)))
        for offset, prior, _ in general
    ]
    fit = partial(model.fit, panel=[*panel, quadratic], active=active)
    if len(values) <= 2 * SAMPLE:
        return fit(Kernel(inputs, kinds), values, steps=STEPS)
    some = np.linspace(0, len(values) - 1, SAMPLE).astype(int)
    start = fit(Kernel(inputs[some], kinds), values[some], steps=STEPS).thetas
    # One step on all results shows which expert leads, and only that one is fitted to the end.
    leader = fit(Kernel(inputs, kinds), values, start=start, steps=1)
    return leader._replace(process=leader.process.improved(STEPS))


class Estimate:
    """One outcome's model. Its "gaps" say how much worse than the best result, in the median result's gap.

    A `robust` one leaves out stray results, whose peaks would outweigh all that the others show.
    """

    def __init__(self, proposer: Proposer, evidence: Evidence, outcome: str, *, robust: bool = False) -> None:
        self._space, self._sign = proposer.space, proposer.goal.orientation(outcome)
        values = evidence.values[:, proposer.goal.outcomes.index(outcome)]
        known = np.flatnonzero(np.isfinite(values))
        if len(known) < FEWEST_RESULTS:
            raise NoResult(
                f"A model needs {FEWEST_RESULTS} results, and there are {len(known)}. Run more trials first."
            )
        if robust:
            inputs = model_inputs(self._space, evidence.rows[known])
            known = known[~strays(inputs, self._space.categorical, values[known])]
        self.results = known[bounded(len(known), MAX_RESULTS)]
        rows, y = evidence.rows[self.results], values[self.results]
        self.varies = bool(y.min() < y.max())
        x, kinds = model_inputs(self._space, rows), self._space.categorical
        self._warp, self._process, _ = _fitted(x.tobytes(), y.tobytes(), kinds.tobytes(), mean_active(rows))

    def _chunks(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.array_split(model_inputs(self._space, rows), 1 + len(rows) // _CHUNK)

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([np.array(self._process.predict(chunk)) for chunk in self._chunks(rows)])

    def _gap(self, latent: np.ndarray) -> np.ndarray:
        """Return the mean gap of repeated measurements, which a warp sets apart from the median."""
        noise = np.sqrt(self._process.covariance.noise) * _NODES
        return np.asarray(self._warp.gap(latent[..., None] + noise) @ _WEIGHTS / _WEIGHTS.sum())

    def gaps(self, rows: np.ndarray) -> np.ndarray:
        """Return the predicted gap at rows of codes, no worse than the worst result."""
        latent = np.concatenate([self._process.mean(chunk) for chunk in self._chunks(rows)])
        # Undoing a log warp would blow up a mere extrapolation.
        return self._warp.gap(np.minimum(latent, self._process.y.max()))

    def worst_gaps(self, rows: np.ndarray) -> np.ndarray:
        """Return the gap at rows of codes that the truth is unlikely to exceed."""
        mean, sd = self._predict(rows)
        return self._warp.gap(mean + 2 * sd)

    def expected_gain(self, rows: np.ndarray) -> float:
        """Return about the most by which one of these rows is expected to beat the best result, as a gap."""
        best = self._process.y.min()
        mean, sd = self._predict(rows)
        gain = np.exp(log_expected_improvement(mean, sd, best).max())
        return float(-self._warp.gap(best - gain))

    def gap_of(self, values: np.ndarray) -> np.ndarray:
        """Return the gaps of values as the evidence holds them."""
        return self._warp.gap(self._warp.forward(values))

    def interval(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the outcome's expected value at rows of codes, and the ends of a 95% interval for it."""
        mean, sd = self._predict(rows)
        half = WIDENING * stdtrit(max(len(self.results) - len(self._space), 2), 0.975) * sd
        centre, *ends = self._sign * self._warp.value(self._gap(np.array([mean, mean - half, mean + half])))
        return centre, np.minimum(*ends), np.maximum(*ends)
