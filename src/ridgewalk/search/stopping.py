"""When to stop a trial early."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ridgewalk.trial import State, Trial


@dataclass(frozen=True, slots=True)
class StoppingRule:
    sign: float
    thresholds: dict[float, float]

    @classmethod
    def from_trials(cls, trials: Sequence[Trial], sign: float) -> StoppingRule:
        seen: dict[float, list[float]] = {}
        for trial in trials:
            if trial.state is State.COMPLETE:
                for step, value in trial.steps:
                    seen.setdefault(step, []).append(sign * value)
        return cls(sign, {step: float(np.median(values)) for step, values in seen.items() if len(values) >= 3})

    def should_stop(self, steps: Sequence[tuple[float, float]]) -> bool:
        step, value = steps[-1]
        return step in self.thresholds and self.sign * value > self.thresholds[step]
