"""Each command's arguments and help. Its work is imported only when it runs, so that --help is quick."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from ridgewalk import __version__
from ridgewalk.cli.commands import fit, plan, tune, view

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ridgewalk {__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fit a curve to a table, or tune costly settings in few trials. Try: ridgewalk demo quickstart"""


app.command()(fit.fit)
app.command()(fit.predict)
app.command()(tune.tune)
app.command()(plan.add)
app.command()(plan.ask)
# An unknown option is let through because a negative result looks like one.
app.command(context_settings={"ignore_unknown_options": True})(plan.tell)
app.command()(view.status)
app.command()(view.export)
app.command()(view.report)
app.command()(view.dashboard)


class Demo(StrEnum):
    QUICKSTART = "quickstart"
    SINE = "sine"
    TERRAIN = "terrain"


@app.command()
def demo(
    which: Annotated[Demo, Argument(metavar="quickstart|sine|terrain", help="The demonstration.")],
    seed: Annotated[int, Option(min=0, help="Draws other data.")] = 0,
) -> None:
    """Watch Ridgewalk work, with no files of your own.

    quickstart tunes a scikit-learn model and fits a curve. sine compares fits to a noisy sine, and terrain
    searches a rugged surface; both write PNG pictures into the current folder.
    """
    from importlib import import_module

    import_module(f"ridgewalk.cli.demos.{which}").run(seed)
