"""Known differences. None is a list of cases: each has a test that must show its cause afresh, within a bound."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.case import Case
from harness.catalogue import ESTIMATORS, inner_estimator
from harness.comparison import Difference, compare_fields, failing
from harness.fields import Fields
from harness.outcome import Outcome, Side
from harness.tolerances import Tolerance


@dataclass
class Trial:
    """A case with both sides' outcomes, and the means to ask either side more."""

    case: Case
    candidate: Side
    reference: Side
    ours: Outcome
    theirs: Outcome
    differences: list[Difference] = field(default_factory=list)

    @property
    def tolerance(self) -> Tolerance:
        return ESTIMATORS[self.case.estimator].tolerance(self.case.options)

    @property
    def our_fields(self) -> Fields:
        return self.ours.fields or {}

    @property
    def their_fields(self) -> Fields:
        return self.theirs.fields or {}


@dataclass(frozen=True)
class KnownDifference:
    code: str
    cause: str
    bound: str
    demonstrate: Callable[[Trial], str | None]  # the evidence, or None
    robustbase_below: str = "1.0"

    def applies(self, versions: dict[str, str]) -> bool:
        return is_below(versions, self.robustbase_below)


def is_below(versions: dict[str, str], limit: str) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    return numbers(versions.get("robustbase", limit)) < numbers(limit)


KNOWN_DIFFERENCES: dict[str, KnownDifference] = {}
