"""From a case and two sides to a verdict."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from harness.judging.causes import explain
from harness.judging.coherence import incoherence
from harness.judging.equivariance import general_equivalents
from harness.judging.judgement import Judgement
from harness.model.case import Case
from harness.model.differences import failing
from harness.model.equivalents import Equivalent
from harness.model.fields import CHECKED_ALONE, Fields
from harness.model.invariants import broken_property, is_singular, misshapen_field
from harness.model.known import find_known_difference, is_below
from harness.model.outcome import Side
from harness.model.trial import Trial
from harness.model.verdicts import Verdict

__all__ = ["Judgement", "extend", "judge"]

DEEPEST = 3  # equivalent problems of equivalent problems


class Defect(NamedTuple):
    """What is wrong with the reference's answer: its kind in a few words, and the evidence."""

    kind: str
    text: str


def judge(case: Case, candidate: Side, reference: Side) -> Judgement:
    """Run both sides, compare them, and look for evidence where they differ."""
    if case.robustbase_below and not is_below(reference.versions(), case.robustbase_below):
        return Judgement(Verdict.NOT_RUN, f"Needs a robustbase below {case.robustbase_below}: add --robustbase 0.95.")
    trial = Trial.run(case, candidate, reference)
    judgement = _settle(trial, DEEPEST)
    judgement.candidate, judgement.reference = trial.candidate_outcome, trial.reference_outcome
    judgement.differences, judgement.remarks = trial.differences, trial.case.method.remarks
    if judgement.verdict is Verdict.MISMATCH and trial.failing:
        judgement.cause = trial.case.method.explain(trial) or explain(
            trial.case, trial.candidate_fields, trial.reference_fields
        )
    return judgement


def extend(judgement: Judgement, later: Trial) -> None:
    """Extend a verdict to a later stage, which each side computed from its own answer."""
    judgement.differences = [*judgement.differences, *later.differences]
    if judgement.verdict is Verdict.MATCH and later.failing:
        difference = _known_difference(later) or _mismatch(later)
        judgement.verdict, judgement.known_difference = difference.verdict, difference.known_difference
        judgement.reason = f"The estimates agree within tolerance, but {difference.reason}"


def _settle(trial: Trial, depth: int) -> Judgement:
    """The verdict. `depth` is how many more times an equivalent problem may be turned to."""
    if obstacle := _obstacle(trial):
        return obstacle
    if trial.candidate_outcome.fields is None:
        return _judge_refusal(trial)
    if objection := trial.case.method.objection(trial):
        return Judgement(Verdict.MISMATCH, objection)
    if trial.reference_fields and not trial.differences:
        return Judgement(Verdict.NOT_RUN, "The two sides offer no field in common.")
    if (trial.candidate.is_ours or not trial.agrees) and (flaw := _flaw(trial)):
        if trial.failing and not _defect_on_its_face(trial):
            return _mismatch(trial)
        return Judgement(Verdict.MISMATCH, f"The candidate's answer cannot be right: {flaw}.")
    required = trial.case.method.required_equivalent(trial) if trial.candidate.is_ours else None
    if required:
        return _judge_by_required(trial, required, depth)
    return _judge_agreement(trial) if trial.agrees else _judge_disagreement(trial, depth)


def _obstacle(trial: Trial) -> Judgement | None:
    """Why the two outcomes cannot be compared at all."""
    candidate, reference = trial.candidate_outcome, trial.reference_outcome
    for outcome in (candidate, reference):
        if outcome.failure == "unsupported":
            return Judgement(Verdict.NOT_RUN, outcome.message)
    if reference.failure == "error":
        return Judgement(Verdict.ERROR, f"The reference could not be called: {reference.message}")
    if unknown := [name for name in trial.reference_fields if name not in trial.case.method.schema]:
        return Judgement(Verdict.ERROR, f"The reference gives {', '.join(unknown)}, which the method's spec lacks.")
    if candidate.fields is None and candidate.failure != "refused":
        return Judgement(Verdict.ERROR, f"The candidate failed: {candidate.message}")
    return None


def _flaw(trial: Trial) -> str | None:
    """What is wrong with the candidate's answer in itself."""
    case, fields = trial.case, trial.candidate_fields
    if case.method.reference_is_definition:
        return None
    if misshapen := misshapen_field(fields, case):
        return f"{misshapen} has a wrong shape"
    confirmed = {difference.name for difference in trial.differences} if trial.agrees else set()
    return broken_property(fields, case) or incoherence(case, fields, apart_from=confirmed)


def _defect_on_its_face(trial: Trial) -> Defect | None:
    """What is wrong with the reference's outcome in itself."""
    outcome = trial.reference_outcome
    if outcome.failure == "refused":
        return Defect("stops with an error", f"R stops: “{outcome.message.strip(' .')}”.")
    if outcome.fields is None:
        return Defect("hangs or crashes", f"{outcome.message}.")
    if trial.case.method.reference_is_definition:
        return None
    if broken := broken_property(outcome.fields, trial.case):
        return Defect("gives an impossible answer", f"R's {broken}.")
    return None


def _judge_agreement(trial: Trial) -> Judgement:
    """A match, unless the case is there to show a difference."""
    witnessed = trial.case.witness_of
    known = {known.code: known for known in trial.case.method.known_differences}.get(witnessed or "")
    if witnessed and (known.applies(trial) if known else trial.candidate.is_ours):
        return Judgement(Verdict.MISMATCH, f"The answer is R's, so the difference {witnessed} no longer shows.")
    return Judgement(Verdict.MATCH)


def _judge_disagreement(trial: Trial, depth: int) -> Judgement:
    """The candidate has an answer that is sound in itself, and it is not R's."""
    defect = _defect_on_its_face(trial)
    if not defect and (known := _known_difference(trial)):
        return known
    if inherited := _inherited(trial, depth):
        return inherited
    refutation = None
    for equivalent in _equivalents(trial) if depth else ():
        judgement = _judge_by(trial, equivalent, depth)
        if judgement and judgement.passes:
            return judgement
        refutation = refutation or judgement
    if not defect:
        return _mismatch(trial)
    if refutation:
        return refutation
    if trial.reference_outcome.failure == "timeout":  # nothing shows that R would never have answered
        return _too_slow(trial)
    reason = f"{defect.text} The candidate's answer is consistent in itself, but is not confirmed."
    return Judgement(Verdict.REFERENCE_DEFECT, reason, defect=defect.kind, unconfirmed=True)


def _equivalents(trial: Trial) -> Iterable[Equivalent]:
    return chain(general_equivalents(trial), trial.case.method.equivalents(trial))


def _judge_by_required(trial: Trial, equivalent: Equivalent, depth: int) -> Judgement:
    """The verdict on data where R is known to be wrong, so that agreeing with it shows nothing."""
    if judgement := _judge_by(trial, equivalent, depth):
        return judgement
    defect = _defect_on_its_face(trial) or Defect(equivalent.defect, f"On such data R {equivalent.defect}.")
    reason = f"{defect.text} The candidate's answer could not be confirmed through {equivalent.claim}."
    return Judgement(Verdict.REFERENCE_DEFECT, reason, defect=defect.kind, unconfirmed=True)


def _judge_by(trial: Trial, equivalent: Equivalent, depth: int) -> Judgement | None:
    """The verdict that an equivalent problem leads to, if it settles anything."""
    if equivalent.case is None:
        expected = expected_of_r = equivalent.lift({})
        there = Judgement(Verdict.MATCH)
    else:
        other = trial.of(equivalent.case)
        there = _settle(other, max(depth - 1, 0))
        if not there.passes:
            is_refuted = equivalent.is_binding and there.verdict is Verdict.MISMATCH
            reason = f"The answer must follow from {equivalent.claim}. There it fails: {there.reason}"
            return Judgement(Verdict.MISMATCH, reason) if is_refuted else None
        expected = expected_of_r = equivalent.lift(_confirmed_fields(other, there))
        if there.verdict is Verdict.KNOWN_DIFFERENCE:
            expected_of_r = equivalent.lift(other.reference_fields)
    if departure := _departure(trial, trial.candidate_fields, expected):
        reason = f"The answer does not follow from {equivalent.claim}: {departure}."
        return Judgement(Verdict.MISMATCH, reason) if equivalent.is_binding else None
    confirmed = f"The candidate's answer follows from {equivalent.claim}."
    defect = _defect_on_its_face(trial)
    if not defect and (departure := _departure(trial, trial.reference_fields, expected_of_r)):
        defect = Defect(equivalent.defect, f"R {equivalent.defect}: {departure}.")
    if defect:
        return Judgement(Verdict.REFERENCE_DEFECT, f"{defect.text} {confirmed}", defect=defect.kind)
    if trial.agrees:
        return _judge_agreement(trial)
    return None


def _confirmed_fields(trial: Trial, judgement: Judgement) -> Fields:
    """The right answer to a case that passed: the candidate's, with R's own numbers wherever the two match."""
    schema = trial.case.method.schema
    fields = {name: value for name, value in trial.candidate_fields.items() if schema[name].stage != CHECKED_ALONE}
    return fields | trial.reference_fields if judgement.verdict is Verdict.MATCH else fields


def _departure(trial: Trial, fields: Fields, expected: Fields) -> str | None:
    """How an answer fails to be what is expected."""
    if lacking := [name for name in trial.case.method.main_fields if name not in expected]:
        return f"nothing confirms {lacking[0]}"
    tolerance = trial.case.method.tolerance(trial.case, expected)
    return "; ".join(map(str, failing(trial.compare(fields, expected, tolerance))[:3])) or None


def _inherited(trial: Trial, depth: int) -> Judgement | None:
    """Our answer has the verdict of the estimator inside it, if what follows from our estimate is confirmed."""
    inner = trial.inner() if trial.candidate.is_ours else None
    if not inner or not inner.candidate_fields:
        return None
    inside = _settle(inner, depth)
    if not inside.passes:
        return inside if inside.unconfirmed else None
    after = _settle(trial.of(trial.case.method.given_inner(trial.case, inner.candidate_fields)), depth)
    if not after.passes:
        return None
    if inside.verdict is Verdict.MATCH:
        return None if after.verdict is Verdict.MATCH else after
    rest = after.reason or "R gives our answer."
    return replace(inside, reason=f"The estimate inside differs. {inside.reason} From our estimate: {rest}")


def _judge_refusal(trial: Trial) -> Judgement:
    """The candidate refuses the data, which is right only if R has no estimate either, here or in other units."""
    message = trial.candidate_outcome.message
    if trial.reference_outcome.failure == "timeout":
        return _too_slow(trial)
    defect = _defect_on_its_face(trial)
    if not defect and not trial.case.method.reference_is_definition and is_singular(trial.reference_fields):
        defect = Defect("", "R's covariance is singular.")
    if not defect:
        return _refusal_inherited(trial) or Judgement(
            Verdict.MISMATCH, f"R answers, but the candidate refuses: {message}"
        )
    for equivalent in _equivalents(trial):
        answer = trial.reference.run(equivalent.case).fields if equivalent.case else None
        if answer and _is_usable(equivalent.lift(answer), trial.case):
            reason = f"{defect.text} But there is an answer, from {equivalent.claim}. The candidate refuses: {message}"
            return Judgement(Verdict.MISMATCH, reason)
    return Judgement(Verdict.BOTH_REFUSE, f"{defect.text} The candidate refuses: {message}")


def _refusal_inherited(trial: Trial) -> Judgement | None:
    """Where the estimator inside rightly differs from R's, R too may make nothing of our estimate."""
    inner = trial.inner() if trial.candidate.is_ours else None
    if not inner or inner.agrees:
        return None
    inside = _settle(inner, DEEPEST)
    if inside.passes:
        given = trial.of(trial.case.method.given_inner(trial.case, inner.candidate_fields))
        inside = _settle(given, DEEPEST)
    return inside if inside.verdict is Verdict.BOTH_REFUSE else None


def _is_usable(fields: Fields, case: Case) -> bool:
    return not broken_property(fields, case) and not is_singular(fields)


def _known_difference(trial: Trial) -> Judgement | None:
    if known := find_known_difference(trial):
        code, evidence = known
        return Judgement(Verdict.KNOWN_DIFFERENCE, evidence, known_difference=code)
    return None


def _mismatch(trial: Trial) -> Judgement:
    return Judgement(Verdict.MISMATCH, "; ".join(map(str, trial.failing[:3])))


def _too_slow(trial: Trial) -> Judgement:
    return Judgement(Verdict.ERROR, f"{trial.reference_outcome.message}. Raise --time-limit.")
