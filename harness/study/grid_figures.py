"""Figures of ψ along a grid of a scenario's or an estimator's parameter."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from matplotlib.figure import Figure

from harness.study.figures import WIDTH, column, interval_widths, legend, literal, style
from harness.study.tables import Cell

MAX_PANELS = 24
MAX_LINES = 20


@dataclass(frozen=True)
class Panel:
    """Mean ψ against one parameter. Each line is a list of the parameter's values with their cells."""

    name: str
    title: str
    parameter: str
    lines: dict[str, list[tuple[Any, Cell]]]

    def draw(self) -> Figure:
        """The figure, with 95% intervals."""
        figure = Figure((WIDTH, 3.4 + 0.22 * (len(self.lines) + 1) // 2), layout="constrained")
        axes = figure.subplots()
        for number, points in enumerate(self.lines.values()):
            if all(type(value) in (int, float) for value, _ in points):
                points = sorted(points, key=lambda point: point[0])
            else:
                points = [(literal(str(value)), cell) for value, cell in points]
            values, cells = zip(*points, strict=True)
            axes.errorbar(values, column(cells, "psi_python"), interval_widths(cells), lw=1, **style(number, "-"))
        axes.set(xlabel=literal(self.parameter), ylabel="Mean ψ (lower is better)")
        axes.set_title(literal(self.title), fontsize=10, wrap=True)
        legend(figure, list(self.lines))
        return figure


def panels(study: dict[str, Any], cells: list[Cell]) -> list[Panel]:
    """A panel for each grid and sample size, along the grid's first parameter."""
    both = (*_along(study["scenarios"], "scenario", cells), *_along(study["estimators"], "estimator", cells))
    return list(both[:MAX_PANELS])


def _along(tables: list[dict[str, Any]], kind: str, cells: list[Cell]) -> Iterator[Panel]:
    grids = {table["name"]: table["grid"] for table in tables if table.get("grid", {}).get("point")}
    found: dict[tuple[str, str, str], dict[str, list[tuple[Any, Cell]]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        if grid := grids.get(cell[kind]):
            (parameter, value), *others = grid["point"].items()
            title = ", ".join([grid["label"], *(f"{key} = {other}" for key, other in others), f"n = {cell['n']}"])
            line = cell["title" if kind == "scenario" else "label"]
            found[f"{kind}-{grid['family']}-n{cell['n']}", title, parameter][line].append((value, cell))
    names = [name for name, _, _ in found]
    for place, ((name, title, parameter), lines) in enumerate(found.items()):
        suffix = f"-{names[: place + 1].count(name)}" if names.count(name) > 1 else ""
        yield Panel(name + suffix, title, parameter, dict(islice(lines.items(), MAX_LINES)))
