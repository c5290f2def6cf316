"""The model's answers against known truth: the top parameter, each share, and the bands of predict.

Each study is a real search. The top parameter is right if its true share is within 0.05 of the largest.
Coverage is over 200 random settings, and width is the band's median over the outcome's own 95% range. The
problems whose names begin with "new_" were written before the model was, and were not run until it was
finished.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from cases import cube, point, print_table
from functions import branin, hartmann, rosenbrock
from models import boosting_curve, network_curve
from optimizers import ridgewalk_space
from published import Published
from stopping import BOOSTING, NETWORK, _curves

import ridgewalk as rw
from ridgewalk.space import Space

OURS, PEERS = ("ridgewalk",), ()
EPOCHS = np.arange(1, 21)
NET = {"lr": rw.Real(1e-5, 1, log=True), "layers": rw.Int(1, 8), "dropout": rw.Real(0, 0.6)}
MINOR = {"decay": rw.Real(0, 1), "warmup": rw.Real(0, 1), "act": ["relu", "gelu", "tanh"]}


@dataclass(frozen=True)
class Known:
    """`function` gives the true value, or a learning curve that ends in it. Trials see it with noise."""

    name: str
    space: dict
    function: Callable
    budget: int = 60
    noise: float = 0.0
    blow_up: float = 0.0  # What is added, give or take, to one result in twelve.
    direction: str = "minimize"

    def truth(self, params):
        return float(np.ravel(self.function(params))[-1])

    def study(self, seed):
        rng = np.random.default_rng(seed)

        def objective(params):
            scores = np.ravel(self.function(params))
            scores = scores + self.noise * rng.standard_normal(len(scores))
            scores += self.blow_up * rng.lognormal() * (rng.random() < 1 / 12)
            return scores[0] if len(scores) == 1 else (score for score in scores)

        study = rw.Study(self.space, direction=self.direction, seed=seed)
        study.optimize(objective, trials=self.budget, progress=False)
        return study

    def settings(self, count, rng):
        space = Space(self.space)
        return [space.decode(row) for row in space.from_uniform(rng.random((count, len(space))))]

    def shares(self):
        """Return each parameter's share of the total effects, by Jansen's formula."""
        first, second = (self.settings(8000, np.random.default_rng(seed)) for seed in (1, 2))
        base = np.array([self.truth(params) for params in first])
        moved = [
            [self.truth(a | {name: b[name]}) for a, b in zip(first, second, strict=True)]
            for name in self.space
        ]
        effects = np.mean((moved - base) ** 2, axis=1)
        return effects / effects.sum()


def _cube(name, dimension, function, *args, **options):
    return Known(name, ridgewalk_space(cube(dimension)), lambda p: function(point(p)), *args, **options)


def _floor(p):
    return 0.05 * (np.log10(p["lr"]) + 2.6) ** 2 + 0.02 * abs(p["layers"] - 3) + (p["dropout"] - 0.2) ** 2


def _minor(p):
    return 0.03 * p["decay"] + 0.05 * (p["warmup"] - 0.3) ** 2 + 0.01 * (p["act"] == "tanh")


def _slow_or_unstable(p):
    rate = 0.4 * (p["lr"] / 1e-2) ** 0.4
    floor = 0.1 + 0.15 * max(np.log10(p["lr"]) + 2, 0) ** 2 + (p["dropout"] - 0.2) ** 2 + 0.2 / p["layers"]
    return floor + (2.3 - floor) * np.exp(-rate * EPOCHS)


def _table(family, dataset, prefix=""):
    table = Published(family, dataset)
    return Known(prefix + table.name, ridgewalk_space(table.space), lambda p: table.mean("val_loss", p))


def _curve_table(model, score, dataset, grid, prefix=""):
    case = _curves(model, score, dataset, grid)
    return Known(prefix + case.name, ridgewalk_space(case.space), case.objective)


def _ishigami(x):
    a, b, c = np.pi * (2 * x - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def _development():
    weights = np.array([6, 2, 1, 0.3, 0])
    yield _cube("steep", 2, lambda x: x[0] + 8 * x[1] ** 12, 40)
    yield _cube("bowl", 5, lambda x: weights @ (x - 0.3) ** 2, 40)
    yield _cube("noisy_bowl", 5, lambda x: weights @ (x - 0.3) ** 2, noise=0.1)
    yield _cube("wild_bowl", 4, lambda x: weights[:4] @ (x - 0.3) ** 2, noise=0.02, blow_up=30)
    yield _cube("spiky_bowl", 3, lambda x: weights[:3] @ (x - 0.6) ** 2, noise=0.01, blow_up=1)
    yield _cube("branin", 3, lambda x: branin(*x[:2]), 50)
    yield _cube("hartmann", 3, hartmann, 50)
    yield _cube("ishigami", 3, _ishigami, 100)
    yield _cube("product", 5, lambda x: np.prod(1 + [6, 3, 3] * (x[:3] - [0.3, 0.75, 0.4]) ** 2), 50)
    yield _cube("valley", 4, lambda x: rosenbrock(x, np.array([0.7, 0.3, 0.35, 0.6])))
    yield _cube("cliff", 3, lambda x: (x[0] - 0.6) ** 2 + 0.3 * x[1] + 2 / (1 + np.exp(-40 * (x[0] - 0.8))))
    yield _cube("few_of_many", 12, lambda x: 3 * (x[0] - 0.2) ** 2 + np.sin(3 * x[5]) * x[7] + 0.02 * x.sum())
    yield Known("mixed", NET | MINOR, lambda p: _floor(p) + 4 * _minor(p))
    yield _table("HPOBench", "vehicle")
    yield _table("HPOLib", "protein_structure")
    yield Known("curves_shifted", NET, lambda p: _floor(p) + 1 / EPOCHS)
    yield Known("curves_noisy", NET | MINOR, lambda p: _floor(p) + _minor(p) + 1 / EPOCHS, noise=0.01)
    yield Known("curves_scaled", NET, lambda p: (0.1 + _floor(p)) * (1 + 3 / EPOCHS), noise=0.002)
    yield Known("curves_slow", NET, _slow_or_unstable, noise=0.005)
    yield Known("curves_power", NET, lambda p: _floor(p) + EPOCHS ** -(1 - p["dropout"]), blow_up=5)
    yield Known(
        "curves_accuracy",
        NET | MINOR,
        lambda p: (0.95 - _floor(p) - _minor(p)) * -np.expm1(-EPOCHS / (1 + 0.5 * p["layers"])),
        noise=0.005,
        direction="maximize",
    )
    yield _curve_table("network", network_curve, "concrete", NETWORK)
    yield _curve_table("boosting", boosting_curve, "boston", BOOSTING)
    yield _cube("exponential", 3, lambda x: np.exp(5 * x[0] - 3) + 3 * (x[1] - 0.4) ** 2, 40)
    yield _cube("kinks", 4, lambda x: np.abs(x - [0.3, 0.6, 0.5, 0.2]) @ [4, 2, 1, 0], 50)
    yield _cube("friedman", 6, lambda x: np.sin(np.pi * x[0] * x[1]) + 2 * (x[2] - 0.5) ** 2 + 2 * x[3])
    yield _cube("wild_wave", 3, lambda x: np.cos(5 * x[0]) + (x[1] - 0.7) ** 2, noise=0.03, blow_up=200)
    yield _cube(
        "yield",
        4,
        lambda x: 90 * np.exp(-6 * (x[0] - 0.7) ** 2 - 1.5 * (x[1] - 0.4) ** 2) + 5 * x[2],
        noise=2,
        direction="maximize",
    )
    yield _table("HPOBench", "segment")
    yield Known("curves_root", NET | MINOR, lambda p: _floor(p) + 8 * _minor(p) + 0.8 / np.sqrt(EPOCHS))
    yield _cube("curves_decay", 4, lambda x: [3, 1, 0.3, 0] @ (x - 0.35) ** 2 + 2 * 0.7**EPOCHS, noise=0.02)
    yield _cube(
        "curves_rate",
        3,
        lambda x: 2 * (x[0] - 0.7) ** 2 + 0.2 * x[1] + np.exp(-(0.08 + 0.5 * x[2]) * EPOCHS),
        noise=0.005,
    )
    yield Known(
        "curves_overfit",
        NET,
        lambda p: _floor(p) + 1 / EPOCHS + 0.002 * EPOCHS * p["layers"] * (0.6 - p["dropout"]),
        noise=0.005,
    )
    yield _cube(
        "curves_score",
        4,
        lambda x: (0.9 - (x[0] - 0.3) ** 2 - 0.1 * x[1] * x[2]) * EPOCHS / (EPOCHS + 2),
        noise=0.003,
        direction="maximize",
    )
    yield _curve_table("network", network_curve, "digits", NETWORK)


def _reserved():
    yield _cube("new_walls", 3, lambda x: 5 * (1 - x[0]) ** 6 + (x[1] - 0.4) ** 2 + 0.1 * x[2], 40)
    yield _cube("new_log", 5, lambda x: np.log(0.05 + [4, 1, 0.2] @ (x[:3] - 0.65) ** 2), noise=0.03)
    yield _cube(
        "new_tilted", 4, lambda x: (2 * x[0] - x[1] - 0.5) ** 2 + 0.5 * (x[1] - 0.3) ** 2 + 0.2 * x[2], 50
    )
    yield _cube("new_waves", 3, lambda x: np.sin(7 * x[0]) + 0.4 * np.cos(4 * x[1]), noise=0.05, blow_up=20)
    yield Known(
        "new_solvent",
        {"solvent": list("abcde"), "heat": rw.Real(20, 120), "hours": rw.Int(1, 24)},
        lambda p: (
            (40 + 12 * "cadbe".index(p["solvent"])) * np.exp(-(((p["heat"] - 85) / 70) ** 2))
            - 20 / p["hours"]
        ),
        noise=1,
        direction="maximize",
    )
    yield _table("HPOBench", "phoneme", "new_")
    yield _cube(
        "new_curves_log", 3, lambda x: 2 * abs(x[0] - 0.3) + x[1] ** 2 + 1 / np.log(1 + EPOCHS), noise=0.01
    )
    yield _cube(
        "new_curves_wall", 4, lambda x: 3 * x[0] ** 6 + 0.5 * x[1] + 0.1 * x[2] + 1.5 / EPOCHS, noise=0.01
    )
    yield _cube(
        "new_curves_start",
        3,
        lambda x: (floor := 0.2 + 2 * (x[0] - 0.6) ** 2 + 0.3 * x[1]) + (2.5 - floor) * 0.75**EPOCHS,
        noise=0.01,
    )
    yield Known(
        "new_curves_depth",
        NET | MINOR,
        lambda p: _floor(p) + _minor(p) + np.exp(-EPOCHS / (1 + 0.2 * p["layers"])),
        noise=0.01,
    )
    yield Known(
        "new_curves_gain",
        NET,
        lambda p: 100 / (1 + _floor(p)) - 40 / np.sqrt(EPOCHS),
        noise=0.3,
        blow_up=-100,
        direction="maximize",
    )
    yield _curve_table("boosting", boosting_curve, "concrete", BOOSTING, "new_")


def cases():
    return [*_development(), *_reserved()]


def figures(case, study, seed):
    settings = case.settings(200, np.random.default_rng([seed, 1]))
    truth, band = np.array([case.truth(params) for params in settings]), study.predict(settings)
    shares, pick = study.importance(), study.recommend()
    return {
        "shares": [shares[name] for name in case.space],
        "covered": float(np.mean((band.low <= truth) & (truth <= band.high))),
        "width": float(np.median(band.high - band.low) / np.ptp(np.quantile(truth, [0.025, 0.975]))),
        "pick held": bool(pick.low <= case.truth(pick.params) <= pick.high),
    }


def run(optimizer, case, seed):
    return figures(case, case.study(seed), seed)


def summary(truth, shares):
    return {
        "top right": float(np.mean(truth[np.argmax(shares, axis=1)] >= truth.max() - 0.05)),
        "share error": float(np.abs(shares - truth).mean()),
    }


def report(cases, runs):
    rows = [
        {"problem": case.name}
        | summary(case.shares(), runs.of(case, "ridgewalk", "shares"))
        | {key: float(runs.of(case, "ridgewalk", key).mean()) for key in ("covered", "width", "pick held")}
        for case in cases
    ]
    print_table(rows)
    top, error = (np.mean([row[key] for row in rows]) for key in ("top right", "share error"))
    covered = min(row["covered"] for row in rows)
    print(f"The top parameter is right in {top:.0%} of runs; goal 90%")
    print(f"The mean error of a share is {error:.3f}; goal under 0.08")
    print(f"The lowest coverage of a problem is {covered:.0%}; goal 85%")
    return top >= 0.9 and error < 0.08 and covered >= 0.85
