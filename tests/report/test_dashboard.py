"""The live page: the command in Chromium beside a run, and its server's answers and refusals."""

import importlib
import os
import re
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from playwright.sync_api import expect

import ridgewalk as rw
from ridgewalk.cli import main
from ridgewalk.report.page.access import Listener
from ridgewalk.report.page.server import Studies, application
from ridgewalk.report.page.watch import StudyWatcher

SPACE = {"x": rw.Real(0, 1), "kind": ["a", "b"], "y": rw.Real(0, 1)}
TOKEN = "a-token-for-the-tests"

expect.set_options(timeout=30_000)


@contextmanager
def dashboard(*arguments):
    command = [sys.executable, "-m", "ridgewalk", "dashboard", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.terminate()
            # The pipes close only once the model's process has ended too.
            assert process.communicate(timeout=60)[1] == "" and process.returncode == 0


def run(study, trials):
    def train(params):
        for epoch in range(1, 9):
            if rw.current_trial().number in (2, 5):
                raise MemoryError(f"out of memory at x = {params['x']}")
            yield 5 * (params["x"] - 0.3) ** 2 + (params["kind"] == "b") + params["y"] / 4 + 1 / epoch

    study.optimize(train, trials=trials, workers=2)


def check_the_cost(reader, study):
    spent, records = 0, [(0, float("inf"))]
    for trial in sorted(study.trials, key=lambda trial: trial.finished):
        spent += len(trial.steps)
        if trial.state == "complete" and trial.value < records[-1][1]:
            records.append((spent, trial.value))
    (best,) = reader.traces("#cost", "best so far")
    assert list(zip(best["x"], best["y"], strict=True)) == [*records[1:], (spent, study.best.value)]


def check_following(reader, study):
    """The reader's sort, filter, scroll and open trial outlast new trials and scores."""
    page = reader.page
    reader.sort_by("x")
    page.get_by_label("failed").uncheck()
    page.locator("#scroller").evaluate("(box) => { box.style.height = '9rem'; box.scrollTop = 40; }")
    trial = study.ask()
    study.should_stop(trial, 1, 7.5)
    page.locator("#activity").get_by_text(f"trial {trial.number}").click()
    page.evaluate("scrollTo(0, 500)")
    with study.transaction():
        for step in range(2, 301):
            study.should_stop(trial, step, 1 / step)
        study.tell(trial, {"value": 0.001, "info": {"run": "r17"}})
    expect(page.locator("dialog")).to_contain_text('{"run": "r17"}')
    expect(page.locator("#trial-curve figcaption")).to_be_empty()
    assert reader.traces("#trial-curve")[0]["x"] == list(range(1, 301))
    page.locator("#close").evaluate("(button) => button.click()")
    kept = sorted((t for t in study.trials if t.state != "failed"), key=lambda t: t.params["x"])
    assert reader.numbers() == [t.number for t in kept]
    assert page.locator("#scroller").evaluate("(box) => box.scrollTop") == 40
    expect(page.locator("#answer")).to_contain_text("0.001")


def check_the_model(reader, study):
    page = reader.page
    study.add({"x": 0.3125, "kind": "a", "y": 0.0}, 0.01)
    # Until the sliders are moved, they follow the star. Which trial that is depends on the workers' timing.
    pick = study.recommend().params
    (star,) = [trial.number for trial in study.trials if trial.params == pick]
    expect(page.locator("#reset-sliders")).to_have_text(f"Back to trial {star}")
    expect(page.get_by_label("x, exactly")).not_to_have_value("")
    assert float(page.get_by_label("x, exactly").input_value()) == pytest.approx(pick["x"], rel=1e-3)
    page.get_by_label("kind", exact=True).select_option("b")
    page.get_by_label("y", exact=True).press("End")
    page.get_by_label("x, exactly").fill("0.45")
    page.keyboard.press("Enter")
    predicted = study.predict([{"x": 0.45, "kind": "b", "y": 1}])

    def is_shown():
        found = re.search(
            r"(\S+) value expected, 95% between (\S+) and (\S+)", page.inner_text("#prediction")
        )
        expected = [predicted.mean[0], predicted.low[0], predicted.high[0]]
        return found and list(map(float, found.groups())) == pytest.approx(expected, rel=5e-3)

    assert any(is_shown() or page.wait_for_timeout(100) for _ in range(600))
    page.select_option("#contour-x", label="y")
    page.select_option("#contour-y", label="kind")
    expect(page.locator("#contour figcaption")).to_contain_text("Brighter is better")
    assert len(reader.traces("#contour")[0]["y"]) == 4  # Each choice is a strip with two edges.


def test_a_run_with_workers_failures_and_early_stopping_is_followed(reading, tmp_path):
    rw.Study(SPACE, direction="maximize", storage=tmp_path / "s.db", name="other")
    study = rw.Study(
        SPACE, direction="minimize", storage=tmp_path / "s.db", name="a&b #1", seed=0, cost="steps"
    )
    with (
        dashboard(tmp_path / "s.db", "--token", TOKEN, "--name", study.name) as (address, server),
        reading(address, "#cost") as reader,
    ):
        page = reader.page
        listening = [one.laddr.ip for one in psutil.Process(server.pid).net_connections() if not one.raddr]
        assert listening == ["127.0.0.1"]
        expect(page.locator("#answer")).to_contain_text("None yet")
        run(study, 20)
        stopped = [trial.number for trial in study.trials if trial.state == "stopped"]
        expect(page.locator("#states")).to_have_text(re.compile(f"{len(stopped)} stopped.*2 failed$"))
        expect(page.locator("#count")).to_have_text("20 trials")
        check_the_cost(reader, study)
        reader.look_only_at("#curves")
        assert stopped and reader.drawn("#curves", "stopped") == stopped
        assert re.search("2 times.*MemoryError", page.inner_text("#activity"), re.DOTALL)
        cells = zip(reader.numbers(), reader.column("value"), reader.column("last score"), strict=True)
        assert all(not value and " at step " in last for number, value, last in cells if number in stopped)
        reader.look_only_at("#contour")
        check_the_model(reader, study)
        reader.look_only_at("#progress")
        check_following(reader, study)
        page.select_option("#studies", "other")
        expect(page.locator("#aims")).to_have_text("Goal: maximize value")
        server.terminate()
        expect(page.locator("#status")).to_contain_text("does not answer")
    assert os.listdir(tmp_path) == ["s.db"]


@pytest.fixture
def stored(tmp_path):
    return rw.Study(SPACE, direction="minimize", storage=tmp_path / "s.db", seed=0), tmp_path / "s.db"


@pytest.fixture
def client(monkeypatch):
    """Give the server's answers without serving them. The model's process is not started."""
    if sys.platform != "linux":
        pytest.skip("elsewhere every request needs a token")
    monkeypatch.setattr("ridgewalk.report.page.watch.StudyWatcher._fit", lambda _: None)

    def open_client(storage, token=None):
        with Listener("127.0.0.1", 0, token) as listener:
            reader = application(Studies(str(storage)), listener).test_client()
            with socket.create_connection(listener.getsockname()) as own, listener.accept()[0]:
                reader.environ_base["REMOTE_PORT"] = own.getsockname()[1]
        return reader

    return open_client


def test_only_what_has_changed_is_sent_and_nothing_is_written(client, stored):
    study, path = stored
    first, second = study.ask_batch(2)
    reader, before = client(path), path.read_bytes()
    news = reader.get("/news").json
    assert [row[:2] for row in news["rows"]] == [[0, "running"], [1, "running"]]
    assert "rows" not in reader.get(f"/news?since={news['version']}").json and path.read_bytes() == before
    study.tell(second, 2)
    later = reader.get(f"/news?since={news['version']}").json
    assert [row[:3] for row in later["rows"]] == [[1, "complete", 2]] and "columns" not in later
    study.tell(first, {"value": 1, "memory": 5})
    assert len(reader.get(f"/news?since={later['version']}").json["rows"]) == 2
    rw.Study(SPACE | {"z": [1, 2]}, direction="minimize", storage=path)
    for one in (reader, client(path)):  # The second stands for a server that was started again.
        assert "z" in [
            column["name"] for column in one.get(f"/news?since={later['version']}").json["columns"]
        ]


def test_the_model_is_behind_after_a_correction(stored):
    class InThisProcess:
        def ask(self, name, opening, question, *arguments):
            return question(study, *arguments)

    def is_behind():
        before = watch.news("")["isBehind"]
        watch._fitting.join()
        return before, watch.news("")["isBehind"]

    study, path = stored
    trial = study.tell(study.ask(), 1)
    watch = StudyWatcher(str(path), study.name, InThisProcess())
    assert is_behind() == (True, False)
    study.ask()
    assert is_behind() == (False, False)
    study.tell(trial, 2, replace=True)
    assert is_behind() == (True, False)


def test_a_file_that_is_made_anew_is_followed(client, stored):
    study, path = stored
    study.ask_batch(3)
    reader = client(path)
    version = reader.get("/news").json["version"]
    path.unlink()
    rw.Study({"z": [1, 2]}, direction="maximize", storage=path).ask()
    assert reader.get(f"/news?since={version}").status_code == 503
    news = reader.get(f"/news?since={version}").json
    assert len(news["rows"]) == 1 and news["summary"]["aims"] == "maximize value"


def test_a_foreign_name_a_file_a_write_and_a_wrong_token_are_refused(client, stored):
    _, path = stored
    reader = client(path)
    for host in ("localhost:9000", "127.0.0.1", "[::1]:80"):
        assert reader.get("/news", headers={"Host": host}).status_code == 200
    for host in ("example.org", "localhost.example.org:8765", "127.0.0.1.example.org", ""):
        assert reader.get("/news", headers={"Host": host}).status_code in (400, 403)
    for address in ("/s.db", "/static/page.css", "/server.py", str(path)):
        assert reader.get(address, follow_redirects=True).status_code == 404
    assert reader.post("/news").status_code == 405
    assert "no study named 'b'" in reader.get("/news?study=b").json["error"]
    assert reader.get("/trial?number=-1").status_code == reader.get("/prediction?x=nan").status_code == 400

    shared = client(path, TOKEN)
    for address in ("/", "/news", "/plotly.js", "/trial", "/contour", "/prediction"):
        assert shared.get(address).status_code == shared.get(f"{address}?token=é").status_code == 403
    assert shared.get(f"/news?token={TOKEN}").status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who owns a connection")
def test_another_user_of_the_machine_is_refused(monkeypatch):
    @contextmanager
    def as_another_user():
        user = os.geteuid()
        if user:  # Only root can change its user, so otherwise the server takes itself for someone else.
            monkeypatch.setattr(os, "geteuid", lambda: user + 1)
        os.seteuid(user or 65534)
        try:
            yield
        finally:
            os.seteuid(user)

    def refusal(reader):
        with reader:
            reader.connect(listener.getsockname())
            with listener.accept()[0]:
                return listener.refusal(reader.getsockname(), "localhost", "")

    with Listener("127.0.0.1", 0, None) as listener:
        assert listener.token is None and refusal(socket.socket()) is None
        with as_another_user():
            other = socket.socket()
        assert "only the user who started it" in refusal(other)


def test_the_printed_address_opens_for_its_own_user(stored):
    with dashboard(stored[1]) as (address, _), build_opener(ProxyHandler({})).open(address) as page:
        assert b"Ridgewalk dashboard" in page.read()


def test_a_token_is_made_where_the_system_does_not_tell_who_connects(monkeypatch):
    monkeypatch.setattr("ridgewalk.report.page.access._SOCKET_TABLES", ())
    with Listener("127.0.0.1", 0, None) as listener:
        assert "needs its token" in listener.refusal(("127.0.0.1", 1), "localhost", "")
        assert len(listener.token) >= 32 and not listener.refusal(
            ("127.0.0.1", 1), "localhost", listener.token
        )


def test_the_command_says_why_it_cannot_serve(stored, tmp_path, capsys, monkeypatch):
    _, path = stored
    monkeypatch.delenv("RIDGEWALK_TOKEN", raising=False)
    missing = tmp_path / "none.db"  # With no study, nothing would listen even if an address were let through.
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        for arguments, message in [
            ([missing, "--host", "0.0.0.0"], "needs a token"),
            ([missing, "--host", ""], "needs a token"),
            ([missing, "--token", "short"], "at least 16"),
            ([missing], "does not exist"),
            ([path, "--name", "b"], "no study named"),
            ([path, "--port", taken.getsockname()[1]], "another --port"),
        ]:
            assert main(["dashboard", *map(str, arguments)]) == 1
            assert message in capsys.readouterr().err
    assert not missing.exists()


def test_a_database_is_served_without_its_password(client, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks" / "storage")
    postgres = importlib.import_module("postgres")
    if postgres.programs() is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("PostgreSQL's server programs are not installed (apt-get install postgresql)")
    with postgres.Server(synced=False) as server:
        url = server.new_url()
        study = rw.Study(SPACE, direction="minimize", storage=url, name="a")
        reader = client(url)
        study.tell(study.ask(), OSError(f"cannot reach {url}"))
        rw.Study(SPACE, direction="minimize", storage=url, name="b")
        news, refusal = reader.get("/news"), reader.get("/news?study=c")
        assert news.json["studies"] == ["a", "b"] and "cannot reach" in news.text and "tuner@" in refusal.text
        assert postgres.PASSWORD not in news.text + refusal.text + reader.get("/").text
