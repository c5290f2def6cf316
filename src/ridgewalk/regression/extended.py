"""Arithmetic beyond double precision that works alike on every platform.

Long arrays are held as pairs, a double and its rounding error. Short ones are Decimals or whole numbers.
"""

import math
from decimal import Context, Decimal, localcontext
from functools import cache
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[Array, Array]

EPS = float(np.finfo(float).eps)

# Powers of a timestamp cancel nine digits for each degree, so this is ample up to degree 20.
_CONTEXT = Context(prec=200, traps=[])
_WHOLE_BITS = 160  # Half again as many as a pair of doubles holds.
_to_decimal = np.frompyfunc(Decimal.from_float, 1, 1)


def many_digits() -> Any:
    """Return a context in which Decimal arithmetic is as good as exact."""
    return localcontext(_CONTEXT)


def decimals(values: Array) -> Array:
    """Return floats as an array of exactly equal Decimals."""
    return np.asarray(_to_decimal(values))


def like(values: Array, other: Array) -> Array:
    """Return floats in the number type of `other`, so that the two can be combined."""
    return decimals(values) if other.dtype == object else values


def row_squares(matrix: Array) -> Array:
    """Return the squared length of each row, with no copy of the matrix."""
    # vecdot starts faster, but crawls along long strides and short rows.
    squares: Array = (
        np.vecdot(matrix, matrix) if matrix.size < 1_000 else np.einsum("ij,ij->i", matrix, matrix)
    )
    return squares


def exact_sum(values: list[float]) -> float:
    """Return the sum rounded once, or what plain addition gives if that is not finite."""
    return math.fsum(values) if math.isfinite(plain := sum(values)) else plain


def two_sum(a: Array, b: Array | float) -> Pair:
    """Return a + b and its exact rounding error (Knuth)."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def two_product(a: Array, b: Array) -> Pair:
    """Return a * b and its exact rounding error (Dekker)."""
    product = a * b
    a_high, a_low = _halves(a)
    b_high, b_low = _halves(b)
    error = a_high * b_high - product
    error += a_high * b_low
    error += a_low * b_high
    error += a_low * b_low
    return product, error


def _halves(a: Array) -> Pair:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def power_of_two_above(values: Array) -> Array:
    """Return the least power of two above each magnitude; dividing by one never rounds."""
    return np.asarray(np.ldexp(1.0, np.frexp(values)[1]))


def leading_bits(values: Array, bound: Array, bits: int) -> Array:
    """Round to multiples of bound / 2**bits, where bound is a power of two above the values.

    Sums of products of such numbers fit in a double, so BLAS forms them with no error at all
    (the splitting of Ozaki, Ogita, Oishi and Rump).
    """
    shift = bound * (1.5 * 2.0 ** (52 - bits))
    lead = values + shift
    lead -= shift
    return np.asarray(lead)


def chebyshev_to_powers(high: list[float], low: list[float], middle: float, half: float) -> list[float]:
    """Expand Σ (high + low)ₖ Tₖ((x - middle) / half), k from 1, in whole numbers.

    Returns the constant and its rounding error, then the coefficients of x, x², ...
    """
    bits = _WHOLE_BITS - math.frexp(max(map(abs, high)))[1]
    series = [int(math.ldexp(a, bits)) + int(math.ldexp(b, bits)) for a, b in zip(high, low, strict=True)]
    (m, m_unit), (h, h_unit) = middle.as_integer_ratio(), half.as_integer_ratio()
    unit = max(m_unit, h_unit)
    m, h = m * (unit // m_unit), h * (unit // h_unit)
    # Times h to the degree, the series is a polynomial in unit * x - m with whole coefficients.
    degree, whole, power = len(series), [], 1
    for row in reversed(_chebyshev_table(degree)):
        whole.append(sum(map(mul, row, series)) * power)
        power *= h
    power //= h
    for last in range(degree, 0, -1):  # Taylor's shift, with the highest power first.
        for k in range(last):
            whole[k + 1] -= m * whole[k]
    step = unit.bit_length() - 1
    powers = [_quotient(value, power, k * step - bits) for k, value in enumerate(reversed(whole))]
    if not math.isfinite(powers[0]):
        return [0.0, *powers]
    top, bottom = powers[0].as_integer_ratio()
    up, down = max(bits, 0), max(-bits, 0)
    return [_quotient((whole[-1] * bottom << down) - (top * power << up), power * bottom, -up), *powers]


@cache
def _chebyshev_table(degree: int) -> list[tuple[int, ...]]:
    """Return, for each power from 0, its coefficient in T₁ to T_degree."""
    rows = [[1] + [0] * degree, [0, 1] + [0] * (degree - 1)]
    while len(rows) <= degree:
        rows.append([2 * lower - before for lower, before in zip([0, *rows[-1][:-1]], rows[-2], strict=True)])
    return list(zip(*rows[1:], strict=True))


def _quotient(top: int, bottom: int, shift: int) -> float:
    """Return top / bottom × 2**shift, correctly rounded."""
    try:
        return (top << shift) / bottom if shift > 0 else top / (bottom << -shift)
    except OverflowError:
        return math.inf if top > 0 else -math.inf
