"""Arithmetic beyond double precision that works alike on every platform.

Long arrays are held as pairs, a double and its rounding error. Short ones are arrays of Decimal.
"""

from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pair = tuple[Array, Array]

EPS = float(np.finfo(float).eps)

# Powers of a timestamp cancel nine digits for each degree, so this is ample up to degree 20.
_CONTEXT = Context(prec=200, traps=[])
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
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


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
    return np.asarray((values + shift) - shift)
