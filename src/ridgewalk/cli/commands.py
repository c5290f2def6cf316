"""Each command's arguments and help. Its work is imported only when it runs, so that --help is quick."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

from ridgewalk import __version__
from ridgewalk.cli import options as o
from ridgewalk.trial import State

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


class FormulaStyle(StrEnum):
    PYTHON = "python"
    EXCEL = "excel"


@app.command()
def fit(
    context: Context,
    file: Annotated[Path, Argument(help="A CSV, TSV or xlsx file.")],
    y: Annotated[str, Option("--y", "-y", help="The column to predict, by name or number.")],
    x: Annotated[
        list[str] | None, Option("--x", "-x", help="An input; repeat for more. Default: the rest.")
    ] = None,
    yerr: Annotated[str | None, Option(help="The column of y's standard errors.")] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="An input whose numbers are labels, such as blocks.")
    ] = None,
    basis: Annotated[
        str | None, Option(help="linear, polynomial, spline, fourier, gaussian, or a sum: linear+fourier.")
    ] = None,
    degree: Annotated[int | None, Option(min=0, help="The polynomial's degree.")] = None,
    period: Annotated[float | None, Option(help="The Fourier period, in x's units; days for dates.")] = None,
    alpha: Annotated[str | None, Option(help="The penalty: a number, or auto.")] = None,
    log_y: Annotated[
        bool, Option("--log-y", help="Fit the logarithm of y, and answer in y's units.")
    ] = False,
    robust: Annotated[bool, Option("--robust", help="With a basis given, set gross errors aside.")] = False,
    formula: Annotated[FormulaStyle, Option(help="The formula's language.")] = FormulaStyle.PYTHON,
    plot: Annotated[Path | None, Option(help="Draw the fit in this .png, .svg or .pdf file.")] = None,
    save: Annotated[Path | None, Option(help="Save the model as JSON, for predict.")] = None,
    json: o.Json = False,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    header: o.Header = None,
    start: o.Start = None,
    end: o.End = None,
    sheet: o.Sheet = None,
    missing: o.Missing = None,
    percent: o.Percent = None,
    show_layout: o.ShowLayout = False,
) -> None:
    """Fit one column of a table to others, and print the formula.

    With no basis given, the bases and penalties are chosen from the data.
    """
    from ridgewalk.cli import fitting
    from ridgewalk.cli.observations import read_observations
    from ridgewalk.cli.reading import Source

    fitting.check_outputs(plot, save)
    model = fitting.make_model(basis, degree, period, alpha)
    fitting.set_options(model, log_y=log_y, robust=robust)
    source = Source(file, o.layout(context), show_layout)
    data = read_observations(source, y, x or [], yerr, categorical or [])
    fitting.fit(model, data, style=formula.value, plot=plot, save=save, as_json=json)


@app.command()
def predict(
    context: Context,
    model: Annotated[str, Argument(help="A model from fit --save, or a study.")],
    file: Annotated[Path, Argument(help="A table with the model's input columns.")],
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Another column to copy, such as an ID.")
    ] = None,
    yerr: Annotated[
        str | None, Option(metavar="COLUMN", help="The new rows' standard errors, after fit --yerr.")
    ] = None,
    level: Annotated[float, Option(help="The interval's coverage.")] = 0.95,
    confidence: Annotated[
        bool, Option("--confidence", help="Bound the true curve, not a new measurement with its noise.")
    ] = False,
    name: o.Name = None,
    out: o.Out = None,
    json: o.Json = False,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    dates: o.Dates = None,
    header: o.Header = None,
    start: o.Start = None,
    end: o.End = None,
    sheet: o.Sheet = None,
    missing: o.Missing = None,
    percent: o.Percent = None,
    show_layout: o.ShowLayout = False,
) -> None:
    """Predict each row of a table, with an interval."""
    from ridgewalk.cli import predicting
    from ridgewalk.cli.reading import Source

    source = Source(file, o.layout(context), show_layout)
    if predicting.is_study(model):
        from ridgewalk.cli import lists
        from ridgewalk.cli.studies import open_study

        if yerr is not None or level != 0.95:
            raise ValueError("A study gives the 95% interval of the true value. Drop --yerr and --level.")
        lists.predict(open_study(model, name), source, keep=keep or [], out=out, as_json=json)
        return
    predicting.predict(
        Path(model),
        source,
        keep=keep or [],
        yerr=yerr,
        level=level,
        confidence=confidence,
        out=out,
        as_json=json,
    )


@app.command()
def tune(
    space: Annotated[Path, Argument(metavar="SPACE", help="A TOML file with one key for each parameter.")],
    command: Annotated[list[str], Argument(help="After --: the program and its arguments.")],
    minimize: o.Minimize = False,
    maximize: o.Maximize = False,
    goal: o.Goals = None,
    limit: o.Limits = None,
    constraint: o.Constraints = None,
    candidates: o.Candidates = None,
    trials: Annotated[int | None, Option(min=1, help="How many the study should have run in total.")] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Start no trial after this long.")
    ] = None,
    trial_timeout: Annotated[float | None, Option(metavar="SECONDS", help="End a trial that hangs.")] = None,
    workers: Annotated[int, Option(min=1, help="How many trials run at once.")] = 1,
    study: Annotated[
        str | None, Option(help="The file or URL of the trials, so a rerun resumes. Default: a new file.")
    ] = None,
    name: o.Name = None,
    seed: o.Seed = None,
    repeats: o.Repeats = False,
    logs: Annotated[Path | None, Option(help="The folder for each trial's output.")] = None,
    changed_command: Annotated[
        bool,
        Option("--changed-command", help="Resume with another command, whose scores compare with the old."),
    ] = False,
    json: o.Json = False,
) -> None:
    """Tune any program that prints its score.

    \b
    ridgewalk tune space.toml --minimize --trials 60 -- python train.py --lr {lr}

    Each {name} becomes that parameter's value, and the program runs without a shell. The last line that it
    prints is its score: a number, or a JSON object of outcomes.
    """
    from ridgewalk.cli import tuning
    from ridgewalk.cli.studies import Plan

    plan = Plan.from_options(space, minimize, maximize, goal, limit, constraint, candidates, seed, repeats)
    budget = tuning.Budget(trials, timeout, trial_timeout, workers)
    tuning.tune(
        plan,
        command,
        budget,
        storage=study,
        name=name,
        logs=logs,
        as_json=json,
        changed_command=changed_command,
    )


@app.command()
def add(
    context: Context,
    study: o.Storage,
    file: Annotated[Path, Argument(help="Past results, or a sheet from ask with its results filled in.")],
    space: o.SpaceFile = None,
    minimize: o.Minimize = False,
    maximize: o.Maximize = False,
    goal: o.Goals = None,
    limit: o.Limits = None,
    constraint: o.Constraints = None,
    candidates: o.Candidates = None,
    y: Annotated[str | None, Option("--y", "--result", help="The column of results.")] = None,
    trial_numbers: Annotated[
        o.TrialNumbers | None, Option(help="Whether the column 'trial' has the study's numbers, or its own.")
    ] = None,
    replace: o.Replace = False,
    name: o.Name = None,
    seed: o.Seed = None,
    repeats: o.Repeats = False,
    json: o.Json = False,
    encoding: o.Encoding = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    start: o.Start = None,
    end: o.End = None,
    sheet: o.Sheet = None,
    missing: o.Missing = None,
    percent: o.Percent = None,
    show_layout: o.ShowLayout = False,
) -> None:
    """Store the results in a sheet. The first use creates the study.

    A sheet is stored whole or not at all, and adding it again adds nothing twice.
    """
    from ridgewalk.cli.reading import Source
    from ridgewalk.cli.sheets import adding
    from ridgewalk.cli.studies import Plan

    plan = Plan.from_options(space, minimize, maximize, goal, limit, constraint, candidates, seed, repeats)
    source = Source(file, o.layout(context), show_layout)
    ours = None if trial_numbers is None else trial_numbers is o.TrialNumbers.STUDY
    adding.add(study, name, plan, source, result=y, ours=ours, replace=replace, as_json=json)


@app.command()
def ask(
    study: o.Storage,
    count: Annotated[int, Option("-n", "--count", min=1, max=10_000, help="How many runs to plan.")] = 1,
    fix: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A value that every run has.")] = None,
    same: Annotated[
        list[str] | None, Option(metavar="NAME", help="A parameter with one value, chosen for all the runs.")
    ] = None,
    replicates: Annotated[int, Option(min=1, help="How many of the runs each setting gets.")] = 1,
    out: o.Out = None,
    space: o.SpaceFile = None,
    minimize: o.Minimize = False,
    maximize: o.Maximize = False,
    goal: o.Goals = None,
    limit: o.Limits = None,
    constraint: o.Constraints = None,
    candidates: o.Candidates = None,
    name: o.Name = None,
    seed: o.Seed = None,
    repeats: o.Repeats = False,
    json: o.Json = False,
) -> None:
    """Plan the next runs, as a sheet to fill in and add."""
    from ridgewalk.cli.sheets import exporting
    from ridgewalk.cli.studies import Plan

    plan = Plan.from_options(space, minimize, maximize, goal, limit, constraint, candidates, seed, repeats)
    exporting.ask(
        study, name, plan, exporting.Batch(count, fix or [], same or [], replicates), out=out, as_json=json
    )


# An unknown option is let through because a negative result looks like one.
@app.command(context_settings={"ignore_unknown_options": True})
def tell(
    study: o.Storage,
    trial: Annotated[int, Argument(help="The trial's number.")],
    result: Annotated[
        list[str], Argument(help="A number, NAME=NUMBER for each outcome, failed or cancelled.")
    ],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting that differed from the plan.")
    ] = None,
    replace: o.Replace = False,
    missing: o.Missing = None,
    percent: o.Percent = None,
    name: o.Name = None,
    json: o.Json = False,
) -> None:
    """Store the result of one trial."""
    from ridgewalk.cli.sheets import telling

    telling.tell(
        study,
        name,
        trial,
        result,
        settings or [],
        replace=replace,
        missing=missing or (),
        percent=percent,
        as_json=json,
    )


@app.command()
def status(study: o.Storage, name: o.Name = None, json: o.Json = False) -> None:
    """Show the best result, the open trials, and whether to go on."""
    from ridgewalk.cli.status import print_status
    from ridgewalk.cli.studies import open_study

    print_status(open_study(study, name), as_json=json)


@app.command()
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


@app.command()
def report(
    study: o.Storage,
    out: Annotated[Path, Option("--out", "-o", help="The page to write.")] = Path("report.html"),
    name: o.Name = None,
) -> None:
    """Write a study's answer, pictures and trials as one HTML page."""
    import ridgewalk as rw
    from ridgewalk.cli.files import REPORT, check_output, drafted
    from ridgewalk.cli.printing import say
    from ridgewalk.cli.studies import open_study

    check_output(out, REPORT)
    opened = open_study(study, name)
    with drafted(out, replace=True) as draft:
        rw.write_report(opened, draft)
    say(f"Wrote {out}.")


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
