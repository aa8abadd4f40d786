"""robconform benchmark"""

from typing import Annotated

import typer

from harness.cli.options import Out, RHome, Robustbase, out_folder, r_choice


def benchmark(
    quick: Annotated[bool, typer.Option("--quick", help="Only the functions, at 100×9.")] = False,
    out: Out = None,
    r_home: RHome = None,
    robustbase: Robustbase = None,
) -> None:
    """Time the estimators beside R and the Python peers that are installed, and check that the answers agree.

    The whole benchmark takes about twenty minutes. Run nothing else meanwhile.

    \b
    Examples:
      robconform benchmark --quick
      robconform benchmark --out reports
    """
    from harness.benchmark.run import answers_agree, run_benchmark, write_benchmark

    folder, choice = out_folder(out, "benchmark"), r_choice(r_home, robustbase)
    choice.prepare()
    results = run_benchmark(choice, quick)
    write_benchmark(results, folder)
    agree = answers_agree(results)
    typer.echo(f"{'Every answer agrees' if agree else 'Some answers differ'}. Report: {folder / 'benchmark.md'}")
    raise typer.Exit(0 if agree else 1)
