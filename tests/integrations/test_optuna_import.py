import math

import optuna
import pytest

import ridgewalk as rw
from ridgewalk.integrations.optuna import import_study

optuna.logging.set_verbosity(optuna.logging.ERROR)


def objective(trial):
    loss = trial.suggest_float("lr", 1e-3, 1, log=True) + trial.suggest_int("fixed", 3, 3)
    if trial.suggest_categorical("kind", ["sgd", None]) == "sgd":
        loss += trial.suggest_float("momentum", 0, 0.9, step=0.1)
    trial.set_user_attr("run", {"id": trial.number})
    for step in range(4):
        trial.report(math.nan if trial.number == 7 and step else loss - 1 / (step + 1), step)
        if trial.number % 4 == 3 and step == 1:
            raise optuna.TrialPruned
        if trial.number == 5 and step == 2:
            raise RuntimeError
    return loss


@pytest.fixture
def theirs():
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.set_user_attr("data", "v2")
    study.optimize(objective, 12, catch=RuntimeError)
    return study


def test_a_study_comes_over_whole_and_goes_on(theirs, tmp_path):
    theirs.ask()
    theirs.enqueue_trial({"lr": 0.5})
    import_study(theirs, storage=tmp_path / "s.db")
    ours = rw.Study.open(tmp_path / "s.db")

    assert ours.space == {
        "lr": rw.Real(1e-3, 1, log=True),
        "fixed": rw.Int(3, 3),
        "kind": rw.Choice(["sgd", None]),
        "momentum": rw.Real(0, 0.9, step=0.1, when={"kind": ["sgd"]}),
    }
    assert (ours.best.number, ours.best.value) == (theirs.best_trial.number, theirs.best_value)
    assert ours.metadata == {"data": "v2"}
    states = {3: "stopped", 5: "failed", 7: "failed", 11: "stopped", 12: "cancelled"}
    for new, old in zip(ours.trials, theirs.trials[:-1], strict=True):
        assert (new.state, new.params) == (states.get(old.number, "complete"), old.params)
        assert dict(new.steps) == {step: v for step, v in old.intermediate_values.items() if v == v}
        assert (new.info or {}) == old.user_attrs
        assert new.started.timestamp() == old.datetime_start.timestamp()
    assert ours.trials[3].value == theirs.trials[3].intermediate_values[1]
    ours.optimize(lambda params: params["lr"], trials=2)
    assert [trial.state for trial in ours.trials[13:]] == ["complete"] * 2
    assert ours.trials[13].params["lr"] == 0.5


def test_a_second_import_adds_what_is_new_and_another_study_is_refused(theirs, tmp_path):
    import_study(theirs, storage=tmp_path / "s.db")
    theirs.optimize(objective, 2)
    assert len(import_study(theirs, storage=tmp_path / "s.db").trials) == 14
    other = optuna.create_study()
    with pytest.raises(ValueError, match="space is not known"):
        import_study(other)
    other.optimize(objective, 1)
    with pytest.raises(ValueError, match="another name"):
        import_study(other, storage=tmp_path / "s.db")
    assert len(import_study(other, storage=tmp_path / "s.db", name="other").trials) == 1


def test_objectives_and_constraints_give_the_same_front():
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("sum", 0.8 - x - y)
        return x, -y

    theirs = optuna.create_study(
        directions=["minimize", "maximize"], sampler=optuna.samplers.RandomSampler(0)
    )
    theirs.optimize(objective, 30)
    assert {t.number for t in import_study(theirs).pareto} == {t.number for t in theirs.best_trials}
