import math
import pickle
import subprocess
import sys

import optuna
import pytest
from optuna.testing import pytest_samplers

import ridgewalk as rw
from ridgewalk.integrations.optuna import Sampler
from ridgewalk.integrations.optuna_space import LearnedSpace

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Seeded:
    @pytest.fixture
    def sampler(self):
        return lambda: Sampler(seed=0)


class TestBasic(Seeded, pytest_samplers.BasicSamplerTestCase):
    pass


class TestMultiObjective(Seeded, pytest_samplers.MultiObjectiveSamplerTestCase):
    pass


class TestRelative(Seeded, pytest_samplers.RelativeSamplerTestCase):
    pass


def run(objective, trials, seed=0, catch=(), **options):
    study = optuna.create_study(sampler=Sampler(seed=seed), **options)
    study.optimize(objective, n_trials=trials, catch=catch)
    return study


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1.3) ** 2 + (trial.suggest_float("y", -5, 5) + 2.1) ** 2


def branching(trial):
    loss = (math.log10(trial.suggest_float("lr", 1e-5, 1, log=True)) + 2) ** 2
    if trial.suggest_categorical("model", ["tree", "net"]) == "tree":
        return loss + 1 + abs(trial.suggest_int("depth", 1, 12) - 5)
    if trial.suggest_categorical("optimizer", ["sgd", "adam"]) == "sgd":
        return loss + (trial.suggest_float("momentum", 0, 1) - 0.7) ** 2
    return loss + 0.5


def learned(study):
    space = LearnedSpace()
    for trial in study.trials:
        space.observe(trial.params, trial.distributions, complete=True)
    return space.parameters({})


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_solves_a_bowl_in_either_direction(direction, sign):
    # 25 random points come this close once in 250 runs.
    assert sign * run(lambda t: sign * bowl(t), 25, direction=direction).best_value < 0.005


def test_it_proposes_what_a_study_does():
    theirs = run(bowl, 18, seed=3)
    space = {"x": rw.Real(-5, 5), "y": rw.Real(-5, 5)}
    ours = rw.minimize(lambda p: bowl(optuna.trial.FixedTrial(p)), space, trials=18, seed=3)
    assert [t.params for t in theirs.trials] == [t.params for t in ours.trials]


def test_nested_branches_are_learned_and_optimized():
    study = run(branching, 40)
    conditions = {name: kind.when for name, kind in learned(study).items() if kind.when}
    assert conditions == {
        "depth": {"model": ["tree"]},
        "optimizer": {"model": ["net"]},
        "momentum": {"optimizer": ["sgd"]},
    }
    assert study.best_value < 0.05


def test_a_count_of_layers_is_learned_as_their_condition():
    def objective(trial):
        return sum(trial.suggest_int(f"units{i}", 4, 512) for i in range(trial.suggest_int("layers", 1, 3)))

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=20)
    space = learned(study)
    assert space["units0"].when is None
    assert sorted(space["units1"].when["layers"]) == [2, 3]
    assert space["units2"].when == {"layers": [3]}


def test_a_branch_on_a_real_number_is_optimized():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        return (x - 0.8) ** 2 + ((trial.suggest_float("y", 0, 1) - 0.3) ** 2 if x > 0.5 else 0.2)

    assert run(objective, 30).best_value < 2e-3


def test_a_range_that_depends_on_another_value_is_kept():
    def objective(trial):
        low = trial.suggest_int("low", 0, 20)
        return abs(low - 12) + abs(trial.suggest_int("high", low, low + 3) - 14)

    study = run(objective, 20)
    assert all(0 <= t.params["high"] - t.params["low"] <= 3 for t in study.trials)
    assert study.best_value <= 1


@pytest.mark.parametrize("way", ["nan", "inf", "raise", "prune"])
def test_a_failing_region_is_avoided(way):
    def objective(trial):
        loss = bowl(trial)
        if trial.params["x"] > 0:
            return loss
        if way in ("nan", "inf"):
            return float(way)
        raise optuna.TrialPruned if way == "prune" else ArithmeticError

    study = run(objective, 28, catch=ArithmeticError)
    assert sum(t.params["x"] <= 0 for t in study.trials[14:]) <= 4
    assert study.best_value < 0.1


@pytest.mark.parametrize("pruner", [optuna.pruners.MedianPruner(3), optuna.pruners.HyperbandPruner(1, 9)])
def test_pruned_trials_inform_the_search(pruner):
    def objective(trial):
        loss = bowl(trial)
        for step in range(9):
            trial.report(loss + 0.1 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    study = run(objective, 25, pruner=pruner, study_name="brackets depend on the name")
    assert any(t.state is optuna.trial.TrialState.PRUNED for t in study.trials)
    assert study.best_value < 0.1


def test_running_trials_differ_and_a_used_up_space_repeats():
    study = optuna.create_study(sampler=Sampler(seed=0))
    trials = [study.ask() for _ in range(8)]
    settings = [(t.suggest_int("a", 0, 2), t.suggest_categorical("b", ["p", "q"])) for t in trials]
    assert len(set(settings[:6])) == 6


def test_workers_that_start_together_with_one_seed_differ():
    study = optuna.create_study()
    numbers = [study.ask().number for _ in range(4)]
    # Each worker's sampler answers before any value has reached the storage.
    unit = optuna.distributions.FloatDistribution(0, 1)
    assert len({Sampler(seed=0).sample_independent(study, study.trials[n], "x", unit) for n in numbers}) == 4


def test_threads_share_one_sampler():
    study = optuna.create_study(sampler=Sampler(seed=0))
    study.optimize(bowl, n_trials=16, n_jobs=4)
    assert len({tuple(t.params.values()) for t in study.trials}) == 16


def test_several_objectives_are_searched_as_in_a_study():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", -1, 1)
        return x + 4 * (y - 0.3) ** 2, x - 4 * (y - 0.3) ** 2

    theirs = run(objective, 16, directions=["minimize", "maximize"])
    space = {"x": rw.Real(0, 1), "y": rw.Real(-1, 1)}
    ours = rw.Study(space, direction={"a": "minimize", "b": "maximize"}, seed=0)
    ours.optimize(lambda p: dict(zip("ab", objective(optuna.trial.FixedTrial(p)), strict=True)), trials=16)
    assert [t.params for t in theirs.trials] == [t.params for t in ours.trials]
    assert sum(abs(t.params["y"] - 0.3) < 0.1 for t in theirs.best_trials) >= 5


def test_too_many_objectives_are_refused_at_the_first_suggestion():
    trial = optuna.create_study(sampler=Sampler(), directions=["minimize"] * 5).ask()
    with pytest.raises(ValueError, match="at most 4 objectives"):
        trial.suggest_float("x", 0, 1)


def test_constraints_are_followed():
    def objective(trial):
        loss = bowl(trial)
        trial.set_constraint("left", trial.params["x"] + 1)
        return loss

    assert run(objective, 25).best_value < 2.3**2 + 0.3


def test_a_constraint_that_is_set_only_when_broken_counts_as_met_elsewhere():
    def objective(trial):
        loss = bowl(trial)
        if trial.params["x"] > 3:
            trial.set_constraint("too large", 1)
        return loss

    assert run(objective, 25).best_value < 0.02


def test_an_enqueued_part_is_kept_and_the_rest_fits_it():
    def objective(trial):
        return (trial.suggest_float("y", 0, 1) - trial.suggest_float("x", 0, 1)) ** 2

    study = run(objective, 14)
    study.enqueue_trial({"x": 0.9})
    study.optimize(objective, n_trials=1)
    assert study.trials[-1].params == {"x": 0.9, "y": pytest.approx(0.9, abs=0.15)}


@pytest.mark.filterwarnings("ignore:Choices for a categorical")
def test_odd_distributions():
    def objective(trial):
        assert 0 <= trial.suggest_int("seed", 0, 2**63 - 1) < 2**63
        trial.suggest_categorical("mixed", [1, True, 1.0, None, math.nan, "1"])
        trial.suggest_categorical("lists", [[32], [32, 32]])
        trial.suggest_categorical("twice", [8, 8, 16])
        return trial.suggest_float("x", 0, 1, step=0.1)

    assert run(objective, 12).best_value <= 0.1


def test_a_stored_study_resumes_with_a_pickled_sampler(tmp_path):
    url = f"sqlite:///{tmp_path / 'study.db'}"
    sampler = run(bowl, 10, storage=url, study_name="s").sampler
    study = optuna.load_study(study_name="s", storage=url, sampler=pickle.loads(pickle.dumps(sampler)))
    study.optimize(bowl, n_trials=12)
    assert len({tuple(t.params.values()) for t in study.trials}) == 22
    assert study.best_value < 0.05


def test_a_seed_repeats_even_when_the_sampler_is_reused():
    sampler = Sampler(seed=1)
    runs = [optuna.create_study(sampler=s, study_name="same") for s in (sampler, sampler, Sampler(seed=2))]
    for study in runs:
        study.optimize(branching, n_trials=8)
    first, again, other = ([t.params for t in study.trials] for study in runs)
    assert first == again != other


def test_without_optuna_the_error_gives_the_install_command():
    code = "import sys; sys.modules['optuna'] = None; import ridgewalk.integrations.optuna"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[optuna]"' in result.stderr
