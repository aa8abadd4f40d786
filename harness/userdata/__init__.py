"""Python against R on the user's own data."""

from harness.userdata.run import Comparison, compare

__all__ = ["Comparison", "compare"]
