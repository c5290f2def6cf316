"""Real scikit-learn models, fitted once on half of a data set and scored on the other half."""

import json
import warnings

import numpy as np
from cases import is_active
from live_tables import CACHE, _data

EPOCHS = 27


def settings(grid, when):
    """Return every setting of a grid whose parents come before their children."""
    found = [{}]
    for name, values in grid.items():
        found = [
            params | extra
            for params in found
            for extra in ([{name: value} for value in values] if is_active(name, when, params) else [{}])
        ]
    return found


def halves(dataset, rows=600):
    """Return (x, y) to train on, and (x, y) to score on."""
    x, y = _data(dataset, rows)
    half = len(y) // 2
    return (x[:half], y[:half]), (x[half:], y[half:])


def tabulate(name, score, dataset, grid, when):
    """Return a function that looks up score(params, train, test), which is computed once and kept."""
    path, every = CACHE / f"{name}.json", settings(grid, when)
    if not path.exists():
        train, test = halves(dataset)
        with warnings.catch_warnings(action="ignore"):
            scores = [score(params, train, test) for params in every]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(scores))
    scores = json.loads(path.read_text())
    lookup = {frozenset(params.items()): value for params, value in zip(every, scores, strict=True)}
    return lambda params: lookup[frozenset(params.items())], np.array(scores)


def _error(predicted, y):
    """Return the share of labels that are wrong, or the mean squared error."""
    return float(np.mean(predicted != y if y.dtype.kind == "i" else (predicted - y) ** 2))


def chosen_model_error(params, train, test):
    """Score the model that params["model"] names. A setting is called "<model>.<argument>"."""
    from sklearn import ensemble, linear_model, neighbors, svm, tree

    regressor, classifier, fixed = {
        "ridge": (linear_model.Ridge, linear_model.RidgeClassifier, {}),
        "knn": (neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier, {}),
        "svm": (svm.SVR, svm.SVC, {"max_iter": 5000, "coef0": 1.0}),
        "tree": (tree.DecisionTreeRegressor, tree.DecisionTreeClassifier, {"random_state": 0}),
        "forest": (
            ensemble.ExtraTreesRegressor,
            ensemble.ExtraTreesClassifier,
            {"random_state": 0, "n_estimators": 20},
        ),
    }[params["model"]]
    arguments = {name.partition(".")[2]: value for name, value in params.items() if name != "model"}
    model = (classifier if train[1].dtype.kind == "i" else regressor)(**fixed, **arguments)
    return _error(model.fit(*train).predict(test[0]), test[1])


def boosting_curve(params, train, test):
    """Return the error after every second tree."""
    from sklearn.ensemble import GradientBoostingRegressor

    model = GradientBoostingRegressor(n_estimators=2 * EPOCHS, random_state=0, **params).fit(*train)
    return [_error(predicted, test[1]) for predicted in model.staged_predict(test[0])][1::2]


def network_curve(params, train, test):
    """Yield a neural network's log loss, or its mean squared error, after each epoch."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    x, y = test
    classes = {"classes": np.unique(train[1])} if y.dtype.kind == "i" else {}
    # A seed would be reset by each partial_fit, and give every epoch the same order.
    model = (MLPClassifier if classes else MLPRegressor)(random_state=np.random.RandomState(0), **params)
    for _ in range(EPOCHS):
        model.partial_fit(*train, **classes)
        if classes:
            chances = model.predict_proba(x)[np.arange(len(y)), y]
            yield float(-np.log(np.maximum(chances, 1e-15)).mean())
        else:
            yield _error(model.predict(x), y)
