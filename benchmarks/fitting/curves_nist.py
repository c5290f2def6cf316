"""NIST's 27 certified nonlinear problems: correct digits with no start and in other units, and the time.

python benchmarks/fitting/curves_nist.py nonlinear.json [cold] [units] [functions] [lmfit]
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import ridgewalk as rw

# These hold a number with units, a period of 12 or a range of 1 in y, and so take only some changes of unit.
X_HAS_A_UNIT, Y_HAS_A_UNIT = {"ENSO"}, {"Roszman1"}


def table(case, x_unit=1.0, y_unit=1.0):
    y = np.log(case["y"]) if case["log_y"] else np.array(case["y"])
    return pd.DataFrame(np.array(case["x"]) * x_unit, columns=case["inputs"]), y * y_unit


def names(case):
    return [f"b{k + 1}" for k in range(len(case["coef"]))]


def function(case):
    """The formula as Python, in the form that curve_fit takes."""
    inputs = ", ".join(case["inputs"])
    scope = dict(vars(np))
    exec(f"def f(X, {', '.join(names(case))}):\n    {inputs} = X\n    return {case['formula']}", scope)
    return scope["f"]


def opaque(case):
    """The same, but impossible to trace."""
    f, arguments = function(case), ", ".join(names(case))
    return eval(f"lambda X, {arguments}: f(X.astype(float), {arguments})", {"f": f})


def digits(found, certified):
    """The correct digits of the worst entry, up to signs and the order of like terms."""
    found, certified = (np.sort(np.abs(np.array(each, dtype=float))) for each in (found, certified))
    return float(min(-np.log10(np.abs(found / certified - 1).max() + 1e-99), 11))


def reached(squares, case, y_unit=1.0):
    # Lanczos1's certified sum, 1e-25, is itself rounding.
    return squares / y_unit**2 <= float(case["rss"]) * (1 + 1e-8) + 1e-24


def timed(call, repeats=1):
    spent = []
    for _ in range(repeats):
        began = time.process_time()
        result = call()
        spent.append(time.process_time() - began)
    return result, min(spent)


def fitted(model, X, y, repeats=1, **options):
    fit, spent = timed(lambda: rw.CurveRegressor(model, **options).fit(X, y), repeats)
    return fit, fit.sigma_**2 * fit.dof_, spent


def cold(cases, model=lambda case: case["formula"]):
    rows = {}
    for name, case in cases.items():
        fit, squares, spent = fitted(model(case), *table(case))
        correct = digits(fit.coef_, case["coef"]), digits(fit.stderr_, case["stderr"])
        rows[name] = reached(squares, case), *correct, spent
    frame = pd.DataFrame(rows.values(), rows.keys(), ["reached", "coefficients", "errors", "seconds"])
    print(frame.round(3).to_string())
    seconds = frame.seconds
    print(f"reached {frame.reached.sum()}; median {seconds.median():.3f} s, worst {seconds.max():.3f} s")


def functions(cases):
    for model in function, opaque:
        print(model.__name__)
        cold(cases, model)


def units(cases):
    """Powers of ten of the unit pass into the coefficients, so their relative errors are compared."""
    tried, missed, worst = 0, [], 11
    for name, case in cases.items():
        for x_unit in [1.0] if name in X_HAS_A_UNIT else [1e-6, 1e6]:
            for y_unit in [1.0] if name in Y_HAS_A_UNIT else [1e-6, 1e6]:
                X, y = table(case, x_unit, y_unit)
                fit, squares, _ = fitted(case["formula"], X, y)
                truth = function(case)(np.squeeze(np.array(case["x"]).T), *map(float, case["coef"])) * y_unit
                worst = min(worst, -np.log10(np.abs(fit.predict(X) - truth).max() / np.abs(truth).max()))
                tried += 1
                missed += [] if reached(squares, case, y_unit) else [(name, x_unit, y_unit)]
    print(
        f"{tried - len(missed)} of {tried} reached; the worst curve has {worst:.1f} digits; missed {missed}"
    )


def lmfit(cases):
    import lmfit

    for key in "start2", "start1":
        rows = {}
        for name, case in cases.items():
            (X, y), start = table(case), dict(zip(names(case), case[key], strict=True))
            x, peer = np.squeeze(X.to_numpy().T), lmfit.Model(function(case))
            X = X if len(case["inputs"]) > 1 else X.to_numpy()
            _, squares, ours = fitted(case["formula"], X, y, 3, start=start)
            try:
                result, theirs = timed(lambda: peer.fit(y, X=x, **start), 3)  # noqa: B023
                solved = result.chisqr <= float(case["rss"]) * (1 + 1e-4) + 1e-20
            except ValueError:
                solved, theirs = False, np.nan
            rows[name] = reached(squares, case), solved, 1e3 * ours, 1e3 * theirs, ours / theirs
        frame = pd.DataFrame(rows.values(), rows.keys(), ["ours", "lmfit", "our ms", "its ms", "ratio"])
        ratio = frame.ratio[frame.lmfit]
        print(frame.round(2).to_string())
        print(
            f"{key}: solved {frame.ours.sum()} against {frame.lmfit.sum()}; where lmfit solves it, our time "
            f"over its has median {ratio.median():.2f}, worst {ratio.max():.2f}, "
            f"and is above 1 on {(ratio > 1).sum()}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("parts", nargs="*", default=["cold", "units", "functions", "lmfit"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    rw.CurveRegressor("power").fit([[1], [2], [3]], [1, 4, 9])  # Loads the libraries.
    for part in arguments.parts:
        globals()[part](json.loads(arguments.file.read_text()))
