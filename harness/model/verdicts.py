"""The verdicts."""

from enum import StrEnum


class Verdict(StrEnum):
    """Listed in the order in which reports show them: failures first."""

    MISMATCH = "mismatch"
    ERROR = "error"
    REFERENCE_DEFECT = "reference_defect"
    DEPARTURE = "departure"
    KNOWN_DIFFERENCE = "known_difference"
    NOT_RUN = "not_run"
    BOTH_REFUSE = "both_refuse"
    MATCH = "match"

    @property
    def words(self) -> str:
        """Its name in a report."""
        return self.replace("_", " ")


FAILING = (Verdict.MISMATCH, Verdict.ERROR)
PASSING = (Verdict.MATCH, Verdict.KNOWN_DIFFERENCE, Verdict.DEPARTURE, Verdict.REFERENCE_DEFECT)

MEANINGS = {
    Verdict.MISMATCH: "A difference from R that nothing excuses. Its cause is named where one is found.",
    Verdict.ERROR: "The case could not be run.",
    Verdict.REFERENCE_DEFECT: "R is shown to be wrong. The candidate's answer is confirmed otherwise, unless marked.",
    Verdict.DEPARTURE: "Our default leaves R's answer by a stated rule. Where R has an answer, as_r=True gives it.",
    Verdict.KNOWN_DIFFERENCE: "A catalogued cause, shown for this case and within its bound.",
    Verdict.NOT_RUN: "Not checked, and not counted as a pass.",
    Verdict.BOTH_REFUSE: "Neither side gives an estimate for this input, so no number was compared.",
    Verdict.MATCH: "Every field within its tolerance; subsets, weights and flags identical.",
}
