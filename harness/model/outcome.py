"""The sides of a comparison, and what one side made of a case."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from harness.model.case import Case
from harness.model.fields import Fields
from harness.model.records import Failure


@dataclass(frozen=True)
class Outcome:
    """Either `fields`, or a `failure` and its `message`. To refuse is to raise a ValueError, or to stop in R.

    Attributes
    ----------
    seconds
        Spent inside R.
    is_breakdown
        Whether a user's R function stopped only because R's arithmetic gave out.
    unused_options
        Those that the function neither names nor, in R, looks at.
    files_read
        By a user's R script, from its working folder.
    """

    fields: Fields | None = None
    failure: Failure | None = None
    message: str = ""
    warnings: tuple[str, ...] = ()
    call: str = ""
    seconds: float = 0.0
    is_breakdown: bool = False
    unused_options: tuple[str, ...] = ()
    files_read: tuple[str, ...] = ()


class Side:
    """Something that answers cases: the candidate under test, or the reference."""

    is_ours: ClassVar[bool] = False  # known differences excuse only our own estimators

    @property
    def is_outdated(self) -> bool:
        """Whether it can answer only the questions that an earlier release put."""
        return False

    @property
    def name(self) -> str:
        raise NotImplementedError

    def versions(self) -> dict[str, str]:
        """The versions of the software behind its answers, where that is not this package."""
        return {}

    def run(self, case: Case) -> Outcome:
        """Answer a case."""
        raise NotImplementedError


def is_value_error(error: Exception) -> bool:
    return isinstance(error, ValueError)


def attempt(fit: Callable[[], Fields], call: str, is_refusal: Callable[[Exception], bool] = is_value_error) -> Outcome:
    """Run a Python fit, keeping its warnings and its error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fields = fit()
        except Exception as error:
            failure: Failure = "refused" if is_refusal(error) else "error"
            return Outcome(None, failure, f"{type(error).__name__}: {error}", call=call)
    return Outcome(fields, warnings=tuple(dict.fromkeys(str(warning.message) for warning in caught)), call=call)
