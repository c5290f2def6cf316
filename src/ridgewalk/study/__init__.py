"""The Study, its run loop and its analysis."""

from ridgewalk.execution.live import current_trial
from ridgewalk.study.shortcuts import maximize, minimize
from ridgewalk.study.study import Study

__all__ = ["Study", "current_trial", "maximize", "minimize"]
