"""The arguments of optimize, and the pool that they choose for running the trials."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from ridgewalk.execution.live import Report
from ridgewalk.execution.pools import ExecutorPool, InlinePool, Pool
from ridgewalk.execution.task import Job
from ridgewalk.space.parameter import is_finite_number
from ridgewalk.study import arguments

DEFAULT_TRIALS = 100


@dataclass(slots=True)
class RunPlan:
    """The options of optimize, checked."""

    trials: int | None = None
    budget: float | None = None
    timeout: float | None = None
    workers: int | None = None
    executor: Executor | None = None
    trial_timeout: float | None = None
    progress: bool = True
    callback: arguments.Callbacks | None = None
    devices: Sequence[int | str] | None = None
    resumable: bool = False

    def __post_init__(self) -> None:
        arguments.callbacks(self.callback)
        arguments.flag(self.resumable, "resumable")
        if self.trials is not None:
            self.trials = arguments.whole(self.trials, "trials")
        elif self.timeout is None and self.budget is None:
            self.trials = DEFAULT_TRIALS
        if self.budget is not None and not (is_finite_number(self.budget) and self.budget > 0):
            raise ValueError(f"budget must be a number above 0, in the units of cost=, not {self.budget!r}.")
        self.budget = self.budget and float(self.budget)
        if self.workers is not None:
            self.workers = arguments.whole(self.workers, "workers", 1)
        if devices := arguments.devices_of(self.devices, self.workers, self.executor):
            self.devices, self.workers = devices, self.workers or len(devices)
        self.timeout = arguments.seconds(self.timeout, "timeout")
        self.trial_timeout = arguments.seconds(self.trial_timeout, "trial_timeout")
        if self.executor is None:
            return
        if not isinstance(self.executor, Executor):
            raise TypeError(
                f"executor= needs a concurrent.futures.Executor, not a {type(self.executor).__name__}. "
                "For Dask, pass client.get_executor()."
            )
        if self.workers is None:
            raise ValueError("executor= needs workers=, the number of trials to keep running on it.")
        if self.trial_timeout is not None:
            raise ValueError(
                "trial_timeout cannot end a trial on another executor. Drop executor=, or set a time "
                "limit inside the objective, as with subprocess.run(..., timeout=)."
            )

    def check_cost(self, cost: str | None) -> None:
        """Raise where there is a budget, but nothing to count it in."""
        if self.budget is not None and not cost:
            raise ValueError(
                "budget= is a total of the study's cost. Give cost='seconds', 'steps' or an outcome's name."
            )

    def pool(self, job: Job, report: Report) -> Pool:
        """Return the place where the trials run."""
        if self.executor is not None:
            return ExecutorPool(job, self.executor)
        if self.workers in (None, 1) and self.trial_timeout is None and not self.devices:
            return InlinePool(job, report)
        from ridgewalk.execution.workers import WorkerPool

        return WorkerPool(job, self.workers or 1, self.trial_timeout, list(map(str, self.devices or ())))
