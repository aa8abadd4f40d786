"""What a study gives for a paper: its figures as SVG and PDF, and its table as LaTeX and Markdown."""

import csv
import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from harness.model.errors import UsageError
from harness.reporting.markup import CONTROL, md
from harness.reporting.results import Results, parse
from harness.study import figures, grid_figures, tables

_GREEK = ("alpha", "beta", "delta", "epsilon", "mu", "nu", "rho", "sigma", "tau", "psi")
_TEX = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "²": r"$^2$",
    "–": "--",
    **{letter: f"$\\{name}$" for letter, name in zip("αβδεμνρστψ", _GREEK, strict=True)},
}


def _cells(results: Results) -> tuple[dict[str, Any], list[tables.Cell]]:
    run: Any = parse(results)
    return run.study, tables.labelled_cells(run)


def figures_of(results: Results) -> dict[str, Callable[[], Figure]]:
    """A function that draws each figure, by the name of its files."""
    study, cells = _cells(results)
    along = {f"psi-{panel.name}": panel.draw for panel in grid_figures.panels(study, cells)}
    return {"psi": partial(figures.psi_figure, cells)} | along


def psi_table(results: Results, markup: str) -> str:
    """Mean ψ ± its Monte Carlo standard error, scenario by estimator, in "markdown" or "latex"."""
    if markup not in ("markdown", "latex"):
        raise UsageError(f'The table can be "markdown" or "latex", not {markup!r}.')
    table = tables.psi_grid(_cells(results)[1])
    rows = [[" ".join(CONTROL.sub(" ", str(text)).split()) for text in row] for row in (table.headers, *table.rows)]
    numbers = len(table.headers) - 1
    if markup == "markdown":
        header, *body = (f"| {' | '.join(map(md, row))} |" for row in rows)
        return "\n".join([header, "|---|" + "--:|" * numbers, *body, ""])
    header, *body = (" & ".join(text.translate(str.maketrans(_TEX)) for text in row) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * numbers}}}"
    return "\n".join([opening, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def write_files(results: Results, folder: Path) -> None:
    """Write cells.csv, the table and the figures."""
    with (folder / "cells.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(results["cells"][0])
        for cell in results["cells"]:  # numbers keep every digit, and what is missing is empty
            writer.writerow(
                None if isinstance(value, float) and math.isnan(value) else value for value in cell.values()
            )
    for suffix, markup in (("md", "markdown"), ("tex", "latex")):
        (folder / f"psi.{suffix}").write_text(psi_table(results, markup), encoding="utf-8")
    with rc_context({"svg.hashsalt": "robconform"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the warning would print the user's character
        for name, draw in figures_of(results).items():
            figure = draw()
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
            figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
