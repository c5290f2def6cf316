"""One problem of six parameters, and equal studies of it in Ridgewalk and in Optuna."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import optuna

import ridgewalk as rw
from timings.measure import Job

NAMES = [f"x{index}" for index in range(6)]
SIZES = 100, 1_000
CEILING = 0.6
# A whole cycle of the search's nearby and whole-space proposals.
TIMED_TRIALS = 4

optuna.logging.set_verbosity(optuna.logging.ERROR)


@dataclass(frozen=True)
class Problem:
    """Minimize the loss. The cost may be a second objective or have a limit, and x5 may be conditional."""

    objectives: int = 1
    limited: bool = False
    conditional: bool = False

    def outcomes(self, params):
        x = [params.get(name, 0.5) for name in NAMES]
        loss = sum((v - 0.3) ** 2 / rank for rank, v in enumerate(x, 1)) + 0.1 * math.sin(9 * x[0] * x[1])
        return {"loss": loss, "cost": 1 - x[0]} if self.objectives > 1 or self.limited else {"loss": loss}

    def history(self, count, seed):
        for *row, coin in np.random.default_rng(seed).random((count, len(NAMES) + 1)).tolist():
            params = dict(zip(NAMES, row, strict=True))
            if self.conditional:
                params["kind"] = "long" if coin < 0.5 else "short"
                if params["kind"] == "short":
                    del params["x5"]
            yield params

    def space(self):
        space = dict.fromkeys(NAMES, rw.Real(0, 1))
        if self.conditional:
            space |= {"kind": ["long", "short"], "x5": rw.Real(0, 1, when={"kind": ["long"]})}
        return space

    def ours(self, count, seed, **options):
        options.setdefault("direction", dict.fromkeys(["loss", "cost"][: self.objectives], "minimize"))
        limits = {"cost": (None, CEILING)} if self.limited else None
        study = rw.Study(self.space(), limits=limits, seed=seed, **options)
        with study.transaction():
            for params in self.history(count, seed):
                study.add(params, self.outcomes(params))
        return study

    def frozen_trial(self, params, **more):
        real = optuna.distributions.FloatDistribution(0, 1)
        choice = optuna.distributions.CategoricalDistribution(["long", "short"])
        outcomes = self.outcomes(params)
        return optuna.create_trial(
            params=params,
            distributions={name: choice if name == "kind" else real for name in params},
            values=list(outcomes.values())[: self.objectives],
            constraints={"cost": outcomes["cost"] - CEILING} if self.limited else None,
            **more,
        )

    def theirs(self, count, seed, sampler=optuna.samplers.TPESampler, **options):
        directions = ["minimize"] * self.objectives
        study = optuna.create_study(directions=directions, sampler=sampler(seed=seed), **options)
        study.add_trials(map(self.frozen_trial, self.history(count, seed)))
        return study

    def objective(self, trial):
        short = self.conditional and trial.suggest_categorical("kind", ["long", "short"]) == "short"
        outcomes = self.outcomes({name: trial.suggest_float(name, 0, 1) for name in NAMES[: 6 - short]})
        if self.limited:
            trial.set_constraint("cost", outcomes["cost"] - CEILING)
        return list(outcomes.values())[: self.objectives]

    def advance(self, study, trials=1, batch=1):
        """Ask for and tell this many more trials in a study of either library, and return it."""
        for _ in range(trials // batch):
            if isinstance(study, rw.Study):
                for trial in study.ask_batch(batch):
                    study.tell(trial, self.outcomes(trial.params))
            else:
                for trial, values in [(t := study.ask(), self.objective(t)) for _ in range(batch)]:
                    study.tell(trial, values)
        return study

    def trials(self, build, count, timed=TIMED_TRIALS, **options):
        """Return the job of a trial after `count` random ones, and one that fitted the first model."""
        return Job(partial(self.advance, trials=timed), self.started(build, count, **options), timed)

    def started(self, build, count, **options):
        return lambda seed: self.advance(build(count, seed, **options))

    def samplers(self, count):
        """Return Optuna's jobs. On a longer history, GPSampler takes seconds for each trial."""
        jobs = {"TPESampler": self.trials(self.theirs, count)}
        if count <= SIZES[0]:
            jobs["GPSampler"] = self.trials(self.theirs, count, sampler=optuna.samplers.GPSampler)
        return jobs


PLAIN, TRADE_OFF = Problem(), Problem(objectives=2)
