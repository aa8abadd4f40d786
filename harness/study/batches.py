"""A worker's task: some replicates of one scenario, fitted and scored in Python and, if asked, in R."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.judging.judge import Judgement, extend, judge
from harness.methods import all_methods
from harness.model.case import Case, Dataset
from harness.model.differences import failing
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours
from harness.study.records import FORMS, MAPPED_STAGES, RECORD, Batch, has_failed, is_unusual
from harness.study.scenarios import Replicate, Scenario
from harness.study.score_method import Scores
from harness.study.scores import Target, score, score_in_r
from harness.study.spec import StudyEstimator
from r_bridge import RChoice

CASES_KEPT = 3  # of each estimator and verdict, in full; the rest are counted and can be replayed
R_SECONDS = 60.0  # for a fit of up to a million values, and more in proportion
NO_CORRELATION = "The estimate has a variance of zero, and so no correlation matrix."


@dataclass(frozen=True)
class Task:
    scenario: Scenario
    replicates: range


@dataclass(frozen=True)
class Job:
    """What all tasks of a run share."""

    estimators: list[StudyEstimator]
    target: Target
    r: RChoice | None


def case_of(scenario: Scenario, number: int, replicate: Replicate, estimator: StudyEstimator) -> Case:
    name = f"{scenario.id}/{number}"
    method, options = all_methods()[estimator.method], estimator.options
    time_limit = R_SECONDS * max(1.0, replicate.data.size / 1e6)
    data = Dataset(name, replicate.data)
    return Case(
        f"{name}/{estimator.name}", method, method.reference_for(options), data, options, replicate.seed, time_limit
    )


def _keep(matrices: np.ndarray, correlation: Any, covariance: Any, raw_covariance: Any) -> None:
    """Store an estimate's scatter matrices by form. Only Spearman has no covariance."""
    for form, matrix in enumerate((correlation if covariance is None else covariance, raw_covariance)):
        if matrix is not None:
            matrices[form] = matrix


def _failure(case: Case) -> Judgement:
    outcome = Ours().run(case)
    return Judgement(Verdict.ERROR, outcome.message or NO_CORRELATION, candidate=outcome)


def _empty_matrices(job: Job, task: Task) -> np.ndarray:
    return np.full((len(task.replicates), len(job.estimators), len(FORMS), *job.target.truth.shape), np.nan)


def _python_scores(job: Job, task: Task, replicates: list[Replicate]) -> np.ndarray:
    matrices = _empty_matrices(job, task)
    for column, estimator in enumerate(job.estimators):
        fit, options = all_methods()[estimator.method].fit, estimator.options
        for row, (data, seed) in enumerate(replicates):
            try:
                estimate = fit(data, seed, options)
            except (ValueError, ArithmeticError):  # its scores stay NaN, and it is shown with its message
                continue
            _keep(matrices[row, column], estimate.correlation, estimate.covariance, estimate.raw_covariance)
    return score(matrices, job.target)


def _cases(job: Job, task: Task, replicates: list[Replicate], wanted: np.ndarray) -> dict[tuple[int, int], Case]:
    return {
        (row, column): case_of(task.scenario, task.replicates[row], replicates[row], job.estimators[column])
        for row, column in np.argwhere(wanted).tolist()
    }


def _check_against_r(
    job: Job, task: Task, cases: dict[tuple[int, int], Case], records: np.ndarray
) -> tuple[dict[tuple[int, int], Judgement], float]:
    """Fill in R's scores. Returns the judgements, and the seconds spent inside R."""
    assert job.r
    judgements = {at: judge(case, Ours(), LiveR(job.r)) for at, case in cases.items()}
    matrices = _empty_matrices(job, task)
    for at, judgement in judgements.items():
        fields = judgement.reference.fields or {}
        _keep(matrices[at], fields.get("correlation"), fields.get("covariance"), fields.get("raw_covariance"))
    records["r"], seconds = score_in_r(matrices, job.target, job.r)
    scores = Scores(job.target, LiveR(job.r))
    for at, judgement in judgements.items():
        if judgement.candidate.fields and judgement.reference.fields:
            extend(judgement, scores.trial(cases[at], records[at], matrices[at]))
    return judgements, seconds + sum(judgement.reference.seconds for judgement in judgements.values())


def run_batch(job: Job, task: Task, *, in_full: int = 1) -> Batch:
    """Replicate `in_full` keeps all its cases, for their calls; the others only some that failed or differed."""
    started = time.perf_counter()
    replicates = [task.scenario.draw(number) for number in task.replicates]
    records = np.zeros((len(replicates), len(job.estimators)), RECORD)
    records["python"] = _python_scores(job, task, replicates)
    records["r"], records["errors"], records["verdict"] = np.nan, np.nan, Verdict.NOT_RUN.value
    seconds = {"python": time.perf_counter() - started, "r": 0.0}

    failed = has_failed(records)
    shown = np.equal(task.replicates, in_full)
    cases = _cases(job, task, replicates, failed | shown[:, None] | (job.r is not None))
    if job.r:
        judgements, seconds["r"] = _check_against_r(job, task, cases, records)
    else:
        judgements = {
            at: _failure(case) if failed[at] else Judgement(Verdict.NOT_RUN, candidate=Ours().run(case))
            for at, case in cases.items()
        }
    kept, counts = [], Counter[tuple[int, Verdict]]()
    for at, judgement in judgements.items():
        row, column = at
        records["verdict"][at] = judgement.verdict.value
        records["stage"][at] = next((each.name for each in failing(judgement.differences)), "")
        errors = {each.name: min(each.error, 1.0) for each in judgement.differences}  # 1: no digit agrees
        records["errors"][at] = [errors.get(stage, np.nan) for stage in MAPPED_STAGES]
        if failed[at] and not judgement.reason:
            judgement.reason = NO_CORRELATION
        unusual = bool(is_unusual(records[at]))
        counts[column, judgement.verdict] += unusual
        if shown[row] or (unusual and counts[column, judgement.verdict] <= CASES_KEPT):
            kept.append(
                judgement.record(cases[at]).model_dump(mode="json", exclude_none=True)
                | {"replicate": task.replicates[row]}
            )
    return Batch(task.scenario.id, task.replicates.start, records, kept, seconds)
