"""Ridgewalk tunes costly settings by Bayesian optimization, and fits least-squares basis regression."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ridgewalk.classic import LSM, BayesianOptimizer
    from ridgewalk.errors import NoResult, RidgewalkError, SpaceExhausted, StorageError
    from ridgewalk.goal import Target
    from ridgewalk.integrations.ready_made import space_for
    from ridgewalk.integrations.search_cv import SearchCV
    from ridgewalk.regression import AutoRegressor, BasisRegressor, CollinearityWarning, load_model
    from ridgewalk.regression.bases import (
        Fourier,
        Functions,
        Gaussian,
        Interaction,
        Linear,
        Peak,
        Polynomial,
        PowerLaw,
        Spline,
        Step,
    )
    from ridgewalk.regression.curve.regressor import CurveRegressor
    from ridgewalk.report import plot, write_report
    from ridgewalk.search import UCB
    from ridgewalk.space import Choice, Int, Ordinal, Real
    from ridgewalk.study import Study, current_trial, maximize, minimize, set_info, should_stop
    from ridgewalk.tables.frames import read_table
    from ridgewalk.trial import State, Trial

__version__ = "0.1.0"

__all__ = [
    "LSM",
    "UCB",
    "AutoRegressor",
    "BasisRegressor",
    "BayesianOptimizer",
    "Choice",
    "CollinearityWarning",
    "CurveRegressor",
    "Fourier",
    "Functions",
    "Gaussian",
    "Int",
    "Interaction",
    "Linear",
    "NoResult",
    "Ordinal",
    "Peak",
    "Polynomial",
    "PowerLaw",
    "Real",
    "RidgewalkError",
    "SearchCV",
    "SpaceExhausted",
    "Spline",
    "State",
    "Step",
    "StorageError",
    "Study",
    "Target",
    "Trial",
    "current_trial",
    "load_model",
    "maximize",
    "minimize",
    "plot",
    "read_table",
    "set_info",
    "should_stop",
    "space_for",
    "write_report",
]

# Names load on first use, so that a tuning script never waits for scikit-learn or Matplotlib.
_NAMES_BY_MODULE = {
    "classic": "LSM BayesianOptimizer",
    "errors": "NoResult RidgewalkError SpaceExhausted StorageError",
    "goal": "Target",
    "integrations.ready_made": "space_for",
    "integrations.search_cv": "SearchCV",
    "regression": "AutoRegressor BasisRegressor CollinearityWarning CurveRegressor load_model",
    "regression.bases": "Fourier Functions Gaussian Interaction Linear Peak Polynomial PowerLaw Spline Step",
    "report": "write_report",
    "search": "UCB",
    "space": "Choice Int Ordinal Real",
    "study": "Study current_trial maximize minimize set_info should_stop",
    "tables.frames": "read_table",
    "trial": "State Trial",
}

if not TYPE_CHECKING:  # Type checkers should still report a misspelt name.

    def __getattr__(name: str) -> Any:
        if name == "plot":
            return import_module("ridgewalk.report.plot")
        for module, names in _NAMES_BY_MODULE.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f"ridgewalk.{module}"), name)
                return value
        raise AttributeError(f"module 'ridgewalk' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
