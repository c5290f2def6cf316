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
    from ridgewalk.cli.files import REPORT, check_output
    from ridgewalk.cli.printing import say
    from ridgewalk.cli.studies import open_study
    from ridgewalk.drafts import drafted
    from ridgewalk.report.page.document import saved_page

    check_output(out, REPORT)
    page = saved_page(open_study(study, name))
    with drafted(out, replace=True) as draft:
        draft.write_bytes(page.encode())
    say(f"Wrote {out}.")


def dashboard(
    study: o.Storage,
    name: Annotated[str | None, Option(help="The study to show first, where the file holds several.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes any free one.")] = 8765,
    host: Annotated[
        str, Option(help="The address to listen at. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="RIDGEWALK_TOKEN", help="A secret that readers need. Default: RIDGEWALK_TOKEN."),
    ] = None,
) -> None:
    """Watch the studies of a file or database in a browser, as they run."""
    import signal

    from ridgewalk.cli.printing import say
    from ridgewalk.report.page.server import serve

    def announce(address: str) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the model's process ends cleanly.
        say(f"The dashboard is at {address}\nCtrl-C ends it.")

    serve(study, name, host, port, token, announce)
