import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.kernel import Covariance, Kernel
from ridgewalk.surrogate.prior import Prior
from ridgewalk.surrogate.process import GaussianProcess

TRENDS = "constant", "linear", "bowl", "squares", "products", "waves", "levels"
MIXED = np.array([False, True, False, False, True])


def mixed_points(rng, count, levels=3):
    return np.where(MIXED, rng.integers(levels, size=(count, 5)), rng.random((count, 5)))


@pytest.fixture
def process():
    rng = np.random.default_rng(3)
    x = mixed_points(rng, 30)
    y = np.sin(4 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.05 * rng.normal(size=30)
    kernel = Kernel(x, Inputs(MIXED))
    hyperprior = Prior().over(kernel, 5)
    return GaussianProcess(
        kernel, hyperprior, hyperprior.mean + 0.3 * rng.normal(size=len(hyperprior.mean)), y
    )


@pytest.mark.parametrize("noise", [1e-6, 0.3])
def test_mean_variance_and_likelihood_match_scikit_learn(noise):
    rng = np.random.default_rng(7)
    x, y, new = rng.random((25, 3)), rng.normal(size=25), rng.random((40, 3))
    lengths, kernel = np.array([0.3, 0.8, 2.0]), Kernel(x, Inputs(np.zeros(3, bool)))
    oracle = GaussianProcessRegressor(1.7 * Matern(lengths, nu=2.5), alpha=noise, optimizer=None).fit(x, y)
    theta = np.log([*lengths, 1.7, *[1e-300] * len(TRENDS), noise])

    ours = GaussianProcess(kernel, Prior().over(kernel, 3)._replace(mean=theta), theta, y)

    # A condition number below 1e7 leaves about nine digits.
    assert_allclose(ours.predict(new), oracle.predict(new, return_std=True), rtol=1e-7)
    assert ours.loss + 12.5 * math.log(2 * math.pi) == pytest.approx(-oracle.log_marginal_likelihood_value_)


def covariance_by_definition(a, b, theta):
    lengths, variance = np.exp(theta[:5]), dict(zip(["matern", *TRENDS], np.exp(theta[5:-1]), strict=True))
    r = math.sqrt(5 * np.sum((np.where(MIXED, a != b, a - b) / lengths) ** 2))
    u, v = a[~MIXED], b[~MIXED]
    first, second = (
        [np.sqrt(2 * n + 1) * np.array([float(mpmath.legendre(n, 2 * t - 1)) for t in w]) for w in (u, v)]
        for n in (1, 2)
    )
    linear = first[0] * first[1]
    terms = {
        "matern": (1 + r + r * r / 3) * math.exp(-r),
        "constant": 1,
        "linear": linear.mean(),
        "bowl": second[0].sum() * second[1].sum() / 3,
        "squares": (second[0] * second[1]).mean(),
        "products": (linear * np.roll(linear, 1)).mean(),
        "waves": sum(
            (3 / k) ** 2 * np.mean(np.cos(k * np.pi * u) * np.cos(k * np.pi * v)) for k in range(3, 7)
        ),
        "levels": np.mean(a[MIXED] == b[MIXED]),
    }
    return sum(variance[name] * term for name, term in terms.items())


def test_covariance_follows_its_definition_for_seen_and_unseen_levels(process):
    x, theta = process.kernel.x, process.theta
    new = mixed_points(np.random.default_rng(1), 6, levels=5)

    cross, variance = Covariance(process.kernel, theta).cross(new)

    assert_allclose(cross, [[covariance_by_definition(a, b, theta) for b in x] for a in new], atol=1e-12)
    assert_allclose(variance, [covariance_by_definition(a, a, theta) for a in new])


def loss_at(process, theta):
    return GaussianProcess(process.kernel, process.hyperprior, theta, process.y).loss


def test_gradient_matches_finite_differences(process):
    steps = 1e-5 * np.eye(len(process.theta))
    expected = [
        (loss_at(process, process.theta + h) - loss_at(process, process.theta - h)) / 2e-5 for h in steps
    ]

    assert_allclose(process.gradient_and_hessian()[0], expected, atol=1e-6)


def test_main_effects_and_descriptors_have_the_gradient_and_variance_of_their_matrix():
    rng = np.random.default_rng(5)
    inputs = Inputs(MIXED, {4: rng.normal(size=(5, 2))})
    x, new = mixed_points(rng, 20), mixed_points(rng, 6, levels=5)
    kernel = Kernel(x, inputs, main_effects=True)
    hyperprior = Prior().over(kernel, 5)
    process = GaussianProcess(kernel, hyperprior, hyperprior.mean, rng.normal(size=20))
    steps = 1e-5 * np.eye(len(process.theta))
    expected = [
        (loss_at(process, hyperprior.mean + h) - loss_at(process, hyperprior.mean - h)) / 2e-5 for h in steps
    ]
    whole = Covariance(kernel.at(np.vstack([x, new])), hyperprior.mean)

    cross, variance = process.covariance.cross(new)

    assert_allclose(process.gradient_and_hessian()[0], expected, atol=1e-5)
    assert_allclose(cross, whole.matrix[20:, :20], atol=1e-12)
    assert_allclose(variance, whole.matrix.diagonal()[20:] - whole.noise)


def test_newton_steps_reach_the_optimum_that_scipy_finds(process):
    best = minimize(lambda theta: loss_at(process, theta), process.theta, method="L-BFGS-B").fun

    assert process.loss > best + 5
    assert process.improved(15).loss < best + 0.3


def test_a_fantasy_keeps_the_mean_and_removes_the_doubt(process):
    new = mixed_points(np.random.default_rng(2), 12, levels=4)
    mean, sd = process.predict(new)

    believed_mean, believed_sd = process.with_fantasies(new[:3]).predict(new)

    assert_allclose(believed_mean, mean, atol=1e-9)
    assert (believed_sd <= sd + 1e-12).all()
    assert (believed_sd[:3] <= math.sqrt(process.covariance.noise)).all()


def test_identical_points_without_noise_still_factor():
    kernel = Kernel(np.full((20, 1), 0.3), Inputs(np.zeros(1, bool)))
    hyperprior = Prior().over(kernel, 1)
    theta = np.append(hyperprior.mean[:-1], -60.0)

    process = GaussianProcess(kernel, hyperprior, theta, np.ones(20))

    assert process.predict(np.array([[0.3]]))[0] == pytest.approx(1, abs=1e-3)


def test_a_prior_mean_is_taken_off_the_values_and_put_back(process):
    def slope(x):
        return 3 * x[:, 0]

    new, y = mixed_points(np.random.default_rng(2), 5), process.y + slope(process.kernel.x)
    shifted = GaussianProcess(process.kernel, process.hyperprior, process.theta, y, slope).improved(3)

    assert_allclose(shifted.with_fantasies(new[:1]).mean(new), process.improved(3).mean(new) + slope(new))
