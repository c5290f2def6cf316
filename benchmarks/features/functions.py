"""Standard test functions, each on the unit cube."""

import numpy as np

BRANIN_BEST, HARTMANN_BEST = 0.397887, -3.86278
_HARTMANN_WIDTHS = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
_HARTMANN_CENTRES = 1e-4 * np.array(
    [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
)


def branin(a, b):
    x, y = 15 * a - 5, 15 * b
    valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def hartmann(x):
    """Hartmann's function of three inputs."""
    distances = np.sum(_HARTMANN_WIDTHS * (x - _HARTMANN_CENTRES) ** 2, axis=1)
    return float(-np.exp(-distances) @ [1.0, 1.2, 3.0, 3.2])


def bowl(x, bottom):
    return float(np.sum((x - bottom) ** 2))


def rosenbrock(x, bottom):
    """Rosenbrock's curved valley, moved so that its lowest point, 0, is at `bottom`."""
    z = 1 + 4 * (x - bottom)
    return float(np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2))
