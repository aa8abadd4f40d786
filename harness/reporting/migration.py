"""Results of earlier formats, in the newest. The tables here are what format 1 left to the code, and never change."""

import re
from typing import Any

from harness.methods import tolerance_reasons

_DISCRETE = ("used", "h", "exact_fit", "attractor", "subset", "weights", "k", "outliers")
_TITLES = {
    **{"mcd": "MCD", "ogk": "OGK", "olive_hawkins": "Olive-Hawkins", "pca": "PCA", "pearson": "Pearson"},
    **{"spearman": "Spearman", "mad": "MAD", "qn": "Qn", "tau_scale": "τ scale", "varimax": "Varimax", "psi": "ψ"},
}
_R_FUNCTIONS = {
    **{name: f"robustbase::{name}" for name in ("covMcd", "covOGK", "Qn", "scaleTau2")},
    **{name: f"rrcov::{name}" for name in ("CovMcd", "CovOgk", "PcaCov")},
    **{"pearson": "stats::cor", "spearman": "stats::cor", "mad": "stats::mad", "varimax": "stats::varimax"},
    "rmba": "WRS2::rmba",
}


def upgrade(results: dict[str, Any]) -> dict[str, Any]:
    """Results of any format, taken through each later one."""
    first = results["format_version"]
    for step in (_from_1_to_2, _from_2_to_3)[first - 1 :]:
        results = {"first_format": first} | step(results)
    return results


def _from_2_to_3(results: dict[str, Any]) -> dict[str, Any]:
    """Format 3 only adds keys and a verdict. A defect stays one, as nothing stored shows it to be a departure."""
    return results | {"format_version": 3}


def _from_1_to_2(results: dict[str, Any]) -> dict[str, Any]:
    results = {"tolerance": {"default": 1e-10, "reasons": tolerance_reasons()}} | results | {"format_version": 2}
    if results["kind"] != "simulate":
        return results | {"cases": [_with_notes(upgrade_case(case)) for case in results["cases"]]}
    estimators = results["estimators"].items()
    return results | {
        "cases": [{"counts": _counts_in(cell["reason"])} | cell for cell in results["cases"]],
        "conclusions": [{"margin": _margin_in(claim["claim"])} | claim for claim in results["conclusions"]],
        "exceptions": [upgrade_case(case) for case in results["exceptions"]],
        "estimators": {name: each | {"example": upgrade_case(each["example"])} for name, each in estimators},
    }


def upgrade_case(case: dict[str, Any]) -> dict[str, Any]:
    """A case of a results file or a checkpoint. What it already has is kept."""
    added = {
        "title": _TITLES.get(case["estimator"], case["estimator"]),
        "reference_title": _R_FUNCTIONS.get(case["reference"], f"{case['reference']} in plain R"),
        "independent": case["reference"] in _R_FUNCTIONS,
        "discrete": [field for field in case["errors"] if field in _DISCRETE],
    }
    if case["verdict"] == "match" and not case["errors"]:
        case = case | {"verdict": "both_refuse"}
    return added | case


def _with_notes(fit: dict[str, Any]) -> dict[str, Any]:
    """A case of `compare`, with notes for what format 1 alone had keys for."""
    notes = ["Exact fit: most rows lie on one hyperplane, so the covariance is singular."] * fit.get("exact_fit", False)
    if labels := (fit.get("decisions") or {}).get("furthest", {}).get("label"):
        notes.append(f"The flagged rows furthest out are {', '.join(labels)}. rows.csv has every row.")
    return {"notes": notes} | fit if notes else fit


def _margin_in(claim: str) -> float | None:
    found = re.search(r" within ([\d.]+) of ", claim)
    return float(found[1]) if found else None


def _counts_in(reason: str) -> dict[str, int]:
    """From "Of 1,000 replicates: 3 mismatch, 997 match; 2 gave no ψ."."""
    listed = re.split("[:;.]", reason)[1]
    return {verdict: int(count.replace(",", "")) for count, verdict in re.findall(r"(\d[\d,]*) (\w+)", listed)}
