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
