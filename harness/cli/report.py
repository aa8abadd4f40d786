"""robconform report"""

from pathlib import Path
from typing import Annotated

import typer

from harness.model.errors import UsageError


def report(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that holds results.json.")]) -> None:
    """Render stored results again, without R.

    \b
    Example:
      robconform report robconform-validate
    """
    from jinja2 import TemplateError

    from harness.reporting.render import render_reports
    from harness.reporting.results import load_results

    results = load_results(folder)
    folder = folder if folder.is_dir() else folder.parent
    try:
        render_reports(results, folder)
    except (LookupError, TypeError, ValueError, AttributeError, TemplateError) as error:
        raise UsageError(f"The results in {folder} cannot be rendered ({error!r}). Run their command again.") from None
    typer.echo(f"Report: {folder / 'report.html'}")
