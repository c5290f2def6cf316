"""What it costs to report a step, beside Optuna's report and should_prune, each on SQLite.

python benchmarks/storage/steps.py
"""

import statistics
import tempfile
import time

import optuna

import ridgewalk as rw

SPACE = {"x": rw.Real(0, 1)}
EARLIER = 5


def curve(step, level):
    """Fall and then rise, as a network that overfits does. The rule must then look far back for the best."""
    return level + 1 / step + step / 400


def ours(path, steps, **options):
    """Return the seconds a step of the whole call, and the CPU's in the loop's first and last tenth."""

    def objective(params):
        marks, level = [], -rw.current_trial().number
        for step in range(1, steps + 1):
            marks.append(time.thread_time())
            rw.should_stop(step, curve(step, level))
        tenth = steps // 10
        ends = [(marks[tenth] - marks[0]) / tenth, (marks[-1] - marks[-1 - tenth]) / tenth]
        return {"value": curve(steps, level), "info": ends}

    study = rw.Study(SPACE, direction="minimize", storage=path)
    stored = []
    study.optimize(
        objective,
        trials=EARLIER + 1,
        progress=False,
        callback=lambda _: stored.append(time.perf_counter()),
        **options,
    )
    last = rw.Study.open(path).trials[-1]
    assert len(last.steps) == steps
    return (stored[-1] - stored[-2]) / steps, *last.info


def asked(path, steps):
    study = rw.Study(SPACE, direction="minimize", storage=path)
    study.optimize(lambda _: (curve(step, 1) for step in range(1, steps + 1)), trials=EARLIER, progress=False)
    trial, began = study.ask(), time.perf_counter()
    for step in range(1, steps + 1):
        study.should_stop(trial, step, curve(step, 0))
    return ((time.perf_counter() - began) / steps,)


def theirs(path, steps):
    study = optuna.create_study(storage=f"sqlite:///{path}", sampler=optuna.samplers.RandomSampler(0))
    scores = {step: curve(step, 1) for step in range(1, steps + 1)}
    study.add_trials([optuna.trial.create_trial(value=1, intermediate_values=scores)] * EARLIER)
    trial, began = study.ask(), time.perf_counter()
    for step in range(1, steps + 1):
        trial.report(curve(step, 0), step)
        trial.should_prune()
    return ((time.perf_counter() - began) / steps,)


CASES = {
    "Optuna, 200 steps": lambda path: theirs(path, 200),
    "ask and study.should_stop, 200 steps": lambda path: asked(path, 200),
    **{
        f"{name}, {steps:,} steps": lambda path, steps=steps, options=options: ours(path, steps, **options)
        for steps in (200, 10_000)
        for name, options in {
            "inline": {},
            "worker": {"trial_timeout": 600},
            "worker, resumable": {"trial_timeout": 600, "resumable": True},
        }.items()
    },
}

if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    times = {name: [] for name in CASES}
    for _ in range(3):
        for name, case in CASES.items():
            with tempfile.TemporaryDirectory() as folder:
                times[name].append(case(f"{folder}/study.db"))
    print("Microseconds a step: in all; of CPU in the loop's first tenth; in its last")
    for name, rows in times.items():
        print(
            f"{name:40}", *(f"{1e6 * statistics.median(column):9.1f}" for column in zip(*rows, strict=True))
        )
