"""The arguments and help of add, ask and tell."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ridgewalk.cli import options as o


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
    related: o.Related = None,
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

    plan = Plan.from_options(
        space, minimize, maximize, goal, limit, constraint, candidates, related, seed, repeats
    )
    source = Source(file, o.layout(context), show_layout)
    ours = None if trial_numbers is None else trial_numbers is o.TrialNumbers.STUDY
    adding.add(study, name, plan, source, result=y, ours=ours, replace=replace, as_json=json)


def ask(
    context: Context,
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
    related: o.Related = None,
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
) -> None:
    """Plan the next runs, as a sheet to fill in and add.

    The options for reading a table apply to the sheets of --candidates and --related.
    """
    from ridgewalk.cli.sheets import exporting
    from ridgewalk.cli.studies import Plan

    plan = Plan.from_options(
        space, minimize, maximize, goal, limit, constraint, candidates, related, seed, repeats
    )
    plan = dataclasses.replace(plan, layout=o.layout(context))
    exporting.ask(
        study, name, plan, exporting.Batch(count, fix or [], same or [], replicates), out=out, as_json=json
    )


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
