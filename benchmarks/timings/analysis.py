"""What a study can be asked about its trials, beside Optuna."""

from functools import partial

import numpy as np
import pandas as pd
from optuna.importance import get_param_importances
from optuna.terminator import RegretBoundEvaluator
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import ridgewalk as rw
from timings.measure import Case, Job
from timings.studies import NAMES, PLAIN, SIZES, TRADE_OFF, Problem

SETTINGS = list(PLAIN.history(1_000, seed=0))
WIDE_NAMES = [f"x{index}" for index in range(1_000)]


class Wide(Problem):
    """All but six of its parameters have no effect."""

    def space(self):
        return dict.fromkeys(WIDE_NAMES, rw.Real(0, 1))

    def history(self, count, seed):
        rows = np.random.default_rng(seed).random((count, len(WIDE_NAMES)))
        return pd.DataFrame(rows, columns=WIDE_NAMES).to_dict("records")


def _predicted(study):
    trials = study.get_trials(False)
    kernel = 1.0 * kernels.Matern(np.ones(len(NAMES)), nu=2.5) + kernels.WhiteKernel()
    model = GaussianProcessRegressor(kernel, normalize_y=True)
    model.fit(pd.DataFrame([trial.params for trial in trials]), [trial.value for trial in trials])
    return model.predict(pd.DataFrame(SETTINGS), return_std=True)


QUESTIONS = {
    "`pareto`": (lambda s: s.pareto, {"best_trials": lambda s: s.best_trials}),
    "`to_frame`": (lambda s: s.to_frame(), {"trials_dataframe": lambda s: s.trials_dataframe()}),
    "`importance`": (lambda s: s.importance(), {"get_param_importances": get_param_importances}),
    "`advice`": (
        lambda s: s.advice(),
        {"RegretBoundEvaluator": lambda s: RegretBoundEvaluator().evaluate(s.get_trials(False), s.direction)},
    ),
    "`recommend`": (lambda s: s.recommend(), {}),
    "`predict`, 1,000 settings": (lambda s: s.predict(SETTINGS), {"GaussianProcessRegressor": _predicted}),
}


def _case(feature, size, problem, count, **options):
    ours, peers = QUESTIONS[feature]
    jobs = {name: Job(work, partial(problem.theirs, count)) for name, work in peers.items()}
    return Case(feature, size, Job(ours, partial(problem.ours, count)), jobs, **options)


def cases():
    for feature in QUESTIONS:
        for count in SIZES:
            yield _case(feature, f"{count:,} trials", TRADE_OFF if feature == "`pareto`" else PLAIN, count)
    yield _case("`importance`", "100 trials, 1,000 parameters", Wide(), 100, long=True)
