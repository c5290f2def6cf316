"""Stored studies. Both libraries draw random settings, or the search would hide the storage."""

import time
from functools import partial

import numpy as np
import optuna
from storage import postgres

import ridgewalk as rw
from ridgewalk.search import Proposal
from timings.measure import Case, Job
from timings.studies import NAMES, PLAIN, SIZES

TIMED_TRIALS = 5


class RandomProposer:
    """Stands in for the search. Its memo takes 1 kB."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def propose(self, *arguments, **options):
        params = dict(zip(NAMES, self.rng.random(len(NAMES)).tolist(), strict=True))
        return Proposal(params, self.rng.random(50).tolist())


def _optimize(study):
    study.optimize(PLAIN.outcomes, trials=len(study.trials) + TIMED_TRIALS, progress=False)


def _cases(kind, our_url, their_url):
    ours = PLAIN.ours(0, 0, storage=our_url)
    ours._scheduler.proposer.propose = RandomProposer().propose
    theirs = PLAIN.theirs(0, 0, optuna.samplers.RandomSampler, storage=their_url)
    for count in SIZES:
        with ours.transaction():
            PLAIN.advance(ours, count - len(ours.trials))
        theirs.add_trials(map(PLAIN.frozen_trial, PLAIN.history(count - len(theirs.trials), count)))
        size = f"{count:,} trials"
        peers = {"Optuna": lambda: optuna.load_study(study_name=None, storage=their_url).get_trials(False)}
        yield Case(f"`Study.open`, {kind}", size, lambda: rw.Study.open(our_url).trials, peers)
        job = Job(partial(_optimize, ours), count=TIMED_TRIALS)
        peers = {"Optuna": Job(partial(theirs.optimize, PLAIN.objective, TIMED_TRIALS), count=TIMED_TRIALS)}
        # Most of this is waiting for the disk, which takes no CPU time.
        yield Case(f"A trial in {kind}, by the clock", size, job, peers, time.perf_counter)


def cases():
    yield from _cases("SQLite", "ours.db", "sqlite:///peer.db")
    with postgres.Server() as server:
        their_url = server.new_url().replace("postgresql:", "postgresql+psycopg:")
        yield from _cases("PostgreSQL", server.new_url(), their_url)
