"""Name the cause of a mismatch, and write scripts that show it."""

from harness.judging.causes.diagnosis import explain
from harness.judging.causes.model import Cause, Explanation
from harness.judging.causes.scripts import write_scripts

__all__ = ["Cause", "Explanation", "explain", "write_scripts"]
