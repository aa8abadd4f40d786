"""From two answers to a verdict, and the cause of a mismatch."""
