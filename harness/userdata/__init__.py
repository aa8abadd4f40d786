"""The outliers in the user's own data, and Python against R on them."""

from harness.userdata.comparison import Comparison
from harness.userdata.run import compare

__all__ = ["Comparison", "compare"]
