import moocore
import mpmath
import numpy as np
import pytest

from ridgewalk.search.hypervolume import MARGIN, HypervolumeImprovement, open_boxes
from ridgewalk.search.improvement import log_expected_improvement, log_probability_between
from ridgewalk.search.losses import Loss
from ridgewalk.surrogate.warp import Warp


@pytest.mark.parametrize("z", [-3000, -40, -5, -0.5, 0, 0.5, 5, 40, 1e6])
def test_log_expected_improvement_matches_mpmath(z):
    with mpmath.workdps(60):
        expected = float(mpmath.log(2 * (mpmath.npdf(z) + z * mpmath.ncdf(z))))

    assert log_expected_improvement(np.array([1.0]), np.array([2.0]), 1 + 2 * z) == pytest.approx(
        expected, 1e-12
    )


@pytest.mark.parametrize(("low", "high"), [(-1, 2), (30, 31), (-31, -30), (-np.inf, -50), (50, np.inf)])
def test_log_probability_between_matches_mpmath(low, high):
    with mpmath.workdps(1000):
        expected = float(mpmath.log(mpmath.ncdf(high) - mpmath.ncdf(low)))

    assert log_probability_between(np.zeros(1), np.ones(1), low, high) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("objectives", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_open_boxes_cover_each_undominated_cell_once(objectives, seed):
    front = moocore.filter_dominated(np.random.default_rng(seed).random((12, objectives)))
    ranks = 1 + front.argsort(axis=0).argsort(axis=0)
    cells = np.indices([len(front) + 1] * objectives).reshape(objectives, -1).T[:, None] + 0.5

    low, high = open_boxes(ranks)

    covered = ((low < cells) & (cells < high)).all(axis=2).sum(axis=1)
    assert (covered == ~(ranks < cells).all(axis=2).any(axis=1)).all()


@pytest.mark.parametrize("objectives", [2, 3])
def test_expected_volume_gain_matches_simulation(objectives):
    rng = np.random.default_rng(5)
    values = rng.integers(8, size=(15, objectives)).astype(float)  # With ties.
    warps = [Warp(column, None) for column in values.T]
    gaps = np.column_stack([warp.gap(warp.y) for warp in warps])
    front = moocore.filter_dominated(gaps)
    reference = front.max(axis=0) + MARGIN * np.maximum(np.ptp(front, axis=0), 1)
    draws = np.column_stack([warp.gap(rng.normal(-2.0, 0.6, 4000)) for warp in warps])
    volumes = [moocore.hypervolume(np.vstack([front, draw]), ref=reference) for draw in draws]
    gains = np.array(volumes) - moocore.hypervolume(front, ref=reference)

    gain = HypervolumeImprovement(
        np.column_stack([warp.y for warp in warps]), [*map(Loss, warps)], np.full(objectives, np.inf)
    )

    ours = np.exp(gain.log_expected([(np.array([-2.0]), np.array([0.6]))] * objectives))
    assert ours == pytest.approx(gains.mean(), abs=4 * gains.std() / np.sqrt(len(gains)))
