"""robconform simulate and robconform init-study."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from harness.cli.options import RHome, Robustbase, Workers, command_line, finish, out_folder, r_choice
from harness.model.errors import UsageError

if TYPE_CHECKING:
    from harness.study.api import Replayed

ROWS_SHOWN = 30


def simulate(
    study: Annotated[str, typer.Argument(metavar="paper|STUDY.toml", help="The published study, or your own.")],
    replicates: Annotated[
        int | None, typer.Option(metavar="N", help="For each scenario. [default: the study's]")
    ] = None,
    python_only: Annotated[bool, typer.Option("--python-only", help="Leave out R.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder to save to and resume from. [default: robconform-STUDY]")
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    replay: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Only compute this replicate again, and write its data and scripts."),
    ] = None,
    r_home: RHome = None,
    robustbase: Robustbase = None,
) -> None:
    """Run the same Monte Carlo study in Python and R.

    Results are saved as they come. The same command goes on after an interruption, and a higher --replicates
    computes only the new ones.

    \b
    Examples:
      robconform simulate paper --replicates 50
      robconform simulate paper --python-only
      robconform simulate paper --replay t3/n100/17/mcd
      robconform init-study mine.toml && robconform simulate mine.toml
      robconform simulate mine.toml --scheduler tcp://127.0.0.1:8786
    """
    from harness.study import api
    from harness.study.spec import load_study

    checked = load_study(study, replicates=replicates)
    choice = r_choice(r_home, robustbase)
    folder = out_folder(out, Path(study).stem + ("-python-only" if python_only else ""))
    if replay is not None:
        _show_replay(api.replay(checked, replay, python_only=python_only, r=choice), folder / "replay")
    results = api.run_study(
        checked,
        folder,
        None if python_only else choice,
        command=command_line(),
        workers=workers,
        scheduler=scheduler,
        say=lambda line: typer.echo(line, err=True),
    )
    _show_means(results)
    finish(results, folder)


def _show_means(results: dict[str, Any]) -> None:
    cells, names = results["cells"], list(results["estimators"])
    rows = [["Mean ψ", *names]]
    for start in range(0, len(cells), len(names))[:ROWS_SHOWN]:
        row = cells[start : start + len(names)]
        means = (f"{cell['psi_python']:.3f}".replace("nan", "–") for cell in row)
        rows.append([f"{row[0]['scenario']}/n{row[0]['n']}", *means])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        typer.echo("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
    if len(cells) > ROWS_SHOWN * len(names):
        typer.echo("… and more in cells.csv.")
    if failed := sum(cell["failed_python"] for cell in cells):
        typer.echo(f"{failed:,} fits gave no ψ and are left out of these means.")


def _show_replay(fits: list[Replayed], folder: Path) -> NoReturn:
    from harness.judging.causes.scripts import write_scripts
    from harness.model.records import CaseRecord
    from harness.model.verdicts import Verdict
    from harness.sides import Ours

    for fit in fits:
        record, compared = fit.record, bool(fit.record["reference_side"]["call"])
        typer.echo(f"{record['id']}: {record['verdict'] if compared else 'Python only'}. {record['reason']}".strip())
        typer.echo(f"  Python  ψ = {fit.psi_python:.15f}  {record['candidate_side'].get('call', '')}")
        if compared:
            typer.echo(f"  R       ψ = {fit.psi_r:.15f}  {record['reference_side'].get('call', '')}")
        for stage, error in record["errors"].items():
            typer.echo(f"    {stage:<18}{error!s:>10}{'  differs' if stage in record['failing'] else ''}")
        if "cause" in record:
            typer.echo(f"  Cause: {record['cause']['summary']}")
        write_scripts(folder / record["id"], fit.case, CaseRecord(**record), Ours())
        typer.echo(f"  Data and scripts: {folder / record['id']}")
    verdicts = {fit.record["verdict"] for fit in fits}
    raise typer.Exit(1 if Verdict.MISMATCH in verdicts else 3 if Verdict.ERROR in verdicts else 0)


def init_study(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="It must not exist yet.")] = Path("study.toml"),
) -> None:
    """Write the paper's study as a TOML file, to start your own from.

    \b
    Example:
      robconform init-study mine.toml
    """
    from harness.study.spec import PAPER_FILE

    try:
        with file.open("xb") as new:
            new.write(PAPER_FILE.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. Choose another name.") from None
    typer.echo(f"Wrote {file}. Edit it, then run: robconform simulate {file}")
