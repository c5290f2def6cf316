"""Where a study stands, for `status` and for the end of `tune`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import ridgewalk as rw
from ridgewalk.cli.printing import assignments, brief, counted, listing, print_json, print_table, say
from ridgewalk.study.view import replicates_of
from ridgewalk.trial import State, Trial

if TYPE_CHECKING:
    from ridgewalk.study.analysis import Recommendation

_SHOWN_TRIALS = 20


def record(trial: Trial) -> dict[str, Any]:
    """Return a trial as --json prints it."""
    times = {"started": trial.started, "finished": trial.finished}
    return {
        "number": trial.number,
        "state": trial.state,
        "params": trial.flat_params,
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
    leaders, cost = study.leaders, study.goal.cost
    pick = None if several else _pick(study)
    replicates = replicates_of(pick.params, pick.mean, trials) if pick else []
    settings = [repr(trial.flat_params) for trial in trials if trial.state is State.COMPLETE]
    # With noise, the best result is partly luck, so the model's pick is shown instead.
    noisy = study.repeats or len(set(settings)) < len(settings)
    if replicates and noisy:
        leaders = replicates[:1]
    advice = study.advice() if leaders or any(trial.state.has_result for trial in trials) else None
    if as_json:
        print_json(
            {
                "directions": study.goal.directions_as_json(),
                "trials": len(trials),
                "states": {state.value: counts[state] for state in State},
                **({"cost": cost, "spent": study.spent} if cost else {}),
                "best": record(leaders[0]) if leaders and not several else None,
                "recommended": pick
                and {key: getattr(pick, key) for key in ("params", "mean", "low", "high")},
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
    if cost:
        say(f"Spent: {brief(study.spent)} {cost}.")
    if not (pick and noisy):
        _print_leaders(study, leaders, several)
        if passed_over := [trial.number for trial in study.pareto if not study.allows(trial)]:
            say(f"Left out, as the space or the rule no longer allows it: trial {listing(passed_over)}.")
    if pick:
        title = "Best, allowing for noise" if noisy else "The model's pick"
        say(f"{title}: {brief(pick.mean)} expected, 95% between {brief(pick.low)} and {brief(pick.high)}")
        there = f", from {counted(len(replicates), 'trial')} there" * noisy
        is_new = noisy or leaders[:1] != replicates
        say(f"  at {assignments(pick.params)}{there}" if is_new else "  at the same setting")
    if running:
        say("\nAwaiting a result:")
        print_trials(study, running)
    if advice:
        say(f"\n{advice}")


def _pick(study: rw.Study) -> Recommendation | None:
    try:
        pick = study.recommend()
    except rw.NoResult:
        return None
    return replace(pick, params=dict(study.layout.tuned(pick.params)))


def _print_leaders(study: rw.Study, leaders: Sequence[Trial], several: bool) -> None:
    if not leaders:
        where = (
            " within the present space" if study.pareto else " within the limits" if study.goal.limits else ""
        )
        say(f"No trial has a result{where} yet.")
    elif several:
        say("\nThe best trade-offs:")
        print_trials(study, leaders, study.goal.outcomes)
    else:
        outcomes = {"result" if name == "value" else name: value for name, value in leaders[0].values.items()}
        say(f"Best: trial {leaders[0].number}, with {assignments(outcomes)}")
        say(f"  at {assignments(leaders[0].flat_params)}")


def print_trials(study: rw.Study, trials: Sequence[Trial], outcomes: Sequence[str] = ()) -> None:
    names = list(study.space)
    rows = (
        [
            trial.number,
            *(trial.flat_params.get(name, "") for name in names),
            *(trial.values[name] for name in outcomes),
        ]
        for trial in trials[:_SHOWN_TRIALS]
    )
    print_table(["trial", *names, *outcomes], rows)
    if len(trials) > _SHOWN_TRIALS:
        say(f"and {len(trials) - _SHOWN_TRIALS:,} more, which --json and export list.")
