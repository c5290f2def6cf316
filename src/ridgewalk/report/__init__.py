"""Pictures of studies and models, and the HTML page."""

from ridgewalk.report import plot
from ridgewalk.report.page import write_report

__all__ = ["plot", "write_report"]
