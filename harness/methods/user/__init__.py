"""A user's own pair of functions as a method."""

from harness.methods.user.choices import Choices
from harness.methods.user.r_function import RFunction
from harness.methods.user.spec import REASONS, UserPair, user_method

__all__ = ["REASONS", "Choices", "RFunction", "UserPair", "user_method"]
