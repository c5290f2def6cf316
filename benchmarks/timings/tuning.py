"""Proposing and recording trials, beside Optuna."""

import time
from functools import partial

import optuna

import ridgewalk as rw
from timings.measure import Case, Job
from timings.studies import NAMES, PLAIN, SIZES, TRADE_OFF, Problem

STEPS = range(10)


def _proposals():
    for count in (*SIZES, 10_000):
        peers = PLAIN.samplers(count, longest=1_000)
        yield Case("`ask` and `tell`", f"{count:,} trials", PLAIN.trials(PLAIN.ours, count), peers)
    shared = {
        "`ask_batch(4)`, each": (PLAIN, 4),
        "`ask`, conditions": (Problem(conditional=True), 1),
        "`ask`, limits": (Problem(limited=True), 1),
        "`ask`, two objectives": (TRADE_OFF, 1),
    }
    ours_only = {
        "`ask`, a rule": {"allow": lambda params: params["x0"] + params["x1"] < 1},
        "`ask`, repeats": {"repeats": True},
        "`ask`, `UCB`": {"acquisition": rw.UCB(horizon=2_000)},
    }
    for count in SIZES:
        size = f"{count:,} trials"
        for feature, (problem, batch) in shared.items():
            ours = problem.trials(problem.ours, count, batch=batch)
            yield Case(feature, size, ours, problem.samplers(count, batch))
        for feature, options in ours_only.items():
            yield Case(feature, size, PLAIN.trials(PLAIN.ours, count, **options))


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


def _whole_runs(trials):
    size, space = f"{trials:,} trials", dict.fromkeys(NAMES, rw.Real(0, 1))
    run = partial(rw.minimize, _loss, space, trials=trials, seed=0, progress=False)
    peer = Job(lambda study: study.optimize(PLAIN.objective, trials), partial(PLAIN.theirs, 0))
    yield Case("`minimize`", size, run, {"TPESampler": peer})
    yield Case("`minimize`, 2 workers, by the clock", size, partial(run, workers=2), clock=time.perf_counter)


def _short_form(side):
    def score(point):
        return -PLAIN.outcomes({name: value / side for name, value in point.items()})["loss"]

    def ours():
        search = rw.BayesianOptimizer(dict.fromkeys(NAMES[:2], range(side)), seed=0)
        for point in search.supply_next_param(18):
            search.report(score(point))

    def theirs():
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.GPSampler(seed=0))
        study.optimize(lambda trial: score({n: trial.suggest_int(n, 0, side - 1) for n in NAMES[:2]}), 20)

    return Case("`BayesianOptimizer`, 20 points", f"a grid of {side * side:,}", ours, {"GPSampler": theirs})


def cases():
    yield from _proposals()
    yield from map(_stopping, SIZES)
    for count in SIZES:
        ours, theirs = (Job(partial(build, count, 0), count=count) for build in (PLAIN.ours, PLAIN.theirs))
        yield Case("`add`, each", f"{count:,} trials", ours, {"add_trial": theirs})
    for trials in (10, 30, 300):
        yield from _whole_runs(trials)
    yield from map(_short_form, (10, 50, 160))
