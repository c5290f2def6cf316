"""The sets of problems. Ideas are tried on `practice` and the yardstick; `reserved` only confirms them."""

import json
from dataclasses import replace

from live_tables import live_table
from problems import bbob, mixed, published_table, recorded_table, screen, terrain, wide


def yardstick(folder):
    spec = json.loads((folder / "suite.json").read_text())
    yield from (recorded_table(folder / "tables", name) for name in spec["tables"])
    yield from (bbob(*args) for args in spec["bbob"])
    yield from (terrain(seed) for seed in spec["terrain"])


def practice():
    yield from (published_table("HPOBench", name) for name in ("blood_transfusion", "credit_g", "vehicle"))
    yield published_table("HPOLib", "parkinsons_telemonitoring")
    yield published_table("NASBench201", "cifar100")
    live = (
        ("svm", "digits"),
        ("svr", "concrete"),
        ("tree", "boston"),
        ("boosting", "concrete"),
        ("boosting", "diabetes"),
    )
    yield from (live_table(*args) for args in live)
    functions = (3, 3), (9, 4), (11, 5), (12, 4), (16, 2), (18, 4), (20, 5), (22, 2), (7, 6), (14, 3)
    yield from (bbob(function, dimension, 2) for function, dimension in functions)
    yield from (mixed(function, dimension, 3) for function, dimension in ((1, 6), (8, 4)))
    yield from (terrain(seed) for seed in (11, 12, 13))
    yield from (screen(seed, saturating=seed != 2) for seed in (1, 2, 3))


def reserved():
    yield from (published_table("HPOBench", name) for name in ("kc1", "segment"))
    yield published_table("HPOLib", "slice_localization")
    yield published_table("NASBench201", "imagenet")
    live = ("svm", "breast_cancer"), ("svr", "auto"), ("tree", "concrete"), ("boosting", "boston")
    yield from (live_table(*args) for args in live)
    functions = (4, 2), (6, 3), (8, 5), (10, 5), (13, 3), (17, 8), (19, 3), (21, 5)
    yield from (bbob(function, dimension, 4) for function, dimension in functions)
    yield from (mixed(function, dimension, 5) for function, dimension in ((14, 5), (7, 4)))
    yield from (terrain(seed) for seed in (21, 22))
    yield from (screen(seed, saturating=seed == 4) for seed in (4, 5))


def long_runs():
    # The usual floor is within reach of 500 trials, and would make ties. This is BBOB's own final target.
    return (replace(bbob(function, 10, 1, budget=500), floor=1e-8) for function in range(1, 25))


def wide_spaces():
    return (wide(*args) for args in ((1, 5, 30), (8, 3, 30), (14, 4, 60), (7, 3, 100)))


SUITES = {"practice": practice, "reserved": reserved, "long": long_runs, "wide": wide_spaces}
