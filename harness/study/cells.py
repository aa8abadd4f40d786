"""A cell sums up one estimator in one scenario."""

import math
from collections import Counter
from typing import Any

import numpy as np

from harness.model.verdicts import Verdict
from harness.study import published
from harness.study.means import Mean
from harness.study.records import FORMS, OTHER_SCORES, READINGS, SCORES
from harness.study.scenarios import Scenario
from harness.study.spec import Study, StudyEstimator

GAP_CONFIDENCE = 0.99
DISAGREEING = (Verdict.MISMATCH, Verdict.REFERENCE_DEFECT, Verdict.DEPARTURE, Verdict.KNOWN_DIFFERENCE)


def main_psi(study: Study, scores: np.ndarray, form: int = 0) -> np.ndarray:
    """ψ under the study's own reading, from scores by form."""
    return scores[..., form, SCORES.index(f"psi_{study.rotation}_{study.aggregate}")]


def _reproduces(mean: Mean, value: float | None) -> bool | None:
    """Whether Monte Carlo error and rounding can explain the gap, if the paper's replicates varied as ours do."""
    if value is None or mean.size < 2:
        return None
    allowed = mean.half_width(GAP_CONFIDENCE) * math.sqrt(1 + mean.size / published.REPLICATES) + published.ROUNDING
    return abs(mean.value - value) <= allowed


def _largest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values, initial=np.nan))


def tally(values: np.ndarray) -> Counter[str]:
    return Counter(value.decode() for value in values.tolist() if value)


def summarise(
    study: Study, scenario: Scenario, estimator: StudyEstimator, records: np.ndarray, *, with_r: bool
) -> dict[str, Any]:
    """The cell's row of cells.csv, from its records in replicate order."""
    psi_python, psi_r = main_psi(study, records["python"]), main_psi(study, records["r"])
    python, r = Mean.of(psi_python), Mean.of(psi_r)
    value = published.published_psi(study, scenario.distribution, scenario.n, estimator)
    verdicts = tally(records["verdict"])
    cell: dict[str, Any] = {
        "scenario": scenario.name,
        "n": scenario.n,
        "estimator": estimator.name,
        "psi_python": python.value,
        "psi_r": r.value,
        "mcse": python.mcse,
        "published": value,
        "gap": None if value is None else python.value - value,
        "reproduces": _reproduces(python, value),
        "mcse_r": r.mcse,
        "replicates": len(records),
        "failed_python": len(records) - python.size,
        "failed_r": len(records) - r.size if with_r else None,
        "largest_psi_difference": _largest(np.abs(psi_python - psi_r)),
        "largest_stage_error": _largest(records["errors"].ravel()),
        "disagreements": sum(verdicts[verdict] for verdict in DISAGREEING) if with_r else None,
        "stages": "; ".join(f"{stage}: {count}" for stage, count in sorted(tally(records["stage"]).items())),
    }
    wanted = [(0, name, name) for name in (*OTHER_SCORES, "k")]
    wanted += [(form, name, f"{name}_{FORMS[form]}") for form in range(len(FORMS)) for name in READINGS]
    for form, name, column in wanted:
        python, r = (Mean.of(records[side][:, form, SCORES.index(name)]) for side in ("python", "r"))
        cell |= {column: python.value, f"{column}_mcse": python.mcse, f"{column}_r": r.value}
    for place, own in enumerate(study.scores or ()):
        python, r = (Mean.of(records[f"own_{side}"][:, place]) for side in ("python", "r"))
        column = f"score_{own.name}"
        cell |= {column: python.value, f"{column}_mcse": python.mcse, f"{column}_r": r.value}
    return cell
