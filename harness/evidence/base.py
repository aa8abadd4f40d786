"""All that the judge may ask of a method. Each answer defaults to "nothing", so a method says only what it has."""

from collections.abc import Iterator

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.known import KnownDifference
from harness.evidence.replay import Stages
from harness.model.case import Case
from harness.model.fields import Fields
from harness.model.method import Method, Options
from harness.model.records import Explanation
from harness.model.trial import Trial


class Evidence(Method):
    """What is known of a method's right answer, besides what R says.

    Attributes
    ----------
    main_fields
        What an answer must offer, at the least.
    reference_is_definition
        Whether R's answer is right by definition, a NaN or an indefinite matrix included.
    departures
        The rules by which our default leaves R's answer, in the order in which the fit applies them.
    known_differences
        In the order in which they are tried.
    remarks
        Sentences that qualify each of its verdicts, such as a user's choices.
    """

    main_fields: tuple[str, ...] = ()
    reference_is_definition = True
    departures: tuple[Departure, ...] = ()
    known_differences: tuple[KnownDifference, ...] = ()
    remarks: tuple[str, ...] = ()

    def as_r(self, options: Options) -> Options:
        """The options that ask our function for R's own numbers."""
        return self.with_options(options, {"as_r": True})

    def aligned(self, trial: Trial) -> Trial:
        """The trial with both answers in the form in which they are compared."""
        return trial

    def obstacles(self, trial: Trial) -> Iterator[str]:
        """Why R's outcome says nothing about the candidate's, which is then not compared."""
        yield from ()

    def objections(self, trial: Trial) -> Iterator[str]:
        """Why the candidate's answer cannot pass, however close its numbers are to R's."""
        yield from ()

    def implied(self, case: Case, fields: Fields) -> Fields:
        """What an answer's fields must be, given the data and its other fields. This checks those that R lacks."""
        return {}

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        """Ways to confirm an answer where R's is faulty, in the order in which they are tried."""
        yield from ()

    def explain(self, trial: Trial) -> Explanation | None:
        """The cause of a mismatch, for a method that has a diagnosis of its own in place of `stages`."""
        return None

    def stages(self, X: np.ndarray, options: Options, seed: int) -> Stages | None:
        """The steps from which the cause of a mismatch is worked out."""
        return None


def evidence_of(case: Case) -> Evidence:
    """A case knows its method only as something to call. One that is judged has evidence too."""
    assert isinstance(case.method, Evidence)
    return case.method


def shown_differences(trial: Trial) -> Iterator[tuple[str, str]]:
    """The code of each known difference that this trial shows, and the evidence."""
    for known in evidence_of(trial.case).known_differences:
        if known.applies(trial) and (evidence := known.demonstrate(trial)):
            yield known.code, evidence


def once_allowed_for(change: str, again: Trial) -> str | None:
    """Evidence from a second trial that lacks the cause. What remains must be nothing, or itself be known."""
    if again.agrees:
        return f"{change}, every field matches."
    rest = shown_differences(again) if again.failing else ()
    return next((f"{change}, only the known difference {code} is left." for code, _ in rest), None)
