"""Print an optimizer's trial ratio against every other one in some files of runs.

python benchmarks/tuning/score.py runs.jsonl peers.jsonl --each --curves curves.png
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from measure import geometric_mean, interval, trial_ratio

CLEARLY_BEHIND = 0.8
COLOURS = {"ridgewalk": "#0072b2", "optuna-gp": "#d55e00", "optuna-tpe": "#009e73", "optuna-cmaes": "#cc79a7"}


def read(paths):
    """Return the curves by optimizer and problem, the problems by group, and CPU seconds a trial."""
    curves, groups, seconds = defaultdict(lambda: defaultdict(list)), defaultdict(set), defaultdict(list)
    for path in paths:
        for row in map(json.loads, path.read_text().splitlines()):
            curves[row["optimizer"]][row["problem"]].append(row["log_regret"])
            groups[row["group"]].add(row["problem"])
            seconds[row["optimizer"]].append(row["cpu_s"] / len(row["log_regret"]))
    return curves, groups, seconds


def final(curves):
    return np.mean(curves, axis=0)[-1]


def compare(ours, theirs, groups, each):
    both = sorted(ours.keys() & theirs.keys())
    parts = {"all": both} | {group: sorted(names.intersection(both)) for group, names in groups.items()}
    for part, names in (parts | {name: [name] for name in both}).items():
        if not names:
            continue
        ratio = geometric_mean(trial_ratio(ours[name], theirs[name]) for name in names)
        low, high = interval(ours, theirs, names)
        behind = part not in parts and high < CLEARLY_BEHIND
        if each or behind or part in parts:
            print(f"  {part:36} {ratio:.2f} [{low:.2f}, {high:.2f}]{' clearly behind' if behind else ''}")
    wins = sum(final(ours[name]) < final(theirs[name]) for name in both)
    print(f"  lower final regret on {wins} of {len(both)}")


def draw(curves, problems, path):
    import matplotlib.pyplot as plt

    columns = min(len(problems), 4)
    rows = -(-len(problems) // columns)
    figure, grid = plt.subplots(
        rows, columns, figsize=(2.9 * columns, 2.1 * rows + 0.7), layout="constrained"
    )
    for ax, problem in zip(np.ravel(grid), problems, strict=False):
        for optimizer, colour in COLOURS.items():
            if problem in curves.get(optimizer, {}):
                mean = np.mean(curves[optimizer][problem], axis=0)
                ax.plot(np.arange(1, len(mean) + 1), mean, color=colour, label=optimizer)
        ax.set_title(problem, fontsize=10)
        ax.spines[["top", "right"]].set_visible(False)
    for ax in np.ravel(grid)[len(problems) :]:
        ax.remove()
    figure.supxlabel("Trials", fontsize=10)
    figure.supylabel("Mean log10 regret (0 is solved)", fontsize=10)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--ours", default="ridgewalk")
    parser.add_argument("--each", action="store_true", help="print every problem")
    parser.add_argument("--curves", type=Path, help="draw the mean regret curves into this picture")
    args = parser.parse_args()

    curves, groups, seconds = read(args.files)
    ours = curves[args.ours]
    for optimizer, theirs in curves.items():
        seeds = min(map(len, theirs.values()))
        print(f"{optimizer}: {seeds} seeds, {1e3 * np.mean(seconds[optimizer]):.1f} CPU ms a trial")
        if optimizer != args.ours:
            compare(ours, theirs, groups, args.each)
    others = [theirs for optimizer, theirs in curves.items() if optimizer.startswith("optuna")]
    if len(others) > 1:
        print("Each problem's harder Optuna sampler:")
        harder = {
            name: min((peer[name] for peer in others if name in peer), key=lambda c: trial_ratio(runs, c))
            for name, runs in ours.items()
        }
        compare(ours, harder, {}, args.each)
        wins = sum(all(final(ours[name]) < final(peer[name]) for peer in others) for name in ours)
        print(f"Lower final regret than all of them on {wins} of {len(ours)}")
    if args.curves:
        draw(curves, list(ours), args.curves)


if __name__ == "__main__":
    main()
