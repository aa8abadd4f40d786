"""Fit one table in both languages."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.execution.progress import track
from harness.execution.runner import TaskFailure, run_tasks
from harness.judging.causes import write_scripts
from harness.judging.judge import Judgement, judge
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.outcome import Side
from harness.model.records import CaseRecord
from harness.model.verdicts import PASSING, Verdict
from harness.readers.files import ReadOptions
from harness.readers.table import Table, read_table
from harness.reporting.render import check_replaceable, write_reports
from harness.reporting.results import FILE_NAME, Results, new_results
from harness.sides import Candidate, LiveR, Ours, describe_r
from harness.userdata import sheets
from harness.userdata.account import describe_fits, describe_table
from harness.userdata.decisions import decisions_of, summarise, summarise_seeds
from harness.userdata.plan import plan_cases, usual_estimators
from harness.userdata.report import build_report
from py_estimators import InputError, pearson
from r_bridge import RChoice

SHEETS = ("estimates", "loadings", "rows", "changed")
MAX_SEEDS = 1000
_LARGE = 1_000_000  # cells; from here on, workers save more time than they take to start


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. `results` is the content of results.json, and each DataFrame that of a CSV file."""

    results: Results
    estimates: pd.DataFrame
    loadings: pd.DataFrame
    rows: pd.DataFrame
    changed: pd.DataFrame
    _cases: list[Case]
    _candidate: Side

    @property
    def verdicts(self) -> dict[str, str]:
        return {case["id"]: case["verdict"] for case in self.results["cases"]}

    @property
    def conforms(self) -> bool:
        """Whether every estimator passed. What was not checked is no pass."""
        return all(case["verdict"] in PASSING and not case.get("unconfirmed") for case in self.results["cases"])

    def write(self, folder: str | Path) -> None:
        """Write the reports, the CSV files and each mismatch's scripts."""
        check_folder(Path(folder))
        self.write_data(Path(folder))
        write_reports(self.results, Path(folder), build_report)

    def write_data(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name in SHEETS:
            sheets.write_csv(getattr(self, name), folder / f"{name}.csv")
        for case, record in zip(self._cases, self.results["cases"], strict=True):
            if record["verdict"] == Verdict.MISMATCH:
                record["scripts"] = f"mismatches/{case.id}"
                write_scripts(folder / record["scripts"], case, CaseRecord(**record), self._candidate)

    def __repr__(self) -> str:
        return "\n".join(describe_fits(self.results))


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
        _raise_refusal(table, cases, judgements, any_is_fatal=bool(estimators or options))
    versions = reference.versions() if reference else None
    given = {"options": options, "columns": columns, "index": index, "candidate": candidate and ours.name} | reading
    keywords = "".join(f", {name}={value!r}" for name, value in (given | {"python_only": python_only}).items() if value)
    results = new_results(
        "compare",
        command=command or f"harness.userdata.compare(data, {list(names)!r}, seed={seed}{keywords})",
        cases=[judgement.record(case) for case, judgement in zip(cases, judgements, strict=True)],
        candidate=ours.name,
        reference=describe_r(versions) if versions else None,
        r_versions=versions,
        table=describe_table(table),
    )
    seeds = (20 if table.values.size < _LARGE else 5) if seeds is None else seeds
    return _with_details(results, table, cases, judgements, ours, seeds)


def _judge_one(case: Case, candidate: Side, reference: LiveR | None) -> Judgement:
    if reference:
        return judge(case, candidate, reference)
    outcome = candidate.run(case)
    if outcome.fields is None:
        return Judgement(Verdict.ERROR, outcome.message, outcome)
    return Judgement(Verdict.NOT_RUN, "R was not run.", outcome)


def _judge_all(cases: list[Case], candidate: Side, reference: LiveR | None) -> Iterator[tuple[str, Judgement]]:
    task = partial(_judge_one, candidate=candidate, reference=reference)
    if not (reference and candidate.is_ours and len(cases) > 1 and cases[0].data.values.size >= _LARGE):
        yield from ((case.id, task(case)) for case in cases)
        return
    with closing(run_tasks(task, cases)) as finished:
        for case, result in finished:
            yield case.id, Judgement(Verdict.ERROR, result.message) if isinstance(result, TaskFailure) else result


def _raise_refusal(table: Table, cases: list[Case], judgements: list[Judgement], *, any_is_fatal: bool) -> None:
    """Bad input is an error. Only when some of the default estimators can take the data does the run go on."""
    refused = [(case, j) for case, j in zip(cases, judgements, strict=True) if j.candidate.failure == "refused"]
    for case, judgement in refused:
        try:  # again with the columns' names, for the message
            case.method.fit(pd.DataFrame(table.values, columns=table.columns), case.seed, case.options)
        except InputError as error:
            if any_is_fatal or len(refused) == len(cases):
                raise InputError(f"{case.id}: {error}") from None
            judgement.reason = judgement.reason.replace(judgement.candidate.message, str(error))
            judgement.candidate = replace(judgement.candidate, message=str(error))


def _with_details(
    results: Results, table: Table, cases: list[Case], judgements: list[Judgement], candidate: Side, seeds: int
) -> Comparison:
    X = table.values
    classical = _classical_distances(X)
    answers, decisions, shares = {}, {}, {}
    for case, judgement, record in zip(cases, judgements, results["cases"], strict=True):
        both = {"python": judgement.candidate.fields, "r": judgement.reference.fields}
        answers[case.id] = {side: fields for side, fields in both.items() if fields}
        sides = {side: found for side, fields in both.items() if (found := decisions_of(fields, case.method.schema, X))}
        record["exact_fit"] = bool((judgement.candidate.fields or {}).get("exact_fit"))
        if sides:
            decisions[case.id] = sides
            record["decisions"] = summarise(table, sides, classical)
        if (
            case.method.is_random(case.options)
            and not case.method.inner(case.options)
            and "python" in sides
            and seeds > 1
        ):
            counts, answered = _flag_counts(case, candidate, sides["python"].flags, seeds)
            record["across_seeds"] = summarise_seeds(table, counts, answered)
            shares[case.id] = counts / len(answered)
    schemas = {case.id: case.method.schema for case in cases}
    return Comparison(
        results,
        sheets.estimates(table, answers, schemas),
        sheets.loadings(table, answers, schemas),
        sheets.rows(table, answers, decisions, shares),
        sheets.changed(table, decisions),
        cases,
        candidate,
    )


def _classical_distances(X: np.ndarray) -> np.ndarray | None:
    try:
        distances = pearson(X).distances
    except InputError:
        return None
    return None if distances is None else np.sqrt(distances)


def _flag_counts(case: Case, candidate: Side, first: np.ndarray, seeds: int) -> tuple[np.ndarray, list[int]]:
    """How often each row is flagged, and the seeds that gave an answer."""
    counts, answered = first.astype(int), [case.seed]
    for seed in track(range(case.seed + 1, case.seed + seeds), seeds - 1, "Other seeds"):
        if found := decisions_of(candidate.run(replace(case, seed=seed)).fields, case.method.schema, case.data.values):
            counts += found.flags
            answered.append(seed)
    return counts, answered


def check_folder(folder: Path, source: Path | None = None) -> None:
    """Refuse a folder in which the CSV files would replace the user's own."""
    check_replaceable(folder, "compare")
    for path in (folder / f"{name}.csv" for name in SHEETS):
        if path.exists() and (not (folder / FILE_NAME).exists() or (source and source.resolve() == path.resolve())):
            raise UsageError(f"{path} would be overwritten. Choose another folder with --out.")
