"""Output warps: increasing maps under which results look more like a draw from a Gaussian process.

A result's *gap* is how much worse it is than the best, and its *image* is its value after the warp. See
Snelson, Rasmussen & Ghahramani, Warped Gaussian Processes (2004).
"""

from __future__ import annotations

import numpy as np

# A gap is clipped at this many median gaps, beyond which a result only counts as very bad.
CEILING = 1e6


class Warp:
    """Maps results y, shape (n,), to `self.y`: their gap to the best, perhaps logged, and standardized.

    With an offset the map is log(gap + offset), the gap counted in median gaps. It spreads the good results
    apart and squeezes the bad.
    """

    def __init__(self, y: np.ndarray, offset: float | None) -> None:
        self._offset = offset
        self._best = y.min()
        halves = np.sort(y / 2 - self._best / 2)  # The whole gaps could overflow.
        halves = halves[halves > 0]
        self._half_unit = halves[(len(halves) - 1) // 2] if len(halves) else abs(self._best) * 1e-12 or 1e-12
        gap = self._gap(y)
        bent = self._bend(gap)
        self._scale = float(bent.std()) or 1.0
        self._shift = bent.mean()
        self.y = (bent - self._shift) / self._scale
        # Added to a log likelihood of self.y, it makes those of different warps comparable.
        self.log_jacobian = -len(y) * np.log(self._scale) - (np.log(gap + offset).sum() if offset else 0.0)

    def _gap(self, y: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.asarray(np.clip((y / 2 - self._best / 2) / self._half_unit, -CEILING, CEILING))

    def _bend(self, gap: np.ndarray) -> np.ndarray:
        if self._offset is None:
            return gap
        # Below the best, the warp continues as a line, so that every value has an image.
        return np.asarray(np.log1p(np.maximum(gap, 0) / self._offset) + np.minimum(gap, 0) / self._offset)

    def forward(self, y: np.ndarray) -> np.ndarray:
        """Return the images of any values. Infinite ones stay infinite."""
        return np.where(np.isinf(y), y, self.image(self._gap(y)))

    def image(self, gap: np.ndarray) -> np.ndarray:
        """Return the images of gaps, which exist even where the values behind them would overflow."""
        return np.asarray((self._bend(gap) - self._shift) / self._scale)

    def gap(self, z: np.ndarray) -> np.ndarray:
        """Return how much worse than the best the values behind images z are, in median gaps."""
        bent = z * self._scale + self._shift
        if self._offset is None:
            return np.asarray(bent)
        top = np.log1p(CEILING / self._offset)
        return np.asarray(self._offset * (np.expm1(np.clip(bent, 0, top)) + np.minimum(bent, 0)))


class RangeWarp:
    """A warp for predictions, which bends only within the range of the results y, shape (n,).

    With u as the share of that range, a positive offset gives log(u + offset), and a negative one its mirror
    image, for results that level off at their worst. Outside the range it goes on as a line, since undoing a
    log there would blow up a mere extrapolation. The images of y have mean 0 and variance 1.
    """

    def __init__(self, y: np.ndarray, offset: float | None) -> None:
        half_range = y.max() / 2 - y.min() / 2 or abs(y[0]) * 1e-12 or 1e-12  # The whole could overflow.
        self._sign = -1.0 if offset and offset < 0 else 1.0
        self._origin = y.min() if self._sign > 0 else y.max()
        # With so large an offset, the warp is linear to rounding.
        self._half_range, self._offset = self._sign * half_range, abs(offset or 1e17)
        self._shift, self._scale = 0.0, 1.0
        bent = self.forward(y)
        self._shift, self._scale = bent.mean(), bent.std() or 1 / self._offset

    def _share(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            u = (y / 2 - self._origin / 2) / self._half_range
        return u, np.clip(u, 0, 1)

    @np.errstate(over="ignore")
    def forward(self, y: np.ndarray) -> np.ndarray:
        """Return the images of values."""
        u, inside = self._share(y)
        bent = np.log1p(inside / self._offset) + (u - inside) / (self._offset + inside)
        return np.asarray((self._sign * bent - self._shift) / self._scale)

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """Return the log of the derivative of `forward`."""
        bend = self._scale * (self._offset + self._share(y)[1])
        return np.asarray(-np.log(2 * bend) - np.log(abs(self._half_range)))

    @np.errstate(over="ignore")
    def inverse(self, z: np.ndarray) -> np.ndarray:
        """Return the values behind images."""
        bent = self._sign * (z * self._scale + self._shift)
        within = np.clip(bent, 0, np.log1p(1 / self._offset))
        inside = self._offset * np.expm1(within)
        u = inside + (bent - within) * (self._offset + inside)
        return np.asarray(2 * (u * self._half_range + self._origin / 2))
