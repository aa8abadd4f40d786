"""robconform report"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import say
from harness.model.errors import UsageError

if TYPE_CHECKING:
    from harness.reporting.markup import Builder


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds results.json.")]) -> None:
    """Render stored results again, without R.

    \b
    Example:
      robconform report robconform-validate
    """
    from harness.reporting.folder import render_reports
    from harness.reporting.results import load_results

    results = load_results(folder)
    folder = folder if folder.is_dir() else folder.parent
    try:
        kept = render_reports(results, folder, builder_of(results["kind"]))
    except (LookupError, TypeError, ValueError) as error:
        raise UsageError(f"The results in {folder} cannot be rendered ({error!r}). Run their command again.") from None
    if kept:
        say(f"The earlier reports may have been edited, so copies of them are in {kept}")
    say(f"Report: {folder / 'report.html'}")


def builder_of(kind: str) -> "Builder":
    """The function that makes a report from this kind of results."""
    from harness.study import report as study
    from harness.suite import report as suite
    from harness.userdata import report as userdata

    builders: dict[str, Builder] = {
        "validate": suite.build_report,
        "compare": userdata.build_report,
        "simulate": study.build_report,
    }
    return builders[kind]
