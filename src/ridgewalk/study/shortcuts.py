"""A whole search in one call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from ridgewalk.study.run import Plan, warn
from ridgewalk.study.study import Study

_RUN_OPTIONS = {field.name for field in fields(Plan)} - {"objective"}


def minimize(objective: Callable[[dict[str, Any]], Any], space: Mapping[str, Any], **options: Any) -> Study:
    """Search a space for the settings with the lowest value.

    Parameters
    ----------
    objective
        Takes a dict of settings and returns a number, or yields one after each step.
    space
        Parameters by name.
    **options
        Those of `Study` (`seed`, `storage`, ...) and of `Study.optimize` (`trials`, `workers`, ...).
        With `limits`, the objective returns a dict that has its own value under "value".

    Returns
    -------
    Study
        After Ctrl-C too, with every trial that had finished.
    """
    return _search("minimize", objective, space, options)


def maximize(objective: Callable[[dict[str, Any]], Any], space: Mapping[str, Any], **options: Any) -> Study:
    """Search a space for the settings with the highest value. It takes the arguments of `minimize`."""
    return _search("maximize", objective, space, options)


def _search(
    direction: str,
    objective: Callable[[dict[str, Any]], Any],
    space: Mapping[str, Any],
    options: dict[str, Any],
) -> Study:
    known = _RUN_OPTIONS | inspect.signature(Study).parameters.keys() - {"space", "direction"}
    if "direction" in options:
        raise TypeError(f"{direction} takes no direction=. For named objectives, use Study and its optimize.")
    if unknown := options.keys() - known:
        raise TypeError(f"{direction} has no option {min(unknown)!r}. It takes {', '.join(sorted(known))}.")
    run_options = {name: options.pop(name) for name in _RUN_OPTIONS & options.keys()}
    Plan(objective, **run_options)  # A bad argument should leave no stored study behind.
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
