"""The forecast of paused trials."""

import numpy as np
import pytest
from scipy.stats import norm, rankdata
from sklearn.gaussian_process.kernels import Matern

from ridgewalk.search import ladder
from ridgewalk.search.ladder import RankModel
from ridgewalk.space.inputs import Inputs

INPUTS = Inputs(np.zeros(1, dtype=bool))


def hidden_ends(x, scores, known):
    """Return the model, and its forecasts from the first rung of all but the first `known` trials."""
    seen, rows = scores.copy(), np.arange(known, len(x))
    seen[known:, 1:] = np.nan
    model = RankModel(INPUTS, x, seen)
    return model, *model.forecast(rows, np.zeros_like(rows))


def test_rho_is_that_of_generalized_least_squares():
    rng = np.random.default_rng(0)
    x, scores = rng.random((20, 1)), rng.normal(size=(20, 3)).cumsum(axis=1)
    z = norm.ppf((rankdata(scores, axis=0) - 0.5) / 20)
    smooth = ladder.SMOOTH * Matern(ladder.LENGTH / 2, nu=2.5)(x)
    covariance = np.kron(1 + np.eye(2), smooth) + (1 - 2 * ladder.SMOOTH) * np.eye(40)
    a, b = z[:, :2].T.ravel(), z[:, 1:].T.ravel()
    weighted, prior = np.linalg.solve(ladder.UNEXPLAINED * covariance, a), ladder.RHO_SD**-2
    expected = (weighted @ b + prior * ladder.RHO) / (weighted @ a + prior)
    assert RankModel(INPUTS, x, scores).rho == pytest.approx(expected)


def test_the_forecast_follows_any_increasing_map_and_learns_of_late_bloomers():
    rng = np.random.default_rng(0)
    x, early = rng.random((100, 1)), np.r_[rng.normal(size=60), rng.uniform(-1.5, 1.5, 40)]
    # In the second case, the early score alone would leave 0.65 of the spread.
    for truth, tolerance in ((np.exp(early), 0.1), (early - 3 * x[:, 0], 0.35)):
        _, expected, _ = hidden_ends(x, np.c_[early, truth], 60)
        assert np.std(expected - truth[60:]) < tolerance * np.std(truth)


@pytest.mark.parametrize("rho", [0.3, 0.9])
def test_the_draws_cover_the_ends_of_autoregressive_curves(rho):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(500, 4))
    for rung in range(1, 4):
        scores[:, rung] = rho * scores[:, rung - 1] + np.sqrt(1 - rho**2) * scores[:, rung]
    model, _, draws = hidden_ends(rng.random((500, 1)), scores, 60)
    low, high = np.quantile(draws, [0.1, 0.9], axis=1)
    assert model.rho == pytest.approx(rho, abs=0.12)
    assert 0.7 < np.mean((low < scores[60:, -1]) & (scores[60:, -1] < high)) < 0.95
