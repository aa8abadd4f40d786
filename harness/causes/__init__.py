"""Name the cause of a mismatch, and write scripts that show it."""

from harness.causes.diagnosis import explain
from harness.causes.model import Cause, Explanation
from harness.causes.scripts import write_scripts

__all__ = ["Cause", "Explanation", "explain", "write_scripts"]
