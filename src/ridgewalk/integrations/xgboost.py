"""Early stopping for XGBoost."""

from __future__ import annotations

from typing import Any

from xgboost import Booster
from xgboost.callback import TrainingCallback

from ridgewalk.execution.live import current
from ridgewalk.execution.result import as_step
from ridgewalk.integrations.boosting import pick_score

__all__ = ["Callback"]


class Callback(TrainingCallback):
    """Reports a validation score after each boosting round, and ends the training of a poor trial.

    It goes in the `callbacks` of `xgboost.train`, `xgboost.cv` or an estimator.

    Parameters
    ----------
    metric, data
        The names of the metric and of the validation set. Each is needed only where there are several.
    """

    def __init__(self, metric: str | None = None, data: str | None = None) -> None:
        super().__init__()
        self.metric, self.data = metric, data
        self._earlier_rounds, self._poor = 0, False

    def before_training(self, model: Any) -> Any:
        # XGBoost counts from 0 again when it goes on from a saved model. The folds of cv have no count.
        self._earlier_rounds = model.num_boosted_rounds() if isinstance(model, Booster) else 0
        self._poor = False
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        # A stop in after_iteration would hide the round from later callbacks, such as the one that keeps
        # best_score. And only here is it known that the round was not the last.
        if self._poor:
            current("The callback").stopping = True
        return self._poor

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        latest = {(name, key): log[-1] for name, logs in evals_log.items() for key, log in logs.items()}
        # cv gives a mean and a standard deviation.
        scores = {key: score[0] if isinstance(score, tuple) else score for key, score in latest.items()}
        score = pick_score(scores, self.metric, self.data, "train")
        self._poor = current("The callback").score(*as_step(self._earlier_rounds + epoch + 1, score))
        return False
