"""Proposing and recording trials, beside Optuna."""

from functools import partial

import optuna

import ridgewalk as rw
from timings.measure import Case, Job
from timings.studies import PLAIN, SIZES, TRADE_OFF, Problem

STEPS, EPOCHS = range(10), 50


def _proposals():
    for count in (20, *SIZES, 10_000):
        ours = PLAIN.trials(PLAIN.ours, count)
        yield Case("`ask` and `tell`", f"{count:,} trials", ours, PLAIN.samplers(count))
    problems = {
        "conditions": Problem(conditional=True),
        "limits": Problem(limited=True),
        "two objectives": TRADE_OFF,
    }
    for name, problem in problems.items():
        for count in SIZES:
            ours = problem.trials(problem.ours, count)
            yield Case(f"`ask`, {name}", f"{count:,} trials", ours, problem.samplers(count))


def _batch(size):
    work = partial(PLAIN.advance, trials=size, batch=size)
    ours, theirs = (Job(work, PLAIN.started(build, 100)) for build in (PLAIN.ours, PLAIN.theirs))
    return Case(f"`ask_batch({size})`", "100 trials", ours, {"TPESampler": theirs}, long=size > 100)


def _curve(params):
    loss = PLAIN.outcomes(params)["loss"]
    return {step: loss + 1 / (1 + step) for step in STEPS}


def _stopping(count):
    def our_trial(seed):
        study = PLAIN.ours(0, seed)
        *earlier, last = PLAIN.history(count + 1, seed)
        for params in earlier:
            trial = study.add_running(params)
            ours((study, trial))
            study.tell(trial, {"loss": _curve(params)[STEPS[-1]]})
        return study, study.add_running(last)

    def ours(running):
        study, trial = running
        for step, loss in _curve(trial.params).items():
            study.should_stop(trial, step, loss)

    def their_trial(seed):
        study = PLAIN.theirs(0, seed)
        study.add_trials(
            PLAIN.frozen_trial(p, intermediate_values=_curve(p)) for p in PLAIN.history(count, seed)
        )
        return study.ask()

    def theirs(trial):
        for step, loss in _curve({}).items():
            trial.report(loss, step)
            trial.should_prune()

    peers = {"MedianPruner": Job(theirs, their_trial, len(STEPS))}
    return Case("`should_stop`", f"{count:,} trials", Job(ours, our_trial, len(STEPS)), peers)


def _loss(params):
    return PLAIN.outcomes(params)["loss"]


def _whole_run(trials):
    run = partial(rw.minimize, _loss, PLAIN.space(), trials=trials, seed=0, progress=False)
    peer = Job(lambda study: study.optimize(PLAIN.objective, trials), partial(PLAIN.theirs, 0))
    return Case("`minimize`", f"{trials:,} trials", run, {"TPESampler": peer})


def _pausing(budget):
    """Return the case of a run that spends a budget of epochs, on trials of at most EPOCHS."""

    def train(params):
        for epoch in range(len(rw.current_trial().steps) + 1, EPOCHS + 1):
            yield _loss(params) + 1 / epoch

    def ours():
        options = {"cost": "steps", "budget": budget, "resumable": True}
        rw.minimize(train, PLAIN.space(), seed=0, progress=False, **options)

    def theirs():
        study, spent = PLAIN.theirs(0, 0, pruner=optuna.pruners.HyperbandPruner(1, EPOCHS), study_name="s"), 0
        while spent < budget:
            (loss,) = PLAIN.objective(trial := study.ask())
            for epoch in range(1, EPOCHS + 1):
                trial.report(loss + 1 / epoch, epoch)
                if trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    break
            else:
                study.tell(trial, loss + 1 / EPOCHS)
            spent += epoch

    return Case("`minimize`, pausing", f"{budget:,} steps", ours, {"TPESampler, HyperbandPruner": theirs})


def cases():
    yield from _proposals()
    yield from map(_batch, (8, 1_000))
    yield from map(_stopping, SIZES)
    yield from map(_pausing, (500, 5_000))
    yield from map(_whole_run, (30, 300))
