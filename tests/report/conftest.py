import math

import matplotlib
import numpy as np
import pytest

import ridgewalk as rw

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def study():
    """Every kind of parameter. The loss is least at lr = 0.01 with sgd, and trial 3 fails."""
    space = {
        "lr": rw.Real(1e-5, 1.0, log=True),
        "layers": rw.Int(1, 8),
        "batch": [16, 32, 128],
        "optimizer": ["adam", "sgd"],
        "momentum": rw.Real(0, 1, when={"optimizer": ["sgd"]}),
    }
    study = rw.Study(space, direction="minimize", seed=0)
    random = np.random.default_rng(0)
    for number in range(40):
        p = {
            "lr": 10 ** random.uniform(-5, 0),
            "layers": random.integers(1, 9),
            "batch": random.choice(space["batch"]),
            "optimizer": random.choice(space["optimizer"]),
            "momentum": random.random(),
        }
        loss = 5 + (math.log10(p["lr"]) + 2) ** 2 + 0.3 * abs(p["layers"] - 3) + (p["optimizer"] == "adam")
        study.add(p, None if number == 3 else loss)
    return study


@pytest.fixture(scope="session")
def trade_off():
    """Trials 0 to 2 are the front, 3 is beaten, and 4 would beat them all but breaks the limit."""
    study = rw.Study(
        {"x": rw.Real(0, 1)}, direction={"cost": "minimize", "yield": "maximize"}, limits={"heat": (None, 9)}
    )
    for x, cost, gain, heat in [
        (0.1, 3, 30, 1),
        (0.2, 1, 10, 2),
        (0.3, 2, 25, 3),
        (0.4, 4, 20, 4),
        (0.5, 0, 99, 10),
    ]:
        study.add({"x": x}, {"cost": cost, "yield": gain, "heat": heat})
    return study


@pytest.fixture(scope="session")
def awkward():
    """A study in which every text that a user supplies is markup of some kind."""
    tag = "</script><img src=x onerror=\"document.title='run'\">"
    space = {r"$\nosuch{$": rw.Real(0, 1), "<b>{{ 7*7 }}": ["_under", "$a^$", tag, "温度\x00\ud800"]}
    study = rw.Study(space, direction={"$x_$ <i>": "minimize"}, name="<u>&amp;", seed=0)
    for trial in study.ask_batch(14):
        study.tell(trial, {"$x_$ <i>": (trial.params[r"$\nosuch{$"] - 0.4) ** 2, "info": {tag: tag}})
    study.tell(study.ask(), ValueError(tag))
    return study
