"""Where a study stands, for `status` and for the end of `tune`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import ridgewalk as rw
from ridgewalk.cli.printing import assignments, counted, print_json, print_table, say
from ridgewalk.trial import State, Trial

_SHOWN_TRIALS = 20


def record(trial: Trial) -> dict[str, Any]:
    """Return a trial as --json prints it."""
    times = {"started": trial.started, "finished": trial.finished}
    return {
        "number": trial.number,
        "state": trial.state,
        "params": trial.params,
        "value": trial.value,
        "values": trial.values,
        "info": trial.info,
        "error": trial.error,
        **{name: time and time.isoformat() for name, time in times.items()},
    }


def print_status(study: rw.Study, *, as_json: bool, **more: Any) -> None:
    trials = study.trials
    counts = Counter(trial.state for trial in trials)
    running = [trial for trial in trials if trial.state is State.RUNNING]
    several = len(study.goal.directions) > 1
    leaders = _leaders(study, several)
    advice = study.advice() if leaders else None
    if as_json:
        print_json(
            {
                "directions": study.goal.directions,
                "trials": len(trials),
                "states": {state.value: counts[state] for state in State},
                "best": record(leaders[0]) if leaders and not several else None,
                "pareto": [record(trial) for trial in leaders] if several else None,
                "open": [record(trial) for trial in running],
                "advice": advice
                and {"keep_going": advice.keep_going, "at_bounds": advice.at_bounds, "text": str(advice)},
                **more,
            }
        )
        return
    aims = " and ".join(
        f"{way} {'the result' if name == 'value' else name}" for name, way in study.goal.directions.items()
    )
    tally = ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state])
    say(f"{counted(len(trials), 'trial')} to {aims}{': ' if tally else ''}{tally}.")
    _print_leaders(study, leaders, several)
    if running:
        say("\nAwaiting a result:")
        print_trials(study, running)
    if advice:
        say(f"\n{advice}")


def _leaders(study: rw.Study, several: bool) -> Sequence[Trial]:
    try:
        return study.pareto if several else [study.best]
    except rw.NoResult:
        return []


def _print_leaders(study: rw.Study, leaders: Sequence[Trial], several: bool) -> None:
    if not leaders:
        say("No trial has a result" + (" within the limits yet." if study.goal.limits else " yet."))
    elif several:
        say("\nThe best trade-offs:")
        print_trials(study, leaders, study.goal.outcomes)
    else:
        outcomes = {"result" if name == "value" else name: value for name, value in leaders[0].values.items()}
        say(f"Best: trial {leaders[0].number}, with {assignments(outcomes)}")
        say(f"  at {assignments(leaders[0].params)}")


def print_trials(study: rw.Study, trials: Sequence[Trial], outcomes: Sequence[str] = ()) -> None:
    names = list(study.space)
    rows = (
        [
            trial.number,
            *(trial.params.get(name, "") for name in names),
            *(trial.values[name] for name in outcomes),
        ]
        for trial in trials[:_SHOWN_TRIALS]
    )
    print_table(["trial", *names, *outcomes], rows)
    if len(trials) > _SHOWN_TRIALS:
        say(f"and {len(trials) - _SHOWN_TRIALS:,} more, which --json and export list.")
