"""Running cases, and gathering their results."""

import contextlib
import functools
import re
from pathlib import Path
from typing import Any

from harness.execution.progress import track
from harness.execution.runner import TaskFailure, run_tasks
from harness.judging.causes import reconcile, write_scripts
from harness.judging.judge import Judgement, judge
from harness.methods import departures, known_differences
from harness.methods.user import UserPair
from harness.model.case import Case
from harness.model.outcome import Outcome, Side
from harness.model.records import CaseRecord
from harness.model.verdicts import Verdict
from harness.reporting.results import Results, new_results
from harness.sides import LiveR, Ours
from harness.sides.recording import Recorder, RecordingWriter

PATIENCE = 600.0  # seconds for all of one case beyond its sides' own limits: compiling, and gathering evidence


def run_cases(
    cases: list[Case],
    candidate: Side,
    reference: Side,
    *,
    workers: int | None = None,
    folder: Path | None = None,
    recording: RecordingWriter | None = None,
) -> list[CaseRecord]:
    """Each case's entry of results.json, by id. Scripts that show each mismatch go under `folder`."""
    task = functools.partial(_run_case, candidate, reference, folder, recording is not None)
    time_limit = PATIENCE + 2 * max(case.time_limit for case in cases)
    records = []
    with contextlib.closing(run_tasks(task, cases, workers=workers, time_limit=time_limit)) as finished:
        for case, result in track(finished, len(cases), "Validating"):
            if isinstance(result, TaskFailure):
                result = Judgement(Verdict.ERROR, result.message).record(case), {}
            records.append(result[0])
            if recording:
                recording.add(case, result[1])
    reconcile(records)
    return sorted(records, key=lambda record: record.id)


def suite_results(
    records: list[CaseRecord], candidate: Side, reference: Side | None, command: str, **extra: Any
) -> Results:
    """The results file, with the definitions in force, so that it still explains itself under a later release."""
    results = new_results(
        "validate",
        command=command,
        cases=records,
        candidate=candidate.name,
        reference=reference.name if reference else None,
        r_versions=reference.versions() if reference else None,
        known_differences={k.code: {"cause": k.cause, "bound": k.bound} for k in known_differences().values()},
        departures=departures(),
        **extra,
    )
    if isinstance(candidate, LiveR):
        results["environment"]["candidate_r"] = candidate.versions()
    return results


def _run_case(
    candidate: Side, reference: Side, folder: Path | None, record: bool, case: Case
) -> tuple[CaseRecord, dict[str, Outcome]]:
    recorder = Recorder(reference)
    judgement = judge(case, candidate, recorder if record else reference)
    # A recording must also serve whoever takes more options.
    if record and not candidate.is_ours and not isinstance(case.method, UserPair):
        judge(case, Ours(), recorder)
    entry = judgement.record(case)
    if folder and judgement.verdict is Verdict.MISMATCH:
        entry.scripts = str(Path("mismatches", re.sub(r"[^\w.=,-]", "_", case.id)))
        write_scripts(folder / entry.scripts, case, entry, candidate)
    return entry, recorder.answers
