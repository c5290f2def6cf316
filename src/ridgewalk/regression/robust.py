"""Find the gross errors about a basis or a law that the user names."""

from collections.abc import Callable

import numpy as np

from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.outliers import find_outliers
from ridgewalk.regression.repeats import locate
from ridgewalk.regression.response import homoscedastic_errors
from ridgewalk.regression.scoring import rows_left_out
from ridgewalk.regression.selection import sample

_ROUNDING = 1e-9  # This is relative to the spread of y. Leaving out a row magnifies the solver's rounding.


def outlier_mask(fit_to: Callable[[Data], Fit], data: Data) -> Array:
    """Return a mask of the rows that are gross errors, given a way to fit a linear model to some rows."""
    rows = sample(data)
    weights = rows.row_weights()

    def judge(aside: Array) -> Array:
        kept = rows.take(~aside)
        spread = kept.Y.std(axis=0) + 1e-6 * np.abs(kept.Y).max(axis=0) + 1e-300
        left_out = rows_left_out(fit_to(kept), rows, weights * ~aside)
        errors = homoscedastic_errors(left_out, weights, ~aside, rows)
        return np.asarray(errors / spread / weights.mean() ** 0.5)

    aside = find_outliers(judge, rows.X, rows.Y, _ROUNDING, np.zeros(len(rows), dtype=bool))
    if (places := locate(data, rows)).min() >= 0:
        return np.asarray(aside[places])
    errors = data.Y - fit_to(rows.take(~aside)).predict(data.X)
    return beyond_the_sample(errors * np.sqrt(data.row_weights())[:, None], places, aside)


def beyond_the_sample(errors: Array, places: Array, aside: Array) -> Array:
    """Return a long table's gross errors, given its rows' `places` in a sample and the sample's errors.

    A row outside the sample is a gross error if its error is 1.5 times the largest that the sample kept.
    """
    sampled, sizes = places >= 0, np.abs(errors)
    limit = 1.5 * sizes[sampled & ~aside[places]].max(axis=0)
    return np.where(sampled, aside[places], (sizes > limit).any(axis=1))
