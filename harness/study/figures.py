"""The figures of a study's report, from its results."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from harness.model.differences import ALL_DIGITS, digits_of
from harness.reporting.markup import CONTROL
from harness.study.means import Mean
from harness.study.records import MAPPED_STAGES

Cell = dict[str, Any]

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#333333")  # Okabe and Ito's
MARKERS = "osD^v<>P"
WIDTH = 4.4  # inches; at this width the text is still legible on a phone
MAX_ROWS = 40  # scenarios in the figure of ψ
FLOOR = 1e-17  # where a difference of zero is drawn


def style(number: int, line: str = "") -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)], "ms": 4, "ls": line}


def literal(text: str) -> str:
    """A user's label that Matplotlib does not read as mathematics, and that SVG can hold."""
    return CONTROL.sub(" ", text).replace("$", r"\$")


def _wrapped(label: str, width: int = 16) -> str:
    return literal(textwrap.fill(label, width, max_lines=2, placeholder="…"))


def column(cells: Sequence[Cell], name: str) -> np.ndarray:
    return np.array([cell[name] for cell in cells], dtype=float)


def _by_estimator(cells: Sequence[Cell]) -> list[list[Cell]]:
    names = dict.fromkeys(cell["estimator"] for cell in cells)
    return [[cell for cell in cells if cell["estimator"] == name] for name in names]


def interval_widths(cells: Sequence[Cell]) -> list[float]:
    """Half the width of the 95% interval of each cell's mean ψ."""
    sizes = [cell["replicates"] - cell["failed_python"] for cell in cells]
    means = zip(column(cells, "psi_python"), column(cells, "mcse"), sizes, strict=True)
    return [Mean(*each).half_width(0.95) for each in means]


def legend(figure: Figure, labels: list[str], *more: Line2D) -> None:
    handles = [Line2D([], [], label=_wrapped(label, 24), **style(number)) for number, label in enumerate(labels)]
    figure.legend(
        handles=[*handles, *more],
        loc="outside upper center",
        ncols=3 if max(map(len, labels)) < 15 else 2,
        frameon=False,
        handletextpad=0.1,
        columnspacing=1,
    )


def psi_figure(cells: Sequence[Cell]) -> Figure:
    """Mean ψ with its 95% interval, a band for each scenario, and the published values."""
    groups = [group[:MAX_ROWS] for group in _by_estimator(cells)]
    rows = np.arange(len(groups[0]))
    figure = Figure((WIDTH, 1.5 + len(rows) * min(1.3, 0.36 + 0.06 * len(groups))), layout="constrained")
    axes = figure.subplots()
    paper: dict[str, Any] = {"marker": "x", "ms": 5, "ls": ""}
    for number, group in enumerate(groups):
        y = rows + 0.8 * ((number + 0.5) / len(groups) - 0.5)
        means, published, look = column(group, "psi_python"), column(group, "published"), style(number)
        axes.hlines(y, means, published, color=look["color"], lw=0.6, ls=":")
        axes.plot(published, y, color=look["color"], **paper)
        axes.errorbar(means, y, xerr=interval_widths(group), elinewidth=1.2, **look)
    for row in rows[::2]:
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f8", zorder=0)
    axes.set_yticks(rows, [f"{_wrapped(cell['label'])}\nn = {cell['n']}" for cell in groups[0]], fontsize=9)
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Mean ψ (lower is better)")
    axes.tick_params(left=False, top=True, labeltop=True)
    axes.grid(axis="x", color="#d9dee5", lw=0.6)
    has_published = any(cell["published"] is not None for cell in cells)
    legend(
        figure,
        [group[0]["title"] for group in groups],
        *([Line2D([], [], color="black", label="Published", **paper)] if has_published else []),
    )
    return figure


def agreement_figure(cells: Sequence[Cell], tolerance: float) -> Figure:
    """Each cell's mean in Python against R, and its largest difference in a single replicate."""
    figure = Figure((WIDTH, 5.6), layout="constrained")
    means, gaps = figure.subplots(2, 1)
    groups = _by_estimator(cells)
    for number, group in enumerate(groups):
        in_r = column(group, "psi_r")
        means.plot(in_r, column(group, "psi_python"), **style(number))
        gaps.plot(in_r, np.maximum(column(group, "largest_psi_difference"), FLOOR), **style(number))
    means.axline((means.get_xlim()[0],) * 2, slope=1, color="grey", lw=0.8, zorder=0)
    means.set(xlabel="Mean ψ in R", ylabel="Mean ψ in Python")
    gaps.axhline(tolerance, color="#a81c1c", lw=0.8)
    gaps.text(0.98, tolerance, "tolerance", color="#a81c1c", ha="right", va="top", transform=gaps.get_yaxis_transform())
    gaps.set(xlabel="Mean ψ in R", ylabel="Largest paired difference", yscale="log")
    legend(figure, [group[0]["title"] for group in groups])
    return figure


def stages_figure(cells: Sequence[Cell]) -> Figure:
    """A heat map of the worst digits of agreement: a row for each stage, a column for each cell."""
    groups = _by_estimator(cells)
    errors = [cell["case"].stage_errors for group in groups for cell in group]
    digits = [[digits_of(each[stage]) if stage in each else np.nan for each in errors] for stage in MAPPED_STAGES]
    figure = Figure((WIDTH, 5.2), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(digits, cmap="RdYlBu", vmin=0, vmax=ALL_DIGITS, aspect="auto", interpolation="nearest")
    edges = np.arange(len(groups)) * len(groups[0]) - 0.5
    for edge in edges[1:]:
        axes.axvline(edge, color="white", lw=3)
    axes.set_xticks(edges + len(groups[0]) / 2, [_wrapped(group[0]["title"]) for group in groups], rotation=90)
    axes.set_yticks(range(len(MAPPED_STAGES)), MAPPED_STAGES, fontsize=9)
    axes.set_xlabel("Scenarios, within each estimator", fontsize=9)
    figure.colorbar(image, label="Digits of agreement")
    return figure


def samples_figure(samples: Sequence[dict[str, Any]]) -> Figure:
    """The first two variables of one replicate of each distribution."""
    columns = min(2, len(samples))
    rows = math.ceil(len(samples) / columns)
    figure = Figure((WIDTH, 1.8 * rows), layout="constrained")
    for number, sample in enumerate(samples, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(*np.array(sample["points"], dtype=float).T, ".", ms=3, color=COLOURS[0], alpha=0.7)
        axes.set_title(f"{_wrapped(sample['label'], 20)}, n = {sample['n']}", fontsize=9)
        axes.tick_params(labelsize=9)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(3))
    return figure
