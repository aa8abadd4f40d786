"""A worker's task: some replicates of one scenario, fitted and scored in Python and, if asked, in R."""

import time
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from harness.judging.judge import Judgement, extend, judge
from harness.methods.user import UserPair
from harness.model.case import Case, Dataset
from harness.model.differences import failing
from harness.model.fields import Fields
from harness.model.method import Gives
from harness.model.outcome import Side
from harness.model.verdicts import Verdict
from harness.sides import Candidate, LiveR, Ours
from harness.study.estimates import fitted_fields, scatter_matrices
from harness.study.records import FORMS, MAPPED_STAGES, UNCONFIRMED, Batch, has_failed, is_unusual, record_type
from harness.study.scenarios import Scenario
from harness.study.score_method import Scores
from harness.study.scores import Target, own_scores, score, score_in_r
from harness.study.spec import Study, StudyEstimator, StudyScore
from r_bridge import RChoice

CASES_KEPT = 3  # of each estimator and verdict, in full; the rest are counted and can be replayed
R_SECONDS = 60.0  # for a fit of up to a million values, and more in proportion
NO_CORRELATION = "The estimate has a variance of zero, and so no correlation matrix."

Place = tuple[int, int]  # a replicate of the batch, and an estimator


@dataclass(frozen=True)
class Task:
    scenario: Scenario
    replicates: range


@dataclass(frozen=True)
class Job:
    """What all tasks of a run share."""

    estimators: list[StudyEstimator]
    scores: list[StudyScore]
    target: Target
    r: RChoice | None

    @classmethod
    def of(cls, study: Study, r: RChoice | None) -> Self:
        return cls(study.estimators, study.scores or [], Target.of(study), r)

    def cases(self, name: str, data: np.ndarray, seed: int) -> list[Case]:
        """A case for each estimator on one sample. A method of components keeps the study's k unless it has its own."""
        dataset, time_limit, cases = Dataset(name, data), R_SECONDS * max(1.0, data.size / 1e6), []
        for estimator in self.estimators:
            method, options = estimator.spec, estimator.options
            if method.gives is Gives.COMPONENTS and isinstance(self.target.k, int):
                options = {"k": self.target.k} | options
            reference = method.reference_for(options)
            cases.append(Case(f"{name}/{estimator.name}", method, reference, dataset, options, seed, time_limit))
        return cases

    def cases_of(self, scenario: Scenario, number: int) -> list[Case]:
        """The cases of one replicate."""
        return self.cases(f"{scenario.id}/{number}", *scenario.draw(number))


def candidate_of(case: Case) -> Side:
    """The Python side of a study's case."""
    return Candidate(case.method.function) if isinstance(case.method, UserPair) else Ours()


def _python_answer(job: Job, case: Case) -> Fields:
    try:
        return fitted_fields(case, in_full=bool(job.scores))
    except (ValueError, ArithmeticError):  # its scores stay NaN, and it is shown with its message
        return {}


def _matrices(job: Job, answers: dict[Place, Fields], records: np.ndarray, side: str) -> np.ndarray:
    """The answers' scatter matrices. On the way, fill in the user's scores of this side."""
    p = len(job.target.truth)
    matrices = np.full((*records.shape, len(FORMS), p, p), np.nan)
    for at, fields in answers.items():
        matrices[at] = scatter_matrices(fields, p)
        if job.scores:
            records[f"own_{side}"][at] = own_scores(job.scores, fields, matrices[at][0], job.target.truth)
    return matrices


def _check_against_r(job: Job, cases: dict[Place, Case], records: np.ndarray) -> tuple[dict[Place, Judgement], float]:
    """Fill in R's scores. Returns the judgements, and the seconds spent inside R."""
    assert job.r
    judgements = {at: judge(case, candidate_of(case), LiveR(job.r)) for at, case in cases.items()}
    answers = {at: judgement.reference.fields or {} for at, judgement in judgements.items()}
    matrices = _matrices(job, answers, records, "r")
    records["r"], seconds = score_in_r(matrices, job.target, job.r)
    scores = Scores(job.target, LiveR(job.r))
    for at, judgement in judgements.items():
        if judgement.candidate.fields and judgement.reference.fields:
            extend(judgement, scores.trial(cases[at], records[at], matrices[at]))
    return judgements, seconds + sum(judgement.reference.seconds for judgement in judgements.values())


def _without_r(case: Case, failed: bool) -> Judgement:
    outcome = candidate_of(case).run(case)
    if failed:
        return Judgement(Verdict.ERROR, outcome.message or NO_CORRELATION, candidate=outcome)
    return Judgement(Verdict.NOT_RUN, candidate=outcome)


def _store(judgement: Judgement, record: Any) -> None:
    record["verdict"] = judgement.verdict.value
    record["stage"] = next((each.name for each in failing(judgement.differences)), "").encode("ascii", "replace")
    if judgement.unconfirmed:
        record["stage"] = UNCONFIRMED
    errors = {each.name: min(each.error, 1.0) for each in judgement.differences}  # 1: no digit agrees
    record["errors"] = [errors.get(stage, np.nan) for stage in MAPPED_STAGES]


def run_batch(job: Job, task: Task, *, in_full: int = 1) -> Batch:
    """Replicate `in_full` keeps all its cases, for their calls; the others only some that failed or differed."""
    started = time.perf_counter()
    rows = (job.cases_of(task.scenario, number) for number in task.replicates)
    cases = {(row, column): case for row, own in enumerate(rows) for column, case in enumerate(own)}
    records = np.zeros((len(task.replicates), len(job.estimators)), record_type(len(job.scores)))
    for name in {*(records.dtype.names or ())} - {"verdict", "stage"}:
        records[name] = np.nan
    records["verdict"] = Verdict.NOT_RUN.value
    with warnings.catch_warnings(action="ignore"):
        answers = {at: _python_answer(job, case) for at, case in cases.items()}
    records["python"] = score(_matrices(job, answers, records, "python"), job.target)
    seconds = {"python": time.perf_counter() - started, "r": 0.0}

    failed, shown = has_failed(records), np.equal(task.replicates, in_full)
    if job.r:
        judgements, seconds["r"] = _check_against_r(job, cases, records)
    else:
        judgements = {at: _without_r(case, failed[at]) for at, case in cases.items() if failed[at] or shown[at[0]]}
    kept, counts = [], Counter[tuple[int, Verdict, bool]]()
    for at, judgement in judgements.items():
        row, column = at
        _store(judgement, records[at])
        if failed[at] and not judgement.reason:
            judgement.reason = NO_CORRELATION
        unusual, kind = bool(is_unusual(records[at])), (column, judgement.verdict, judgement.unconfirmed)
        counts[kind] += unusual
        if shown[row] or (unusual and counts[kind] <= CASES_KEPT):
            record = judgement.record(cases[at]).model_dump(mode="json", exclude_none=True)
            kept.append(record | {"replicate": task.replicates[row]})
    return Batch(task.scenario.id, task.replicates.start, records, kept, seconds)
