"""What a study's templates need beyond its results."""

from typing import Any

from harness.model.tolerances import CEILING, REASONS
from harness.model.verdicts import Verdict
from harness.reporting.results import Results
from harness.study import conclusions, figures, tables
from harness.study.cells import GAP_CONFIDENCE
from harness.study.records import SCORE_TOLERANCE

MAX_PRINTED = 12  # variables of a correlation matrix; a larger one is left to results.json


def _matrix_text(matrix: list[list[float]]) -> str:
    if len(matrix) > MAX_PRINTED:
        return f"({len(matrix)} × {len(matrix)}: see results.json)"
    return "\n".join(" ".join(f"{value:6g}" for value in row) for row in matrix)


def context(results: Results) -> dict[str, Any]:
    study = results["study"]
    labels = {each["name"]: each.get("label", each["name"]) for each in study["scenarios"]}
    titles = {each["name"]: each.get("label", each["name"]) for each in study["estimators"]}
    cells = [
        cell | {"label": labels[cell["scenario"]], "title": titles[cell["estimator"]], "case": case}
        for cell, case in zip(results["cells"], results["cases"], strict=True)
    ]
    estimators = [
        results["estimators"][name] | {"title": title, "cells": [cell for cell in cells if cell["estimator"] == name]}
        for name, title in titles.items()
    ]
    unusual = [cell for verdict in Verdict for cell in cells if cell["case"]["verdict"] == verdict]
    examples = [*results["exceptions"], *(each["example"] for each in estimators)]
    widened = {why for case in examples for _, why in case["tolerances"].values()}
    matrices = study["correlation"].get("blocks") or [study["correlation"]["matrix"]]
    return {
        "study": study,
        "with_r": results["reference"] is not None,
        "fits": sum(results["summary"].values()),
        "failed": sum(cell["failed_python"] for cell in cells),
        "cells": cells,
        "estimators": estimators,
        "published": [cell for cell in cells if cell["published"] is not None],
        "unusual": [cell for cell in unusual if cell["case"]["unusual"]],
        "matrices": [_matrix_text(matrix) for matrix in matrices],
        "reasons": [text for why, text in REASONS.items() if why in widened | {"exact", "default"}],
        "figures": figures,
        "tables": tables,
        "SCORE_TOLERANCE": SCORE_TOLERANCE,
        "CEILING": CEILING,
        "GAP_CONFIDENCE": GAP_CONFIDENCE,
        "CONFIDENCE": conclusions.CONFIDENCE,
        "NEGLIGIBLE": conclusions.NEGLIGIBLE,
    }
