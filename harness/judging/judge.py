"""From a case and two sides to a verdict."""

from harness.evidence.base import evidence_of
from harness.evidence.known import is_below
from harness.judging.causes import explain
from harness.judging.inquiry import Inquiry
from harness.judging.judgement import Judgement
from harness.judging.rules import decide
from harness.model.case import Case
from harness.model.outcome import Side
from harness.model.trial import Trial
from harness.model.verdicts import Verdict

__all__ = ["Judgement", "extend", "judge"]

# Where our answer is not R's, the rules put further questions to R, and each release has its own.
RECORD_AGAIN = "This recording is from another release, and may lack the answers that would settle it: record again."


def judge(case: Case, candidate: Side, reference: Side) -> Judgement:
    """Run both sides, apply the rules, and look for the cause of a mismatch."""
    if case.robustbase_below and not is_below(reference.versions(), case.robustbase_below):
        reason = f"Needs a robustbase below {case.robustbase_below}: add --robustbase 0.95."
        return Judgement(Verdict.NOT_RUN, reason, rule="not_offered")
    trial = evidence_of(case).aligned(Trial.run(case, candidate, reference))
    judgement = decide(Inquiry(trial, decide))
    if judgement.verdict is Verdict.MISMATCH and candidate.is_ours and reference.is_outdated:
        judgement.verdict, judgement.reason = Verdict.ERROR, f"{judgement.reason.rstrip('.')}. {RECORD_AGAIN}"
    elif judgement.verdict is Verdict.MISMATCH:
        judgement.cause = evidence_of(trial.case).explain(trial)
        if trial.failing and not judgement.cause:
            judgement.cause = explain(trial.case, trial.candidate_fields, trial.reference_fields)
    return judgement


def extend(judgement: Judgement, later: Trial) -> None:
    """Extend a verdict to a later stage, which each side computed from its own answer."""
    judgement.differences = [*judgement.differences, *later.differences]
    if judgement.verdict is Verdict.MATCH and later.failing:
        then = decide(Inquiry(later, decide))
        judgement.verdict, judgement.rule, judgement.known_difference = then.verdict, then.rule, then.known_difference
        judgement.reason = f"The estimates agree within tolerance, but {then.reason}"
