"""The conformance suite: its cases, running them, and its report."""
