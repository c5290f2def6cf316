"""The settings that are worth tuning in each family of models, and their ranges.

After a change here, run `benchmarks/integrations/learn_portfolios.py` to learn the family's first settings.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ridgewalk.integrations import units
from ridgewalk.space import Choice, Int, Parameter, Real


class Setting(NamedTuple):
    """One of an estimator's parameters."""

    range: Parameter
    # The value that acts as the library's default, where that is None, or 0 on a log scale.
    default: Any = None
    # Measures, from X and y, what the range is a multiple of.
    unit: Callable[[Any, Any], float] | None = None
    # Other names under which the library takes it.
    aliases: str = ""
    # Says from the estimator's parameters whether it has an effect and is free to change.
    applies: Callable[[Mapping[str, Any]], bool] = lambda params: True


def _log(low: float, high: float) -> Real:
    return Real(low, high, log=True)


def _has_trees(params: Mapping[str, Any]) -> bool:
    return params.get("booster") != "gblinear"


def _has_penalty(params: Mapping[str, Any]) -> bool:
    return params.get("penalty", "l2") is not None


_ROUNDS, _RATE, _SHARE = Int(30, 600, log=True), _log(0.01, 0.5), Real(0.2, 1)
_LEAVES, _LEAF_ROWS, _L2 = Int(2, 128, log=True), Int(1, 100, log=True), _log(1e-3, 100)
_GAMMA = Setting(_log(1e-3, 100), unit=units.gamma, applies=lambda params: params.get("kernel") == "rbf")
_EPSILON = Setting(_log(1e-3, 1), unit=units.target)
_FOREST = {
    "max_features": Setting(Real(0.05, 1)),
    "min_samples_leaf": Setting(Int(1, 30, log=True)),
    "bootstrap": Setting(
        Choice([True, False]),
        applies=lambda params: not (params.get("oob_score") or params.get("max_samples")),
    ),
}

FAMILIES: dict[str, dict[str, Setting]] = {
    "lightgbm": {
        "n_estimators": Setting(
            _ROUNDS,
            aliases="num_iterations num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
            "num_boost_round max_iter",
        ),
        "learning_rate": Setting(_RATE, aliases="eta shrinkage_rate"),
        "num_leaves": Setting(_LEAVES, aliases="num_leaf max_leaves max_leaf max_leaf_nodes"),
        "min_child_samples": Setting(
            _LEAF_ROWS, aliases="min_data_in_leaf min_data_per_leaf min_data min_samples_leaf"
        ),
        "colsample_bytree": Setting(_SHARE, aliases="feature_fraction sub_feature"),
        "reg_lambda": Setting(_L2, _L2.low, aliases="lambda_l2 lambda l2_regularization"),
        "extra_trees": Setting(Choice([False, True]), False, aliases="extra_tree"),
    },
    "xgboost": {
        "n_estimators": Setting(_ROUNDS, 100, applies=_has_trees),
        "learning_rate": Setting(_RATE, 0.3, aliases="eta", applies=_has_trees),
        "max_depth": Setting(Int(1, 12, log=True), 6, applies=_has_trees),
        "min_child_weight": Setting(_log(0.03, 50), 1.0, applies=_has_trees),
        "subsample": Setting(Real(0.4, 1), 1.0, applies=_has_trees),
        "colsample_bytree": Setting(_SHARE, 1.0, applies=_has_trees),
        "reg_lambda": Setting(_L2, 1.0, aliases="lambda", applies=_has_trees),
    },
    "histogram boosting": {
        "max_iter": Setting(_ROUNDS),
        "learning_rate": Setting(_RATE),
        "max_leaf_nodes": Setting(_LEAVES),
        "min_samples_leaf": Setting(_LEAF_ROWS),
        "max_features": Setting(Real(0.1, 1)),
        "l2_regularization": Setting(_L2, _L2.low),
    },
    "gradient boosting": {
        "n_estimators": Setting(_ROUNDS),
        "learning_rate": Setting(_RATE),
        "max_depth": Setting(Int(1, 8, log=True)),
        "min_samples_leaf": Setting(_LEAF_ROWS),
        "subsample": Setting(Real(0.4, 1)),
        "max_features": Setting(Real(0.1, 1), 1.0),
    },
    "adaboost": {"n_estimators": Setting(Int(20, 300, log=True)), "learning_rate": Setting(_log(0.02, 2))},
    "random forest": _FOREST,
    "extra trees": _FOREST,
    "svc": {"C": Setting(_log(0.01, 1000)), "gamma": _GAMMA},
    "svr": {"C": Setting(_log(0.01, 300), unit=units.target), "gamma": _GAMMA, "epsilon": _EPSILON},
    "nu svc": {"nu": Setting(Real(0.02, 0.95), unit=units.largest_nu), "gamma": _GAMMA},
    "nu svr": {
        "C": Setting(_log(0.01, 300), unit=units.target),
        "gamma": _GAMMA,
        "nu": Setting(Real(0.02, 0.8)),
    },
    "linear svc": {"C": Setting(_log(1e-4, 100))},
    "linear svr": {"C": Setting(_log(1e-3, 100), unit=units.target), "epsilon": _EPSILON},
    # From scikit-learn 1.10 on, the default of C is a placeholder, and alpha is its inverse.
    "logistic": {"C": Setting(_log(1e-3, 1e5), 1.0, units.logistic_c, "alpha", _has_penalty)},
    "ridge": {"alpha": Setting(_log(1e-5, 1e4), unit=units.ridge_alpha)},
    "lasso": {"alpha": Setting(_log(1e-5, 1), unit=units.lasso_alpha)},
    "elastic net": {
        "alpha": Setting(_log(1e-5, 100), unit=units.elastic_net_alpha),
        "l1_ratio": Setting(Real(0.02, 1)),
    },
    "sgd": {"alpha": Setting(_log(1e-7, 10), applies=_has_penalty)},
    "mlp": {
        "hidden_layer_sizes": Setting(Choice([(30,), (100,), (250,), (64, 64), (128, 128)])),
        "activation": Setting(Choice(["relu", "tanh"])),
        "alpha": Setting(_log(1e-5, 30)),
        "learning_rate_init": Setting(
            _log(1e-4, 0.1), applies=lambda params: params.get("solver") != "lbfgs"
        ),
    },
}

# Each estimator's family, by the name of its class less any "Classifier" or "Regressor".
FAMILY_OF = {
    "LGBM": "lightgbm",
    "XGB": "xgboost",
    "HistGradientBoosting": "histogram boosting",
    "GradientBoosting": "gradient boosting",
    "AdaBoost": "adaboost",
    "RandomForest": "random forest",
    "ExtraTrees": "extra trees",
    "SVC": "svc",
    "SVR": "svr",
    "NuSVC": "nu svc",
    "NuSVR": "nu svr",
    "LinearSVC": "linear svc",
    "LinearSVR": "linear svr",
    "LogisticRegression": "logistic",
    "Ridge": "ridge",
    "Lasso": "lasso",
    "ElasticNet": "elastic net",
    "SGD": "sgd",
    "MLP": "mlp",
}
