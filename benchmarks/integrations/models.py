"""The estimators of each family, with the library's defaults."""

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, neural_network, svm
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor


def both(module, stem):
    return getattr(module, f"{stem}Classifier")(), getattr(module, f"{stem}Regressor")()


TREES = {
    "lightgbm": (LGBMClassifier(verbose=-1, n_jobs=1), LGBMRegressor(verbose=-1, n_jobs=1)),
    "xgboost": (XGBClassifier(n_jobs=1), XGBRegressor(n_jobs=1)),
    "histogram boosting": both(ensemble, "HistGradientBoosting"),
    "gradient boosting": both(ensemble, "GradientBoosting"),
    "adaboost": both(ensemble, "AdaBoost"),
    "random forest": both(ensemble, "RandomForest"),
    "extra trees": both(ensemble, "ExtraTrees"),
}
MODELS = TREES | {
    "svc": (svm.SVC(), None),
    "svr": (None, svm.SVR()),
    "nu svc": (svm.NuSVC(), None),
    "nu svr": (None, svm.NuSVR()),
    "linear svc": (svm.LinearSVC(), None),
    "linear svr": (None, svm.LinearSVR()),
    "logistic": (linear_model.LogisticRegression(), None),
    "ridge": (linear_model.RidgeClassifier(), linear_model.Ridge()),
    "lasso": (None, linear_model.Lasso()),
    "elastic net": (None, linear_model.ElasticNet()),
    "sgd": both(linear_model, "SGD"),
    "mlp": both(neural_network, "MLP"),
}


def models_of(family):
    """Return the family's estimator for each kind of task, as the last step, "m", of a pipeline."""
    models = {}
    for kind, model in zip(("classification", "regression"), MODELS[family], strict=True):
        if model is not None:
            seeded = {"random_state": 0} if "random_state" in model.get_params() else {}
            scale = [] if family in TREES else [("scale", StandardScaler())]
            models[kind] = Pipeline([*scale, ("m", clone(model).set_params(**seeded))])
    return models
