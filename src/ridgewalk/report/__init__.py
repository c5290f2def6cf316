"""Pictures of studies and models, and the page that is both the report and the dashboard."""

from ridgewalk.report import plot
from ridgewalk.report.page.document import write_report

__all__ = ["plot", "write_report"]
