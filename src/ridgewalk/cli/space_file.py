"""Reading space.toml, in which each key is a parameter, a constant or a table of those."""

from __future__ import annotations

import re
import tomllib
from datetime import date, time
from pathlib import Path
from typing import Any

from ridgewalk.cli.printing import listing, remark, spell
from ridgewalk.space import Choice, Int, Ordinal, Parameter, Real, Space
from ridgewalk.space.layout import Layout
from ridgewalk.space.parameter import is_finite_number
from ridgewalk.tables.numbers import PLAIN
from ridgewalk.tables.source import as_utf8, read_bytes
from ridgewalk.tables.words import did_you_mean, fold

MAX_SPACE_BYTES = 10_000_000
_RANGE_KEYS = ("low", "high", "log", "step", "type", "when")
_LIST_KEYS = ("values", "type", "when", "descriptors")
_ALIASES = {"min": "low", "max": "high", "choices": "values", "lower": "low", "upper": "high"}
_INLINE_TABLE = re.compile(r"""(?<![\w-])([\w-]++)["']?[ \t]*+=[ \t]*+\{""")
_RANGES: dict[str, type[Real] | type[Int]] = {"real": Real, "float": Real, "int": Int, "integer": Int}
_LISTS: dict[str, type[Choice] | type[Ordinal]] = {"choice": Choice, "ordinal": Ordinal}
_FORMS = "Write a list such as [16, 32], or a range such as { low = 0.0, high = 1.0 }."
# This matches what pasting from a web page adds: a code fence, or a no-break space outside quoted text. An
# unclosed quotation also matches, or else the search would restart at each quotation mark inside it.
_PASTED = re.compile(
    r'''("""[\s\S]*?(?:"""|\Z)|\'\'\'[\s\S]*?(?:\'\'\'|\Z)|"(?:\\.|[^"\\\n])*+"?|'[^'\n]*'?|#.*)'''
    r"|^```\w*$|[\xa0\u202f\u3000]",
    re.MULTILINE,
)
# tomllib's memory grows with the square of the parts in a dotted key.
_MOST_DOTS = 1_000
_TOO_DEEP = "its lists or tables are nested too deeply. Flatten them."


def read_space(path: Path) -> Space:
    text, encoding = as_utf8(read_bytes(path, MAX_SPACE_BYTES), path, None)
    if not encoding.startswith("utf"):
        remark(f"Note: {path}: read as {encoding}. If that is wrong, save it as UTF-8.")
    try:
        return parse_space(text.decode(), path.parent)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None


def parse_space(text: str, folder: Path = Path()) -> Space:
    if any(part.count(".") > _MOST_DOTS for part in re.split("[,=\n]", text)):
        raise ValueError(_TOO_DEEP)
    try:
        entries = tomllib.loads(_PASTED.sub(lambda found: found[1] or " ", text))
        if not entries:
            raise ValueError(f"there are no parameters. Give each a line: name = value. {_FORMS}")
        space = _group(entries, folder, set(_INLINE_TABLE.findall(text)))
        if not Layout.split(space)[1]:
            raise ValueError(f"{listing(entries)} holds only single values, so nothing is tuned. {_FORMS}")
        return Space(space)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        raise ValueError(
            f"{error}: {listing([line.strip()])}. TOML wants straight quotes around text, "
            "a point in numbers, true and false in lower case, and each name once."
        ) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _group(entries: dict[str, Any], folder: Path, inline: set[str], above: str = "") -> dict[str, Any]:
    group = {}
    for key, entry in entries.items():
        if not isinstance(entry, list | dict):
            _refuse_dates(entry)
            group[key] = entry
        elif isinstance(entry, dict) and _is_group(entry, key in inline):
            group[key] = _group(entry, folder, inline, f"{above}{key}.")
        else:
            group[key] = _parameter(above + key, entry, folder)
    return group


def _is_group(table: dict[str, Any], inline: bool) -> bool:
    """Say whether a TOML table is a group of parameters and constants, rather than one parameter."""
    keys = {key.lower() for key, entry in table.items() if not isinstance(entry, dict)}
    if not table or keys & {"low", "high", "values", "value", *_ALIASES}:
        return False
    # An inline table of single values is most likely a range whose keys are misspelt.
    return not inline or any(isinstance(entry, list | dict) for entry in table.values())


def _parameter(name: str, entry: Any, folder: Path) -> Parameter:
    try:
        if isinstance(entry, list):
            entry = {"values": entry}
        entry = {key.lower(): value for key, value in entry.items()}
        _check_keys(entry)
        return _listed(entry, folder) if "values" in entry else _ranged(name, entry)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"parameter {name!r}: {error}") from None


def _check_keys(entry: dict[str, Any]) -> None:
    allowed = _LIST_KEYS if "values" in entry else _RANGE_KEYS
    for key in entry:
        if key not in allowed:
            others = f"The keys are {listing(allowed)}. Plain lines go above any [heading]."
            remedy = did_you_mean(_ALIASES.get(key, key), [*allowed, "values"], others)
            raise ValueError(f"{key!r} is not one of its keys. {remedy}")


def _kind(entry: dict[str, Any], kinds: dict[str, Any], default: Any) -> Any:
    if "type" not in entry:
        return default
    if (name := str(entry["type"]).lower()) not in kinds:
        raise ValueError(f"its type is {entry['type']!r}. Use one of {listing(kinds)}, or leave it out.")
    return kinds[name]


def _listed(entry: dict[str, Any], folder: Path) -> Parameter:
    values = entry["values"]
    if not isinstance(values, list):
        raise ValueError(f"values is {values!r}. {_FORMS}")
    _refuse_dates(values)
    if "descriptors" in entry:
        described = _descriptors(entry["descriptors"], folder, values)
        return Choice(values, descriptors=described, when=entry.get("when"))
    kind = _kind(entry, _LISTS, Ordinal if all(map(is_finite_number, values)) else Choice)
    parameter: Parameter = kind(values, when=entry.get("when"))
    return parameter


def _descriptors(given: Any, folder: Path, values: list[Any]) -> Any:
    """Return the rows of a table whose first column names the values, and whose others hold numbers."""
    from ridgewalk.tables.frames import read_labelled

    layout = dict(given) if isinstance(given, dict) else {"path": given}
    if "path" not in layout:
        raise ValueError('its descriptors name no file. Write descriptors = { path = "table.csv" }.')
    path = folder / str(layout.pop("path"))
    try:
        frame = read_labelled(path, **layout)
    except ValueError as error:
        example = f"descriptors = {{ path = {path.name!r}, missing = 'NA' }}"
        raise ValueError(f"{error} Options for reading it go beside its path, as in {example}.") from None
    for note in frame.attrs["notes"]:
        remark(f"Note: {path}: {note}")
    # Letter case is ignored only for a value that has no exact row, since CO is not Co.
    exact = {spell(value): value for value in values}
    loose = {fold(text): value for text, value in exact.items() if text not in frame.index}
    names = [exact.get(label, loose.get(fold(str(label)), label)) for label in frame.index]
    return frame.set_axis(names).rename_axis("value")


def _refuse_dates(value: Any) -> None:
    if isinstance(value, date | time):
        raise ValueError(f'{value} is a date or a time. Put it in quotes: "{value}".')
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _refuse_dates(item)


def _ranged(name: str, entry: dict[str, Any]) -> Parameter:
    for key in ("low", "high"):
        if key not in entry:
            raise ValueError(f"it has no {key}. {_FORMS}")
    numbers = {key: _unquoted(entry[key]) for key in ("low", "high", "step") if key in entry}
    whole = all(isinstance(number, int) for number in numbers.values())
    kind = _kind(entry, _RANGES, Int if whole else Real)
    if not isinstance(entry.get("log", False), bool):
        raise ValueError(f"log is {entry['log']!r}. Write log = true or log = false, with no quotes.")
    parameter: Parameter = kind(**numbers, log=entry.get("log", False), when=entry.get("when"))
    if whole and "type" not in entry and "step" not in entry and parameter.size == 2:
        remark(
            f"Note: {name!r} has whole bounds, so it is either {numbers['low']} or {numbers['high']}. "
            f"For the numbers between, write low = {numbers['low']}.0."
        )
    return parameter


def _unquoted(value: Any) -> Any:
    if isinstance(value, str) and PLAIN.fullmatch(text := value.strip()):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return value
