"""What one equivalent problem shows of a case."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from harness.evidence.base import evidence_of
from harness.evidence.equivalents import Equivalent
from harness.judging.judgement import Judgement
from harness.model.differences import Difference, failing, in_words
from harness.model.fields import CHECKED_ALONE, Fields
from harness.model.trial import Trial
from harness.model.verdicts import Verdict


def _nothing_differs() -> Judgement:
    return Judgement(Verdict.MATCH)


@dataclass
class Proof:
    """An equivalent problem, judged and carried back to the case.

    Attributes
    ----------
    premise, there
        The verdicts on the equivalent's premise, if it has one, and on the problem itself.
    holds
        Whether both of those pass, and the candidate's answer follows.
    refutation
        Why the candidate's answer is wrong, if the equivalent is binding and shows that.
    errors_of_r
        The fields in which R's own answer does not follow.
    """

    equivalent: Equivalent
    premise: Judgement | None = None
    there: Judgement = field(default_factory=_nothing_differs)
    holds: bool = False
    refutation: str = ""
    errors_of_r: list[Difference] = field(default_factory=list)

    @classmethod
    def of(cls, trial: Trial, equivalent: Equivalent, judge: Callable[[Trial], Judgement]) -> Self:
        proof = cls(equivalent, judge(trial.of(equivalent.premise)) if equivalent.premise else None)
        if proof.premise and not proof.premise.passes:
            return proof
        if equivalent.case:
            proof.there = judge(trial.of(equivalent.case))
        if proof.there.passes:
            proof._carry_back(trial)
        elif proof.there.verdict is Verdict.MISMATCH and equivalent.is_binding:
            proof.refutation = f"The answer must follow from {equivalent.claim}. There it fails: {proof.there.reason}"
        return proof

    @property
    def inherited(self) -> Judgement:
        """For a problem with a premise, the first of the two verdicts that is no match. It stands for the case too."""
        steps = (self.premise, self.there) if self.premise else ()
        return next((step for step in steps if step.verdict is not Verdict.MATCH), _nothing_differs())

    @property
    def accounts_for_r(self) -> bool:
        """Whether it shows why R's answer is another."""
        return self.inherited.verdict is not Verdict.MATCH if self.premise else bool(self.errors_of_r)

    @property
    def text(self) -> str:
        """What confirms the candidate's answer, in sentences."""
        if not self.premise:
            return f"The candidate's answer follows from {self.equivalent.claim}."
        if self.premise.verdict is Verdict.MATCH:
            return _retold(self.there)
        return f"In the estimate inside: {_retold(self.premise)} Given that: {_retold(self.there) or 'R agrees.'}"

    def _carry_back(self, trial: Trial) -> None:
        equivalent, there = self.equivalent, self.there
        expected = equivalent.lift(_confirmed_fields(trial, equivalent, there))
        lacking = [name for name in evidence_of(trial.case).main_fields if name not in expected]
        flaw = (
            f"nothing confirms {lacking[0]}" if lacking else in_words(_errors(trial, trial.candidate_fields, expected))
        )
        self.holds = not flaw
        if flaw and equivalent.is_binding:
            self.refutation = f"The answer does not follow from {equivalent.claim}: {flaw}."
        if self.holds:
            if there.verdict is Verdict.KNOWN_DIFFERENCE and there.reference.fields:  # R need only follow from itself
                expected = equivalent.lift(there.reference.fields)
            self.errors_of_r = _errors(trial, trial.reference_fields, expected)


def _retold(judgement: Judgement) -> str:
    """Another problem's reason. A catalogued one quotes that problem's errors, so it is only named."""
    if judgement.rule == "catalogued":
        return f"The known difference {judgement.known_difference} applies."
    return judgement.reason


def _confirmed_fields(trial: Trial, equivalent: Equivalent, there: Judgement) -> Fields:
    """The right answer to a problem that passed: the candidate's, with R's own numbers wherever the two match."""
    schema = (equivalent.case or trial.case).method.schema
    answer = there.candidate.fields or {}
    fields = {name: value for name, value in answer.items() if schema[name].stage != CHECKED_ALONE}
    return fields | (there.reference.fields or {}) if there.verdict is Verdict.MATCH else fields


def _errors(trial: Trial, fields: Fields, expected: Fields) -> list[Difference]:
    return failing(trial.compare(fields, expected, trial.tolerance_given(expected)))
