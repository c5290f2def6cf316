"""scikit-learn's grids and distributions as one space."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgewalk.integrations.ready_made import ReadyMadeSpace
from ridgewalk.space import Choice, Int, Ordinal, Parameter, Real
from ridgewalk.space.parameter import is_finite_number, listed
from ridgewalk.space.space import as_parameter
from ridgewalk.trial import Trial

# A distribution that matches none of our ranges is searched over this many of its quantiles.
_QUANTILES = 1000
# A mixed list such as [2, 4, 8, 16, None] with at least this many numbers is searched in order. An extra
# parameter, named with the suffix below, then chooses between a number and each other value.
_FEWEST_IN_ORDER = 4
_KIND, _A_NUMBER = " (kind)", "a number"


@dataclass(frozen=True, eq=False, repr=False)
class _Typed:
    """Wraps a value to tell it from an equal one: max_features=1 is one column, and 1.0 is all of them."""

    value: Any

    def __repr__(self) -> str:
        return repr(self.value)


def _from_values(name: str, given: Any) -> Parameter:
    try:
        values = listed(given, "A list")
    except ValueError as error:
        raise ValueError(f"Parameter {name!r}: {error}") from None
    # GridSearchCV lets a value repeat. Only plain values can be told equal; others repeat by identity.
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    keys = [(type(v), repr(v) if isinstance(v, int | float | str | tuple) else id(v)) for v in plain]
    values = tuple(dict(zip(keys, values, strict=True)).values())
    try:
        return as_parameter(name, list(values))
    except ValueError:
        return Choice([_Typed(value) for value in values])


def _from_distribution(name: str, given: Any, seed: int) -> Parameter:
    family = getattr(getattr(given, "dist", None), "name", None)
    if family in ("uniform", "loguniform", "reciprocal", "randint"):
        low, high = given.support()
        if not (is_finite_number(low) and is_finite_number(high)):
            raise ValueError(
                f"Parameter {name!r} has a {family} distribution with no valid range. Check its arguments."
            )
        if family == "randint":
            return Int(low, high)
        if family == "uniform":
            return Real(low, high)
        # The median shows that loc= has not shifted the distribution.
        if low > 0 and np.isclose(given.median(), np.sqrt(low) * np.sqrt(high), atol=0):
            return Real(low, high, log=True)
    quantile = getattr(given, "ppf", None) or getattr(given, "icdf", None)
    if quantile is None:
        random = np.random.RandomState(seed)
        return _from_values(name, [given.rvs(random_state=random) for _ in range(_QUANTILES)])
    values = np.unique(quantile((np.arange(_QUANTILES) + 0.5) / _QUANTILES))
    if not np.isfinite(values).all():
        raise ValueError(f"Parameter {name!r} has a distribution with no finite values. Check its arguments.")
    whole = hasattr(given, "pmf") and (values == np.rint(values)).all()
    return as_parameter(name, values.astype(int) if whole else values)


def _parameter(name: str, given: Any, seed: int) -> Parameter:
    if hasattr(given, "rvs") or hasattr(given, "icdf"):
        return _from_distribution(name, given, seed)
    if isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0:
        return _from_values(name, given)
    if given is None or np.isscalar(given):
        raise TypeError(f"Parameter {name!r} needs a list or a range, not {given!r}; a list of one fixes it.")
    return as_parameter(name, given)


def _grid(given: Mapping[str, Any], seed: int) -> dict[str, Parameter]:
    """Return one dict's parameters, with the numbers of a mixed list kept in order."""
    kinds = {name: _parameter(name, values, seed) for name, values in given.items()}
    parents = {parent for kind in kinds.values() for parent in kind.when or ()}
    grid: dict[str, Parameter] = {}
    for name, kind in kinds.items():
        as_given = kind is given[name] or name in parents
        values = kind.values if isinstance(kind, Choice) and not as_given else ()
        numbers = [value for value in values if is_finite_number(value)]
        if len(numbers) >= _FEWEST_IN_ORDER:
            grid[name + _KIND] = Choice([_A_NUMBER, *(v for v in values if not is_finite_number(v))])
            kind = Ordinal(numbers, when={name + _KIND: [_A_NUMBER]})
        grid[name] = kind
    return grid


class Grids:
    """A dict or a list of dicts, as a space and the way back from its settings to the estimator's.

    A list becomes one more parameter, "grid", on which the others are conditional. Dicts that give a name
    the same values share one parameter, so what is learned of it in one serves the others.
    """

    def __init__(self, given: Any, seed: int) -> None:
        dicts = [given] if isinstance(given, Mapping) else given
        if not isinstance(dicts, Sequence) or not dicts or not all(isinstance(d, Mapping) for d in dicts):
            raise TypeError(
                f"The space must be a dict such as {{'C': [1, 10]}}, or a list of dicts, not {given!r}."
            )
        grids = [_grid(d, seed) for d in dicts]
        self.ready_made = (
            given if isinstance(given, ReadyMadeSpace) else ReadyMadeSpace({}, [], np.empty(0), {})
        )
        self._originals: dict[str, str] = {}
        if len(grids) == 1 and grids[0]:
            self.space = grids[0]
            self._originals = {name: name for name in self.space}
        else:
            self.space = self._join(grids)

    def _join(self, grids: list[dict[str, Parameter]]) -> dict[str, Parameter]:
        selector = "grid" if not any("grid" in grid for grid in grids) else "(grid)"
        labels = [f"grid {index}" for index in range(len(grids))]
        space: dict[str, Parameter] = {selector: Choice(labels)}
        for grid in grids:
            sharing = {
                name: [at for at, other in zip(labels, grids, strict=True) if _shares(name, grid, other)]
                for name in grid
            }
            names = {
                name: name if len(at) == sum(name in other for other in grids) else f"{name} ({at[0]})"
                for name, at in sharing.items()
            }
            for name, kind in grid.items():
                when = {names.get(parent, parent): values for parent, values in (kind.when or {}).items()}
                if len(sharing[name]) < len(grids):
                    when[selector] = sharing[name]
                space[names[name]] = replace(kind, when=when)
                self._originals[names[name]] = name
        return space

    def to_estimator(self, trial: Trial) -> dict[str, Any]:
        """Return a trial's setting as arguments of set_params."""
        params = trial.params if trial.number else self.ready_made.as_defaults(trial.params)
        given = {self._originals[name]: value for name, value in params.items() if name in self._originals}
        return {
            name.removesuffix(_KIND): value.value if isinstance(value, _Typed) else value
            for name, value in given.items()
            if not (name.endswith(_KIND) and name.removesuffix(_KIND) in given)
        }


def _shares(name: str, grid: Mapping[str, Parameter], other: Mapping[str, Parameter]) -> bool:
    if grid is other or name not in other:
        return grid is other
    ours, theirs = grid[name], other[name]
    if ours.when or theirs.when or repr(ours) != repr(theirs):
        return False
    # Equal text tells 1 from 1.0, but two estimators may print alike.
    return not isinstance(ours, Choice) or all(map(theirs.contains, ours.values))
