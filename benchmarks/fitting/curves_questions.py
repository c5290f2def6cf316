"""How often the 95% interval of each question holds the truth, and how long fits and questions take.

python benchmarks/fitting/curves_questions.py coverage [--repeats 1000] [--only TEXT] [--seed 0]
python benchmarks/fitting/curves_questions.py speed

The true slope, area and peak come from mpmath. A refusal counts as a miss.
"""

import argparse
import time
import warnings

import mpmath
import numpy as np

import ridgewalk as rw


def pulse(x, lib=np):
    return 3 * (lib.exp(-0.25 * x) - lib.exp(-0.9 * x))


def parabola(x, lib=np):
    return 1 + 0.9 * x - 0.11 * x**2


def bump(x, lib=np):
    return 0.5 + 2 * lib.exp(-0.5 * ((x - 4) / 1.5) ** 2)


def step(x, lib=np):
    return 3 / (1 + lib.exp(-0.8 * (x - 6)))


PULSE = "a * (exp(-k * x) - exp(-m * x))"
# The estimator, the truth, the rows, the noise, how the noise is given, and the share of the repeats.
CASES = {
    "formula, 12 rows": (rw.CurveRegressor(PULSE, start={"k": 0.2, "m": 1}), pulse, 12, 0.03, "", 1),
    "formula, yerr": (rw.CurveRegressor(PULSE, start={"k": 0.2, "m": 1}), pulse, 30, 0.05, "yerr", 1),
    "gaussian, no start": (rw.CurveRegressor("gaussian"), bump, 40, 0.1, "", 1),
    "gaussian, log": (
        rw.CurveRegressor("gaussian", start={"center": 5, "sigma": 2}, transform="log"),
        bump, 40, 0.05, "log", 1,
    ),
    "parabola, 10 rows": (rw.BasisRegressor(rw.Polynomial(2)), parabola, 10, 0.1, "", 1),
    "spline": (rw.BasisRegressor(rw.Spline(20), alpha="auto"), bump, 100, 0.1, "", 1),
    "monotone spline": (
        rw.BasisRegressor(rw.Spline(12, monotone="increasing"), alpha="auto"), step, 60, 0.1, "", 1,
    ),
    "auto, parabola": (rw.AutoRegressor(), parabola, 60, 0.1, "", 0.4),
    "auto, pulse": (rw.AutoRegressor(), pulse, 60, 0.05, "", 0.4),
}  # fmt: skip


def holds(ask, truth):
    try:
        _, low, high = ask()
    except ValueError:
        return False
    return bool(np.all((low <= truth) & (truth <= high)))


def trial(model, curve, rows, noise, kind, rng):
    def measure(x, count=1):
        errors = rng.normal(0, noise / count**0.5, np.shape(x))
        return curve(x) * np.exp(errors) if kind == "log" else curve(x) + errors

    def exact(x):
        return curve(x, mpmath)

    x = np.linspace(0, 10, rows)
    model.fit(x[:, None], measure(x), yerr=noise if kind == "yerr" else None)
    unknown, place, replicates = rng.uniform(5.2, 6.8), rng.uniform(1, 9), int(rng.choice([1, 3]))
    reading, limits = measure(unknown, replicates), (rng.uniform(0, 4), rng.uniform(6, 10))
    within = None if curve is step else (4.2, 9)
    top = curve is step or mpmath.findroot(lambda x: mpmath.diff(exact, x), x[curve(x).argmax()])
    return [
        holds(lambda: model.inverse(reading, replicates=replicates, within=within), unknown),
        holds(lambda: model.derivative([[place]]), float(mpmath.diff(exact, place))),
        holds(lambda: model.integral(*limits), float(mpmath.quad(exact, limits, method="gauss-legendre"))),
        np.nan if curve is step else holds(model.peak, float(top)),
    ]


def coverage(arguments):
    print("| Model | Repeats | `inverse` | `derivative` | `integral` | `peak` |")
    for number, (name, (*case, share)) in enumerate(CASES.items()):
        if arguments.only in name:
            rng, repeats = np.random.default_rng([arguments.seed, number]), int(share * arguments.repeats)
            shares = np.mean([trial(*case, rng) for _ in range(repeats)], axis=0)
            print(f"| {name} | {repeats:,} | {' | '.join(f'{s:.1%}' for s in shares)} |", flush=True)


def speed(arguments):
    rng = np.random.default_rng(arguments.seed)
    for rows in 100, 10_000, 1_000_000:
        x = rng.uniform(0, 10, rows)
        X, y, model = x[:, None], bump(x) + rng.normal(0, 0.1, rows), rw.CurveRegressor("gaussian")
        calls = {
            "fit": (model.fit, X, y),
            "with start": (rw.CurveRegressor("gaussian", start={"center": 5, "sigma": 2}).fit, X, y),
            "robust": (rw.CurveRegressor("gaussian", robust=True).fit, X, y),
            "inverse": (lambda y, model=model: model.inverse(y, within=(4, 10), strict=False), y),
            "derivative": (model.derivative, X),
            "integral": (model.integral, 0, 10),
            "peak": (model.peak,),
        }
        for name, (call, *given) in calls.items():
            began = time.process_time()
            call(*given)
            print(f"{rows:>9,} rows  {name:11} {time.process_time() - began:.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "speed"])
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--only", default="")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[arguments.part](arguments)
