"""Shape constraints, such as those of a monotone spline.

The constraints are C w >= 0. Moving the unconstrained weights by root @ u raises the penalized sum of squares
by |u|², so the constrained fit is a least-distance problem (Lawson & Hanson, chapter 23).
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit

_FREE = 1e4  # A move in the null space of the data is this many times cheaper.
MAX_CELLS = 4_000_000  # The limit on functions × constraints.


def constrained(fit: Fit) -> Fit:
    """Return the best fit that has the shapes, for the same penalty. The free fit gives the intervals."""
    own = [
        (constraints, span)
        for term, span in fit.design.spans
        if (constraints := term.constraints()) is not None
    ]
    if not own:
        return fit
    size, root = fit.design.size, fit.solution.root
    if size * sum(len(constraints) for constraints, _ in own) > MAX_CELLS:
        raise ValueError(
            f"The basis has {size:,} functions, too many to keep monotone. Use fewer knots or columns."
        )
    conditions = np.vstack([constraints @ np.eye(size)[span] for constraints, span in own])
    if (null := fit.solution.null_space) is not None:
        spread = null.variance**0.5 if np.isfinite(null.variance) else _FREE
        root = np.hstack([root, spread * null.spanning_weights()])
    free = fit.refined.high
    moves = np.column_stack([_shortest(conditions @ root, -conditions @ column) for column in free.T])
    if not moves.any():
        return fit
    weights = free + root @ moves
    squares = fit.refined.squares + fit.factor.residual_squares(weights) - fit.factor.residual_squares(free)
    refined = replace(fit.refined, high=weights, low=np.zeros_like(weights), squares=np.maximum(squares, 0))
    return replace(fit, refined=refined, reference=fit.reference or fit)


def _shortest(G: Array, h: Array) -> Array:
    """Return the shortest u with G u ≥ h (Lawson & Hanson, chapter 23)."""
    lengths = np.linalg.norm(G, axis=1) + 1e-300
    G, h = G / lengths[:, None], h / lengths
    if (scale := h.max()) <= 0:
        return np.zeros(G.shape[1])
    dual, unit = np.vstack([G.T, h / scale]), np.eye(1, G.shape[1] + 1, G.shape[1])[0]
    # The constraints with positive multipliers are active, and solving only those keeps more digits.
    binding = nnls(dual, unit, maxiter=30 * len(h))[0] > 0
    return np.asarray(np.linalg.lstsq(G[binding], h[binding])[0])
