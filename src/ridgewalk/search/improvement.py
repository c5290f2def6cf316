"""The log expected improvement of a normal prediction, and its log probability of meeting a limit.

With z = (target - mean) / sd, the expected improvement is sd · h(z), where h(z) = φ(z) + z Φ(z).
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import erfcx, log_ndtr


def log_expected_improvement(mean: np.ndarray, sd: np.ndarray, target: float | np.ndarray) -> np.ndarray:
    """Return log E[max(target - Y, 0)] for normal Y.

    Far from the target the improvement underflows and every point would tie; its log
    still ranks them (Ament et al. 2023, eq. 9).
    """
    z = (target - mean) / sd
    # Past 1e4 the bracket below, about 1/z², has lost half its digits, and z²/2 decides anyway.
    far = np.minimum(np.abs(z), 1e4)
    bracket = 1 / math.sqrt(2 * math.pi) - 0.5 * far * erfcx(far * math.sqrt(0.5))
    tail = np.log(bracket) - 0.5 * z * z
    # h(z) = z + h(-z) gives the upper half from the lower.
    return np.asarray(np.log(sd) + np.where(z > 0, np.log(np.abs(z) + np.exp(tail)), tail))


def log_probability_between(
    mean: np.ndarray, sd: np.ndarray, low: np.ndarray | float, high: np.ndarray | float
) -> np.ndarray:
    """Return log P(low <= Y <= high) for normal Y. Either bound may be infinite."""
    a, b = (low - mean) / sd, (high - mean) / sd
    # Mirror the interval into the lower tail, where log_ndtr keeps its digits.
    near, far = log_ndtr(np.minimum(b, -a)), log_ndtr(np.minimum(a, -b))
    return np.asarray(near + np.log(np.maximum(-np.expm1(far - near), 1e-12)))
