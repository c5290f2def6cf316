import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate import model
from ridgewalk.surrogate.classifier import Classifier
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.warp import Warp

PLANE = Inputs(np.zeros(2, bool))


@pytest.mark.parametrize("offset", model.OFFSETS)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=12))
def test_any_results_warp_to_finite_numbers_in_the_same_order(offset, values):
    warp = Warp(np.sort(values), offset)

    assert np.isfinite([*warp.y, warp.log_jacobian]).all()
    assert (np.diff(warp.y) >= 0).all()


@pytest.mark.parametrize("offset", model.OFFSETS)
def test_a_warp_can_be_undone_even_beyond_the_results(offset):
    warp = Warp(np.array([3.0, 3.5, 4.0, 9.0, 50.0]), offset)
    values = np.array([-2.0, 3.0, 3.2, 40.0, 900.0])

    assert_allclose(3 + warp.gap(warp.forward(values)), values)  # The best is 3, and the median gap 1.


def test_jacobians_differ_between_warps_as_their_slopes_do():
    y = np.array([3.0, 3.5, 4.0, 9.0, 50.0])
    warps = [Warp(y, offset) for offset in model.OFFSETS]
    slopes = [np.log((warp.forward(y + 1e-7) - warp.forward(y)) / 1e-7).sum() for warp in warps]

    assert_allclose(np.diff([warp.log_jacobian for warp in warps]), np.diff(slopes), atol=1e-4)


def fit(function, count=40, **options):
    x = np.random.default_rng(0).random((count, 2))
    return model.fit(Kernel(x, PLANE), function(x), model.experts(), active=2, **options)


@pytest.mark.parametrize(
    ("function", "tolerance"),
    [
        (lambda x: (x[:, 0] - 0.3) ** 2 + 40 * (x[:, 0] - x[:, 1]) ** 2, 1e-3),
        (lambda x: np.exp(3 * np.sin(3 * x[:, 0]) + 4 * x[:, 1]), 0.05),
    ],
    ids=["quadratic", "exponential"],
)
def test_the_chosen_expert_predicts_new_points(function, tolerance):
    warp, process, _ = fit(function)
    new = np.random.default_rng(1).uniform(0.1, 0.9, (50, 2))

    best, unit = warp._best, 2 * warp._half_unit
    assert np.median(np.abs((best + unit * warp.gap(process.mean(new))) / function(new) - 1)) < tolerance


@pytest.mark.parametrize("start", [[[1.0, 2.0]], [[1], [2, 3]], "text", {"a": 1}, 7])
def test_thetas_from_another_space_are_ignored(start):
    assert fit(lambda x: x[:, 0], start=start).thetas == fit(lambda x: x[:, 0]).thetas


def test_classifier_finds_a_failing_half_plane():
    x = np.random.default_rng(0).random((60, 2))
    classifier = Classifier(Kernel(x, PLANE), x.sum(axis=1) < 1.1, 2)

    safe, failing = np.exp(classifier.log_chance(np.array([[0.45, 0.45], [0.7, 0.7]])))

    assert safe > 0.9
    assert failing < 0.1


def test_classifier_takes_a_lone_failure_among_successes_for_a_stray():
    x = np.random.default_rng(0).random((40, 2))
    x[0] = 0.5
    classifier = Classifier(Kernel(x, PLANE), np.arange(40) > 0, 2)

    assert np.exp(classifier.log_chance(x[:1] + 0.01)) > 0.9
