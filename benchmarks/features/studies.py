"""Ridgewalk's and Optuna's studies of a case."""

import warnings
from dataclasses import replace

from cases import is_active
from optimizers import ridgewalk_space, suggest

SAMPLERS = "optuna-gp", "optuna-tpe"


def ridgewalk_study(case, seed, direction="minimize", **options):
    import ridgewalk as rw

    space = ridgewalk_space(case.space)
    space |= {name: replace(space[name], when=when) for name, when in case.when.items()}
    return rw.Study(space, direction=direction, seed=seed, **options)


def run_ridgewalk(case, seed, objective=None, **options):
    """Return a study that has spent the case's budget."""
    study = ridgewalk_study(case, seed, **options)
    for _ in range(case.budget):
        trial = study.ask()
        study.tell(trial, (objective or case.objective)(trial.params))
    return study


def optuna_study(peer, case, seed, **options):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    if peer.startswith("optuna-gp"):
        sampler = optuna.samplers.GPSampler(seed=seed)
    else:  # group=True is TPE's setting for conditional spaces.
        sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=bool(case.when))
    # Hyperband draws its brackets from the study's name.
    return optuna.create_study(sampler=sampler, study_name=str(seed), **options)


def optuna_params(trial, case):
    params = {}
    for name, kind in case.space.items():
        if is_active(name, case.when, params):
            params |= suggest(trial, {name: kind})
    return params


def run_optuna(peer, case, seed, objective, **options):
    """Return a study that has spent the case's budget on objective(params, trial). NaN is a failure."""
    study = optuna_study(peer, case, seed, **options)
    study.optimize(lambda trial: objective(optuna_params(trial, case), trial), n_trials=case.budget)
    return study


def trials_of(optimizer, case, seed, objective=None, **options):
    """Return the setting and value of each trial of a single objective. The options are Ridgewalk's."""
    tried = []

    def evaluate(params, trial=None):
        tried.append((params, (objective or case.objective)(params)))
        return tried[-1][1]

    if optimizer == "ridgewalk":
        run_ridgewalk(case, seed, evaluate, **options)
    else:
        run_optuna(optimizer, case, seed, evaluate)
    return tried
