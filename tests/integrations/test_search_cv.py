import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes, load_iris
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import ridgewalk as rw
from ridgewalk.integrations import search_cv
from ridgewalk.integrations.grids import Grids

IRIS = load_iris(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)
WEIGHTS = np.random.default_rng(0).random(len(DIABETES[1]))
GROUPS = np.arange(len(WEIGHTS)) % 7
ALPHAS = {"alpha": [0.01, 0.1, 1.0]}


@pytest.fixture(params=["at once", "one by one"])
def either_way(request, monkeypatch):
    """A small grid is scored in one batch. A large one is joined from many, and must come out the same."""
    if request.param == "one by one":
        ask = search_cv._ask
        monkeypatch.setattr(search_cv, "_ask", lambda study, grids, count: ask(study, grids, min(count, 1)))


def assert_equals_grid_search(estimator, grid, data, fit_params=None, **options):
    """Search a small grid in full, and compare everything that GridSearchCV gives."""
    theirs = GridSearchCV(estimator, grid, **options).fit(*data, **fit_params or {})
    ours = rw.SearchCV(estimator, grid, random_state=0, **options).fit(*data, **fit_params or {})
    mine, reference = ours.cv_results_, theirs.cv_results_
    assert set(mine) == set(reference)

    def keys(results):
        return [str(sorted((key, str(value)) for key, value in p.items())) for p in results["params"]]

    assert sorted(keys(mine)) == sorted(keys(reference))
    order = [keys(mine).index(key) for key in keys(reference)]
    for key, column in reference.items():
        if key.startswith("param_"):
            assert mine[key].dtype == column.dtype
            assert repr(mine[key][order].tolist()) == repr(column.tolist())
        elif key != "params" and not key.endswith("_time"):
            assert_allclose(mine[key][order], column, rtol=1e-12, atol=1e-15, err_msg=key)
    for name in ("best_score_", "n_splits_", "multimetric_", "n_features_in_"):
        assert getattr(ours, name, "absent") == getattr(theirs, name, "absent")
    for name in ("best_index_", "best_params_", "best_estimator_", "refit_time_", "predict", "transform"):
        assert hasattr(ours, name) == hasattr(theirs, name)
    return ours, theirs


def test_a_plain_grid(either_way):
    ours, theirs = assert_equals_grid_search(Ridge(), ALPHAS, DIABETES, return_train_score=True)
    assert ours.best_params_ == theirs.best_params_ == ours.study_.best.params
    assert ours.study_.best.number == ours.best_index_
    assert ours.score(*DIABETES) == theirs.score(*DIABETES)
    assert_array_equal(ours.predict(DIABETES[0]), theirs.predict(DIABETES[0]))


def test_a_list_of_dicts_with_estimators_as_values(either_way):
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    grid = [
        {"model": [SVC()], "model__C": np.array([0.1, 1]), "model__kernel": ("linear", "rbf")},
        {"model": [LogisticRegression()], "model__C": [0.5, 5], "scale": [StandardScaler(), PCA(2)]},
        {"model": [KNeighborsClassifier()], "model__n_neighbors": range(1, 4)},
        {},
    ]
    ours, _ = assert_equals_grid_search(pipeline, grid, IRIS, cv=3)
    assert not hasattr(grid[0]["model"][0], "classes_") and grid[0]["model"][0].C == 1.0
    copy = pickle.loads(pickle.dumps(ours))
    assert_array_equal(copy.predict(IRIS[0]), ours.predict(IRIS[0]))
    assert len(copy.study_.trials) == 12


def test_equal_values_of_different_types_stay_apart():
    grid = {"max_features": [1, 1.0], "class_weight": [None, {0: 1, 1: 5, 2: 1}]}
    assert_equals_grid_search(DecisionTreeClassifier(random_state=0), grid, IRIS, cv=2)


def test_the_numbers_of_a_mixed_list_keep_their_order():
    depths = [None, 4, 1, 2, 3]
    tree = DecisionTreeClassifier(random_state=0)
    ours, _ = assert_equals_grid_search(tree, {"max_depth": depths}, IRIS, cv=2)
    assert ours.study_.space["max_depth"].values == (1, 2, 3, 4)
    grids = [
        {"max_depth": depths, "criterion": ["gini"]},
        {"max_depth": [*depths, 5], "criterion": ["entropy"], "max_features": ["sqrt", None, 1, 2, 3, 0.9]},
        {"max_depth": [7]},
    ]
    assert_equals_grid_search(tree, grids, IRIS, cv=2)


def test_a_repeated_value_is_tried_once():
    search = rw.SearchCV(Ridge(), param_grid={"alpha": [1, 2, 1]}, cv=2).fit(*DIABETES)
    assert sorted(search.cv_results_["param_alpha"]) == [1, 2]


@pytest.mark.parametrize("refit", ["r2", "mae", False, lambda results: 0])
@pytest.mark.parametrize("function", [False, True])
def test_several_scorers(refit, function, either_way):
    def both(model, X, y):
        return {"mae": -np.abs(model.predict(X) - y).mean(), "r2": model.score(X, y)}

    scoring = both if function else {"mae": "neg_mean_absolute_error", "r2": "r2"}
    ours, theirs = assert_equals_grid_search(Ridge(), ALPHAS, DIABETES, scoring=scoring, refit=refit, cv=2)
    followed = ours.cv_results_["mean_test_r2" if refit == "r2" else "mean_test_mae"]
    assert [trial.value for trial in ours.study_.trials] == followed.tolist()
    if isinstance(refit, str):
        assert ours.score(*DIABETES) == theirs.score(*DIABETES)


@pytest.mark.filterwarnings("ignore:Scoring failed", "ignore:One or more of the test scores")
@pytest.mark.parametrize("bad", ALPHAS["alpha"])
@pytest.mark.parametrize("either_way", ["one by one"], indirect=True)  # GridSearchCV itself cannot do this.
def test_a_function_of_several_scores_may_raise_for_any_candidate(bad, either_way):
    def both(model, X, y):
        return {"r2": model.score(X, y), "gap": 1 / (model.alpha - bad)}

    search = rw.SearchCV(Ridge(), ALPHAS, scoring=both, refit="r2", cv=2, random_state=0).fit(*DIABETES)
    results = search.cv_results_
    assert_array_equal(np.isnan(results["mean_test_r2"]), results["param_alpha"] == bad)
    assert search.multimetric_ and search.best_params_["alpha"] != bad


def test_groups_and_weights():
    params = {"groups": GROUPS, "sample_weight": WEIGHTS}
    ours, theirs = assert_equals_grid_search(Ridge(), ALPHAS, DIABETES, params, cv=GroupKFold(3))
    assert_array_equal(ours.best_estimator_.coef_, theirs.best_estimator_.coef_)


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight="w").set_score_request(sample_weight="v")
        params = {"groups": GROUPS, "w": WEIGHTS, "v": 1 - WEIGHTS}
        ours, theirs = assert_equals_grid_search(model, ALPHAS, DIABETES, params, cv=GroupKFold(3))
        assert ours.score(*DIABETES, v=WEIGHTS) == theirs.score(*DIABETES, v=WEIGHTS)
        nested = [cross_val_score(s, *DIABETES, cv=GroupKFold(2), params=params) for s in (ours, theirs)]
    assert_allclose(*nested)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("error_score", [np.nan, -5.0])
def test_failed_fits_get_the_error_score(error_score, either_way):
    grid = {"alpha": [-2.0, -1.0, 0.1, 1.0]}
    with pytest.warns(FitFailedWarning) as caught:
        ours, _ = assert_equals_grid_search(Ridge(), grid, DIABETES, error_score=error_score, cv=2)
    assert "'alpha'" in str([w for w in caught if w.category is FitFailedWarning][-1].message)
    lowest = sorted(ours.study_.trials, key=lambda trial: trial.params["alpha"])[:2]
    assert all(trial.state == "failed" or trial.value == error_score for trial in lowest)


def test_a_failed_candidate_keeps_its_error_in_the_study():
    with pytest.warns(FitFailedWarning, match=r"failed for \d of 6 candidates"):
        search = rw.SearchCV(Ridge(), {"alpha": rw.Real(-1, 1)}, n_trials=6, cv=2, random_state=0)
        trials = search.fit(*DIABETES).study_.trials
    assert all(("'alpha' parameter" in (t.error or "")) == (t.params["alpha"] < 0) for t in trials)


def test_an_interrupted_search_keeps_its_scores():
    def scorer(model, X, y):
        if len(search.study_.trials) == 4:
            raise KeyboardInterrupt
        return model.score(X, y)

    search = rw.SearchCV(Ridge(), {"alpha": rw.Real(0, 1)}, scoring=scorer, cv=2)
    with pytest.raises(KeyboardInterrupt):
        search.fit(*DIABETES)
    assert len(search.study_.top(9)) == 3


def test_a_precomputed_kernel_and_a_model_without_targets():
    X, y = IRIS
    ours, _ = assert_equals_grid_search(SVC(kernel="precomputed"), {"C": [0.01, 1]}, (X @ X.T, y), cv=2)
    assert cross_val_score(ours, X @ X.T, y, cv=2).min() > 0.9
    ours, theirs = assert_equals_grid_search(PCA(), {"n_components": [1, 2]}, (X,), cv=2)
    assert_allclose(ours.inverse_transform(ours.transform(X)), theirs.inverse_transform(theirs.transform(X)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"alpha": [-1.0, -2.0]}}, "(?s)All the 2 candidates' fits failed.*'alpha'"),
        ({"space": {"alpha": [-1.0, 1.0]}, "error_score": "raise"}, "'alpha' parameter"),
        ({"space": {"alhpa": [1.0]}}, "Invalid parameter 'alhpa'"),
        ({"space": {"alpha": []}}, "'alpha'.*empty"),
        ({"space": {"alpha": 1.0}}, "a list of one"),
        ({"space": {"alpha": stats.uniform(1, -1)}}, "no valid range"),
        ({"space": []}, "list of dicts"),
        ({"space": ALPHAS, "param_grid": ALPHAS}, "as space"),
        ({"space": ALPHAS, "n_trials": 0}, "n_trials"),
        ({"space": ALPHAS, "cv": []}, "no folds"),
        ({"space": ALPHAS, "scoring": ["r2", "explained_variance"]}, "refit must be set"),
        ({"space": ALPHAS, "refit": lambda results: "0"}, "integer"),
    ],
)
def test_bad_input_is_named(options, message):
    search = rw.SearchCV(Ridge(), **options)
    with pytest.raises((ValueError, TypeError), match=message):
        search.fit(*DIABETES)
    with pytest.raises(NotFittedError):
        search.predict(DIABETES[0])


def test_distributions_keep_their_ranges_and_types():
    space = Grids(
        {
            "a": stats.uniform(2, 3),
            "b": stats.loguniform(1e-3, 10),
            "c": stats.randint(1, 5),
            "d": stats.expon(scale=2),
            "e": stats.poisson(3),
            "f": stats.loguniform(1, 10, loc=-5),
        },
        0,
    ).space
    assert [space[name] for name in "abc"] == [rw.Real(2, 5), rw.Real(1e-3, 10, log=True), rw.Int(1, 4)]
    assert np.median(space["d"].values) == pytest.approx(2 * np.log(2), rel=1e-4)
    assert space["e"].values[:3] == (0, 1, 2) and type(space["e"].values[0]) is int
    assert np.median(space["f"].values) == pytest.approx(10**0.5 - 5, rel=1e-4)


def test_it_finds_the_best_of_a_continuous_range_and_repeats_by_seed():
    def search(seed):
        space = {"alpha": stats.loguniform(1e-6, 1e3), "fit_intercept": [True, False]}
        return rw.SearchCV(Ridge(), space, n_trials=14, cv=2, random_state=seed).fit(*DIABETES)

    best = GridSearchCV(Ridge(), {"alpha": np.logspace(-6, 3, 30)}, cv=2).fit(*DIABETES).best_score_
    first = search(0)
    assert first.best_score_ > best - 0.003
    assert first.cv_results_["params"] == search(0).cv_results_["params"] != search(1).cv_results_["params"]


def test_our_conditions_work_inside_a_list():
    kernels = {"kernel": ["rbf", "poly"], "degree": rw.Int(2, 3, when={"kernel": ["poly"]})}
    search = rw.SearchCV(SVC(), [kernels, {"kernel": ["linear"]}], cv=2).fit(*IRIS)
    tried = {(params["kernel"], params.get("degree")) for params in search.cv_results_["params"]}
    assert tried == {("rbf", None), ("poly", 2), ("poly", 3), ("linear", None)}


def test_every_candidate_sees_the_same_shuffled_folds():
    search = rw.SearchCV(Ridge(), {"copy_X": [True, False]}, cv=KFold(3, shuffle=True)).fit(*DIABETES)
    assert np.ptp(search.cv_results_["split0_test_score"]) < 1e-12


@pytest.mark.parametrize(("jobs", "folds", "together"), [(1, 5, 1), (2, 3, 1), (4, 5, 2), (8, 2, 3)])
def test_candidates_run_together_only_where_jobs_would_stand_idle(jobs, folds, together):
    def running(model, X, y):
        return sum(trial.state == "running" for trial in search.study_.trials)

    search = rw.SearchCV(Ridge(), {"alpha": rw.Real(0, 1)}, 6, scoring=running, cv=folds, n_jobs=jobs)
    with parallel_config(backend="threading"):
        assert search.fit(*DIABETES).cv_results_["mean_test_score"].tolist() == [together] * 6


def test_worker_processes_give_the_same_search():
    options = {"n_trials": 7, "cv": 2, "random_state": 0}
    searches = [rw.SearchCV(Ridge(), {"alpha": rw.Real(0, 1)}, n_jobs=n, **options) for n in (1, 2)]
    alone, together = (search.fit(*DIABETES).cv_results_["mean_test_score"] for search in searches)
    assert_allclose(alone, together, rtol=1e-6)


def test_clone_pipeline_and_nested_cross_validation():
    X, y = load_iris(return_X_y=True, as_frame=True)
    search = rw.SearchCV(SVC(), {"C": rw.Real(0.1, 100, log=True)}, n_trials=3, cv=2, random_state=0)
    assert is_classifier(search) and not hasattr(search, "predict_proba")
    assert clone(search).get_params()["space"] == search.space
    assert cross_val_score(make_pipeline(StandardScaler(), search), X, y, cv=3).min() > 0.85
    search.fit(X, y)
    assert list(search.feature_names_in_) == list(X) and list(search.classes_) == [0, 1, 2]
    assert len(pd.DataFrame(search.cv_results_)) == 3


@parametrize_with_checks([rw.SearchCV(SVR(), {"C": [1.0, 10.0]}, cv=2, error_score="raise", random_state=0)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)
