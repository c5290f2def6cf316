"""Each command as a whole process, beside the script of peers.py that it replaces.

A child starts with its parent's peak memory, so this module imports nothing large.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from timings.measure import WITHOUT, Case, Job, Peak

OURS = [sys.executable, "-m", "ridgewalk"]
PEER = [sys.executable, "-P", str(Path(__file__).with_name("peers.py").absolute())]
PROGRAM = ["awk", "BEGIN { print (ARGV[1] - 1) ^ 2 + sin(ARGV[2]) + ARGV[3] * ARGV[4] / 9 }"]
SIX_TRIALS = "import ridgewalk as rw; rw.minimize(lambda p: p['x'] ** 2, {'x': rw.Real(-1, 1)}, trials=6)"
STUDY = "--space space.toml --minimize --seed 0"
FORMULA = "p*exp(-k*a)+q"


def _ours(text, *more):
    return (*OURS, *text.split(), *more)


def _peer(text, *more):
    return (*PEER, *text.split(), *more)


def _run(command, folder):
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read().decode()}")
    return Peak(usage.ru_maxrss / 1024)


def _copy(folder):
    return shutil.copytree(folder, tempfile.mkdtemp(dir="."), dirs_exist_ok=True)


@cache
def _after(*commands):
    """Return a folder with the files that these commands leave."""
    if commands:
        _run(commands[-1], folder := _copy(_after(*commands[:-1])))
        return folder
    folder = Path(tempfile.mkdtemp(dir="."))
    (folder / "space.toml").write_text("".join(f"{name} = {{ low = -3.0, high = 3.0 }}\n" for name in "abcd"))
    return folder


def _job(*commands):
    """Return the job of the last command. Each run starts from the files that the others leave."""
    return Job(partial(_run, commands[-1]), lambda _: _copy(_after(*commands[:-1])))


def _case(name, size, ours, peer="", theirs=()):
    # Each run is a new process, so there is nothing to warm up.
    return Case(name, size, _job(*ours), {peer: _job(*theirs)} if peer else {}, long=True)


def _starting():
    python = sys.executable, "-c"
    ours, theirs = ([(*python, f"import {name}")] for name in ("ridgewalk", "optuna"))
    yield _case("`import ridgewalk`", "", ours, "import optuna", theirs)
    name = "From Python's start to a model's first proposal"
    yield _case(name, "", [(*python, SIX_TRIALS)], "GPSampler", [_peer("first_proposal")])


def _fitting(rows):
    size, table = f"{rows:,} rows", _peer(f"table {rows}")
    ours, theirs = [table, _ours("fit table.csv --y y")], [table, _peer("choose table.csv")]
    yield _case("`ridgewalk fit`", size, ours, "GridSearchCV, splines", theirs)
    ours = [table, _ours("fit table.csv --y y --degree 3 --save m.json"), _ours("predict m.json table.csv")]
    theirs = [table, _peer("fit table.csv m.pkl"), _peer("predict m.pkl table.csv")]
    yield _case("`ridgewalk fit --degree 3`", size, ours[:2], "pandas, LinearRegression", theirs[:2])
    yield _case("`ridgewalk predict`", size, ours, "pandas, LinearRegression", theirs)
    table, robust = _peer(f"decay {rows}"), _ours("fit table.csv --y decay --degree 3 --log-y --robust")
    yield _case("`ridgewalk fit --log-y --robust`", size, [table, robust])
    ours = [table, _ours(f"fit table.csv --y decay --model {FORMULA} --save m.json")]
    yield _case("`ridgewalk fit --model`", size, ours, "pandas, curve_fit", [table, _peer("curve table.csv")])
    yield _case("`ridgewalk predict --inverse`", size, [*ours, _ours("predict m.json table.csv --inverse")])


def _tuning(trials):
    def tune(options):
        return [
            _ours(f"tune space.toml {options} --seed 0 --study s.db --", *PROGRAM, "{a}", "{b}", "{c}", "{d}")
        ]

    size, plain = f"{trials} trials", f"--minimize --trials {trials}"
    yield _case("`ridgewalk tune`", size, tune(plain), "Optuna", [_peer(f"tune s.db {trials}", *PROGRAM)])
    ours = tune(f"{plain} --cost seconds --budget 1000 --constraint a+b<=1")
    yield _case("`ridgewalk tune --cost --constraint`", size, ours, WITHOUT, tune(plain))


def _planning(rows):
    size, table = f"{rows:,} trials", _peer(f"table {rows}")
    ours, theirs = [table, _ours(f"add s.db table.csv {STUDY}")], [table, _peer("add s.db table.csv")]
    yield _case("`ridgewalk add`", size, ours, "Optuna", theirs)
    ask = _ours("ask s.db -n 8")
    yield _case("`ridgewalk ask -n 8`", size, [*ours, ask], "Optuna", [*theirs, _peer("ask s.db")])
    for name in ("status", "export", "report"):
        command = f"{name} s.db"
        yield _case(f"`ridgewalk {name}`", size, [*ours, _ours(command)], "Optuna", [*theirs, _peer(command)])
    yield _case("`ridgewalk predict`, a study", size, [*ours, _ours("predict s.db table.csv")])
    plate = (*ask, "--constraint", "a + b + c == 1", "--same", "d", "--replicates", "2")
    yield _case("`ridgewalk ask`, a plate of blends", size, [*ours, plate], WITHOUT, [*ours, ask])
    for option, count in (("--related", 1_000), ("--candidates", 1_000_000)):
        commands = [*ours, _peer(f"table {count} value"), (*ask, option, "table.csv")]
        yield _case(f"`ridgewalk ask {option}`", f"{size}, {count:,} rows", commands, WITHOUT, [*ours, ask])


def cases():
    # An installed package has its bytecode, as the peers do. A checkout may not.
    compileall.compile_dir(Path(find_spec("ridgewalk").origin).parent, quiet=1)
    yield from _starting()
    for rows in (100, 100_000):
        yield from _fitting(rows)
    for trials in (30, 300):
        yield from _tuning(trials)
    for rows in (100, 1_000):
        yield from _planning(rows)
