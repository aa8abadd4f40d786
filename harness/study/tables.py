"""The tables of a study's report."""

from collections import Counter
from collections.abc import Callable, Iterable
from itertools import groupby, product
from statistics import fmean
from typing import Any, cast

from harness.model.differences import digits_of
from harness.model.verdicts import Verdict
from harness.reporting.document import Span, Table, Text, bad_if, badge, sci
from harness.reporting.parts import in_digits
from harness.reporting.results import StudyRun
from harness.study.conclusions import FAILS, HOLDS, UNDECIDED
from harness.study.records import AGGREGATES, FORMS, ROTATIONS

Cell = dict[str, Any]  # a row of cells.csv, with its scenario's `label`, its estimator's `title` and its `case`

WORDS = {
    **{"final": "reweighted", "raw": "raw", "varimax": "varimax", "none": "unrotated"},
    **{"rss": "root-sum-square", "sum": "sum"},
}
TONES = {FAILS: "mismatch", UNDECIDED: "not_run", HOLDS: "match"}  # in the order shown


def labelled_cells(run: StudyRun) -> list[Cell]:
    labels = {each["name"]: each.get("label", each["name"]) for each in run.study["scenarios"]}
    titles = run.titles
    return [
        cell | {"label": labels[cell["scenario"]], "title": titles[cell["estimator"]], "case": case}
        for cell, case in zip(run.cells, run.cases, strict=True)
    ]


def _fixed(number: float | None, sign: str = "", places: int = 3) -> str:
    return "–" if number is None else f"{number:{sign}.{places}f}".replace("-", "−")


def _with_error(mean: float | None, error: float | None, form: str = ".4f") -> str:
    return "–" if mean is None else f"{mean:{form}}" if error is None else f"{mean:{form}} ± {error:{form}}"


def _mean(values: Iterable[float | None]) -> float | None:
    """None if a value is: without the scenarios where it always fails, an estimator would look better."""
    every = list(values)
    return None if None in every else fmean(cast(list[float], every))


def largest(cells: list[Cell], name: str) -> float | None:
    return max((cell[name] for cell in cells if cell[name] is not None), default=None)


def _gap(cell: Cell, text: str) -> Text:
    return bad_if(cell["reproduces"] is False, text)


def overview(estimators: list[dict[str, Any]], with_r: bool) -> Table:
    """Estimator against reference, with the worst digits of agreement."""

    def row(estimator: dict[str, Any]) -> list[Text]:
        cells = estimator["cells"]
        if not with_r:
            failed = sum(cell["failed_python"] for cell in cells)
            means = [cell["psi_python"] for cell in cells if cell["psi_python"] is not None]
            spread = min(means, default=None), _mean(cell["psi_python"] for cell in cells), max(means, default=None)
            return [estimator["title"], *map(_fixed, spread), f"{failed:,}"]
        verdict = next(each for each in Verdict if any(cell["case"].verdict == each for cell in cells))
        stages = [each for cell in cells for each in cell["case"].stage_errors.items()]
        digits = [digits_of(error) for stage, error in stages if stage not in estimator["example"].discrete]
        return [
            estimator["title"],
            estimator["reference"] + " (ours)" * (not estimator["independent"]),
            badge(verdict),
            in_digits(min(digits, default=None)),
            sci(largest(cells, "largest_psi_difference")),
        ]

    if with_r:
        headers = ["Estimator", "R reference", "Worst verdict", "Worst digits", "Largest ψ difference"]
    else:
        headers = ["Estimator", "Lowest mean ψ", "Over all scenarios", "Highest", "Failed fits"]
    return Table(headers, [row(each) for each in estimators], slice(3 if with_r else 1, None))


def estimator_cells(cells: list[Cell], with_r: bool) -> Table:
    def failed(cell: Cell) -> str:
        return f"{cell['failed_python']:,}" + (f" / {cell['failed_r']:,}" if with_r else "")

    def disagreeing(cell: Cell) -> Text:
        stages = f" ({cell['stages']})" if cell["stages"] else ""
        return bad_if(cell["disagreements"], f"{cell['disagreements']:,}{stages}")

    columns: dict[str, Callable[[Cell], Text]] = {
        "Scenario": lambda cell: cell["label"],
        "n": lambda cell: str(cell["n"]),
        "ψ in Python": lambda cell: _with_error(cell["psi_python"], cell["mcse"]),
    }
    if with_r:
        columns["ψ in R"] = lambda cell: _with_error(cell["psi_r"], cell["mcse_r"])
        columns["Largest difference"] = lambda cell: sci(cell["largest_psi_difference"])
        columns["Disagree"] = disagreeing
    columns["Failed (Py / R)" if with_r else "Failed"] = failed
    if any(cell["published"] is not None for cell in cells):
        columns["Published"] = lambda cell: _fixed(cell["published"])
        columns["Gap"] = lambda cell: _gap(cell, _fixed(cell["gap"], "+"))
    return Table(list(columns), [[entry(cell) for entry in columns.values()] for cell in cells], slice(1, None))


def _grid(cells: list[Cell], entry: Callable[[Cell], Text]) -> Table:
    """Scenario by estimator."""
    rows = [list(row) for _, row in groupby(cells, lambda cell: (cell["scenario"], cell["n"]))]
    headers = ["Scenario", "n", *(cell["title"] for cell in rows[0])]
    return Table(headers, [[row[0]["label"], str(row[0]["n"]), *map(entry, row)] for row in rows], slice(1, None))


def against_paper(cells: list[Cell]) -> Table:
    def entry(cell: Cell) -> Text:
        return _gap(cell, f"{_fixed(cell['psi_python'])} ({_fixed(cell['published'])})")

    return _grid(cells, entry)


def psi_grid(cells: list[Cell]) -> Table:
    return _grid(cells, lambda cell: _with_error(cell["psi_python"], cell["mcse"], ".3f"))


def score_grid(cells: list[Cell], name: str) -> Table:
    smallest = min((cell[name] for cell in cells if (cell[name] or 0) > 1e-6), default=1.0)
    form = ".5f" if smallest < 0.005 else ".4f" if smallest < 0.5 else ".2f"
    return _grid(cells, lambda cell: _with_error(cell[name], cell[f"{name}_mcse"], form))


def conclusions(judged: list[dict[str, Any]]) -> Table:
    rows: list[list[Text]] = []
    for each in judged:
        counts = Counter(claim["outcome"] for claim in each["claims"])
        tally = [str(counts[outcome]) for outcome in (HOLDS, FAILS, UNDECIDED)]
        rows.append([f"{each['number']}. {each['statement']}", badge(TONES[each["outcome"]], each["outcome"]), *tally])
    return Table(["Conclusion", "Outcome", "Claims upheld", "Refuted", "Open"], rows, slice(2, None))


def claims(conclusion: dict[str, Any]) -> Table:
    rows: list[list[Text]] = [
        [
            claim["claim"],
            badge(TONES[outcome], outcome),
            *(_fixed(claim[key], "+", 4) for key in ("difference", "low", "high")),
        ]
        for outcome in TONES
        for claim in conclusion["claims"]
        if claim["outcome"] == outcome
    ]
    return Table(["Claim about mean ψ", "Outcome", "Difference", "From", "To"], rows, slice(2, None))


def readings(study: dict[str, Any], estimators: list[dict[str, Any]]) -> Table:
    """Each estimator's mean ψ over the scenarios. A method with a single form has it under both."""
    published = [cell for each in estimators for cell in each["cells"] if cell["gap"] is not None]

    def row(rotation: str, aggregate: str, form: str) -> list[Text]:
        def psi(cell: Cell) -> Any:
            value = cell[f"psi_{rotation}_{aggregate}_{form}"]
            return cell[f"psi_{rotation}_{aggregate}_final"] if value is None else value

        entries = [WORDS[rotation], WORDS[aggregate], WORDS[form]]
        entries += [_fixed(_mean(map(psi, each["cells"]))) for each in estimators]
        entries += [_fixed(_mean(abs(psi(cell) - cell["published"]) for cell in published))] if published else []
        used = (rotation, aggregate, form) == (study["rotation"], study["aggregate"], "final")
        return [Span(entry) if used else entry for entry in entries]

    headers = ["Rotation", "Aggregate", "Estimate", *(each["title"] for each in estimators)]
    headers += ["Mean gap to the paper"] if published else []
    return Table(headers, [row(*reading) for reading in product(ROTATIONS, AGGREGATES, FORMS)], slice(3, None))


def design(study: dict[str, Any]) -> Table:
    def row(scenario: dict[str, Any]) -> list[Text]:
        shown_apart = ("name", "label", "kind", "sample_sizes", "grid")
        parameters = ", ".join(f"{key} = {value}" for key, value in scenario.items() if key not in shown_apart)
        sizes = ", ".join(map(str, scenario.get("sample_sizes", study["sample_sizes"])))
        return [scenario.get("label", scenario["name"]), scenario["name"], scenario["kind"], parameters, sizes]

    return Table(
        ["Scenario", "Name in ids", "Kind", "Parameters", "n"],
        [row(each) for each in study["scenarios"]],
        slice(5, None),
    )
