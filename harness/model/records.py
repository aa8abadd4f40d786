"""What is stored of one judged case. A report needs nothing else, and the size does not depend on that of the data."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from harness.model.verdicts import Verdict

Failure = Literal["refused", "error", "timeout", "crash", "unsupported"]


class Cause(BaseModel, frozen=True):
    """One convention in which the candidate differs from the reference."""

    code: str
    stage: str
    text: str
    remedy: str = ""  # what to change in the candidate
    is_guess: bool = False  # other causes fit the candidate's fields equally well


class Explanation(BaseModel, frozen=True):
    """The diagnosis of a mismatch.

    Attributes
    ----------
    explained
        Whether the causes account for every field. Otherwise they account for the early stages only.
    error_before, error_after
        The largest error over all fields, before and after allowing for the causes; None if it is not finite.
    summary
        The findings as one paragraph.
    readings
        Every set of conventions that fits, for weighing against other cases. It is not stored.
    ratios
        Likewise, the candidate's value over R's in each field of a single number that no cause explains.
    """

    first_stage: str | None
    causes: tuple[Cause, ...] = ()
    explained: bool = False
    error_before: float | None = None
    error_after: float | None = None
    notes: tuple[str, ...] = ()
    summary: str = ""
    readings: Any = Field(default=None, exclude=True, repr=False)
    ratios: dict[str, float] = Field(default={}, exclude=True, repr=False)

    def restated(self, **changes: Any) -> Self:
        """A copy with these changes, and its summary to match."""
        changed = self.model_copy(update=changes)
        return changed.model_copy(update={"summary": " ".join(changed.findings)})

    @property
    def findings(self) -> list[str]:
        """The diagnosis, a sentence at a time."""
        findings = [f"First differs at: {self.first_stage}."] if self.first_stage else []
        findings += [f"A guess: {cause.text}" if cause.is_guess else cause.text for cause in self.causes]
        if not self.explained:
            findings.append(f"No cause in our catalogue accounts for {'the rest' if self.causes else 'it'}.")
        elif self.first_stage:
            findings.append(f"Allowing for this leaves an error of {self.error_after:.1e}.")
        return [*findings, *self.notes]


class DataRecord(BaseModel):
    """Which data were fitted."""

    name: str
    shape: tuple[int, ...]
    sha256: str


class SideRecord(BaseModel):
    """What one side did: its call, and the hash of its answer or why it gave none."""

    call: str = ""
    failure: Failure | None = None
    message: str = ""
    warnings: tuple[str, ...] = ()
    answer_hash: str | None = None


class CaseRecord(BaseModel):
    """An entry of `cases` in results.json.

    Attributes
    ----------
    estimator, title
        The method's name and title.
    reference, reference_title, independent
        The reference's name and title, and whether someone else wrote it.
    rule
        The name of the judge's rule that gave the verdict.
    errors
        The error of each field compared, in the order of the stages. None stands for a NaN or a wrong shape.
    discrete
        The fields whose error is a count of differing entries.
    failing
        The fields beyond their tolerance.
    tolerances
        The value and the reason's key, for each continuous field whose tolerance is not the default.
    departures, as_r
        For a departure, the names of our rules; and the call that gives R's numbers, if R has any.
    defect
        For a reference defect, its kind in a few words.
    unconfirmed
        The candidate's answer cannot be held against R's, and nothing else shows that it is right.
    remarks
        Sentences that qualify the verdict, such as a user's choices.
    shrunk
        A small input that still shows a mismatch, with both answers: by the code of its cause, or else by its field.
    scripts
        The folder with the data and the scripts that show a mismatch.
    """

    id: str
    estimator: str
    title: str
    reference: str
    reference_title: str
    independent: bool
    verdict: Verdict
    rule: str | None = None
    reason: str = ""
    data: DataRecord
    seed: int
    options: dict[str, Any] = {}
    candidate_side: SideRecord = SideRecord()
    reference_side: SideRecord = SideRecord()
    errors: dict[str, float | None] = {}
    discrete: list[str] = []
    failing: list[str] = []
    tolerances: dict[str, tuple[float | None, str]] = {}
    known_difference: str | None = None
    departures: tuple[str, ...] = ()
    as_r: str | None = None
    defect: str | None = None
    unconfirmed: bool = False
    remarks: tuple[str, ...] = ()
    cause: Explanation | None = None
    shrunk: dict[str, str] = {}
    scripts: str | None = None


class TruthRecord(BaseModel):
    """An entry of `truth` in results.json: what one guarantee claims, what was measured, and the bounds for that."""

    id: str
    estimator: str
    title: str
    claim: str
    holds: bool = False
    measured: float | None = None
    low: float | None = None
    high: float | None = None
    failure: str = ""  # why nothing was measured

    @property
    def reason(self) -> str:
        if self.measured is None:
            return f"{self.claim} could not be measured. {self.failure}".strip()
        ends = (("least", self.low), ("most", self.high))
        bounds = " and ".join(f"at {end} {bound:.3g}" for end, bound in ends if bound is not None)
        return f"{self.claim} is {self.measured:.3g}, and must be {bounds}."
