"""Options and steps that the commands share."""

from __future__ import annotations

import json
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from harness.model.errors import UsageError

if TYPE_CHECKING:
    from r_bridge import RChoice

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Folder for the results and reports. [default: robconform-COMMAND]")
]
RHome = Annotated[
    Path | None,
    typer.Option(metavar="PATH", help="Use your own R, not the managed one: the folder that `R RHOME` prints."),
]
Robustbase = Annotated[
    str | None, typer.Option(metavar="VERSION", help="The managed R's robustbase: 0.99 (default) or 0.95.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Worker processes. [default: one a core]")
]

FAILURES_SHOWN = 5


def r_choice(r_home: Path | None, robustbase: str | None) -> RChoice:
    from r_bridge import RChoice

    if r_home and robustbase:
        raise UsageError("--robustbase chooses among the managed Rs, so it cannot be used with --r-home.")
    try:
        return RChoice(robustbase=robustbase) if robustbase else RChoice(r_home and r_home.absolute())
    except ValueError as error:
        raise UsageError(str(error)) from None


def out_folder(out: Path | None, command: str) -> Path:
    """The folder to write to, checked before any work is done. It is made when there is something to write."""
    folder = out or Path(f"robconform-{command}")
    check_writable(folder, "--out")
    return folder


def check_writable(folder: Path, option: str) -> None:
    nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"Results cannot go to {folder}: {nearest} is not a writable folder. Choose another {option}.")


def command_line() -> str:
    return shlex.join(["robconform", *sys.argv[1:]])


def name_and_value(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--option takes NAME=VALUE, such as nsamp=deterministic, not {text!r}.")
    try:
        return name, json.loads(value.lower().replace("none", "null"))
    except ValueError:
        return name, value


def estimator_of(candidate: str) -> str:
    """The estimator that a candidate's name points to, said aloud since it is a guess."""
    from harness.sides.candidates import Candidate

    estimator = Candidate(candidate).method.name
    typer.echo(f"Judging {candidate} as {estimator}. Use --estimator if it is another.", err=True)
    return estimator


def finish(results: dict[str, Any], folder: Path) -> NoReturn:
    """Write the reports, print the summary, and exit with the run's status."""
    from harness.cli.report import builder_of
    from harness.model.verdicts import FAILING, Verdict
    from harness.reporting.render import write_reports
    from harness.reporting.results import exit_status, parse, standing

    write_reports(results, folder, builder_of(results["kind"]))
    run = parse(results)
    failures = [case for verdict in FAILING for case in results["cases"] if case["verdict"] == verdict]
    for case in failures[:FAILURES_SHOWN]:
        typer.echo(f"{case['verdict']}: {case['id']}\n  {case.get('cause', {}).get('summary') or case['reason']}")
    if len(failures) > FAILURES_SHOWN:
        typer.echo(f"… and {len(failures) - FAILURES_SHOWN:,} more in the report.")
    status = exit_status(run)
    if results["environment"]["r"]:
        word, tone = standing(run)
        word = typer.style(word, fg="red" if status else "green" if tone is Verdict.MATCH else None, bold=True)
        typer.echo(f"{word}: {results['candidate']} against {results['reference']}")
        typer.echo("  " + ", ".join(f"{count:,} {verdict}" for verdict, count in results["summary"].items()))
    typer.echo(f"Report: {folder / 'report.html'}")
    raise typer.Exit(status)
