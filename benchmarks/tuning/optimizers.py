"""One adapter for each optimizer, with its defaults: (space, objective, budget, seed) -> None."""

import logging
import warnings
from functools import partial


def ridgewalk_space(space):
    import ridgewalk as rw

    kinds = {"real": rw.Real, "ordinal": rw.Ordinal, "choice": rw.Choice}
    return {key: kinds[kind](*args) for key, (kind, *args) in space.items()}


def ridgewalk(space, objective, budget, seed, batch=1):
    import ridgewalk as rw

    study = rw.Study(ridgewalk_space(space), direction="minimize", seed=seed)
    for _ in range(budget // batch):
        for trial in study.ask_batch(batch):
            study.tell(trial, objective(trial.params))


def suggest(trial, space):
    """Return an Optuna trial's setting. Optuna has no ordered list, so it searches the position."""
    params = {}
    for key, (kind, *args) in space.items():
        if kind == "real":
            params[key] = trial.suggest_float(key, *args)
        elif kind == "ordinal":
            params[key] = args[0][trial.suggest_int(key, 0, len(args[0]) - 1)]
        else:
            params[key] = trial.suggest_categorical(key, args[0])
    return params


def optuna_study(sampler, seed):
    import optuna

    optuna.logging.set_verbosity(logging.ERROR)
    warnings.simplefilter("ignore")
    if sampler == "ridgewalk":
        from ridgewalk.integrations.optuna import Sampler

        return optuna.create_study(sampler=Sampler(seed=seed))
    return optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))


def _optuna(sampler, space, objective, budget, seed):
    optuna_study(sampler, seed).optimize(lambda trial: objective(suggest(trial, space)), n_trials=budget)


OPTIMIZERS = {
    "ridgewalk": ridgewalk,
    "ridgewalk-batch4": partial(ridgewalk, batch=4),
    "ridgewalk-sampler": partial(_optuna, "ridgewalk"),
    "optuna-gp": partial(_optuna, "GPSampler"),
    "optuna-tpe": partial(_optuna, "TPESampler"),
    "optuna-cmaes": partial(_optuna, "CmaEsSampler"),
}
