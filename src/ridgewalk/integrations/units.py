"""The natural sizes of settings that depend on the scale of the data.

Each takes the X and y that reach the model. None stands for standardized targets, balanced classes or ten
standardized columns. The formulas follow from the objectives in scikit-learn's user guide.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array

_TYPICAL_COLUMNS = 10


def columns(X: Any) -> int:
    """Return the number of columns."""
    checks = {"accept_sparse": True, "dtype": None, "ensure_all_finite": False}
    return _TYPICAL_COLUMNS if X is None else int(check_array(X, **checks).shape[1])


def _spread(table: Any) -> float:
    """Return a typical column's standard deviation. A few columns in other units do not move a median."""
    if table is None:
        return 1.0
    scaler = StandardScaler(with_mean=False).fit(table)
    # The scaler gives the scale 1 to a column that is constant within rounding.
    varying = scaler.scale_[scaler.scale_ == np.sqrt(scaler.var_)]
    return float(np.median(varying)) if len(varying) else 1.0


def target(X: Any, y: Any) -> float:
    """Return the targets' standard deviation."""
    return _spread(None if y is None else np.reshape(np.asarray(y), (len(y), -1)))


def gamma(X: Any, y: Any) -> float:
    """Return the value of gamma="scale"."""
    if X is None:
        return 1 / _TYPICAL_COLUMNS
    X = check_array(X, accept_sparse="csr", dtype=float, input_name="X")
    variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
    return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0


def ridge_alpha(X: Any, y: Any) -> float:
    """Return the L2 penalty under which the prior variance of a prediction equals that of the noise."""
    return columns(X) * _spread(X) ** 2


def logistic_c(X: Any, y: Any) -> float:
    """Return the C under which the log odds have a prior variance of 1."""
    return 1 / ridge_alpha(X, y)


def lasso_alpha(X: Any, y: Any) -> float:
    """Return the L1 penalty that removes a typical column even if it explains all of y."""
    return _spread(X) * target(X, y)


def elastic_net_alpha(X: Any, y: Any) -> float:
    """Return the lower of the penalties at which the L1 part removes a weight and the L2 part halves it."""
    return min(lasso_alpha(X, y), _spread(X) ** 2)


def largest_nu(X: Any, y: Any) -> float:
    """Return the largest nu that is feasible for every pair of classes."""
    if y is None or np.ndim(y) > 1:
        return 1.0
    counts = np.unique(np.asarray(y), return_counts=True)[1]
    return float(2 * counts.min() / (counts.min() + counts.max()))
