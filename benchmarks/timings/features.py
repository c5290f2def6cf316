"""A trial with each option of a study, beside one of the same study without it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import ridgewalk as rw
from timings.measure import WITHOUT, Case, Job
from timings.studies import NAMES, PLAIN, SIZES, Problem


class Mixture(Problem):
    """The first four parameters sum to 1."""

    def history(self, count, seed):
        blends = np.random.default_rng(seed).dirichlet(np.ones(4), count).tolist()
        for params, blend in zip(super().history(count, seed), blends, strict=True):
            yield params | dict(zip(NAMES, blend, strict=False))


class Costly(Problem):
    def outcomes(self, params):
        return super().outcomes(params) | {"dollars": 30 ** params["x0"]}


@dataclass(frozen=True)
class Solvents(Problem):
    """One more parameter is a choice, whose values may be described by some numbers."""

    choices: int = 0
    descriptors: int = 0

    def space(self):
        table = np.random.default_rng(0).normal(size=(self.choices, self.descriptors))
        table[:, :1] = np.arange(self.choices)[:, None]
        solvent = rw.Choice(list(range(self.choices)), descriptors=table if self.descriptors else None)
        return super().space() | {"solvent": solvent}

    def history(self, count, seed):
        solvents = np.random.default_rng(seed).integers(self.choices, size=count).tolist()
        for params, solvent in zip(super().history(count, seed), solvents, strict=True):
            yield params | {"solvent": solvent}

    def outcomes(self, params):
        return {"loss": super().outcomes(params)["loss"] + params["solvent"] / self.choices}


def _case(name, size, problem=PLAIN, count=100, without=None, **options):
    without = without or problem
    peers = {WITHOUT: without.trials(without.ours, count)}
    return Case(name, size, problem.trials(problem.ours, count, **options), peers)


def _candidates(rows):
    stock = pd.DataFrame(np.random.default_rng(0).random((rows, len(NAMES))), columns=NAMES)
    yield _case("`candidates`", f"{rows:,} rows", candidates=stock)
    ours = partial(PLAIN.ours, 0, 0, candidates=stock)
    yield Case("`candidates`, making the study", f"{rows:,} rows", ours)


def _related(studies):
    frames = [pd.DataFrame(PLAIN.history(100, 10_000 + seed)) for seed in range(studies)]
    for index, frame in enumerate(frames):
        frame["loss"] = [PLAIN.outcomes(row)["loss"] for row in (frame + index / 1000).to_dict("records")]
    return _case("`related`", f"{studies} studies, 20 trials", count=20, related=frames)


def cases():
    for count in SIZES:
        case = partial(_case, size=f"{count:,} trials", count=count)
        yield case("`constraints`, a mixture", problem=Mixture(), constraints=["x0 + x1 + x2 + x3 == 1"])
        yield case("`constraints`, not linear", constraints=["x0 * x1 >= 0.12", "x2 <= x3"])
        yield case("`allow`", allow=lambda params: params["x0"] * params["x1"] >= 0.12)
        yield case("`Target`", direction={"loss": rw.Target(0.2)})
        yield case("`cost`", problem=Costly(), without=PLAIN, cost="dollars")
    for rows in (1_000, 1_000_000):
        yield from _candidates(rows)
    for choices, columns in ((20, 5), (1_000, 1_000)):
        size = f"{choices:,} choices × {columns:,}"
        yield _case(
            "`descriptors`",
            size,
            Solvents(choices=choices, descriptors=columns),
            without=Solvents(choices=choices),
        )
    yield from map(_related, (8, 100))
    for size in (8, 96):
        ours, plain = (
            Job(partial(rw.Study.ask_batch, n=size, same=same), PLAIN.started(PLAIN.ours, 100))
            for same in (NAMES[:2], None)
        )
        yield Case("`same`, a whole batch", f"{size} trials after 100", ours, {WITHOUT: plain})
