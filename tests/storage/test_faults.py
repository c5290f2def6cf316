"""Killed processes, crowds, full disks and dropped connections."""

import multiprocessing
import os
import resource
import signal
import threading
import time
from contextlib import contextmanager

import pytest
from sqlalchemy import event

import ridgewalk as rw
from ridgewalk.storage import database, runners

SPACE = {"x": rw.Real(0, 1)}
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def bowl(params):
    return (params["x"] - 0.3) ** 2


def die(params):
    os.kill(os.getpid(), signal.SIGKILL)


def in_child(function):
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    return process


def run_and_die(storage, **options):
    in_child(lambda: rw.minimize(die, SPACE, trials=99, seed=0, storage=storage, **options)).join()


def test_kills_lose_nothing_and_change_nothing(faults, stored, tmp_path):
    found = faults.kills(stored, 5, tmp_path, longest=0.3)
    assert (found["missing"], found["errors"], found["left running"]) == (0, 0, 0)
    assert found["equals unbroken"]


def test_a_crowd_on_a_new_database_runs_exactly_the_total(faults, stored, tmp_path):
    found = faults.crowd(stored, 4, 20, tmp_path)
    assert (found["calls"], found["complete"], found["repeats"], found["errors"]) == (20, 20, 0, 0)


def test_a_lost_trial_is_retried_but_an_asked_one_stays_open(stored, sql):
    in_child(lambda: (rw.Study(SPACE, direction="minimize", storage=stored).ask(), die({}))).join()
    run_and_die(stored)
    changes = sql(stored, "SELECT * FROM ridgewalk_changes")

    study = rw.Study.open(stored)
    assert [t.state for t in study.trials] == ["running", "lost"]
    assert repr(study) == "<Study 'default': 1 running, 1 lost>"
    with pytest.raises(rw.NoResult, match="1 running, 1 lost"):
        _ = study.best
    assert sql(stored, "SELECT * FROM ridgewalk_changes") == changes

    study.optimize(bowl, trials=1)
    _, lost, retry = study.trials
    assert [t.state for t in study.trials] == ["running", "lost", "complete"]
    assert (retry.params, retry.retry_of) == (lost.params, 1)
    assert lost.duration is None
    assert study.tell(lost, -1.0) == study.best


def test_repr_follows_the_storage_and_never_raises(stored, sql):
    study = rw.Study(SPACE, direction="minimize", storage=stored)
    number = study.ask().number
    rw.Study.open(stored).tell(number, 0.5)
    assert repr(study) == "<Study 'default': 1 complete, best 0.5>"
    sql(stored, "DROP TABLE ridgewalk_changes")
    assert "cannot be read" in repr(study)


def test_settings_that_keep_killing_are_given_up(tmp_path):
    for _ in range(5):
        run_and_die(tmp_path / "study.db")
    tried = [t.params for t in rw.Study.open(tmp_path / "study.db").trials]
    assert tried[:4] == [tried[0]] * 4
    assert tried[4] != tried[0]


@pytest.mark.parametrize("settle", ["tell", "cancel", "narrow", "forbid"])
def test_a_lost_trial_is_not_retried_once_that_is_pointless(tmp_path, settle):
    run_and_die(tmp_path / "study.db")
    x = rw.Study.open(tmp_path / "study.db").trials[0].params["x"]
    space = {"x": rw.Real(0, x / 2)} if settle == "narrow" else SPACE
    allow = (lambda params: params["x"] != x) if settle == "forbid" else None
    study = rw.Study(space, direction="minimize", storage=tmp_path / "study.db", allow=allow)
    if settle == "tell":
        study.tell(0, 1.0)
    elif settle == "cancel":
        study.cancel(0)
    assert study.ask().retry_of is None


def test_another_machines_trial_lives_as_long_as_its_heartbeat(stored, monkeypatch):
    monkeypatch.setattr(runners, "SECONDS_BETWEEN_BEATS", 0.1)
    monkeypatch.setattr(runners, "SECONDS_UNTIL_LOST", 1.0)
    study = rw.Study(SPACE, direction="minimize", seed=0, storage=stored)

    def elsewhere():
        runners._machine = lambda: "elsewhere"
        study.optimize(lambda params: time.sleep(60), trials=1)

    process = in_child(elsewhere)
    try:
        while not study.trials:
            time.sleep(0.02)
        time.sleep(2.1)
        study.optimize(bowl, trials=1)
        assert [t.state for t in study.trials] == ["running"]
    finally:
        process.kill()
        process.join()

    study.optimize(bowl, trials=3)

    assert study.trials[0].state == "lost"
    unbroken = rw.minimize(bowl, SPACE, trials=3, seed=0)
    assert [t.params for t in study.trials[1:]] == [t.params for t in unbroken.trials]


def test_an_outage_makes_no_live_trial_lost(tmp_path, sql, monkeypatch):
    monkeypatch.setattr(runners, "SECONDS_BETWEEN_BEATS", 0.2)
    monkeypatch.setattr(runners, "SECONDS_UNTIL_LOST", 1.0)
    path = str(tmp_path / "study.db")
    study = rw.Study(SPACE, direction="minimize", storage=path)
    journal = study._scheduler.ledger.journal
    with study.transaction():
        study._scheduler.begin("elsewhere/1/0/0")
    sql(path, "INSERT INTO ridgewalk_heartbeats VALUES ('elsewhere/1/0/0', 0)")

    with runners.running(journal):
        with study.transaction():  # Nobody can beat meanwhile.
            time.sleep(0.6)
            assert study.trials[0].state == "running"
        while study.trials[0].state != "lost":  # It has had its chance to beat again.
            time.sleep(0.05)


def test_a_long_trial_holds_no_connection(server, sql, monkeypatch):
    monkeypatch.setattr(runners, "SECONDS_BETWEEN_BEATS", 0.1)
    url = server.new_url()

    def connections(params):
        query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'long'"
        for _ in range(200):
            if not (count := sql(url, query)[0][0]):
                break
            time.sleep(0.02)
        return count

    assert rw.minimize(connections, SPACE, trials=1, storage=f"{url}&application_name=long").best.value == 0


def test_a_forked_child_keeps_its_results_when_the_parent_lets_go(tmp_path):
    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "study.db")
    study.ask()
    turn = multiprocessing.get_context("fork").Barrier(2)

    def child():
        study.ask()
        turn.wait()
        turn.wait()
        study.tell(1, 5.0)
        die({})

    process = in_child(child)
    turn.wait()
    study.close()
    turn.wait()
    process.join()
    assert study.best.value == 5.0


def test_a_deleted_file_is_noticed(tmp_path):
    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "study.db")
    trial = study.ask()
    os.remove(tmp_path / "study.db")
    with pytest.raises(rw.StorageError, match=r"(?s)deleted.*0\.125"):
        study.tell(trial, 0.125)


@contextmanager
def full_disk():
    """Let this process write to no file. Python ignores the signal, so each write fails."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield lambda: resource.setrlimit(resource.RLIMIT_FSIZE, before)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_is_waited_out_or_the_result_is_shown(tmp_path, monkeypatch):
    study = rw.Study(SPACE, direction="minimize", storage=tmp_path / "study.db")
    first, second = study.ask_batch(2)
    with full_disk() as make_room:
        threading.Timer(0.3, make_room).start()
        study.tell(first, 0.5)

    monkeypatch.setattr(database, "SECONDS_OF_FAULT", 0.1)
    with full_disk(), pytest.raises(rw.StorageError, match=r"(?s)free space.*trial 1: 0\.125"):
        study.tell(second, 0.125)
    assert [t.value for t in study.trials] == [0.5, None]

    study.tell(second, 0.125)
    assert rw.Study.open(tmp_path / "study.db").best.value == 0.125


def test_optimize_shows_a_result_that_it_could_not_store(server, monkeypatch):
    monkeypatch.setattr(database, "SECONDS_OF_FAULT", 0.1)
    study = rw.Study(SPACE, direction="minimize", storage=server.new_url(), start=[{"x": 0.75}])

    def objective(params):
        server.stop()
        return 0.125

    try:
        with pytest.raises(rw.StorageError, match=r"trial 0 at \{'x': 0\.75\}.*0\.125") as caught:
            study.optimize(objective, trials=3)
    finally:
        server.start()
    assert "s3cret" not in str(caught.value)
    assert study.tell(0, 0.125) == study.best


def test_a_run_outlasts_a_crash_of_the_server(server):
    restart = threading.Timer(0.2, server.start)

    def objective(params):
        if rw.study.current_trial().number == 2:
            server.stop("immediate")
            restart.start()
        return bowl(params)

    url = server.new_url()
    rw.minimize(objective, SPACE, trials=5, storage=url)
    restart.join()
    assert [t.state for t in rw.Study.open(url).trials] == ["complete"] * 5


@pytest.mark.parametrize("overtaken", [False, True])
@pytest.mark.parametrize("landed", [False, True])
def test_a_commit_that_is_cut_off_is_stored_exactly_once(server, sql, landed, overtaken):
    url = server.new_url()
    study, other = rw.Study(SPACE, direction="minimize", storage=url), rw.Study.open(url)
    cuts = []

    @event.listens_for(study._scheduler.ledger.journal.database.backend.engine, "before_cursor_execute")
    def cut(connection, cursor, statement, *_):
        if statement == "COMMIT" and not cuts:
            cuts.append(cursor.connection.info.backend_pid)
            if landed:
                cursor.execute("COMMIT")
            sql(url, f"SELECT pg_terminate_backend({cuts[0]}, 5000)")
            if overtaken:
                other.add({"x": 0.9}, 2.0)

    added = study.add({"x": 0.1}, 1.0)

    assert cuts
    assert sorted(t.value for t in study.trials) == ([1.0, 2.0] if overtaken else [1.0])
    assert study.trials == other.trials
    assert study.trials[added.number] == added


def test_a_writer_waits_for_a_long_transaction_while_readers_go_on(stored):
    study, other = rw.Study(SPACE, direction="minimize", storage=stored), rw.Study.open(stored)
    writer = threading.Thread(target=other.add, args=({"x": 0.9}, 2.0))
    with study.transaction():
        study.add({"x": 0.1}, 1.0)
        writer.start()
        assert rw.Study.open(stored).trials == []
        time.sleep(1.3)  # Longer than the database itself waits.
    writer.join()
    assert [t.value for t in study.trials] == [1.0, 2.0]
