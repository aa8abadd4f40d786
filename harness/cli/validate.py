"""robconform validate"""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    options_from,
    out_folder,
    r_choice,
    values_by_name,
)
from harness.cli.pair_options import (
    AbsoluteTolerances,
    AnySign,
    FromZero,
    Ignore,
    Only,
    Pair,
    PythonOptions,
    ReferenceName,
    ROptions,
    Tolerances,
    choices_from,
    split,
)
from harness.model.errors import IncompleteError, UsageError

if TYPE_CHECKING:
    from harness.methods.user import UserPair
    from harness.model.outcome import Side
    from harness.truth.run import TruthCase

Option = typer.Option


def validate(
    estimator: Annotated[
        list[str] | None, Option(metavar="A,B,…", help="Only these estimators: mcd, ogk, pca, … May be repeated.")
    ] = None,
    case: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Only this id, or ids that contain it (* matches anything).")
    ] = None,
    option: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="Only cases with this option. With --reference, it is passed on; repeat it for a grid.",
        ),
    ] = None,
    candidate: Annotated[
        str | None, Option(metavar="MODULE:NAME", help="Judge this function f(X, seed) or scikit-learn class.")
    ] = None,
    reference: ReferenceName = None,
    calls: Annotated[
        str | None,
        Option(metavar="MODULE:NAME", help="With --reference: your own calls, or a function that gives them."),
    ] = None,
    inputs: Annotated[
        str | None, Option(metavar="SHAPE", help="With --reference: vector, two-samples, regression, groups or table.")
    ] = None,
    pair: Pair = None,
    ignore: Ignore = None,
    any_sign: AnySign = None,
    from_zero: FromZero = None,
    tolerance: Tolerances = None,
    only: Only = None,
    absolute_tolerance: AbsoluteTolerances = None,
    python_option: PythonOptions = None,
    r_option: ROptions = None,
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
      robconform validate --case truth/
      robconform validate --estimator mcd,ogk --case data/hbk
      robconform validate --candidate sklearn.covariance:MinCovDet --estimator mcd --case data/
      robconform validate --reference my.R:f --candidate my:f
      robconform validate --reference stats::quantile --candidate my:f --inputs vector --option type=6 --option type=7
      robconform validate --reference stats::t.test --candidate my:f --calls my:calls --only statistic,p.value
      robconform validate --record r.zip
      robconform validate --recording r.zip
      robconform validate --candidate-r 0.95 --estimator mcd --case data/
    """
    from harness.methods import all_methods, method_named
    from harness.methods.user import user_method
    from harness.reporting.folder import check_replaceable
    from harness.sides.recording import RecordedR, record_to, reference_side
    from harness.suite.cases import all_cases, select
    from harness.suite.pairs import explained, grid_of, pair_cases
    from harness.suite.run import run_cases, suite_results
    from harness.truth.run import run_truth
    from r_bridge import session

    if candidate and candidate_r:
        raise UsageError("Give --candidate or --candidate-r, not both.")
    if recording and (record or r_home or robustbase):
        raise UsageError("--recording takes the place of R: leave out --record, --r-home and --robustbase.")
    if reference and (estimator or not candidate):
        raise UsageError("--reference needs --candidate, the Python function that ports it, and takes no --estimator.")
    if not reference and (calls or inputs or python_option or r_option):
        raise UsageError("--calls, --inputs, --python-option and --r-option need --reference.")
    choices = choices_from(reference, pair, ignore, any_sign, from_zero, tolerance, only, absolute_tolerance)
    choice = r_choice(r_home, robustbase)
    if not list_cases:
        folder = out_folder(out, "validate")
        check_replaceable(folder, "validate")
    if record:
        check_writable(record.parent, "--record")
    estimators = [method_named(name).name for name in split(estimator)]
    r_only = values_by_name(r_option)
    fixed = values_by_name(option) | r_only if reference else options_from(option)

    side = _candidate_side(candidate, candidate_r, fixed, time_limit)
    python_only = options_from(python_option)
    users = user_method(candidate, reference, choices, python_only, list(r_only)) if candidate and reference else None
    if candidate and not users:
        estimators = estimators or [estimator_of(candidate)]
    patterns = [pattern for pattern in case or () if not pattern.startswith("truth/")]
    is_whole = side.is_ours and not (case or fixed or recording)
    truth = _truth(side, estimators, ["truth/"] if is_whole else sorted(set(case or ()) - set(patterns)), users)
    if case and not patterns:  # these need no R
        if list_cases:
            typer.echo("\n".join(sorted(each.id for each in truth)))
            return
        entries = [entry.model_dump() for entry in run_truth(truth, side, workers)]
        finish(suite_results([], side, None, command_line(), suite_size=0, truth=entries), folder)
    r_side = reference_side([users] if users else [], choice, recording)
    if not calls and inputs in (None, "table") and "robustbase" not in r_side.versions():
        raise IncompleteError("This R lacks robustbase. `robconform doctor` says what to install.")
    if users:
        suite = pair_cases(users, grid_of(fixed), side, r_side, calls=calls, inputs=inputs)
    else:
        suite = r_side.cases() if isinstance(r_side, RecordedR) else all_cases(session(r_side.choice), estimators)
    cases = select(suite, estimators, patterns, {} if users else fixed)
    if not cases:
        raise UsageError("No case fits --estimator and --option. `robconform validate --list` shows the ids.")
    if list_cases:
        typer.echo("\n".join(sorted([each.id for each in cases] + [each.id for each in truth])))
        return
    if time_limit:  # the cases that expect a hang keep their short limit
        cases = [each if each.twin else replace(each, time_limit=time_limit) for each in cases]

    recorded = r_side.created if isinstance(r_side, RecordedR) else None
    left_out = [name for name in all_methods() if name not in estimators] if estimators and not recording else []
    extent = {"suite_size": len(suite), "estimators_left_out": left_out, "recorded": recorded}
    with tempfile.TemporaryDirectory() as scripts:  # they join the reports once the run is whole
        with record_to(record, r_side.versions()) if record else contextlib.nullcontext() as writer:
            records = run_cases(cases, side, r_side, workers=workers, folder=Path(scripts), recording=writer)
        if users:
            records = explained(cases, records, side, r_side, Path(scripts))
        entries = [entry.model_dump() for entry in run_truth(truth, side, workers)]
        results = suite_results(records, side, r_side, command_line(), truth=entries, **extent)
        if candidate and (versions := side.versions()):
            results["environment"]["candidate"] = versions
        finish(results, folder, partial(shutil.copytree, scripts, dirs_exist_ok=True))


def _truth(side: Side, estimators: list[str], patterns: list[str], users: UserPair | None) -> list[TruthCase]:
    """The cases whose answer is known that these patterns ask for."""
    from harness.methods import all_methods
    from harness.suite.cases import with_ids
    from harness.truth.run import truth_cases

    if patterns and users:
        raise UsageError("The cases under truth/ are for estimators: give --estimator in place of --reference.")
    methods = [method for name, method in all_methods().items() if name in estimators or not estimators]
    cases = truth_cases(methods, side.is_ours)
    return with_ids(cases, patterns) if cases or patterns != ["truth/"] or not side.is_ours else []


def _candidate_side(
    candidate: str | None, candidate_r: str | None, built_in: dict[str, Any], time_limit: float | None
) -> Side:
    from harness.sides import Candidate, LiveR, Ours

    if candidate:
        side = Candidate(candidate, built_in, time_limit)
        side.check()
        return side
    if candidate_r:
        is_version = candidate_r.replace(".", "").isdigit()
        other_r = LiveR(r_choice(None, candidate_r) if is_version else r_choice(Path(candidate_r), None))
        other_r.versions()
        return other_r
    return Ours(is_thorough=True)
