"""How large an error may be, and why. Each tolerance is worked out from the reference's answer alone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from harness.model.fields import DISCRETE, FACTORS, PCA_STAGES


class Tolerance(NamedTuple):
    value: float
    reason: str  # a key of REASONS


EXACT = Tolerance(0.0, "exact")
DEFAULT = Tolerance(1e-10, "default")
QN = Tolerance(2.0**-23, "qn")
BUILT_ON_QN = Tolerance(1e-5, "built_on_qn")

ROUNDING = 32 * float(np.finfo(float).eps)  # of a result that took a few dozen operations
CEILING = 1e-4  # no tolerance grows past this

REASONS = {
    "exact": "Counts, subsets, weights and flags must be identical.",
    "default": "Both sides work in double precision, and differ only in the order of their operations.",
    "qn": "R's Qn rounds differences to single precision, whose spacing this is.",
    "built_on_qn": "OGK takes differences of squared Qn scales and then eigenvectors, which magnifies R's single "
    "precision. On the same data, other cases give R an exact Qn and hold our code to the default tolerance.",
    "conditioning": "Distances and determinants invert the scatter: 32 ε times the condition number of R's matrix, "
    "as a correlation matrix.",
    "offset": "Data far from zero keep fewer digits of their spread: 32 ε times centre over standard deviation.",
    "eigenvalue_gap": "Eigenvectors are only as well defined as their eigenvalues are apart: 32 ε times the largest "
    "eigenvalue over the smallest gap.",
}


def tolerances_for(reference: Mapping[str, Any], base: Tolerance = DEFAULT) -> dict[str, Tolerance]:
    """The tolerance of each of the reference's fields."""
    with np.errstate(all="ignore"):
        offset = magnified(_offset(reference), "offset")
        conditioning = magnified(_condition(reference), "conditioning")
        gap = magnified(_inverse_gap(reference), "eigenvalue_gap")

    def of(name: str) -> Tolerance:
        if name in DISCRETE:
            return EXACT
        if name in ("objective", "raw_distances", "distances"):
            return max(base, offset, conditioning)
        if name in PCA_STAGES:
            return max(base, offset, gap)
        return base if name in FACTORS and name != "raw_consistency" else max(base, offset)

    return {name: of(name) for name in reference}


def magnified(factor: float, reason: str) -> Tolerance:
    return Tolerance(min(float(ROUNDING * factor), CEILING) if np.isfinite(factor) else 0.0, reason)


def _offset(reference: Mapping[str, Any]) -> float:
    if "center" not in reference or "covariance" not in reference or reference.get("exact_fit"):
        return 1.0
    return np.max(np.abs(reference["center"]) / np.sqrt(np.diag(reference["covariance"])))


def _condition(reference: Mapping[str, Any]) -> float:
    worst = 1.0
    for name in ("raw_covariance", "covariance"):
        if name in reference:
            deviations = np.sqrt(np.diag(reference[name]))
            correlation = reference[name] / deviations / deviations[:, None]
            if np.isfinite(correlation).all():
                worst = max(worst, np.linalg.cond(correlation))
    return worst


def _inverse_gap(reference: Mapping[str, Any]) -> float:
    eigenvalues = np.append(reference.get("eigenvalues", 1.0), 0.0)
    return eigenvalues[0] / np.min(np.abs(np.diff(eigenvalues)))
