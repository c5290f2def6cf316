"""Shortcuts to a Study: a whole search in one call, and opening one for a single request."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from ridgewalk.study.arguments import check_objective
from ridgewalk.study.plan import RunPlan
from ridgewalk.study.run import warn
from ridgewalk.study.study import Study

if TYPE_CHECKING:
    from ridgewalk.search import UCB
    from ridgewalk.study.arguments import Callbacks
    from ridgewalk.study.scheduler import Allow

_RUN_OPTIONS = {field.name for field in fields(RunPlan)}


class Options(TypedDict, total=False):
    """The options of `Study` and of `Study.optimize`, for editors and type checkers."""

    seed: int | None
    storage: str | os.PathLike[str] | None
    name: str | None
    folder: str | os.PathLike[str] | None
    start: Sequence[Mapping[str, Any]] | None
    constraints: Sequence[str] | None
    candidates: Any
    related: Any
    allow: Allow | None
    limits: Mapping[str, tuple[float | None, float | None]] | None
    cost: str | None
    repeats: bool
    acquisition: UCB | None
    trials: int | None
    budget: float | None
    timeout: float | None
    workers: int | None
    executor: Executor | None
    trial_timeout: float | None
    progress: bool
    callback: Callbacks | None
    devices: Sequence[int | str] | None
    resumable: bool


def minimize(
    objective: Callable[[dict[str, Any]], Any], space: Mapping[str, Any], **options: Unpack[Options]
) -> Study:
    """Search a space for the settings with the lowest value.

    Parameters
    ----------
    objective
        Takes a dict of settings and returns a number, or yields one after each step.
    space
        Parameters by name.
    **options
        Those of `Study` but `direction` (`seed`, `storage`, ...), and those of `Study.optimize`.
        With `limits`, the objective returns a dict that has its own value under "value".

    Returns
    -------
    Study
        The study. After Ctrl-C it is returned with a warning, and has every trial that had finished. An
        error that ends the run carries it as `error.study`.
    """
    return _search("minimize", objective, space, dict(options))


def maximize(
    objective: Callable[[dict[str, Any]], Any], space: Mapping[str, Any], **options: Unpack[Options]
) -> Study:
    """Search a space for the settings with the highest value. It takes the arguments of `minimize`."""
    return _search("maximize", objective, space, dict(options))


@contextmanager
def provisional_study(space: Mapping[str, Any], **options: Any) -> Iterator[Study]:
    """Yield a Study whose changes to the stored definition are undone if the block raises an error."""
    study = object.__new__(Study)
    with ExitStack() as study._block:
        Study.__init__(study, space, **options)
        yield study


def _search(
    direction: Literal["minimize", "maximize"],
    objective: Callable[[dict[str, Any]], Any],
    space: Mapping[str, Any],
    options: dict[str, Any],
) -> Study:
    known = Options.__optional_keys__
    if "direction" in options:
        raise TypeError(f"{direction} takes no direction=. For named objectives, use Study and its optimize.")
    if unknown := options.keys() - known:
        raise TypeError(f"{direction} has no option {min(unknown)!r}. It takes {', '.join(sorted(known))}.")
    run_options = {name: options.pop(name) for name in _RUN_OPTIONS & options.keys()}
    check_objective(objective)  # A bad argument should leave no stored study behind.
    plan = RunPlan(**run_options)
    if options.get("storage") is None:
        plan.check_cost(options.get("cost"))
    study = Study(space, direction={"value": direction}, **options)
    try:
        study.optimize(objective, **run_options)
    except KeyboardInterrupt:
        # Raising would leave the caller with no way to the trials.
        warn("The search was interrupted. The study that is returned has every finished trial.")
    except Exception as error:
        vars(error)["study"] = study
        raise
    return study
