"""Options and steps that the commands share."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from harness.model.errors import UsageError

if TYPE_CHECKING:
    from harness.reporting.folder import AddFiles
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


def values_by_name(texts: list[str] | None) -> dict[str, list[Any]]:
    """All the values that NAME=VALUE options give each name."""
    values: dict[str, list[Any]] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"--option takes NAME=VALUE, such as nsamp=deterministic, not {text!r}.")
        values.setdefault(name, []).append(_value_of(value))
    return values


def options_from(texts: list[str] | None) -> dict[str, Any]:
    """The same, where each name can have only one value."""
    values = values_by_name(texts)
    if repeated := [name for name, given in values.items() if len(given) > 1]:
        raise UsageError(f"--option gives {repeated[0]} more than once, and this run takes one value of it.")
    return {name: value for name, (value,) in values.items()}


def _value_of(text: str) -> Any:
    """A number, true, false, none, several of those with commas between them, or JSON; and otherwise text."""
    lower = text.lower().replace("none", "null")
    for reading in (text, lower, f"[{lower}]" if "," in text else lower):
        with contextlib.suppress(ValueError):
            return json.loads(reading)
    return text


def estimator_of(candidate: str) -> str:
    """The estimator that a candidate's name points to, or the default one. The user is told which."""
    from harness.sides.candidates import Candidate

    estimator = Candidate(candidate).method.name
    say(f"Judging {candidate} as {estimator}. Use --estimator if it is another.", err=True)
    return estimator


def say(*lines: str, err: bool = False) -> None:
    """Print lines that may hold a user's text, which must not steer the terminal."""
    for line in lines:
        typer.echo("".join(character if character.isprintable() else " " for character in line), err=err)


def finish(results: dict[str, Any], folder: Path, add_files: AddFiles | None = None) -> NoReturn:
    """Write the reports and what `add_files` writes, print the summary, and exit with the run's status."""
    from harness.cli.report import builder_of
    from harness.model.verdicts import FAILING
    from harness.reporting.folder import write_reports
    from harness.reporting.parts import by_cause, failure_lines, sides
    from harness.reporting.results import count_verdicts, parse
    from harness.reporting.standing import standing, truth_of

    kept = write_reports(results, folder, builder_of(results["kind"]), add_files)
    run = parse(results)
    failures: list[Any] = [case for verdict in FAILING for case in run.cases if case.verdict is verdict]
    groups = [[cell] for cell in failures] if run.kind == "simulate" else by_cause(failures)
    if run.kind == "simulate":
        for cell in failures[:FAILURES_SHOWN]:
            say(f"{cell.verdict}: {cell.id}", f"  {cell.reason}")
    else:
        say(*failure_lines(groups[:FAILURES_SHOWN]))
    if len(groups) > FAILURES_SHOWN:
        say(f"… and {sum(map(len, groups[FAILURES_SHOWN:])):,} more in the report.")
    for record in [record for record in truth_of(run) if not record.holds][:FAILURES_SHOWN]:
        say(f"broken: {record.id}", f"  {record.reason}")
    found = standing(run)
    colour = "red" if found.status else "green"
    typer.secho(found.word, fg=colour if run.reference else None, bold=True, nl=False)
    say(f": {sides(run)}" if run.reference else ".", *(f"  {line}" for line in found.lines))
    if run.reference:
        say("  Verdicts: " + ", ".join(f"{n:,} {verdict.words}" for verdict, n in count_verdicts(run.cases).items()))
    if kept:
        say(f"The folder's earlier results were edited, or this run does not reproduce them. They are now in {kept}")
    say(f"Report: {folder / 'report.html'}")
    raise typer.Exit(found.status)
