"""Terminal output, with control characters escaped. Results go to stdout, and remarks to stderr."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ridgewalk.tables.words import listing as listing
from ridgewalk.tables.words import printable


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def remark(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(_finite(document), indent=2, default=str), flush=True)


def number_list(values: Any) -> str:
    """Return an array as JSON, with every digit and null for NaN. orjson is ten times as fast as `repr`."""
    import orjson

    return orjson.dumps(values.copy(order="C"), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _finite(value: Any) -> Any:
    """Return the value with null for NaN and infinity, which JSON lacks."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def spell(value: Any) -> str:
    """Return a value as a program or a sheet receives it: text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def brief(value: Any) -> str:
    """Return a value on one line for display, with a float rounded to six digits."""
    return f"{value:.6g}" if isinstance(value, float) else spell(value).replace("\n", "\\n")


def assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {brief(value)}" for name, value in values.items())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(heading: str, lines: list[str], limit: int = 10) -> str:
    rest = [f"and {len(lines) - limit:,} more."] if lines[limit:] else []
    return "\n  ".join([heading, *lines[:limit], *rest])


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.cells import cell_len, set_cell_size

    lines = [[printable(brief(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(set_cell_size, line, widths)).rstrip())
