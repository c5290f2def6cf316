"""Early stopping for LightGBM."""

from __future__ import annotations

import sys
from dataclasses import replace

from lightgbm.callback import CallbackEnv, EarlyStopException

from ridgewalk.execution.live import should_stop
from ridgewalk.integrations.boosting import pick_score

__all__ = ["Callback"]


class Callback:
    """Reports a validation score after each boosting round, and ends the training of a poor trial.

    It goes in the `callbacks` of `lightgbm.train`, `lightgbm.cv` or an estimator's `fit`.

    Parameters
    ----------
    metric, data
        The names of the metric and of the validation set. Each is needed only where there are several.
    """

    def __init__(self, metric: str | None = None, data: str | None = None) -> None:
        self.metric, self.data = metric, data
        self.order = 25  # After record_evaluation, and before early_stopping, which may end the round.

    def __call__(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list or []
        # LightGBM may give the training set any name.
        training = vars(env.model).get("_train_data_name", "train")
        scores = {(name, metric): score for name, metric, score, *_ in results}
        score, rounds = pick_score(scores, self.metric, self.data, training), env.iteration + 1
        if should_stop(rounds, score, last=rounds == env.end_iteration):
            # The later callbacks are told that this round was the last, so that early_stopping goes back to
            # the best one as it does in a complete trial. Only LightGBM's own frame has the list of them.
            for later in sys._getframe(1).f_locals.get("callbacks_after_iter", ()):
                if later.order > self.order:
                    later(replace(env, end_iteration=rounds))
            raise EarlyStopException(env.iteration, results)
