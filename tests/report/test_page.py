"""The saved page, in Chromium with the network off."""

import copy
import csv
import json
import re
import resource

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ridgewalk as rw


@pytest.fixture
def opened(reading, tmp_path):
    def open_report(study, *figures, **options):
        address = rw.write_report(study, tmp_path / "report.html").as_uri()
        return reading(address, *figures, offline=True, **options)

    return open_report


def contents(study, folder):
    text = rw.write_report(study, folder / "report.html").read_text(encoding="utf-8")
    return json.loads(re.search('id="saved">(.*?)</script>', text)[1])


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def check_answers(reader, study):
    page, pick = reader.page, study.recommend()
    (star,) = [trial.number for trial in study.trials if trial.params == pick.params]
    assert page.locator("#answer dd").all_text_contents() == list(map(str, pick.params.values()))
    shown = re.search(r"(\S+) value expected, 95% between (\S+) and (\S+)", page.inner_text("#answer"))
    assert_allclose(list(map(float, shown.groups())), [pick.mean, pick.low, pick.high], rtol=5e-3)
    assert page.inner_text(".advice") == str(study.advice())
    for figure in ("#progress", "#slices figure:first-child", "#contour"):
        assert reader.drawn(figure, "star") == [star] and reader.drawn(figure, "failed") == [3]
        assert f"trial {star}" in page.text_content(f"{figure} .plot")
    (curve,) = reader.traces("#slices figure:first-child", "model")
    assert_allclose(curve["y"], study.predict([pick.params | {"lr": lr} for lr in curve["x"]]).mean)
    assert reader.traces("#importance")[0]["x"] == list(study.importance().values())
    assert page.locator("#predict").is_hidden()


def check_sorting(reader, study):
    ranked = [trial.number for trial in study.top(99)]
    assert reader.numbers() == [*ranked, 3]
    reader.page.locator("#scroller").evaluate("(box) => box.scrollTo(0, 300)")
    assert reader.sort_by("value") == [*ranked[::-1], 3]
    assert reader.page.locator("#scroller").evaluate("(box) => box.scrollTop") == 0
    for name in ("lr", "batch", "optimizer"):
        values = [study.trials[number].params[name] for number in reader.sort_by(name)]
        assert values == sorted(values)


def check_selecting(reader, study):
    page = reader.page
    reader.drag("#slices figure:first-child", (1e-3, 5.2), (0.1, 7))
    low, high, least, most = (float(box.input_value()) for box in page.locator("#filters input").all())
    assert_allclose([low, high, least, most], [1e-3, 0.1, 5.2, 7], rtol=0.1)
    inside = [t for t in study.top(99) if low <= t.params["lr"] <= high and least <= t.value <= most]
    assert (
        sorted(reader.numbers()) == sorted(t.number for t in inside) == reader.drawn("#progress", "complete")
    )
    page.select_option("#add-filter", label="optimizer")
    page.keyboard.press("Space")  # The first choice has the focus.
    left = [trial for trial in inside if trial.params["optimizer"] == "sgd"]
    assert 0 < len(left) < len(inside) and page.inner_text("#count") == f"{len(left)} of 40 trials"
    rows = {(int(row["trial"]), float(row["lr"]), float(row["value"])) for row in downloaded(page)}
    assert rows == {(trial.number, trial.params["lr"], trial.value) for trial in left}
    page.click("#clear")
    page.get_by_label("39 complete").uncheck()
    assert reader.numbers() == reader.drawn("#progress", "failed") == [3]


def test_a_study_is_answered_and_explored(opened, study):
    with opened(study, "#progress", "#importance", "#slices figure:first-child", "#contour") as reader:
        check_answers(reader, study)
        reader.look_only_at("#contour")
        reader.page.select_option("#contour-x", label="batch")
        reader.page.select_option("#contour-y", label="lr")
        surface = reader.traces("#contour")[0]
        row, _ = np.unravel_index(np.argmin(np.transpose(surface["z"])), np.shape(surface["z"])[::-1])
        assert surface["transpose"] and surface["x"] == [0, 1, 2] and 3e-3 < surface["y"][row] < 3e-2
        reader.look_only_at("#progress", "#slices figure:first-child")
        reader.page.mouse.click(*reader.pixel("#progress", 7, study.trials[7].value), delay=100)
        assert repr(study.trials[7].params["lr"]) in reader.page.inner_text("dialog[open]")
        reader.page.keyboard.press("Escape")
        check_sorting(reader, study)
        check_selecting(reader, study)


def test_a_failing_study_on_a_phone_in_the_dark(opened):
    study, error = (
        rw.Study({"x": rw.Real(0, 1)}, direction="maximize"),
        "no such device\n" + "at length " * 99,
    )
    for trial in study.ask_batch(4)[:3]:
        study.tell(trial, OSError(f"{error}{trial.number}"))
    with opened(study, "#progress", width=360, color_scheme="dark", has_touch=True) as reader:
        page = reader.page
        assert "No trial is complete" in page.inner_text("#answer")
        assert re.search("1 running.*3 times.*no such device", page.inner_text("#activity"), re.DOTALL)
        tops = [page.locator(card).bounding_box()["y"] for card in ("#answer", "#advice", "#activity")]
        assert tops == sorted(tops) and tops[-1] < 600
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 22, 28)"
        page.locator("#scroller").evaluate("(box) => box.scrollTo(9999, 0)")
        link = page.locator("#trials").get_by_role("button", name="2", exact=True)
        assert link.bounding_box()["x"] > 0
        link.press("Enter")
        assert page.inner_text("dialog[open] pre") == study.trials[2].error


def test_a_result_is_credited_to_the_cost_at_which_it_came(tmp_path):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize")
    slow, _, quick, poor = study.ask_batch(4)
    for trial, value in [(quick, 5), (poor, 7), (slow, 1)]:
        study.tell(trial, value)
    summary = contents(study, tmp_path)["summary"]
    assert summary["ended"] == [2, 3, 0, 1]
    assert summary["outcomes"][0]["records"] == {"trial": [0], "cost": [2, 0]}


def test_the_cost_of_the_study_comes_first(tmp_path):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", cost="dollars")
    study.tell(study.ask(), {"value": 1, "dollars": 30})
    study.add({"x": 0}, {"value": 2, "dollars": 5})
    page = contents(study, tmp_path)
    first = [column["role"] for column in page["columns"]].index("cost")
    assert page["columns"][first]["name"] == "dollars"
    assert [row[first] for row in page["rows"]] == [study.spent, None] == [30, None]


def test_several_objectives_are_answered_by_the_front(opened, trade_off):
    with opened(trade_off, "#front", "#parallel") as reader:
        assert reader.numbers("leaders") == [1, 2, 0] and reader.numbers() == [1, 2, 0, 3, 4]
        assert dict(zip(reader.numbers(), reader.column("state"), strict=True))[4] == "outside limits"
        assert "keep heat at most 9" in reader.page.inner_text("header")
        (stairs,) = reader.traces("#front", "front")
        assert (stairs["x"], stairs["y"]) == ([1, 2, 3], [10, 25, 30])
        assert reader.drawn("#front", "outside limits") == [4] and not reader.traces("#front", "star")
        reader.drag("#parallel", (-0.2, 0.14), (0.2, 0.37))
        assert reader.numbers() == [1, 2]


def test_a_long_study_is_thinned_only_in_its_pictures(opened):
    study = rw.Study({"x": rw.Real(-1, 1)}, direction="minimize", seed=0)
    points = np.random.default_rng(0).uniform(-1, 1, 1_500)
    for x in points.tolist():
        study.add({"x": x}, x * x)
    with opened(study, "#progress") as reader:
        assert reader.sort_by("x") == np.argsort(points)[:100].tolist()
        reader.page.click("#more")
        assert reader.numbers() == np.argsort(points)[:200].tolist()
        assert len(downloaded(reader.page)) == 1_500
        assert 400 < len(reader.drawn("#progress", "complete")) <= 1_200


@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning")
def test_users_text_stays_text(opened, awkward):
    tag, study = awkward.space["<b>{{ 7*7 }}"].values[2], copy.deepcopy(awkward)
    study.tell(study.ask(), {"$x_$ <i>": 1, "info": "=1+1, from postgresql://me:s3cret@host/db"})
    with opened(study, "#contour", "#importance", "#parallel") as reader:
        page = reader.page
        assert page.title().startswith("<u>&amp;")
        assert {"$x_$ <i>", "<b>{{ 7*7 }}"} <= set(page.locator("th").all_text_contents())
        assert tag in reader.column("<b>{{ 7*7 }}") and tag in page.inner_text("#activity")
        reader.traces("#contour")
        assert {"<b>{{ 7*7 }}", "$\\nosuch{$", "$a^$"} <= set(
            page.locator("#contour text").all_text_contents()
        )
        assert page.locator("i, u, img").count() == 0 and page.locator("script").count() == 3
        assert downloaded(page)[-2]["notes"] == "'=1+1, from postgresql://me:***@host/db"


def test_settings_expected_to_break_a_limit_are_marked(limited, tmp_path):
    (model, _) = contents(limited, tmp_path)["model"].values()
    (along_x,) = [one for one in model["slices"] if one["columns"] == ['setting:"x"']]
    assert_allclose(along_x["outside"], [[0.6, 1]], atol=0.02)
    assert_allclose(np.mean(np.array(model["contours"][0]["excess"]) > 0), 0.4, atol=0.03)


def test_a_study_whose_space_has_changed_keeps_all_its_cells(tmp_path):
    options = {"direction": "minimize", "storage": tmp_path / "s.db"}
    old = rw.Study({"kind": ["a", None], "seed": rw.Int(2**60, 2**60 + 9), "gone": [1, 4]}, **options)
    old.add({"kind": None, "seed": 2**60 + 1, "gone": 4}, 1)
    new = rw.Study({"kind": ["b", "a"], "seed": rw.Int(2**60, 2**60 + 9)}, **options)
    (row,) = contents(new, tmp_path)["rows"]
    assert row[:7] == [0, "complete", 1, None, ["None", None], [str(2**60 + 1), 2.0**60], 4]


def test_a_constant_has_a_column_only_where_it_has_changed(tmp_path):
    def study_of(epochs):
        # A constant can change only by way of a space that lacks it.
        rw.Study({"fit": {"lr": rw.Real(0, 1)}}, direction="minimize", storage=tmp_path / "s.db")
        fit = {"lr": rw.Real(0, 1), "epochs": epochs, "db": "postgresql://me:s3cret@host/db"}
        return rw.Study({"fit": fit}, direction="minimize", storage=tmp_path / "s.db")

    study = study_of(10)
    with study.transaction():
        for lr in np.linspace(0, 1, 11).tolist():
            study.add({"fit": {"lr": lr}}, (lr - 0.3) ** 2)
    for epochs, names in [(10, ["fit.lr"]), (20, ["fit.lr", "fit.epochs"])]:
        page = contents(study_of(epochs), tmp_path)
        assert [column["name"] for column in page["columns"] if column["role"] == "setting"] == names
        assert dict(page["summary"]["constants"]) == {
            "fit.epochs": epochs,
            "fit.db": "postgresql://me:***@host/db",
        }
        assert page["verdict"]["star"] == 3 and "s3cret" not in str(page)
    assert page["rows"][0][4:6] == [0, 10]


def test_only_a_page_is_written_over_and_only_by_a_whole_one(tmp_path):
    study = rw.Study({"x": rw.Real(0, 1)}, direction="minimize", storage=tmp_path / "s.db")
    with pytest.raises(FileExistsError, match=r"report\.html"):
        rw.write_report(study, tmp_path / "s.db")
    assert rw.Study.open(tmp_path / "s.db").trials == []
    page = rw.write_report(study, str(tmp_path / "new" / "report.html"))
    before, limits = page.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    study.ask()
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            rw.write_report(study, page)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(page.parent.iterdir()) == [page] and page.read_bytes() == before
    assert contents(study, page.parent)["rows"][0][1] == "running"


def test_a_constant_that_is_named_as_a_credential_stays_out_of_the_page(tmp_path):
    for key in "made-up-old", "made-up-new":
        rw.Study({"x": rw.Real(0, 1)}, direction="minimize", storage=tmp_path / "s.db")
        space = {"x": rw.Real(0, 1), "service": {"api_key": key}, "tokenizer": "plain-words"}
        study = rw.Study(space, direction="minimize", storage=tmp_path / "s.db")
        for x in 0.1, 0.4, 0.6, 0.9:
            study.add({"x": x}, x)
    page = rw.write_report(study, tmp_path / "report.html").read_text(encoding="utf-8")
    assert "plain-words" in page
    assert "made-up" not in page
