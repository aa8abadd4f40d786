"""What one side made of a case."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from harness.model.case import Case
from harness.model.fields import Fields, to_fields

Failure = Literal["refused", "error", "timeout", "crash", "unsupported"]


@dataclass(frozen=True)
class Outcome:
    """Either `fields`, or a `failure` and its `message`. To refuse is to raise a ValueError, or to stop in R."""

    fields: Fields | None = None
    failure: Failure | None = None
    message: str = ""
    warnings: tuple[str, ...] = ()
    call: str = ""
    seconds: float = 0.0  # spent inside R


class Side(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, case: Case) -> Outcome: ...


class RSide(Side, Protocol):
    def versions(self) -> dict[str, str]: ...


def attempt(fit: Callable[[], Any], call: str) -> Outcome:
    """Run a Python fit, keeping its warnings and its error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fields = to_fields(fit())
        except Exception as error:
            failure: Failure = "refused" if isinstance(error, ValueError) else "error"
            return Outcome(None, failure, f"{type(error).__name__}: {error}", call=call)
    return Outcome(fields, warnings=tuple(dict.fromkeys(str(warning.message) for warning in caught)), call=call)
