import numpy as np
import pytest

from ridgewalk.integrations import portfolio
from ridgewalk.integrations.portfolio import choose, greedy, posterior_draws

# Twelve settings on a line, and tasks whose best settings lie all along it.
PLACES = np.linspace(0, 1, 12)
REGRETS = 8 * (PLACES[:, None] - np.linspace(0, 1, 40)) ** 2


def test_greedy_takes_the_best_on_average_and_then_what_complements_it():
    regrets = np.array([[1, 1, 1], [1, 1, 1.1], [0, 0, 9], [9, 9, 0]])
    assert greedy(regrets, 9) == [0, 2, 3, 1]
    assert greedy(regrets, 1, taken=[2]) == [3]


def test_draws_match_a_normal_distribution_conditioned_by_hand(monkeypatch):
    monkeypatch.setattr(portfolio, "SHRINKAGE", 0.0)
    monkeypatch.setattr(portfolio, "SCALES", np.array([2.0]))
    regrets = np.random.default_rng(0).random((5, 30))
    draws = posterior_draws(regrets, {1: 0.7, 3: 0.9})

    # The two scores are two standard deviations apart, so at this scale their regrets differ by 1.
    less_best = np.eye(5) - np.eye(5)[3]
    mean = less_best @ regrets.mean(axis=1)
    covariance = less_best @ (np.cov(regrets, bias=True) + portfolio.NOISE * np.eye(5)) @ less_best.T
    slope = covariance[1] / covariance[1, 1]
    # These are four standard errors of the draws.
    np.testing.assert_allclose(draws.mean(axis=1), mean + slope * (1 - mean[1]), atol=0.03)
    np.testing.assert_allclose(np.cov(draws), covariance - np.outer(slope, covariance[1]), atol=0.02)


@pytest.mark.parametrize("best", range(12))
def test_five_choices_find_the_best_of_twelve_in_any_units(best):
    def chosen(level, scale):
        tried = {}
        for _ in range(5):
            [row] = choose(REGRETS, tried, 1)
            tried[row] = level - scale * (PLACES[row] - PLACES[best] + 0.01) ** 2
        return list(tried)

    assert best in chosen(0, 1) and chosen(0, 1) == chosen(-1e9, 1e7) == chosen(0, 1e-12)


@pytest.mark.parametrize("scores", [(None, None), (None, 1.0), (1.0, 1.0), (-np.inf, 0.0)])
def test_failures_and_ties_leave_every_other_setting_to_choose(scores):
    assert sorted(choose(REGRETS, dict(enumerate(scores)), 20)) == list(range(2, 12))
