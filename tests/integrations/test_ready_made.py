import copy
import pickle
import runpy
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgewalk as rw
from ridgewalk.integrations import families, ready_made
from ridgewalk.integrations.families import FAMILY_OF

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

WINE = load_wine(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)
SUFFIXES = {"", "Classifier", "Regressor"}
NAMES = [
    name
    for module in (ensemble, linear_model, neural_network, svm)
    for name in module.__all__
    if any(name == stem + suffix for stem in FAMILY_OF for suffix in SUFFIXES)
] + ["LGBMClassifier", "LGBMRegressor", "XGBClassifier", "XGBRegressor"]


def make(name, **params):
    if name.startswith("LGBM"):
        return getattr(pytest.importorskip("lightgbm"), name)(verbose=-1, n_jobs=1, **params)
    if name.startswith("XGB"):
        return getattr(pytest.importorskip("xgboost"), name)(n_jobs=1, **params)
    module = next(module for module in (ensemble, linear_model, neural_network, svm) if hasattr(module, name))
    return getattr(module, name)(**params)


@pytest.mark.parametrize("name", NAMES)
def test_the_first_candidate_is_the_estimator_itself_and_every_range_is_valid(name):
    model = make(name)
    quick = {"random_state": 0, "max_iter": 3} | ({} if name.startswith("XGB") else {"n_estimators": 3})
    model.set_params(**{key: value for key, value in quick.items() if key in model.get_params()})
    X, y = WINE if is_classifier(model) else DIABETES
    X, y = StandardScaler().fit_transform(X[:110, :5]), y[:110]
    space = rw.space_for(model, X, y)

    search = rw.SearchCV(model, n_trials=1, cv=[(np.r_[0:110:2], np.r_[1:110:2])]).fit(X, y)
    as_numbers = clone(model).set_params(**space.start[0]).fit(X, y)
    expected = clone(model).fit(X, y).predict(X)
    np.testing.assert_array_equal(search.predict(X), expected)
    # A default of 0 is recorded as the lowest on its log scale.
    assert np.abs(as_numbers.predict(X) - expected).mean() <= 0.01 * y.std()

    assert len(space.start) >= 3
    assert all(space[key].contains(value) for params in space.start[1:] for key, value in params.items())
    for end in (0, -1):
        ends = {key: (getattr(kind, "values", None) or kind.ends)[end] for key, kind in space.items()}
        clone(model).set_params(**ends).fit(X, y)


def test_a_search_tries_the_defaults_then_learned_settings_then_its_own_proposals():
    pipeline = make_pipeline(StandardScaler(), svm.SVC())
    space = rw.space_for(pipeline, *WINE)
    search = rw.SearchCV(pipeline, n_trials=11, cv=2, random_state=0).fit(*WINE)
    tried = search.cv_results_["params"]
    assert tried[0] == {"svc__C": 1.0, "svc__gamma": "scale"}
    assert search.cv_results_["mean_test_score"][0] == cross_val_score(pipeline, *WINE, cv=2).mean()
    learned = [params["C"] for params in ready_made.portfolio("svc")[0]]
    assert all(params["svc__C"] in learned for params in tried[1:10]) and tried[10]["svc__C"] not in learned
    assert tried[1] == space.start[1] and len(set(map(repr, tried))) == 11
    assert search.space is None and search.study_.space == space
    explicit = clone(rw.SearchCV(pipeline, space, n_trials=11, cv=2, random_state=0))
    assert explicit.fit(*WINE).cv_results_["params"] == tried


def test_the_scores_steer_which_learned_settings_are_tried():
    def median_gamma(sign):
        def scoring(model, X, y):
            return sign * np.log(model._gamma)

        search = rw.SearchCV(svm.SVC(), n_trials=10, cv=2, scoring=scoring, refit=False).fit(*WINE)
        return np.median([params["gamma"] for params in search.cv_results_["params"][3:]])

    assert median_gamma(1) > 10 * median_gamma(-1)


def test_batches_and_failed_fits_repeat_no_learned_setting():
    space = rw.space_for(svm.SVC())
    study = rw.Study(space, direction="maximize")
    for count in (3, 3, 4):
        for params in space.next_settings(study.trials, count):
            study.enqueue(params)
        for trial in study.ask_batch(count):
            study.tell(trial, ValueError("no fit") if trial.number in (1, 2, 4) else trial.params["C"])
    assert len({repr(trial.params) for trial in study.trials}) == 10
    assert space.next_settings(study.trials, 3) == []


def test_a_small_space_is_scored_once_in_full():
    model = ensemble.RandomForestClassifier(2, max_features=2, min_samples_leaf=2)
    tried = rw.SearchCV(model, cv=2).fit(*WINE).cv_results_["params"]
    assert tried == [{"bootstrap": True}, {"bootstrap": False}]


@pytest.mark.parametrize(
    ("name", "given", "absent"),
    [
        ("SVC", {"C": 10}, {"C"}),
        ("SVC", {"kernel": "linear"}, {"gamma"}),
        ("NuSVR", {"kernel": "precomputed"}, {"gamma"}),
        ("RandomForestRegressor", {"max_features": 1}, {"max_features"}),
        ("RandomForestRegressor", {"max_features": 1.0, "n_estimators": 7}, set()),
        ("RandomForestClassifier", {"oob_score": True}, {"bootstrap"}),
        ("RandomForestClassifier", {"max_samples": 0.5}, {"bootstrap"}),
        ("MLPRegressor", {"solver": "lbfgs"}, {"learning_rate_init"}),
        ("MLPRegressor", {"hidden_layer_sizes": np.array([5, 5])}, {"hidden_layer_sizes"}),
        (
            "LGBMRegressor",
            {"min_data_in_leaf": 5, "extra_trees": False},
            {"min_child_samples", "extra_trees"},
        ),
        ("XGBRegressor", {"eta": 0.1, "max_depth": 6}, {"learning_rate", "max_depth"}),
    ],
)
def test_what_the_user_set_or_ruled_out_is_not_tuned(name, given, absent):
    space = rw.space_for(make(name, **given))
    assert set(space) == set(rw.space_for(make(name))) - absent
    assert all(params.keys() == space.keys() for params in space.start)


def test_xgboosts_unstated_defaults_are_the_first_setting():
    model = make("XGBRegressor")
    X, y = DIABETES
    stated = clone(model).set_params(**rw.space_for(model).start[0])
    np.testing.assert_array_equal(stated.fit(X[:50], y[:50]).predict(X), model.fit(X[:50], y[:50]).predict(X))


@pytest.mark.parametrize("given", [{"n_estimators": 200}, {"n_estimators": 5000}, {"learning_rate": 0.01}])
def test_boosting_gets_as_far_with_the_rounds_or_the_rate_that_the_user_chose(given):
    learned = rw.space_for(ensemble.GradientBoostingRegressor()).start[1:]
    space = rw.space_for(ensemble.GradientBoostingRegressor(**given))
    for before, after in zip(learned, space.start[1:], strict=True):
        assert all(space[name].contains(value) for name, value in after.items())
        products = [params["learning_rate"] * params["n_estimators"] for params in (before, after | given)]
        assert products[1] == pytest.approx(products[0], rel=0.01)


def test_extreme_choices_give_no_endless_or_diverging_boosting():
    slow = rw.space_for(ensemble.GradientBoostingRegressor(learning_rate=1e-6))
    assert {params["n_estimators"] for params in slow.start[1:]} == {6000} == {slow["n_estimators"].high}
    short = rw.space_for(ensemble.GradientBoostingRegressor(n_estimators=1))
    assert {params["learning_rate"] for params in short.start[1:]} == {0.5}


@pytest.mark.parametrize(
    ("model", "x_unit", "y_unit"),
    [
        (svm.SVR(), 1e3, 1e4),
        (linear_model.Lasso(), 1e-3, 1e4),
        (linear_model.Ridge(), 1e-3, 1e4),
        (linear_model.ElasticNet(), 1e-4, 1e-4),
        (linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-9), 1e-3, 1),
    ],
)
def test_the_learned_settings_score_the_same_in_any_units(model, x_unit, y_unit):
    X, y = DIABETES[0][:80], DIABETES[1][:80]
    y = y > 130 if is_classifier(model) else y
    plain, scaled = (
        rw.SearchCV(model, n_trials=3, cv=2, refit=False).fit(*data).cv_results_["mean_test_score"][1:]
        for data in ((X, y), (X * x_unit, y * y_unit))
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-3)


def test_an_elastic_net_finds_the_signal_in_tiny_targets():
    X, y = StandardScaler().fit_transform(DIABETES[0]), DIABETES[1] * 1e-10
    search = rw.SearchCV(linear_model.ElasticNet(), n_trials=2, cv=2).fit(X, y)
    assert search.best_score_ > cross_val_score(linear_model.LinearRegression(), X, y, cv=2).mean() - 0.01


def test_constant_columns_and_sparse_storage_do_not_move_a_penalty():
    X, y = DIABETES
    expected = rw.space_for(linear_model.Lasso(), X, y).start
    padded = np.hstack([X, np.full((len(X), 30), 0.1)])
    assert rw.space_for(linear_model.Lasso(), padded, y).start == expected
    assert rw.space_for(linear_model.Lasso(), sparse.coo_array(X), y.tolist()).start == expected


def test_nu_is_feasible_for_unequal_classes():
    X, y = WINE[0][53:130], WINE[1][53:130]
    largest = rw.space_for(svm.NuSVC(), X, y)["nu"].high
    svm.NuSVC(nu=largest).fit(X, y)
    with pytest.raises(ValueError, match="infeasible"):
        svm.NuSVC(nu=1.1 * largest).fit(X, y)


def test_ranges_follow_the_data_that_reaches_the_model():
    inner = Pipeline([("skip", "passthrough"), ("scale", StandardScaler()), ("svr", svm.SVR())])
    model = make_pipeline(TransformedTargetRegressor(inner, transformer=StandardScaler()))
    space = rw.space_for(model, *DIABETES)
    prefix = "transformedtargetregressor__regressor__svr__"
    assert space == {prefix + name: kind for name, kind in rw.space_for(svm.SVR()).items()}
    assert space.keys() <= model.get_params().keys() and not hasattr(inner["scale"], "mean_")


def test_gamma_is_scikit_learns_own_on_text_and_sparse_data():
    texts, y = ["red wine", "white wine", "red car", "fast white car"], [0, 0, 1, 1]
    model = make_pipeline(TfidfVectorizer(), OneVsRestClassifier(svm.SVC()))
    gamma = rw.space_for(model, texts, y).start[0]["onevsrestclassifier__estimator__gamma"]
    assert gamma == pytest.approx(model.fit(texts, y)[-1].estimators_[0]._gamma)
    assert rw.space_for(svm.SVC(), sparse.csr_array((4, 2)), y).start[0]["gamma"] == 1


def test_an_edited_space_keeps_the_starts_of_its_other_parameters():
    space = rw.space_for(svm.SVC())
    edited = pickle.loads(pickle.dumps(copy.deepcopy(space | {"C": np.array([3, 4]), "shrinking": [False]})))
    tried = rw.SearchCV(svm.SVC(), edited, n_trials=3, cv=2).fit(*WINE).cv_results_["params"]
    assert [params["gamma"] for params in tried[:2]] == ["scale", space.start[1]["gamma"]]
    assert all(params["C"] in (3, 4) and params["shrinking"] is False for params in tried)
    del space["gamma"]
    assert space.start[0] == {"C": 1.0} and "gamma" in edited


def test_a_subclass_has_the_space_of_its_base():
    class Mine(linear_model.ElasticNet):
        def __init__(self, alpha=1.0):
            super().__init__(alpha, l1_ratio=0.9)

    assert list(rw.space_for(Mine())) == ["alpha"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KNeighborsClassifier(), "no ready-made space for KNeighborsClassifier.*Give a space"),
        (linear_model.LogisticRegressionCV(), "no ready-made space"),
        (ensemble.BaggingClassifier(svm.SVC()), "no ready-made space for Bagging"),
        (make_pipeline(svm.SVC(), "passthrough"), "no ready-made space"),
        (linear_model.Ridge(alpha=3), r"Nothing is left to tune in Ridge\(alpha=3\)"),
    ],
)
def test_an_estimator_without_a_space_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        rw.SearchCV(model).fit(*WINE)


def test_boosters_that_the_ranges_do_not_suit_are_refused():
    for model in (make("XGBRFClassifier"), make("XGBClassifier", booster="gblinear")):
        with pytest.raises(ValueError, match=r"[gG]ive a space"):
            rw.space_for(model)


def test_no_boosting_library_is_needed(monkeypatch):
    for name in ("lightgbm", "xgboost"):
        monkeypatch.setitem(sys.modules, name, None)
    for module in (families, ready_made):
        runpy.run_path(module.__file__)
    assert list(rw.space_for(linear_model.Ridge())) == ["alpha"]
