"""Time each command as a whole process, with its peak memory, beside the script that it replaces.

    python benchmarks/cli/commands.py [help] [fit] [auto] [tune] [bench] [demo]

Each row gives the least CPU time of up to three interleaved runs (one, if it takes seconds), child processes
included. It needs Linux.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

REPEATS, ENOUGH_SECONDS = 3, 5
OURS = [sys.executable, "-m", "ridgewalk"]
PEER = [sys.executable, str(Path(__file__).with_name("peers.py").absolute())]
PROGRAM = ["awk", "BEGIN { print (ARGV[1] - 1) ^ 2 + sin(ARGV[2]) + ARGV[3] * ARGV[4] / 9 }"]
# A child starts with its parent's peak memory, so even the data are made in another process.
TABLE = """
import sys, numpy as np, pandas as pd
rng = np.random.default_rng(int(sys.argv[1]))
t = pd.DataFrame(rng.uniform(-3, 3, (int(sys.argv[1]), 4)), columns=[*"abcd"])
t["y"] = (t.a - 1) ** 2 + np.sin(2 * t.b) + t.c / 2 + rng.normal(0, 0.3, len(t))
t.round(5).to_csv("table.csv", index=False)
"""


def write_table(rows):
    subprocess.run([sys.executable, "-c", TABLE, str(rows)], check=True)


def cost(command):
    """Return the CPU seconds and the peak megabytes of one run."""
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def compare(label, size, ours, peer=None, more=((), ())):
    """Print one row. Every run starts from the same studies, and the last one's are kept."""
    commands = [[*OURS, *ours.split(), *more[0]], *([[*PEER, *peer.split(), *more[1]]] if peer else [])]
    before = {path: path.read_bytes() for path in Path().glob("*.db*") if path.is_file()}
    runs = []
    while len(runs) < REPEATS and sum(seconds for run in runs for seconds, _ in run) < ENOUGH_SECONDS:
        for path in Path().glob("*.db*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for path, content in before.items():
            path.write_bytes(content)
        runs.append([cost(command) for command in commands])
    (seconds, memory), *others = (min(side) for side in zip(*runs, strict=True))
    beside = [f"{s:.2f} | {m:.0f} | {s / seconds:.1f}" for s, m in others] or [" | | "]
    print(f"| `{label}` | {size} | {seconds:.2f} | {memory:.0f} | {beside[0]} |", flush=True)


def forget_studies():
    for path in Path().glob("*.db"):
        path.unlink()


def start():
    compare("--help", "", "--help")


def fit():
    for rows in (100, 100_000, 1_000_000):
        write_table(rows)
        size = f"{rows:,} rows"
        compare("fit --degree 3", size, "fit table.csv --y y --degree 3 --save m.json", "fit table.csv m.pkl")
        compare("predict", size, "predict m.json table.csv", "predict m.pkl table.csv")


def auto():
    for rows in (100, 10_000, 100_000):
        write_table(rows)
        compare("fit", f"{rows:,} rows", "fit table.csv --y y", "choose table.csv")


def tune():
    for trials in (10, 50, 500):
        forget_studies()
        ours = f"tune space.toml --minimize --seed 0 --trials {trials} --study ours.db --"
        more = [*PROGRAM, "{a}", "{b}", "{c}", "{d}"], PROGRAM
        compare("tune", f"{trials} trials", ours, f"tune peer.db {trials}", more)


def bench():
    for rows in (20, 300, 3_000):
        forget_studies()
        write_table(rows)
        size = f"{rows:,} trials"
        create = "add ours.db table.csv --space space.toml --minimize --seed 0"
        compare("add", size, create, "add peer.db table.csv")
        compare("ask -n 5", size, "ask ours.db -n 5", "ask peer.db")
        compare("tell", size, f"tell ours.db {rows} 1.5", f"tell peer.db {rows}")
        compare("status", size, "status ours.db", "status peer.db")
        compare("export", size, "export ours.db", "export peer.db")
        compare("report", size, "report ours.db")


def demo():
    for name in ("quickstart", "sine", "terrain"):
        compare(f"demo {name}", "", f"demo {name}")


def main(chosen):
    # An installed package has its bytecode, as the peers do. A checkout may not.
    compileall.compile_dir(Path(find_spec("ridgewalk").origin).parent, quiet=1)
    groups = {"help": start, "fit": fit, "auto": auto, "tune": tune, "bench": bench, "demo": demo}
    print("| Command | Input | CPU s | MB | Peer's CPU s | Peer's MB | Times faster |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("space.toml").write_text("".join(f"{name} = {{ low = -3.0, high = 3.0 }}\n" for name in "abcd"))
        for name in chosen or groups:
            groups[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
