"""A replacement for GridSearchCV that chooses which candidates to fit."""

from __future__ import annotations

import itertools
import math
import re
import time
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import check_random_state, indexable
from sklearn.utils.metadata_routing import get_routing_for_object, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ridgewalk.errors import SpaceExhausted
from ridgewalk.integrations.cv_results import Row, join_rows, metrics, split_rows
from ridgewalk.integrations.grids import Grids
from ridgewalk.integrations.ready_made import space_for
from ridgewalk.space import Space
from ridgewalk.study import Study
from ridgewalk.trial import Trial

# Candidates of one batch learn nothing from each other, so a batch is the smallest that keeps this share
# of the jobs at work.
_BUSY_SHARE = 0.75


class SearchCV(GridSearchCV):  # type: ignore[misc]
    """Tune an estimator by cross-validation, choosing each candidate from the scores so far.

    It is a `GridSearchCV`, so once fitted it has `predict`, `transform` and the other methods of the refitted
    estimator.

    Parameters
    ----------
    estimator
        A scikit-learn estimator or pipeline.
    space
        A dict from parameter names to lists, SciPy distributions or Ridgewalk's parameters, or a list of
        such dicts. The default is `space_for(estimator, X, y)`, which keeps the settings that the estimator
        was given.
    n_trials
        How many candidates to score. A smaller grid is scored once, in full.
    param_grid
        GridSearchCV's name for `space`.
    scoring
        As in GridSearchCV.
    refit
        As in GridSearchCV. Of several scorers, the search follows the one that `refit` names, or else the
        first.
    n_jobs
        Folds run side by side. Where that would leave more than a quarter of the jobs idle, so do a few
        candidates, and the candidates then depend on `n_jobs` as well as on `random_state`.
    cv
        As in GridSearchCV. Every candidate sees the same folds.
    verbose
        1 prints a line for each candidate.
    error_score
        As in GridSearchCV. A candidate whose fits all fail gets times of zero, and the search avoids its
        neighbours.
    pre_dispatch
        As in GridSearchCV.
    return_train_score
        As in GridSearchCV.
    random_state
        Makes the search repeatable.

    Attributes
    ----------
    cv_results_, best_estimator_, best_params_, best_score_, best_index_
        As in GridSearchCV, with the candidates in the order tried. The earliest of equal scores wins.
    scorer_, multimetric_, n_splits_, refit_time_, classes_, n_features_in_, feature_names_in_
        As in GridSearchCV.
    study_
        The `Study` behind the search, which maximizes the mean test score. Trial i is row i of `cv_results_`.
    """

    def __init__(
        self,
        estimator: Any,
        space: Any = None,
        n_trials: int = 50,
        *,
        param_grid: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.space, self.n_trials, self.random_state = space, n_trials, random_state

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Search, then refit the best candidate on all the data.

        `groups` goes to the splitter, and other `params` to the estimator's fit, as in GridSearchCV.
        """
        self._check_options()
        X, y = indexable(X, y)
        split_params, fold_params, refit_params = self._route(params)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        # A shuffling splitter would give each candidate other folds.
        folds = list(cv.split(X, y, **split_params))
        if not folds:
            raise ValueError(
                "cv gave no folds. A generator is empty after one use: pass a list or a splitter."
            )
        self._forget()
        candidates, rows = self._search(X, y, folds, fold_params)
        self.n_splits_ = len(folds)
        self.cv_results_ = join_rows(candidates, rows, self.error_score)
        if self.refit or not self.multimetric_:
            self._choose_best()
        if self.refit:
            best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
            start = time.perf_counter()
            best.fit(*((X,) if y is None else (X, y)), **refit_params)
            self.best_estimator_, self.refit_time_ = best, time.perf_counter() - start
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self

    def _forget(self) -> None:
        """Drop the last fit's results, which other options might not replace."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.multimetric_ = False

    def _check_options(self) -> None:
        if self.space is not None and self.param_grid is not None:
            raise ValueError("Give the candidates once: as space, or under its other name, param_grid.")
        if not isinstance(self.n_trials, Integral) or self.n_trials < 1:
            raise ValueError(f"n_trials must be a whole number from 1 up, not {self.n_trials!r}.")
        if not isinstance(self.refit, bool | np.bool_ | str) and not callable(self.refit):
            raise ValueError(f"refit must be True, False, a scorer's name or a function, not {self.refit!r}.")
        if isinstance(self.scoring, list | tuple | set | dict):
            self._check_refit(list(self.scoring))

    def _check_refit(self, names: list[str]) -> None:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"With several scorers, refit must be set to one of {names}, a function or False, "
                f"not {self.refit!r}."
            )

    def _grid_search(self, candidates: list[dict[str, Any]], cv: Any) -> GridSearchCV:
        """Return the search that scores these candidates, so that a score means just what it does there."""
        return GridSearchCV(
            self.estimator,
            [{name: [value] for name, value in params.items()} for params in candidates],
            scoring=sorted(self.scoring) if isinstance(self.scoring, set) else self.scoring,
            n_jobs=self.n_jobs,
            refit=False,
            cv=cv,
            verbose=self.verbose if self.verbose > 1 else 0,
            pre_dispatch=self.pre_dispatch,
            error_score=self.error_score,
            return_train_score=self.return_train_score,
        )

    def _route(self, params: dict[str, Any]) -> tuple[Mapping[str, Any], ...]:
        """Return the arguments for the splitter, for scoring on fixed folds, and for the refit."""
        if not get_config()["enable_metadata_routing"]:
            rest = {name: value for name, value in params.items() if name != "groups"}
            return {"groups": params.get("groups")}, rest, rest
        routed = process_routing(self, "fit", **params)
        used = get_routing_for_object(self._grid_search([], None)).consumes("fit", params)
        return routed.splitter.split, {name: params[name] for name in used}, routed.estimator.fit

    def _search(
        self, X: Any, y: Any, folds: list[Any], params: Mapping[str, Any]
    ) -> tuple[list[dict[str, Any]], list[Row | None]]:
        seed = self.random_state
        seed = int(seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31))
        given = self.param_grid if self.space is None else self.space
        grids = Grids(space_for(self.estimator, X, y) if given is None else given, seed)
        # Set now, so that an interrupted search still holds its scores.
        study = self.study_ = Study(grids.space, direction="maximize", seed=seed)
        whole_grid = Space(grids.space).enumerate(self.n_trials)
        if whole_grid is None:
            total, batch_size = self.n_trials, _batch_size(effective_n_jobs(self.n_jobs), len(folds))
        else:
            total = batch_size = len(whole_grid)
        candidates: list[dict[str, Any]] = []
        rows: list[Row | None] = []
        failures = []
        while trials := _ask(study, grids, min(batch_size, total - len(rows))):
            batch = [grids.to_estimator(trial) for trial in trials]
            scored = self._score(batch, X, y, folds, params)
            if isinstance(scored, str):
                failures.append(scored)
            for index, trial in enumerate(trials):
                result = scored if isinstance(scored, str) else scored[index]
                rows.append(None if isinstance(result, str) else result)
                self._tell(trial, batch[index], result)
            candidates += batch
        self._report_failures(rows, failures)
        return candidates, rows

    def _score(
        self, batch: list[dict[str, Any]], X: Any, y: Any, folds: list[Any], params: Mapping[str, Any]
    ) -> list[Row] | str:
        """Return each candidate's scores, or the errors where every fit failed."""
        try:
            search = self._grid_search(batch, folds).fit(X, y, **params)
        except ValueError as error:
            # scikit-learn gives this case no class of its own.
            if self.error_score == "raise" or not re.match(r"\s*All the \d+ fits failed", str(error)):
                raise
            return str(error).partition("Below are more details about the failures:")[2] or str(error)
        self.scorer_ = search.scorer_
        rows = split_rows(search.cv_results_)
        if search.multimetric_:
            self.multimetric_ = True
            self._check_refit(metrics(rows[0]))
        return rows

    def _tell(self, trial: Trial, candidate: dict[str, Any], result: Row | str) -> None:
        if isinstance(result, str):
            trial = self.study_.tell(trial, FitFailedWarning(result.strip().splitlines()[-1]))
        else:
            names = metrics(result)
            trial = self.study_.tell(
                trial, result[f"mean_test_{self.refit if self.refit in names else names[0]}"]
            )
        if self.verbose:
            outcome = "failed" if trial.value is None else f"score {trial.value:.6g}"
            print(f"Candidate {trial.number + 1} of at most {self.n_trials}: {outcome} with {candidate!r}")

    def _report_failures(self, rows: list[Row | None], failures: list[str]) -> None:
        details = "Set error_score='raise' to debug them. The errors:" + "".join(dict.fromkeys(failures))
        if not any(rows):
            raise ValueError(f"All the {len(rows)} candidates' fits failed. {details}")
        if failures:
            count = f"{rows.count(None)} of {len(rows)} candidates"
            message = f"The fits failed for {count}, whose score is set to {self.error_score}."
            warnings.warn(f"{message} {details}", FitFailedWarning, stacklevel=4)

    def _choose_best(self) -> None:
        results = self.cv_results_
        if callable(self.refit):
            index = self.refit(results)
            if not isinstance(index, Integral):
                raise TypeError(f"refit must return a row of cv_results_ as an integer, not {index!r}.")
            if not 0 <= int(index) < len(results["params"]):
                raise IndexError(
                    f"refit returned {index}, but cv_results_ has {len(results['params'])} rows."
                )
        else:
            metric = self.refit if self.multimetric_ else "score"
            index = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][index]
        self.best_index_, self.best_params_ = int(index), results["params"][index]

    @available_if(lambda search: search.refit)  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Score the best estimator with the scorer that the search followed."""
        check_is_fitted(self)
        if get_config()["enable_metadata_routing"]:
            params = process_routing(self, "score", **params).scorer["score"]
        if not self.multimetric_:
            return self.scorer_(self.best_estimator_, X, y, **params)
        if isinstance(self.scorer_, dict):
            name = next(iter(self.scorer_)) if callable(self.refit) else self.refit
            return self.scorer_[name](self.best_estimator_, X, y, **params)
        scores = self.scorer_(self.best_estimator_, X, y, **params)
        return scores[next(iter(scores)) if callable(self.refit) else self.refit]

    @property
    def set_callbacks(self) -> Any:
        """Absent, since `fit` would never call them."""
        raise AttributeError("SearchCV takes no callbacks.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_" if self.refit else "cv_results_")


def _batch_size(jobs: int, folds: int) -> int:
    """Return how many candidates to score at a time."""
    return next(
        size
        for size in itertools.count(1)
        if size * folds >= _BUSY_SHARE * jobs * math.ceil(size * folds / jobs)
    )


def _ask(study: Study, grids: Grids, count: int) -> list[Trial]:
    """Return up to `count` new trials: fewer where the grid runs out."""
    for params in grids.ready_made.next_settings(study.trials, count):
        study.enqueue(params)
    try:
        return study.ask_batch(count)
    except SpaceExhausted:
        return []
