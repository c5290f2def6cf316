"""Find the gross errors about a basis that the user names."""

from dataclasses import replace

import numpy as np

from ridgewalk.regression.bases import Basis
from ridgewalk.regression.data import Data
from ridgewalk.regression.extended import Array
from ridgewalk.regression.fit import Fit
from ridgewalk.regression.fitting import Options, fit_basis, rows_left_out
from ridgewalk.regression.outliers import find_outliers
from ridgewalk.regression.repeats import locate
from ridgewalk.regression.response import homoscedastic_errors
from ridgewalk.regression.selection import resolve, sample

_ROUNDING = 1e-9  # This is relative to the spread of y. Leaving out a row magnifies the solver's rounding.


def gross_rows(basis: Basis, data: Data, options: Options) -> Array:
    """Return a mask of the rows that are gross errors."""
    data.ranges  # noqa: B018 - reading the ranges refuses NaN before any search starts.
    rows = sample(data)
    weights = rows.row_weights()

    def fitted(aside: Array) -> Fit:
        kept = rows.take(~aside)
        return fit_basis(resolve(basis, kept, options), kept, options)

    def judge(aside: Array) -> Array:
        spread = rows.Y[~aside].std(axis=0) + 1e-6 * np.abs(rows.Y[~aside]).max(axis=0) + 1e-300
        errors = homoscedastic_errors(
            rows_left_out(fitted(aside), rows, weights * ~aside), weights, ~aside, rows
        )
        return np.asarray(errors / spread / weights.mean() ** 0.5)

    aside = find_outliers(judge, rows.X, rows.Y, _ROUNDING, np.zeros(len(rows), dtype=bool))
    places = locate(data, rows)
    if places.min() >= 0:
        return np.asarray(aside[places])
    fit = replace(fitted(aside), left_out=None)
    return beyond_the_sample(
        (data.Y - fit.predict(data.X)) * np.sqrt(data.row_weights())[:, None], places, aside
    )


def beyond_the_sample(errors: Array, places: Array, aside: Array) -> Array:
    """Return a long table's gross errors, given its rows' `places` in a sample and the sample's errors.

    A row outside the sample is a gross error if its error is 1.5 times the largest that the sample kept.
    """
    sampled, sizes = places >= 0, np.abs(errors)
    limit = 1.5 * sizes[sampled & ~aside[places]].max(axis=0)
    return np.where(sampled, aside[places], (sizes > limit).any(axis=1))
