"""The two short forms: textbook least squares, and Bayesian optimization over a grid."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ridgewalk.search import UCB
from ridgewalk.space import Space
from ridgewalk.study import Study
from ridgewalk.trial import Trial

_POLY_DEGREE = 10
_STARTS = 2


class LSM:
    """The textbook least-squares method, w = (AᵀA + λI)⁻¹Aᵀy, without its loss of digits.

    Parameters
    ----------
    func : None or "poly"
        A line, or powers 1 to 10 of each input with no cross terms.
    l2 : bool
        Whether to add the penalty λ|w|². Unlike that of `BasisRegressor`, it includes the bias.
    l2_lambda : float
        λ.

    Attributes
    ----------
    w : array
        The bias, then every input's first power, every input's second power, and so on.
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
        from ridgewalk.regression import BasisRegressor
        from ridgewalk.regression.bases import Functions, Linear, Polynomial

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


class BayesianOptimizer:
    """Maximizes a score over a grid, in a loop that you run.

    Parameters
    ----------
    params : dict
        A list of values for each name. Numbers are taken as ordered, and anything else as unordered.
    seed : int, optional
        The same seed and scores give the same points.
    ucb : bool
        Whether to use two random starts and the annealed rule of `UCB`, in place of the default search.
    verbose : bool
        Whether to print the three most promising points and the three best so far at each step.

    Attributes
    ----------
    n_pattern : int
        The number of points in the grid, which is never listed.
    study : Study
        The trials so far, for `recommend`, `to_frame` and the pictures.

    Examples
    --------
    >>> search = BayesianOptimizer({"x": [1, 2, 3]}, seed=0)
    >>> for point in search.supply_next_param():
    ...     search.report(-abs(point["x"] - 2))
    >>> search.best_results(1)
    [(0.0, (2,), {'x': 2})]
    """

    def __init__(
        self, params: Mapping[str, Any], *, seed: int | None = None, ucb: bool = False, verbose: bool = False
    ) -> None:
        size = Space(params).grid_size
        if size is None:
            raise ValueError(
                "BayesianOptimizer searches a grid, so give each parameter a list of values. "
                "For a continuous range, use rw.maximize."
            )
        self.n_pattern = size
        self.study = Study(params, direction="maximize", seed=seed)
        self.ucb, self.verbose = ucb, verbose
        self._waiting: Trial | None = None
        self._reported = 0

    def supply_next_param(self, max_iter: int | None = None) -> Iterator[dict[str, Any]]:
        """Yield 2 + max_iter new points, or all that are left; `report` the score of each before the next.

        max_iter is max(4√n_pattern, 20), rounded down, by default. A second call goes on from the first.
        """
        if max_iter is None:
            max_iter = max(math.isqrt(16 * self.n_pattern), 20)
        if not isinstance(max_iter, Integral) or isinstance(max_iter, bool) or max_iter < 0:
            raise ValueError(f"max_iter must be a whole number from 0, or None, not {max_iter!r}.")
        if self.ucb and not self.study.trials:
            rule = UCB(horizon=max(max_iter, 1))
            space = self.study.layout.nest(self.study.space)
            self.study = Study(space, direction="maximize", seed=self.study.seed, acquisition=rule)
        return self._points(_STARTS + max_iter)

    def _points(self, count: int) -> Iterator[dict[str, Any]]:
        for _ in range(min(count, self.n_pattern - self._reported)):
            if self.verbose:
                self._print_progress()
            # A point that an abandoned loop left without a score is offered again.
            self._waiting = self._waiting or self.study.ask()
            yield dict(self._waiting.params)
            if self._waiting:
                raise ValueError(
                    f"No score was reported for {self._waiting.params}. "
                    "Call report(score) once for each point, or report(None) if it failed."
                )

    def report(self, score: float | None) -> None:
        """Record the score of the last point. None, NaN or infinity records a failure."""
        if self._waiting is None:
            raise ValueError(
                "No point is waiting for a score. Report once for each from supply_next_param()."
            )
        self.study.tell(self._waiting, score)
        self._waiting = None
        self._reported += 1

    def best_results(self, n: int = 5) -> list[tuple[Any, tuple[Any, ...], dict[str, Any]]]:
        """Return up to n of (score, values in sorted-key order, params), best first."""
        return [
            (trial.value, tuple(trial.params[name] for name in sorted(trial.params)), dict(trial.params))
            for trial in self.study.top(n)
        ]

    def _print_progress(self) -> None:
        print(f"Step {self._reported + 1}\n  Most promising:")
        for params in [self._waiting.params] if self._waiting else self.study.promising(3):
            print(f"    {params}")
        print("  Best so far:")
        for score, _, params in self.best_results(3):
            print(f"    {score:.6g} at {params}")
