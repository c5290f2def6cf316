"""Output warps."""

from __future__ import annotations

import numpy as np

OFFSETS = (None, 1.0, 0.1, 0.01)
PESSIMISM = 1.0


class Warp:
    def __init__(self, y: np.ndarray, offset: float | None) -> None:
        self._offset = offset
        self._magnitude = float(np.abs(y).max()) or 1.0
        y = y / self._magnitude
        self._best = y.min()
        gaps = np.sort(y - self._best)
        gaps = gaps[gaps > 0]
        self._spread = max(gaps[(len(gaps) - 1) // 2], 1e-100) if len(gaps) else 1.0
        bent, slope = self._bend((y - self._best) / self._spread)
        self._scale = float(bent.std()) or 1.0
        self._shift = bent.mean() + PESSIMISM * self._scale
        self.y = (bent - self._shift) / self._scale
        self.log_jacobian = float(np.log(slope / self._scale).sum())

    def _bend(self, gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._offset is None:
            return gap, np.ones_like(gap)
        above = np.maximum(gap, 0) + self._offset
        return np.log(above / self._offset) + np.minimum(gap, 0) / self._offset, 1 / above

    def forward(self, y: np.ndarray) -> np.ndarray:
        return (self._bend((y / self._magnitude - self._best) / self._spread)[0] - self._shift) / self._scale

    def backward(self, z: np.ndarray) -> np.ndarray:
        gap = z * self._scale + self._shift
        if self._offset is not None:
            gap = self._offset * (np.expm1(np.clip(gap, 0, 300)) + np.minimum(gap, 0))
        return np.asarray((gap * self._spread + self._best) * self._magnitude)
