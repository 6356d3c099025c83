"""Results as pages and figures."""

from whatwhere.outputs.report.page import write_report

__all__ = ["write_report"]
