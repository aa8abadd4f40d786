"""The robconform command: one module a command. Heavy imports wait until a command runs, so that help is instant."""

import signal
import sys
from typing import Annotated

import typer

from harness.cli.benchmark import benchmark
from harness.cli.compare import compare
from harness.cli.diff import diff
from harness.cli.doctor import doctor
from harness.cli.report import report
from harness.cli.simulate import init_study, simulate
from harness.cli.validate import validate
from harness.model.errors import IncompleteError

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

    Exit status: 0 conforms, 1 mismatch, 2 bad input or usage, 3 could not be completed.
    """


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell turns it off for background jobs
    try:
        app(prog_name="robconform")
    except Exception as error:
        sys.exit(_explain(error))


def _explain(error: Exception) -> int:
    """Print an error, and return its exit status. Never 1, which means a mismatch."""
    from harness.model.errors import UsageError
    from py_estimators import InputError
    from r_bridge import RError, RSetupError

    if not isinstance(error, UsageError | InputError | IncompleteError | RSetupError | RError | OSError):
        sys.excepthook(type(error), error, error.__traceback__)
        error = IncompleteError("This is a fault in robconform. Please report it, with the lines above.")
    typer.echo(f"Error: {error}", err=True)
    return 2 if isinstance(error, UsageError | InputError) else 3
