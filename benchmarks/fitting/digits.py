"""Correct digits on NIST's linear regression sets, and of LSM against the textbook formula in mpmath.

python benchmarks/fitting/digits.py FOLDER    # FOLDER holds certified.json
"""

import argparse
import json
import warnings
from pathlib import Path

import mpmath
import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import ridgewalk as rw


def digits(found, certified):
    """NIST's log relative error of the worst entry; absolute where the certified value is zero."""
    exact = [mpmath.mpf(value) for value in certified]
    worst = max(abs(mpmath.mpf(float(a)) - b) / (abs(b) or 1) for a, b in zip(found, exact, strict=True))
    return float(np.clip(-mpmath.log10(worst + 1e-99), 0, 15))


def nist_row(case):
    X, y = np.array(case["x"], dtype=float), np.array(case["y"], dtype=float)
    first = 0 if case["intercept"] else 1
    degree = case["degree"] or 1
    model = rw.BasisRegressor(
        rw.Polynomial(degree) if degree > 1 else None, fit_intercept=case["intercept"]
    ).fit(X, y)
    A = np.hstack([np.ones((len(X), 1)), *(X**k for k in range(1, degree + 1))])[:, first:]
    if X.shape[1] == 1 and case["intercept"]:
        numpy = np.polyfit(X[:, 0], y, degree)[::-1]
    else:
        numpy = np.linalg.lstsq(A, y)[0]
    line = LinearRegression(fit_intercept=case["intercept"]).fit(A[:, 1 - first :], y)
    return [
        digits(np.append(model.intercept_, model.coef_)[first:], case["coef"]),
        digits(np.append(model.intercept_stderr_, model.stderr_)[first:], case["stderr"]),
        digits(numpy, case["coef"]),
        digits(sm.OLS(y, A).fit(method="qr").params, case["coef"]),
        digits(np.append(line.intercept_, line.coef_)[first:], case["coef"]),
        digits(np.linalg.inv(A.T @ A) @ A.T @ y, case["coef"]),
    ]


def lsm_error(x, y, degree, penalty):
    A = mpmath.matrix([[mpmath.mpf(value) ** k for k in range(degree + 1)] for value in x])
    exact = (A.T * A + penalty * mpmath.eye(degree + 1)) ** -1 * A.T * mpmath.matrix(y)
    model = rw.LSM("poly" if degree > 1 else None, l2=penalty > 0, l2_lambda=penalty).fit(x, y)
    return float(max(abs(a / b - 1) for a, b in zip(model.w.tolist(), exact, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    cases = json.loads((parser.parse_args().folder / "certified.json").read_text())
    warnings.simplefilter("ignore")
    mpmath.mp.dps = 80
    heads = ["coef", "stderr", "NumPy", "statsmodels", "sklearn", "textbook"]
    print(f"{'':10}" + "".join(f"{head:>12}" for head in heads))
    rows = {name: nist_row(case) for name, case in cases.items()}
    for name, row in {**rows, "worst": np.min(list(rows.values()), axis=0)}.items():
        print(f"{name:10}" + "".join(f"{value:12.1f}" for value in row))

    print("\nLSM on the sine demonstration: worst relative error of any weight over 20 draws")
    draws = [np.random.default_rng(seed) for seed in range(20)]
    samples = [(x := rng.uniform(-10, 10, 50), np.sin(x) + rng.normal(0, 0.4, 50)) for rng in draws]
    for degree, penalty in [(1, 0), (10, 0), (10, 0.01), (10, 0.1), (10, 1)]:
        print(
            f"degree {degree:2}, λ = {penalty:<5} {max(lsm_error(*s, degree, penalty) for s in samples):.1e}"
        )


if __name__ == "__main__":
    main()
