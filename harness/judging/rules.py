"""The rules of the judge. A case has the verdict of the first rule in `RULES` that yields a finding.

docs/verdicts.md has the same list as a table. Each rule may take for granted that none before it applies.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.evidence.base import shown_differences
from harness.evidence.coherence import incoherence
from harness.evidence.invariants import broken_property, is_singular, misshapen_field
from harness.evidence.known import LIMIT_OF_PLAIN_R, ROUNDING_IN_R
from harness.judging.inquiry import Fault, Inquiry
from harness.judging.judgement import Finding, Judgement
from harness.judging.proof import Proof
from harness.model.differences import fields_of, in_words
from harness.model.tolerances import CEILING
from harness.model.verdicts import Verdict

Findings = Iterator[Finding]


# Whether there is anything to compare


def not_offered(inquiry: Inquiry) -> Findings:
    for outcome in (inquiry.trial.candidate_outcome, inquiry.trial.reference_outcome):
        if outcome.failure == "unsupported":
            yield Finding(outcome.message)


def failed(inquiry: Inquiry) -> Findings:
    trial = inquiry.trial
    candidate, reference = trial.candidate_outcome, trial.reference_outcome
    if reference.failure == "error":
        yield Finding(f"The reference could not be called: {reference.message}")
    if unknown := [name for name in trial.reference_fields if name not in trial.case.method.schema]:
        yield Finding(f"The reference gives {', '.join(unknown)}, which the method's spec lacks.")
    if candidate.failure == "refused":
        yield from too_slow(inquiry)
    elif candidate.fields is None:
        yield Finding(f"The candidate failed: {candidate.message}")


def no_yardstick(inquiry: Inquiry) -> Findings:
    yield from map(Finding, inquiry.evidence.obstacles(inquiry.trial))


def needless_refusal(inquiry: Inquiry) -> Findings:
    trial, message = inquiry.trial, inquiry.trial.candidate_outcome.message
    if trial.candidate_outcome.failure != "refused":
        return
    why = _why_r_has_no_estimate(inquiry)
    if not why:
        yield Finding(f"R answers, but the candidate refuses: {message}")
    for equivalent in inquiry.evidence.equivalents(trial):
        if equivalent.case and (answer := trial.reference.run(equivalent.case).fields):
            answer = equivalent.lift(answer)
            if not broken_property(answer, trial.case) and not is_singular(answer):
                yield Finding(
                    f"{why} But there is an answer, from {equivalent.claim}. The candidate refuses: {message}"
                )


def both_refuse(inquiry: Inquiry) -> Findings:
    if (outcome := inquiry.trial.candidate_outcome).failure == "refused":
        yield Finding(f"{_why_r_has_no_estimate(inquiry)} The candidate refuses: {outcome.message}")


def _why_r_has_no_estimate(inquiry: Inquiry) -> str:
    """Empty if R has an estimate that the candidate should have had too."""
    if inquiry.no_answer:
        return inquiry.no_answer.text
    if not inquiry.evidence.reference_is_definition and is_singular(inquiry.trial.reference_fields):
        return "R's covariance is singular."
    for proof in inquiry.proofs:
        if proof.premise and proof.premise.verdict is not Verdict.MATCH and proof.there.verdict is Verdict.BOTH_REFUSE:
            return "The estimate inside rightly differs from R's, and R makes nothing of ours."
    return ""


# The candidate's answer in itself


def objection(inquiry: Inquiry) -> Findings:
    yield from map(Finding, inquiry.evidence.objections(inquiry.trial))
    if inquiry.departure and (why := inquiry.departure.objection(inquiry.trial)):
        yield Finding(why)


def nothing_shared(inquiry: Inquiry) -> Findings:
    if inquiry.trial.reference_outcome.fields is not None and not inquiry.trial.differences:
        yield Finding("The two sides offer no field in common.")


def impossible(inquiry: Inquiry) -> Findings:
    trial = inquiry.trial
    case, fields = trial.case, trial.candidate_fields
    if inquiry.evidence.reference_is_definition or (trial.agrees and not trial.candidate.is_ours):
        return
    confirmed = {difference.name for difference in trial.differences} if trial.agrees else set()
    flaw = misshapen_field(fields, case) or broken_property(fields, case) or incoherence(case, fields, confirmed)
    if flaw and trial.failing and not inquiry.no_answer:
        yield Finding(in_words(trial.failing))  # how it differs from R says more than the flaw does
    elif flaw:
        yield Finding(f"The candidate's answer cannot be right: {flaw}.")


def breaks_its_rule(inquiry: Inquiry) -> Findings:
    if inquiry.departure and not inquiry.confirmations:
        yield from _refutations(inquiry)


def _refutations(inquiry: Inquiry) -> Findings:
    yield from (Finding(proof.refutation) for proof in inquiry.proofs if proof.refutation)


# The answer is R's


def lost_difference(inquiry: Inquiry) -> Findings:
    trial, witnessed = inquiry.trial, inquiry.trial.case.witness_of
    known = {known.code: known for known in inquiry.evidence.known_differences}.get(witnessed or "")
    if witnessed and trial.agrees and (known.applies(trial) if known else trial.candidate.is_ours):
        yield Finding(f"The answer is R's, so the difference {witnessed} no longer shows.")


def agrees(inquiry: Inquiry) -> Findings:
    if inquiry.trial.agrees and (not inquiry.departure or inquiry.confirmations):
        yield Finding()


# The answer is not R's, and something accounts for that


def catalogued(inquiry: Inquiry) -> Findings:
    if not inquiry.no_answer and not inquiry.departure:
        yield from (Finding(evidence, known_difference=code) for code, evidence in shown_differences(inquiry.trial))


def as_r_differs(inquiry: Inquiry) -> Findings:
    if inquiry.departures and not inquiry.no_answer and inquiry.as_r.verdict in (Verdict.MISMATCH, Verdict.DEPARTURE):
        yield Finding(f"With as_r=True the answer must be R's, and is not: {inquiry.as_r.reason}")


def departs(inquiry: Inquiry) -> Findings:
    for proof in inquiry.confirmations if inquiry.departures else ():
        text = f"By default we {inquiry.departure.text}. {proof.text}" if inquiry.departure else proof.text
        if inquiry.no_answer:
            yield Finding(f"{text} {inquiry.no_answer.text}", departures=inquiry.departures)
        elif inquiry.as_r.rule in (both_refuse.__name__, no_yardstick.__name__):
            yield Finding(f"{text} R's own answer is singular.", departures=inquiry.departures)
        elif inquiry.as_r.verdict in (Verdict.MATCH, Verdict.KNOWN_DIFFERENCE):
            yield Finding(text, departures=inquiry.departures, as_r=inquiry.as_r.candidate.call)


def known_inside(inquiry: Inquiry) -> Findings:
    for proof in inquiry.confirmations:
        if proof.inherited.verdict is Verdict.KNOWN_DIFFERENCE:
            yield Finding(proof.text, known_difference=proof.inherited.known_difference)


def plain_r_falls_short(inquiry: Inquiry) -> Findings:
    for proof in _against_r(inquiry) if not inquiry.trial.case.reference.independent else ():
        what = inquiry.no_answer.text if inquiry.no_answer else f"{in_words(inquiry.trial.failing)}."
        yield Finding(f"{what} That R is our own. {proof.text}", known_difference=LIMIT_OF_PLAIN_R.code)


def rounding_in_r(inquiry: Inquiry) -> Findings:
    for proof in _against_r(inquiry):
        is_slight = all(not each.field.is_discrete and each.error <= CEILING for each in proof.errors_of_r)
        is_rounding = proof.equivalent.is_rounding or (is_slight and not inquiry.no_answer)
        if is_rounding and not proof.there.defect:
            what = (
                inquiry.no_answer.text if inquiry.no_answer else f"Rounding moves R's {fields_of(proof.errors_of_r)}."
            )
            yield Finding(f"{what} {proof.text}", known_difference=ROUNDING_IN_R.code)


def r_is_wrong(inquiry: Inquiry) -> Findings:
    for proof in _against_r(inquiry):
        kind = proof.there.defect or proof.equivalent.defect
        fault = inquiry.no_answer or Fault(kind, f"R {kind}, which shows in {fields_of(proof.errors_of_r)}.")
        yield Finding(f"{fault.text} {proof.text}", defect=fault.kind)
    for proof in inquiry.confirmations:
        if inquiry.departures and inquiry.as_r.verdict is Verdict.REFERENCE_DEFECT and inquiry.as_r.passes:
            yield Finding(f"{proof.text} With as_r=True too: {inquiry.as_r.reason}", defect=inquiry.as_r.defect)
        if proof.inherited.verdict is Verdict.REFERENCE_DEFECT:
            yield Finding(proof.text, defect=proof.inherited.defect)


def _against_r(inquiry: Inquiry) -> list[Proof]:
    """The confirmation, if it puts the difference down to R's answer to this very case."""
    return [proof for proof in inquiry.confirmations if not inquiry.departure and not proof.premise]


# Nothing accounts for it


def differs(inquiry: Inquiry) -> Findings:
    if inquiry.no_answer:
        yield from _refutations(inquiry)
    elif not (inquiry.departure or inquiry.departures or _open_premises(inquiry)):
        yield Finding(in_words(inquiry.trial.failing))


def too_slow(inquiry: Inquiry) -> Findings:
    if (outcome := inquiry.trial.reference_outcome).failure == "timeout":  # R might yet have answered
        yield Finding(f"{outcome.message}. Raise --time-limit.")


def r_is_broken(inquiry: Inquiry) -> Findings:
    trial = inquiry.trial
    if inquiry.no_answer and trial.case.reference.independent and trial.reference_outcome.failure != "refused":
        for finding in unconfirmed(inquiry):
            yield finding._replace(defect=inquiry.no_answer.kind)


def unconfirmed(inquiry: Inquiry) -> Findings:
    reasons = [inquiry.no_answer.text] if inquiry.no_answer else []
    reasons += [f"By default we {inquiry.departure.text}."] if inquiry.departure else []
    reasons += [f"With as_r=True: {inquiry.as_r.reason}"] if inquiry.departures else _open_premises(inquiry)
    reasons.append("The candidate's answer is consistent in itself, but is not confirmed.")
    yield Finding(" ".join(reasons), unconfirmed=True)


def _open_premises(inquiry: Inquiry) -> list[str]:
    premises = (proof.premise for proof in inquiry.proofs if proof.premise)
    return [f"Of the estimate inside: {premise.reason}" for premise in premises if premise.unconfirmed]


@dataclass(frozen=True)
class Rule:
    findings: Callable[[Inquiry], Findings]
    verdict: Verdict

    @property
    def name(self) -> str:
        return self.findings.__name__


RULES = (
    Rule(not_offered, Verdict.NOT_RUN),  # a side has nothing that corresponds to the case
    Rule(failed, Verdict.ERROR),  # the candidate crashed, or R could not be called
    Rule(no_yardstick, Verdict.NOT_RUN),  # R's outcome says nothing about the right answer
    Rule(needless_refusal, Verdict.MISMATCH),  # the candidate refuses, but R answers, here or in other units
    Rule(both_refuse, Verdict.BOTH_REFUSE),
    Rule(objection, Verdict.MISMATCH),  # the answer lacks a field, or departs where the rule does not call for it
    Rule(nothing_shared, Verdict.NOT_RUN),
    Rule(impossible, Verdict.MISMATCH),  # the answer is wrong on its face, or its fields contradict each other
    Rule(breaks_its_rule, Verdict.MISMATCH),  # our default departs, but not as its rule says
    Rule(lost_difference, Verdict.MISMATCH),  # the answer is R's, in a case that is there to show a difference
    Rule(agrees, Verdict.MATCH),
    Rule(catalogued, Verdict.KNOWN_DIFFERENCE),  # a known cause is shown for this case
    Rule(as_r_differs, Verdict.MISMATCH),  # our default follows its rule, but as_r=True does not give R's answer
    Rule(departs, Verdict.DEPARTURE),  # our default follows its rule, and as_r=True gives R's answer, if R has one
    Rule(known_inside, Verdict.KNOWN_DIFFERENCE),  # of the estimator inside
    Rule(plain_r_falls_short, Verdict.KNOWN_DIFFERENCE),  # an equivalent problem confirms it, against R of our own
    Rule(rounding_in_r, Verdict.KNOWN_DIFFERENCE),  # one confirms it, and R is off only through rounding
    Rule(r_is_wrong, Verdict.REFERENCE_DEFECT),  # one confirms it, and R is off otherwise
    Rule(differs, Verdict.MISMATCH),  # R's answer stands, or an equivalent problem refutes the candidate's
    Rule(too_slow, Verdict.ERROR),
    Rule(r_is_broken, Verdict.REFERENCE_DEFECT),  # R crashes or gives the impossible, and nothing confirms the answer
    Rule(unconfirmed, Verdict.NOT_RUN),
)


def decide(inquiry: Inquiry) -> Judgement:
    """The verdict of the first rule that applies. The last always does."""
    rule, finding = next((rule, finding) for rule in RULES for finding in rule.findings(inquiry))
    trial = inquiry.trial
    return Judgement(
        rule.verdict,
        rule=rule.name,
        candidate=trial.candidate_outcome,
        reference=trial.reference_outcome,
        differences=trial.differences,
        remarks=inquiry.evidence.remarks,
        **finding._asdict(),
    )
