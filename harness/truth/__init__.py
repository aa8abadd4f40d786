"""Cases whose answer is known. They need no R, and say whether an estimate is any good."""
