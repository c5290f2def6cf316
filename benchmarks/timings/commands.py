"""Each command as a whole process, beside the script of peers.py that it replaces.

A child starts with its parent's peak memory, so this module imports nothing large.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from timings.measure import Case, Job, Peak

OURS = [sys.executable, "-m", "ridgewalk"]
PEER = [sys.executable, "-P", str(Path(__file__).with_name("peers.py").absolute())]
PROGRAM = ["awk", "BEGIN { print (ARGV[1] - 1) ^ 2 + sin(ARGV[2]) + ARGV[3] * ARGV[4] / 9 }"]
SIX_TRIALS = "import ridgewalk as rw; rw.minimize(lambda p: p['x'] ** 2, {'x': rw.Real(-1, 1)}, trials=6)"


def _run(command):
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read().decode()}")
    return Peak(usage.ru_maxrss / 1024)


def _restore(study, files, seed=None):
    for path in Path().glob(f"{study}*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path, content in files.items():
        path.write_bytes(content)


def _job(command, study):
    """Return a job whose every run starts from the study as it is now. The last run's is kept."""
    files = {path: path.read_bytes() for path in Path().glob(f"{study}*") if path.is_file()}
    return Job(lambda _: _run(command), partial(_restore, study, files))


def _case(name, size, ours, peer="", script="", more=((), ())):
    peers = {peer: _job([*PEER, *script.split(), *more[1]], "peer.db")} if peer else {}
    job = _job([*OURS, *ours.split(), *more[0]], "ours.db")
    return Case(f"`ridgewalk {name}`", size, job, peers, needed=name in ("add", "ask -n 5", "fit --degree 3"))


def _start_afresh(rows):
    _restore("*.db", {})
    _run([*PEER, "table", str(rows)])


def _starting():
    python = [sys.executable, "-c"]
    ours, theirs = (partial(_run, [*python, f"import {name}"]) for name in ("ridgewalk", "optuna"))
    yield Case("`import ridgewalk`", "", ours, {"import optuna": theirs})
    peers = {"GPSampler": partial(_run, [*PEER, "first_proposal"])}
    yield Case(
        "From Python's start to a model's first proposal", "", partial(_run, [*python, SIX_TRIALS]), peers
    )
    peers = {"optuna --help": partial(_run, [*python, "import optuna.cli; optuna.cli.main()", "--help"])}
    yield Case("`ridgewalk --help`", "", partial(_run, [*OURS, "--help"]), peers)


def _fitting():
    for rows in (100, 10_000, 100_000):
        _start_afresh(rows)
        yield _case(
            "fit", f"{rows:,} rows", "fit table.csv --y y", "GridSearchCV, splines", "choose table.csv"
        )
    for rows in (100, 100_000, 1_000_000):
        _start_afresh(rows)
        size, peer = f"{rows:,} rows", "pandas, LinearRegression"
        fit = "fit table.csv --y y --degree 3 --save m.json"
        yield _case("fit --degree 3", size, fit, peer, "fit table.csv m.pkl")
        yield _case("predict", size, "predict m.json table.csv", peer, "predict m.pkl table.csv")


def _tuning():
    goal = "--space space.toml --minimize --seed 0"
    for trials in (10, 30, 300):
        _restore("*.db", {})
        ours = f"tune space.toml --minimize --seed 0 --trials {trials} --study ours.db --"
        more = [*PROGRAM, "{a}", "{b}", "{c}", "{d}"], PROGRAM
        yield _case("tune", f"{trials} trials", ours, "Optuna", f"tune peer.db {trials}", more)
    for rows in (20, 100, 1_000):
        _start_afresh(rows)
        size = f"{rows:,} trials"
        yield _case("add", size, f"add ours.db table.csv {goal}", "Optuna", "add peer.db table.csv")
        yield _case("ask -n 5", size, "ask ours.db -n 5", "Optuna", "ask peer.db")
        yield _case("tell", size, f"tell ours.db {rows} 1.5", "Optuna", f"tell peer.db {rows}")
        for name in ("status", "export", "report"):
            yield _case(name, size, f"{name} ours.db", "Optuna", f"{name} peer.db")


def cases():
    # An installed package has its bytecode, as the peers do. A checkout may not.
    compileall.compile_dir(Path(find_spec("ridgewalk").origin).parent, quiet=1)
    Path("space.toml").write_text("".join(f"{name} = {{ low = -3.0, high = 3.0 }}\n" for name in "abcd"))
    yield from _starting()
    yield from _fitting()
    yield from _tuning()
    for name in ("quickstart", "sine", "terrain"):
        yield _case("demo", name, f"demo {name}")
