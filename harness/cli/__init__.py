"""The robconform command: one module a command. Heavy imports wait until a command runs, so that help is instant."""

import contextlib
import io
import signal
import sys
import traceback
from typing import Annotated

import typer

from harness.cli.benchmark import benchmark
from harness.cli.compare import compare
from harness.cli.diff import diff
from harness.cli.doctor import doctor
from harness.cli.options import say
from harness.cli.report import report
from harness.cli.simulate import init_study, simulate
from harness.cli.validate import validate
from harness.model.errors import IncompleteError, UsageError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(validate)
app.command()(compare)
app.command()(simulate)
app.command()(init_study)
app.command()(benchmark)
app.command()(report)
app.command()(diff)
app.command()(doctor)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"robconform {version('robconform')}")
        raise typer.Exit


@app.callback()
def robconform(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Robust covariance and PCA in Python, checked against R.

    \b
    Examples:
      robconform validate            run the conformance suite
      robconform compare data.csv    Python against R on your data
      robconform simulate paper      the published study, in both languages

    Exit status: 0 conforms, 1 mismatch, 2 bad input or usage, 3 not completed or not confirmed.
    """


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell turns it off for background jobs
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has an encoding that lacks ψ and many names
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="robconform")
    except SystemExit as stop:
        # Python and Typer exit with 1 for reasons of their own, such as a closed pipe. Here 1 means a mismatch.
        if stop.code in (0, 2, 130) or isinstance(stop.__context__, typer.Exit):
            raise
        if isinstance(stop.code, str):
            say(f"Error: {stop.code}", err=True)
        sys.exit(3)
    except Exception as error:
        status = 3
        with contextlib.suppress(OSError):  # there may be nowhere to print it
            status = _explain(error)
        sys.exit(status)


def _explain(error: Exception) -> int:
    """Print an error, and return its exit status."""
    try:
        from py_estimators import InputError
        from r_bridge import RError, RSetupError
    except Exception:  # a broken installation, which is then the error to show
        is_usage = is_expected = False
    else:
        is_usage = isinstance(error, UsageError | InputError)
        is_expected = is_usage or isinstance(error, IncompleteError | RSetupError | RError | OSError)
    if not is_expected:
        say(*"".join(traceback.format_exception(error)).splitlines(), err=True)
        error = IncompleteError("This is a fault in robconform. Please report it, with the lines above.")
    say(*f"Error: {error}".split("\n"), err=True)
    return 2 if is_usage else 3
