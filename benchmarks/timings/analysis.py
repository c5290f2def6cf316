"""What a study can be asked about its trials, beside Optuna."""

import heapq
from functools import partial

from optuna.importance import get_param_importances
from optuna.terminator import RegretBoundEvaluator

from timings.measure import Case, Job
from timings.studies import PLAIN, SIZES, TRADE_OFF

SETTINGS = list(PLAIN.history(1_000, seed=0))
QUESTIONS = {
    "`best`": (lambda s: s.best, {"best_trial": lambda s: s.best_trial}),
    "`top`": (
        lambda s: s.top(5),
        {"get_trials, heapq": lambda s: heapq.nsmallest(5, s.get_trials(False), lambda trial: trial.value)},
    ),
    "`pareto`": (lambda s: s.pareto, {"best_trials": lambda s: s.best_trials}),
    "`to_frame`": (lambda s: s.to_frame(), {"trials_dataframe": lambda s: s.trials_dataframe()}),
    "`importance`": (lambda s: s.importance(), {"get_param_importances": get_param_importances}),
    "`advice`": (
        lambda s: s.advice(),
        {"RegretBoundEvaluator": lambda s: RegretBoundEvaluator().evaluate(s.get_trials(False), s.direction)},
    ),
    "`recommend`": (lambda s: s.recommend(), {}),
    "`Study.predict`, 1,000 settings": (lambda s: s.predict(SETTINGS), {}),
    "`promising(5)`": (lambda s: s.promising(5), {}),
}


def cases():
    for feature, (ours, peers) in QUESTIONS.items():
        problem = TRADE_OFF if feature == "`pareto`" else PLAIN
        for count in SIZES:
            jobs = {name: Job(work, partial(problem.theirs, count)) for name, work in peers.items()}
            yield Case(feature, f"{count:,} trials", Job(ours, partial(problem.ours, count)), jobs)
