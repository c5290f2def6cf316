"""A fit is unchanged by row order and by units."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

import ridgewalk as rw

MODELS = [
    rw.BasisRegressor(),
    rw.BasisRegressor(rw.Polynomial(4, interactions=True), alpha=0.3),
    rw.BasisRegressor(rw.Polynomial(), alpha=[0.01, 1]),
    rw.BasisRegressor(rw.Spline(6), alpha="auto"),
    rw.BasisRegressor(rw.Fourier(columns=[0]) + rw.Linear()),
    rw.AutoRegressor(),
]
UNITS = st.sampled_from([(1, 0), (1e7, 0), (1e-7, 0), (3600, 1.7e9), (1.8, -459.67)])


@pytest.mark.parametrize("model", MODELS, ids=lambda model: " ".join(repr(model).split()))
@settings(max_examples=7)
@given(seed=st.integers(0, 10_000), rows=st.integers(30, 120), units=st.tuples(UNITS, UNITS, UNITS))
def test_row_order_and_units_change_nothing(model, seed, rows, units):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 2))
    y = np.sin(rng.uniform(1, 20) * X[:, 0]) + rng.normal() * X[:, 0] * X[:, 1] + rng.normal(0, 0.2, rows)
    order, (scale, shift) = rng.permutation(rows), np.transpose(units)
    moved = np.column_stack([X, y]) * scale + shift

    plain = clone(model).fit(X, y).predict_interval(X)
    other = clone(model).fit(moved[order, :2], moved[order, 2]).predict_interval(moved[:, :2])

    assert_allclose((np.array(other) - shift[2]) / scale[2], plain, atol=1e-6)


@pytest.mark.parametrize("model", [rw.AutoRegressor(), rw.BasisRegressor(rw.Gaussian(20, 1.0), alpha=0.1)])
def test_the_signs_and_order_of_skewed_columns_change_nothing(model):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 0.7, (150, 3))
    y = np.exp(-(np.log(X) ** 2).sum(axis=1)) + rng.normal(0, 0.1, 150)
    new, turn = np.vstack([X, 5 * X]), np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]])
    plain = clone(model).fit(X, y).predict_interval(new)
    assert_allclose(clone(model).fit(X @ turn, y).predict_interval(new @ turn), plain, atol=1e-6)


@pytest.mark.parametrize(
    "model", [rw.BasisRegressor(rw.Fourier()), rw.BasisRegressor(rw.Gaussian(12, 1.0), alpha="auto")]
)
def test_the_rounding_of_an_even_grid_tips_no_choice(model):
    x = np.linspace(0, 1, 50)[:, None]
    y = np.sin(9 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.3, 50)
    plain = clone(model).fit(x, y).predict(x)
    for shift in 0.1, 0.7, 3.3, 459.67, 1e4:
        assert_allclose(clone(model).fit(x + shift, y).predict(x + shift), plain, atol=1e-7)
