"""Known differences. None is a list of cases: each has a test that must show its cause afresh, within a bound."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.model.tolerances import CEILING
from harness.model.trial import Trial


@dataclass(frozen=True)
class KnownDifference:
    """A cause for which one of our estimators may differ from R.

    Attributes
    ----------
    cause, bound
        For the report: why the answers differ, and what must be shown for each case.
    demonstrate
        Returns the evidence that this trial differs for this cause, or None.
    """

    code: str
    cause: str
    bound: str
    demonstrate: Callable[[Trial], str | None] = lambda trial: None
    robustbase_below: str = "1.0"

    def applies(self, trial: Trial) -> bool:
        """Whether the trial is of our estimators, against an R that has this difference."""
        return trial.candidate.is_ours and is_below(trial.reference.versions(), self.robustbase_below)


def is_below(versions: dict[str, str], limit: str) -> bool:
    """Whether this R's robustbase is older than `limit`."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    return numbers(versions.get("robustbase", limit)) < numbers(limit)


# The judge's own rules show these two, for any candidate.
ROUNDING_IN_R = KnownDifference(
    "rounding_in_r",
    "R loses digits on these data, stops an iteration early, or takes rounding error for a spread. That is no bug.",
    f"the candidate's answer follows from an equivalent problem. R's is within {CEILING:g} of that, with the same "
    "subsets and flags; or the problem only takes away near-collinearity or adds digits.",
)
LIMIT_OF_PLAIN_R = KnownDifference(
    "limit_of_plain_r",
    "The reference is plain R of our own, which takes no care of extreme data.",
    "the candidate's answer follows from an equivalent problem.",
)
