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
from harness.judging.shrinking import Shrunk, shrink, symptoms
from harness.methods.user import Choices, UserPair
from harness.model.case import Case
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.model.verdicts import Verdict
from harness.readers.options import ReadOptions
from harness.readers.table import Table
from harness.reporting.commands import REPLAY_FOLDER, without
from harness.reporting.results import new_results
from harness.sides import LiveR
from harness.sides.recording import Recorder, record_to
from harness.userdata import sheets
from harness.userdata.account import describe_table
from harness.userdata.comparison import Comparison
from harness.userdata.findings import Findings, classical_distances, fit_with_names
from harness.userdata.outliers import describe_outliers
from harness.userdata.plan import options_of
from harness.userdata.search import Search, search_table
from harness.userdata.setup import Request, Setup
from harness.userdata.sources import Source, read_source
from py_estimators import InputError
from r_bridge import RChoice

MAX_SEEDS = 1000
_LARGE = 1_000_000  # cells; from here on, workers save more time than they take to start


def compare(
    data: str | Path | pd.DataFrame | np.ndarray | Table | Source,
    estimators: str | Sequence[str] | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    seed: int = 1,
    seeds: int | None = None,
    columns: Sequence[str] | None = None,
    index: str | None = None,
    candidate: str | Callable[..., Any] | None = None,
    reference: str | None = None,
    choices: Choices | None = None,
    python_options: Mapping[str, Any] | None = None,
    r_options: Mapping[str, Any] | None = None,
    fitted_to: str | Path | pd.DataFrame | np.ndarray | None = None,
    record: str | Path | None = None,
    recording: str | Path | None = None,
    python_only: bool = False,
    r: RChoice | None = None,
    time_limit: float = 600,
    command: str | None = None,
    **reading: Any,
) -> Comparison:
    """Find the outliers of a file or a DataFrame, and compare Python's fits of it with R's, stage by stage.

    `options` are the estimators' keywords, as in {"alpha": 0.75, "ogk.scale": "mad"}. `seeds` is how many seeds, from
    `seed` on, the MCD's flags are counted over. `candidate` stands in for our estimators. `reading` takes the fields of
    `ReadOptions`, such as `by`, and `command` is what the report gives as the way to repeat the run.

    With a `reference`, "FILE.R:NAME" or "PACKAGE::NAME", the candidate is compared with that R function under your
    `choices`, on every row and every column of numbers. `python_options` and `r_options` then go to one side only.

    `record` saves R's answers to a file, which as `recording` stands in for R. `data` may also name a data set in R,
    as "robustbase::hbk", or a fit that R saved, whose data are `fitted_to` if it does not hold them.
    """
    if seeds is not None and not 0 <= seeds <= MAX_SEEDS:
        raise UsageError(f"--seeds must be from 0 to {MAX_SEEDS}.")
    names = [estimators] if isinstance(estimators, str) else list(estimators or ())
    request = Request(
        names,
        options or {},
        seed,
        candidate,
        reference,
        choices,
        python_only,
        r,
        record,
        recording,
        time_limit,
        python_options or {},
        r_options or {},
    )
    source = read_source(
        data,
        fitted_to,
        r,
        columns=columns,
        index=index,
        options=ReadOptions(**reading),
        for_outliers=True,
        as_it_is=bool(reference),
    )
    table, setup = source.table, request.set_up(source)
    cases, side, r_side = setup
    if reference and table.by is not None:
        raise UsageError("--by is for finding outliers, which a run with --reference does not do.")
    search = Search.not_made(source.whole) if reference else search_table(source.whole)
    if not len(table.values) and not search.scored.any():
        raise InputError(" ".join(["No row is complete.", *search.notes]))

    judgements = _judge_and_record(setup, record)
    if side.is_ours:
        refused = sum(judgement.candidate.failure == "refused" for judgement in judgements)
        has_no_answer = refused == len(cases) and not search.scored.any()
        _explain_refusals(table, cases, judgements, is_fatal=bool(estimators or options) or has_no_answer)
    shrunk = _shrunk(setup, judgements[0]) if reference else None
    if shrunk:
        shrunk.note_in(judgements[0])
    findings = [Findings(table, _as_judged(*pair), pair[1], side) for pair in zip(cases, judgements, strict=True)]
    usual_seeds = 20 if table.values.size < _LARGE else 5
    if reference:  # a user's function may not be random at all
        usual_seeds = 0
    for each in findings:
        each.count_over_seeds(usual_seeds if seeds is None else seeds)

    given: dict[str, Any] = {"seed": seed, "seeds": seeds, "columns": columns, "index": index}
    given |= {"candidate": candidate and side.name, "python_only": python_only or None}
    given |= {"reference": reference, "choices": choices, "recording": recording}
    given |= {"python_options": python_options or None, "r_options": r_options or None}
    call = partial(_python_call, given | reading)
    whole = command or call(names or None, options)
    if reference or source.fit:  # there is one case, and it is of no estimator that could be named
        replays = [shlex.join([*without(whole, ("--out", "--record")), "--out", REPLAY_FOLDER]) if command else whole]
    else:
        replays = [_replay(command, case) if command else call([case.id], options_of(case)) for case in cases]
    return replace(_gathered(search, findings, whole, replays, r_side), _shrunk=shrunk)


def _judge_and_record(setup: Setup, record: str | Path | None) -> list[Judgement]:
    cases, candidate, reference = setup
    recorder = Recorder(reference) if reference and record else None
    judged = dict(track(_judge_all(cases, candidate, recorder or reference), len(cases), "Fitting"))
    if recorder and record:
        with record_to(Path(record), recorder.versions()) as writer:
            for case in cases:
                writer.add_without_data(case, recorder.answers)
    return [judged[case.id] for case in cases]


def _shrunk(setup: Setup, judgement: Judgement) -> Shrunk | None:
    """A smaller form of the one case's mismatch, which takes a live R to find."""
    (case,), candidate, reference = setup
    record = judgement.record(case)
    if not symptoms(record) or not isinstance(reference, LiveR):
        return None
    return shrink(case, record, symptoms(record)[0], candidate, reference)


def _as_judged(case: Case, judgement: Judgement) -> Case:
    """The case with its schema, which for a user's function is known only from the answers."""
    if not isinstance(case.method, UserPair):
        return case
    return replace(case, method=replace(case.method, fields=tuple(each.field for each in judgement.differences)))


def _python_call(keywords: dict[str, Any], estimators: list[str] | None, options: Mapping[str, Any] | None) -> str:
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
    search: Search, findings: list[Findings], command: str, replays: list[str], reference: Side | None
) -> Comparison:
    table, candidate = findings[0].table, findings[0].candidate
    classical = classical_distances(table.values)
    results = new_results(
        "compare",
        command=command,
        cases=[each.record(classical, replay) for each, replay in zip(findings, replays, strict=True)],
        candidate=candidate.name,
        reference=reference.name if reference else None,
        r_versions=reference.versions() if reference else None,
        table=describe_table(table),
        outliers=describe_outliers(search, findings),
    )
    if versions := candidate.versions():
        results["environment"]["candidate"] = versions
    answers = {each.case.id: each.answers for each in findings}
    schemas = {each.case.id: each.case.method.schema for each in findings}
    decisions = {each.case.id: each.decisions for each in findings if each.decisions}
    shares = {each.case.id: each.seed_counts / len(each.seeds) for each in findings if each.seed_counts is not None}
    return Comparison(
        results,
        sheets.outliers(search),
        sheets.estimates(table, answers, schemas),
        sheets.loadings(table, answers, schemas),
        sheets.rows(table, answers, decisions, shares),
        sheets.changed(table, decisions),
        [each.case for each in findings],
        candidate,
    )


def _judge_one(case: Case, candidate: Side, reference: Side | None) -> Judgement:
    if not len(case.data.values):
        return Judgement(Verdict.NOT_RUN, "No row is complete, so there is nothing to fit.")
    if reference:
        return judge(case, candidate, reference)
    outcome = candidate.run(case)
    if outcome.fields is None:
        return Judgement(Verdict.ERROR, outcome.message, outcome)
    return Judgement(Verdict.NOT_RUN, "R was not run.", outcome)


def _judge_all(cases: list[Case], candidate: Side, reference: Side | None) -> Iterator[tuple[str, Judgement]]:
    task = partial(_judge_one, candidate=candidate, reference=reference)
    n, p = cases[0].data.values.shape
    is_long = n * p >= _LARGE and n > p  # wide data are quick to fit, and each worker would hold copies of them
    if not (isinstance(reference, LiveR) and candidate.is_ours and len(cases) > 1 and is_long):
        yield from ((case.id, task(case)) for case in cases)
        return
    with closing(run_tasks(task, cases)) as finished:
        for case, result in finished:
            yield case.id, Judgement(Verdict.ERROR, result.message) if isinstance(result, TaskFailure) else result


def _explain_refusals(table: Table, cases: list[Case], judgements: list[Judgement], *, is_fatal: bool) -> None:
    """Raise the first refusal if that `is_fatal`, or else put each in the words of the table."""
    refused = [(case, j) for case, j in zip(cases, judgements, strict=True) if j.candidate.failure == "refused"]
    for case, judgement in refused:
        try:  # again with the columns' names, for the message
            fit_with_names(table, case)
        except InputError as error:
            if is_fatal:
                raise InputError(f"{case.id}: {error}") from None
            judgement.reason = judgement.reason.replace(judgement.candidate.message, str(error))
            judgement.candidate = replace(judgement.candidate, message=str(error))
            if judgement.verdict is Verdict.ERROR:  # nothing went wrong: the estimator is not for these data
                judgement.verdict, judgement.reason = Verdict.NOT_RUN, f"{case.method.title} refuses the data: {error}"
