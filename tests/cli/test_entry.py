import re
import subprocess
import sys
from pathlib import Path

import pytest

import ridgewalk as rw


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "ridgewalk", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "predict" in run.stdout
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "click" in loaded and not loaded & {"numpy", "pandas", "rich", "sqlalchemy"}


def test_version_and_bad_usage(cli):
    assert rw.__version__ in cli("--version").out
    assert "--y" in cli("fit calibration.csv", code=2).err


def test_the_sine_demonstration(cli):
    errors = [float(number) for number in re.findall(r"  (\d+\.\d{3})$", cli("demo sine").out, re.MULTILINE)]
    line, *polynomials, chosen = errors
    assert len(polynomials) == 4
    assert line == pytest.approx(0.72, abs=0.06)  # A flat line's RMSE against a sine is √½.
    assert chosen < min(polynomials)
    assert Path("ridgewalk-sine.png").read_bytes().startswith(b"\x89PNG")


def test_the_terrain_demonstration(cli):
    rank = re.search(r"^200 .* (\d+)$", cli("demo terrain").out, re.MULTILINE)
    assert int(rank[1]) <= 3  # Of 2,500. Random search would come about twelfth.
    assert Path("ridgewalk-terrain.png").read_bytes().startswith(b"\x89PNG")


def test_the_quickstart_beats_the_defaults_and_a_line(cli):
    out = cli("demo quickstart").out
    default, tuned = map(float, re.findall(r": ([\d.]+)$", out, re.MULTILINE))
    curve, line = map(float, re.search(r"RMSE: ([\d.]+), where a straight line has ([\d.]+)", out).groups())
    assert tuned < 0.85 * default and curve < 0.5 * line


def test_a_password_in_the_wrong_place_is_not_repeated(cli):
    assert "s3cret" not in cli("status host=h password=s3cret", code=2).err
    assert "s3cret" not in cli("fit postgresql://u:s3cret@h/d --y y", code=1).err
