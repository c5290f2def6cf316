"""How busy 8 workers are on trials that sleep for a second, from the call of optimize to its return.

python benchmarks/storage/workers.py
"""

import tempfile
import time

import ridgewalk as rw

WORKERS = 8
SPACE = {f"x{index}": rw.Real(0, 1) for index in range(5)}


def objective(params):
    began = time.time()
    time.sleep(1)
    return {"value": sum((x - 0.3) ** 2 for x in params.values()), "info": [began, time.time()]}


def main():
    print("storage  trials  busy over the whole call  from the first trial's start to the last one's end")
    with tempfile.TemporaryDirectory() as folder:
        for name, trials in (("memory", 80), ("SQLite", 80), ("SQLite", 240)):
            storage = None if name == "memory" else f"{folder}/{trials}.db"
            study = rw.Study(SPACE, direction="minimize", seed=0, storage=storage)
            began = time.perf_counter()
            study.optimize(objective, trials=trials, workers=WORKERS, progress=False)
            whole = time.perf_counter() - began
            starts, ends = zip(*(trial.info for trial in study.trials), strict=True)
            ideal = trials / WORKERS
            print(
                f"{name:8} {trials:6} {ideal / whole:25.1%} {ideal / (max(ends) - min(starts)):10.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
