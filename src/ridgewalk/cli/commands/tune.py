"""The arguments and help of tune."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ridgewalk.cli import options as o


def tune(
    space: Annotated[Path, Argument(metavar="SPACE", help="A TOML file with one key for each parameter.")],
    command: Annotated[list[str], Argument(help="After --: the program and its arguments.")],
    minimize: o.Minimize = False,
    maximize: o.Maximize = False,
    goal: o.Goals = None,
    limit: o.Limits = None,
    constraint: o.Constraints = None,
    candidates: o.Candidates = None,
    related: o.Related = None,
    trials: Annotated[int | None, Option(min=1, help="How many the study should have run in total.")] = None,
    cost: Annotated[
        str | None, Option(metavar="NAME", help="What trials are paid in: seconds, steps or an outcome.")
    ] = None,
    budget: Annotated[
        float | None, Option(help="How much of that the study should have spent in total.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Start no trial after this long.")
    ] = None,
    trial_timeout: Annotated[float | None, Option(metavar="SECONDS", help="End a trial that hangs.")] = None,
    workers: Annotated[
        int | None, Option(min=1, help="How many trials run at once. Default: 1, or one for each device.")
    ] = None,
    devices: Annotated[
        str | None, Option(metavar="0,1", help="GPUs, of which each running trial sees one of its own.")
    ] = None,
    resumable: Annotated[
        bool, Option("--resumable", help="The program goes on from {folder}, so a lost trial continues.")
    ] = False,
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
    prints is its score: a number, or a JSON object of outcomes. Lines such as {"step": 3, "value": 0.4}
    report its progress, and let a poor trial be stopped early.
    """
    from ridgewalk.cli import tuning
    from ridgewalk.cli.studies import Plan

    plan = Plan.from_options(
        space, minimize, maximize, goal, limit, constraint, candidates, related, seed, repeats
    )
    run = tuning.Budget(trials, budget, timeout, trial_timeout, workers, devices, resumable)
    tuning.tune(
        replace(plan, cost=cost),
        command,
        run,
        storage=study,
        name=name,
        logs=logs,
        as_json=json,
        changed_command=changed_command,
    )
