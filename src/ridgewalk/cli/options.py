"""The arguments and options that several commands share."""

from dataclasses import fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

if TYPE_CHECKING:
    from ridgewalk.tables.layout import Layout

Json = Annotated[bool, Option("--json", help="Print JSON, for a script.")]
Out = Annotated[
    Path | None, Option("--out", "-o", help="A new .csv, .tsv or .xlsx file. Default: print CSV.")
]

Storage = Annotated[str, Argument(metavar="STUDY", help="The study's file or database URL.")]
Name = Annotated[str | None, Option(help="The study's name, where the file holds several.")]
SpaceFile = Annotated[Path | None, Option(help="A space.toml, to create the study or to change its space.")]
Minimize = Annotated[bool, Option("--minimize", help="Lower results are better.")]
Maximize = Annotated[bool, Option("--maximize", help="Higher results are better.")]
Goals = Annotated[
    list[str] | None,
    Option("--goal", metavar="NAME=DIRECTION", help="A named objective: yield=maximize, or pH=7.4."),
]
Limits = Annotated[
    list[str] | None, Option("--limit", metavar="BOUND", help="A bound on an outcome: 'latency<=20'.")
]
Constraints = Annotated[
    list[str] | None, Option("--constraint", metavar="TEXT", help="A rule on settings: 'a + b <= 100'.")
]
Candidates = Annotated[Path | None, Option(metavar="FILE", help="A table of the only settings to propose.")]
Related = Annotated[
    list[str] | None, Option(metavar="STUDY", help="A study of a similar problem, or a table of its results.")
]
Seed = Annotated[int | None, Option(min=0, help="Makes the proposals repeatable.")]
Repeats = Annotated[bool, Option("--repeats", help="Let noisy settings be tried more than once.")]
Replace = Annotated[bool, Option("--replace", help="Correct results that are stored already.")]


class TrialNumbers(StrEnum):
    STUDY = "study"
    OWN = "own"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


Encoding = Annotated[str | None, Option(help="The text's encoding, such as cp1251.")]
Separator = Annotated[str | None, Option(help="Between cells: one character, tab or space.")]
Decimal = Annotated[str | None, Option(metavar="point|comma", help="The decimal mark.")]
Dates = Annotated[DateOrder | None, Option(case_sensitive=False, help="The order of day, month and year.")]
Header = Annotated[
    int | None, Option(min=0, metavar="LINE", help="The line with the column names; 0 for none.")
]
Start = Annotated[int | None, Option(min=1, metavar="LINE", help="The first line of data.")]
End = Annotated[int | None, Option(min=1, metavar="LINE", help="The table's last line.")]
Percent = Annotated[int | None, Option(metavar="100|1", help="The plain number that stands for 100%.")]
ShowLayout = Annotated[bool, Option("--show-layout", help="Say how the file was read, as options.")]
Sheet = Annotated[str | None, Option(help="The workbook's sheet.")]
Missing = Annotated[
    list[str] | None, Option(metavar="CODE", help="A code for no value, such as 9999. May be repeated.")
]


def layout(context: Context) -> "Layout":
    """Return what a command's options say of its table."""
    from ridgewalk.tables.layout import Layout

    given = {field.name: context.params.get(field.name) for field in fields(Layout)}
    return Layout(**{name: value for name, value in given.items() if value is not None})
