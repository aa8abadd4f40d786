"""Errors that the command line shows without a traceback."""


class UsageError(ValueError):
    """Bad input or usage: exit status 2."""


class IncompleteError(Exception):
    """The job could not be completed: exit status 3."""
