"""Whether a run conforms. The terminal, the reports, the exit status and `Comparison.conforms` all ask here."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from harness.model.records import CaseRecord, TruthRecord
from harness.model.verdicts import PASSING, Verdict
from harness.reporting.document import counted, listed
from harness.reporting.results import CellRecord, CompareRun, Run, StudyRun, SuiteRun

Case = CaseRecord | CellRecord

_TITLES_NAMED = 4
_MOST_NOT_COMPARED = 1 / 3  # of the cases that the candidate takes


@dataclass(frozen=True)
class Standing:
    """A run in a word or two, with the verdict whose colour goes with that, and the exit status.

    The `caveats` name what failed, what was asked for and not confirmed, and any changed decisions.
    """

    word: str
    tone: Verdict
    status: int
    caveats: list[str]

    @property
    def conforms(self) -> bool:
        return self.tone is Verdict.MATCH


def standing(run: Run) -> Standing:
    """A run conforms if most cases are compared, none failed or is unconfirmed, and R confirms each estimator."""
    verdicts = {case.verdict for case in run.cases}
    confirmed = {case.estimator for case in run.cases if _is_confirmed(case)}
    answered = {case.estimator for case in run.cases if not _is_refused(case)}
    caveats = list(_caveats(run))
    if Verdict.MISMATCH in verdicts or not all(record.holds for record in truth_of(run)):
        return Standing("Does not conform", Verdict.MISMATCH, 1, caveats)
    if truth_of(run) and not run.cases:
        return Standing("Guarantees hold", Verdict.NOT_RUN, 0, caveats)
    if Verdict.ERROR in verdicts or not run.cases:
        return Standing("Incomplete", Verdict.ERROR, 3, caveats)
    if not run.reference:
        return Standing("Python only", Verdict.NOT_RUN, 0, caveats)
    if not confirmed or answered - confirmed or any(case.unconfirmed for case in run.cases) or _is_too_thin(run):
        return Standing("Not confirmed", Verdict.ERROR, 3, caveats)
    return Standing("Conforms", Verdict.MATCH, 0, caveats)


def is_much_not_compared(cases: Sequence[CaseRecord]) -> bool:
    """Cases with options that the candidate lacks do not count: it does not claim to handle those."""
    taken = [case for case in cases if case.candidate_side.failure != "unsupported"]
    return sum(map(_not_compared, taken)) > _MOST_NOT_COMPARED * len(taken)


def _is_too_thin(run: Run) -> bool:
    return isinstance(run, SuiteRun) and is_much_not_compared(run.cases)


def truth_of(run: Run) -> Sequence[TruthRecord]:
    """The run's cases whose answer is known."""
    return run.truth if isinstance(run, SuiteRun) else ()


def _count(case: Case, verdict: Verdict) -> int:
    return case.counts.get(verdict, 0) if isinstance(case, CellRecord) else case.verdict is verdict


def _is_confirmed(case: Case) -> bool:
    return any(_count(case, verdict) for verdict in PASSING) and not case.unconfirmed


def _is_refused(case: Case) -> bool:
    """Whether the candidate declined the data, which leaves no answer to confirm."""
    return isinstance(case, CaseRecord) and case.candidate_side.failure == "refused"


def _not_compared(case: Case) -> int:
    """An answer that nothing confirms has a caveat of its own."""
    return 0 if _is_refused(case) else max(_count(case, Verdict.NOT_RUN) - case.unconfirmed, 0)


def _caveats(run: Run) -> Iterator[str]:
    def sentence(words: str, count: Callable[[Case], int]) -> Iterator[str]:
        by_title = Counter[str]()
        for case in run.cases:
            by_title[case.title if isinstance(case, CaseRecord) else case.estimator] += count(case)
        if titles := list(+by_title):
            amount = counted(by_title.total(), "fit" if isinstance(run, StudyRun) else "case")
            whose = listed(titles, _TITLES_NAMED)
            yield f"{words}: {whose}." if isinstance(run, CompareRun) else f"{words}: {amount} of {whose}."

    if broken := [record.title for record in truth_of(run) if not record.holds]:
        whose = listed(list(dict.fromkeys(broken)), _TITLES_NAMED)
        yield f"Breaks a guarantee on known truth: {counted(len(broken), 'case')} of {whose}."
    elif truth_of(run):
        yield f"Keeps its guarantees in {counted(len(truth_of(run)), 'case')} whose truth is known."
    elif not run.cases:
        yield "The results hold no case."
    if not run.reference:
        yield "R was not run, so nothing is checked against it."
    yield from sentence("Differs from R", lambda case: _count(case, Verdict.MISMATCH))
    yield from sentence("Could not be run", lambda case: _count(case, Verdict.ERROR))
    yield from sentence("Refuses the data", lambda case: _count(case, Verdict.NOT_RUN) and _is_refused(case))
    if run.reference:
        yield from sentence("Not compared", _not_compared)
    if _is_too_thin(run):
        yield "That is more than a third of the cases."
    yield from sentence("Refused by both sides", lambda case: _count(case, Verdict.BOTH_REFUSE))
    yield from sentence("Nothing confirms the answer", lambda case: int(case.unconfirmed))
    yield from sentence("Departs from R by a stated rule", lambda case: _count(case, Verdict.DEPARTURE))
    yield from _how_to_get_rs_numbers(run)
    if run.first_format < 3 and any(_count(case, Verdict.REFERENCE_DEFECT) for case in run.cases):
        yield "The release that wrote these results counted our own departures from R among R's defects."
    if own := _without_independent_reference(run):
        yield f"Checked only against plain R of our own: {listed(own, _TITLES_NAMED)}."
    if isinstance(run, CompareRun):
        changed = {fit.title: count for fit in run.cases if fit.decisions and (count := fit.decisions.changed_count)}
        if changed:
            counts = [f"{counted(count, 'row')} for {title}" for title, count in changed.items()]
            yield f"Changed decisions on what is an outlier: {listed(counts)}."


def _how_to_get_rs_numbers(run: Run) -> Iterator[str]:
    cases = run.exceptions if isinstance(run, StudyRun) else run.cases
    departing = [case for case in cases if case.verdict is Verdict.DEPARTURE]
    calls = [case.as_r for case in departing if case.as_r]
    if calls and isinstance(run, CompareRun):
        yield f"For R's own numbers, call {listed(calls)}."
    elif calls:
        yield f"For R's own numbers{'' if len(calls) == len(departing) else ', wherever it has any'}, pass as_r=True."
    elif departing:
        yield "R has no valid answer there."


def _in_full(run: Run) -> Sequence[CaseRecord]:
    """The cases or, for a study, one fit of each estimator."""
    return [each.example for each in run.estimators.values()] if isinstance(run, StudyRun) else run.cases


def _without_independent_reference(run: Run) -> list[str]:
    """The titles of the estimators that are confirmed, but by no code of others."""
    confirmed = [case for case in _in_full(run) if _is_confirmed(case)]
    independent = {case.title for case in confirmed if case.independent}
    return list(dict.fromkeys(case.title for case in confirmed if case.title not in independent))


def remarks(run: Run) -> list[str]:
    """What qualifies the verdicts, such as a user's own tolerances."""
    return list(dict.fromkeys(remark for case in _in_full(run) for remark in case.remarks))
