"""Opening, refusing and changing a stored study."""

import dataclasses
import functools
import itertools
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import traceback
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy

import ridgewalk as rw
from ridgewalk.study.shortcuts import provisional_study

SPACE = {"x": rw.Real(0, 1), "kind": ["a", "b"]}


def bowl(params):
    return (params["x"] - 0.3) ** 2


def test_open_restores_the_space_and_options(stored):
    space = {
        "lr": rw.Real(1e-5, 1, log=True),
        "n": rw.Int(2, 20, step=2),
        "batch": [16, 32],
        "shape": [(1, 2), None],
        "m": rw.Real(0, 1, step=0.1, when={"shape": [(1, 2)]}),
    }
    goal = {"direction": {"acc": "maximize"}, "limits": {"ms": (None, 20)}}
    study = rw.Study(space, **goal, storage=stored, name="net's", start=[{"lr": 3.0}], repeats=True)

    opened = rw.Study.open(stored)

    assert (opened.name, opened.space, opened.goal, opened.seed) == (
        "net's",
        study.space,
        study.goal,
        study.seed,
    )
    assert opened.repeats
    assert opened.ask().params["lr"] == 3.0
    assert study.ask().params["lr"] <= 1  # Once per study, whoever asks.
    assert rw.Study(space, **goal, storage=stored, name="net's").seed == study.seed


def test_a_name_is_needed_only_among_several(stored):
    for name in ("one", "two"):
        rw.Study(SPACE, direction="minimize", storage=stored, name=name).add({"x": 0, "kind": "a"}, len(name))
    rw.Study.open(stored, "one").ask()

    assert len(rw.Study.open(stored, "two").trials) == 1
    with pytest.raises(rw.StorageError, match="several studies: 'one', 'two'"):
        rw.Study.open(stored)
    with pytest.raises(rw.StorageError, match="no study named 'three'"):
        rw.Study.open(stored, "three")


def test_a_study_that_had_a_rule_does_not_ask_without_it(stored):
    def rule(params):
        return params["x"] > 0.9

    trial = rw.Study(SPACE, direction="minimize", storage=stored, allow=rule).ask()
    for without in (rw.Study.open(stored), rw.Study(SPACE, direction="minimize", storage=stored)):
        with pytest.raises(ValueError, match="allow="):
            without.ask()
    without.tell(trial, 1.0)
    assert rule(rw.Study.open(stored, allow=rule).ask().params)


def test_opening_and_reading_change_nothing(tmp_path):
    path = tmp_path / "odd name?#%20.db"
    with pytest.raises(rw.StorageError, match="does not exist"):
        rw.Study.open(path)
    assert not os.listdir(tmp_path)
    rw.minimize(bowl, SPACE, trials=3, storage=path)
    before = path.read_bytes()

    for study in (rw.Study.open(f"{path}"), rw.Study(SPACE, direction="minimize", storage=path)):
        assert len(study.trials) == len(study.top(3)) == 3
        study.close()

    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == [path.name]


class Plain:
    def __init__(self, size):
        self.size = size


@dataclasses.dataclass(frozen=True)
class Tagged:
    tags: frozenset


def objects():
    def power(n):
        return lambda x: x**n

    return [
        *(np.sin, sum, Plain, Plain(1), Plain(2), Tagged(frozenset("abc")), {"f": np.cos}, np.arange(3)),
        *(lambda x: x + 1, lambda x: x - 1, power(2), power(3), functools.partial(round, ndigits=1)),
    ]


def test_objects_are_matched_by_label_in_any_order_and_process(tmp_path):
    path = tmp_path / "study.db"
    script = f"""
import runpy, ridgewalk as rw
choices = runpy.run_path({__file__!r}, run_name={__name__!r})["objects"]()
study = rw.Study({{"f": choices}}, direction="minimize", storage={str(path)!r})
for position, choice in enumerate(choices):
    study.add({{"f": choice}}, position)
"""
    subprocess.run([sys.executable, "-c", script], check=True)

    choices = objects()
    study = rw.Study({"f": choices[::-1]}, direction="minimize", storage=path)

    assert [id(t.params["f"]) for t in study.trials] == list(map(id, choices))
    with pytest.raises(rw.SpaceExhausted):
        study.ask()
    assert str(rw.Study.open(path).best.params["f"]) == "numpy.sin"
    with pytest.raises(rw.RidgewalkError, match="only labels are stored"):
        rw.Study.open(path).ask()


def test_choices_that_share_a_label_are_refused(tmp_path):
    with pytest.raises(ValueError, match="one label"):
        rw.Study({"f": [object(), object()]}, direction="minimize", storage=tmp_path / "study.db")
    assert not os.listdir(tmp_path)


def test_other_kinds_of_number_come_back_as_given(tmp_path):
    space = {"share": [Fraction(1, 3), np.float32(0.7)]}
    rw.minimize(lambda params: params["share"], space, trials=2, storage=tmp_path / "study.db")
    study = rw.Study(space, direction="minimize", storage=tmp_path / "study.db")
    assert [type(t.params["share"]) for t in study.top(2)] == [Fraction, np.float32]


@pytest.mark.parametrize(
    "changed",
    [
        {"x": rw.Real(-1, 2), "kind": ["a", "b"]},
        {"x": rw.Real(0.25, 0.6), "kind": ["b"]},
        {"x": rw.Real(0, 1), "kind": ["new", "b", "a"]},
        {"x": rw.Real(0, 1), "kind": ["a", "b"], "added": rw.Int(1, 3)},
        {"x": rw.Real(0, 1)},
    ],
    ids=["wider", "narrower", "new choice", "added", "removed"],
)
def test_a_changed_space_still_learns_from_the_history(tmp_path, changed):
    options = {"direction": "minimize", "seed": 0, "storage": tmp_path / "study.db"}
    old = rw.Study(SPACE, **options)
    with old.transaction():
        for index, x in enumerate(np.linspace(0, 1, 24)):
            old.add({"x": x, "kind": "ab"[index % 2]}, bowl({"x": x}))

    study = rw.Study(changed, **options)
    study.optimize(bowl, trials=5)

    assert study.trials[:24] == old.trials[:24]
    new = [t.params for t in study.trials[24:]]
    assert all(study.space[name].contains(params[name]) for params in new for name in changed)
    assert sum(abs(params["x"] - 0.3) < 0.05 for params in new) >= 2
    assert rw.Study.open(options["storage"]).space == study.space


def test_limits_that_are_left_out_still_apply(tmp_path):
    options = {"direction": {"loss": "minimize"}, "storage": tmp_path / "study.db"}
    study = rw.Study(SPACE, limits={"ms": (None, 20)}, **options)
    for loss, ms in ((1, 99), (2, 9)):
        study.tell(study.ask(), {"loss": loss, "ms": ms})
    with pytest.warns(UserWarning, match="still apply"):
        assert rw.Study(SPACE, **options).best.value == 2
    with pytest.raises(ValueError, match="UCB"):
        rw.Study(SPACE, acquisition=rw.UCB(horizon=9), **options)
    assert rw.Study.open(options["storage"]).best.value == 2
    assert rw.Study(SPACE, limits={}, **options).best.value == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"direction": "maximize"}, "direction='minimize'"),
        ({"direction": {"loss": "minimize"}}, "direction='minimize'"),
        ({"direction": {"value": "minimize"}, "limits": {"ms": (0, 1)}}, "no outcome 'ms'"),
        ({"space": {"x": ["low", "high"]}}, "another name"),
        ({"space": {"y": rw.Real(0, 1)}}, "none of which"),
    ],
)
def test_a_change_that_would_misread_the_history_is_refused(stored, sql, change, cause):
    rw.minimize(bowl, SPACE, trials=2, storage=stored)
    before = sql(stored, "SELECT * FROM ridgewalk_studies")
    with pytest.raises(ValueError, match=f"{cause}.*name="):
        rw.Study(**{"space": SPACE, "direction": "minimize", "storage": stored, **change})
    assert sql(stored, "SELECT * FROM ridgewalk_studies") == before


def assert_refused(storage, cause):
    before = None if "://" in storage else Path(storage).read_bytes()
    with pytest.raises(rw.StorageError, match=cause):
        rw.Study.open(storage)
    with pytest.raises(rw.StorageError, match=cause):
        rw.Study({**SPACE, "more": [1, 2]}, direction="minimize", storage=storage)
    if before is not None:
        assert Path(storage).read_bytes() == before
        assert os.listdir(Path(storage).parent) == [Path(storage).name]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("UPDATE ridgewalk_format SET version = 99", "version 99.*Upgrade"),
        ("UPDATE ridgewalk_changes SET json = replace(json, '0.', '9.')", "damaged"),
        ("UPDATE ridgewalk_studies SET json = replace(json, 'minimize', 'maximize')", "damaged"),
        ("DELETE FROM ridgewalk_changes WHERE revision = 2", "damaged"),
        ("DROP TABLE ridgewalk_changes", "damaged"),
    ],
)
def test_a_newer_or_damaged_database_is_refused(stored, sql, statement, cause):
    rw.minimize(bowl, SPACE, trials=3, storage=stored)
    sql(stored, statement)
    before = sql(stored, "SELECT * FROM ridgewalk_studies")
    assert_refused(stored, cause)
    assert sql(stored, "SELECT * FROM ridgewalk_studies") == before


def test_another_programs_database_is_refused(stored, sql):
    sql(stored, "CREATE TABLE customers (name TEXT)")
    assert_refused(stored, "another program.*customers")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:1],
        lambda data: data[: len(data) // 2],
        lambda data: b"x,y\n1,2\n" * 200,
        lambda data: data[:-4096] + b"\xff" * 4096,
        lambda data: data.replace(b'"state"', b'"st\xffte"'),
        lambda data: data.replace(b"CREATE TABLE", b"CREATE T\xffBLE"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, spoil):
    path = tmp_path / "study.db"
    rw.minimize(bowl, SPACE, trials=3, storage=path)
    path.write_bytes(spoil(path.read_bytes()))
    assert_refused(str(path), "damaged")


def test_a_flipped_bit_is_refused_or_harmless(tmp_path):
    study = rw.minimize(bowl, SPACE, trials=12, seed=0, storage=tmp_path / "study.db")
    trials = study.trials
    study.close()
    sound, refused = np.fromfile(tmp_path / "study.db", np.uint8), 0
    rng = np.random.default_rng(0)
    for place in rng.choice(np.flatnonzero(sound), 60, replace=False):
        damaged, path = sound.copy(), tmp_path / f"{place}.db"
        damaged[place] ^= 1 << rng.integers(8)
        damaged.tofile(path)
        try:
            assert rw.Study.open(path).trials == trials
        except rw.StorageError:
            refused += 1
        assert path.read_bytes() == damaged.tobytes()
    assert refused > 30


def test_a_damaged_index_does_not_hide_the_latest_trials(tmp_path, sql):
    path = tmp_path / "study.db"
    rw.minimize(bowl, SPACE, trials=3, storage=path)
    ((page,),) = sql(str(path), "SELECT rootpage FROM sqlite_master WHERE name LIKE '%index%changes%'")
    data = bytearray(path.read_bytes())
    # Entries fill a page from its end, so the last comes first. Each ends with its revision and its row.
    entry = data.index(bytes([4, 9, 1, 1, 6, 6]), (page - 1) * 4096)
    data[entry + 1] = 8  # From "study 1" to "study 0".
    path.write_bytes(data)
    assert_refused(str(path), "damaged")


def test_a_reader_without_the_right_to_write_sees_new_trials(tmp_path, monkeypatch):
    path = tmp_path / "study.db"
    rw.minimize(bowl, SPACE, trials=1, storage=path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)  # Permissions would not stop root.
        reader = rw.Study.open(path)
        with pytest.raises(rw.StorageError, match="readonly"):
            reader.ask()
        assert len(reader.trials) == 1
        assert os.listdir(tmp_path) == [path.name]
    rw.minimize(bowl, SPACE, trials=2, storage=path)
    assert len(reader.trials) == 2


def test_a_study_that_was_made_anew_is_not_mixed_with_the_old(stored, sql):
    old = rw.minimize(bowl, SPACE, trials=1, storage=stored)
    sql(stored, "DELETE FROM ridgewalk_changes")
    rw.minimize(bowl, SPACE, trials=2, storage=stored)
    with pytest.raises(rw.StorageError, match="was replaced"):
        _ = old.trials


def test_a_missing_driver_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(ImportError, match=r"pip install 'ridgewalk\[postgres\]'"):
        rw.Study.open("postgresql://127.0.0.1/none")


def test_the_version_1_file_opens_and_goes_on(tmp_path):
    """Every later release must pass this test with this very file."""
    path = shutil.copy(Path(__file__).with_name("version_1.db"), tmp_path)
    study = rw.Study.open(path, "every kind")

    assert study.space == {
        "lr": rw.Real(1e-4, 1.0, log=True),
        "layers": rw.Int(1, 9, step=2),
        "batch": rw.Ordinal([16, 32]),
        "shape": rw.Choice([None, (3, 3), "flat", [1, 2], {"a": float("inf")}]),
        "momentum": rw.Real(0, 0.9, step=0.1, when={"shape": [(3, 3)]}),
    }
    assert (study.goal.directions, study.goal.limits) == ({"acc": "maximize"}, {"ms": (None, 20.0)})
    states = ["complete", "failed", "stopped", "cancelled", "running", "complete", "lost", "complete", "lost"]
    assert [t.state for t in study.trials] == states
    best = study.best
    assert best.params == {"lr": 0.01, "layers": 3, "batch": 32, "shape": (3, 3), "momentum": 0.5}
    assert (best.values, best.info, best.replaced[0].value) == ({"acc": 0.9, "ms": 12.0}, {"note": "é"}, 0.8)
    assert (study.trials[2].steps, study.trials[5].added, study.trials[7].retry_of) == (((1, 0.1),), True, 6)
    study.optimize(lambda params: {"acc": params["lr"], "ms": 1}, trials=12)
    assert study.trials[9].params == study.trials[8].params

    labelled = rw.Study({"f": [np.cos, np.sin]}, direction="minimize", storage=path, name="labels")
    assert labelled.best.params["f"] is np.sin


def test_a_storage_stays_at_version_1_until_a_trial_is_resumed(stored, sql, tmp_path, monkeypatch):
    def objective(params):
        yield 1.0
        if not rw.current_trial().steps:
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", storage=stored)
    with pytest.raises(KeyboardInterrupt):
        study.optimize(objective, trials=1, resumable=True)
    assert sql(stored, "SELECT version FROM ridgewalk_format") == [(1,)]
    study.optimize(objective, trials=1, resumable=True)
    assert sql(stored, "SELECT version FROM ridgewalk_format") == [(2,)]
    assert [(t.state, t.steps) for t in rw.Study.open(stored).trials] == [("complete", ((1, 1.0), (2, 1.0)))]


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("feature", ["queue", "constant"])
def test_a_kill_at_any_statement_leaves_version_1_or_2_whole(tmp_path, sql, feature):
    original = Path(__file__).with_name("version_1.db")
    before = rw.Study.open(shutil.copy(original, tmp_path), "labels").to_frame().astype(str)

    def migrate(path, statements):
        left = iter(range(statements, -1, -1))
        die = lambda *_: next(left) or os.kill(os.getpid(), signal.SIGKILL)  # noqa: E731
        sqlalchemy.event.listen(sqlalchemy.Engine, "after_cursor_execute", die)
        space = {"f": [np.cos, np.sin]} | ({"epochs": 10} if feature == "constant" else {})
        study = rw.Study(space, direction="minimize", storage=path, name="labels")
        if feature == "queue":
            study.enqueue({"f": np.cos})

    for statements in itertools.count():
        path = str(shutil.copy(original, tmp_path / f"{statements}.db"))
        process = multiprocessing.get_context("fork").Process(target=migrate, args=(path, statements))
        process.start()
        process.join()
        study = rw.Study.open(path, "labels")
        assert study.to_frame().astype(str).equals(before)
        used = bool(study.layout.constants or study._scheduler.ledger.history.queue)
        assert sql(path, "SELECT version FROM ridgewalk_format") == [(2 if used else 1,)]
        if process.exitcode != -signal.SIGKILL:
            break
    assert used and statements > 5


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://tuner:hunter2x@{address}/postgres",
        "postgres://tuner@{address}/postgres?password=hunter2x",
        "postgresql://tuner:head@hunter2x@{address}/postgres",
        "postgresql://{address}/postgres?user=tuner&password=head@hunter2x",
        "postgresql://tuner:head%40hunter2x@{address}/postgres",
        "postgresql:/tuner:hunter2x@{address}/postgres",
        "postgresql//tuner:hunter2x@{address}/postgres",
        "postgresql://tuner:hunter2x/postgres",
        "mysql://tuner:hunter2x@{address}/postgres",
        "host=127.0.0.1 port={port} password=hunter2x",
        "host=127.0.0.1 port={port} password=head hunter2x",
        "host=127.0.0.1 port={port} user=tuner;password=hunter2x",
        "postgresql://tuner:head/hunter2x@{address}/postgres",
        "postgresql://tuner:hunter2x{address}/postgres",
    ],
)
def test_no_error_shows_a_password(server, form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    url = form.format(address=f"127.0.0.1:{server.port}", port=server.port)
    with pytest.raises((ValueError, rw.StorageError)) as caught:
        rw.Study(SPACE, direction="minimize", storage=url)
    assert "hunter2x" not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None
    assert not os.listdir(tmp_path)


def test_no_display_or_log_shows_a_password(server, caplog):
    caplog.set_level("DEBUG")
    caplog.set_level("DEBUG", "sqlalchemy")
    caplog.set_level("DEBUG", "psycopg")
    study = rw.minimize(bowl, SPACE, trials=2, storage=server.new_url())
    assert "INSERT" in caplog.text
    assert "s3cret" in server.url("")
    assert "s3cret" not in f"{study!r} {study._repr_html_()} {study.trials} {vars(study)} {caplog.text}"


def test_a_provisional_change_is_stored_only_with_the_request_that_it_was_for(stored, sql):
    options = {"direction": "minimize", "storage": stored}
    rw.Study(SPACE, **options).add({"x": 0.5, "kind": "a"}, 1)
    options |= {"constraints": ["x >= 0.3"], "candidates": {"x": [0.4, 0.5]}}

    with pytest.raises(rw.SpaceExhausted), provisional_study(SPACE, **options) as study:
        study.ask(fixed={"x": 0.5, "kind": "a"})
    assert rw.Study.open(stored).constraints == []
    assert sql(stored, "SELECT version FROM ridgewalk_format") == [(1,)]

    with provisional_study(SPACE, **options) as study:
        study.ask(fixed={"kind": "a"})
    seen = rw.Study.open(stored)
    assert (seen.constraints, seen.trials[1].params["x"]) == (["x >= 0.3"], 0.4)
    assert sorted(trial.params["x"] for trial in seen.ask_batch(9)) == [0.4, 0.5]
