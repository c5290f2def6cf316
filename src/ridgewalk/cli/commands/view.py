"""The arguments and help of the commands that only read a study."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ridgewalk.cli import options as o
from ridgewalk.trial import State


def status(study: o.Storage, name: o.Name = None, json: o.Json = False) -> None:
    """Show the best result, the open trials, and whether to go on."""
    from ridgewalk.cli.status import print_status
    from ridgewalk.cli.studies import open_study

    print_status(open_study(study, name), as_json=json)


def export(
    study: o.Storage,
    out: o.Out = None,
    state: Annotated[State | None, Option(help="Only these trials; running gives the open ones.")] = None,
    name: o.Name = None,
    json: o.Json = False,
) -> None:
    """Write every trial as a sheet."""
    from ridgewalk.cli.sheets import exporting

    exporting.export(study, name, state, out=out, as_json=json)


def report(
    study: o.Storage,
    out: Annotated[Path, Option("--out", "-o", help="The page to write.")] = Path("report.html"),
    name: o.Name = None,
) -> None:
    """Write a study's answer, pictures and trials as one HTML page."""
    import ridgewalk as rw
    from ridgewalk.cli.files import REPORT, check_output
    from ridgewalk.cli.printing import say
    from ridgewalk.cli.studies import open_study
    from ridgewalk.drafts import drafted

    check_output(out, REPORT)
    opened = open_study(study, name)
    with drafted(out, replace=True) as draft:
        rw.write_report(opened, draft)
    say(f"Wrote {out}.")
