"""Fill in the "auto" settings of a basis: periods by least squares, the rest by REML."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any, TypeGuard

import numpy as np

from ridgewalk.regression.bases import Basis, Fourier, Gaussian, Sum
from ridgewalk.regression.bases.base import Layout, Recombined
from ridgewalk.regression.criteria import g_prior_deviance
from ridgewalk.regression.data import Data, require_finite
from ridgewalk.regression.design import build_design, count_functions, require_memory, split_columns
from ridgewalk.regression.extended import EPS, Array, row_squares
from ridgewalk.regression.fitting import Options, fit_basis
from ridgewalk.regression.periods import PeriodSearch, orthonormal
from ridgewalk.regression.repeats import distinct_rows
from ridgewalk.regression.settings import is_auto
from ridgewalk.regression.solver.path import trace_path
from ridgewalk.surrogate.threads import one_blas_thread

MOST_ROWS = 20_000  # Choices are made on a sample of a longer table.
_MOST_FUNCTIONS = 1_000
_STUDY_TRIALS = 24
# Recombined functions are trusted only to this relative precision. Otherwise very wide RBFs could win with
# huge weights that cancel, which would leave their predictions only a digit or two.
_PRECISION = 1e-11
_ROUNDING = 100 * EPS  # A residual below this share of y is rounding error, and no evidence.
_STEP_COST = 0.5  # Each larger size costs this much deviance.
_PATIENCE = 6  # How many sizes in a row may fail to improve before larger ones are skipped.


def join(parts: list[Basis]) -> Basis:
    return parts[0] if len(parts) == 1 else Sum(tuple(parts))


def sample(data: Data) -> Data:
    """Return a bounded, sorted sample of the observations, so that row order and repeats sway no choice."""
    require_finite(data.X, data.columns)
    rows, weights, counts = distinct_rows(data)
    total = round(counts.sum())
    if total <= MOST_ROWS:
        picked = np.arange(len(rows)).repeat(counts.astype(int))
    else:
        rng = np.random.default_rng(0)
        order = np.argsort(_unitless_keys(data, rng)[rows])
        drawn = np.sort(rng.choice(total, MOST_ROWS, replace=False))
        picked = order[np.searchsorted(np.cumsum(counts[order]), drawn, side="right")]
    data = replace(data.take(rows[picked]), weights=(weights / counts)[picked])
    data = data.take(np.lexsort([*data.Y.T[::-1], *data.X.T[::-1]]))
    return replace(data, X=np.asfortranarray(data.X, dtype=float))


def _unitless_keys(data: Data, rng: np.random.Generator) -> Array:
    """Return a number for each row, by which they sort alike in any order and any units."""
    low, high = data.ranges.low, data.ranges.high
    key = np.zeros(len(data))
    for j in np.flatnonzero(high > low).tolist():
        key += (data.column(j) - low[j]) * (rng.uniform(1, 2) / (high[j] - low[j]))
    for y in data.Y.T:
        key += (y - y.min()) * (rng.uniform(1, 2) / (np.ptp(y) or 1))
    return key


def resolve_auto(basis: Basis, data: Data, options: Options) -> Basis:
    """Return a copy of the basis with every "auto" replaced by a value."""
    if not basis.auto_settings:
        return join([part.copy() for part in basis.parts])
    with one_blas_thread():
        return _searched(basis, sample(data), options)


def _searched(basis: Basis, data: Data, options: Options) -> Basis:
    parts = _one_period_each(basis, data)
    start = [_simplest(part, data) for part in parts]
    require_memory(count_functions(join([part for part in start if part]), data), len(data))
    waves = [i for i, part in enumerate(start) if part is None]
    sized = [i for i, part in enumerate(start) if part and part != parts[i]]

    def settle_in_turn(order: list[int]) -> Basis:
        settled = list(start)
        # With several open parts, a second round lets each answer to the others' choices.
        for i in order * min(len(order), 2):
            others = [part for k, part in enumerate(settled) if k != i and part]
            settled[i] = _settle(parts[i], others, data, options)
        return join([part for part in settled if part])

    if not (waves and sized):
        return settle_in_turn(waves + sized)
    # A flexible trend and a slow wave can each absorb the other, so both orders are tried.
    both = [settle_in_turn(waves + sized), settle_in_turn(sized + waves)]
    return min(both, key=lambda found: _deviance(found, data, options))


def larger(basis: Basis, chosen: Basis, data: Data, steps: int) -> Basis:
    """Return what was `chosen` for a basis, with each "auto" size some steps further along its list."""
    grown = []
    for part, found in zip(_one_period_each(basis, data), chosen.parts, strict=True):
        sizes = {}
        opened = replace(found, **{name: vars(part)[name] for name in part.auto_settings if name != "period"})
        for name, values in _choices(opened, data).items():
            if isinstance(values, list) and (above := [v for v in values if v > getattr(found, name)]):
                sizes[name] = above[:steps][-1]
        grown.append(_with(found, sizes, data))
    return join(grown)


def _has_open_period(part: Basis) -> TypeGuard[Fourier]:
    return isinstance(part, Fourier) and is_auto(part.period)


def _one_period_each(basis: Basis, data: Data) -> list[Basis]:
    """Return the parts of a basis, with a part for each column whose period is to be found."""
    parts = []
    for part in basis.parts:
        picked = part.pick(data.columns) if _has_open_period(part) else ()
        parts += [replace(part, columns=[j]) for j in picked] if len(picked) > 1 else [part]
    return parts


def _choices(part: Basis, data: Data) -> dict[str, Any]:
    return part.choices(split_columns(part, data)[0], data)


def _simplest(part: Basis, data: Data) -> Basis | None:
    """Return a placeholder for a part that is not settled yet, or None if its period is unknown."""
    if _has_open_period(part):
        return None
    choices = _choices(part, data).items()
    return _with(part, {name: own[0] if isinstance(own, list) else 0.5 for name, own in choices}, data)


def _with(part: Basis, settings: dict[str, Any], data: Data) -> Basis:
    part = replace(part, **settings)
    if isinstance(part, Gaussian) and "width" in settings:
        return part.with_relative_width(settings["width"], part.pick(data.columns), data)
    if isinstance(part, Fourier) and "harmonics" in settings:
        own = split_columns(part, data)[0]
        return part.without_alias(data.column(own[0])) if len(own) == 1 else part
    return part


def _settle(part: Basis, others: list[Basis], data: Data, options: Options) -> Basis:
    if _has_open_period(part):
        return _with_period(part, others, data)
    choices = _choices(part, data)
    if not choices:
        return part.copy()

    def deviance(settings: dict[str, Any]) -> float:
        return _deviance(join([*others, _with(part, settings, data)]), data, options)

    if all(isinstance(values, list) for values in choices.values()):
        tried = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
        return _with(part, _likeliest(tried, deviance), data)
    from ridgewalk.study import minimize

    def objective(settings: dict[str, Any]) -> float:
        # Rounding keeps the search on one course whatever the row order and the units.
        return round(min(deviance(settings) / data.Y.size, 20.0), 6)

    study = minimize(objective, choices, trials=_STUDY_TRIALS, seed=0, progress=False)
    return _with(part, dict(study.best.params), data)


def _deviance(basis: Basis, data: Data, options: Options) -> float:
    """Return the deviance of a basis, less that of no functions; infinite if the rows cannot judge it."""
    if count_functions(basis, data) > max(_MOST_FUNCTIONS, 3 * data.X.shape[1]):
        return np.inf
    fit = fit_basis(basis, data, options)
    rounding = _ROUNDING**2 * ((fit.factor.z**2).sum(axis=0) + fit.factor.rest) + np.finfo(float).tiny
    for term, span in fit.design.spans:
        if isinstance(term, Recombined):
            rounding += fit.factor.weight * row_squares((_PRECISION * term.mix @ fit.refined.high[span]).T)
    total, dof = fit.factor.total + rounding, len(data) - options.intercept
    null = dof * float(np.log(total).sum())
    if isinstance(options.alpha, float) or not fit.alpha:
        size = fit.effective_size - options.intercept
        return g_prior_deviance(fit.refined.squares + rounding, total, size, dof) - null
    path = trace_path(fit.design, fit.factor, np.array([fit.alpha]), len(data))
    free = np.count_nonzero(path.prior == 0) - options.intercept
    deviance = replace(path, rest=path.rest + rounding).deviance(np.array([fit.alpha]))[0]
    return float(deviance + free * np.log(total).sum() - null)


def _likeliest(tried: list[dict[str, Any]], deviance_of: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
    """Return the likeliest of some settings, each of which is a little less likely than the one before."""
    scores: list[float] = []
    for settings in tried:
        scores.append(deviance_of(settings) + _STEP_COST * len(scores))
        if len(scores) - np.argmin(scores) > _PATIENCE or not np.isfinite(scores[-1]):
            break
    return tried[int(np.argmin(scores))]


def _with_period(part: Fourier, others: list[Basis], data: Data) -> Basis:
    own = split_columns(part, data)[0]
    if not own or data.ranges.low[own[0]] == data.ranges.high[own[0]]:
        return replace(part, period=1.0, harmonics=1 if is_auto(part.harmonics) else part.harmonics)
    harmonics = None if is_auto(part.harmonics) else int(part.harmonics)
    require_memory(2 * (harmonics or 1), MOST_ROWS * len(data))
    root = np.ones(len(data)) if data.weights is None else np.sqrt(data.weights)
    design = build_design(Sum(tuple(others)), Layout(data, data.ranges, True))
    known = orthonormal((design.values(np.asarray(data.X, dtype=float)) * root).T)
    centred = (data.Y - data.Y.mean(axis=0)) * root[:, None]
    search = PeriodSearch(data.column(own[0]), centred, root, known)
    found = search.best(0.5, harmonics)
    part = replace(part, period=found.length)
    return part if harmonics else _with(part, {"harmonics": found.harmonics}, data)
