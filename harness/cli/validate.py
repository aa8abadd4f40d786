"""robconform validate"""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import (
    Out,
    RHome,
    Robustbase,
    Workers,
    check_writable,
    command_line,
    estimator_of,
    finish,
    name_and_value,
    out_folder,
    r_choice,
)
from harness.model.errors import IncompleteError, UsageError

Option = typer.Option


def validate(
    estimator: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this estimator: mcd, ogk, pca, … May be repeated.")
    ] = None,
    case: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Only this id, or ids that contain it (* matches anything).")
    ] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="Only cases with this option. A candidate is given it, or has it built in."),
    ] = None,
    candidate: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Judge this function f(X, seed) or scikit-learn class.")
    ] = None,
    candidate_r: Annotated[
        str | None, Option(metavar="VERSION|PATH", help="Judge another R: a managed robustbase version, or an R home.")
    ] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Also save the cases and R's answers.")] = None,
    recording: Annotated[Path | None, Option(metavar="FILE", help="Use saved answers; needs no R.")] = None,
    time_limit: Annotated[
        float | None, Option(min=0.1, max=86400, metavar="SECONDS", help="For one fit. [default: 60]")
    ] = None,
    list_cases: Annotated[bool, Option("--list", help="Print the ids of the cases, and run nothing.")] = False,
    out: Out = None,
    r_home: RHome = None,
    robustbase: Robustbase = None,
    workers: Workers = None,
) -> None:
    """Run the conformance suite against R.

    \b
    Examples:
      robconform validate
      robconform validate --estimator mcd --case data/hbk
      robconform validate --candidate sklearn.covariance:MinCovDet --estimator mcd --case data/
      robconform validate --record r.zip
      robconform validate --recording r.zip
      robconform validate --candidate-r 0.95 --estimator mcd --case data/
    """
    from harness.methods import method_named
    from harness.model.outcome import Side
    from harness.reporting.render import check_replaceable
    from harness.sides import Candidate, LiveR, Ours
    from harness.sides.recording import RecordedR, record_to
    from harness.suite.cases import all_cases, select
    from harness.suite.run import run_cases, suite_results
    from r_bridge import session

    if candidate and candidate_r:
        raise UsageError("Give --candidate or --candidate-r, not both.")
    if recording and (record or r_home or robustbase):
        raise UsageError("--recording takes the place of R: leave out --record, --r-home and --robustbase.")
    choice = r_choice(r_home, robustbase)
    if not list_cases:
        folder = out_folder(out, "validate")
        check_replaceable(folder, "validate")
    if record:
        check_writable(record.parent, "--record")
    estimators = [method_named(name).name for name in estimator or ()]
    fixed = dict(map(name_and_value, option or ()))

    side: Side = Ours()
    if candidate:
        side = Candidate(candidate, fixed, time_limit)
        side.check()
        estimators = estimators or [estimator_of(candidate)]
    elif candidate_r:
        is_version = candidate_r.replace(".", "").isdigit()
        side = LiveR(r_choice(None, candidate_r) if is_version else r_choice(Path(candidate_r), None))
        side.versions()

    reference: Side = RecordedR(recording.absolute()) if recording else LiveR(choice)
    if "robustbase" not in reference.versions():
        raise IncompleteError("This R lacks robustbase. `robconform doctor` says what to install.")
    suite = reference.cases() if isinstance(reference, RecordedR) else all_cases(session(choice))
    cases = select(suite, estimators, case or (), fixed)
    if not cases:
        raise UsageError("No case fits --estimator and --option. `robconform validate --list` shows the ids.")
    if list_cases:
        typer.echo("\n".join(sorted(each.id for each in cases)))
        return
    if time_limit:  # the cases that expect a hang keep their short limit
        cases = [each if each.twin else replace(each, time_limit=time_limit) for each in cases]

    with record_to(record, reference.versions()) if record else contextlib.nullcontext() as writer:
        records = run_cases(cases, side, reference, workers=workers, folder=folder, recording=writer)
    recorded = reference.created if isinstance(reference, RecordedR) else None
    finish(suite_results(records, side, reference, command_line(), suite_size=len(suite), recorded=recorded), folder)
