"""The Study, its run loop and its analysis."""

from ridgewalk.execution.live import current_trial, set_info, should_stop
from ridgewalk.study.shortcuts import maximize, minimize
from ridgewalk.study.study import Study

__all__ = ["Study", "current_trial", "maximize", "minimize", "set_info", "should_stop"]
