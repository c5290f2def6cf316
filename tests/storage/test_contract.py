"""What a study does alike in memory, on SQLite and on PostgreSQL."""

import pickle
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1), "kind": ["a", None, (1, 2)]}
AWKWARD = "NUL \0, lone \ud800, é, '; DROP TABLE ridgewalk_changes; -- %s :name"


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def storage(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("server").new_url()
    return None if request.param == "memory" else tmp_path / "study.db"


@pytest.fixture
def study(storage):
    return rw.Study(SPACE, direction="minimize", seed=0, storage=storage)


def reopened(study, storage):
    return pickle.loads(pickle.dumps(study)) if storage is None else rw.Study.open(storage, study.name)


def test_every_kind_of_trial_comes_back_exactly(study, storage):
    done, failed, stopped, cancelled, _ = study.ask_batch(5)
    info = {"text": AWKWARD, "b": [2**80, 1.0, 1e22, 5e-324], "a": None}
    study.tell(done, 3.0)
    study.tell(done, {"value": 0.1 + 0.2, "extra": 1e308, "info": info}, params={"x": 1.5}, replace=True)
    study.tell(failed, ValueError(AWKWARD))
    study.should_stop(stopped, 1, 0.25)
    assert study.should_stop(stopped, 2, float("inf"))
    study.tell(stopped, 0.25)
    study.cancel(cancelled)
    study.add({"x": -7, "kind": (1, 2)}, 2)

    trials = reopened(study, storage).trials

    assert trials == study.trials
    assert [t.memo for t in trials] == [t.memo for t in study.trials]
    assert [t.state for t in trials] == ["complete", "failed", "stopped", "cancelled", "running", "complete"]
    assert (trials[0].value, trials[0].params["x"], repr(trials[0].info)) == (0.1 + 0.2, 1.5, repr(info))
    assert [(old.value, old.params) for old in trials[0].replaced] == [(3.0, done.params)]
    assert AWKWARD in trials[1].error
    assert trials[2].steps == ((1, 0.25),)


def test_reopening_between_trials_changes_no_proposal(study, storage):
    def objective(params):
        return (params["x"] - 0.3) ** 2 + (params["kind"] is None)

    for _ in range(14):
        study = reopened(study, storage)
        trial = study.ask()
        study.tell(trial.number, objective(trial.params))

    unbroken = rw.minimize(objective, SPACE, trials=14, seed=0)
    assert [t.params for t in study.trials] == [t.params for t in unbroken.trials]


def test_an_ask_knows_what_others_are_running(stored):
    alone, shared = (rw.Study(SPACE, direction="minimize", seed=0, storage=place) for place in (None, stored))
    for study in (alone, shared):
        for index in range(8):
            study.add({"x": index / 8, "kind": "a"}, (index - 3.4) ** 2)

    asked = [rw.Study.open(stored).ask().params for _ in range(3)]

    assert asked == [t.params for t in alone.ask_batch(3)]
    assert len({repr(params) for params in asked}) == 3


def test_a_transaction_stores_all_or_nothing(study, storage):
    trial = study.ask()
    with pytest.raises(ValueError, match="lacks a value"), study.transaction():
        study.tell(trial, 1.0)
        study.add({"x": 0.5, "kind": "a"}, 0.5)
        assert study.best.value == 0.5
        study.add({"x": 0.5}, 2.0)

    assert study.trials == reopened(study, storage).trials == [trial]
    with pytest.raises(rw.NoResult):
        _ = study.best

    with study.transaction():
        study.tell(trial, 1.0)
        with pytest.raises(KeyError), study.transaction():
            study.add({"x": 0.1, "kind": "a"}, 9.0)
            raise KeyError
        study.add({"x": 0.5, "kind": "a"}, 0.5)
    assert [t.value for t in reopened(study, storage).trials] == [1.0, 0.5]


def test_threads_share_a_study_without_repeats(storage):
    study = rw.Study({"i": rw.Int(1, 24)}, direction="minimize", storage=storage)

    def work(_):
        trial = study.ask()
        study.tell(trial, trial.params["i"])

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, range(24)))

    assert sorted(t.value for t in reopened(study, storage).trials) == list(range(1, 25))


results = st.none() | st.integers(-3, 3).map(float)
actions = st.one_of(
    st.tuples(st.sampled_from(["ask", "reopen"])),
    st.tuples(st.just("tell"), st.integers(0, 4), results, st.booleans()),
    st.tuples(st.just("add"), st.integers(0, 4), results),
    st.tuples(st.just("cancel"), st.integers(0, 4)),
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(script=st.lists(actions, min_size=10, max_size=25))
def test_any_sequence_of_calls_agrees_with_a_simple_model(storage, script):
    study = rw.Study(
        {"i": rw.Int(0, 4)}, direction="maximize", seed=0, storage=storage, name=uuid.uuid4().hex
    )
    model = []  # [i, state, value] by number.
    for action in script:
        state = model[action[1]][1] if len(action) > 1 and action[1] < len(model) else None
        taken = {i for i, state, _ in model if state != "cancelled"}
        match action:
            case ("reopen",):
                study = reopened(study, storage)
            case ("ask",) if len(taken) == 5:
                with pytest.raises(rw.SpaceExhausted):
                    study.ask()
            case ("ask",):
                model.append([study.ask().params["i"], "running", None])
                assert model[-1][0] not in taken
            case ("add", i, value):
                study.add({"i": i}, value)
                model.append([i, "failed" if value is None else "complete", value])
            case ("tell", number, value, replace) if state == "running" or (state and replace):
                study.tell(number, value, replace=replace)
                model[number][1:] = "failed" if value is None else "complete", value
            case ("tell", number, value, replace):
                with pytest.raises(ValueError):
                    study.tell(number, value, replace=replace)
            case ("cancel", number) if state in ("running", "cancelled"):
                study.cancel(number)
                model[number][1] = "cancelled"
            case ("cancel", number):
                with pytest.raises(ValueError):
                    study.cancel(number)

        assert [[t.params["i"], t.state, t.value] for t in study.trials] == model
        ranked = sorted((-value, number) for number, (_, _, value) in enumerate(model) if value is not None)
        assert [t.number for t in study.top(99)] == [number for _, number in ranked]
        assert not ranked or study.best.number == ranked[0][1]
    study.close()


scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters(exclude_categories=()), max_size=1)
)
documents = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
choices = st.recursive(
    scalars | st.binary(max_size=3) | st.just(float("nan")),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(st.integers() | st.text(), inner)
    ),
    max_leaves=6,
)
finite = st.floats(allow_nan=False, allow_infinity=False)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(choice=choices, x=finite, value=finite, info=documents)
def test_any_trial_round_trips(stored, choice, x, value, info):
    space = {"x": rw.Real(0, 1), "choice": rw.Choice([choice, "something else"])}
    options = {"direction": "minimize", "storage": stored, "name": uuid.uuid4().hex}
    rw.Study(space, **options).add({"x": x, "choice": choice}, {"value": value, "info": info})

    trial = rw.Study(space, **options).best
    alone = rw.Study.open(stored, options["name"]).best

    assert trial.params["choice"] is choice
    assert repr(alone.params["choice"]) == repr(choice)
    assert repr((trial.params["x"], trial.value, trial.info)) == repr((x, value, info))
