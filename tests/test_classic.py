"""The two short forms: LSM against the textbook formula in mpmath, and the optimizer's loop."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ridgewalk as rw

GRID = {"y": list(range(12)), "x": [0.5 * k for k in range(12)]}


def textbook(X, y, degree, penalty):
    with mpmath.workdps(80):
        A = mpmath.matrix(
            [[1, *(mpmath.mpf(x) ** k for k in range(1, degree + 1) for x in row)] for row in X]
        )
        w = mpmath.lu_solve(A.T * A + penalty * mpmath.eye(A.cols), A.T * mpmath.matrix(y))
        return np.array(w.tolist(), dtype=float).ravel(), np.array((A * w).tolist(), dtype=float).ravel()


@pytest.mark.parametrize("penalty", [0, 0.01, 0.1, 1])
@pytest.mark.parametrize(("func", "inputs", "low"), [(None, 3, -10), ("poly", 1, -10), ("poly", 2, 3)])
def test_lsm_is_the_textbook_formula(func, inputs, low, penalty):
    rng = np.random.default_rng(0)
    X = rng.uniform(low, 10, (50, inputs))
    y = np.sin(X[:, 0]) + rng.normal(0, 0.4, 50)

    model = rw.LSM(func, l2=penalty > 0, l2_lambda=penalty or 1).fit(X, y)

    weights, fitted = textbook(X, y, 10 if func else 1, penalty)
    assert_allclose(model.w, weights, rtol=1e-9)
    assert_allclose(model.predict(X), fitted, atol=1e-9)


def test_lsm_takes_flat_lists_and_a_column_of_targets():
    model = rw.LSM().fit([0, 1, 2], [[1], [3], [5]])
    assert_allclose(model.w, [1, 2])
    assert_allclose(model.predict([3, 4]), [7, 9])


def run(search, score=lambda p: -((p["x"] - 4) ** 2) - (p["y"] - 3) ** 2, **options):
    points = []
    for point in search.supply_next_param(**options):
        points.append(point)
        search.report(score(point))
    return points


@pytest.mark.parametrize("ucb", [False, True])
def test_the_optimizer_finds_the_top_and_never_repeats_a_point(ucb):
    search = rw.BayesianOptimizer(GRID, seed=0, ucb=ucb)

    points = run(search, max_iter=20)

    assert search.n_pattern == 144
    assert len({tuple(point.values()) for point in points}) == len(points) == 22
    best = search.best_results()
    assert best[0] == (0, (4.0, 3), {"x": 4.0, "y": 3})
    assert [score for score, *_ in best] == sorted((t.value for t in search.study.trials), reverse=True)[:5]
    assert run(rw.BayesianOptimizer(GRID, seed=0, ucb=ucb), max_iter=20) == points


@pytest.mark.parametrize(("size", "points"), [(1, 1), (7, 7), (23, 22), (50, 30)])
def test_the_default_budget_follows_the_size_of_the_grid(size, points):
    assert len(run(rw.BayesianOptimizer({"x": range(size)}, seed=0), lambda p: p["x"])) == points


def test_a_huge_grid_is_not_listed():
    search = rw.BayesianOptimizer({name: range(1000) for name in "abcd"}, seed=0)
    assert search.n_pattern == 10**12
    assert len(run(search, lambda p: p["a"], max_iter=2)) == 4


def test_a_second_loop_goes_on_and_offers_an_unscored_point_again():
    search = rw.BayesianOptimizer({"kind": [None, "b", (1, 2)], "n": [1, 2]}, seed=0)
    first = run(search, lambda p: None, max_iter=0)
    abandoned = next(search.supply_next_param())

    rest = run(search, lambda p: p["n"])

    assert rest[0] == abandoned
    assert len({tuple(point.values()) for point in first + rest}) == len(first + rest) == 6
    assert len(search.best_results(10)) == 4


def test_verbose_prints_three_promising_and_three_best_points_and_changes_nothing(capsys):
    quiet = run(rw.BayesianOptimizer(GRID, seed=1), max_iter=5)
    assert not capsys.readouterr().out

    assert run(rw.BayesianOptimizer(GRID, seed=1, verbose=True), max_iter=5) == quiet

    promising, best = capsys.readouterr().out.split("Step 7")[1].split("Best so far")
    assert promising.count("{") == best.count("{") == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rw.LSM("spline"), "BasisRegressor has other bases"),
        (lambda: rw.LSM(l2=True, l2_lambda=-1), "0 or more"),
        (lambda: rw.LSM().predict([1]), "not fitted"),
        (lambda: rw.LSM().fit([1, 2], [[1, 2], [3, 4]]), "one target"),
        (lambda: rw.LSM().fit([1, 2, 3], [1, 2]), "3 rows but y has 2"),
        (lambda: rw.BayesianOptimizer({"x": rw.Real(0, 1)}), "rw.maximize"),
        (lambda: rw.BayesianOptimizer(GRID).report(1.0), "No point is waiting"),
        (lambda: rw.BayesianOptimizer(GRID).supply_next_param(-1), "whole number"),
        (lambda: list(rw.BayesianOptimizer(GRID).supply_next_param()), "No score was reported"),
    ],
)
def test_misuse_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
