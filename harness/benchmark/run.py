"""Running the benchmark, and writing its report."""

import platform
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from llvmlite.binding import get_host_cpu_name
from matplotlib.figure import Figure

from harness.benchmark import fits, jobs, processes
from harness.execution.progress import track
from harness.execution.runner import available_cores, limit_threads
from harness.reporting.folder import write_whole
from harness.reporting.markup import templates
from harness.reporting.results import python_environment
from harness.sides import LiveR
from r_bridge import RChoice

Results = dict[str, Any]


def run_benchmark(choice: RChoice, quick: bool) -> Results:
    """Every measurement, or if `quick` only the functions at the smallest size."""
    limit_threads()

    def each(description: str, measure: Callable[..., Any], items: list[tuple[Any, ...]]) -> list[Any]:
        return [row for item in track(items, len(items), description) if (row := measure(*item))]

    def cells(group: tuple[jobs.Job, ...]) -> list[tuple[Any, ...]]:
        return [(job, shape, choice) for job in group for shape in job.shapes[: 1 if quick else None]]

    results: Results = {"environment": _environment(choice)}
    results["functions"] = each("Functions", fits.time_job, cells(jobs.FUNCTIONS))
    if not quick:
        results["methods"] = each("Other methods", fits.time_job, cells(jobs.METHODS))
        results["small"] = each("Small fits", fits.time_job, cells(jobs.SMALL))
        results["others"] = each("Other calls", fits.time_job, cells(jobs.OTHERS))
        results["threads"] = each("Threads", fits.time_threads, fits.THREADED) if available_cores() > 1 else []
        results["growth"] = each("A million rows", processes.time_growth, [(i,) for i in range(len(jobs.FUNCTIONS))])
        results["start_up"] = processes.time_start_up()
        results["compare"] = processes.time_compare(choice)
    return results


def answers_agree(results: Results) -> bool:
    rows = [row for group in ("functions", "methods", "small", "others") for row in results.get(group, ())]
    return all(row["r"]["passes"] for row in rows) and all(row["identical"] for row in results.get("threads", ()))


def write_benchmark(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _plot(results["functions"]).savefig(folder / "benchmark.png", dpi=130, metadata={"Software": None})
    write_whole(folder / "benchmark.md", templates().get_template("benchmark.md.j2").render(results))


def _environment(choice: RChoice) -> dict[str, str]:
    environment = {"Processor": f"{platform.machine()} {get_host_cpu_name()}, {available_cores()} cores"}
    environment |= python_environment()
    for package in sorted(
        {peer.package for job in (*jobs.FUNCTIONS, *jobs.METHODS, *jobs.SMALL) for peer in job.peers}
    ):
        with suppress(PackageNotFoundError):
            environment[package] = version(package)
    return environment | {
        "R's BLAS" if name == "BLAS" else name: text for name, text in LiveR(choice).versions().items()
    }


def _plot(rows: list[fits.Row]) -> Figure:
    """How many times faster than R: a bar for each estimator and size."""
    rows = [row for row in rows if row["r"]["target"]]
    titles, shapes = (list(dict.fromkeys(row[key] for row in rows)) for key in ("title", "shape"))
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes, width = figure.subplots(), 0.84 / len(shapes)
    for i, (shape, colour) in enumerate(zip(shapes, ("#a6cee3", "#5ba3cf", "#2171b5", "#08306b"), strict=False)):
        chosen = [row for row in rows if row["shape"] == shape]
        places = [titles.index(row["title"]) + (i - (len(shapes) - 1) / 2) * width for row in chosen]
        ratios = [row["r"]["ratio"] for row in chosen]
        bars = axes.bar(places, ratios, width, color=colour, label=f"{shape[0]:,} × {shape[1]}")
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_xticks(range(len(titles)), titles)
    axes.set_ylabel("Times faster than R, one thread")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(shapes), frameon=False)
    return figure
