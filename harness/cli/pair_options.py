"""The options with which `validate` and `compare` take a user's own R function."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.model.errors import UsageError

if TYPE_CHECKING:
    from harness.methods.user import Choices


def _option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


ReferenceName = Annotated[
    str | None, _option("--reference", "FILE.R:NAME", "Your R function, or PACKAGE::NAME, which --candidate ports.")
]
Pair = Annotated[list[str] | None, _option("--pair", "R=PYTHON", "With --reference: one field under two names.")]
Ignore = Annotated[list[str] | None, _option("--ignore", "A,B,…", "With --reference: fields not to compare.")]
AnySign = Annotated[
    list[str] | None, _option("--any-sign", "A,B,…", "With --reference: fields whose columns may change sign together.")
]
FromZero = Annotated[
    list[str] | None, _option("--from-zero", "A,B,…", "With --reference: positions that Python counts from 0.")
]
Tolerances = Annotated[
    list[str] | None, _option("--tolerance", "[FIELD=]VALUE", "With --reference: the largest error. [default: 1e-10]")
]
Only = Annotated[list[str] | None, _option("--only", "A,B,…", "With --reference: the only fields to compare.")]
AbsoluteTolerances = Annotated[
    list[str] | None,
    _option("--absolute-tolerance", "[FIELD=]VALUE", "With --reference: a difference that counts as none."),
]
PythonOptions = Annotated[
    list[str] | None, _option("--python-option", "NAME=VALUE", "With --reference: for Python only.")
]
ROptions = Annotated[list[str] | None, _option("--r-option", "NAME=VALUE", "With --reference: for R only.")]


def choices_from(
    reference: str | None,
    pair: list[str] | None,
    ignore: list[str] | None,
    any_sign: list[str] | None,
    from_zero: list[str] | None,
    tolerance: list[str] | None,
    only: list[str] | None,
    absolute_tolerance: list[str] | None,
) -> Choices | None:
    """The user's choices, which only a reference of the user's own can have."""
    from harness.methods.user import Choices

    if not reference:
        if pair or ignore or any_sign or from_zero or tolerance or only or absolute_tolerance:
            raise UsageError("--pair, --ignore, --only, --any-sign, --from-zero and the tolerances need --reference.")
        return None
    return Choices(
        pair=dict(_two_names(each) for each in split(pair)),
        ignore=split(ignore),
        any_sign=any_sign or (),
        from_zero=split(from_zero),
        tolerance=dict(_field_and_number(each) for each in split(tolerance)),
        only=split(only),
        absolute_tolerance=dict(_field_and_number(each) for each in split(absolute_tolerance)),
    )


def split(lists: list[str] | None) -> list[str]:
    """Names given by commas or by repeating the option."""
    return [name.strip() for each in lists or () for name in each.split(",") if name.strip()]


def _two_names(text: str) -> tuple[str, str]:
    in_r, _, in_python = text.partition("=")
    if not in_r or not in_python:
        raise UsageError(f"--pair takes R's name and Python's, as in wt=weights, not {text!r}.")
    return in_r, in_python


def _field_and_number(text: str) -> tuple[str, float]:
    field, _, number = text.rpartition("=")
    try:
        return field or "*", float(number)
    except ValueError:
        raise UsageError(f"A tolerance is a number, as in 1e-6 or center=1e-6, not {text!r}.") from None
