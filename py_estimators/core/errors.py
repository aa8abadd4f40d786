"""What the estimators raise and warn, and the checks of their options."""

import numbers
from collections.abc import Collection

import numpy as np


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class DroppedRowsWarning(UserWarning):
    """Rows with a missing or infinite value were left out."""


class ExactFitWarning(UserWarning):
    """Some columns are tied, or follow from others, in half of the rows or more. The message names them."""


class TwoPopulationsWarning(UserWarning):
    """A gap divides the rows into two parts, both too large to be outliers, and the fit stretches over both."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, (bool, np.bool_)):
        raise InputError(f"{name} must be True or False, not {value!r}")


def check_integer(name: str, value: object, least: int, most: int) -> int:
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, (float, np.floating)) and value.is_integer():  # 1e4, as one writes in R
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int | numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)


def check_number(name: str, value: object, least: float, most: float, *, ends: bool = True) -> float:
    """A real number between two limits, which are themselves allowed if `ends`."""
    if not isinstance(value, bool) and isinstance(value, (float, numbers.Real)):
        number = float(value)
        if least < number < most or (ends and number in (least, most)):
            return number
    span = f"from {least:g} to {most:g}" if ends else f"above {least:g} and below {most:g}"
    raise InputError(f"{name} must be a number {span}, not {value!r}")
