"""Python against R on the user's own data."""

from harness.userdata.comparison import Comparison
from harness.userdata.run import compare

__all__ = ["Comparison", "compare"]
