import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import ridgewalk as rw

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not on PATH; on Debian, run: apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*QUIET, "--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Open a study's report at a phone's width, and check that it fetches nothing and raises nothing."""

    @contextmanager
    def open_report(study):
        address = rw.write_report(study, tmp_path / "report.html").as_uri()
        with browser.new_context(viewport=PHONE, offline=True) as context:
            page, complaints, requests = context.new_page(), [], []
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(address)
            yield page
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
            assert complaints == []
            assert [url for url in requests if not url.startswith("data:")] == [address]

    return open_report


def column(page, position, table="trials"):
    return page.locator(f"#{table} tr:not([hidden]) td:nth-child({position})").all_text_contents()


def sort_by(page, heading):
    page.locator("#trials > thead button", has_text=heading).click()
    return [int(number) for number in column(page, 1)]


def test_the_answer_comes_first_and_the_table_sorts(opened, study):
    with opened(study) as page:
        headings = page.locator("h2").all_text_contents()
        assert headings[:2] == ["Answer", "Advice"] and headings[-1] == "Trials"
        assert repr(study.best.params["lr"]) in page.inner_text("#answer")
        assert page.inner_text(".advice") == str(study.advice())
        assert page.locator("img").count() == 3 + len(study.space)

        complete = [trial for trial in study.trials if trial.value is not None]
        rising = sort_by(page, "value")
        assert rising == [trial.number for trial in sorted(complete, key=lambda trial: trial.value)] + [3]
        falling = sort_by(page, "value")
        assert [study.trials[n].value for n in falling] == [
            *sorted((t.value for t in complete), reverse=True),
            None,
        ]
        for name in ("lr", "batch", "optimizer"):
            values = [study.trials[number].params[name] for number in sort_by(page, name)]
            assert values == sorted(values)


def test_an_empty_study_and_one_with_no_result_yet(opened):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="maximize")
    with opened(study) as page:
        assert "No trial is complete yet" in page.inner_text("#answer")
    study.tell(study.ask_batch(2)[0], OSError("no such device"))
    with opened(study) as page:
        assert "no such device" in page.inner_text("#answer")
        assert column(page, 2) == ["failed", "running"]


def test_a_running_study_is_read_and_left_as_it_was(opened, tmp_path):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="maximize", storage=tmp_path / "s.db")
    study.tell(study.ask_batch(3)[1], 0.25)
    before = study.trials
    with opened(rw.Study.open(tmp_path / "s.db")) as page:
        assert page.inner_text("#answer strong") == "0.25"
        assert column(page, 2) == ["running", "complete", "running"]
    assert study.trials == before


def test_several_objectives_are_answered_by_the_front(opened, trade_off):
    with opened(trade_off) as page:
        assert column(page, 1, "front") == ["1", "2", "0"]
        assert column(page, 2)[4] == "outside limits"
        assert "keep heat at most 9" in page.inner_text("header")
        assert page.get_by_alt_text("trade-off between cost and yield").count() == 1


def test_ten_thousand_trials(opened):
    study = rw.Study({"x": rw.Real(-1, 1), "y": rw.Real(-1, 1)}, direction="minimize", seed=0)
    points = np.random.default_rng(0).uniform(-1, 1, (10_000, 2))
    for x, y in points.tolist():
        study.add({"x": x, "y": y}, x * x + y)
    with opened(study) as page:
        assert sort_by(page, "x") == np.argsort(points[:, 0])[:200].tolist()
        page.locator(".more button").click()
        assert page.evaluate("document.querySelectorAll('#trials tbody tr:not([hidden])').length") == 10_000


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning")
def test_users_text_stays_text(opened, awkward):
    tag = awkward.space["<b>{{ 7*7 }}"].values[2]
    with opened(awkward) as page:
        assert page.title().startswith("<u>&amp;")
        assert page.locator("b, i, u, img:not([src^='data:'])").count() == 0
        assert page.locator("script").count() == 1
        assert {"$x_$ <i>", "<b>{{ 7*7 }}"} <= set(page.locator("th").all_text_contents())
        assert tag in column(page, 5)
        assert any(tag in text for text in page.locator("tr:last-child td").all_text_contents())


def test_only_a_page_is_written_over(tmp_path):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", storage=tmp_path / "s.db")
    with pytest.raises(FileExistsError, match=r"report\.html"):
        rw.write_report(study, tmp_path / "s.db")
    assert rw.Study.open(tmp_path / "s.db").trials == []
    page = rw.write_report(study, str(tmp_path / "new" / "r.html"))
    study.ask()
    assert "1 running" in rw.write_report(study, page).read_text(encoding="utf-8")
