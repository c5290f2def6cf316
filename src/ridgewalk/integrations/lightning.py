"""Early stopping for Lightning."""

from __future__ import annotations

from lightning import pytorch as pl

from ridgewalk.execution.live import should_stop

__all__ = ["Callback"]


class Callback(pl.Callback):
    """Reports a logged metric after each epoch that was validated, and ends the fit of a poor trial.

    Parameters
    ----------
    monitor
        The name under which the module logs the score that is being optimized.
    """

    def __init__(self, monitor: str) -> None:
        self.monitor = monitor
        self._validated = False

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._validated = trainer.state.fn == "fit" and not trainer.sanity_checking

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # Lightning calls ModelCheckpoint last, so the checkpoint is never ahead of the steps.
        if trainer.enable_validation and not self._validated:
            return
        self._validated, metrics, epoch = False, trainer.callback_metrics, trainer.current_epoch + 1
        if self.monitor not in metrics:
            raise ValueError(
                f"The module logs {sorted(metrics)}, but no {self.monitor!r}. Name one of those."
            )
        last = epoch == trainer.max_epochs
        stop = trainer.is_global_zero and should_stop(epoch, metrics[self.monitor], last=last)
        trainer.should_stop |= trainer.strategy.reduce_boolean_decision(stop, all=False)
