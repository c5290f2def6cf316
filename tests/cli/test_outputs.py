"""What a command writes is whole or absent, and replaces nothing but an earlier output of its kind."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import ridgewalk as rw

FIT = "fit calibration.csv --y voltage --x temperature --degree 1"


@pytest.fixture
def lab(cli):
    cli("add lab.db past.csv --space space.toml --goal yield=maximize")
    cli(f"{FIT} --save m.json")
    Path("fit.png").write_bytes(b"\x89PNG by Matplotlib")


def files():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file() and ".db" not in path.name}


@contextmanager
def full_disk():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (400, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def run(words, stdout, **environment):
    command = [sys.executable, "-m", "ridgewalk", *words.split()]
    with open(stdout, "wb") as file:
        return subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=os.environ | environment)


@pytest.mark.parametrize(
    "words",
    [
        "export lab.db --out all.csv",
        "predict m.json calibration.csv --out new.tsv",
        f"{FIT} --plot fit.png",
        f"{FIT} --plot new.svg",
        f"{FIT} --save m.json",
        "report lab.db",
    ],
)
def test_a_failed_write_leaves_the_folder_as_it_was(cli, lab, words):
    before = files()
    # An open study needs no room for its own files.
    study = rw.Study.open("lab.db")
    assert len(study.trials) == 5
    with full_disk():
        error = cli(words, code=1).err
    assert files() == before
    assert "File too large" in error and ".ridgewalk-" not in error
    cli(words)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is always full")
@pytest.mark.parametrize("form", ["", "--json"])
def test_runs_that_could_not_be_printed_are_cancelled(lab, form):
    assert run(f"ask lab.db {form}", "/dev/full").returncode
    assert rw.Study.open("lab.db").trials[-1].state == "cancelled"


def test_a_redirected_sheet_reads_back_under_a_windows_code_page(cli):
    Path("greek.toml").write_text('"λ" = ["β-form", "é"]', encoding="utf-8")
    done = run("ask lab.db --space greek.toml --maximize -n 2", "sheet.csv", PYTHONIOENCODING="cp1252")
    assert done.returncode == 0
    Path("sheet.csv").write_bytes(Path("sheet.csv").read_bytes().replace(b",\n", b",7\n"))
    cli("add lab.db sheet.csv")
    assert {(t.params["λ"], t.value) for t in rw.Study.open("lab.db").trials} == {("β-form", 7), ("é", 7)}


@pytest.mark.parametrize(
    ("words", "name", "content"),
    [
        (f"{FIT} --save", "data.json", b'{"format": "ours", "runs": [1, 2]}'),
        (f"{FIT} --plot", "gel.png", b"\x89PNG from a camera"),
        (f"{FIT} --plot", "gel.jpg", b"\xff\xd8 from a camera"),
        (f"{FIT} --plot", "paper.pdf", b"%PDF-1.5\n" + b"text " * 300 + b"/Creator (Matplotlib)"),
        ("report lab.db --out", "index.html", b"<!DOCTYPE html><title>Our group</title>"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_only_an_earlier_output_is_replaced(cli, words, name, content):
    rw.Study({"x": [1, 2]}, direction="minimize", storage="lab.db")
    Path(name).write_bytes(content)
    assert "not written over" in cli(words, name, code=1).err
    assert Path(name).read_bytes() == content
    Path(name).unlink()
    for _ in range(2):
        cli(words, name)
