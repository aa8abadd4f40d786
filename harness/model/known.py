"""Known differences. None is a list of cases: each has a test that must show its cause afresh, within a bound."""

from collections.abc import Callable
from dataclasses import dataclass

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
    demonstrate: Callable[[Trial], str | None]
    robustbase_below: str = "1.0"

    def applies(self, trial: Trial) -> bool:
        """Whether the trial is of our estimators, against an R that has this difference."""
        return trial.candidate.is_ours and is_below(trial.reference.versions(), self.robustbase_below)


def is_below(versions: dict[str, str], limit: str) -> bool:
    """Whether this R's robustbase is older than `limit`."""

    def numbers(version: str) -> list[int]:
        return [int(part) for part in version.split(".")]

    return numbers(versions.get("robustbase", limit)) < numbers(limit)


def find_known_difference(trial: Trial) -> tuple[str, str] | None:
    """The code of the first known difference that this trial shows, and the evidence."""
    for known in trial.case.method.known_differences_for(trial.case):
        if known.applies(trial) and (evidence := known.demonstrate(trial)):
            return known.code, evidence
    return None


def once_allowed_for(change: str, again: Trial) -> str | None:
    """Evidence from a second trial that lacks the cause. What remains must be nothing, or itself be known."""
    if again.agrees:
        return f"{change}, every field matches."
    if again.failing and (rest := find_known_difference(again)):
        return f"{change}: {rest[1]}"
    return None
