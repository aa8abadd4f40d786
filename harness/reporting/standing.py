"""Whether a run conforms. The terminal, the reports, the exit status and `Comparison.conforms` all ask here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from harness.model.records import CaseRecord, TruthRecord
from harness.model.verdicts import FAILING, PASSING, Verdict
from harness.reporting.document import counted, listed
from harness.reporting.results import CellRecord, CompareRun, Run, StudyRun, SuiteRun, count_verdicts, verdicts_in

Case = CaseRecord | CellRecord

_TITLES_NAMED = 5
_ROWS_NAMED = 5
_MOST_NOT_COMPARED = 1 / 3  # of the cases that the candidate takes

# Each verdict is in one of these, so that a headline's counts add up to the number of cases.
_OUTCOMES = {
    "Mismatch with R": (Verdict.MISMATCH,),
    "Could not be run": (Verdict.ERROR,),
    "Matches R": (Verdict.MATCH,),
    "Differs from R for a stated reason": (Verdict.DEPARTURE, Verdict.KNOWN_DIFFERENCE, Verdict.REFERENCE_DEFECT),
    "Not compared": (Verdict.NOT_RUN, Verdict.BOTH_REFUSE),
}


@dataclass(frozen=True)
class Standing:
    """A run in a word or two, with the verdict whose colour goes with that, and the exit status.

    The `lines` account for every case, and then say all that qualifies the verdicts.
    """

    word: str
    tone: Verdict
    status: int
    lines: list[str]

    @property
    def conforms(self) -> bool:
        return self.tone is Verdict.MATCH


def standing(run: Run) -> Standing:
    """A run conforms if most cases are compared, none failed or is unconfirmed, and R confirms each estimator."""
    verdicts = {case.verdict for case in run.cases}
    doubts = list(_doubts(run))
    lines = [*_outcomes(run), *doubts, *_guarantees(run), *_qualifications(run)]
    if Verdict.MISMATCH in verdicts or not all(record.holds for record in truth_of(run)):
        return Standing("Does not conform", Verdict.MISMATCH, 1, lines)
    if truth_of(run) and not run.cases:
        return Standing("Guarantees hold", Verdict.NOT_RUN, 0, lines)
    if Verdict.ERROR in verdicts or not run.cases:
        return Standing("Incomplete", Verdict.ERROR, 3, lines)
    if not run.reference:
        return Standing("Python only", Verdict.NOT_RUN, 0, lines)
    if doubts:
        return Standing("Not confirmed", Verdict.ERROR, 3, lines)
    return Standing("Conforms", Verdict.MATCH, 0, lines)


def is_much_not_compared(cases: Sequence[CaseRecord]) -> bool:
    """Cases with options that the candidate lacks do not count: it does not claim to handle those."""
    taken = [case for case in cases if case.candidate_side.failure != "unsupported"]
    passed_over = [case for case in taken if case.verdict is Verdict.NOT_RUN and not case.unconfirmed]
    return sum(not _is_refused(case) for case in passed_over) > _MOST_NOT_COMPARED * len(taken)


def truth_of(run: Run) -> Sequence[TruthRecord]:
    """The run's cases whose answer is known."""
    return run.truth if isinstance(run, SuiteRun) else ()


def _count(case: Case, verdicts: Sequence[Verdict]) -> int:
    return sum(count for verdict, count in verdicts_in(case).items() if verdict in verdicts)


def _confirmed(case: Case) -> int:
    return 0 if case.unconfirmed else _count(case, PASSING)


def _is_refused(case: Case) -> bool:
    """Whether the candidate declined the data, which leaves no answer to confirm."""
    return isinstance(case, CaseRecord) and case.candidate_side.failure == "refused"


def _title(run: Run, case: Case) -> str:
    if isinstance(case, CaseRecord):
        return case.title
    return run.titles[case.estimator] if isinstance(run, StudyRun) else case.estimator


def _extent(run: Run, count: Callable[[Case], int]) -> str:
    """How many cases this counts, and whose they are, as in "3 cases of MCD and OGK". Empty if there are none."""
    counts = [(_title(run, case), count(case)) for case in run.cases]
    titles = list(dict.fromkeys(title for title, number in counts if number))
    if not titles or isinstance(run, CompareRun):  # which has one case of each estimator
        return listed(titles)
    amount = counted(sum(number for _, number in counts), "fit" if isinstance(run, StudyRun) else "case")
    return f"{amount} of {_whose(titles)}"


def _whose(titles: list[str]) -> str:
    return listed(titles) if len(titles) <= _TITLES_NAMED else counted(len(titles), "method")


def _outcomes(run: Run) -> Iterator[str]:
    if not run.cases and not truth_of(run):
        yield "The results hold no case."
    if not run.reference:
        yield "R was not run, so nothing is checked against it."
    for words, verdicts in _OUTCOMES.items():
        extent = _extent(run, partial(_count, verdicts=verdicts))
        if extent and (run.reference or Verdict.ERROR in verdicts):
            yield f"{words}: {extent}."


def _doubts(run: Run) -> Iterator[str]:
    """Each reason why a run in which nothing failed would still not be confirmed."""
    if not run.reference or not run.cases:
        return
    if extent := _extent(run, lambda case: int(case.unconfirmed)):
        yield f"Nothing confirms the answer: {extent}."
    # An estimator that failed, or whose answer is unconfirmed, has a line already.
    told = {case.estimator for case in run.cases if _confirmed(case) or case.unconfirmed or case.verdict in FAILING}
    answering = [case for case in run.cases if not _is_refused(case)]
    if unchecked := [_title(run, case) for case in answering if case.estimator not in told]:
        yield f"No case confirms {_whose(list(dict.fromkeys(unchecked)))}."
    elif not told:
        yield "There is no answer to confirm."
    if isinstance(run, SuiteRun) and is_much_not_compared(run.cases):
        yield "More than a third of the cases that the candidate takes were not run."


def _guarantees(run: Run) -> Iterator[str]:
    if broken := [record.title for record in truth_of(run) if not record.holds]:
        whose = _whose(list(dict.fromkeys(broken)))
        yield f"Guarantees on known truth: {len(broken):,} of {len(truth_of(run)):,} are broken, by {whose}."
    elif truth_of(run):
        yield f"Guarantees on known truth: all {len(truth_of(run)):,} hold."


def _qualifications(run: Run) -> Iterator[str]:
    yield from _how_to_get_rs_numbers(run)
    if run.first_format < 3 and count_verdicts(run.cases)[Verdict.REFERENCE_DEFECT]:
        yield "The release that wrote these results counted our own departures from R among R's defects."
    if extent := _extent(run, lambda case: 0 if _is_independent(run, case) else _confirmed(case)):
        yield f"Checked only against plain R of our own: {extent}."
    if isinstance(run, SuiteRun) and run.recorded:
        yield f"R did not run: its answers were recorded on {run.recorded[:10]}."
    if isinstance(run, CompareRun):
        yield from _changed_decisions(run)
    yield from dict.fromkeys(remark for case in _in_full(run) for remark in case.remarks)


def _how_to_get_rs_numbers(run: Run) -> Iterator[str]:
    cases = run.exceptions if isinstance(run, StudyRun) else run.cases
    calls = [case.as_r for case in cases if case.verdict is Verdict.DEPARTURE]
    if any(calls):
        yield f"Where our default departs from R, as_r=True gives R's numbers{'' if all(calls) else ', if it has any'}."
    elif calls:
        yield "Where our default departs from R, R has no valid answer."


def _is_independent(run: Run, case: Case) -> bool:
    if isinstance(case, CaseRecord):
        return case.independent
    return isinstance(run, StudyRun) and run.estimators[case.estimator].independent


def _changed_decisions(run: CompareRun) -> Iterator[str]:
    for fit in run.cases:
        if fit.decisions and (count := fit.decisions.changed_count):
            names = f": {listed(fit.decisions.changed.label)}" if count <= _ROWS_NAMED else ""
            yield f"Only one side's {fit.title} flags {counted(count, 'row')}{names}."


def _in_full(run: Run) -> Sequence[CaseRecord]:
    """The cases or, for a study, one fit of each estimator."""
    return [each.example for each in run.estimators.values()] if isinstance(run, StudyRun) else run.cases
