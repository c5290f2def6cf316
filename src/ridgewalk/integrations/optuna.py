"""Ridgewalk's search as an Optuna sampler, and the import of an Optuna study."""

from __future__ import annotations

import secrets
import threading
from numbers import Integral
from typing import Any

try:
    import optuna
except ModuleNotFoundError as error:
    if error.name != "optuna":
        raise
    raise ModuleNotFoundError(
        'This module needs Optuna. In your checkout of Ridgewalk, run: pip install ".[optuna]"',
        name="optuna",
    ) from None

from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial

from ridgewalk.integrations.optuna_import import import_study
from ridgewalk.integrations.optuna_planner import Planner

__all__ = ["Sampler", "import_study"]


class Sampler(optuna.samplers.BaseSampler):
    """An Optuna sampler that proposes what a `Study` would.

    It learns the space, conditions included, from the trials so far. It avoids regions that fail, learns
    from pruned trials, keeps away from running ones, and follows `trial.set_constraint`.

    Parameters
    ----------
    seed
        Makes a sequential study repeatable. Workers may share one seed.
    repeats
        Let a noisy objective be tried twice at one point. Otherwise a setting comes up again only once a
        finite space is used up.

    Examples
    --------
    >>> study = optuna.create_study(sampler=Sampler(seed=0))
    """

    def __init__(self, *, seed: int | None = None, repeats: bool = False) -> None:
        if seed is not None and (not isinstance(seed, Integral) or seed < 0):
            raise ValueError(f"seed must be a whole number from 0 up, or None, not {seed!r}.")
        self._seed = secrets.randbits(32) if seed is None else int(seed)
        self._repeats = repeats
        self._lock = threading.Lock()
        self._planner: Planner | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Everything else is learned again from the study's trials.
        return {"seed": self._seed, "repeats": self._repeats}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Sampler.__init__(self, **state)

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Return an empty space. Optuna's joint sampling cannot follow a branch, so the planner does that."""
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        """Return a value for each parameter of a space."""
        return {name: self.sample_independent(study, trial, name, d) for name, d in search_space.items()}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        """Return one parameter's part of the setting that is planned for the whole trial."""
        # Hyperband hands over a view of one bracket, but the model gains from every trial.
        study = getattr(study, "_study", study)
        with self._lock:
            # Studies are told apart by identity, since names repeat between storages.
            if self._planner is None or self._planner.study is not study:
                self._planner = Planner(study, self._seed, self._repeats)
            return self._planner.suggest(trial, param_name, param_distribution)
