"""From a case and two sides to a verdict."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.judging.causes import explain
from harness.judging.coherence import incoherence
from harness.judging.equivariance import departure_from_twin, derived_twins, twin_case
from harness.judging.evidence import arbitrary_sign
from harness.judging.invariants import broken_property, misshapen_field
from harness.judging.known import KNOWN_DIFFERENCES, find_known_difference, in_the_convention_of_r, is_below
from harness.judging.trial import Trial
from harness.methods.catalogue import ESTIMATORS
from harness.model.case import Case
from harness.model.differences import Difference, failing
from harness.model.fields import STAGES
from harness.model.outcome import Outcome, RSide, Side
from harness.model.tolerances import DEFAULT, EXACT
from harness.model.verdicts import FAILING, Verdict
from harness.sides import Ours

NOT_ASKED = Outcome()


@dataclass
class Judgement:
    verdict: Verdict
    reason: str = ""
    candidate: Outcome = NOT_ASKED
    reference: Outcome = NOT_ASKED
    differences: list[Difference] = field(default_factory=list)
    known_difference: str | None = None
    cause: dict[str, Any] | None = None
    unconfirmed: bool = False  # R is at fault, and nothing shows that the candidate is right

    def record(self, case: Case) -> dict[str, Any]:
        """The case's entry in results.json. Its size does not depend on that of the data."""
        entry = {
            "id": case.id,
            "estimator": case.estimator,
            "reference": case.reference,
            "verdict": self.verdict.value,
            "reason": self.reason,
            "data": {"name": case.data.name, "shape": list(case.data.values.shape), "sha256": case.data.sha256},
            "seed": case.seed,
            "options": case.options,
            "candidate_side": _side_record(self.candidate),
            "reference_side": _side_record(self.reference),
            "errors": {d.field: _rounded(d.error) for d in self.differences},
            "failing": [d.field for d in failing(self.differences)],
            "tolerances": {
                d.field: [_rounded(d.tolerance), d.reason]
                for d in self.differences
                if (d.tolerance, d.reason) not in (DEFAULT, EXACT)
            },
        }
        extras = {"known_difference": self.known_difference, "cause": self.cause, "unconfirmed": self.unconfirmed}
        return entry | {name: value for name, value in extras.items() if value}


def judge(case: Case, candidate: Side, reference: RSide) -> Judgement:
    """Run both sides, compare them, and look for evidence where they differ."""
    if case.robustbase_below and not is_below(reference.versions(), case.robustbase_below):
        return Judgement(Verdict.NOT_RUN, f"Needs a robustbase below {case.robustbase_below}: add --robustbase 0.95.")
    trial = Trial.run(case, candidate, reference)
    judgement = _settle(trial)
    judgement.candidate, judgement.reference, judgement.differences = trial.ours, trial.theirs, trial.differences
    if judgement.verdict is Verdict.MISMATCH and trial.failing:
        explanation = explain(
            case.data.values,
            trial.our_fields,
            trial.their_fields,
            estimator=case.estimator,
            options=case.options,
            seed=case.seed,
            tolerance=trial.tolerance.value,
        )
        judgement.cause = explanation.model_dump(mode="json") | {"summary": " ".join(explanation.findings)}
    return judgement


def _settle(trial: Trial) -> Judgement:
    """The verdict. Where the two answers leave a failure unexplained, ask R related questions."""
    judgement = _decide(trial)
    is_open = judgement.verdict in FAILING or judgement.unconfirmed
    if not is_open or trial.case.twin or trial.agrees:
        return judgement
    if trial.case.estimator == "pca":
        return _inherited(trial) or judgement
    for twin in derived_twins(trial.case) if trial.our_fields and ESTIMATORS[trial.case.estimator].takes_data else ():
        twinned = replace(trial, case=replace(trial.case, twin=twin))
        again = _decide(twinned)
        if again.verdict is Verdict.REFERENCE_DEFECT:
            return again
        if judgement.unconfirmed and again.verdict is Verdict.MISMATCH and _twin_refutes(twinned):
            return again
    return judgement


def _twin_refutes(trial: Trial) -> bool:
    """Whether it counts against the candidate that its answer does not follow from R's to a derived twin."""
    assert trial.case.twin
    harmless = in_the_convention_of_r(Trial.run(twin_case(trial.case), trial.candidate, trial.reference))
    if harmless.agrees:
        return trial.case.twin.is_exact
    return _decide(harmless).verdict is Verdict.MISMATCH


def _inherited(trial: Trial) -> Judgement | None:
    """Our PCA has the excuse of the estimator inside it, if R makes the same PCA of our estimate."""
    if not isinstance(trial.candidate, Ours) or not trial.our_fields or not (inner := trial.inner()).our_fields:
        return None
    judgement = _settle(inner)
    if judgement.verdict not in (Verdict.KNOWN_DIFFERENCE, Verdict.REFERENCE_DEFECT):
        return None
    given = trial.from_our_estimate(inner)
    if not given.agrees and not (given.failing and arbitrary_sign(given)):
        return None
    reason = f"The estimate inside differs. {judgement.reason} From our estimate, R gives our PCA."
    return replace(judgement, reason=reason)


def _decide(trial: Trial) -> Judgement:
    ours, theirs = trial.ours, trial.theirs
    for outcome in (ours, theirs):
        if outcome.failure == "unsupported":
            return Judgement(Verdict.NOT_RUN, outcome.message)
    if theirs.failure == "error":
        return Judgement(Verdict.ERROR, f"The reference could not be called: {theirs.message}")
    if theirs.failure == "timeout" and not trial.case.twin:  # nothing shows that R would never have answered
        return Judgement(Verdict.ERROR, f"{theirs.message}. Raise --time-limit.")
    if ours.fields is None:
        return _without_an_answer(trial)
    if not ours.fields:
        return Judgement(Verdict.ERROR, "The candidate returned no known field, such as center or covariance.")
    if theirs.fields is not None and not trial.differences:
        return Judgement(Verdict.NOT_RUN, "The two sides offer no field in common.")
    lacking = [name for name in STAGES if name in trial.their_fields and name not in ours.fields]
    if lacking and isinstance(trial.candidate, Ours):  # other candidates are judged on what they offer
        return Judgement(Verdict.MISMATCH, f"Our answer lacks {', '.join(lacking)}, which R gives.")
    if not trial.agrees:
        return _weigh_evidence(trial)
    witnessed = KNOWN_DIFFERENCES.get(trial.case.witness_of or "")
    if witnessed and witnessed.applies(trial):
        return Judgement(Verdict.MISMATCH, f"The known difference {witnessed.code} no longer shows: remove it.")
    return Judgement(Verdict.MATCH)


def _weigh_evidence(trial: Trial) -> Judgement:
    """The candidate has an answer, and it is not R's."""
    case = trial.case
    differences = "; ".join(map(str, trial.failing[:3]))
    if flaw := _flaw_of_candidate(in_the_convention_of_r(trial) if case.twin else trial):
        if trial.failing and not broken_property(trial.their_fields, case.data.values):
            return Judgement(Verdict.MISMATCH, differences)
        return Judgement(Verdict.MISMATCH, f"R has no valid answer, but the candidate's is wrong: {flaw}")
    if defect := _defect_of_reference(trial):
        if not ESTIMATORS[case.estimator].reference(case.reference).independent:
            return Judgement(Verdict.NOT_RUN, "The plain-R reference breaks down on this input.")
        if case.twin:
            confirmed = f"The candidate's answer follows from R's answer to a twin problem: {case.twin.property}."
            return Judgement(Verdict.REFERENCE_DEFECT, f"{defect} {confirmed}")
        reason = f"{defect} The candidate's answer is consistent in itself, but is not confirmed."
        return Judgement(Verdict.REFERENCE_DEFECT, reason, unconfirmed=True)
    if known := find_known_difference(trial):
        return Judgement(Verdict.KNOWN_DIFFERENCE, known[1], known_difference=known[0])
    return Judgement(Verdict.MISMATCH, differences)


def _without_an_answer(trial: Trial) -> Judgement:
    ours, theirs = trial.ours, trial.theirs
    if ours.failure == "refused" and not trial.case.twin:  # a case with a twin has an answer
        if theirs.failure == "refused":
            return Judgement(Verdict.MATCH, "Both sides refuse this input.")
        if theirs.fields and (broken := broken_property(theirs.fields, trial.case.data.values)):
            reason = f"R's {broken}. The candidate refuses: {ours.message}"
            return Judgement(Verdict.REFERENCE_DEFECT, reason, unconfirmed=True)
        singular = KNOWN_DIFFERENCES["pca_of_an_exact_fit"]  # which exact fit it is decides whether a PCA exists
        if singular.applies(trial) and (shown := singular.demonstrate(trial)):
            return Judgement(Verdict.KNOWN_DIFFERENCE, f"{shown} {ours.message}", known_difference=singular.code)
    return Judgement(Verdict.ERROR, f"The candidate failed: {ours.message}")


def _flaw_of_candidate(trial: Trial) -> str | None:
    case, fields = trial.case, trial.our_fields
    if misshapen := misshapen_field(fields, case.data.values):
        return f"{misshapen} has a wrong shape"
    if broken := broken_property(fields, case.data.values):
        return broken
    if case.twin and (departure := departure_from_twin(case, fields, trial.reference, trial.tolerance)):
        return departure
    return incoherence(case, fields) if ESTIMATORS[case.estimator].takes_data else None


def _defect_of_reference(trial: Trial) -> str | None:
    case, theirs = trial.case, trial.theirs
    if theirs.fields is None:
        return f"R stops: “{theirs.message.strip(' .')}”." if theirs.failure == "refused" else f"{theirs.message}."
    if broken := broken_property(theirs.fields, trial.case.data.values):
        return f"R's {broken}."
    if case.twin and (departure := departure_from_twin(case, theirs.fields, trial.reference, trial.tolerance)):
        return f"R contradicts its own answer to the twin problem: {departure}."
    return None


def _side_record(outcome: Outcome) -> dict[str, Any]:
    entry = {"call": outcome.call, "failure": outcome.failure, "message": outcome.message, "warnings": outcome.warnings}
    if outcome.fields:
        digest = hashlib.sha256()
        for name in sorted(outcome.fields):
            values = np.asarray(outcome.fields[name])
            if values.dtype.kind == "f":
                values = np.where(np.isnan(values), np.nan, values)  # R's NA is a NaN with other bits
            digest.update(name.encode() + values.tobytes())
        entry["answer_hash"] = digest.hexdigest()[:16]
    return {name: value for name, value in entry.items() if value}


def _rounded(number: float) -> float | None:
    return float(f"{number:.3g}") if np.isfinite(number) else None
