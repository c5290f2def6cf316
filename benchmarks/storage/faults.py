"""Kill a study at random moments, and start many processes on one at once, on SQLite and on PostgreSQL.

python benchmarks/storage/faults.py
"""

import argparse
import json
import multiprocessing
import os
import random
import tempfile
import time
import warnings
from pathlib import Path

import postgres

import ridgewalk as rw

SPACE = {"x": rw.Real(-2, 3), "y": rw.Real(1e-3, 10, log=True), "kind": ["a", "b", None]}
# Small enough that processes which did not see each other would soon repeat a setting.
GRID = {"i": rw.Int(0, 24), "j": rw.Int(0, 24)}

# Forked from a process that has done the imports, so that kills land in Ridgewalk's own work.
context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(
    ["ridgewalk.study", "ridgewalk.search", "ridgewalk.storage.opening", "psycopg"]
)


def objective(params):
    time.sleep(0.005)
    return (params["x"] - 0.7) ** 2 + abs(params["y"] - 0.2) + (params["kind"] == "b")


def _run_until_killed(storage, log, began):
    descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)

    def acknowledge(trial):
        os.write(descriptor, f"{json.dumps([trial.number, trial.params, trial.value])}\n".encode())

    began.send(None)
    rw.minimize(objective, SPACE, trials=10**6, seed=1, storage=storage, callback=acknowledge)


def kills(storage, count, folder, longest=0.4):
    """Kill `count` runs of one study, finish it, and compare it with an unbroken one."""
    log, rng = Path(folder) / "acknowledged.jsonl", random.Random(0)
    log.write_text("")
    died_otherwise = 0
    for kill in range(count):
        hear, tell = context.Pipe()
        process = context.Process(target=_run_until_killed, args=(storage, log, tell))
        process.start()
        hear.recv()
        # Every third run gets to a result first, as a trial that is killed four times is given up.
        size = log.stat().st_size
        while kill % 3 == 2 and log.stat().st_size == size and process.is_alive():
            time.sleep(0.01)
        time.sleep(rng.uniform(0, longest))
        process.kill()
        process.join()
        died_otherwise += process.exitcode != -9
    study = rw.Study(SPACE, direction="minimize", seed=1, storage=storage)
    stored = [[trial.number, trial.params, trial.value] for trial in study.trials]
    acknowledged = [json.loads(line) for line in log.read_text().splitlines()]
    total = sum(trial.state == "complete" for trial in study.trials) + 5
    study.optimize(objective, trials=total)
    complete = [(trial.params, trial.value) for trial in study.trials if trial.state == "complete"]
    unbroken = rw.minimize(objective, SPACE, trials=total, seed=1)
    return {
        "kills": count,
        "acknowledged": len(acknowledged),
        "missing": sum(result not in stored[result[0] : result[0] + 1] for result in acknowledged),
        "errors": died_otherwise,
        "lost and retried": sum(trial.retry_of is not None for trial in study.trials),
        "left running": sum(trial.state == "running" for trial in study.trials),
        "equals unbroken": complete == [(trial.params, trial.value) for trial in unbroken.trials],
    }


def _work(storage, total, log, barrier):
    def bowl(params):
        with open(log, "a") as file:
            file.write(f"{os.getpid()} {params['i']} {params['j']}\n")
        time.sleep(0.05)
        return (params["i"] - 7) ** 2 + (params["j"] - 16) ** 2

    warnings.filterwarnings("ignore", "No trials are left")
    barrier.wait()
    rw.minimize(bowl, GRID, trials=total, seed=0, storage=storage)


def _read_while_running(storage, processes):
    """Open and read the study over and over, and count the reads that found it whole."""
    reads = seen = 0
    while any(process.is_alive() for process in processes):
        time.sleep(0.05)
        try:
            trials = rw.Study.open(storage).trials
        except rw.StorageError as error:
            if not reads and ("does not exist" in str(error) or "no study yet" in str(error)):
                continue
            raise
        if len(trials) < seen or any(trial.state not in ("running", "complete") for trial in trials):
            raise RuntimeError(f"A reader saw {trials}")
        reads, seen = reads + 1, len(trials)
    return reads


def crowd(storage, count, total, folder):
    """Start `count` processes together on a new database, while this one reads."""
    log, barrier = Path(folder) / "calls.txt", context.Barrier(count)
    log.write_text("")
    processes = [context.Process(target=_work, args=(storage, total, log, barrier)) for _ in range(count)]
    for process in processes:
        process.start()
    try:
        reads = _read_while_running(storage, processes)
    finally:
        for process in processes:
            process.join()
    calls = [line.split(maxsplit=1) for line in log.read_text().splitlines()]
    return {
        "processes": count,
        "that ran trials": len({pid for pid, _ in calls}),
        "calls": len(calls),
        "complete": sum(trial.state == "complete" for trial in rw.Study.open(storage).trials),
        "repeats": len(calls) - len({setting for _, setting in calls}),
        "errors": sum(process.exitcode != 0 for process in processes),
        "reads": reads,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--processes", type=int, default=16)
    parser.add_argument("--trials", type=int, default=400)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, postgres.Server() as server:
        storages = {
            "SQLite": (f"{folder}/kills.db", f"{folder}/crowd.db"),
            "PostgreSQL": (server.new_url(), server.new_url()),
        }
        for name, (first, second) in storages.items():
            print(name, kills(first, options.kills, folder), flush=True)
            print(name, crowd(second, options.processes, options.trials, folder), flush=True)


if __name__ == "__main__":
    main()
