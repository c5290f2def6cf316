"""Ready-made spaces: a family's ranges and portfolio, fitted to one estimator and its data."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from itertools import permutations
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import Pipeline

from ridgewalk.integrations import units
from ridgewalk.integrations.families import FAMILIES, FAMILY_OF, Setting
from ridgewalk.integrations.portfolio import choose, greedy
from ridgewalk.space import Int, Parameter, Real
from ridgewalk.trial import Trial

_LIBRARIES = ("sklearn", "lightgbm", "xgboost")
_WRAPPERS = (
    CalibratedClassifierCV,
    MultiOutputClassifier,
    MultiOutputRegressor,
    OneVsOneClassifier,
    OneVsRestClassifier,
)
_ROUNDS = {"n_estimators", "max_iter"}
# Time grows with the rounds, so a tiny learning rate raises their upper bound only by this factor.
_MOST_WIDENING = 10
_LEARNED_TRIALS = 9


class ReadyMadeSpace(dict[str, Any]):
    """A space that knows which settings to try first. It may be edited like any dict.

    `settings` holds the library's defaults and then the learned ones, each with its row of `regrets`.
    """

    def __init__(
        self,
        ranges: Mapping[str, Parameter],
        settings: list[dict[str, Any]],
        regrets: np.ndarray,
        defaults: Mapping[str, Any],
    ) -> None:
        super().__init__(ranges)
        self._ranges, self._settings = dict(ranges), settings
        self._regrets, self._defaults = regrets, dict(defaults)

    @property
    def _kept(self) -> list[str]:
        # An entry may have become an array, which does not compare as a whole.
        return [n for n, old in self._ranges.items() if isinstance(self.get(n), Parameter) and self[n] == old]

    @property
    def start(self) -> list[dict[str, Any]]:
        """The library's defaults, then learned settings that complement each other."""
        return self.next_settings([], 1 + _LEARNED_TRIALS)

    def next_settings(self, trials: Sequence[Trial], count: int) -> list[dict[str, Any]]:
        """Return up to `count` first settings to follow these trials. Edited parameters are left out."""
        kept, count = self._kept, min(count, 1 + _LEARNED_TRIALS - len(trials))
        if not kept or count < 1:
            return []
        defaults, *learned = [{name: params[name] for name in kept} for params in self._settings]
        rows = [row for row, params in enumerate(learned) if params not in [defaults, *learned[:row]]]
        learned = [learned[row] for row in rows]
        results = [({name: trial.flat_params[name] for name in kept}, trial.value) for trial in trials]
        tried = {learned.index(params): value for params, value in results if params in learned}
        first = [] if trials else [defaults]
        return first + [learned[row] for row in choose(self._regrets[rows], tried, count - len(first))]

    def as_defaults(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return the first setting with the defaults that its numbers stand for, such as gamma="scale"."""
        return {**params, **{name: value for name, value in self._defaults.items() if name in self._kept}}

    def copy(self) -> Self:
        return copy.copy(self)

    def __or__(self, other: Any) -> Self:  # type: ignore[override]
        merged = self.copy()
        merged.update(other)
        return merged


@dataclass
class _Model:
    """An estimator within pipelines and wrappers, and how to get the data that would reach it."""

    estimator: Any
    prefix: str
    load: Callable[[], tuple[Any, Any]]

    def innermost(self) -> _Model:
        outer = self.estimator
        if isinstance(outer, Pipeline):
            (name, inner), load = outer.steps[-1], lambda: _through_steps(outer, *self.load())
        elif isinstance(outer, TransformedTargetRegressor):
            name, inner, load = "regressor", outer.regressor, lambda: _through_target(outer, *self.load())
        elif isinstance(outer, _WRAPPERS):
            name, inner, load = "estimator", outer.estimator, self.load
        else:
            return self
        return self if inner is None else _Model(inner, f"{self.prefix}{name}__", load).innermost()

    @cached_property
    def data(self) -> tuple[Any, Any]:
        return self.load()

    def unit(self, setting: Setting) -> float:
        return 1.0 if setting.unit is None else setting.unit(*self.data)

    def as_number(self, default: Any, setting: Setting) -> Any:
        """Return the value of a setting's own kind that acts as the library's default."""
        if default == "scale":
            return self.unit(setting)
        if default == "sqrt":
            return units.columns(self.data[0]) ** -0.5
        return default if setting.default is None else setting.default


def _scaled(kind: Parameter, unit: float) -> Parameter:
    if not isinstance(kind, Real):
        return kind
    # Whole decades keep the bounds of a log scale readable.
    factor = 10.0 ** round(math.log10(unit)) if kind.log else unit
    return replace(kind, low=_rounded(kind.low * factor), high=_rounded(kind.high * factor))


def _through_steps(pipeline: Any, X: Any, y: Any) -> tuple[Any, Any]:
    for _, step in pipeline.steps[:-1] if X is not None else ():
        if hasattr(step, "transform") or hasattr(step, "fit_transform"):
            X = Pipeline([("step", clone(step))]).fit_transform(X, y)
    return X, y


def _through_target(regressor: Any, X: Any, y: Any) -> tuple[Any, Any]:
    if y is None:
        return X, y
    fitted = clone(regressor).set_params(regressor=DummyRegressor()).fit(X, y)
    return X, fitted.transformer_.transform(np.reshape(np.asarray(y), (len(y), -1)))


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")


@cache
def portfolio(family: str) -> tuple[list[dict[str, Any]], np.ndarray]:
    """Return a family's learned settings, in multiples of their units, and their regrets on each task."""
    stored = json.loads(files(__package__).joinpath("portfolios.json").read_text(encoding="utf-8"))
    names, *rows = stored[family]
    settings = [
        {name: tuple(v) if isinstance(v, list) else v for name, v in zip(names, values, strict=True)}
        for values, _ in rows
    ]
    return settings, np.array([tenths for _, tenths in rows]) / 10


def _family(estimator: Any) -> tuple[str, Mapping[str, Any]]:
    """Return an estimator's family and its library's defaults. A subclass has those of its base."""
    bases = [base for base in type(estimator).__mro__ if issubclass(base, BaseEstimator)]
    base = next((base for base in bases if base.__module__.partition(".")[0] in _LIBRARIES), object)
    name = base.__name__.removesuffix("Classifier").removesuffix("Regressor")
    if name not in FAMILY_OF:
        raise ValueError(
            f"There is no ready-made space for {estimator!r}. Give a space, such as "
            "{'name': rw.Real(0.01, 100, log=True)}, or pass an instance of one of these, alone or as the "
            f"last step of a pipeline: {', '.join(FAMILY_OF)}."
        )
    # With other kernels, a large C can take the solver hours.
    if name in ("SVC", "SVR") and estimator.kernel != "rbf":
        name = f"Linear{name}"
    return FAMILY_OF[name], base().get_params()


def _given(settings: Mapping[str, Setting], params: Mapping[str, Any], defaults: Mapping[str, Any]) -> Any:
    """Return the values that the user chose. As in an estimator's repr, max_features=1 differs from 1.0."""
    return {
        name: params.get(alias)
        for name, setting in settings.items()
        for alias in (name, *setting.aliases.split())
        if repr(params.get(alias)) != repr(defaults.get(alias))
    }


def _adapted(learned: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a learned setting for the number of boosting rounds, or the rate, that the user chose."""
    params = dict(learned)
    for rounds in _ROUNDS & params.keys():
        # How far boosting gets depends on the product of the two.
        product = params[rounds] * params["learning_rate"]
        for chosen, other in permutations((rounds, "learning_rate")):
            if given.get(chosen):
                params[other] = product / given[chosen]
    return params


def _widened(name: str, kind: Parameter, learned: list[Any]) -> Parameter:
    """Return a range that reaches the adapted settings, towards more and smaller steps of boosting."""
    if isinstance(kind, Int) and name in _ROUNDS:
        return replace(kind, high=round(np.clip(max(learned), kind.high, kind.high * _MOST_WIDENING)))
    if isinstance(kind, Real) and name == "learning_rate":
        return replace(kind, low=_rounded(min(kind.low, *learned)))
    return kind


def _within(kind: Parameter, value: Any, unit: float) -> Any:
    if not isinstance(kind, Real | Int):
        return value
    return min(max(_rounded(value * unit) if isinstance(kind, Real) else round(value), kind.low), kind.high)


def space_for(estimator: Any, X: Any = None, y: Any = None) -> ReadyMadeSpace:
    """Return the space that `SearchCV` searches when it is given none.

    Parameters
    ----------
    estimator
        A model of LightGBM, XGBoost or scikit-learn, or a pipeline that ends in one. A setting that differs
        from the library's default is the caller's choice, and is left out of the space.
    X, y
        The data. Ranges that have units, such as that of an SVM's gamma, follow its scale. Without it they
        suit standardized data.

    Returns
    -------
    dict
        Parameters by the names that `set_params` takes. Its attribute `start` lists settings to try
        first: the library's defaults, then a few that were learned across many data sets. `SearchCV` picks
        among more of those, by the scores so far.

    Raises
    ------
    ValueError
        The estimator has no ready-made space, or nothing is left to tune.
    """
    model = _Model(estimator, "", lambda: (X, y)).innermost()
    family, defaults = _family(model.estimator)
    params = model.estimator.get_params(deep=False)
    given = _given(FAMILIES[family], params, defaults)
    free = {name: s for name, s in FAMILIES[family].items() if name not in given and s.applies(params)}
    if not free:
        raise ValueError(
            f"Nothing is left to tune in {model.estimator!r}: of {', '.join(FAMILIES[family])}, each was "
            "given a value, which is kept, or has no effect. Leave those values out, or give a space."
        )
    learned, regrets = portfolio(family)
    learned = [_adapted(params, given) for params in learned]
    unit = {name: model.unit(setting) for name, setting in free.items()}
    first = [learned[row] for row in greedy(regrets, _LEARNED_TRIALS)]
    ranges = {
        name: _widened(name, _scaled(setting.range, unit[name]), [params[name] for params in first])
        for name, setting in free.items()
    }
    settings = [{name: model.as_number(defaults.get(name), setting) for name, setting in free.items()}]
    settings += [{name: _within(ranges[name], p[name], unit[name]) for name in free} for p in learned]

    def named(values: Mapping[str, Any]) -> dict[str, Any]:
        return {model.prefix + name: value for name, value in values.items()}

    own = {name: defaults[name] for name in free if defaults.get(name) is not None}
    return ReadyMadeSpace(named(ranges), list(map(named, settings)), regrets, named(own))
