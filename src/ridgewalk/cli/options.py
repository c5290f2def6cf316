"""The arguments and options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial, reduce
from pathlib import Path
from typing import Any, TypeVar

from click import Choice, IntRange, argument, option

T = TypeVar("T")

flag = partial(option, is_flag=True)
repeated = partial(option, multiple=True)
path_option = partial(option, type=Path, metavar="FILE")


def group(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return one decorator that gives a command all these options, in this order."""
    return lambda command: reduce(lambda function, add: add(function), reversed(options), command)


def take(kind: type[T], options: dict[str, Any]) -> T:
    """Remove the options that are fields of a dataclass, and return the instance that they make."""
    names = [field.name for field in fields(kind) if field.name in options]  # type: ignore[arg-type]
    return kind(**{name: options.pop(name) for name in names})


JSON = flag("--json", "as_json", help="Print JSON, for a script.")
OUT = path_option("--out", "-o", help="A new .csv, .tsv or .xlsx file. Default: print CSV.")
NAME = option("--name", help="The study's name, where the file holds several.")
STUDY = group(argument("storage", metavar="STUDY"), NAME)
SPACE = path_option("--space", help="A space.toml, to create the study or to change its space.")
REPLACE = flag("--replace", help="Correct results that are stored already.")

# These are the arguments of `studies.StudyOptions`.
PLAN = group(
    flag("--minimize", help="Lower results are better."),
    flag("--maximize", help="Higher results are better."),
    repeated("--goal", "goals", metavar="NAME=DIRECTION", help="An objective: yield=maximize, or pH=7.4."),
    repeated("--limit", "limits", metavar="BOUND", help="A bound on an outcome: 'latency<=20'."),
    repeated("--constraint", "constraints", help="A rule on settings: 'a + b <= 100'."),
    path_option("--candidates", help="A table of the only settings to propose."),
    repeated("--related", metavar="STUDY", help="A study of a similar problem, or a table of its results."),
    option("--seed", type=IntRange(0), help="Makes the proposals repeatable."),
    flag("--repeats", help="Let noisy settings be tried more than once."),
)

# These are the fields of `tables.layout.Layout`, and those of VALUES also apply to a typed value.
VALUES = group(
    repeated("--missing", metavar="CODE", help="A code for no value, such as 9999. May be repeated."),
    option("--percent", type=int, metavar="100|1", help="The plain number that stands for 100%."),
)
LAYOUT = group(
    option("--encoding", help="The text's encoding, such as cp1251."),
    option("--sheet", help="The workbook's sheet."),
    option("--separator", help="Between cells: one character, tab or space."),
    option("--decimal", metavar="point|comma", help="The decimal mark."),
    option("--header", type=IntRange(0), metavar="LINE", help="The line with the column names; 0 for none."),
    option("--start", type=IntRange(1), metavar="LINE", help="The first line of data."),
    option("--end", type=IntRange(1), metavar="LINE", help="The table's last line."),
    option("--dates", type=Choice(["dmy", "mdy", "ymd"], False), help="The order of day, month and year."),
    option("--since", type=int, metavar="YEAR", help="The earliest year that two digits may stand for."),
    option("--midnight", metavar="next-day|same-day", help="The day of a time that starts over."),
    VALUES,
)
TABLE = group(
    argument("file", type=Path),
    LAYOUT,
    flag("--show-layout", help="Say how the file was read, as options."),
)
