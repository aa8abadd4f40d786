"""What the conformance report shows, worked out from the results file."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from harness.model.differences import ALL_DIGITS, digits_of
from harness.model.fields import DISCRETE, STAGES
from harness.model.verdicts import FAILING, Verdict
from harness.reporting.results import Results

Record = dict[str, Any]
HEAT_COLUMNS = 300  # beyond this, a column of the heat map shows the worst of several cases


def context(results: Results) -> dict[str, Any]:
    order = list(Verdict)
    cases = sorted(results["cases"], key=lambda case: order.index(case["verdict"]))
    rows = [_grid_row(reference, results["cases"]) for reference in results["references"]]
    by_verdict = _grouped(cases, "verdict")
    failures = [case for case in cases if case["verdict"] in FAILING]
    tied = [case for case in cases if case["estimator"] == "mcd" and case["data"]["name"].startswith("tied/")]
    return {
        "cases": cases,
        "grid": rows,
        "sections": _grouped(rows, "estimator_title"),
        "failures": failures,
        "causes": Counter(_cause(case) for case in failures).most_common(),
        "known": _grouped(by_verdict[Verdict.KNOWN_DIFFERENCE], "known_difference"),
        "defects": by_verdict[Verdict.REFERENCE_DEFECT],
        "unconfirmed": sum("unconfirmed" in case for case in cases),
        "refusals": sum(not case["errors"] for case in by_verdict[Verdict.MATCH]),
        "not_run": _grouped(by_verdict[Verdict.NOT_RUN], "reason"),
        "tied": Counter(case["verdict"] for case in tied if "nsamp" not in case["options"]),
        "tolerances": _tolerances(results),
        "labels": ("Python" if results["candidate"] == "py_estimators" else "Candidate", "R"),
        "heat_map": heat_map,
    }


def _grouped(records: Iterable[Record], key: str) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[record[key]].append(record)
    return groups


def _cause(case: Record) -> str:
    """A failure's cause without its figures, so that like ones fold together."""
    cause = case.get("cause")
    if not cause:
        return "could not be run" if case["verdict"] == Verdict.ERROR else "unexplained"
    if cause["explained"]:
        return ", ".join(each["code"].replace("_", " ") for each in cause["causes"])
    return f"unexplained, from the stage {cause['first_stage']}"


def _grid_row(reference: Record, cases: list[Record]) -> Record:
    own = [
        case for case in cases if (case["estimator"], case["reference"]) == (reference["estimator"], reference["name"])
    ]
    # Where R is defective or the difference is explained, digits say nothing of the candidate.
    measured = [case for case in own if case["verdict"] in (Verdict.MATCH, Verdict.MISMATCH) and case["errors"]]
    worst = [min(map(digits_of, case["errors"].values())) for case in measured]
    counts = Counter(case["verdict"] for case in own)
    with_calls = [case for case in own if case["candidate_side"].get("call") and case["reference_side"].get("call")]
    return reference | {
        "cases": own,
        "counts": counts,
        "verdict": next((v for v in (*FAILING, Verdict.MATCH) if counts[v]), next(iter(counts))),
        "worst_digits": min(worst, default=None),
        "worst_case": measured[int(np.argmin(worst))] if worst else None,
        "median_digits": float(np.median(worst)) if worst else None,
        "stages": [stage for stage in STAGES if any(stage in case["errors"] for case in measured)],
        "measured": measured,
        "example": min(with_calls, key=_plainness, default=None),
    }


def _plainness(case: Record) -> tuple[int, bool, int]:
    return len(case["options"]), case["seed"] != 1, len(case["reference_side"]["call"])


def _tolerances(results: Results) -> list[Record]:
    """Each tolerance in use: its range, the cases that have it, and those that would fail the default."""
    default = results["tolerance"]["default"]
    values, having, needing = defaultdict(list), defaultdict(set), defaultdict(set)
    for case in results["cases"]:
        for stage, error in case["errors"].items():
            value, reason = case["tolerances"].get(stage) or (
                (0, "exact") if stage in DISCRETE else (default, "default")
            )
            values[reason].append(value)
            having[reason].add(case["id"])
            if case["verdict"] == Verdict.MATCH and error > default:
                needing[reason].add(case["id"])
    return [
        {
            "low": min(values[key]),
            "high": max(values[key]),
            "cases": len(having[key]),
            "needed": len(needing[key]),
            "why": why,
        }
        for key, why in results["tolerance"]["reasons"].items()
        if key in values
    ]


def heat_map(row: Record) -> Any:
    """Digits of agreement by stage and case, the worst cases first."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    cases = sorted(row["measured"], key=lambda case: min(map(digits_of, case["errors"].values())))
    digits = np.array(
        [[digits_of(case["errors"][s]) if s in case["errors"] else np.nan for case in cases] for s in row["stages"]]
    )
    starts = np.unique(np.linspace(0, len(cases), HEAT_COLUMNS, endpoint=False).astype(int))
    figure = Figure(figsize=(7.5, 0.5 + 0.17 * len(digits)))
    axes = figure.subplots()
    image = axes.imshow(
        np.fmin.reduceat(digits, starts, axis=1),
        cmap=colormaps["RdYlBu"].with_extremes(bad="#f4f6f8"),
        vmin=0,
        vmax=ALL_DIGITS,
        aspect="auto",
        interpolation="nearest",
        extent=(0, len(cases), len(digits) - 0.5, -0.5),
    )
    axes.set_yticks(range(len(digits)), row["stages"])
    axes.locator_params(axis="x", integer=True)
    axes.set_xlabel("cases, the worst first", fontsize=8)
    axes.tick_params(labelsize=8, length=2)
    bar = figure.colorbar(image, cax=axes.inset_axes((1.015, 0, 0.02, 1)), ticks=(0, 8, 16))
    bar.set_label("digits", fontsize=8)
    bar.ax.tick_params(labelsize=8)
    return figure
