"""The sides of a comparison: our estimators, a live R, a recording of one, or anyone's code."""

from harness.sides.candidates import Candidate
from harness.sides.live_r import LiveR, describe_r
from harness.sides.ours import Ours

__all__ = ["Candidate", "LiveR", "Ours", "describe_r"]
