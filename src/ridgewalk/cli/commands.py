"""Each command's arguments and help. Its work is imported only when it runs, so that --help is quick."""

import signal
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import Choice, IntRange, argument, option

from ridgewalk import __version__
from ridgewalk.cli import options as shared
from ridgewalk.cli.files import REPORT, check_output
from ridgewalk.cli.options import flag, path_option, repeated, take
from ridgewalk.cli.printing import say
from ridgewalk.drafts import drafted
from ridgewalk.tables.layout import Layout
from ridgewalk.trial import State

if TYPE_CHECKING:
    from ridgewalk.cli.reading import Source


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="ridgewalk %(version)s")
def app() -> None:
    """Fit a curve to a table, or tune costly settings in few trials. Try: ridgewalk demo quickstart"""


def _take_source(options: dict[str, Any]) -> "Source":
    from ridgewalk.cli.reading import Source

    return Source(options.pop("file"), take(Layout, options), options.pop("show_layout"))


@app.command()
@option("--y", "-y", required=True, metavar="COLUMN", help="The column to predict, by name or number.")
@repeated("--x", "-x", metavar="COLUMN", help="An input; repeat for more. Default: the rest.")
@option("--yerr", metavar="COLUMN", help="The column of y's standard errors.")
@repeated("--categorical", metavar="COLUMN", help="An input whose numbers are labels, such as blocks.")
@option("--model", help="A formula such as 'a*exp(-k*time)+c', or a law such as logistic4.")
@repeated("--guess", metavar="NAME=VALUE", help="A starting value for --model; seldom needed.")
@repeated("--bound", metavar="NAME=LOW:HIGH", help="A parameter's range, such as k=0: or c=-1:1.")
@option("--basis", help="linear, polynomial, spline, fourier, gaussian, or a sum: linear+fourier.")
@option("--degree", type=IntRange(0), help="The polynomial's degree.")
@option("--period", type=float, help="The Fourier period, in x's units; days for dates.")
@option("--monotone", help="Keep a spline increasing or decreasing.")
@option("--alpha", help="The penalty: a number, or auto.")
@flag("--log-y", help="Fit the logarithm of y, and answer in y's units.")
@flag("--robust", help="With a basis or model, set gross errors aside.")
@option("--formula", "style", type=Choice(["python", "excel"]), default="python", help="The syntax to print.")
@path_option("--plot", help="Draw the fit and residuals in this .png, .svg or .pdf file.")
@path_option("--save", help="Save the model as JSON, for predict.")
@shared.JSON
@shared.TABLE
def fit(**options: Any) -> None:
    """Fit one column of a table to others, and print the formula.

    FILE is a CSV, TSV or xlsx file. With no basis or model given, the bases and penalties are chosen from
    the data.
    """
    from ridgewalk.cli import fitting

    fitting.fit(_take_source(options), take(fitting.ModelOptions, options), **options)


@app.command()
@argument("model")
@repeated("--keep", metavar="COLUMN", help="Another column to copy, such as an ID.")
@option("--yerr", metavar="COLUMN", help="The new rows' standard errors, after fit --yerr.")
@option("--level", default=0.95, help="The interval's coverage. Default: 0.95.")
@flag("--confidence", help="Bound the true curve, not a new measurement with its noise.")
@flag("--inverse", help="Read y, and find the input that gives it.")
@option("--y", "-y", metavar="COLUMN", help="With --inverse, the readings. Default: the fitted column.")
@option("--replicates", type=IntRange(1), default=1, help="With --inverse, the measurements in a reading.")
@option("--within", metavar="LOW:HIGH", help="With --inverse, where to look. Default: the fitted range.")
@shared.NAME
@shared.OUT
@shared.JSON
@shared.TABLE
def predict(model: str, name: str | None, **options: Any) -> None:
    """Predict each row of a table, with an interval.

    MODEL is a model from fit --save, or a study. FILE is a table with its input columns.
    """
    from ridgewalk.cli import predicting

    source, asked = _take_source(options), take(predicting.PredictOptions, options)
    if not predicting.is_study(model):
        predicting.predict(Path(model), source, asked, **options)
        return
    from ridgewalk.cli import lists
    from ridgewalk.cli.studies import open_study

    if asked.yerr is not None or asked.level != 0.95 or asked.inverse:
        raise ValueError(
            "A study gives the 95% interval of the true value. Drop --yerr, --level and --inverse."
        )
    lists.predict(open_study(model, name), source, **options)


@app.command()
@argument("space", type=Path)
@argument("arguments", metavar="-- PROGRAM [ARGUMENT]...", nargs=-1, required=True)
@shared.PLAN
@option("--trials", type=IntRange(1), help="How many the study should have run in total.")
@option("--cost", metavar="NAME", help="What trials are paid in: seconds, steps or an outcome.")
@option("--budget", type=float, help="How much of that the study should have spent in total.")
@option("--timeout", type=float, metavar="SECONDS", help="Start no trial after this long.")
@option("--trial-timeout", type=float, metavar="SECONDS", help="End a trial that hangs.")
@option("--workers", type=IntRange(1), help="How many trials run at once. Default: 1, or one a device.")
@option("--devices", metavar="0,1", help="GPUs, of which each running trial sees one of its own.")
@flag("--resumable", help="The program goes on from {folder}, so a lost trial continues.")
@option("--study", "storage", help="The file or URL of the trials, so a rerun resumes. Default: a new file.")
@shared.NAME
@path_option("--logs", metavar="FOLDER", help="The folder for each trial's output.")
@flag("--changed-command", help="Resume with another command, whose scores compare with the old.")
@shared.JSON
def tune(**options: Any) -> None:
    """Tune any program that prints its score.

    \b
    ridgewalk tune space.toml --minimize --trials 60 -- python train.py --lr {lr}

    SPACE is a TOML file with one key for each parameter. Each {name} becomes that parameter's value, and
    the program runs without a shell. The last line that it prints is its score: a number, or a JSON object of
    outcomes. Lines such as {"step": 3, "value": 0.4} report its progress, and let a poor trial stop early.
    """
    from ridgewalk.cli import tuning

    tuning.tune(**options)


@app.command()
@shared.STUDY
@shared.SPACE
@shared.PLAN
@option("--result", "--y", metavar="COLUMN", help="The column of results.")
@option("--trial-numbers", type=Choice(["study", "own"]), help="Whose numbers the column 'trial' has.")
@option("--equal-rows", type=Choice(["stored", "new"]), help="What a row that equals a stored run is.")
@shared.REPLACE
@shared.JSON
@shared.TABLE
def add(**options: Any) -> None:
    """Store the results in a sheet. The first use creates the study.

    STUDY is a file or a database URL. FILE holds past results, or is a sheet from ask with its results filled
    in. A sheet is stored whole or not at all, and adding it again adds nothing twice.
    """
    from ridgewalk.cli.sheets import adding

    adding.add(_take_source(options), **options)


@app.command()
@shared.STUDY
@option("-n", "--count", type=IntRange(1, 10_000), default=1, help="How many runs to plan. Default: 1.")
@repeated("--fix", metavar="NAME=VALUE", help="A value that every run has.")
@repeated("--same", metavar="NAME", help="A parameter with one value, chosen for all the runs.")
@option("--replicates", type=IntRange(1), default=1, help="How many of the runs each setting gets.")
@shared.OUT
@shared.SPACE
@shared.PLAN
@shared.JSON
@shared.LAYOUT
def ask(**options: Any) -> None:
    """Plan the next runs, as a sheet to fill in and add.

    STUDY is a file or a database URL. The options for reading a table apply to the sheets of --candidates
    and --related.
    """
    from ridgewalk.cli.sheets import exporting

    exporting.ask(layout=take(Layout, options), **options)


# An unknown option is let through because a negative result looks like one.
@app.command(context_settings={"ignore_unknown_options": True})
@shared.STUDY
@argument("number", metavar="TRIAL", type=int)
@argument("words", metavar="RESULT...", nargs=-1, required=True)
@repeated("--set", "settings", metavar="NAME=VALUE", help="A setting that differed from the plan.")
@shared.REPLACE
@shared.VALUES
@shared.JSON
def tell(**options: Any) -> None:
    """Store the result of one trial.

    TRIAL is the trial's number. RESULT is a number, NAME=NUMBER for each outcome, failed or cancelled.
    """
    from ridgewalk.cli.sheets import telling

    telling.tell(layout=take(Layout, options), **options)


@app.command()
@shared.STUDY
@shared.JSON
def status(storage: str, name: str | None, as_json: bool) -> None:
    """Show the best result, the open trials, and whether to go on."""
    from ridgewalk.cli.status import print_status
    from ridgewalk.cli.studies import open_study

    print_status(open_study(storage, name), as_json=as_json)


@app.command()
@shared.STUDY
@shared.OUT
@option("--state", type=Choice([*map(str, State)]), help="Only these trials; running gives the open ones.")
@shared.JSON
def export(**options: Any) -> None:
    """Write every trial as a sheet."""
    from ridgewalk.cli.sheets import exporting

    exporting.export(**options)


@app.command()
@shared.STUDY
@path_option("--out", "-o", default="report.html", help="The page to write. Default: report.html.")
def report(storage: str, name: str | None, out: Path) -> None:
    """Write a study's answer, pictures and trials as one HTML page."""
    from ridgewalk.cli.studies import open_study
    from ridgewalk.report.page.document import saved_page

    check_output(out, REPORT)
    page = saved_page(open_study(storage, name))
    with drafted(out, replace=True) as draft:
        draft.write_bytes(page.encode())
    say(f"Wrote {out}.")


@app.command()
@argument("storage", metavar="STUDY")
@option("--name", help="The study to show first, where the file holds several.")
@option("--port", type=IntRange(0, 65535), default=8765, help="Default: 8765. 0 takes any free port.")
@option("--host", default="127.0.0.1", help="The address to listen at. Any but loopback needs a token.")
@option("--token", envvar="RIDGEWALK_TOKEN", help="A secret that readers need. Default: RIDGEWALK_TOKEN.")
def dashboard(**options: Any) -> None:
    """Watch the studies of a file or database live, in a browser."""
    from ridgewalk.report.page.server import serve

    def announce(address: str) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the model's process ends cleanly.
        say(f"The dashboard is at {address}\nCtrl-C ends it.")

    serve(announce=announce, **options)


@app.command()
@argument("which", type=Choice(["quickstart", "sine", "terrain"]))
@option("--seed", type=IntRange(0), default=0, help="Draws other data.")
def demo(which: str, seed: int) -> None:
    """Watch Ridgewalk work, with no files of your own.

    quickstart tunes a scikit-learn model and fits a curve. sine compares fits to a noisy sine, and terrain
    searches a rugged surface; both write PNG pictures into the current folder.
    """
    import_module(f"ridgewalk.cli.demos.{which}").run(seed)
