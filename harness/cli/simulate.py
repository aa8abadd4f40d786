"""robconform simulate and robconform init-study."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from harness.cli.options import RHome, Robustbase, Workers, command_line, finish, out_folder, r_choice, say
from harness.model.errors import UsageError

if TYPE_CHECKING:
    from harness.study.api import Replayed

ROWS_SHOWN = 30


def simulate(
    study: Annotated[str, typer.Argument(metavar="paper|methods|STUDY.toml", help="A study of ours, or your own.")],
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
      robconform simulate methods --python-only     every method, by the share of contamination
      robconform simulate paper --replay t3/n100/17/mcd
      robconform init-study mine.toml && robconform simulate mine.toml
      robconform simulate mine.toml --scheduler tcp://127.0.0.1:8786
    """
    from harness.study import api
    from harness.study.exports import write_files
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
        say=partial(say, err=True),
    )
    _show_means(results)
    finish(results, folder, partial(write_files, results))


def _show_means(results: dict[str, Any]) -> None:
    cells, names = results["cells"], list(results["estimators"])
    rows = [["Mean ψ", *names]]
    for start in range(0, len(cells), len(names))[:ROWS_SHOWN]:
        row = cells[start : start + len(names)]
        means = (f"{cell['psi_python']:.3f}".replace("nan", "–") for cell in row)
        rows.append([f"{row[0]['scenario']}/n{row[0]['n']}", *means])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
    if len(cells) > ROWS_SHOWN * len(names):
        say("… and more in cells.csv.")
    if failed := sum(cell["failed_python"] for cell in cells):
        say(f"{failed:,} fits gave no ψ and are left out of these means.")


def _show_replay(fits: list[Replayed], folder: Path) -> NoReturn:
    from harness.judging.causes.scripts import write_scripts
    from harness.model.records import CaseRecord
    from harness.model.verdicts import Verdict
    from harness.study.batches import candidate_of

    for fit in fits:
        record, compared = fit.record, bool(fit.record["reference_side"]["call"])
        say(f"{record['id']}: {record['verdict'] if compared else 'Python only'}. {record['reason']}".strip())
        say(f"  Python  ψ = {fit.psi_python:.15f}  {record['candidate_side'].get('call', '')}")
        if compared:
            say(f"  R       ψ = {fit.psi_r:.15f}  {record['reference_side'].get('call', '')}")
        if not math.isnan(fit.raw_psi_python):
            in_r = f", and {fit.raw_psi_r:.15f} in R" if compared else ""
            say(f"  The raw estimate, before reweighting, has ψ = {fit.raw_psi_python:.15f} in Python{in_r}.")
        for stage, error in record["errors"].items():
            say(f"    {stage:<22}{error!s:>10}{'  differs' if stage in record['failing'] else ''}")
        if "cause" in record:
            say(f"  Cause: {record['cause']['summary']}")
        write_scripts(folder / record["id"], fit.case, CaseRecord(**record), candidate_of(fit.case))
        say(f"  Data and scripts: {folder / record['id']}")
    if any(fit.record["verdict"] == Verdict.MISMATCH for fit in fits):
        raise typer.Exit(1)
    raise typer.Exit(
        3 if any(fit.record["verdict"] == Verdict.ERROR or fit.record["unconfirmed"] for fit in fits) else 0
    )


def init_study(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="It must not exist yet.")] = Path("study.toml"),
) -> None:
    """Write the paper's study as a TOML file, to start your own from.

    \b
    Example:
      robconform init-study mine.toml
    """
    from harness.study.spec import SHIPPED

    try:
        with file.open("xb") as new:
            new.write(SHIPPED["paper"].read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. Choose another name.") from None
    say(f"Wrote {file}. Edit it, then run: robconform simulate {file}")
