"""The arguments and help of fit and predict."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ridgewalk.cli import options as o


class FormulaStyle(StrEnum):
    PYTHON = "python"
    EXCEL = "excel"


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
    model: Annotated[
        str | None, Option(help="A formula such as 'a*exp(-k*time)+c', or a law such as logistic4.")
    ] = None,
    guess: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A starting value for --model; seldom needed.")
    ] = None,
    bound: Annotated[
        list[str] | None, Option(metavar="NAME=LOW:HIGH", help="A parameter's range, such as k=0: or c=-1:1.")
    ] = None,
    basis: Annotated[
        str | None, Option(help="linear, polynomial, spline, fourier, gaussian, or a sum: linear+fourier.")
    ] = None,
    degree: Annotated[int | None, Option(min=0, help="The polynomial's degree.")] = None,
    period: Annotated[float | None, Option(help="The Fourier period, in x's units; days for dates.")] = None,
    monotone: Annotated[str | None, Option(help="Keep a spline increasing or decreasing.")] = None,
    alpha: Annotated[str | None, Option(help="The penalty: a number, or auto.")] = None,
    log_y: Annotated[
        bool, Option("--log-y", help="Fit the logarithm of y, and answer in y's units.")
    ] = False,
    robust: Annotated[
        bool, Option("--robust", help="With a basis or model, set gross errors aside.")
    ] = False,
    formula: Annotated[FormulaStyle, Option(help="The formula's language.")] = FormulaStyle.PYTHON,
    plot: Annotated[
        Path | None, Option(help="Draw the fit and residuals in this .png, .svg or .pdf file.")
    ] = None,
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

    With no basis or model given, the bases and penalties are chosen from the data.
    """
    from ridgewalk.cli import fitting
    from ridgewalk.cli.observations import read_observations
    from ridgewalk.cli.reading import Source

    fitting.check_outputs(plot, save)
    if model is None and not (guess or bound):
        estimator = fitting.make_model(basis, degree, period, alpha, monotone)
    elif model is None or any(given is not None for given in (basis, degree, period, alpha, monotone)):
        raise ValueError(
            "--guess and --bound need --model, and --model takes the place of --basis, --degree, --period, "
            "--monotone and --alpha."
        )
    else:
        estimator = fitting.make_curve(model, guess or [], bound or [])
    fitting.set_options(estimator, log_y=log_y, robust=robust)
    source = Source(file, o.layout(context), show_layout)
    data = read_observations(source, y, x or [], yerr, categorical or [], fitting.formula_names(model))
    fitting.fit(estimator, data, style=formula.value, plot=plot, save=save, as_json=json)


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
    inverse: Annotated[bool, Option("--inverse", help="Read y, and find the input that gives it.")] = False,
    y: Annotated[
        str | None, Option("--y", "-y", help="With --inverse, the readings' column. Default: the fitted one.")
    ] = None,
    replicates: Annotated[
        int, Option(min=1, help="With --inverse, how many measurements each reading is the mean of.")
    ] = 1,
    within: Annotated[
        str | None,
        Option(metavar="LOW:HIGH", help="With --inverse, where to look. Default: the fitted range."),
    ] = None,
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
    if not inverse and (y, replicates, within) != (None, 1, None):
        raise ValueError("--y, --replicates and --within belong to --inverse. Add it, or drop them.")
    if predicting.is_study(model):
        from ridgewalk.cli import lists
        from ridgewalk.cli.studies import open_study

        if yerr is not None or level != 0.95 or inverse:
            raise ValueError(
                "A study gives the 95% interval of the true value. Drop --yerr, --level and --inverse."
            )
        lists.predict(open_study(model, name), source, keep=keep or [], out=out, as_json=json)
        return
    predicting.predict(
        Path(model),
        source,
        keep=keep or [],
        yerr=yerr,
        level=level,
        confidence=confidence,
        inverse=predicting.Inverse(y, replicates, within) if inverse else None,
        out=out,
        as_json=json,
    )
