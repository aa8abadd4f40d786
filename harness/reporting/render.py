"""The calls with which a command writes its reports."""

from harness.reporting.document import sci
from harness.reporting.folder import check_replaceable, write_reports, write_whole
from harness.reporting.markup import REPORTS, md, templates

__all__ = ["REPORTS", "check_replaceable", "md", "sci", "templates", "write_reports", "write_whole"]
