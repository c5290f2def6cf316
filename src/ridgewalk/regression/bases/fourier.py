"""The Fourier basis: sin(2πkx / period) and cos(2πkx / period), for the harmonics k = 1, 2, ..."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ridgewalk.regression.bases.base import Basis, Layout, Term, middle_and_half
from ridgewalk.regression.columns import Column
from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array, Pair
from ridgewalk.regression.settings import finite_array, is_auto, is_count, is_positive, require
from ridgewalk.regression.syntax import Syntax

MOST_AUTO_HARMONICS = 12
_LEAST_POWER = 0.05  # A harmonic's weaker phase must have this share of its stronger one's power at the rows.


@dataclass(repr=False, eq=False)
class Fourier(Basis):
    """A repeating shape in each column: sin and cos of 2πkx / period, for k = 1 to `harmonics`.

    The scaled penalty is Σ k² (aₖ² + bₖ²). Beyond the data the shape repeats for ever.

    `columns`, `strength` and `reach` are as for `Linear`.

    Parameters
    ----------
    harmonics : int or "auto"
        How many multiples of the base frequency to fit.
    period : float or "auto"
        In the units of the column; days for a date. "auto" finds one for each column.
    drift : bool
        Multiplies each wave by x, measured from the middle of its range. Added to a plain Fourier of
        the same period, this lets the shape grow or change along x.
    nyquist : float, optional
        One of the evenly spaced x, where the last harmonic has two of them in each cycle. They cannot see
        its phase, so it keeps only the cosine that peaks at this x. "auto" harmonics set it too.
    """

    harmonics: int | Literal["auto"] = "auto"
    period: float | Literal["auto"] = "auto"
    drift: bool = field(default=False, kw_only=True)
    nyquist: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        harmonics, period, nyquist = self.harmonics, self.period, self.nyquist
        valid = is_auto(harmonics) or is_count(harmonics, 1)
        require(valid, "harmonics", harmonics, '"auto" or a whole number from 1')
        valid = is_auto(period) or is_positive(period)
        require(valid, "period", period, '"auto" or a positive number (days for dates)')
        require(nyquist is None or not finite_array(nyquist).ndim, "nyquist", nyquist, "one x or None")

    def count(self, columns: Sequence[Column]) -> int:
        return 2 * int(self.harmonics) * len(columns)

    def choices(self, columns: Sequence[int], data: Data) -> dict[str, Any]:
        if not is_auto(self.harmonics):
            return {}
        most = MOST_AUTO_HARMONICS
        for column in () if is_auto(self.period) else columns:
            # On a grid, harmonics above the Nyquist frequency are aliases: they equal lower ones at the rows,
            # and differ between them.
            steps = np.diff(np.unique(data.column(column)))
            ratios = steps / np.median(steps) if len(steps) else np.zeros(1)
            if np.abs(ratios - ratios.round().clip(1)).max() < 0.1:
                most = min(most, int(0.515 * float(self.period) / np.median(steps)) or most)
        return {"harmonics": list(range(1, most + 1))}

    def without_alias(self, x: Array) -> "Fourier":
        """Return the basis without a last function that is zero at every x, which the data cannot fix."""
        last = FourierTerm(0, float(self.period) / int(self.harmonics), 1, x.min()).values(x[:, None])
        least, most = np.linalg.eigvalsh(last @ last.T)
        aliased = least < _LEAST_POWER * most and np.ptp(x) > float(self.period)
        return replace(self, nyquist=float(x.min()) if aliased else None)

    def unstreamable(self) -> str | None:
        return "drift=False" if self.drift else "period= a number" if is_auto(self.period) else None

    def bind(self, columns: Sequence[int], layout: Layout) -> list[Term]:
        period, harmonics = float(self.period), int(self.harmonics)
        terms: list[Term] = []
        for column in columns:
            low, high = layout.ranges.low[column], layout.ranges.high[column]
            # Whole periods are subtracted from a column far from zero, so that its phase keeps its digits.
            origin = period * round(low / period) if abs(low) > 1_000 * period else 0.0
            middle, half = map(float, middle_and_half(low, high)) if self.drift else (0.0, 0.0)
            terms.append(FourierTerm(column, period, harmonics, origin, middle, half, self.nyquist))
        return terms


@dataclass(frozen=True, eq=False)
class FourierTerm(Term):
    """The sine and then the cosine of each harmonic, times (x - middle) / half unless half is 0."""

    column: int
    period: float
    harmonics: int
    origin: float = 0.0
    middle: float = 0.0
    half: float = 0.0
    crest: float | None = None  # Where the last harmonic peaks, if it is a lone cosine.

    @property
    def size(self) -> int:
        return 2 * self.harmonics - (self.crest is not None)

    def fill(self, X: Array, out: Array) -> None:
        turns = (X[:, self.column] - self.origin) / self.period
        angle = math.tau * (turns - np.rint(turns))
        wave = first = np.cos(angle) + 1j * np.sin(angle)
        for k in range(self.size // 2):
            out[2 * k], out[2 * k + 1] = wave.imag, wave.real
            wave = wave * first
        if self.crest is not None:
            out[-1] = np.cos(math.tau * self.harmonics / self.period * (X[:, self.column] - self.crest))
        if self.half:
            out *= (X[:, self.column] - self.middle) / self.half

    def to_user(self, weights: Array) -> Pair:
        return weights[0] * 0, weights / (self.half or 1.0)

    def raw_penalty(self) -> Array:
        return np.full(self.size, (self.half or 1.0) ** -2)

    def penalty(self) -> Array:
        return np.repeat(np.arange(1.0, self.harmonics + 1) ** 2, 2)[: self.size]

    def title(self, syntax: Syntax) -> str:
        return syntax.titled(f"{'drift' if self.half else 'wave'} of period {self.period:.6g}", [self.column])

    def labels(self, syntax: Syntax) -> list[str]:
        x = syntax.shifted(self.column, self.origin)
        lead = f"{syntax.shifted(self.column, self.middle)}*" if self.half else ""
        waves = [(wave, k, x) for k in range(1, self.size // 2 + 1) for wave in ("sin", "cos")]
        if self.crest is not None:
            waves.append(("cos", self.harmonics, syntax.shifted(self.column, self.crest)))
        return [
            lead + syntax.call(wave, f"{syntax.number(math.tau * k / self.period)}*{text}")
            for wave, k, text in waves
        ]
