"""The results of a related study, as they are stored."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ridgewalk.space.candidates import Table
from ridgewalk.space.parameter import Parameter


class Earlier(NamedTuple):
    """Two tables with a row for each result. The outcomes have the new study's names and directions."""

    settings: Table
    outcomes: Table

    def codes(self, parameters: dict[str, Parameter], which: np.ndarray) -> np.ndarray:
        """Return some results' codes, with NaN for a value that is absent or has no code."""
        rows = np.full((len(which), len(parameters)), np.nan)
        for position, (name, kind) in enumerate(parameters.items()):
            if name in self.settings.columns:
                numbers, labels = self.settings.columns[name]
                values = numbers[which].tolist()
                if labels is not None:  # pandas holds the choice None as an empty cell.
                    values = [labels[int(at)] if at == at else None for at in values]
                rows[:, position] = [kind.encode(value) for value in values]
        return rows
