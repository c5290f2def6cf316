import numpy as np
import pytest

import ridgewalk as rw
from ridgewalk.space import Space
from ridgewalk.surrogate.ensemble import GENERAL, fit, kernel_of
from ridgewalk.surrogate.kernel import Covariance


def test_the_doubt_of_a_difference_is_that_of_the_joint_posterior():
    x = np.random.default_rng(0).random((14, 2))
    kernel = kernel_of(x[:12], Space({"a": rw.Real(0, 1), "b": rw.Real(0, 1)}).inputs)
    process = fit(kernel, np.sin(6 * x[:12, 0]), GENERAL, 2, 3)
    joint = Covariance(kernel.at(x), process.theta).matrix
    posterior = np.linalg.inv(np.linalg.inv(joint)[12:, 12:]) - process.covariance.noise * np.eye(2)

    *means, doubt = process.compare(kernel.embed(x[12:13]), kernel.embed(x[13:]))

    assert np.ravel(means) == pytest.approx(process.predict(x[12:])[0])
    assert doubt**2 == pytest.approx([1, -1] @ posterior @ [1, -1], rel=1e-6)
