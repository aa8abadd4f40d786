"""From a case and two sides to a verdict."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from harness.judging.causes import explain
from harness.judging.coherence import incoherence
from harness.judging.equivariance import departure_from_twin, derived_twins, twin_case
from harness.model.case import Case
from harness.model.differences import Difference, failing
from harness.model.invariants import broken_property, misshapen_field
from harness.model.known import find_known_difference, is_below
from harness.model.method import Gives
from harness.model.outcome import Outcome, Side
from harness.model.records import CaseRecord, DataRecord, Explanation, SideRecord
from harness.model.tolerances import DEFAULT, EXACT
from harness.model.trial import Trial
from harness.model.verdicts import FAILING, Verdict

NOT_ASKED = Outcome()


@dataclass
class Judgement:
    """A verdict with all that it rests on."""

    verdict: Verdict
    reason: str = ""
    candidate: Outcome = NOT_ASKED
    reference: Outcome = NOT_ASKED
    differences: list[Difference] = field(default_factory=list)
    known_difference: str | None = None
    cause: Explanation | None = None
    unconfirmed: bool = False  # R is at fault, and nothing shows that the candidate is right

    def record(self, case: Case) -> CaseRecord:
        """The case's entry in results.json."""
        return CaseRecord(
            id=case.id,
            estimator=case.method.name,
            title=case.method.title,
            reference=case.reference.name,
            reference_title=case.reference.title,
            independent=case.reference.independent,
            verdict=self.verdict,
            reason=self.reason,
            data=DataRecord(name=case.data.name, shape=case.data.values.shape, sha256=case.data.sha256),
            seed=case.seed,
            options=case.options,
            candidate_side=_side_record(self.candidate),
            reference_side=_side_record(self.reference),
            errors={d.name: _rounded(d.error) for d in self.differences},
            discrete=[d.name for d in self.differences if d.field.is_discrete],
            failing=[d.name for d in failing(self.differences)],
            tolerances={
                d.name: (_rounded(d.tolerance.value), d.tolerance.reason)
                for d in self.differences
                if d.tolerance not in (DEFAULT, EXACT)
            },
            known_difference=self.known_difference,
            cause=self.cause,
            unconfirmed=self.unconfirmed,
        )


def judge(case: Case, candidate: Side, reference: Side) -> Judgement:
    """Run both sides, compare them, and look for evidence where they differ."""
    if case.robustbase_below and not is_below(reference.versions(), case.robustbase_below):
        return Judgement(Verdict.NOT_RUN, f"Needs a robustbase below {case.robustbase_below}: add --robustbase 0.95.")
    trial = Trial.run(case, candidate, reference)
    judgement = _settle(trial)
    judgement.candidate, judgement.reference = trial.candidate_outcome, trial.reference_outcome
    judgement.differences = trial.differences
    if judgement.verdict is Verdict.MISMATCH and trial.failing:
        judgement.cause = explain(case, trial.candidate_fields, trial.reference_fields)
    return judgement


def extend(judgement: Judgement, later: Trial) -> None:
    """Extend a verdict to a later stage, which each side computed from its own answer."""
    judgement.differences = [*judgement.differences, *later.differences]
    if judgement.verdict is Verdict.MATCH and later.failing:
        difference = _known_or_mismatch(later)
        judgement.verdict, judgement.known_difference = difference.verdict, difference.known_difference
        judgement.reason = f"The estimates agree within tolerance, but {difference.reason}"


def _settle(trial: Trial) -> Judgement:
    """The verdict. Where the two answers leave a failure unexplained, ask R related questions."""
    judgement, case = _decide(trial), trial.case
    is_open = judgement.verdict in FAILING or judgement.unconfirmed
    if not is_open or case.twin or trial.agrees or not trial.candidate_fields or case.method.gives is Gives.OTHER:
        return judgement
    if case.method.inner(case.options):
        return _inherited(trial) or judgement
    for twin in derived_twins(case):
        twinned = replace(trial, case=replace(case, twin=twin))
        again = _decide(twinned)
        if again.verdict is Verdict.REFERENCE_DEFECT:
            return again
        if judgement.unconfirmed and again.verdict is Verdict.MISMATCH and _twin_refutes(twinned):
            return again
    return judgement


def _twin_refutes(trial: Trial) -> bool:
    """Whether it counts against the candidate that its answer does not follow from R's to a derived twin."""
    assert trial.case.twin
    harmless = trial.case.method.in_convention_of_reference(trial.of(twin_case(trial.case)))
    if harmless.agrees:
        return trial.case.twin.is_exact
    return _decide(harmless).verdict is Verdict.MISMATCH


def _inherited(trial: Trial) -> Judgement | None:
    """Our answer has the verdict of the estimator inside it, if R makes the same of our estimate."""
    inner = trial.inner() if trial.candidate.is_ours else None
    if not inner or not inner.candidate_fields:
        return None
    judgement = _settle(inner)
    if judgement.verdict not in (Verdict.KNOWN_DIFFERENCE, Verdict.REFERENCE_DEFECT):
        return None
    given = trial.case.method.given_inner(trial, inner)
    own = trial.case.method.known_differences
    if not given.agrees and not (given.failing and any(known.demonstrate(given) for known in own)):
        return None
    reason = f"The estimate inside differs. {judgement.reason} From our estimate, R gives our PCA."
    return replace(judgement, reason=reason)


def _decide(trial: Trial) -> Judgement:
    candidate, reference, schema = trial.candidate_outcome, trial.reference_outcome, trial.case.method.schema
    for outcome in (candidate, reference):
        if outcome.failure == "unsupported":
            return Judgement(Verdict.NOT_RUN, outcome.message)
    if reference.failure == "error":
        return Judgement(Verdict.ERROR, f"The reference could not be called: {reference.message}")
    if reference.failure == "timeout" and not trial.case.twin:  # nothing shows that R would never have answered
        return Judgement(Verdict.ERROR, f"{reference.message}. Raise --time-limit.")
    if unknown := [name for name in trial.reference_fields if name not in schema]:
        return Judgement(Verdict.ERROR, f"The reference gives {', '.join(unknown)}, which the method's spec lacks.")
    if candidate.fields is None:
        return _without_an_answer(trial)
    if not candidate.fields:
        return Judgement(Verdict.ERROR, "The candidate returned no known field, such as center or covariance.")
    if reference.fields is not None and not trial.differences:
        return Judgement(Verdict.NOT_RUN, "The two sides offer no field in common.")
    lacking = [name for name in schema if name in trial.reference_fields and name not in candidate.fields]
    if lacking and trial.candidate.is_ours:  # other candidates are judged on what they offer
        return Judgement(Verdict.MISMATCH, f"Our answer lacks {', '.join(lacking)}, which R gives.")
    if not trial.agrees:
        return _weigh_evidence(trial)
    for known in trial.case.method.known_differences:
        if known.code == trial.case.witness_of and known.applies(trial):
            return Judgement(Verdict.MISMATCH, f"The known difference {known.code} no longer shows: remove it.")
    return Judgement(Verdict.MATCH)


def _weigh_evidence(trial: Trial) -> Judgement:
    """The candidate has an answer, and it is not R's."""
    case = trial.case
    if flaw := _flaw_of_candidate(case.method.in_convention_of_reference(trial) if case.twin else trial):
        if trial.failing and not broken_property(trial.reference_fields, case):
            return _mismatch(trial)
        return Judgement(Verdict.MISMATCH, f"R has no valid answer, but the candidate's is wrong: {flaw}")
    if defect := _defect_of_reference(trial):
        if not case.reference.independent:
            return Judgement(Verdict.NOT_RUN, "The plain-R reference breaks down on this input.")
        if case.twin:
            confirmed = f"The candidate's answer follows from R's answer to a twin problem: {case.twin.property}."
            return Judgement(Verdict.REFERENCE_DEFECT, f"{defect} {confirmed}")
        reason = f"{defect} The candidate's answer is consistent in itself, but is not confirmed."
        return Judgement(Verdict.REFERENCE_DEFECT, reason, unconfirmed=True)
    return _known_or_mismatch(trial)


def _known_or_mismatch(trial: Trial) -> Judgement:
    if known := find_known_difference(trial):
        code, evidence = known
        return Judgement(Verdict.KNOWN_DIFFERENCE, evidence, known_difference=code)
    return _mismatch(trial)


def _mismatch(trial: Trial) -> Judgement:
    return Judgement(Verdict.MISMATCH, "; ".join(map(str, trial.failing[:3])))


def _without_an_answer(trial: Trial) -> Judgement:
    candidate, reference = trial.candidate_outcome, trial.reference_outcome
    if candidate.failure == "refused" and not trial.case.twin:  # a case with a twin has an answer
        if reference.failure == "refused":
            return Judgement(Verdict.MATCH, "Both sides refuse this input.")
        if reference.fields and (broken := broken_property(reference.fields, trial.case)):
            reason = f"R's {broken}. The candidate refuses: {candidate.message}"
            return Judgement(Verdict.REFERENCE_DEFECT, reason, unconfirmed=True)
        for known in trial.case.method.known_differences:
            if known.explains_refusal and known.applies(trial) and (evidence := known.demonstrate(trial)):
                reason = f"{evidence} {candidate.message}"
                return Judgement(Verdict.KNOWN_DIFFERENCE, reason, known_difference=known.code)
    return Judgement(Verdict.ERROR, f"The candidate failed: {candidate.message}")


def _flaw_of_candidate(trial: Trial) -> str | None:
    case, fields = trial.case, trial.candidate_fields
    if misshapen := misshapen_field(fields, case):
        return f"{misshapen} has a wrong shape"
    if broken := broken_property(fields, case):
        return broken
    if case.twin and (departure := departure_from_twin(trial, fields)):
        return departure
    return None if case.method.gives is Gives.OTHER else incoherence(case, fields)


def _defect_of_reference(trial: Trial) -> str | None:
    reference = trial.reference_outcome
    if reference.failure == "refused":
        return f"R stops: “{reference.message.strip(' .')}”."
    if reference.fields is None:
        return f"{reference.message}."
    if broken := broken_property(reference.fields, trial.case):
        return f"R's {broken}."
    if trial.case.twin and (departure := departure_from_twin(trial, reference.fields)):
        return f"R contradicts its own answer to the twin problem: {departure}."
    return None


def _side_record(outcome: Outcome) -> SideRecord:
    record = SideRecord(call=outcome.call, failure=outcome.failure, message=outcome.message, warnings=outcome.warnings)
    if outcome.fields:
        digest = hashlib.sha256()
        for name in sorted(outcome.fields):
            values = np.asarray(outcome.fields[name])
            if values.dtype.kind == "f":
                values = np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN with other bits
            digest.update(name.encode() + values.tobytes())
        record.answer_hash = digest.hexdigest()[:16]
    return record


def _rounded(number: float) -> float | None:
    return float(f"{number:.3g}") if np.isfinite(number) else None
