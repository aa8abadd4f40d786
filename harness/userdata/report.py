"""What the templates of a compare report need beyond the results file: tables of rows, and figures."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import FixedLocator, NullLocator

from harness.methods.catalogue import ESTIMATORS
from harness.model.differences import digits_of
from harness.model.fields import DISCRETE, STAGES
from harness.model.tolerances import DEFAULT, EXACT, REASONS
from harness.model.verdicts import FAILING, Verdict
from harness.reporting.results import Results, standing
from harness.sides import Ours
from harness.userdata.account import SIDE_NAMES
from harness.userdata.decisions import INFINITE
from py_estimators.plots import GUIDE, flagged_scatter

Record = Mapping[str, Any]

_EXCEPTIONS = {
    Verdict.MISMATCH: "Differs from R",
    Verdict.ERROR: "Could not be run",
    Verdict.REFERENCE_DEFECT: "R is at fault",
    Verdict.KNOWN_DIFFERENCE: "A known difference",
    Verdict.NOT_RUN: "Not compared",
}
_FURTHEST_DRAWN = 1000  # cut-offs; a row further out is drawn here


def context(results: Results) -> dict[str, Any]:
    cases = sorted(results["cases"], key=lambda case: case["verdict"] not in FAILING)
    sides = ["python", "r"] if results["reference"] else ["python"]
    fits = [_fit(case, results["table"], sides) for case in cases]
    widened = sorted(tolerance for case in cases for tolerance in map(tuple, case["tolerances"].values()))
    largest = {reason: f"up to {value:.1e}" for value, reason in widened}
    tolerances = {EXACT.reason: "none", DEFAULT.reason: f"{DEFAULT.value:g}"} | largest
    return {
        "headline": _headline(results, fits),
        "fits": fits,
        "changed": [fit for fit in fits if fit["changed_count"]],
        "not_checked": list(_not_checked(results, fits)),
        "tolerances": [(value, REASONS.get(reason, reason)) for reason, value in tolerances.items()],
        "stages": {
            stage: [(_agreement(case, stage), stage in case["failing"]) for case in cases]
            for stage in STAGES
            if any(stage in case["errors"] for case in cases)
        },
    }


def _headline(results: Results, fits: list[dict[str, Any]]) -> tuple[str, str]:
    if not results["reference"]:
        return "Python only.", "R was not run, so these estimates are not checked against it."
    counts = [fit["changed_count"] for fit in fits if fit["changed_count"] is not None]
    flags = "No flags could be compared." if not counts else "Both sides flag the same rows."
    if any(counts):
        flags = f"Changed decisions on whether a row is an outlier: {sum(counts):,}."
    exceptions = [
        f"{words}: {', '.join(titles)}."
        for verdict, words in _EXCEPTIONS.items()
        if (titles := [fit["title"] for fit in fits if fit["case"]["verdict"] == verdict])
    ]
    word, tone = standing(results)
    word += ", with exceptions." if exceptions and tone is Verdict.MATCH else "."
    return word, " ".join([*(exceptions or ["Every stage compared is within its tolerance."]), flags])


def _agreement(case: Record, stage: str) -> str:
    if stage not in case["errors"]:
        return ""
    error = case["errors"][stage]
    if stage in DISCRETE and error is not None:
        return f"{error:,.0f} differ" if error else "same"
    return f"{digits_of(error):.1f}"


def _seeds_text(counts: Record) -> str:
    span = f"Over seeds {counts['seeds'][0]} to {counts['seeds'][-1]}, rows flagged"
    text = f"{span} always: {counts['always']:,}; sometimes: {counts['sometimes']:,}; never: {counts['never']:,}."
    if counts["sometimes"]:
        text += " A row flagged only sometimes depends on the random search; rows.csv has every row's share."
    return text


def _fit(case: Record, table: Record, sides: list[str]) -> dict[str, Any]:
    estimator = ESTIMATORS[case["estimator"]]
    decisions = case.get("decisions", {})
    flagged = decisions.get("flagged", {})
    errors = [error for field, error in case["errors"].items() if field not in DISCRETE]
    return {
        "case": case,
        "title": estimator.title,
        "reference": estimator.reference(case["reference"]),
        "has_errors": bool(errors),
        "worst": None if None in errors else max(errors, default=0),
        "flagged": " / ".join(f"{flagged[side]:,}" if side in flagged else "–" for side in sides),
        "changed_count": decisions.get("changed_count"),
        "changed": decisions and _listing(decisions, "changed", table["unit"]),
        "furthest": decisions and _listing(decisions, "furthest", table["unit"]),
        "figures": list(_figures(decisions)) if decisions else [],
        "figure_note": decisions and _figure_note(decisions, table["rows"]),
        "seeds": case.get("across_seeds"),
        "seeds_text": "across_seeds" in case and _seeds_text(case["across_seeds"]),
    }


def _listing(decisions: Record, which: str, unit: str) -> dict[str, Any]:
    """Rows with their flags, distances and cut-offs, as a header and rows of text."""
    rows, cutoffs = decisions[which], decisions["cutoffs"]
    flagged_by = zip(*([SIDE_NAMES[side] * flag for flag in rows[side]["flagged"]] for side in cutoffs), strict=True)
    columns = {"Label": rows["label"], "Flagged by": [" and ".join(filter(None, names)) for names in flagged_by]}
    columns[unit.capitalize()] = [str(place) for place in rows["place"]]
    for kind in dict.fromkeys(kind for side in cutoffs.values() for kind in side):
        sides = [side for side in cutoffs if kind in cutoffs[side]]
        name = kind.replace("_", " ").capitalize()
        for side in sides:
            columns[f"{name}, {SIDE_NAMES[side]}"] = [
                {None: "–", INFINITE: "∞"}.get(v, f"{v or 0:.5g}") for v in rows[side][kind]
            ]
        cutoff = " / ".join(dict.fromkeys(f"{cutoffs[side][kind]:.5g}" for side in sides))
        columns[f"{name} cut-off" if kind != "distance" else "Cut-off"] = [cutoff] * len(rows["place"])
    return {"header": list(columns), "rows": list(zip(*columns.values(), strict=True))}


def _figures(decisions: Record) -> Iterator[tuple[Any, str]]:
    """Each figure with its caption."""
    points, cutoffs = decisions["points"], decisions["cutoffs"]
    side = next(iter(cutoffs))
    own, limits = points[side], cutoffs[side]
    labels = _drawable(points["label"], points["place"])

    def scatter(x: Any, y: Any, lines: tuple[Any, Any], names: tuple[str, str], *, diagonal: bool) -> Axes:
        ax = Figure(figsize=(4.6, 3.7)).subplots()
        x, y = _as_drawn(x, lines[0]), _as_drawn(y, lines[1])
        if (x > 6 * lines[0]).any() or (y > 6 * lines[1]).any():  # or one far row would flatten the rest
            for set_scale, axis, line in ((ax.set_xscale, ax.xaxis, lines[0]), (ax.set_yscale, ax.yaxis, lines[1])):
                set_scale("asinh", linear_width=line)
                axis.set_major_locator(_ticks(line, np.nanmax(x if axis is ax.xaxis else y, initial=line)))
                axis.set_major_formatter("{x:g}")
                axis.set_minor_locator(NullLocator())
        ax.set(xlabel=names[0], ylabel=names[1])
        flagged_scatter(x, y, own["flagged"], labels=labels, cutoffs=lines, ax=ax)
        if diagonal and (finite := np.isfinite(x) & np.isfinite(y)).any():
            line = np.expm1(np.linspace(0, np.log1p(min(x[finite].max(), y[finite].max())), 200))
            ax.plot(line, line, ":", color=GUIDE, linewidth=1, zorder=0)
        return ax

    kind = next(iter(limits), None)
    if kind is None:
        return
    name = kind.replace("_", " ").capitalize()
    if side == "python" and kind in cutoffs.get("r", ()) and any(points["r"][kind]):
        lines, names = (cutoffs["r"][kind], limits[kind]), (f"{name} in R", f"{name} in Python")
        ax = scatter(points["r"][kind], own[kind], lines, names, diagonal=True)
        changed = np.not_equal(own["flagged"], points["r"]["flagged"])
        if changed.any():
            x, y = (_as_drawn(points[s][kind], cutoffs[s][kind])[changed] for s in ("r", "python"))
            ax.plot(x, y, "o", color="black", fillstyle="none", markersize=9, markeredgewidth=0.8, label="Changed")
            ax.legend(fontsize="small")
        yield ax.figure, "Python against R. Where they agree, every row lies on the dotted line."
    if "orthogonal_distance" in limits and kind == "score_distance":
        lines, names = (limits[kind], limits["orthogonal_distance"]), (name, "Orthogonal distance")
        ax = scatter(own[kind], own["orthogonal_distance"], lines, names, diagonal=False)
        yield ax.figure, f"Outlier map, in {SIDE_NAMES[side]}. Right: far out along the components. Top: far from them."
    elif points["classical"]:
        lines, names = (limits[kind], limits[kind]), ("Classical distance", f"{name} in {SIDE_NAMES[side]}")
        ax = scatter(points["classical"], own[kind], lines, names, diagonal=True)
        yield ax.figure, "Against the classical distance. Top left: outliers that the classical estimate hides."


def _drawable(labels: list[str], places: list[int]) -> list[str]:
    """A label that the plots' font cannot show, such as a Chinese one, gives way to its row's number."""
    glyphs = set(map(chr, get_font(findfont(FontProperties())).get_charmap()))
    return [label if glyphs.issuperset(label) else str(place) for label, place in zip(labels, places, strict=True)]


def _as_drawn(distances: list[float | None], cutoff: float) -> np.ndarray:
    return np.minimum(np.array(distances, dtype=float), _FURTHEST_DRAWN * cutoff)


def _figure_note(decisions: Record, rows: int) -> str:
    points, note = decisions["points"], "Dashed lines are the cut-offs."
    if len(points["place"]) < rows:
        note += " The furthest rows are drawn, and a random sample of the rest."
    for side, cutoffs in decisions["cutoffs"].items():
        if any(max(filter(None, points[side][kind]), default=0) > _FURTHEST_DRAWN * cutoffs[kind] for kind in cutoffs):
            return f"{note} Rows beyond {_FURTHEST_DRAWN:,} times a cut-off are drawn at that distance."
    return note


def _ticks(cutoff: float, largest: float) -> FixedLocator:
    """Round numbers for an axis that is linear up to the cut-off, and logarithmic beyond."""
    steps = (1, 2, 5) if largest < 50 * cutoff else (1,)
    ticks = np.outer(10.0 ** (np.floor(np.log10(cutoff)) + np.arange(-1, 8)), steps).ravel()
    return FixedLocator([0, *ticks[(ticks > cutoff / 3) & (ticks < 2 * largest)]], nbins=9)


def _not_checked(results: Results, fits: list[dict[str, Any]]) -> Iterator[str]:
    if not results["reference"]:
        yield "R was not run, so nothing here is checked against it."
        return
    for fit in fits:
        case = fit["case"]
        if not case["errors"]:
            yield f"{fit['title']}: no number was compared. {case['reason']}"
        elif not fit["reference"].independent:
            yield f"{fit['title']} has no independent reference: its R side is our own code, from the definition."
        if case["errors"] and "unconfirmed" in case:
            yield f"{fit['title']}: R has no valid answer, so nothing confirms the other side's."
        if case["errors"] and results["candidate"] != Ours().name:
            yield f"{fit['title']}: any field but those that the candidate offers ({', '.join(case['errors'])})."
        if case["errors"] and "outliers" not in case["errors"] and fit["changed_count"] is not None:
            yield f"{fit['title']}: one side gives no flags, so its rows are flagged by its distances at R's cut-off."
        if fit["seeds"]:
            yield f"{fit['title']}: R ran with seed {case['seed']} only. The other seeds ran in Python."
    yield "Other data, options and seeds. “robconform validate” covers those."
