"""Errors that the command line shows without a traceback."""


class UsageError(ValueError):
    """Bad input or usage: exit status 2."""


class IncompleteError(Exception):
    """The job could not be completed: exit status 3."""


def check_version(found: object, newest: int, path: object) -> None:
    """Refuse a stored file whose format version is missing, or newer than this release reads."""
    if not isinstance(found, int):
        raise UsageError(f"{path} was not written by robconform: it has no format_version.")
    if found > newest:
        raise UsageError(
            f"{path} has format version {found}, and this release reads up to {newest}. Upgrade robconform."
        )
