"""robconform diff"""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import say

LINES_SHOWN = 5


def diff(
    first: Annotated[Path, typer.Argument(metavar="OLD", help="The folder of the earlier run.")],
    second: Annotated[Path, typer.Argument(metavar="NEW", help="The folder of the later run.")],
    show_all: Annotated[bool, typer.Option("--all", help="List every change, not the first few of each kind.")] = False,
) -> None:
    """Compare two stored runs: versions, verdicts, digits, and whose answers moved.

    The exit status is 1 if a case of both runs now fails or is no longer checked.

    \b
    Example:
      robconform diff before-upgrade robconform-validate
    """
    from harness.reporting.results import load_results
    from harness.reporting.run_diff import diff_runs

    found = diff_runs(load_results(first), load_results(second))
    for heading, lines in found.changes.items():
        shown = lines if show_all or heading == "Versions" else lines[:LINES_SHOWN]
        say(f"{heading} ({len(lines):,})", *(f"  {line}" for line in shown))
        if len(shown) < len(lines):
            say("  …")
    verdict = "Some got worse." if found.is_worse else "None got worse." if found.changes else "Nothing changed."
    say(f"{found.shared:,} cases in both runs. {verdict}")
    raise typer.Exit(int(found.is_worse))
