"""Finding the period of a repeating pattern, by least-squares spectral analysis (Vaníček, 1971).

u is x scaled to [-½, ½], so a frequency counts cycles over the range. A periodogram proposes a frequency,
Gauss-Newton refines it, and BIC chooses the number of harmonics. A *gain* is the fall in deviance less that
complexity penalty.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len, rfft

from ridgewalk.regression.bases.fourier import MOST_AUTO_HARMONICS, FourierTerm
from ridgewalk.regression.extended import Array, symmetric_pinv
from ridgewalk.regression.solver.factor import triangle

_MOST_CYCLES = 50_000
_OVERSAMPLING = 5
_BINS_PER_CYCLE = 8
_NEWTON_STEPS = 12
_LEAST_NOVELTY = 0.3


@dataclass(frozen=True)
class Period:
    """A period, the number of harmonics that it needs, and its gain."""

    length: float
    harmonics: int
    gain: float


class PeriodSearch:
    """Looks for periodic functions of x that explain the residuals of y after some other functions.

    `others` (n, q) is an orthonormal basis of those functions; it and Y are already multiplied by
    `root`, the square root of the weights. Frequencies are in cycles over the range of x.
    """

    def __init__(self, x: Array, Y: Array, root: Array, others: Array) -> None:
        self.span = float(np.ptp(x))
        self.u = (x - x.min()) / self.span - 0.5
        self.root, self.others = root, others
        left = self._residualized(Y)
        self.left = left / np.maximum(np.linalg.norm(left, axis=0), np.finfo(float).tiny)
        self.dof = len(x) - others.shape[1]
        # On an even grid this is a multiple of ½. Rounding it keeps the result independent of units.
        nyquist = round(0.5 / float(np.median(np.diff(np.unique(self.u)))), 2)
        self.highest = min(nyquist, 2.0 * len(x), _MOST_CYCLES)

    def best(self, fewest_cycles: float, harmonics: int | None = None) -> Period:
        """Return the likeliest period, with a given number of harmonics or the best number."""
        peak = self._polish(self._peak(fewest_cycles), 1, fewest_cycles, steps=2)
        # The strongest line may be a higher harmonic of the true period.
        lower = [peak / k for k in (2, 3) if peak / k >= fewest_cycles and self.is_new(self.span * k / peak)]
        whole = self._fitted([peak, *lower], fewest_cycles, harmonics)
        if harmonics or whole.harmonics == 1:
            return whole
        # Any two periods are nearly harmonics of a third, so one periodic shape must beat two separate ones.
        gains = self._gains(self._unexplained(peak, whole.harmonics))
        unbroken = 1 + int(np.argmin(np.append(np.diff(gains) > 0, False)))
        orders = {1, unbroken} - ({whole.harmonics} if self.span / whole.length > 0.75 * peak else set())
        firsts = [self._fitted([peak], fewest_cycles, order) for order in sorted(orders)]
        pairs = [(first.gain + self._gain_after(first, fewest_cycles), first) for first in firsts]
        return max([(whole.gain, whole), *pairs], key=lambda pair: pair[0])[1]

    def is_new(self, period: float) -> bool:
        """Whether a sine of this period lies well outside the span of the other functions."""
        waves = self._waves(self.span / period, 1)
        return bool((self._residualized(waves) ** 2).sum() > _LEAST_NOVELTY * (waves**2).sum())

    def _gain_after(self, first: Period, fewest_cycles: float) -> float:
        """Return the gain of a second wave beside the first."""
        waves = self._residualized(self._waves(self.span / first.length, first.harmonics))
        rest = PeriodSearch(self.u, self.left, self.root, np.hstack([self.others, orthonormal(waves)]))
        return rest._fitted([rest._peak(fewest_cycles)], fewest_cycles, None).gain

    def _fitted(self, starts: list[float], fewest_cycles: float, harmonics: int | None) -> Period:
        """Polish the best of some frequencies."""
        trials = [(*self._order(cycles, harmonics), cycles) for cycles in starts]
        _, order, cycles = max(trials, key=lambda trial: trial[0])
        cycles = self._polish(cycles, order, fewest_cycles)
        gain, better = self._order(cycles, harmonics)
        if better != order:
            cycles = self._polish(cycles, better, fewest_cycles)
        return Period(self.span / cycles, better, gain)

    def polished(self, period: float, harmonics: int) -> float:
        """Return the best period near one found before."""
        return self.span / self._polish(self.span / period, harmonics, 0.5)

    def sine_gain(self, fewest_cycles: float) -> float:
        """Return the gain of a plain sine at the strongest line."""
        return float(self._gains(self._unexplained(self._peak(fewest_cycles), 1))[0])

    def strength(self, period: float, harmonics: int) -> float:
        """Return the χ² of a wave: what it explains, over the variance that it leaves."""
        left = self._unexplained(self.span / period, harmonics)[-1]
        return float(self.dof * (1 / np.maximum(left, 1e-12) - 1).clip(0).sum())

    def _residualized(self, values: Array) -> Array:
        known = self.others @ (self.others.T @ values)
        return np.asarray(np.subtract(values, known, out=known))

    def _peak(self, fewest_cycles: float) -> float:
        """Return the strongest line of the periodogram, by an FFT of the rows dropped into fine bins."""
        bins = int(_BINS_PER_CYCLE * max(self.highest, 16))
        length = next_fast_len(_OVERSAMPLING * bins, real=True)
        where = np.rint((self.u + 0.5) * bins + 1e-6).astype(int)
        power = sum(np.abs(rfft(np.bincount(where, y * self.root), length)) ** 2 for y in self.left.T)
        cycles = np.arange(length // 2 + 1) * bins / length
        allowed = (cycles >= fewest_cycles) & (cycles <= self.highest)
        return float(max(cycles[np.argmax(power * allowed)], fewest_cycles))

    def _waves(self, cycles: float, harmonics: int) -> Array:
        return (FourierTerm(0, 1 / cycles, harmonics).values(self.u[:, None]) * self.root).T

    def _order(self, cycles: float, harmonics: int | None) -> tuple[float, int]:
        """Return the gain and the number of harmonics that has the most."""
        room = min(MOST_AUTO_HARMONICS, int(1.03 * self.highest / cycles), self.dof // 6)
        most = harmonics or max(room, 1)
        gains = self._gains(self._unexplained(cycles, most))
        best = most - 1 if harmonics else int(np.argmax(gains))
        return float(gains[best]), best + 1

    def _unexplained(self, cycles: float, most: int) -> Array:
        """Return the share of each target that 1 to `most` harmonics leave, (most, targets)."""
        upper = triangle(np.hstack([self._residualized(self._waves(cycles, most)), self.left]))
        shares = np.zeros((2 * most + self.left.shape[1], self.left.shape[1]))
        shares[: len(upper)] = upper[:, 2 * most :] ** 2
        return np.cumsum(shares[::-1], axis=0)[::-1][2 : 2 * most + 1 : 2]

    def _gains(self, unexplained: Array) -> Array:
        # Each coefficient is penalized as in BIC, and the search over frequencies adds its own penalty.
        coefficients = 2 * np.arange(1, len(unexplained) + 1) * self.left.shape[1]
        complexity_penalty = coefficients * math.log(len(self.u)) + 2 * math.log(1 + self.highest)
        # Each harmonic is tested on the degrees of freedom that remain, or with few rows noise would often
        # pass.
        steps = np.diff(np.log(np.maximum(unexplained, 1e-24)).sum(axis=1), prepend=0)
        remaining_dof = np.maximum(self.dof - 2 * np.arange(len(unexplained)) - 2, 1)
        remaining_dof[0] = self.dof
        return np.asarray(-np.cumsum(remaining_dof * steps) - complexity_penalty)

    def _polish(self, cycles: float, harmonics: int, fewest: float, steps: int = _NEWTON_STEPS) -> float:
        """Gauss-Newton on the frequency, with the amplitudes solved for at each step."""
        orders = np.arange(1, harmonics + 1)[:, None]
        for _ in range(steps):
            waves = self._waves(cycles, harmonics)
            own = self._residualized(waves)
            inverse = symmetric_pinv(own.T @ own, 1e-10)
            amplitudes = inverse @ (own.T @ self.left)
            sines, cosines = orders * amplitudes[::2], orders * amplitudes[1::2]
            turning = waves[:, 1::2] @ sines - waves[:, ::2] @ cosines
            slope = self._residualized(math.tau * self.u[:, None] * turning)
            slope -= own @ (inverse @ (own.T @ slope))
            step = np.vdot(slope, self.left) / max(np.vdot(slope, slope), 1e-300)
            step = min(max(step, -0.2, fewest - cycles), 0.2)
            cycles += step
            # Stop at a hundredth of the frequency's standard error, or at rounding if there is no noise.
            noise = np.sum((self.left - own @ amplitudes) ** 2) / max(self.dof, 1)
            if abs(step) < 1e-9 or step**2 * np.vdot(slope, slope) < 1e-4 * noise:
                break
        return float(cycles)


def orthonormal(values: Array) -> Array:
    """Return an orthonormal basis of the columns of values (n, q)."""
    gram = values.T @ values
    lengths = np.sqrt(gram.diagonal())
    scale = (lengths > 0) / np.where(lengths > 0, lengths, 1)
    sizes, directions = np.linalg.eigh(gram * np.outer(scale, scale))
    kept = sizes > 1e-9
    return np.asarray(values @ (scale[:, None] * directions[:, kept] / np.sqrt(sizes[kept])))
