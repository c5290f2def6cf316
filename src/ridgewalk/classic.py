"""The two short forms: textbook least squares, and Bayesian optimization over a grid."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

_POLY_DEGREE = 10


class LSM:
    """The textbook least-squares method, w = (AᵀA + λI)⁻¹Aᵀy, without its loss of digits.

    Parameters
    ----------
    func : None or "poly"
        A line, or powers 1 to 10 of each input with no cross terms.
    l2 : bool
        Whether to add the penalty λ|w|², which includes the bias.
    l2_lambda : float
        λ.

    Attributes
    ----------
    w : array
        The bias, then the weights power by power.
    """

    w: NDArray[np.float64]

    def __init__(self, func: Literal["poly"] | None = None, l2: bool = False, l2_lambda: float = 1) -> None:
        if func not in (None, "poly"):
            raise ValueError(f'func must be None or "poly", not {func!r}. BasisRegressor has other bases.')
        if l2 and not 0 <= l2_lambda < np.inf:
            raise ValueError(f"l2_lambda must be 0 or more, not {l2_lambda!r}.")
        self.func = func
        self.l2 = l2
        self.l2_lambda = l2_lambda

    def fit(self, X: Any, y: Any) -> Self:
        """Fit y, with one value for each row, to X of shape (rows,) or (rows, inputs)."""
        from ridgewalk.regression import BasisRegressor, Functions, Linear, Polynomial

        if np.ndim(y) > 1 and np.shape(y)[1:] != (1,):
            raise ValueError(
                f"y has shape {np.shape(y)}, but LSM fits one target. BasisRegressor fits several."
            )
        basis = Polynomial(_POLY_DEGREE) if self.func else Linear()
        if self.l2 and self.l2_lambda:
            # As a column of ones, the bias is penalized like any other weight.
            ones = Functions([np.ones_like], columns=[0])
            model = BasisRegressor(ones + basis, alpha=self.l2_lambda, penalty="raw", fit_intercept=False)
        else:
            model = BasisRegressor(basis)
        self._model = model.fit(_as_rows(X), np.ravel(y))
        self.w = np.append(model.intercept_, model.coef_) if model.fit_intercept else model.coef_
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the fitted curve at each row of X."""
        if not hasattr(self, "w"):
            raise ValueError("This LSM is not fitted yet. Call fit(X, y) first.")
        return self._model.predict(_as_rows(X))


def _as_rows(X: Any) -> NDArray[np.float64]:
    values = np.asarray(X, dtype=float)
    return values.reshape(-1, 1) if values.ndim < 2 else values
