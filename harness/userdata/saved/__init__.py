"""Checking a fit that R saved, with neither R nor the seed."""

from harness.userdata.saved.file import SavedFit, read_fit
from harness.userdata.saved.spec import saved_trial, table_of

__all__ = ["SavedFit", "read_fit", "saved_trial", "table_of"]
