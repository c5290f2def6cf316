"""Checks of the plain arguments that a Study takes."""

from __future__ import annotations

import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from ridgewalk.space import Space
from ridgewalk.space.candidates import Table
from ridgewalk.space.parameter import is_number
from ridgewalk.trial import Trial

Callback = Callable[[Trial], object]
Callbacks = Callback | Sequence[Callback]

MAX_NAME_LENGTH = 500
# A batch is proposed while all other writers wait.
MAX_BATCH = 10_000


def whole(value: Any, name: str, least: int = 0) -> int:
    """Return a count as an int."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def batch_size(n: Any, space: Space, repeats: bool) -> int:
    """Return how many trials to ask for. Any number may be asked of a space that will run out first."""
    count = whole(n, "n")
    if count > MAX_BATCH and (repeats or space.grid_size is None or space.grid_size > MAX_BATCH):
        raise ValueError(
            f"A batch holds at most {MAX_BATCH:,} trials, not {count:,}. Ask for fewer, and tell their "
            "results before you ask again."
        )
    return count


def seconds(value: Any, name: str) -> float | None:
    """Return a time limit, or None where there is none."""
    if value is None:
        return None
    if not is_number(value):
        raise TypeError(f"{name} must be a number of seconds, not {value!r}.")
    if not value > 0:
        raise ValueError(f"{name} must be above 0 seconds, not {value}. Leave it out for no limit.")
    return float(value) if value < 1e9 else None  # Locks refuse to wait for ever.


def seed_of(seed: Any) -> int:
    """Return the seed given, or a new one that leaves global random state alone."""
    return int.from_bytes(os.urandom(4)) if seed is None else whole(seed, "seed")


def name_of(name: Any) -> str:
    """Return a study's name."""
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(
            f"A study's name must be 1 to {MAX_NAME_LENGTH} printable characters, not {reprlib.repr(name)}."
        )
    return name


def check_callable(value: Any, name: str) -> None:
    """Refuse anything but a function or None."""
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function, not {value!r}.")


def callbacks(given: Any) -> list[Callback]:
    """Return the functions of `callback=`."""
    functions = [] if given is None else [given] if callable(given) else given
    if not (isinstance(functions, Sequence) and all(map(callable, functions))):
        raise TypeError(f"callback must be a function or a list of them, not {given!r}.")
    return list(functions)


def devices_of(devices: Any, workers: int | None, executor: object) -> list[str]:
    """Return each worker's CUDA_VISIBLE_DEVICES."""
    if devices is None:
        return []
    names = [] if isinstance(devices, str) or not isinstance(devices, Iterable) else list(map(str, devices))
    if not names or not all(re.fullmatch(r"0|[1-9][0-9]*|(GPU|MIG)-[\w/-]+", name) for name in names):
        raise ValueError(f"devices needs a list of GPU numbers or UUIDs, such as [0, 1], not {devices!r}.")
    if len(set(names)) < len(names):
        raise ValueError(
            f"devices={devices!r} names one twice, but each trial gets a device of its own. "
            "To share them, leave devices out and choose one by the trial's worker."
        )
    if executor is not None:
        raise ValueError("devices cannot be given to another executor's workers. Set them where those start.")
    if workers is not None and workers > len(names):
        raise ValueError(f"{workers} workers need as many devices, not {len(names)}. Use fewer workers.")
    # A cluster's scheduler allots devices in this variable, and the others belong to other people.
    visible = re.findall(r"[^,\s]+", os.environ.get("CUDA_VISIBLE_DEVICES", ""))
    if not visible or set(names) <= set(visible):
        return names
    if not all(name.isdigit() and int(name) < len(visible) for name in names):
        raise ValueError(
            f"devices={devices!r} goes beyond this process's CUDA_VISIBLE_DEVICES={','.join(visible)}. "
            "Name some of those, or count them from 0."
        )
    return [visible[int(name)] for name in names]


def folder_of(folder: Any) -> str | None:
    """Return where the trials' folders go, in a form that holds in any working directory."""
    if not isinstance(folder, str | os.PathLike | None):
        raise TypeError(f"folder must be a path, not {folder!r}.")
    if folder is not None and (path := Path(folder).expanduser().resolve()).is_file():
        raise ValueError(f"folder={str(folder)!r} is a file. Name a folder, which need not exist yet.")
    return None if folder is None else str(path)


def check_objective(objective: Any) -> None:
    """Refuse what could only fail every trial."""
    if not callable(objective):
        raise TypeError(f"The objective must be a function of a dict of settings, not {objective!r}.")
    if inspect.iscoroutinefunction(objective):
        raise TypeError("The objective is async. Wrap it: lambda params: asyncio.run(objective(params)).")
    try:
        signature = inspect.signature(objective, follow_wrapped=False)
    except (TypeError, ValueError):  # Compiled functions may have none.
        return
    try:
        signature.bind({})
    except TypeError:
        raise TypeError(
            f"The objective gets one argument, a dict of settings, but it takes {signature}. "
            "Wrap it: lambda params: objective(**params)."
        ) from None


def flag(value: Any, name: str) -> bool:
    """Return True or False."""
    if value not in (True, False):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def horizon_of(acquisition: Any) -> int | None:
    """Return all that there is to store of `acquisition=`."""
    from ridgewalk.search import UCB

    if not isinstance(acquisition, UCB | None):
        raise TypeError(f"acquisition= must be rw.UCB(horizon=...) or None, not {acquisition!r}.")
    return None if acquisition is None else int(acquisition.horizon)


def space_of(parameters: Any, constraints: Any, candidates: Any) -> Space:
    """Return the space that a study's arguments describe."""
    if not isinstance(constraints, str | Iterable | None):
        raise TypeError(f"constraints= needs a list such as ['a + b <= 100'], not {constraints!r}.")
    texts = (
        [constraints] if isinstance(constraints, str) else [] if constraints is None else list(constraints)
    )
    space = Space(parameters, texts)
    if candidates is None or (isinstance(candidates, list | tuple) and not candidates):
        return space
    table = Table.of(candidates, space.parameters).distinct()
    # A parameter that lost its column would be searched freely, and so leave the list.
    if doubts := table.unused(space.names):
        raise ValueError(f"candidates= is unclear: is the column {doubts}? Rename it, or drop it.")
    return Space(space, texts, table)


def fixed_values(space: Space, fixed: Any) -> dict[str, Any]:
    """Return the values of `fixed=`. Numbers may lie between the steps, or outside the bounds."""
    checked = {} if fixed is None else space.check(fixed, partial=True)
    if fixed is not None and (idle := space.layout.tuned(fixed).keys() - checked.keys()):
        raise ValueError(f"{min(idle)!r} is not active under the other fixed values. Leave it out.")
    return checked


def shared_names(space: Space, same: Any) -> list[str]:
    """Return the names of `same=`. One name stands for a list of one."""
    names = [] if same is None else [same] if isinstance(same, str) else list(same)
    space.require_names(names)
    return names


def start_settings(space: Space, start: Any, allow: Any) -> tuple[dict[str, Any], ...]:
    """Return the settings of `start=`. One dict stands for a list of one."""
    if not isinstance(start, Iterable | None) or isinstance(start, str):
        raise TypeError(f"start= needs a list of settings such as [{{'x': 0.5}}], not {start!r}.")
    given = [] if start is None else [start] if isinstance(start, Mapping) else start
    return tuple(setting_to_try(space, params, allow, "start") for params in given)


def setting_to_try(space: Space, given: Any, allow: Any, role: str) -> dict[str, Any]:
    """Return a setting that the user wants tried. It may be partial, or lie outside the bounds."""
    params = space.check(given, partial=True)
    if broken := space.constraints.broken(params):
        raise ValueError(f"The {role} setting {params} breaks {broken[0]!r}. Change it, or leave it out.")
    if allow and space.is_whole(params) and not allow(space.layout.nest(params)):
        raise ValueError(f"The {role} setting {params} breaks the allow= rule. Change it, or leave it out.")
    return params
