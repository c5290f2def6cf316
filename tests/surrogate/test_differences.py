import numpy as np
import pytest

from ridgewalk.space.inputs import Inputs
from ridgewalk.surrogate.ensemble import GENERAL, fit, kernel_of
from ridgewalk.surrogate.kernel import Covariance, Move


@pytest.mark.parametrize("moved", [[0], [2], [3], [0, 1, 2, 3]])
def test_a_change_has_the_mean_and_deviation_of_the_joint_posterior(moved):
    rng = np.random.default_rng(0)
    x = np.c_[rng.random((14, 2)), np.arange(14) % 3, np.arange(14) % 4]
    x[13] = np.where(np.isin(range(4), moved), x[13], x[12])
    kernel = kernel_of(x[:12], Inputs(np.arange(4) > 1, {3: rng.normal(size=(4, 2))}))
    process = fit(kernel, np.sin(6 * x[:12, 0]) + x[:12, 2], GENERAL, 4, 3)
    joint = Covariance(kernel.at(x), process.theta).matrix
    posterior = np.linalg.inv(np.linalg.inv(joint)[12:, 12:]) - process.covariance.noise * np.eye(2)

    start, end = kernel.embed(x[12:13]), kernel.embed(x[13:])
    mean, sd = process.changes_from(start)(Move.between(start, end))

    assert mean == pytest.approx(np.diff(process.predict(x[12:])[0]))
    assert sd**2 == pytest.approx([1, -1] @ posterior @ [1, -1], rel=1e-6)
