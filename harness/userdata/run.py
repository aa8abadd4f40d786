"""Fit one table in both languages."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.execution.progress import track
from harness.execution.runner import TaskFailure, run_tasks
from harness.judging.judge import Judgement, judge
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.model.verdicts import Verdict
from harness.readers.options import ReadOptions
from harness.readers.table import Table, read_table
from harness.reporting.commands import REPLAY_FOLDER, without
from harness.reporting.results import new_results
from harness.sides import Candidate, LiveR, Ours, describe_r
from harness.userdata import sheets
from harness.userdata.account import describe_table
from harness.userdata.comparison import Comparison
from harness.userdata.comparison import check_folder as check_folder
from harness.userdata.findings import Findings, classical_distances, fit_with_names
from harness.userdata.outliers import find_outliers
from harness.userdata.plan import options_of, plan_cases, usual_estimators
from py_estimators import InputError
from r_bridge import RChoice

MAX_SEEDS = 1000
_LARGE = 1_000_000  # cells; from here on, workers save more time than they take to start


def compare(
    data: str | Path | pd.DataFrame | np.ndarray | Table,
    estimators: str | Sequence[str] | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    seed: int = 1,
    seeds: int | None = None,
    columns: Sequence[str] | None = None,
    index: str | None = None,
    candidate: str | Callable[..., Any] | None = None,
    python_only: bool = False,
    r: RChoice | None = None,
    time_limit: float = 600,
    command: str | None = None,
    **reading: Any,
) -> Comparison:
    """Fit a file or a DataFrame in Python and in R, and compare every stage and every row's flag.

    `options` are the estimators' keywords, as in {"alpha": 0.75, "ogk.scale": "mad"}. `seeds` is how many seeds, from
    `seed` on, the MCD's flags are counted over. `candidate` stands in for our estimators. `reading` takes the fields of
    `ReadOptions`, and `command` is what the report gives as the way to repeat the run.
    """
    if seeds is not None and not 0 <= seeds <= MAX_SEEDS:
        raise UsageError(f"--seeds must be from 0 to {MAX_SEEDS}.")
    table = (
        data
        if isinstance(data, Table)
        else read_table(data, columns=columns, index=index, options=ReadOptions(**reading))
    )
    usual = [Candidate(candidate).method.name] if candidate else usual_estimators(table.values)
    names = [estimators] if isinstance(estimators, str) else estimators or usual
    cases = plan_cases(Dataset(table.name, table.values), names, options or {}, seed, time_limit)
    ours: Side = Ours()
    if candidate:
        ours = Candidate(candidate, {name for case in cases for name in case.options}, time_limit)
        ours.check()
    reference = None if python_only else LiveR(r or RChoice())
    if reference:
        reference.choice.prepare()

    judged = dict(track(_judge_all(cases, ours, reference), len(cases), "Fitting"))
    judgements = [judged[case.id] for case in cases]
    if not candidate:
        _explain_refusals(table, cases, judgements, any_is_fatal=bool(estimators or options))
    findings = [Findings(table, *pair, ours) for pair in zip(cases, judgements, strict=True)]
    usual_seeds = 20 if table.values.size < _LARGE else 5
    for each in findings:
        each.count_over_seeds(usual_seeds if seeds is None else seeds)

    given = {"seed": seed, "seeds": seeds, "columns": columns, "index": index, "candidate": candidate and ours.name}
    call = partial(_python_call, **given, **reading, python_only=python_only or None)
    replays = [_replay(command, case) if command else call([case.id], options_of(case)) for case in cases]
    versions = reference.versions() if reference else None
    return _gathered(findings, command or call(list(names), options), replays, versions)


def _python_call(estimators: list[str], options: Mapping[str, Any] | None, **keywords: Any) -> str:
    keywords = {"options": options or None} | keywords
    given = "".join(f", {name}={value!r}" for name, value in keywords.items() if value is not None)
    return f"harness.userdata.compare(data, {estimators!r}{given})"


def _replay(command: str, case: Case) -> str:
    """The command for this case alone."""
    words = [*without(command, ("--estimator", "--option", "--out", "--record")), "--estimator", case.id]
    for name, value in options_of(case).items():
        words += ["--option", f"{name}={value if isinstance(value, str) else json.dumps(value)}"]
    return shlex.join([*words, "--out", REPLAY_FOLDER])


def _gathered(
    findings: list[Findings], command: str, replays: list[str], r_versions: dict[str, str] | None
) -> Comparison:
    table, candidate = findings[0].table, findings[0].candidate
    classical = classical_distances(table.values)
    outliers, p_values = find_outliers(table, findings)
    results = new_results(
        "compare",
        command=command,
        cases=[each.record(classical, replay) for each, replay in zip(findings, replays, strict=True)],
        candidate=candidate.name,
        reference=describe_r(r_versions) if r_versions else None,
        r_versions=r_versions,
        table=describe_table(table),
        outliers=outliers,
    )
    answers = {each.case.id: each.answers for each in findings}
    schemas = {each.case.id: each.case.method.schema for each in findings}
    decisions = {each.case.id: each.decisions for each in findings if each.decisions}
    shares = {each.case.id: each.seed_counts / len(each.seeds) for each in findings if each.seed_counts is not None}
    return Comparison(
        results,
        sheets.estimates(table, answers, schemas),
        sheets.loadings(table, answers, schemas),
        sheets.rows(table, answers, decisions, shares, p_values),
        sheets.changed(table, decisions),
        [each.case for each in findings],
        candidate,
    )


def _judge_one(case: Case, candidate: Side, reference: LiveR | None) -> Judgement:
    if reference:
        return judge(case, candidate, reference)
    outcome = candidate.run(case)
    if outcome.fields is None:
        return Judgement(Verdict.ERROR, outcome.message, outcome)
    return Judgement(Verdict.NOT_RUN, "R was not run.", outcome)


def _judge_all(cases: list[Case], candidate: Side, reference: LiveR | None) -> Iterator[tuple[str, Judgement]]:
    task = partial(_judge_one, candidate=candidate, reference=reference)
    n, p = cases[0].data.values.shape
    is_long = n * p >= _LARGE and n > p  # wide data are quick to fit, and each worker would hold copies of them
    if not (reference and candidate.is_ours and len(cases) > 1 and is_long):
        yield from ((case.id, task(case)) for case in cases)
        return
    with closing(run_tasks(task, cases)) as finished:
        for case, result in finished:
            yield case.id, Judgement(Verdict.ERROR, result.message) if isinstance(result, TaskFailure) else result


def _explain_refusals(table: Table, cases: list[Case], judgements: list[Judgement], *, any_is_fatal: bool) -> None:
    """Bad input is an error. Only when some of the default estimators can take the data does the run go on."""
    refused = [(case, j) for case, j in zip(cases, judgements, strict=True) if j.candidate.failure == "refused"]
    for case, judgement in refused:
        try:  # again with the columns' names, for the message
            fit_with_names(table, case)
        except InputError as error:
            if any_is_fatal or len(refused) == len(cases):
                raise InputError(f"{case.id}: {error}") from None
            judgement.reason = judgement.reason.replace(judgement.candidate.message, str(error))
            judgement.candidate = replace(judgement.candidate, message=str(error))
            if judgement.verdict is Verdict.ERROR:  # nothing went wrong: the estimator is not for these data
                judgement.verdict, judgement.reason = Verdict.NOT_RUN, f"{case.method.title} refuses the data: {error}"
