"""Householder QR, which reduces a table safely at any conditioning (Golub & Van Loan, section 5.2)."""

import math

import numpy as np

from ridgewalk.regression.data import Data, require_finite
from ridgewalk.regression.design import Design, Order
from ridgewalk.regression.extended import Array
from ridgewalk.regression.solver.factor import (
    Factor,
    make_factor,
    reflect,
    rough_mean,
    split_triangle,
    triangle,
    weighted_rows,
)


def qr_factor(design: Design, data: Data) -> Factor:
    """Return the factor, reducing one block of rows at a time."""
    level = rough_mean(design, data)
    with np.errstate(over="ignore", invalid="ignore"):
        upper = (_wide_rows if len(data) < design.size else _blocked_triangle)(design, data, level)
        flat = upper.ravel("K")
        finite = math.isfinite(flat @ flat)
    if not finite:
        require_finite(data.X, data.columns)
        raise ValueError("The basis functions or weights overflow. Express the data in other units.")
    return make_factor(split_triangle(upper, design.size), design, data, level, gram=False)


def _blocked_triangle(design: Design, data: Data, level: Array) -> Array:
    pending: list[Array] = []  # These blocks are transposed, which is the order that LAPACK works in.
    for X, Y, weights in data.blocks(design.size):
        # Each reduction also reprocesses the triangle so far, so it waits until there are as many new rows.
        if sum(part.shape[1] for part in pending) > 2 * design.size:
            pending = [triangle(np.hstack(pending).T).T]
        pending.append(weighted_rows(design, X, Y, weights, level))
    return triangle((pending[0] if len(pending) == 1 else np.hstack(pending)).T)


def _wide_rows(design: Design, data: Data, level: Array) -> Array:
    # A line's functions are laid out as the table is, which spares transposing it.
    order: Order = "F" if design.linear_term else "C"
    rows = weighted_rows(design, np.asarray(data.X, dtype=float), data.Y, data.weights, level, order).T
    if design.intercept:
        rows = reflect(rows, data.weights)
        rows[1:, 0] = 0
    return rows
