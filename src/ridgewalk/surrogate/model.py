"""The model of one outcome."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ridgewalk.surrogate import warp as warps
from ridgewalk.surrogate.kernel import Kernel
from ridgewalk.surrogate.process import Process
from ridgewalk.surrogate.warp import Warp

STEPS = 2


@dataclass(frozen=True)
class Model:
    x: np.ndarray
    categorical: np.ndarray
    warp: Warp
    process: Process
    thetas: list[list[float]]

    @classmethod
    def fit(cls, x: np.ndarray, categorical: np.ndarray, y: np.ndarray, start: list[list[float]] | None) -> Model:
        kernel = Kernel(x, categorical)
        if np.shape(start) != (len(warps.OFFSETS), len(kernel.prior_mean)):
            start = None
        fits = []
        for i, offset in enumerate(warps.OFFSETS):
            warp = Warp(y, offset)
            process = Process(kernel, np.array(start[i]) if start else kernel.prior_mean, warp.y)
            fits.append((warp, process.improved(STEPS if start else 8)))
        warp, process = min(fits, key=lambda fit: fit[1].loss - fit[0].log_jacobian)
        return cls(x, categorical, warp, process, [fit[1].theta.round(2).tolist() for fit in fits])

    def believing(self, x: np.ndarray) -> Process:
        if not len(x):
            return self.process
        y = np.concatenate([self.process.y, self.process.predict(x)[0]])
        return Process(Kernel(np.vstack([self.x, x]), self.categorical), self.process.theta, y)
