"""A user's script, for mypy --strict to check. An ignore that is not needed is an error there."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ridgewalk as rw


def train(params: dict[str, Any]) -> float:
    trial = rw.current_trial()
    rw.set_info(path=str(trial.folder / "model"), device=["a", "b"][trial.worker])
    for epoch in range(len(trial.steps) + 1, 9):
        if rw.should_stop(epoch, params["optimizer"]["lr"]):
            break
    return 1.0


def curve(params: dict[str, float]) -> Iterator[float]:
    yield params["x"]


def show(trial: rw.Trial) -> None:
    print(trial.number, trial.state == "complete", trial.params["layers"])


def main() -> tuple[float, Path]:
    space = {"optimizer": {"lr": rw.Real(1e-5, 1, log=True), "epochs": 10}, "layers": [1, 2]}
    study = rw.minimize(train, space, devices=[0, 1], resumable=True, callback=[show, print], storage="s.db")
    study.enqueue({"layers": 2})
    study.tell(study.ask(), 0.5)
    rw.Study({"x": rw.Real(0, 1)}, direction="maximize").optimize(curve, trials=5, callback=show)
    rw.Study(space, direction={"loss": "minimize", "pH": rw.Target(7.4)})
    rw.Study(space, direction="minimise")  # type: ignore[arg-type]
    rw.Study(space, direction={"loss": "min"})  # type: ignore[dict-item]
    return study.best.value + study.recommend().mean, study.best.folder
