"""AutoRegressor on tables of many inputs, beside a Gaussian process, mgcv and two tree ensembles.

python benchmarks/fitting/uci.py FOLDER

FOLDER holds NAME.csv.gz for each table, with the target last, and peers.json, which maps each name to every
peer's RMSE over the same three folds.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sklearn.model_selection import KFold

import ridgewalk as rw

APART = "machine"  # Two of its rows lie a thousand ranges away in one input, and could decide the mean.


def measure(X, y):
    """Return the RMSE, the coverage of 95% intervals in the worst third of the predictions, and loo_rmse_."""
    predicted, low, high, expected = np.empty((4, len(y)))
    for train, test in KFold(3, shuffle=True, random_state=0).split(X):
        model = rw.AutoRegressor().fit(X[train], y[train])
        predicted[test], (low[test], high[test]) = model.predict(X[test]), model.predict_interval(X[test])
        expected[test] = model.loo_rmse_
    thirds = np.array_split(((low <= y) & (y <= high))[predicted.argsort()], 3)
    return np.sqrt(np.mean((predicted - y) ** 2)), min(map(np.mean, thirds)), np.sqrt(np.mean(expected**2))


def main(folder):
    figures = {}
    for name, peers in json.loads((folder / "peers.json").read_text()).items():
        table = np.loadtxt(folder / f"{name}.csv.gz", delimiter=",")
        rmse, coverage, expected = measure(table[:, :-1], table[:, -1])
        figures[name] = rmse / min(peers.values()), coverage, expected / rmse
        print(f"{name:12} over {min(peers, key=peers.get):6}{figures[name][0]:.3f}", end="  ")
        print(f"coverage {coverage:.2f}  loo_rmse_ over RMSE {expected / rmse:.2f}")
    ratios, coverages, loo = np.transpose([own for name, own in figures.items() if name != APART])
    print(f"mean {gmean(ratios):.3f}  worst {ratios.max():.3f}  coverage {coverages.mean():.3f}", end="  ")
    print(f"loo {gmean(loo):.3f}  {time.process_time():.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
