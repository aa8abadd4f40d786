"""Name the cause of a mismatch, and write scripts that show it."""

from harness.judging.causes.diagnosis import explain
from harness.judging.causes.readings import reconcile
from harness.judging.causes.scripts import write_scripts
from harness.model.records import Cause, Explanation

__all__ = ["Cause", "Explanation", "explain", "reconcile", "write_scripts"]
